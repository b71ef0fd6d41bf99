"""The effects of the groups: how well each is known, and how far each was shrunk."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mixedbook.display import style
from mixedbook.display.formats import count
from mixedbook.display.plots.selection import (
    evenly_ranked,
    grouping_factors,
    share_shown,
    shortened,
)
from mixedbook.models.identifiability import is_nested
from mixedbook.models.wald import critical_value

if TYPE_CHECKING:
    from mixedbook.formula import GroupingFactor
    from mixedbook.models import Fit

_MOST_PANELS = 12
_MOST_NAMED = 25  # groups in a panel
_MOST_INTERVALS = 120
_MOST_ARROWS = 50
_SCORING_STEPS = 12


@style.styled
def caterpillar(fit: "Fit", group: str | None = None, level: float = 0.95) -> Figure:
    """Each group's conditional mode with its interval, in rank order, a panel for each effect.

    Without `group`, every factor is shown. Of many groups, those at even ranks are drawn.
    """
    effects, reach = fit.random_effects, critical_value(np.array(np.inf), level)
    figure, panels = _panels(grouping_factors(fit, group))
    for axes, factor, term in panels:
        values = effects[factor.name].to_numpy()
        modes, margins = values[:, term], reach * values[:, len(factor.names) + term]
        shown = evenly_ranked(modes, _MOST_INTERVALS)
        modes, margins, rank = modes[shown], margins[shown], np.arange(len(shown))
        few = len(shown) <= _MOST_NAMED
        look: dict[str, Any] = {"color": style.colour("mixed"), "lw": 1.1 if few else 0.6}
        axes.hlines(rank, modes - margins, modes + margins, alpha=0.9 if few else 0.5, **look)
        axes.plot(modes, rank, "o", ms=3.5 if few else 1.8, mew=0, **look)
        if few:
            axes.set_yticks(rank, [shortened(name, 14) for name in factor.levels[shown]], size=7.5)
        else:
            axes.set_yticks([])
        _name_rows(axes, factor, len(shown))
    return figure


@style.styled
def shrinkage(fit: "Fit", group: str | None = None) -> Figure:
    """From what each group's own rows say, to what the mixed model makes of them.

    One factor with two effects is drawn as a plane, about the fixed effects. Otherwise each
    effect has a panel, with groups in order of size. A group whose rows give no finite
    estimate is left out.
    """
    factors = grouping_factors(fit, group)
    modes = {f.name: fit.random_effects[f.name].to_numpy()[:, : len(f.names)] for f in factors}
    own = {factor.name: _own_effects(fit, factor) for factor in factors}
    if len(factors) == 1 and _fills_a_plane(own[factors[0].name]):
        figure = _plane(fit, factors[0], *own.values(), *modes.values())
    else:
        figure, panels = _panels(factors)
        for axes, factor, term in panels:
            _by_size(axes, factor, own[factor.name][:, term], modes[factor.name][:, term])
    if unknown := sum(int(np.isnan(effects[:, 0]).sum()) for effects in own.values()):
        note = f"Not shown: {count(unknown, 'group')} with no finite estimate from own rows alone"
        figure.supxlabel(f"{figure.get_supxlabel()}\n{note}".strip(), size=8)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper right", ncols=4, borderaxespad=0)
    return figure


def _panels(
    factors: list["GroupingFactor"],
) -> tuple[Figure, list[tuple[Axes, "GroupingFactor", int]]]:
    effects = [(factor, term) for factor in factors for term in range(len(factor.names))]
    # Where there are too many, every factor's first effect comes before any factor's second.
    ranks = np.argsort([term for _, term in effects], kind="stable")
    shown = [effects[position] for position in sorted(ranks[:_MOST_PANELS])]
    rows = -(-len(shown) // 3)
    columns = -(-len(shown) // rows)
    named = max(f.n_levels if f.n_levels <= _MOST_NAMED else 17 for f in factors)
    height = 0.3 + rows * max(0.7 + 0.11 * named, 1.8)
    figure, grid = style.subplots(rows, columns, height=height, squeeze=False)
    for axes in grid.flat[len(shown) :]:
        axes.remove()
    panels = [(axes, *effect) for axes, effect in zip(grid.flat, shown, strict=False)]
    for axes, factor, term in panels:
        axes.axvline(0, color=style.GREY, lw=0.6, zorder=1)
        axes.set_xlabel(shortened(_effect_name(factor, term), 72 // columns - 11) + ", deviation")
        axes.xaxis.set_major_locator(MaxNLocator(2 + 6 // columns, steps=[1, 2, 5, 10]))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    if len(shown) < len(effects):
        figure.supxlabel(f"Random effects{share_shown(len(shown), len(effects))}")
    return figure, panels


def _effect_name(factor: "GroupingFactor", term: int) -> str:
    name = factor.names[term]
    return name if name == "Intercept" else f"Effect of {name}"


def _name_rows(axes: Axes, factor: "GroupingFactor", shown: int) -> None:
    share = share_shown(shown, factor.n_levels)
    room = 80 // axes.get_gridspec().ncols - len(share)  # type: ignore[union-attr]
    axes.set_title(shortened(factor.name, max(room, 16)) + share, size=9)


def _draw_moves(axes: Axes, own: np.ndarray, shrunk: np.ndarray) -> None:
    gaps = np.full_like(own, np.nan)
    axes.plot(*np.stack([own, shrunk, gaps], 1).reshape(-1, 2).T, color=style.GREY, lw=0.7)
    look: dict[str, Any] = {"ms": 4 if len(own) <= _MOST_NAMED else 3, "mew": 0.8}
    separate = style.colour("separate")
    axes.plot(*own.T, "o", color=separate, mfc="white", label="Own rows alone", **look)
    axes.plot(*shrunk.T, "o", color=style.colour("mixed"), label="Mixed model", **look)


def _by_size(axes: Axes, factor: "GroupingFactor", own: np.ndarray, modes: np.ndarray) -> None:
    sizes = np.bincount(factor.codes)
    known = np.flatnonzero(np.isfinite(own))
    known = known[np.argsort(own[known], kind="stable")]
    # Among groups of one size the order is by estimate, so that a sample of them spans it.
    shown = known[evenly_ranked(sizes[known], 40)]
    rank = np.arange(len(shown))
    _draw_moves(axes, np.column_stack([own[shown], rank]), np.column_stack([modes[shown], rank]))
    if factor.n_levels <= _MOST_NAMED:
        labels = [f"{shortened(factor.levels[g], 12)} ({sizes[g]:,})" for g in shown]
        axes.set_yticks(rank, labels, size=7.5)
        axes.set_ylabel("Group (rows)")
    else:
        marked = evenly_ranked(rank, 6)
        marked = marked[np.unique(sizes[shown[marked]], return_index=True)[1]]
        axes.set_yticks(marked, [f"{size:,}" for size in sizes[shown[marked]]])
        axes.set_ylabel("Rows in the group")
    _name_rows(axes, factor, len(shown))


def _fills_a_plane(own: np.ndarray) -> bool:
    """Intercepts taken far outside the data mirror the slopes, and the plane becomes a line."""
    known = own[np.isfinite(own).all(axis=1)]
    if own.shape[1] != 2 or len(known) < 3 or not known.std(axis=0).all():
        return False
    return bool(abs(np.corrcoef(known.T)[0, 1]) < 0.98)


def _plane(fit: "Fit", factor: "GroupingFactor", own: np.ndarray, modes: np.ndarray) -> Figure:
    centre = fit.params.reindex(list(factor.names)).fillna(0).to_numpy()
    known = np.flatnonzero(np.isfinite(own).all(axis=1))
    shown = known[evenly_ranked(modes[known, 0], _MOST_ARROWS)]
    figure, axes = style.subplots(height=3.3)
    _draw_moves(axes, centre + own[shown], centre + modes[shown])
    if factor.n_levels <= _MOST_NAMED:
        for name, point in zip(factor.levels[shown], centre + own[shown], strict=True):
            label = shortened(name, 12)
            axes.annotate(label, point, (3, 3), textcoords="offset points", size=7.5)
    variances, directions = np.linalg.eigh(fit.cov_re[factor.name])
    angles = np.linspace(0, 2 * np.pi, 90)
    circle = np.sqrt(-2 * np.log(0.05)) * np.array([np.cos(angles), np.sin(angles)])
    ellipse = centre[:, None] + directions * np.sqrt(variances.clip(0)) @ circle
    axes.plot(*centre, "+", color=style.INK, ms=9, label="Average")
    axes.plot(*ellipse, color=style.SKY, lw=1, zorder=1, label="95% of the population")
    axes.set(xlabel=shortened(_effect_name(factor, 0), 70))
    axes.set(ylabel=shortened(_effect_name(factor, 1), 40))
    _name_rows(axes, factor, len(shown))
    return figure


def _own_effects(fit: "Fit", factor: "GroupingFactor") -> np.ndarray:
    """Each group's effects without their prior; NaN where its rows do not determine them.

    The rest of the model is held fixed, except that groups nested in these count as their data.
    """
    design, family, modes = fit.design, fit.distribution, fit.random_effects
    eta = fit.predict(effects="zero", scale="link").to_numpy()
    for other in design.factors:
        if not is_nested(other, factor):
            effects = modes[other.name].to_numpy()[other.codes, : len(other.names)]
            eta = eta + np.vecdot(effects, other.columns.T)
    weights = np.where(np.isfinite(eta), design.weights, 0)
    eta = np.where(np.isfinite(eta), eta, 1)
    # Orthonormal columns make the tests of rank and convergence free of units and origins.
    left, sizes, right = np.linalg.svd(factor.columns.T, full_matrices=False)
    rank = sizes > 1e-10 * sizes[0]
    Z, back = left.T[rank] * np.sqrt(fit.nobs), right[rank] / sizes[rank, None] * np.sqrt(fit.nobs)

    def by_group(rows: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(factor.codes, row, factor.n_levels) for row in rows]).T

    own = modes[factor.name].to_numpy()[:, : len(factor.names)] @ np.linalg.pinv(back)
    linear = fit.family == "gaussian" and fit.link == "identity"
    for _ in range(1 if linear else _SCORING_STEPS):
        with np.errstate(all="ignore"):
            at = eta + np.vecdot(own[factor.codes], Z.T)
            mean, slope = family.link.inverse(at), family.link.slope(at)
            gain = np.nan_to_num(weights * slope / family.variance(mean, fit.dispersion), posinf=0)
        score = by_group(Z * gain * (design.y - mean))
        information = np.stack([by_group(Z * z * gain * slope) for z in Z], axis=1)
        values, vectors = np.linalg.eigh(np.nan_to_num(information))
        determined = values[:, 0] > 1e-10 * values[:, -1]
        inverse = np.where(determined[:, None], 1 / np.maximum(values, 1e-300), 0)
        step = np.einsum("gij,gj,gkj,gk->gi", vectors, inverse, vectors, score)
        length = np.abs(step).max(axis=1, keepdims=True)
        own += step / np.maximum(length / 2, 1) if fit.link != "identity" else step
    settled = determined & (linear | (length[:, 0] < 1e-3))
    return np.where(settled[:, None], own @ back, np.nan)
