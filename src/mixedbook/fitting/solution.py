"""What every kind of fit yields, as arrays with a leading replicate axis."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixedbook.fitting.cholesky import Cholesky
from mixedbook.fitting.covariance import Covariance, square_root
from mixedbook.fitting.integration import Rule
from mixedbook.fitting.optimise import Point
from mixedbook.fitting.system import System
from mixedbook.fitting.threads import quietly


class Conditional(NamedTuple):
    """Some levels of each factor, given the data."""

    system: System
    levels: Sequence[np.ndarray | slice]
    modes: np.ndarray  # of the standard normal effects
    factor: Cholesky


class Solution:
    beta: np.ndarray
    whitener: np.ndarray  # T, where β is T' times the coefficients of the whitened columns
    llf: np.ndarray
    alpha: np.ndarray | None  # the dispersion, where the family has one
    converged: np.ndarray
    singular: np.ndarray
    separated: np.ndarray  # some coefficient is infinite; such a replicate has not converged
    covariances: list[np.ndarray]  # for each factor, (replicates, terms, terms)
    modes: list[np.ndarray]  # for each factor, (replicates, levels, terms)

    @cached_property
    def whitened_cov(self) -> np.ndarray:
        """For a GLMM this costs about as much again as the fit."""
        with quietly():
            return self._whitened_cov()

    def _whitened_cov(self) -> np.ndarray:
        raise NotImplementedError

    @property
    def cov(self) -> np.ndarray:
        return self.whitener.mT @ self.whitened_cov @ self.whitener

    def variance(self, contrasts: np.ndarray) -> np.ndarray:
        """Of each row's combination of coefficients: (replicates, rows)."""
        whitened = contrasts @ self.whitener.mT
        return np.vecdot(whitened @ self.whitened_cov, whitened)

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(self.cov.diagonal(0, 1, 2))

    def df(self, contrasts: np.ndarray) -> np.ndarray:
        """Degrees of freedom of the t test of each row of `contrasts`: (replicates, rows)."""
        raise NotImplementedError


class MixedSolution(Solution):
    """Its parameters are (β, θ) in whitened units, and last the root of any dispersion."""

    dense_effects: int  # how many effects crossed factors link together
    covariance: Covariance
    parameters: np.ndarray
    root: np.ndarray  # R, with R'R the covariance of all the user's terms, in elimination order
    rules: list[Rule]

    def describe(self, x: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None]:
        """`beta`, `covariances` and `alpha` at any parameters."""
        raise NotImplementedError

    def errors_of(
        self, function: Callable[[np.ndarray, list[np.ndarray]], np.ndarray]
    ) -> np.ndarray:
        """By the delta method, E with EE' the covariance of a function of one fit's β and Σ."""
        cov = determined_inverse(self.hessian)[0]

        def at(x: np.ndarray) -> np.ndarray:
            beta, covariances, _ = self.describe(x)
            return function(beta[0], covariances)

        x, steps = self.parameters, 1e-4 * square_root(cov)
        return np.column_stack([at(x + step) - at(x - step) for step in steps]) / 2e-4

    @cached_property
    def hessian(self) -> np.ndarray:
        """Of the negative log-likelihood in `parameters`, by differences of the gradient."""
        with quietly():
            return self._hessian()

    def _hessian(self) -> np.ndarray:
        raise NotImplementedError

    def _conditional(self) -> Iterator[Conditional]:
        raise NotImplementedError

    def _summarise(self, parameters: np.ndarray, theta: slice, unit: np.ndarray) -> None:
        self.parameters = parameters
        self.root = self.covariance.root(parameters[:, theta] * unit) @ self.covariance.whitener
        self.beta, self.covariances, self.alpha = self.describe(parameters)
        self.singular = self.covariance.eigenvalues(parameters[:, theta]).min(axis=1) < 1e-9

    @cached_property
    def modes(self) -> list[np.ndarray]:  # type: ignore[override]
        return self._by_level(
            lambda part: part.system.by_level(part.system.transform(self.root, part.modes))
        )

    @cached_property
    def mode_sds(self) -> list[np.ndarray]:
        """The SDs of the effects given the data, with every parameter taken as known."""

        def sds(part: Conditional) -> list[np.ndarray]:
            roots = [self.root[:, None, terms, terms] for terms in part.system.terms]
            blocks = part.system.diagonal_blocks(part.factor.inverse)
            return [np.sqrt((r * (b @ r)).sum(axis=2)) for r, b in zip(roots, blocks, strict=True)]

        return self._by_level(sds)

    def _by_level(self, function: Callable[[Conditional], list[np.ndarray]]) -> list[np.ndarray]:
        """Gather the parts' arrays into one for each factor, in the caller's order."""
        gathered = [np.empty((len(self.root), *shape)) for shape in self.covariance.shapes]
        with quietly():
            for part in self._conditional():
                for k, levels, values in zip(
                    self.covariance.order, part.levels, function(part), strict=True
                ):
                    gathered[k][:, levels] = values
        return gathered


def nudge(x: np.ndarray, steps: np.ndarray, function: Callable[[np.ndarray], tuple]) -> list:
    """`function` at x plus each row of `steps` (replicates, k, k), stacked on axis 1."""
    moved = [function(x + steps[:, j]) for j in range(x.shape[1])]
    return [np.stack(parts, axis=1) for parts in zip(*moved, strict=True)]


def along_axes(sizes: np.ndarray) -> np.ndarray:
    return sizes[..., None] * np.eye(sizes.shape[1])


def hessian_from(gradients: np.ndarray, point: Point, steps: np.ndarray) -> np.ndarray:
    hessian = np.linalg.solve(steps, gradients - point.gradient[:, None])
    return (hessian + hessian.mT) / 2


def determined_inverse(hessian: np.ndarray) -> np.ndarray:
    """The inverse within the directions that the data determine; flat ones count as fixed."""
    scale = 1 / np.sqrt(abs(hessian.diagonal(0, 1, 2)) + 1e-6)
    scales = scale[:, None] * scale[..., None]
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian * scales))
    return (vectors * np.where(values > 1e-5, 1 / values, 0)[:, None]) @ vectors.mT * scales
