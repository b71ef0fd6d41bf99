"""Finding the best covariance, which may lie on the boundary and may have rivals.

Where the data say little about a variance, the likelihood can have several peaks. And at a zero
variance the gradient vanishes whether or not that is a peak. In both cases the search starts
again from other points, and keeps the best.
"""

from enum import IntEnum
from typing import Protocol

import numpy as np

from mixedbook.fitting.covariance import Covariance
from mixedbook.fitting.optimise import Objective, Point, minimise

_TOLERANCE = 1e-10  # the estimates are then within 1e-5 standard errors of the optimum
_CONVERGED = 1e-4  # within 0.01, accepted where rounding stops the search first
_SMALL = 0.02  # an eigenvalue of Λ
_VAGUE = 2.5  # an SD within this many standard errors of zero


class Likelihood(Objective, Protocol):
    @property
    def covariance(self) -> Covariance: ...

    @property
    def theta(self) -> slice:
        """Where θ lies among the parameters."""


class Effort(IntEnum):
    """How hard to look for rival peaks."""

    LOCAL = 0  # only make sure that a boundary is a peak
    LIGHT = 1
    THOROUGH = 2

    @classmethod
    def suiting(cls, rows: int, effects: int) -> "Effort":
        """Many groups leave just one peak."""
        small = effects <= 1000 and rows <= 10_000
        return cls.THOROUGH if small else cls.LIGHT


def search(likelihood: Likelihood, point: Point, members: np.ndarray, effort: Effort) -> np.ndarray:
    """Move `point` to the optimum, and return whether each replicate reached it."""
    covariance, theta = likelihood.covariance, likelihood.theta
    remaining = minimise(likelihood, point, members, _TOLERANCE)

    which, starts = _other_starts(likelihood, point, members, effort)
    if len(which):
        x = point.x[which]
        x[:, theta] = starts
        rivals = likelihood(x, members[which], curvature=True)
        arrived = minimise(likelihood, rivals, members[which], 1e-5, steps=80) < 1e-2
        values = np.where(arrived, rivals.value, np.inf)
        order = np.lexsort((values, which))
        best = order[np.unique(which[order], return_index=True)[1]]
        best = best[values[best] < point.value[which[best]] - 1e-7]
        if len(best):
            rivals, which = rivals.take(best), which[best]
            remaining[which] = minimise(likelihood, rivals, members[which], _TOLERANCE)
            point.put(which, rivals)

    for threshold in (5e-3, 1e-4):
        values = covariance.eigenvalues(point.x[:, theta])
        if len(which := np.flatnonzero(((values > 1e-14) & (values < threshold)).any(axis=1))):
            x = point.x[which]
            x[:, theta] = _replace_below(covariance, x[:, theta], threshold, 0)
            snapped = likelihood(x, members[which], near=point.take(which))
            snapped.curvature = point.curvature[which]
            same = snapped.value < point.value[which] + min(likelihood.noise / 1000, 1e-4)
            point.put(which[same], snapped.take(same))
    return (remaining < _CONVERGED) & np.isfinite(point.value)


def _other_starts(
    likelihood: Likelihood, point: Point, members: np.ndarray, effort: Effort
) -> tuple[np.ndarray, np.ndarray]:
    """Replicates, which may repeat, and a θ for each."""
    covariance, part = likelihood.covariance, likelihood.theta
    theta, usable = point.x[:, part], np.isfinite(point.value)
    on_boundary = usable & (covariance.eigenvalues(theta).min(axis=1) < _SMALL)
    if effort < Effort.THOROUGH and on_boundary.any():
        on_boundary[on_boundary] = _falls_inwards(
            likelihood, point.take(on_boundary), members[on_boundary]
        )
    which = [np.flatnonzero(on_boundary)]
    starts = [_replace_below(covariance, theta[on_boundary], _SMALL, 0.3)] if len(which[0]) else []

    def add(chosen: np.ndarray, start: np.ndarray) -> None:
        which.append(np.flatnonzero(chosen))
        starts.append(np.broadcast_to(start, theta.shape)[chosen])

    if effort == Effort.THOROUGH:
        squared_z = theta**2 * point.curvature[:, part, part].diagonal(0, 1, 2)
        unsure = (squared_z[:, covariance.identity > 0] < _VAGUE**2).any(axis=1)
        vague = on_boundary | (usable & unsure)
        for start in _corners(covariance, theta) if vague.any() else ():
            add(vague, start)
    if effort > Effort.LOCAL and covariance.overlap.max() > 3:
        add(usable, covariance.overlap * covariance.identity)
    return np.concatenate(which), np.concatenate([theta[:0], *starts])


def _falls_inwards(likelihood: Likelihood, point: Point, members: np.ndarray) -> np.ndarray:
    """Whether, just inside the boundary, the surface falls in some direction that leaves it."""
    covariance, part = likelihood.covariance, likelihood.theta
    x = point.x.copy()
    null = covariance.root(covariance.adjust(x[:, part], lambda v: 1.0 * (abs(v) < _SMALL)))
    x[:, part] = _replace_below(covariance, x[:, part], _SMALL, _SMALL)
    gradient = likelihood(x, members, near=point).gradient[:, part]
    by_root = covariance.root(gradient / (2 - covariance.identity))
    return np.linalg.eigvalsh(np.nan_to_num(null @ by_root @ null))[:, 0] < -1e-9


def _corners(covariance: Covariance, theta: np.ndarray) -> list[np.ndarray]:
    """All SDs small; all large; the correlations reversed; and each of a few large in turn."""
    diagonal = covariance.identity
    corners = [0.1 * diagonal, 10 * diagonal]
    if covariance.size > covariance.width:
        corners.append(np.where(diagonal > 0, theta, -theta))
    if 1 < covariance.width <= 6:
        for axis in np.eye(covariance.size)[diagonal > 0]:
            corners += [0.1 * diagonal + 3 * axis, theta * diagonal * (1 + 4 * axis) + axis]
    return corners


def _replace_below(
    covariance: Covariance, theta: np.ndarray, threshold: float, value: float
) -> np.ndarray:
    return covariance.adjust(theta, lambda values: np.where(abs(values) < threshold, value, values))
