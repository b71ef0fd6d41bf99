"""P-values and critical values for a family of t tests."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from mixedbook.models.wald import critical_value, p_value

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "none")
_WIDEST = 52.0  # a range of normal variables beyond this has no probability in floating point
_MOST_DF = 1e8


def adjusted(
    statistic: np.ndarray, df: np.ndarray, adjust: str, level: float, means: float
) -> tuple[np.ndarray, np.ndarray]:
    """The p-values, and the multiples of the SE that give simultaneous intervals.

    `means` counts the means that Tukey's method ranges over. Holm's intervals are Bonferroni's.
    """
    p, count = p_value(statistic, df), len(statistic)
    if adjust == "none" or count == 0 or (count == 1 and adjust != "tukey") or means <= 2:
        return p, critical_value(df, level)
    if adjust == "tukey":
        tail = range_tail(np.sqrt(2) * abs(statistic), means, df)
        return tail, range_quantile(1 - level, means, df) / np.sqrt(2)
    if adjust == "holm":
        order = np.argsort(p)
        p[order] = np.maximum.accumulate(p[order] * np.arange(count, 0, -1))
    else:
        p *= count
    return np.minimum(p, 1), critical_value(df, 1 - (1 - level) / count)


def range_tail(q: np.ndarray, means: float, df: np.ndarray) -> np.ndarray:
    """P(Q > q) for the studentised range. SciPy's integrates each value apart, far more slowly.

    It is the normal range's tail at qs, averaged over log s by the trapezoid rule.
    """
    q, df = q[:, None], np.minimum(df, _MOST_DF)[:, None]
    # The integrand peaks between two values of log s, and falls off slowly only to the left.
    spread = 1 / np.sqrt(2 * df)
    low, high = (np.log((df + k) / (df + q**2 / 2)).clip(max=0) / 2 for k in (0, 4 * np.log(means)))
    low, high = low - 6 * spread - 14 / df, high + 6.5 * spread
    nodes = int(((high - low) / np.minimum(spread, 0.3 / np.log(means + 9))).max()) + 2
    constant = np.log(2) + df / 2 * (np.log(df / 2) - 1) - special.gammaln(df / 2)
    log_tail, tails = _normal_range_log_tail(means), np.empty(len(q))
    for part in np.array_split(np.arange(len(q)), len(q) * nodes // 100_000 + 1):
        u = np.linspace(low[part, 0], high[part, 0], nodes, axis=1)
        density = constant[part] + df[part] * (u - np.expm1(2 * u) / 2)
        terms = np.exp(density + log_tail(np.minimum(q[part] * np.exp(u), _WIDEST)))
        tails[part] = terms.sum(axis=1) * (u[:, 1] - u[:, 0])
    return np.minimum(tails, 1)


def range_quantile(tail: float, means: float, df: np.ndarray) -> np.ndarray:
    """The q with this upper tail. It is smooth in 1 / df, so a few roots serve any number."""
    from scipy.optimize import newton

    def log_quantile(inverse_df: np.ndarray) -> np.ndarray:
        nu = 1 / inverse_df
        bound = np.log(-np.sqrt(2) * special.stdtrit(nu, tail / means))
        return newton(
            lambda x: np.log(range_tail(np.exp(np.atleast_1d(x)), means, nu) / tail).squeeze(),
            bound.squeeze(),
            tol=1e-8,
        )

    distinct, which = np.unique(1 / np.minimum(df, _MOST_DF).round(6), return_inverse=True)
    if len(distinct) <= 32:
        return np.exp(np.atleast_1d(log_quantile(distinct)))[which]
    smooth = np.polynomial.Chebyshev.interpolate(log_quantile, 31, distinct[[0, -1]])
    return np.exp(smooth(distinct))[which]


@lru_cache(maxsize=16)
def _normal_range_log_tail(means: float) -> Any:
    """The largest is at z, and not all of the others lie within w below it."""
    from scipy.interpolate import CubicSpline

    w = np.r_[np.arange(0, 12, 0.05), np.arange(12, _WIDEST + 1)][:, None]
    z = w / 2 + np.arange(-8, 8, 0.125)
    below = special.ndtr(z)
    with np.errstate(divide="ignore"):
        outside = -np.expm1((means - 1) * np.log1p(-special.ndtr(z - w) / below))
    largest = means * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * below ** (means - 1)
    return CubicSpline(w[:, 0], np.log((largest * outside).sum(axis=1) * 0.125 + 1e-320))
