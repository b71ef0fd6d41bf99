"""The quantities whose change measures influence. None depends on a reference level or origin."""

from collections import Counter
from itertools import product

import numpy as np

from mixedbook.errors import InputError
from mixedbook.inference.predictor_values import is_numeric, levels_of, rounded_label, steps_of
from mixedbook.inference.reference_grid import ReferenceGrid, finite_levels
from mixedbook.models import Fit


def watched_contrasts(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """Names, and rows of weights on the fitted columns. Where aliasing or a formula's functions
    leave no grid of means, or there is no predictor, the coefficients themselves."""
    design, columns = fit.design, fit.columns
    try:
        found = {} if fit.aliased else _by_predictor(fit)
    except InputError:
        found = {}
    rows = np.reshape(list(found.values()), (len(found), len(design.names)))
    kept = columns.estimable(rows) & (abs(rows) @ np.sqrt(np.vecdot(design.X, design.X)) > 1e-10)
    if kept.any():
        return np.array(list(found))[kept], rows[kept][:, columns.fitted]
    names, kept = np.array(design.names), columns.fitted & ~columns.unbounded
    if (slopes := kept & (names != "Intercept")).any():
        kept = slopes
    return names[kept], np.eye(len(names))[kept][:, columns.fitted]


def _by_predictor(fit: Fit) -> dict[str, np.ndarray]:
    """A predictor with one coefficient and no interaction is watched through that coefficient.
    Others are watched through their means: each category against the average of all, each stretch
    of a curve, and for an interaction the products of those."""
    design, unit = fit.design, np.eye(len(fit.design.names))
    terms, found = design.formula.terms, dict[str, np.ndarray]()
    uses = Counter(name for term in terms for name in term.variables)
    for term in terms:
        part = design.terms[term.label]
        if part.stop - part.start == 1 and sum(uses[name] for name in term.variables) == 1:
            found[design.names[part.start]] = unit[part.start]
            del uses[term.variables[0]]
    sides = {name: _sides(fit, name) for name in uses}
    joint = [term.variables for term in terms if len(term.variables) > 1]
    for names in dict.fromkeys([*((name,) for name in uses), *joint]):
        at = finite_levels(fit, ()) | {name: sides[name][0] for name in names}
        rows = ReferenceGrid(design, list(names[::-1]), at, False).contrasts()
        rows = rows.reshape(*(len(at[name]) for name in names), -1)
        for axis, name in enumerate(names):
            rows = np.moveaxis(np.tensordot(sides[name][1], rows, (1, axis)), 0, axis)
        labels = map(" × ".join, product(*(sides[name][2] for name in names)))
        found |= zip(labels, rows.reshape(-1, len(unit)), strict=True)
    return found


def _sides(fit: Fit, name: str) -> tuple[list, np.ndarray, list[str]]:
    """Values of one predictor, rows of weights on them, and a label for each row."""
    if is_numeric(fit, name):
        steps = steps_of(fit, name)
        values = [steps[0].values[0], *(step.values[1] for step in steps)]
        labels = [f"{name} ({step.words[0][0]})" for step in steps]
    else:
        values = finite_levels(fit, ()).get(name) or levels_of(fit, name)
        words = list(map(rounded_label, values))
        if len(values) > 2:
            labels = [f"{name} ({word} vs the average)" for word in words]
            return values, np.eye(len(values)) - 1 / len(values), labels
        labels = [f"{name} ({word} vs {words[0]})" for word in words[1:]]
    return values, np.diff(np.eye(len(values)), axis=0), labels
