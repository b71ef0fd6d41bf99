"""A fitted generalised linear mixed model."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from mixedbook.fitting.between_within import between_within_df
from mixedbook.fitting.families import Family
from mixedbook.fitting.generalised import GeneralisedLikelihood, GeneralisedModel
from mixedbook.fitting.integration import Rule
from mixedbook.fitting.laplace import find_modes
from mixedbook.fitting.nodes import fit_automatically, fit_with_nodes
from mixedbook.fitting.problem import Problem
from mixedbook.fitting.scaling import inverse
from mixedbook.fitting.solution import (
    Conditional,
    MixedSolution,
    along_axes,
    determined_inverse,
    hessian_from,
    nudge,
)

_STEP = 2e-5


class GeneralisedSolution(MixedSolution):
    def __init__(self, problem: Problem, family: Family, nodes: int | Rule | None) -> None:
        self.problem = problem
        self.model = model = GeneralisedModel(problem, family)
        self.covariance, self.separated = model.covariance, model.separated
        self.dense_effects = max(slab.system.pattern.tail for slab in model.slabs)
        self.whitener = model.whitener * model.unit[:, None, None]
        optimum = fit_automatically(model) if nodes is None else fit_with_nodes(model, nodes)
        self.point, self.rules = optimum.point, optimum.rules
        self.integration_error, self.llf = optimum.integration_error, -optimum.point.value
        assert self.point.modes is not None
        self.converged, self.spherical_modes = optimum.converged, self.point.modes
        self._summarise(self.point.x, model.theta, model.unit[:, None])

    def describe(self, x: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray | None]:
        model, alpha = self.model, self.model.alpha(x)
        beta = (x[:, None, : model.p] @ self.whitener)[:, 0]
        root = self.covariance.root(x[:, model.theta] * model.unit[:, None])
        covariances = self.covariance.in_user_units(root)
        return beta, covariances, None if alpha is None else alpha[:, 0]

    def _conditional(self) -> Iterator[Conditional]:
        model, x = self.model, self.parameters
        for slab, effects in zip(model.slabs, model.effects, strict=True):
            guess = self.spherical_modes[:, effects].copy()
            found = find_modes(slab.system, *model.unpack(slab, x, np.arange(len(x))), guess)
            yield Conditional(slab.system, slab.levels, found.x, found.factor)

    def _hessian(self) -> np.ndarray:
        model, x, p = self.model, self.parameters, self.model.p
        rough_se = np.nan_to_num(self.point.curvature.diagonal(0, 1, 2)).clip(1e-2, 1e4) ** -0.5
        steps = along_axes(_STEP * np.maximum(abs(x), rough_se))
        # With large counts, contrasts within groups are known a million times better than those
        # between them. Stepping along principal axes keeps the errors of one out of the other.
        values, axes = np.linalg.eigh(np.nan_to_num(self.point.curvature[:, :p, :p]))
        steps[:, :p, :p] = _STEP * axes.mT / np.sqrt(values.clip(1e-8, 1))[..., None]
        gradients = np.empty((*x.shape, x.shape[1]))
        for rule in set(self.rules):
            members = np.flatnonzero([other == rule for other in self.rules])
            slope = partial(
                _slope, GeneralisedLikelihood(model, rule), members, self.spherical_modes[members]
            )
            gradients[members] = nudge(x[members], steps[members], slope)[0]
        return hessian_from(gradients, self.point, steps)

    def _whitened_cov(self) -> np.ndarray:
        hessian, p = self.hessian, self.model.p
        cross = hessian[:, :p, p:]
        information = hessian[:, :p, :p] - cross @ determined_inverse(hessian[:, p:, p:]) @ cross.mT
        return inverse(information)

    @cached_property
    def _column_df(self) -> np.ndarray:
        return between_within_df(self.problem)

    def df(self, contrasts: np.ndarray) -> np.ndarray:
        """The smallest between-within df among the coefficients that a contrast involves."""
        sizes = abs(contrasts) / np.linalg.norm(self.problem.X[0], axis=1)
        involved = sizes > 1e-10 * sizes.max(axis=1, keepdims=True, initial=0)
        df = np.where(involved, self._column_df, np.inf).min(axis=1, initial=np.inf)
        return np.tile(df, (len(self.beta), 1))


def _slope(
    likelihood: GeneralisedLikelihood, members: np.ndarray, guess: np.ndarray, x: np.ndarray
) -> tuple:
    return (likelihood.evaluate(x, members, guess).gradient,)
