"""A notebook with checked parameters and its input files: all that a worker needs to run it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from mixedbook.report.notebooks import Notebook
from mixedbook.report.sources import is_bundled, locate


@dataclass(frozen=True)
class InputFile:
    parameter: str
    origin: Path
    content: bytes = field(repr=False)

    @cached_property
    def checksum(self) -> str:
        return sha256(self.content).hexdigest()


@dataclass(frozen=True)
class Job:
    """The notebook runs beside copies of its input files, and knows them by name alone.

    So a worker needs no shared disk, and no folder of the user's is printed in the report.
    """

    notebook: Notebook
    changed: dict[str, Any]
    files: dict[str, InputFile]

    @property
    def values(self) -> dict[str, Any]:
        return {name: p.default for name, p in self.notebook.parameters.items()} | self.changed

    @property
    def changed_with_full_paths(self) -> dict[str, Any]:
        def origin(name: str) -> str:
            return str(self.files[name].origin)

        inputs = {file.parameter for file in self.files.values()}
        return self.changed | {name: _with_path(self.changed[name], origin) for name in inputs}


def prepare(notebook: Notebook, settings: Mapping[str, Any]) -> Job:
    changed: dict[str, Any] = {}
    files: dict[str, InputFile] = {}
    in_defaults = _files_in_defaults(notebook)
    settings = in_defaults | dict(settings)
    given = {name: notebook.parameter(name) for name in settings}
    for name in (name for name in notebook.parameters if name in given):
        value = given[name].check(settings[name], f"{notebook.name}.{name}")
        if value == given[name].default and name not in in_defaults:
            continue
        if given[name].is_data and value is not None:
            origin, options = locate(value)
            if origin:
                taken = origin.name in files or is_bundled(origin.name)
                copy = f"{name}/{origin.name}" if taken else origin.name
                files[copy] = InputFile(name, origin, origin.read_bytes())
                value = {"path": copy, **options} if options else copy
        changed[name] = value
    return Job(notebook, changed, files)


def _files_in_defaults(notebook: Notebook) -> dict[str, Any]:
    """A path typed into the parameters cell is an input too: watched, and not for publishing."""
    return {
        name: relative_to(notebook.folder, parameter.default)
        for name, parameter in notebook.parameters.items()
        if parameter.is_data and parameter.default and not str(parameter.default).isidentifier()
    }


def relative_to(folder: Path, data: Any) -> Any:
    """A `book.Data` value whose path was written in a file of `folder`."""

    def resolved(name: str) -> str:
        file = folder / Path(name).expanduser()
        is_a_name = is_bundled(name.split("?")[0]) or (name.isidentifier() and not file.exists())
        return name if is_a_name else str(file)

    return _with_path(data, resolved)


def _with_path(data: Any, change: Callable[[str], str]) -> Any:
    """A `book.Data` value with its path changed."""
    return data | {"path": change(data["path"])} if isinstance(data, dict) else change(data)
