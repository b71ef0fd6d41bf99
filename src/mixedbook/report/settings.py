"""Parameter values as users give them: in a YAML file, and as `chapter.name=value`."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from mixedbook.errors import InputError
from mixedbook.report.jobs import relative_to
from mixedbook.report.notebooks import Notebook, find

Settings = dict[str, dict[str, Any]]

# YAML allows only plain spaces here, but editors put tabs and web pages no-break spaces.
_LAYOUT = re.compile(r"^[ \t\xa0]+|(?<=:)[ \t\xa0]+|[ \t\xa0]+(?=#|\r?$)", re.MULTILINE)


class _Loader(yaml.BaseLoader):
    """Reads every value as text, and refuses two equal keys, of which YAML would keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
        return super().construct_mapping(node, deep)


def read_file(path: Path, chapters: dict[str, Notebook]) -> Settings:
    """Paths in the file are relative to the file."""
    path = path.expanduser()
    content = _parsed(path) or {}
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold chapters, each with its parameters indented below it.")
    settings: Settings = {}
    for chapter, values in content.items():
        if chapter not in chapters and values and not isinstance(values, dict):
            raise InputError(f"{path}: indent '{chapter}:' below the name of its chapter.")
        notebook = find(chapter, chapters)
        if not isinstance(values or {}, dict):
            raise InputError(f"{path}: indent 'name: value' lines below '{chapter}:'.")
        for name, given in (values or {}).items():
            parameter = notebook.parameter(name)
            read = parameter.parse if isinstance(given, str) else parameter.interpret
            value = parameter.check(read(given), f"{chapter}.{name}")
            if parameter.is_data and value is not None:
                value = relative_to(path.parent, value)
            settings.setdefault(chapter, {})[name] = value
    return settings


def _parsed(path: Path) -> Any:
    saved = path.read_bytes()
    try:
        text = saved.decode(json.detect_encoding(saved))
        text = _LAYOUT.sub(lambda gap: " " * len(gap[0].expandtabs()), text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        fault = ", ".join(filter(None, [error.context, error.problem]))
        if isinstance(error, yaml.scanner.ScannerError):
            fault += ". Put a value with backticks, backslashes or colons in single quotes"
        elif isinstance(error, yaml.parser.ParserError):
            fault += ". Check the brackets, and that a chapter's lines are indented alike"
        raise InputError(f"{path}, line {line}: {fault}.") from None
    except (UnicodeError, yaml.YAMLError):
        raise InputError(f"{path} is not UTF-8 text.") from None


def read_assignments(assignments: Iterable[str], chapters: dict[str, Notebook]) -> Settings:
    settings: Settings = {}
    for assignment in assignments:
        target, equals, typed = assignment.partition("=")
        chapter, dot, name = target.strip().partition(".")
        if not (equals and dot):
            raise InputError(f"Write a parameter as chapter.name=value, not {assignment!r}.")
        parameter = find(chapter, chapters).parameter(name)
        settings.setdefault(chapter, {})[name] = parameter.parse(typed)
    return settings
