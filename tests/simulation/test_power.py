import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixedbook as mb
from mixedbook.simulation.resizing import Resizer
from mixedbook.simulation.searching import search_groups

TRIAL = {
    "model": "y ~ arm + (1 | clinic)",
    "effects": {"arm[new]": 0.5},
    "sds": {"clinic": 0.5, "Residual": 1},
    "between": {"arm": ["old", "new"]},
}


def t_power(shift, df):
    return stats.ncf.sf(stats.f.isf(0.05, 1, df), 1, df, shift**2)


@pytest.fixture(scope="module")
def trial():
    return mb.power(mb.assume(**TRIAL), "arm", [10, 20, 40], [20, 40], [0.5, 0], 2000)


def test_a_cluster_randomised_trial_has_its_closed_form_power(trial):
    rows = trial.table.query("effect > 0")
    se = np.sqrt(4 * (0.25 + 1 / rows["size"]) / rows["groups"])
    assert (
        abs(rows["power"] - t_power(0.5 / se, rows["groups"] - 2)) < 3 * rows["power_mcse"]
    ).all()


def test_the_linear_test_keeps_its_level(trial):
    assert trial.table.query("effect == 0")["power"].between(0.035, 0.065).all()


def test_random_slopes_have_their_closed_form_power():
    sds = {"id": {"Intercept": 2, "week": 1}, "Residual": 1}
    growth = mb.assume(
        "y ~ week + (week | id)",
        {"week": 0.7},
        sds,
        within={"week": range(6)},
        correlations={"id": 0.3},
    )
    row = mb.power(growth, "week", 12, replicates=2000).table.iloc[0]
    exact = t_power(0.7 / np.sqrt((1 + 1 / 17.5) / 12), 11)
    assert row["rows"] == 72
    assert row["power"] == pytest.approx(exact, abs=3 * row["power_mcse"])


@pytest.mark.parametrize(
    ("formula", "family", "intercept"),
    [("cbind(y, n - y) ~ x", "binomial", -1), ("y ~ x + offset(log(n))", "poisson", -2)],
)
def test_generalised_tests_are_near_their_level_from_ten_groups(formula, family, intercept):
    model = mb.Model(f"{formula} + (1 | g)", family)
    null = mb.assume(model, {"Intercept": intercept, "x": 0}, {"g": 0.5}, {"x": [0, 1], "n": 20})
    table = mb.power(null, "x", [10, 30], 1, replicates=3000).table
    assert table["power"].between(0.025, 0.075).all()  # within half of the nominal level
    assert not table["failed"].any()


def test_a_pilot_gives_the_power_of_its_own_standard_error():
    pilot = mb.lmer("Reaction ~ Days + (Days | Subject)", mb.load_dataset("sleepstudy"))
    table = mb.power(pilot, "Days", [18, 36], effect=3, replicates=1000).table
    exact = t_power(3 / pilot.bse["Days"] * np.sqrt([1, 2]), np.array([17, 35]))
    assert (abs(table["power"] - exact) < 3 * table["power_mcse"]).all()


def test_the_smallest_design_weighs_rows_against_groups(trial):
    assert trial.smallest(0.75)[["groups", "size"]].tolist() == [40, 20]
    assert trial.smallest(0.45, group_cost=5)[["groups", "size"]].tolist() == [20, 20]
    assert trial.smallest(0.99) is None


def test_a_design_ignores_the_rest_of_the_grid(trial):
    alone = mb.power(mb.assume(**TRIAL), "arm", 20, 40, replicates=2000).table.iloc[0]
    assert alone.equals(trial.table.iloc[4].rename(0))


def test_resizing_keeps_arms_in_proportion_and_times_in_range():
    chicks = mb.load_dataset("ChickWeight").sample(frac=1, random_state=0)
    design = mb.lmer("weight ~ Time + factor(Diet) + (1 | Chick)", chicks).design
    resized = Resizer(design, None, 2)(15, 30)
    assert np.bincount(resized.factors[0].codes).tolist() == [30] * 15
    assert (resized.X[2:].sum(axis=1) / 30).tolist() == [3, 3, 3]  # of 10, 10 and 10 in 50
    assert (resized.X[1].min(), resized.X[1].max()) == (0, 21)


