"""Coefficients with their intervals, one above another."""

from collections.abc import Mapping, Sequence
from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from mixedbook.display import style
from mixedbook.display.formats import number
from mixedbook.display.plots.labels import coefficient_labels, fit_colours
from mixedbook.display.plots.selection import share_shown, shortened
from mixedbook.errors import InputError, unknown_name

if TYPE_CHECKING:
    from mixedbook.models import Fit

_TALLEST = 7.0  # inches
_MARKERS = "osD^vP"
_ENDS = ["estimate", "lower", "upper"]


@style.styled
def forest(
    fits: "Fit | Mapping[str, Fit]", terms: Sequence[str] | None = None, level: float = 0.95
) -> Figure:
    """The fixed effects of one fit, or of several by name, with Wald intervals.

    Logit and log links give ratios on a log axis. The intercept is left out unless `terms`
    names it or there is nothing else. Of very many coefficients, the first are shown.
    """
    named = dict(fits) if isinstance(fits, Mapping) else {"": fits}
    first = next(iter(named.values()))
    if len({fit.link for fit in named.values()}) > 1:
        raise InputError("These fits have different links, so their effects share no axis.")
    ratios = first.link in ("logit", "log")
    tables = [fit.coefficient_table(level)[_ENDS] for fit in named.values()]
    known = list(dict.fromkeys(term for table in tables for term in table.index))
    for term in set(terms or ()) - set(known):
        raise unknown_name("coefficient", term, known)
    wanted = list(terms or [term for term in known if term != "Intercept"] or known)

    words: dict[str, str] = {}
    for fit in reversed(named.values()):
        words |= coefficient_labels(fit)["label"].to_dict()

    labels = ["\n".join(wrap(shortened(words.get(term, term), 64), 38)) for term in wanted]
    lines = max(len(named), *(label.count("\n") + 1 for label in labels))
    pitch, several = 0.08 + 0.16 * lines, len(named) > 1
    shown = wanted[: max(int(_TALLEST / pitch), 1)]
    height = 0.6 + 0.25 * several + len(shown) * pitch
    figure, axes = style.subplots(height=height)
    colours = fit_colours(named)
    # An interval that would overflow a ratio runs off the axis instead.
    drawn = [np.exp(t.reindex(shown).clip(-50, 50)) if ratios else t.reindex(shown) for t in tables]
    widths = pd.concat([ends["upper"] - ends["lower"] for ends in drawn], axis=1).min(axis=1)
    for position, (name, table, ends) in enumerate(zip(named, tables, drawn, strict=True)):
        rows = np.arange(len(shown)) + (position - (len(named) - 1) / 2) * 0.8 / len(named)
        marker, colour = _MARKERS[position % len(_MARKERS)], colours[position]
        axes.hlines(rows, ends["lower"], ends["upper"], color=colour)
        axes.plot(ends["estimate"], rows, marker, color=colour, label=shortened(name, 28))
        for row, (term, values) in zip(rows, ends.iterrows(), strict=True):
            if term in table.index:
                _print_beside(axes, row, values, widths[term], ratios)
    axes.axvline(float(ratios), color=style.GREY, lw=0.6, zorder=1)
    axes.set_yticks(range(len(shown)), labels[: len(shown)], linespacing=0.95)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    if ratios:
        ratio_axis(axes, "x")
    axes.set_xlabel(
        f"{_measure(first)}, {level:.0%} interval{share_shown(len(shown), len(wanted))}"
    )
    if several:
        figure.legend(loc="outside upper right", ncols=4, borderaxespad=0)
    return figure


def ratio_axis(axes: Axes, which: str) -> None:
    """A log axis with round, plain labels, however narrow or wide its range."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high / low < 5:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 200 else (1,), numticks=6))
    axis.set_major_formatter(FuncFormatter(lambda x, _: number(round(x, 12) or x, ",.6g")))
    axis.set_minor_locator(NullLocator())


def _measure(fit: "Fit") -> str:
    if fit.link == "logit":
        return "Odds ratio"
    if fit.link == "log":
        counts = fit.family in ("poisson", "quasipoisson", "negative_binomial")
        return "Rate ratio" if counts else "Ratio of means"
    return "Difference" if fit.link == "identity" else f"Difference on the {fit.link} scale"


def _print_beside(axes: Axes, row: float, ends: pd.Series, width: float, ratio: bool) -> None:
    estimate, lower, upper = ends
    # Digits enough for the narrowest interval; a ratio that spans decades gets three of each end.
    decimals = 1 - int(np.floor(np.log10(width))) if width > 0 else 99
    decimals += width > 1
    spec = "" if decimals > 7 or (ratio and upper > 30 * lower) else f".{max(decimals, 0)}f"
    text = f"{number(estimate, spec)} ({number(lower, spec)} to {number(upper, spec)})"
    axes.text(
        1.03,
        row,
        "not estimable" if np.isnan(estimate) else text,
        transform=axes.get_yaxis_transform(),
        va="center",
        size=8.5,
    )
