"""A model's parameters by name, as readers think of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mixedbook.errors import InputError, unknown_name
from mixedbook.inference.arguments import as_names
from mixedbook.models import Fit

_KINDS = {"fixed": {"coefficient"}, "variance": {"sd", "correlation", "sigma", "shape"}}


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str  # coefficient, sd, correlation, sigma or shape
    at: tuple[int, ...] = ()  # among the fitted columns, or the factor's terms; () if separated
    factor: int = -1

    def value(
        self, beta: np.ndarray, covariances: list[np.ndarray], alpha: np.ndarray | None
    ) -> np.ndarray:
        """In each replicate. A correlation beside a zero variance is NaN."""
        if self.kind == "coefficient":
            return beta[:, self.at[0]] if self.at else np.full(len(beta), np.nan)
        if self.kind in {"sigma", "shape"}:
            assert alpha is not None
            return np.sqrt(alpha) if self.kind == "sigma" else 1 / alpha
        covariance, a, b = covariances[self.factor], self.at[0], self.at[-1]
        if self.kind == "sd":
            return np.sqrt(covariance[:, a, a])
        scale = np.sqrt(covariance[:, a, a] * covariance[:, b, b])
        return np.clip(covariance[:, a, b] / np.where(scale > 0, scale, np.nan), -1, 1)


def parameters_of(fit: Fit, wanted: str | Sequence[str] | None = None) -> list[Parameter]:
    """All, or those named; "fixed" and "variance" stand for whole kinds."""
    every = _all_parameters(fit)
    if wanted is None:
        return every
    by_name, chosen = {parameter.name: parameter for parameter in every}, []
    for name in as_names(wanted):
        if name in by_name:
            chosen.append(by_name[name])
        elif name in _KINDS:
            chosen += [parameter for parameter in every if parameter.kind in _KINDS[name]]
        elif name in fit.aliased:
            raise InputError(f"{name!r} is aliased with earlier columns, so it has no estimate.")
        else:
            raise unknown_name("parameter", name, [*by_name, *_KINDS])
    return list(dict.fromkeys(chosen))


def _all_parameters(fit: Fit) -> list[Parameter]:
    position, unbounded = np.cumsum(fit.columns.fitted) - 1, fit.columns.unbounded
    fixed = [
        Parameter(name, "coefficient", () if unbounded[k] else (int(position[k]),))
        for k, name in enumerate(fit.design.names)
        if not fit.columns.aliased[k]
    ]
    others = []
    for k, factor in enumerate(fit.design.factors):
        terms, group = factor.names, factor.name
        block = np.repeat(np.arange(len(factor.blocks)), factor.blocks)
        others += [
            Parameter(f"sd({term} | {group})", "sd", (a,), k) for a, term in enumerate(terms)
        ]
        others += [
            Parameter(f"cor({terms[a]}, {terms[b]} | {group})", "correlation", (a, b), k)
            for a, b in combinations(range(len(terms)), 2)
            if block[a] == block[b]
        ]
    if fit.family == "gaussian":
        others.append(Parameter("sd(Residual)", "sigma"))
    elif fit.distribution.has_shape:
        others.append(Parameter("shape", "shape"))
    taken = set(fit.design.names)  # a column may be called shape
    return fixed + [replace(p, name=f"({p.name})") if p.name in taken else p for p in others]
