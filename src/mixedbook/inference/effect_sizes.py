"""Each predictor's effect in the data's own units, whatever its coding, shape or interactions."""

from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.inference.arguments import check_fit
from mixedbook.inference.means import MarginalMeans, marginal_means
from mixedbook.inference.predictor_values import is_numeric, rounded_label, steps_of, typical_values
from mixedbook.inference.reference_grid import ReferenceGrid, finite_levels
from mixedbook.models import Fit

_MOST_CONDITIONS, _MOST_PAIRED = 8, 6
_BASES = {"log": np.e, "log2": 2, "log10": 10}
_VALUES = ["estimate", "lower", "upper", "p_value"]
_LABELS = ["predictor", "comparison", "where", "kind", "first", "second"]


def measure(fit: Fit) -> str:
    """What `effect_sizes` estimates."""
    if _log_of_base(fit):
        return "ratio of geometric means"
    counts = "ratio of means" if fit.family == "gamma" else "rate ratio"
    names = {"identity": "difference", "logit": "odds ratio", "cloglog": "hazard ratio"}
    return (names | {"log": counts}).get(fit.link, f"{fit.link} difference")


def effect_sizes(
    fit: Fit, level: float = 0.95, df: str = "satterthwaite", effects: str = "zero"
) -> pd.DataFrame:
    """Differences or ratios (see `attrs["measure"]`) with intervals, unadjusted for multiplicity.

    By `kind`, a row is a "level" against the reference, a "slope" per step or doubling, a "stretch"
    between two values of a curve, or the "change" in one of those between two conditions. A
    predictor that interacts has a row on average, and a row `where` the others take each value.
    `effects` is "zero" for a typical group and "averaged" for the population.
    """
    check_fit(fit)
    options: dict[str, Any] = {"level": level, "df": df, "effects": effects}
    tables = [_of_column(fit, column, options) for column in _predictors(fit)]
    table = pd.DataFrame([row for rows in tables for row in rows], columns=[*_LABELS, *_VALUES])
    return _as_measured(fit, table)


