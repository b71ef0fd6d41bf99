"""The Laplace approximation to a GLMM's likelihood, and its exact gradient.

    log L ≈ Σ ℓ(ηᵢ) - û'û / 2 - log|M| / 2,    η = Xβ + ZΛû,

where û maximises the first two terms and M holds the observed curvature there. The gradient is
found backwards, as derivatives by each row's predictor and by each row of ZΛ.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mixedbook.fitting.optimise import climb
from mixedbook.fitting.response import Response
from mixedbook.fitting.system import System

MODE_PRECISION = 1e-8


@dataclass
class RowGradient:
    """Derivatives of a log-likelihood by each row's predictor, entries of ZΛ, and dispersion."""

    eta: np.ndarray
    z: np.ndarray
    alpha: np.ndarray | float

    def add(self, other: "RowGradient") -> None:
        """`other` may cover only the first factors."""
        self.eta += other.eta
        self.z[:, : other.z.shape[1]] += other.z
        self.alpha += other.alpha


class Modes:
    """The penalised log-likelihood at spherical random effects `x`."""

    lost: np.ndarray

    def __init__(
        self, system: System, z: np.ndarray, fixed: np.ndarray, response: Response, x: np.ndarray
    ) -> None:
        self.system, self.z, self.response, self.x = system, z, response, x
        self.eta = system.to_rows(z, x[:, None])[:, 0]
        self.eta += fixed
        self.density = response.at(self.eta)

    @cached_property
    def value(self) -> np.ndarray:
        return self.density.loglik().sum(axis=1) - np.vecdot(self.x, self.x) / 2

    def newton_step(self) -> np.ndarray:
        self.score, self.weight = self.density.score(), self.density.weight()
        self.factor = self.system.factorise(self.z, self.weight)
        self.slope = self.system.to_effects(self.z, self.score[:, None]) - self.x[:, None]
        return self.factor.solve(self.slope.copy())[:, 0]

    def indirect_gradient(self, matrix: np.ndarray, pull: np.ndarray) -> RowGradient:
        """Of -tr(matrix · M) / 2 + pull'û, allowing for the way that û follows the parameters."""
        system = self.system
        by_z = system.times_rows(matrix, self.z)
        by_weight = np.einsum("ran,ran->rn", by_z, self.z)
        by_weight *= -0.5
        by_eta = by_weight * self.density.skew()
        adjoint = self.factor.solve(system.to_effects(self.z, by_eta[:, None]) + pull)
        # What the last Newton step, which was not taken, would add to the value.
        self.unfinished = (adjoint * self.slope)[:, 0]
        by_score = system.to_rows(self.z, adjoint)[:, 0]
        by_eta -= by_score * self.weight
        by_z *= -self.weight[:, None]
        system.add_products(by_z, self.score[:, None], adjoint)
        system.add_products(by_z, by_eta[:, None], self.x[:, None])
        if self.response.alpha is None:
            return RowGradient(by_eta, by_z, 0.0)
        _, score, weight = self.density.by_alpha()
        return RowGradient(by_eta, by_z, by_score * score + by_weight * weight)


def find_modes(
    system: System, z: np.ndarray, fixed: np.ndarray, response: Response, start: np.ndarray
) -> Modes:
    evaluate = partial(Modes, system, z, fixed, response)
    here = evaluate(start)
    # After a long move of Λ the old modes can be far worse than none.
    if (wild := ~(np.maximum(here.eta.max(axis=1), -here.eta.min(axis=1)) < 30)).any():
        wild &= ~(here.value > evaluate(np.zeros_like(start)).value)
        here = evaluate(np.where(wild[:, None], 0, start))
    return climb(evaluate, here, MODE_PRECISION)


def laplace(modes: Modes) -> tuple[np.ndarray, RowGradient]:
    # Passing the remaining slope corrects the gradient for the last Newton step not taken.
    gradient = modes.indirect_gradient(modes.factor.inverse, modes.slope)
    gradient.eta += modes.score
    modes.system.add_products(gradient.z, modes.score[:, None], modes.x[:, None])
    if modes.response.alpha is not None:
        gradient.alpha += modes.density.by_alpha()[0]
    return modes.value + (modes.unfinished - modes.factor.log_diagonal).sum(axis=1), gradient
