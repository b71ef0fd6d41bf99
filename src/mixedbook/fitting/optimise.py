"""Optimisers for a batch of problems. No replicate's path depends on the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np


@dataclass
class Point:
    """Where each replicate stands, on a surface that is to be minimised."""

    x: np.ndarray
    value: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray  # a positive semi-definite stand-in for the Hessian
    modes: np.ndarray | None = None  # an inner solution, from which nearby points can start

    def take(self, which: np.ndarray) -> "Point":
        return Point(**{name: array[which] for name, array in self._arrays()})

    def put(self, which: np.ndarray, other: "Point") -> None:
        for name, array in self._arrays():
            array[which] = getattr(other, name)

    def _arrays(self) -> list[tuple[str, np.ndarray]]:
        return [(name, array) for name, array in vars(self).items() if array is not None]

    def newton_step(self, radius: np.ndarray | float = np.inf) -> tuple[np.ndarray, np.ndarray]:
        """The step, cut to a radius along each eigenvector, and twice the gain of a full one."""
        values, vectors = np.linalg.eigh(self.curvature)
        slope = (self.gradient[:, None] @ vectors)[:, 0]
        values = abs(values)  # rounding can leave one negative
        full = -slope / np.maximum(values, 1e-15 * values[:, -1:] + 1e-30)
        step = np.maximum(np.minimum(full, radius), -radius)
        return (vectors @ step[..., None])[..., 0], -(full * slope).sum(axis=1)


class Objective(Protocol):
    @property
    def noise(self) -> float:
        """How far the value may disagree with the gradient."""

    @property
    def ceiling(self) -> np.ndarray | float:
        """Parameters beyond it are on their way to infinity."""

    def __call__(
        self, x: np.ndarray, members: np.ndarray, curvature: bool = False, near: Point | None = None
    ) -> Point:
        """Evaluate some replicates. The point may move to an equivalent x."""


def minimise(
    objective: Objective, point: Point, members: np.ndarray, tolerance: float, steps: int = 500
) -> np.ndarray:
    """Move `point` to a minimum, and return the gain still to be expected there.

    Far from the minimum the objective supplies the curvature. Near it, BFGS updates correct
    that matrix, which makes convergence superlinear at the price of a gradient.
    """
    remaining = np.full(len(members), np.inf)
    active = np.flatnonzero(_is_finite(point))
    here = point.take(active)
    radius = np.ones((len(active), 1)) + abs(here.x).max(axis=1, keepdims=True) / 2
    for count in range(steps + 1):
        step, gain = here.newton_step(radius)
        escaped = (here.x > objective.ceiling).any(axis=1)
        done = escaped | (gain < tolerance) | (radius[:, 0] < 1e-9) | (count == steps)
        if done.any() or not len(done):
            point.put(active[done], here.take(done))
            remaining[active[done]] = np.where(escaped, np.inf, gain)[done]
            if done.all():
                break
            going = ~done
            active, here, radius = active[going], here.take(going), radius[going]
            step, gain = step[going], gain[going]

        afresh = (gain > (0.3 if count < 10 else 10)) | (count % 60 == 14)
        trial = objective(here.x + step, members[active], bool(afresh.any()), here)
        learnt = _bfgs(here.curvature, trial.x - here.x, trial.gradient - here.gradient)
        trial.curvature = np.where(afresh[:, None, None], trial.curvature, learnt)
        rise = np.where(_is_finite(trial), trial.value - here.value, np.inf)
        better = rise <= 0
        # Within the noise of the value, the gradient is the better guide.
        if (close := ~better & (rise < objective.noise + 1e-13 * abs(here.value))).any():
            better[close] = trial.take(close).newton_step()[1] < gain[close]
        length = np.sqrt((step**2).sum(axis=1, keepdims=True))
        radius = np.where(better[:, None], np.maximum(radius, 2 * length), length / 4)
        if better.all():
            here = trial
        else:
            here.put(better, trial.take(better))
            instructive = ~better & ~afresh & (rise < 1)
            here.curvature[instructive] = learnt[instructive]
    return remaining


def _is_finite(point: Point) -> np.ndarray:
    return np.isfinite(point.value + point.gradient.sum(axis=1) + point.curvature.sum(axis=(1, 2)))


def _bfgs(matrix: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The BFGS update, with Powell's damping to keep the matrix positive definite."""
    step, change = step[..., None], change[..., None]
    expected = matrix @ step
    assumed, observed = step.mT @ expected + 1e-300, step.mT @ change
    share = np.where(observed < 0.2 * assumed, 0.8 * assumed / (assumed - observed), 1)
    change = expected + share * (change - expected)
    return (
        matrix - expected * expected.mT / assumed + change * change.mT / (step.mT @ change + 1e-300)
    )


class Hill(Protocol):
    """A concave function, evaluated at one point of each replicate."""

    x: np.ndarray
    lost: np.ndarray  # set by `climb`: which replicates found no top

    @property
    def value(self) -> np.ndarray: ...

    def newton_step(self) -> np.ndarray: ...


H = TypeVar("H", bound=Hill)


def climb(
    evaluate: Callable[[np.ndarray], H], here: H, precision: np.ndarray | float, noise: float = 0
) -> H:
    """Newton's method with step halving. A replicate that is lost gets the value NaN."""
    stuck = np.zeros(len(here.x), bool)
    for count in range(101):
        step = here.newton_step()
        size = abs(step).max(axis=1, initial=0)
        stuck |= ~np.isfinite(size)
        moving = (size > precision) & ~stuck
        if count == 100 or not moving.any():
            break
        step[~moving] = 0
        trial = evaluate(here.x + step)
        # A short step cannot overshoot, and the values are costly.
        if (worse := moving & (size > 1e6 * precision)).any():
            floor = here.value - 1e-10 * abs(here.value) - noise - 1e-10
            for _ in range(60):
                if not (worse := worse & ~(trial.value >= floor)).any():
                    break
                step[worse] /= 2
                trial = evaluate(here.x + step)
            stuck |= worse
        here = trial
    here.lost = stuck | moving
    if here.lost.any():
        here.value[here.lost] = np.nan
    return here
