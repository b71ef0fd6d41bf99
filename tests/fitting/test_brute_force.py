"""Likelihoods against their definitions: dense normal densities and sums over fine grids."""

import numpy as np
import pytest
from scipy import linalg, optimize, special, stats
from small_problems import FAMILIES, LAYOUTS, dense_z, small_problem

from mixedbook.fitting.solve import solve
from mixedbook.fitting.threads import quietly

GRID = np.linspace(-7, 7, 141)
LOG_WEIGHTS = stats.norm.logpdf(GRID) + np.log(GRID[1] - GRID[0])


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_linear_fit_is_generalised_least_squares(layout, reml):
    problem, family = small_problem(layout, weighted=True)
    fit = solve(problem, family, reml)
    X, y, Z = problem.X[0].T, (problem.y - problem.offset)[0], dense_z(problem.groupings)
    pairs = zip(problem.groupings, fit.covariances, strict=True)
    G = linalg.block_diag(*(np.kron(np.eye(g.n_levels), cov[0]) for g, cov in pairs))
    V = Z @ G @ Z.T + np.diag(fit.alpha[0] / problem.weights)
    information = X.T @ np.linalg.solve(V, X)
    beta = np.linalg.solve(information, X.T @ np.linalg.solve(V, y))
    loglik = stats.multivariate_normal.logpdf(y, X @ beta, V)
    loglik -= reml * np.linalg.slogdet(information / (2 * np.pi))[1] / 2
    gain = G @ Z.T @ np.linalg.inv(V)

    def flat(by_factor):
        return np.concatenate([part.ravel() for part in by_factor])

    assert fit.llf[0] == pytest.approx(loglik, abs=1e-8)
    assert fit.beta[0] == pytest.approx(beta)
    assert fit.cov[0] == pytest.approx(np.linalg.inv(information))
    assert flat(fit.modes) == pytest.approx(gain @ (y - X @ beta), abs=1e-9)
    assert flat(fit.mode_sds) ** 2 == pytest.approx(np.diag(G - gain @ Z @ G), abs=1e-9)


def log_density(problem, family, eta, alpha):
    """SciPy's own, for predictors with the rows on the last axis."""
    y, weights = problem.y[0], 1 if problem.weights is None else problem.weights
    mean = family.link.inverse(eta)
    if family.name == "binomial":
        return stats.binom.logpmf(np.rint(y * weights), weights, mean)
    if family.name == "poisson":
        return weights * stats.poisson.logpmf(y, mean)
    if family.name == "gamma":
        return weights * stats.gamma.logpdf(y, 1 / alpha, scale=alpha * mean)
    return weights * stats.nbinom.logpmf(y, 1 / alpha, 1 / (1 + alpha * mean))


def sum_within(values, codes):
    return values @ np.eye(codes.max() + 1)[codes]


@pytest.mark.parametrize(("name", "link"), FAMILIES)
def test_default_quadrature_gives_the_integral(name, link):
    problem, family = small_problem("intercept", name, link, weighted=True)
    fit = solve(problem, family)
    eta = fit.beta @ problem.X[0] + problem.offset + np.sqrt(fit.covariances[0][0]) * GRID[:, None]
    rows = log_density(problem, family, eta, None if fit.alpha is None else fit.alpha[0])
    groups = sum_within(np.fmax(rows, -1e5), problem.groupings[0].codes)
    assert fit.converged[0]
    assert fit.llf[0] == pytest.approx(
        special.logsumexp(groups + LOG_WEIGHTS[:, None], axis=0).sum(), abs=1e-4
    )


def test_quadrature_over_two_effects_gives_the_integral():
    problem, family = small_problem("slope", "binomial", sd=1.5)
    fit = solve(problem, family)
    grouping = problem.groupings[0]
    spread = linalg.sqrtm(fit.covariances[0][0]).real @ grouping.columns
    eta = fit.beta @ problem.X[0] + problem.offset
    eta = eta + GRID[:, None, None] * spread[0] + GRID[:, None] * spread[1]
    groups = sum_within(special.log_expit((2 * problem.y - 1) * eta), grouping.codes)
    weights = LOG_WEIGHTS[:, None, None] + LOG_WEIGHTS[:, None]
    assert fit.llf[0] == pytest.approx(
        special.logsumexp(groups + weights, axis=(0, 1)).sum(), abs=1e-3
    )


@pytest.mark.parametrize("sd", [1.5, 2.5])
def test_default_fit_of_small_nested_binary_groups_is_the_true_maximum(sd):
    problem, family = small_problem("nested", "binomial", sd=sd, n=360)
    outer, inner = (grouping.codes for grouping in problem.groupings)
    grid, log_weights = GRID[10:-10:3], LOG_WEIGHTS[10:-10:3] + np.log(3)

    @quietly()
    def minus_loglik(x):
        eta = (
            x[:3] @ problem.X[0]
            + problem.offset
            + x[3] * grid[:, None, None]
            + x[4] * grid[:, None]
        )
        rows = -np.log1p(np.exp((1 - 2 * problem.y) * eta))
        children = special.logsumexp(sum_within(rows, inner) + log_weights[:, None], axis=1)
        parents = sum_within(children, outer[::3])
        return -special.logsumexp(parents + log_weights[:, None], axis=0).sum()

    def estimates(fit):
        return np.r_[fit.beta[0], np.sqrt(np.ravel(fit.covariances))]

    fit, laplace = solve(problem, family), solve(problem, family, nagq=1)
    x, steps = estimates(fit), 1e-3 * np.eye(5)
    slope = np.array([minus_loglik(x + step) - minus_loglik(x - step) for step in steps]) / 2e-3
    bend = optimize.approx_fprime(
        x, lambda at: optimize.approx_fprime(at, minus_loglik, 1e-4), 1e-4
    )
    truth = x - np.linalg.solve(bend, slope)
    assert x == pytest.approx(truth, abs=3e-3)
    assert fit.llf[0] == pytest.approx(-minus_loglik(truth), abs=1e-3)
    assert abs(estimates(laplace) - truth).max() > 0.1
