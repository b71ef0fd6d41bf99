"""A file's cells as text, and where in them the table is."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixedbook.data.cells import MISSING_AMONG_NUMBERS, how_to_set, is_number
from mixedbook.data.options import Options
from mixedbook.errors import InputError

TOP_ROWS = 200  # how far down the header is looked for
_INVISIBLE = "[\ufeff\u200b\u200e\u200f\x1a]"


@dataclass(frozen=True)
class Cells:
    """A column as its distinct texts, trimmed, and each row's position among them."""

    labels: pa.Array
    codes: np.ndarray

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> "Cells":
        """Nulls, which stand for a bare NA, stay null."""
        whole = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
        raw = whole.combine_chunks().cast(pa.string()).dictionary_encode(null_encoding="encode")
        labels = raw.dictionary
        if pc.any(pc.invert(pc.string_is_ascii(labels))).as_py():
            labels = pc.utf8_normalize(pc.replace_substring_regex(labels, _INVISIBLE, ""), "NFC")
            labels = pc.replace_substring_regex(labels, "[\xa0\u202f\u2009]", " ")
        return cls(pc.utf8_trim_whitespace(labels), raw.indices.to_numpy())

    def rows_equal(self, text: str) -> np.ndarray:
        return as_mask(pc.equal(self.labels, text))[self.codes]

    def text(self, row: int) -> str:
        label = self.labels[self.codes[row]].as_py()
        return "NA" if label is None else label

    def take(self, keep: np.ndarray) -> "Cells":
        codes = self.codes[keep]
        used = np.bincount(codes, minlength=len(self.labels)) > 0
        return Cells(self.labels.filter(used), (np.cumsum(used) - 1)[codes])


def as_mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


@dataclass
class Grid:
    names: list[str]
    columns: list[Cells]
    rows: np.ndarray  # the number that a spreadsheet shows beside each row
    separator: str = ""
    quotes_only_text: bool = False
    notes: list[str] = field(default_factory=list)


def has_numbers(row: list[str]) -> bool:
    return any(is_number(word.strip()) for cell in row for word in re.split("[,;\t|]", cell))


def find_header(top: list[list[str]], options: Options) -> int:
    """The position of the first row that spans the table; titles above it are narrower."""
    if options.header:
        if options.header > len(top) or not any(map(str.strip, top[options.header - 1])):
            raise InputError(f"row {options.header}, given as the header, is empty.")
        return options.header - 1
    spans = {
        position: span
        for position, row in enumerate(top)
        if (span := {column for column, cell in enumerate(row) if cell.strip()})
    }
    if not spans:
        raise InputError("the file is empty.")
    wide = {position: span for position, span in spans.items() if len(span) > 1}
    spans = wide if len(wide) > 1 else spans
    counts = Counter(column for span in spans.values() for column in span)
    usual = sorted(column for column, count in counts.items() if 2 * count > len(spans))
    order = [p for p in spans if not top[p][0].startswith("# ")] or list(spans)
    # The first column may have no name: it holds the row names of R or pandas.
    found = next((p for p in order if spans[p].issuperset(usual[1:])), order[0])
    before = [p for p in order if p < found and 2 * len(spans[p]) > len(usual)]
    if before and has_numbers(top[found]) and not has_numbers(top[before[-1]]):
        return before[-1]  # a header with gaps
    after = order[order.index(found) + 1 :]
    if after and not has_numbers(top[after[0]]) and len(spans[after[0]]) >= len(usual):
        set_apart = after[0] > found + 1 or has_numbers(top[found])
        is_data = any(cell.strip() in MISSING_AMONG_NUMBERS - {""} for cell in top[after[0]])
        if set_apart and not is_data and any(has_numbers(top[p]) for p in after[1:2]):
            return after[0]  # the first was a title as wide as the table
    return found


