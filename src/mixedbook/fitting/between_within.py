"""Between-within degrees of freedom, for models whose likelihood offers none."""

import numpy as np

from mixedbook.fitting.problem import Problem


def between_within_df(problem: Problem) -> np.ndarray:
    """For each fixed column; infinite unless only the differences between groups inform it.

    That is so when, within every group, the column is a combination of the group's random
    columns: a group-level predictor, or one with a random slope.
    """
    X = problem.X[0]
    df = np.full(len(X), np.inf)
    varying = ((X - X.mean(axis=1, keepdims=True)) ** 2).sum(axis=1)
    rounding = 1e-12 * varying + 1e-24 * (X**2).sum(axis=1)
    for grouping in problem.groupings:
        codes, within = grouping.codes, X.copy()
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
        between = (within**2).sum(axis=1) <= rounding
        groups_df = max(grouping.n_levels - np.ceil(between.sum() / grouping.width), 1)
        df[between] = np.minimum(df[between], groups_df)
    return df
