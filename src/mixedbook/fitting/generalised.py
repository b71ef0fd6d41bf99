"""The marginal likelihood of a GLMM as a function of (β, θ, φ), where the dispersion is φ²."""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from mixedbook.fitting.covariance import Covariance
from mixedbook.fitting.families import Family
from mixedbook.fitting.integration import Integral, Rule
from mixedbook.fitting.laplace import Modes, find_modes, laplace
from mixedbook.fitting.optimise import Point
from mixedbook.fitting.problem import Problem, select
from mixedbook.fitting.regression import moment_dispersion, predictor, regress
from mixedbook.fitting.response import Response
from mixedbook.fitting.scaling import multiply, whitener
from mixedbook.fitting.separation import separated
from mixedbook.fitting.slabs import Slab, cut_into_slabs, outermost_levels

SMALLEST_DISPERSION = 1e-10  # a negative binomial is then a Poisson


class GeneralisedModel:
    """The data, whitened and in slabs, and a start from the fit without random effects."""

    def __init__(self, problem: Problem, family: Family) -> None:
        self.family, (self.replicates, self.n) = family, problem.y.shape
        self.covariance = covariance = Covariance(problem.groupings)
        self.whitener, self.p = whitener(problem.X), problem.X.shape[1]
        self.theta = slice(self.p, self.p + covariance.size)
        groupings = tuple(covariance.whiten(problem.groupings))
        problem = replace(problem, X=multiply(self.whitener, problem.X), groupings=groupings)

        # Only with the inverse link does the predictor carry the response's units.
        self.unit, self.constant = np.ones(self.replicates), np.zeros(self.replicates)
        if family.link.name == "inverse":
            self.unit /= problem.y.mean(axis=1)
            offset = None if problem.offset is None else problem.offset / self.unit[:, None]
            problem = replace(problem, y=problem.y * self.unit[:, None], offset=offset)
            count = self.n if problem.weights is None else problem.weights.sum()
            self.constant += count * np.log(self.unit)
        if not family.has_shape:
            self.constant += Response(family, problem.y, problem.weights, None).constant(
                problem.trials
            )
        self.start, self.separated = self._first_guess(problem)

        outermost = outermost_levels(groupings)
        self.nested, self.slabs = outermost is not None, cut_into_slabs(problem, outermost)
        self.widths = [grouping.width for grouping in groupings]
        ends = list(accumulate((slab.system.size for slab in self.slabs), initial=0))
        self.n_effects, self.effects = ends[-1], [slice(*pair) for pair in pairwise(ends)]

    def _first_guess(self, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
        alpha = np.ones((self.replicates, 1)) if self.family.has_shape else None
        response = Response(self.family, problem.y, problem.weights, alpha)
        plain = regress(problem.X, problem.offset, response)
        theta = np.tile(self.covariance.identity, (self.replicates, 1))
        parts = [plain.x, 0.7 * theta]
        if alpha is not None:
            spread = np.sqrt(moment_dispersion(self.family, problem.y, plain.eta) / 2)
            parts[1:] = np.minimum(spread, 0.7) * theta, spread
        start, hopeless = np.hstack(parts), separated(plain, problem)
        start[hopeless, : self.p] = np.nan  # there is no optimum to look for
        return start, hopeless

    @property
    def largest_group(self) -> int:
        return max(int(np.diff(slab.hierarchy.bounds).max()) for slab in self.slabs)

    def alpha(self, x: np.ndarray) -> np.ndarray | None:
        return x[:, -1:] ** 2 + SMALLEST_DISPERSION if self.family.has_shape else None

    def unpack(
        self, slab: Slab, x: np.ndarray, members: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Response]:
        """ZΛ, the fixed part of the predictor, and the response."""
        data = slab.problem
        z = multiply(self.covariance.root(x[:, self.theta]), slab.z)
        offset = None if data.offset is None else select(data.offset, members)
        fixed = predictor(select(data.X, members), offset, x[:, : self.p])
        return z, fixed, Response(self.family, select(data.y, members), data.weights, self.alpha(x))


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
        if self.rule.first > 1 and len(self.model.widths) > 1:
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
        x[:, self.theta] = self.covariance.reflected(x[:, self.theta], -0.1 if self._on_grid else 0)
        x[:, self.theta.stop :] = abs(x[:, self.theta.stop :])
        return self.evaluate(x, members, None if near is None else near.modes, curvature)

    def evaluate(
        self, x: np.ndarray, members: np.ndarray, guess: np.ndarray | None, curvature: bool = False
    ) -> Point:
        """At exactly x, which may give Λ negative eigenvalues. `guess` is of the modes."""
        model, theta = self.model, self.theta
        modes = np.zeros((len(x), model.n_effects)) if guess is None else guess.copy()
        information = np.zeros((*x.shape, x.shape[1]))
        total = Point(x, -model.constant[members], np.zeros_like(x), information, modes)
        by_root = sum(
            self._add_slab(total, slab, members, modes[:, effects], curvature)
            for slab, effects in zip(model.slabs, model.effects, strict=True)
        )
        assert isinstance(by_root, np.ndarray)
        total.gradient[:, theta] = self.covariance.gradient(by_root)
        if curvature:
            information[:, theta, theta] += self.covariance.bend(
                self.covariance.root(x[:, theta]), by_root
            )
        return total

    def _add_slab(
        self, total: Point, slab: Slab, members: np.ndarray, guess: np.ndarray, curvature: bool
    ) -> np.ndarray:
        """Update `total` and the `guess` of the slab's modes, and return the derivative by Λ."""
        model, x, stop = self.model, total.x, self.theta.stop
        z, fixed, response = model.unpack(slab, x, members)
        if self.rule.first == 1 or curvature:
            modes = find_modes(slab.system, z, fixed, response, guess.copy())
            np.copyto(guess, modes.x, where=np.isfinite(modes.value)[:, None])
        if self.rule.first == 1:
            loglik, rows = laplace(modes)
        else:
            loglik, rows = Integral(slab.hierarchy, self.rule, z, response, guess).evaluate(fixed)

        X = select(slab.problem.X, members)
        total.value -= loglik
        total.gradient[:, : model.p] -= (X @ rows.eta[..., None])[..., 0]
        if curvature:
            tangents = self.covariance.tangents(self.covariance.root(x[:, self.theta]))
            total.curvature[:, :stop, :stop] += _information(slab, modes, X, tangents)
        if model.family.has_shape:
            slope, bend = response.by_root_dispersion(rows.alpha, x[:, -1:])
            total.value -= response.constant(slab.problem.trials)
            total.gradient[:, -1:] += slope
            total.curvature[:, -1, -1:] += bend
        return -(rows.z @ slab.z.mT)


def _information(slab: Slab, modes: Modes, X: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    """The average information of β and θ in the linear model that touches at the modes."""
    system = slab.system
    pull = system.to_effects(slab.z, modes.score[:, None])
    by_theta = system.to_rows(slab.z, system.transform(tangents, pull)) / np.sqrt(2)
    directions = np.concatenate([np.broadcast_to(X, (len(pull), *X.shape[1:])), by_theta], axis=1)
    weighted = directions * modes.weight[:, None]
    absorbed = modes.factor.forward(system.to_effects(modes.z, weighted))
    return weighted @ directions.mT - absorbed @ absorbed.mT
