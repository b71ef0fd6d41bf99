"""`lmer`, `glmer` and `glm`: from a formula and a table to a fit."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from mixedbook.errors import InputError, ModelWarning, unknown_name
from mixedbook.fitting.families import get_family
from mixedbook.fitting.problem import Grouping, Problem
from mixedbook.fitting.separation import find_separation
from mixedbook.fitting.solution import Solution
from mixedbook.fitting.solve import solve
from mixedbook.fitting.threads import quietly
from mixedbook.formula import Design, build_design
from mixedbook.models.columns import Columns
from mixedbook.models.fit import Fit, Method
from mixedbook.models.identifiability import check_identifiable


def lmer(formula: str, data: Any, reml: bool = True, weights: Any = None) -> Fit:
    """Fit a linear mixed model, such as `"y ~ x + (x | group)"`, by REML or maximum likelihood.

    `weights` is a column name or a vector; a row's residual variance is σ² / weight.
    """
    if not isinstance(reml, bool | np.bool_):
        raise InputError(f"reml must be True or False, not {reml!r}.")
    return _fit(formula, data, Method("gaussian", reml=bool(reml)), weights, None, mixed=True)


def glmer(
    formula: str,
    data: Any,
    family: str = "binomial",
    link: str | None = None,
    nagq: int | str = "auto",
    event: Any = None,
    weights: Any = None,
) -> Fit:
    """Fit a generalised linear mixed model by maximum likelihood.

    `family` is binomial, poisson, negative_binomial, gamma or gaussian. `nagq` is the number of
    quadrature nodes: 1 is the Laplace approximation, and "auto" adds nodes until more would
    change nothing. `event` says which value of a two-valued response is modelled.
    """
    if isinstance(nagq, str) and nagq != "auto":
        raise unknown_name("nagq", nagq, ["auto"])
    if nagq != "auto" and (not isinstance(nagq, Integral) or isinstance(nagq, bool) or nagq < 1):
        raise InputError(f"nagq must be 'auto' or a whole number from 1 up, not {nagq!r}.")
    if get_family(family, link).quasi:
        raise InputError(
            f"{family} has no likelihood to integrate. For extra variation use negative_binomial, "
            "or add a random intercept for each row."
        )
    return _fit(formula, data, Method(family, link, nagq=nagq), weights, event, mixed=True)


def glm(
    formula: str,
    data: Any,
    family: str = "gaussian",
    link: str | None = None,
    event: Any = None,
    weights: Any = None,
) -> Fit:
    """Fit a model without random effects. Adds the families quasibinomial and quasipoisson."""
    get_family(family, link)
    return _fit(formula, data, Method(family, link), weights, event, mixed=False)


def _fit(formula: str, data: Any, method: Method, weights: Any, event: Any, mixed: bool) -> Fit:
    design = build_design(formula, data, family=method.family, weights=weights, event=event)
    if mixed and not design.factors:
        raise InputError("The formula has no random term such as (1 | group). Add one, or use glm.")
    if design.factors and not mixed:
        raise InputError("glm takes no random terms such as (1 | group). Use lmer or glmer.")
    fit = fit_design(design, method)
    for message in fit.warnings:
        warnings.warn(message, ModelWarning, stacklevel=3)
    return fit


def fit_design(design: Design, method: Method) -> Fit:
    """Raises no warnings; they are in the fit's `warnings`."""
    family = get_family(method.family, method.link)
    method = replace(
        method, reml=method.reml and bool(design.factors) and family.name == "gaussian"
    )
    with quietly():
        columns = Columns.of(design.X)
        problem = as_problem(design, columns)
        check_identifiable(design, problem, family.name == "gaussian")
        solution = solve(problem, family, method.reml, method.nagq)
        if family.name == "gaussian":
            _refuse_exact_fit(design, solution)
        if solution.separated[0] and (separation := find_separation(problem, family)):
            if separation.rows.all():
                raise _complete_separation(design, columns.expand(separation.direction))
            columns = columns.without(separation, design.X)
            problem = as_problem(design, columns)
            solution = solve(problem, family, method.reml, method.nagq)
    return Fit(design, method, columns, problem, solution)


def as_problem(design: Design, columns: Columns) -> Problem:
    X, weights, trials = design.X, design.weights, design.trials
    if columns.separation is not None:
        weights = weights * ~columns.separation.rows
    return Problem(
        (X if columns.fitted.all() else X[columns.fitted])[None],
        design.y[None],
        design.offset[None] if design.offset.any() else None,
        weights if (weights != 1).any() else None,
        trials if trials is not None and (trials != 1).any() else None,
        tuple(Grouping(f.codes, f.n_levels, f.columns, f.blocks) for f in design.factors),
    )


def _refuse_exact_fit(design: Design, solution: Solution) -> None:
    """Residuals at the level of rounding would pass for a tiny variance."""
    assert solution.alpha is not None
    rounding = 1e-28 * np.vecdot(design.y[:100], design.y[:100] * design.weights[:100]) / 100
    if not solution.alpha[0] > rounding:
        raise InputError(
            f"The model predicts {design.formula.response!r} exactly, so there is no variance to "
            "estimate. Is the response computed from a predictor?"
        )


def _complete_separation(design: Design, direction: np.ndarray) -> InputError:
    response = design.formula.response
    reach = {term: np.ptp(direction[part] @ design.X[part]) for term, part in design.terms.items()}
    terms = [repr(term) for term in reach if reach[term] > 0.1 * max(reach.values())]
    return InputError(
        f"Complete separation: {', '.join(terms)} predicts {response!r} perfectly in every row, "
        "so no coefficient has a finite estimate. Remove or coarsen the term."
    )
