"""A sparse Cholesky factor M = LL' on a `Pattern`: its determinant, solves and inverse.

Every array has a leading replicate axis. The sparse columns keep 1 / L[j, j] on the diagonal.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property, partial

import numpy as np
from scipy.linalg import lapack

from mixedbook.fitting.compiled import COUNT, indices, inline, kernel, reads, writes
from mixedbook.fitting.pattern import Pattern
from mixedbook.fitting.threads import all_threads

_WORTH_THREADS = 3000


class Cholesky:
    def __init__(self, pattern: Pattern, values: np.ndarray) -> None:
        """Factorise in place. A matrix that is not positive definite gives NaN."""
        self.pattern, self.values = pattern, values
        self._layout = (pattern.start, pattern.rows, pattern.head)
        _eliminate(*self._layout, values)
        self._on_tails(values, partial(lapack.dpotrf, lower=1, overwrite_a=1, clean=0))

    @cached_property
    def log_diagonal(self) -> np.ndarray:
        """log L[j, j], shape (replicates, effects)."""
        logs = np.log(self.values.take(self.pattern.start[:-1], axis=1))
        logs[:, : self.pattern.head] *= -1
        return logs

    def forward(self, right: np.ndarray) -> np.ndarray:
        """Overwrite `right`, shape (replicates, k, effects), with L⁻¹ right."""
        _forward(*self._layout, self.values, right)
        self._solve_tail(right, transposed=0)
        return right

    def backward(self, right: np.ndarray) -> np.ndarray:
        """Overwrite `right` with L⁻ᵀ right."""
        self._solve_tail(right, transposed=1)
        _backward(*self._layout, self.values, right)
        return right

    def solve(self, right: np.ndarray) -> np.ndarray:
        """Overwrite `right` with M⁻¹ right."""
        return self.backward(self.forward(right))

    @cached_property
    def inverse(self) -> np.ndarray:
        """The entries of M⁻¹ that lie on the pattern, by Takahashi's recurrence."""
        inverse = self.values.copy()
        self._on_tails(inverse, partial(lapack.dpotri, lower=1, overwrite_c=1))
        _invert(*self._layout, self.values, inverse)
        return inverse

    def _tails(self, values: np.ndarray) -> list[np.ndarray]:
        size = self.pattern.tail
        return [row[-size * size :].reshape(size, size).T for row in values] if size else []

    def _on_tails(self, values: np.ndarray, routine: Callable) -> None:
        with all_threads() if self.pattern.tail > _WORTH_THREADS else nullcontext():
            for tail in self._tails(values):
                if routine(tail)[1]:
                    tail[:] = np.nan

    def _solve_tail(self, right: np.ndarray, transposed: int) -> None:
        for replicate, tail in enumerate(self._tails(self.values)):
            part = right[replicate, :, self.pattern.head :].T
            part[:] = lapack.dtrtrs(tail, part, lower=1, trans=transposed)[0]


@inline
def find_entry(
    start: np.ndarray, rows: np.ndarray, head: int, column: int, row: int, after: int
) -> int:
    """The position of an entry, searching a sparse column onwards from `after`."""
    if column >= head:
        return np.uint32(start[column] + row - column)  # type: ignore[return-value]
    position = np.uint32(after)
    while rows[position] != row:
        position = np.uint32(position + 1)
    return position  # type: ignore[return-value]


_LAYOUT = (indices(1), indices(1), COUNT)


@kernel(*_LAYOUT, writes(2))
def _eliminate(start: np.ndarray, rows: np.ndarray, head: int, batch: np.ndarray) -> None:
    for r in range(len(batch)):
        values = batch[r]
        for j in range(head):
            diagonal, end = start[j], start[j + 1]
            below = np.uint32(diagonal + 1)
            values[diagonal] = scale = 1 / np.sqrt(values[diagonal])
            for a in range(below, end):
                values[a] *= scale
            for a in range(below, end):
                column, entry = rows[a], values[a]
                position = start[column]
                for b in range(a, end):
                    position = find_entry(start, rows, head, column, rows[b], position)
                    values[position] -= entry * values[b]


@kernel(*_LAYOUT, reads(2), writes(3))
def _forward(
    start: np.ndarray, rows: np.ndarray, head: int, batch: np.ndarray, right: np.ndarray
) -> None:
    for r in range(len(right)):
        values = batch[r]
        for k in range(right.shape[1]):
            x = right[r, k]
            for j in range(head):
                x[j] = solved = x[j] * values[start[j]]
                for a in range(np.uint32(start[j] + 1), start[j + 1]):
                    x[rows[a]] -= values[a] * solved


@kernel(*_LAYOUT, reads(2), writes(3))
def _backward(
    start: np.ndarray, rows: np.ndarray, head: int, batch: np.ndarray, right: np.ndarray
) -> None:
    for r in range(len(right)):
        values = batch[r]
        for k in range(right.shape[1]):
            x = right[r, k]
            for remaining in range(head):
                j = np.uint64(head - 1 - remaining)
                total = x[j]
                for a in range(np.uint32(start[j] + 1), start[np.uint32(j + 1)]):
                    total -= values[a] * x[rows[a]]
                x[j] = total * values[start[j]]


@kernel(*_LAYOUT, reads(2), writes(2))
def _invert(
    start: np.ndarray, rows: np.ndarray, head: int, factors: np.ndarray, inverses: np.ndarray
) -> None:
    for r in range(len(factors)):
        factor, inverse = factors[r], inverses[r]
        for j in range(head - 1, -1, -1):
            diagonal, end = start[j], start[j + 1]
            below = np.uint32(diagonal + 1)
            for a in range(below, end):
                inverse[a] = 0
            for a in range(below, end):
                column, entry = rows[a], factor[a]
                position = start[column]
                total = inverse[position] * entry
                for b in range(np.uint32(a + 1), end):
                    position = find_entry(start, rows, head, column, rows[b], position)
                    total += inverse[position] * factor[b]
                    inverse[b] += inverse[position] * entry
                inverse[a] += total
            scale, total = factor[diagonal], 1.0
            for a in range(below, end):
                total += inverse[a] * factor[a]
                inverse[a] *= -scale
            inverse[diagonal] = total * scale * scale
