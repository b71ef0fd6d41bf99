"""Markdown written by an author, with values in it that are never read as markup."""

import re
import sys
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from string import Formatter
from textwrap import dedent
from typing import Any

from mixedbook.display.formats import SUPERSCRIPTS, is_number, number

REFERENCE = re.compile(
    r"(?<![\w@])@(?:(?P<chapter>\w+):)?(?P<kind>fig|tbl|eq|sec|ch)-(?P<name>\w(?:[\w-]*\w)?)"
)
KINDS = {"fig": "Figure", "tbl": "Table", "eq": "Equation", "sec": "Section", "ch": "Chapter"}
# Stands for value number n while the Markdown around it is parsed.
SLOT = re.compile("\ue000(\\d+)\ue001")

_FIELD = re.compile(r"\{\{([^\W\d](?:[\w.]|\[[^\]]*\])*)(?::([^{}]*))?\}\}")
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ue000-\ue002\ufffe\uffff]")
_NUMBER = re.compile(rf"([+−-]?\d[\d,]*\.?\d*)(?:\s×\s10([{SUPERSCRIPTS}]+))?")
_CODE_OR_MATHS = re.compile(r"(```.*?```|`[^`]*`|\$\$.*?\$\$|\$[^$]*\$)", re.DOTALL)


@dataclass(frozen=True)
class Text:
    """Markup at the even positions of `parts`, plain values at the odd ones."""

    parts: tuple[str, ...]

    def __str__(self) -> str:
        return "".join(self.parts)

    def __add__(self, other: "Text") -> "Text":
        return Text((*self.parts[:-1], self.parts[-1] + other.parts[0], *other.parts[1:]))

    def with_slots(self, values: list[str]) -> str:
        """The markup with a slot for each value; the values are appended to `values`."""
        pieces = list(self.parts)
        for position in range(1, len(pieces), 2):
            values.append(pieces[position])
            pieces[position] = slot(len(values) - 1)
        return "".join(pieces)

    def _repr_markdown_(self) -> str:
        """For Jupyter. The report does not use this: it inserts values after parsing."""
        values: list[str] = []
        pieces = _CODE_OR_MATHS.split(self.with_slots(values))
        for position, piece in enumerate(pieces):
            if position % 2 == 0:
                piece, escape = _name_references(piece), _as_markdown
            else:
                escape = _as_tex if piece.startswith("$") else _as_code
            pieces[position] = SLOT.sub(lambda m: escape(values[int(m[1])]), piece)  # noqa: B023
        return "".join(pieces)


def text(template: str | Text, /, **values: Any) -> Text:
    """A piece of Markdown to use as a value, a table cell or a header without being escaped."""
    return fill(template, scope(values))


def join(items: Iterable[Any], separator: str = ", ", last: str | None = None) -> Text:
    """ "a, b and c", or the items with `separator` (Markdown) between them."""
    pieces = [as_text(item) for item in items]
    last = last or (" and " if separator == ", " else separator)
    parts = [""]
    for position, piece in enumerate(pieces):
        if position:
            parts[-1] += last if position == len(pieces) - 1 else separator
        parts[-1] += piece.parts[0]
        parts += piece.parts[1:]
    return Text(tuple(parts))


def scope(values: dict[str, Any]) -> Mapping[str, Any]:
    """`values`, then the variables of whoever called the public function that calls this."""
    caller = sys._getframe(2)
    return ChainMap(values, dict(caller.f_locals), caller.f_globals)


def fill(template: str | Text, names: Mapping[str, Any]) -> Text:
    if isinstance(template, Text):
        return template
    first, _, rest = template.partition("\n")
    pieces = _FIELD.split(f"{first}\n{dedent(rest)}".strip("\n"))
    filled = Text((pieces[0],))
    for field, spec, markup in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        value, _ = Formatter().get_field(field, (), names)
        filled += as_text(value, spec or "") + Text((markup,))
    return filled


def as_text(value: Any, spec: str = "") -> Text:
    if isinstance(value, Text):
        return value
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return join(as_text(item, spec) for item in value)
    plain = printable(number(value, spec) if is_number(value) else str(value))
    return Text(("", plain, "") if plain else ("",))  # Markdown then folds the spaces around it


def printable(value: str) -> str:
    """Control characters have no glyph, and are not allowed in SVG."""
    return _UNPRINTABLE.sub("\ufffd", value.replace("\r\n", "\n"))


def slot(index: int) -> str:
    return f"\ue000{index}\ue001"


def number_as_tex(value: str) -> str | None:
    """TeX for a value that is a formatted number."""
    match = _NUMBER.fullmatch(value)
    if not match:
        return None
    digits = match[1].replace("−", "-").replace(",", r"\text{,}")
    exponent = (match[2] or "").translate(str.maketrans(SUPERSCRIPTS, "-0123456789"))
    return rf"{digits} \times 10^{{{exponent}}}" if exponent else digits


def _name_references(markup: str) -> str:
    markup = re.sub(rf"\[([^\]]*)\]\({REFERENCE.pattern}\)", r"\1", markup)
    return REFERENCE.sub(lambda m: f"{KINDS[m['kind']]} *{m['name']}*", markup)


def _as_markdown(value: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>&#|~!$\n]|^[-+]", lambda m: f"&#{ord(m[0])};", value)
    # MathJax looks for delimiters within one text node of the finished page.
    return re.sub("&#(36|92);", r"<span>\g<0></span>", escaped)


def _as_tex(value: str) -> str:
    escaped = re.sub(r"[\\{}$%#&_^~<>`\n]", lambda m: rf"}}\unicode{{{ord(m[0])}}}\text{{", value)
    return number_as_tex(value) or rf"{{\text{{{escaped}}}}}"


def _as_code(value: str) -> str:
    return value.replace("`", "ˋ")
