"""Choosing how many quadrature nodes a GLMM needs.

Starting from Laplace, the nodes double until a finer rule would move neither the log-likelihood
nor the estimates. A coarse rule can have optima that the true likelihood lacks, so after a large
disagreement the search starts again from the fit without random effects.
"""

from dataclasses import dataclass

import numpy as np

from mixedbook.errors import InputError
from mixedbook.fitting.generalised import GeneralisedLikelihood, GeneralisedModel
from mixedbook.fitting.integration import Rule
from mixedbook.fitting.optimise import Point
from mixedbook.fitting.search import Effort, search

MAX_QUADRATURE_EFFECTS = 3
MAX_NODES = 500  # per effect
MAX_EVALUATIONS = 500_000_000  # rows times nodes
_MAX_IN_MEMORY = 20_000_000  # the largest group's rows times its nodes
_DEAR = 10_000_000  # rows times nodes
_MAX_NESTED = 50_000_000  # rows times nodes, for quadrature over every level
_FEWEST_BETWEEN_FACTORS = 7  # fewer misjudge the third moments that the gradient needs


@dataclass
class Optimum:
    point: Point
    converged: np.ndarray
    rules: list[Rule]
    integration_error: np.ndarray  # how far the next rule moves the log-likelihood, if tried


def fit_with_nodes(
    model: GeneralisedModel, nodes: int | Rule, most: Effort = Effort.THOROUGH
) -> Optimum:
    rule = nodes if isinstance(nodes, Rule) else _named_rule(model, nodes)
    members, likelihood = np.arange(model.replicates), GeneralisedLikelihood(model, rule)
    point = likelihood(model.start, members, curvature=True)
    effort = min(most, Effort.suiting(model.n, model.n_effects))
    converged = search(likelihood, point, members, effort)
    return Optimum(point, converged, [rule] * len(members), np.full(len(members), np.nan))


def fit_automatically(model: GeneralisedModel) -> Optimum:
    # With binary responses, rival peaks at large variances are Laplace's own invention.
    effort = Effort.LIGHT if model.family.name == "binomial" else Effort.THOROUGH
    optimum = fit_with_nodes(model, 1, effort)
    waiting = {Rule(): np.flatnonzero(~model.separated)}
    while waiting:
        rule = min(waiting)
        for finer, members in _refine(model, optimum, rule, waiting.pop(rule)):
            waiting[finer] = np.union1d(waiting.get(finer, members), members)
    return optimum


def _refine(
    model: GeneralisedModel, optimum: Optimum, rule: Rule, members: np.ndarray
) -> list[tuple[Rule, np.ndarray]]:
    """Refit the members that a finer rule would change, and say which rule each now has."""
    options, errors, moved = finer_rules(model, rule), optimum.integration_error, []
    if options:
        errors[members] = 0
    elif rule != Rule():  # the finest possible rule stands if the last refinement changed little
        optimum.converged[members] &= errors[members] < 0.05 * max(1, model.n / 1000)
    for finer in options:
        if not len(members):
            break
        likelihood, coarse = GeneralisedLikelihood(model, finer), optimum.point.take(members)
        point = likelihood(coarse.x, members, near=coarse)
        point.curvature = coarse.curvature
        shift, gain = _implied_move(point, optimum.converged[members])
        error = abs(point.value - coarse.value)
        errors[members] = np.maximum(errors[members], error)
        settled = _is_negligible(model, finer, shift, gain, error)
        changing, cold = members[~settled], (shift > 0.25 * _scale(model, coarse.x))[~settled]
        members, point = members[settled], point.take(~settled)
        if not len(changing):
            continue
        if cold.any():
            point.put(cold, likelihood(model.start[changing[cold]], changing[cold], True))
        failed_with_many_nodes = ~optimum.converged[changing] & (rule.first ** model.widths[0] > 20)
        optimum.converged[changing] = search(likelihood, point, changing, Effort.LOCAL)
        optimum.point.put(changing, point)
        for member in changing:
            optimum.rules[member] = finer
        moved.append((finer, changing[optimum.converged[changing] | ~failed_with_many_nodes]))
    return moved


