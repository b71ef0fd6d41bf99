"""Whether each random term earns its place, and whether a random slope is missing."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.formula import Formula, GroupingFactor
from mixedbook.formula.terms import Bar, Term
from mixedbook.inference.arguments import check_fit
from mixedbook.inference.comparison import compare
from mixedbook.inference.effort import effort
from mixedbook.models import Fit

_MOST_EFFORT = 5e7  # for one refit
_EFFORT_ON_SLOPES = 1e6
_MOST_SLOPES, _FEWEST_GROUPS, _FEWEST_ROWS = 4, 6, 3
_TEST = ["statistic", "df", "p_value", "reference"]


def random_term_tests(fit: Fit, seed: int = 0) -> pd.DataFrame:
    """A likelihood-ratio test for leaving out each random slope, and each whole random term.

    A model too large to refit often is tested on a sample of its groups; `attrs["rows"]` says how
    many rows that was.
    """
    check_fit(fit)
    share = _MOST_EFFORT / effort(fit)
    full = fit.refit(rows=_sample(fit, share, seed), reml=False) if share < 1 else _by_ml(fit)
    rows = [
        (bar.group.label, what, *_test(full, _try(full, smaller)))
        for bar in fit.design.formula.bars
        for what, smaller in _reductions(fit.design.formula, bar)
    ]
    table = pd.DataFrame(rows, columns=["group", "term", *_TEST])
    table.attrs["rows"] = full.nobs
    return table


def omitted_slopes(fit: Fit) -> pd.DataFrame:
    """Tests for adding a random slope, for main effects that vary within groups and have none.

    `se_ratio` is what the slope would do to that effect's standard error. The first few are
    tried, and fewer or none in a large model; `attrs["untried"]` counts the rest.
    """
    check_fit(fit)
    possible = list(_candidates(fit))
    candidates = possible[: min(_MOST_SLOPES, int(_EFFORT_ON_SLOPES / effort(fit)))]
    rows, base = [], _by_ml(fit) if candidates else fit
    for bar, term, name in candidates:
        wider = replace(bar, terms=(*bar.terms, term))
        formula = fit.design.formula
        larger = _try(base, formula.edited(bars=[wider if b == bar else b for b in formula.bars]))
        if larger is not None:
            ratio = larger.bse[name] / base.bse[name]
            rows.append((bar.group.label, term.label, *_test(base, larger), ratio, str(wider)))
    table = pd.DataFrame(rows, columns=["group", "term", *_TEST, "se_ratio", "written"])
    table.attrs["untried"] = len(possible) - len(candidates)
    return table


def _by_ml(fit: Fit) -> Fit:
    return fit.refit(reml=False) if fit.reml else fit


def _try(fit: Fit, formula: Formula) -> Fit | None:
    try:
        other = fit.refit(formula)
    except InputError:  # such as more random effects than rows
        return None
    return other if other.converged else None


def _test(one: Fit, other: Fit | None) -> tuple:
    try:
        if other is not None:
            return tuple(compare(one, other)[_TEST].iloc[-1])
    except InputError:
        pass
    return np.nan, np.nan, np.nan, "none: a model could not be fitted"


def _reductions(formula: Formula, bar: Bar) -> Iterator[tuple[str, Formula]]:
    others = [other for other in formula.bars if other != bar]
    names = ["Intercept"] * bar.intercept + [term.label for term in bar.terms]
    yield " and ".join(names), formula.edited(bars=others)
    for term in bar.terms if len(names) > 1 else ():
        if not any(set(term.parts) < set(other.parts) for other in bar.terms):
            kept = replace(bar, terms=tuple(other for other in bar.terms if other != term))
            yield term.label, formula.edited(bars=[*others, kept])


def _candidates(fit: Fit) -> Iterator[tuple[Bar, Term, str]]:
    design, tried = fit.design, set[str]()
    for term in design.formula.terms:
        names = design.names[design.terms[term.label]]
        if len(term.parts) > 1 or len(names) > 1 or np.isnan(fit.bse.get(names[0], np.nan)):
            continue
        if not tried.isdisjoint(term.variables):
            continue
        tried.update(term.variables)
        for factor in design.factors:
            bars = [bar for bar in design.formula.bars if bar.group.label == factor.name]
            sloped = {name for bar in bars for own in bar.terms for name in own.variables}
            roomy = _FEWEST_GROUPS <= factor.n_levels <= fit.nobs / (_FEWEST_ROWS + len(sloped))
            absent = len(factor.names) < 3 and sloped.isdisjoint(term.variables)
            if roomy and absent and _varies_within(design.X[design.terms[term.label]][0], factor):
                yield bars[0], term, names[0]


def _varies_within(values: np.ndarray, factor: GroupingFactor) -> bool:
    """In at least half of the groups."""
    by_group = pd.Series(values).groupby(factor.codes)
    return bool((by_group.max() > by_group.min()).mean() >= 0.5)


def _sample(fit: Fit, share: float, seed: int) -> np.ndarray:
    """The rows of some groups of the factor with the most."""
    factor = max(fit.design.factors, key=lambda factor: factor.n_levels)
    rng = np.random.default_rng(seed)
    if factor.n_levels * share < 50:
        return np.flatnonzero(rng.random(fit.nobs) < share)
    return np.flatnonzero((rng.random(factor.n_levels) < share)[factor.codes])
