"""Models without random effects, in batches: for simulations, and to start a GLMM."""

from functools import cached_property, partial

import numpy as np

from mixedbook.fitting.densities import Density
from mixedbook.fitting.families import Family
from mixedbook.fitting.optimise import climb
from mixedbook.fitting.problem import row_blocks
from mixedbook.fitting.response import Response
from mixedbook.fitting.scaling import inverse, multiply, products


class Regression:
    """The log-likelihood at coefficients `x`."""

    lost: np.ndarray

    def __init__(
        self, X: np.ndarray, offset: np.ndarray | None, response: Response, x: np.ndarray
    ) -> None:
        self.X, self.offset, self.response, self.x = X, offset, response, x
        self.slope, self.curvature = np.zeros((*x.shape, 1)), np.zeros((*x.shape, x.shape[1]))
        self.parts = []
        for rows in row_blocks(X.shape[2]):
            part = X[:, :, rows]
            eta = predictor(part, None if offset is None else offset[:, rows], x)
            self.parts.append(density := response.at(eta, rows))
            self.slope += part @ density.score()[..., None]
            self.curvature += products(part * density.weight()[:, None], part)
        self.canonical = density.canonical

    @cached_property
    def value(self) -> np.ndarray:
        return np.sum([density.loglik().sum(axis=1) for density in self.parts], axis=0)

    @cached_property
    def eta(self) -> np.ndarray:
        return predictor(self.X, self.offset, self.x)

    @cached_property
    def density(self) -> Density:
        return self.response.at(self.eta)

    def newton_step(self) -> np.ndarray:
        self.covariance = inverse(self.curvature)
        return (self.covariance @ self.slope)[..., 0]

    def expected_covariance(self) -> np.ndarray:
        if self.canonical:
            return self.covariance
        return covariance(self.X, self.response.expected_weight(self.eta))


def predictor(X: np.ndarray, offset: np.ndarray | None, beta: np.ndarray) -> np.ndarray:
    eta = multiply(beta[:, None], X)[:, 0]
    return eta if offset is None else np.add(eta, offset, out=eta)


def covariance(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(XWX')⁻¹, or NaN where the weights leave it singular."""
    return inverse(products(X * weights[:, None], X))


def regress(X: np.ndarray, offset: np.ndarray | None, response: Response) -> Regression:
    """The maximum-likelihood fit at the response's dispersion, on whitened columns."""
    evaluate = partial(Regression, X, offset, response)
    unit = 1 / response.y.mean(axis=1) if response.family.link.name == "inverse" else 1.0
    return climb(evaluate, evaluate(_first_guess(X, offset, response)), 1e-8 * unit)


def _first_guess(X: np.ndarray, offset: np.ndarray | None, response: Response) -> np.ndarray:
    y, link, n = response.y, response.family.link, X.shape[2]
    if link.name == "log":
        eta = np.log(y if response.family.name == "gamma" else y + 0.5)
        weight = response.at(eta).weight()
        target = weight * (eta if offset is None else eta - offset)
        return (covariance(X, weight) @ (X @ target[..., None]))[..., 0]

    weights = np.ones(n) if response.weights is None else response.weights
    mean = np.vecdot(y, weights)[:, None] / weights.sum()
    mean = mean if link.name == "inverse" else mean.clip(1e-9, 1 - 1e-9)
    totals, eta = X @ np.ones(n), link.apply(mean)
    constant = (totals * eta - (0 if offset is None else (X @ offset[..., None])[..., 0])) / n
    if link.name == "inverse":  # a constant mean is sure to be positive
        return constant
    # From a constant mean, Newton's first step needs no weights. A long one is cut short.
    step = ((X @ y[..., None])[..., 0] - totals * mean) / (n * link.slope(eta))
    change = predictor(X, None, step)
    reach = np.maximum(change.max(axis=1), -change.min(axis=1))[:, None]
    return constant + step * 4 / np.maximum(reach, 4)


def moment_dispersion(family: Family, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """A rough α for each replicate, kept away from zero."""
    mean = family.link.inverse(eta)
    excess = (y - mean) ** 2 - family.variance(mean, 0.0)
    floor = 0.02 if family.name == "negative_binomial" else 1e-12
    return np.clip((excess / mean**2).mean(axis=1, keepdims=True), floor, 4)
