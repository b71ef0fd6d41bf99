"""Small pieces of wording that the other parts share."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixedbook.display.formats import number
from mixedbook.display.templates import Text, join
from mixedbook.inference.effect_sizes import measure

if TYPE_CHECKING:
    from mixedbook.models import Fit

_MOST_NAMED = 5


def response_name(fit: "Fit") -> str:
    """Without the `cbind` or the logarithm that the effects undo."""
    outcome = fit.design.formula.outcome
    inner = outcome.is_call("cbind") or "geometric" in measure(fit)
    return (outcome.parts[0] if inner else outcome).label


def bullets(items: list[Text]) -> Text:
    return join([Text(("- ",)) + item for item in items], "\n")


def estimate_spec(row: Any, ratio: bool) -> str:
    """Decimals that show two digits of the standard error."""
    ends = np.array([row.estimate, row.lower, row.upper])
    if not np.isfinite(ends).all() or abs(ends).max() > 1e7 or not row.upper > row.lower:
        return ""
    smallest = min((row.upper - row.lower) / 4, row.lower if ratio else np.inf)
    if smallest < 1e-6:
        return ""
    decimals = max(1 - int(np.floor(np.log10(smallest))), 2 * (ratio and row.estimate < 10), 0)
    return f",.{decimals}f"


def with_interval(row: Any, ratio: bool, before: str = "", inside: str = "{}") -> str:
    """As "1.20 (0.85 to 1.55)", with words `before` the bracket and `inside` it."""
    if np.isnan(row.estimate):
        return number(row.estimate)
    spec = estimate_spec(row, ratio)
    ends = f"{number(row.lower, spec)} to {number(row.upper, spec)}"
    return f"{number(row.estimate, spec)}{before} ({inside.format(ends)})"


def scale(fit: "Fit") -> str:
    link = "log" if "geometric" in measure(fit) else fit.link
    return "" if link == "identity" else f" on the {link} scale"


def some(names: pd.Index) -> list[str]:
    more = len(names) - _MOST_NAMED
    return [*names[:_MOST_NAMED], *[f"{more} more"] * (more > 0)]


def between(values: pd.Series) -> str:
    low, high = f"{values.min():.2f}", f"{values.max():.2f}"
    return low if low == high else f"between {low} and {high}"
