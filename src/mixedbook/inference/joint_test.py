"""The Wald test that some contrasts are all zero, for a batch of fits."""

import numpy as np
from scipy import special

from mixedbook.fitting.linear_solution import LinearSolution
from mixedbook.fitting.solution import Solution


def wald_f(solution: Solution, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each replicate's F statistic and denominator df. For one contrast it is the t test."""
    rank, whitened = len(contrasts), contrasts @ solution.whitener.mT
    # Orthonormal rows keep the test accurate whatever the units of the predictors.
    basis, triangle = np.linalg.qr(whitened.mT)
    estimates = np.linalg.solve(triangle.mT, contrasts @ solution.beta[..., None])
    cov = basis.mT @ solution.whitened_cov @ basis
    statistic = (estimates.mT @ np.linalg.solve(cov, estimates))[:, 0, 0] / rank
    if not isinstance(solution, LinearSolution) or rank == 1:
        return statistic, solution.df(contrasts).min(axis=1)
    # Fai and Cornelius: the F whose mean matches that of independent squared t statistics.
    axes = np.linalg.eigh(np.nan_to_num(triangle.mT @ cov @ triangle))[1]
    each = solution.df(axes.mT @ contrasts)
    least = each.min(axis=1)
    return statistic, np.where(least <= 2, least, 2 + 1 / np.mean(1 / (each - 2), axis=1))


def f_tail(statistic: np.ndarray | float, df: int, den_df: np.ndarray | float) -> np.ndarray:
    by_chi_square = special.chdtrc(df, df * statistic)
    return np.where(np.isinf(den_df), by_chi_square, special.fdtrc(df, den_df, statistic))
