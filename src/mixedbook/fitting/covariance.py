"""The covariance of the random effects, and the parameters θ that describe it.

Σ = Λ², with Λ symmetric and block-diagonal and θ its distinct entries. Unlike a Cholesky
factor, this root treats all directions alike and needs no bounds: a zero variance or a
correlation of ±1 is an ordinary minimum, at which an eigenvalue of Λ is zero.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mixedbook.fitting.problem import Grouping
from mixedbook.fitting.scaling import multiply, whitener


def spectral(matrix: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply a function to the eigenvalues of symmetric matrices."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)[..., None, :]) @ vectors.mT


def square_root(matrix: np.ndarray) -> np.ndarray:
    return spectral(matrix, lambda values: np.sqrt(values.clip(0)))


class Covariance:
    """Puts the factors in elimination order and whitens each block's columns."""

    def __init__(self, groupings: Sequence[Grouping], rows: int | None = None) -> None:
        """`rows` is the number of rows that the groupings stand for, if they are compressed."""
        self.order = sorted(range(len(groupings)), key=lambda k: -groupings[k].n_levels)
        self.shapes = [(grouping.n_levels, grouping.width) for grouping in groupings]
        self.width = sum(grouping.width for grouping in groupings)
        self.whitener = np.zeros((self.width, self.width))
        self.mask = np.zeros((self.width, self.width), bool)
        self.terms = [slice(0)] * len(groupings)  # in the caller's order of factors
        stop = 0
        for k in self.order:
            first = stop
            for size in groupings[k].blocks:
                block = slice(stop, stop + size)
                self.whitener[block, block] = whitener(
                    groupings[k].columns[stop - first :][:size], rows
                )
                self.mask[block, block] = True
                stop += size
            self.terms[k] = slice(first, stop)
        self.entries = row, column = np.nonzero(np.tril(self.mask))
        self.size = len(row)
        self.basis = np.zeros((self.size, self.width, self.width))
        each = np.arange(self.size)
        self.basis[each, row, column] = self.basis[each, column, row] = 1
        self.identity = (row == column).astype(float)
        # Independent blocks on similar columns, as with (x || g) and x far from zero, can only
        # differ from each other with variances this many times as large.
        inflation = np.ones(self.width)
        for k, grouping in enumerate(groupings):
            if len(grouping.blocks) > 1:
                whitened = self._whitened(k, grouping)
                products = whitened @ whitened.T / (rows or whitened.shape[1])
                inflation[self.terms[k]] = np.linalg.pinv(products, rtol=1e-12).diagonal()
        self.overlap = np.sqrt(inflation[row].clip(1))

    def whiten(self, groupings: Sequence[Grouping]) -> list[Grouping]:
        return [replace(groupings[k], columns=self._whitened(k, groupings[k])) for k in self.order]

    def _whitened(self, k: int, grouping: Grouping) -> np.ndarray:
        return multiply(self.whitener[self.terms[k], self.terms[k]], grouping.columns)

    def root(self, theta: np.ndarray) -> np.ndarray:
        rows, columns = self.entries
        root = np.zeros((len(theta), self.width, self.width))
        root[:, rows, columns] = root[:, columns, rows] = theta
        return root

    def theta(self, root: np.ndarray) -> np.ndarray:
        return root[..., self.entries[0], self.entries[1]]

    def adjust(self, theta: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """θ after applying a function to the eigenvalues of Λ."""
        if self.size == self.width:
            return function(theta)
        return self.theta(spectral(self.root(theta), function))

    def reflected(self, theta: np.ndarray, below: float = 0) -> np.ndarray:
        """θ for the same Σ, with the signs of Λ's negative eigenvalues changed."""
        # By Gershgorin's theorem, a dominant diagonal leaves nothing to change.
        margins = 2 * theta[:, self.identity > 0] - abs(theta) @ self.basis.sum(axis=2)
        theta = theta.copy()
        if (doubtful := (margins < 0).any(axis=1)).any():
            theta[doubtful] = self.adjust(theta[doubtful], lambda v: np.where(v < below, -v, v))
        return theta

    def eigenvalues(self, theta: np.ndarray) -> np.ndarray:
        """Their sizes; Σ ignores their signs."""
        return abs(theta if self.size == self.width else np.linalg.eigvalsh(self.root(theta)))

    def gradient(self, by_root: np.ndarray) -> np.ndarray:
        """A derivative with respect to every entry of Λ, as one with respect to θ."""
        return np.einsum("kab,rab->rk", self.basis, by_root)

    def tangents(self, root: np.ndarray) -> np.ndarray:
        """∂Σ/∂θ, shape (replicates, θ, width, width)."""
        half = self.basis @ root[:, None]
        return half + half.mT

    def by_covariance(self, root: np.ndarray, by_root: np.ndarray) -> np.ndarray:
        """The derivative G with respect to Σ, from 2ΛG."""
        nudge = 1e-13 * (1 + abs(root).sum(axis=(1, 2), keepdims=True)) * np.eye(self.width)
        half = np.linalg.solve(root + nudge, np.where(self.mask & np.isfinite(by_root), by_root, 0))
        return (half + half.mT) / 4

    def bend(self, root: np.ndarray, by_root: np.ndarray) -> np.ndarray:
        """The convex part of the curvature that comes from squaring Λ."""
        convex = spectral(self.by_covariance(root, by_root), lambda value: np.maximum(value, 0))
        return 2 * np.einsum("rjab,kab->rjk", convex[:, None] @ self.basis, self.basis)

    def in_user_units(self, root: np.ndarray) -> list[np.ndarray]:
        """Each factor's covariance matrices for its original columns, in the caller's order."""
        scaled = root @ self.whitener
        covariance = scaled.mT @ scaled
        return [covariance[:, terms, terms] for terms in self.terms]
