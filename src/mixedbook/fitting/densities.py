"""The log-density of one row as a function of its linear predictor η, for each family and link.

Each class gives, for a unit weight and without terms that are free of η:
    loglik   ℓ
    score    ∂ℓ/∂η
    weight   -∂²ℓ/∂η², the observed curvature
    skew     ∂weight/∂η
Families with a dispersion α = 1 / shape also give the first three differentiated by α.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

_LARGEST_ETA = 200.0  # exp of it, squared, is still finite


class Density:
    canonical = False  # whether `weight` is also the expected curvature

    def __init__(self, eta: np.ndarray, y: np.ndarray, alpha: Any = None) -> None:
        self.eta, self.y, self.alpha = eta, y, alpha
        self.prepare()

    def prepare(self) -> None:
        raise NotImplementedError

    def loglik(self) -> np.ndarray:
        raise NotImplementedError

    def score(self) -> np.ndarray:
        raise NotImplementedError

    def weight(self) -> np.ndarray:
        raise NotImplementedError

    def skew(self) -> np.ndarray:
        raise NotImplementedError

    def by_alpha(self) -> tuple[np.ndarray, ...]:
        raise NotImplementedError


class Logit(Density):
    canonical = True

    def prepare(self) -> None:
        if not self.eta.max() < _LARGEST_ETA:
            self.eta = np.minimum(self.eta, _LARGEST_ETA)
        self.mean = np.exp(self.eta)
        self.total = self.mean + 1
        self.mean /= self.total

    def loglik(self) -> np.ndarray:
        loglik = self.y * self.eta
        loglik -= np.log(self.total)
        return loglik

    def score(self) -> np.ndarray:
        return self.y - self.mean

    def weight(self) -> np.ndarray:
        return self.mean / self.total

    def skew(self) -> np.ndarray:
        return self.weight() * (1 - 2 * self.mean)


class _Binary(Density):
    """From log P(success) and log P(failure), each with its first three derivatives."""

    success: tuple[np.ndarray, ...]
    failure: tuple[np.ndarray, ...]

    def _derivative(self, order: int) -> np.ndarray:
        return self.y * self.success[order] + (1 - self.y) * self.failure[order]

    def loglik(self) -> np.ndarray:
        return self._derivative(0)

    def score(self) -> np.ndarray:
        return self._derivative(1)

    def weight(self) -> np.ndarray:
        return -self._derivative(2)

    def skew(self) -> np.ndarray:
        return -self._derivative(3)


class Probit(_Binary):
    def prepare(self) -> None:
        self.success, self.failure = self._tail(1), self._tail(-1)

    def _tail(self, sign: int) -> tuple[np.ndarray, ...]:
        x = sign * self.eta
        log_probability = special.log_ndtr(x)
        mills = np.exp(-(x**2) / 2 - log_probability) / np.sqrt(2 * np.pi)
        gap = x + mills
        return log_probability, sign * mills, -mills * gap, sign * mills * (gap * (gap + mills) - 1)


class Cloglog(_Binary):
    def prepare(self) -> None:
        hazard = np.exp(np.clip(self.eta, -_LARGEST_ETA, _LARGEST_ETA))
        probability = -np.expm1(-hazard)
        first = hazard * np.exp(-hazard) / probability
        second = first * (1 - hazard - first)
        third = second * (1 - hazard - first) - first * (hazard + second)
        self.success = (np.log(probability), first, second, third)
        self.failure = (-hazard,) * 4


class Poisson(Density):
    """Measured from the saturated fit, so that large counts lose no digits."""

    canonical = True

    def prepare(self) -> None:
        self.mean = np.exp(np.minimum(self.eta, _LARGEST_ETA))

    @cached_property
    def _log_y(self) -> np.ndarray:
        return np.log(np.maximum(self.y, 1))

    def loglik(self) -> np.ndarray:
        return self.y * (np.minimum(self.eta, _LARGEST_ETA) - self._log_y) + self.score()

    def score(self) -> np.ndarray:
        return self.y - self.mean

    def weight(self) -> np.ndarray:
        return self.mean

    def skew(self) -> np.ndarray:
        return self.mean


class NegativeBinomial(Density):
    """Variance μ + αμ²."""

    def prepare(self) -> None:
        self.eta = np.minimum(self.eta, _LARGEST_ETA)
        self.mean = np.exp(self.eta)
        self.extra = self.alpha * self.mean
        self.inflation = 1 + self.extra

    def loglik(self) -> np.ndarray:
        return self.y * self.eta - (self.y + 1 / self.alpha) * np.log1p(self.extra)

    def score(self) -> np.ndarray:
        return (self.y - self.mean) / self.inflation

    def weight(self) -> np.ndarray:
        return self.mean * (1 + self.alpha * self.y) / self.inflation**2

    def skew(self) -> np.ndarray:
        return self.weight() * (1 - self.extra) / self.inflation

    def by_alpha(self) -> tuple[np.ndarray, ...]:
        damped = self.mean / self.inflation
        loglik = (np.log1p(self.extra) - self.alpha * damped) / self.alpha**2 - self.y * damped
        weight = damped * (self.y / self.inflation - 2 * self.weight())
        return loglik, -self.score() * damped, weight


class _Gamma(Density):
    """Variance αμ². `ratio` is y / μ."""

    ratio: np.ndarray

    def loglik(self) -> np.ndarray:
        return (np.log(self.ratio) - self.ratio + 1) / self.alpha

    def by_alpha(self) -> tuple[np.ndarray, ...]:
        return tuple(-part / self.alpha for part in (self.loglik(), self.score(), self.weight()))


class GammaLog(_Gamma):
    def prepare(self) -> None:
        self.ratio = self.y * np.exp(-np.clip(self.eta, -_LARGEST_ETA, _LARGEST_ETA))

    def score(self) -> np.ndarray:
        return (self.ratio - 1) / self.alpha

    def weight(self) -> np.ndarray:
        return self.ratio / self.alpha

    def skew(self) -> np.ndarray:
        return -self.weight()


class GammaInverse(_Gamma):
    def prepare(self) -> None:
        # A mean must be positive. Where it is not, the density is made vanishingly small.
        self.ratio = np.where(self.eta > 0, self.y * self.eta, 1e12)
        self.mean = self.y / self.ratio

    def score(self) -> np.ndarray:
        return (self.mean - self.y) / self.alpha

    def weight(self) -> np.ndarray:
        return self.mean**2 / self.alpha

    def skew(self) -> np.ndarray:
        return -2 * self.mean * self.weight()
