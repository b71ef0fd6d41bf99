"""A formula and a table to the arrays that a fitter needs."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, unknown_name
from mixedbook.formula.categories import Categories
from mixedbook.formula.evaluation import Evaluator
from mixedbook.formula.groups import GroupingFactor, build_factors, effect_columns
from mixedbook.formula.matrix import Layout, Predictors
from mixedbook.formula.response import (
    BINOMIAL,
    FAMILIES,
    read_response,
    successes_and_trials,
    weight_column,
)
from mixedbook.formula.syntax import Expression, column
from mixedbook.formula.table import Table, as_frame, column_names, series_of
from mixedbook.formula.terms import Formula, parse_formula

_WEIGHTS = "(weights)"


@dataclass(frozen=True, eq=False)
class Rows:
    """The predictors of some rows."""

    X: np.ndarray  # (p, n): one row of the array for each column of the model, aliased or not
    offset: np.ndarray
    factors: tuple[GroupingFactor, ...]
    index: pd.Index


@dataclass(frozen=True, eq=False)
class Design(Rows):
    """The rows that a model is fitted to, and the means to encode others in the same way."""

    formula: Formula
    y: np.ndarray  # for binomial, the proportion of successes
    weights: np.ndarray  # prior weights; for binomial, times the trials
    trials: np.ndarray | None
    event: str | None
    dropped: dict[str, int]  # reason -> rows; a row counts once, under its first reason
    n_read: int
    _layout: Layout = field(repr=False)
    _table: Table = field(repr=False)
    _fitted: dict[str, Any] = field(repr=False)
    _kinds: dict[str, Categories | None] = field(repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        return self._layout.names

    @property
    def repeats(self) -> np.ndarray:
        """The weights without a binomial's trials."""
        return self.weights if self.trials is None else self.weights / self.trials

    @property
    def given_weights(self) -> np.ndarray:
        """What `weights=` must be to build this design again."""
        return self.repeats if self.formula.outcome.is_call("cbind") else self.weights

    @cached_property
    def terms(self) -> dict[str, slice]:
        """Each term's rows of X, starting with "Intercept" if the model has one."""
        slices = zip(self.formula.terms, self._layout.slices, strict=True)
        intercept = {"Intercept": slice(0, 1)} if self.formula.intercept else {}
        return intercept | {term.label: where for term, where in slices}

    @cached_property
    def term_variables(self) -> dict[str, frozenset[str]]:
        """What each term is the product of; one term is marginal to another if a subset of it."""
        parts = {t.label: frozenset(part.label for part in t.parts) for t in self.formula.terms}
        return {label: parts.get(label, frozenset()) for label in self.terms}

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The columns used, on the rows used, as they were when the design was built."""
        random = [term for bar in self.formula.bars for term in bar.terms]
        parts = [part for term in (*self.formula.terms, *random) for part in term.parts]
        numeric = [part for part in parts if self._kinds[part.text] is None]
        if self.event is None:
            numeric.append(self.formula.outcome)
        numbers = {name for part in (*numeric, *self.formula.offsets) for name in part.columns}
        labels = {name for factor in self.factors for name in factor.variables} | set(self.levels)
        return self._table.frame(numbers, labels).drop(columns=_WEIGHTS, errors="ignore")

    @cached_property
    def levels(self) -> dict[str, list[Any]]:
        """The levels, reference first, of each data column that is a factor in the fixed part."""
        known = [self._kinds[part.text] for term in self.formula.terms for part in term.parts]
        levels = {factor.source: factor.values for factor in known if factor and factor.source}
        for name in self.formula.predictors:
            own = self._table.columns[name]
            is_labels = not own.holds_numbers and self._kinds.get(column(name).text, True)
            if isinstance(own.values, Categories) and is_labels:
                levels.setdefault(name, own.values.used().values)
        return {name: levels[name] for name in self.formula.predictors if name in levels}

    def row(self, position: int) -> str:
        """A row as its owner would find it."""
        return self._table.row(position)

    def rebuilt(self, formula: str | Formula | None, rows: Any, family: str) -> "Design":
        """On the same rows, or some by position. The formula may bring in more of the data."""
        formula = self.formula if formula is None else self.formula.updated(formula)
        try:
            chosen: Any = slice(None) if rows is None else np.arange(len(self.y))[rows]
        except IndexError:
            chosen = np.array(-1)
        if rows is not None and np.ndim(chosen) != 1:
            raise InputError(f"rows must be positions below {len(self.y):,}, or a mask of as many.")
        frame, origin = self.frame.iloc[chosen], self._table.origin
        origin = origin and origin.take(chosen)
        if origin and (others := [name for name in formula.variables if name not in frame]):
            names, positions = column_names(origin.frame), origin.positions()
            for name in others:
                frame[name] = series_of(origin.frame, names, name).array.take(positions)
            frame.attrs = getattr(origin.frame, "attrs", {})
        weights = self.given_weights
        same_event = formula.outcome == self.formula.outcome and family in BINOMIAL
        event = self.event if same_event else None
        new = build_design(formula, frame, family=family, weights=weights[chosen], event=event)
        if origin and new._table.origin:
            origin = origin.take(*new._table.origin.selections)
        new = replace(new, _table=replace(new._table, origin=origin))
        if rows is not None:
            return new
        dropped = Counter(self.dropped) + Counter(new.dropped)
        return replace(new, dropped=dict(dropped), n_read=self.n_read)

    def _predictors(self, table: Table) -> Predictors:
        return Predictors(Evaluator(table, self._fitted), self._kinds)

    def recoded(self, coding: str) -> np.ndarray:
        """X with the same terms and slices, and every factor in "sum" or "treatment" coding."""
        return self._layout.build(self._predictors(self._table), coding)

    def encode(self, new: Any, *, groups: bool = True) -> Rows:
        """Every row of `new`, with the transformations and levels of the fit.

        A missing predictor gives NaN; a missing or unseen group gives code -1.
        """
        formula, factors = self.formula, self.factors if groups else ()
        exposure = [name for offset in formula.offsets for name in offset.columns]
        slopes = [
            [name for layout in factor.layouts for term in layout.terms for name in term.variables]
            for factor in factors
        ]
        random = [name for names in (*slopes, *(f.variables for f in factors)) for name in names]
        table = Table.read(as_frame(new), [*formula.predictors, *exposure, *random], new=True)

        def where_complete(
            names: Iterable[str], make: Callable[[Predictors], np.ndarray], gap: float = np.nan
        ) -> np.ndarray:
            complete, keep = table.complete(names)
            values = make(self._predictors(complete))
            if keep is None:
                return values
            padded = np.full((*values.shape[:-1], len(keep)), gap, values.dtype)
            padded[..., keep] = values
            return padded

        return Rows(
            where_complete(formula.predictors, self._layout.build),
            where_complete(exposure, partial(_offset, formula.offsets)),
            tuple(
                replace(
                    factor,
                    codes=where_complete(factor.variables, factor.grouping.codes_of, -1),
                    columns=where_complete(names, partial(effect_columns, factor.layouts)),
                )
                for factor, names in zip(factors, slopes, strict=True)
            ),
            table.index,
        )


def _offset(offsets: tuple[Expression, ...], values: Predictors) -> np.ndarray:
    total = np.zeros(len(values.evaluator.table))
    for offset in offsets:
        total += values.evaluator.vector(offset.parts[0])
    return total


def _usable_rows(
    table: Table, outcome: Expression, family: str, weights: str | None
) -> tuple[Table, dict[str, int]]:
    dropped: dict[str, int] = {}
    gaps = {name: c.missing for name, c in table.columns.items() if c.missing is not None}
    if gaps:
        counted = np.zeros(len(table), bool)
        for name, missing in gaps.items():
            dropped[f"missing {'weight' if name == _WEIGHTS else name}"] = int(
                np.sum(missing & ~counted)
            )
            counted |= missing
        table = table.take(~counted)

    def without_zeros(table: Table, sizes: np.ndarray, reason: str) -> Table:
        dropped[reason] = int(np.sum(sizes == 0))
        return table.take(sizes != 0) if dropped[reason] else table

    if weights is not None:
        sizes = Evaluator(table).vector(column(weights))
        subject = "The weight" if weights == _WEIGHTS else f"The weight {weights!r}"
        table.refuse(sizes < 0, sizes, subject, "Weights cannot be negative.")
        table = without_zeros(table, sizes, "zero weight")
    if outcome.is_call("cbind"):
        _, trials = successes_and_trials(outcome, Evaluator(table), family)
        table = without_zeros(table, trials, "no trials")
    dropped = {reason: count for reason, count in dropped.items() if count}
    if not len(table):
        reasons = ", ".join(f"{count:,} for {reason}" for reason, count in dropped.items())
        raise InputError(f"Every row was dropped: {reasons}." if dropped else "The data are empty.")
    return table, dropped


def build_design(
    formula: str | Formula,
    data: Any,
    *,
    family: str = "gaussian",
    weights: Any = None,
    event: Any = None,
) -> Design:
    """The design of `formula` on a pandas or polars frame, which is left unchanged.

    `family` decides how the response is read and checked. `weights` is a column's name or a
    vector. `event` is the value of a two-valued response whose probability is modelled.
    """
    if family not in FAMILIES:
        raise unknown_name("family", family, FAMILIES)
    if isinstance(data, str) and not isinstance(formula, str | Formula):
        raise InputError("The formula comes first and the data second.")
    frame = as_frame(data)
    formula = parse_formula(formula, column_names(frame))
    named = [weights] if isinstance(weights, str) else []
    table = Table.read(frame, [*formula.variables, *named])
    if weights is not None and not named:
        table.columns[_WEIGHTS] = weight_column(weights, table.index)
        weights = _WEIGHTS
    table, dropped = _usable_rows(table, formula.outcome, family, weights)

    evaluator = Evaluator(table)
    prior = None if weights is None else evaluator.vector(column(weights))
    response = read_response(formula.outcome, evaluator, family, prior, event)
    values = Predictors(evaluator)
    layout = Layout.plan(formula.terms, formula.intercept, values)
    X = layout.build(values)
    factors = build_factors(formula.bars, values, layout, X)
    for factor in factors:
        if family == "gaussian" and factor.n_levels == len(table):
            raise InputError(
                f"{factor.name} has one row per group, so its variance cannot be told apart from "
                "the residual variance. Remove its random term."
            )
    return Design(
        X=X,
        offset=_offset(formula.offsets, values),
        factors=factors,
        index=table.index,
        formula=formula,
        y=response.y,
        weights=response.weights,
        trials=response.trials,
        event=response.event,
        dropped=dropped,
        n_read=len(frame),
        _layout=layout,
        _table=table,
        _fitted=evaluator.fitted,
        _kinds=values.kinds,
    )
