"""The one channel from a running notebook to the report.

Every `book` call shows one output with two faces: a JSON block, which the report typesets, and
ordinary MIME types, which Jupyter shows.
"""

import re
from typing import Any

from mixedbook.display.templates import Text

MIME_TYPE = "application/vnd.mixedbook+json"


def emit(
    kind: str, shown: Text | None = None, mime: dict[str, str] | None = None, /, **fields: Any
) -> None:
    from IPython.display import display

    bundle = {MIME_TYPE: block(kind, **fields), "text/plain": str(shown or "")}
    if shown:
        bundle["text/markdown"] = shown._repr_markdown_()
    display(bundle | (mime or {}), raw=True)


def block(kind: str, **fields: Any) -> dict[str, Any]:
    """A block as JSON holds it. A `Text` becomes {"parts": [...]}; a string is plain text."""
    return {"kind": kind} | _encode(fields)


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[a-z0-9]+([_-][a-z0-9]+)*", name):
        raise ValueError(f"A name is lower-case words joined by hyphens, not {name!r:.60}")
    return name


def _encode(value: Any) -> Any:
    if isinstance(value, Text):
        return {"parts": list(value.parts)}
    if isinstance(value, dict):
        return {key: _encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    return value
