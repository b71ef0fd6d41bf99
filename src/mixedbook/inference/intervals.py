"""Confidence intervals for every parameter: by profile likelihood, or cheaply by Wald's method."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
from scipy import special

from mixedbook.errors import InputError
from mixedbook.fitting.solution import determined_inverse
from mixedbook.fitting.threads import quietly
from mixedbook.inference.arguments import check_fit
from mixedbook.inference.deviance import residual_df
from mixedbook.inference.parameters import Parameter, parameters_of
from mixedbook.inference.profile_search import End, find_ends
from mixedbook.inference.separated_profile import separated_end
from mixedbook.inference.surfaces import surface_of
from mixedbook.models import Fit
from mixedbook.models.options import checks_keywords
from mixedbook.models.wald import critical_value

_SIDES = np.array([-1.0, 1.0])
_OUT_OF_REACH = 1e6  # a height of ζ
_VAGUE = 0.4  # a standard error on the transformed scale; beyond it, Wald's method misleads


@checks_keywords
def profile(
    fit: Fit, parameters: str | Sequence[str] | None = None, level: float = 0.95
) -> pd.DataFrame:
    """By parameter: estimate, lower, upper, method. Each holds the values that a likelihood-ratio
    test would not reject, so a REML fit is profiled by maximum likelihood.

    `parameters` are names as in the result, or "fixed" or "variance" for all of that kind.
    """
    check_fit(fit)
    chosen = parameters_of(fit, parameters)
    return _table(fit, chosen, _profiled(fit, chosen, level), ["profile"] * len(chosen))


@checks_keywords
def profile_curve(
    fit: Fit, parameter: str, values: Sequence[float] | None = None, level: float = 0.999
) -> pd.DataFrame:
    """One parameter's profile at some `values`, or else across its `level` interval.

    `zeta` is the signed root of the likelihood-ratio statistic that tests each `value`. Wald's
    method takes this curve for a straight line.
    """
    check_fit(fit)
    if len(chosen := parameters_of(fit, parameter)) != 1 or chosen[0].name in fit.separated:
        raise InputError(f"A curve needs one parameter with a finite estimate, not {parameter!r}.")
    fit, target = _by_maximum_likelihood(fit), chosen[0]
    if values is not None:
        stops = _possible_values(target, values)
        sides = np.where(stops < _estimate(fit, target), -_OUT_OF_REACH, _OUT_OF_REACH)
        reached, zeta = _ends(fit, [*map(partial(End, target), sides, stops)]).T
        return pd.DataFrame({"value": stops, "zeta": np.where(reached == stops, zeta, np.nan)})
    heights = np.linspace(0, _height(fit, target, level), 13)[1:]
    value, zeta = _ends(fit, [End(target, height) for height in (*-heights, *heights)]).T
    curve = pd.DataFrame({"value": [_estimate(fit, target), *value], "zeta": [0, *zeta]})
    curve = curve[np.isfinite(curve["value"])].drop_duplicates("value")
    return curve.sort_values("value", ignore_index=True)


@checks_keywords
def wald_intervals(
    fit: Fit, parameters: str | Sequence[str] | None = None, level: float = 0.95
) -> pd.DataFrame:
    """The table of `profile`, from the curvature at the estimates: for data too large to profile.

    SDs and shapes are taken on the log scale, and correlations on Fisher's z. One that is on or
    near its boundary is profiled all the same, and `method` says so.
    """
    check_fit(fit)
    chosen = parameters_of(fit, parameters)
    ends, methods = np.full((len(chosen), 2), np.nan), np.full(len(chosen), "Wald", object)
    fixed = np.array([parameter.kind == "coefficient" for parameter in chosen], bool)
    names = [parameter.name for parameter in chosen if parameter.kind == "coefficient"]
    ends[fixed] = fit.coefficient_table(level).loc[names, ["lower", "upper"]]
    others = [parameter for parameter in chosen if parameter.kind != "coefficient"]
    if others and not _is_least_squares(fit):
        ends[~fixed] = transformed_wald(fit, others, level)
        methods[~fixed] = [
            f"Wald, {'z' if p.kind == 'correlation' else 'log'} scale" for p in others
        ]
    vague = np.flatnonzero(~fixed & np.isnan(ends).any(axis=1))
    ends[vague], methods[vague] = _profiled(fit, [chosen[k] for k in vague], level), "profile"
    return _table(fit, chosen, ends, methods.tolist())


def transformed_wald(fit: Fit, chosen: list[Parameter], level: float) -> np.ndarray:
    surface = surface_of(fit)
    bounded = np.array([parameter.kind == "correlation" for parameter in chosen])[:, None]

    def transformed(x: np.ndarray) -> np.ndarray:
        described = surface.describe(x)
        values = np.array([parameter.value(*described) for parameter in chosen])
        return np.where(bounded, np.arctanh(values), np.log(values))

    with quietly():
        x, steps = surface.optimum[None], 1e-6 * np.eye(len(surface.optimum))
        centre = transformed(x)
        slopes = (transformed(x + steps) - centre) / 1e-6
        cov = determined_inverse(surface.hessian[None])[0]
        se = np.sqrt(np.vecdot(slopes @ cov, slopes))[:, None]
        se[~((se > 0) & (se < _VAGUE))] = np.nan
        ends = centre + _SIDES * critical_value(np.array(np.inf), level) * se
        return np.where(bounded, np.tanh(ends), np.exp(ends))


def _profiled(fit: Fit, chosen: list[Parameter], level: float) -> np.ndarray:
    """(parameters, 2)"""
    ends = [End(p, side * _height(fit, p, level)) for p in chosen for side in _SIDES]
    return (_ends(_by_maximum_likelihood(fit), ends)[:, 0] if ends else np.empty(0)).reshape(-1, 2)


def _height(fit: Fit, parameter: Parameter, level: float) -> float:
    df = residual_df(fit) if parameter.kind == "coefficient" else np.inf
    return float(critical_value(np.array(df), level))


def _by_maximum_likelihood(fit: Fit) -> Fit:
    if fit.reml:
        check_fit(fit := fit.refit(reml=False), "Refitted by maximum likelihood, the model")
    return fit


def _ends(fit: Fit, ends: list[End]) -> np.ndarray:
    """Values and the ζ reached, (ends, 2), by whichever route each parameter needs."""
    if _is_least_squares(fit):
        return np.array([_exact_end(fit, end) for end in ends])
    found: dict[End, np.ndarray] = {}

    def search(wanted: list[End], scaled: bool = False) -> None:
        if wanted := [end for end in dict.fromkeys(wanted) if end not in found]:
            found.update(zip(wanted, find_ends(surface_of(fit, scaled), wanted), strict=True))

    sds = {(p.factor, *p.at): p for p in parameters_of(fit) if p.kind == "sd"}
    beside = {
        End(p, height): [End(sds[p.factor, term], -abs(height)) for term in p.at]
        for p, height, stop in ends
        if p.kind == "correlation" and stop is None
    }
    with quietly():
        for end in ends:
            if end.parameter.name in fit.separated:
                found[end] = separated_end(fit, end.parameter.name, end.height)
        if np.isfinite(residual_df(fit)):
            search([end for end in ends if end.parameter.kind == "coefficient"], scaled=True)
        search([*(end for end in ends if end not in beside), *chain(*beside.values())])
        # Where one of its SDs can be zero, a correlation can be anything.
        for end, lower_ends in beside.items():
            if zetas := [-found[lower][1] for lower in lower_ends if found[lower][0] == 0]:
                found[end] = np.sign(end.height) * np.array([1, min(zetas)])
        search(ends)
    return np.array([found[end] for end in ends])


def _is_least_squares(fit: Fit) -> bool:
    return fit.family == "gaussian" and not fit.ngroups


def _exact_end(fit: Fit, end: End) -> tuple[float, float]:
    """By Student's t for a coefficient, and by χ² for σ."""
    (parameter, height, stop), df = end, residual_df(fit)
    if parameter.kind == "coefficient":
        estimate, se = _estimate(fit, parameter), fit.solution.se[0, parameter.at[0]]
        return (estimate + height * se, height) if stop is None else (stop, (stop - estimate) / se)
    if stop is None:
        return fit.sigma * np.sqrt(df / special.chdtri(df, special.ndtr(height))), height
    return stop, special.ndtri(special.chdtrc(df, df * (fit.sigma / stop) ** 2))


def _possible_values(parameter: Parameter, values: Sequence[float]) -> np.ndarray:
    numbers = np.asarray(pd.to_numeric(np.ravel(values), errors="coerce"), float)
    allowed = {"coefficient": True, "sd": numbers >= 0, "correlation": abs(numbers) <= 1}
    possible = np.isfinite(numbers) & allowed.get(parameter.kind, numbers > 0)
    if not len(numbers) or not possible.all():
        raise InputError(f"values must be finite numbers that {parameter.name!r} can take.")
    return numbers


def _estimate(fit: Fit, parameter: Parameter) -> float:
    solution = fit.solution
    return parameter.value(solution.beta, solution.covariances, solution.alpha)[0]


def _table(fit: Fit, chosen: list[Parameter], ends: np.ndarray, methods: list[str]) -> pd.DataFrame:
    methods = ["exact"] * len(chosen) if _is_least_squares(fit) else methods
    table = {
        "estimate": [_estimate(fit, parameter) for parameter in chosen],
        "lower": ends[:, 0],
        "upper": ends[:, 1],
        "method": methods,
    }
    return pd.DataFrame(table, pd.Index([parameter.name for parameter in chosen], name="parameter"))
