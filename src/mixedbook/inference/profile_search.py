"""Finding where profiles reach given heights, for a batch of them at once.

ζ is the root of twice the log-likelihood lost by holding a parameter at some value. It is nearly
linear in that value and its slope comes free with the gradient, so Newton's method finds an end
in two or three constrained fits, each started from the line through the previous two.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mixedbook.fitting.covariance import spectral
from mixedbook.fitting.optimise import Point, minimise
from mixedbook.inference.charts import Charts
from mixedbook.inference.parameters import Parameter
from mixedbook.inference.surfaces import Surface

_CLOSE = 0.01  # in ζ; a last step on a parabola then leaves an error near 1e-5
_GAIN = 1e-6  # left to gain when a constrained fit stops
_MAX_FITS = 40
_ENTRIES_AT_ONCE = 2_000_000  # of the Hessians
_INTEGRATION_ERROR = 2e-3
_SMALL, _LIFTED = 0.02, 0.3  # eigenvalues of Λ
_CERTAIN_OUTCOMES = 100  # an SD on the scale of a binary link


class End(NamedTuple):
    parameter: Parameter
    height: float  # of ζ, negative below the estimate
    stop: float | None = None  # a value not to pass on the way


def find_ends(surface: Surface, ends: Sequence[End]) -> np.ndarray:
    """For each end, the parameter's value there and the signed ζ actually reached.

    A profile that meets a boundary, or never rises so far, stops lower. A failure is NaN.
    """
    size = max(1, _ENTRIES_AT_ONCE // len(surface.optimum) ** 2)
    parts = [_with_enough_nodes(surface, ends[k : k + size]) for k in range(0, len(ends), size)]
    return np.concatenate(parts)


def _with_enough_nodes(surface: Surface, ends: Sequence[End]) -> np.ndarray:
    """A rule that serves at the estimates may be too coarse at a larger variance."""
    walk = _Walk(surface, ends)
    found = walk.run().T
    if finer := surface.finer():
        rise = finer(walk.charts.place(walk.v, walk.every), walk.every)[0] - finer.lowest
        again = np.flatnonzero(~(abs(rise - walk.zeta**2 / 2) < _INTEGRATION_ERROR))
        if len(again):
            found[again] = _with_enough_nodes(finer, [ends[k] for k in again.tolist()])
    return found


class _Held:
    """The surface with one coordinate of each chart held, as an objective for `minimise`."""

    ceiling = np.inf

    def __init__(self, charts: Charts) -> None:
        self.charts, self.noise, self.calls = charts, charts.surface.noise, 0
        every, axis, hessian = np.arange(len(charts.axis)), charts.axis, charts.surface.hessian
        self.slopes: dict[tuple[int, float], float] = {}  # along the axis, by chart and value
        self.varied = range(charts.theta.start, axis.shape[1])
        v = charts.locate(np.tile(charts.surface.optimum, (len(axis), 1)), every, floor=1e-3)
        x, jacobian = charts.place(v, every), np.tile(np.eye(axis.shape[1]), (len(axis), 1, 1))
        for j in self.varied:
            jacobian[:, j] = (charts.place(v + 1e-7 * jacobian[:, j], every) - x) / 1e-7
        self.unconstrained = jacobian @ _convex(hessian) @ jacobian.mT + 1e-6 * np.eye(len(hessian))
        self.curvature = self._within(self.unconstrained, every)

    def __call__(
        self, x: np.ndarray, members: np.ndarray, curvature: bool = False, near: Point | None = None
    ) -> Point:
        """The curvature is the one last learnt, unless that has proved slow."""
        self.calls += 1
        value, gradient = self.charts.evaluate(x, members)
        matrix, axis = self.curvature[members], self.charts.axis[members]
        slope = np.vecdot(axis, gradient)
        self.slopes.update(zip(zip(members, value, strict=True), slope, strict=True))
        if curvature and self.calls > 10:
            matrix = self._measured(x, members, gradient)
        return Point(x, value, gradient - axis * slope[:, None], matrix)

    def fit(self, v: np.ndarray, which: np.ndarray, afar: bool = False) -> tuple[Point, np.ndarray]:
        """The constrained optimum from v, and whether it was reached."""
        self.calls = 10 * afar
        point = self(v, which, curvature=True)
        self.calls = 0
        remaining = minimise(self, point, which, _GAIN, steps=100)
        return point, remaining < max(1e-3, self.noise)

    def _measured(self, v: np.ndarray, which: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        matrix = self.unconstrained[which]
        for j in self.varied:
            moved, step = v.copy(), 1e-5 * (0.1 + abs(v[:, j : j + 1]))
            moved[:, j : j + 1] += step
            matrix[:, j] = matrix[..., j] = (
                self.charts.evaluate(moved, which)[1] - gradient
            ) / step
        return _convex(self._within(np.nan_to_num(matrix), which))

    def _within(self, matrix: np.ndarray, which: np.ndarray) -> np.ndarray:
        along = self.charts.axis[which, None] * self.charts.axis[which, :, None]
        across = np.eye(along.shape[1]) - along
        return across @ matrix @ across + along * (1 + abs(matrix).max(axis=(1, 2), keepdims=True))


class _Walk:
    """Each profile's latest solved point, at `distance` from the estimate along `outward`."""

    def __init__(self, surface: Surface, ends: Sequence[End]) -> None:
        self.surface, self.ends = surface, ends
        parameters, heights = [end.parameter for end in ends], np.array([e.height for e in ends])
        self.sides = np.sign(heights)
        self.charts = charts = Charts(surface, parameters)
        self.held, self.every, self.goal = _Held(charts), np.arange(len(heights)), abs(heights)
        kinds = np.array([parameter.kind for parameter in parameters])
        self.signs = signs = self.sides * np.where(np.isin(kinds, ["correlation", "shape"]), -1, 1)
        self.outward = charts.axis * signs[:, None]
        self.v = charts.locate(np.tile(surface.optimum, (len(heights), 1)), self.every)
        self.distance, self.zeta = np.zeros((2, len(heights)))

        start = np.vecdot(self.v, charts.axis)
        positive = (kinds == "sigma") | (kinds == "shape") & (surface.fit.family == "gamma")
        to_zero = np.where(kinds == "coefficient", np.inf, start * np.where(positive, 1 - 1e-4, 1))
        to_top = np.where(kinds == "correlation", np.pi - start, np.inf)
        self.room = np.where(signs < 0, to_zero, to_top)
        for k, end in enumerate(ends):
            self.room[k] = self.room[k] if end.stop is None else self._distance_to(k, end.stop)
        pulled = np.linalg.solve(self.held.unconstrained, self.outward[..., None])[..., 0]
        variance = np.vecdot(pulled, self.outward)
        self.tangent = pulled / variance[:, None]
        furthest = np.where(kinds == "coefficient", np.inf, 1 + start)
        furthest = np.where(positive, np.minimum(furthest, 0.8 * self.room), furthest)
        self.aim = np.minimum(self.goal * np.sqrt(variance), np.minimum(furthest, self.room))
        self.inside, self.outside = np.zeros(len(heights)), np.full(len(heights), np.inf)
        self.hopeless = 1e6 * self.aim

    def run(self) -> np.ndarray:
        found, active = np.full((2, len(self.every)), np.nan), self.every
        for _ in range(_MAX_FITS):
            moved = self._advance(active)
            close = moved[abs(self.zeta - self.goal)[moved] < _CLOSE]
            short = moved[(self.zeta < self.goal)[moved] & self._at_limit(moved)]
            for k in np.setdiff1d(close, short):
                v = self.v[k] + self.tangent[k] * (self.aim[k] - self.distance[k])
                found[:, k] = self._value(k, v), self.goal[k]
            for k in short.tolist():
                found[:, k] = (
                    _limit(self.ends[k], bool(self.distance[k] >= self.room[k])),
                    self.zeta[k],
                )
            if not len(active := np.setdiff1d(active, np.r_[close, short])):
                break
        found[1] *= self.sides
        return found

    def _value(self, k: int, v: np.ndarray) -> float:
        x = self.charts.place(v[None], np.array([k]))
        return self.ends[k].parameter.value(*self.surface.describe(x))[0]

    def _distance_to(self, k: int, value: float) -> float:
        v, axis, kind = self.v[k], self.charts.axis[k], self.ends[k].parameter.kind
        if kind in {"correlation", "shape"}:
            return abs((value**-0.5 if kind == "shape" else np.arccos(value)) - v @ axis)
        return abs((value - self._value(k, v)) / (self._value(k, v + axis) - self._value(k, v)))

    def _at_limit(self, which: np.ndarray) -> np.ndarray:
        limit = self.distance[which] >= np.minimum(self.room, self.hopeless)[which]
        if self.surface.fit.family == "binomial":
            theta = self.charts.place(self.v[which], which)[:, self.charts.theta]
            limit |= (theta > _CERTAIN_OUTCOMES).any(axis=1)
        return limit

    def _advance(self, active: np.ndarray) -> np.ndarray:
        """Fit at each aim and choose the next. Returns the profiles whose fits succeeded."""
        step = (self.aim - self.distance)[active, None]
        point, reached, jumped = self._best_fit(
            self.v[active] + self.tangent[active] * step, active
        )
        failed, moved = active[~reached], active[reached]
        self.aim[failed] = (self.aim + self.distance)[failed] / 2
        self.tangent[failed] = self.outward[failed]
        if not len(moved):
            return moved
        point, step, smooth = point.take(reached), step[reached], ~jumped[reached, None]
        secant = (point.x - self.v[moved]) / step
        self.tangent[moved] = np.where(smooth & (abs(step) > 1e-9), secant, self.outward[moved])
        self.v[moved], self.held.curvature[moved] = point.x, point.curvature

        zeta, here = np.sqrt(2 * (point.value - self.surface.lowest).clip(0)), self.aim[moved]
        slope = self.signs[moved] * [
            self.held.slopes[at] for at in zip(moved, point.value, strict=True)
        ]
        run, rise, back = zeta / slope, self.goal[moved] - zeta, self.zeta[moved] - zeta
        bend = np.nan_to_num((-step[:, 0] - run * back) / back**2 * rise**2)
        aim = here + run * rise + np.where(abs(bend) < abs(run * rise) / 2, bend, 0)
        inside, outside = self.inside[moved], self.outside[moved]
        inside, outside = np.where(rise > 0, here, inside), np.where(rise > 0, outside, here)
        # A bracket that closes on no root came from a fit that stopped at a lesser peak.
        outside[(outside - inside < 1e-3 * outside) & (rise > 5 * _CLOSE)] = np.inf
        aim = np.where((inside <= aim) & (aim <= outside), aim, (inside + outside) / 2)
        self.aim[moved] = np.minimum(aim, np.minimum(4 * here, self.room[moved]))
        self.distance[moved], self.zeta[moved] = here, zeta
        self.inside[moved], self.outside[moved] = inside, outside
        return moved

    def _best_fit(self, v: np.ndarray, which: np.ndarray) -> tuple[Point, np.ndarray, np.ndarray]:
        """The gradient vanishes at a zero variance, peak or not, so try from inside as well."""
        charts, jumped = self.charts, np.zeros(len(v), bool)
        point, reached = self.held.fit(v, which)
        if not charts.covariance.size:
            return point, reached, jumped
        x = charts.place(point.x, which)
        smallest = charts.covariance.eigenvalues(np.nan_to_num(x[:, charts.theta])).min(axis=1)
        if len(near := np.flatnonzero((smallest < _SMALL) & np.isfinite(point.value))):
            start, axis = charts.locate(x[near], which[near], _LIFTED), charts.axis[which[near]]
            start += axis * np.vecdot(axis, v[near] - start)[:, None]
            rival, settled = self.held.fit(start, which[near], afar=True)
            better = settled & ((rival.value < point.value[near] - _GAIN) | ~reached[near])
            point.put(near[better], rival.take(better))
            jumped[near[better]] = reached[near[better]] = True
        return point, reached, jumped


def _limit(end: End, arrived: bool) -> float:
    side, kind = np.sign(end.height), end.parameter.kind
    if end.stop is not None:
        return end.stop if arrived else np.nan
    if kind == "correlation":
        return side
    return side * np.inf if side > 0 or kind == "coefficient" else 0.0


def _convex(matrix: np.ndarray) -> np.ndarray:
    return spectral(matrix, lambda values: np.maximum(abs(values), 1e-6))
