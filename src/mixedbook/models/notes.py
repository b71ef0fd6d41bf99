"""What a fit has to tell its reader, in sentences."""

from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from mixedbook.fitting.generalised_solution import GeneralisedSolution
from mixedbook.fitting.nodes import MAX_QUADRATURE_EFFECTS
from mixedbook.models.identifiability import is_nested

if TYPE_CHECKING:
    from mixedbook.models.fit import Fit

_FEW_GROUPS = 5


def warnings(fit: "Fit") -> list[str]:
    found = []
    if not fit.converged:
        found.append(
            "The fit did not converge, so its estimates must not be reported and it has no "
            "standard errors. The data may not determine a variance, as when the response never "
            "varies within groups. Try fewer random terms."
        )
    if fit.columns.separation is not None:
        terms = _listed(
            [t for t, part in fit.design.terms.items() if fit.columns.unbounded[part].any()]
        )
        found.append(
            f"Separation in {terms}: the response is predicted perfectly in "
            f"{fit.columns.separation.rows.sum():,} rows, so {_listed(fit.separated)} cannot be "
            "estimated. Other coefficients come from the remaining rows. Merge sparse levels, or "
            "test the term with compare()."
            + " If the reference level is the cause, relevel() recovers the other contrasts."
            * ("Intercept" in fit.separated and bool(fit.design.levels))
        )
    if fit.columns.aliased.any():
        found.append(
            f"Dropped {_listed(fit.aliased)}: aliased, that is, determined by earlier columns."
        )
    return found


def remarks(fit: "Fit") -> list[str]:
    found = []
    if fit.dropped:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in fit.dropped.items())
        read = fit.design.n_read
        found.append(f"Dropped {read - fit.nobs:,} of {read:,} rows ({reasons}).")
    if fit.singular:
        found.append(
            f"Singular fit: {_singularities(fit)}. The fixed effects are still valid. The data do "
            "not show this much random structure, so consider a simpler one."
        )
    for factor in fit.design.factors:
        if factor.n_levels < _FEW_GROUPS:
            found.append(
                f"{factor.name!r} has only {factor.n_levels} groups, so its variance is poorly "
                "determined; a fixed effect may serve better."
            )
        if factor.n_levels == fit.nobs and fit.family == "binomial" and fit.problem.trials is None:
            found.append(
                f"{factor.name!r} has one binary outcome per group, which says next to nothing "
                "about its variance."
            )
    if fit.family == "negative_binomial" and fit.dispersion < 1e-7:
        found.append(
            "The counts vary no more than a Poisson's, so the shape is in effect infinite."
        )
    solution = fit.solution
    if (
        fit.family == "binomial"
        and fit.method.nagq == 1
        and (fit.variance_components["sd"] > 2).any()
    ):
        found.append(
            "With an SD this large the Laplace approximation can be far off. nagq='auto' checks it."
        )
    if isinstance(solution, GeneralisedSolution) and fit.method.nagq == "auto" and fit.converged:
        error = solution.integration_error[0]
        if np.isnan(error):
            found.append(
                "The Laplace approximation was not checked against quadrature, which takes at most "
                f"{MAX_QUADRATURE_EFFECTS} effects on a factor and has limits on size."
            )
        elif error > 0.01:
            found.append(f"Quadrature fixes the log-likelihood to about {error:.2g}.")
    return found


def estimation(fit: "Fit") -> str:
    """How the model was fitted, to follow "fitted by"."""
    if fit.distribution.quasi:
        return "quasi-likelihood"
    if not isinstance(fit.solution, GeneralisedSolution):
        return "REML" if fit.reml else "maximum likelihood"
    rule, factors = fit.solution.rules[0], fit.design.factors
    if rule.first == 1:
        return "maximum likelihood (Laplace approximation)"
    if len(factors) == 1:
        return f"maximum likelihood (adaptive Gauss–Hermite quadrature, {rule.first} nodes)"
    first = factors[fit.solution.covariance.order[0]].name
    rest = f"{rule.others} nodes" if rule.others > 1 else "the Laplace approximation"
    return (
        f"maximum likelihood (adaptive Gauss–Hermite quadrature, {rule.first} nodes for {first} "
        f"and {rest} for the other factors)"
    )


def structure(fit: "Fit") -> list[str]:
    """For each pair of grouping factors, whether they are nested or crossed in the data."""
    factors = sorted(fit.design.factors, key=lambda factor: -factor.n_levels)
    return [
        f"{a.name} is nested in {b.name}"
        if is_nested(a, b)
        else f"{a.name} and {b.name} are crossed"
        for a, b in combinations(factors, 2)
    ]


def _singularities(fit: "Fit") -> str:
    components, correlations = fit.variance_components, fit.correlations
    zero = components[components["variance"] == 0]
    perfect = correlations[correlations["correlation"].abs() > 1 - 1e-9]
    found = [f"the variance of {row.term} for {row.group} is zero" for row in zero.itertuples()]
    found += [
        f"{row.term} and {row.other} for {row.group} are perfectly correlated (|| would drop that)"
        for row in perfect.itertuples()
    ]
    return "; ".join(found) or "a combination of the random effects has zero variance"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(repr(name) for name in names[:8]) + more
