"""Columns of text to numbers, dates, booleans or labels."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixedbook.data.cells import (
    MISSING_AMONG_NUMBERS,
    MISSING_MARKS,
    NUMBER,
    case_variants,
    how_to_set,
    is_number,
    loose_spelling,
)
from mixedbook.data.grid import Cells, Grid, as_mask
from mixedbook.data.options import Options
from mixedbook.errors import InputError

# Three digits after the only mark: it could separate decimals or thousands.
DOUBTFUL_POINT = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"
_DOUBTFUL_COMMA = r"[+-]?[1-9][0-9]{0,2},[0-9]{3}"
_GROUPED_POINT = r"[+-]?[1-9][0-9]{0,2}(?:(?:[, '’][0-9]{3})+|(?:,[0-9]{2})+,[0-9]{3})(?:\.[0-9]*)?"
_GROUPED_COMMA = r"[+-]?[1-9][0-9]{0,2}(?:[. '’][0-9]{3})+(?:,[0-9]*)?"
_DECIMAL_COMMA = r"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?"
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?(?:[ T]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
_DATE_FORMATS = (
    (r"\d\d?/\d\d?/\d{4}", ("%d/%m/%Y", "%m/%d/%Y")),
    (r"\d\d?\.\d\d?\.\d{4}", ("%d.%m.%Y",)),
    (r"\d\d?-[A-Za-z]{3}-\d{4}", ("%d-%b-%Y",)),
    (r"\d\d? [A-Za-z]{3,9} \d{4}|[A-Za-z]{3,9} \d\d?, \d{4}", ("mixed",)),
)


def _matching(labels: pa.Array, pattern: str, among: np.ndarray | None = None) -> np.ndarray:
    if among is None:
        return as_mask(pc.match_substring_regex(labels, f"^(?:{pattern})$"))
    found = np.zeros(len(labels), bool)
    if among.any():
        found[among] = _matching(labels.filter(among), pattern)
    return found


def _one_of(labels: pa.Array, texts: Any) -> np.ndarray:
    return as_mask(pc.is_in(labels, pa.array(list(texts), pa.string())))


class _Spellings:
    """Which of a column's labels are numbers, and with which decimal mark."""

    def __init__(self, labels: pa.Array) -> None:
        if not pc.all(pc.string_is_ascii(labels)).as_py():
            full_width = _matching(labels, "[０-９．，－＋]+")
            labels = pc.if_else(full_width, pc.utf8_normalize(labels, "NFKC"), labels)
            labels = pc.replace_substring(labels, "−", "-")
        self.labels = labels
        self.plain = _matching(labels, NUMBER)
        self.doubtful_comma = _matching(labels, _DOUBTFUL_COMMA, ~self.plain)
        rest = ~self.plain & ~self.doubtful_comma
        self.grouped_point = _matching(labels, _GROUPED_POINT, rest)
        self.grouped_comma = _matching(labels, _GROUPED_COMMA, rest) & ~self.grouped_point
        self.comma = _matching(labels, _DECIMAL_COMMA, rest) | self.grouped_comma
        self.numbers = self.plain | self.doubtful_comma | self.grouped_point | self.comma
        self.mostly_numbers = 2 * self.numbers.sum() >= np.sum(
            ~_one_of(labels, MISSING_AMONG_NUMBERS) & as_mask(labels.is_valid())
        )

    def containing(self, mark: str) -> np.ndarray:
        return as_mask(pc.match_substring(self.labels, mark))

    def standard(self, doubtful_point: np.ndarray, decimal: str) -> pa.Array:
        """Every number with a decimal point and no thousands separator."""
        labels = self.labels
        comma, point = self.comma, self.grouped_point | self.doubtful_comma
        if decimal == ",":
            comma, point = comma | self.doubtful_comma | doubtful_point, self.grouped_point
        for which, separators in ((comma, "[. '’]"), (point, "[, '’]")):
            if which.any():
                joined = pc.replace_substring_regex(labels, separators, "")
                labels = pc.if_else(which, pc.replace_substring(joined, ",", "."), labels)
        return labels


