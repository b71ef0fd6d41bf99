"""The profiled likelihood of a linear mixed model.

With V = I + ZΣZ' and S = [X y]'V⁻¹[X y], whose Cholesky factor ends in √rss,

    -2 log L = log|M| + ν (1 + log(2π rss / ν)) + log|X'V⁻¹X|,

where ν = n - p for REML; ML has ν = n and lacks the last term. The gradient is exact, and the
curvature is the average information.
"""

from dataclasses import replace

import numpy as np

from mixedbook.fitting.compress import compress
from mixedbook.fitting.covariance import Covariance
from mixedbook.fitting.optimise import Point
from mixedbook.fitting.problem import Problem, select
from mixedbook.fitting.scaling import cholesky, multiply, products, whitener
from mixedbook.fitting.system import System


class LinearLikelihood:
    noise = 1e-4
    theta = slice(None)

    def __init__(self, problem: Problem, reml: bool) -> None:
        X, y, groupings = problem.X, problem.y, problem.groupings
        self.p, self.n = p, n = X.shape[1:]
        self.reml, self.df = reml, n - p * reml
        self.constant = 0.0
        if problem.offset is not None:
            y = y - problem.offset
        if problem.weights is not None:
            scale = np.sqrt(problem.weights)
            X, y = X * scale, y * scale
            groupings = tuple(replace(g, columns=g.columns * scale) for g in groupings)
            self.constant -= np.log(scale).sum()

        self.whitener = whitener(X)
        # Working on least-squares residuals keeps a large mean from costing digits.
        self.origin = ((X @ y[..., None]).mT @ self.whitener.mT)[:, 0] / n

        def whitened(rows: slice) -> np.ndarray:
            data = np.empty((len(y), p + 1, y[:, rows].shape[1]))
            multiply(self.whitener, X[:, :, rows], out=data[:, :p])
            data[:, p:] = y[:, None, rows] - multiply(self.origin[:, None], data[:, :p])
            return data

        compressed, self.data, self.leftover = compress(groupings, whitened)
        self.covariance = Covariance(compressed, n)
        # SDs this many times the residual one leave it to rounding.
        self.ceiling = 1e6 * self.covariance.overlap
        compressed = self.covariance.whiten(compressed)
        self.system = System(compressed)
        self.z = np.concatenate([grouping.columns for grouping in compressed])[None]
        self.ones = np.ones((1, self.z.shape[2]))
        self.latest: PenalisedFit | None = None  # usually the optimum, once the search ends

    def __call__(
        self, x: np.ndarray, members: np.ndarray, curvature: bool = False, near: Point | None = None
    ) -> Point:
        x = self.covariance.reflected(x)
        self.latest = None  # frees its memory first
        self.latest = PenalisedFit(self, self.covariance.root(x), members)
        return Point(x, *self.latest.profiled(curvature))


class PenalisedFit:
    """Every column of [X y] regressed on the random effects, at one Λ for each replicate."""

    def __init__(self, model: LinearLikelihood, root: np.ndarray, members: np.ndarray) -> None:
        self.model, self.root, self.members = model, root, members
        system = model.system
        data = model.data if len(members) == len(model.data) == 1 else model.data[members]
        self.z = multiply(root, model.z)
        self.factor = system.factorise(self.z, model.ones)
        self.effects = self.factor.solve(system.to_effects(self.z, data))
        self.residuals = system.to_rows(self.z, self.effects)
        np.subtract(data, self.residuals, out=self.residuals)
        # A sum of squares, where the usual difference would cancel for large variances.
        squares = products(self.residuals, self.residuals) + products(self.effects, self.effects)
        self.triangle = cholesky(squares + select(model.leftover, members))
        self.whitener = np.linalg.inv(self.triangle)
        self.log_determinant = self.factor.log_diagonal.sum(axis=1)

    @property
    def beta(self) -> np.ndarray:
        """In whitened units, from the least-squares fit."""
        return -self.whitener[:, -1, :-1] * self.triangle[:, -1, -1:]

    @property
    def variance(self) -> np.ndarray:
        return self.triangle[:, -1, -1] ** 2 / self.model.df

    @property
    def unscaled_cov(self) -> np.ndarray:
        """(X'V⁻¹X)⁻¹, in whitened units."""
        return self.whitener[:, :-1, :-1].mT @ self.whitener[:, :-1, :-1]

    @property
    def cov(self) -> np.ndarray:
        return self.variance[:, None, None] * self.unscaled_cov

    def pulls(self, combinations: np.ndarray) -> np.ndarray:
        """Z'V⁻¹[X y]c for each row c of `combinations`."""
        return self.model.system.to_effects(self.model.z, combinations @ self.residuals)

    def by_root(self, combinations: np.ndarray, pulls: np.ndarray) -> np.ndarray:
        """∂/∂Λ of (log|M| + Σ c'Sc) / 2."""
        system = self.model.system
        determinant = products(system.times_rows(self.factor.inverse, self.z), self.model.z)
        return determinant - system.moments(combinations @ self.effects, pulls)

    def profiled(self, curvature: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        model, covariance = self.model, self.model.covariance
        value = self.log_determinant + model.df * (1 + np.log(2 * np.pi * self.variance)) / 2
        if model.reml:
            whitening = select(model.whitener, self.members).diagonal(0, 1, 2)
            value += np.log(self.triangle.diagonal(0, 1, 2)[:, :-1] / whitening).sum(axis=1)
        combinations = self.whitener[:, 0 if model.reml else -1 :].copy()
        combinations[:, -1] *= np.sqrt(model.df)
        pulls = self.pulls(combinations)
        by_root = self.by_root(combinations, pulls)
        information = np.zeros((len(value), covariance.size, covariance.size))
        if curvature:
            information = self._information(pulls[:, -1:]) + covariance.bend(self.root, by_root)
        return value + model.constant, covariance.gradient(by_root), information

    def _information(self, pull: np.ndarray) -> np.ndarray:
        """w'Pw / 2 for the directions w = (∂V/∂θ) V⁻¹ r / σ."""
        model, system = self.model, self.model.system
        tangents = system.transform(model.covariance.tangents(self.root), pull)
        directions = system.to_rows(model.z, tangents)
        absorbed = self.factor.forward(system.to_effects(self.z, directions))
        fixed = products(directions, self.residuals) @ self.whitener.mT
        return (
            products(directions, directions) - products(absorbed, absorbed) - fixed @ fixed.mT
        ) / 2
