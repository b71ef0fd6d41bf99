"""Between-within degrees of freedom, for models whose likelihood offers none."""

import numpy as np

from mixedbook.fitting.problem import Grouping, Problem


def between_within_df(problem: Problem) -> np.ndarray:
    """For each fixed column; infinite unless only the differences between groups inform it."""
    if problem.weights is not None:  # rows that separation has set aside inform nothing
        problem = problem.take(np.flatnonzero(problem.weights))
    df = np.full(problem.X.shape[1], np.inf)
    for grouping in problem.groupings:
        between = between_columns(problem.X[0], grouping)
        groups_df = max(
            np.count_nonzero(np.bincount(grouping.codes)) - np.ceil(between.sum() / grouping.width),
            1,
        )
        df[between] = np.minimum(df[between], groups_df)
    return df


def between_columns(X: np.ndarray, grouping: Grouping) -> np.ndarray:
    """The columns that, within every group, are combinations of the group's random columns.

    They are the group-level predictors and those with a random slope.
    """
    codes, within = grouping.codes.astype(np.intp), X.copy()
    # Gram–Schmidt within each group, which can skip a column that adds nothing there.
    basis: list[np.ndarray] = []
    for column in grouping.columns:
        size, rest = np.bincount(codes, column**2), column.copy()
        for earlier in basis:
            rest -= earlier * np.bincount(codes, earlier * rest)[codes]
        length = np.bincount(codes, rest**2)
        rest /= np.sqrt(np.where(length > 1e-20 * size, length, np.inf))[codes]
        basis.append(rest)
        for row in within:
            row -= rest * np.bincount(codes, rest * row)[codes]
    rounding = 1e-12 * X.var(axis=1) + 1e-24 * (X**2).mean(axis=1)
    return (within**2).mean(axis=1) <= rounding
