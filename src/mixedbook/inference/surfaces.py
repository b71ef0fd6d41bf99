"""The negative log-likelihood of any fit, as a function of all its parameters."""

from functools import cached_property

import numpy as np

from mixedbook.fitting.covariance import Covariance
from mixedbook.fitting.generalised import SMALLEST_DISPERSION, GeneralisedLikelihood
from mixedbook.fitting.generalised_solution import GeneralisedSolution
from mixedbook.fitting.integration import Rule
from mixedbook.fitting.linear_solution import LinearSolution
from mixedbook.fitting.nodes import finer_rules
from mixedbook.fitting.regression import Regression
from mixedbook.fitting.response import Response
from mixedbook.fitting.solution import MixedSolution
from mixedbook.inference.deviance import pearson_dispersion
from mixedbook.models import Fit

_ROWS_AT_ONCE = 50_000
_CHECKED_UP_TO = 20_000  # rows; with more, intervals are too short for the error to change

Described = tuple[np.ndarray, list[np.ndarray], np.ndarray | None]


class Surface:
    """The parameters are whitened β, then θ, then the root of any dispersion."""

    optimum: np.ndarray
    by_coefficient: np.ndarray  # each column is, to scale, the gradient of a coefficient
    covariance: Covariance
    noise = 1e-7

    def __init__(self, fit: Fit) -> None:
        self.fit, self.p = fit, fit.problem.X.shape[1]

    def __call__(self, x: np.ndarray, tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values and gradients. Successive points with the same number in `tracks` lie close."""
        size = max(1, _ROWS_AT_ONCE // self.fit.nobs)
        parts = [self._at(x[k : k + size], tracks[k : k + size]) for k in range(0, len(x), size)]
        values, gradients = zip(*parts, strict=True)
        return np.concatenate(values), np.concatenate(gradients)

    def _at(self, x: np.ndarray, tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def describe(self, x: np.ndarray) -> Described:
        raise NotImplementedError

    @cached_property
    def hessian(self) -> np.ndarray:
        raise NotImplementedError

    @cached_property
    def lowest(self) -> float:
        return self(self.optimum[None], np.zeros(1, int))[0][0]

    def finer(self) -> "Surface | None":
        """The same with more quadrature nodes, where their number was left to the fitter."""
        return None


class MixedSurface(Surface):
    def __init__(self, fit: Fit) -> None:
        super().__init__(fit)
        assert isinstance(fit.solution, MixedSolution)
        self.solution, self.covariance = fit.solution, fit.solution.covariance
        self.optimum, self.by_coefficient = fit.solution.parameters[0], fit.solution.whitener[0]

    def describe(self, x: np.ndarray) -> Described:
        return self.solution.describe(x)

    @cached_property
    def hessian(self) -> np.ndarray:
        return self.solution.hessian[0]


class LinearSurface(MixedSurface):
    def _at(self, x: np.ndarray, tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert isinstance(self.solution, LinearSolution)
        point = self.solution.surface(x)
        return point.value, point.gradient


class IntegratedSurface(MixedSurface):
    """A GLMM's, with conditional modes of its own for each track."""

    def __init__(self, fit: Fit, rule: Rule) -> None:
        super().__init__(fit)
        assert isinstance(fit.solution, GeneralisedSolution)
        self.fitted, self.fitted_modes = fit.solution.model, fit.solution.spherical_modes[0]
        self.likelihood = GeneralisedLikelihood(self.fitted, rule)
        self.noise = self.likelihood.noise
        self._modes: dict[int, np.ndarray] = {}

    def _at(self, x: np.ndarray, tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        guess = np.array([self._modes.get(k, self.fitted_modes) for k in tracks])
        point = self.likelihood.evaluate(x, np.zeros(len(x), int), guess)
        assert point.modes is not None
        found = np.isfinite(point.value)
        self._modes.update(zip(tracks[found], point.modes[found], strict=True))
        return point.value, point.gradient

    def finer(self) -> Surface | None:
        if self.fit.method.nagq != "auto" or self.fit.nobs > _CHECKED_UP_TO:
            return None
        rules = finer_rules(self.fitted, self.likelihood.rule)
        return IntegratedSurface(self.fit, rules[0]) if rules else None


class PlainSurface(Surface):
    """A GLM's. With `scaled`, half the deviance over Pearson's dispersion, as in an F test."""

    def __init__(self, fit: Fit, scaled: bool) -> None:
        super().__init__(fit)
        problem, self.covariance = fit.problem, Covariance(())
        self.free_shape = fit.distribution.has_shape and not scaled
        # The coefficients count standard errors from their estimates.
        root = np.linalg.cholesky(fit.solution.whitened_cov[0])
        self.by_coefficient = root.T @ fit.solution.whitener[0]
        self.X = (self.by_coefficient @ problem.X[0])[None]
        self.eta = fit.solution.beta @ problem.X[0] + fit.design.offset
        self.optimum = np.r_[np.zeros(self.p), [fit.dispersion**0.5] * self.free_shape]
        self.dispersion = pearson_dispersion(fit) if scaled else 1.0

    def _at(self, x: np.ndarray, tracks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        problem, alpha = self.fit.problem, self.describe(x)[2][:, None]
        response = Response(self.fit.distribution, problem.y, problem.weights, alpha)
        fit = Regression(self.X, self.eta, response, x[:, : self.p])
        value, gradient = -fit.value, -fit.slope[..., 0]
        if self.free_shape:
            slope = response.by_root_dispersion(fit.density.by_alpha()[0], x[:, -1:])[0]
            return value - response.constant(None), np.hstack([gradient, slope])
        return value / self.dispersion, gradient / self.dispersion

    def describe(self, x: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        alpha = x[:, -1] ** 2 + SMALLEST_DISPERSION if self.free_shape else np.ones(len(x))
        return self.fit.solution.beta + x[:, : self.p] @ self.by_coefficient, [], alpha

    @cached_property
    def hessian(self) -> np.ndarray:
        hessian = np.eye(len(self.optimum))
        if self.free_shape:
            step = 1e-4 * (self.optimum[-1] + 1e-4)
            x = self.optimum + np.outer([-step, step], hessian[-1])
            hessian[-1] = hessian[:, -1] = np.diff(self(x, np.zeros(2))[1], axis=0)[0] / (2 * step)
        return hessian


def surface_of(fit: Fit, scaled: bool = False) -> Surface:
    if isinstance(fit.solution, GeneralisedSolution):
        return IntegratedSurface(fit, fit.solution.rules[0])
    return (
        LinearSurface(fit)
        if isinstance(fit.solution, LinearSolution)
        else PlainSurface(fit, scaled)
    )
