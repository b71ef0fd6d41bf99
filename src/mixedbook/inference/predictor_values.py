"""The values of a predictor at which its effect is worth stating."""

from typing import Any, NamedTuple

import numpy as np

from mixedbook.data.cells import label_of
from mixedbook.inference.reference_grid import ReferenceGrid
from mixedbook.models import Fit

_MOST_LEVELS, _FEW_VALUES = 25, 12


class Steps(NamedTuple):
    """From the first of `values` to each of the others."""

    kind: str  # level, slope or stretch
    values: list[Any]
    words: list[tuple[str, str, str]]  # for each other value: the comparison, and its two ends


def steps_of(fit: Fit, column: str) -> list[Steps]:
    values, data = typical_values(fit, column), fit.design.frame[column]
    if not is_numeric(fit, column):
        base, *others = map(rounded_label, values)
        # Alone in a sentence, a level such as 1 or True needs its column's name.
        name = f"{column} = " * (data.dtype.kind in "iufb" or min(map(len, [base, *others])) < 2)
        words = [(f"{other} vs {base}", name + other, name + base) for other in others]
        return [Steps("level", values, words)]
    if data.dtype.kind not in "Mm":
        low, high, mean = data.agg(["min", "max", "mean"])
        if _is_straight(fit, column, np.linspace(low, high, 9)):
            step = 1.0 if 2 <= high - low <= 100 else 10 ** np.floor(np.log10((high - low) / 5))
            size = np.format_float_positional(step, 15, trim="-")
            per = "per unit" if step == 1 else f"per {size} units"
            return [Steps("slope", [mean - step / 2, mean + step / 2], [(per, size, "")])]
        if low > 0 and _is_straight(fit, column, np.geomspace(low, high, 9)):
            factor, per = (2, "per doubling") if high >= 2 * low else (1.1, "per 10% rise")
            return [Steps("slope", [mean / factor**0.5, mean * factor**0.5], [(per, "", "")])]
    labels = list(map(rounded_label, values))
    return [
        Steps("stretch", values[k : k + 2], [(f"from {a} to {b}", b, a)])
        for k, (a, b) in enumerate(zip(labels, labels[1:], strict=False))
    ]


def typical_values(fit: Fit, column: str) -> list[Any]:
    """A factor's first levels; of numbers, a low, a middle and a high one that occur."""
    data = fit.design.frame[column]
    if not is_numeric(fit, column):
        return levels_of(fit, column)[:_MOST_LEVELS]
    tail = 0.1 if data.nunique() > _FEW_VALUES else 0.0
    values = data.quantile([tail, 0.5, 1 - tail], interpolation="nearest").drop_duplicates()
    return values.tolist() if len(values) > 1 else [data.min(), data.max()]


def levels_of(fit: Fit, column: str) -> list[Any]:
    return fit.design.levels.get(column) or sorted(fit.design.frame[column].unique().tolist())


def is_numeric(fit: Fit, column: str) -> bool:
    data = fit.design.frame[column]
    return column not in fit.design.levels and data.dtype.kind in "iufMm" and data.nunique() > 2


def rounded_label(value: Any) -> str:
    if isinstance(value, float) and value % 1:
        value = float(f"{value:.4g}") if abs(value) < 1000 else round(value, 1)
    text = label_of(value)
    return text.replace("-", "−") if isinstance(value, int | float) else text


def _is_straight(fit: Fit, column: str, along: np.ndarray) -> bool:
    rows = ReferenceGrid(fit.design, [column], {column: along}, False).contrasts()
    return bool((abs(np.diff(rows, 2, axis=0)) <= 1e-9 * abs(fit.design.X).max(axis=1)).all())
