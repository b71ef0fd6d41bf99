"""Expected values are from R's glm, drop1 and logLik."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import mixedbook as mb


def test_births_match_r(chapter):
    built = chapter("logistic")
    results = built["results"]
    assert [row["verdict"] for row in built["references"]] == ["agrees"] * 4
    assert results["baseline"] == pytest.approx(0.0864365, abs=1e-6)
    ratios = [row["statistic"] for row in results["tests"]]
    assert ratios == pytest.approx([2.00568, 9.98830, 3.64551], abs=1e-4)
    assert results["curvature"] == pytest.approx({"mage": 0.786723}, abs=1e-5)
    assert results["link_test"] == pytest.approx(0.097923, abs=1e-5)
    gains = {"probit": 0.016340, "cloglog": -0.033603}
    assert results["link_gains"] == pytest.approx(gains, abs=1e-5)
    assert results["curve_finding"] == ""


def test_finds_a_u_shape_that_the_slope_misses(chapter, tmp_path):
    rng = np.random.default_rng(0)
    age = rng.uniform(10, 50, 4000)
    ill = rng.random(4000) < special.expit(-2 + ((age - 30) / 12) ** 2)
    table = pd.DataFrame({"is ill": np.where(ill, "yes", "no"), "her age": age})
    table.to_csv(tmp_path / "ages.csv", index=False)
    built = chapter("logistic", data=str(tmp_path / "ages.csv"), formula="`is ill` ~ `her age`")
    shape, lowest = built["results"]["curve_finding"].split(", with its lowest point near ")
    assert shape.endswith("her age is U-shaped")
    assert float(lowest.split(",")[0]) == pytest.approx(30, abs=1)
    assert {row["verdict"] for row in built["references"]} == {"not comparable"}


def test_a_saturated_model_of_trials_has_a_dispersion_and_no_link_test(chapter):
    formula = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
    results = chapter("logistic", data="cbpp", formula=formula)["results"]
    assert results["dispersion"] == pytest.approx(2.1901, abs=1e-3)
    assert results["link_test"] is None


def test_other_data_under_the_write_ups_names_are_not_compared_with_it(chapter, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 2, (77_340, 3)), columns=["ptb", "male", "tobacco"])
    path = tmp_path / "preterm_georgia.csv"
    table.assign(age=rng.integers(15, 45, len(table))).to_csv(path, index=False)
    built = chapter("logistic", data=str(path), formula="ptb ~ I(age - 25) + male + tobacco")
    assert {row["verdict"] for row in built["references"]} == {"not comparable"}


def test_a_predictor_given_twice_is_dropped_without_a_crash(chapter, tmp_path):
    mb.load("births14").eval("months = 12 * mage").to_csv(path := tmp_path / "b.csv", index=False)
    results = chapter("logistic", data=str(path), formula="premie ~ sex + habit + mage + months")
    assert results["results"]["curvature"] == pytest.approx({"mage": 0.786723}, abs=1e-5)


def test_a_missing_group_column_is_named(chapter):
    with pytest.raises(mb.InputError, match="clinic"):
        chapter("logistic", formula="premie ~ habit + (1 | clinic)")
