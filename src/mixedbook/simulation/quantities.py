"""The quantities that a bootstrap reports, for a batch of refits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mixedbook.formula import Design
from mixedbook.inference.parameters import parameters_of
from mixedbook.inference.variance_shares import VarianceShares
from mixedbook.models.build import as_problem
from mixedbook.models.fit import Fit
from mixedbook.simulation.refits import Refits


class Quantities:
    """The coefficients, the parameters of the variances, and each factor's ICC."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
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
        return self._values(beta, fit.solution.covariances, np.array([fit.dispersion]), ())[0]

    def of(self, refits: Refits, resamples: Sequence[Design] = ()) -> np.ndarray:
        """(replicates, names). `resamples` are the replicates' rows, if not the fit's own."""
        # A resample that lacks a level can leave a coefficient standing for another contrast.
        beta = np.where(self.estimable & ~refits.estimable, np.nan, refits.beta)
        return self._values(beta, refits.covariances(self.fit.design), refits.alpha, resamples)

    def _values(
        self,
        beta: np.ndarray,
        covariances: list[np.ndarray],
        alpha: np.ndarray,
        resamples: Sequence[Design],
    ) -> np.ndarray:
        columns = self.fit.columns
        fitted = beta[:, columns.fitted]
        values = [beta[:, ~columns.aliased]]
        values += [parameter.value(fitted, covariances, alpha) for parameter in self.variances]
        if covariances and resamples:
            iccs = [
                self._shares_on(design).icc(fitted[[k]], [c[[k]] for c in covariances], alpha[[k]])
                for k, design in enumerate(resamples)
            ]
            values.append(np.concatenate(iccs))
        elif covariances:
            values.append(VarianceShares(self.fit).icc(fitted, covariances, alpha))
        return np.column_stack(values)

    def _shares_on(self, design: Design) -> VarianceShares:
        """With slopes or a log link, the ICC depends on the rows as well as the parameters."""
        problem = as_problem(design, replace(self.fit.columns, separation=None))
        return VarianceShares(replace(self.fit, design=design, problem=problem))
