"""What the runner runs.

A job's replicates fall into batches whose size depends on the job alone. A batch draws from its
own random stream and is fitted as a whole, so its results are the same wherever and whenever it
runs, and a longer run begins with the replicates of a shorter one.
"""

from typing import Any, Protocol

import numpy as np

from mixedbook.formula import Design

Results = dict[str, np.ndarray]  # joined along the first axis; numbers or text, never objects

_SIZES = 1, 2, 5, 10, 25, 50, 100, 250, 500
_BATCH_ROWS = 100_000  # in all replicates together: about what fits in the processor's cache


class Job(Protocol):
    @property
    def batch_size(self) -> int: ...

    def describe(self) -> Any:
        """Everything that decides the results, for telling one job's saved work from another's."""

    def __call__(self, seed: int, first: int, count: int) -> Results:
        """The results of `count` replicates from the batch that starts at `first`."""


def batch_size(rows: int, most: int = 500) -> int:
    """A round number, so that the last batch of a run is seldom drawn in vain."""
    return max(
        size for size in _SIZES if size == 1 or size <= min(most, _BATCH_ROWS / max(rows, 1))
    )


def stream(seed: int, *key: int) -> np.random.Generator:
    """Independent of the stream of any other seed or key."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


def joined(parts: list[Results]) -> Results:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def describe_design(design: Design) -> list[Any]:
    groups = [(factor.codes, factor.columns, factor.blocks) for factor in design.factors]
    arrays = design.X, design.y, design.offset, design.weights, design.trials
    return [design.formula.text, *arrays, groups]
