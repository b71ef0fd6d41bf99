"""Response distributions: their links, variances, normalising constants and random draws.

α is the dispersion: σ² for a Gaussian, 1 / shape for a negative binomial or gamma.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from mixedbook.errors import InputError, unknown_name
from mixedbook.fitting import densities
from mixedbook.fitting.densities import Density
from mixedbook.fitting.links import LINKS, Link


@dataclass(frozen=True)
class Family:
    link: Link

    name: ClassVar[str]
    links: ClassVar[dict[str, type[Density]]]  # the first is the default
    has_shape: ClassVar[bool] = False
    quasi: ClassVar[bool] = False  # only the mean and the variance's form are assumed

    def density(self, eta: np.ndarray, y: np.ndarray, alpha: Any = None) -> Density:
        return self.links[self.link.name](eta, y, alpha)

    def constant(self, y: np.ndarray, trials: Any, alpha: Any) -> np.ndarray:
        """What the density leaves out of each row's log-likelihood."""
        raise NotImplementedError

    def constant_by_alpha(self, y: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def variance(self, mean: np.ndarray, alpha: Any) -> np.ndarray:
        """Of a response with a unit weight."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, mean: np.ndarray, alpha: Any, size: Any) -> np.ndarray:
        """Responses. `size` is a binomial's trials or a Gaussian's weights; others ignore it."""
        raise NotImplementedError


class Gaussian(Family):
    name = "gaussian"
    links: ClassVar = {"identity": Density}  # fitted by least squares, without a density

    def variance(self, mean: np.ndarray, alpha: Any) -> np.ndarray:
        return alpha * np.ones_like(mean)

    def draw(self, rng: np.random.Generator, mean: np.ndarray, alpha: Any, size: Any) -> np.ndarray:
        return mean + np.sqrt(alpha / size) * rng.standard_normal(mean.shape)


class Binomial(Family):
    name = "binomial"
    links: ClassVar = {
        "logit": densities.Logit,
        "probit": densities.Probit,
        "cloglog": densities.Cloglog,
    }

    def constant(self, y: np.ndarray, trials: Any, alpha: Any) -> np.ndarray:
        if trials is None:
            return np.zeros((len(y), 1))
        log_beta = special.betaln(y * trials + 1, (1 - y) * trials + 1)
        return -(np.log1p(trials) + log_beta) / trials

    def variance(self, mean: np.ndarray, alpha: Any) -> np.ndarray:
        return mean * (1 - mean)

    def draw(self, rng: np.random.Generator, mean: np.ndarray, alpha: Any, size: Any) -> np.ndarray:
        return rng.binomial(np.rint(size).astype(int), mean) / size


class Poisson(Family):
    name = "poisson"
    links: ClassVar = {"log": densities.Poisson}

    def constant(self, y: np.ndarray, trials: Any, alpha: Any) -> np.ndarray:
        return special.xlogy(y, y) - y - special.gammaln(y + 1)

    def variance(self, mean: np.ndarray, alpha: Any) -> np.ndarray:
        return mean

    def draw(self, rng: np.random.Generator, mean: np.ndarray, alpha: Any, size: Any) -> np.ndarray:
        return rng.poisson(mean).astype(float)


class NegativeBinomial(Poisson):
    name = "negative_binomial"
    links: ClassVar = {"log": densities.NegativeBinomial}
    has_shape = True

    def constant(self, y: np.ndarray, trials: Any, alpha: Any) -> np.ndarray:
        shape = 1 / alpha
        rising = (y + shape - 0.5) * np.log1p(y * alpha) - y
        return rising + _stirling(y + shape) - _stirling(shape) - special.gammaln(y + 1)

    def constant_by_alpha(self, y: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        shape = 1 / alpha
        rising = np.log1p(y * alpha) - y * alpha + y * alpha / (2 * (y + shape))
        return -(shape**2) * (rising + _stirling_slope(y + shape) - _stirling_slope(shape))

    def variance(self, mean: np.ndarray, alpha: Any) -> np.ndarray:
        return mean + alpha * mean**2

    def draw(self, rng: np.random.Generator, mean: np.ndarray, alpha: Any, size: Any) -> np.ndarray:
        return rng.poisson(rng.gamma(1 / alpha, alpha * mean)).astype(float)


class Gamma(Family):
    name = "gamma"
    links: ClassVar = {"log": densities.GammaLog, "inverse": densities.GammaInverse}
    has_shape = True

    def constant(self, y: np.ndarray, trials: Any, alpha: Any) -> np.ndarray:
        return -np.log(2 * np.pi * alpha) / 2 - _stirling(1 / alpha) - np.log(y)

    def constant_by_alpha(self, y: np.ndarray, alpha: np.ndarray) -> np.ndarray:
        return (_stirling_slope(1 / alpha) / alpha - 0.5) / alpha * np.ones_like(y)

    def variance(self, mean: np.ndarray, alpha: Any) -> np.ndarray:
        return alpha * mean**2

    def draw(self, rng: np.random.Generator, mean: np.ndarray, alpha: Any, size: Any) -> np.ndarray:
        return rng.gamma(1 / alpha, alpha * mean)


class QuasiBinomial(Binomial):
    quasi = True


class QuasiPoisson(Poisson):
    quasi = True


FAMILIES: dict[str, type[Family]] = {
    "gaussian": Gaussian,
    "binomial": Binomial,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "gamma": Gamma,
    "quasibinomial": QuasiBinomial,
    "quasipoisson": QuasiPoisson,
}


def get_family(name: str, link: str | None = None) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise unknown_name("family", name, FAMILIES)
    links = FAMILIES[name].links
    if link is not None and link not in links:
        if link not in LINKS:
            raise unknown_name("link", link, links)
        raise InputError(f"The {name} family has no {link} link. Choose from: {', '.join(links)}.")
    return FAMILIES[name](LINKS[link or next(iter(links))])


def _stirling(x: np.ndarray) -> np.ndarray:
    """log Γ(x) less Stirling's formula. Differences of log Γ itself cancel for a large shape."""
    exact = special.gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    return np.where(x < 50, exact, (1 / 12 - (1 / 360 - 1 / (1260 * x**2)) / x**2) / x)


def _stirling_slope(x: np.ndarray) -> np.ndarray:
    exact = special.digamma(x) - np.log(x) + 0.5 / x
    return np.where(x < 50, exact, -(1 / 12 - (1 / 120 - 1 / (252 * x**2)) / x**2) / x**2)
