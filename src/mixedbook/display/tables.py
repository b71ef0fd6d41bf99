"""Numbered tables: from a data frame to formatted cells and a CSV export."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from mixedbook.display import formats as fmt
from mixedbook.display.output import checked_name, emit
from mixedbook.display.templates import Text, as_text, fill, printable, scope

Format = str | Callable[[Any], Any]

# The columns of the package's own results.
_HEADERS = {
    "aic": "AIC",
    "bic": "BIC",
    "llf": "Log-likelihood",
    "p_value": "p",
    "sd": "SD",
    "se": "SE",
} | {
    name: name.capitalize()
    for name in "estimate group lower model reference statistic term upper variance".split()  # noqa: SIM905
}
_FORMATS = {"p_value": "p", "p": "p", "llf": ".2f", "aic": ".1f", "bic": ".1f"}
_ON_ONE_SCALE = ("estimate", "lower", "upper")


def table(
    name: str,
    frame: pd.DataFrame | pd.Series,
    caption: str | Text,
    /,
    *,
    formats: Mapping[Any, Format] | Format | None = None,
    headers: Mapping[Any, str | Text] | None = None,
    note: str | Text = "",
    max_rows: int = 60,
    **values: Any,
) -> None:
    """Show a numbered table, `@tbl-name`.

    The index is shown unless it is unnamed integers. `formats` maps a column to a format spec,
    "p" or a function; `headers` maps one to Markdown. `headers={}` keeps every name as it is.
    """
    names = scope(values)
    frame, n_stubs = _with_index_as_columns(pd.DataFrame(frame))
    shown = frame.head(max_rows)
    if not isinstance(formats, Mapping):
        formats = dict.fromkeys(frame.columns[n_stubs:], formats) if formats else {}
    specs = _default_formats(shown) | dict(formats)
    labels: dict[Any, str | Text] = {} if headers == {} else dict(_HEADERS)
    labels |= {key: fill(header, names) for key, header in (headers or {}).items()}
    columns: list[dict[str, Any]] = [
        {
            "header": labels.get(key) or _cell(key, ""),
            "numeric": position >= n_stubs and _is_numeric(column),
            "cells": _cells(column, specs.get(key)),
        }
        for position, (key, column) in enumerate(shown.items())
    ]
    title, footnote = fill(caption, names), fill(note, names)
    if len(frame) > max_rows:
        footnote += Text((f" The first {max_rows} of {len(frame):,} rows.",))
    heading = Text((f"**Table *{checked_name(name)}*.** ",)) + title
    markdown = "\n\n".join(
        [heading._repr_markdown_(), _markdown(columns), footnote._repr_markdown_()]
    )
    rows = zip(*([column["header"], *column["cells"]] for column in columns), strict=True)
    emit(
        "table",
        heading,
        {"text/markdown": markdown, "text/plain": "\n".join("\t".join(map(str, r)) for r in rows)},
        name=name,
        caption=title,
        note=footnote if str(footnote) else "",
        columns=columns,
        stubs=max(n_stubs, 1),
        csv=_csv(frame),
    )


def _with_index_as_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    if isinstance(frame.columns, pd.MultiIndex):
        flat = [": ".join(str(part) for part in key if part != "") for key in frame.columns]
        frame = frame.set_axis(flat, axis="columns")
    index = frame.index
    if index.name is None and pd.api.types.is_integer_dtype(index):
        return frame, 0
    labels = ["" if name is None else name for name in index.names]
    return frame.reset_index(names=labels, allow_duplicates=True), index.nlevels


def _is_numeric(column: pd.Series) -> bool:
    """Numbers, or strings that were formatted from numbers, are set flush right."""
    cells = [str(cell) for cell in column.dropna() if str(cell) not in ("", fmt.MISSING)]
    return all(re.fullmatch(r"[(<>+−-]?\s?(\.?\d|∞|inf)(to|[^a-df-zA-Z])*", c) for c in cells)


def _default_formats(frame: pd.DataFrame) -> dict[Any, Format]:
    ends = [key for key in _ON_ONE_SCALE if key in frame]
    sizes = list(filter(fmt.is_number, frame[ends].to_numpy().ravel()))
    if sizes and "se" in frame:
        # The standard errors say how many decimals mean anything; an end near zero does not.
        sizes = [max(map(abs, sizes)), *filter(fmt.is_number, frame[["se"]].to_numpy().ravel())]
        ends.append("se")
    return {**_FORMATS, **dict.fromkeys(ends, fmt.shared_spec(sizes))}


def _cells(column: pd.Series, spec: Format | None) -> list[str | Text]:
    values = column.tolist()
    if callable(spec):
        return [_cell(spec(value), "") for value in values]
    if spec is None:
        numbers = list(filter(fmt.is_number, values))
        # An object column mixes quantities, such as a count and a mean.
        spec = "" if column.dtype == object else fmt.shared_spec(numbers)
    return [_cell(value, spec) for value in values]


def _cell(value: Any, spec: str) -> str | Text:
    if isinstance(value, Text):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return fmt.MISSING
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    return printable(str(as_text(value, spec)))


def _markdown(columns: list[dict[str, Any]]) -> str:
    def row(cells: Any) -> str:
        marked = (as_text(cell)._repr_markdown_().replace("\n", " ") for cell in cells)
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in marked) + " |"

    rule = "|" + "|".join("--:" if column["numeric"] else ":--" for column in columns) + "|"
    body = zip(*(column["cells"] for column in columns), strict=True)
    return "\n".join([row(column["header"] for column in columns), rule, *map(row, body)])


def _csv(frame: pd.DataFrame) -> str:
    return frame.map(_inert).rename(columns=_inert).to_csv(index=False, lineterminator="\r\n")


def _inert(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula; an apostrophe keeps it text."""
    if not isinstance(value, str | Text):
        return value
    plain = str(value)
    is_formula = re.match(r"\s*[=+@-]|[\t\r]", plain) and not re.fullmatch(r"[+-]\d*\.?\d+", plain)
    return f"'{plain}" if is_formula else plain
