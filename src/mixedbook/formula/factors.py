"""The formula functions that make or recode categories, and the codings themselves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from mixedbook.data.cells import label_of
from mixedbook.errors import InputError, unknown_name
from mixedbook.formula.categories import Categories, code_numbers, code_text
from mixedbook.formula.transforms import poly

CODINGS = ("treatment", "sum", "helmert", "poly")


@cache
def _polynomials(count: int) -> np.ndarray:
    scores = np.arange(float(count))
    return poly(scores, count - 1)(scores)


def contrast(coding: str, count: int, column: int) -> np.ndarray:
    """What each of `count` levels scores on one column of a sum, Helmert or polynomial coding."""
    if coding == "poly":
        return _polynomials(count)[column]
    scores = np.zeros(count)
    if coding == "helmert":
        scores[: column + 1], scores[column + 1] = -1, column + 1
    else:
        scores[column], scores[-1] = 1, -1
    return scores


def contrast_names(coding: str, labels: list[str]) -> list[str]:
    if coding == "poly":
        return [".L", ".Q", ".C", *(f"^{k}" for k in range(4, len(labels)))][: len(labels) - 1]
    if coding == "sum":
        return [f"S.{label}" for label in labels[:-1]]
    if coding == "helmert":
        return [f"H.{label}" for label in labels[1:]]
    return labels if coding == "full" else labels[1:]


@dataclass(frozen=True)
class Coding:
    name: str
    reference: Any = None
    first_position: int = 1  # R counts levels from 1, statsmodels from 0


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, tuple) else [values]


def _position(f: Categories, level: Any, first_position: int = 1) -> int:
    named = int(f.positions_of([level])[0])
    counted = level - first_position if isinstance(level, float) else -1
    if counted in range(len(f.levels)) and counted != named:
        if named < 0:
            return int(counted)
        if first_position == 1:
            raise InputError(
                f"{level:g} could be the level of that name or the level at that position. "
                f'Quote the name: "{f.labels[named]}" or "{f.labels[int(counted)]}".'
            )
    if named < 0:
        raise unknown_name("level", label_of(level), f.labels)
    return named


def factor(x: Categories, levels: Any = None, labels: Any = None, ordered: bool = False) -> Any:
    if levels is not None:
        wanted = x.positions_of(_as_list(levels))
        present = wanted[wanted >= 0]
        if len(set(present)) < len(present):
            raise InputError("a level is listed twice.")
        if labels is not None and len(_as_list(labels)) == len(wanted):
            labels = tuple(np.array(_as_list(labels), object)[wanted >= 0])
        x = x.reordered(present)
    if labels is not None:
        names = tuple(map(label_of, _as_list(labels)))
        if not len(set(names)) == len(names) == len(x.levels):
            raise InputError(f"labels must be {len(x.levels)} different names, one for each level.")
        x = replace(x, renamed=names)
    return replace(x, coding="poly") if ordered else x


def relevel(x: Categories, ref: Any) -> Categories:
    return recode(x, Coding(x.coding, ref))


def recode(x: Categories, contr: Any = "treatment", levels: Any = None, base: Any = None) -> Any:
    if not isinstance(contr, Coding):
        name = str(contr).lower().removeprefix("contr.")
        if name not in CODINGS:
            raise unknown_name("coding", contr, CODINGS)
        contr = Coding(name, base)
    x = factor(x, levels)
    if contr.reference is not None:
        first = _position(x, contr.reference, contr.first_position)
        x = x.reordered([first, *(level for level in range(len(x.levels)) if level != first)])
    return replace(x, coding=contr.name)


def interaction(x: Categories, *others: Categories) -> Categories:
    for other in others:
        pairs = code_numbers(other.codes.astype(np.int64) * len(x.levels) + x.codes)
        slow, fast = np.divmod(pairs.levels, len(x.levels))
        names = [f"{x.labels[a]}.{other.labels[b]}" for a, b in zip(fast, slow, strict=True)]
        if len(set(names)) < len(names):
            raise InputError("two combinations get the same name. Write a:b instead.")
        x = Categories(pairs.codes, np.array(names, object))
    return x


def _respell(change: Callable[[str], str]) -> Callable[[Categories], Categories]:
    return lambda x: code_text(x.codes, [change(label) for label in x.labels], None)


def cut(
    x: np.ndarray, breaks: Any, labels: Any = None, include_lowest: bool = False, right: bool = True
) -> Categories:
    edges = np.unique(np.array(breaks, float))
    if len(edges) < 2:
        raise InputError("list the breaks, as in cut(age, c(0, 18, 65, Inf)).")
    codes = np.searchsorted(edges, x, "left" if right else "right").astype(np.int32) - 1
    opening, closing = (np.full(len(edges) - 1, mark) for mark in ("(]" if right else "[)"))
    if include_lowest:
        opening[0], closing[-1] = "[", "]"
        codes[x == edges[0]], codes[x == edges[-1]] = 0, len(edges) - 2
    codes[codes == len(edges) - 1] = -1
    pieces = zip(opening, edges[:-1], edges[1:], closing, strict=True)
    names = [f"{a}{low:.12g},{high:.12g}{b}" for a, low, high, b in pieces]
    return factor(Categories(codes, np.array(names, object)), labels=labels)


# Each takes categories as its first argument.
ON_CATEGORIES: dict[str, Callable[..., Any]] = {
    "factor": factor,
    "as.factor": factor,
    "as.character": factor,
    "ordered": lambda x, levels=None, labels=None: factor(x, levels, labels, ordered=True),
    "relevel": relevel,
    "C": recode,
    "interaction": interaction,
    "tolower": _respell(str.lower),
    "toupper": _respell(str.upper),
}
CODING_CALLS: dict[str, Callable[..., Coding]] = {
    "Treatment": lambda reference=None: Coding("treatment", reference, 0),
    "contr.treatment": lambda n=None, base=None: Coding(
        "treatment", n if isinstance(n, str) else base
    ),
    **{
        spelling: lambda n=None, *, _name=name: Coding(_name)
        for name in CODINGS[1:]
        for spelling in (name.title(), f"contr.{name}")
    },
}
