"""Quadrature over the first factor, and the Laplace approximation over the others.

With the first factor integrated out, the log-likelihood of the other effects has gradient Z'E[s]
and curvature Z'(E[W] - Cov[s])Z, where s holds the rows' scores and the expectations are over
each group's nodes. The covariance touches exactly the entries that eliminating the group would,
so the pattern of the whole system serves; the first factor's own columns stay the identity.
"""

from collections.abc import Callable

import numpy as np

from mixedbook.fitting.cholesky import Cholesky, find_entry
from mixedbook.fitting.compiled import COUNT, indices, inline, kernel, reads, writes
from mixedbook.fitting.laplace import RowGradient
from mixedbook.fitting.quadrature import GroupIntegrals, Run
from mixedbook.fitting.system import System


class OuterModes:
    """The penalised log-likelihood at the other factors' effects `x`."""

    lost: np.ndarray

    def __init__(
        self,
        system: System,
        z: np.ndarray,
        fixed: np.ndarray,
        integrate_first: Callable[[np.ndarray], GroupIntegrals],
        x: np.ndarray,
    ) -> None:
        """The first factor's entries of `z` and `x` are zero."""
        self.system, self.z, self.x = system, z, x
        self.integrals = integrate_first(fixed + system.to_rows(z, x[:, None])[:, 0])
        self.score, self.weight = np.empty_like(fixed), np.empty_like(fixed)
        self._covariances = np.zeros((len(x), system.pattern.size))
        for run in self.integrals.runs():
            share = run.by_row(run.posterior)
            self.score[:, run.rows] = (share * run.density.score()).sum(axis=1)
            self.weight[:, run.rows] = (share * run.density.weight()).sum(axis=1)
            _subtract_products(*self._cliques(run), self._spread(run)[1], self._covariances)
        self.value = self.integrals.logs.sum(axis=1) - np.vecdot(x, x) / 2

    def newton_step(self) -> np.ndarray:
        system = self.system
        self._covariances += system.assemble(self.z, self.weight)
        self.factor = Cholesky(system.pattern, self._covariances)
        self.slope = system.to_effects(self.z, self.score[:, None]) - self.x[:, None]
        return self.factor.solve(self.slope.copy())[:, 0]

    def _spread(self, run: Run) -> tuple[np.ndarray, np.ndarray]:
        """√posterior by row, and that times the scores' deviations from their means."""
        root = run.by_row(np.sqrt(run.posterior))
        return root, root * (run.density.score() - self.score[:, None, run.rows])

    def _cliques(self, run: Run) -> tuple:
        """Where the run's groups meet the other effects: in the last column of each."""
        pattern, first, width = self.system.pattern, self.integrals.width, self.z.shape[1]
        last_columns = np.arange(run.levels.start, run.levels.stop) * first + first - 1
        stop = sum(range(width - first + 1, width + 1))
        links = pattern.positions[stop - (width - first) : stop, run.rows].copy()
        z = self.z[:, first:, run.rows].copy()
        layout = (pattern.start, pattern.rows, pattern.head)
        return *layout, last_columns.astype(np.uint32), run.bounds, links, z

    def laplace(self) -> tuple[np.ndarray, RowGradient]:
        system, integrals, first = self.system, self.integrals, self.integrals.width
        by_z = system.times_rows(self.factor.inverse, self.z)
        leverage = np.einsum("ran,ran->rn", by_z, self.z)
        by_z *= -self.weight[:, None]

        def of_determinant(run: Run) -> tuple[np.ndarray, ...]:
            root, spread = self._spread(run)
            solved = np.empty((len(spread), by_z.shape[1] - first, *spread.shape[1:]))
            _multiply_cliques(*self._cliques(run), spread, self.factor.inverse, solved)
            by_z[:, first:, run.rows] += np.einsum("rkn,rakn->ran", spread, solved)
            solved_rows = np.einsum("ran,rakn->rkn", self.z[:, first:, run.rows], solved)
            by_weight = -(root**2) * leverage[:, None, run.rows] / 2
            traces = run.by_group(spread * solved_rows / 2 + by_weight * run.density.weight())
            traces -= run.posterior * traces.sum(axis=1, keepdims=True)
            return run.by_row(traces), root * solved_rows, by_weight

        determinant = integrals.pull_back(of_determinant)
        adjoint = self.factor.solve(
            system.to_effects(self.z, determinant.eta[:, None]) + self.slope
        )
        by_score = system.to_rows(self.z, adjoint)

        def of_mode(run: Run) -> tuple[np.ndarray, ...]:
            root, spread = self._spread(run)
            weighted = root * by_score[:, :, run.rows]
            return run.by_row(run.by_group(weighted * spread)), root * weighted

        gradient = RowGradient(np.zeros_like(leverage), by_z, 0.0)
        for part in (determinant, integrals.pull_back(of_mode), integrals.gradient()):
            gradient.add(part)
        system.add_products(by_z, self.score[:, None], adjoint)
        system.add_products(by_z, gradient.eta[:, None], self.x[:, None])
        unfinished = (adjoint * self.slope)[:, 0]
        return self.value + (unfinished - self.factor.log_diagonal).sum(axis=1), gradient


