"""Categorical values: integer codes, and levels in the order that R gives them."""

import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.data.cells import is_number, label_of

# Unicode collation puts punctuation, in this order, before digits and letters.
_MARKS = b" _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_PUNCTUATION = bytes.maketrans(_MARKS, bytes(range(1, len(_MARKS) + 1)))
_PLAIN_LETTERS = str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d"})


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

    @cached_property
    def _by_label(self) -> dict[str, int]:
        return dict(zip(self.labels, range(len(self.levels)), strict=True))

    @cached_property
    def _by_number(self) -> dict[Any, list[int]]:
        levels: dict[Any, list[int]] = {}
        for level, label in enumerate(self.labels):
            if (number := _loosely(label)) is not None:
                levels.setdefault(number, []).append(level)
        return levels

    def positions_of(self, values: list[Any]) -> np.ndarray:
        """Where each value stands among the levels, or -1. The number 7 finds "7" or else "007"."""
        found = np.array([self._by_label.get(label_of(value), -1) for value in values], np.int32)
        for k in np.flatnonzero(found < 0):
            number = _loosely(label_of(values[k]))
            near = [] if number is None else self._by_number.get(number, [])
            if len(near) == 1 and {type(values[k]), type(self.values[near[0]])} != {str}:
                found[k] = near[0]
        return found

    def codes_of(self, other: "Categories") -> np.ndarray:
        """The rows of `other`, coded by these levels, whatever either has been renamed to."""
        original = replace(self, renamed=None) if self.renamed else self
        return original.positions_of(other.values)[other.codes]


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


def code_pairs(slow: np.ndarray, n_slow: int, fast: np.ndarray, n_fast: int) -> Categories:
    """The combinations that occur, as levels `slow * n_fast + fast`. Every code must occur."""
    if n_slow * n_fast > len(slow) > 1000:  # if one is nested in the other, nothing needs hashing
        inner, count = (slow, n_slow) if n_slow >= n_fast else (fast, n_fast)
        outer = fast if inner is slow else slow
        parent, own = np.zeros(count, outer.dtype), np.arange(count)
        parent[inner] = outer
        if np.array_equal(parent[inner], outer):
            pairs = own * n_fast + parent if inner is slow else parent * np.int64(n_fast) + own
            levels, renumbered = np.unique(pairs, return_inverse=True)
            return Categories(renumbered.astype(np.int32)[inner], levels)
    return code_numbers(slow.astype(np.int64) * n_fast + fast)


def _collation_key(label: str) -> bytes:
    """Letters, then accents, then case. One string of bytes sorts much faster than a tuple."""
    folded = letters = label.casefold()
    if not label.isascii():
        folded = unicodedata.normalize("NFD", folded)
        letters = "".join(char for char in folded if not unicodedata.combining(char))
        letters = letters.translate(_PLAIN_LETTERS)
    ties = f"\0{folded}\0{label.swapcase()}"
    return letters.encode(errors="replace").translate(_PUNCTUATION) + ties.encode(errors="replace")


def code_text(codes: np.ndarray, labels: list[str | None], source: str | None) -> Categories:
    """Text as categories, from codes into `labels`; equal labels merge and None gets code -1.

    Letters sort as in an English locale, whatever their case; numbers by size.
    """
    position: dict[Any, int] = dict.fromkeys(labels, -1)
    position.pop(None, None)
    if all(map(is_number, position)):
        levels = sorted(sorted(position), key=float)
    else:
        levels = sorted(position, key=_collation_key)
    position.update(zip([None, *levels], range(-1, len(levels)), strict=True))
    recode = np.fromiter(map(position.__getitem__, [*labels, None]), np.int32)
    return Categories(recode[codes], np.array(levels, object), source=source)
