"""A GLMM's rows, sorted and cut into slabs that share no random effect.

The likelihood is a sum over slabs. Taking them one at a time keeps the work in the processor's
cache, so that time per row does not grow with the data. Crossed factors make a single slab.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from mixedbook.fitting.compiled import COUNT, indices, kernel
from mixedbook.fitting.integration import Hierarchy
from mixedbook.fitting.problem import ROWS_IN_CACHE, Grouping, Problem, cuts_near, parents
from mixedbook.fitting.system import System


class Slab:
    def __init__(self, problem: Problem, levels: Sequence[np.ndarray | slice]) -> None:
        """`levels` says, for each factor, which of the whole model's levels these are."""
        self.problem, self.levels = problem, levels
        self.system = System(problem.groupings)
        self.hierarchy = Hierarchy(self.system)
        self.z = np.concatenate([grouping.columns for grouping in problem.groupings])[None]


def outermost_levels(groupings: Sequence[Grouping]) -> np.ndarray | None:
    """The last factor's level for each level of the first; None unless each nests in the next."""
    levels = np.arange(groupings[0].n_levels)
    for inner, outer in pairwise(groupings):
        if (parent := parents(inner.codes, inner.n_levels, outer.codes)) is None:
            return None
        levels = parent[levels]
    return levels


def cut_into_slabs(problem: Problem, outermost: np.ndarray | None) -> list[Slab]:
    first = problem.groupings[0]
    if outermost is None or len(first.codes) <= ROWS_IN_CACHE:
        rows = _sort(first.codes.view(np.uint32), first.n_levels)[0]
        return [Slab(problem.take(rows), [slice(None)] * len(problem.groupings))]

    order = np.argsort(outermost, kind="stable")
    rank = np.argsort(order).astype(np.uint32)
    rows, bounds = _sort(rank[first.codes], first.n_levels)
    possible = np.flatnonzero(np.diff(outermost[order], prepend=-1, append=-1))
    slabs = []
    for low, high in pairwise(possible[cuts_near(bounds[possible], ROWS_IN_CACHE)]):
        part, sizes = (
            problem.take(rows[bounds[low] : bounds[high]]),
            np.diff(bounds[low : high + 1]),
        )
        levels, codes = [order[low:high]], [np.arange(high - low)]
        for grouping in part.groupings[1:]:
            found = np.unique(grouping.codes[bounds[low:high] - bounds[low]], return_inverse=True)
            levels.append(found[0])
            codes.append(found[1])
        renumbered = [
            replace(grouping, codes=new.astype(np.int32).repeat(sizes), n_levels=len(old))
            for grouping, old, new in zip(part.groupings, levels, codes, strict=True)
        ]
        slabs.append(Slab(replace(part, groupings=tuple(renumbered)), levels))
    return slabs


@kernel(indices(1), COUNT)
def _sort(codes: np.ndarray, n_levels: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: the rows in order, and where each level's begin."""
    bounds = np.zeros(n_levels + 2, np.int64)
    for code in codes:
        bounds[code + 2] += 1
    for level in range(n_levels):
        bounds[level + 2] += bounds[level + 1]
    rows = np.empty(len(codes), np.int32)
    for i in range(len(codes)):
        rows[bounds[codes[i] + 1]] = i
        bounds[codes[i] + 1] += 1
    return rows, bounds[:-1]
