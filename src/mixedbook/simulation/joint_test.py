"""The Wald test that some coefficients are all zero, for a batch of fits."""

import numpy as np
from scipy import special

from mixedbook.fitting.linear_solution import LinearSolution
from mixedbook.fitting.solution import Solution


def joint_p_value(solution: Solution, rows: np.ndarray) -> np.ndarray:
    """Of `anova`'s F test of the contrasts in `rows`; for one row, that is the t test."""
    estimates, cov, rank = solution.beta @ rows.T, rows @ solution.cov @ rows.T, len(rows)
    statistic = np.vecdot(estimates, np.linalg.solve(cov, estimates[..., None])[..., 0])
    if isinstance(solution, LinearSolution) and rank > 1:
        each = solution.df(np.linalg.eigh(np.nan_to_num(cov))[1].mT @ rows)
        least = each.min(axis=1)
        df = np.where(least <= 2, least, 2 + 1 / np.mean(1 / (each - 2), axis=1))
    else:
        df = solution.df(rows).min(axis=1)
    by_f = special.fdtrc(rank, df, statistic / rank)
    return np.where(np.isinf(df), special.chdtrc(rank, statistic), by_f)
