"""One column of a data frame, whatever its dtype, as numbers or categories."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from mixedbook.data.cells import MISSING_AMONG_NUMBERS, is_number, label_of
from mixedbook.errors import InputError
from mixedbook.formula.categories import Categories, code_text

# More distinct numbers than this are a measurement, not a list of categories.
MOST_CODES = 12
_OPEN_ENDED = re.compile(r"(?:[>≥]=?\s*(\d+)|(\d+)\s*(?:\+|or more))|[<≤]=?\s*(\d+)")
# 5 mg, 5%, $5 or 4,5, but not the categories 3a or 1st.
_WITH_UNIT = re.compile(
    r"[$€£]\s?\d[\d.,]*|-?\d[\d.,]*(?:,\d+|\s?[%€]|\s[^\W\d][\w/]*\.?|(?!st|nd|rd|th)[a-zµ/]{2,})"
)
_OBJECT_TYPES = {
    "integer": "Int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "decimal": "float64",
    "empty": "float64",
    "boolean": "boolean",
}


@dataclass(frozen=True, eq=False)
class Column:
    """`values` are arbitrary on the rows that are `missing`."""

    values: np.ndarray | Categories
    missing: np.ndarray | None = None
    is_text: bool = False
    holds_numbers: bool = False  # text that a model should read as numbers

    def take(self, keep: np.ndarray) -> "Column":
        values = self.values
        missing = None if self.missing is None else _if_any(self.missing[keep])
        if isinstance(values, Categories):
            return replace(self, values=replace(values, codes=values.codes[keep]), missing=missing)
        return replace(self, values=values[keep], missing=missing)


def _if_any(missing: np.ndarray) -> np.ndarray | None:
    return missing if missing.any() else None


def read_column(series: pd.Series, name: str, record: dict[str, Any] | None = None) -> Column:
    """`record` is what `read_table` noted, if the column came from it."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iubf":
        values = series.to_numpy()
        return Column(values, _if_any(np.isnan(values)) if dtype.kind == "f" else None)
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy(np.int32)
        categories = Categories(codes, dtype.categories.to_numpy(), source=name)
        return Column(categories, _if_any(codes < 0))
    if dtype.kind == "c":
        raise InputError(f"Column {name!r} holds complex numbers, which no model here can use.")
    if dtype.kind == "f":
        return read_column(pd.Series(series.to_numpy(float, na_value=np.nan)), name)
    if dtype.kind in "iub":
        values = series.to_numpy(getattr(dtype, "numpy_dtype", None), na_value=0)
        return Column(values, _if_any(series.isna().to_numpy()))
    if dtype.kind in "Mm":
        index = pd.DatetimeIndex(series) if dtype.kind == "M" else pd.TimedeltaIndex(series)
        index = index.tz_localize(None) if dtype.kind == "M" else index
        return Column(index.to_numpy(), _if_any(index.isna()))
    kind = "string" if isinstance(dtype, pd.StringDtype) else types.infer_dtype(series)
    if kind in {"date", "datetime"}:
        return read_column(pd.to_datetime(series, utc=True), name)
    if kind in _OBJECT_TYPES:
        try:
            return read_column(series.where(series.notna()).astype(_OBJECT_TYPES[kind]), name)
        except (OverflowError, TypeError):  # ids too long for 64 bits
            kind = "string"
    record = record or {}
    meant_as_numbers = kind.startswith("mixed") or name in record.get("numbers_kept_as_text", ())
    return _read_text(
        series, name, meant_as_numbers, MISSING_AMONG_NUMBERS - {*record.get("keep", ())}
    )


def _read_text(
    series: pd.Series, name: str, meant_as_numbers: bool, number_marks: frozenset[str]
) -> Column:
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        raise InputError(f"Column {name!r} holds lists or other objects, not values.") from None
    values = distinct.tolist()
    texts = values if isinstance(series.dtype, pd.StringDtype) else map(label_of, values)
    labels = list(map(partial(unicodedata.normalize, "NFC"), map(str.strip, texts)))
    numbers = {label: float(label) for label in filter(is_number, labels)}
    marks: frozenset[str] = frozenset({""})
    holds_numbers = False
    if numbers:
        words = {label for label in labels if label not in numbers} - number_marks
        if words:
            rows = np.bincount(codes + 1, minlength=len(labels) + 1)[1:]
            word_rows = rows[[label in words for label in labels]].sum()
            holds_numbers = _words_are_stray(numbers, words, word_rows, rows.sum())
        else:
            marked = len(numbers) < len(set(labels))
            holds_numbers = meant_as_numbers or marked or _are_measurements(numbers)
        if holds_numbers:
            marks = number_marks
    text = code_text(codes, [None if label in marks else label for label in labels], name)
    return Column(text, _if_any(text.codes < 0), is_text=True, holds_numbers=holds_numbers)


def _are_measurements(numbers: dict[str, float]) -> bool:
    """Numbers turned into text on purpose, as by `astype(str)`, are categories, as in R."""
    values = set(numbers.values())
    fractional = not all(value.is_integer() for value in values)
    return fractional and (len(values) > MOST_CODES or len(values) < len(numbers))


def _words_are_stray(numbers: dict[str, float], words: set[str], word_rows: int, rows: int) -> bool:
    """Whether these are numbers with some text astray, rather than categories like 0, 1, 2, 3+."""
    if len(numbers) > MOST_CODES:
        return len(numbers) > len(words) or 2 * word_rows < rows
    low, high = min(numbers.values()), max(numbers.values())
    ends = [_OPEN_ENDED.fullmatch(word) for word in words]
    if all(e and (int(e[3]) <= low if e[3] else int(e[1] or e[2]) >= high) for e in ends):
        return False
    if any(numbers.values()) and any(map(_WITH_UNIT.fullmatch, words)):
        return True
    return word_rows <= max(2, rows / 20) and 3 * word_rows < rows
