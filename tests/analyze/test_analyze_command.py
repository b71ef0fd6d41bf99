"""`mixedbook analyze`, from a file to the report."""

import json
import re
from dataclasses import fields

import matplotlib
import numpy as np
import pandas as pd
import pytest

import mixedbook as mb
from mixedbook.cli import main
from mixedbook.data.options import Options

AWKWARD = "a|b *x* <script>alert(1)</script> #let $x$"


def analyze(file, formula, out, *options):
    assert main(["analyze", str(file), "--formula", formula, "--out", str(out), *options]) == 0
    return json.loads((out / "results.json").read_bytes()), (out / "report.html").read_text("utf-8")


def headings(page):
    found = re.findall(r"<h2\b.*?</h2>", page, re.DOTALL)
    return [re.sub(r"<[^>]*>|\d", "", heading).strip() for heading in found]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """sleepstudy, as a European spreadsheet saves it, under names that look like markup."""
    folder, data = tmp_path_factory.mktemp("analyze"), mb.load("sleepstudy")
    data["=1+1"] = np.where(data["Subject"] % 2, "=1+1", "Жен")
    data = data.rename(columns={"Reaction": "Χρόνος", "Days": AWKWARD, "Subject": "受试者"})
    file = folder / "my study.csv"
    file.write_text("A title\n\n" + data.to_csv(sep=";", decimal=",", index=False), "utf-8-sig")
    before, formula = file.read_bytes(), f"Χρόνος ~ `{AWKWARD}` + (`{AWKWARD}` | 受试者)"
    rival = ["--compare", f"{formula} + `=1+1`"]
    results, page = analyze(file, formula, folder / "out", *rival, "--replicates", "50")
    assert file.read_bytes() == before
    return results, page, folder / "out"


def test_the_results_are_lme4_s(awkward):
    results = awkward[0]
    assert results["nobs"] == 180
    assert results["llf"] == pytest.approx(-871.814, abs=1e-3)
    slope = results["coefficients"][1]
    assert slope["term"] == AWKWARD
    assert (slope["estimate"], slope["se"]) == pytest.approx((10.467, 1.546), abs=1e-3)
    assert len(results["comparison"]) == 2


def test_the_report_has_its_sections_in_order(awkward):
    assert headings(awkward[1]) == [
        *("Findings", "The data", "The model", "Estimates", "What the groups change"),
        *("Rival models", "Diagnostics", "Methods", "Provenance"),
    ]


def test_names_stay_text(awkward):
    _, page, out = awkward
    assert "<script>alert" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert pd.read_csv(out / "coefficients.csv")["term"][1] == AWKWARD


def test_the_notebook_runs_again_from_another_folder(awkward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((awkward[2] / "analyze.ipynb").read_bytes())["cells"]
    code, names = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"], {}
    with matplotlib.rc_context():
        for source in code:
            exec(source, names)
    assert names["fit"].llf == pytest.approx(awkward[0]["llf"])


def test_a_separated_binary_study_says_so_first(tmp_path):
    rng = np.random.default_rng(0)
    clinic, arm = np.repeat(np.arange(20), 9), np.tile(list("abc"), 60)
    cured = (rng.logistic(size=180) < rng.normal(size=20)[clinic]) | (arm == "c")
    data = pd.DataFrame({"cured": np.where(cured, "yes", "no"), "arm": arm, "clinic": clinic})
    data.loc[:2, "cured"] = None
    data.to_excel(tmp_path / "trial.xlsx", index=False)
    results, _ = analyze(tmp_path / "trial.xlsx", "cured ~ arm + (1 | clinic)", tmp_path / "out")
    assert (results["family"], results["event"], results["nobs"]) == ("binomial", "yes", 177)
    assert results["separated"] == ["arm[c]"]
    assert "predicted perfectly" in results["cautions"][0]


def test_an_ambiguous_file_names_the_flag_that_settles_it(tmp_path, capsys):
    data = mb.load("sleepstudy").assign(sex=["male", "female", "Male"] * 60)
    data.to_csv(file := tmp_path / "sleep.csv", index=False)
    assert main(["analyze", str(file), "--formula", "Reaction ~ sex", "--out", str(tmp_path)]) == 2
    assert "--case 'merge'" in capsys.readouterr().err
    results, _ = analyze(file, "Reaction ~ sex", tmp_path / "out", "--case", "merge")
    assert len(results["coefficients"]) == 2


def test_every_reading_option_is_a_flag(capsys):
    with pytest.raises(SystemExit):
        main(["analyze", "--help"])
    shown = capsys.readouterr().out
    assert [field.name for field in fields(Options) if f"--{field.name} " not in shown] == []


def test_a_model_without_groups_or_predictors_has_a_report(tmp_path):
    results, page = analyze("sleepstudy", "Reaction ~ 1", tmp_path / "out")
    assert results["coefficients"][0]["estimate"] == pytest.approx(298.508, abs=1e-3)
    assert "What the groups change" not in headings(page)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Mmmec", "--formula", "deaths ~ uvb"], "--family"),
        (["absent.csv", "--formula", "y ~ x"], "no file 'absent.csv'"),
        (["sleepstudy", "--formula", "Reaction ~ Days", "--level", "95"], "--level must be"),
    ],
)
def test_bad_input_gets_one_line_and_no_folder(arguments, cause, tmp_path, capsys):
    assert main(["analyze", *arguments, "--out", str(tmp_path / "out")]) == 2
    (line,) = capsys.readouterr().err.strip().splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()
