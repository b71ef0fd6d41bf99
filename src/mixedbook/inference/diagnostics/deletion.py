"""How far the fixed effects would move without each group, or each row of a model without groups.

One Newton step from the fit, with the variances held. For a linear model, and the outermost
factor of a linear mixed one, that is the exact change.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mixedbook.fitting.response import Response
from mixedbook.fitting.solution import MixedSolution
from mixedbook.inference.diagnostics.posterior import Posterior, score
from mixedbook.models import Fit
from mixedbook.models.identifiability import is_nested
from mixedbook.models.prediction import linear_predictor

_MOST_CELLS, _MOST_PRODUCTS = 2e7, 3e8  # groups × p², and rows × p²


class Deletions(NamedTuple):
    name: str  # of the grouping factor, or "row"
    levels: pd.Index
    change: np.ndarray  # (levels, contrasts)
    variance: np.ndarray  # of each change, if the model holds


def deletions(fit: Fit, contrasts: np.ndarray) -> list[Deletions]:
    """For each grouping factor. `contrasts` are rows of weights on the fitted columns."""
    problem, solution = fit.problem, fit.solution
    to_watched = solution.whitener[0] @ contrasts.T
    eta = linear_predictor(fit, fit.design, True)
    eta = np.where(np.isfinite(eta), eta, 1)  # separated rows have no weight
    response = Response(fit.distribution, problem.y, problem.weights, np.array([[fit.dispersion]]))
    if isinstance(solution, MixedSolution):
        return _by_group(fit, Posterior(solution, problem, response, eta), to_watched)
    return _by_row(fit, response, eta, to_watched)


def _by_group(fit: Fit, posterior: Posterior, to_watched: np.ndarray) -> list[Deletions]:
    system, weight, X = (
        posterior.system,
        posterior.weight[0],
        fit.solution.whitener[0] @ fit.problem.X[0],
    )
    absorbed = posterior.factor.solve(system.to_effects(posterior.z, (X * weight)[None]))
    left = X - system.to_rows(posterior.z, absorbed)[0]
    unit = np.linalg.inv(np.linalg.cholesky((X * weight) @ left.T))  # makes the information I
    absorbed, left, to_user = unit @ absorbed, unit @ left, unit @ to_watched
    scores, p, parts = score(posterior.response, posterior.mode)[0], len(X), []
    for factor in fit.design.factors:
        # A group takes its own effects with it, and those nested in it; the others stay.
        own = np.zeros(absorbed.shape)
        for k, other in enumerate(fit.design.factors):
            if other is factor or is_nested(other, factor):
                part = system.effects[posterior.order.index(k)]
                own[..., part] = absorbed[..., part]
        exposed = left + system.to_rows(posterior.z, own)[0]

        def totals(rows: np.ndarray, codes: np.ndarray = factor.codes) -> np.ndarray:
            return np.array([np.bincount(codes, row) for row in rows]).T

        pulls = totals(exposed * scores)
        if factor.n_levels * p**2 <= _MOST_CELLS and len(weight) * p**2 <= _MOST_PRODUCTS:
            shares = np.stack([totals(exposed * (row * weight)) for row in left], axis=1)
            values, vectors = np.linalg.eigh((shares + shares.mT) / 2)
            # What a group alone determines cannot be estimated without it, and is passed over.
            gain, axes = np.where(values < 1 - 1e-6, 1 / (1 - values), 0), vectors.mT @ to_user
            change = -np.einsum("jab,ja,jb,jbc->jc", vectors, pulls, gain, axes, optimize=True)
            variance = np.einsum("jb,jbc->jc", gain * values.clip(0), axes**2)
            variance[np.einsum("jb,jbc->jc", gain == 0, axes**2) > 1e-6 * (to_user**2).sum(0)] = 0
        else:  # to first order, as if no group had much leverage
            change = -pulls @ to_user
            variance = totals((to_user.T @ exposed) * (to_user.T @ left) * weight)
        parts.append(Deletions(factor.name, factor.levels, change, variance))
    return parts


def _by_row(
    fit: Fit, response: Response, eta: np.ndarray, to_watched: np.ndarray
) -> list[Deletions]:
    scale = fit.dispersion if fit.distribution.quasi else 1
    weight, scores = response.expected_weight(eta[None])[0] / scale, score(response, eta[None])[0]
    X = fit.solution.whitener[0] @ fit.problem.X[0]
    solved = np.linalg.solve((X * weight) @ X.T, X)
    spare = 1 - weight * (X * solved).sum(axis=0)
    gain, reach = np.where(spare > 1e-6, 1 / spare, 0), solved.T @ to_watched
    change, variance = (
        -reach * (scores / scale * gain)[:, None],
        reach**2 * (weight * gain)[:, None],
    )
    return [Deletions("row", fit.design.index, change, variance)]
