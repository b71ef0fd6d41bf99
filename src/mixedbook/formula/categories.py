"""Categorical values: integer codes, and levels in the order that R gives them."""

import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.data.cells import is_number, label_of

# Unicode collation puts punctuation, in this order, before digits and letters.
_PUNCTUATION = str.maketrans(
    {mark: chr(rank) for rank, mark in enumerate(" _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$")}
    | {"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d"}
)


@dataclass(frozen=True, eq=False)
class Categories:
    codes: np.ndarray
    levels: np.ndarray  # the values as the data hold them
    coding: str = "treatment"
    source: str | None = None  # the data column whose values the levels are
    renamed: tuple[str, ...] | None = None

    @cached_property
    def values(self) -> list[Any]:
        """The levels as Python objects."""
        dated = self.levels.dtype.kind in "Mm"
        return list(pd.Index(self.levels)) if dated else self.levels.tolist()

    @cached_property
    def labels(self) -> list[str]:
        return list(self.renamed or map(label_of, self.values))

    def reordered(self, order: Any) -> "Categories":
        """With the levels at these positions, in this order; the others get code -1."""
        position = np.full(len(self.levels) + 1, -1, np.int32)
        position[order] = np.arange(len(order))
        renamed = self.renamed and tuple(self.renamed[level] for level in order)
        return replace(self, codes=position[self.codes], levels=self.levels[order], renamed=renamed)

    def used(self) -> "Categories":
        seen = np.zeros(len(self.levels), bool)
        seen[self.codes] = True
        return self if seen.all() else self.reordered(np.flatnonzero(seen))

    def without_rows(self) -> "Categories":
        return replace(self, codes=self.codes[:0].copy())

    def positions_of(self, values: list[Any]) -> np.ndarray:
        """Where each value stands among the levels, or -1. The number 7 finds "7" or else "007"."""
        position = {label: level for level, label in enumerate(self.labels)}
        found = np.array([position.get(label_of(value), -1) for value in values], np.int32)
        if np.any(found < 0):
            by_number: dict[Any, list[int]] = {}
            for level, label in enumerate(self.labels):
                by_number.setdefault(_loosely(label), []).append(level)
            by_number.pop(None, None)
            for k in np.flatnonzero(found < 0):
                near = by_number.get(_loosely(label_of(values[k])), [])
                if len(near) == 1 and {type(values[k]), type(self.values[near[0]])} != {str}:
                    found[k] = near[0]
        return found

    def codes_of(self, other: "Categories") -> np.ndarray:
        """The rows of `other`, coded by these levels, whatever either has been renamed to."""
        return replace(self, renamed=None).positions_of(other.values)[other.codes]


def _loosely(label: str) -> int | float | None:
    if label.isascii() and label.isdigit():
        return int(label)  # exact for ids too long for a float
    return float(label) if is_number(label) else {"true": 1, "false": 0}.get(label.lower())


def code_numbers(values: np.ndarray, source: str | None = None) -> Categories:
    """Numbers, booleans or dates as categories in ascending order."""
    if values.dtype.kind == "i" and len(values):
        low, high = int(values.min()), int(values.max())
        low = 0 if 0 <= low <= len(values) else low
        if high - low <= 16 * len(values):  # a look-up table is several times faster than hashing
            slots = values.astype(np.intp, copy=False) - low if low else values
            seen = np.zeros(high - low + 1, bool)
            seen[slots] = True
            present = np.flatnonzero(seen)
            code = np.empty(len(seen), np.int32)
            code[present] = np.arange(len(present))
            return Categories(code.take(slots), present + low, source=source)
    codes, levels = pd.factorize(values, sort=True, use_na_sentinel=False)
    return Categories(codes.astype(np.int32), levels, source=source)


def _collation_key(label: str) -> tuple[str, str, str]:
    folded = letters = label.casefold()
    if not label.isascii():
        folded = unicodedata.normalize("NFD", folded)
        letters = "".join(char for char in folded if not unicodedata.combining(char))
    return letters.translate(_PUNCTUATION), folded, label.swapcase()


def code_text(codes: np.ndarray, labels: list[str | None], source: str | None) -> Categories:
    """Text as categories, from codes into `labels`; equal labels merge and None gets code -1.

    Letters sort as in an English locale, whatever their case; numbers by size.
    """
    distinct = {label for label in labels if label is not None}
    if all(map(is_number, distinct)):
        levels = sorted(distinct, key=lambda label: (float(label), label))
    else:
        levels = sorted(distinct, key=_collation_key)
    position: dict[str | None, int] = {label: level for level, label in enumerate(levels)}
    recode = np.array([*(position.get(label, -1) for label in labels), -1], np.int32)
    return Categories(recode[codes], np.array(levels, object), source=source)
