"""What the text of a cell means, and where the cell is: shared by files and data frames."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

# The key of `frame.attrs` under which `read_table` records what it did.
RECORD = "reading"

# Written for both Python's and Arrow's regular expressions.
NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[Ii]nf(?:inity)?)"
is_number = re.compile(NUMBER).fullmatch

# Missing in any column of a file.
MISSING_MARKS = frozenset(
    {"", "NA", "N/A", "n/a", "N.A.", "n.a.", "NaN", "nan", "NULL", "<NA>", "NaT", ".", "?", "\\N"}
    | {"#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "-", "--", "–", "—"}
)
# Among labels these may be sodium or a genotype; among numbers they can only mean missing.
MISSING_AMONG_NUMBERS = MISSING_MARKS | {
    spelling
    for word in ("na", "n/a", "nan", "null", "missing", "..")
    for spelling in (word, word.upper(), word.title())
}


def label_of(value: Any) -> str:
    """A level as people write it: 2, not 2.0; a date without its midnight."""
    if type(value) is str:
        return value
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else repr(float(value))
    return str(value).removesuffix(" 00:00:00") if hasattr(value, "hour") else str(value)


def loose_spelling(label: str) -> str:
    """A label without the differences that typing makes: capitals, spaces, a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())


def case_variants(labels: Iterable[str]) -> tuple[str, str] | None:
    """The first two labels that are spelt loosely alike."""
    seen: dict[str, str] = {}
    for label in labels:
        if (first := seen.setdefault(loose_spelling(label), label)) != label:
            return first, label
    return None


def file_row(record: dict[str, Any], position: int) -> int:
    """The row number, as a spreadsheet shows it, of the table's row at `position`."""
    runs = [tuple(map(int, run.split(":"))) for run in record["row_runs"].split()]
    start, row = runs[bisect_right(runs, position, key=lambda run: run[0]) - 1]
    return row + position - start


def sampled_rows(count: int) -> range:
    """The rows whose values are recorded, to tell later whether the index is still the file's."""
    return range(0, count, count // 64 + 1)


def how_to_set(option: str, value: str) -> str:
    """A reading option, spelt for Python and for a path on the command line."""
    return f"{option}={value!r} (after a path: ?{option}={value})"
