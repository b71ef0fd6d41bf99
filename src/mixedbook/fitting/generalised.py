"""The marginal likelihood of a GLMM as a function of (β, θ, φ), where the dispersion is φ²."""

from dataclasses import dataclass

import numpy as np

from mixedbook.fitting.covariance import Covariance
from mixedbook.fitting.families import Family
from mixedbook.fitting.integration import Hierarchy, Integral, Rule
from mixedbook.fitting.laplace import Modes, find_modes, laplace
from mixedbook.fitting.optimise import Point
from mixedbook.fitting.problem import Problem, select
from mixedbook.fitting.regression import moment_dispersion, predictor, regress
from mixedbook.fitting.response import Response
from mixedbook.fitting.scaling import multiply, whitener
from mixedbook.fitting.separation import separated
from mixedbook.fitting.system import System

SMALLEST_DISPERSION = 1e-10  # a negative binomial is then a Poisson


class GeneralisedModel:
    """The data, sorted by the first factor and whitened."""

    def __init__(self, problem: Problem, family: Family) -> None:
        self.covariance = Covariance(problem.groupings)
        codes = problem.groupings[self.covariance.order[0]].codes
        if (codes[1:] < codes[:-1]).any():
            problem = problem.take(np.argsort(codes, kind="stable"))
        self.family, self.weights, self.trials = family, problem.weights, problem.trials
        self.y, self.offset = problem.y, problem.offset
        self.constant = np.zeros(len(self.y))

        # Only with the inverse link does the predictor carry the response's units.
        self.unit = np.ones(len(self.y))
        if family.link.name == "inverse":
            self.unit /= self.y.mean(axis=1)
            self.y = self.y * self.unit[:, None]
            self.offset = None if self.offset is None else self.offset / self.unit[:, None]
            count = self.y.shape[1] if self.weights is None else self.weights.sum()
            self.constant += count * np.log(self.unit)
        if not family.has_shape:
            self.constant += Response(family, self.y, self.weights, None).constant(self.trials)

        self.whitener = whitener(problem.X)
        self.X = multiply(self.whitener, problem.X)
        self.p = self.X.shape[1]
        self.theta = slice(self.p, self.p + self.covariance.size)
        self.system = System(self.covariance.whiten(problem.groupings))
        self.hierarchy = Hierarchy(self.system)
        self.z = np.concatenate([grouping.columns for grouping in self.system.groupings])[None]
        self.start, self.separated = self._first_guess(problem)
        self.start[self.separated, : self.p] = np.nan  # there is no optimum to look for

    def _first_guess(self, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
        """The fit without random effects, and moderate variances."""
        alpha = np.ones((len(self.y), 1)) if self.family.has_shape else None
        plain = regress(self.X, self.offset, Response(self.family, self.y, self.weights, alpha))
        theta = np.tile(self.covariance.identity, (len(self.y), 1))
        if alpha is None:
            return np.hstack([plain.x, 0.7 * theta]), separated(plain, problem)
        spread = np.sqrt(moment_dispersion(self.family, self.y, plain.eta) / 2)
        return np.hstack([plain.x, np.minimum(spread, 0.7) * theta, spread]), separated(
            plain, problem
        )

    def alpha(self, x: np.ndarray) -> np.ndarray | None:
        return x[:, -1:] ** 2 + SMALLEST_DISPERSION if self.family.has_shape else None

    def unpack(self, x: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray, Response]:
        """ZΛ, the fixed part of the predictor, and the response."""
        z = multiply(self.covariance.root(x[:, self.theta]), self.z)
        offset = None if self.offset is None else select(self.offset, members)
        fixed = predictor(select(self.X, members), offset, x[:, : self.p])
        return z, fixed, Response(self.family, select(self.y, members), self.weights, self.alpha(x))

    def information(self, modes: Modes, root: np.ndarray, X: np.ndarray) -> np.ndarray:
        """The average information of β and θ in the linear model that touches at the modes."""
        system = self.system
        pull = system.to_effects(self.z, modes.score[:, None])
        tangents = system.to_rows(self.z, system.transform(self.covariance.tangents(root), pull))
        X = np.broadcast_to(X, (len(root), *X.shape[1:]))
        directions = np.concatenate([X, tangents / np.sqrt(2)], axis=1)
        weighted = directions * modes.weight[:, None]
        absorbed = modes.factor.forward(system.to_effects(modes.z, weighted))
        return weighted @ directions.mT - absorbed @ absorbed.mT


@dataclass(frozen=True)
class GeneralisedLikelihood:
    model: GeneralisedModel
    rule: Rule

    @property
    def covariance(self) -> Covariance:
        return self.model.covariance

    @property
    def theta(self) -> slice:
        return self.model.theta

    @property
    def ceiling(self) -> np.ndarray:
        """With such an SD on the link scale, every group's outcome is certain."""
        ceiling = np.full(self.model.start.shape[1], np.inf)
        ceiling[self.theta] = (1000 if self.rule.first == 1 else 100) * self.covariance.overlap
        return ceiling

    @property
    def noise(self) -> float:
        """Between factors, quadrature gives the gradient only as accurately as the value."""
        if self.rule.first > 1 and len(self.model.system.groupings) > 1:
            return 1.0
        return 0.1 if self._on_grid else 1e-4

    @property
    def _on_grid(self) -> bool:
        return self.rule.first > 1 and self.covariance.size > self.covariance.width

    def __call__(
        self, x: np.ndarray, members: np.ndarray, curvature: bool = False, near: Point | None = None
    ) -> Point:
        x = x.copy()
        # A grid of nodes is not quite symmetric, so reflecting at zero would leave a kink there.
        lowest = -0.1 if self._on_grid else 0
        x[:, self.theta] = self.covariance.adjust(
            x[:, self.theta], lambda v: np.where(v < lowest, -v, v)
        )
        x[:, self.theta.stop :] = abs(x[:, self.theta.stop :])
        return self.evaluate(x, members, None if near is None else near.modes, curvature)

    def evaluate(
        self, x: np.ndarray, members: np.ndarray, guess: np.ndarray | None, curvature: bool = False
    ) -> Point:
        """At exactly x, which may give Λ negative eigenvalues. `guess` is of the modes."""
        model, theta = self.model, self.theta
        z, fixed, response = model.unpack(x, members)
        guess = np.zeros((len(x), model.system.size)) if guess is None else guess.copy()
        if self.rule.first == 1 or curvature:
            modes = find_modes(model.system, z, fixed, response, guess)
            guess = np.where(np.isfinite(modes.value)[:, None], modes.x, guess)
        if self.rule.first == 1:
            loglik, rows = laplace(modes)
        else:
            loglik, rows = Integral(model.hierarchy, self.rule, z, response, guess).evaluate(fixed)

        X, by_root = select(model.X, members), -(rows.z @ model.z.mT)
        gradient = [-(X @ rows.eta[..., None])[..., 0], self.covariance.gradient(by_root)]
        information = np.zeros((*x.shape, x.shape[1]))
        if curvature:
            root = self.covariance.root(x[:, theta])
            information[:, : theta.stop, : theta.stop] = model.information(modes, root, X)
            information[:, theta, theta] += self.covariance.bend(root, by_root)
        if model.family.has_shape:
            loglik += response.constant(model.trials)
            slope, information[:, -1, -1:] = response.by_root_dispersion(rows.alpha, x[:, -1:])
            gradient.append(slope)
        return Point(
            x, -(loglik + model.constant[members]), np.hstack(gradient), information, guess
        )