def test_size_counts_the_groups_of_a_nested_factor():
    pilot = mb.lmer("math ~ year + (1 | schoolid/childid)", mb.load_dataset("egsingle"))
    resized = Resizer(pilot.design, None, 1)(100, 7)
    assert {f.name: f.n_levels for f in resized.factors} == {
        "schoolid": 100,
        "childid:schoolid": 700,
    }
    assert mb.power(pilot, "year", 5, 4, replicates=5).unit == "childid:schoolid"


def test_one_crossed_factor_grows_while_the_other_stays():
    rows = pd.DataFrame(
        [(s, i, i % 2) for s in range(4) for i in range(10)], columns=["s", "i", "x"]
    )
    sds = {"s": 1, "i": 0.5, "Residual": 1}
    crossed = mb.assume("y ~ x + (1 | s) + (1 | i)", {"x": 1}, sds, data=rows)
    with pytest.raises(mb.InputError, match="crossed"):
        mb.power(crossed, "x", 10)
    row = mb.power(crossed, "x", 20, factor="s", replicates=1000).table.iloc[0]
    exact = t_power(1 / np.sqrt(4 * (0.25 + 1 / 20) / 10), 8)
    assert row["rows"] == 200
    assert row["power"] == pytest.approx(exact, abs=3 * row["power_mcse"])


def test_studies_without_a_p_value_count_as_not_significant():
    model = mb.Model("y ~ x + (1 | g)", "binomial", nagq=1)
    stark = mb.assume(model, {"Intercept": -5, "x": 5}, {"g": 0.3}, {"x": [0, 1]})
    row = mb.power(stark, "x", 10, 5, replicates=40).table.iloc[0]
    assert row["separated"] > 20
    assert row["power"] <= 1 - row["separated"] / 40


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"effects": {"arm": 1}}, r"arm\[new\]"),
        ({"effects": {"arm[new]": "big"}}, "finite numbers"),
        ({"sds": {"clinic": 1}}, "'Residual'"),
        ({"sds": {"clinic": -1, "Residual": 1}}, "negative"),
        ({"sds": {"clinic": 1, "Residual": 0}}, "positive"),
        ({"between": None}, "values of 'arm'"),
        ({"correlations": {"clinic": 0.5}}, "correlation"),
        ({"shape": 2}, "shape"),
        ({"model": "y ~ arm"}, "no random term"),
        ({"model": mb.Model("y ~ arm + (1 | clinic)", "poisson")}, "'Intercept'"),
    ],
)
def test_bad_assumptions_are_explained(changes, message):
    with pytest.raises(mb.InputError, match=message):
        mb.assume(**TRIAL | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"term": "arms"}, "Did you mean"),
        ({"groups": None}, "how many groups"),
        ({"sizes": None}, "how many rows"),
        ({"groups": 2}, "With 2 groups"),
        ({"sizes": 1}, "residual variance"),
        ({"groups": [10.5]}, "whole number"),
        ({"groups": 10**9}, "limit"),
        ({"alpha": 5}, "alpha"),
        ({"target": 80}, "target"),
        ({"effect": [[1, 2], 0]}, "by name"),
        ({"factor": "clinics"}, "'clinic'"),
    ],
)
def test_bad_designs_are_explained(changes, message):
    with pytest.raises(mb.InputError, match=message):
        mb.power(mb.assume(**TRIAL), **{"term": "arm", "groups": 10, "sizes": 5} | changes)


def test_the_plot_has_a_panel_for_power_and_one_for_the_type_i_error(trial):
    power, level = mb.plots.power(trial).axes
    assert (power.get_ylabel(), level.get_ylabel()) == ("Power", "Type I error")
    assert power.lines[0].get_ydata().tolist() == trial.table["power"][:3].tolist()


def test_many_failed_fits_are_announced():
    model = mb.Model("y ~ x + (1 | g)", "gamma", "inverse", nagq=1)
    impossible = mb.assume(model, {"Intercept": 1, "x": -2}, {"g": 0.1}, {"x": [0, 1]}, shape=5)
    with pytest.warns(mb.ModelWarning, match="100% of a design's fits failed"):
        assert mb.power(impossible, "x", 6, 4, replicates=5).table["failed"][0] == 5


