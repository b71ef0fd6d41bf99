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
from mixedbook.display.plots.selection import shortened
from mixedbook.errors import InputError, unknown_name

if TYPE_CHECKING:
    from mixedbook.simulation.performance import Study
    from mixedbook.simulation.power_table import Power

_ACROSS, _MOST_PANELS = 3, 24
_MOST_SQUEEZE = 8  # panels share a scale unless that would shrink one by more
_INTERVALS, _BINS = 40, 36
_HISTOGRAM = 1.05, 0.35  # where it starts, and its width, beside intervals that run from 0 to 1
_MARKERS = "os^Dv"


@style.styled
def study(
    result: "Study",
    term: str | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    show: str = "estimate",
) -> Figure:
    """For each setting and method, ranked intervals coloured by coverage, and a histogram.

    `show` is what the histogram counts: "estimate", "error" or "z". With the last two, intervals
    are shown less their true value. `labels` renames settings.
    """
    fits = result.estimates
    term = fits["term"].iloc[0] if term is None else term
    if term not in (terms := list(fits["term"].unique())):
        raise unknown_name("term", term, terms)
    fits = fits[(fits["term"] == term) & np.isfinite(fits["estimate"])]
    if show not in (quantities := ["estimate", "error", "z"]):
        raise unknown_name("quantity", show, quantities)
    fits = fits.assign(z=fits["estimate"] / fits["se"])
    if show != "estimate":
        placed = ["estimate", "lower", "upper", "truth"]
        fits[placed] = fits[placed].sub(fits["truth"], axis=0)
    panels = fits.groupby(["method", "setting"])
    if fits.empty:
        raise InputError(f"No method gave an estimate of {term!r}, so there is nothing to plot.")
    if panels.ngroups > _MOST_PANELS:
        raise InputError(f"This plot takes up to {_MOST_PANELS} panels, not {panels.ngroups:,}.")

    bands = -(-panels.ngroups // _ACROSS)
    across = -(-panels.ngroups // bands)
    spans = np.array([_span(panel) for _, panel in panels])
    if shared := bool(np.ptp(spans) < _MOST_SQUEEZE * np.diff(spans).min()):
        spans[:] = spans.min(), spans.max()
    counted, ranges = ("z", [_bulk(fits["z"])] * len(spans)) if show == "z" else ("estimate", spans)
    histograms = [
        np.histogram(panel[counted].dropna(), _BINS, (low, high))
        for (_, panel), (low, high) in zip(panels, ranges, strict=True)
    ]
    tallest = max(counts.max(initial=1) for counts, _ in histograms)

    figure, grid = style.subplots(bands, across, height=1.65 * bands, squeeze=False, sharey=shared)
    figure.set_layout_engine("constrained", wspace=0.06, hspace=0.05)
    for k, ((method, setting), panel) in enumerate(panels):
        axes, (counts, edges) = grid.flat[k], histograms[k]
        words = _setting_words(result.settings, setting, labels or {})
        words += [method] * (fits["method"].nunique() > 1)
        axes.set_title(shortened(", ".join(words), 66 // across))
        _ranked_intervals(axes, panel)
        _histogram(_scale_of_z(axes, edges) if show == "z" else axes, counts / tallest, edges)
        axes.set(xticks=[], xlim=(-0.02, sum(_HISTOGRAM)), ylim=spans[k])
        axes.spines["bottom"].set_visible(False)
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    for axes in grid[:, 0]:
        axes.set_ylabel("Estimate" if show == "estimate" else "Estimate less truth")
    for axes in grid.flat[panels.ngroups :]:
        axes.remove()
    return figure


def _span(panel: pd.DataFrame) -> tuple[float, float]:
    ends = pd.Series([*_bulk(panel[["lower", "upper", "estimate"]].stack()), panel["truth"].mean()])
    return ends.min(), ends.max()


def _bulk(values: pd.Series) -> tuple[float, float]:
    """A range that a few wild estimates do not stretch."""
    finite = values[np.isfinite(values)]
    low, high = finite.quantile([0.003, 0.997]) if len(finite) else (0, 0)
    first, third = finite.quantile([0.25, 0.75]) if len(finite) else (0, 0)
    low, high = max(low, first - 6 * (third - first)), min(high, third + 6 * (third - first))
    margin = 0.04 * (high - low) or 1
    return low - margin, high + margin


def _scale_of_z(axes: Axes, edges: np.ndarray) -> Axes:
    twin = axes.twinx()
    twin.set(ylim=edges[[0, -1]], ylabel="z")
    twin.spines["bottom"].set_visible(False)
    twin.spines["right"].set_visible(True)
    return twin


def _histogram(axes: Axes, widths: np.ndarray, edges: np.ndarray) -> None:
    start, widest = _HISTOGRAM
    look: dict[str, Any] = {"fill": True, "color": style.colour("data"), "alpha": 0.6, "lw": 0}
    axes.stairs(start + widest * widths, edges, baseline=start, orientation="horizontal", **look)


def _ranked_intervals(axes: Axes, panel: pd.DataFrame) -> None:
    ranked = panel.sort_values("estimate")[["estimate", "lower", "upper", "truth"]]
    estimate, low, high, truth = ranked.to_numpy().T
    covers, known = (low <= truth) & (truth <= high), ~np.isnan(low + high + truth)
    # The middle of each equal share, as the very ends would always be misses.
    drawn = min(_INTERVALS, len(ranked))
    place = (np.arange(drawn) + 0.5) / drawn
    chosen = (place * len(ranked)).astype(int)
    missed = (known & ~covers)[chosen]
    for role, which, width, alpha in ("covered", ~missed, 0.9, 0.45), ("missed", missed, 1.5, 1):
        # One broken line a colour, which is far lighter than a segment each.
        ends = np.column_stack([low[chosen], high[chosen], np.nan * place])[which].ravel()
        look: dict[str, Any] = {"lw": width, "alpha": alpha, "solid_capstyle": "butt"}
        axes.plot(place[which].repeat(3), ends, color=style.colour(role), **look)
    axes.plot(place, estimate[chosen], ".", color=style.INK, ms=2.2, mew=0)
    if ranked["truth"].nunique() == 1:
        axes.axhline(ranked["truth"].max(), color=style.colour("truth"), lw=0.7)
    if known.any():
        axes.set_title(f"{covers[known].mean():.0%} cover", loc="right", weight=400, size=9)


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
def power(
    result: "Power", target: float | None = None, exact: Any = None, unit: str | None = None
) -> Figure:
    """Power against the number of groups, with 95% Monte Carlo bands; a panel for each effect.

    A line marks `target`, by default the one searched for or 0.8. `exact` adds a value to compare
    with for each row of the result's table. `unit` renames what a group's size counts.
    """
    table = result.table.assign(exact=np.nan if exact is None else np.asarray(exact, float))
    effects = table.groupby("effect", sort=False)
    if result.own_sizes:
        table["size"] = round(table["size"].mean())  # the mean wanders with the groups picked
    across = min(effects.ngroups, 3)
    bands = -(-effects.ngroups // across)
    figure, grid = style.subplots(bands, across, height=0.4 + 2.3 * bands, squeeze=False)
    sizes = [
        f"{_short(size)} {shortened(unit or result.unit, 20)}" for size in table["size"].unique()
    ]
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
        rule = (target or result.target or 0.8) if effect else result.alpha
        axes.axhline(rule, color=style.GREY, lw=0.6)
        axes.set_ylim(0, 1.02 if effect else max(3 * result.alpha, rows["upper"].max()))
        axes.set_ylabel("Power" if effect else "Type I error")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        if table["groups"].nunique() < 4:
            axes.set_xticks(table["groups"].unique())
        axes.set_title(f"{shortened(result.term, 60 // across)} = {shortened(_short(effect), 30)}")
        axes.set_xlabel(f"Number of groups ({shortened(result.factor, 45 // across)})")
    for axes in grid.flat[effects.ngroups :]:
        axes.remove()
    named = max((axes.get_legend_handles_labels() for axes in figure.axes), key=lambda p: len(p[0]))
    if len(named[0]) > 1:
        figure.legend(*named, loc="outside right upper", title="In each group", alignment="left")
    return figure
