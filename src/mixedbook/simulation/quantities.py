"""The quantities that a bootstrap reports, for a batch of refits."""

import numpy as np

from mixedbook.inference.variance_shares import VarianceShares
from mixedbook.models.fit import Fit
from mixedbook.simulation.refits import Refits


class Quantities:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.shares = fit, VarianceShares(fit)
        self.estimable = fit.columns.estimable(np.eye(len(fit.design.names)))
        self.names = list(self._named(*self._fitted()))

    def of_fit(self) -> np.ndarray:
        return np.concatenate(list(self._named(*self._fitted()).values()))

    def of(self, refits: Refits) -> np.ndarray:
        """(replicates, names)"""
        # A resample that lacks a level can leave a coefficient standing for another contrast.
        beta = np.where(self.estimable & ~refits.estimable, np.nan, refits.beta)
        named = self._named(beta, refits.covariances(self.fit.design), refits.alpha)
        return np.column_stack(list(named.values()))

    def _fitted(self) -> tuple[np.ndarray, list[np.ndarray], np.ndarray]:
        fit = self.fit
        beta = fit.params.reindex(list(fit.design.names)).to_numpy()[None]
        return beta, fit.solution.covariances, np.array([fit.dispersion])

    def _named(
        self, beta: np.ndarray, covariances: list[np.ndarray], alpha: np.ndarray
    ) -> dict[str, np.ndarray]:
        fit, shown = self.fit, ~self.fit.columns.aliased
        named = dict(zip(fit.params.index, beta[:, shown].T, strict=True))
        others = {}
        with np.errstate(all="ignore"):
            for factor, covariance in zip(fit.design.factors, covariances, strict=True):
                sds, terms = np.sqrt(covariance.diagonal(0, 1, 2)), factor.names
                others |= {f"sd({t} | {factor.name})": sds[:, k] for k, t in enumerate(terms)}
                block = np.repeat(np.arange(len(factor.blocks)), factor.blocks)
                for a, b in np.argwhere(np.triu(block[:, None] == block, 1)):
                    correlation = np.clip(covariance[:, a, b] / (sds[:, a] * sds[:, b]), -1, 1)
                    others[f"cor({terms[a]}, {terms[b]} | {factor.name})"] = correlation
            if fit.family == "gaussian":
                others["sd(Residual)"] = np.sqrt(alpha)
            elif fit.distribution.has_shape:
                others["shape"] = 1 / alpha
            if covariances:
                icc = self.shares.icc(beta[:, fit.columns.fitted], covariances, alpha)
                others |= {f"icc({name})": icc[:, k] for k, name in enumerate(fit.ngroups)}
        return named | {f"({name})" if name in named else name: v for name, v in others.items()}
