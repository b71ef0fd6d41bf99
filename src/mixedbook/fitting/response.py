"""The observed responses of some replicates, ready to be scored against linear predictors."""

from dataclasses import dataclass, replace

import numpy as np

from mixedbook.fitting.densities import Density
from mixedbook.fitting.families import Family


@dataclass(frozen=True)
class Response:
    family: Family
    y: np.ndarray  # (replicates, n)
    weights: np.ndarray | None
    alpha: np.ndarray | None  # (replicates, 1)

    def repeated(self, times: int) -> "Response":
        y = self.y if len(self.y) == 1 else self.y.repeat(times, axis=0)
        return replace(
            self, y=y, alpha=None if self.alpha is None else self.alpha.repeat(times, axis=0)
        )

    def at(self, eta: np.ndarray, rows: slice = slice(None)) -> Density:
        """For predictors of shape (replicates, rows) or (replicates, nodes, rows)."""
        y, alpha = self.y[:, rows], self.alpha
        if eta.ndim == 3:
            y, alpha = y[:, None], None if alpha is None else alpha[:, None]
        density = self.family.density(eta, y, alpha)
        return density if self.weights is None else _Weighted(density, self.weights[rows])

    def constant(self, trials: np.ndarray | None) -> np.ndarray:
        return self._weighted(self.family.constant(self.y, trials, self.alpha)).sum(axis=1)

    def by_root_dispersion(
        self, by_alpha: np.ndarray | float, phi: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The slope and rough curvature of -log L in φ = √α, from the rows' derivatives by α."""
        assert self.alpha is not None
        rows = -(by_alpha + self._weighted(self.family.constant_by_alpha(self.y, self.alpha)))
        slope = rows.sum(axis=1, keepdims=True)
        squares = rows**2 if self.weights is None else rows**2 / np.maximum(self.weights, 1e-300)
        information = squares.sum(axis=1, keepdims=True)
        return 2 * phi * slope, 4 * phi**2 * information + 2 * np.maximum(slope, 0)

    def expected_weight(self, eta: np.ndarray) -> np.ndarray:
        link = self.family.link
        variance = self.family.variance(link.inverse(eta), self.alpha)
        return self._weighted(link.slope(eta) ** 2 / np.maximum(variance, 1e-300))

    def pearson_squares(self, eta: np.ndarray) -> np.ndarray:
        mean = self.family.link.inverse(eta)
        variance = np.maximum(self.family.variance(mean, self.alpha), 1e-300)
        return self._weighted((self.y - mean) ** 2 / variance).sum(axis=1)

    def _weighted(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.weights is None else rows * self.weights


class _Weighted(Density):
    def __init__(self, unit: Density, weights: np.ndarray) -> None:
        self.unit, self.weights, self.canonical = unit, weights, unit.canonical

    def loglik(self) -> np.ndarray:
        return self.weights * self.unit.loglik()

    def score(self) -> np.ndarray:
        return self.weights * self.unit.score()

    def weight(self) -> np.ndarray:
        return self.weights * self.unit.weight()

    def skew(self) -> np.ndarray:
        return self.weights * self.unit.skew()

    def by_alpha(self) -> tuple[np.ndarray, ...]:
        return tuple(self.weights * part for part in self.unit.by_alpha())
