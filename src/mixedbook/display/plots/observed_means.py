"""The raw response along each predictor, pooled so that binary rows and counts can be seen."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import special

from mixedbook.data.cells import label_of
from mixedbook.display import style
from mixedbook.display.plots.labels import response_label
from mixedbook.display.plots.selection import share_shown, shortened
from mixedbook.errors import InputError
from mixedbook.formula import Design, Formula, build_design
from mixedbook.formula.response import BINOMIAL

_MOST_LEVELS = 30
_MOST_PANELS = 9
_Z = special.ndtri(0.975)


@style.styled
def observed(formula: str | Formula, data: Any, family: str, event: Any = None) -> Figure:
    """Proportions, rates or means against each predictor, with 95% intervals for independent rows.

    A predictor with many values is cut into bins of about equal size.
    """
    design = build_design(formula, data, family=family, event=event)
    figure, panels = predictor_panels(design, family, list(design.formula.predictors))
    for column, axes in panels.items():
        levels = shown_levels(design, column)
        x = positions(design.frame[column], levels)
        draw_pooled(axes, pooled(design, family, x, binned=levels is None))
    return figure


def predictor_panels(
    design: Design, family: str, columns: list[str]
) -> tuple[Figure, dict[str, Axes]]:
    """A labelled panel for each column, all on one scale of the response."""
    if not columns:
        raise InputError("The formula has no predictor to plot the response against.")
    shown = columns[:_MOST_PANELS]
    rows = -(-len(shown) // 3)
    across = -(-len(shown) // rows)
    figure, grid = style.subplots(rows, across, height=0.7 + 1.7 * rows, squeeze=False, sharey=True)
    for axes in grid.flat[len(shown) :]:
        axes.remove()
    for axes in grid[:, 0]:
        axes.set_ylabel(shortened(response_label(design, family), 32))
    panels, tallest = dict(zip(shown, grid.flat, strict=False)), 0
    for column, axes in panels.items():
        tallest = max(tallest, _label_axis(axes, design, column, 84 // across))
    figure.set_figheight(figure.get_figheight() + 0.05 * tallest * rows)
    if len(shown) < len(columns):
        figure.supxlabel(f"Predictors{share_shown(len(shown), len(columns))}")
    return figure, panels


def _label_axis(axes: Axes, design: Design, column: str, room: int) -> int:
    """Within `room` characters. Returns the length of the longest label set on end."""
    levels, values = shown_levels(design, column), design.frame[column]
    share = share_shown(len(levels), values.nunique()) if levels else ""
    axes.set_xlabel(shortened(column, room - len(share)) + share)
    if levels is None and values.dtype.kind == "M":
        axes.xaxis.set_major_locator(dates := AutoDateLocator(minticks=2, maxticks=room // 7 + 2))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(dates))
    elif levels is None:
        whole = bool((values % 1 == 0).all())
        axes.xaxis.set_major_locator(MaxNLocator(1 + room // 9, integer=whole, steps=[1, 2, 5, 10]))
    else:
        labels = [shortened(label_of(level), 18) for level in levels]
        longest, step = max(map(len, labels)), -(-len(labels) * 2 // room)
        axes.set_xticks(range(0, len(labels), step), labels[::step])
        axes.set_xlim(-0.6, len(levels) - 0.4)
        if (longest + 1) * len(labels) > room:
            axes.tick_params(axis="x", labelrotation=90, labelsize=7.5)
            return longest
    return 0


def shown_levels(design: Design, column: str) -> list[Any] | None:
    """The values of a factor or a two-valued column; None for one that runs along a line."""
    if column in design.levels:
        return design.levels[column][:_MOST_LEVELS]
    values = design.frame[column].drop_duplicates()
    if len(values) <= 2 or values.dtype.kind not in "iufM":
        return values.sort_values().tolist()[:_MOST_LEVELS]
    return None


def positions(values: pd.Series, levels: list[Any] | None) -> np.ndarray:
    if levels is None:
        return date2num(values) if values.dtype.kind == "M" else values.to_numpy(float)
    found = pd.Index(levels).get_indexer(pd.Index(values))
    return np.where(found < 0, np.nan, found)


def pooled(design: Design, family: str, x: np.ndarray, binned: bool = True) -> pd.DataFrame:
    """x, estimate, lower and upper at each finite `x`, or in bins of it."""
    kept = np.isfinite(x)
    x, y, weights = x[kept], design.y[kept], design.weights[kept]
    values, bins = np.unique(x, return_inverse=True)
    count = int(np.clip(np.sqrt(weights.sum() if family in BINOMIAL else len(x)) / 4, 6, 20))
    if binned and len(values) > count:
        edges = np.quantile(x, np.linspace(0, 1, count + 1)[1:-1])
        bins = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]

    def total(of: np.ndarray | float) -> np.ndarray:
        return np.bincount(bins, weights * of)

    size, offset = total(1.0), design.offset[kept]
    if family in BINOMIAL:  # Wilson's interval
        mean = total(y) / size
        centre = mean + _Z**2 / (2 * size)
        margin = _Z * np.sqrt(mean * (1 - mean) / size + (_Z / (2 * size)) ** 2)
        ends = np.array([centre - margin, centre + margin]) / (1 + _Z**2 / size)
    elif family in ("poisson", "quasipoisson", "negative_binomial"):  # the exact Poisson one
        events, exposure = total(y), total(np.exp(offset))
        mean = events / exposure
        limits = [special.gammaincinv(events, 0.025), special.gammaincinv(events + 1, 0.975)]
        ends = np.nan_to_num(limits) / exposure
    else:
        y = y - offset if family == "gaussian" else y / np.exp(offset)
        mean, df = total(y) / size, np.bincount(bins) - 1.0
        with np.errstate(all="ignore"):
            margin = special.stdtrit(df, 0.975) * np.sqrt(total((y - mean[bins]) ** 2) / size / df)
        ends = np.array([mean - margin, mean + margin])
    return pd.DataFrame(
        {"x": total(x) / size, "estimate": mean, "lower": ends[0], "upper": ends[1]}
    )


def draw_pooled(axes: Axes, bins: pd.DataFrame) -> None:
    grey = style.colour("data")
    axes.vlines(bins["x"], bins["lower"], bins["upper"], color=grey, lw=0.9)
    axes.plot(bins["x"], bins["estimate"], "o", color=grey)