def _implied_move(point: Point, converged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A Newton step's largest entry and its squared length in standard errors."""
    usable = converged & np.isfinite(point.value + point.gradient.sum(axis=1))
    shift, gain = np.full((2, len(usable)), np.inf)
    step, gain[usable] = point.take(usable).newton_step()
    shift[usable] = abs(step).max(axis=1)
    return shift, gain


def _is_negligible(
    model: GeneralisedModel, finer: Rule, shift: np.ndarray, gain: np.ndarray, error: np.ndarray
) -> np.ndarray:
    """Cheap digits are worth having; dear ones only if they could matter to a conclusion."""
    rows, several = model.n, len(model.widths) > 1
    cost = rows * _count(model, finer) * (6 if several and finer.others == 1 else 1)
    tolerance = np.interp(np.log10(cost), [4.3, 4.8, 6], [1e-5, 2e-4, 1e-3])
    length = max(1, rows / 5000)  # the error of a sum grows with its length
    negligible = (shift < tolerance) & (error < tolerance * length)
    if cost > _DEAR:
        negligible |= (gain < 0.05**2) & (error < 0.05 * length)
    return negligible


def _scale(model: GeneralisedModel, x: np.ndarray) -> np.ndarray:
    """Of the parameters: one, unless overlapping blocks have taken large variances."""
    return np.minimum(model.covariance.overlap, abs(x[:, model.theta])).max(axis=1, initial=1)


def finer_rules(model: GeneralisedModel, rule: Rule) -> list[Rule]:
    """The next rules to try, within the limits on size."""
    return [finer for finer in _next_rules(model, rule) if _is_possible(model, finer)]


def _next_rules(model: GeneralisedModel, rule: Rule) -> list[Rule]:
    if rule != Rule():
        first, others = model.widths[0], model.covariance.width - model.widths[0]
        doubled = [
            Rule(_doubled(rule.first, first), rule.others),
            Rule(rule.first, _doubled(rule.others, others)),
        ]
        return [finer for finer in doubled if finer != rule]
    if len(model.widths) > 1:
        nested = Rule(_FEWEST_BETWEEN_FACTORS, 5)
        fully = _nests(model) and model.n * _count(model, nested) <= _MAX_NESTED
        return [nested if fully else Rule(5 if model.widths[0] > 1 else _FEWEST_BETWEEN_FACTORS)]
    rows_per_effect = model.n / model.n_effects
    return [Rule(3 if rows_per_effect > 100 else 7 if model.widths[0] == 1 else 5)]


def _doubled(nodes: int, effects: int) -> int:
    """Nodes per effect that make the whole grid at least twice as large. Laplace stays."""
    return 2 * nodes - 1 if effects == 1 or nodes == 1 else nodes + max(nodes // 2, 2)


def _named_rule(model: GeneralisedModel, nodes: int) -> Rule:
    several = len(model.widths) > 1
    if nodes == 1:
        return Rule()
    if several and nodes < _FEWEST_BETWEEN_FACTORS:
        raise InputError(
            f"With several factors, nagq is 1, 'auto', or {_FEWEST_BETWEEN_FACTORS} and up."
        )
    rule = Rule(nodes, nodes if several and _nests(model) else 1)
    if not _is_possible(model, rule):
        raise InputError(
            f"nagq={nodes} is too much for this model. Quadrature takes up to "
            f"{MAX_QUADRATURE_EFFECTS} effects on a factor, "
            f"{MAX_NODES} nodes for each, {MAX_EVALUATIONS:,} rows times nodes, and "
            f"{_MAX_IN_MEMORY:,} in one group. Use nagq='auto'."
        )
    return rule


def _nests(model: GeneralisedModel) -> bool:
    return model.covariance.width <= MAX_QUADRATURE_EFFECTS and model.nested


def _count(model: GeneralisedModel, rule: Rule) -> int:
    first = model.widths[0]
    return rule.first**first * rule.others ** (model.covariance.width - first)


def _is_possible(model: GeneralisedModel, rule: Rule) -> bool:
    first = model.widths[0]
    return (
        first <= MAX_QUADRATURE_EFFECTS
        and max(rule) <= MAX_NODES
        and model.n * _count(model, rule) <= MAX_EVALUATIONS
        and model.largest_group * rule.first**first <= _MAX_IN_MEMORY
    )
