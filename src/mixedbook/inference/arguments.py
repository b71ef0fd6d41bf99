"""Checks on the fits and options that inference starts from."""

from collections.abc import Iterable, Sequence
from typing import Any

from mixedbook.errors import InputError, unknown_name
from mixedbook.models import Fit


def check_fit(fit: Any, name: str = "The model", *, converged: bool = True) -> None:
    if not isinstance(fit, Fit):
        raise InputError(f"Expected a fit from lmer, glmer or glm, not {type(fit).__name__}.")
    if converged and not fit.converged:
        raise InputError(
            f"{name} did not converge, so nothing can be inferred from it. Try fewer random terms."
        )


def checked_names(names: Sequence[str], count: int) -> list[str]:
    labels = [str(name) for name in as_names(names)]
    if not len(set(labels)) == len(labels) == count:
        raise InputError(f"names must be {count} different names, one for each model.")
    return labels


def as_names(names: Any) -> list[Any]:
    """One name, several, or None."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [] if names is None else [names]
    return list(names)


def check_choice(option: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise unknown_name(option, value, choices)
