"""Plots for models of counts."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixedbook.display import style
from mixedbook.display.plots.forest_plot import ratio_axis
from mixedbook.display.plots.labels import series_colours
from mixedbook.display.plots.line_charts import DASHES
from mixedbook.display.plots.selection import evenly_ranked, share_shown, shortened

if TYPE_CHECKING:
    from mixedbook.models import Fit

_MOST_POINTS = 1200
_MOST_GROUPS = 200


@style.styled
def counts_by_exposure(counts: pd.Series, exposure: pd.Series) -> Figure:
    """Each count against its exposure, with the line of one common rate. Both are named Series."""
    figure, axes = style.subplots(height=2.4)
    shown = evenly_ranked(exposure.to_numpy(), _MOST_POINTS)
    axes.plot(exposure.iloc[shown], counts.iloc[shown], "o", color=style.GREY, ms=2.5, alpha=0.6)
    along = np.geomspace(exposure.min(), exposure.max(), 60)
    axes.plot(along, along * counts.sum() / exposure.sum(), color=style.INK, lw=1)
    axes.set_yscale("symlog", linthresh=1, linscale=0.4)
    axes.set_ylim(bottom=max(0.8 * counts.min(), 1) if counts.min() else -0.3)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    ratio_axis(axes, "x")
    axes.set_xlabel(shortened(exposure.name, 50) + share_shown(len(shown), len(counts)))
    axes.set_ylabel(shortened(counts.name, 32))
    return figure


@style.styled
def mean_variance(fits: "Mapping[str, Fit]") -> Figure:
    """Squared residuals of the first fit, averaged in bins, beside the variance each fit claims."""
    first = next(iter(fits.values()))
    rows = pd.DataFrame({"mean": first.fittedvalues, "variance": first.resid**2}).query("mean > 0")
    count = int(np.clip(len(rows) // 25, 4, 20))
    bins = rows.groupby(rows["mean"].rank() * count // (len(rows) + 1)).mean()
    along = np.geomspace(bins["mean"].min() / 1.2, bins["mean"].max() * 1.2, 40)
    figure, axes = style.subplots(height=2.5)
    axes.plot(bins["mean"], bins["variance"], "o", color=style.GREY, label="Observed", zorder=3)
    colours = series_colours([fit.family for fit in fits.values()])
    for position, (name, fit) in enumerate(fits.items()):
        extra = fit.dispersion * along ** (2 if fit.shape else 1)
        variance = extra + along * (fit.family == "negative_binomial")
        dashes = DASHES[position % len(DASHES)]
        axes.plot(along, variance, color=colours[position], ls=dashes, label=name)
    _log_axes(axes, "Fitted mean", "Variance")
    figure.legend(loc="outside right upper")
    return figure


@style.styled
def shrunken_rates(groups: pd.DataFrame) -> Figure:
    """Each group's `raw` and `shrunken` rate ratio against its `expected` count.

    A raw ratio of zero has no place on a log axis, and is marked at the foot.
    """
    shown = groups.iloc[evenly_ranked(groups["expected"].to_numpy(), _MOST_GROUPS)]
    x, empty = shown["expected"], shown["raw"] == 0
    raw = shown["raw"].mask(empty, min(shown["raw"][~empty].min(), shown["shrunken"].min()) / 1.6)
    figure, axes = style.subplots(height=2.8)
    axes.axhline(1, color=style.GREY, lw=0.6)
    axes.vlines(x, raw, shown["shrunken"], color=style.GREY, lw=0.7)
    for rows, marker, label in ((~empty, "o", "Raw"), (empty, "v", "Raw, no events")):
        if rows.any():
            colour = style.colour("separate")
            axes.plot(x[rows], raw[rows], marker, color=colour, mfc="white", mew=0.8, label=label)
    axes.plot(x, shown["shrunken"], "o", color=style.colour("mixed"), ms=2.8, label="Shrunken")
    share = share_shown(len(shown), len(groups))
    _log_axes(axes, f"Expected count, by {shortened(groups.index.name, 40)}{share}", "Rate ratio")
    figure.legend(loc="outside right upper")
    return figure


def _log_axes(axes: Axes, xlabel: str, ylabel: str) -> None:
    ratio_axis(axes, "x")
    ratio_axis(axes, "y")
    axes.set(xlabel=xlabel, ylabel=ylabel)
