"""Predictions and their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, unknown_name
from mixedbook.fitting.links import Link
from mixedbook.fitting.prediction_error import prediction_variance
from mixedbook.fitting.problem import Grouping
from mixedbook.fitting.response import Response
from mixedbook.fitting.solution import MixedSolution
from mixedbook.formula import Rows
from mixedbook.formula.table import as_frame, column_names
from mixedbook.models.wald import critical_value

if TYPE_CHECKING:
    from mixedbook.models.fit import Fit

_CHOICES: dict[str, tuple[str, ...]] = {
    "effects": ("conditional", "zero", "averaged"),
    "scale": ("response", "link"),
    "interval": ("confidence", "prediction"),
}
_DRAWS = 4000


def predict(
    fit: "Fit", new: Any, effects: str, scale: str, interval: str | None, level: float
) -> pd.Series | pd.DataFrame:
    for option, value in zip(_CHOICES, (effects, scale, interval or "confidence"), strict=True):
        if value not in _CHOICES[option]:
            raise unknown_name(option, value, _CHOICES[option])
    design, link = fit.design, fit.distribution.link
    spread_matters = effects == "averaged" and (fit.link != "identity" or interval == "prediction")
    if new is None:
        rows: Rows = design
    elif effects == "conditional":
        rows = design.encode(_with_groups(fit, new))
    else:
        rows = design.encode(
            _with_any_group(fit, new) if spread_matters else new, groups=spread_matters
        )
    eta = linear_predictor(fit, rows, effects == "conditional")
    between = group_variance(rows, fit.solution.covariances) if spread_matters else np.zeros(1)
    estimate = averaged_predictor(link, eta, between) if spread_matters else eta
    to_scale = link.inverse if scale == "response" else np.positive
    if interval is None:
        return pd.Series(to_scale(estimate), rows.index, name="estimate")

    X = np.nan_to_num(rows.X[fit.columns.fitted])
    df = fit.solution.df(X.T)[0]
    if effects == "conditional":
        variance = conditional_variance(fit, rows)
    elif effects == "averaged" and fit.link != "identity" and interval == "confidence":
        variance = _averaged_variance(fit, rows)
    else:
        variance = fit.solution.variance(X.T)[0]
    variance = np.where(np.isfinite(eta) & fit.converged, variance, np.nan)
    if interval == "prediction" and fit.family != "gaussian":
        ends = _simulated_ends(fit, eta, variance + between, scale, level)
    else:
        if interval == "prediction":
            variance += between + fit.dispersion / (design.weights if new is None else 1)
        margin = critical_value(df, level) * np.sqrt(variance)
        ends = np.array([estimate - margin, estimate + margin])
        with np.errstate(divide="ignore"):
            ends = np.sort(to_scale(ends.clip(0) if fit.link == "inverse" else ends), axis=0)
    table = {"estimate": to_scale(estimate), "lower": ends[0], "upper": ends[1]}
    return pd.DataFrame(table, rows.index)


def linear_predictor(fit: "Fit", rows: Rows, conditional: bool) -> np.ndarray:
    eta = fit.columns.expand(fit.solution.beta[0]) @ rows.X + rows.offset
    if rows is fit.design:
        if (found := fit.columns.separation) is not None:
            eta[found.rows] = np.copysign(np.inf, found.direction @ rows.X[:, found.rows])
    elif len(fit.columns.null):
        eta += np.where(np.isnan(eta), np.nan, fit.columns.limits(np.nan_to_num(rows.X.T)))
    if conditional:
        for factor, modes in zip(rows.factors, fit.solution.modes, strict=True):
            with_unseen = np.vstack([modes[0], np.zeros(modes.shape[2])])
            for column, effect in zip(factor.columns, with_unseen.T, strict=True):
                eta += column * effect[factor.codes]
    return eta


def group_variance(rows: Rows, covariances: list[np.ndarray]) -> np.ndarray:
    """The variance that the random effects add to each row's linear predictor."""
    variance = np.zeros(len(rows.offset))
    for factor, covariance in zip(rows.factors, covariances, strict=True):
        variance += (covariance[0] @ factor.columns * factor.columns).sum(axis=0)
    return variance.clip(0)


