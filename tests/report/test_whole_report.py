"""The report as it is published."""

import json
import os
import re
import shutil
import sys

import pytest
from report_support import Page, succeed

from mixedbook.display.output import MIME_TYPE
from mixedbook.report import notebooks
from mixedbook.report.execution import KERNEL_ENVIRONMENT

CHAPTERS = notebooks.chapters()
# What is left to compare is the plain text of each output, with its numbers as printed.
NBVAL_SETTINGS = f"""
def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("image/svg+xml", "text/markdown", {MIME_TYPE!r})
"""


@pytest.mark.parametrize("name", ["report.html", "report.pdf"])
def test_file_is_at_most_six_megabytes(whole_report, name):
    assert (whole_report / name).stat().st_size <= 6e6


def test_every_reference_value_is_reached(whole_report):
    results = json.loads((whole_report / "results.json").read_bytes())
    rows = [row for chapter in results.values() for row in chapter["references"]]
    assert rows
    assert [row for row in rows if row["verdict"] == "differs"] == []


def test_no_template_or_reference_is_left_unfilled(whole_report):
    page = Page(whole_report / "report.html")
    prose = "\n".join(text for tag in ("p", "li", "figcaption", "td") for text in page.text[tag])
    assert re.findall(r"\{\{\w.*|@(?:\w+:)?(?:fig|tbl|eq|sec|ch)-.*|\bnan\b.*", prose) == []


@pytest.mark.parametrize("name", CHAPTERS)
def test_chapter_has_a_finding_and_no_stray_warning(whole_report, name):
    notebook = json.loads((whole_report / f"{CHAPTERS[name].stem}.ipynb").read_bytes())
    outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", [])]
    tones = [output.get("data", {}).get(MIME_TYPE, {}).get("tone") for output in outputs]
    assert "finding" in tones
    assert [output["text"] for output in outputs if output.get("name") == "stderr"] == []


@pytest.mark.parametrize("name", CHAPTERS)
def test_second_run_under_nbval_prints_the_same(whole_report, name, tmp_path):
    shutil.copy(whole_report / f"{CHAPTERS[name].stem}.ipynb", tmp_path)
    (tmp_path / "conftest.py").write_text(NBVAL_SETTINGS)
    nbval = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-x"]
    succeed(*nbval, cwd=tmp_path, env=os.environ | KERNEL_ENVIRONMENT)
