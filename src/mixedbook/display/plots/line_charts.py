"""Functions that a notebook has tabulated."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixedbook.display import style
from mixedbook.display.plots.forest_plot import ratio_axis
from mixedbook.display.plots.labels import series_colours
from mixedbook.display.plots.selection import shortened

DASHES = ("-", "--", ":", "-.")


@style.styled
def curves(
    values: pd.DataFrame,
    xlabel: str,
    ylabel: str,
    *,
    colours: list[str] | None = None,
    marks: Mapping[str, pd.Series] | None = None,
    behind: pd.DataFrame | None = None,
    rule: float | None = None,
) -> Figure:
    """A line for each column of `values` against the index.

    `colours` names a model or role for each. `marks` adds named sets of points, `behind` faint
    lines without names, and `rule` a horizontal line.
    """
    figure, axes = style.subplots(height=2.4)
    if behind is not None:
        axes.plot(behind.index, behind.to_numpy(), color=style.LIGHT, lw=0.8)
    if rule is not None:
        axes.axhline(rule, color=style.GREY, lw=0.6)
    for position, (name, colour) in enumerate(
        zip(values, series_colours(colours or list(values)), strict=True)
    ):
        dashes = DASHES[position % len(DASHES)]
        axes.plot(values.index, values[name], color=colour, ls=dashes, label=shortened(name, 30))
    for name, points in (marks or {}).items():
        axes.plot(points.index, points, "o", color=style.INK, label=name, clip_on=False)
    axes.set(xlabel=shortened(xlabel, 70), ylabel=shortened(ylabel, 36))
    axes.margins(x=0)
    figure.legend(loc="outside right upper")
    return figure


@style.styled
def node_paths(by_nodes: pd.DataFrame, limits: pd.Series) -> Figure:
    """A panel for each column against the index, a number of quadrature nodes, with its limit."""
    figure, grid = style.subplots(1, by_nodes.shape[1], height=2.2, squeeze=False, sharex=True)
    for axes, (name, path) in zip(grid.flat, by_nodes.items(), strict=True):
        axes.axhline(limits[name], color=style.GREY, lw=0.6)
        axes.plot(path.index, path, "o-", color=style.colour("quadrature"), lw=0.8, ms=3)
        laplace = path[path.index == 1]
        axes.plot(laplace.index, laplace, "s", color=style.colour("laplace"), ms=5.5)
        axes.set_title(shortened(name, 84 // by_nodes.shape[1]))
        _show_at_least(axes, limits[name], 0.01)
    grid[0, 0].set_xlim(0.8, 1.25 * max(by_nodes.index.max(), 5))
    ratio_axis(grid[0, 0], "x")
    figure.supxlabel("Quadrature nodes")
    return figure


def _show_at_least(axes: Axes, centre: float, share: float) -> None:
    """Or differences in the sixth digit would fill the panel."""
    low, high = axes.get_ylim()
    reach = min(share * abs(centre), 0.05) if np.isfinite(centre) else 0
    if reach:
        axes.set_ylim(min(low, centre - reach), max(high, centre + reach))
