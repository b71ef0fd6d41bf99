"""The user's own frame, and which of its rows a model uses."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.data.cells import RECORD, file_row, sampled_rows


@dataclass(frozen=True, eq=False)
class Origin:
    """While this shallow copy lives, pandas copies before it writes: a snapshot at no cost."""

    frame: Any
    selections: tuple[Any, ...] = ()  # masks or positions, each within the last

    @classmethod
    def of(cls, frame: Any) -> "Origin":
        return cls(frame.copy(deep=False) if isinstance(frame, pd.DataFrame) else frame.clone())

    def take(self, *selections: Any) -> "Origin":
        return replace(self, selections=(*self.selections, *selections))

    def positions(self) -> np.ndarray:
        positions = np.arange(len(self.frame))
        for selection in self.selections:
            positions = positions[selection]
        return positions

    def file_row(self, label: Any) -> str | None:
        """Where the row with this index is in the file, unless the rows were renumbered since."""
        frame = self.frame
        record = getattr(frame, "attrs", {}).get(RECORD)
        if not record or not isinstance(label, int) or not 0 <= label < record["rows"]:
            return None
        name, sample = record["sample"]
        if any(frame.index.names) or list(frame.columns).count(name) != 1:
            return None
        expected = dict(zip(sampled_rows(record["rows"]), sample.split("\0"), strict=False))
        found = frame[name][frame.index.isin(list(expected))]
        if found.empty or any(str(value) != expected[index] for index, value in found.items()):
            return None
        return f"row {file_row(record, label)} of {record['file']} (index {label})"
