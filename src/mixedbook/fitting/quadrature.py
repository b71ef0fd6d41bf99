"""Adaptive Gauss–Hermite quadrature over the effects of one factor, given all else.

Each group's nodes are vₖ = v̂ + L⁻ᵀxₖ, where v̂ is its mode and LL' the curvature there. Rows are
sorted by group and pass through in runs that fit the processor's cache.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product

import numpy as np
from scipy import special

from mixedbook.fitting.cholesky import Cholesky
from mixedbook.fitting.compiled import indices, kernel, reads, writes
from mixedbook.fitting.densities import Density
from mixedbook.fitting.laplace import Modes, RowGradient
from mixedbook.fitting.problem import ROWS_IN_CACHE, cuts_near
from mixedbook.fitting.system import System

_WORTH_KEEPING = 2_000_000  # rows times nodes


@cache
def product_rule(nodes: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows (1, xₖ), and log weights for integrating against dx / √(2π)."""
    x, weights = special.roots_hermitenorm(nodes)
    x, weights = x[weights > 0], weights[weights > 0]
    log_weights = np.log(weights / np.sqrt(2 * np.pi)) + x**2 / 2
    grid = np.array(list(product(range(len(x)), repeat=width)))
    return np.column_stack([np.ones(len(grid)), x[grid]]), log_weights[grid].sum(axis=1)


def node_frame(system: System, factor: Cholesky, modes: np.ndarray) -> np.ndarray:
    """(v̂, the columns of L⁻ᵀ) for the last factor's levels. Times a row of the rule: a node."""
    last = system.groupings[-1]
    frame = np.zeros((len(modes), 1 + last.width, system.size))
    system.by_level(frame[:, 1:])[-1][:] = np.eye(last.width)[:, None]
    factor.backward(frame)[:, 0] = modes
    return frame


@dataclass
class Run:
    """Some neighbouring groups, evaluated at every node: arrays are (replicates, nodes, ·)."""

    rows: slice
    levels: slice
    bounds: np.ndarray  # of each group's rows, within the run
    density: Density
    posterior: np.ndarray  # each node's share of each group's integral

    def by_group(self, rows: np.ndarray) -> np.ndarray:
        return _group_sums(self.bounds, rows)

    def by_row(self, groups: np.ndarray) -> np.ndarray:
        rows = np.empty((*groups.shape[:2], self.rows.stop - self.rows.start))
        _repeat(self.bounds, groups, rows)
        return rows


