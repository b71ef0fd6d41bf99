"""Link functions: η = g(μ)."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special

Map = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Link:
    name: str
    apply: Map = field(repr=False)
    inverse: Map = field(repr=False)
    slope: Map = field(repr=False)  # dμ/dη, as a function of η
    latent_variance: float | None = None  # of the threshold model behind a binary link

    def __reduce__(self) -> tuple:
        return _named, (self.name,)


def _named(name: str) -> Link:
    return LINKS[name]


LINKS = {
    link.name: link
    for link in (
        Link("identity", np.positive, np.positive, np.ones_like),
        Link("log", np.log, np.exp, np.exp),
        Link("inverse", np.reciprocal, np.reciprocal, lambda eta: -1 / eta**2),
        Link(
            "logit",
            special.logit,
            special.expit,
            lambda eta: special.expit(eta) * special.expit(-eta),
            np.pi**2 / 3,
        ),
        Link(
            "probit",
            special.ndtri,
            special.ndtr,
            lambda eta: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
            1.0,
        ),
        Link(
            "cloglog",
            lambda mean: np.log(-np.log1p(-mean)),
            lambda eta: -np.expm1(-np.exp(eta)),
            lambda eta: np.exp(eta - np.exp(eta)),
            np.pi**2 / 6,
        ),
    )
}
