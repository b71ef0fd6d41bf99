import numpy as np
import pytest
from inference_cases import data, fitted
from pytest import approx

import mixedbook as mb
from mixedbook.inference.variance_shares import VarianceShares


def test_r2_with_random_slopes():
    assert mb.r2(fitted("sleep")).tolist() == approx([0.27865, 0.79922], abs=1e-5)


def test_a_nested_icc_includes_the_outer_variance():
    icc = mb.icc(mb.lmer("math ~ year + (1 | schoolid/childid)", data("egsingle")))
    assert sorted(icc) == approx([0.155, 0.712], abs=5e-4)


def test_crossed_iccs_do_not_add_up():
    variances = np.array([0.7169, 3.7309, 0.3024])  # lme4's
    assert mb.icc(fitted("penicillin")).tolist() == approx(variances[:2] / variances.sum(), 1e-3)


def test_a_singular_fit_has_shares_of_zero():
    fit = fitted("dyestuff2")
    assert [*mb.icc(fit), *mb.r2(fit)] == approx([0, 0, 0], abs=1e-12)


def test_a_binary_icc_is_on_the_latent_scale():
    variance = 0.41231  # lme4's
    assert mb.icc(fitted("cbpp"))["herd"] == approx(variance / (variance + np.pi**2 / 3), 1e-3)


def test_counts_have_a_lognormal_residual_variance():
    fit = fitted("melanoma")
    variance, mean = fit.cov_re["region"].iloc[0, 0], fit.predict(effects="averaged").mean()
    assert mb.icc(fit)["region"] == approx(
        variance / (variance + np.log1p(1 / mean + 1 / fit.shape))
    )


def test_least_squares_has_its_usual_r2():
    fit, cars = fitted("cars"), data("datasets/mtcars")
    spread = cars["hp"] @ (cars["mpg"] - np.average(cars["mpg"], weights=cars["hp"])) ** 2
    assert mb.r2(fit).tolist() == approx([1 - cars["hp"] @ fit.resid**2 / spread] * 2)
    with pytest.raises(mb.InputError, match="random term"):
        mb.icc(fit)


def test_a_batch_gives_each_replicate_its_own_icc():
    fit = fitted("pastes")
    covariances = [np.array([1.0, 0.0])[:, None, None]] * 2
    icc = VarianceShares(fit).icc(np.zeros((2, 1)), covariances, np.array([2.0, 1.0]))
    assert np.sort(icc) == approx(np.array([[0.25, 0.5], [0, 0]]))
