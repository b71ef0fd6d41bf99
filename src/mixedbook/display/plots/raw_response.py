"""The response before any model: its distribution, and its mean in every group."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mixedbook.data.cells import label_of
from mixedbook.display import style
from mixedbook.display.plots.labels import response_label
from mixedbook.display.plots.observed_means import pooled
from mixedbook.display.plots.selection import evenly_ranked, share_shown, shortened

if TYPE_CHECKING:
    from mixedbook.formula import GroupingFactor
    from mixedbook.models import Fit

_MOST_FACTORS, _MOST_NAMED, _MOST_DRAWN = 3, 12, 400


@style.styled
def raw_response(fit: "Fit") -> Figure:
    """A histogram of the response, then for each factor the groups' raw means in rank order."""
    factors = fit.design.factors[:_MOST_FACTORS]
    rows, columns = (2, 2) if len(factors) > 2 else (1, len(factors) + 1)
    width = style.WIDTH * (1 if factors else 0.6)
    figure, grid = style.subplots(rows, columns, height=2.2 * rows, width=width, squeeze=False)
    _histogram(grid.flat[0], fit)
    for axes, factor in zip(grid.flat[1:], factors, strict=True):
        _ranked_means(axes, fit, factor, 84 // columns)
    return figure


def _histogram(axes: Axes, fit: "Fit") -> None:
    design, grey = fit.design, style.colour("data")
    y, label = design.y, design.formula.response
    if fit.event is not None:
        axes.bar(
            [_other_outcome(fit), shortened(fit.event, 14)],
            np.bincount(y.astype(int)),
            0.6,
            color=grey,
        )
    else:
        label = label if design.trials is None else response_label(design, fit.family)
        count = int(np.clip(np.sqrt(len(y)) * 1.5, 8, 40))
        edges = np.linspace(y.min(), y.max(), count + 1)
        if design.trials is None and (y % 1 == 0).all():
            step = np.ceil(np.ptp(y) / count)
            edges = np.arange(y.min(), y.max() + step + 1, step) - 0.5
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        axes.stairs(np.histogram(y, edges)[0], edges, fill=True, color=grey)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set(xlabel=shortened(label, 28), ylabel="Rows")


def _other_outcome(fit: "Fit") -> str:
    outcome = fit.design.formula.outcome
    if outcome.kind != "name":
        return "other"
    return shortened(label_of(fit.design.frame[outcome.value].iloc[fit.design.y.argmin()]), 14)


def _ranked_means(axes: Axes, fit: "Fit", factor: "GroupingFactor", room: int) -> None:
    means = pooled(fit.design, fit.family, factor.codes.astype(float), binned=False)["estimate"]
    shown = evenly_ranked(means.to_numpy(), _MOST_DRAWN)
    ranks = np.linspace(1, factor.n_levels, len(shown))
    size = np.clip(30 / np.sqrt(len(shown)), 1.2, 4)
    axes.plot(ranks, means[shown], "o", color=style.colour("data"), ms=size, mew=0)
    if len(shown) <= _MOST_NAMED:
        labels = [shortened(level, 10) for level in factor.levels[shown]]
        turned = 90 * (len(labels) * (max(map(len, labels)) + 1) > room - 8)
        axes.set_xticks(ranks, labels, rotation=turned, size=7.5)
        axes.set_xlabel(shortened(factor.name, room))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(room // 9, integer=True))
        share = share_shown(len(shown), factor.n_levels).replace(" (", "\n(")
        axes.set_xlabel(f"{shortened(factor.name, room - 10)}, by rank{share}")
    mean = "Mean " if fit.design.trials is None else ""
    axes.set_ylabel(shortened(mean + response_label(fit.design, fit.family), 28))
