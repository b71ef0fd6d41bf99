import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixedbook.formula import build_design

R = json.loads(Path(__file__).with_name("matrices.json").read_text(encoding="utf-8"))
DATA = pd.DataFrame(R["data"])


@pytest.mark.parametrize("right", R["cases"])
def test_terms_and_columns_are_rs(right):
    want, design = R["cases"][right], build_design(f"y ~ {right}", DATA)
    assert_allclose(design.X, want["X"], atol=1e-9)
    terms = {label: where for label, where in design.terms.items() if label != "Intercept"}
    assert [t.replace(" ", "") for t in terms] == [t.replace(" ", "") for t in want["terms"]]
    for number, where in enumerate(terms.values(), 1):
        assert set(want["assign"][where]) == {number}


@pytest.mark.parametrize("right", R["cases"])
def test_new_rows_reuse_the_fitted_transformations(right):
    design = pickle.loads(pickle.dumps(build_design(f"y ~ {right}", DATA)))
    new = pd.DataFrame(R["new"]).drop(columns="y")
    assert_allclose(design.encode(new).X, R["cases"][right]["new"], atol=1e-9, rtol=1e-9)
    assert_allclose(design.encode(new[:1]).X, design.encode(new).X[:, :1], atol=1e-12)
    assert_allclose(design.encode(design.frame).X, design.X, atol=1e-12)


@pytest.mark.parametrize("right", ["a * b * g - a:b", "0 + a:b", "a/x", "factor(k)"])
def test_names_are_rs_with_brackets(right):
    names = build_design(f"y ~ {right}", DATA).names
    plain = [name.replace("[", "").replace("]", "") for name in names]
    assert plain == [
        name.replace("(Intercept)", "Intercept") for name in R["cases"][right]["names"]
    ]


@pytest.mark.parametrize(
    ("ours", "rs"),
    [
        ("C(a, Treatment('mid'))", "relevel(factor(a), ref = 'mid')"),
        ("C(a, Treatment(reference='mid'))", "relevel(factor(a), ref = 'mid')"),
        ("C(a, contr.treatment(base='mid'))", "relevel(factor(a), ref = 'mid')"),
        ("C(a, levels=['mid', 'low', 'High'])", "factor(a, levels = c('mid', 'low', 'High'))"),
        ("C(k, Treatment(10)) * x", "relevel(factor(k), '10') * x"),
        ("C(a, Sum)", "C(factor(a), sum)"),
        ("C(k, Poly())", "ordered(k)"),
        ("C(k)", "factor(k)"),
        ("splines::ns(Q('x'), 4)", "ns(x, 4)"),
        ("(a + b + x)**2", "(a + b + x)^2"),
        ("I(x - mean(x))", "scale(x, scale = FALSE)"),
        ("I((x - mean(x, na.rm = TRUE)) / sd(x))", "scale(x)"),
        ("I(z % 1.5) + I(np.floor(z / 0.5))", "I(z %% 1.5) + I(z %/% 0.5)"),
    ],
)
def test_other_spellings_give_the_same_columns(ours, rs):
    design = build_design(f"y ~ {ours}", DATA)
    assert_allclose(design.X, R["cases"][rs]["X"], atol=1e-9)
    assert_allclose(design.encode(R["new"]).X, R["cases"][rs]["new"], atol=1e-9)


def test_sum_coding_keeps_the_slices():
    want = R["cases"]["C(factor(a), contr.sum) * C(factor(b), contr.sum)"]["X"]
    design = build_design("y ~ a * b", DATA)
    assert_allclose(design.recoded("sum"), want)
    back = build_design("y ~ C(a, Sum) * C(b, Helmert)", DATA).recoded("treatment")
    assert_allclose(back, R["cases"]["a * b"]["X"])
    assert design.term_variables == {"Intercept": set(), "a": {"a"}, "b": {"b"}, "a:b": {"a", "b"}}


def test_levels_sort_as_in_an_english_locale():
    data = pd.DataFrame({"f": R["sorted"][::-1], "y": np.arange(len(R["sorted"]))})
    assert build_design("y ~ factor(f)", data).levels == {"f": R["sorted"]}
