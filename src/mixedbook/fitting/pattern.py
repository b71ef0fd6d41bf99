"""Which entries of the penalised system and of its Cholesky factor can be non-zero.

Columns are eliminated in order, the factor with the most levels first. A column's pattern is
its own entries plus those of the columns already eliminated into it, so nested factors never
fill in. Crossed factors do, and from the first column that is mostly full the rest is stored as
one dense square, the tail, for LAPACK.

All entries live in one flat array. Column c starts at its diagonal, `start[c]`. Before `head`,
`rows` names the row of each entry; from `head` on, row r is at `start[c] + r - c`.
"""

from dataclasses import dataclass

import numpy as np

from mixedbook.errors import InputError
from mixedbook.fitting.compiled import COUNT, indices, kernel, writes
from mixedbook.fitting.compiled import types as nb

MAX_DENSE_EFFECTS = 15_000
MAX_ROW_ENTRIES = 1_000_000_000
_LONGEST_SPARSE_COLUMN = 1_000


@dataclass(frozen=True)
class Pattern:
    start: np.ndarray
    rows: np.ndarray
    head: int
    tail: int
    positions: np.ndarray  # (pairs, n): where each row's products go, pairs (a, b >= a) in order

    @property
    def size(self) -> int:
        return len(self.rows) + self.tail**2


def find_pattern(columns: np.ndarray, n_effects: int, n_first: int) -> Pattern:
    """`columns[a, i]` is the a-th effect that row i touches; the first `n_first` stay sparse."""
    width, n = columns.shape
    pairs = width * (width + 1) // 2
    if pairs * n > MAX_ROW_ENTRIES:
        raise InputError(
            f"{width} random effects on each of {n:,} rows need {pairs * n:,} products, and the "
            f"limit is {MAX_ROW_ENTRIES:,}. Use fewer random slopes."
        )
    start = np.zeros(n_effects + 1, np.uint32)
    rows, head = _eliminate_symbolically(columns, n_first, start)
    tail = n_effects - head
    if tail > MAX_DENSE_EFFECTS:
        raise InputError(
            f"The crossed grouping factors link {tail:,} random effects beyond those of the "
            f"largest factor, and the limit is {MAX_DENSE_EFFECTS:,}. If one factor is really "
            "nested in another, write (1 | outer/inner)."
        )
    start[head:n_effects] = len(rows) + (tail + 1) * np.arange(tail)
    positions = np.empty((pairs, n), np.uint32)
    _locate(columns, start, rows, head, positions)
    return Pattern(start, rows, head, tail, positions)


@kernel(indices(2), COUNT, writes(1, nb.uint32))
def _eliminate_symbolically(
    columns: np.ndarray, n_first: int, start: np.ndarray
) -> tuple[np.ndarray, int]:
    width, n = columns.shape
    q = len(start) - 1
    # Linked lists: the data rows that begin at a column, and the columns eliminated into it.
    first_row, next_row = np.full(q, -1), np.full(n, -1)
    first_child, next_child = np.full(q, -1), np.full(q, -1)
    if width > 1:
        for i in range(n):
            next_row[i] = first_row[columns[0, i]]
            first_row[columns[0, i]] = i
    seen = np.full(q, -1)
    rows = np.empty(4 * q, np.uint32)
    end = 0
    for j in range(q):
        begin = end
        if begin + q > len(rows):
            grown = np.empty(2 * len(rows), np.uint32)
            for k in range(begin):
                grown[k] = rows[k]
            rows = grown
        rows[end], seen[j] = j, j
        end += 1
        i = first_row[j]
        while i >= 0:
            for a in range(1, width):
                if seen[columns[a, i]] != j:
                    rows[end], seen[columns[a, i]] = columns[a, i], j
                    end += 1
            i = next_row[i]
        child = first_child[j]
        while child >= 0:
            for k in range(start[child] + 1, start[child + 1]):
                if seen[rows[k]] != j:
                    rows[end], seen[rows[k]] = rows[k], j
                    end += 1
            child = next_child[child]
        length = end - begin
        # A dense column is some thirty times cheaper per entry squared.
        if j >= n_first and length > 32 and (6 * length > q - j or length > _LONGEST_SPARSE_COLUMN):
            return rows[:begin], j
        for k in range(begin + 2, end):
            row, slot = rows[k], k
            while rows[slot - 1] > row:
                rows[slot] = rows[slot - 1]
                slot -= 1
            rows[slot] = row
        start[j + 1] = end
        if length > 1:
            next_child[j] = first_child[rows[begin + 1]]
            first_child[rows[begin + 1]] = j
    return rows[:end], q


@kernel(indices(2), indices(1), indices(1), COUNT, writes(2, nb.uint32))
def _locate(
    columns: np.ndarray, start: np.ndarray, rows: np.ndarray, head: int, positions: np.ndarray
) -> None:
    width, n = columns.shape
    pair = 0
    for a in range(width):
        for b in range(a, width):
            for i in range(n):
                column, row = np.int64(columns[a, i]), np.int64(columns[b, i])
                low = np.int64(start[column])
                if column >= head or row - column == b - a:
                    low += row - column
                else:
                    high = np.int64(start[column + 1]) - 1
                    while low < high:
                        middle = (low + high) // 2
                        if rows[middle] < row:
                            low = middle + 1
                        else:
                            high = middle
                positions[pair, i] = low
            pair += 1
