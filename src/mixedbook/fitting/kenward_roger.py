"""Kenward and Roger's (1997) small-sample covariance and F test, without an n × n matrix.

V is linear in the variance parameters. The expected information is then minus half the Hessian
of log|V| + log|X'V⁻¹X|, and the adjusted covariance is Φ - Σ Wⱼₖ ∂²Φ/∂j∂k. Both are found by
differencing exact first derivatives. The method is the same in any linear coordinates, so the
first one here is the overall scale of V, whose derivatives are known.
"""

import numpy as np

from mixedbook.fitting.covariance import spectral, square_root
from mixedbook.fitting.linear import PenalisedFit
from mixedbook.fitting.linear_solution import LinearSolution
from mixedbook.fitting.solution import determined_inverse
from mixedbook.fitting.threads import quietly

_STEP = 1e-5


class KenwardRoger:
    """For one REML fit. `cov` is the adjusted covariance of the coefficients."""

    def __init__(self, solution: LinearSolution) -> None:
        self.model, fit = solution.model, solution.fit
        self.whitener, self.unscaled = self.model.whitener[0], fit.unscaled_cov[0]
        sigma = fit.root[0] @ fit.root[0]
        size = spectral(sigma, lambda value: np.sqrt(value + 1e-4))
        self.directions = size @ self.model.covariance.basis @ size
        # A singular Σ moves just inside, to leave room for central differences.
        sigma = spectral(sigma, lambda value: np.maximum(value, 2e-4 * _STEP))
        with quietly():
            slopes, changes = self._derivatives(sigma)
            up = [self._derivatives(sigma + _STEP * d) for d in self.directions]
            down = [self._derivatives(sigma - _STEP * d) for d in self.directions]
        bends, second = (
            np.array([a[part] - b[part] for a, b in zip(up, down, strict=True)]) / (2 * _STEP)
            for part in range(2)
        )
        information = np.block([[self.model.df, slopes], [slopes[:, None], -(bends + bends.T) / 2]])
        self.parameter_cov = determined_inverse(information[None] / 2)[0]
        self.changes = np.concatenate([self.unscaled[None], changes])
        adjusted = self.unscaled - np.einsum("jk,jkab->ab", self.parameter_cov[1:, 1:], second)
        self.cov = fit.variance[0] * self.whitener.T @ adjusted @ self.whitener

    def _derivatives(self, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of log|V| + log|X'V⁻¹X| and of (X'V⁻¹X)⁻¹, along each direction."""
        model = self.model
        root = square_root(sigma)[None]
        fit = PenalisedFit(model, root, np.zeros(1, int))
        combinations = fit.whitener[:, :-1]
        pulls = fit.pulls(combinations)
        by_sigma = model.covariance.by_covariance(root, fit.by_root(combinations, pulls))[0]
        pulls = combinations[0, :, :-1].T @ pulls[0]
        changes = [model.system.transform(d, pulls) @ pulls.T for d in self.directions]
        return 2 * (self.directions * by_sigma).sum(axis=(1, 2)), np.array(changes)

    def test(self, contrasts: np.ndarray) -> tuple[float, float]:
        """The multiplier of the Wald F on `cov`, and its denominator df, for independent rows."""
        rank, whitened = len(contrasts), contrasts @ self.whitener.T
        relative = np.linalg.solve(
            whitened @ self.unscaled @ whitened.T, whitened @ self.changes @ whitened.T
        )
        traces = np.trace(relative, axis1=1, axis2=2)
        a1 = traces @ self.parameter_cov @ traces
        if rank == 1:
            return 1.0, 2 / a1
        a2 = np.einsum("jk,jab,kba->", self.parameter_cov, relative, relative)
        g = ((rank + 1) * a1 - (rank + 4) * a2) / ((rank + 2) * a2)
        b = (a1 + 6 * a2) / (2 * rank) / (3 * rank + 2 * (1 - g))
        shrink = 1 - a2 / rank
        ratio = (shrink / (1 - (rank - g) * b)) ** 2 * (1 + g * b) / (1 - (rank + 2 - g) * b)
        df = 4 + (rank + 2) / (ratio - 1)
        return (1.0, 2.0) if abs(df - 2) < 1e-2 else (df * shrink / (df - 2), df)
