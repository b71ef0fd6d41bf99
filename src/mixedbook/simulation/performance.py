"""How each method performed in a study, with Monte Carlo standard errors.

The measures and their errors are those of Morris, White and Crowther (2019), "Using simulation
studies to evaluate statistical methods".
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.simulation.methods import COLUMNS

_KEYS = ["setting", "method", "term"]
_COUNTS = ["failed", "separated", "singular"]
_MEASURES = ["bias", "empirical_se", "model_se", "rmse", "coverage", "power"]
RESERVED = {
    *(*_KEYS, *_COUNTS, *_MEASURES, *COLUMNS, *(f"{name}_mcse" for name in _MEASURES)),
    *("replicates", "replicate", "used", "truth", "status", "error", "rng", "level"),
}


def share_mcse(share: Any, count: Any) -> Any:
    return np.sqrt(share * (1 - share) / count)


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    settings: pd.DataFrame  # a row for each
    _estimates: pd.DataFrame
    seed: int
    level: float

    @property
    def estimates(self) -> pd.DataFrame:
        """A row for each setting, method, term and replicate, failed ones included."""
        return self._with_settings(self._estimates)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each setting, method and term."""
        return self._table.copy()

    @cached_property
    def _table(self) -> pd.DataFrame:
        return self.summary()

    @property
    def failures(self) -> pd.Series:
        """How often each method gave each reason for having no answer."""
        fits = self._estimates.drop_duplicates(["setting", "method", "replicate"])
        return fits[fits["error"] != ""].groupby(["method", "error"]).size().rename("fits")

    def summary(self, critical: float | None = None) -> pd.DataFrame:
        """The table; with `critical`, for the intervals and tests of estimate ± critical × SE.

        The measures are over the `used` replicates: those with a finite estimate.
        """
        fits = self._estimates
        used = np.isfinite(fits["estimate"]) & (fits["status"] != "failed")
        estimate, se, truth = (fits[name].where(used) for name in ("estimate", "se", "truth"))
        lower, upper, p_value = fits["lower"], fits["upper"], fits["p_value"]
        if critical is not None:
            lower, upper, p_value = estimate - critical * se, estimate + critical * se, np.nan * se
        known = used & lower.notna() & upper.notna()
        excludes_zero = ((lower > 0) | (upper < 0)).astype(float).where(known)
        error = estimate - truth
        rows = {name: fits["status"] == name for name in _COUNTS} | {
            "used": used,
            "truth": fits["truth"],
            "estimate": estimate,
            "error": error,
            "spread": error.fillna(estimate),
            "square": error**2,
            "variance": se**2,
            "coverage": ((lower <= truth) & (truth <= upper))
            .astype(float)
            .where(known & truth.notna()),
            "power": (p_value < 1 - self.level)
            .astype(float)
            .where(used & p_value.notna(), excludes_zero),
        }
        groups = pd.DataFrame(rows, dtype=float).groupby([fits[key] for key in _KEYS])
        mean, sd, count = groups.mean(), groups.std(), groups.count()
        mcse, model_se, rmse = sd / count**0.5, mean["variance"] ** 0.5, mean["square"] ** 0.5
        measures = {
            "bias": (mean["error"], mcse["error"]),
            "empirical_se": (sd["spread"], sd["spread"] / (2 * (count["spread"] - 1)) ** 0.5),
            "model_se": (model_se, mcse["variance"] / (2 * model_se)),
            "rmse": (rmse, mcse["square"] / (2 * rmse)),
            **{n: (mean[n], share_mcse(mean[n], count[n])) for n in ("coverage", "power")},
        }
        table = {"replicates": count["used"]}
        table |= dict(groups[["used", *_COUNTS]].sum().astype(int).items())
        table |= {"truth": mean["truth"], "estimate": mean["estimate"]}
        for name, (value, its_error) in measures.items():
            table |= {name: value, f"{name}_mcse": its_error}
        return self._with_settings(pd.DataFrame(table).reset_index()).drop(columns="setting")

    def _with_settings(self, table: pd.DataFrame) -> pd.DataFrame:
        return pd.concat(
            [self.settings.iloc[table["setting"]].reset_index(drop=True), table], axis=1
        )

    def __repr__(self) -> str:
        lines = [self.table.to_string(index=False, float_format="{:.3g}".format)]
        reasons = self.failures.nlargest(5).items()
        return "\n".join(lines + [f"{name}, {n:,} times: {why}" for (name, why), n in reasons])

    def _repr_html_(self) -> str:
        return self.table._repr_html_()
