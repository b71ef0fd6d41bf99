"""Whether the predictors let each coefficient be estimated: collinearity and separation."""

import numpy as np
import pandas as pd

from mixedbook.inference.diagnostics.strata import by_predictor
from mixedbook.inference.diagnostics.verdicts import OK, PROBLEM, SKIPPED, SLIGHT, Check
from mixedbook.models import Fit

_SLIGHT, _SEVERE = 5, 10


def collinearity(fit: Fit) -> Check:
    """Fox and Monette's (1992) variance inflation, per degree of freedom, among main effects.
    Products and powers of a variable are left aside: their overlap depends only on its origin."""
    table = _inflation(fit)
    if fit.aliased:
        finding = f"Other columns determine {_listed(fit.aliased)}, which the fit leaves out."
        advice = "Remove the redundant term, or merge levels so that no combination is empty."
        return Check(PROBLEM, finding, advice, "VIF", np.inf, data=table)
    if table.empty:
        return Check(SKIPPED, "The model has fewer than two main effects.")
    name, worst = table.loc[table["vif"].idxmax()]
    if worst < _SLIGHT:
        finding = f"The predictors are distinct: variance inflation is at most {worst:.1f}."
        return Check(OK, finding, "", "VIF", worst, data=table)
    entangled = list(table.loc[table["vif"] >= _SLIGHT, "predictor"])
    finding = (
        f"Overlap among the predictors affects {_listed(entangled)}: it makes the standard error "
        f"of {name} {worst**0.5:.1f} times as large (variance inflation {worst:.1f})."
    )
    advice = (
        "The intervals already allow for it, and predictions are unharmed. To interpret one of "
        "these predictors alone, drop or combine the others."
    )
    return Check(PROBLEM if worst >= _SEVERE else SLIGHT, finding, advice, "VIF", worst, data=table)


def _inflation(fit: Fit) -> pd.DataFrame:
    design, fitted = fit.design, fit.columns.fitted
    places, blocks = np.cumsum(fitted) - 1, dict[str, list[int]]()
    for term in design.formula.terms:
        part = design.terms[term.label]
        if len(term.parts) == 1 and fitted[part].any():
            blocks.setdefault(", ".join(term.variables), []).extend(places[part][fitted[part]])
    if len(blocks) < 2:
        return pd.DataFrame({"predictor": [], "vif": []})
    to_whitened = np.linalg.inv(fit.solution.whitener[0])
    information = to_whitened @ np.linalg.solve(fit.solution.whitened_cov[0], to_whitened.T)
    # Without an intercept the first factor stands in for it, and its block is not inflated.
    main = [0] * design.formula.intercept + [k for block in blocks.values() for k in block]
    scale = information.diagonal()[main] ** -0.5
    cov = np.linalg.inv(information[np.ix_(main, main)] * np.outer(scale, scale))
    cov = cov[design.formula.intercept :, design.formula.intercept :]
    owner = np.repeat(list(blocks), [len(block) for block in blocks.values()])

    def log_volume(chosen: np.ndarray) -> float:
        return float(np.linalg.slogdet(cov[np.ix_(chosen, chosen)])[1])

    whole = log_volume(owner == owner)
    logs = [
        (log_volume(owner == name) + log_volume(owner != name) - whole) / len(block)
        for name, block in blocks.items()
    ]
    return pd.DataFrame({"predictor": list(blocks), "vif": np.exp(logs)})


def separation(fit: Fit) -> Check:
    family, design = fit.distribution.name, fit.design
    if family in ("gaussian", "gamma"):
        return Check(SKIPPED, "A continuous response cannot be separated.")
    rows = [
        (name, label, mean, mean == 0 or (mean == 1 and family == "binomial"))
        for name, strata in by_predictor(fit, np.arange(fit.nobs)).items()
        for label, mean in zip(
            strata.labels,
            strata.totals((design.y * design.weights)[None])[0]
            / strata.totals(design.weights[None])[0],
            strict=True,
        )
    ]
    table = pd.DataFrame(rows, columns=["predictor", "level", "mean", "at_limit"])
    if fit.columns.separation is None:
        return Check(OK, "Every coefficient has a finite estimate.", "", "rows", 0, data=table)
    count = int(fit.columns.separation.rows.sum())
    finding = (
        f"The response is predicted perfectly in {count:,} row{'s' * (count > 1)} (separation), so "
        f"there is no finite estimate for {_listed(fit.separated)}. The other coefficients come "
        "from the remaining rows."
    )
    advice = "Merge the sparse levels with others, or test the term by a likelihood ratio."
    return Check(PROBLEM, finding, advice, "rows", count, data=table)


def _listed(names: list[str]) -> str:
    *first, last = names[:5] + [f"{len(names) - 5} more"] * (len(names) > 5)
    return f"{', '.join(first)} and {last}" if first else last
