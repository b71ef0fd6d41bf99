"""`lmer`, `glmer` and `glm`: from a formula and a table to a fit."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from mixedbook.errors import InputError, ModelWarning
from mixedbook.fitting.families import get_family
from mixedbook.fitting.problem import Grouping, Problem
from mixedbook.fitting.separation import find_separation
from mixedbook.fitting.solution import Solution
from mixedbook.fitting.solve import solve
from mixedbook.fitting.threads import quietly
from mixedbook.formula import Design, build_design
from mixedbook.models.columns import Columns
from mixedbook.models.fit import Fit
from mixedbook.models.identifiability import check_identifiable
from mixedbook.models.options import Method, checks_keywords


@checks_keywords
def lmer(formula: str, data: Any, reml: bool = True, weights: Any = None) -> Fit:
    """Fit a linear mixed model, such as `"y ~ x + (x | group)"`, by REML or maximum likelihood.

    `weights` is a column name or a vector; a row's residual variance is σ² / weight.
    """
    return _fit(formula, data, Method("gaussian", reml=reml), weights, None, mixed=True)


@checks_keywords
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
    return _fit(formula, data, Method(family, link, nagq=nagq), weights, event, mixed=True)


@checks_keywords
def glm(
    formula: str,
    data: Any,
    family: str = "gaussian",
    link: str | None = None,
    event: Any = None,
    weights: Any = None,
) -> Fit:
    """Fit a model without random effects. Adds the families quasibinomial and quasipoisson."""
    return _fit(formula, data, Method(family, link), weights, event, mixed=False)


def _fit(formula: str, data: Any, method: Method, weights: Any, event: Any, mixed: bool) -> Fit:
    method.check(mixed)
    design = build_design(formula, data, family=method.family, weights=weights, event=event)
    if mixed and not design.factors:
        raise InputError("The formula has no random term such as (1 | group). Add one, or use glm.")
    if design.factors and not mixed:
        raise InputError("glm takes no random terms such as (1 | group). Use lmer or glmer.")
    fit = fit_design(design, method)
    for message in fit.warnings:
        warnings.warn(message, ModelWarning, stacklevel=4)
    return fit


def fit_design(design: Design, method: Method) -> Fit:
    """Raises no warnings; they are in the fit's `warnings`."""
    family = get_family(method.family, method.link)
    method = replace(
        method, reml=bool(method.reml and design.factors) and family.name == "gaussian"
    )
    with quietly():
        columns = Columns.of(design.X)
        problem = as_problem(design, columns)
        check_identifiable(design, problem, family.name == "gaussian")
        if (family.quasi or family.name == "gamma") and columns.fitted.sum() == len(design.y):
            raise InputError("With a coefficient for every row, no dispersion can be estimated.")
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
