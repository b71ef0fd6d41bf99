"""Numbered figures, kept small."""

import re
import sys
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mixedbook.display import style
from mixedbook.display.output import checked_name, emit
from mixedbook.display.templates import Text, fill, printable, scope

# Past this many marks a picture of the data layers is smaller than their outlines.
_MOST_VECTOR_MARKS = 1500
_VERTICES_PER_MARK = 8


def figure(
    name: str, plot: Figure | Axes, caption: str | Text, /, *, alt: str | Text, **values: Any
) -> None:
    """Show a numbered figure, `@fig-name`. `alt` says what it shows to one who cannot see it."""
    names = scope(values)
    drawing = plot if isinstance(plot, Figure) else plot.get_figure(root=True)
    assert drawing is not None
    _rasterise_dense_layers(drawing)
    image = _minified(style.svg(drawing))
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(drawing)  # or Jupyter shows it a second time
    title, description = fill(caption, names), str(fill(alt, names))
    emit("image", None, {"image/svg+xml": image, "text/plain": description})
    emit(
        "figure",
        Text((f"**Figure *{checked_name(name)}*.** ",)) + title,
        name=name,
        caption=title,
        alt=" ".join(description.split()),
        width=round(drawing.get_figwidth() / style.WIDTH, 3),
    )


def _rasterise_dense_layers(drawing: Figure) -> None:
    """Rasterise the heaviest layers until the rest is light. Axes and text stay vector."""
    kinds: dict[tuple[Any, ...], list[Any]] = {}
    for position, axes in enumerate(drawing.axes):
        for layer in [*axes.collections, *axes.lines, *axes.patches]:
            kinds.setdefault((position, type(layer), layer.get_zorder()), []).append(layer)
    weighed = [(sum(map(_marks, layers)), layers) for layers in kinds.values()]
    remaining = sum(marks for marks, _ in weighed)
    if remaining <= _MOST_VECTOR_MARKS:
        return
    # Panels of one figure should look alike, so one threshold holds for all of them.
    for marks, layers in weighed:
        if marks > _MOST_VECTOR_MARKS / len(weighed):
            for layer in layers:
                layer.set_rasterized(True)


def _marks(layer: Any) -> float:
    if isinstance(layer, Line2D):
        points = len(layer.get_xydata())  # type: ignore[arg-type]
        return 1 + points / (_VERTICES_PER_MARK if layer.get_marker() in ("None", "") else 1)
    if isinstance(layer, Collection):
        paths = layer.get_paths()
        outlines = sum(1 + len(path) / _VERTICES_PER_MARK for path in paths)
        return max(len(layer.get_offsets()), outlines)  # type: ignore[arg-type]
    return 1


def _minified(svg: str) -> str:
    def shorten(tag: re.Match[str]) -> str:
        short = re.sub(r'(?<= )(d|x|y)="[^"]*"', round_coordinates, tag[1])
        # Jupyter has none of the report's fonts, and DejaVu is wider than the room left for text.
        short = short.replace("'DejaVu Sans'", "Arial, 'DejaVu Sans'")
        return re.sub(r'^<g id="[^"]*"', "<g", short).replace(": ", ":").replace("; ", ";")

    def round_coordinates(attribute: re.Match[str]) -> str:
        return re.sub(r"(\.\d\d)\d+", r"\1", " ".join(attribute[0].split()))

    # matplotlib escapes angle brackets in text, so this matches tags alone.
    return printable(re.sub(r"(<[^>]*>)(?:\s*\n\s*(?=<))?", shorten, svg[svg.index("<svg") :]))
