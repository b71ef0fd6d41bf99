"""The rows, columns and groups, as the model understood them."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixedbook.data.cells import label_of
from mixedbook.display.formats import count, number
from mixedbook.display.plots.selection import shortened
from mixedbook.display.templates import Text, join, text
from mixedbook.models import notes

if TYPE_CHECKING:
    from mixedbook.models import Fit

_MOST_LEVELS, _FEW_CODES = 6, 6


def scope(fit: "Fit") -> Text:
    """Such as "180 rows in 18 groups of Subject"."""
    groups = [f"{n:,} groups of {name}" for name, n in fit.ngroups.items()]
    rows = count(fit.nobs, "row")
    return text("{{rows}} in {{groups}}") if groups else text("{{rows}}", rows=rows)


def rows_used(fit: "Fit") -> Text:
    if not fit.dropped:
        return text("All {{fit.design.n_read:,}} rows were used.")
    reasons = [f"{n:,} for {reason}" for reason, n in fit.dropped.items()]
    once = " A row is counted under its first reason." * (len(reasons) > 1)
    return text(
        "Of the {{fit.design.n_read:,}} rows read, {{fit.nobs:,}} were used. The others were "
        "left out: {{reasons}}.{{once}}",
        once=once,
    )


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
    ends = " to ".join(
        number(end, "" if end % 1 == 0 else ".5g") for end in values.agg(["min", "max"])
    )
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


def structure(fit: "Fit") -> Text:
    """Nested or crossed, and numbers that may be codes."""
    design, parts = fit.design, []
    if pairs := notes.structure(fit):
        parts.append(text("In these data {{pairs}}."))
    if any(pair.endswith("are crossed") for pair in pairs):
        advice = "If instead the labels start again in each outer group, nest them with `/`."
        parts.append(text(advice))
    for name in design.formula.predictors:
        values = design.frame[name]
        if name not in design.levels and values.dtype.kind in "iuf":
            distinct = np.sort(values.unique())
            if 2 < len(distinct) <= _FEW_CODES and (distinct == np.arange(len(distinct)) + 1).all():
                parts.append(
                    text(
                        "The values 1 to {{n}} of {{name}} were taken as amounts; if they are "
                        "codes for categories, put the column inside `factor()`.",
                        n=len(distinct),
                    )
                )
    return join(parts, " ")
