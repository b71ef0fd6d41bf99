"""The columns and the groups, as the model understood them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixedbook.data.cells import label_of
from mixedbook.display.formats import count, number
from mixedbook.display.plots.selection import shortened

if TYPE_CHECKING:
    from mixedbook.models import Fit

_MOST_LEVELS = 6


def columns(fit: "Fit", weights: str | None = None) -> pd.DataFrame:
    """Each column's role, its type, and its values on the rows used."""
    design, formula = fit.design, fit.design.formula
    slopes = [name for bar in formula.bars for term in bar.terms for name in term.variables]
    roles = {
        "response": formula.outcome.columns,
        "predictor": [*formula.predictors, *slopes],
        "offset": [name for offset in formula.offsets for name in offset.columns],
        "group": [name for factor in design.factors for name in factor.variables],
        "weight": [weights] if weights else [],
    }
    rows = []
    for name in dict.fromkeys(name for names in roles.values() for name in names):
        own = [role for role, names in roles.items() if name in names]
        rows.append((name, ", ".join(own), *_described(fit, name, own)))
    return pd.DataFrame(rows, columns=["Column", "Role", "Read as", "Values"])


def _described(fit: "Fit", name: str, roles: list[str]) -> tuple[str, str]:
    design, values = fit.design, fit.design.frame[name]
    if roles == ["group"]:
        return "labels", count(values.nunique(), "label")
    if "response" in roles and fit.event is not None and design.formula.outcome.kind == "name":
        events = int(design.y.sum())
        share = f"{events:,} of {fit.nobs:,} rows ({events / fit.nobs:.1%})"
        return "two outcomes", f"the event is {fit.event}: {share}"
    if values.dtype.kind in "Mm" and name not in design.levels:
        return "dates", f"{label_of(values.min())} to {label_of(values.max())}"
    if name in design.levels or values.dtype.kind not in "iuf":
        sizes = values.value_counts().to_dict()
        levels = design.levels.get(name) or sorted(level for level in sizes if sizes[level])
        listed = [f"{shortened(label_of(v), 40)} ({sizes[v]:,})" for v in levels[:_MOST_LEVELS]]
        if _has_reference(fit, name):
            listed[0] = f"{listed[0][:-1]}, the reference)"
        more = len(levels) - len(listed)
        return f"{len(levels):,} categories", ", ".join(listed) + f" and {more:,} more" * (more > 0)
    ends = f"{number(values.min())} to {number(values.max())}"
    kind = "whole numbers" if (values % 1 == 0).all() else "numbers"
    return kind, f"{ends}; mean {number(values.mean())}, SD {number(values.std())}"


def _has_reference(fit: "Fit", name: str) -> bool:
    """Whether the first level is the one that the coefficients leave out."""
    design = fit.design
    for term in design.formula.terms if name in design.levels else ():
        if term.variables == (name,):
            row = np.argmax((design.frame[name] == design.levels[name][0]).to_numpy())
            return not design.X[design.terms[term.label], row].any()
    return False


def groups(fit: "Fit") -> pd.DataFrame:
    """For each grouping factor, how many groups it has and how many rows they hold."""
    sizes = {factor.name: np.bincount(factor.codes) for factor in fit.design.factors}
    rows = [(name, len(n), n.min(), np.median(n), n.max()) for name, n in sizes.items()]
    return pd.DataFrame(rows, columns=["Factor", "Groups", "Smallest", "Median size", "Largest"])
