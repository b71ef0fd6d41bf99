"""`compare`, with the likelihood ratio referred to its bootstrap distribution if asked."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.inference import comparison
from mixedbook.inference.footing import on_one_footing
from mixedbook.inference.nesting import nesting
from mixedbook.models.fit import Fit
from mixedbook.simulation.jobs import Results, batch_size, describe_design, stream
from mixedbook.simulation.performance import COUNTS, share_mcse, troubles
from mixedbook.simulation.refits import Replicates, Tests, refit
from mixedbook.simulation.resampling import check_can_draw
from mixedbook.simulation.runner import Runner

_TIE = 1e-6  # ratios that differ by less are equal; many are exactly zero


def compare(
    *fits: Fit,
    names: Sequence[str] | None = None,
    replicates: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    **running: Any,
) -> pd.DataFrame:
    """A row a model, smallest first, each tested against the nearest above that is nested in it.

    `reference` names the distribution behind the p-value, or says why there is none. With
    `replicates` it is the parametric bootstrap's, and the table gains the Monte Carlo SE, the
    usual test's p-value, and the numbers of failed, separated and singular replicates.
    """
    runner = Runner.of(1 if replicates is None else replicates, seed, jobs, running)
    table = comparison.compare(*fits, names=names)
    if replicates is None:
        return table
    levelled = on_one_footing(fits)
    tests = {
        label: _NullRatios.of(levelled[against], levelled[k])
        for label, (k, (against, _)) in zip(
            table.index, comparison.tested_pairs(levelled).items(), strict=True
        )
        if against is not None and not np.isnan(table.at[label, "p_value"])
    }
    table = table.assign(p_value_mcse=np.nan, p_asymptotic=table["p_value"])
    table[COUNTS] = 0
    for (label, test), results in zip(tests.items(), runner.run([*tests.values()]), strict=True):
        ratios = results["ratio"][~np.isnan(results["ratio"])]
        if not len(ratios):
            raise InputError(f"Every refit failed in the bootstrap test of {label!r}.")
        observed = 2 * (test.large.llf - test.small.llf)
        p = (1 + (ratios >= observed - _TIE).sum()) / (1 + len(ratios))
        against = "".join(table.at[label, "reference"].partition(", against ")[1:])
        table.loc[label, ["p_value", "p_value_mcse"]] = p, share_mcse(p, len(ratios))
        table.at[label, "reference"] = f"bootstrap, {len(ratios):,} replicates{against}"
        table.loc[label, COUNTS] = [*troubles(results["status"]).values()]
    return table


def null_ratios(
    small: Fit, large: Fit, replicates: int = 1000, seed: int = 0, jobs: int = 1, **running: Any
) -> pd.Series:
    """The likelihood ratios behind `compare`'s bootstrap test; NaN where a refit failed."""
    runner = Runner.of(replicates, seed, jobs, running)
    small, large = on_one_footing([small, large])
    if nesting(small, large) is None:
        raise InputError("The first model must be a special case of the second.")
    return pd.Series(runner.run([_NullRatios.of(small, large)])[0]["ratio"], name="ratio")


@dataclass(frozen=True)
class _NullRatios:
    """Both models, fitted to responses drawn from the smaller."""

    small: Fit
    large: Fit

    @classmethod
    def of(cls, small: Fit, large: Fit) -> "_NullRatios":
        check_can_draw(small)
        return cls(small, large)

    @property
    def batch_size(self) -> int:
        return batch_size(self.small.nobs)

    def describe(self) -> Any:
        return [(describe_design(f.design), astuple(f.method)) for f in (self.small, self.large)]

    def __call__(self, seed: int, first: int, count: int) -> Results:
        y = self.small.population().draw(stream(seed, first), self.batch_size)[:count]
        small, large = (
            refit(Replicates.of_responses(fit.design, y), fit.method, Tests(likelihood=True))
            for fit in (self.small, self.large)
        )
        ratio = np.maximum(2 * (large.llf - small.llf), 0)
        return {"ratio": ratio, "status": np.maximum(small.status, large.status)}
