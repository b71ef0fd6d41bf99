"""The errors and warnings that users meet."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The data, formula or an option cannot be used; the message names the cause."""


class ModelWarning(UserWarning):
    """Something about a fit changes how far its numbers can be trusted."""


def unknown_name(kind: str, name: object, valid: Iterable[object]) -> InputError:
    """The error for a misspelt name, with the nearest valid one."""
    names = {str(option).lower(): str(option) for option in valid}
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"Unknown {kind} {name!r}. Did you mean {names[nearest[0]]!r}?")
    listed = ", ".join(list(names.values())[:12]) + (", ..." if len(names) > 12 else "")
    return InputError(f"Unknown {kind} {name!r}. Choose from: {listed}.")