def averaged_predictor(link: Link, eta: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The link of the mean response, when the predictor is normal with this mean and variance."""
    if link.name == "identity" or not variance.any():
        return eta
    if link.name == "log":
        return eta + variance / 2
    if link.name == "inverse":
        raise InputError("With the inverse link the population mean is infinite. Use link='log'.")
    # The trapezoid rule converges geometrically once its step resolves the link's bend.
    sd = np.sqrt(variance)
    grid = np.arange(-9, 9, 0.4 / np.clip(np.nan_to_num(sd).max(), 1, 200))
    weights = np.exp(-(grid**2) / 2)
    with np.errstate(all="ignore"):
        total = sum(w * link.inverse(eta + x * sd) for x, w in zip(grid, weights, strict=True))
        return link.apply(np.minimum(total / weights.sum(), 1))


def conditional_variance(fit: "Fit", rows: Rows) -> np.ndarray:
    """Of each row's predicted x'β + z'b."""
    X, problem, solution = np.nan_to_num(rows.X[fit.columns.fitted]), fit.problem, fit.solution
    if not isinstance(solution, MixedSolution):
        return solution.variance(X.T)[0]
    response = Response(fit.distribution, problem.y, problem.weights, np.array([[fit.dispersion]]))
    eta = np.nan_to_num(linear_predictor(fit, fit.design, True), posinf=0, neginf=0)
    groupings = [
        Grouping(f.codes, f.n_levels, np.nan_to_num(f.columns), f.blocks) for f in rows.factors
    ]
    return prediction_variance(
        solution, problem, response.expected_weight(eta[None])[0], X, groupings
    )


def _averaged_variance(fit: "Fit", rows: Rows) -> np.ndarray:
    """By the delta method, over the variances as well as the coefficients."""
    X, solution = rows.X[fit.columns.fitted], fit.solution
    if not isinstance(solution, MixedSolution):
        return solution.variance(X.T)[0]

    def averaged(beta: np.ndarray, covariances: list[np.ndarray]) -> np.ndarray:
        between = group_variance(rows, covariances)
        return averaged_predictor(fit.distribution.link, beta @ X + rows.offset, between)

    return (solution.errors_of(averaged) ** 2).sum(axis=1)


def _simulated_ends(
    fit: "Fit", eta: np.ndarray, variance: np.ndarray, scale: str, level: float
) -> np.ndarray:
    family = fit.distribution
    if family.name == "binomial" or family.quasi or scale == "link":
        raise InputError(
            "Prediction intervals are for Gaussian, count and gamma responses, on the response "
            "scale. Use interval='confidence'."
        )
    ends, rng = np.full((2, len(eta)), np.nan), np.random.default_rng(0)
    known = np.flatnonzero(np.isfinite(eta + variance))
    for part in np.array_split(known, len(known) // 500 + 1):
        drawn = eta[part] + np.sqrt(variance[part]) * rng.standard_normal((_DRAWS, len(part)))
        mean = family.link.inverse(
            drawn.clip(1e-12) if fit.link == "inverse" else drawn.clip(max=40)
        )
        tails = [(1 - level) / 2, (1 + level) / 2]
        responses = family.draw(rng, mean, fit.dispersion, 1)
        ends[:, part] = np.quantile(responses, tails, axis=0, method="inverted_cdf")
    return ends


def _absent_groups(fit: "Fit", frame: Any) -> list[str]:
    present = {name.strip() for name in column_names(frame)}
    present |= {
        *getattr(getattr(frame, "index", None), "names", ()),
        *fit.design.formula.predictors,
    }
    return [
        v for factor in fit.design.factors for v in factor.variables if v.strip() not in present
    ]


def _with_groups(fit: "Fit", new: Any) -> Any:
    if absent := _absent_groups(fit, frame := as_frame(new)):
        raise InputError(
            f"The new data have no column {absent[0]!r} to say which group each row is in. Add it, "
            "or use effects='zero' for a typical group or 'averaged' for the population."
        )
    return frame


def _with_any_group(fit: "Fit", new: Any) -> pd.DataFrame:
    """Averaging needs the random slopes' columns, but not the groups' names."""
    frame = as_frame(new)
    table = frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()
    anyone = {name: fit.design.frame[name].iloc[0] for name in _absent_groups(fit, frame)}
    return table.assign(**anyone)
