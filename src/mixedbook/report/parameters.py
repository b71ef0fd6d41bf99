"""A notebook's parameters, read from its parameters cell, and the checks on new values."""

import ast
import math
import os
import re
import tokenize
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from io import StringIO
from numbers import Integral, Real
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, get_args, get_origin

import yaml

from mixedbook.errors import InputError, unknown_name

_BOUND = r"\s*(-?(?:inf|[\d_.]+(?:e-?\d+)?))\s*"
_LIMITS = re.compile(rf"\s*(?:([\[(]){_BOUND},{_BOUND}([\])])|\{{([^{{}}]+)\}})\.?$")
_NOUNS = {
    int: "a whole number",
    float: "a number",
    str: "text",
    bool: "true or false",
    NoneType: "null",
}
_WORDS: dict[Any, dict[str, Any]] = {
    bool: {"true": True, "yes": True, "false": False, "no": False},
    NoneType: {"null": None, "": None},
}


class Data:
    """Stands for `book.Data` in an annotation."""


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any
    type: Any
    meaning: str
    limits: str  # "[1, 100]", "(0, 1)", "{a, b}" or ""

    @property
    def is_data(self) -> bool:
        return Data in _options(self.type)

    @property
    def expects(self) -> str:
        return _describe(self.type) + (f" in {self.limits}" if self.limits else "")

    def parse(self, typed: str) -> Any:
        """The value that `typed` means on a command line, where text needs no quotes."""
        containers = {get_origin(option) or option for option in _options(self.type)}
        source = f"[{typed}]" if list in containers and not typed.startswith("[") else typed
        if list in containers or (containers & {dict, Data} and typed.startswith("{")):
            with suppress(yaml.YAMLError, TypeError):
                return _conform(self.interpret(yaml.load(source, yaml.BaseLoader)), self.type)
        return self.interpret(typed)

    def interpret(self, written: Any) -> Any:
        """Text, or lists and mappings of text, read as the declared type where it can be.

        YAML's own guesses would make 8 of 010, and False of a level called "no".
        """
        return _interpret(written, self.type)

    def check(self, value: Any, label: str) -> Any:
        """`value` as plain Python of the declared type."""
        try:
            conformed = _conform(value, self.type)
            self._check_limits(conformed, label)
        except TypeError:
            raise InputError(f"{label} must be {self.expects}, not {value!r}.") from None
        return conformed

    def _check_limits(self, value: Any, label: str) -> None:
        match = _LIMITS.search(self.limits)
        if not match or value is None:
            return
        opening, low, high, closing, choices = match.groups()
        if isinstance(value, list | dict):
            for item in value.values() if isinstance(value, dict) else value:
                self._check_limits(item, label)
        elif choices:
            valid = [choice.strip() for choice in choices.split(",")]
            if str(value) not in valid:
                raise unknown_name(label, value, valid)
        elif not isinstance(value, str):
            on_open_end = (opening, value) == ("(", float(low)) or (
                (closing, value) == (")", float(high))
            )
            if on_open_end or not float(low) <= value <= float(high):
                raise TypeError


def read_parameters(cell: str) -> dict[str, Parameter]:
    """Each `name: type = default  # meaning [low, high]`. The comment may also stand above."""
    tokens = tokenize.generate_tokens(StringIO(cell).readline)
    comments = {t.start[0]: t.string.lstrip("# ") for t in tokens if t.type == tokenize.COMMENT}
    parameters, previous_end = {}, 0
    for statement in ast.parse(cell).body:
        match statement:
            case ast.AnnAssign(target=ast.Name(name), value=ast.expr() as value):
                names = {"book": SimpleNamespace(Data=Data)}
                declared = eval(ast.unparse(statement.annotation), names)
            case ast.Assign(targets=[ast.Name(name)], value=value):
                declared = None
            case _:
                raise ValueError(f"A parameters cell only assigns: {ast.unparse(statement)}")
        default, end = ast.literal_eval(value), statement.end_lineno or 0
        comment = " ".join(text for line, text in comments.items() if previous_end < line <= end)
        limits = _LIMITS.search(comment)
        parameters[name] = Parameter(
            name,
            list(default) if isinstance(default, tuple) else default,
            declared or _type_of(default),
            _LIMITS.sub("", comment).rstrip(".,"),
            limits[0].strip(" .") if limits else "",
        )
        previous_end = end
    return parameters


def _type_of(default: Any) -> Any:
    if isinstance(default, list | tuple) and default:
        kinds = [_type_of(item) for item in default]
        return list[float if float in kinds else kinds[0]]  # type: ignore[index,misc]
    if type(default) not in (int, float, str, bool):
        raise ValueError(f"The default {default!r} needs a type annotation")
    return type(default)


def _options(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if isinstance(kind, UnionType) else (kind,)


def _interpret(written: Any, kind: Any) -> Any:
    options = _options(kind)
    for option in options:
        if get_origin(option) is list and isinstance(written, list):
            return [_interpret(item, get_args(option)[0]) for item in written]
        if get_origin(option) is dict and isinstance(written, dict):
            keys, items = get_args(option)
            return {_interpret(k, keys): _interpret(v, items) for k, v in written.items()}
    if isinstance(written, str):
        for option in options:
            if written.lower() in _WORDS.get(option, {}):
                return _WORDS[option][written.lower()]
        for number in (int, float) if {int, float} & set(options) else ():
            with suppress(ValueError):
                return number(written)
    return written


def _conform(value: Any, kind: Any) -> Any:
    """`value` as a `kind`, or a TypeError."""
    arguments = get_args(kind)
    if getattr(value, "ndim", None) is not None:
        value = value.tolist()
    if isinstance(kind, UnionType):
        for option in arguments:
            with suppress(TypeError):
                return _conform(value, option)
    elif get_origin(kind) is list:
        if isinstance(value, list | tuple) and value:
            return [_conform(item, arguments[0]) for item in value]
    elif get_origin(kind) is dict:
        if isinstance(value, Mapping):
            keys, items = arguments
            return {_conform(key, keys): _conform(item, items) for key, item in value.items()}
    elif kind is Data:
        if isinstance(value, Mapping) and "path" in value:
            return {**value, "path": _conform(value["path"], Data)}
        return os.fspath(value)
    elif kind in (int, float):
        return _as_number(value, kind)
    elif isinstance(value, kind):
        return value
    raise TypeError


def _as_number(value: Any, kind: type) -> Any:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError
    if not isinstance(value, Integral) and not (math.isfinite(value) and kind(value) == value):
        raise TypeError
    return kind(value)


def _describe(kind: Any) -> str:
    if isinstance(kind, UnionType):
        return " or ".join(map(_describe, get_args(kind)))
    if get_origin(kind) in (list, dict):
        container = "a list" if get_origin(kind) is list else "a mapping"
        return f"{container}, each item {_describe(get_args(kind)[-1])}"
    if kind is Data:
        return "a bundled data set, a path, or a mapping with 'path'"
    return _NOUNS.get(kind, kind.__name__)
