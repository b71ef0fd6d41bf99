import json
import shutil
import signal
import subprocess
import sys
import time
from hashlib import sha256

import psutil
import pytest
from report_support import AWKWARD, CHAPTERS, COMMAND, Page, contents, pdf_text, succeed

from mixedbook.report import build, run_notebook

MINE = "y,g\n1,a\n2,a\n6,b\n"


def results(folder):
    return json.loads((folder / "results.json").read_bytes())


def verdicts(folder):
    return [row["verdict"] for row in results(folder)["gallery"]["references"]]


def test_default_build_goes_to_reports_and_compares_with_references(cli_build, tmp_path):
    assert cli_build()[0] == 0
    out = tmp_path / "reports" / "custom"
    assert {"report.html", "report.pdf", "01_gallery.ipynb", "02_card.ipynb"} < set(contents(out))
    assert (out / ".gitignore").read_text().endswith("*\n")
    assert verdicts(out) == ["agrees", "agrees", "differs by design"]


def test_another_seed_leaves_only_simulated_and_independent_rows_comparable(cli_build, tmp_path):
    assert cli_build("gallery", "-p", "gallery.seed=2", "--out", "out")[0] == 0
    assert verdicts(tmp_path / "out") == ["agrees", "agrees", "not comparable"]


def test_two_builds_give_the_same_bytes(gallery, tmp_path):
    parameters = {"gallery": {"labels": AWKWARD}}
    again = build([], parameters, tmp_path, folder=CHAPTERS, cache=tmp_path / "cache", workers=1)
    shutil.rmtree(tmp_path / "cache")
    assert contents(again) == contents(gallery)


def test_chapter_runs_again_only_when_its_source_parameters_or_file_change(cli_build, tmp_path):
    folder = shutil.copytree(CHAPTERS, tmp_path / "chapters")
    file = tmp_path / "my {data}.csv"
    file.write_text(MINE)

    def rerun(*extra):
        data = ["-p", f"gallery.data={file}", "-p", "gallery.response=y"]
        status, log = cli_build("--notebooks", folder, "--out", "my out", *data, *extra)
        assert status == 0, log
        return [line.split(":")[0] for line in log.splitlines() if "done" in line]

    assert "gallery" in rerun()
    assert rerun() == []
    file.write_text(MINE.replace("6", "9"))
    assert rerun() == ["gallery"]
    assert results(tmp_path / "my out")["gallery"]["results"]["mean"] == 4
    assert rerun("-p", "card.run=1") == ["card"]
    with (folder / "02_card.py").open("a") as source:
        source.write("# edited\n")
    assert rerun() == ["card"]


def test_input_file_is_credited_by_name_and_checksum_but_not_by_folder(cli_build, tmp_path):
    study = tmp_path / "private folder"
    study.mkdir()
    (study / "mine.csv").write_text(MINE + "-99,b\n")
    settings = "gallery:\n  data: {path: mine.csv, missing: [-99]}\n  response: y\n"
    (study / "study.yml").write_text(settings)
    assert cli_build("gallery", "--params", study / "study.yml")[0] == 0
    out = tmp_path / "reports" / "study"
    page = (out / "report.html").read_text()
    assert sha256((study / "mine.csv").read_bytes()).hexdigest() in page
    assert "private folder" not in page + pdf_text(out / "report.pdf")
    assert results(out)["gallery"]["results"]["mean"] == 3
    assert verdicts(out) == ["not comparable"] * 3
    assert str(study / "mine.csv") in (out / "01_gallery.ipynb").read_text()


def test_file_named_in_the_parameters_cell_is_an_input_too(cli_build, tmp_path):
    folder = shutil.copytree(CHAPTERS, tmp_path / "chapters")
    chapter = folder / "01_gallery.py"
    edited = chapter.read_text().replace('"sleepstudy"', '"mine.csv"').replace('"Reaction"', '"y"')
    chapter.write_text(edited)
    for rows, mean in ((MINE, 3), (MINE.replace("6", "9"), 4)):
        (folder / "mine.csv").write_text(rows)
        assert cli_build("gallery", "--notebooks", folder, "--out", "out")[0] == 0
        assert results(tmp_path / "out")["gallery"]["results"]["mean"] == mean
    assert verdicts(tmp_path / "out") == ["not comparable"] * 3


def test_parameter_file_called_example_stays_out_of_the_tracked_example(cli_build, tmp_path):
    (tmp_path / "example.yml").write_text("card:\n  run: pass\n")
    assert cli_build("card", "--params", "example.yml")[0] == 0
    assert [path.name for path in (tmp_path / "reports").iterdir()] == ["example-run"]


def test_pdf_moves_imports_and_parameters_to_the_appendix(gallery):
    chapters, appendix = pdf_text(gallery / "report.pdf").split("Parameters of Chapter", 1)
    assert "imports of this chapter’s code are in Table" in chapters
    assert "import numpy" not in chapters
    assert "import numpy as np" in appendix


