"""How each method performed in a study, with Monte Carlo standard errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.simulation.answers import COLUMNS
from mixedbook.simulation.refits import Status

_KEYS = ["setting", "method", "term"]
COUNTS = ["failed", "separated", "singular"]
_MEASURES = ["bias", "empirical_se", "model_se", "rmse", "coverage", "power"]
RESERVED = {
    *(*_KEYS, *COUNTS, *_MEASURES, *COLUMNS, *(f"{name}_mcse" for name in _MEASURES)),
    *("replicates", "replicate", "used", "truth", "status", "error", "rng", "level"),
}


def share_mcse(share: Any, count: Any) -> Any:
    return np.sqrt(share * (1 - share) / count)


def troubles(status: np.ndarray) -> dict[str, int]:
    return {name: int((status == Status[name]).sum()) for name in COUNTS}


def run_note(replicates: int, each: str, seed: int, fits: int, ended: pd.Series) -> str:
    """`ended` counts the fits by status."""
    counts = [f"{ended['failed']:,} failed" if ended["failed"] else "none failed"]
    counts += [f"{ended[name]:,} {name}" for name in COUNTS[1:] if ended[name]]
    size = f"{replicates:,} replicates of each {each}, seed {seed}."
    return f"{size} {fits:,} fits: {', '.join(counts)}."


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
        fits = self._fits
        return fits[fits["error"] != ""].groupby(["method", "error"]).size().rename("fits")

    @property
    def note(self) -> str:
        """The size of the study and how its fits ended, for a caption."""
        fits = self._fits
        return run_note(
            fits["replicate"].max() + 1,
            "setting",
            self.seed,
            len(fits),
            fits["status"].value_counts(),
        )

    @cached_property
    def _fits(self) -> pd.DataFrame:
        return self._estimates.drop_duplicates(["setting", "method", "replicate"])

    def summary(self, critical: float | None = None) -> pd.DataFrame:
        """The table; with `critical`, for the intervals and tests of estimate ± critical × SE.

        The measures are over the `used` replicates: those with a finite estimate, or with a
        p-value alone.
        """
        fits = self._estimates
        keys = np.array([fits["setting"], fits["method"].array.codes, fits["term"].array.codes])
        starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        with np.errstate(all="ignore"):
            columns = _performance(fits, starts, 1 - self.level, critical)
        table = pd.DataFrame({key: fits[key].array[starts] for key in _KEYS} | columns)
        return self._with_settings(table).drop(columns="setting")

    def _with_settings(self, table: pd.DataFrame) -> pd.DataFrame:
        return pd.concat(
            [self.settings.iloc[table["setting"]].reset_index(drop=True), table], axis=1
        )

    def __repr__(self) -> str:
        lines = [self.note, self.table.to_string(index=False, float_format="{:.3g}".format)]
        reasons = self.failures.nlargest(5).items()
        return "\n".join(lines + [f"{name}, {n:,} times: {why}" for (name, why), n in reasons])

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


class _Mean:
    """Of each run of rows, leaving out what is NaN."""

    def __init__(self, values: np.ndarray, starts: np.ndarray) -> None:
        known = ~np.isnan(values)
        self.count = np.add.reduceat(known, starts, dtype=int)
        self.value = np.add.reduceat(np.where(known, values, 0), starts) / self.count
        centred = np.where(known, values - self.value.repeat(np.diff([*starts, len(values)])), 0)
        self.df = np.where(self.count > 1, self.count - 1, np.nan)
        self.sd = np.sqrt(np.add.reduceat(centred**2, starts) / self.df)
        self.mcse = self.sd / np.sqrt(self.count)


def _performance(
    fits: pd.DataFrame, starts: np.ndarray, alpha: float, critical: float | None
) -> dict[str, np.ndarray]:
    status, truth = fits["status"].array, fits["truth"].to_numpy()
    given = fits["estimate"].fillna(fits["p_value"]).to_numpy()
    used = np.isfinite(given) & (status != "failed")
    estimate, se, _, p_value, lower, upper = (np.where(used, fits[n], np.nan) for n in COLUMNS)
    if critical is not None:
        lower, upper, p_value = estimate - critical * se, estimate + critical * se, np.nan * se

    def holds(value: Any) -> np.ndarray:
        known = ~(np.isnan(lower) | np.isnan(upper) | np.isnan(value))
        return np.where(known, (lower <= value) & (value <= upper), np.nan)

    error = estimate - truth
    bias, variance, square, coverage, power, spread = (
        _Mean(values, starts)
        for values in (
            error,
            se**2,
            error**2,
            holds(truth),
            np.where(np.isnan(p_value), 1 - holds(0), p_value < alpha),
            np.where(np.isnan(truth), estimate, error),
        )
    )
    measures = {
        "bias": (bias.value, bias.mcse),
        "empirical_se": (spread.sd, spread.sd / np.sqrt(2 * spread.df)),
        "model_se": (variance.value**0.5, variance.mcse / (2 * variance.value**0.5)),
        "rmse": (square.value**0.5, square.mcse / (2 * square.value**0.5)),
        "coverage": (coverage.value, share_mcse(coverage.value, coverage.count)),
        "power": (power.value, share_mcse(power.value, power.count)),
    }
    flags = {"replicates": np.ones_like(used), "used": used} | {n: status == n for n in COUNTS}
    columns = {name: np.add.reduceat(flag, starts, dtype=int) for name, flag in flags.items()}
    columns |= {"truth": _Mean(truth, starts).value, "estimate": _Mean(estimate, starts).value}
    for name, (value, mcse) in measures.items():
        columns |= {name: value, f"{name}_mcse": mcse}
    return columns
