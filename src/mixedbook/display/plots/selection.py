"""Keeping a plot legible: a few groups out of many, and labels of bounded length."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mixedbook.errors import InputError, unknown_name

if TYPE_CHECKING:
    from mixedbook.formula import GroupingFactor
    from mixedbook.models import Fit


def shortened(name: Any, most: int) -> str:
    """On one line, cut in the middle: long labels tend to differ at their ends."""
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def evenly_ranked(values: np.ndarray, most: int) -> np.ndarray:
    """The positions of at most `most` values, at even ranks from the lowest to the highest."""
    order = np.argsort(values, kind="stable")
    return order[np.linspace(0, len(order) - 1, min(most, len(order))).round().astype(int)]


def share_shown(shown: int, total: int) -> str:
    return f" ({shown:,} of {total:,})" if shown < total else ""


def grouping_factors(fit: "Fit", group: str | None) -> list["GroupingFactor"]:
    """The factor of that name, or all of them."""
    factors = list(fit.design.factors)
    if not factors:
        raise InputError("The model has no random term, so it has no groups to plot.")
    if group is not None and group not in fit.ngroups:
        raise unknown_name("grouping factor", group, fit.ngroups)
    return [factor for factor in factors if group in (None, factor.name)]