def test_executed_notebook_has_its_references_in_words(gallery):
    opening = json.loads((gallery / "01_gallery.ipynb").read_bytes())["cells"][0]["source"]
    assert "Figure *rows*, Table *wide*" in opening


def test_reference_into_a_chapter_that_is_not_built_is_plain_text(cli_build, tmp_path):
    assert cli_build("card")[0] == 0
    page = Page(tmp_path / "reports" / "card" / "report.html")
    assert "See Chapter\u00a01 of the full report and the gallery." in page.text["p"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["galery"], "Did you mean 'gallery'?"),
        (["-p", "galery.seed=1"], "Did you mean 'gallery'?"),
        (["-p", "gallery.sed=1"], "Did you mean 'seed'?"),
        (["-p", "seed=1"], "chapter.name=value"),
        (["-p", "gallery.seed=many"], "gallery.seed must be a whole number"),
        (["-p", "gallery.seed=-1"], "in [0, inf), not -1"),
        (["-p", "gallery.data=sleepstudi"], "Did you mean 'sleepstudy'?"),
        (["-p", "gallery.data=absent.csv"], "absent.csv"),
        (["-p", "gallery.data=sleepstudy?shet=1"], "'sheet'"),
        (["card", "-p", "gallery.seed=2"], "not being built"),
        (["--params", "absent.yml"], "No such file or directory: absent.yml"),
        (["--jobs", "0"], "at least 1"),
        (["gallery", "-p", "gallery.response=z"], "gallery: There is no column 'z'."),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(cli_build, tmp_path, arguments, message):
    status, log = cli_build(*arguments)
    assert status == 2
    assert message in log
    assert log.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("1 / 0", "card failed in cell 5:\n    exec(run)\nZeroDivisionError"),
        ("raise SystemExit(0)", "card failed in cell 5"),
        ("import os; os._exit(0)", "the kernel died"),
        ("book.prose('@tbl-call')", "Did you mean 'tbl-calls'?"),
        ("book.prose('$\\\\nonsense{x}$')", "nonsense"),
        ("display(book.subplots()[0])", "without a caption"),
    ],
)
def test_failure_is_named_and_leaves_the_previous_report(cli_build, tmp_path, statement, message):
    cli_build("card", "--out", "out")
    before = contents(tmp_path / "out")
    status, log = cli_build("card", "--out", "out", "-p", f"card.run={statement}")
    assert status == 1
    assert message in log
    assert contents(tmp_path / "out") == before
    if "partial notebook" in log:
        with open(log.strip().split("traceback, is ")[1]) as partial:  # noqa: PTH123
            assert json.load(partial)["cells"][1]["execution_count"] == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_ends_the_kernels_and_leaves_the_report(cli_build, tmp_path, cache, number):
    cli_build("card", "--out", "out")
    before = contents(tmp_path / "out")
    started = tmp_path / "started"
    wait = f"card.run=import time; open({str(started)!r}, 'w'); time.sleep(300)"
    arguments = ["card", "--out", "out", "--notebooks", CHAPTERS, "--cache", cache, "-p", wait]
    # Tests started in the background ignore Ctrl-C, and a child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen([COMMAND, "build", *arguments], stderr=subprocess.PIPE) as process:
        while not started.exists():
            assert process.poll() is None
            time.sleep(0.05)
        children = psutil.Process(process.pid).children()  # on 3.14, a resource tracker too
        kernels = [child for child in children if "ipykernel_launcher" in child.cmdline()]
        process.send_signal(number)
        assert process.communicate(timeout=60)[1] == b"mixedbook: interrupted.\n"
    assert process.returncode == 130
    assert kernels
    assert not any(kernel.is_running() for kernel in kernels)
    assert contents(tmp_path / "out") == before


def test_failure_in_a_long_cell_quotes_the_line(cli_build, tmp_path):
    lines = ["# %%", *["pass"] * 9, "misspelt", *["pass"] * 9]
    (tmp_path / "01_long.py").write_text("\n".join(lines))
    assert "    pass\n    misspelt\nNameError" in cli_build("--notebooks", tmp_path)[1]


def test_notebook_on_its_own_gets_top_level_results_and_tables(tmp_path, cache):
    recorded = run_notebook(CHAPTERS / "01_gallery.py", {"labels": AWKWARD}, tmp_path, cache=cache)
    assert recorded == results(tmp_path)
    assert recorded["mean"] == pytest.approx(298.5079, abs=1e-4)
    assert "\n'=1+1,-1\n" in (tmp_path / "labels.csv").read_text(encoding="utf-8-sig")
    printed = pdf_text(tmp_path / "report.pdf")
    assert "Provenance" in printed
    assert "import numpy" not in printed


def test_help_and_import_load_nothing_heavy():
    script = """
import contextlib, sys, mixedbook.cli
with contextlib.suppress(SystemExit):
    mixedbook.cli.main(["--help"])
print({"matplotlib", "numba", "numpy", "pandas", "statsmodels"} & set(sys.modules))
"""
    assert succeed(sys.executable, "-c", script).stdout.endswith("set()\n")
