"""Terms to the columns of a model matrix, named and ordered as by R's `model.matrix`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod

import numpy as np

from mixedbook.errors import InputError
from mixedbook.formula.categories import Categories
from mixedbook.formula.evaluation import Evaluator, describe
from mixedbook.formula.factors import contrast, contrast_names
from mixedbook.formula.limits import MAX_CELLS, MAX_COLUMNS, MAX_DEGREE
from mixedbook.formula.syntax import Expression
from mixedbook.formula.terms import Term

Predictor = np.ndarray | Categories


@dataclass
class Predictors:
    """The parts of terms on one table. `kinds` holds the levels of each, or None for numbers."""

    evaluator: Evaluator
    kinds: dict[str, Categories | None] = field(default_factory=dict)
    _values: dict[str, Predictor] = field(default_factory=dict)

    def __getitem__(self, part: Expression) -> Predictor:
        if part.text not in self._values:
            if part.text not in self.kinds:
                values = self._learn(part)
                is_factor = isinstance(values, Categories)
                self.kinds[part.text] = values.without_rows() if is_factor else None  # type: ignore[union-attr]
            elif known := self.kinds[part.text]:
                values = self.evaluator.recoded(part, known, strict=True)
            else:
                values = self.evaluator.finite(part)
            self._values[part.text] = values
        return self._values[part.text]

    def _learn(self, part: Expression) -> Predictor:
        values, table = self.evaluator.plain(part), self.evaluator.table
        is_factor = isinstance(values, Categories) or getattr(values, "dtype", None) == "bool"
        if not is_factor:
            return self.evaluator.finite(part, values)
        if part.kind == "name":
            table.check_categories(part.value)
        factor = self.evaluator.categories(part, values)
        if len(factor.levels) < 2:
            raise InputError(
                f"{describe(part)} is {factor.labels[0]!r} in every row used, so it has no effect "
                "to estimate. Remove it from the formula."
            )
        if factor.coding == "poly" and len(factor.levels) > MAX_DEGREE + 1:
            raise InputError(
                f"{part.text}: polynomial coding takes {MAX_DEGREE + 1} levels at most."
            )
        return factor


@dataclass(frozen=True)
class Layout:
    """Which columns some terms make. A part's coding is None if it is numbers."""

    terms: tuple[Term, ...]
    intercept: bool
    codings: tuple[tuple[str | None, ...], ...]
    names: tuple[str, ...]
    slices: tuple[slice, ...]

    @classmethod
    def plan(cls, terms: tuple[Term, ...], intercept: bool, values: Predictors) -> "Layout":
        codings = []
        names, slices = ["Intercept"] * intercept, []
        rows = len(values.evaluator.table)
        if terms:
            _check_size(terms[-1], 1, len(terms), rows)
        for term, term_codings in zip(terms, _codings(terms, intercept, values), strict=True):
            codings.append(term_codings)
            coded = list(zip(term.parts, term_codings, strict=True))
            width = prod(_width(values[part], coding) for part, coding in coded)
            _check_size(term, width, len(names) + width, rows)
            slices.append(slice(len(names), len(names) + width))
            pieces = [_names(part.label, values[part], coding) for part, coding in coded]
            names += [":".join(reversed(name)) for name in product(*reversed(pieces))]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"Two coefficients would be named {twice!r}. Rename a column.")
        return cls(terms, intercept, tuple(codings), tuple(names), tuple(slices))

    def build(self, values: Predictors, recoding: str | None = None) -> np.ndarray:
        """The matrix, one row of the array for each column of the model."""
        rows = len(values.evaluator.table)
        if len(self.names) * rows > MAX_CELLS:
            raise InputError(f"{rows:,} rows pass the limit of {MAX_CELLS:,} cells; use fewer.")
        matrix = np.empty((len(self.names), rows))
        matrix[: self.intercept] = 1
        for term, codings, where in zip(self.terms, self.codings, self.slices, strict=True):
            block, filled = matrix[where], 0
            for part, coding in zip(term.parts, codings, strict=True):
                coding = recoding if recoding and coding not in {None, "full"} else coding
                width = _width(values[part], coding)
                for k in reversed(range(width)):  # the first columns are overwritten last
                    column = _column(values[part], coding, k)
                    if filled:
                        np.multiply(block[:filled], column, out=block[k * filled :][:filled])
                    else:
                        block[k] = column
                filled = width * (filled or 1)
        return matrix


def _codings(
    terms: Sequence[Term], intercept: bool, values: Predictors
) -> Iterator[tuple[str | None, ...]]:
    """R's rule: a factor has contrasts if an earlier term holds the rest of its term.

    Otherwise it has a column for every level, as has the first factor when there is no intercept.
    """
    earlier: list[frozenset[str]] = [frozenset()]
    for term in terms:
        texts = frozenset(part.text for part in term.parts)
        coded: list[str | None] = []
        for part in term.parts:
            value = values[part]
            if isinstance(value, Categories):
                rest = texts - {part.text}
                covered = intercept and any(rest <= other for other in earlier)
                coded.append(value.coding if covered else "full")
                intercept = True
            else:
                coded.append(None)
        yield tuple(coded)
        earlier.append(texts)


def _width(value: Predictor, coding: str | None) -> int:
    if isinstance(value, Categories):
        return len(value.levels) - (coding != "full")
    return 1 if value.ndim == 1 else len(value)


def _names(label: str, value: Predictor, coding: str | None) -> list[str]:
    if isinstance(value, Categories):
        return [f"{label}[{name}]" for name in contrast_names(str(coding), value.labels)]
    return [label] if value.ndim == 1 else [f"{label}[{k + 1}]" for k in range(len(value))]


def _column(value: Predictor, coding: str | None, k: int) -> np.ndarray:
    if not isinstance(value, Categories):
        return value if value.ndim == 1 else value[k]
    if coding in {"treatment", "full"}:
        return value.codes == k + (coding == "treatment")
    return contrast(str(coding), len(value.levels), k)[value.codes]


def _check_size(term: Term, width: int, total: int, rows: int) -> None:
    if total <= MAX_COLUMNS and total * rows <= MAX_CELLS:
        return
    hint = f" If it identifies groups, write (1 | {term}) instead." if width > 50 else ""
    raise InputError(
        f"With the term {term.label}, the model has {total:,} columns by {rows:,} rows; "
        f"the limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells.{hint}"
    )
