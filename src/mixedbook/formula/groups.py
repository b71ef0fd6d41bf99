"""Bar terms to grouping factors: who is in which group, and which effects vary."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.formula.categories import Categories, code_pairs
from mixedbook.formula.evaluation import Evaluator
from mixedbook.formula.identified import check_identified
from mixedbook.formula.limits import MAX_EFFECTS_PER_GROUP, MAX_GROUPING_FACTORS
from mixedbook.formula.matrix import Layout, Predictors
from mixedbook.formula.terms import Bar, Term


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups that a term such as `a:b` defines: the combinations that occur."""

    term: Term
    parts: tuple[Categories, ...]
    keys: tuple[np.ndarray, ...]  # for each part after the first, the pairs seen, as integers

    @classmethod
    def find(cls, term: Term, evaluator: Evaluator) -> tuple["Grouping", np.ndarray]:
        if evaluator.table.record:  # in a frame, ids such as "a" and "A" are deliberate
            for name in (part.value for part in term.parts if part.kind == "name"):
                evaluator.table.check_spelling(name)
        parts = [evaluator.categories(part) for part in term.parts]
        codes, count, keys = parts[0].codes, len(parts[0].levels), []
        for part in parts[1:]:
            pairs = code_pairs(codes, count, part.codes, len(part.levels))
            codes, count = pairs.codes, len(pairs.levels)
            keys.append(pairs.levels)
        return cls(term, tuple(part.without_rows() for part in parts), tuple(keys)), codes

    def __len__(self) -> int:
        return len(self.keys[-1] if self.keys else self.parts[0].levels)

    def codes_of(self, values: Predictors) -> np.ndarray:
        codes, *others = (
            values.evaluator.recoded(part, known, strict=False).codes
            for part, known in zip(self.term.parts, self.parts, strict=True)
        )
        for inner, part, keys in zip(others, self.parts[1:], self.keys, strict=True):
            pairs = np.where(inner < 0, -1, codes.astype(np.int64) * len(part.levels) + inner)
            codes = pd.Index(keys).get_indexer(pairs).astype(np.int32)
        return codes

    @cached_property
    def levels(self) -> pd.Index:
        first = self.parts[0]
        if not self.keys:
            return pd.Index(first.renamed or first.levels, name=self.term.label)
        labels = np.array(first.labels, object)
        for part, keys in zip(self.parts[1:], self.keys, strict=True):
            outer, inner = np.divmod(keys, len(part.levels))
            labels = labels[outer] + ":" + np.array(part.labels, object)[inner]
        return pd.Index(labels, name=self.term.label)


@dataclass(frozen=True, eq=False)
class GroupingFactor:
    """All bar terms on one factor, merged."""

    name: str
    variables: tuple[str, ...]
    codes: np.ndarray  # (n,) int32; -1 for a group that the fit never saw
    n_levels: int
    columns: np.ndarray  # (d, n); may share memory with X
    names: tuple[str, ...]
    blocks: tuple[int, ...]  # sizes of the independent covariance blocks
    grouping: Grouping = field(repr=False)
    layouts: tuple[Layout, ...] = field(repr=False)

    @property
    def levels(self) -> pd.Index:
        return self.grouping.levels


def effect_columns(layouts: tuple[Layout, ...], values: Predictors) -> np.ndarray:
    matrices = [layout.build(values) for layout in layouts]
    return matrices[0] if len(matrices) == 1 else np.concatenate(matrices)


def build_factors(
    bars: tuple[Bar, ...], values: Predictors, fixed: Layout, X: np.ndarray
) -> tuple[GroupingFactor, ...]:
    merged: dict[frozenset[str], list[Bar]] = {}
    for bar in bars:
        merged.setdefault(frozenset(part.text for part in bar.group.parts), []).append(bar)
    if len(merged) > MAX_GROUPING_FACTORS:
        raise InputError(f"The formula has more than {MAX_GROUPING_FACTORS} grouping factors.")
    factors = tuple(_build_factor(same, values, fixed, X) for same in merged.values())
    for one, other in combinations(factors, 2):
        _check_distinct(one, other)
    return factors


def _build_factor(
    bars: list[Bar], values: Predictors, fixed: Layout, X: np.ndarray
) -> GroupingFactor:
    group = bars[0].group
    layouts = tuple(Layout.plan(bar.terms, bar.intercept, values) for bar in bars)
    names = tuple(name for layout in layouts for name in layout.names)
    if len(names) > MAX_EFFECTS_PER_GROUP:
        raise InputError(
            f"{' + '.join(map(str, bars))} gives each group {len(names):,} effects; the limit is "
            f"{MAX_EFFECTS_PER_GROUP}. For an effect of each level of f, write (1 | {group}:f)."
        )
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        hint = f" A term has an intercept unless it starts with 0, as in (0 + x | {group})."
        raise InputError(
            f"{' + '.join(map(str, bars))} gives {group.label} the random effect {twice!r} twice, "
            "and two variances of one effect cannot be told apart."
            + (hint if twice == "Intercept" else "")
        )
    blocks = tuple(
        size
        for bar, layout in zip(bars, layouts, strict=True)
        for size in ([len(layout.names)] if bar.correlated else [1] * len(layout.names))
    )
    grouping, codes = Grouping.find(group, values.evaluator)
    if len(grouping) < 2:
        raise InputError(
            f"{group.label} has only one group in the rows used, so the variance between groups "
            "cannot be estimated. Remove its random term."
        )
    shared = names == fixed.names[: len(names)]
    columns = X[: len(names)] if shared else effect_columns(layouts, values)
    if names != ("Intercept",):
        check_identified(group.label, names, blocks, columns, codes)
    return GroupingFactor(
        group.label,
        group.variables,
        codes,
        len(grouping),
        columns,
        names,
        blocks,
        grouping,
        layouts,
    )


def _check_distinct(one: GroupingFactor, other: GroupingFactor) -> None:
    common = [name for name in one.names if name in other.names]
    if one.n_levels != other.n_levels or not common:
        return
    partner = np.empty(one.n_levels, np.int32)
    partner[one.codes] = other.codes
    if np.array_equal(partner[one.codes], other.codes):
        raise InputError(
            f"{one.name} and {other.name} divide the rows into the same groups, so their variances "
            f"of {common[0]!r} cannot be told apart. Keep one of them."
        )
