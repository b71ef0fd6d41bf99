"""Transformations that are fitted to the data once and then applied to any rows, as in R.

Each function takes the training values and returns the fitted transformation. A basis has one
row per column of the model.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mixedbook.errors import InputError
from mixedbook.formula.limits import MAX_CELLS, MAX_DEGREE, MAX_SPLINE_COLUMNS

Transform = Callable[[np.ndarray], np.ndarray]


def _whole(value: Any, name: str, low: int, high: int, rows: int) -> int:
    if np.ndim(value) or isinstance(value, str) or value % 1 or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}.")
    if value * rows > MAX_CELLS:
        raise InputError(f"the basis would pass the limit of {MAX_CELLS:,} cells.")
    return int(value)


def _shift(centre: float, spread: float, x: np.ndarray) -> np.ndarray:
    return (x - centre) / spread


def scale(x: np.ndarray, center: Any = True, scale: Any = True) -> Transform:
    centre = x.mean() if center is True else float(center)
    if scale is True:
        scale = np.sqrt(np.square(x - centre).sum() / max(len(x) - 1, 1))
        if scale == 0 or (center is True and x.min() == x.max()):
            raise InputError("the values are all the same.")
    return partial(_shift, centre, 1.0 if scale is False else float(scale))


def center(x: np.ndarray) -> Transform:
    return scale(x, scale=False)


def _powers(degree: int, x: np.ndarray) -> np.ndarray:
    return x ** np.arange(1, degree + 1)[:, None]


def _orthogonal(centre: float, first: float, steps: list[np.ndarray], x: np.ndarray) -> np.ndarray:
    basis = np.full((len(steps) + 1, len(x)), first)
    for k, step in enumerate(steps, 1):
        basis[k] = ((x - centre) * basis[k - 1] - step[:k] @ basis[:k]) / step[k]
    return basis[1:]


def poly(x: np.ndarray, degree: Any = 1, raw: bool = False) -> Transform:
    """Orthonormal polynomials: each is x times the last, made orthogonal to all before it."""
    degree = _whole(degree, "the degree", 1, MAX_DEGREE, len(x))
    if raw:
        return partial(_powers, degree)
    if len(np.unique(x[:1000])) <= degree and len(np.unique(x)) <= degree:
        raise InputError("the degree must be less than the number of distinct values.")
    centre, first = x.mean(), len(x) ** -0.5
    basis, steps = np.full((degree + 1, len(x)), first), []
    for k in range(1, degree + 1):
        raised = (x - centre) * basis[k - 1]
        overlap = basis[:k] @ raised
        raised -= overlap @ basis[:k]
        steps.append(np.append(overlap, np.linalg.norm(raised)))
        basis[k] = raised / steps[-1][k]
    return partial(_orthogonal, centre, first, steps)


def _spline(x: np.ndarray, degree: int, fixed: int, df: Any, knots: Any, boundary: Any) -> Any:
    """All B-splines of a degree, with inner knots as given or at `df - fixed` quantiles."""
    from scipy.interpolate import BSpline

    ends = np.sort(np.array([x.min(), x.max()] if boundary is None else boundary, float).ravel())
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise InputError("a spline needs two different boundary knots, and so varying values.")
    if knots is not None:
        inner = np.sort(np.array(knots, float).ravel())
        _whole(len(inner), "the number of knots", 0, MAX_SPLINE_COLUMNS, len(x))
        if not np.all((inner > ends[0]) & (inner < ends[1])):
            raise InputError(f"the knots must lie between {ends[0]:g} and {ends[1]:g}.")
    else:
        count = _whole(fixed if df is None else df, "df", fixed, MAX_SPLINE_COLUMNS, len(x)) - fixed
        inside = x[(x >= ends[0]) & (x <= ends[1])]
        inner = np.quantile(inside, np.linspace(0, 1, count + 2)[1:-1])
        for end in ends:  # ties can put a knot on the boundary: move it inwards, as R does
            tied = inner == end
            if tied.any():
                if tied.all():
                    raise InputError(f"every knot falls on {end:g}. Give knots = c(...) instead.")
                free = inner[~tied]
                inner[tied] += (free[np.abs(free - end).argmin()] - end) / 8
    sequence = np.r_[[ends[0]] * (degree + 1), inner, [ends[1]] * (degree + 1)]
    return BSpline(sequence, np.eye(len(inner) + degree + 1), degree)


def _evaluate(spline: Any, linear_tails: bool, x: np.ndarray) -> np.ndarray:
    inside = np.clip(x, spline.t[0], spline.t[-1]) if linear_tails else x
    basis = spline(inside)
    beyond = np.flatnonzero(inside != x)
    basis[beyond] += spline(inside[beyond], 1) * (x - inside)[beyond, None]
    return basis.T


def bs(
    x: np.ndarray,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: bool = False,
    boundary_knots: Any = None,
) -> Transform:
    degree = _whole(degree, "the degree", 1, MAX_DEGREE, len(x))
    spline = _spline(x, degree, degree + bool(intercept), df, knots, boundary_knots)
    kept = spline.c[:, 0 if intercept else 1 :]
    return partial(_evaluate, type(spline)(spline.t, kept, degree), False)


def ns(
    x: np.ndarray,
    df: Any = None,
    knots: Any = None,
    intercept: bool = False,
    boundary_knots: Any = None,
) -> Transform:
    """Natural splines: the cubic B-splines' combinations with no curvature at the boundary."""
    spline = _spline(x, 3, 1 + bool(intercept), df, knots, boundary_knots)
    kept = spline.c[:, 0 if intercept else 1 :]
    curvature = spline(spline.t[[0, -1]], 2) @ kept
    straight = np.linalg.qr(curvature.T, mode="complete").Q[:, 2:]
    return partial(_evaluate, type(spline)(spline.t, kept @ straight, 3), True)


def _constant(value: np.ndarray, x: np.ndarray) -> np.ndarray:
    return value


def _statistic(function: Callable[[np.ndarray], Any]) -> Callable[[np.ndarray], Transform]:
    return lambda x: partial(_constant, function(x))


def quantile(x: np.ndarray, probs: Any = (0, 0.25, 0.5, 0.75, 1)) -> Transform:
    values = np.quantile(x, probs)
    return partial(_constant, tuple(values) if values.ndim else values)  # type: ignore[arg-type]


FITTED: dict[str, Callable[..., Transform]] = {
    "scale": scale,
    "standardize": scale,
    "center": center,
    "poly": poly,
    "bs": bs,
    "ns": ns,
    "quantile": quantile,
    "mean": _statistic(np.mean),
    "median": _statistic(np.median),
    "min": _statistic(np.min),
    "max": _statistic(np.max),
    "sd": _statistic(partial(np.std, ddof=1)),
}
