"""What a notebook calls to write itself into the report: `from mixedbook import book`.

Importing it gives the notebook the report's plot style, and warnings without file paths.
"""

import warnings
from typing import Any

import matplotlib

from mixedbook.display.figures import figure
from mixedbook.display.formats import count, interval, number, p_value
from mixedbook.display.prose import callout, compact, equation, finding, page_break, prose
from mixedbook.display.records import departure, record, reference
from mixedbook.display.style import RC, colour, subplots
from mixedbook.display.tables import table
from mixedbook.display.templates import Text, join, text

__all__ = [
    "Data",
    "Text",
    "callout",
    "colour",
    "compact",
    "count",
    "departure",
    "equation",
    "figure",
    "finding",
    "interval",
    "join",
    "number",
    "p_value",
    "page_break",
    "prose",
    "record",
    "reference",
    "subplots",
    "table",
    "text",
]

# Marks an input in the parameters cell: a bundled name, a path, or {"path": ..., reader options}.
Data = str | dict[str, Any]


def _without_path(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> str:
    return f"{category.__name__}: {message}\n"


matplotlib.rcParams.update(RC)
warnings.formatwarning = _without_path  # type: ignore[assignment]
