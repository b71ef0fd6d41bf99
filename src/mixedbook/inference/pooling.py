"""What a model without its random terms would have concluded."""

import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.inference.arguments import check_fit
from mixedbook.inference.effect_sizes import effect_sizes, overall
from mixedbook.inference.term_tests import anova
from mixedbook.models import Fit


def ignoring_groups(fit: Fit, level: float = 0.95, df: str = "satterthwaite") -> pd.DataFrame:
    """Each overall effect and each interaction, with the groups (`mixed`) and without (`pooled`).

    `width_ratio` is the pooled interval's width over the mixed one's, on the scale of the link;
    for an interaction, the geometric mean of that over its coefficients. Coefficients would not
    do for the rest: beside an interaction, they are effects at a zero or a reference level.
    """
    check_fit(fit)
    if not fit.ngroups:
        raise InputError("The model has no random term such as (1 | group) to ignore.")
    mixed = _conclusions(fit, level, df)
    pooled = _conclusions(fit.refit(fit.design.formula.without_bars()), level, "satterthwaite")
    return mixed[["predictor", "comparison"]].assign(
        mixed=mixed["estimate"],
        pooled=pooled["estimate"],
        width_ratio=pooled["width"] / mixed["width"],
        p_mixed=mixed["p_value"],
        p_pooled=pooled["p_value"],
    )


def _conclusions(fit: Fit, level: float, df: str) -> pd.DataFrame:
    design, coefficients = fit.design, fit.coefficient_table(level, df)
    widths = coefficients["upper"] - coefficients["lower"]
    if (effects := effect_sizes(fit, level, df)).empty:
        table = coefficients.assign(predictor=coefficients.index, comparison="", width=widths)
        return table.reset_index(drop=True)
    table = overall(effects)
    ends = table[["lower", "upper"]]
    ends = np.log(ends.clip(1e-300)) if "ratio" in effects.attrs["measure"] else ends
    rows = table.assign(width=ends["upper"] - ends["lower"]).to_dict("records")
    joint = [term.label for term in design.formula.terms if len(term.variables) > 1]
    for label, p in anova(fit, type=2, df=df)["p_value"][joint].items() if joint else ():
        width = np.exp(np.log(widths.reindex(design.names[design.terms[label]])).mean())
        rows.append({"predictor": label, "comparison": "interaction", "width": width, "p_value": p})
    return pd.DataFrame(rows)
