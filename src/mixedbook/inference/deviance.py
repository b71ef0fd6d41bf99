"""Deviance and dispersion of the GLMs that scale one by the other: Gaussian, gamma and quasi."""

import numpy as np

from mixedbook.fitting.plain_solution import PlainSolution
from mixedbook.fitting.regression import predictor
from mixedbook.fitting.response import Response
from mixedbook.models import Fit


def residual_df(fit: Fit) -> float:
    """Of Pearson's dispersion; infinite for a model whose tests do not use it."""
    return fit.solution.residual_df if isinstance(fit.solution, PlainSolution) else np.inf


def deviance(fit: Fit) -> float:
    """At unit dispersion, and up to a constant of the data."""
    if fit.family == "gaussian":
        return fit.dispersion * residual_df(fit)
    response, eta = _fitted(fit)
    return -2 * response.at(eta).loglik().sum()


def pearson_dispersion(fit: Fit) -> float:
    if fit.family != "gamma":
        return fit.dispersion
    response, eta = _fitted(fit)
    return response.pearson_squares(eta)[0] / residual_df(fit)


def _fitted(fit: Fit) -> tuple[Response, np.ndarray]:
    problem = fit.problem
    response = Response(fit.distribution, problem.y, problem.weights, np.ones((1, 1)))
    return response, predictor(problem.X, problem.offset, fit.solution.beta)
