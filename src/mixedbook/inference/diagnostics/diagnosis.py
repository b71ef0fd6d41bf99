"""`diagnose`: every check of one fit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from textwrap import fill

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, unknown_name
from mixedbook.fitting.threads import quietly
from mixedbook.inference.diagnostics import counts, design, patterns, shape
from mixedbook.inference.diagnostics.completion import Completion
from mixedbook.inference.diagnostics.influence import influence
from mixedbook.inference.diagnostics.strata import by_predictor
from mixedbook.inference.diagnostics.verdicts import PROBLEM, SKIPPED, Check, tempered
from mixedbook.models import Fit

TITLES = {
    "residuals": "Residual distribution",
    "linearity": "Linearity",
    "variance": "Equal variance",
    "dispersion": "Dispersion",
    "zeros": "Excess zeros",
    "random_effects": "Normal random effects",
    "influence": "Influence",
    "collinearity": "Collinearity",
    "separation": "Separation",
}


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Mapping[str, Check]):
    """The checks by name. `residuals` has each row's fitted value and quantile residual."""

    checks: dict[str, Check]
    residuals: pd.DataFrame
    method: str

    titles = TITLES

    def __getitem__(self, name: str) -> Check:
        if name not in self.checks:
            raise unknown_name("check", name, self.checks)
        return self.checks[name]

    def __contains__(self, name: object) -> bool:
        return name in self.checks

    def __iter__(self) -> Iterator[str]:
        return iter(self.checks)

    def __len__(self) -> int:
        return len(self.checks)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each check that applies."""
        columns = ["verdict", "measure", "size", "p_value", "finding", "advice"]
        rows = {
            name: [TITLES[name], *(getattr(check, column) for column in columns)]
            for name, check in self.items()
            if check.verdict != SKIPPED
        }
        return pd.DataFrame.from_dict(rows, "index", columns=["check", *columns])

    @property
    def problems(self) -> list[str]:
        return [name for name, check in self.items() if check.verdict == PROBLEM]

    def __repr__(self) -> str:
        return "\n".join(
            fill(
                f"{row.check}: {row.verdict}. {row.finding} {row.advice}",
                88,
                subsequent_indent="  ",
            )
            for row in self.table.itertuples()
        )


def diagnose(fit: Fit, seed: int | None = 0) -> Diagnosis:
    """Check the assumptions of an `lmer`, `glmer` or `glm` fit.

    A verdict is "ok", "slight" (detectable, but too small to matter), "possible" (large, but on
    weak evidence), "problem" or "not applicable". `seed` fixes the simulated effects and the
    jitter of counts.
    """
    if not isinstance(fit, Fit):
        raise InputError(
            f"diagnose takes the result of lmer, glmer or glm, not {type(fit).__name__}."
        )
    if not fit.converged:
        raise InputError("The fit did not converge, so there is nothing to diagnose. Simplify it.")
    with quietly():
        data = Completion(fit, seed)
        unknown = Check(SKIPPED, "With these weights the model does not say how rows scatter.")
        checks = dict.fromkeys(TITLES, unknown)
        if data.has_distribution:
            predictors = by_predictor(fit, data.rows)
            checks |= {
                "residuals": shape.residual_shape(data),
                "linearity": patterns.linearity(data, predictors),
                "variance": patterns.equal_variance(data, predictors),
                "dispersion": counts.dispersion(data),
                "zeros": counts.zeros(data),
                "random_effects": shape.effect_shape(data),
            }
        checks |= {
            "influence": influence(fit),
            "collinearity": design.collinearity(fit),
            "separation": design.separation(fit),
        }
        residuals = np.full(fit.nobs, np.nan)
        residuals[data.rows] = data.residuals[0] if data.has_distribution else np.nan
    checks = {name: tempered(check) for name, check in checks.items()}
    return Diagnosis(checks, fit.fittedvalues.to_frame().assign(residual=residuals), _method(data))


def _method(data: Completion) -> str:
    if not data.has_distribution:
        return "The residuals were not checked, as the weights are not counts of rows."
    kind = (
        "Pearson" if data.family.quasi else "quantile" if data.continuous else "randomised quantile"
    )
    if not data.effects:
        return f"The checks use {kind} residuals."
    draws = (
        f"averaged over {data.draws} draws"
        if data.draws > 1
        else "in one draw, as the data are large"
    )
    return (
        f"The checks use {kind} residuals, with the random effects simulated from their "
        f"distribution given the data, {draws}. Influence is estimated by one step from the fit."
    )
