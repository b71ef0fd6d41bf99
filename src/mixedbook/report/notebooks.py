"""Where the notebooks are, and what each declares."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mixedbook.errors import InputError, unknown_name
from mixedbook.report.parameters import Parameter, read_parameters

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the notebooks inside the package; a checkout keeps them beside src/.
CHECKOUT = PACKAGE.parents[1] if PACKAGE.parent.name == "src" else None
FOLDER = (CHECKOUT or PACKAGE) / "notebooks"

_PARAMETERS_CELL = re.compile(r'^# %% [^\n]*"parameters"[^\n]*\n(.*?)(?=^# %%|\Z)', re.M | re.S)


@dataclass(frozen=True)
class Notebook:
    stem: str  # "02_sleepstudy"
    source: str
    folder: Path = Path()

    @classmethod
    def read(cls, path: Path) -> "Notebook":
        return cls(path.stem, path.read_text(encoding="utf-8-sig"), path.parent)

    @property
    def name(self) -> str:
        return re.sub(r"^\d+_", "", self.stem)

    @property
    def number(self) -> str:
        """The chapter number, or "" for a notebook that is no chapter."""
        return self.stem.removesuffix(self.name).rstrip("_").lstrip("0")

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        cell = _PARAMETERS_CELL.search(self.source)
        try:
            return read_parameters(cell[1]) if cell else {}
        except (ValueError, SyntaxError, NameError) as error:
            raise InputError(f"The parameters cell of {self.stem}: {error}") from error

    def parameter(self, name: str) -> Parameter:
        if name not in self.parameters:
            if not self.parameters:
                raise InputError(f"{self.name} has no parameters.")
            raise unknown_name(f"{self.name} parameter", name, self.parameters)
        return self.parameters[name]


def chapters(folder: Path = FOLDER) -> dict[str, Notebook]:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    found: dict[str, Notebook] = {}
    for notebook in map(Notebook.read, sorted(folder.glob("[0-9][0-9]_*.py"))):
        if not notebook.name.isidentifier() or notebook.name in ("front", "appendix"):
            raise InputError(
                f"Rename {notebook.stem}.py, or move it out of {folder}. A chapter's name is "
                "letters, digits and underscores, and neither 'front' nor 'appendix'."
            )
        if (other := found.setdefault(notebook.name, notebook)) is not notebook:
            raise InputError(f"{other.stem}.py and {notebook.stem}.py need different names.")
    return found


def find(name: str, among: dict[str, Notebook]) -> Notebook:
    if name not in among:
        raise unknown_name("chapter", name, among)
    return among[name]
