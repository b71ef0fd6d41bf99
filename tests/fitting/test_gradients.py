import numpy as np
import pytest
from small_problems import FAMILIES, LAYOUTS, small_problem

from mixedbook.fitting.generalised import GeneralisedLikelihood, GeneralisedModel
from mixedbook.fitting.integration import Rule
from mixedbook.fitting.linear import LinearLikelihood
from mixedbook.fitting.solve import solve
from mixedbook.fitting.threads import quietly

FIRST = np.zeros(1, int)


def assert_gradient(function, x, tolerance=1e-5):
    x = x + np.random.default_rng(1).uniform(-0.04, 0.04, x.shape)
    with quietly():
        differences = [
            (function(x + step).value[0] - function(x - step).value[0]) / 2e-4
            for step in 1e-4 * np.eye(x.shape[1])
        ]
        assert function(x).gradient[0] == pytest.approx(differences, rel=tolerance, abs=tolerance)


def assert_glmm_gradient(problem, family, rule, tolerance=1e-5):
    model = GeneralisedModel(problem, family)
    likelihood = GeneralisedLikelihood(model, rule)
    assert_gradient(lambda x: likelihood(x, FIRST), model.start, tolerance)


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_profiled_linear_likelihood(layout, reml):
    likelihood = LinearLikelihood(small_problem(layout, weighted=True)[0], reml)
    assert_gradient(lambda x: likelihood(x, FIRST), likelihood.covariance.identity[None])


def test_unprofiled_linear_likelihood():
    solution = solve(*small_problem("crossed", weighted=True), reml=False)
    assert_gradient(solution.surface, solution.parameters)
    assert -solution.surface(solution.parameters).value == pytest.approx(solution.llf)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_laplace_on_every_layout(layout):
    assert_glmm_gradient(*small_problem(layout, "binomial"), Rule())


@pytest.mark.parametrize("nodes", [1, 2, 5])
@pytest.mark.parametrize(("family", "link"), FAMILIES)
def test_every_family_at_any_number_of_nodes(family, link, nodes):
    assert_glmm_gradient(*small_problem("slope", family, link, weighted=True), Rule(nodes))


def test_quadrature_over_three_effects():
    assert_glmm_gradient(*small_problem("three effects", "binomial"), Rule(3))


@pytest.mark.parametrize("family", ["binomial", "negative_binomial"])
@pytest.mark.parametrize(
    ("layout", "rule"),
    [
        ("crossed", Rule(31)),
        ("dense tail", Rule(31)),
        ("nested slopes", Rule(31)),
        ("nested", Rule(31, 15)),
        ("thrice nested", Rule(25, 11)),
    ],
)
def test_quadrature_with_several_factors_once_it_is_accurate(layout, rule, family):
    assert_glmm_gradient(*small_problem(layout, family), rule)
