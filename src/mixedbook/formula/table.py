"""The columns that a model uses, on some of the rows, and errors that point at a cell."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.data.cells import RECORD, case_variants, how_to_set, is_number
from mixedbook.errors import InputError, unknown_name
from mixedbook.formula.categories import Categories
from mixedbook.formula.columns import MOST_CODES, Column, read_column
from mixedbook.formula.origin import Origin
from mixedbook.formula.syntax import quote_name

_DATE = re.compile(
    r"(?:\d\d?[-./ ](?:\d\d?|[A-Za-z]{3,9})[-./ ]|[A-Za-z]{3,9}\.? \d\d?, )"
    r"\d\d(?:\d\d)?(?: [\d:]+)?"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")
_DRESSED_NUMBER = re.compile(r"[-−(]?[$€£¥]?\s*-?\d[\d.,' ]*\s*(?:[%€)]|[A-Za-zµ°/]{1,5})?")


def as_frame(data: Any) -> Any:
    """A pandas or polars frame, checked to be one."""
    if isinstance(data, pd.DataFrame):
        return data
    if type(data).__module__.startswith("polars") and hasattr(data, "collect_schema"):
        return data.lazy().collect()
    if isinstance(data, dict):
        try:
            single_row = all(np.ndim(value) == 0 for value in data.values())
            return pd.DataFrame([data] if single_row else data)
        except ValueError as error:
            raise InputError(f"The data do not form a table: {error}.") from None
    if isinstance(data, pd.Series) and data.index.inferred_type == "string":  # one row
        return pd.DataFrame([data.to_dict()], [data.name])
    hint = " Read a file with mixedbook.load(path)." if isinstance(data, str) else ""
    raise InputError(f"The data must be a pandas or polars frame, not {type(data).__name__}.{hint}")


def column_names(frame: Any) -> list[str]:
    columns = frame.columns
    return list(map(str, columns if isinstance(columns, list) else columns.tolist()))


def series_of(frame: Any, names: list[str], name: str, new: bool = False) -> pd.Series:
    """`new` rows are for a fitted model, so the name is right and the frame is at fault."""
    found = [position for position, other in enumerate(names) if other == name] or [
        position
        for position, other in enumerate(names)
        if unicodedata.normalize("NFC", other.strip()) == unicodedata.normalize("NFC", name)
    ]
    if len(found) > 1:
        raise InputError(f"The data have {len(found)} columns named {name!r}. Rename or drop one.")
    if not found:
        if name in getattr(getattr(frame, "index", None), "names", ()):
            raise InputError(f"{name!r} is in the index, not a column. Use data.reset_index().")
        if new:
            raise InputError(f"The new data have no column {name!r}, which the model uses.")
        raise unknown_name("column", name, map(quote_name, names))
    if isinstance(frame, pd.DataFrame):
        return frame[frame.columns[found[0]]]
    series = frame.to_series(found[0])
    unordered = str(series.dtype).startswith("Categorical")  # only polars' Enum has an order
    series = series.cast(str) if unordered else series
    return series.to_pandas(
        use_pyarrow_extension_array=series.dtype.is_integer() and series.has_nulls()
    )


@dataclass(frozen=True, eq=False)
class Table:
    columns: dict[str, Column]
    index: pd.Index
    record: dict[str, Any]  # what read_table did, if the data came from it
    origin: Origin | None

    @classmethod
    def read(cls, frame: Any, wanted: Iterable[str], new: bool = False) -> "Table":
        names = column_names(frame)
        is_pandas = isinstance(frame, pd.DataFrame)
        record = frame.attrs.get(RECORD, {}) if is_pandas else {}
        origin = Origin.of(frame)
        columns = {
            name: read_column(series_of(frame, names, name, new), name, record)
            for name in dict.fromkeys(wanted)
        }
        return cls(columns, frame.index if is_pandas else pd.RangeIndex(len(frame)), record, origin)

    def __len__(self) -> int:
        return len(self.index)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"origin": None}  # a saved fit holds only the columns that it uses

    def take(self, keep: np.ndarray) -> "Table":
        columns = {name: column.take(keep) for name, column in self.columns.items()}
        return Table(columns, self.index[keep], self.record, self.origin and self.origin.take(keep))

    def complete(self, names: Iterable[str]) -> tuple["Table", np.ndarray | None]:
        """The rows that have all these columns, and their mask unless that is every row."""
        gaps = [gap for name in names if (gap := self.columns[name].missing) is not None]
        if not gaps:
            return self, None
        keep = ~np.logical_or.reduce(gaps)
        return self.take(keep), keep

    def row(self, position: int) -> str:
        """A row as its owner would find it."""
        label = self.index[position : position + 1].tolist()[0]
        if self.origin and (in_file := self.origin.file_row(label)):
            return in_file
        if self.index.is_unique:
            return f"row {label!r} (by index)"
        return f"a row labelled {label!r}"

    def refuse(self, bad: np.ndarray, values: Any, subject: str, reason: str) -> None:
        """Raise for the first `bad` row, if there is one."""
        if not bad.any():
            return
        first, others = int(bad.argmax()), int(bad.sum()) - 1
        if isinstance(values, Categories):
            shown = repr(values.labels[values.codes[first]])
        else:
            shown = f"{values[first]:.10g}"
        more = f" (and {others:,} more {'row' if others == 1 else 'rows'})" if others else ""
        raise InputError(f"{subject} is {shown} in {self.row(first)}{more}. {reason}")

    def numbers(self, values: Any, subject: str) -> np.ndarray:
        """Any value as floats; dates count days from 1970, as in R."""
        if isinstance(values, Categories):
            return self._labels_as_numbers(values, subject)
        if isinstance(values, str):
            raise InputError(f"{subject} is text, where a number is needed.")
        array = np.asarray(values)
        if array.dtype.kind in "Mm":
            since = array - np.datetime64(0, "D") if array.dtype.kind == "M" else array
            return since / np.timedelta64(1, "D")
        if array.dtype.kind not in "iubf":
            raise InputError(f"{subject} must be numbers.")
        return array.astype(float, copy=False)

    def _labels_as_numbers(self, text: Categories, subject: str) -> np.ndarray:
        numbers = [float(label) if is_number(label) else np.nan for label in text.labels]
        values = np.array(numbers)[text.codes]
        bad = np.isnan(values)
        if bad.any():
            advice = "Numbers are needed here."
            word = text.labels[text.codes[bad.argmax()]]
            if _ISO_DATE.fullmatch(word):
                advice = "Dates or numbers are needed here: convert the text with pd.to_datetime."
            elif text.source and self.columns[text.source].holds_numbers:
                advice = (
                    "The rest of the column is numbers. Correct the cell, read it as missing with "
                    f"{how_to_set('missing', word)}, or write factor({quote_name(text.source)}) "
                    "if these are categories."
                )
            self.refuse(bad, text, subject, advice)
        return values

    def check_spelling(self, name: str) -> None:
        """Refuse `Male` beside `male`: one level mistyped, or two levels?"""
        column = self.columns[name]
        if not (column.is_text and isinstance(column.values, Categories)):
            return
        text = column.values.used()
        if pair := case_variants(text.labels):
            rare, common = sorted(pair, key=lambda w: np.sum(text.codes == text.labels.index(w)))
            written = quote_name(name)
            advice = (
                f"Other rows have {common!r}. If they are the same, write tolower({written})"
                + (f" or read the file with {how_to_set('case', 'merge')}" if self.record else "")
                + f"; if they differ, write factor({written})"
                + (f" or use {how_to_set('case', 'keep')}." if self.record else ".")
            )
            self.refuse(text.codes == text.labels.index(rare), text, f"Column {name!r}", advice)

    def check_categories(self, name: str) -> None:
        """Refuse text that would become a factor although it was hardly meant as one."""
        column = self.columns[name]
        if not (column.is_text and isinstance(column.values, Categories)):
            return
        self.check_spelling(name)
        labels = column.values.labels
        otherwise = f"or write factor({quote_name(name)}) if these are categories."
        dates = [label for label in labels if _DATE.fullmatch(label)]
        iso = [label for label in labels if _ISO_DATE.fullmatch(label)]
        if len(iso) < len(labels) < 2 * (len(dates) + len(iso)):
            odd = next(label for label in [*dates, *labels] if not _ISO_DATE.fullmatch(label))
            raise InputError(
                f"Column {name!r} holds dates as text, such as {odd!r}. Convert them, as by "
                f"reading the file with {how_to_set('dates', '%d/%m/%Y')}, {otherwise}"
            )
        dressed = [one for one in labels if _DRESSED_NUMBER.fullmatch(one) and not is_number(one)]
        if len(dressed) > max(MOST_CODES, len(labels) / 2):
            raise InputError(
                f"Column {name!r} holds numbers as text, such as {dressed[0]!r}. Remove the "
                f"units or separators, {otherwise}"
            )

    def frame(self, numbers: set[str], labels: set[str]) -> pd.DataFrame:
        """Text becomes categorical, or floats if the model uses it as `numbers`, not `labels`."""
        cleaned: dict[str, Any] = {}
        for name, column in self.columns.items():
            cleaned[name] = values = column.values
            if isinstance(values, Categories):
                values = values.used()
                numeric = name in numbers or (column.holds_numbers and name not in labels)
                if numeric and all(map(is_number, values.labels)):
                    cleaned[name] = self.numbers(values, name)
                else:
                    cleaned[name] = pd.Categorical.from_codes(values.codes, values.values)
        return pd.DataFrame(cleaned, index=self.index)
