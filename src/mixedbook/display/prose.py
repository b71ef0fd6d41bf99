"""Computed paragraphs, equations and call-outs."""

from typing import Any

from mixedbook.display.output import checked_name, emit
from mixedbook.display.templates import Text, fill, scope
from mixedbook.errors import unknown_name

_TONES = ("note", "practice", "warning", "finding")


def prose(template: str | Text, /, **values: Any) -> None:
    """Show Markdown. `{{name}}` and `{{name:.2f}}` insert a keyword or a variable, as text."""
    body = fill(template, scope(values))
    emit("prose", body, text=body)


def equation(name: str, tex: str | Text, /, **values: Any) -> None:
    """Show a numbered equation, `@eq-name`. Values that are not numbers are set upright."""
    body = Text(("$$",)) + fill(tex, scope(values)) + Text(("$$",))
    emit("equation", body, name=checked_name(name), text=body)


def callout(
    title: str | Text, template: str | Text, /, *, tone: str = "note", **values: Any
) -> None:
    """Show a box. `tone` is "note", "practice" or "warning"."""
    if tone not in _TONES:
        raise unknown_name("tone", tone, _TONES)
    names = scope(values)
    heading, body = fill(title, names), fill(template, names)
    quoted = f"**{heading._repr_markdown_()}**\n\n{body._repr_markdown_()}".replace("\n", "\n> ")
    emit("callout", body, {"text/markdown": f"> {quoted}"}, tone=tone, title=heading, text=body)


def finding(template: str | Text, /, **values: Any) -> None:
    """Show the chapter's main finding in a box, and repeat it on the front page."""
    callout("Main finding", fill(template, scope(values)), tone="finding")


def page_break() -> None:
    """Start a new page in the PDF, and when the HTML is printed."""
    emit("page_break")


def compact(*, landscape: bool = False) -> None:
    """Set this whole chapter as a reference card: small type, narrow margins, no code."""
    emit("compact", landscape=landscape)
