"""Rows that summarise other rows, and would pass for observations."""

import re

import numpy as np
import pyarrow.compute as pc

from mixedbook.data.cells import NUMBER, how_to_set
from mixedbook.data.grid import Cells, Grid, as_mask
from mixedbook.errors import InputError

_WORD = "(?:totals?|sum|mean|average)"
_TOTAL = re.compile(f"(?i)(?:grand |sub[- ]?)?{_WORD}:?").fullmatch
# Alone, these could be South Dakota, Sweden or a boy's name.
_BESIDE_A_MEAN = re.compile(
    r"(?i)(?:s\.?d|s\.?e|sem|std?\.? ?dev|standard \w+|variance|median|min|max|n|count)\.?:?"
).fullmatch


def without_totals(grid: Grid, choice: str | None) -> Grid:
    """`choice` settles a row that may be a total or a category: "skip" or "keep"."""
    if choice == "keep" or len(grid.columns) < 2:
        return grid
    skip = np.zeros(len(grid.rows), bool)
    for position, (name, cells) in enumerate(zip(grid.names, grid.columns, strict=True)):
        lowered = pc.ascii_lower(cells.labels)
        wordy = as_mask(pc.not_equal(lowered, pc.ascii_upper(cells.labels)))  # spares the numbers
        wordy[wordy] = as_mask(pc.match_substring_regex(lowered.filter(wordy), _WORD))
        if not wordy.any():
            continue
        labels = cells.labels.fill_null("NA").to_pylist()
        skip[_named_totals(labels, cells.codes, wordy)] = True
        totals = [code for code in np.flatnonzero(wordy) if _TOTAL(labels[code])]
        rows = np.flatnonzero(np.isin(cells.codes, totals))
        if len(rows) and not any(other.text(rows[-1]) for other in grid.columns[:position]):
            skip[_foot(cells, rows[-1]) :] = True
        # "Subtotal" is also a kind of surgery, and "average" a rating: the numbers must agree.
        rows = rows[~skip[rows]]
        if choice == "skip" or any(_summarises(other, rows) for other in grid.columns):
            if not choice and not cells.text(rows[0]).lower().startswith("sub"):
                raise InputError(
                    f"row {grid.rows[rows[0]]}, marked {cells.text(rows[0])!r} in {name!r}, seems "
                    "to summarise the rows above it. Say whether such rows are data: "
                    f"{how_to_set('totals', 'keep')} or {how_to_set('totals', 'skip')}."
                )
            skip[rows] = True
    skip[-1] |= _is_unlabelled_total(grid.columns)
    if not skip.any() or skip.all():
        return grid
    rows = grid.rows[skip]
    listed = ", ".join(map(str, rows[:5])) + f" and {len(rows) - 5:,} more" * (len(rows) > 5)
    grid.notes.append(f"Skipped row{'s' * (len(rows) > 1)} {listed}: totals or averages of others.")
    grid.columns, grid.rows = [cells.take(~skip) for cells in grid.columns], grid.rows[~skip]
    return grid


def _named_totals(labels: list[str], codes: np.ndarray, wordy: np.ndarray) -> list[int]:
    """A spreadsheet's own subtotals: one row of "North Total" under the rows of "North"."""
    found = []
    for row in np.flatnonzero((wordy & (np.bincount(codes) == 1))[codes[1:]]) + 1:
        above, label = labels[codes[row - 1]], labels[codes[row]]
        rests = label.removeprefix(f"{above} "), label.removesuffix(f" {above}")
        found += [int(row)] * any(rest != label and bool(_TOTAL(rest)) for rest in rests)
    return found


def _foot(cells: Cells, last_total: int) -> int:
    """Where a closing block such as Mean, SD, N starts; past the end if there is none."""
    start, counts = len(cells.codes), np.bincount(cells.codes)
    while start > 1 and counts[cells.codes[start - 1]] == 1:
        if not (_TOTAL(text := cells.text(start - 1)) or _BESIDE_A_MEAN(text)):
            break
        start -= 1
    return start if last_total >= start else len(cells.codes)


def _numbers(cells: Cells) -> np.ndarray:
    labels = pc.replace_substring(cells.labels, ",", ".")
    numbers = pc.if_else(pc.match_substring_regex(labels, f"^(?:{NUMBER})$"), labels, None)
    return numbers.cast("float64").to_numpy(zero_copy_only=False)[cells.codes]


def _summarises(cells: Cells, rows: np.ndarray) -> bool:
    """Whether each of several rows holds the sum, or the rounded mean, of those since the last."""
    if len(rows) < 2 or rows[0] == 0:
        return False
    values = _numbers(cells)[: rows[-1] + 1]
    stated, values[rows] = values[rows], np.nan
    known = np.isfinite(values)
    runs = np.searchsorted(rows, np.flatnonzero(known))
    counts, sums = (np.bincount(runs, one, len(rows)) for one in (None, values[known]))
    varies = (np.diff(values[known]) != 0) & (np.diff(runs) == 0)
    if np.sum(counts > 1) < 2 or not varies.any():
        return False
    stated, sums, counts = stated[counts > 0], sums[counts > 0], counts[counts > 0]
    return np.allclose(stated, sums, 1e-9) or np.allclose(stated, sums / counts, 0.02)


def _is_unlabelled_total(columns: list[Cells]) -> bool:
    last = len(columns[0].codes) - 1
    if last < 3 or columns[0].text(last) or columns[0].rows_equal("").sum() > 1:
        return False
    sums = (_numbers(cells) for cells in columns if cells.text(last))
    return all(
        np.sum(abs(values) > 0) > 2 and np.isclose(values[-1], np.nansum(values[:-1]), 1e-9)
        for values in sums
    )
