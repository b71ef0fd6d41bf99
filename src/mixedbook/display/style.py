"""One look for every plot: Okabe and Ito's colour-blind-safe palette on quiet axes."""

import logging
from collections.abc import Callable
from functools import wraps
from io import StringIO
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
from matplotlib import font_manager, rcsetup, ticker
from matplotlib.figure import Figure

from mixedbook.display import fonts
from mixedbook.display.formats import number, power_of_ten
from mixedbook.errors import unknown_name

P = ParamSpec("P")
R = TypeVar("R")

WIDTH = 6.3  # inches: the text block of the PDF, so that type in a figure keeps its size
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, INK, GREY, LIGHT = "#CC79A7", "#56B4E9", "#22272e", "#7a828c", "#d5d9de"
PALETTE = [BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, GREY]

# Models that ignore the groups, or fit each apart, are warm; mixed models are cool.
_ROLES = {
    BLUE: ["mixed", "lmm", "glmm", "m2", "joint", "quadrature", "conditional", "covered"],
    VERMILION: ["naive", "pooled", "ols", "glm", "poisson", "f1", "separate", "missed"],
    GREEN: ["m1", "marginal", "gee", "negative_binomial"],
    ORANGE: ["f0", "laplace", "quasipoisson"],
    PURPLE: ["m0", "stacked", "binomial"],
    INK: ["truth"],
    GREY: ["data"],
}
COLOURS = {role: colour for colour, roles in _ROLES.items() for role in roles}

RC: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlepad": 4,
    "axes.titlesize": 9.5,
    "axes.titleweight": 600,
    "figure.constrained_layout.use": True,
    "figure.figsize": (WIDTH, 3.0),
    "figure.labelsize": 9.5,
    "figure.titlesize": 10,
    "font.family": fonts.families(fonts.SANS),
    "font.size": 9.5,
    "grid.color": "#e9ebee",
    "grid.linewidth": 0.6,
    "image.cmap": "cividis",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "patch.linewidth": 0.5,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "mixedbook",
    "text.color": INK,
    "text.hinting": "none",
    "text.parse_math": False,
} | {
    f"{axis}tick.{key}": value
    for axis in "xy"
    for key, value in {
        "color": GREY,
        "labelcolor": INK,
        "labelsize": 8.5,
        "major.size": 2.5,
        "major.width": 0.6,
        "minor.size": 1.5,
    }.items()
}

for _face in fonts.FACES + fonts.FALLBACKS:
    # Named by hand: matplotlib would take "Semibold" for part of the family's name.
    _entry = font_manager.FontEntry(
        str(_face.path), name=_face.family, style=_face.style, weight=_face.weight, size="scalable"
    )
    font_manager.fontManager.ttflist.insert(0, _entry)
# The fallback faces have one weight, which matplotlib would remark on for every title.
logging.getLogger("matplotlib.font_manager").addFilter(
    lambda record: "Failed to find font weight" not in record.getMessage()
)


def colour(model: str) -> str:
    """The colour that a model or role has throughout the report."""
    key = model.lower().replace(" ", "_").replace("-", "")
    if key not in COLOURS:
        raise unknown_name("model or role", model, COLOURS)
    return COLOURS[key]


def styled(draw: Callable[P, R]) -> Callable[P, R]:
    """Run a plotting function in the report's style, and leave the user's own settings alone."""

    @wraps(draw)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> R:
        with mpl.rc_context(RC):
            return draw(*args, **kwargs)

    return in_style


class StyledFigure(Figure):
    """Ticks are made when a figure is drawn, so the style has to be in force then too."""

    @styled
    def draw(self, renderer: Any) -> None:
        plain_log_ticks(self)
        super().draw(renderer)

    @styled
    def savefig(self, *args: Any, **kwargs: Any) -> None:
        super().savefig(*args, **kwargs)

    def _repr_svg_(self) -> str:
        return svg(self)


@styled
def subplots(
    rows: int = 1, columns: int = 1, *, height: float = 3.0, width: float = WIDTH, **options: Any
) -> tuple[Figure, Any]:
    """As `pyplot.subplots`, with sizes in inches. pyplot does not know of the figure."""
    figure = StyledFigure(figsize=(width, height))
    return figure, figure.subplots(rows, columns, **options)


@styled
def svg(figure: Figure) -> str:
    """The figure as SVG, with the same bytes every time."""
    plain_log_ticks(figure)
    buffer = StringIO()
    blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(buffer, format="svg", metadata=blank)
    return buffer.getvalue()


class _PlainLogFormatter(ticker.LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        if x != 0 and not super().__call__(x, pos):
            return ""
        if x == 0 or 1e-4 <= abs(x) < 1e6:
            return number(x, ",g" if abs(x) >= 1e4 else "g")
        digits, exponent = f"{x:e}".split("e")
        return power_of_ten(int(exponent)) if float(digits) == 1 else number(x, ".2g")


def plain_log_ticks(figure: Figure) -> None:
    """matplotlib labels log axes in mathtext, which is switched off."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
            axis.set_major_formatter(_PlainLogFormatter())
        if isinstance(axis.get_minor_formatter(), ticker.LogFormatterMathtext):
            axis.set_minor_formatter(_PlainLogFormatter())
