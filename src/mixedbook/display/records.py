"""What a chapter hands to `results.json` and to the appendix. None of it shows in the chapter."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, is_dataclass
from decimal import Decimal
from typing import Any

from mixedbook.display.output import emit
from mixedbook.display.templates import Text, fill, scope
from mixedbook.errors import unknown_name

WRITE_UPS = {
    "random_intercepts": "Random intercepts",
    "fixed_and_mixed": "Fixed and Mixed Regression Models",
    "cheat_sheet": "Module 2 Cheat Sheet",
}
_MONTE_CARLO_ERRORS = 3


def record(**results: Any) -> None:
    """Put named results in `results.json`. A frame becomes a list of rows, a Series a mapping."""
    emit("record", results=_as_json(results))


def reference(
    label: str | Text,
    value: float,
    expected: float | str,
    /,
    *,
    source: str = "R",
    tolerance: float | None = None,
    mc_se: float | None = None,
    depends_on: Sequence[str] | None = None,
    comparable: bool = True,
    differs: str | Text = "",
    **values: Any,
) -> None:
    """Compare `value` with a reference value, in the appendix.

    `source` is "R", "simulation", "exact" or the key of the write-up that printed it. The two
    agree within `tolerance` (by default one unit in the last digit of `expected`) plus three
    times `mc_se`. The row is not comparable once a parameter in `depends_on` is changed: by
    default any, or with `mc_se` any but `seed` and `replicates`. `differs` says why the two are
    not meant to agree.
    """
    sources = ["R", "simulation", "exact", *WRITE_UPS]
    if source not in sources:
        raise unknown_name("source", source, sources)
    names = scope(values)
    printed = Decimal(str(expected))
    last_digit = int(printed.as_tuple().exponent)
    if tolerance is None:
        tolerance = 10.0**last_digit
    emit(
        "reference",
        label=fill(label, names),
        value=_as_json(float(value)),
        expected=float(printed),
        last_digit=last_digit,
        source=source,
        tolerance=_as_json(tolerance + _MONTE_CARLO_ERRORS * (mc_se or 0)),
        simulated=mc_se is not None,
        depends_on=None if depends_on is None else list(depends_on),
        comparable=bool(comparable),
        differs=fill(differs, names) if differs else "",
    )


def departure(write_up: str, template: str | Text, /, **values: Any) -> None:
    """Say, in the appendix, where and why the chapter departs from a write-up."""
    if write_up not in WRITE_UPS:
        raise unknown_name("write-up", write_up, WRITE_UPS)
    emit("departure", source=write_up, text=fill(template, scope(values)))


def _as_json(value: Any) -> Any:
    if hasattr(value, "columns"):
        has_labels = any(value.index.names) or value.index.dtype.kind != "i"
        value = value.reset_index(drop=not has_labels).to_dict("records")
    elif hasattr(value, "to_dict"):
        value = value.to_dict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    elif is_dataclass(value) and not isinstance(value, type | Text):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    return [_as_json(item) for item in value] if isinstance(value, Iterable) else str(value)
