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
        return Data in (self.type, *get_args(self.type))

    @property
    def expects(self) -> str:
        return _describe(self.type) + (f" in {self.limits}" if self.limits else "")

    def parse(self, typed: str) -> Any:
        """The value that `typed` means on a command line, where text needs no quotes."""
        options = get_args(self.type) if isinstance(self.type, UnionType) else (self.type,)
        if NoneType in options and typed in ("null", "None"):
            return None
        takes_list = any(get_origin(option) is list for option in options)
        source = f"[{typed}]" if takes_list and not typed.startswith("[") else typed
        with suppress(yaml.YAMLError, TypeError):
            value = _conform(yaml.safe_load(source), self.type)
            if not isinstance(value, str | NoneType):
                return value
        return typed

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
    if isinstance(value, str) and re.fullmatch(r"[+-]?\d+\.?\d*[eE][+-]?\d+", value):
        value = float(value)  # YAML reads 1e3 as text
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
