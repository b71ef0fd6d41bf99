"""The data completed with random effects drawn from their distribution given the responses.

Conditional modes are shrunken, and residuals from them are too small and correlated. A *draw*
has no such bias: if the model holds, the drawn effects are a normal sample and the rows are
independent given them (Waagepetersen, 2006). So checks made for independent rows stay calibrated
under any clustering, and nothing has to be refitted.
"""

from functools import cached_property

import numpy as np
from scipy import special

from mixedbook.fitting.response import Response
from mixedbook.fitting.solution import MixedSolution
from mixedbook.inference.diagnostics.posterior import Posterior
from mixedbook.models import Fit
from mixedbook.models.prediction import linear_predictor

_MOST_DRAWS, _CELLS = 40, 400_000  # draws × rows
_MOST_COPIES = 2_000_000
_TAIL = 1e-12


class Completion:
    """Arrays are (draws, rows). Perfectly predicted rows are left out, and a row with a frequency
    weight is repeated."""

    def __init__(self, fit: Fit, seed: int | None) -> None:
        self.fit, self.family, self.alpha = fit, fit.distribution, fit.dispersion
        self.rng = np.random.default_rng(seed)
        design = fit.design
        sizes = design.weights if fit.family == "gaussian" or self.family.quasi else design.trials
        sizes = np.ones(fit.nobs) if sizes is None else sizes
        copies, eta = design.weights / sizes, linear_predictor(fit, design, True)
        if np.ptp(copies) == 0 and not design.factors:
            copies = np.ones(fit.nobs)
        whole = np.allclose(copies, np.rint(copies)) and copies.sum() <= max(fit.nobs, _MOST_COPIES)
        self.has_distribution = bool(whole)  # survey weights say nothing of how rows scatter
        counts = np.isfinite(eta) * (np.rint(copies).astype(int) if whole else 1)
        self.rows = np.repeat(np.arange(fit.nobs), counts)
        self.y, self.size = design.y[self.rows], sizes[self.rows]
        self.mode = eta[self.rows]
        self.fixed = linear_predictor(fit, design, False)[self.rows]
        self.draws = int(np.clip(_CELLS // len(self.rows), 1, _MOST_DRAWS))
        self.eta = np.broadcast_to(self.mode, (self.draws, len(self.y)))
        self.effects: list[np.ndarray] = []
        if isinstance(fit.solution, MixedSolution) and whole:
            response = self.response(self.y)
            posterior = Posterior(fit.solution, fit.problem.take(self.rows), response, self.mode)
            self.eta, self.effects = posterior.draw(self.rng, self.draws)

    def response(self, y: np.ndarray) -> Response:
        return Response(self.family, y[None], self.size, np.array([[self.alpha]]))

    @property
    def continuous(self) -> bool:
        return self.family.name in ("gaussian", "gamma")

    @cached_property
    def binary(self) -> bool:
        return self.fit.event is not None or (
            self.fit.family == "binomial" and self.size.max() == 1
        )

    @cached_property
    def mean(self) -> np.ndarray:
        return self.family.link.inverse(self.eta)

    @cached_property
    def pearson(self) -> np.ndarray:
        variance = self.family.variance(self.mean, self.alpha) / self.size
        variance = variance * (self.alpha if self.family.quasi else 1)
        return (self.y - self.mean) / np.sqrt(np.maximum(variance, 1e-300))

    @cached_property
    def residuals(self) -> np.ndarray:
        """Randomised quantile residuals (Dunn and Smyth, 1996), standard normal if the model
        holds. A quasi family has no quantiles, and gets Pearson's."""
        if self.family.name == "gaussian" or self.family.quasi:
            return self.pearson
        if self.continuous:
            quantile = special.gammainc(1 / self.alpha, self.y / (self.alpha * self.mean))
        else:
            count = np.rint(self.y * self.size)
            below, upto = self.cdf(count - 1), self.cdf(count)
            # Jitter goes by a row's values, not its place, so that the order of rows is idle.
            jitter = np.empty(upto.shape)
            jitter[:, np.lexsort((self.mode.round(6), count))] = self.rng.random(upto.shape)
            quantile = below + jitter * (upto - below)
        return special.ndtri(quantile.clip(_TAIL, 1 - _TAIL))

    def cdf(self, count: np.ndarray, part: tuple[slice, slice] = np.s_[:, :]) -> np.ndarray:
        """The probability of at most `count` events, in each row of some draws and rows."""
        k, mean, trials = count.clip(0), self.mean[part], self.size[part[1]]
        if self.binary:
            value = np.where(k > 0, 1, 1 - mean)
        elif self.family.name == "binomial":
            value = special.bdtr(np.minimum(k, trials), np.rint(trials).astype(int), mean)
        elif self.family.name == "poisson":
            value = special.pdtr(k, mean)
        elif self.family.name == "negative_binomial":
            value = special.betainc(1 / self.alpha, k + 1, 1 / (1 + self.alpha * mean))
        else:
            raise NotImplementedError(f"No distribution function for {self.family.name}.")
        return np.where(count < 0, 0, value)
