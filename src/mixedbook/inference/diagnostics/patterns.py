"""Whether the residuals' mean or spread changes with a predictor or with the fitted value."""

import numpy as np
import pandas as pd

from mixedbook.inference.diagnostics.completion import Completion
from mixedbook.inference.diagnostics.strata import Strata, thirds
from mixedbook.inference.diagnostics.verdicts import (
    OK,
    PROBLEM,
    SKIPPED,
    SLIGHT,
    Check,
    judge,
    pool,
    second_opinion,
    two_sided,
)

FITTED = "the fitted value"
_BEND = 0.08  # the curve's root mean square, in residual SDs
_SD_RATIO = 1.3
_FEWEST = 5
_BINS = 12


def linearity(data: Completion, predictors: dict[str, Strata]) -> Check:
    """A score test for adding the square of each numeric predictor, and of the fitted value."""
    numeric = {name: strata for name, strata in predictors.items() if strata.values is not None}
    if len(predictors) > 1 and numeric and (fitted := thirds(data.fixed)):
        numeric[FITTED] = fitted
    root = np.sqrt(data.response(data.y).expected_weight(data.fixed[None])[0])
    X = data.fit.solution.whitener[0] @ data.fit.problem.X[0].take(data.rows, axis=1) * root
    inverse, sds, tests = np.linalg.pinv(X @ X.T), data.residuals.std(axis=1), []
    for name, strata in numeric.items():
        if len(strata.labels) == 3 and (x := strata.values) is not None:
            square = (x - x.mean()) ** 2 * root
            unfitted = square - inverse @ (X @ square) @ X
            if (length := np.linalg.norm(unfitted)) > 1e-4 * np.linalg.norm(square):
                z = data.residuals @ unfitted / length / sds
                bend = z.mean() / np.sqrt(len(x))
                tests.append((name, bend, two_sided(pool(z)), abs(bend) > _BEND))
    if not tests:
        return Check(SKIPPED, "No numeric predictor has a curve left to show.")
    verdict, worst = judge(pd.DataFrame(tests, columns=["by", "size", "p_value", "large"]))
    by, size = worst["by"], worst["size"]
    finding = {
        OK: "The residuals show no curve against any numeric predictor.",
        SLIGHT: f"The residuals curve detectably against {by}, but by only {abs(size):.2f} SD.",
        PROBLEM: f"The residuals curve against {by}, by {abs(size):.2f} SD on average: they are "
        f"{'high' if size > 0 else 'low'} at its two ends.",
    }[verdict]
    advice = (
        "Try an interaction, a curved term, or another scale for the response."
        if by == FITTED
        else f"Give the effect of {by} more freedom to bend, with poly(), ns() or a logarithm."
    ) * (verdict == PROBLEM)
    plotted = _profile(by, numeric[by], data.residuals)
    return Check(verdict, finding, advice, "bend", size, worst["p_value"], plotted)


def equal_variance(data: Completion, predictors: dict[str, Strata]) -> Check:
    """Levene's test, of high against low values or of each level against the rest. Its standard
    error comes from the residuals themselves, so their shape does not set it off."""
    if data.binary:
        return Check(SKIPPED, "The variance of a binary outcome follows from its mean.")
    # The mean size of a Pearson residual depends on the count; its mean square does not.
    power = 2 if data.family.quasi else 1
    sizes = abs(data.residuals) ** power
    fitted = thirds(data.eta)
    candidates = predictors | ({FITTED: fitted} if fitted else {})
    tests = [row for name, strata in candidates.items() for row in _spreads(name, strata, sizes)]
    if not tests:
        return Check(SKIPPED, "There is nothing to compare the spread across.")
    table = pd.DataFrame(tests, columns=["by", "where", "other", "size", "p_value"])
    table["size"] **= 1 / power
    verdict, worst = judge(table.assign(large=abs(np.log(table["size"])) > np.log(_SD_RATIO)))
    by, size = worst["by"], worst["size"]
    ratio = f"{size:.2f} times as large {worst['where']} as {worst['other']}"
    subject = (
        "The residual SD" if data.family.name == "gaussian" else "The SD of the scaled residuals"
    )
    finding = {
        OK: "The spread of the residuals is much the same across fitted values and predictors.",
        SLIGHT: f"{subject} is {ratio}: detectable, but too little to matter.",
        PROBLEM: f"{subject} is {ratio}.",
    }[verdict]
    advice = _remedy(data, table) if verdict == PROBLEM else ""
    plotted = _profile(by, candidates[by], sizes / sizes.mean())
    plotted[["mean", "lower", "upper"]] = plotted[["mean", "lower", "upper"]].clip(0) ** (1 / power)
    return Check(verdict, finding, advice, "SD ratio", size, worst["p_value"], plotted)


def _spreads(name: str, strata: Strata, sizes: np.ndarray) -> list[tuple]:
    totals, counts = strata.totals(sizes), strata.totals(np.ones(sizes.shape))
    classes = np.eye(len(strata.labels))
    if strata.values is not None:
        pairs = [(classes[-1], classes[0], f"where {name} is high", "where it is low")]
    else:
        pairs = [
            (one, 1 - one, f"where {name} is {label}", "elsewhere")
            for one, label in zip(classes, strata.labels, strict=True)
        ][len(classes) == 2 :]
    variation, tests = sizes.std(axis=1) / sizes.mean(axis=1), []
    for one, rest, where, other in pairs:
        n, m = counts @ one, counts @ rest
        if min(n.min(), m.min()) >= _FEWEST:
            ratio = (totals @ one / n) / (totals @ rest / m)
            # The square root of a mean size is close to normal even for a few rows.
            root = 2 * (ratio**0.5 - 1) / np.sqrt((n * ratio + m) / (n + m))
            z = pool(root / variation / np.sqrt(1 / n + 1 / m))
            tests.append((name, where, other, np.exp(np.log(ratio).mean()), two_sided(z)))
    return tests


def _remedy(data: Completion, tests: pd.DataFrame) -> str:
    if data.family.name == "poisson":
        return "If the spread grows with the mean, try the negative binomial family."
    grows = (tests.loc[tests["by"] == FITTED, "size"] > _SD_RATIO).any()
    if data.family.name == "gaussian" and grows and data.y.min() > 0:
        return (
            "The spread grows with the mean: model the logarithm of the response, or use the gamma "
            "family."
        )
    if data.effects:
        return f"A missing random slope can cause this. Otherwise, {second_opinion(data.fit)}."
    return "Weight the rows by their precision, or use standard errors that are robust to it."


def _profile(name: str, strata: Strata, values: np.ndarray) -> pd.DataFrame:
    """The mean of `values` by level, or in bins of a numeric predictor, with 95% intervals."""
    at: np.ndarray | list[str] = strata.labels
    if (x := strata.values) is not None:
        bins = int(np.clip(values.shape[1] // 15, 3, _BINS))
        edges = np.unique(np.quantile(x, np.arange(1, bins) / bins, method="lower"))
        strata = Strata(np.searchsorted(edges, x), [""] * (len(edges) + 1))
    counts = strata.totals(np.ones(values.shape)).mean(axis=0)
    if x is not None:
        at = strata.totals(np.broadcast_to(x, values.shape)).mean(axis=0) / counts
    mean, margin = strata.totals(values).mean(axis=0) / counts, 1.96 * values.std() / counts**0.5
    table = {"by": name, "at": at, "mean": mean, "lower": mean - margin, "upper": mean + margin}
    return pd.DataFrame(table)[counts > 0]
