"""Finding the best covariance, which often lies on the boundary of the possible ones."""

from typing import Protocol

import numpy as np

from mixedbook.fitting.covariance import Covariance
from mixedbook.fitting.optimise import Objective, Point, minimise

_TOLERANCE = 1e-10  # the estimates are then within 1e-5 standard errors of the optimum
_CONVERGED = 1e-6  # accepted where rounding stops the search first
_SMALL = 0.02  # an eigenvalue of Λ


class Likelihood(Objective, Protocol):
    covariance: Covariance
    theta: slice  # where θ lies among the parameters


def search(likelihood: Likelihood, point: Point, members: np.ndarray) -> np.ndarray:
    """Move `point` to the optimum, and return whether each replicate reached it."""
    covariance, theta = likelihood.covariance, likelihood.theta
    remaining = minimise(likelihood, point, members, _TOLERANCE)

    def near_zero(threshold: float) -> np.ndarray:
        return np.flatnonzero(covariance.eigenvalues(point.x[:, theta]).min(axis=1) < threshold)

    def moved(which: np.ndarray, threshold: float, target: float) -> Point:
        x = point.x[which]
        x[:, theta] = covariance.adjust(x[:, theta], lambda v: np.where(v < threshold, target, v))
        return likelihood(x, members[which], curvature=True)

    # The gradient vanishes at a zero variance whether or not it is a minimum, so leave and return.
    if len(which := near_zero(_SMALL)):
        other = moved(which, _SMALL, 0.3)
        other_remaining = minimise(likelihood, other, members[which], _TOLERANCE)
        better = other.value < point.value[which] - 1e-7
        point.put(which[better], other.take(better))
        remaining[which[better]] = other_remaining[better]

        for threshold in (1e-5, 1e-3):
            if len(which := near_zero(threshold)):
                snapped = moved(which, threshold, 0)
                same = snapped.value < point.value[which] + 1e-7
                point.put(which[same], snapped.take(same))
    return remaining < _CONVERGED
