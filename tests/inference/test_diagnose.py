"""The checks against brute force and closed forms, and their error rates by simulation."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mixedbook as mb
from mixedbook.inference.diagnostics.completion import Completion

STUDIES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "diagnostics.py"))
Study, CORRECT, FAULTY = (STUDIES[name] for name in ("Study", "CORRECT", "FAULTY"))


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_model_seldom_has_a_problem(name):
    # Two alarms from one check in eight fits has probability 0.003 at the nominal 1%.
    assert CORRECT[name].run(8)["problem"].max() <= 1 / 8


@pytest.mark.parametrize("name", FAULTY)
def test_each_fault_sets_off_its_check_with_advice(name):
    study = FAULTY[name]
    checks = [mb.diagnose(study.fit(seed))[study.check] for seed in range(4)]
    fired = [check for check in checks if check.verdict == "problem"]
    assert len(fired) >= 3
    assert all(check.advice for check in fired)


def test_a_trivial_departure_in_huge_data_is_slight():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=250_000), np.arange(250_000) // 25
    noise = rng.standard_t(25, len(x)) * np.exp(0.02 * x)
    data = pd.DataFrame({"y": x + 0.02 * x**2 + rng.normal(size=10_000)[g] + noise, "x": x, "g": g})
    diagnosis = mb.diagnose(mb.lmer("y ~ x + (1 | g)", data))
    assert {diagnosis[name].verdict for name in ("residuals", "linearity", "variance")} == {
        "slight"
    }
    assert not diagnosis.problems
    assert "one draw" in diagnosis.method


def test_drawn_effects_match_their_posterior_where_laplace_does_not():
    fit = Study("binary", groups=2000, size=2, sd=2.5).fit(0)
    grid = np.linspace(-20, 20, 801)
    chance = special.expit(fit.predict(effects="zero", scale="link").to_numpy()[:, None] + grid)
    rows = np.where(fit.design.y[:, None] == 1, chance, 1 - chance)
    density = rows[::2] * rows[1::2] * stats.norm.pdf(grid, 0, fit.variance_components["sd"][0])
    exact = density @ grid / density.sum(axis=1)
    events = fit.design.y.reshape(-1, 2).all(axis=1)
    drawn = Completion(fit, 0).effects[0][:, events, 0].mean()
    mode = fit.random_effects["g"]["Intercept"][events].mean()
    assert drawn == pytest.approx(exact[events].mean(), abs=0.06)
    assert abs(mode - exact[events].mean()) > 0.3


def test_quantile_residuals_lie_between_the_count_s_two_quantiles():
    fit = Study("negative_binomial", random="").fit(0)
    law = stats.nbinom(fit.shape, fit.shape / (fit.shape + fit.fittedvalues))
    quantile = stats.norm.cdf(mb.diagnose(fit).residuals["residual"])
    assert (law.cdf(fit.design.y - 1) <= quantile).all()
    assert (quantile <= law.cdf(fit.design.y)).all()


def test_influence_is_generalised_least_squares_without_the_group():
    data = mb.load("sleepstudy").iloc[7:]
    fit = mb.lmer("Reaction ~ Days + (Days | Subject)", data)
    X = np.c_[np.ones(len(data)), data["Days"]]
    same = data["Subject"].to_numpy()[:, None] == data["Subject"].to_numpy()
    V = same * (X @ fit.cov_re["Subject"].to_numpy() @ X.T) + fit.sigma**2 * np.eye(len(X))
    for row in mb.diagnose(fit)["influence"].data.itertuples():
        kept = (data["Subject"] != row.level).to_numpy()
        weighted = np.linalg.solve(V[np.ix_(kept, kept)], X[kept]).T
        beta = np.linalg.solve(weighted @ X[kept], weighted @ data["Reaction"][kept])
        assert row.without == pytest.approx(beta[1])


@pytest.mark.parametrize("random", ["", " + (1 | Chick)"])
def test_influence_does_not_depend_on_reference_levels_or_origins(random):
    data, model = mb.load("ChickWeight"), mb.lmer if random else mb.glm
    first, second = (
        mb.diagnose(model(f"weight ~ {diet} * Time{random}", rows))["influence"]
        for diet, rows in [
            ("factor(Diet)", data),
            ("C(Diet, Treatment(3))", data.assign(Time=data["Time"] + 100)),
        ]
    )
    assert first.data["shift"].tolist() == pytest.approx(second.data["shift"].tolist(), abs=1e-5)
    assert (first.verdict, first.p_value) == (second.verdict, pytest.approx(second.p_value, 1e-3))


def test_influence_on_a_category_is_the_change_in_its_distance_from_the_average():
    data = mb.load("ChickWeight").query("Time == 21")
    table = mb.diagnose(mb.glm("weight ~ factor(Diet)", data))["influence"].data
    row = table.loc[table["shift"].abs().idxmax()]
    means, diet = (
        data.drop(row["level"]).groupby("Diet")["weight"].mean(),
        data["Diet"][row["level"]],
    )
    assert row["term"] == f"Diet ({diet} vs the average)"
    assert row["without"] == pytest.approx(means[diet] - means.mean())


def test_influence_of_a_row_is_least_squares_without_it():
    data = mb.load("sleepstudy")
    row = mb.diagnose(mb.glm("Reaction ~ Days", data))["influence"].data.iloc[56]
    rest = data.drop(row["level"])
    assert row["without"] == pytest.approx(np.polyfit(rest["Days"], rest["Reaction"], 1)[0])


def test_variance_inflation_has_its_closed_form_whatever_the_origin():
    data = Study(fault="collinear", random="").fit(0).design.frame
    expected = 1 / (1 - data["x"].corr(data["w"]) ** 2)
    fit = mb.glm("y ~ x * w", data.assign(x=data["x"] + 100))
    assert mb.diagnose(fit)["collinearity"].size == pytest.approx(expected, rel=1e-5)


def test_the_order_of_rows_changes_nothing():
    fit = Study("poisson").fit(0)
    shuffled = fit.refit(rows=np.random.default_rng(0).permutation(fit.nobs))
    tables = [mb.diagnose(each).table for each in (fit, shuffled)]
    pd.testing.assert_frame_equal(*tables, rtol=1e-3)


def test_frequency_weights_are_repeated_rows():
    data = Study("poisson", random="", fault="overdispersed").fit(0).design.frame
    counted = data.groupby(["y", "arm"]).size().rename("n").reset_index()
    weighted = mb.diagnose(mb.glm("y ~ arm", counted, "poisson", weights="n"))
    plain = mb.diagnose(mb.glm("y ~ arm", data, "poisson"))
    for name in ("dispersion", "zeros"):
        assert weighted[name].size == pytest.approx(plain[name].size)


@pytest.mark.parametrize(
    ("formula", "family"),
    [("y ~ 1", "gaussian"), ("y ~ x", "quasipoisson"), ("y ~ 0 + factor(g) + x", "poisson")],
)
def test_any_glm_gets_a_table_and_a_plot(formula, family):
    diagnosis = mb.diagnose(mb.glm(formula, Study("poisson").fit(0).design.frame, family))
    assert len(mb.plots.diagnostics(diagnosis).axes) >= 2
    assert diagnosis.table["finding"].str.endswith(".").all()


@pytest.mark.parametrize("name", FAULTY)
def test_each_check_has_a_plot(name):
    diagnosis, check = mb.diagnose(FAULTY[name].fit(0)), FAULTY[name].check
    (axes,) = mb.plots.diagnostics(diagnosis, check).axes
    assert axes.get_title("left").startswith(diagnosis.titles[check])


def test_a_misspelt_check_is_refused():
    with pytest.raises(mb.InputError, match="'zeros'"):
        mb.diagnose(Study().fit(0))["zero"]
