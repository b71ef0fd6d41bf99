"""Profile limits for a coefficient that separation leaves without an estimate.

The likelihood still rules out values on one side. With no optimum to start from, the coefficient
is held in the offset and the model refitted.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from mixedbook.inference.deviance import deviance
from mixedbook.models import Fit
from mixedbook.models.build import fit_design

_FURTHEST = 64  # on the link scale, across the range of the column


def separated_end(fit: Fit, name: str, height: float) -> np.ndarray:
    """The value at which ζ has this height, infinite on the open side, and the ζ reached."""
    from scipy.optimize import brentq

    design, side = fit.design, np.sign(height)
    held = np.array([other == name for other in design.names])
    column = design.X[held][0]
    unit = side / (np.ptp(column) or abs(column[0]))
    others = replace(design, X=design.X[~held & ~fit.columns.aliased])

    @cache
    def excess(distance: float) -> float:
        refit = fit_design(
            replace(others, offset=design.offset + distance * unit * column), fit.method
        )
        if fit.distribution.quasi:
            return (deviance(refit) - deviance(fit)) / fit.dispersion - height**2
        return 2 * (fit.llf - refit.llf) - height**2 if refit.converged else np.nan

    # Along the separating direction the likelihood only rises, so that side has no end.
    assert fit.columns.separation is not None
    if side * fit.columns.separation.direction[held][0] > 0:
        return np.array([side * np.inf, 0])
    rejected, near = excess(0.0) > 0, 0.0
    for far in np.geomspace(1, _FURTHEST, 7) * (-1 if rejected else 1):
        if np.isnan(excess(near) + excess(far)):
            return np.full(2, np.nan)
        if (excess(far) > 0) != rejected:
            return np.array([unit * brentq(excess, near, far, xtol=1e-6), height])
        near = far
    return np.array([np.nan if rejected else side * np.inf, 0])
