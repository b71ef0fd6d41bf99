import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import mixedbook as mb

GROUP = np.arange(8).repeat(6)


def line(rng, n=20, slope=0.5):
    x = np.linspace(-1, 1, n)
    return pd.DataFrame({"x": x, "y": slope * x + rng.normal(size=n)})


def batch(rng, replicates):
    x, z = rng.normal(size=(2, replicates, 48))
    eta = 0.5 * x + rng.normal(size=(replicates, 8))[:, GROUP]
    return {
        "g": GROUP,
        "arm": np.array(["a", "b"])[GROUP % 2],
        "w": 1.0 + GROUP,
        "x": x,
        "z": z,
        "y": rng.normal(eta),
        "gappy": np.where(z > 1.5, np.nan, eta + z),
        "hit": rng.random(x.shape) < expit(eta),
        "count": rng.poisson(np.exp(eta)),
    }


def test_least_squares_performs_as_theory_says():
    row = mb.run_study(line, "y ~ x", truth={"x": 0.5}, replicates=1500).table.iloc[0]
    se = (np.linspace(-1, 1, 20) ** 2).sum() ** -0.5
    power = stats.ncf.sf(stats.f.isf(0.05, 1, 18), 1, 18, (0.5 / se) ** 2)
    exact = {"bias": 0, "empirical_se": se, "model_se": se, "rmse": se, "coverage": 0.95}
    for name, value in (exact | {"power": power}).items():
        assert row[name] == pytest.approx(value, abs=3.5 * row[f"{name}_mcse"])


def test_monte_carlo_errors_match_the_spread_between_studies():
    def means(rng, replicates, copy):
        return {"y": rng.normal(0.5, size=(replicates, 8))}

    table = mb.run_study(means, "y ~ 1", {"copy": range(300)}, {"Intercept": 0.5}, 200).table
    for name in "bias", "empirical_se", "model_se", "rmse", "coverage", "power":
        assert table[f"{name}_mcse"].mean() == pytest.approx(table[name].std(), rel=0.13)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + arm", {}),
        ("y ~ x + arm + (1 | g)", {}),
        ("y ~ x + (1 | g)", {"weights": "w", "reml": False}),
        ("y ~ x + (x | g)", {}),
        ("y ~ x * z + scale(z) + (1 | g)", {}),
        ("gappy ~ x + (1 | g)", {}),
        ("hit ~ x + z", {"family": "binomial", "link": "probit"}),
        ("hit ~ x + arm + (1 | g)", {"family": "binomial"}),
        ("count ~ x + offset(z) + (1 | g)", {"family": "poisson", "nagq": 1}),
        ("count ~ x", {"family": "negative_binomial"}),
        ("count ~ x", {"family": "quasipoisson"}),
    ],
)
def test_a_batch_gives_the_answers_of_single_fits(formula, options):
    fitter = mb.glm if "|" not in formula else mb.glmer if "family" in options else mb.lmer
    methods = {
        "batch": mb.Model(formula, **options),
        "one": lambda d: fitter(formula, d, **options),
    }
    fits = mb.run_study(batch, methods, truth={"x": 0.5, "Intercept": 0}, replicates=10).estimates
    together, alone = (fits[fits["method"] == name] for name in methods)
    columns = ["estimate", "se", "df", "p_value", "lower", "upper"]
    np.testing.assert_allclose(together[columns], alone[columns], rtol=1e-3, atol=1e-6)
    assert together["status"].tolist() == alone["status"].tolist()
    assert together["estimate"].notna().all()


def test_groups_that_change_between_batches_are_followed():
    def regrouped(rng, replicates):
        return batch(rng, replicates) | {"g": rng.permutation(GROUP)}

    formula = "y ~ x + (1 | g)"
    methods = {"batch": formula, "one": lambda data: mb.lmer(formula, data)}
    se = mb.run_study(regrouped, methods, truth={"x": 0}, replicates=25).estimates["se"]
    np.testing.assert_allclose(se[:25], se[25:], rtol=1e-4)


