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
        return (self.covariance @ (self.X @ self.density.score()[..., None]))[..., 0]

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

    mean = np.average(y, axis=1, weights=response.weights, keepdims=True)
    mean = mean if link.name == "inverse" else mean.clip(1e-9, 1 - 1e-9)
    totals, eta = X.sum(axis=2), link.apply(mean)
    constant = (totals * eta - (0 if offset is None else (X @ offset[..., None])[..., 0])) / n
    if link.name == "inverse":  # a constant mean is sure to be positive
        return constant
    # From a constant mean, Newton's first step needs no weights. A long one is cut short.
    step = ((X @ y[..., None])[..., 0] - totals * mean) / (n * link.slope(eta))
    reach = abs(predictor(X, None, step)).max(axis=1, keepdims=True)
    return constant + step * 4 / np.maximum(reach, 4)


def moment_dispersion(family: Family, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """A rough α for each replicate, kept away from zero."""
    mean = family.link.inverse(eta)
    excess = (y - mean) ** 2 - family.variance(mean, 0.0)
    floor = 0.02 if family.name == "negative_binomial" else 1e-12
    return np.clip((excess / mean**2).mean(axis=1, keepdims=True), floor, 4)
