"""From statistics to a verdict: a fault must be both detectable and large enough to matter."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import special

from mixedbook.models import Fit

FEWEST_CLUSTERS = 15  # for a bootstrap by cluster
LEVEL = 0.01  # for each check, so that all of them together mislead about one time in twenty
_HINT = 0.05
OK, SLIGHT, POSSIBLE, PROBLEM, SKIPPED = "ok", "slight", "possible", "problem", "not applicable"


@dataclass(frozen=True, eq=False)
class Check:
    """`size` is the departure, in the terms of `measure`; `data` is what its plot shows."""

    verdict: str
    finding: str
    advice: str = ""
    measure: str = ""
    size: float = np.nan
    p_value: float = np.nan
    data: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)


def judge(tests: pd.DataFrame) -> tuple[str, pd.Series]:
    """The verdict on a family of tests, with columns `p_value` and `large`, and the test that
    decides it. Its p-value allows for the number of tests, by Šidák's rule."""
    with np.errstate(divide="ignore"):
        adjusted = -np.expm1(len(tests) * np.log1p(-tests["p_value"].fillna(1)))
    tests = tests.assign(p_value=adjusted, matters=(adjusted < _HINT) & tests["large"])
    worst = tests.sort_values(["matters", "p_value"], ascending=[False, True]).iloc[0]
    return PROBLEM if worst["matters"] else SLIGHT if worst["p_value"] < LEVEL else OK, worst


def tempered(check: Check) -> Check:
    """A large departure on weak evidence is only a possible problem."""
    if check.verdict == PROBLEM and check.p_value >= LEVEL:
        return replace(check, verdict=POSSIBLE, finding=f"{check.finding} The evidence is weak.")
    return check


def second_opinion(fit: Fit) -> str:
    """How to confirm intervals without assuming normality or equal variances. Follows a comma."""
    if min(fit.ngroups.values(), default=0) >= FEWEST_CLUSTERS:
        return "confirm the intervals with a bootstrap by cluster"
    return "see whether the findings hold on another scale for the response"


def pool(z: np.ndarray) -> np.ndarray:
    """One standard normal statistic from those of several draws, along the first axis.

    Each draw's statistic has variance 1, made up of the data's share and the draw's. Averaging
    removes most of the second, which the spread between draws measures (Louis, 1982). With few
    draws that measure is itself noisy, so it is discounted.
    """
    draws = len(z)
    noise = np.minimum(z.var(axis=0), 1) * draws / (draws + 12)
    return z.mean(axis=0) / np.sqrt(1 - noise)


def two_sided(z: np.ndarray) -> np.ndarray:
    return 2 * special.ndtr(-abs(z))
