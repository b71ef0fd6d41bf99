"""Models without random effects, in batches: for simulations, and to start a GLMM."""

from functools import partial

import numpy as np

from mixedbook.fitting.families import Family
from mixedbook.fitting.optimise import climb
from mixedbook.fitting.response import Response
from mixedbook.fitting.scaling import inverse, multiply


class Regression:
    """The log-likelihood at coefficients `x`."""

    def __init__(
        self, X: np.ndarray, offset: np.ndarray | None, response: Response, x: np.ndarray
    ) -> None:
        self.X, self.x, self.response = X, x, response
        self.eta = predictor(X, offset, x)
        self.density = response.at(self.eta)
        self.value = self.density.loglik().sum(axis=1)

    def newton_step(self) -> np.ndarray:
        self.covariance = covariance(self.X, self.density.weight())
        self.step = (self.covariance @ (self.X @ self.density.score()[..., None]))[..., 0]
        return self.step.copy()

    def expected_covariance(self) -> np.ndarray:
        if self.density.canonical:
            return self.covariance
        return covariance(self.X, self.response.expected_weight(self.eta))


def predictor(X: np.ndarray, offset: np.ndarray | None, beta: np.ndarray) -> np.ndarray:
    eta = multiply(beta[:, None], X)[:, 0]
    return eta if offset is None else np.add(eta, offset, out=eta)


def covariance(X: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(XWX')⁻¹, or NaN where the weights leave it singular."""
    return inverse((X * weights[:, None]) @ X.mT)


def regress(
    X: np.ndarray, offset: np.ndarray | None, response: Response, precision: np.ndarray | float
) -> Regression:
    """The maximum-likelihood fit at the response's dispersion, on whitened columns."""
    family, weights = response.family, 1.0 if response.weights is None else response.weights
    eta = family.link.apply(family.first_guess(response.y, weights))
    if family.link.name == "inverse":  # a constant mean is sure to be positive
        eta = np.ones_like(eta) / response.y.mean(axis=1, keepdims=True)
    weight = response.at(eta).weight()
    target = weight * (eta if offset is None else eta - offset)
    start = (covariance(X, weight) @ (X @ target[..., None]))[..., 0]
    evaluate = partial(Regression, X, offset, response)
    return climb(evaluate, evaluate(start), precision)


def moment_dispersion(family: Family, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """A rough α for each replicate, kept away from zero."""
    mean = family.link.inverse(eta)
    excess = (y - mean) ** 2 - family.variance(mean, 0.0)
    floor = 0.02 if family.name == "negative_binomial" else 1e-12
    return np.clip((excess / mean**2).mean(axis=1, keepdims=True), floor, 4)
