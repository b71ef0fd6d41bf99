"""The options that settle what a file leaves open."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from mixedbook.errors import InputError, unknown_name

_CHOICES = {
    "decimal": (".", ","),
    "case": ("merge", "keep"),
    "duplicates": ("number",),
    "values": ("labels", "codes"),
    "totals": ("skip", "keep"),
}
_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}
# What pandas and R call the same things.
_ALIASES = {"sep": "separator", "delimiter": "separator", "dec": "decimal", "na_values": "missing"}


@dataclass(frozen=True)
class Options:
    sheet: str | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    case: str | None = None
    duplicates: str | None = None
    dates: str | None = None
    values: str | None = None
    totals: str | None = None


def read_options(given: dict[str, Any]) -> Options:
    """Options from Python values or from the text after a path."""
    names = [field.name for field in fields(Options)]
    checked: dict[str, Any] = {}
    for name, value in given.items():
        name = _ALIASES.get(name, name)
        if name not in names:
            raise unknown_name("reading option", name, names)
        if value is not None:
            checked[name] = _checked(name, value)
    return Options(**checked)


def _checked(name: str, value: Any) -> Any:
    if name in {"missing", "keep"}:
        several = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(str(mark).strip() for mark in (value if several else [value]))
    text = _WORDS.get(str(value), str(value)) if name in {"separator", "decimal"} else str(value)
    if name == "header":
        if not text.isdecimal() or int(text) < 1:
            raise InputError(f"header is the row of the column names, from 1, not {value!r}.")
        return int(text)
    if name == "separator" and (len(text.encode()) != 1 or text in '"\r\n'):
        raise InputError(f"separator is one character, or tab or space, not {value!r}.")
    if name in _CHOICES and text not in _CHOICES[name]:
        raise unknown_name(f"value of {name}:", value, _CHOICES[name])
    return text
