"""The arrays that define a model, for one data set or a batch of them."""

from dataclasses import dataclass, replace

import numpy as np

ROWS_IN_CACHE = 30_000


@dataclass(frozen=True)
class Grouping:
    """A grouping factor with all its random terms. Shared by every replicate."""

    codes: np.ndarray  # (n,) int32, each row's level
    n_levels: int
    columns: np.ndarray  # (terms, n)
    blocks: tuple[int, ...]  # sizes of the independent covariance blocks

    @property
    def width(self) -> int:
        return len(self.columns)

    def take(self, rows: np.ndarray) -> "Grouping":
        return replace(self, codes=self.codes[rows], columns=self.columns.take(rows, axis=1))


@dataclass(frozen=True)
class Problem:
    """The leading axis counts replicates; where it has length one, they share the array."""

    X: np.ndarray  # (replicates, p, n), of full rank
    y: np.ndarray  # (replicates, n); for a binomial, the proportion of successes
    offset: np.ndarray | None = None  # (replicates, n)
    weights: np.ndarray | None = None  # (n,); for a binomial, times the trials
    trials: np.ndarray | None = None  # (n,)
    groupings: tuple[Grouping, ...] = ()

    def replicate(self, member: int) -> "Problem":
        one = np.array([member])
        offset = None if self.offset is None else select(self.offset, one)
        return replace(self, X=select(self.X, one), y=self.y[one], offset=offset)

    def take(self, rows: np.ndarray) -> "Problem":
        def pick(array: np.ndarray | None) -> np.ndarray | None:
            return None if array is None else array.take(rows, axis=-1)

        return Problem(
            self.X.take(rows, axis=-1),
            self.y.take(rows, axis=-1),
            pick(self.offset),
            pick(self.weights),
            pick(self.trials),
            tuple(grouping.take(rows) for grouping in self.groupings),
        )


def select(array: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Some replicates of an array that may be shared."""
    return array if len(array) == 1 else array[members]


def row_blocks(n: int) -> list[slice]:
    return [slice(first, first + ROWS_IN_CACHE) for first in range(0, n, ROWS_IN_CACHE)]


def cuts_near(bounds: np.ndarray, size: int) -> list[int]:
    """Which of some ascending bounds, the first and last among them, lie about `size` apart."""
    return sorted(
        {*np.searchsorted(bounds, np.arange(0, bounds[-1], size)).tolist(), len(bounds) - 1}
    )


def parents(inner: np.ndarray, n_inner: int, outer: np.ndarray) -> np.ndarray | None:
    """The outer level of each inner level, or None if the codes are not nested."""
    parent = np.zeros(n_inner, outer.dtype)
    parent[inner] = outer
    return parent if np.array_equal(parent[inner], outer) else None
