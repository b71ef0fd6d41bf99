"""The functions and operators that a formula may use. No others exist for it."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from mixedbook.errors import InputError, unknown_name
from mixedbook.formula.factors import CODING_CALLS, ON_CATEGORIES
from mixedbook.formula.syntax import Expression
from mixedbook.formula.transforms import FITTED


def _unary(name: str, x: Any) -> Any:
    return getattr(np, name)(x)  # called directly, a ufunc would write into a second argument


def _round(x: Any, digits: Any = 0) -> Any:
    """Python rounds the stored value of 7.35 down, as R does; NumPy scales it first and goes up."""
    return np.vectorize(round, otypes=[float])(x, int(digits)) if digits else np.rint(x)


def _logit(x: Any) -> Any:
    return np.log(x / (1 - x))


# Each takes numbers for every argument.
ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **{
        name: partial(_unary, name)
        for name in (
            *("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor"),
            *("trunc", "sin", "cos", "tan", "tanh", "asin", "acos", "atan", "asinh", "atanh"),
        )
    },
    "ceiling": partial(_unary, "ceil"),
    "ceil": partial(_unary, "ceil"),
    "square": partial(_unary, "square"),
    "power": lambda x, exponent: np.power(x, exponent),
    "log": lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base),
    "round": _round,
    "logit": _logit,
    "qlogis": _logit,
    "pmin": lambda x, *others: reduce(np.minimum, others, x),
    "pmax": lambda x, *others: reduce(np.maximum, others, x),
}
COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
OPERATORS = COMPARISONS | {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
    "&": np.logical_and,
    "|": np.logical_or,
}
_SPECIAL = ("I", "c", "cut", "ifelse", "dummy", "as.numeric", "as.integer")
FUNCTIONS = (*ON_NUMBERS, *FITTED, *ON_CATEGORIES, *CODING_CALLS, *_SPECIAL)
_ADVICE = {
    **{
        name: f"There is no {name}(). For a smooth curve, write ns(x, 3) or bs(x, 5)."
        for name in ("s", "te", "cr", "cc", "rcs", "lo", "pspline")
    },
    "is.na": "Rows with a missing value are dropped, so make is.na() a column of the data first.",
    "Error": "Write Error(subject) as a random term: (1 | subject).",
    "cbind": "cbind(successes, failures) can only be the whole response.",
    "offset": "offset() must be a term of its own, as in y ~ x + offset(log(t)).",
}


def check_functions(expression: Expression) -> None:
    for node in expression.walk():
        if node.kind == "call" and node.value not in FUNCTIONS:
            if node.value in _ADVICE:
                raise InputError(_ADVICE[node.value])
            raise unknown_name("function", node.value, FUNCTIONS)
        if node.kind == "chain" and (odd := {"~", "||"}.intersection(node.tags)):
            raise InputError(f"{odd.pop()!r} cannot be used inside {expression.text}.")
