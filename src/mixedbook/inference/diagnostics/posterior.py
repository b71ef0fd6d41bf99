"""The distribution of the random effects given the responses, with the parameters as estimated."""

from functools import cached_property

import numpy as np

from mixedbook.fitting.cholesky import Cholesky
from mixedbook.fitting.problem import Problem
from mixedbook.fitting.response import Response
from mixedbook.fitting.solution import MixedSolution
from mixedbook.fitting.system import System

_SWEEPS = 4
_WIDER = 1.25  # than Laplace's normal, so that proposals reach the heavier tail


def score(response: Response, eta: np.ndarray) -> np.ndarray:
    """The slope of each row's log-likelihood in its linear predictor."""
    if response.family.name == "gaussian":
        return response.expected_weight(eta) * (response.y - eta)
    return response.at(eta).score()


class Posterior:
    """Effects are in standard normal units, and are counted from their modes."""

    def __init__(
        self, solution: MixedSolution, problem: Problem, response: Response, mode: np.ndarray
    ) -> None:
        self.solution, self.response, self.mode = solution, response, mode[None]
        self.order = list(solution.covariance.order)
        groupings = [problem.groupings[k] for k in self.order]
        self.system = System(groupings)
        self.z = solution.root[:1] @ np.concatenate([grouping.columns for grouping in groupings])
        self.weight = response.expected_weight(self.mode)
        self.precision = self.system.assemble(self.z, self.weight)

    @cached_property
    def factor(self) -> Cholesky:
        return Cholesky(self.system.pattern, self.precision.copy())

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """Linear predictors (count, n), and each factor's effects (count, levels, terms).

        Laplace's normal distribution is exact for a Gaussian response. For others it is the start
        of a short Metropolis chain, which supplies the skew that small groups have.
        """
        system, solution = self.system, self.solution
        steps = self.factor.backward(rng.standard_normal((1, count, system.size)))[0]
        eta = self.mode + system.to_rows(self.z, steps[None])[0]
        if self.response.family.name != "gaussian":
            self._correct(rng, steps, eta)
        moved = system.by_level(system.transform(solution.root[:1], steps))
        return eta, [modes + moved[self.order.index(k)] for k, modes in enumerate(solution.modes)]

    def _correct(self, rng: np.random.Generator, steps: np.ndarray, eta: np.ndarray) -> None:
        """In place, a factor at a time: given the other factors, its groups are independent."""
        system = self.system
        modes = system.to_effects(self.z, score(self.response, self.mode)[None])[0]
        roots = [np.linalg.cholesky(block[0]) for block in system.diagonal_blocks(self.precision)]
        spreads = [_WIDER * np.linalg.inv(root) for root in roots]
        loglik = self.response.at(eta).loglik()
        for k in list(range(len(roots))) * _SWEEPS:
            grouping, part = system.groupings[k], system.effects[k]
            current, mode = system.by_level(steps)[k], system.by_level(modes)[k]
            pulls = system.to_effects(self.z, (self.weight * (eta - self.mode))[None])[0] + steps
            # How far each group stands from the centre of its normal approximation, in its SDs.
            before = _times(spreads[k], system.by_level(pulls)[k]) / _WIDER**2
            after = rng.standard_normal(current.shape)
            move = _times(spreads[k].mT, after - before)
            moves = np.zeros(steps.shape)
            moves[:, part] = move.reshape(len(steps), -1)
            proposed = eta + system.to_rows(self.z, moves[None])[0]
            trial = self.response.at(proposed).loglik()
            gain = np.array(
                [np.bincount(grouping.codes, row, grouping.n_levels) for row in trial - loglik]
            )
            prior = (mode + current) ** 2 - (mode + current + move) ** 2
            gain += (prior + after**2 - before**2).sum(axis=2) / 2
            accepted = gain > -rng.exponential(size=gain.shape)
            current += move * accepted[..., None]
            rows = accepted[:, grouping.codes]
            np.copyto(eta, proposed, where=rows)
            np.copyto(loglik, trial, where=rows)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("jab,rjb->rja", matrices, vectors)
