"""A panel for each check of a diagnosis."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixedbook.display import style
from mixedbook.display.plots.selection import shortened
from mixedbook.errors import InputError

if TYPE_CHECKING:
    from mixedbook.inference.diagnostics import Diagnosis

_COLOURS = {"possible": style.ORANGE, "problem": style.VERMILION}
_MOST_BARS = 10


@style.styled
def diagnostics(diagnosis: "Diagnosis", checks: str | Sequence[str] | None = None) -> Figure:
    """Plot the result of `diagnose`: the checks that have something to show, or those named."""
    if not hasattr(diagnosis, "checks"):
        raise InputError("plots.diagnostics takes the result of diagnose(fit).")
    usual = [name for name in diagnosis if name != "separation" or name in diagnosis.problems]
    names = [checks] if isinstance(checks, str) else checks or usual
    shown = {name: diagnosis[name] for name in names if not diagnosis[name].data.empty}
    if not shown:
        raise InputError("None of these checks applies to the model, so there is nothing to plot.")
    columns = 3 if len(shown) in (3, 5, 6) or len(shown) > 6 else min(len(shown), 2)
    rows = -(-len(shown) // columns)
    figure, grid = style.subplots(rows, columns, height=2.05 * rows + 0.15, squeeze=False)
    for axes, (name, check) in zip(grid.flat, shown.items(), strict=False):
        _PANELS[name](axes, check.data, _COLOURS.get(check.verdict, style.BLUE))
        axes.set_title(diagnosis.titles[name] + f": {check.verdict}" * (check.verdict != "ok"))
    for axes in grid.flat[len(shown) :]:
        axes.remove()
    return figure


def _quantiles(axes: Axes, data: pd.DataFrame, colour: str) -> None:
    samples = list(data.groupby(["group", "term"], sort=False)) if "group" in data else []
    widest = min((part for _, part in samples), key=len, default=data)
    axes.fill_between(widest["expected"], widest["lower"], widest["upper"], color=style.LIGHT, lw=0)
    if len(samples) < 2:
        axes.plot(data["expected"], data["observed"], ".", color=colour, ms=3)
    else:
        several = data["group"].nunique() > 1
        for ((group, term), part), marker in zip(samples, "os^vD<>", strict=False):
            label = (group if term == "Intercept" else f"{term} | {group}") if several else term
            axes.plot(
                part["expected"], part["observed"], marker, ms=1.8, label=" " + shortened(label, 14)
            )
        axes.legend(fontsize=7, handletextpad=0, handlelength=1, borderpad=0, markerscale=1.6)
    axes.set(xlabel="Normal quantile", ylabel="Effect ÷ its SD" if samples else "Quantile residual")


def _profile(label: str, level: float) -> Callable[[Axes, pd.DataFrame, str], None]:
    def draw(axes: Axes, data: pd.DataFrame, colour: str) -> None:
        numeric = pd.api.types.is_numeric_dtype(data["at"])
        at, by = data["at"] if numeric else np.arange(len(data)), data["by"].iloc[0]
        axes.axhline(level, color=style.GREY, lw=0.8)
        axes.vlines(at, data["lower"], data["upper"], color=colour, lw=0.8)
        axes.plot(at, data["mean"], "o", color=colour, ms=3)
        if not numeric:
            labels = [shortened(name, 10) for name in data["at"]]
            crowded = sum(map(len, labels)) > 16
            axes.set_xticks(at, labels, rotation=90 * crowded, fontsize=min(8.5, 110 / len(at)))
            axes.set_xlim(-0.5, len(at) - 0.5)
        xlabel = "Linear predictor" if by == "the fitted value" else shortened(by, 26)
        axes.set(xlabel=xlabel, ylabel=label)

    return draw


def _dispersion(axes: Axes, data: pd.DataFrame, colour: str) -> None:
    ends = [data["expected"].min() / 1.5, data["expected"].max() * 1.5]
    axes.plot(ends, ends, color=style.GREY, lw=0.8)
    axes.plot(data["expected"], data["observed"], "o", color=colour, ms=3)
    scale = "log" if ends[1] > 30 * ends[0] > 0 and data["observed"].min() > 0 else "linear"
    axes.set(xscale=scale, yscale=scale, xlabel="Variance in the model", ylabel="Observed variance")


def _zeros(axes: Axes, data: pd.DataFrame, colour: str) -> None:
    colours = [colour] + [style.LIGHT] * (len(data) - 1)
    axes.bar(data["count"], data["observed"], color=colours)
    axes.plot(data["count"], data["expected"], "o-", color=style.INK, ms=2.5, lw=0.8)
    axes.set(xlabel="Count (line: expected)", ylabel="Rows", xticks=data["count"])


def _influence(axes: Axes, data: pd.DataFrame, colour: str) -> None:
    sizes = data["shift"].abs().nlargest(_MOST_BARS)
    top = data.loc[sizes.index]
    several = top["group"].nunique() > 1
    # The labels of a nested factor, such as a:b, tell it from its outer factor unaided.
    labels = [
        f"{shortened(row.group, 7)} " * (several and ":" not in row.group) + str(row.level)
        for row in top.itertuples()
    ]
    _bars(axes, labels, sizes, colour, limit=1)
    axes.set_xlabel("Shift if left out, in SEs")
    if not several:
        unit = top["group"].iloc[0]
        axes.set_ylabel("Row, by index" if unit == "row" else shortened(unit, 24))


def _collinearity(axes: Axes, data: pd.DataFrame, colour: str) -> None:
    top = data.nlargest(_MOST_BARS, "vif")
    _bars(axes, list(top["predictor"]), top["vif"], colour, limit=5)
    axes.set_xlabel("Variance inflation")


def _separation(axes: Axes, data: pd.DataFrame, colour: str) -> None:
    margin = np.minimum(data["mean"], 1 - data["mean"]) if data["mean"].max() <= 1 else data["mean"]
    top = data.loc[margin.nsmallest(_MOST_BARS).index].sort_index()
    labels = [f"{shortened(row.predictor, 9)} {row.level}" for row in top.itertuples()]
    colours = np.where(top["at_limit"], colour, style.BLUE)
    axes.scatter(top["mean"], range(len(top)), c=colours, s=14, clip_on=False, zorder=3)
    _name_rows(axes, labels)
    axes.set(xlabel="Mean response", xlim=(0, max(1, 1.05 * top["mean"].max())))


def _bars(axes: Axes, labels: list, sizes: pd.Series, colour: str, limit: float) -> None:
    axes.barh(range(len(sizes)), sizes, height=0.6, color=colour)
    axes.axvline(limit, color=style.GREY, lw=0.8, ls="--")
    _name_rows(axes, labels)


def _name_rows(axes: Axes, labels: list) -> None:
    axes.set_yticks(range(len(labels)), [shortened(label, 15) for label in labels], fontsize=7.5)
    axes.set_ylim(max(len(labels), 4) - 0.5, -0.5)


_PANELS = {
    "residuals": _quantiles,
    "linearity": _profile("Mean residual", 0),
    "variance": _profile("Relative spread", 1),
    "dispersion": _dispersion,
    "zeros": _zeros,
    "random_effects": _quantiles,
    "influence": _influence,
    "collinearity": _collinearity,
    "separation": _separation,
}
