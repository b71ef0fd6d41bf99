import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import integrate, special, stats

import mixedbook as mb


@pytest.fixture(scope="module")
def sleep():
    return mb.lmer("Reaction ~ Days + (Days | Subject)", mb.load_dataset("sleepstudy"))


@pytest.fixture(scope="module")
def melanoma():
    formula = "deaths ~ scale(uvb) + offset(log(expected)) + (1 | region)"
    return mb.glmer(formula, mb.load_dataset("Mmmec"), "poisson")


def test_the_training_rows_give_the_fitted_values(melanoma):
    data = mb.load_dataset("Mmmec")
    assert melanoma.predict(data[::7]).to_numpy() == pytest.approx(melanoma.fittedvalues[::7])
    assert (melanoma.fittedvalues + melanoma.resid).to_numpy() == pytest.approx(data["deaths"])


def test_a_new_group_gets_no_effect_and_a_missing_predictor_no_prediction(sleep):
    new = pl.DataFrame({"Days": [2, None], "Subject": ["new", "new"]})
    assert sleep.predict(new).tolist() == pytest.approx([272.3397, np.nan], abs=1e-4, nan_ok=True)
    assert sleep.predict(new, interval="prediction").iloc[1].isna().all()


def test_conditional_intervals_match_the_mixed_model_equations():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(0, 8, 40), "b": rng.integers(0, 6, 40)})
    data["x"] = rng.normal(size=40)
    data["y"] = rng.normal(size=8)[data["a"]] + rng.normal(size=6)[data["b"]] + rng.normal(size=40)
    fit = mb.lmer("y ~ x + (1 | a) + (1 | b)", data)
    new = pd.DataFrame([(a, b, 0.5) for a in range(9) for b in range(6)], columns=["a", "b", "x"])

    def columns(rows):
        return np.column_stack([np.ones(len(rows)), rows.x, np.eye(9)[rows.a], np.eye(6)[rows.b]])

    a, b, residual = fit.variance_components["variance"]
    precision = columns(data).T @ columns(data) / residual + np.diag(
        [0, 0] + [1 / a] * 9 + [1 / b] * 6
    )
    variance = np.diag(columns(new) @ np.linalg.solve(precision, columns(new).T))
    critical = stats.t.ppf(0.975, fit.contrast([1, 0.5])["df"][0])
    for interval, extra in {"confidence": 0, "prediction": residual}.items():
        table = fit.predict(new, interval=interval)
        assert (table["upper"] - table["estimate"]).to_numpy() == pytest.approx(
            critical * np.sqrt(variance + extra)
        )


def test_the_population_average_integrates_over_the_groups():
    fit = mb.glmer("abnormal ~ active * period + (1 | subject)", mb.load_dataset("crossover"))
    new = pd.DataFrame({"active": [0], "period": [0]})
    centre, sd = fit.params["Intercept"], fit.variance_components["sd"][0]
    exact = integrate.quad(lambda u: special.expit(centre + sd * u) * stats.norm.pdf(u), -9, 9)[0]
    averaged = fit.predict(new, effects="averaged", interval="confidence").iloc[0]
    assert averaged["estimate"] == pytest.approx(exact, abs=1e-9)
    assert fit.predict(new, effects="zero")[0] == pytest.approx(0.007, abs=5e-4)
    # The model is saturated, so the interval is close to the cell's own: 6 events in 34.
    wilson = stats.binomtest(6, 34).proportion_ci(method="wilson")
    assert (averaged["lower"], averaged["upper"]) == pytest.approx(wilson, abs=0.02)


def test_count_prediction_intervals_cover_new_groups(melanoma):
    table = melanoma.predict(effects="averaged", interval="prediction", level=0.8)
    draws = melanoma.simulate(200, seed=1)
    inside = draws.ge(table["lower"], axis=0) & draws.le(table["upper"], axis=0)
    assert 0.8 < inside.mean(axis=None) < 0.88


def test_simulated_responses_have_the_fitted_moments(sleep):
    draws = sleep.simulate(4000, seed=3)
    z = np.column_stack([np.ones(10), np.arange(10)])
    covariance = z @ sleep.cov_re["Subject"].to_numpy() @ z.T + sleep.sigma**2 * np.eye(10)
    subjects = draws.to_numpy().reshape(18, 10, -1).transpose(1, 0, 2).reshape(10, -1)
    assert subjects.mean(axis=1) == pytest.approx(z @ sleep.params, abs=1)
    assert np.cov(subjects) == pytest.approx(covariance, rel=0.06)
    assert sleep.simulate(2, seed=3).equals(sleep.simulate(2, seed=3))
    conditional = sleep.simulate(4000, conditional=True).mean(axis=1)
    assert conditional.to_numpy() == pytest.approx(sleep.fittedvalues, abs=2)


def test_a_misspelt_option_is_refused(sleep):
    with pytest.raises(mb.InputError, match="Did you mean 'averaged'"):
        sleep.predict(effects="average")
