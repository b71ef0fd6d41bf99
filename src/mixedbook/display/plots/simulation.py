"""The results of simulation studies and power calculations."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixedbook.display import style
from mixedbook.display.formats import number
from mixedbook.display.plots.labels import series_colours
from mixedbook.display.plots.line_charts import DASHES
from mixedbook.display.plots.selection import evenly_ranked, shortened
from mixedbook.errors import InputError, unknown_name

if TYPE_CHECKING:
    from mixedbook.simulation.performance import Study
    from mixedbook.simulation.planning import Power

_ACROSS, _MOST_PANELS = 6, 24
_INTERVALS, _BINS = 100, 36
_MARKERS = "os^Dv"


@style.styled
def study(
    result: "Study",
    term: str | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    show: str = "estimate",
) -> Figure:
    """For each setting and method, a histogram over the intervals, ranked and coloured by coverage.

    `show` is what the histogram counts: "estimate", "error" or "z". `labels` renames settings.
    """
    fits = result.estimates
    term = fits["term"].iloc[0] if term is None else term
    if term not in (terms := list(fits["term"].unique())):
        raise unknown_name("term", term, terms)
    fits = fits[(fits["term"] == term) & np.isfinite(fits["estimate"])]
    error = fits["estimate"] - fits["truth"]
    shown = {"estimate": fits["estimate"], "error": error, "z": fits["estimate"] / fits["se"]}
    if show not in shown:
        raise unknown_name("quantity", show, shown)
    panels = fits.assign(shown=shown[show], error=error).groupby(["setting", "method"])
    if not 0 < panels.ngroups <= _MOST_PANELS:
        raise InputError(f"This plot takes 1 to {_MOST_PANELS} panels, not {panels.ngroups:,}.")

    bands = -(-panels.ngroups // _ACROSS)
    across = -(-panels.ngroups // bands)
    figure, grid = style.subplots(
        2 * bands, across, height=2.8 * bands, squeeze=False, height_ratios=[2, 3] * bands
    )
    tops, bottoms = grid[::2].ravel(), grid[1::2].ravel()
    edges = np.linspace(*_bulk(shown[show]), _BINS + 1)
    span = _bulk(pd.concat([fits["lower"] - fits["truth"], fits["upper"] - fits["truth"], error]))
    heights = []
    for k, ((setting, method), panel) in enumerate(panels):
        heights.append(_histogram(tops[k], panel["shown"], edges))
        if show != "estimate" or panel["truth"].nunique() == 1:
            mark = panel["truth"].iloc[0] if show == "estimate" else 0
            tops[k].axvline(mark, color=style.colour("truth"), lw=0.8)
        words = _setting_words(result.settings, setting, labels or {})
        words += [method] * (fits["method"].nunique() > 1)
        tops[k].set_title("\n".join(shortened(word, 96 // across) for word in words))
        tops[k].set_xlabel(show if show == "z" else show.capitalize(), labelpad=1)
        _ranked_intervals(bottoms[k], panel)
        bottoms[k].set_ylim(span)
        if k % across:
            bottoms[k].set_yticks([])
            bottoms[k].spines["left"].set_visible(False)
        else:
            bottoms[k].set_ylabel("Interval less truth")
    for axes in tops:
        axes.set_ylim(0, 1.05 * max(*heights, 1))
    for axes in (*tops[panels.ngroups :], *bottoms[panels.ngroups :]):
        axes.remove()
    return figure


def _bulk(values: pd.Series) -> tuple[float, float]:
    """A range that a few wild estimates do not stretch."""
    finite = values[np.isfinite(values)]
    low, high = finite.quantile([0.001, 0.999]) if len(finite) else (0, 0)
    first, third = finite.quantile([0.25, 0.75]) if len(finite) else (0, 0)
    low, high = max(low, first - 6 * (third - first)), min(high, third + 6 * (third - first))
    margin = 0.04 * (high - low) or 1
    return low - margin, high + margin


def _histogram(axes: Axes, values: pd.Series, edges: np.ndarray) -> int:
    counts = np.histogram(values.dropna(), edges)[0]
    axes.stairs(counts, edges, fill=True, color=style.colour("data"), alpha=0.6, lw=0)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(3, steps=[1, 2, 5, 10]))
    return int(counts.max())


def _ranked_intervals(axes: Axes, panel: pd.DataFrame) -> None:
    low, high = ((panel[end] - panel["truth"]).to_numpy() for end in ("lower", "upper"))
    covers, known = (low <= 0) & (high >= 0), ~np.isnan(low + high)
    chosen = evenly_ranked(panel["error"].to_numpy(), _INTERVALS)
    rank = np.arange(len(chosen))
    for role, which in {"covered": covers[chosen], "missed": ~covers[chosen]}.items():
        # One broken line a colour, which is far lighter than a segment each.
        ends = np.column_stack([low[chosen], high[chosen], np.nan * rank])[which].ravel()
        axes.plot(rank[which].repeat(3), ends, color=style.colour(role), lw=0.45)
    axes.plot(rank, panel["error"].to_numpy()[chosen], color=style.INK, lw=0.7)
    axes.axhline(0, color=style.colour("truth"), lw=0.6)
    axes.set_xticks([])
    axes.margins(x=0.1)
    axes.spines["bottom"].set_visible(False)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    if known.any():
        axes.set_xlabel(f"{covers[known].mean():.0%} cover")


def _setting_words(settings: pd.DataFrame, row: int, labels: Mapping[str, str]) -> list[str]:
    """The labelled settings, or else those that vary."""
    names = list(labels) or [name for name in settings if settings[name].astype(str).nunique() > 1]
    for name in set(names) - set(settings):
        raise unknown_name("setting", name, settings)
    return [f"{labels.get(name, name)} = {_short(settings[name].iloc[row])}" for name in names]


def _short(value: Any) -> str:
    if isinstance(value, float):
        return number(value, ".0f" if abs(value) >= 100 else ".3g")
    return str(value)


@style.styled
def power(result: "Power", target: float | None = 0.8, exact: Any = None) -> Figure:
    """Power against the number of groups, with 95% Monte Carlo bands; a panel for each effect.

    `exact` adds a value to compare with for each row of the result's table.
    """
    table = result.table.assign(exact=np.nan if exact is None else np.asarray(exact, float))
    effects = table.groupby("effect", sort=False)
    if table.groupby("size")["groups"].nunique().min() < table["groups"].nunique():
        table["size"] = round(table["size"].mean())  # a pilot's own sizes, whose mean wanders
    across = min(effects.ngroups, 3)
    bands = -(-effects.ngroups // across)
    figure, grid = style.subplots(bands, across, height=0.4 + 2.3 * bands, squeeze=False)
    sizes = [f"{_short(size)} {shortened(result.unit, 20)}" for size in table["size"].unique()]
    for axes, (effect, rows) in zip(grid.flat, table.groupby("effect", sort=False), strict=False):
        lines = zip(rows.groupby("size"), sizes, series_colours(sizes), strict=True)
        for k, ((_, line), label, colour) in enumerate(lines):
            x, look = line["groups"], {"ls": DASHES[k % 4], "marker": _MARKERS[k % 5], "ms": 3}
            if len(line) > 1:
                axes.fill_between(x, line["lower"], line["upper"], color=colour, alpha=0.18, lw=0)
            else:
                axes.vlines(x, line["lower"], line["upper"], color=colour)
            axes.plot(x, line["power"], color=colour, lw=1.1, label=label, **look)
        if exact is not None and effect:
            axes.plot(rows["groups"], rows["exact"], "+", color=style.INK, ms=6, label="Formula")
        if (rule := target if effect else result.alpha) is not None:
            axes.axhline(rule, color=style.GREY, lw=0.6)
        axes.set_ylim(0, 1.02 if effect else max(3 * result.alpha, rows["upper"].max()))
        axes.set_ylabel("Power" if effect else "Type I error")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        if table["groups"].nunique() < 4:
            axes.set_xticks(table["groups"].unique())
        axes.set_title(f"{shortened(result.term, 60 // across)} = {_short(effect)}")
        axes.set_xlabel(f"Number of groups ({shortened(result.factor, 45 // across)})")
    for axes in grid.flat[effects.ngroups :]:
        axes.remove()
    named = max((axes.get_legend_handles_labels() for axes in figure.axes), key=lambda p: len(p[0]))
    if len(named[0]) > 1:
        figure.legend(*named, loc="outside right upper", title="In each group", alignment="left")
    return figure