def table_below(header: list[str], columns: list[Cells], header_row: int, options: Options) -> Grid:
    """The named columns, without empty rows, repeated headers, and notes at the foot."""
    header = [clean_name(name) for name in header] + [""] * (len(columns) - len(header))
    if not options.header and all(is_number(name.replace(",", ".")) for name in header if name):
        raise InputError(
            f"row {header_row} holds numbers, not column names. Add a row of names, or say which "
            f"row has them with {how_to_set('header', '1')}."
        )
    notes = [f"Skipped {_rows(header_row - 1)} above the column names."] * (header_row > 1)
    filled = np.zeros(len(columns[0].codes), np.int32)
    repeated = np.ones(len(filled), bool)
    named = []
    for position, (name, cells) in enumerate(zip(header, columns, strict=True), 1):
        present = ~cells.rows_equal("")
        if name or present.any():
            filled += present
            repeated &= cells.rows_equal(name) if repeated.any() else False
            named.append((name or f"column_{position}", cells))
    names, columns = [name for name, _ in named], [cells for _, cells in named]
    keep = (filled > 0) & ~repeated
    if _is_units_row(columns):
        keep[0] = False
        notes.append(f"Skipped row {header_row + 1}, which holds units or descriptions.")
    if repeated.any():
        notes.append(f"Skipped {_rows(repeated.sum())} that repeated the column names.")
    for row in np.flatnonzero(keep)[:0:-1][:TOP_ROWS]:
        if not (text := _footer(columns, row, filled)):
            break
        keep[row] = False
        notes.append(f"Skipped row {header_row + 1 + row}, a note: {text[:40]!r}.")
    if not keep.any():
        raise InputError(f"there are no data below the column names in row {header_row}.")
    if empty := np.sum(filled[: np.flatnonzero(keep)[-1]] == 0):
        notes.append(f"Skipped {_rows(empty)} with nothing in any cell.")
    columns = columns if keep.all() else [cells.take(keep) for cells in columns]
    return Grid(names, columns, header_row + 1 + np.flatnonzero(keep), notes=notes)


def _is_units_row(columns: list[Cells]) -> bool:
    """Whether the first row has words, and no number, above columns of numbers."""
    if len(columns[0].codes) < 3 or has_numbers(first := [cells.text(0) for cells in columns]):
        return False
    above_numbers = [has_numbers([cells.text(1), cells.text(2)]) for cells in columns]
    words = {text for text, above in zip(first, above_numbers, strict=True) if above}
    labels = {text for text, above in zip(first, above_numbers, strict=True) if not above}
    words -= MISSING_AMONG_NUMBERS
    if not words or any(word[0] in "<>" for word in words):
        return False
    return len(words) > 1 or labels == {""} or any(word[-1] in ")]" for word in words)


def _footer(columns: list[Cells], row: int, filled: np.ndarray) -> str | None:
    """The text that marks the last row as a note, if it is one."""
    cells = next(cells for cells in columns if cells.text(row))
    text = cells.text(row)
    if len(columns) < 2 or is_number(text) or np.sum(cells.codes == cells.codes[row]) > 1:
        return None
    is_note = filled[row] == 1 and (not re.fullmatch(r"\w\S*", text) or filled[row - 1] == 0)
    return text if is_note else None


def _rows(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}"


def clean_name(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", re.sub(_INVISIBLE, "", str(name))).split())


def distinct_names(names: list[str], options: Options) -> list[str]:
    counts = Counter(names)
    twice = next((name for name in names if counts[name] > 1), None)
    if twice is None:
        return names
    if not options.duplicates:
        first, second, *_ = (i for i, name in enumerate(names, 1) if name == twice)
        raise InputError(
            f"columns {first} and {second} are both named {twice!r}. Rename one, or have the "
            f"duplicate read as '{twice}.2' with {how_to_set('duplicates', 'number')}."
        )
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name}.{seen[name]}" in counts:
            seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name}.{seen[name]}")
    return numbered
