"""Every Python block and every shell command of the README and docs/, run as written."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from report_support import ROOT, copy_of_project, outside_make, succeed

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These would never end, or would start this test again: they get as far as their program's help.
OPEN_ENDED = re.compile(r"^make (test|lab|bench)\b", re.MULTILINE)


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


def installs(block):
    return "pip install" in block


def environment_in(prefix):
    environment = outside_make()
    return environment | {
        "PATH": f"{prefix}/bin:{environment['PATH']}",
        "MIXEDBOOK_ENV": str(prefix),
    }


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_blocks_run_in_order(page, tmp_path):
    (tmp_path / "snippets.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    succeed(sys.executable, "snippets.py", cwd=tmp_path, env=outside_make() | {"MPLBACKEND": "agg"})


@pytest.mark.parametrize("page", pages_with("sh"))
def test_commands_run_in_order(page, tmp_path, pytestconfig):
    script = "".join(block for block in blocks(page, "sh") if not installs(block))
    if not (find_spec("jupyterlab") or pytestconfig.getoption("--thorough")):
        script = re.sub("^make lab.*", "", script, flags=re.MULTILINE)
    script = OPEN_ENDED.sub(r"make \1 ARGS=--help", script)
    project = copy_of_project(tmp_path / "a clone")
    succeed("bash", "-euc", script, cwd=project, env=environment_in(sys.prefix))


@pytest.mark.installs
@pytest.mark.parametrize(
    "block", sorted({block for page in PAGES for block in blocks(page, "sh") if installs(block)})
)
def test_install_commands_run_in_a_new_environment(block, tmp_path):
    succeed(sys.executable, "-m", "venv", tmp_path / "new")
    project = copy_of_project(tmp_path / "a clone")
    succeed("bash", "-euc", block, cwd=project, env=environment_in(tmp_path / "new"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not Path(page.parent, target).exists()] == []


def test_example_chapter_builds(cli_build, tmp_path):
    (tmp_path / "01_example.py").write_text(blocks(ROOT / "docs/chapters.md", "python")[0])
    assert cli_build("--notebooks", tmp_path, "--out", "out")[0] == 0
    assert '"verdict": "agrees"' in (tmp_path / "out/results.json").read_text()
