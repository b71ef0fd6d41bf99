"""A user's file to a data frame that records how it was read."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mixedbook.data.cells import RECORD, is_number, sampled_rows
from mixedbook.data.grid import Cells, Grid, clean_name, distinct_names
from mixedbook.data.options import Options, read_options
from mixedbook.data.totals import without_totals
from mixedbook.data.typed import TYPED_SUFFIXES, read_typed
from mixedbook.data.values import Converter
from mixedbook.errors import InputError, unknown_name

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNSUPPORTED = (".rds", ".rda", ".rdata", ".json", ".jsonl", ".pkl", ".zip", ".pdf", ".numbers")


def existing_file(path: str | PathLike[str]) -> Path:
    file = Path(path).expanduser()
    if file.is_dir():
        raise InputError(f"{str(path)!r} is a folder, not a file of data.")
    if not file.exists():
        nearby = [other.name for other in file.parent.glob("*.*")]
        nearest = re.search("Did you mean.*", str(unknown_name("file", file.name, nearby)))
        raise InputError(f"There is no file {str(path)!r}." + (f" {nearest[0]}" if nearest else ""))
    return file


def read_table(
    path: str | PathLike[str], sheet: str | int | None = None, **options: Any
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, Stata, SPSS or SAS file as people save it.

    What is ambiguous is refused, with the option that settles it:

    sheet       a sheet's name, or its position from 1
    header      the row with the column names, from 1
    separator   one character, "tab" or "space"
    decimal     "." or ",": what the mark in 1,234 or 1.234 means
    encoding    as Python names it, such as "cp1251"
    missing     further marks of a missing value, such as -99
    keep        marks to keep as labels, such as "NA"
    case        "merge" or "keep" labels that differ only in capitals
    duplicates  "number" columns that share a name
    dates       a format, such as "%d/%m/%Y"
    values      "codes" for the numbers behind Stata's and SPSS's value labels
    totals      "skip" or "keep" rows that sum or average others

    `reading_notes` says what was done.
    """
    settings = read_options({"sheet": sheet, **options})
    if not isinstance(path, str | PathLike):
        raise InputError(f"The path must be text, not {type(path).__name__}.")
    file = existing_file(path)
    try:
        grid, typed = _read_grid(file, settings)
        converter = Converter(grid, settings, typed=typed is not None)
        columns = converter.columns()
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # each reader has its own errors for a damaged file
        raise InputError(f"{file.name} cannot be read: {error}") from error
    frame = pd.DataFrame(columns, copy=True) if typed is None else typed
    if typed is not None:
        codes = [float(mark) for mark in settings.missing if is_number(mark)]
        for name in frame:
            if name in columns:
                frame[name] = columns[name]
            elif codes and (marked := frame[name].isin(codes)).any():
                counts = frame[name][marked].value_counts()
                converter.missing[name] = {f"{code:g}": int(n) for code, n in counts.items() if n}
                frame[name] = frame[name].mask(marked)
    starts = np.flatnonzero(np.diff(grid.rows, prepend=-1) != 1)
    sample = frame.iloc[sampled_rows(len(frame))]
    varied = max(frame, key=lambda name: len(set(map(str, sample[name]))))
    frame.attrs = {
        RECORD: {
            "file": file.name,
            "rows": len(frame),
            "notes": grid.notes,
            "keep": list(settings.keep),
            "missing": converter.missing,
            "numbers_kept_as_text": converter.numbers_kept_as_text,
            # Single strings, as pandas copies `attrs` deeply at every step.
            "sample": [varied, "\0".join(map(str, sample[varied]))],
            "row_runs": " ".join(f"{start}:{grid.rows[start]}" for start in starts),
        }
    }
    return frame


def _read_grid(file: Path, options: Options) -> tuple[Grid, pd.DataFrame | None]:
    """The columns of text, and the whole table if the file has types."""
    suffix = file.suffix.lower()
    if options.sheet is not None and suffix not in _WORKBOOKS:
        raise InputError("only a workbook has sheets.")
    if suffix in _UNSUPPORTED:
        raise InputError("this format is not read. Save the table as CSV, Excel or Parquet.")
    if suffix in TYPED_SUFFIXES:
        frame, notes = read_typed(file, options)
        if frame.empty:
            raise InputError("the file has no rows.")
        frame.columns = distinct_names([clean_name(name) for name in frame.columns], options)
        names = [name for name in frame if pd.api.types.infer_dtype(frame[name]) == "string"]
        texts = [pa.array(frame[name], pa.string(), from_pandas=True) for name in names]
        cells = [Cells.of(text.fill_null("")) for text in texts]
        return Grid(names, cells, np.arange(len(frame)) + 1, notes=notes), frame
    if suffix in _WORKBOOKS:
        from mixedbook.data.workbook import read_workbook as read
    else:
        from mixedbook.data.delimited import read_delimited as read
    grid = read(file, options)
    grid.names = distinct_names(grid.names, options)
    return without_totals(grid, options.totals), None


def reading_notes(frame: pd.DataFrame) -> list[str]:
    """What `read_table` did to get this frame, in sentences; none for any other frame."""
    record = getattr(frame, "attrs", {}).get(RECORD)
    if not record:
        return []
    notes = list(record["notes"])
    for name, marks in record["missing"].items():
        counts = [f"{count:,} {repr(mark) if mark else 'empty'}" for mark, count in marks.items()]
        notes.append(f"Counted as missing in {name!r}: {', '.join(counts)}.")
    for name in record["numbers_kept_as_text"]:
        notes.append(
            f"Kept {name!r} as written, so that ids such as 007 or 1.10 stay themselves; "
            "as a response or predictor it counts as numbers."
        )
    return notes
