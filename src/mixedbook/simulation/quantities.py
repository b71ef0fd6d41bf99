"""The quantities that a bootstrap reports, for a batch of refits."""

import numpy as np

from mixedbook.inference.parameters import parameters_of
from mixedbook.inference.variance_shares import VarianceShares
from mixedbook.models.fit import Fit
from mixedbook.simulation.refits import Refits


class Quantities:
    """The coefficients, the parameters of the variances, and each factor's ICC."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.shares = fit, VarianceShares(fit)
        self.estimable = fit.columns.estimable(np.eye(len(fit.design.names)))
        self.variances = [one for one in parameters_of(fit) if one.kind != "coefficient"]
        self.names = [
            *fit.params.index,
            *(parameter.name for parameter in self.variances),
            *(f"icc({name})" for name in fit.ngroups),
        ]

    def of_fit(self) -> np.ndarray:
        fit = self.fit
        beta = fit.params.reindex(list(fit.design.names)).to_numpy()[None]
        return self._values(beta, fit.solution.covariances, np.array([fit.dispersion]))[0]

    def of(self, refits: Refits) -> np.ndarray:
        """(replicates, names)"""
        # A resample that lacks a level can leave a coefficient standing for another contrast.
        beta = np.where(self.estimable & ~refits.estimable, np.nan, refits.beta)
        return self._values(beta, refits.covariances(self.fit.design), refits.alpha)

    def _values(
        self, beta: np.ndarray, covariances: list[np.ndarray], alpha: np.ndarray
    ) -> np.ndarray:
        columns = self.fit.columns
        parameters = beta[:, columns.fitted], covariances, alpha
        values = [beta[:, ~columns.aliased], *(one.value(*parameters) for one in self.variances)]
        return np.column_stack(values + ([self.shares.icc(*parameters)] if covariances else []))
