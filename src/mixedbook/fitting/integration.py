"""Integrating a GLMM's random effects out by a given rule.

One factor gets adaptive quadrature. Nested factors get it level within level: each node of the
outermost factor conditions the same calculation on the others. Otherwise the factor with the
smallest groups gets quadrature and the rest get the Laplace approximation.
"""

from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mixedbook.fitting.hybrid import OuterModes
from mixedbook.fitting.laplace import MODE_PRECISION, RowGradient, find_modes
from mixedbook.fitting.optimise import climb
from mixedbook.fitting.problem import parents
from mixedbook.fitting.quadrature import GroupIntegrals, node_frame, product_rule
from mixedbook.fitting.response import Response
from mixedbook.fitting.system import System

_ROWS_TOGETHER = 10_000


class Rule(NamedTuple):
    """Nodes per effect for the first factor and for the others. One node is Laplace."""

    first: int = 1
    others: int = 1


class Hierarchy:
    """The systems of the first one, two, … factors, whose rows are sorted by the first."""

    def __init__(self, system: System) -> None:
        self.system, self.groupings = system, system.groupings

    @cached_property
    def systems(self) -> list[System]:
        return [System(self.groupings[:k]) for k in range(1, len(self.groupings))] + [self.system]

    @cached_property
    def bounds(self) -> np.ndarray:
        first = self.groupings[0]
        return np.searchsorted(first.codes, np.arange(first.n_levels + 1)).astype(np.uint32)

    @cached_property
    def parents(self) -> list[np.ndarray]:
        """For each nested factor but the last, the next one's level."""
        found = [parents(a.codes, a.n_levels, b.codes) for a, b in pairwise(self.groupings)]
        return [parent for parent in found if parent is not None]


class Integral:
    """One evaluation of the likelihood. `modes` is a starting guess, and is updated."""

    def __init__(
        self, hierarchy: Hierarchy, rule: Rule, z: np.ndarray, response: Response, modes: np.ndarray
    ) -> None:
        self.hierarchy, self.rule, self.z = hierarchy, rule, z
        self.response, self.modes = response, modes
        self.first = hierarchy.systems[0]
        self.first_z = np.ascontiguousarray(z[:, self.first.terms[0]])

    def evaluate(self, fixed: np.ndarray) -> tuple[np.ndarray, RowGradient]:
        depth = len(self.hierarchy.groupings) - 1
        if depth and self.rule.others == 1:
            return self._outer_modes(depth, fixed).laplace()
        logs, gradient = self._nested(depth, fixed)
        return logs.sum(axis=1), gradient

    def _integrate_first(self, fixed: np.ndarray) -> GroupIntegrals:
        start = self.modes[:, : self.first.size]
        modes = find_modes(self.first, self.first_z, fixed, self.response, start.copy())
        np.copyto(start, modes.x, where=np.isfinite(modes.value)[:, None])
        return GroupIntegrals(modes, self.hierarchy.bounds, self.rule.first)

    def _outer_modes(self, depth: int, fixed: np.ndarray) -> OuterModes:
        system, outer = self.hierarchy.systems[depth], slice(self.first.size, None)
        z, start = self.z[:, : len(system.columns)].copy(), self.modes[:, : system.size].copy()
        z[:, system.terms[0]] = start[:, system.effects[0]] = 0
        # The slope is itself a quadrature, so it need not quite agree with the value.
        evaluate = partial(OuterModes, system, z, fixed, self._integrate_first)
        modes = climb(evaluate, evaluate(start), MODE_PRECISION, noise=0.1)
        found = np.isfinite(modes.value)
        self.modes[found, self.first.size : system.size] = modes.x[found, outer]
        return modes

    def _nested(self, depth: int, fixed: np.ndarray) -> tuple[np.ndarray, RowGradient]:
        """The log integral of each level of the factor at `depth`, over it and all within it."""
        if depth == 0:
            integrals = self._integrate_first(fixed)
            gradient = integrals.gradient()
            return integrals.logs, gradient

        system, parent = self.hierarchy.systems[depth], self.hierarchy.parents[depth - 1]
        grouping, terms = system.groupings[-1], system.terms[-1]
        modes = self._outer_modes(depth, fixed)
        frame = system.by_level(node_frame(system, modes.factor, modes.x))[-1]
        volumes = -system.by_level(modes.factor.log_diagonal)[-1].sum(axis=2)
        volumes[np.isnan(modes.value)] = np.nan
        logs = np.full(volumes.shape, -np.inf)
        total = RowGradient(np.zeros_like(fixed), np.zeros_like(modes.z), 0.0)
        del modes
        nodes, log_weights = product_rule(self.rule.others, grouping.width)
        # As many nodes at a time as fit the cache, each as a replicate of its own.
        together = max(_ROWS_TOGETHER // fixed.shape[1], 1)
        for first in range(0, len(nodes), together):
            effects = np.einsum("kc,rcma->rkam", nodes[first : first + together], frame)
            by_row = effects.take(grouping.codes, axis=-1)
            shifted = fixed[:, None] + (self.z[:, None, terms] * by_row).sum(axis=2)
            inner, gradient = self._at_each(depth - 1, shifted)
            term = log_weights[first : first + together, None] - (effects**2).sum(axis=2) / 2
            np.add.at(term.T, parent, inner.T)
            before, logs = logs, np.logaddexp(logs, np.logaddexp.reduce(term, axis=1))
            # A running mean of the nodes' gradients, weighted by their shares of the integral.
            kept = np.exp(before - logs)[:, grouping.codes]
            share = np.exp(term - logs[:, None])[..., grouping.codes]
            by_z = np.concatenate([gradient.z, gradient.eta[:, :, None] * by_row], axis=2)
            total = RowGradient(
                kept * total.eta + (share * gradient.eta).sum(axis=1),
                kept[:, None] * total.z + (share[:, :, None] * by_z).sum(axis=1),
                kept * total.alpha + (share * gradient.alpha).sum(axis=1),
            )
        return logs + volumes, total

    def _at_each(self, depth: int, fixed: np.ndarray) -> tuple[np.ndarray, RowGradient]:
        """`_nested` for predictors of shape (replicates, nodes, n)."""
        count, n = fixed.shape[1:]
        z, modes = self.z.repeat(count, axis=0), self.modes.repeat(count, axis=0)
        copies = Integral(self.hierarchy, self.rule, z, self.response.repeated(count), modes)
        logs, gradient = copies._nested(depth, np.ascontiguousarray(fixed).reshape(-1, n))

        def split(array: Any) -> Any:
            return array.reshape(-1, count, *array.shape[1:]) if np.ndim(array) else array

        return split(logs), RowGradient(
            split(gradient.eta), split(gradient.z), split(gradient.alpha)
        )
