"""A model with known parameters, from which a future study's data can be drawn."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, unknown_name
from mixedbook.fitting.families import get_family
from mixedbook.formula import Design, Formula, GroupingFactor, parse_formula
from mixedbook.formula.table import as_frame, column_names
from mixedbook.inference.arguments import check_fit
from mixedbook.models.fit import Fit, Method
from mixedbook.simulation.checks import finite_numbers, positive_number
from mixedbook.simulation.methods import Model
from mixedbook.simulation.resampling import check_can_draw

_MOST_COMBINATIONS = 1_000_000


@dataclass(frozen=True, eq=False)
class Assumptions:
    design: Design  # a pattern for the rows; its response is not used
    method: Method
    beta: np.ndarray  # over every column of the design
    covariances: tuple[np.ndarray, ...]
    alpha: float
    has_sizes: bool = True  # whether the pattern's group sizes mean anything

    @classmethod
    def of_pilot(cls, fit: Fit) -> "Assumptions":
        check_fit(fit)
        check_can_draw(fit)
        if fit.separated:
            raise InputError(
                f"The pilot gives {fit.separated[0]!r} no finite estimate. State the effects "
                "yourself with mb.assume."
            )
        covariances = tuple(covariance[0] for covariance in fit.solution.covariances)
        beta = fit.columns.expand(fit.solution.beta[0])
        # Emptied, aliased columns leave the others meaning what they do in the pilot.
        design = replace(fit.design, X=fit.design.X * ~fit.columns.aliased[:, None])
        return cls(design, fit.method, beta, covariances, fit.dispersion)


def assume(
    model: str | Model,
    effects: Mapping[str, float],
    sds: Mapping[str, Any],
    between: Mapping[str, Any] | None = None,
    within: Mapping[str, Any] | None = None,
    data: Any = None,
    correlations: Mapping[str, Any] | None = None,
    shape: float | None = None,
) -> Assumptions:
    """Stated effects and variances, for `power`.

    `sds` gives each grouping factor an SD, or {term: SD} with slopes, and a Gaussian "Residual".
    `between` and `within` list the values of the predictors that differ between groups and within
    them; every combination occurs equally often. Or `data` is a table of planned rows.
    """
    model = model if isinstance(model, Model) else Model(model)
    family = get_family(model.family, model.link)
    if not (formula := parse_formula(model.formula)).bars:
        raise InputError("The formula has no random term such as (1 | group).")
    if data is not None and (between or within):
        raise InputError("Describe the rows by `between` and `within`, or by `data`, not both.")
    rows = _layout(formula, between or {}, within or {}) if data is None else as_frame(data)
    design = model.design(_with_any_response(formula, rows, family.name))
    if model.weights is not None and family.name != "gaussian":
        if (
            family.name != "binomial"
            or formula.outcome.is_call("cbind")
            or (design.weights % 1).any()
        ):
            raise InputError(
                "New responses can be drawn with weights only for a Gaussian model, or where they "
                "are the trials behind a binomial proportion."
            )
        design = replace(design, trials=design.weights)

    beta = named_numbers(
        "effects", effects, design.names, default=0 if family.name == "gaussian" else None
    )
    groups = [factor.name for factor in design.factors]
    sds, correlations = _mapping("sds", sds), _mapping("correlations", correlations or {})
    _check_names("sds", sds, groups + ["Residual"] * (family.name == "gaussian"), complete=True)
    _check_names("correlations", correlations, groups, complete=False)
    covariances = tuple(
        _covariance(factor, sds[factor.name], correlations.get(factor.name, 0))
        for factor in design.factors
    )
    if family.has_shape == (shape is None):
        raise InputError("Give a shape for a negative binomial or gamma, and for no other family.")
    alpha = 1.0
    if family.name == "gaussian":
        alpha = positive_number("The residual SD", sds["Residual"]) ** 2
    elif family.has_shape:
        alpha = 1 / positive_number("shape", shape)
    has_sizes = data is not None or any(np.size(v) > 1 for v in (within or {}).values())
    return Assumptions(design, model.method, beta, covariances, alpha, has_sizes)


def _layout(formula: Formula, between: Mapping, within: Mapping) -> pd.DataFrame:
    """Two groups for each combination, as a model needs at least two."""
    groups = {name for bar in formula.bars for name in bar.group.variables}
    if len(groups) > 1:
        raise InputError("With several grouping factors, give a table of planned rows as `data`.")
    between, within = _mapping("between", between), _mapping("within", within)
    for name in between.keys() & within.keys():
        raise InputError(f"{name!r} cannot be both in `between` and in `within`.")
    for name in set(formula.variables) - {*between, *within, *groups, *formula.outcome.columns}:
        raise InputError(f"List the values of {name!r} in `between` or in `within`.")
    if (
        np.prod([np.size(v) for v in (*between.values(), *within.values())], dtype=float)
        > _MOST_COMBINATIONS
    ):
        raise InputError(f"The predictors have more than {_MOST_COMBINATIONS:,} combinations.")
    outer, inner = _combinations(between), _combinations(within)
    outer = pd.concat([outer, outer], ignore_index=True).rename_axis(groups.pop()).reset_index()
    return outer.merge(inner if len(inner) > 1 else pd.concat([inner, inner]), how="cross")


def _combinations(values: Mapping) -> pd.DataFrame:
    table = pd.DataFrame(index=[0])
    for name, listed in values.items():
        column = pd.Series(np.ravel(listed), name=name)
        if not pd.api.types.is_numeric_dtype(column):  # the first listed is the reference
            column = column.astype(pd.CategoricalDtype(column.unique()))
        table = table.merge(column, how="cross")
    return table


def _with_any_response(formula: Formula, rows: Any, family: str) -> pd.DataFrame:
    absent = [name for name in formula.outcome.columns if name not in column_names(rows)]
    if len(absent) > 1:
        raise InputError("Write the response as cbind(events, n - events), and give the trials n.")
    table = rows if isinstance(rows, pd.DataFrame) else rows.to_pandas()
    return table.assign(**dict.fromkeys(absent, np.arange(len(table)) % 2 + (family != "binomial")))


def _covariance(factor: GroupingFactor, stated: Any, correlation: Any) -> np.ndarray:
    subject = f"sds[{factor.name!r}]"
    if not isinstance(stated, Mapping | pd.Series):
        if np.size(stated) != len(factor.names):
            raise InputError(f"{subject} needs an SD for each of {list(factor.names)}.")
        stated = dict(zip(factor.names, np.ravel(stated), strict=True))
    sds = named_numbers(subject, stated, factor.names, default=None)
    if (sds < 0).any():
        raise InputError(f"{subject} cannot be negative.")
    block = np.repeat(np.arange(len(factor.blocks)), factor.blocks)
    free = (block[:, None] == block) & ~np.eye(len(sds), dtype=bool)
    try:
        matrix = np.where(free, np.asarray(correlation, float), np.eye(len(sds)))
        valid = np.allclose(matrix, matrix.T) and np.linalg.eigvalsh(matrix).min() > -1e-9
    except (TypeError, ValueError):
        valid = False
    if not valid or matrix.shape != free.shape or (np.any(correlation) and not free.any()):
        raise InputError(
            f"correlations[{factor.name!r}] must be one correlation, or a correlation matrix, "
            "for effects that the formula lets be correlated."
        )
    return matrix * np.outer(sds, sds)


def _mapping(subject: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping | pd.Series):
        raise InputError(f"{subject} must be a dictionary by name, not {type(value).__name__}.")
    return dict(value.items())


def _check_names(subject: str, given: Mapping, names: Any, complete: bool) -> None:
    for name in given:
        if name not in names:
            raise unknown_name(f"name in {subject},", name, names)
    if complete and (missing := [name for name in names if name not in given]):
        raise InputError(f"{subject} lacks a value for {missing[0]!r}.")


def named_numbers(
    subject: str, given: Any, names: tuple[str, ...], default: float | None
) -> np.ndarray:
    given = _mapping(subject, given)
    _check_names(subject, given, names, complete=default is None)
    return finite_numbers(subject, [given.get(name, default) for name in names])
