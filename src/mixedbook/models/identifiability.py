"""Refusing models whose variances the data cannot tell apart."""

from dataclasses import replace

import numpy as np

from mixedbook.errors import InputError
from mixedbook.fitting.between_within import between_columns
from mixedbook.fitting.problem import Grouping, Problem, parents
from mixedbook.fitting.scaling import independent_columns
from mixedbook.formula import Design, GroupingFactor

MAX_EFFECTS_PER_ROW = 60
MAX_COVARIANCE_PARAMETERS = 500


def check_identifiable(design: Design, problem: Problem, gaussian: bool) -> None:
    p, n = problem.X.shape[1:]
    if n < p + gaussian:
        raise InputError(f"{n} rows cannot estimate {p} coefficients and a residual variance.")
    blocks = [size for factor in design.factors for size in factor.blocks]
    parameters = sum(size * (size + 1) // 2 for size in blocks)
    if sum(blocks) > MAX_EFFECTS_PER_ROW or parameters > MAX_COVARIANCE_PARAMETERS:
        raise InputError(
            f"The random terms have {sum(blocks)} effects with {parameters} variances and "
            f"covariances; the limits are {MAX_EFFECTS_PER_ROW} and {MAX_COVARIANCE_PARAMETERS}. "
            "For a factor f with many levels, (1 | g/f) is the usual simpler form of (f | g)."
        )
    for factor, grouping in zip(design.factors, problem.groupings, strict=True):
        _check_factor(factor, n if gaussian else np.inf)
        if p >= factor.n_levels and _is_absorbed(grouping, problem.X[0]):
            raise InputError(
                f"The fixed effects already give each of the {factor.n_levels} levels of "
                f"{factor.name!r} its own value, so their variance cannot be estimated. Keep "
                "either the fixed terms or the random one."
            )


def is_nested(inner: GroupingFactor, outer: GroupingFactor) -> bool:
    return parents(inner.codes, inner.n_levels, outer.codes) is not None


def _is_absorbed(grouping: Grouping, X: np.ndarray) -> bool:
    """Whether fixed columns give every group its own value of all the effects, or of one."""
    singles = [replace(grouping, columns=column[None]) for column in grouping.columns]
    return any(
        between_columns(X, part).sum() >= part.n_levels * part.width
        for part in singles + [grouping] * (grouping.width > 1)
        if len(X) >= part.n_levels * part.width
    )


def _check_factor(factor: GroupingFactor, most_effects: float) -> None:
    if factor.n_levels * max(factor.blocks) >= most_effects:
        raise InputError(
            f"{factor.name!r} has {max(factor.blocks)} correlated effects for each of "
            f"{factor.n_levels} groups but only {most_effects} rows, so their variances cannot be "
            "told apart from the residual variance. Use fewer random slopes."
        )
    for stop, size in zip(np.cumsum(factor.blocks), factor.blocks, strict=True):
        kept = independent_columns(factor.columns[stop - size : stop])[0]
        if not kept.all():
            name = factor.names[stop - size + int(np.argmin(kept))]
            raise InputError(
                f"The random effect {name!r} of {factor.name!r} is zero or repeats the effects "
                "before it, so its variance cannot be estimated."
            )
