"""Intervals by the best method that the size of the model allows."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, ModelWarning
from mixedbook.fitting.threads import quietly
from mixedbook.inference.arguments import check_fit
from mixedbook.inference.diagnostics.deletion import deletions
from mixedbook.inference.diagnostics.verdicts import FEWEST_CLUSTERS
from mixedbook.inference.effort import effort
from mixedbook.inference.intervals import profile, transformed_wald, wald_intervals
from mixedbook.inference.parameters import Parameter, parameters_of
from mixedbook.inference.variance_shares import VarianceShares, icc
from mixedbook.models import Fit
from mixedbook.models.identifiability import is_nested
from mixedbook.models.wald import critical_value
from mixedbook.simulation.bootstrapping import bootstrap
from mixedbook.simulation.draws import Bootstrap

_EFFORT_ON_PROFILES = 3e7  # for a fit, times the parameters
_EFFORT_ON_BOOTSTRAP = 2.5e7
_REPLICATES = (1000, 500)
_UNBATCHED = 10_000  # what a refit costs beyond its rows, when it cannot share them


def variance_intervals(
    fit: Fit, level: float = 0.95, replicates: int | None = None, seed: int = 0
) -> pd.DataFrame:
    """Each SD, correlation, shape and ICC: estimate, lower, upper, method.

    Intervals are by profile likelihood, or Wald's for a large model. Those of ICCs are by
    parametric bootstrap: with `replicates` if given, or else as many as are cheap. With none,
    they are by the delta method, which gives no interval for an ICC near 0 or 1.
    """
    check_fit(fit)
    affordable = effort(fit) * len(parameters_of(fit, "variance")) <= _EFFORT_ON_PROFILES
    table = (profile if affordable else wald_intervals)(fit, "variance", level)
    if not fit.ngroups:
        return table
    shares = icc(fit).rename("icc({})".format).to_frame("estimate")
    if (latent := fit.distribution.link.latent_variance) and _has_one_intercept(fit):
        # The ICC then rises with the one SD, so the ends of the two intervals correspond.
        variances = table[["lower", "upper"]].to_numpy() ** 2
        shares[["lower", "upper"]] = 1 - latent / (variances + latent)
        shares["method"] = table["method"].iloc[0]
    elif drawn := _bootstrap(fit, "parametric", replicates, seed):
        shares[["lower", "upper", "method"]] = _ends(drawn, shares.index, level)
    else:
        parts = VarianceShares(fit)
        roots = [_RootOdds(name, "sd", (), k, shares=parts) for k, name in enumerate(shares.index)]
        shares[["lower", "upper"]] = 1 - 1 / (1 + transformed_wald(fit, [*roots], level) ** 2)
        shares["method"] = np.where(shares["lower"].isna(), "none", "delta, logit scale")
    return pd.concat([table, shares]).rename_axis("parameter")


def cluster_intervals(
    fit: Fit, level: float = 0.95, replicates: int | None = None, seed: int = 0
) -> pd.DataFrame | None:
    """The coefficients with intervals from a bootstrap by cluster, which assumes only that the
    outermost groups are independent. Where that costs too much, a linear model gets the jackknife
    and others None. So do groups that are crossed or few."""
    check_fit(fit)
    if min(fit.ngroups.values(), default=0) < FEWEST_CLUSTERS or fit.params.empty:
        return None
    if drawn := _bootstrap(fit, "cluster", replicates, seed):
        return fit.params.to_frame().join(_ends(drawn, fit.params.index, level))
    return _jackknife(fit, level) if fit.family == "gaussian" else None


def _jackknife(fit: Fit, level: float) -> pd.DataFrame | None:
    """From leaving out each outermost group in turn, with the variances held."""
    factors = fit.design.factors
    outer = min(range(len(factors)), key=lambda k: factors[k].n_levels)
    if not all(is_nested(factor, factors[outer]) for factor in factors):
        return None
    with quietly():
        change = deletions(fit, np.eye(len(fit.params)))[outer].change
    df = np.array(len(change) - 1)
    margin = critical_value(df, level) * np.sqrt(df * change.var(axis=0))
    ends = {"lower": fit.params - margin, "upper": fit.params + margin}
    return fit.params.to_frame().assign(**ends, method="jackknife")


@dataclass(frozen=True)
class _RootOdds(Parameter):
    """√(ICC / (1 − ICC)), a ratio of SDs, whose logarithm is about as normal as an SD's."""

    shares: VarianceShares = field(kw_only=True)

    def value(self, *estimates: Any, **named: Any) -> np.ndarray:
        share = self.shares.icc(*estimates, **named)[:, self.factor]
        return np.sqrt(share / (1 - share))


def _has_one_intercept(fit: Fit) -> bool:
    return [factor.names for factor in fit.design.factors] == [("Intercept",)]


def _bootstrap(fit: Fit, method: str, replicates: int | None, seed: int) -> Bootstrap | None:
    if replicates is None:
        each = 3 * effort(fit) + _UNBATCHED if method == "cluster" else effort(fit)
        replicates = next((n for n in _REPLICATES if n * each <= _EFFORT_ON_BOOTSTRAP), 0)
    if not replicates or fit.separated:
        return None
    try:
        with warnings.catch_warnings(action="ignore", category=ModelWarning):
            return bootstrap(fit, replicates, seed, method=method, progress=False)
    except InputError:  # crossed clusters, or survey weights that give nothing to simulate from
        return None


def _ends(drawn: Bootstrap, names: pd.Index, level: float) -> pd.DataFrame:
    asked = len(drawn.draws)
    used = [f"{n:,} of " * (n < asked) + f"{asked:,}" for n in drawn.draws[names].count()]
    ends = drawn.conf_int(1 - level).loc[names]
    return ends.assign(method=[f"bootstrap, {n} refits" for n in used])
