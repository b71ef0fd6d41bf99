"""What users of lme4 and statsmodels type, and what they expect of it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import mixedbook as mb


@pytest.fixture
def data():
    rng, n = np.random.default_rng(0), 120
    group = np.arange(n) // 10
    table = pd.DataFrame(
        {"g": group, "arm": np.where(group % 2, "b", "a"), "f": rng.choice(list("abc"), n)}
    )
    table[["x", "z", "y"]] = rng.normal(size=(n, 3))
    table["y"] += rng.normal(size=12)[group]
    table["w"], table["sick"] = rng.integers(1, 4, n), np.where(table["y"] > 0, "yes", "no")
    return table


@pytest.mark.parametrize("kind", ["plain", "repeated index", "polars"])
def test_a_refit_can_bring_in_other_columns(data, kind):
    data.loc[[3, 50], "x"], data.loc[70, "z"] = np.nan, np.nan
    table = {"plain": data, "repeated index": data.set_axis(data.index // 7)}.get(kind)
    table = pl.from_pandas(data) if table is None else table
    fit = mb.lmer("y ~ x + (1 | g)", table, weights="w").refit(". ~ . + z").refit("~ . + f")
    direct = mb.lmer("y ~ x + z + f + (1 | g)", table, weights="w")
    assert (fit.formula, fit.dropped) == (direct.formula, {"missing x": 2, "missing z": 1})
    assert fit.params.to_dict() == approx(direct.params.to_dict())


def test_a_refit_sees_the_data_as_they_were_and_a_pickle_holds_only_what_is_used(data):
    fit, expected = mb.glm("y ~ x", data.assign(name="A. Patient")), mb.glm("y ~ z", data[:40]).llf
    assert b"A. Patient" not in pickle.dumps(fit)
    fit = mb.glm("y ~ x", data)
    data.loc[:, "z"] = 0.0
    assert fit.refit(rows=range(40)).refit("y ~ z").llf == approx(expected)


@pytest.mark.parametrize(
    ("change", "result"),
    [
        (". ~ . - x", "y ~ 0 + z + (1 | g)"),
        ("exp(.) ~ .", "exp(y) ~ 0 + x + z + (1 | g)"),
        (". ~ . - (1 | g) + I(.5 * w)", "y ~ 0 + x + z + I(.5 * w)"),
    ],
)
def test_dots_stand_for_the_old_formula(data, change, result):
    assert mb.lmer("y ~ x + z - 1 + (1 | g)", data).refit(change).formula == result


def test_an_event_and_a_link_are_kept_only_where_they_apply(data):
    fit = mb.glm("sick ~ x", data, "binomial", "probit", event="no")
    assert (fit.refit("sick ~ z").event, fit.refit("z > 0 ~ x").event) == ("no", "True")
    assert fit.refit(family="quasibinomial").link == "probit"
    assert fit.refit("w ~ x", family="poisson").link == "log"


@pytest.mark.parametrize(
    "rows",
    [
        pd.Series({"f[c]": -1, "x": 0, "f[b]": 1, "Intercept": 0}),
        pd.DataFrame({"f[c]": [-1], "f[b]": [1]}),
        [{"f[b]": 1, "f[c]": -1}],
        [0, 0, 1, -1],
        [0, 0, 0, 1, -1],
    ],
)
def test_a_contrast_goes_by_names_or_by_the_order_of_params(data, rows):
    with pytest.warns(mb.ModelWarning, match="aliased"):
        fit = mb.glm("y ~ x + I(2 * x) + f", data)
    assert fit.contrast(rows)["estimate"].item() == approx(fit.params["f[b]"] - fit.params["f[c]"])


@pytest.mark.filterwarnings("error")
def test_new_rows_in_any_form(data):
    fit, row = mb.glmer("sick ~ x + (1 | g)", data), data.iloc[[4]]
    expected = fit.predict(row, effects="averaged").item()
    for new in ({"x": row["x"].item()}, row.iloc[0], pl.from_pandas(row[["x"]]).lazy()):
        assert fit.predict(new, effects="averaged").item() == approx(expected)
    slopes = fit.refit("sick ~ x + (0 + x | g)")
    assert slopes.predict({"x": np.nan}, effects="averaged").isna().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, d: mb.lmer(m.formula, d, REML=False), "Did you mean 'reml'"),
        (lambda m, d: mb.glmer("sick ~ (1 | g)", d, nAGQ=5), "Did you mean 'nagq'"),
        (lambda m, d: mb.lmer(d, m.formula), "formula comes first"),
        (lambda m, d: mb.glm("w ~ x", d, "nbinom2"), "Did you mean 'negative_binomial'"),
        (lambda m, d: mb.glm("y ~ s(x)", d), r"ns\(x, 3\)"),
        (lambda m, d: mb.glm("y ~ . - sik", d), "Did you mean 'sick'"),
        (lambda m, d: mb.glm("y ~ x-z", d.assign(**{"x-z": d["w"]})), "hyphen needs backticks"),
        (lambda m, d: mb.glm("w + g ~ x", d, "binomial"), r"cbind\(w, g\)"),
        (lambda m, d: m.predict(d[["g"]]), "new data have no column 'x'"),
        (lambda m, d: mb.glm("w ~ x", d[:2], "quasipoisson"), "no dispersion"),
        (lambda m, d: m.refit(REML=False), "Did you mean 'reml'"),
        (lambda m, d: m.refit(reml="no"), "True or False"),
        (lambda m, d: m.refit(nagq=0), "from 1 up"),
        (lambda m, d: m.refit(rows=[500]), "positions below 120"),
        (lambda m, d: m.refit("w ~ (1 | g)", family="quasipoisson"), "no likelihood"),
        (lambda m, d: m.predict(newdata=d), "Did you mean 'new'"),
        (lambda m, d: m.predict(d[["x"]]), "effects='zero'"),
        (lambda m, d: m.conf_int(0.95), "0.05 for a 95% interval"),
        (lambda m, d: m.contrast("x = 0"), "weights by name"),
        (lambda m, d: m.simulate(seed=-1), "seed must be"),
        (lambda m, d: mb.anova(m, m), r"use compare\("),
        (lambda m, d: mb.profile(m, 0.9), "Unknown parameter 0.9"),
    ],
)
def test_slips_are_refused_with_the_way_forward(data, call, message):
    with pytest.raises(mb.InputError, match=message):
        call(mb.lmer("y ~ x + (1 | g)", data), data)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("(arm | g)", "do not vary enough within"),
        ("(0 + arm | g)", "do not vary enough within"),
        ("(x + I(g %% 2 + 2000) | g)", "do not vary enough within"),
        ("factor(g) + (x | g)", "its own value"),
        ("x:factor(g) + (x || g)", "its own value"),
    ],
)
def test_variances_that_no_data_could_show_are_refused(data, right, message):
    with pytest.raises(mb.InputError, match=message):
        mb.lmer(f"y ~ {right}", data)


@pytest.mark.parametrize(
    "right", ["(0 + arm || g)", "(arm || g)", "(I(g %% 3 + 2000) | g)", "factor(g) + (0 + x | g)"]
)
def test_their_identified_relatives_are_fitted(data, right):
    assert mb.lmer(f"y ~ {right}", data).converged


@pytest.mark.parametrize("odd", ["5 mg", "5mg", "10%", "$5", "7,5", "3 days"])
def test_units_in_some_cells_do_not_make_a_factor(data, odd):
    table = data.assign(dose=np.resize(["5", "10", odd], len(data)))
    with pytest.raises(mb.InputError, match="in row 2 .*The rest of the column is numbers"):
        mb.glm("y ~ dose", table)
    assert len(mb.glm("y ~ factor(dose)", table).params) == 3


@pytest.mark.parametrize(
    "levels", [["2", "3a", "3b"], ["0", "5 mg", "9 mg"], ["1", "2", "3 or more"]]
)
def test_categories_with_digits_are_a_factor(data, levels):
    assert len(mb.glm("y ~ u", data.assign(u=np.resize(levels, len(data)))).params) == 3


@pytest.mark.parametrize("term", ["a:b", "b:a", "b:c"])
def test_the_groups_of_an_interaction_in_a_long_table(term):
    rng = np.random.default_rng(0)
    inner = rng.integers(0, 400, 2000)
    table = pd.DataFrame({"b": inner, "a": inner * 7 % 30, "c": rng.integers(0, 9, 2000)})
    fit = mb.lmer(f"y ~ (1 | {term})", table.assign(y=rng.normal(size=2000)))
    groups, factor = table.groupby(term.split(":")), fit.design.factors[0]
    assert factor.codes.tolist() == groups.ngroup().tolist()
    assert factor.levels.tolist() == [f"{one}:{other}" for one, other in groups.groups]


def test_opposite_separations_have_no_joint_limit(data):
    data["sick"] = data["sick"].mask(data["g"] == 0, "yes").mask(data["f"] == "c", "no")
    data = data[(data["g"] > 0) | (data["f"] != "c")].assign(first=lambda d: d["g"] == 0)
    with pytest.warns(mb.ModelWarning, match="Separation"):
        fit = mb.glm("sick ~ first * x + f", data, "binomial")
    assert fit.predict(data).tolist() == approx(fit.fittedvalues.tolist())
    new = {"first": [True, False, True, True], "f": list("acca"), "x": [0, 0, 0, 99]}
    assert fit.predict(new).tolist() == approx([1, 0, np.nan, np.nan], nan_ok=True)
    means = mb.marginal_means(fit, "first", at={"f": list("abc")}).means["estimate"]
    assert means.tolist() == approx([0, np.nan], nan_ok=True)


def test_a_separated_level_is_left_out_of_other_predictors_means(data):
    data["sick"] = data["sick"].mask(data["f"] == "c", "no")
    with pytest.warns(mb.ModelWarning, match="Separation"):
        result = mb.marginal_means(mb.glm("sick ~ arm + f", data, "binomial"), "arm")
    rest = mb.marginal_means(mb.glm("sick ~ arm + f", data[data["f"] != "c"], "binomial"), "arm")
    assert result.means.to_numpy() == approx(rest.means.to_numpy(), 1e-5)
    assert "as separated: f = c" in result.notes[-1]


def test_tables_in_jupyter_keep_their_whole_text(data):
    small = mb.glm("y ~ `$x$`", data.rename(columns={"x": "$x$"}))
    html = mb.compare(
        small, small.refit(". ~ . + z"), small.refit(". ~ . + f + (1 | g)")
    )._repr_html_()
    assert "mathjax_ignore" in html and "..." not in html
