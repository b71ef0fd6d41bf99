"""A model's coefficients, baseline and response in words, for axes and for prose."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixedbook.data.cells import label_of
from mixedbook.display import style
from mixedbook.formula.response import BINOMIAL

if TYPE_CHECKING:
    from mixedbook.formula import Design, Term
    from mixedbook.models import Fit


_OWN_COLOUR = ("quasipoisson", "negative_binomial")


def coefficient_labels(fit: "Fit") -> pd.DataFrame:
    """What each coefficient but the intercept compares, such as "habit (smoker vs nonsmoker)".

    `kind` is "contrast" for two values of a column, "slope" for a straight line in a column that
    has no other shape, and otherwise "other". `alone` says that no other term uses its columns.
    `term` and `column` say where it comes from, and `zero` what value of the column it starts at.
    """
    design, terms, rows = fit.design, fit.design.formula.terms, {}
    for term in terms:
        sharing = [t for t in terms if t != term and set(t.variables) & set(term.variables)]
        crossed = [v for t in sharing for v in t.variables if v not in term.variables]
        interacts = all(set(term.parts) < set(other.parts) for other in sharing)
        where = design.terms[term.label]
        for name, (kind, words, zero) in zip(
            design.names[where], _meanings(design, term), strict=True
        ):
            label = name
            if kind == "other" or not interacts:
                kind = "other"
            else:
                condition = f", {', '.join(dict.fromkeys(crossed))} at baseline" if crossed else ""
                label = f"{term.variables[0]} ({words}{condition})"
            rows[name] = (label, kind, not sharing, term.label, term.variables[0], zero)
    columns = ["label", "kind", "alone", "term", "column", "zero"]
    table = pd.DataFrame(list(rows.values()), list(rows), columns)
    return table.drop(fit.aliased, errors="ignore")


def _meanings(design: "Design", term: "Term") -> list[tuple[str, str, Any]]:
    """Read from the model matrix, so that no coding or transformation can make them false."""
    block = design.X[design.terms[term.label]]
    unknown = [("other", "", "")] * len(block)
    if len(term.variables) > 1 or len(term.parts) > 1:
        return unknown
    values = design.frame[term.variables[0]]
    codes, levels = pd.factorize(values)
    if len(levels) == len(block) + 1:
        coding = np.empty((len(block), len(levels)))
        coding[:, codes] = block
        base = np.flatnonzero(~coding.any(axis=0))
        if np.isin(coding, [0, 1]).all() and (coding.sum(axis=1) == 1).all() and len(base) == 1:
            zero = label_of(levels[base[0]])
            names = [label_of(levels[level]) for level in coding.argmax(axis=1)]
            return [("contrast", f"{name} vs {zero}", zero) for name in names]
    if len(block) == 1 and values.dtype.kind in "iuf":
        shift = values.to_numpy(float) - block[0]
        if np.ptp(shift) <= 1e-9 * np.ptp(block[0]):
            return [("slope", "per unit", float(f"{shift[0]:.9g}"))]
    return unknown


def response_label(design: "Design", family: str) -> str:
    """What the model's mean is, with any offset set to zero."""
    outcome, offsets = design.formula.outcome, design.formula.offsets
    if family in BINOMIAL:
        if design.event is None:
            return f"Proportion {(outcome.parts[0] if outcome.is_call('cbind') else outcome).label}"
        plain = design.event.lower() in ("1", "true", "yes", outcome.label.lower())
        return f"P({outcome.label})" if plain else f"P({outcome.label} = {design.event})"
    if len(offsets) == 1 and offsets[0].parts[0].is_call("log"):
        return f"{outcome.label} / {offsets[0].parts[0].parts[0].label}"
    return outcome.label + (" at zero offset" if offsets else "")


def series_colours(names: list[Any]) -> list[str]:
    """A model or role keeps the colour that it has in the report; others take those left."""
    own = [_role_colour(name) for name in names]
    spare = [colour for colour in style.PALETTE if colour not in own] or style.PALETTE
    taken = np.cumsum([colour is None for colour in own]) - 1
    return [colour or spare[n % len(spare)] for colour, n in zip(own, taken, strict=True)]


def fit_colours(named: Mapping[str, "Fit"]) -> list[str]:
    """By name or, failing that, by the kind of model, unless an earlier fit is of that kind."""
    kinds = [
        "mixed" if fit.ngroups else fit.family if fit.family in _OWN_COLOUR else "glm"
        for fit in named.values()
    ]
    taken, roles = {_role_colour(name) for name in named}, []
    for name, kind in zip(named, kinds, strict=True):
        roles.append(name if _role_colour(name) or _role_colour(kind) in taken else kind)
        taken.add(_role_colour(roles[-1]))
    return series_colours(roles)


def _role_colour(name: Any) -> str | None:
    return style.COLOURS.get(str(name).lower().replace(" ", "_").replace("-", ""))
