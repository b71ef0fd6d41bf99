"""What a user's generator returns: data sets one at a time, or a batch of them as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.formula import Design
from mixedbook.simulation.refits import Replicates

if TYPE_CHECKING:
    from mixedbook.simulation.methods import Model


@dataclass(frozen=True)
class Arrays:
    """Columns of shape (replicates, rows), or (rows,) where every replicate has the same."""

    columns: dict[str, Any]
    count: int

    @classmethod
    def checked(cls, columns: Any, drawn: int, count: int) -> "Arrays":
        """The first `count` of the `drawn` replicates."""
        if not isinstance(columns, Mapping) or not columns:
            raise InputError(
                "A generator with a `replicates` parameter must return a dictionary of arrays, "
                f"not {type(columns).__name__}."
            )
        shapes = {name: np.shape(column) for name, column in columns.items()}
        rows = next(iter(shapes.values()))[-1:]
        for name, shape in shapes.items():
            if not shape or shape not in (rows, (drawn, *rows)):
                raise InputError(
                    f"The generated column {name!r} has shape {shape}. With replicates={drawn}, "
                    f"each must be ({drawn}, rows) or (rows,), with the same number of rows."
                )
        kept = {n: np.asarray(c)[:count] if np.ndim(c) == 2 else c for n, c in columns.items()}
        return cls(kept, count)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, member: int) -> pd.DataFrame:
        return pd.DataFrame(
            {name: c[member] if np.ndim(c) == 2 else c for name, c in self.columns.items()}
        )

    def replicates(self, model: "Model") -> Replicates | None:
        """The whole batch from one design, if the columns that vary enter the model as they are."""
        try:
            design = model.design(self[0])
        except InputError:
            return None
        varying = {n: c for n, c in self.columns.items() if np.ndim(c) == 2}
        if design.dropped or varying.keys() & {model.weights, *_processed(design)}:
            return None
        used = {name: varying[name] for name in design.formula.variables if name in varying}
        if not all(c.dtype.kind in "biuf" and np.isfinite(c).all() for c in used.values()):
            return None

        y = np.broadcast_to(design.y, (self.count, len(design.y)))
        if (response := design.formula.response) in used:
            y = used[response].astype(float, copy=False)
            if not np.array_equal(y[0], design.y) or not _in_range(used[response], model.family):
                return None
        X = design.X[None]
        if predictors := [name for name in design.formula.predictors if name in used]:
            if not set(predictors) <= set(design.names):
                return None
            X = X.repeat(self.count, axis=0)
            for name in predictors:
                X[:, design.names.index(name)] = used[name]
        return Replicates(design, np.ascontiguousarray(y), X, design.offset[None])


DataSets = Arrays | list[Any]


def _processed(design: Design) -> set[str]:
    """The columns that the formula transforms, multiplies, or uses in a random term."""
    formula = design.formula
    whole = [(formula.outcome,), *(term.parts for term in formula.terms)]
    parts = [part for one in whole for part in one if len(one) > 1 or part.kind != "name"]
    parts += [part for bar in formula.bars for t in (*bar.terms, bar.group) for part in t.parts]
    return {name for part in (*parts, *formula.offsets) for name in part.columns}


def _in_range(y: np.ndarray, family: str) -> bool:
    """Otherwise each replicate is read by itself, which says what is wrong with it."""
    if family == "gaussian":
        return bool(np.ptp(y.astype(float, copy=False), axis=1).all())
    if family == "gamma":
        return bool((y > 0).all())
    if family in ("binomial", "quasibinomial"):
        return y.dtype == bool or bool(((y == 0) | (y == 1)).all())
    return bool((y >= 0).all() and (y.dtype.kind != "f" or (y == np.rint(y)).all()))
