"""The response and the weights, read and checked as the family needs them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.data.cells import is_number, label_of
from mixedbook.errors import InputError, unknown_name
from mixedbook.formula.categories import Categories, code_text
from mixedbook.formula.columns import Column, read_column
from mixedbook.formula.evaluation import Evaluator, describe
from mixedbook.formula.syntax import Expression

BINOMIAL = ("binomial", "quasibinomial")
FAMILIES = ("gaussian", "poisson", "quasipoisson", "negative_binomial", "gamma", *BINOMIAL)
_YES, _NO = {"yes", "y", "true", "t"}, {"no", "n", "false", "f"}


@dataclass(frozen=True)
class Response:
    y: np.ndarray
    weights: np.ndarray
    trials: np.ndarray | None = None
    event: str | None = None


def weight_column(weights: Any, index: pd.Index) -> Column:
    """A vector of weights as a column of the data; a Series is matched by its index."""
    if isinstance(weights, pd.Series) and not weights.index.equals(index):
        if not (weights.index.is_unique and index.isin(weights.index).all()):
            raise InputError(
                "The index of the weights does not match the data's. To pair them by position, "
                "pass weights.to_numpy()."
            )
        weights = weights.reindex(index)
    if np.ndim(weights) != 1 or len(weights) != len(index):
        raise InputError(
            f"weights must be a column's name or {len(index):,} numbers, one for each row; "
            f"these have shape {np.shape(weights)}."
        )
    own = weights if isinstance(weights, pd.Series) else pd.Series(np.array(weights))
    return read_column(own.copy(), "(weights)")


def _whole(values: np.ndarray, subject: str, reason: str, evaluator: Evaluator) -> np.ndarray:
    rounded = np.rint(values)
    evaluator.table.refuse(np.abs(values - rounded) > 1e-7, values, subject, reason)
    return rounded


def _counts(node: Expression, evaluator: Evaluator, family: str, hint: str = "") -> np.ndarray:
    values = evaluator.vector(node)
    evaluator.table.refuse(values < 0, values, describe(node), f"A count cannot be negative{hint}.")
    if family.startswith("quasi"):
        return values.copy()
    reason = "A count must be a whole number." + (
        "" if family == "binomial" else " For rates, model the count with offset(log(exposure))."
    )
    return _whole(values, describe(node), reason, evaluator)


def successes_and_trials(
    outcome: Expression, evaluator: Evaluator, family: str
) -> tuple[np.ndarray, np.ndarray]:
    if family not in BINOMIAL:
        raise InputError(f"{outcome.text} is a binomial response, but the family is {family!r}.")
    if len(outcome.parts) != 2:
        raise InputError(f"{outcome.text} needs two parts: cbind(successes, failures).")
    successes = _counts(outcome.parts[0], evaluator, family)
    hint = ": there the successes exceed the trials" if "-" in outcome.parts[1].tags else ""
    return successes, successes + _counts(outcome.parts[1], evaluator, family, hint)


def read_response(
    outcome: Expression, evaluator: Evaluator, family: str, weights: np.ndarray | None, event: Any
) -> Response:
    prior = np.ones(len(evaluator.table)) if weights is None else weights.copy()
    if outcome.is_call("cbind"):
        successes, trials = successes_and_trials(outcome, evaluator, family)
        response = Response(successes / trials, prior * trials, trials)
    elif family in BINOMIAL:
        response = _binomial(outcome, evaluator, family, prior, weights is not None, event)
    else:
        response = Response(_numeric(outcome, evaluator, family), prior)
    if event is not None and response.event is None:
        raise InputError(f"event={event!r} applies only to a binomial response with two values.")
    y = response.y
    at_limit = y[0] == 0 or (family in BINOMIAL and y[0] == 1)
    if y[0] == y[-1] and (at_limit or family in {"gaussian", "gamma"}) and y.min() == y.max():
        raise _constant(outcome, f"{y[0]:g}")
    return response


def _constant(outcome: Expression, value: str) -> InputError:
    return InputError(
        f"The response {outcome.label} is {value} in every row used, so there is nothing to model."
    )


def _numeric(outcome: Expression, evaluator: Evaluator, family: str) -> np.ndarray:
    values = evaluator.value(outcome)
    labels = values.used().labels if isinstance(values, Categories) else []
    if len(labels) == 2 and not any(map(is_number, labels)):
        raise InputError(
            f"The response {outcome.label} has two labels, {labels[0]!r} and {labels[1]!r}. "
            f"Fit it with the binomial family, not {family}."
        )
    if family not in {"gaussian", "gamma"}:
        return _counts(outcome, evaluator, family)
    y = evaluator.vector(outcome)
    if family == "gamma":
        evaluator.table.refuse(y <= 0, y, describe(outcome), "A gamma response must be positive.")
    return y if y.flags.writeable and y.flags.owndata else y.copy()


def _binomial(
    outcome: Expression,
    evaluator: Evaluator,
    family: str,
    weights: np.ndarray,
    weighted: bool,
    event: Any,
) -> Response:
    if outcome.tags == ("+",) and all(part.kind == "name" for part in outcome.parts):
        counts = ", ".join(part.text for part in outcome.parts)
        raise InputError(f"For successes and failures, write cbind({counts}); for their sum, I().")
    values, table = evaluator.plain(outcome), evaluator.table
    if isinstance(values, Categories):
        return _binary(outcome, evaluator, _merge_yes_no(values.used()), weights, event)
    y = evaluator.vector(outcome)
    low, high = y.min(), y.max()
    two_valued = bool(np.all((y == low) | (y == high)))
    is_ratio = weighted and outcome.tags == ("/",)
    if two_valued and not is_ratio and not (0 < low < 1 or 0 < high < 1):
        levels = np.unique([low, high]).astype(bool if values.dtype == bool else float)
        return _binary(outcome, evaluator, Categories(y > low, levels), weights, event)
    table.refuse(
        (y < 0) | (y > 1),
        y,
        describe(outcome),
        "A binomial response has two values, or is a proportion with the trials as weights, or is "
        "cbind(successes, failures); successes cannot exceed trials. For counts or measurements, "
        "choose another family.",
    )
    if family == "binomial":
        if not weighted:
            reason = "A proportion needs its trials: give them as weights, or use cbind(s, n - s)."
            table.refuse((y > 0) & (y < 1), y, describe(outcome), reason)
        weights = _whole(weights, "The weight", "As trials, weights must be whole.", evaluator)
        successes = y * weights
        # A proportion saved to three decimals still identifies its count.
        off = np.abs(successes - np.rint(successes)) > 5.0001e-4 * weights
        reason = "Successes must be whole: are the weights the trials? Else use quasibinomial."
        table.refuse(off, successes, f"{describe(outcome)} times its weight", reason)
        y = np.rint(successes) / weights
    return Response(y.copy(), weights, weights.copy())


def _merge_yes_no(found: Categories) -> Categories:
    """`Yes` beside `yes` leaves no doubt in a yes-or-no outcome."""
    lowered = [label.lower() for label in found.labels]
    if len(lowered) > 2 and set(lowered) <= _YES | _NO:
        return code_text(found.codes, ["yes" if word in _YES else "no" for word in lowered], None)
    return found


def _binary(
    outcome: Expression, evaluator: Evaluator, found: Categories, weights: np.ndarray, event: Any
) -> Response:
    labels = found.labels
    if len(labels) == 1:
        raise _constant(outcome, labels[0])
    if len(labels) > 2:
        if outcome.kind == "name":
            evaluator.table.check_spelling(outcome.value)
        rarest, *_, second, first = np.argsort(np.bincount(found.codes), kind="stable")
        reason = (
            f"A binomial response has two values, here {labels[first]!r} and {labels[second]!r}, "
            f'but this has {len(labels)}. For one against the rest, write I({outcome.text} == "'
            f'{labels[first]}").'
        )
        evaluator.table.refuse(found.codes == rarest, found, describe(outcome), reason)
    lowered = [label.lower() for label in labels]
    if event is not None:
        chosen = int(found.positions_of([event])[0])
        if chosen < 0 and label_of(event).lower() not in lowered:
            raise unknown_name("event", event, labels)
        chosen = chosen if chosen >= 0 else lowered.index(label_of(event).lower())
    elif found.levels.dtype.kind in "iuf" and not found.renamed:
        chosen = int(found.levels.argmax())
    else:
        chosen = 0 if lowered[0] in {"yes", "true"} or lowered == ["y", "n"] else 1
    y = (found.codes == chosen).astype(float)
    return Response(y, weights, np.ones(len(y)), labels[chosen])
