"""Models without random effects, against statsmodels and R."""

import numpy as np
import pytest
import statsmodels.api as sm

import mixedbook as mb

FAMILIES, LINKS = sm.families, sm.families.links


def assert_same(fit, other):
    assert fit.params.to_numpy() == pytest.approx(np.asarray(other.params), rel=1e-6)
    assert fit.bse.to_numpy() == pytest.approx(np.asarray(other.bse), rel=1e-6)
    assert fit.pvalues.to_numpy() == pytest.approx(np.asarray(other.pvalues), rel=1e-3)


def test_weighted_least_squares():
    data = mb.load_dataset("sleepstudy")
    weights = 1 + data["Days"] % 3
    fit = mb.glm("Reaction ~ Days", data, weights=weights)
    other = sm.WLS(data["Reaction"], sm.add_constant(data["Days"]), weights).fit()
    assert_same(fit, other)
    assert (fit.llf, fit.sigma**2) == pytest.approx((other.llf, other.scale))


@pytest.mark.parametrize(
    ("name", "link"), [("logit", LINKS.Logit), ("probit", LINKS.Probit), ("cloglog", LINKS.CLogLog)]
)
def test_binomial(name, link):
    data = mb.load_dataset("cbpp")
    fit = mb.glm("cbind(incidence, size - incidence) ~ period", data, "binomial", name)
    counts = np.column_stack([data["incidence"], data["size"] - data["incidence"]])
    other = sm.GLM(counts, fit.design.X.T, FAMILIES.Binomial(link())).fit(tol=1e-13)
    assert_same(fit, other)
    assert fit.llf == pytest.approx(other.llf)


@pytest.mark.parametrize("quasi", [False, True])
def test_poisson_with_an_offset(quasi):
    data = mb.load_dataset("Mmmec")
    fit = mb.glm("deaths ~ uvb + offset(log(expected))", data, "quasi" * quasi + "poisson")
    model = sm.GLM(data["deaths"], fit.design.X.T, FAMILIES.Poisson(), exposure=data["expected"])
    assert_same(fit, model.fit(tol=1e-13, scale="X2" if quasi else None, use_t=quasi))
    assert np.isnan(fit.llf) == quasi


@pytest.mark.filterwarnings("ignore:The InversePower link")
@pytest.mark.parametrize(("name", "link"), [("log", LINKS.Log), ("inverse", LINKS.InversePower)])
def test_gamma(name, link):
    data = mb.load_dataset("sleepstudy")
    fit = mb.glm("Reaction ~ Days", data, "gamma", name)
    model = sm.GLM(data["Reaction"], fit.design.X.T, FAMILIES.Gamma(link()))
    assert_same(fit, model.fit(tol=1e-13, use_t=True))


def test_negative_binomial_estimates_its_shape():
    """MASS::glm.nb gives these."""
    data = mb.load_dataset("Mmmec")
    fit = mb.glm("deaths ~ uvb + offset(log(expected))", data, "negative_binomial")
    assert fit.shape == pytest.approx(6.91, abs=5e-3)
    assert (fit.params["uvb"], fit.bse["uvb"]) == pytest.approx((-0.0480, 0.0053), abs=5e-5)


@pytest.mark.parametrize("bars", ["", " + (1 | g)"])
def test_a_negative_binomial_without_extra_variation_is_a_poisson(bars):
    rng = np.random.default_rng(0)
    data = mb.load_dataset("sleepstudy").rename(columns={"Subject": "g"})
    data["y"] = rng.binomial(8, 0.6, 180) + rng.integers(0, 5, 18).repeat(10)
    fitter = mb.glmer if bars else mb.glm
    fit, poisson = (fitter("y ~ Days" + bars, data, f) for f in ("negative_binomial", "poisson"))
    assert fit.converged and fit.shape > 1e7
    assert fit.llf == pytest.approx(poisson.llf, abs=1e-5)
    assert fit.bse.to_numpy() == pytest.approx(poisson.bse, rel=1e-3)
