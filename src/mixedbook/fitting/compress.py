"""Shrink a linear model's rows to a few for each group, leaving its likelihood unchanged.

Rows that share their level of every factor may be rotated among themselves. Givens rotations
leave as many rows as there are distinct random-effect columns; in the others Z is zero, and they
enter the likelihood only through their cross-products.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mixedbook.fitting.compiled import indices, kernel, writes
from mixedbook.fitting.problem import Grouping, parents, row_blocks
from mixedbook.fitting.scaling import products


def compress(
    groupings: Sequence[Grouping], data_of: Callable[[slice], np.ndarray]
) -> tuple[Sequence[Grouping], np.ndarray, np.ndarray]:
    """The groupings and data on fewer rows, and the rest's cross-products.

    `data_of(rows)` gives a new (replicates, k, rows) array, so that all are never held at once.
    """
    distinct: list[np.ndarray] = []
    copies = [[_remember(distinct, column) for column in g.columns] for g in groupings]
    n, width, shape = len(distinct[0]), len(distinct), data_of(slice(0)).shape[:2]
    found, leftover = _cells(groupings), np.zeros((*shape, shape[1]))
    if found is None or found[1] * width > 0.8 * n:
        return groupings, data_of(slice(n)), leftover

    cells, n_cells, codes = found
    kept = np.zeros((n_cells, width, width + shape[0] * shape[1]))
    for rows in row_blocks(n):
        data, z = data_of(rows), np.array([column[rows] for column in distinct])
        _rotate(cells[rows].view(np.uint32), z, data.reshape(-1, z.shape[1]), kept)
        leftover += products(data, data)
    diagonal = np.arange(width)
    kept[:, diagonal, diagonal] **= 0.5
    remaining = np.ascontiguousarray(kept.T).reshape(-1, width * n_cells)
    compressed = [
        replace(grouping, codes=np.tile(levels, width), columns=remaining[copy])
        for grouping, levels, copy in zip(groupings, codes, copies, strict=True)
    ]
    return compressed, remaining[width:].reshape(*shape, -1), leftover


def _remember(distinct: list[np.ndarray], column: np.ndarray) -> int:
    for index, known in enumerate(distinct):
        if known[0] == column[0] and np.array_equal(known, column):
            return index
    distinct.append(column)
    return len(distinct) - 1


def _cells(groupings: Sequence[Grouping]) -> tuple[np.ndarray, int, list[np.ndarray]] | None:
    """Number the combinations of levels, unless there could be many more of them than rows.

    Gives each row's combination, their count, and each factor's level in every combination.
    """
    first, *others = sorted(range(len(groupings)), key=lambda k: -groupings[k].n_levels)
    cells, n_cells = groupings[first].codes, groupings[first].n_levels
    codes = {first: np.arange(n_cells, dtype=np.int32)}
    for k in others:
        own, size = groupings[k].codes, groupings[k].n_levels
        if (parent := parents(cells, n_cells, own)) is not None:
            codes[k] = parent
        elif n_cells * size > 4 * len(cells):
            return None
        else:
            keys = cells.astype(np.intp) * size + own
            seen = np.bincount(keys) > 0
            cells, n_cells = (np.cumsum(seen, dtype=np.int32) - 1)[keys], int(seen.sum())
            before, new = np.divmod(np.flatnonzero(seen), size)
            codes = {j: old[before] for j, old in codes.items()} | {k: new.astype(np.int32)}
    return cells, n_cells, [codes[k] for k in range(len(groupings))]


@kernel(indices(1), writes(2), writes(2), writes(3))
def _rotate(cells: np.ndarray, z: np.ndarray, data: np.ndarray, kept: np.ndarray) -> None:
    """Rotate rows into `kept`, whose diagonal holds squares. `data` keeps what is left of them."""
    width, n = z.shape
    # Rows go in blocks, a column at a time, so that the square roots do not wait on each other.
    block = 256
    cosine, sine = np.empty(block), np.empty(block)
    for first in range(0, n, block):
        cell = cells[first : first + block]
        for a in range(width):
            pivot = z[a, first : first + block]
            for i in range(len(cell)):
                cosine[i] = kept[cell[i], a, a]
                kept[cell[i], a, a] = sine[i] = cosine[i] + pivot[i] ** 2
            for i in range(len(cell)):
                scale = 1 / np.sqrt(sine[i] + 1e-300)
                cosine[i], sine[i] = np.sqrt(cosine[i] + 1e-300) * scale, pivot[i] * scale
            for b in range(a + 1, kept.shape[2]):
                row = z[b, first:] if b < width else data[b - width, first:]
                for i in range(len(cell)):
                    above = kept[cell[i], a, b]
                    kept[cell[i], a, b] = cosine[i] * above + sine[i] * row[i]
                    row[i] = cosine[i] * row[i] - sine[i] * above
