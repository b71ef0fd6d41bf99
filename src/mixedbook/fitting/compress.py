"""Shrink a linear model's rows to a few for each group, leaving its likelihood unchanged.

Rows that share their level of every factor may be rotated among themselves. Givens rotations
leave as many rows as there are distinct random-effect columns; in the others Z is zero, and they
enter the likelihood only through their cross-products.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mixedbook.fitting.compiled import indices, kernel, reads, writes
from mixedbook.fitting.problem import Grouping, parents


def compress(
    groupings: Sequence[Grouping], data: np.ndarray
) -> tuple[Sequence[Grouping], np.ndarray, np.ndarray]:
    """The groupings and data on fewer rows, and the rest's cross-products. Overwrites `data`."""
    distinct: list[np.ndarray] = []
    copies = [[_remember(distinct, column) for column in g.columns] for g in groupings]
    found = _cells(groupings)
    if found is None or found[1] * len(distinct) > 0.8 * data.shape[-1]:
        return groupings, data, np.zeros((1, data.shape[1], data.shape[1]))
    cells, n_cells = found
    columns = groupings[0].columns if len(distinct) == groupings[0].width else np.array(distinct)
    z, kept = _rotated(cells, n_cells, columns, data)
    example = np.zeros(n_cells, np.intp)
    if len(groupings) > 1:
        example[cells] = np.arange(len(cells))
    compressed = []
    for grouping, copy in zip(groupings, copies, strict=True):
        codes = np.arange(n_cells, dtype=np.int32) if grouping.codes is cells else None
        codes = grouping.codes[example] if codes is None else codes
        compressed.append(replace(grouping, codes=np.tile(codes, len(z)), columns=z[copy]))
    return compressed, kept, data @ data.mT


def _rotated(
    cells: np.ndarray, n_cells: int, columns: np.ndarray, data: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that remain of `columns` and `data`; `data` keeps what lies outside their span."""
    width, flat = len(columns), data.reshape(-1, data.shape[-1])
    kept = np.zeros((n_cells, width, width + len(flat)))
    _rotate(cells.view(np.uint32), columns, flat, kept)
    rows = np.ascontiguousarray(kept.T).reshape(-1, width * n_cells)
    return rows[:width], rows[width:].reshape(*data.shape[:-1], -1)


def _remember(distinct: list[np.ndarray], column: np.ndarray) -> int:
    for index, known in enumerate(distinct):
        if known[0] == column[0] and np.array_equal(known, column):
            return index
    distinct.append(column)
    return len(distinct) - 1


def _cells(groupings: Sequence[Grouping]) -> tuple[np.ndarray, int] | None:
    """Number the combinations of levels, unless there could be many more of them than rows."""
    cells, n_cells = groupings[0].codes, groupings[0].n_levels
    for grouping in groupings[1:]:
        if parents(cells, n_cells, grouping.codes) is not None:
            continue
        if n_cells * grouping.n_levels > 4 * len(cells):
            return None
        keys = cells.astype(np.intp) * grouping.n_levels + grouping.codes
        numbers = np.cumsum(np.bincount(keys) > 0, dtype=np.int32)
        cells, n_cells = numbers[keys] - 1, int(numbers[-1])
    return cells, n_cells


@kernel(indices(1), reads(2), writes(2), writes(3))
def _rotate(cells: np.ndarray, columns: np.ndarray, data: np.ndarray, kept: np.ndarray) -> None:
    width, n = columns.shape
    # Rows go in blocks, a column at a time, so that the square roots do not wait on each other.
    block = 256
    z = np.empty((width, block))
    cosine, sine = np.empty(block), np.empty(block)
    for first in range(0, n, block):
        count = min(block, n - first)
        cell = cells[first : first + count]
        for a in range(width):
            for i in range(count):
                z[a, i] = columns[a, first + i]
        for a in range(width):
            for i in range(count):
                cosine[i] = kept[cell[i], a, a]
                kept[cell[i], a, a] = sine[i] = cosine[i] + z[a, i] ** 2
            for i in range(count):
                if sine[i] > 0:
                    cosine[i], sine[i] = np.sqrt(cosine[i] / sine[i]), z[a, i] / np.sqrt(sine[i])
                else:
                    cosine[i] = 1
            for b in range(a + 1, kept.shape[2]):
                row = z[b] if b < width else data[b - width, first : first + count]
                for i in range(count):
                    above = kept[cell[i], a, b]
                    kept[cell[i], a, b] = cosine[i] * above + sine[i] * row[i]
                    row[i] = cosine[i] * row[i] - sine[i] * above
    for j in range(len(kept)):
        for a in range(width):
            kept[j, a, a] = np.sqrt(kept[j, a, a])
