"""A table too wide for the page becomes several panels, each with the leading columns."""

import re
from typing import Any

from mixedbook.report.blocks import Block, as_text

Column = dict[str, Any]

# In characters of table type.
_PAGE = 102
_GUTTER = 2.5
_WRAPPED_TEXT = 16


def panels(table: Block) -> list[list[Column]]:
    stubs, rest = table["columns"][: table["stubs"]], table["columns"][table["stubs"] :]
    room = max(_PAGE - sum(map(_width, stubs)), _PAGE / 3)
    needed = len(_fill(rest, room))
    # Of the ways to use that many panels, take the most even.
    for limit in range(1, int(room)):
        if len(groups := _fill(rest, limit)) == needed:
            return [stubs + group for group in groups]
    return [stubs + group for group in _fill(rest, room)]


def _fill(columns: list[Column], room: float) -> list[list[Column]]:
    groups: list[list[Column]] = [[]]
    for column in columns:
        if groups[-1] and sum(map(_width, [*groups[-1], column])) > room:
            groups.append([])
        groups[-1].append(column)
    return groups


def _width(column: Column) -> float:
    """The least width at which the column still reads well."""
    if "width" not in column:
        longest = max((len(_as_printed(cell)) for cell in column["cells"]), default=0)
        header = max(map(len, _as_printed(column["header"]).split()), default=0)
        body = longest if column["numeric"] else min(longest, _WRAPPED_TEXT)
        column["width"] = max(body, min(header, _WRAPPED_TEXT)) + _GUTTER
    return float(column["width"])


def _as_printed(cell: Any) -> str:
    """Of about the printed length: a TeX command is one sign, and other markup none."""
    return "".join(
        part if position % 2 else re.sub(r"[${}_^*`]", "", re.sub(r"\\[a-zA-Z]+", "x", part))
        for position, part in enumerate(as_text(cell).parts)
    )