class GroupIntegrals:
    def __init__(self, modes: Modes, bounds: np.ndarray, nodes: int) -> None:
        """`bounds` holds where each level's rows begin, and the end of the last."""
        self.modes, self.bounds = modes, bounds
        self.system = system = modes.system
        self.width = modes.z.shape[1]
        self.rule, self.log_weights = product_rule(nodes, self.width)
        self.frame = node_frame(system, modes.factor, modes.x)
        self.predictors = system.to_rows(modes.z, self.frame)
        self.predictors[:, 0] = modes.eta
        self.log_volumes = -system.by_level(modes.factor.log_diagonal)[0].sum(axis=2)
        self.log_volumes[np.isnan(modes.value)] = np.nan
        # These two are filled by the first pass through `runs`.
        self.logs = np.empty_like(self.log_volumes)
        self._node_moments = np.empty_like(self.frame)
        self._kept = (
            list(self._evaluate()) if modes.eta.size * len(self.rule) < _WORTH_KEEPING else []
        )

    def runs(self) -> Iterable[Run]:
        return self._kept or self._evaluate()

    def _evaluate(self) -> Iterator[Run]:
        for first, last in pairwise(
            cuts_near(self.bounds, max(ROWS_IN_CACHE // len(self.rule), 64))
        ):
            rows = slice(int(self.bounds[first]), int(self.bounds[last]))
            levels, effects = slice(first, last), slice(first * self.width, last * self.width)
            bounds = self.bounds[first : last + 1] - self.bounds[first]
            density = self.modes.response.at(self.rule @ self.predictors[:, :, rows], rows)
            nodes = self.rule @ self.frame[:, :, effects]
            posterior = _group_sums(bounds, density.loglik())
            top = _add_priors(self.log_weights, nodes, posterior)
            total = np.exp(posterior, out=posterior).sum(axis=1)
            posterior /= total[:, None]
            self.logs[:, levels] = top + np.log(total) + self.log_volumes[:, levels]
            for term in range(self.width):
                nodes[:, :, term :: self.width] *= posterior
            self._node_moments[:, :, effects] = self.rule.T @ nodes
            yield Run(rows, levels, bounds, density, posterior)

    def pull_back(self, by_density: Callable[[Run], tuple[np.ndarray, ...]]) -> RowGradient:
        """From derivatives by each node's loglik (and score, and weight), with the nodes fixed."""
        return self._pull_back(by_density)[0]

    def _pull_back(
        self, by_density: Callable[[Run], tuple[np.ndarray, ...]]
    ) -> tuple[RowGradient, np.ndarray]:
        moments = np.empty_like(self.predictors)
        has_alpha = self.modes.response.alpha is not None
        by_alpha = np.zeros_like(self.modes.eta) if has_alpha else np.zeros(1)
        for run in self.runs():
            density, parts = run.density, by_density(run)
            by_eta = parts[0] * density.score()
            if len(parts) > 1:
                by_eta -= parts[1] * density.weight()
            if len(parts) > 2:
                by_eta += parts[2] * density.skew()
            moments[:, :, run.rows] = self.rule.T @ by_eta
            if has_alpha:
                for part, change in zip(parts, density.by_alpha(), strict=False):
                    by_alpha[:, run.rows] += (part * change).sum(axis=1)
        by_z = np.zeros_like(self.modes.z)
        self.system.add_products(by_z, moments, self.frame)
        return RowGradient(moments[:, 0].copy(), by_z, by_alpha if has_alpha else 0.0), moments

    def gradient(self) -> RowGradient:
        """Of the log integrals. Exact for any number of nodes: it lets v̂ and L move too."""
        system, width = self.system, self.width
        gradient, moments = self._pull_back(lambda run: (run.by_row(run.posterior),))
        by_frame = system.to_effects(self.modes.z, moments) - self._node_moments
        axes, by_axes = (system.by_level(part[:, 1:])[0] for part in (self.frame, by_frame))
        # Through the Cholesky factor. Where the rule is exact, `whitened` is zero.
        lower = np.einsum("ramc,rbmc->rabm", by_axes, axes)
        row, column = np.indices((width, width))
        whitened = lower[:, np.maximum(row, column), np.minimum(row, column)]
        whitened += np.eye(width)[..., None]
        matrix = np.einsum("ramc,rabm,rbme->rmce", axes, whitened, axes)
        packed = np.ascontiguousarray(matrix[:, :, row <= column]).reshape(len(matrix), -1)
        gradient.add(self.modes.indirect_gradient(packed, by_frame[:, :1]))
        self.logs += system.by_level(self.modes.unfinished)[0].sum(axis=2)
        return gradient


@kernel(indices(1), reads(3))
def _group_sums(bounds: np.ndarray, rows: np.ndarray) -> np.ndarray:
    sums = np.empty((rows.shape[0], rows.shape[1], len(bounds) - 1))
    for r in range(rows.shape[0]):
        for k in range(rows.shape[1]):
            source, target = rows[r, k], sums[r, k]
            for j in range(len(target)):
                total = 0.0
                for i in range(bounds[j], bounds[j + 1]):
                    total += source[i]
                target[j] = total
    return sums


@kernel(indices(1), reads(3), writes(3))
def _repeat(bounds: np.ndarray, groups: np.ndarray, rows: np.ndarray) -> None:
    level = np.empty(rows.shape[2], np.uint32)
    for j in range(groups.shape[2]):
        for i in range(bounds[j], bounds[j + 1]):
            level[i] = j
    for r in range(rows.shape[0]):
        for k in range(rows.shape[1]):
            source, target = groups[r, k], rows[r, k]
            for i in range(len(target)):
                target[i] = source[level[i]]


@kernel(reads(1), reads(3), writes(3))
def _add_priors(log_weights: np.ndarray, nodes: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """Add each node's weight and prior; then subtract, and return, each group's largest."""
    replicates, count, groups = logs.shape
    width = nodes.shape[2] // groups
    top = np.full((replicates, groups), -np.inf)
    for r in range(replicates):
        for k in range(count):
            for a in range(width):
                for j in range(groups):
                    logs[r, k, j] -= nodes[r, k, j * width + a] ** 2 / 2
            for j in range(groups):
                logs[r, k, j] += log_weights[k]
                top[r, j] = max(top[r, j], logs[r, k, j])
        for k in range(count):
            for j in range(groups):
                logs[r, k, j] -= top[r, j]
    return top
