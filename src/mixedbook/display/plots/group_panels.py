"""A panel for each group: its rows, and what some models make of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mixedbook.display import style
from mixedbook.display.formats import number, shared_spec
from mixedbook.display.plots.labels import response_label, series_colours
from mixedbook.display.plots.selection import (
    evenly_ranked,
    grouping_factors,
    share_shown,
    shortened,
)
from mixedbook.errors import InputError, unknown_name

if TYPE_CHECKING:
    from mixedbook.formula import GroupingFactor
    from mixedbook.models import Fit

_COLUMNS = 6
_MOST_POINTS = 250  # in a panel
_MOST_CORNERS = 30  # of a fitted line
_WIDE, _HIGH, _STRIP = 0.93, 0.76, 0.18  # of a cell of the grid
_DASHES: list[Any] = ["solid", (0, (3, 1.5)), (0, (1, 1.2))]


@style.styled
def trellis(
    source: "pd.DataFrame | Fit",
    x: str | None = None,
    y: str | None = None,
    group: str | None = None,
    lines: "Mapping[str, pd.Series | Fit] | None" = None,
    join: str | None = None,
    most: int = 18,
) -> Figure:
    """`y` against `x` in each group, on common scales.

    `source` is a table, or a mixed fit, which supplies whatever is left out and its own fitted
    line. `lines` maps a model's name to its fit or its fitted values. Rows that share a value of
    the column `join` are connected. Of more than `most` groups, those at even ranks of the mean
    response are shown.
    """
    if isinstance(source, pd.DataFrame):
        table, exposure = source, np.ones(1)
        across, up, groups = (_column(table, name) for name in (x, y, group))
    else:
        table, factor = source.design.frame, grouping_factors(source, group)[0]
        x = x or _best_predictor(source, factor)
        up, exposure = _response(source)
        groups = pd.Series(pd.Categorical.from_codes(factor.codes, factor.levels), table.index)
        groups.name = factor.name
        across = _column(table, x) if x else (groups.groupby(factor.codes).cumcount() + 1)
        across = across.rename(x or "Row within the group")
        lines = {"Mixed model": source} if lines is None else lines
    if not pd.api.types.is_numeric_dtype(up):
        raise InputError(f"{up.name!r} must hold numbers to be plotted.")
    fitted = {name: getattr(line, "fittedvalues", line) for name, line in (lines or {}).items()}
    values, categories = _positions(across)
    codes, names = pd.factorize(groups, sort=True)
    heights = up.to_numpy(float, na_value=np.nan) / exposure
    usable = (codes >= 0) & np.isfinite(values + heights)
    if not usable.any():
        raise InputError(f"No row has all of {across.name!r}, {up.name!r} and {groups.name!r}.")
    means = pd.Series(heights[usable]).groupby(codes[usable]).mean()
    shown = np.sort(means.index[evenly_ranked(means.to_numpy(), most)])
    kept = np.flatnonzero(usable & np.isin(codes, shown))
    rows = pd.DataFrame(
        {"panel": np.searchsorted(shown, codes[kept]), "x": values[kept], "y": heights[kept]}
    )
    if join is not None:
        rows["join"] = pd.factorize(_column(table, join).iloc[kept])[0]
    curves = {
        name: _curve(rows.assign(y=(_aligned(line, table.index) / exposure)[kept]))
        for name, line in fitted.items()
    }
    every_y = pd.concat([rows["y"], *(curve["y"] for curve in curves.values())])
    grid = _Grid(len(shown), _padded(rows["x"], 0.4 if categories else 0), _padded(every_y))

    margins = 0.55 + 0.25 * bool(curves) + 0.4 * bool(categories)
    figure, axes = style.subplots(height=margins + grid.inches)
    grid.draw(axes, names[shown], categories, whole=bool((rows["x"] % 1 == 0).all()))
    _draw_rows(axes, grid, rows, bool(categories))
    colours = series_colours(list(curves))
    for position, (curve, colour) in enumerate(zip(curves.values(), colours, strict=True)):
        dashes = _DASHES[(len(curves) - 1 - position) % len(_DASHES)]
        paths = [_visible(path) for path in grid.paths(curve, "panel")]
        axes.add_collection(LineCollection(paths, colors=colour, linestyles=dashes, zorder=3))
    if curves:
        labels = [shortened(name, 30) for name in curves]
        handles = axes.collections[-len(curves) :]
        figure.legend(handles, labels, loc="outside upper right", ncols=4, borderaxespad=0)
    panels = shortened(groups.name, 36) + share_shown(len(shown), len(means))
    axes.set_xlabel(f"{shortened(across.name, 40)}, by {panels}")
    axes.set_ylabel(shortened(up.name, int(10 + 12 * grid.inches)))
    return figure


@dataclass(frozen=True)
class _Grid:
    """All the panels are cells of one Axes, which draws ten times as fast as an Axes for each."""

    count: int
    xlim: tuple[float, float]
    ylim: tuple[float, float]

    @property
    def rows(self) -> int:
        return -(-self.count // _COLUMNS)

    @property
    def columns(self) -> int:
        return -(-self.count // self.rows)

    @property
    def inches(self) -> float:
        return max(1.1 * self.rows, 1.6)

    def place(self, panel: Any, x: Any, y: Any) -> np.ndarray:
        (left, right), (low, high) = self.xlim, self.ylim
        row, column = np.divmod(panel, self.columns)
        across = column + _WIDE * (x - left) / (right - left)
        up = _HIGH * (y - low) / (high - low) - row
        return np.stack(np.broadcast_arrays(across, up), axis=-1)

    def paths(self, rows: pd.DataFrame, by: str | list[str]) -> list[np.ndarray]:
        rows = rows.sort_values("x", kind="stable")
        points = self.place(*(rows[name].to_numpy() for name in ("panel", "x", "y")))
        return [points[members] for members in rows.groupby(by).indices.values()]

    def draw(self, axes: Axes, names: pd.Index, categories: list[str], whole: bool) -> None:
        panels = np.arange(self.count)[:, None]
        corners = self.place(panels, np.repeat(self.xlim, 2), np.take(self.ylim, [0, 1, 1, 0]))
        axes.add_collection(PolyCollection(list(corners), facecolors="#f3f5f7", zorder=0))
        for name, (left, top) in zip(names, corners[:, 1], strict=True):
            label = shortened(name, 84 // self.columns)
            axes.text(left + _WIDE / 2, top + 0.015, label, size=8, ha="center", va="bottom")

        ys, labels = _ticks(self.ylim, 4 if self.rows > 1 else 5)
        rules = self.place(panels[..., None], np.array(self.xlim), ys[:, None])
        axes.add_collection(
            LineCollection(list(rules.reshape(-1, 2, 2)), colors="white", lw=0.7, zorder=1)
        )
        axes.set_yticks(rules[:: self.columns, :, 0, 1].ravel(), labels * self.rows, size=8)
        room = 90 // self.columns  # characters
        if categories:
            xs = np.arange(0, len(categories), -(-len(categories) * 2 // room))
            labels = [shortened(categories[i], 12) for i in xs]
            if len(xs) * (max(map(len, labels)) + 1) > room:
                axes.tick_params(axis="x", labelrotation=90)
        else:
            xs, labels = _ticks(self.xlim, 4, whole)
            step = -(-sum(len(label) + 1 for label in labels) // room)
            xs, labels = xs[::step], labels[::step]
        feet = self.place(panels[: self.columns], xs, 0)[..., 0].ravel()
        axes.set_xticks(feet, labels * self.columns, size=8)
        axes.set(xlim=(0, self.columns - 1 + _WIDE), ylim=(1 - self.rows, _HIGH + _STRIP))
        axes.spines[:].set_visible(False)


def _draw_rows(axes: Axes, grid: _Grid, rows: pd.DataFrame, jitter: bool) -> None:
    rng, grey = np.random.default_rng(0), style.colour("data")
    if "join" in rows:
        rank = rows.groupby("panel")["join"].rank(method="dense")
        rows = rows[rank <= _MOST_POINTS // 4]
        paths = grid.paths(rows, ["panel", "join"])
        axes.add_collection(LineCollection(paths, colors=grey, lw=0.5, alpha=0.6))
        rows = rows[~rows.duplicated(["panel", "join"], keep=False)]
    rows = rows.sample(frac=1, random_state=rng).groupby("panel").head(_MOST_POINTS)
    x = rows["x"].to_numpy() + jitter * rng.uniform(-0.2, 0.2, len(rows))
    points = grid.place(rows["panel"].to_numpy(), x, rows["y"].to_numpy())
    dense = "join" in rows or len(rows) > 40 * grid.count
    axes.plot(*points.T, "o", color=grey, mew=0, ms=2 if dense else 3.2, alpha=1 - 0.4 * dense)


def _curve(rows: pd.DataFrame) -> pd.DataFrame:
    """The mean fitted value along x: other predictors may give one x several fitted values."""
    rank = rows.groupby("panel")["x"].rank(method="dense") - 1
    corner = rank * _MOST_CORNERS // (rank.groupby(rows["panel"]).transform("max") + 1)
    corners = rows.dropna().groupby(["panel", corner.rename("corner")])[["x", "y"]].mean()
    return corners.reset_index()


def _visible(path: np.ndarray) -> np.ndarray:
    """Where x hardly varies within a group, its line becomes a level dash."""
    return path if np.ptp(path[:, 0]) > 0.08 else path.mean(axis=0) + [[-0.08, 0], [0.08, 0]]


def _aligned(line: pd.Series, index: pd.Index) -> np.ndarray:
    return (line if line.index.equals(index) else line.reindex(index)).to_numpy(float)


def _column(table: pd.DataFrame, name: str | None) -> pd.Series:
    if name not in table.columns:
        raise unknown_name("column", name, table.columns)
    return table[name]


def _response(fit: "Fit") -> tuple[pd.Series, np.ndarray]:
    """With its exposure: counts are comparable only as rates."""
    design = fit.design
    exposure = np.exp(design.offset) if fit.link == "log" else np.ones(1)
    as_given = design.formula.offsets and fit.link != "log" and fit.family != "binomial"
    name = design.formula.response if as_given else response_label(design, fit.family)
    return pd.Series(design.y, design.frame.index, name=name), exposure


def _best_predictor(fit: "Fit", factor: "GroupingFactor") -> str | None:
    """The first that varies within groups: those with random slopes first, then numbers."""
    table, formula = fit.design.frame, fit.design.formula
    slopes = [name for bar in formula.bars for term in bar.terms for name in term.variables]
    numbers = [name for name in formula.predictors if name not in fit.design.levels]
    member = np.empty(factor.n_levels, int)
    member[factor.codes] = np.arange(fit.nobs)
    for name in dict.fromkeys([*slopes, *numbers, *formula.predictors]):
        values = _positions(table[name])[0]
        if (values != values[member[factor.codes]]).any():
            return name
    return None


def _positions(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return column.to_numpy(float, na_value=np.nan), []
    codes, levels = pd.factorize(column, sort=True)
    return np.where(codes < 0, np.nan, codes), [str(level) for level in levels]


def _padded(values: pd.Series, least: float = 0) -> tuple[float, float]:
    low, high = values.min(), values.max()
    margin = max(0.07 * (high - low), least) or 0.5
    return low - margin, high + margin


def _ticks(
    limits: tuple[float, float], bins: int, whole: bool = False
) -> tuple[np.ndarray, list[str]]:
    ticks = np.asarray(
        MaxNLocator(bins, steps=[1, 2, 4, 5, 10], integer=whole).tick_values(*limits)
    )
    ticks = ticks[(ticks >= limits[0]) & (ticks <= limits[1])].round(12)
    spec = shared_spec(ticks) if (ticks % 1 == 0).all() else ".10g"
    return ticks, [number(tick, spec) for tick in ticks]
