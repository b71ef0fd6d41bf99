"""Whether counts vary as much, and are zero as often, as the model says."""

import numpy as np
import pandas as pd
from scipy import special

from mixedbook.inference.diagnostics.completion import Completion
from mixedbook.inference.diagnostics.verdicts import (
    OK,
    PROBLEM,
    SKIPPED,
    SLIGHT,
    Check,
    judge,
    pool,
    two_sided,
)

_DISPERSION = 1.2  # standard errors are then out by a tenth
_ZERO_RATIO, _ZERO_SHARE = 1.1, 0.02
_BINS, _COUNTS = 8, 10


def dispersion(data: Completion) -> Check:
    """Farrington's (1996) form of Pearson's statistic, which estimating the mean leaves valid.
    Rows with tiny expected counts, whose squared residuals are wild, are weighted down."""
    if data.binary:
        return Check(SKIPPED, "A binary outcome cannot be overdispersed.")
    if data.fit.family not in ("poisson", "binomial"):
        return Check(SKIPPED, "The model estimates its own dispersion.")
    binomial, n = data.fit.family == "binomial", len(data.y)
    variance = np.maximum(data.family.variance(data.mean, 1) * data.size, 1e-300)
    slope = 1 - 2 * data.mean if binomial else 1
    spare = 1 - 1 / data.size if binomial else 1  # a single trial says nothing
    excess = data.pearson**2 - 1 - slope * data.pearson / np.sqrt(variance)
    # Fitting p coefficients takes a share p / n out of the squares.
    left = max(1 - data.fit.problem.X.shape[1] / n, 1 / n)
    excess = (excess + spare * (1 - left)) / left
    weight = variance / (1 + variance)
    total, spread = (weight * excess).sum(axis=1), (2 * spare * weight**2).sum(axis=1) / left
    third = (spare * (8 * weight + 4 * (1 - weight)) * weight**2).sum(axis=1) / left**2
    z = pool(_normal_score(total / np.sqrt(spread), third / spread**1.5))
    ratio = max(1 + (total / (weight * spare).sum(axis=1)).mean(), 0)
    large = not 1 / _DISPERSION < ratio < _DISPERSION
    verdict, test = judge(pd.DataFrame({"p_value": [two_sided(z)], "large": large}))
    finding = (
        f"The variance of the counts is {ratio:.2f} times what the model allows"
        + {
            OK: ", which chance can explain.",
            SLIGHT: ": detectable, but too little to matter.",
            PROBLEM: f", which makes standard errors too {'small' if ratio > 1 else 'large'}.",
        }[verdict]
    )
    advice = ""
    if verdict == PROBLEM and ratio < 1:
        advice = "The intervals are on the safe side. Look for a ceiling on the counts."
    elif verdict == PROBLEM and binomial:
        advice = "Add a random intercept for each row" + (
            "." if data.effects else ", or use the quasibinomial family."
        )
    elif verdict == PROBLEM:
        advice = "Use the negative binomial family, or add a random intercept for each row."
    order = np.array_split(np.argsort(data.mode), int(np.clip(n // 15, 1, _BINS)))
    squares = variance * data.pearson**2
    plotted = pd.DataFrame(
        [(variance[:, rows].mean(), squares[:, rows].mean()) for rows in order],
        columns=["expected", "observed"],
    )
    return Check(verdict, finding, advice, "variance ratio", ratio, test["p_value"], plotted)


def zeros(data: Completion) -> Check:
    """Van den Broek's (1995) idea: count the zeros, allowing for what the fit has absorbed."""
    if data.continuous or data.binary or data.family.quasi:
        return Check(SKIPPED, "The model is not a distribution for counts.")
    n, response = len(data.y), data.response(data.y)
    chance = data.cdf(np.zeros(n))
    observed, expected = int((data.y == 0).sum()), chance.sum(axis=1)
    excess, spread = observed - expected, (chance * (1 - chance)).sum(axis=1)
    # Neyman's C(α): remove the part of the statistic that the parameters' scores explain.
    actual, at_zero = response.at(data.eta), data.response(np.zeros(n)).at(data.eta)
    weight = response.expected_weight(data.eta)
    centre = np.average(data.eta, axis=1, weights=weight, keepdims=True)
    scores = [
        (column * actual.score(), column * at_zero.score(), column**2 * weight)
        for column in (1, data.eta - centre)
    ]
    if data.family.has_shape and data.alpha > 1e-4:
        by_alpha = [
            density.by_alpha()[0] + data.family.constant_by_alpha(y, np.array(data.alpha))
            for density, y in ((actual, data.y), (at_zero, np.zeros(n)))
        ]
        scores.append((*by_alpha, by_alpha[0] ** 2))
    whole = spread.copy()
    for score, score_at_zero, information in scores:
        covariance = (chance * score_at_zero).sum(axis=1)
        slope = covariance / (information.sum(axis=1) + 1e-12)
        excess, spread = excess - slope * score.sum(axis=1), spread - slope * covariance
    # The half is a continuity correction; the floor guards against noise in the information.
    z = pool((excess - 0.5) / np.sqrt(np.maximum(spread, 0.05 * whole) + 0.25))
    mean = float(expected.mean())
    large = observed > max(_ZERO_RATIO * mean, mean + _ZERO_SHARE * n)
    large |= observed > mean + 2.5 * _ZERO_SHARE * n
    verdict, test = judge(pd.DataFrame({"p_value": [special.ndtr(-z)], "large": large}))
    finding = (
        f"The count is zero in {observed:,} of {n:,} rows, where the model expects {mean:,.0f}"
        + {
            OK: ": no sign of an excess.",
            SLIGHT: ": a detectable excess, but a small one.",
            PROBLEM: ".",
        }[verdict]
    )
    advice = (
        "Overdispersion also makes zeros, so deal with any first. If the excess remains, model "
        "whether the count is zero as a binary outcome, apart from its size."
    ) * (verdict == PROBLEM)
    ratio = observed / mean if mean > 0 else np.nan
    return Check(
        verdict, finding, advice, "zeros ratio", ratio, test["p_value"], _frequencies(data)
    )


def _normal_score(z: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Wilson and Hilferty's transformation of a standardised, skewed sum."""
    return 6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6


def _frequencies(data: Completion) -> pd.DataFrame:
    counts = np.rint(data.y * data.size)
    shown = np.arange(min(_COUNTS, counts.max() + 1), dtype=int)
    some = slice(0, 4), slice(None, None, max(1, len(counts) // 50_000))
    upto = [data.cdf(np.array(k), some).mean() * len(counts) for k in shown]
    observed = [(counts == k).sum() for k in shown]
    return pd.DataFrame(
        {"count": shown, "observed": observed, "expected": np.diff(upto, prepend=0)}
    )
