import re
from pathlib import Path

import numpy as np
import pytest

from mixedbook import InputError
from mixedbook.cli import main
from mixedbook.report import notebooks, settings
from mixedbook.report.jobs import prepare
from mixedbook.report.parameters import read_parameters

PARAMETERS = read_parameters("""
replicates = 2000  # Data sets [2, 1e6]
# Confidence level,
# two-sided (0, 1)
level = 0.95
sds = [0, 0.5]  # SDs [0, inf)
family = "binomial"  # Distribution {binomial, poisson}
formula = "y ~ x # not a comment"  # The model (as in lme4)
start: float | None = None  # First day
nagq: int | str = "auto"  # Nodes [1, 100]
reml = True  # REML
data: book.Data = "sleepstudy"  # Table
""")


def test_comments_give_meanings_and_limits():
    found = {name: (p.meaning, p.limits) for name, p in PARAMETERS.items()}
    assert found["level"] == ("Confidence level, two-sided", "(0, 1)")
    assert found["formula"] == ("The model (as in lme4)", "")
    assert found["family"] == ("Distribution", "{binomial, poisson}")


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("replicates", "1e3", 1000),
        ("replicates", "010", 10),
        ("level", "5e-1", 0.5),
        ("level", ".9", 0.9),
        ("sds", "1,2.5", [1.0, 2.5]),
        ("sds", "[3]", [3.0]),
        ("formula", "y ~ a:b + (1 | g) # x=1", "y ~ a:b + (1 | g) # x=1"),
        ("formula", "007", "007"),
        ("formula", "no", "no"),
        ("formula", "2020-13-45", "2020-13-45"),
        ("start", "null", None),
        ("start", "2", 2.0),
        ("nagq", "7", 7),
        ("nagq", "auto", "auto"),
        ("reml", "false", False),
        ("data", "2024", "2024"),
        ("data", "{path: a.xlsx, sheet: 2}", {"path": "a.xlsx", "sheet": "2"}),
    ],
)
def test_typed_value_takes_the_declared_type(name, typed, expected):
    value = PARAMETERS[name].check(PARAMETERS[name].parse(typed), name)
    assert repr(value) == repr(expected)


def test_numpy_values_and_paths_become_plain_python():
    given = {"replicates": np.int64(5), "sds": np.array([1.0]), "data": Path("a.csv")}
    assert repr([PARAMETERS[k].check(v, k) for k, v in given.items()]) == "[5, [1.0], 'a.csv']"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("replicates", 1),
        ("replicates", 2.5),
        ("replicates", True),
        ("replicates", None),
        ("level", 1),
        ("level", float("nan")),
        ("sds", []),
        ("sds", [1, -1]),
        ("family", "poison"),
        ("formula", 3),
        ("nagq", 0),
        ("reml", "maybe"),
        ("data", {"sheet": 2}),
    ],
)
def test_value_of_the_wrong_type_or_range_is_refused(name, value):
    with pytest.raises(InputError, match=name):
        PARAMETERS[name].check(value, name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a:\n  n: 1\n  n: 2\n", "line 3: 'n' is given twice"),
        (b"a:\n  n: [1\n", "line 3"),
        (b"a: 3\n", "indent"),
        (b"- a\n", "must hold chapters"),
        (b"a:\n  n: \xe9\n", "not UTF-8"),
        (b"a:\nn: 3\n", "indent 'n:' below"),
        (b"b:\n  n: 3\n", "Unknown chapter 'b'"),
        (b"a:\n  n: `x`\n", "single quotes"),
    ],
)
def test_faulty_parameter_file_names_its_fault(tmp_path, content, message):
    (tmp_path / "study.yml").write_bytes(content)
    chapters = {"a": notebooks.Notebook("01_a", '# %% tags=["parameters"]\nn = 1\n')}
    with pytest.raises(InputError, match=re.escape(message)):
        settings.read_file(tmp_path / "study.yml", chapters)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    ["a:\r\n  n: [2, 3]\r\n", "a:\t\n\tn:\t2, 3\t# é\n", "a:\n\xa0 n:\n\xa0 - 2\n\xa0 - 3"],
)
def test_parameter_file_reads_alike_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "study.yml").write_bytes(text.encode(encoding))
    chapters = {"a": notebooks.Notebook("01_a", '# %% tags=["parameters"]\nn = [1]\n')}
    assert settings.read_file(tmp_path / "study.yml", chapters) == {"a": {"n": [2, 3]}}


@pytest.mark.parametrize("copy", ["02_a.py", "01_a copy.py", "02_appendix.py"])
def test_chapter_that_cannot_be_told_apart_is_refused(tmp_path, copy):
    for name in ("01_a.py", copy):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=copy):
        notebooks.chapters(tmp_path)


def test_every_chapter_explains_its_parameters_and_accepts_its_own_listing(tmp_path, capsys):
    assert main(["params"]) == 0
    (tmp_path / "all.yml").write_text(capsys.readouterr().out, encoding="utf-8-sig")
    chapters = notebooks.chapters()
    listed = settings.read_file(tmp_path / "all.yml", chapters)
    for name, notebook in chapters.items():
        assert all(parameter.meaning for parameter in notebook.parameters.values())
        assert listed.get(name, {}).keys() == notebook.parameters.keys()
        assert not prepare(notebook, listed.get(name, {})).changed
