"""Numbers as a book prints them."""

import math
import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

MISSING = "—"
SUPERSCRIPTS = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_RAISE = str.maketrans("-0123456789", SUPERSCRIPTS)
_SMALLEST_P = 1e-300


def number(value: Any, spec: str = "") -> str:
    """`value` under a format spec, or "p" for a p-value; by default three significant digits."""
    if value != value:
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if spec == "p":
        if value < _SMALLEST_P:
            return f"< {power_of_ten(round(math.log10(_SMALLEST_P)))}"
        spec = ".1e" if value < 1e-4 else ".4f" if value < 1e-3 else ".3f"
    text = format(value, spec or _default_spec(value))
    text = re.sub(r"e([+-]\d+)$", lambda m: f"\u00a0×\u00a0{power_of_ten(int(m[1]))}", text)
    # A value that rounds to zero has no sign.
    return text.replace("-", "−" if re.search("[1-9]", text) else "")


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(_RAISE)


def p_value(value: float) -> str:
    """A p-value with its symbol: "p = 0.039"."""
    text = number(value, "p")
    return (f"p {text}" if text.startswith("<") else f"p = {text}").replace(" ", "\u00a0")


def interval(ends: Iterable[float], spec: str = "") -> str:
    """Two ends with the same decimals: "1.42 to 3.81"."""
    lower, upper = ends
    spec = spec or shared_spec([lower, upper])
    return f"{number(lower, spec)} to {number(upper, spec)}"


def count(n: int, singular: str, plural: str = "") -> str:
    """A number with its noun: "1 fit", "2,000 fits"."""
    return f"{int(n):,} {singular if n == 1 else plural or singular + 's'}"


def shared_spec(values: Iterable[Any]) -> str:
    """One spec that lines up `values`, or "" where their sizes are too far apart for that."""
    sizes = [abs(value) for value in values if math.isfinite(value) and value]
    if not sizes:
        return ".0f"
    smallest, largest = min(sizes), max(sizes)
    grouping = "," if largest >= 1e4 else ""
    if largest < 1e15 and all(size == int(size) for size in sizes):
        return f"{grouping}.0f"
    # Three digits of the largest value, and two of the smallest.
    decimals = max(2 - _magnitude(largest), 1 - _magnitude(smallest), 0)
    if decimals > 6 or _magnitude(largest) + decimals > 7:
        return ""
    return f"{grouping}.{decimals}f"


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _magnitude(size: float) -> int:
    return math.floor(math.log10(float(f"{size:.2e}")))


def _default_spec(value: Any) -> str:
    size = abs(value)
    grouping = "," if size >= 1e4 else ""  # not below: 1968 may be a year
    if isinstance(value, Integral) or (size < 1e9 and size == int(size)):
        return f"{grouping}.0f"
    if not 1e-4 <= size < 1e9:
        return ".2e"
    return f"{grouping}.{max(2 - _magnitude(size), 0)}f"
