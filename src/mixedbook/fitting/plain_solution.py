"""A batch of fitted models without random effects."""

from functools import cached_property

import numpy as np

from mixedbook.fitting.families import Family
from mixedbook.fitting.generalised import SMALLEST_DISPERSION
from mixedbook.fitting.optimise import Point, minimise
from mixedbook.fitting.problem import Problem, select
from mixedbook.fitting.regression import (
    Regression,
    covariance,
    moment_dispersion,
    predictor,
    regress,
)
from mixedbook.fitting.response import Response
from mixedbook.fitting.scaling import multiply, whitener
from mixedbook.fitting.separation import separated
from mixedbook.fitting.solution import Solution
from mixedbook.fitting.threads import quietly


class PlainSolution(Solution):
    """Maximum likelihood. As in R, Gaussian, gamma and quasi families scale their standard
    errors by the Pearson dispersion; it is also their `alpha`, except the gamma's."""

    noise, ceiling = 1e-7, np.inf

    def __init__(self, problem: Problem, family: Family) -> None:
        self.problem, self.family = problem, family
        self.whitener = whitener(problem.X)
        self.X = multiply(self.whitener, problem.X)
        self.covariances, self.modes = [], []
        self.singular, self.separated = np.zeros((2, len(problem.y)), bool)
        self.residual_df = np.inf
        whitened = self._least_squares() if family.name == "gaussian" else self._maximise()
        self.beta = (whitened[:, None] @ self.whitener)[:, 0]

    @cached_property
    def llf(self) -> np.ndarray:  # type: ignore[override]
        """On demand, unless least squares has set it: most simulations never ask."""
        with quietly():
            llf = self._fit.value + self._fit.response.constant(self.problem.trials)
        return llf * np.nan if self.family.quasi else llf

    def _least_squares(self) -> np.ndarray:
        problem, (p, n) = self.problem, self.X.shape[1:]
        y = problem.y if problem.offset is None else problem.y - problem.offset
        weights = np.ones(n) if problem.weights is None else problem.weights
        unscaled = covariance(self.X, weights[None])
        beta = (unscaled @ (self.X @ (weights * y)[..., None]))[..., 0]
        squares = (y - predictor(self.X, None, beta)) ** 2 @ weights
        self.llf = (np.log(weights).sum() - n * (1 + np.log(2 * np.pi * squares / n))) / 2
        self.converged = np.isfinite(self.llf)
        self.alpha, self.residual_df = squares / (n - p), n - p
        self.whitened_cov = unscaled * self.alpha[:, None, None]
        return beta

    def _maximise(self) -> np.ndarray:
        members, alpha = np.arange(len(self.problem.y)), None
        if self.family.has_shape:
            rough = self._regress(members, np.ones((len(members), 1)))
            point = self(
                np.sqrt(moment_dispersion(self.family, self.problem.y, rough.eta)), members
            )
            minimise(self, point, members, tolerance=1e-12)
            alpha = point.x**2 + SMALLEST_DISPERSION
        self._fit = fit = self._regress(members, alpha)
        self.alpha = None if alpha is None else alpha[:, 0]
        self.whitened_cov = fit.expected_covariance()
        self.separated = separated(fit, self.problem)
        self.converged = ~(fit.lost | self.separated)
        if self.family.quasi or self.family.name == "gamma":
            (p, n), weights = self.X.shape[1:], self.problem.weights
            self.residual_df = (n if weights is None else int(np.count_nonzero(weights))) - p
            pearson = fit.response.pearson_squares(fit.eta) / self.residual_df
            self.whitened_cov = self.whitened_cov * pearson[:, None, None]
            self.alpha = pearson if self.family.quasi else self.alpha
        return fit.x

    def _regress(self, members: np.ndarray, alpha: np.ndarray | None) -> Regression:
        problem = self.problem
        everyone = len(members) == len(problem.y)
        X, y = (self.X, problem.y) if everyone else (select(self.X, members), problem.y[members])
        offset = None if problem.offset is None else select(problem.offset, members)
        return regress(X, offset, Response(self.family, y, problem.weights, alpha))

    def __call__(
        self, x: np.ndarray, members: np.ndarray, curvature: bool = False, near: Point | None = None
    ) -> Point:
        """The negative log-likelihood at dispersion x², with β profiled out."""
        fit = self._regress(members, x**2 + SMALLEST_DISPERSION)
        slope, bend = fit.response.by_root_dispersion(fit.density.by_alpha()[0], abs(x))
        return Point(abs(x), -fit.value - fit.response.constant(None), slope, bend[..., None])

    def df(self, contrasts: np.ndarray) -> np.ndarray:
        return np.full((len(self.beta), len(contrasts)), float(self.residual_df))
