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
        rows = next(filter(None, shapes.values()), ())[-1:]
        for name, shape in shapes.items():
            if not rows or shape not in ((), rows, (drawn, *rows)):
                raise InputError(
                    f"The generated column {name!r} has shape {shape}. With replicates={drawn}, "
                    f"each must be ({drawn}, rows) or (rows,), with the same number of rows."
                )
        kept = {n: np.asarray(c)[:count] if np.ndim(c) == 2 else c for n, c in columns.items()}
        return cls({n: c if shapes[n] else np.full(rows, c) for n, c in kept.items()}, count)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, member: int) -> pd.DataFrame:
        return pd.DataFrame(
            {name: c[member] if np.ndim(c) == 2 else c for name, c in self.columns.items()}
        )

    @property
    def rows(self) -> int:
        return np.shape(next(iter(self.columns.values())))[-1]

    @property
    def varying(self) -> dict[str, np.ndarray]:
        return {name: column for name, column in self.columns.items() if np.ndim(column) == 2}


DataSets = Arrays | list[Any]


@dataclass(frozen=True)
class Template:
    """One design for many batches, where the columns that vary enter the model as they are."""

    design: Design
    family: str
    shared: dict[str, np.ndarray]  # the columns used that are the same in every replicate
    varying: list[str]

    @classmethod
    def of(cls, model: "Model", data: Arrays) -> "Template | None":
        try:
            design = model.design(data[0])
        except InputError:
            return None
        formula, used = design.formula, {*design.formula.variables, *filter(None, [model.weights])}
        varying = sorted(used & data.varying.keys())
        plain = {formula.response, *design.names} - {model.weights, *_processed(design)}
        if design.dropped or not plain.issuperset(varying) or not used <= data.columns.keys():
            return None
        shared = {name: np.array(data.columns[name]) for name in used.difference(varying)}
        return cls(design, model.family, shared, varying)

    def fill(self, data: Arrays) -> Replicates | None:
        """None if the data do not suit the design, or need the checks of a single fit."""
        design, varying = self.design, data.varying
        if data.rows != len(design.y) or not all(name in varying for name in self.varying):
            return None
        if not all(np.array_equal(data.columns.get(n, ()), c) for n, c in self.shared.items()):
            return None
        used = {name: varying[name] for name in self.varying}
        if not all(c.dtype.kind in "biuf" and np.isfinite(c).all() for c in used.values()):
            return None
        y = used.pop(design.formula.response, None)
        if y is None or not _in_range(y, self.family, design.trials):
            return None
        X = design.X[None].repeat(len(data), axis=0) if used else design.X[None]
        for name, column in used.items():
            X[:, design.names.index(name)] = column
        return Replicates(design, np.ascontiguousarray(y, float), X, design.offset[None])


def _processed(design: Design) -> set[str]:
    """The columns that the formula transforms, multiplies, or uses in a random term."""
    formula = design.formula
    whole = [(formula.outcome,), *(term.parts for term in formula.terms)]
    parts = [part for one in whole for part in one if len(one) > 1 or part.kind != "name"]
    parts += [part for bar in formula.bars for t in (*bar.terms, bar.group) for part in t.parts]
    return {name for part in (*parts, *formula.offsets) for name in part.columns}


def _in_range(y: np.ndarray, family: str, trials: np.ndarray | None) -> bool:
    """Otherwise each replicate is read by itself, which says what is wrong with it."""
    if family == "gaussian":
        return True
    if family == "gamma":
        return bool((y > 0).all())
    if family in ("binomial", "quasibinomial"):
        if y.dtype == bool:
            return True
        events = y if trials is None else y * trials
        return bool(((y >= 0) & (y <= 1) & (abs(events - np.rint(events)) < 1e-9)).all())
    return bool((y >= 0).all() and (y.dtype.kind != "f" or (y == np.rint(y)).all()))
