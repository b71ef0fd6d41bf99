"""The penalised system M = Z'WZ + I, and products with the sparse matrix Z.

Z is never formed. Each data row touches the same number of effects, `width`, so Z is a dense
array `z` of shape (replicates, width, n) beside the effects' indices. Pass z already multiplied
by the covariance root Λ to get Λ'Z'WZΛ + I. Effects are ordered by factor, level and term.
"""

from collections.abc import Sequence

import numpy as np

from mixedbook.fitting.cholesky import Cholesky
from mixedbook.fitting.compiled import indices, kernel, reads, writes
from mixedbook.fitting.pattern import find_pattern
from mixedbook.fitting.problem import Grouping


class System:
    def __init__(self, groupings: Sequence[Grouping]) -> None:
        self.groupings = groupings
        self.terms: list[slice] = []  # each factor's part of the width axis
        self.effects: list[slice] = []  # and of the effects axis
        width = sum(grouping.width for grouping in groupings)
        self.columns = np.empty((width, len(groupings[0].codes)), np.uint32)
        term = self.size = 0
        for grouping in groupings:
            self.terms.append(slice(term, term + grouping.width))
            self.effects.append(slice(self.size, self.size + grouping.width * grouping.n_levels))
            first = np.arange(self.size, self.size + grouping.width, dtype=np.int32)
            self.columns[self.terms[-1]] = grouping.codes * grouping.width + first[:, None]
            term, self.size = self.terms[-1].stop, self.effects[-1].stop
        self.pattern = find_pattern(self.columns, self.size, self.effects[0].stop)

    def assemble(self, z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The entries of Z'WZ + I on the pattern."""
        values = np.zeros((len(z), self.pattern.size))
        _accumulate(
            self.pattern.start, self.pattern.positions, z, np.ascontiguousarray(weights), values
        )
        return values

    def factorise(self, z: np.ndarray, weights: np.ndarray) -> Cholesky:
        return Cholesky(self.pattern, self.assemble(z, weights))

    def to_effects(self, z: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Z'r for each r in `rows`: (replicates, k, n) to (replicates, k, effects)."""
        effects = np.zeros((*rows.shape[:2], self.size))
        _scatter(self.columns, z, np.ascontiguousarray(rows), effects)
        return effects

    def to_rows(self, z: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Zu for each u in `effects`: (replicates, k, effects) to (replicates, k, n)."""
        rows = np.zeros((*effects.shape[:2], z.shape[2]))
        _gather(self.columns, z, np.ascontiguousarray(effects), rows)
        return rows

    def times_rows(self, matrix: np.ndarray, z: np.ndarray) -> np.ndarray:
        """S zᵢ on the effects of row i, for a symmetric S on the pattern. Shaped like z."""
        product = np.zeros(z.shape)
        _multiply_rows(self.pattern.positions, matrix, z, product)
        return product

    def add_products(self, target: np.ndarray, rows: np.ndarray, effects: np.ndarray) -> None:
        """Add the derivative of Σₖ rowsₖ'Z effectsₖ by z to `target`."""
        _add_products(self.columns, rows, effects, target)

    def by_level(self, effects: np.ndarray) -> list[np.ndarray]:
        """For each factor, a view of shape (..., levels, terms)."""
        return [
            effects[..., part].reshape(*effects.shape[:-1], grouping.n_levels, grouping.width)
            for part, grouping in zip(self.effects, self.groupings, strict=True)
        ]

    def transform(self, matrices: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Multiply every level's effects by its factor's block of (..., width, width) matrices."""
        products = [
            levels @ matrices[..., terms, terms]
            for levels, terms in zip(self.by_level(effects), self.terms, strict=True)
        ]
        return np.concatenate([p.reshape(*p.shape[:-2], -1) for p in products], axis=-1)

    def moments(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Σ left right' over k and the levels, block by block: (replicates, width, width)."""
        moments = np.zeros((len(left), len(self.columns), len(self.columns)))
        for a, b, terms in zip(self.by_level(left), self.by_level(right), self.terms, strict=True):
            moments[:, terms, terms] = (a.mT @ b).sum(axis=1)
        return moments

    def diagonal_blocks(self, matrix: np.ndarray) -> list[np.ndarray]:
        """For each factor, the (replicates, levels, terms, terms) blocks of a symmetric matrix."""
        blocks = []
        for start in self.by_level(self.pattern.start[:-1]):
            row, column = np.indices((start.shape[1],) * 2)
            blocks.append(matrix[:, start[:, np.minimum(row, column)] + abs(row - column)])
        return blocks


# An input whose replicate axis has length one is shared by all replicates.


@kernel(indices(1), indices(2), reads(3), reads(2), writes(2))
def _accumulate(
    start: np.ndarray, positions: np.ndarray, z: np.ndarray, weights: np.ndarray, batch: np.ndarray
) -> None:
    for r in range(len(batch)):
        values, w = batch[r], weights[r % len(weights)]
        for j in range(len(start) - 1):
            values[start[j]] = 1
        pair = 0
        for a in range(z.shape[1]):
            for b in range(a, z.shape[1]):
                at, left, right = positions[pair], z[r, a], z[r, b]
                for i in range(len(at)):
                    values[at[i]] += w[i] * left[i] * right[i]
                pair += 1


@kernel(indices(2), reads(3), reads(3), writes(3))
def _scatter(columns: np.ndarray, z: np.ndarray, rows: np.ndarray, effects: np.ndarray) -> None:
    for r in range(len(rows)):
        for k in range(rows.shape[1]):
            source, target = rows[r, k], effects[r, k]
            for a in range(len(columns)):
                at, scale = columns[a], z[r % len(z), a]
                for i in range(len(at)):
                    target[at[i]] += scale[i] * source[i]


@kernel(indices(2), reads(3), reads(3), writes(3))
def _gather(columns: np.ndarray, z: np.ndarray, effects: np.ndarray, rows: np.ndarray) -> None:
    for r in range(len(rows)):
        for k in range(rows.shape[1]):
            source, target = effects[r, k], rows[r, k]
            for a in range(len(columns)):
                at, scale = columns[a], z[r % len(z), a]
                for i in range(len(at)):
                    target[i] += scale[i] * source[at[i]]


@kernel(indices(2), reads(2), reads(3), writes(3))
def _multiply_rows(
    positions: np.ndarray, batch: np.ndarray, z: np.ndarray, product: np.ndarray
) -> None:
    for r in range(len(z)):
        matrix = batch[r]
        pair = 0
        for a in range(z.shape[1]):
            for b in range(a, z.shape[1]):
                at = positions[pair]
                for i in range(len(at)):
                    entry = matrix[at[i]]
                    product[r, a, i] += entry * z[r, b, i]
                    if a != b:
                        product[r, b, i] += entry * z[r, a, i]
                pair += 1


@kernel(indices(2), reads(3), reads(3), writes(3))
def _add_products(
    columns: np.ndarray, rows: np.ndarray, effects: np.ndarray, target: np.ndarray
) -> None:
    for r in range(len(rows)):
        for k in range(rows.shape[1]):
            row, source = rows[r, k], effects[r, k]
            for a in range(len(columns)):
                at, sums = columns[a], target[r, a]
                for i in range(len(at)):
                    sums[i] += row[i] * source[at[i]]
