"""What to try when a fit is not fit to report."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from mixedbook.models import Fit


def no_convergence(fit: "Fit") -> str:
    """One line, with the likeliest cause and formulas that ask less of the data."""
    design, formula = fit.design, fit.design.formula
    said = [f"The fit of {fit.formula} did not converge, so there is nothing to report."]
    for factor in design.factors:
        if factor.n_levels < fit.nobs and _is_constant_within(fit, factor.codes):
            said.append(
                f"{formula.response} never varies within a group of {factor.name}: keep one row "
                "for each group, and leave out its random term."
            )
            return " ".join(said)
    plain = [replace(bar, terms=(), intercept=True, correlated=True) for bar in formula.bars]
    plain = list(dict.fromkeys(plain))
    simpler = [plain] if any(bar.terms for bar in formula.bars) else []
    if len(plain) > 1:
        simpler += [[other for other in plain if other != bar] for bar in plain]
    tries = [f'--formula "{formula.edited(bars=bars)}"' for bars in simpler[:3]]
    tries += ["--link log"] * (fit.link == "inverse")
    tries += ["leaving out --nagq"] * (fit.method.nagq != "auto" and fit.family != "gaussian")
    tries.append("fewer predictors, or merging categories that have few rows or few events")
    return " ".join([*said, f"Try {'; or '.join(tries)}."])


def _is_constant_within(fit: "Fit", codes: np.ndarray) -> bool:
    last = np.empty(codes.max() + 1)
    last[codes] = fit.design.y
    return bool((last[codes] == fit.design.y).all())
