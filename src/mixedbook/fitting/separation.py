"""Finding rows that the fixed effects can predict perfectly.

If a direction in β raises the likelihood of some rows for ever and leaves the others alone, the
estimates do not exist. That happens when a level has only events or none, or only zero counts.
"""

from dataclasses import dataclass

import numpy as np

from mixedbook.fitting.families import Family
from mixedbook.fitting.problem import Problem
from mixedbook.fitting.regression import Regression, regress
from mixedbook.fitting.response import Response
from mixedbook.fitting.scaling import independent_columns, whitener


@dataclass(frozen=True)
class Separation:
    rows: np.ndarray  # which are predicted perfectly
    direction: np.ndarray  # of β, along which they are


def separated(fit: Regression, problem: Problem) -> np.ndarray:
    """For each replicate. Only a fit that failed, or has an enormous variance, needs a look."""
    family, found = fit.response.family, np.zeros(len(fit.x), bool)
    doubtful = fit.lost | ~(fit.covariance < 1e5).all(axis=(1, 2))
    for member in np.flatnonzero(doubtful & (family.name != "gamma")).tolist():
        found[member] = find_separation(problem.replicate(member), family) is not None
    return found


def find_separation(problem: Problem, family: Family) -> Separation | None:
    """For a problem with one replicate."""
    from scipy import sparse
    from scipy.optimize import linprog

    to_user = whitener(problem.X[0])
    X, pull = to_user @ problem.X[0], _pull(family, problem.y)[0]
    used = np.ones(len(pull), bool) if problem.weights is None else problem.weights > 0
    alpha = np.ones((1, 1)) if family.has_shape else None
    fit = regress(X[None], problem.offset, Response(family, problem.y, problem.weights, alpha))
    residual = problem.y[0] - family.link.inverse(fit.eta[0])
    suspects = used & (pull != 0) & (abs(residual) < 1e-5)
    others = used & ~suspects
    free = independent_columns(X[:, others], size=1e-9)[1] if others.any() else np.eye(len(X))
    if not suspects.any() or not len(free):
        return None
    free = np.linalg.qr(free.T)[0].T
    gains = free @ X[:, suspects] * pull[suspects]
    gains[:, abs(gains).max(axis=0) < 1e-8] = 0
    direction = free @ fit.x[0]
    if not (direction @ gains > 1).all():
        # Push as many distinct rows as possible beyond a margin of one, and none backwards.
        distinct = np.unique(gains.round(10), axis=1)
        size, count = distinct.shape
        answer = linprog(
            np.r_[np.zeros(size), -np.ones(count)],
            A_ub=sparse.hstack([sparse.csr_array(-distinct.T), sparse.eye_array(count)]),
            b_ub=np.zeros(count),
            bounds=[(-1e7, 1e7)] * size + [(0, 1)] * count,
        )
        direction = answer.x[:size]
    suspects[suspects] = direction @ gains > 0.5
    return Separation(suspects, direction @ free @ to_user) if suspects.any() else None


def _pull(family: Family, y: np.ndarray) -> np.ndarray:
    """+1 where a row's likelihood rises for ever with η, -1 where it falls, else 0."""
    return ((y == 1) & (family.name == "binomial")).view(np.int8) - (y == 0).view(np.int8)