def test_a_predictor_that_is_constant_by_chance_harms_no_other_replicate():
    def rare(rng, replicates):
        return {
            "x": 1.0 * (rng.random((replicates, 8)) < 0.85),
            "y": rng.normal(size=(replicates, 8)),
        }

    methods = {"batch": "y ~ x", "one": lambda data: mb.glm("y ~ x", data)}
    study = mb.run_study(rare, methods, truth={"x": 0}, replicates=60)
    estimates = study.estimates["estimate"]
    np.testing.assert_allclose(estimates[:60], estimates[60:])
    assert (study.table["used"] == estimates[:60].count()).all()
    assert 30 < estimates[:60].count() < 60


def test_failures_are_counted_with_their_reasons():
    def moody(data):
        if data["y"].iloc[0] > 0:
            raise ValueError("too large, née")
        return {"x": (1, 0.1)}

    study = mb.run_study(line, {"moody": moody, "OLS": "y ~ x"}, truth={"x": 1}, replicates=60)
    row = study.table.iloc[0]
    assert 5 < row["failed"] == 60 - row["used"] == study.failures["moody", "too large, née"]
    assert (row["coverage"], row["replicates"], study.table["failed"][1]) == (1, 60, 0)
    assert "too large" in repr(study)
    assert f"{row['failed']} failed" in study.note


def test_separation_is_counted_as_brute_force_finds_it():
    found = []

    def tiny(rng, replicates):
        return {"x": np.arange(8), "y": rng.random((replicates, 8)) < expit(np.arange(8) - 3.5)}

    def look(data):
        ones, zeros = data["x"][data["y"]], data["x"][~data["y"]]
        found.append(not (ones.min() < zeros.max() and zeros.min() < ones.max()))
        return {"x": 0}

    methods = [mb.Model("y ~ x", "binomial"), look]
    row = mb.run_study(tiny, methods, truth={"x": 1}, replicates=80).table.iloc[0]
    assert row["separated"] + row["failed"] == sum(found) == 80 - row["used"] > 10


def test_a_mistake_in_a_method_stops_the_study():
    with pytest.raises(KeyError, match="wrong"):
        mb.run_study(line, lambda data: data["wrong"], truth={"x": 0})


def test_methods_get_their_settings_and_cannot_disturb_each_other():
    def vandal(data, n, rng):
        data["y"] = 0.0
        return pd.Series({"x": n + 0 * rng.random(), "own": 1})

    settings, truth = [{"n": 10}, {"n": 30}], {"x": 0.5, "own": np.nan}
    table = mb.run_study(line, {"v": vandal, "o": "y ~ x"}, settings, truth, 20).table
    alone = mb.run_study(line, {"o": "y ~ x"}, settings, {"x": 0.5}, 20).table
    assert table["term"].tolist() == ["x", "own", "x"] * 2
    assert table["estimate"][[0, 3]].tolist() == [10, 30]
    assert table["estimate"][[2, 5]].tolist() == pytest.approx(alone["estimate"].tolist())
    assert table["coverage"][[0, 1]].isna().all()


def test_a_random_truth_is_matched_to_its_replicate():
    def single(rng):
        slope = rng.normal(0, 50)
        return line(rng, slope=slope), {"x": slope}

    def many(rng, replicates):
        slope, x = rng.normal(0, 50, replicates), np.linspace(-1, 1, 20)
        return {"x": x, "y": rng.normal(slope[:, None] * x)}, {"x": slope}

    for generate in single, many:
        row = mb.run_study(generate, "y ~ x", replicates=300).table.iloc[0]
        assert row["empirical_se"] == pytest.approx(row["model_se"], rel=0.15)


def test_own_intervals_are_used_and_can_be_replaced():
    def fixed(data):
        return pd.DataFrame({"estimate": 1.0, "se": 0.1, "lower": -1, "upper": 2}, ["x"])

    study = mb.run_study(line, fixed, truth={"x": 0}, replicates=5)
    assert study.table["coverage"][0] == 1
    assert study.summary(critical=2)["coverage"][0] == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": "y ~ xx"}, "Did you mean 'x'"),
        ({"methods": {}}, "Each method"),
        ({"methods": mb.Model("y ~ x", "poisson")}, "failed every time"),
        ({"truth": None}, "true values"),
        ({"truth": 0.5}, "truth must map"),
        ({"truth": {"intercept": 0}}, "'Intercept'"),
        ({"settings": {"m": [1]}}, "do not suit"),
        ({"settings": {"n": []}}, "settings must"),
        ({"settings": {"se": [1]}}, "another name"),
        ({"generate": lambda rng: [1, 2]}, "frame"),
        ({"generate": lambda rng, replicates: {"y": np.ones((5, replicates))}}, "has shape"),
        ({"level": 95}, "level"),
    ],
)
def test_bad_studies_are_explained(changes, message):
    call = {"generate": line, "methods": "y ~ x", "truth": {"x": 0}, "replicates": 5}
    with pytest.raises(mb.InputError, match=message):
        mb.run_study(**call | changes)


