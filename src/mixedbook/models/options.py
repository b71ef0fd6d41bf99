"""How a model is to be fitted, and the checks on options that users type."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from numbers import Integral
from typing import ParamSpec, TypeVar

import numpy as np

from mixedbook.errors import InputError, unknown_name
from mixedbook.fitting.families import get_family
from mixedbook.fitting.integration import Rule

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Method:
    family: str
    link: str | None = None
    reml: bool = False
    nagq: int | str | Rule = "auto"

    def check(self, mixed: bool) -> None:
        family, nagq = self.family, self.nagq
        # By spelling alone, the nearest name to glmmTMB's nbinom2 would be binomial.
        if str(family).lower().startswith(("nb", "neg")) and family != "negative_binomial":
            raise InputError(f"Unknown family {family!r}. Did you mean 'negative_binomial'?")
        if get_family(family, self.link).quasi and mixed:
            raise InputError(
                f"{family} has no likelihood to integrate. For extra variation use "
                "negative_binomial, or add a random intercept for each row."
            )
        if not isinstance(self.reml, bool | np.bool_):
            raise InputError(f"reml must be True or False, not {self.reml!r}.")
        if isinstance(nagq, str):
            if nagq != "auto":
                raise unknown_name("nagq", nagq, ["auto"])
        elif not isinstance(nagq, Rule) and (
            not isinstance(nagq, Integral) or isinstance(nagq, bool) or nagq < 1
        ):
            raise InputError(f"nagq must be 'auto' or a whole number from 1 up, not {nagq!r}.")


def checks_keywords(function: Callable[P, T]) -> Callable[P, T]:
    """Refuse a misspelt keyword, such as R's `REML`, with the nearest name."""
    parameters = signature(function).parameters.values()
    names = [p.name for p in parameters if p.kind != p.VAR_POSITIONAL and p.name != "self"]

    @wraps(function)
    def checked(*args: P.args, **keywords: P.kwargs) -> T:
        for name in keywords:
            if name not in names:
                raise unknown_name(f"option of {function.__name__}:", name, names)
        return function(*args, **keywords)

    return checked
