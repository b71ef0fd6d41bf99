"""Row order, group labels, units and origins change nothing."""

import numpy as np
import pandas as pd
import pytest

import mixedbook as mb

MODELS = [
    ("gaussian", "(x | g)"),
    ("gaussian", "(x | g/h)"),
    ("gaussian", "(x | g) + (1 | c)"),
    ("binomial", "(1 | g/h)"),
    ("poisson", "(x | g)"),
    ("negative_binomial", "(1 | g) + (1 | c)"),
    ("gamma", "(1 | g)"),
]


def make(family, seed):
    rng = np.random.default_rng(seed)
    n = 400
    g, h, c = rng.integers(0, 20, n), rng.integers(0, 3, n), rng.integers(0, 9, n)
    x = rng.normal(size=n)
    effects = rng.normal(size=(4, 60)) * 0.6
    eta = (
        0.5
        + 0.4 * x
        + effects[0, g]
        + effects[1, g] * x / 2
        + effects[2, 3 * g + h]
        + effects[3, c]
    )
    y = {
        "gaussian": eta + rng.normal(size=n),
        "binomial": rng.logistic(size=n) < eta,
        "gamma": rng.gamma(4, np.exp(eta) / 4),
    }.get(family, rng.poisson(np.exp(eta)))
    return pd.DataFrame({"y": y, "x": x, "g": g, "h": h, "c": c})


def fit(family, bars, data):
    return mb.glmer(f"y ~ x + {bars}", data, family)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("family", "bars"), MODELS)
def test_order_labels_units_and_origin_of_a_predictor(family, bars, seed):
    data = make(family, seed)
    changed = data.assign(
        x=(data["x"] + 2000) * 1e4, g=(data["g"] * 7 % 20).map("site {}".format), c=-data["c"]
    ).sample(frac=1, random_state=seed)
    first, second = fit(family, bars, data), fit(family, bars, changed)
    assert first.converged and second.converged
    assert second.llf == pytest.approx(first.llf, abs=1e-6)
    slope = second.coefficients.loc["x"]
    assert slope[["estimate", "se"]].to_numpy() * 1e4 == pytest.approx(
        first.coefficients.loc["x", ["estimate", "se"]].to_numpy(), rel=1e-4
    )
    assert slope["df"] == pytest.approx(first.coefficients.loc["x", "df"], rel=1e-4)
    assert second.fittedvalues.sort_index().to_numpy() == pytest.approx(
        first.fittedvalues.to_numpy(), rel=1e-4, abs=1e-5
    )


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e8)])
def test_units_and_origin_of_a_gaussian_response(scale, shift):
    data = make("gaussian", 0)
    first = fit("gaussian", "(x | g)", data)
    second = fit("gaussian", "(x | g)", data.assign(y=data["y"] * scale + shift))
    assert second.llf + 400 * np.log(scale) == pytest.approx(first.llf, abs=1e-5)
    assert second.variance_components["sd"].to_numpy() / scale == pytest.approx(
        first.variance_components["sd"].to_numpy(), rel=1e-6
    )


@pytest.mark.parametrize("link", ["log", "inverse"])
def test_units_of_a_gamma_response(link):
    data = mb.load_dataset("sleepstudy")
    first, second = (
        mb.glmer("Reaction ~ Days + (1 | Subject)", table, "gamma", link)
        for table in (data, data.assign(Reaction=data["Reaction"] / 1000))
    )
    assert second.llf - 180 * np.log(1000) == pytest.approx(first.llf, abs=1e-6)
    assert second.fittedvalues.to_numpy() * 1000 == pytest.approx(first.fittedvalues, rel=1e-6)


def test_an_uncorrelated_slope_may_be_rescaled():
    data = make("gaussian", 0)
    first = fit("gaussian", "(x || g)", data)
    assert fit("gaussian", "(x || g)", data.assign(x=data["x"] * 1e6)).llf == pytest.approx(
        first.llf
    )


def test_standard_errors_with_very_large_counts_are_those_of_the_group_means():
    """Counts near a hundred million fix each group's log rate, leaving a regression on them."""
    rng = np.random.default_rng(0)
    g = np.arange(200) // 5
    arm, level = g % 2, rng.normal(18, 1, 40)
    x = rng.normal(size=200) + arm
    data = pd.DataFrame({"y": rng.poisson(np.exp(level[g] + x / 10)), "x": x, "arm": arm, "g": g})
    result = mb.glmer("y ~ x + arm + (1 | g)", data, "poisson")
    sd = np.sqrt((level[::2].var() + level[1::2].var()) / 2)
    assert result.bse["arm"] == pytest.approx(sd * np.sqrt(2 / 20), rel=1e-3)
