"""A fitted linear mixed model, with Satterthwaite's degrees of freedom."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from mixedbook.fitting.integration import Rule
from mixedbook.fitting.linear import LinearLikelihood, PenalisedFit
from mixedbook.fitting.optimise import Point
from mixedbook.fitting.problem import Problem
from mixedbook.fitting.search import Effort, search
from mixedbook.fitting.solution import (
    Conditional,
    MixedSolution,
    along_axes,
    determined_inverse,
    hessian_from,
    nudge,
)
from mixedbook.fitting.threads import quietly


class LinearSolution(MixedSolution):
    def __init__(self, problem: Problem, reml: bool) -> None:
        self.model = model = LinearLikelihood(problem, reml)
        self.covariance, self.whitener = model.covariance, model.whitener
        self.dense_effects = model.system.pattern.tail
        self.members = members = np.arange(len(problem.y))
        self.point = model(np.tile(self.covariance.identity, (len(members), 1)), members, True)
        self.converged = search(
            model, self.point, members, Effort.suiting(model.z.shape[2], model.system.size)
        )
        root, fit, model.latest = self.covariance.root(self.point.x), model.latest, None
        reusable = fit is not None and np.array_equal(fit.root, root)
        self.fit = fit = fit if fit and reusable else PenalisedFit(model, root, members)
        self.separated = np.zeros(len(members), bool)
        self.llf, self.rules = -self.point.value, [Rule()] * len(members)
        # β is counted in residual SDs and σ relative to its estimate, so both are free of units.
        self.sigma = sigma = np.sqrt(fit.variance)[:, None]
        parameters = np.hstack([fit.beta / sigma, self.point.x, np.ones_like(sigma)])
        self._summarise(parameters, slice(model.p, -1), sigma)

    def describe(self, x: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        model, sigma = self.model, self.sigma * x[:, -1:]
        beta = (model.origin + self.sigma * x[:, : model.p])[:, None] @ model.whitener
        root = self.covariance.root(sigma * x[:, model.p : -1])
        return beta[:, 0], self.covariance.in_user_units(root), sigma[:, 0] ** 2

    def surface(self, x: np.ndarray) -> Point:
        """The first replicate's negative log-likelihood (never REML) at each row of x."""
        model, unit, relative = self.model, self.sigma[0, 0], x[:, -1]
        sigma = unit * relative
        fit = PenalisedFit(model, self.covariance.root(x[:, model.p : -1]), np.zeros(len(x), int))
        residual = np.hstack([-unit * x[:, : model.p], np.ones((len(x), 1))])[:, None]
        residual /= sigma[:, None, None]
        slopes = (residual @ fit.triangle @ fit.triangle.mT)[:, 0]
        squares = ((residual @ fit.triangle) ** 2).sum(axis=(1, 2))
        value = fit.log_determinant + (model.n * np.log(2 * np.pi * sigma**2) + squares) / 2
        gradient = [
            -slopes[:, :-1] / relative[:, None],
            self.covariance.gradient(fit.by_root(residual, fit.pulls(residual))),
            ((model.n - squares) / relative)[:, None],
        ]
        unknown = np.zeros((*x.shape, x.shape[1]))
        return Point(x, value + model.constant, np.hstack(gradient), unknown)

    def _hessian(self) -> np.ndarray:
        x, steps = self.parameters[:1], along_axes(1e-6 * (0.1 + abs(self.parameters[:1])))
        gradients = nudge(x, steps, lambda moved: (self.surface(moved).gradient,))[0]
        return hessian_from(gradients, self.surface(x), steps)

    def _conditional(self) -> Iterator[Conditional]:
        fit = self.fit
        modes = fit.effects[:, -1] - (fit.beta[:, None] @ fit.effects[:, :-1])[:, 0]
        every = [slice(None)] * len(self.covariance.order)
        yield Conditional(self.model.system, every, modes / self.sigma, fit.factor)

    def _whitened_cov(self) -> np.ndarray:
        return self.fit.cov

    @cached_property
    def _sensitivity(self) -> tuple[np.ndarray, np.ndarray]:
        """How Cov(β) changes with θ when σ follows, and the covariance of θ."""

        def slopes(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            fit = PenalisedFit(self.model, self.covariance.root(theta), self.members)
            return fit.profiled(curvature=False)[1], fit.cov

        sizes = 1e-6 * (0.1 + abs(self.point.x))
        steps = along_axes(sizes)
        with quietly():
            gradients, covs = nudge(self.point.x, steps, slopes)
            changes = (covs - self.fit.cov[:, None]) / sizes[..., None, None]
            return changes, determined_inverse(hessian_from(gradients, self.point, steps))

    def df(self, contrasts: np.ndarray) -> np.ndarray:
        """2 / Var(log v) for the contrast's variance v. Given θ, log σ² has variance 2 / ν."""
        changes, theta_cov = self._sensitivity
        whitened, variance = contrasts @ self.whitener.mT, self.variance(contrasts)
        with quietly():
            slopes = np.vecdot(whitened[:, None] @ changes, whitened[:, None]) / variance[:, None]
        return 2 / ((slopes * (theta_cov @ slopes)).sum(axis=1) + 2 / self.model.df)
