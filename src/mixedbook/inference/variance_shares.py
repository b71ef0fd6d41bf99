"""How the variance of the response divides: intraclass correlations and R².

The parts are those of Nakagawa, Johnson and Schielzeth (2017), on the scale of the linear
predictor. A random term's part is z'Σz averaged over the rows, which allows for slopes.
"""

import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.inference.arguments import check_fit
from mixedbook.models import Fit
from mixedbook.models.identifiability import is_nested

Covariances = list[np.ndarray]


def icc(fit: Fit) -> pd.Series:
    """By grouping factor, the correlation of two rows in one of its groups, given the predictors.

    Such rows also share every factor in which that one is nested, so its variance is included.
    """
    check_fit(fit)
    if not fit.design.factors:
        raise InputError("An ICC needs a random term such as (1 | group); this model has none.")
    solution = fit.solution
    values = VarianceShares(fit).icc(solution.beta, solution.covariances, solution.alpha)
    return pd.Series(values[0], pd.Index(fit.ngroups, name="group"), name="icc")


def r2(fit: Fit) -> pd.Series:
    """The share of variance due to the fixed effects (marginal) and to all (conditional)."""
    check_fit(fit)
    solution = fit.solution
    values = VarianceShares(fit).r2(solution.beta, solution.covariances, solution.alpha)
    return pd.Series(values[0], ["marginal", "conditional"], name="r2")


class VarianceShares:
    """For one design, at any batch of `beta`, `covariances` and `alpha` as a Solution has them."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.factors, self.X = fit, fit.design.factors, fit.problem.X[0]
        weights = np.ones(fit.nobs) if fit.problem.weights is None else fit.problem.weights
        self.share, self.mean_weight = weights / weights.sum(), weights.mean()
        self.moments = [(f.columns * self.share) @ f.columns.T for f in self.factors]

    def icc(
        self, beta: np.ndarray, covariances: Covariances, alpha: np.ndarray | None
    ) -> np.ndarray:
        """(replicates, factors)"""
        random = self.random(covariances, len(beta))
        shared = np.array([[is_nested(a, b) for a in self.factors] for b in self.factors])
        total = random.sum(axis=1) + self.residual(beta, covariances, alpha)
        return random @ shared / total[:, None]

    def r2(
        self, beta: np.ndarray, covariances: Covariances, alpha: np.ndarray | None
    ) -> np.ndarray:
        """(replicates, 2). An effect for each single row is noise, and explains nothing."""
        fixed, random = self.fixed(beta), self.random(covariances, len(beta))
        total = fixed + random.sum(axis=1) + self.residual(beta, covariances, alpha)
        of_groups = np.array([factor.n_levels < self.fit.nobs for factor in self.factors], bool)
        return np.column_stack([fixed, fixed + random @ of_groups]) / total[:, None]

    def fixed(self, beta: np.ndarray) -> np.ndarray:
        if self.fit.separated:
            return np.full(len(beta), np.nan)
        centred = self.X - (self.X @ self.share)[:, None]
        spread = (centred * self.share) @ centred.T * self.fit.nobs / (self.fit.nobs - 1)
        return np.vecdot(beta @ spread, beta)

    def random(self, covariances: Covariances, replicates: int) -> np.ndarray:
        parts = [(c * m).sum(axis=(1, 2)) for c, m in zip(covariances, self.moments, strict=True)]
        return np.reshape(parts, (len(parts), replicates)).T

    def residual(
        self, beta: np.ndarray, covariances: Covariances, alpha: np.ndarray | None
    ) -> np.ndarray:
        fit, family = self.fit, self.fit.distribution
        if family.link.latent_variance is not None:
            return np.full(len(beta), family.link.latent_variance)
        alpha = np.ones(len(beta)) if alpha is None else alpha
        if fit.family == "gaussian":
            # Without groups, this divisor makes R² the usual one of least squares.
            divisor = 1 if self.factors else (fit.nobs - len(self.X)) / (fit.nobs - 1)
            return alpha * divisor / self.mean_weight
        eta = beta @ self.X + fit.design.offset
        if fit.link == "inverse":
            return alpha * (eta**2 @ self.share)
        for factor, covariance in zip(self.factors, covariances, strict=True):
            eta += (covariance @ factor.columns * factor.columns).sum(axis=1) / 2
        mean = np.exp(eta) @ self.share
        variance = family.variance(mean, alpha) * (alpha if family.quasi else 1)
        return np.log1p(variance / mean**2)
