"""CSV and its relatives to a grid of text."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import csv as arrow_csv

from mixedbook.data.cells import how_to_set
from mixedbook.data.grid import TOP_ROWS, Cells, Grid, find_header, has_numbers, table_below
from mixedbook.data.options import Options
from mixedbook.errors import InputError

_TOP_CHARACTERS = 2_000_000


def read_delimited(path: Path, options: Options) -> Grid:
    with pa.input_stream(str(path)) as stream:  # unpacks .gz and .bz2
        text, notes = _decode(stream.read(), options.encoding)
    separator = options.separator or _find_separator(text, path, options)
    if separator == " ":
        text = re.sub(r'("[^"]*")|(?m:^ +| +(?=\r?$))|( ) +', r"\1\2", text)
    top, ends = _top_rows(text, separator, options)
    position = find_header(top, options)
    header, body = top[position], text[ends[position] :]
    below = [row for row in top[position + 1 :] if any(row)]
    if body.startswith('"') and all(len(row) == len(header) + 1 and row[-1] for row in below):
        header = ["", *header]  # R's write.table gives its row names no heading
    columns, short = _read_body(body, separator, header, below, position + 2)
    grid = table_below(header, columns, position + 1, options)
    if padded := grid.rows[np.isin(grid.rows, short)].tolist():
        notes.append(
            f"Row {padded[0]}{f' and {len(padded) - 1:,} more' * (len(padded) > 1)} had fewer "
            "cells than there are columns; the last columns were read as missing."
        )
    grid.separator, grid.notes = separator, notes + grid.notes
    sample = body[:10_000].splitlines()[:TOP_ROWS]
    bare_number = re.compile(f"(?:^|{re.escape(separator)})-?[0-9]").search
    grid.quotes_only_text = all('"' in line and bare_number(line) for line in sample[:-1] if line)
    return grid


def _decode(content: bytes, encoding: str | None) -> tuple[str, list[str]]:
    if not content.strip():
        raise InputError("the file is empty.")
    advice = f"Name its encoding, as with {how_to_set('encoding', 'cp1251')}."
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff"), []
        except (LookupError, UnicodeError) as error:
            raise InputError(f"it cannot be read as {encoding} ({error}). {advice}") from None
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text, found = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text:
        raise InputError(f"it is not plain text. Does its extension match its format? {advice}")
    if found.startswith("utf") and not decoded.contains_replacement_characters:
        return text, []
    # Western languages have no such runs; Cyrillic, Greek or Chinese read as Western do.
    if found != "windows-1252" or re.search("[\xa1-\xff]{4}", text):
        raise InputError(f"it is in neither UTF-8 nor the Western Windows encoding. {advice}")
    return text, ["The text was read as Windows-1252, since it is not UTF-8."]


def _top_rows(text: str, separator: str, options: Options) -> tuple[list[list[str]], list[int]]:
    """The first rows, and where in the text each ends."""
    lines = io.StringIO(text[:_TOP_CHARACTERS], newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows, ends = [], []
    try:
        for row in islice(reader, TOP_ROWS + (options.header or 0)):
            rows.append(row)
            ends.append(lines.tell())
    except csv.Error:  # a quote that never closes: reading the body names its row
        pass
    return rows, ends


def _find_separator(text: str, path: Path, options: Options) -> str:
    """The first separator that splits most rows and leaves a header of words."""
    splitting = []
    for separator in "\t;,|" + " " * (".csv" not in path.name.lower()):
        top, _ = _top_rows(text, separator, options)
        rows = [row for row in top[(options.header or 1) - 1 :] if any(map(str.strip, row))][-50:]
        split = sum(len(row) > 1 for row in rows)
        if 2 * split > len(rows) or split > 3 and len(rows) < 50:
            header = top[find_header(top, options)]
            if len(header) > 1 and not has_numbers(header):
                return separator
            splitting.append((split, separator))
    return max(splitting, key=lambda pair: pair[0])[1] if splitting else ","


def _read_body(
    body: str, separator: str, header: list[str], top: list[list[str]], first_row: int
) -> tuple[list[Cells], list[int]]:
    """The columns under the header, and the numbers of the rows that were too short."""
    widths = [len(row) for row in top] or [0]
    usual = max(set(widths), key=widths.count)
    trailing = all(not "".join(row[len(header) :]).strip() for row in top)
    width = max(usual, len(header)) if trailing else len(header)
    names = [str(position) for position in range(width)]
    ragged: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    if re.search(f'(?:^|{re.escape(separator)}) +"[^"]', body[:10_000]):
        body = re.sub(f'("(?:[^"]|"")*")|(?<![^{re.escape(separator)}\r\n]) +(?=")', r"\1", body)
    content = (body or "\n").encode()
    table = arrow_csv.read_csv(
        pa.py_buffer(content),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=["NA"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    count = len(table) + len(ragged)
    if b'"' in content and (count < content.count(b"\n") or content.count(b'"') % 2):
        _check_quotes(body, separator, first_row)
    short = []
    if ragged:
        rows = []
        for position, cells in zip(
            ragged, csv.reader(ragged.values(), delimiter=separator), strict=True
        ):
            if "".join(cells[len(header) :]).strip():
                raise InputError(
                    f"row {first_row + position} has {len(cells)} cells, but there are "
                    f"{len(header)} column names. Put quotes around any cell that holds "
                    f"{separator!r}, or set {how_to_set('separator', ';')} or "
                    f"{how_to_set('header', '2')}."
                )
            short += [first_row + position] * (len(cells) < len(header))
            rows.append([None if cell == "NA" else cell for cell in cells] + [""] * width)
        extra = pa.table([[row[k] for row in rows] for k in range(width)], schema=table.schema)
        positions = np.r_[np.delete(np.arange(count), list(ragged)), list(ragged)]
        table = pa.concat_tables([table, extra]).take(np.argsort(positions))
    return [Cells.of(column) for column in table.columns], short


def _check_quotes(body: str, separator: str, first_row: int) -> None:
    """Arrow lets a quote that never closes swallow the rows after it."""
    row = first_row
    try:
        for _ in csv.reader(io.StringIO(body, newline=""), delimiter=separator, strict=True):
            row += 1
    except csv.Error:
        raise InputError(f'row {row} has a quotation mark (") that is not closed.') from None
