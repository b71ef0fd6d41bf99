"""Checks on the numbers that a simulation is given."""

from numbers import Real
from typing import Any

import numpy as np

from mixedbook.errors import InputError


def whole_number(name: str, value: Any, least: int, most: float = np.inf) -> int:
    """1e4 is one, as are the values of `np.linspace(10, 20, 3)`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not least <= value <= most or value % 1 != 0:
        end = "up" if most == np.inf else f"to {most:,}"
        raise InputError(f"{name} must be a whole number from {least} {end}, not {value!r}.")
    return int(value)


def whole_numbers(name: str, values: Any, least: int) -> list[int]:
    if not (listed := np.ravel(values).tolist()):
        raise InputError(f"{name} is empty.")
    return sorted({whole_number(f"Each of {name}", value, least) for value in listed})


def finite_numbers(subject: str, values: Any) -> np.ndarray:
    try:
        numbers = np.atleast_1d(np.asarray(values, float))
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim > 1 or not len(numbers) or not np.isfinite(numbers).all():
        raise InputError(f"{subject} must be finite numbers, not {values!r}.")
    return numbers


def positive_number(subject: str, value: Any) -> float:
    numbers = finite_numbers(subject, value)
    if len(numbers) > 1 or numbers[0] <= 0:
        raise InputError(f"{subject} must be a positive number, not {value!r}.")
    return float(numbers[0])


def check_probability(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}.")
