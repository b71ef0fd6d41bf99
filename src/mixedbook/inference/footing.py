"""Putting fits on one footing, so that their likelihoods can be compared."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from mixedbook.errors import InputError
from mixedbook.fitting.generalised_solution import GeneralisedSolution
from mixedbook.fitting.integration import Rule
from mixedbook.fitting.nodes import MAX_QUADRATURE_EFFECTS
from mixedbook.fitting.problem import Grouping
from mixedbook.inference.arguments import check_fit
from mixedbook.inference.nesting import same_partition
from mixedbook.models import Fit

_EXACT = 0  # in place of a number of nodes: more of them would change nothing
_NEGLIGIBLE = 0.01  # an error in the log-likelihood


def on_one_footing(fits: Sequence[Fit], names: Sequence[str] | None = None) -> list[Fit]:
    """The fits on rows in one order, by maximum likelihood, and with one approximation.

    A fit that needs no change is returned itself. Fits to different data are refused.
    """
    labels = [repr(name) for name in names or ()] or [f"model {k + 1}" for k in range(len(fits))]
    for fit, label in zip(fits, labels, strict=True):
        check_fit(fit, f"The fit of {label}")
    levelled = [fits[0]]
    for fit, label in zip(fits[1:], labels[1:], strict=True):
        pair = f"Cannot compare {labels[0]} with {label}"
        levelled.append(_on_rows_of(fits[0], fit, pair))
        if cause := _difference(fits[0], levelled[-1]):
            raise InputError(f"{pair}: {cause}")
    levelled = _one_approximation([fit.refit(reml=False) if fit.reml else fit for fit in levelled])
    for fit, label in zip(levelled, labels, strict=True):
        check_fit(fit, f"Refitted for comparison, {label}")
    return levelled


def _on_rows_of(first: Fit, fit: Fit, pair: str) -> Fit:
    wanted, index = first.design.index, fit.design.index
    if index.equals(wanted):
        return fit
    if len(index) == len(wanted) and index.is_unique and wanted.isin(index).all():
        return fit.refit(rows=index.get_indexer(wanted))
    # Complete data under other row labels are still the same data.
    relabelled = len(index) == len(wanted) and not (first.dropped and fit.dropped)
    if relabelled and _same(_outcomes(first), _outcomes(fit)):
        return fit
    reasons = "; ".join(sorted(first.dropped.keys() ^ fit.dropped.keys()))
    raise InputError(
        f"{pair}: they were fitted to different rows ({first.nobs:,} and {fit.nobs:,}"
        f"{f'; {reasons}' if reasons else ''}). Fit both to the rows that are complete for both; "
        "larger.refit(formula) keeps the rows of the larger model."
    )


def _difference(one: Fit, other: Fit) -> str | None:
    """Why two fits to the same rows do not describe the same observations."""
    families = f"{one.family} and {other.family}"
    if not _same(_outcomes(one), _outcomes(other)):
        responses = one.design.formula.response, other.design.formula.response
        if responses[0] != responses[1]:
            return "they have different responses, {!r} and {!r}.".format(*responses)
        if one.event and other.event and one.event != other.event:
            return f"they model different events, {one.event!r} and {other.event!r}."
        return f"the response {responses[0]!r} has different values in the two."
    if not _same(one.design.repeats, other.design.repeats):
        return "they have different weights."
    if (one.distribution.quasi or other.distribution.quasi) and one.family != other.family:
        return f"a quasi family has no likelihood, and these are {families}."
    if len({fit.family in {"gaussian", "gamma"} for fit in (one, other)}) > 1:
        return f"one likelihood is a probability and the other a density ({families})."
    if (one.family == "gaussian") != (
        other.family == "gaussian"
    ) and one.problem.weights is not None:
        return f"weights are precisions in one family and frequencies in the other ({families})."
    return None


def _outcomes(fit: Fit) -> np.ndarray:
    return fit.design.y if fit.design.trials is None else fit.design.y * fit.design.trials


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    return np.allclose(one, other, rtol=1e-12, atol=0)


def _one_approximation(fits: list[Fit]) -> list[Fit]:
    """Each grouping factor ends up integrated in the same way in every model that has it."""
    mixed = [k for k, fit in enumerate(fits) if isinstance(fit.solution, GeneralisedSolution)]
    if len({fits[k].method.nagq for k in mixed}) > 1:
        for k in mixed:
            fits[k] = fits[k] if fits[k].method.nagq == "auto" else fits[k].refit(nagq="auto")
    # Where one model cannot have quadrature for a factor, the others must do without it too.
    while finer := [found for pair in combinations(mixed, 2) for found in _too_fine(fits, *pair)]:
        which, rule = finer[0]
        fits[which] = fits[which].refit(nagq=rule)
    return fits


def _too_fine(fits: list[Fit], j: int, k: int) -> list[tuple[int, Rule]]:
    """The fit with quadrature for a factor that the other integrates differently; its new rule."""
    return [
        (which, _coarser(fits[which], grouping))
        for (one, its), (other, others) in product(_nodes(fits[j]), _nodes(fits[k]))
        if not its & others and same_partition(one, other)
        for which, grouping, nodes in ((j, one, its), (k, other, others))
        if 1 not in nodes
    ]


def _coarser(fit: Fit, grouping: Grouping) -> Rule:
    """Laplace for this factor, and quadrature for the smallest groups if those are another's."""
    solution = fit.solution
    assert isinstance(solution, GeneralisedSolution)
    is_first = grouping is fit.problem.groupings[solution.covariance.order[0]]
    return Rule() if is_first else Rule(solution.rules[0].first)


def _nodes(fit: Fit) -> list[tuple[Grouping, set[int]]]:
    """For each factor, the numbers of nodes that give the fit's log-likelihood."""
    solution = fit.solution
    assert isinstance(solution, GeneralisedSolution)
    rule, covariance = solution.rules[0], solution.covariance
    checked = solution.integration_error[0] < _NEGLIGIBLE
    nested = solution.model.nested
    all_checked = checked and nested and covariance.width <= MAX_QUADRATURE_EFFECTS
    first = {rule.first, _EXACT} if checked else {rule.first}
    others = {rule.others, _EXACT} if all_checked else {rule.others}
    return [
        (grouping, first if k == covariance.order[0] else others)
        for k, grouping in enumerate(fit.problem.groupings)
    ]