@dataclass
class Converter:
    """Gives each column of a grid its type, and notes what that took."""

    grid: Grid
    options: Options
    typed: bool = False  # the file says that these columns are text
    missing: dict[str, dict[str, int]] = field(default_factory=dict)
    numbers_kept_as_text: list[str] = field(default_factory=list)

    def columns(self) -> dict[str, Any]:
        spellings = [_Spellings(cells.labels) for cells in self.grid.columns]
        commas = any(one.mostly_numbers and one.comma.any() for one in spellings)
        if commas or self.options.decimal == ",":
            self.grid.notes.append("Commas in numbers were read as decimal marks.")
        return {
            name: self._column(name, cells, spelt, commas)
            for name, cells, spelt in zip(
                self.grid.names, self.grid.columns, spellings, strict=True
            )
        }

    def _column(self, name: str, cells: Cells, spelt: _Spellings, commas: bool) -> Any:
        missing = self._marks(name, cells.labels, spelt)
        labels = cells.labels.fill_null("NA")
        numbers = spelt.numbers & ~missing
        marked = np.any(missing & ~_one_of(labels, [""]))
        values = None
        if spelt.mostly_numbers and (marked or not self.typed):
            standard = self._standard(name, cells, spelt, commas)
            present = pc.if_else(numbers, standard, None)
            values = present.cast(pa.float64()).to_numpy(zero_copy_only=False)
            missing |= np.isin(values, [float(m) for m in self.options.missing if is_number(m)])
        self._count_missing(name, cells, labels, missing)
        if values is not None:
            labels = pc.if_else(numbers, standard, labels)
        labels = pc.if_else(missing, None, labels)
        if values is not None and np.all(numbers | missing):
            converted = _as_numbers(labels, np.where(missing, np.nan, values))
            if converted is not None:
                return converted[cells.codes]
            self.numbers_kept_as_text.append(name)
        elif (other := self._as_booleans_or_dates(labels)) is not None:
            return other.take(cells.codes)
        return self._as_labels(name, Cells(labels, cells.codes))

    def _marks(self, name: str, labels: pa.Array, spelt: _Spellings) -> np.ndarray:
        """Which labels mean missing."""
        bare_na = as_mask(labels.is_null())
        among_numbers = spelt.mostly_numbers and spelt.numbers.any()
        marks = set(MISSING_AMONG_NUMBERS if among_numbers else MISSING_MARKS)
        if _one_of(labels, ["+", "++"]).any():
            marks -= {"-", "--"}
        if self.grid.quotes_only_text and not among_numbers:
            marks.remove("NA")  # R writes Namibia as "NA", and missing as NA
            if _one_of(labels, {"NA"} - set(self.options.missing)).any():
                self.grid.notes.append(f'Kept the quoted "NA" in {name!r} as a label.')
        marks = (marks | set(self.options.missing)) - set(self.options.keep)
        return _one_of(labels, marks) | (bare_na & ("NA" not in self.options.keep))

    def _count_missing(
        self, name: str, cells: Cells, labels: pa.Array, missing: np.ndarray
    ) -> None:
        if missing.any():
            rows = np.bincount(cells.codes, minlength=len(labels))[missing].tolist()
            counts: Counter[str] = Counter()
            for mark, count in zip(labels.filter(missing).to_pylist(), rows, strict=True):
                counts[mark] += count
            self.missing[name] = dict(counts)

    def _standard(self, name: str, cells: Cells, spelt: _Spellings, commas: bool) -> pa.Array:
        """Settle what `1,234` and `1.234` mean in this column. Thousands are never just assumed."""
        decimal = self.options.decimal
        in_doubt = commas or decimal == "," or self.grid.separator == ";"
        point = _matching(spelt.labels, DOUBTFUL_POINT, spelt.plain & in_doubt)
        doubtful = point | spelt.doubtful_comma
        if decimal is None and doubtful.any():
            decimal_points = np.any(spelt.plain & ~point & spelt.containing("."))
            if np.any(spelt.grouped_point & spelt.containing(",")) and not spelt.comma.any():
                decimal = "."
            elif np.any(spelt.grouped_comma & spelt.containing(".")) and not decimal_points:
                decimal = ","
            elif not spelt.doubtful_comma.any() and (
                decimal_points or self._points_elsewhere(commas)
            ):
                decimal = "."
            elif not point.any() and commas and not decimal_points:
                decimal = ","
            else:
                row = int(doubtful[cells.codes].argmax())
                text = cells.text(row)
                readings = text.replace(",", "").replace(".", ""), text.replace(",", ".")
                raise InputError(
                    f"{text!r} in column {name!r}, row {self.grid.rows[row]}, is ambiguous: it "
                    f"could be {readings[0]} or {readings[1]}. Say which mark separates decimals: "
                    f"{how_to_set('decimal', '.')} or {how_to_set('decimal', ',')}."
                )
        return spelt.standard(point, decimal or ".")

    def _points_elsewhere(self, commas: bool) -> bool:
        clear = r"[+-]?(?:\d+\.(?:\d\d?|\d{4,})|0\.\d+)"
        return not commas and any(_matching(c.labels, clear).any() for c in self.grid.columns)

    def _as_booleans_or_dates(self, labels: pa.Array) -> Any:
        present = labels.drop_null()
        if not len(present) or self.typed:
            return None
        if _matching(present, "(?i:true|false)").all():
            truth = pd.array(pc.equal(pc.utf8_lower(labels), "true").to_pylist(), "boolean")
            return truth if labels.null_count else truth.to_numpy(bool)
        formats = [self.options.dates] if self.options.dates else []
        for pattern, candidates in ((_ISO_DATE, ("ISO8601",)), *_DATE_FORMATS):
            if _matching(present[:20], pattern).all():
                formats = formats if formats and len(candidates) > 1 else [*formats, *candidates]
        readings = [
            pd.to_datetime(labels.to_pandas(), format=one, errors="coerce", utc=True).array
            for one in formats
        ]
        fitting = [dates for dates in readings if dates.isna().sum() == labels.null_count]
        settled = len(fitting) == 1 or (fitting and self.options.dates)
        return fitting[0].tz_localize(None) if settled else None

    def _as_labels(self, name: str, cells: Cells) -> Any:
        labels = cells.labels
        spellings = labels.drop_null().unique().to_pylist() if self.options.case else []
        if pair := case_variants(spellings):
            if self.options.case == "keep":  # categories count as deliberate
                order = sorted(spellings, key=lambda label: (label.casefold(), label.swapcase()))
                return pd.Categorical(labels.take(cells.codes).to_pandas(), order)
            texts = labels.fill_null("").to_pylist()
            commonest: dict[str, str | None] = {}
            for position in np.argsort(-np.bincount(cells.codes), kind="stable"):
                commonest.setdefault(loose_spelling(texts[position]), texts[position] or None)
            labels = pa.array([commonest[loose_spelling(text)] for text in texts], pa.string())
            self.grid.notes.append(
                f"In {name!r}, merged spellings like {pair[0]!r} and {pair[1]!r}."
            )
        return pd.array(labels.take(cells.codes), "str")


def _as_numbers(labels: pa.Array, values: np.ndarray) -> np.ndarray | None:
    """The labels' numbers, unless ids would lose something: 007, or 1.1 beside 1.10."""
    if _matching(labels, "0[0-9]+", values == np.rint(values)).any():
        return None
    if np.all(values == np.rint(values)) and _matching(labels, "-?[0-9]{1,18}").all():
        return labels.cast(pa.int64()).to_numpy()
    if np.signbit(values[np.isfinite(values)]).any():  # no id is negative
        return values
    if _matching(labels, "[0-9]+", values >= 2**53).any():
        return None
    ordered = np.sort(values[~np.isnan(values)])
    repeats = np.count_nonzero(ordered[1:] == ordered[:-1])
    return (
        None if repeats and len(ordered) - repeats < pc.count_distinct(labels).as_py() else values
    )
