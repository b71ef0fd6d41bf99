"""A design with more or fewer groups, of another size, that keeps its mix of predictors.

Groups, and the units inside each, are put in order of their predictors and picked at even steps.
Arms so stay in proportion, and times keep their range: a larger group is measured more often,
not for longer.
"""

from typing import Any

import numpy as np

from mixedbook.errors import InputError, unknown_name
from mixedbook.formula import Design
from mixedbook.models.identifiability import is_nested
from mixedbook.simulation.resampling import Clusters, outermost, take_rows

MAX_ROWS = 5_000_000
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly over the unit interval


class Resizer:
    """Units are the groups of the next factor inside the resized one, or else its rows."""

    def __init__(self, design: Design, factor: str | None, tested: Any) -> None:
        by_name = {one.name: one for one in design.factors}
        if not by_name:
            raise InputError("Power over groups needs a model with a random term.")
        if factor is not None and factor not in by_name:
            raise unknown_name("grouping factor", factor, by_name)
        if (top := outermost(design) if factor is None else by_name[factor]) is None:
            raise InputError(
                f"{' and '.join(by_name)} are crossed. Say which one's groups to count, as "
                f"factor={next(iter(by_name))!r}."
            )
        self.design, self.top = design, top
        inside = [one for one in design.factors if one is not top and is_nested(one, top)]
        inner = next((f for f in inside if all(is_nested(other, f) for other in inside)), None)
        self.unit_name = "rows" if inner is None else inner.name
        unit = np.arange(len(design.y)) if inner is None else inner.codes
        self.units = Clusters.of(design, unit)
        self.top_inside = [is_nested(one, top) for one in design.factors]

        group_of_unit = top.codes[self.units.order[self.units.sizes.cumsum() - 1]]
        self.counts = np.bincount(group_of_unit)
        keys = _keys(design, top.codes, tested)
        self.group_order = np.lexsort(keys)
        self.arms = np.unique(keys[-np.size(tested) :], axis=1, return_counts=True)[1]
        self.unit_order = np.lexsort([*_keys(design, unit, tested), group_of_unit])

    def balanced_counts(self, least: int, most: int, size: int | None) -> range:
        """Numbers of groups that keep the tested arms in proportion, if a few groups can."""
        cycle = int(self.arms.sum() // np.gcd.reduce(self.arms))
        # Allocations such as 1:1:1 or 2:3, but not 11:12, nor a value of its own for each group.
        step = cycle if cycle <= min(3 * len(self.arms), 12) and self.arms.min() > 1 else 1
        most = max(min(most, int(MAX_ROWS / self._rows_each(size))), least)
        return range(least + -least % step, most + 1, step) or range(least, most + 1)

    def _rows_each(self, size: int | None) -> float:
        return size * self.units.sizes.mean() if size else len(self.design.y) / len(self.counts)

    def __call__(self, groups: int, size: int | None) -> Design:
        each = self._rows_each(size)
        if groups * each > MAX_ROWS:
            raise InputError(
                f"{groups:,} groups of {each:,.0f} pass the limit of {MAX_ROWS:,} rows."
            )
        steps = (np.arange(groups) + 0.5) * len(self.counts) / groups
        chosen = self.group_order[steps.astype(int)]
        sizes = self.counts[chosen] if size is None else np.full(groups, size)
        group = np.repeat(np.arange(groups), sizes)
        place = np.arange(len(group)) - (sizes.cumsum() - sizes)[group]
        # Each group starts at another phase, so that between them they use all the values.
        phase = (0.5 + group * _GOLDEN) % 1
        picked = ((place + phase) * self.counts[chosen][group] / sizes[group]).astype(int)
        units = self.unit_order[(self.counts.cumsum() - self.counts)[chosen][group] + picked]
        rows, unit_copy = self.units.rows(units)
        copies = [
            unit_copy if in_unit and factor is not self.top else group[unit_copy] * in_top
            for factor, in_unit, in_top in zip(
                self.design.factors, self.units.inside, self.top_inside, strict=True
            )
        ]
        return take_rows(self.design, rows, copies)


def _keys(design: Design, codes: np.ndarray, tested: Any) -> list[np.ndarray]:
    """For `lexsort`: the tested columns' means count most, then columns of few values."""
    sizes = np.bincount(codes)
    columns = [*design.X, design.offset, design.weights]
    # In single precision, so that rounding in a sum does not order equal means.
    means = [(np.bincount(codes, column) / sizes).astype(np.float32) for column in columns]
    keys: list[np.ndarray] = [sizes, *means]
    return [
        *sorted(keys, key=lambda key: -len(np.unique(key))),
        *(means[k] for k in np.ravel(tested)),
    ]
