"""Fitting one model to many data sets: together where they are alike, else one at a time."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.fitting.families import get_family
from mixedbook.fitting.problem import select
from mixedbook.fitting.solution import Solution
from mixedbook.fitting.solve import solve
from mixedbook.formula import Design
from mixedbook.inference.joint_test import f_tail, wald_f
from mixedbook.models.build import as_problem, fit_design
from mixedbook.models.columns import Columns
from mixedbook.models.fit import Fit, Method
from mixedbook.models.identifiability import check_identifiable

NOT_CONVERGED = "The fit did not converge."
_NEARLY_EXACT = 1e-9  # a residual SD, over a response
_NEARLY_ALIASED = 1e6  # a column's length, over what it adds to those before it


class Status(IntEnum):
    """How a fit ended. The later of two that apply is the one given."""

    ok = 0
    singular = 1  # a valid fit, with a variance at zero or a correlation at ±1
    separated = 2  # some coefficient is infinite
    failed = 3

    @classmethod
    def of(cls, fit: Fit) -> "Status":
        if not fit.converged:
            return cls.failed
        return cls.separated if fit.separated else cls(fit.singular)

    @classmethod
    def of_error(cls, error: Exception) -> "Status":
        return cls.separated if str(error).startswith("Complete separation") else cls.failed

    @classmethod
    def labels(cls, codes: np.ndarray) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, [status.name for status in cls])


class Tests(NamedTuple):
    """What is wanted beyond the estimates, as it takes time."""

    each: bool = False  # every coefficient's standard error and degrees of freedom
    joint: tuple[int, ...] = ()  # the p-value of these columns together
    likelihood: bool = False


_NO_TESTS = Tests()


@dataclass(frozen=True)
class Replicates:
    """Data sets that share a design's groups and weights. An array of length one is shared."""

    design: Design
    y: np.ndarray
    X: np.ndarray
    offset: np.ndarray

    @classmethod
    def of_responses(cls, design: Design, y: np.ndarray) -> "Replicates":
        return cls(design, y, design.X[None], design.offset[None])

    def member(self, position: int) -> Design:
        one = np.array([position])
        X, offset = select(self.X, one)[0], select(self.offset, one)[0]
        return replace(self.design, y=self.y[position], X=X, offset=offset)


@dataclass(frozen=True)
class Refits:
    """A row a replicate. What a fit did not yield is NaN; a separated coefficient is ±inf."""

    status: np.ndarray
    error: np.ndarray  # why it failed
    llf: np.ndarray
    p_value: np.ndarray  # of the joint test
    alpha: np.ndarray
    beta: np.ndarray  # over every column of the design
    se: np.ndarray
    df: np.ndarray
    estimable: np.ndarray  # whether the coefficient is clear of any aliasing
    covariance: np.ndarray  # of all the factors' effects, block-diagonal

    @classmethod
    def blank(cls, design: Design, count: int) -> "Refits":
        p, width = len(design.X), sum(len(factor.names) for factor in design.factors)
        return cls(
            status=np.full(count, Status.failed, np.int8),
            error=np.full(count, NOT_CONVERGED, object),
            estimable=np.ones((count, p), bool),
            covariance=np.full((count, width, width), np.nan),
            **{name: np.full(count, np.nan) for name in ("llf", "p_value", "alpha")},
            **{name: np.full((count, p), np.nan) for name in ("beta", "se", "df")},
        )

    def covariances(self, design: Design) -> list[np.ndarray]:
        """For each factor, (replicates, terms, terms), as views."""
        stops = np.cumsum([0, *(len(factor.names) for factor in design.factors)])
        return [self.covariance[:, a:b, a:b] for a, b in zip(stops, stops[1:], strict=False)]

    def put(self, members: Sequence[int], other: "Refits") -> None:
        for field in fields(self):
            getattr(self, field.name)[members] = getattr(other, field.name)


def refit(replicates: Replicates, method: Method, tests: Tests = _NO_TESTS) -> Refits:
    design, count = replicates.design, len(replicates.y)
    refits = Refits.blank(design, count)
    awkward = np.ones(count, bool)
    if count > 1:
        with suppress(InputError, np.linalg.LinAlgError):
            awkward = _fit_together(replicates, method, tests, refits)
    for position in np.flatnonzero(awkward).tolist():
        refits.put([position], _fit_alone(replicates.member(position), method, tests))
    return refits


