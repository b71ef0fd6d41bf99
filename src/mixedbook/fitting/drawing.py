"""Drawing new responses from a model."""

from dataclasses import dataclass

import numpy as np

from mixedbook.fitting.covariance import square_root
from mixedbook.fitting.families import Family
from mixedbook.fitting.problem import Problem


@dataclass(frozen=True)
class Population:
    """A model with known parameters, on the rows of a problem (whose `y` is not used)."""

    problem: Problem
    family: Family
    fixed: np.ndarray  # (n,) Xβ + offset, or any other part of the predictor that stays put
    covariances: tuple[np.ndarray, ...]  # one for each grouping; none keeps `fixed` alone
    alpha: float | None

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """New groups and new responses, (count, n); proportions for a binomial."""
        problem = self.problem
        eta = np.tile(self.fixed, (count, 1))
        for grouping, covariance in zip(problem.groupings, self.covariances, strict=False):
            sd = np.sqrt(covariance.diagonal())
            scale = np.where(sd > 0, sd, 1)
            root = square_root(covariance / np.outer(scale, scale))
            noise = rng.standard_normal((count, grouping.width, grouping.n_levels))
            effects = (sd[:, None] * root) @ noise
            for term, column in enumerate(grouping.columns):
                eta += effects[:, term].take(grouping.codes, axis=1) * column
        if self.family.link.name == "inverse":
            eta[eta <= 0] = np.nan  # no gamma has such a mean
        size = problem.trials if self.family.name == "binomial" else problem.weights
        mean = self.family.link.inverse(eta)
        return self.family.draw(rng, mean, self.alpha, 1 if size is None else size)