THREE_ARMS = TRIAL | {"between": {"arm": list("abc")}, "effects": {"arm[b]": 0.3, "arm[c]": 0.6}}


def test_three_arms_have_the_power_of_the_non_central_f():
    effects = [{"arm[b]": 0.3, "arm[c]": 0.6}, 0]
    result = mb.power(mb.assume(**THREE_ARMS), "arm", 30, 20, effects, 3000)
    exact = stats.ncf.sf(stats.f.isf(0.05, 2, 27), 2, 27, 10 * 0.18 / (0.25 + 1 / 20))
    assert (abs(result.table["power"] - [exact, 0.05]) < 3 * result.table["power_mcse"]).all()
    assert result.smallest(0.3)["effect"] == "0.3, 0.6"
    assert len(mb.plots.power(result).axes) == 2
    with pytest.raises(mb.InputError, match="by name"):
        mb.power(mb.assume(**THREE_ARMS), "arm", 30, 20, [0.3, 0.6])


def test_a_search_finds_the_clinics_that_the_closed_form_needs():
    result = mb.power(mb.assume(**TRIAL), "arm", sizes=[5, 40], effect=[0.3, 0], target=0.9)
    needed = result.needed()
    se = np.sqrt(4 * (0.25 + 1 / needed["size"]) / needed["groups"])
    assert t_power(0.3 / se, needed["groups"] - 2) == pytest.approx([0.9, 0.9], abs=0.03)
    assert (result.table["groups"] % 2 == 0).all()
    assert result.table.query("effect == 0")["groups"].tolist() == needed["groups"].tolist()
    assert len(mb.plots.power(result).legends[0].texts) == 2


@pytest.mark.parametrize("answer", [3, 6, 21, 48, 300, 999, 2000])
def test_a_search_brackets_the_answer_however_the_power_rises(answer):
    tried = []

    def jump(count):
        tried.append(count)
        return float(count >= answer)

    found = search_groups(jump, range(3, 1000, 3), 0.8, 0.05)
    assert min(answer, 999) <= found <= 1.02 * answer
    assert len(set(tried)) == len(tried) < 25


def test_a_search_stays_within_its_range_and_skips_designs_too_small_to_fit():
    arms = mb.assume(**THREE_ARMS)
    assert mb.power(arms, "arm", 10, 5, target=0.99, replicates=50).smallest() is None
    huge = mb.power(arms, "arm", [2, 50], 5, {"arm[b]": 50, "arm[c]": 0}, 50, target=0.8)
    assert huge.smallest()["groups"] == 6


@pytest.mark.parametrize(
    ("values", "step"), [([0, 1] * 3, 2), ([0, 1, 1] * 2, 3), ([0, 1] * 5 + [1], 1), (range(8), 1)]
)
def test_a_search_steps_by_whole_allocations_only_if_they_are_simple(values, step):
    rows = pd.DataFrame({"x": values, "g": range(len(values))}).loc[lambda d: d.index.repeat(2)]
    truth = mb.assume("y ~ x + (1 | g)", {}, {"g": 1, "Residual": 1}, data=rows)
    assert Resizer(truth.design, None, 1).balanced_counts(4, 100, 2).step == step


def test_weights_are_the_trials_of_a_stated_proportion():
    def power(formula, weights=None, family="binomial"):
        model = mb.Model(f"{formula} ~ x + (1 | g)", family, weights=weights)
        truth = mb.assume(model, {"Intercept": 0, "x": 0.6}, {"g": 0.3}, {"x": [0, 1], "n": 20})
        return mb.power(truth, "x", 20, 1, replicates=100).table

    assert power("y", "n").equals(power("cbind(y, n - y)"))
    with pytest.raises(mb.InputError, match="weights"):
        power("y", "n", "poisson")


def test_an_aliased_column_of_the_pilot_is_ignored():
    sleep = mb.load_dataset("sleepstudy").eval("Hours = 24 * Days")
    with pytest.warns(mb.ModelWarning):
        pilot = mb.lmer("Reaction ~ Days + Hours + (1 | Subject)", sleep)
    plain = pilot.refit("Reaction ~ Days + (1 | Subject)")
    a, b = (mb.power(fit, "Days", 9.0, effect=2, replicates=100).table for fit in (pilot, plain))
    assert a.equals(b)