def adjusted_means(
    fit: Fit, level: float = 0.95, df: str = "satterthwaite"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`marginal_means` of every predictor in one table, and in another Tukey's comparisons of
    every pair of levels, for factors with three to six. `averaged` is the mean over groups."""
    means, pairs, seen = [], [], set()
    options: dict[str, Any] = {"level": level, "df": df}
    for column in _predictors(fit):
        values, partners = typical_values(fit, column), _conditions(fit, column)
        for by, places in _settings(partners):
            found = _means(fit, column, values, by, options)
            if (key := frozenset([column, *by])) not in seen:
                seen.add(key)
                ends = found.means[_VALUES[:3]]
                if has_population_means(fit):
                    averaged = _means(fit, column, values, by, options | {"effects": "averaged"})
                    ends = ends.assign(averaged=averaged.means["estimate"])
                labels = [
                    (column, rounded_label(value), place) for place in places for value in values
                ]
                means += [(*label, *row) for label, row in zip(labels, ends.values, strict=True)]
            if column in fit.design.levels and 3 <= len(values) <= _MOST_PAIRED:
                order = zip(*np.triu_indices(len(values), 1), strict=True)
                names = [
                    f"{rounded_label(values[b])} vs {rounded_label(values[a])}" for a, b in order
                ]
                labels = [(column, name, place) for place in places for name in names]
                later_first = _on_link_scale(found.pairs(), found)[:, [0, 2, 1, 3]]
                later_first[:, :3] *= -1
                pairs += [(*label, *row) for label, row in zip(labels, later_first, strict=True)]
    columns = ["predictor", "value", "where", *_VALUES[:3]]
    table = pd.DataFrame(means, columns=columns + ["averaged"] * has_population_means(fit))
    if unit := _log_of_base(fit):
        table[_VALUES[:3]] = np.exp(unit * table[_VALUES[:3]].astype(float))
    return table, _as_measured(fit, pd.DataFrame(pairs, columns=[*_LABELS[:3], *_VALUES]))


def overall(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of effects, means or pairs that are not for one value of another predictor."""
    return table[table["where"].isin(["", "on average"])]


def has_population_means(fit: Fit) -> bool:
    """Whether the mean over groups is finite, and other than the typical group's."""
    return bool(fit.ngroups) and fit.link not in ("identity", "inverse")


def _predictors(fit: Fit) -> list[str]:
    """None if the model has no mean for some of their values, as where `interaction(a, b)` lacks a
    combination."""
    columns = list(fit.design.formula.predictors)
    try:
        if first := {column: typical_values(fit, column) for column in columns[:1]}:
            ReferenceGrid(fit.design, columns[:1], first, False).contrasts()
    except InputError:
        return []
    return columns


def _log_of_base(fit: Fit) -> float:
    """For a Gaussian response that is a logarithm, what turns it into a natural one; else 0."""
    outcome = fit.design.formula.outcome
    is_logged = fit.family == "gaussian" and outcome.is_call(*_BASES) and len(outcome.parts) == 1
    return np.log(_BASES[outcome.value]) if is_logged else 0


def _as_measured(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    """From differences on the scale of the link."""
    table[_VALUES] = table[_VALUES].astype(float)
    if "ratio" in measure(fit):
        table[_VALUES[:3]] = np.exp((table[_VALUES[:3]] * (_log_of_base(fit) or 1)).clip(upper=700))
    table.attrs["measure"] = measure(fit)
    return table


def _settings(by: dict[str, list[Any]]) -> list[tuple[dict[str, list[Any]], list[str]]]:
    """Averaged over the interacting columns, then at their values, with words for each cell."""
    if not by:
        return [({}, [""])]
    # In the order of a reference grid, where the first column changes fastest.
    words = [
        [f"{name} = {rounded_label(value)}" for value in values] for name, values in by.items()
    ]
    return [({}, ["on average"]), (by, [", ".join(cell[::-1]) for cell in product(*words[::-1])])]


def _of_column(fit: Fit, column: str, options: dict[str, Any]) -> list[tuple]:
    rows, by = [], _conditions(fit, column)
    for steps in steps_of(fit, column):
        for given, places in _settings(by):
            means = _means(fit, column, steps.values, given, options)
            found = _on_link_scale(means.pairs("none", steps.values[0]), means)
            labels = [
                (column, words, place, steps.kind, *ends)
                for place in places
                for words, *ends in steps.words
            ]
            rows += [(*label, *values) for label, values in zip(labels, found, strict=True)]
        if len(found) == 2 and len(steps.words) == 1 and options["effects"] == "zero":
            at = {**finite_levels(fit, ()), column: steps.values, **by}
            grid = ReferenceGrid(fit.design, [column, *by], at, True)
            weights = np.array([1, -1, -1, 1]) @ grid.contrasts()
            change = fit.contrast(weights, options["level"], options["df"])[_VALUES].iloc[0]
            ((name, ends),) = by.items()
            place = f"{name} = {rounded_label(ends[1])} vs {rounded_label(ends[0])}"
            rows.append((column, steps.words[0][0], place, "change", name, "", *change))
    return rows


def _conditions(fit: Fit, column: str) -> dict[str, list[Any]]:
    """The values of the columns that interact with this one, as many as a table can hold."""
    terms = [term for term in fit.design.formula.terms if column in term.variables]
    by: dict[str, list[Any]] = {}
    for name in dict.fromkeys(v for term in terms for v in term.variables if v != column):
        values = typical_values(fit, name)
        values = [values[0], values[-1]] if is_numeric(fit, name) else values
        if prod(map(len, by.values())) * len(values) <= _MOST_CONDITIONS:
            by[name] = values
    return by


def _means(
    fit: Fit, column: str, values: list[Any], by: dict[str, list[Any]], options: dict[str, Any]
) -> MarginalMeans:
    at = {column: values, **by}
    return marginal_means(fit, column, list(by), at=at, weights="proportional", offset=0, **options)


def _on_link_scale(pairs: pd.DataFrame, means: MarginalMeans) -> np.ndarray:
    values = pairs[_VALUES].to_numpy(copy=True)
    if "ratio" in means.measure:
        with np.errstate(divide="ignore"):
            values[:, :3] = np.log(values[:, :3])
    return values