def refit_designs(designs: Sequence[Design], method: Method, tests: Tests = _NO_TESTS) -> Refits:
    """Of designs with the same coefficients and random terms, whatever their rows."""
    alike = defaultdict(list)
    for position, design in enumerate(designs):
        groups = [array for factor in design.factors for array in (factor.codes, factor.columns)]
        shared = [array for array in (design.weights, design.trials, *groups) if array is not None]
        alike[tuple(array.tobytes() for array in shared)].append(position)
    refits = Refits.blank(designs[0], len(designs))
    for members in alike.values():
        y, X, offset = (
            np.stack([getattr(designs[member], name) for member in members])
            for name in ("y", "X", "offset")
        )
        X = X[:1] if (X[0] == X).all() else X
        refits.put(members, refit(Replicates(designs[members[0]], y, X, offset), method, tests))
    return refits


def _fit_together(
    replicates: Replicates, method: Method, tests: Tests, refits: Refits
) -> np.ndarray:
    """Fill in `refits`, and return which replicates need the care that a single fit takes."""
    design, X, family = replicates.design, replicates.X, get_family(method.family, method.link)
    # Where each replicate has its own columns, aliasing shows afterwards, as `inflation`.
    columns = Columns.of(X[0] if len(X) == 1 else np.eye(X.shape[1]))
    X = X[:, columns.fitted] if columns.aliased.any() else X
    offset = replicates.offset if replicates.offset.any() else None
    problem = replace(as_problem(design, columns), X=X, y=replicates.y, offset=offset)
    check_identifiable(design, problem, family.name == "gaussian")
    solution = solve(problem, family, method.reml, method.nagq)
    _record(solution, design, columns, tests, refits)
    whitener = solution.whitener
    inflation = np.linalg.norm(np.linalg.inv(whitener), axis=2) * whitener.diagonal(0, 1, 2)
    exact = (family.name == "gaussian") & (
        refits.alpha <= (_NEARLY_EXACT * replicates.y[:, 0]) ** 2
    )
    return solution.separated | exact | ~(inflation < _NEARLY_ALIASED).all(axis=1)


def _fit_alone(design: Design, method: Method, tests: Tests) -> Refits:
    refits = Refits.blank(design, 1)
    try:
        fit = fit_design(design, method)
    except (InputError, np.linalg.LinAlgError) as error:
        refits.status[:], refits.error[:] = Status.of_error(error), str(error)
        return refits
    _record(fit.solution, design, fit.columns, tests, refits)
    if fit.separated and refits.status[0] != Status.failed:
        unbounded = fit.columns.unbounded
        refits.status[:] = Status.separated
        refits.beta[:, unbounded] = fit.columns.limits(np.eye(len(unbounded))[unbounded])
        refits.se[:, unbounded] = refits.df[:, unbounded] = np.nan
        refits.estimable[:, unbounded] = True
    return refits


def _record(
    solution: Solution, design: Design, columns: Columns, tests: Tests, refits: Refits
) -> None:
    good = solution.converged & np.isfinite(solution.beta).all(axis=1)
    if tests.each or tests.joint:
        good &= np.isfinite(solution.se).all(axis=1)
    cells = np.ix_(good, columns.fitted)
    refits.beta[cells] = solution.beta[good]
    if tests.each:
        df = solution.df(np.eye(solution.beta.shape[1]))
        refits.se[cells], refits.df[cells] = solution.se[good], df[good]
    joint = np.eye(len(columns.fitted))[list(tests.joint)]
    if tests.joint and good.any() and columns.estimable(joint).all():
        statistic, den_df = wald_f(solution, joint[:, columns.fitted])
        refits.p_value[good] = f_tail(statistic, len(joint), den_df)[good]
    refits.status[good], refits.error[good] = solution.singular[good], ""
    if tests.likelihood:
        refits.llf[good] = solution.llf[good]
    refits.alpha[good] = 1 if solution.alpha is None else solution.alpha[good]
    refits.estimable[:] = columns.estimable(np.eye(len(columns.fitted)))
    for view, covariance in zip(refits.covariances(design), solution.covariances, strict=True):
        view[good] = covariance[good]
