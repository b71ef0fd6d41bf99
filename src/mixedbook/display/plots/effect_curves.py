"""What a model predicts along each predictor, on the scale of the response."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixedbook.display import style
from mixedbook.display.formats import is_number, number
from mixedbook.display.plots.labels import fit_colours
from mixedbook.display.plots.line_charts import DASHES
from mixedbook.display.plots.observed_means import (
    draw_pooled,
    pooled,
    positions,
    predictor_panels,
    shown_levels,
)
from mixedbook.display.plots.selection import share_shown, shortened
from mixedbook.errors import InputError, unknown_name
from mixedbook.inference.means import marginal_means

if TYPE_CHECKING:
    from mixedbook.models import Fit

_POINTS = 60
_MOST_LINES = 6


class _Line(NamedTuple):
    label: str
    colour: str
    fit: "Fit"
    at: dict[str, Any]


@style.styled
def effects(
    fits: "Fit | Mapping[str, Fit]",
    column: str | None = None,
    by: str | None = None,
    *,
    observed: bool = False,
    averaged: bool = False,
    level: float = 0.95,
) -> Figure:
    """Marginal means with their intervals along `column`, or along each predictor in turn.

    There is a line for each of several named fits or, for one fit, for each value of `by`: by
    default the first column that interacts with the panel's. Other factors are averaged in
    proportion to the data, other numbers held at their means, and any offset is zero. A mixed
    model shows its typical group or, if `averaged`, the mean over groups. `observed` adds the
    raw means, unadjusted.
    """
    named = dict(fits) if isinstance(fits, Mapping) else {"": fits}
    first = next(iter(named.values()))
    design = first.design
    for name in {column, by} - {None, *design.formula.predictors}:
        raise unknown_name("predictor", name, design.formula.predictors)
    if by is not None and (len(named) > 1 or by == column):
        raise InputError("by= takes one fit, and a column other than the one along the axis.")
    columns = [column] if column else [c for c in design.formula.predictors if c != by]
    figure, panels = predictor_panels(design, first.family, columns)
    options = {
        "weights": "proportional",
        "offset": 0,
        "effects": "averaged" if averaged else "zero",
        "level": level,
    }
    for name, axes in panels.items():
        levels, values = shown_levels(design, name), design.frame[name]
        along = levels or values.agg(["min", "max"]).quantile(np.linspace(0, 1, _POINTS)).tolist()
        x = positions(pd.Series(along), levels)
        split = by or (_partner(first, name) if len(named) == 1 else None)
        lines = _lines(named, split)
        for k, line in enumerate(lines):
            at = {name: along, **line.at}
            means = marginal_means(line.fit, name, at=at, **options).means  # type: ignore[arg-type]
            dodge = (k - (len(lines) - 1) / 2) * 0.5 / len(lines)
            _draw(axes, x + dodge * bool(levels), means, line, k, levels)
        if all(np.isnan(drawn.get_ydata()).all() for drawn in axes.lines):
            axes.set_title("Not estimable", size=8.5)
        if observed:
            bins = pooled(design, first.family, positions(values, levels), binned=not levels)
            bins["x"] -= (0.45 - 0.25 / len(lines)) * bool(levels)
            # Intervals for independent rows would contradict a mixed model's.
            draw_pooled(axes, bins.assign(lower=np.nan) if first.ngroups else bins)
        if split:
            factor = shown_levels(design, split) is not None
            share = share_shown(len(lines), design.frame[split].nunique()) if factor else ""
            _legend_above(axes, shortened(split, 20) + share, lines, min(len(panels), 3))
    if any(axes.get_legend() for axes in panels.values()):
        figure.set_figheight(1.2 * figure.get_figheight())
    if len(named) > 1:
        handles, labels = figure.axes[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper right", ncols=4, borderaxespad=0)
    return figure


def _partner(fit: "Fit", column: str) -> str | None:
    terms = [term for term in fit.design.formula.terms if column in term.variables]
    return next((name for term in terms for name in term.variables if name != column), None)


def _lines(named: dict[str, "Fit"], by: str | None) -> list[_Line]:
    if by is None:
        colours = fit_colours(named)
        return [_Line(n, c, fit, {}) for (n, fit), c in zip(named.items(), colours, strict=True)]
    (fit,) = named.values()
    values = shown_levels(fit.design, by)
    labels = [str(value) for value in values or ()]
    if values is None:
        spread = fit.design.frame[by].quantile([0.1, 0.5, 0.9], interpolation="nearest")
        values = spread.drop_duplicates().tolist()
        labels = [number(value) if is_number(value) else str(value) for value in values]
    rows = zip(labels[:_MOST_LINES], style.PALETTE, values, strict=False)
    return [_Line(label, colour, fit, {by: value}) for label, colour, value in rows]


def _draw(axes: Axes, x: Any, means: pd.DataFrame, line: _Line, k: int, levels: Any) -> None:
    look: dict[str, Any] = {"color": line.colour, "label": shortened(line.label, 24), "zorder": 3}
    if levels:
        axes.vlines(x, means["lower"], means["upper"], color=line.colour)
        axes.plot(x, means["estimate"], "osD^vP"[k % 6], **look)
    else:
        axes.fill_between(x, means["lower"], means["upper"], color=line.colour, alpha=0.16, lw=0)
        axes.plot(x, means["estimate"], ls=DASHES[k % len(DASHES)], **look)


def _legend_above(axes: Axes, title: str, lines: list[_Line], across: int) -> None:
    labels = [shortened(line.label, 18) for line in lines]
    axes.legend(
        axes.lines[: len(lines)],
        labels,
        title=title,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=max(90 // across // (max(map(len, labels)) + 6), 1),
        alignment="left",
        fontsize=8,
        title_fontsize=8.5,
        borderaxespad=0,
        columnspacing=0.8,
        handlelength=1.4,
        handletextpad=0.3,
        labelspacing=0.2,
    )
