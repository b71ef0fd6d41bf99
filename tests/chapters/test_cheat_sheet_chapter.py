import json
import os
import shutil
import subprocess

import pytest
from pypdf import PdfReader

import mixedbook as mb
from mixedbook.report import build

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
SMALL, FULL = "Reaction ~ Days + (1 | Subject)", "Reaction ~ Days + (Days | Subject)"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return build(["cheat_sheet"], {}, tmp_path_factory.mktemp("cheat_sheet"))


@pytest.fixture(scope="module")
def sheet(out):
    return json.loads((out / "results.json").read_bytes())["cheat_sheet"]["results"]


def test_it_fills_exactly_two_pages(out):
    pdf = PdfReader(out / "report.pdf")
    chapters = [entry for entry in pdf.outline if not isinstance(entry, list)]
    starts = [pdf.get_destination_page_number(entry) for entry in chapters]
    assert "Cheat sheet" in chapters[-2].title
    assert starts[-1] - starts[-2] == 2


def test_the_model_calls_give_what_r_gives(sheet):
    in_r = [21.7647, 0.842585, -0.0571913, -0.0480191, 10.4673, 0.746123, 3.57771, -0.0344296]
    assert [row["estimate"] for row in sheet["examples"]] == pytest.approx(in_r, rel=1e-3)


def test_the_calls_after_a_fit_run(sheet):
    d = mb.load("sleepstudy")
    names = {"mb": mb, "d": d, "fit": mb.lmer(FULL, d), "small": mb.lmer(SMALL, d)}
    assert len(sheet["calls"]) == 9
    for row in sheet["calls"]:
        assert len(str(eval(row["Python"], names))) > 50, row


@pytest.mark.skipif(not RSCRIPT, reason="needs R with lmerTest")
def test_the_r_calls_run_and_fit_the_same_models(sheet, tmp_path):
    def read(name):
        return f'd <- read.csv({json.dumps(str(mb.dataset_info(name).path))}, na.strings = "")'

    script = ["library(lmerTest)"]
    for row in sheet["examples"]:
        term = row["term"].replace("[", "").replace("]", "")
        script += [read(row["data"]), f'cat(coef(summary({row["r"]}))["{term}", 1:2], "\\n")']
    script += [read("sleepstudy"), f"fit <- lmer({FULL}, d)", f"small <- lmer({SMALL}, d)"]
    script += [f"result <- {row['R']}" for row in sheet["calls"]]
    (tmp_path / "calls.R").write_text("\n".join(script))
    run = subprocess.run([RSCRIPT, "calls.R"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for row, line in zip(sheet["examples"], run.stdout.splitlines(), strict=True):
        estimate, se = map(float, line.split())
        assert row["estimate"] == pytest.approx(estimate, rel=2e-3), row["r"]
        assert row["se"] == pytest.approx(se, rel=0.01), row["r"]
