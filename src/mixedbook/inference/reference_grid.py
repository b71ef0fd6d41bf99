"""The reference grid: model rows at chosen predictor values, averaged over the other factors.

The full grid is never formed. A term's columns depend on its own variables alone, so each term is
averaged over just those.
"""

from collections.abc import Container, Iterable, Mapping
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from mixedbook.errors import InputError, unknown_name
from mixedbook.formula import Design, Rows
from mixedbook.models import Fit

MAX_GRID_CELLS = 100_000_000  # rows times coefficients
_FEW_VALUES = 10


class ReferenceGrid:
    """A row for each combination of the `shown` columns; the first of them changes fastest."""

    def __init__(
        self, design: Design, shown: list[str], at: Mapping[str, Any], proportional: bool
    ) -> None:
        self.design, self.shown, self.proportional = design, shown, proportional
        formula = design.formula
        self.exposure = [name for offset in formula.offsets for name in offset.columns]
        self.slopes = [name for bar in formula.bars for t in bar.terms for name in t.variables]
        calls = [
            part for term in formula.terms for part in term.parts if part.is_call("interaction")
        ]
        self._combined = {
            part.value for call in calls for part in call.parts if part.kind == "name"
        }
        names = dict.fromkeys([*formula.predictors, *self.exposure, *self.slopes])
        for name in [*shown, *at]:
            if name not in names:
                raise _not_a_predictor(design, name, names)
        self.values = {
            name: self._given(name, at[name]) if name in at else self._usual(name) for name in names
        }
        self._chosen = [name for name in at if name not in shown and self._is_factor(name)]
        self.index = self._cells(shown[::-1]).reorder_levels(shown)
        self._encoded: dict[tuple[tuple[str, ...], bool], tuple[Rows, np.ndarray]] = {}

    def contrasts(self) -> np.ndarray:
        """(cells, coefficients)"""
        averaged = np.ones((len(self.index), len(self.design.names)))
        for term in self.design.formula.terms:
            rows, weights = self._rows(term.variables)
            where = self.design.terms[term.label]
            averaged[:, where] = self._average(rows.X[where], weights).T
        return averaged

    def offsets(self) -> np.ndarray:
        rows, weights = self._rows(self.exposure)
        return self._average(rows.offset, weights)

    def moments(self) -> list[np.ndarray]:
        """For each grouping factor, the mean of zz' in each cell: (terms, terms, cells)."""
        rows, weights = self._rows(self.slopes, groups=True)
        return [self._average(f.columns[:, None] * f.columns, weights) for f in rows.factors]

    def _average(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:-1], len(self.index), len(weights)) @ weights

    def _rows(self, variables: Iterable[str], groups: bool = False) -> tuple[Rows, np.ndarray]:
        over = sorted({v for v in variables if v not in self.shown and len(self.values[v]) > 1})
        if (key := (tuple(over), groups)) not in self._encoded:
            table = self._cells([*self.shown[::-1], *over]).to_frame(index=False)
            held = {name: values[0] for name, values in self.values.items()}
            if groups:  # any group will do
                ids = [name for factor in self.design.factors for name in factor.variables]
                held = {name: self.design.frame[name].iloc[0] for name in ids} | held
            table = pd.DataFrame(held | {name: table[name] for name in table})
            self._encoded[key] = self.design.encode(table, groups=groups), self._weights(over)
        return self._encoded[key]

    def _cells(self, names: list[str]) -> pd.MultiIndex:
        count = prod(len(self.values[name]) for name in names)
        if count * len(self.design.names) > MAX_GRID_CELLS:
            raise InputError(
                f"The grid of {', '.join(map(repr, names))} has {count:,} rows of "
                f"{len(self.design.names):,} coefficients; the limit is {MAX_GRID_CELLS:,} cells. "
                "Choose fewer values with at=."
            )
        return pd.MultiIndex.from_product([self.values[name] for name in names], names=names)

    def _weights(self, over: list[str]) -> np.ndarray:
        weights = np.ones([len(self.values[name]) for name in over])
        counted = [n for n in over if self._is_factor(n) and (self._codes(n) >= 0).any()]
        if self.proportional and counted:
            seen = np.all([self._codes(name) >= 0 for name in {*counted, *self._chosen}], axis=0)
            if not seen.any():
                raise InputError("No row has the values in at=, so there are no proportions.")
            counts = np.zeros([len(self.values[name]) if name in counted else 1 for name in over])
            cells = tuple(self._codes(name)[seen] if name in counted else 0 for name in over)
            np.add.at(counts, cells, self.design.weights[seen])
            weights = weights * counts
        return weights.ravel() / weights.sum()

    def _codes(self, name: str) -> np.ndarray:
        return pd.Index(self.values[name]).get_indexer(self.design.frame[name])

    def _is_factor(self, name: str) -> bool:
        return self._levels(name) is not None

    def _levels(self, name: str) -> list[Any] | None:
        if name in self.design.levels:
            return self.design.levels[name]
        column = self.design.frame[name]
        measured = types.is_numeric_dtype(column) or column.dtype.kind in "Mm"
        if measured and column.dtype.kind != "b" and name not in self._combined:
            return None
        return column.drop_duplicates().sort_values().tolist()

    def _usual(self, name: str) -> list[Any]:
        if (levels := self._levels(name)) is not None:
            return levels
        column = self.design.frame[name]
        distinct = column.drop_duplicates()
        if name not in self.shown:
            # As in emmeans, a covariate with two values is an indicator, and so a factor.
            indicator = len(distinct) == 2 and not self.proportional
            return distinct.tolist() if indicator else [column.mean()]
        few = len(distinct) <= _FEW_VALUES
        return sorted(distinct if few else set(column.quantile([0.25, 0.5, 0.75])))

    def _given(self, name: str, values: Any) -> list[Any]:
        values = list(dict.fromkeys(values)) if types.is_list_like(values) else [values]
        if not values or pd.isna(values).any():
            raise InputError(f"at= needs one or more values for {name!r}, none of them missing.")
        if (levels := self._levels(name)) is None:
            read = {"M": pd.Timestamp, "m": pd.Timedelta}.get(
                self.design.frame[name].dtype.kind, float
            )
            try:
                return [read(value) if isinstance(value, str) else value for value in values]
            except ValueError:
                raise InputError(
                    f"{name!r} is no factor, so at= cannot set it to {values}."
                ) from None
        known = {str(level): level for level in levels} | {level: level for level in levels}
        for value in values:
            if value not in known and str(value) not in known:
                raise unknown_name(f"level of {name}", value, levels)
        return [known.get(value, known.get(str(value))) for value in values]


def finite_levels(fit: Fit, fixed: Container[str]) -> dict[str, list[Any]]:
    """For factors not `fixed` that have a wholly separated level, the other levels.

    A level with an infinite effect would drag every average to its limit.
    """
    if fit.columns.separation is None:
        return {}
    rest, found = fit.design.frame[~fit.columns.separation.rows], {}
    for name, levels in fit.design.levels.items():
        seen = set(rest[name].unique())
        if name not in fixed and len(seen) < len(levels):
            found[name] = [level for level in levels if level in seen]
    return found


def _not_a_predictor(design: Design, name: str, predictors: Iterable[str]) -> InputError:
    if any(name in factor.variables for factor in design.factors):
        return InputError(
            f"{name!r} only identifies groups, so it has no marginal means. Its groups' effects "
            "are in fit.random_effects."
        )
    for term in design.formula.terms:
        if term.label == name:
            return InputError(f"Name the data's columns, not the term: {list(term.variables)}.")
    return unknown_name("predictor", name, predictors)
