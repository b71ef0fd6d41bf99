"""Every model of the catalogue gives R's answer, with default optimiser settings."""

import json
import re
import warnings

import numpy as np
import pytest
from catalogue import ANSWERS, MODELS, covariance_of

import mixedbook as mb

EXPECTED = json.loads(ANSWERS.read_text())


def spelling_free(name):
    """The same for R's `sexMale` and our `sex[Male]`, and for `a:b` and `b:a`."""
    return sorted(re.sub(r"\W", "", part) for part in name.split(":"))


def positions(r_names, ours):
    keys = [spelling_free(name) for name in ours]
    return [keys.index(spelling_free(name)) for name in r_names]


def assert_within(got, expected, tolerance):
    assert np.shape(got) == np.shape(expected)
    assert np.all(np.abs(np.asarray(got) - expected) <= tolerance), f"{got} is not {expected}"


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def expected(name):
    return EXPECTED[name]


@pytest.fixture(scope="module")
def fit_and_warnings(name):
    data = MODELS[name].load()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return MODELS[name].fit(data), caught


@pytest.fixture(scope="module")
def fit(fit_and_warnings):
    return fit_and_warnings[0]


def test_converges_without_a_false_warning(fit_and_warnings):
    fit, caught = fit_and_warnings
    assert fit.converged
    for warning in caught:
        assert issubclass(warning.category, mb.ModelWarning), warning
        assert not re.search("converge|separat", str(warning.message), re.IGNORECASE), warning


def test_likelihood(name, fit, expected):
    assert fit.nobs == expected["n"]
    assert_within(fit.llf, expected["loglik"], 1e-3 if MODELS[name].nagq > 1 else 1e-4)


def test_coefficients(fit, expected):
    assert len(fit.coefficients) == len(expected["terms"])
    table = fit.coefficients.iloc[positions(expected["terms"], fit.params.index)]
    se = np.array(expected["se"])
    assert_within(table["estimate"], expected["estimate"], 2e-3 * se)
    assert_within(table["se"], se, 3e-3 * se)
    if "df" in expected:
        assert_within(table["df"], expected["df"], 1e-2 * np.array(expected["df"]))


def test_random_effects(fit, expected):
    assert set(fit.cov_re) == {term["group"] for term in expected["random"]}
    for group, covariance in fit.cov_re.items():
        sd = np.sqrt(np.diag(covariance))
        correlation = covariance.to_numpy() / np.maximum(np.outer(sd, sd), 1e-300)
        # R lists each term apart; between the terms of one factor there is no correlation.
        wanted = np.zeros_like(correlation)
        for term in (term for term in expected["random"] if term["group"] == group):
            block = positions(term["terms"], covariance.index)
            wanted[np.ix_(block, block)] = covariance_of(term)
        wanted_sd = np.sqrt(np.diag(wanted))
        assert_within(sd, wanted_sd, 3e-3 * wanted_sd + 1e-4)
        assert_within(
            np.tril(correlation, -1),
            np.tril(wanted / np.maximum(np.outer(wanted_sd, wanted_sd), 1e-300), -1),
            3e-3,
        )
    components = fit.variance_components.query("group != 'Residual'")
    sds = np.sort([sd for term in expected["random"] for sd in term["sd"]])
    assert_within(np.sort(components["sd"]), sds, 3e-3 * sds + 1e-4)
    assert fit.singular == expected.get("singular", False)
    for scale, tolerance in {"sigma": 1e-4, "shape": 3e-3}.items():
        if scale in expected:
            assert_within(getattr(fit, scale), expected[scale], tolerance * expected[scale])
