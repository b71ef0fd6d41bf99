"""Finding the best covariance, which may lie on the boundary and may have rivals.

Where the data say little about a variance, the likelihood can have several peaks. And at a zero
variance the gradient vanishes whether or not that is a peak. In both cases the search starts
again from other points, and keeps the best.
"""

from typing import Protocol

import numpy as np

from mixedbook.fitting.covariance import Covariance
from mixedbook.fitting.optimise import Objective, Point, minimise
from mixedbook.fitting.system import System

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


def rival_scales(system: System, scales: tuple[float, ...]) -> tuple[float, ...]:
    """None for a large model, whose many groups leave a single peak."""
    return scales if system.size <= 1000 and system.columns.shape[1] <= 10_000 else ()


def search(
    likelihood: Likelihood, point: Point, members: np.ndarray, scales: tuple[float, ...] = ()
) -> np.ndarray:
    """Move `point` to the optimum, and return whether each replicate reached it.

    `scales` are the sizes of Λ from which to look for rival peaks.
    """
    covariance, theta = likelihood.covariance, likelihood.theta
    remaining = minimise(likelihood, point, members, _TOLERANCE)

    which, starts = _other_starts(covariance, point, theta, scales)
    if len(which):
        x = point.x[which]
        x[:, theta] = starts
        rivals = likelihood(x, members[which], curvature=True)
        minimise(likelihood, rivals, members[which], 1e-5)
        order = np.lexsort((np.nan_to_num(rivals.value, nan=np.inf), which))
        best = order[np.unique(which[order], return_index=True)[1]]
        best = best[rivals.value[best] < point.value[which[best]] - 1e-7]
        if len(best):
            rivals, which = rivals.take(best), which[best]
            remaining[which] = minimise(likelihood, rivals, members[which], _TOLERANCE)
            point.put(which, rivals)

    for threshold in (1e-3, 1e-5):
        values = covariance.eigenvalues(point.x[:, theta])
        if len(which := np.flatnonzero(((values > 1e-14) & (values < threshold)).any(axis=1))):
            x = point.x[which]
            x[:, theta] = _replace_below(covariance, x[:, theta], threshold, 0)
            snapped = likelihood(x, members[which])
            snapped.curvature = point.curvature[which]
            same = snapped.value < point.value[which] + 1e-7
            point.put(which[same], snapped.take(same))
    return (remaining < _CONVERGED) & np.isfinite(point.value)


def _other_starts(
    covariance: Covariance, point: Point, part: slice, scales: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Replicates, which may repeat, and a θ for each."""
    theta, usable = point.x[:, part], np.isfinite(point.value)
    on_boundary = usable & (covariance.eigenvalues(theta).min(axis=1) < _SMALL)
    which = [np.flatnonzero(on_boundary)]
    starts = [_replace_below(covariance, theta[on_boundary], _SMALL, 0.3)] if len(which[0]) else []

    def add(chosen: np.ndarray, start: np.ndarray) -> None:
        which.append(np.flatnonzero(chosen))
        starts.append(np.tile(start, (len(which[-1]), 1)))

    if scales:
        diagonal = covariance.identity > 0
        certainty = theta**2 * point.curvature[:, part, part].diagonal(0, 1, 2)
        vague = on_boundary | usable & (certainty[:, diagonal] < _VAGUE**2).any(axis=1)
        for scale in scales if vague.any() else ():
            add(vague, scale * covariance.identity)
    if covariance.overlap.max() > 3:
        add(usable, covariance.overlap * covariance.identity)
    return np.concatenate(which), np.concatenate([theta[:0], *starts])


def _replace_below(
    covariance: Covariance, theta: np.ndarray, threshold: float, value: float
) -> np.ndarray:
    return covariance.adjust(theta, lambda values: np.where(values < threshold, value, values))