def test_the_plot_has_a_panel_a_setting_and_states_the_coverage():
    study = mb.run_study(line, "y ~ x", {"n": range(10, 17)}, {"x": 0.5}, 20)
    panels = mb.plots.study(study).axes
    coverages = study.table["coverage"]
    assert [axes.get_title("right") for axes in panels] == [f"{c:.0%} cover" for c in coverages]
    misses = [len(axes.lines[1].get_xdata()) // 3 for axes in panels]
    assert misses == (20 * (1 - coverages)).round().tolist()


def by_statsmodels(data):
    from statsmodels.api import OLS

    return OLS(data["y"], data[["x"]].assign(Intercept=1)).fit()


def slope_row(data):
    return mb.glm("y ~ x", data).coefficients.loc["x"]


def test_every_form_of_answer_is_read_alike():
    methods = {
        "formula": "y ~ x",
        "statsmodels": by_statsmodels,
        "row": slope_row,
        "tuple": lambda data: tuple(slope_row(data)[:3]),
        "nested": lambda data: {"x": slope_row(data).to_dict()},
        "number": lambda data: slope_row(data)["estimate"],
        "test": lambda data: mb.anova(mb.glm("y ~ x", data)),
    }
    table = mb.run_study(line, methods, None, {"x": 0.5}, 20).table.set_index("method")
    measures = table[["used", "bias", "model_se", "coverage", "power"]]
    for name, row in measures.iterrows():
        known = {"number": ["used", "bias"], "test": ["used", "power"]}.get(name, row.index)
        assert row[known].tolist() == pytest.approx(measures.loc["formula", known].tolist())


@pytest.mark.parametrize("nothing", [None, np.nan, {"x": (np.nan, 1)}])
def test_a_method_without_an_answer_has_failed(nothing):
    methods = {"first": lambda d: d["y"][0], "shy": lambda d: nothing if d["y"][0] > 0 else 1}
    study = mb.run_study(line, methods, None, {"x": 0}, 20)
    positive = (study.estimates.query("method == 'first'")["estimate"] > 0).sum()
    assert study.table[["used", "failed"]].iloc[1].tolist() == [20 - positive, positive]


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"x": (1, 0.2, 0.6, 1.4)}, "optional third"),
        ("high", "must return"),
        (pd.DataFrame({"estimate": [1, 2]}, ["x", "x"]), "one row a term"),
        ((1, -0.2), "negative"),
        ({"estimate": 1, "status": "fine"}, "status"),
    ],
)
def test_an_unreadable_answer_is_explained(answer, message):
    with pytest.raises(mb.InputError, match=message):
        mb.run_study(line, lambda data: answer, None, {"x": 0}, 2)


def test_functions_take_data_that_are_no_table():
    def pair(rng):
        return rng.normal(size=(2, 9))[0], np.full(9, 3.0)

    study = mb.run_study(pair, lambda xy: xy[1].mean(), None, {"mean": 2}, 1e1)
    assert study.table[["replicates", "bias"]].iloc[0].tolist() == [10, 1]


def test_a_failing_generator_names_its_setting():
    with pytest.raises(ValueError, match="'n': -1"):
        mb.run_study(line, "y ~ x", {"n": [5, -1]}, {"x": 0}, 2)


def test_a_batch_of_proportions_gives_the_answers_of_single_fits():
    def shares(rng, replicates):
        return {"x": np.arange(4.0), "n": 6, "y": rng.binomial(6, 0.4, (replicates, 4)) / 6}

    methods = {
        "batch": mb.Model("y ~ x", "binomial", weights="n"),
        "single": lambda data: mb.glm("y ~ x", data, "binomial", weights="n"),
    }
    table = mb.run_study(shares, methods, None, {"x": 0}, 20).table
    assert table["model_se"][0] == pytest.approx(table["model_se"][1])
    assert table["bias"][0] == pytest.approx(table["bias"][1])
