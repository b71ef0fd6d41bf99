import numpy as np
import pandas as pd
import pytest

import mixedbook as mb
from mixedbook.formula import build_design, parse_formula, quote_name

DATA = pd.DataFrame({"y": [1.0, 3, 2, 5, 4, 9], "x": [1, 2, 3, 4, 5, 7], "g": list("aabbcc")})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('y ~ __import__("os").getcwd()', "Cannot read"),
        ('y ~ eval("x")', "Unknown function"),
        ("y ~ x.__class__", "Unknown column"),
        ("y ~ lgo(x)", "'log'"),
        ("y ~ X", "Did you mean 'x'"),
        ("y ~ my column", "backticks"),
        ("y ~ x +", "found the end"),
        ("y ~ (x", "expected '\\)'"),
        ("x + g", "needs a response"),
        ("~ x", "needs a response"),
        ("y ~ x ~ g", "one '~'"),
        ("y ~ x + 1 | g", "parentheses"),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ 2 * x", "inside I"),
        ("y ~ 'x'", "backticks"),
        ("y ~ x * (1 | g)", "with '\\+' only"),
        ("y ~ (0 | g)", "no effects"),
        ("y ~ (x | 1)", "grouping column"),
        ("y ~ y + x", "also on the right"),
        ("y ~ x - offset(x)", "subtract an offset"),
        ("y ~ cbind(x, x)", "whole response"),
        ("y ~ poly(x, 6)", "distinct values"),
        ("y ~ poly(x, degre = 2)", "degre"),
        ("y ~ sqrt(x, x)", "do not suit"),
        ("y ~ log()+x", "no column"),
        ("y ~ ns(x, knots = 20)", "between 1 and 7"),
        ("y ~ relevel(g, 'B')", "Did you mean 'b'"),
        ("y ~ relevel(factor(x - 1), 2)", "Quote the name"),
        ("y ~ I(g == 'A')", "Did you mean 'a'"),
        ("y ~ factor(g, levels = c('a', 'b'))", "'c' in row 4"),
        ("y ~ log(x - 1)", "-inf in row 0.*There x is 1"),
        ("y ~ log(g)", "'a' in row 0"),
        ("y ~ C(g, Summ)", "Did you mean 'sum'"),
        (None, "must be text"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(text, message):
    with pytest.raises(mb.InputError, match=message):
        build_design(text, DATA)


@pytest.mark.parametrize(
    "right",
    [
        "x + " * 20_000 + "x",
        "(" * 100 + "x" + ")" * 100,
        "-" * 100 + "x",
        "*".join(f"v{i}" for i in range(40)),
        "(" + "+".join(f"v{i}" for i in range(100)) + ")^99",
    ],
    ids=["length", "brackets", "signs", "product", "power"],
)
def test_a_formula_past_a_limit_is_refused(right):
    with pytest.raises(mb.InputError, match="limit"):
        parse_formula(f"y ~ {right}")


def test_a_long_sum_is_no_deep_nesting():
    assert len(parse_formula("y ~ " + " + ".join(f"v{i}" for i in range(1500))).terms) == 1500


def test_an_id_as_a_fixed_factor_is_refused_before_allocating():
    data = pd.DataFrame({"y": np.arange(200_000.0), "id": np.arange(200_000) // 2})
    with pytest.raises(mb.InputError, match=r"100,000 columns.*\(1 \| factor\(id\)\)"):
        build_design("y ~ factor(id)", data)


@pytest.mark.parametrize(
    "name",
    ["a.b", "âge", "class", "lambda", "年龄", "T", "C", "pi", "log", "my var", "2nd", "TRUE", "Inf"]
    + ["a|b *x* <script>alert(1)</script> #let $x$", "=1+1", "tick`s", "back\\slash", "a~b", "."],
)
def test_any_column_name_works(name):
    data = DATA.rename(columns={"x": name})
    design = build_design(f"y ~ {quote_name(name)} + (1 | g)", data)
    assert design.names == ("Intercept", name)
    assert list(design.X[1]) == list(DATA.x)
    assert build_design(design.formula.without_bars().text, data).names == design.names


def test_a_dot_is_every_other_column():
    assert build_design("y ~ . - g + (1 | g)", DATA).formula.text == "y ~ x + (1 | g)"


def test_a_formula_pasted_from_a_paper_is_read():
    assert build_design("y ∼ relevel(g, “b”)\n\xa0− 1", DATA).X.shape == (3, 6)


def test_a_formula_can_be_edited_and_printed():
    formula = parse_formula("log(y)~a*`b c`+offset(log(t))+(x||s/k)")
    bars = "(x || k:s) + (x || s)"
    assert formula.response == "log(y)"
    assert formula.variables == ("y", "a", "b c", "x", "k", "s", "t")
    assert formula.without_bars().text == "log(y) ~ a + `b c` + a:`b c` + offset(log(t))"
    assert formula.drop("a:b c").text == f"log(y) ~ a + `b c` + offset(log(t)) + {bars}"
    assert [str(bar) for bar in formula.drop(formula.bars[0]).bars] == ["(x || s)"]
    assert [term.label for term in formula.add("I(x^2)").terms] == ["a", "b c", "I(x^2)", "a:b c"]
    assert parse_formula("y ~ x + (1|g)").drop("x").text == "y ~ 1 + (1 | g)"
    with pytest.raises(mb.InputError, match="Unknown term"):
        formula.drop("z")


def test_random_text_gives_a_design_or_a_clear_error():
    words = ["x", "g", "1", "2", "'a'", "c(1, 2)", "TRUE", "poly(x, 2)", "Sum()", "factor(g)"]
    calls = ["I", "log", "scale", "poly", "ns", "bs", "factor", "relevel", "C", "cut", "ifelse"]
    calls += ["offset", "interaction", "as.numeric", "mean", "pmax", "dummy", "c", "quantile", ""]
    operators = ["+", "-", "*", "/", ":", "^", "|", "||", "%in%", "==", ">", "&", "%%"]
    rng = np.random.default_rng(0)

    def expression(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(words[: rng.choice([2, 10])])
        if rng.random() < 0.4:
            return f"{expression(depth - 1)} {rng.choice(operators)} {expression(depth - 1)}"
        arguments = [expression(depth - 1) for _ in range(rng.choice([1, 1, 2, 3]))]
        return f"{rng.choice(calls)}({', '.join(arguments)})"

    built = 0
    for _ in range(1500):
        try:
            design = build_design(f"y ~ {expression(3)}", DATA)
        except mb.InputError:
            continue
        built += 1
        assert np.allclose(design.encode(DATA).X, design.X), design.formula.text
    assert built > 100
