"""The variance of x'β + z'b as a prediction, allowing for the error in both β and b."""

from dataclasses import replace

import numpy as np

from mixedbook.fitting.problem import Grouping, Problem
from mixedbook.fitting.solution import MixedSolution
from mixedbook.fitting.system import System
from mixedbook.fitting.threads import quietly


def prediction_variance(
    solution: MixedSolution,
    problem: Problem,
    precision: np.ndarray,
    X: np.ndarray,
    groupings: list[Grouping],
) -> np.ndarray:
    """`precision` weighs the fitted rows. A new row's code of -1 stands for an unseen level.

    The new rows join the system with no weight, which puts the entries of the inverse that they
    need on its pattern. An unseen level is one more level, about which the data say nothing.
    """
    n, joined = len(precision), []
    for k in solution.covariance.order:
        old, new = problem.groupings[k], groupings[k]
        codes = np.concatenate([old.codes, np.where(new.codes < 0, old.n_levels, new.codes)])
        columns = np.hstack([old.columns, new.columns])
        joined.append(
            replace(old, codes=codes.astype(np.int32), n_levels=old.n_levels + 1, columns=columns)
        )
    with quietly():
        system = System(joined)
        z = solution.root[:1] @ np.concatenate([grouping.columns for grouping in joined])
        weights = np.concatenate([precision, np.zeros(X.shape[1])])[None]
        factor = system.factorise(z, weights)
        conditional = (system.times_rows(factor.inverse, z) * z).sum(axis=1)[0, n:]
        weighted = np.hstack([problem.X[0], X])[None] * weights
        unexplained = X - system.to_rows(z, factor.solve(system.to_effects(z, weighted)))[0, :, n:]
        return conditional + solution.variance(unexplained.T)[0]
