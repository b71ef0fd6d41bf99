"""Intervals for the variances and ICCs, by the best method that the size of the model allows."""

import warnings

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, ModelWarning
from mixedbook.inference.arguments import check_fit
from mixedbook.inference.effort import effort
from mixedbook.inference.intervals import profile, wald_intervals
from mixedbook.inference.parameters import parameters_of
from mixedbook.inference.variance_shares import icc
from mixedbook.models import Fit
from mixedbook.simulation.bootstrapping import bootstrap

_EFFORT_ON_PROFILES = 2e6  # for a fit, times the parameters
_EFFORT_ON_BOOTSTRAP = 8e6
_REPLICATES = (1000, 500)


def variance_intervals(
    fit: Fit, level: float = 0.95, replicates: int | None = None, seed: int = 0
) -> pd.DataFrame:
    """Each SD, correlation, shape and ICC: estimate, lower, upper, method.

    Intervals are by profile likelihood, or Wald's for a large model. Those of ICCs are by
    parametric bootstrap: with `replicates` if given, or else as many as are cheap, perhaps none.
    """
    check_fit(fit)
    affordable = effort(fit) * len(parameters_of(fit, "variance")) <= _EFFORT_ON_PROFILES
    table = (profile if affordable else wald_intervals)(fit, "variance", level)
    if not fit.ngroups:
        return table
    if replicates is None:
        replicates = next((n for n in _REPLICATES if n * effort(fit) <= _EFFORT_ON_BOOTSTRAP), 0)
    shares = icc(fit).rename("icc({})".format).to_frame("estimate")
    shares = shares.assign(lower=np.nan, upper=np.nan, method="")
    if replicates and not fit.separated:
        try:
            with warnings.catch_warnings(action="ignore", category=ModelWarning):
                drawn = bootstrap(fit, replicates, seed, progress=False)
        except InputError:  # such as survey weights, which give nothing to simulate from
            return pd.concat([table, shares]).rename_axis("parameter")
        shares[["lower", "upper"]] = drawn.conf_int(1 - level).loc[shares.index]
        used = drawn.draws[shares.index].count()
        shares["method"] = [
            f"bootstrap, {f'{n:,} of ' * (n < replicates)}{replicates:,} refits" for n in used
        ]
    return pd.concat([table, shares]).rename_axis("parameter")