@inline
def _project(
    below: int, size: int, first: int, last: int, links: np.ndarray, z: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Z'r within one group for each node's r: (the effects that it touches, nodes)."""
    projected = np.zeros((size, len(rows)))
    for a in range(len(links)):
        for i in range(first, last):
            slot = links[a, i] - below
            for k in range(len(rows)):
                projected[slot, k] += z[a, i] * rows[k, i]
    return projected


_CLIQUES = (indices(1), indices(1), COUNT, indices(1), indices(1), indices(2), reads(3), reads(3))


@kernel(*_CLIQUES, writes(2))
def _subtract_products(
    start: np.ndarray,
    rows: np.ndarray,
    head: int,
    columns: np.ndarray,
    bounds: np.ndarray,
    links: np.ndarray,
    z: np.ndarray,
    spread: np.ndarray,
    values: np.ndarray,
) -> None:
    for r in range(len(z)):
        for j in range(len(columns)):
            below = start[columns[j]] + np.int64(1)
            size = start[columns[j] + 1] - below
            vectors = _project(below, size, bounds[j], bounds[j + 1], links, z[r], spread[r])
            for a in range(size):
                column = rows[below + a]
                position = start[column]
                for b in range(a, size):
                    position = find_entry(start, rows, head, column, rows[below + b], position)
                    total = 0.0
                    for k in range(vectors.shape[1]):
                        total += vectors[a, k] * vectors[b, k]
                    values[r, position] -= total


@kernel(*_CLIQUES, reads(2), writes(4))
def _multiply_cliques(
    start: np.ndarray,
    rows: np.ndarray,
    head: int,
    columns: np.ndarray,
    bounds: np.ndarray,
    links: np.ndarray,
    z: np.ndarray,
    spread: np.ndarray,
    matrix: np.ndarray,
    out: np.ndarray,
) -> None:
    for r in range(len(z)):
        for j in range(len(columns)):
            below = start[columns[j]] + np.int64(1)
            size = start[columns[j] + 1] - below
            vectors = _project(below, size, bounds[j], bounds[j + 1], links, z[r], spread[r])
            products = np.zeros(vectors.shape)
            for a in range(size):
                column = rows[below + a]
                position = start[column]
                for b in range(a, size):
                    position = find_entry(start, rows, head, column, rows[below + b], position)
                    entry = matrix[r, position] * (0.5 if a == b else 1.0)
                    for k in range(vectors.shape[1]):
                        products[a, k] += entry * vectors[b, k]
                        products[b, k] += entry * vectors[a, k]
            for a in range(len(links)):
                for i in range(bounds[j], bounds[j + 1]):
                    for k in range(vectors.shape[1]):
                        out[r, a, k, i] = products[links[a, i] - below, k]
