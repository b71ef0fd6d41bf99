"""Imports run one way, and notebooks use public names only."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from report_support import ROOT

import mixedbook

PACKAGE = ROOT / "src" / "mixedbook"
LAYERS = "errors data formula fitting models inference simulation display report cli".split()  # noqa: SIM905


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_names(path):
    return [name for name in imported_names(path) if re.match(r"mixedbook\b", name)]


def test_a_folder_imports_only_from_those_above_it():
    wrong = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        allowed = LAYERS[: LAYERS.index(layer) + 1]
        if layer == "report":  # it knows no statistics
            allowed = ["errors", "data", "simulation.cluster", "display", "report"]
        prefixes = tuple(f"mixedbook.{name}." for name in allowed)
        wrong += [(path, name) for name in own_names(path) if not f"{name}.".startswith(prefixes)]
    assert wrong == []


def test_dependencies_are_what_is_imported():
    def plain(requirement):
        return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = set(map(plain, project["dependencies"]))
    optional = {
        plain(line) for extra in project["optional-dependencies"].values() for line in extra
    }
    files = [*PACKAGE.rglob("*.py"), *ROOT.glob("notebooks/*.py")]
    modules = {name.partition(".")[0] for path in files for name in imported_names(path)}
    providers = packages_distributions()
    others = modules - sys.stdlib_module_names - {"mixedbook"}
    imported = {plain(providers.get(module, [module])[0]) for module in others}
    assert imported - needed <= optional
    assert needed - imported == {"ipykernel", "noto-cjk-sans-jp-regular"}  # a program and a font


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.py")), ids=lambda path: path.stem)
def test_notebook_uses_public_names_only(path):
    assert {name.partition(".")[2] for name in own_names(path)} - {""} <= set(mixedbook.__all__)
    used = re.findall(r"\bmb\.(\w+)", path.read_text(encoding="utf-8"))
    assert set(used) <= set(mixedbook.__all__)
