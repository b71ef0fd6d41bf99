"""Many tests side by side, and a formula beside the fit that it should reproduce."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mixedbook.display import style
from mixedbook.display.plots.labels import series_colours
from mixedbook.display.plots.selection import evenly_ranked, share_shown, shortened

_MOST_TESTS = 24  # of one kind
_MARKERS = "osD^"


@style.styled
def p_values(tests: dict[str, pd.Series], colours: list[str], alpha: float = 0.05) -> Figure:
    """A row for each test, on a log scale. `tests` maps a kind of test to its p-values by name,
    and `colours` names a model for each kind."""
    shown = {
        kind: p.iloc[np.sort(evenly_ranked(p.to_numpy(), _MOST_TESTS))] for kind, p in tests.items()
    }
    names = [shortened(name, 32) for p in shown.values() for name in p.index]
    figure, axes = style.subplots(height=0.6 + 0.135 * len(names))
    start = 0
    for position, (kind, colour) in enumerate(zip(shown, series_colours(colours), strict=True)):
        rows, logs = start + np.arange(len(shown[kind])), np.log10(shown[kind].clip(1e-300))
        label = kind + share_shown(len(rows), len(tests[kind]))
        axes.hlines(rows, logs, 0, color=style.LIGHT, lw=0.8)
        axes.plot(logs, rows, _MARKERS[position % 4], color=colour, label=label, clip_on=False)
        start += len(rows)
    axes.axvline(np.log10(alpha), color=style.INK, lw=0.7, ls="--", label=f"p = {alpha:g}")
    axes.set_yticks(range(len(names)), names, size=8)
    axes.set(xlabel="log₁₀ p", xlim=(None, 0), ylim=(len(names) - 0.3, -0.7))
    axes.tick_params(axis="y", length=0)
    figure.legend(loc="outside right upper")
    return figure


@style.styled
def pooling_weights(
    sizes: pd.Series, weights: pd.DataFrame, effects: pd.DataFrame, fitted: pd.Series
) -> Figure:
    """Rival rules for partial pooling, a column for each, with the right one last: their
    `weights` against the groups' `sizes`, and the `effects` that they give less the `fitted`."""
    figure, (left, right) = style.subplots(1, 2, height=2.6)
    for position, rule in enumerate(weights):
        last = position == weights.shape[1] - 1
        colour = style.colour("mixed" if last else "naive")
        look = {"color": colour, "mfc": colour if last else "none", "ms": 3.2, "mew": 0.7}
        left.plot(sizes, weights[rule], "o", label=rule, clip_on=False, **look)
        right.plot(fitted, effects[rule] - fitted, "o", **look)
    left.set(xlabel=shortened(sizes.name, 40), ylabel="Weight on its own mean")
    left.set(xlim=(0, None), ylim=(0, 1))
    # Where the rules agree, rounding error must not fill the panel.
    right.update_datalim([(0, side * fitted.abs().max() / 20) for side in (-1, 1)])
    right.set(xlabel="Fitted effect", ylabel="Formula less fitted effect")
    figure.legend(loc="outside upper right", ncols=2, borderaxespad=0)
    return figure
