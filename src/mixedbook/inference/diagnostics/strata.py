"""Rows sorted into a few classes by each predictor: its levels, or its thirds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixedbook.models import Fit

_MOST_LEVELS = 30
_SAMPLE = 50_000


@dataclass(frozen=True)
class Strata:
    codes: np.ndarray  # (rows,), or (draws, rows)
    labels: list[str]
    values: np.ndarray | None = None  # of a numeric predictor

    def totals(self, values: np.ndarray) -> np.ndarray:
        """From (draws, rows) to (draws, classes)."""
        pairs = zip(np.broadcast_to(self.codes, values.shape), values, strict=True)
        return np.array([np.bincount(codes, row, len(self.labels)) for codes, row in pairs])


def thirds(values: np.ndarray) -> Strata | None:
    """None for a constant. Ties stay together, so there may be only two classes."""
    sample = np.sort(values.ravel()[:: max(1, values.size // _SAMPLE)])
    low, high = sample[[len(sample) // 3, len(sample) - 1 - len(sample) // 3]]
    slack = 1e-9 * (sample[-1] - sample[0])
    if low < high - slack:
        codes = (values > low + slack).astype(np.int8) + (values >= high - slack)
    else:
        codes = (values >= low - slack).astype(np.int8) + (values > high + slack)
    used = np.bincount(codes.ravel(), minlength=3) > 0
    if used.sum() < 2 or slack == 0:
        return None
    labels = ["low", "middle", "high"] if used.all() else ["low", "high"]
    return Strata((np.cumsum(used) - 1)[codes], labels, values)


def by_predictor(fit: Fit, rows: np.ndarray) -> dict[str, Strata]:
    design, found = fit.design, {}
    for name in design.formula.predictors:
        column = design.frame[name]
        if name in design.levels or not pd.api.types.is_numeric_dtype(column):
            codes, levels = pd.factorize(column, sort=True)
            if len(levels) <= _MOST_LEVELS:
                found[name] = Strata(codes[rows], [str(level) for level in levels])
        elif strata := thirds(column.to_numpy(float)[rows]):
            found[name] = strata
    return found
