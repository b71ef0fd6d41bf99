"""The value of an expression on some rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mixedbook.data.cells import is_number, label_of
from mixedbook.errors import InputError, unknown_name
from mixedbook.formula.categories import Categories, code_numbers, code_text
from mixedbook.formula.factors import CODING_CALLS, ON_CATEGORIES, cut
from mixedbook.formula.functions import COMPARISONS, ON_NUMBERS, OPERATORS
from mixedbook.formula.limits import MAX_COLUMNS
from mixedbook.formula.syntax import Expression
from mixedbook.formula.table import Table
from mixedbook.formula.transforms import FITTED


def describe(node: Expression) -> str:
    return f"Column {node.value!r}" if node.kind == "name" else node.text


@dataclass
class Evaluator:
    """Evaluates on one table. What it learns there goes into `fitted`, and is reused if present.

    A value is an array with a number for each row, a basis (columns by rows), `Categories`,
    a constant, or a tuple of constants.
    """

    table: Table
    fitted: dict[str, Any] = field(default_factory=dict)
    _categories: dict[str, Categories] = field(default_factory=dict)

    def value(self, node: Expression) -> Any:
        if node.kind == "name":
            return self.table.columns[node.value].values
        if node.kind == "constant":
            return node.value
        if node.kind == "parentheses":
            return self.value(node.parts[0])
        try:
            with np.errstate(all="ignore"):
                if node.kind == "call":
                    return self._call(node)
                if node.kind == "chain":
                    return self._chain(node)
                operand = self.numbers(node.parts[0])
                return {"!": np.logical_not, "-": np.negative, "+": np.positive}[node.value](
                    operand
                )
        except InputError:
            raise
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            cause = str(error).rpartition("() ")[2]
            raise InputError(f"The arguments of {node.text} do not suit it: {cause}.") from None

    def plain(self, node: Expression) -> Any:
        """The value, with a column of numbers that is held as text turned into numbers."""
        is_spelt = node.kind == "name" and self.table.columns[node.value].holds_numbers
        return self.numbers(node) if is_spelt else self.value(node)

    def numbers(self, node: Expression) -> Any:
        return self.table.numbers(self.value(node), describe(node))

    def finite(self, node: Expression, values: Any = None) -> np.ndarray:
        """A finite number for every row, in one column or in the several of a basis."""
        values = self.value(node) if values is None else values
        if isinstance(values, tuple):
            raise InputError(f"{node.text} is a list, not a value for each row.")
        values = self.table.numbers(values, describe(node))
        if values.ndim == 0:
            values = np.full(len(self.table), values)
        finite = np.isfinite(values)
        if not finite.all():
            bad = np.asarray(~np.atleast_2d(finite).all(axis=0))
            causes = ", ".join(
                f"{name} is {label_of(column[bad.argmax()].item())}"
                for name in node.columns
                if isinstance(column := self.table.columns[name].values, np.ndarray)
            )
            reason = f"There {causes}. " if causes and node.kind != "name" else ""
            shown = np.atleast_2d(values).sum(axis=0)
            self.table.refuse(bad, shown, describe(node), reason + "It must be a finite number.")
        return values

    def vector(self, node: Expression) -> np.ndarray:
        values = self.finite(node)
        if values.ndim > 1:
            raise InputError(f"{node.text} has several columns, where one is needed.")
        return values

    def categories(self, node: Expression, values: Any = None) -> Categories:
        if node.text not in self._categories:
            values = self.value(node) if values is None else values
            if isinstance(values, Categories):
                values = values.used()
            elif isinstance(values, np.ndarray) and values.ndim == 1:
                if values.dtype.kind == "f":
                    self.finite(node, values)
                values = code_numbers(values, node.value if node.kind == "name" else None)
            else:
                raise InputError(f"{node.text} cannot be read as categories.")
            self._categories[node.text] = values
        return self._categories[node.text]

    def recoded(self, node: Expression, known: Categories, *, strict: bool) -> Categories:
        """The rows by the levels of an earlier table; a new level is refused or gets code -1."""
        inner = node.unwrapped()
        while inner.is_call(*_SAME_LEVELS) and inner.parts:
            inner = inner.parts[0].unwrapped()
        found = self.categories(inner)
        codes = known.codes_of(found)
        if strict:
            listed = ", ".join(known.labels[:12]) + ", ..." * (len(known.levels) > 12)
            reason = f"The model was fitted to other levels: {listed}."
            self.table.refuse(codes < 0, found, describe(inner), reason)
        return replace(known, codes=codes)

    def _chain(self, node: Expression) -> Any:
        names_a_label = any(part.text.startswith('"') for part in node.parts[1].walk())
        left = (self.value if names_a_label else self.plain)(node.parts[0])
        for operator, part in zip(node.tags, node.parts[1:], strict=True):
            right = self.plain(part)
            if operator == "%in%":
                left = self._among(node.parts[0], left, right)
            elif operator == ":":
                if np.ndim(left) or np.ndim(right) or not 0 <= right - left <= MAX_COLUMNS:
                    raise InputError(f"Inside a function, {node.text} must be a range like 1:4.")
                left = tuple(np.arange(left, right + 0.5).tolist())
            elif operator in COMPARISONS and (
                isinstance(left, str | Categories) or isinstance(right, str)
            ):
                left = self._compare_labels(node, operator, left, right)
            elif isinstance(left, tuple) or isinstance(right, tuple):
                raise InputError(f"In {node.text}, use %in% to compare with several values.")
            else:
                left = OPERATORS[operator](
                    self.table.numbers(left, describe(node.parts[0])),
                    self.table.numbers(right, describe(part)),
                )
        return left

    def _among(self, node: Expression, values: Any, wanted: Any) -> np.ndarray:
        wanted = list(wanted) if isinstance(wanted, tuple) else [wanted]
        found = values if isinstance(values, Categories) else code_numbers(np.atleast_1d(values))
        positions = found.positions_of(wanted)
        key = f"{node.text} among {wanted}"
        if key not in self.fitted:  # new rows need not hold every level
            for level, position in zip(wanted, positions, strict=True):
                if position < 0 and isinstance(level, str):
                    raise unknown_name(f"level of {node.text}:", level, found.labels)
            if node.kind == "name":
                self.table.check_spelling(node.value)
            self.fitted[key] = True
        return np.isin(found.codes, positions)

    def _compare_labels(self, node: Expression, operator: str, left: Any, right: Any) -> Any:
        sides = [
            np.datetime64(one) if isinstance(one, str) and _is_dated(other) else one
            for one, other in ((left, right), (right, left))
        ]
        if operator not in {"==", "!="} or _is_dated(left) or _is_dated(right):
            return COMPARISONS[operator](*(self.table.numbers(s, node.text) for s in sides))
        if isinstance(left, Categories) and (isinstance(right, Categories) or _is_rows(right)):
            other = self.categories(node.parts[1], right)
            same = left.positions_of(other.labels)[other.codes] == left.codes
        elif isinstance(right, tuple):
            raise InputError(f"In {node.text}, use %in% to compare with several values.")
        elif not isinstance(left, str):
            same = self._among(node.parts[0], left, right)
        else:
            same = self._among(node.parts[1], right, left)
        return same == (operator == "==")

    def _call(self, node: Expression) -> Any:
        name = node.value
        if name in ON_NUMBERS:
            return self._apply(node, ON_NUMBERS[name], self.numbers, self.numbers)
        if name in CODING_CALLS:
            return self._apply(node, CODING_CALLS[name], self.value, self.value)
        if name in FITTED:
            if node.text not in self.fitted:
                self.fitted[node.text] = self._apply(node, FITTED[name], self.vector, self.value)
            return self.fitted[node.text](self.vector(node.parts[0]))
        if name in ON_CATEGORIES or name == "cut":
            return self._make_categories(node)
        if name == "c":
            values = [self.value(part) for part in node.parts]
            if any(isinstance(value, Categories) or _is_rows(value) for value in values):
                raise InputError(f"{node.text} can only list constants.")
            return tuple(v for one in values for v in (one if isinstance(one, tuple) else [one]))
        special: dict[str, Callable[..., Any]] = {
            "I": lambda x: self.plain(x),
            "ifelse": self._ifelse,
            "dummy": lambda f, level: self._among(f, self.value(f), self.value(level)) * 1.0,
            "as.numeric": self._as_numeric,
            "as.integer": lambda x: np.trunc(self._as_numeric(x)),
        }
        return self._apply(node, special[name], lambda part: part, lambda part: part)

    def _apply(self, node: Expression, function: Any, read_first: Any, read_others: Any) -> Any:
        positional, named = [], {}
        for position, (keyword, part) in enumerate(zip(node.tags, node.parts, strict=True)):
            value = read_others(part) if position else read_first(part)
            if not keyword:
                positional.append(value)
            elif keyword != "na.rm":  # missing values are gone already
                named[keyword.lower().replace(".", "_")] = value
        try:
            return function(*positional, **named)
        except InputError as error:
            raise InputError(f"In {node.text}: {error}") from None

    def _make_categories(self, node: Expression) -> Categories:
        if node.text in self.fitted:
            return self.recoded(node, self.fitted[node.text], strict=True)
        if node.value == "cut":
            made = self._apply(node, cut, self.vector, self.value)
            given: Any = self.vector(node.parts[0])
        else:
            others = self.categories if node.value == "interaction" else self.value
            made = self._apply(node, ON_CATEGORIES[node.value], self.categories, others)
            given = self.categories(node.parts[0])
        reason = f"{node.text} has no level for that."
        self.table.refuse(made.codes < 0, given, describe(node.parts[0]), reason)
        if node.value in _SAME_LEVELS:
            self.fitted[node.text] = made.without_rows()
        return made

    def _ifelse(self, test: Expression, yes: Expression, no: Expression) -> Any:
        chosen, sides = self.vector(test) != 0, (self.plain(yes), self.plain(no))
        if not any(isinstance(side, str | Categories) for side in sides):
            return np.where(chosen, self.numbers(yes), self.numbers(no))
        labels: list[str | None] = []
        codes = []
        for part, side in zip((yes, no), sides, strict=True):
            found = self.categories(part, side) if part.columns else None
            codes.append(len(labels) + (found.codes if found else 0))
            labels += found.labels if found else [label_of(side)]
        return code_text(np.where(chosen, *codes), labels, None)

    def _as_numeric(self, x: Expression) -> np.ndarray:
        """Numbers stay themselves; a factor gives its levels' positions from 1, as in R."""
        values, key = self.plain(x), f"positions of {x.text}"
        if key in self.fitted:
            return self.recoded(x, self.fitted[key], strict=True).codes + 1.0
        if not isinstance(values, Categories):
            return self.numbers(x)
        is_text = x.kind == "name" and self.table.columns[x.value].is_text
        if x.is_call("as.character") or (is_text and all(map(is_number, values.labels))):
            return self.numbers(x)
        self.fitted[key] = values.without_rows()
        return values.codes + 1.0


# These keep their argument's values as levels, so new rows are matched on the argument.
_SAME_LEVELS = ("factor", "as.factor", "as.character", "ordered", "relevel", "C")


def _is_rows(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0


def _is_dated(value: Any) -> bool:
    return _is_rows(value) and value.dtype.kind == "M"
