"""Which family a response calls for, where that is beyond doubt."""

from typing import Any, NamedTuple

import numpy as np

from mixedbook.errors import InputError
from mixedbook.fitting.families import Binomial, get_family
from mixedbook.formula import build_design, parse_formula
from mixedbook.formula.table import as_frame, column_names

_SKEWED = 0.5


class FamilyChoice(NamedTuple):
    family: str
    reason: str  # follows "because"; empty if the family was given


def choose_family(
    formula: str,
    data: Any,
    family: str | None = None,
    link: str | None = None,
    event: Any = None,
    weights: Any = None,
) -> FamilyChoice:
    """`family` if given. Otherwise binomial for two values or `cbind`, Poisson for whole numbers
    with a log offset, and Gaussian for measurements. What may be counts is refused."""
    choice = FamilyChoice(family, "") if family else _infer(formula, data, link, weights)
    get_family(choice.family, link)
    if event is not None and choice.family not in ("binomial", "quasibinomial"):
        raise InputError(f"An event applies only to the binomial family, not to {choice.family}.")
    return choice


def _infer(formula: str, data: Any, link: str | None, weights: Any) -> FamilyChoice:
    frame = as_frame(data)
    parsed = parse_formula(formula, column_names(frame))
    name, alone = parsed.response, parsed.edited(terms=(), bars=(), offsets=(), intercept=True)
    if parsed.outcome.is_call("cbind"):
        return FamilyChoice("binomial", "the response counts successes and failures")
    try:
        build_design(alone, frame, family="binomial")
    except InputError:
        # Words can only be outcomes, so the trouble with them as such is the one to report.
        first = frame[parsed.outcome.columns[0]]
        is_words = parsed.outcome.kind == "name" and first.dtype.kind == "O"
        if is_words and not first.drop_duplicates().astype(str).str.contains(r"\d").any():
            raise
    else:
        return FamilyChoice("binomial", f"{name} takes two values")
    if link in Binomial.links:
        return FamilyChoice("binomial", f"the link is {link}")
    y = build_design(alone, frame).y
    counts = bool((y % 1 == 0).all() and y.min() >= 0)
    if counts and any(offset.parts[0].is_call("log") for offset in parsed.offsets):
        return FamilyChoice("poisson", f"{name} holds whole numbers and there is a log offset")
    if counts and y.min() <= 1 and np.mean((y - y.mean()) ** 3) > _SKEWED * y.std() ** 3:
        raise InputError(
            f"{name} may be counts or a score: it holds whole numbers from {y.min():,.0f} to "
            f"{y.max():,.0f}, skewed to the right. Say which with --family: poisson or "
            "negative_binomial for counts, gaussian for a score."
        )
    if weights is not None and y.min() >= 0 and y.max() <= 1:
        raise InputError(
            f"{name} lies between 0 and 1 and has weights. Say what it is with --family: binomial "
            "for a proportion whose trials are the weights, gaussian for a measurement."
        )
    return FamilyChoice("gaussian", f"{name} is taken to be a measurement")
