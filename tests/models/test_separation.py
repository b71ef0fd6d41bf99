import numpy as np
import pandas as pd
import pytest

import mixedbook as mb

CBPP = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("everyone", [True, False])
def test_a_perfectly_predicted_level_is_named_and_the_rest_are_estimated(link, everyone):
    data = mb.load_dataset("cbpp")
    last = data["period"] == 4
    data.loc[last, "incidence"] = data["size"] * everyone
    with pytest.warns(mb.ModelWarning, match=r"Separation in 'factor\(period\)'"):
        fit = mb.glmer(CBPP, data, link=link)
    rest = mb.glmer(CBPP, data[~last], link=link)
    assert fit.separated == ["factor(period)[4]"]
    assert fit.coefficients.iloc[3].isna().all()
    assert fit.coefficients.iloc[:3].to_numpy() == pytest.approx(rest.coefficients, rel=1e-3)
    assert fit.llf == pytest.approx(rest.llf, abs=1e-5)
    assert (fit.fittedvalues[last] == everyone).all()


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "quasipoisson"])
def test_a_reference_level_of_zero_counts_leaves_contrasts_among_the_others(family):
    y = [0, 0, 0, 0, 1, 9, 2, 4, 20, 3, 8, 1]
    data = pd.DataFrame({"y": y, "f": np.repeat(list("abc"), 4)})
    with pytest.warns(mb.ModelWarning, match="Separation"):
        fit = mb.glm("y ~ f", data, family)
    assert fit.params.isna().all()
    assert fit.contrast({"f[b]": -1, "f[c]": 1})["estimate"][0] == pytest.approx(np.log(2))


def test_complete_separation_is_refused_with_the_term():
    x = np.random.default_rng(0).normal(size=(2, 200))
    data = pd.DataFrame({"y": x[0] > 0.3, "x": x[0], "g": np.arange(200) // 10})
    with pytest.raises(mb.InputError, match="Complete separation: 'x'"):
        mb.glmer("y ~ x + (1 | g)", data)


def test_extreme_but_overlapping_data_are_not_separated():
    x = np.r_[np.linspace(-2, 2, 50), -500, 500]
    y = np.r_[x[:50] + np.random.default_rng(0).logistic(size=50) > 0, False, True]
    fit = mb.glm("y ~ x", pd.DataFrame({"y": y, "x": x}), "binomial")
    assert fit.converged and not fit.separated


def test_one_small_level_among_many_rows_is_found():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.random(50_000) < 0.5, "rare": np.arange(50_000) < 2})
    data.loc[:1, "y"] = True
    with pytest.warns(mb.ModelWarning, match="Separation in 'rare'"):
        mb.glmer("y ~ rare + (1 | g)", data.assign(g=np.arange(50_000) % 50), nagq=1)


def test_groups_that_are_predicted_perfectly_give_no_degrees_of_freedom():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(320) // 20})
    data["arm"] = data["g"] % 2
    data["y"] = (rng.random(320) < 0.5) | (data["arm"] == 1)
    with pytest.warns(mb.ModelWarning, match="Separation"):
        fit = mb.glmer("y ~ arm + (1 | g)", data)
    assert fit.coefficients.loc["Intercept", "df"] == 7
