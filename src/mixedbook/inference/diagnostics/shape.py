"""Whether the residuals, and the random effects, look like normal samples."""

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
    second_opinion,
    two_sided,
)

_FEWEST = 8
_SKEW, _KURTOSIS = 0.5, 1.0  # below these, intervals for fixed effects hardly suffer
_POINTS = 400


def residual_shape(data: Completion) -> Check:
    if data.family.quasi:
        return Check(SKIPPED, "A quasi-likelihood model assumes no distribution.")
    if data.binary:
        return Check(SKIPPED, "A binary outcome can have only one distribution.")
    if len(data.y) < _FEWEST:
        return Check(SKIPPED, f"There are fewer than {_FEWEST} rows.")
    verdict, worst = judge(_moments(data.residuals))
    family = data.fit.family.replace("_", " ").replace("gaussian", "normal").replace("poi", "Poi")
    finding = {
        OK: f"The residuals are consistent with a {family} distribution.",
        SLIGHT: f"The residuals are detectably {_fault(worst)}, but too little to matter.",
        PROBLEM: f"The residuals are {_fault(worst)}.",
    }[verdict]
    advice = _remedy(data, worst) if verdict == PROBLEM else ""
    plotted = _quantiles(data.residuals)
    return Check(
        verdict, finding, advice, worst["measure"], worst["size"], worst["p_value"], plotted
    )


def effect_shape(data: Completion) -> Check:
    samples = {
        (factor.name, term): effects[..., k] / sd
        for factor, effects, covariance in zip(
            data.fit.design.factors, data.effects, data.fit.solution.covariances, strict=True
        )
        for k, (term, sd) in enumerate(
            zip(factor.names, covariance[0].diagonal() ** 0.5, strict=True)
        )
        if sd > 0 and factor.n_levels >= _FEWEST
    }
    if not data.effects:
        return Check(SKIPPED, "The model has no random effects.")
    if not samples:
        return Check(SKIPPED, f"No random effect has both a variance and {_FEWEST} or more groups.")
    names = ["group", "term"]
    verdict, worst = judge(pd.concat({key: _moments(v) for key, v in samples.items()}))
    group, term, _ = worst.name
    subject = f"The {'intercepts' if term == 'Intercept' else term + ' effects'} of {group}"
    finding = {
        OK: "The random effects are consistent with a normal distribution.",
        SLIGHT: f"{subject} are detectably {_fault(worst)}, but too little to matter.",
        PROBLEM: f"{subject} are {_fault(worst)}.",
    }[verdict]
    advice = (
        "Look for an omitted property of the groups, or for groups that do not belong. Fixed "
        "effects seldom suffer much; intervals for variances, and predictions for groups, do."
    ) * (verdict == PROBLEM)
    plotted = pd.concat({key: _quantiles(v) for key, v in samples.items()}, names=names)
    plotted = plotted.reset_index(names).reset_index(drop=True)
    return Check(
        verdict, finding, advice, worst["measure"], worst["size"], worst["p_value"], plotted
    )


def _moments(samples: np.ndarray) -> pd.DataFrame:
    """D'Agostino's and Anscombe and Glynn's tests, which estimating a mean and SD leaves valid."""
    from scipy import stats

    centred = samples - samples.mean(axis=1, keepdims=True)
    squares = (scaled := centred / centred.std(axis=1, keepdims=True)) ** 2
    skew, kurtosis = (squares * scaled).mean(), (squares * squares).mean() - 3
    z = [pool(test(scaled, axis=1).statistic) for test in (stats.skewtest, stats.kurtosistest)]
    return pd.DataFrame(
        {
            "measure": ["skewness", "excess kurtosis"],
            "size": [skew, kurtosis],
            "p_value": two_sided(np.array(z)),
            "large": [abs(skew) > _SKEW, abs(kurtosis) > _KURTOSIS],
        }
    )


def _fault(test: pd.Series) -> str:
    words = {
        "skewness": ("skewed to the left", "skewed to the right"),
        "excess kurtosis": ("short-tailed or split in two", "heavy-tailed"),
    }[test["measure"]][int(test["size"] > 0)]
    return f"{words} ({test['measure']} {test['size']:.2f})".replace(" -", " −")


def _remedy(data: Completion, test: pd.Series) -> str:
    if not data.continuous:
        return "Look for outlying counts, and at the checks of dispersion and zeros."
    if data.family.name == "gamma":
        return "Try a Gaussian model of the logarithm, and look for outlying rows."
    if test["measure"] == "skewness" and test["size"] > 0 and data.y.min() > 0:
        return "Model the logarithm of the response, or use the gamma family."
    largest = data.fit.design.row(data.rows[abs(data.residuals.mean(axis=0)).argmax()])
    if test["measure"] == "skewness" or test["size"] < 0:
        return (
            "Look for a floor or ceiling in the response, an omitted predictor, or errors. The "
            f"largest residual is in {largest}."
        )
    return (
        f"Check the rows with the largest residuals for errors, starting with {largest}. If they "
        f"are sound, {second_opinion(data.fit)}."
    )


def _quantiles(samples: np.ndarray) -> pd.DataFrame:
    """Order statistics, averaged over the draws, with a pointwise 95% band. Of a large sample,
    a selection that keeps the extremes."""
    n = samples.shape[1]
    ranks = np.arange(n)
    if n > _POINTS:
        reach = special.ndtri(0.5 / n)
        ranks = np.unique((special.ndtr(np.linspace(reach, -reach, _POINTS)) * n).astype(int))
    lower, upper = special.ndtri(special.betaincinv(ranks + 1, n - ranks, [[0.025], [0.975]]))
    return pd.DataFrame(
        {
            "expected": special.ndtri((ranks + 0.625) / (n + 0.25)),
            "observed": np.sort(samples, axis=1)[:, ranks].mean(axis=0),
            "lower": lower,
            "upper": upper,
        }
    )
