"""What every kind of fit yields, as arrays with a leading replicate axis."""

from functools import cached_property

import numpy as np

from mixedbook.fitting.cholesky import Cholesky
from mixedbook.fitting.covariance import Covariance
from mixedbook.fitting.integration import Rule
from mixedbook.fitting.optimise import Point
from mixedbook.fitting.system import System
from mixedbook.fitting.threads import quietly


class Solution:
    beta: np.ndarray
    llf: np.ndarray
    alpha: np.ndarray | None  # the dispersion, where the family has one
    converged: np.ndarray
    singular: np.ndarray
    covariances: list[np.ndarray]  # for each factor, (replicates, terms, terms)
    modes: list[np.ndarray]  # for each factor, (replicates, levels, terms)

    @cached_property
    def cov(self) -> np.ndarray:
        """The covariance of `beta`. For a GLMM it costs about as much again as the fit."""
        with quietly():
            return self._cov()

    def _cov(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(self.cov.diagonal(0, 1, 2))

    def df(self, contrasts: np.ndarray) -> np.ndarray:
        """Degrees of freedom of the t test of each row of `contrasts`: (replicates, rows)."""
        raise NotImplementedError


class MixedSolution(Solution):
    """Its parameters are (β, θ) in whitened units, and last the root of any dispersion."""

    system: System
    covariance: Covariance
    parameters: np.ndarray
    rules: list[Rule]

    def describe(self, x: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None]:
        """`beta`, `covariances` and `alpha` at any parameters."""
        raise NotImplementedError

    def surface(self, x: np.ndarray) -> Point:
        """The first replicate's negative log-likelihood (never REML) at each row of x."""
        raise NotImplementedError

    def _conditional(self) -> tuple[np.ndarray, Cholesky, np.ndarray, np.ndarray]:
        """The modes û, the system there, Λ in the predictor's units, and the scale of û."""
        raise NotImplementedError

    def _summarise(self, parameters: np.ndarray, theta: slice) -> None:
        self.parameters = parameters
        self.beta, self.covariances, self.alpha = self.describe(parameters)
        self.singular = self.covariance.eigenvalues(parameters[:, theta]).min(axis=1) < 1e-9

    @cached_property
    def _in_user_units(self) -> tuple[np.ndarray, Cholesky, np.ndarray, np.ndarray]:
        with quietly():
            modes, factor, root, scale = self._conditional()
        return modes, factor, root @ self.covariance.whitener, scale

    def _in_user_order(self, by_factor: list[np.ndarray]) -> list[np.ndarray]:
        return [by_factor[k] for k in np.argsort(self.covariance.order)]

    @cached_property
    def modes(self) -> list[np.ndarray]:  # type: ignore[override]
        modes, _, root, _ = self._in_user_units
        return self._in_user_order(self.system.by_level(self.system.transform(root, modes)))

    @cached_property
    def mode_sds(self) -> list[np.ndarray]:
        """The SDs of the effects given the data, with every parameter taken as known."""
        _, factor, root, scale = self._in_user_units
        with quietly():
            blocks = self.system.diagonal_blocks(factor.inverse)
        sds = []
        for block, terms in zip(blocks, self.system.terms, strict=True):
            part = root[:, None, terms, terms] * scale[:, None, None, None]
            sds.append(np.sqrt((part * (block @ part)).sum(axis=2)))
        return self._in_user_order(sds)


def hessian_from(gradients: np.ndarray, point: Point, steps: np.ndarray) -> np.ndarray:
    hessian = (gradients - point.gradient[:, None]) / steps[..., None]
    return (hessian + hessian.mT) / 2


def determined_inverse(hessian: np.ndarray) -> np.ndarray:
    """The inverse within the directions that the data determine; flat ones count as fixed."""
    scale = 1 / np.sqrt(abs(hessian.diagonal(0, 1, 2)) + 1e-6)
    scales = scale[:, None] * scale[..., None]
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian * scales))
    return (vectors * np.where(values > 1e-5, 1 / values, 0)[:, None]) @ vectors.mT * scales
