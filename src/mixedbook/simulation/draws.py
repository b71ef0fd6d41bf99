"""A bootstrap's draws, and the intervals that follow from them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixedbook.inference.arguments import check_choice
from mixedbook.models.wald import critical_value

INTERVALS = ("percentile", "basic", "normal")
_HUGE = 1e300  # stands for infinity while quantiles are interpolated


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    estimate: pd.Series  # from the fit itself
    draws: pd.DataFrame  # a row for each replicate: NaN if it failed, ±inf where it separated
    status: pd.Series  # of each replicate: ok, singular, separated or failed
    method: str  # how the data sets were made, in words
    seed: int

    @property
    def counts(self) -> dict[str, int]:
        """Replicates by status."""
        return {str(name): int(n) for name, n in self.status.value_counts(sort=False).items()}

    def conf_int(self, alpha: float = 0.05, method: str = "percentile") -> pd.DataFrame:
        """Percentile, basic (reflected about the estimate) or normal (less the bias)."""
        check_choice("interval", method, INTERVALS)
        z = critical_value(np.array(np.inf), 1 - alpha)
        if method == "normal":
            bias, se = self._moments()
            lower, upper = self.estimate - bias - z * se, self.estimate - bias + z * se
        else:
            ends = self.draws.clip(-_HUGE, _HUGE).quantile([alpha / 2, 1 - alpha / 2])
            ends = ends.mask(ends.abs() > _HUGE / 1e20, np.copysign(np.inf, ends))
            lower, upper = ends.iloc[0], ends.iloc[1]
            if method == "basic":
                lower, upper = 2 * self.estimate - upper, 2 * self.estimate - lower
        return pd.DataFrame({"lower": lower, "upper": upper}).rename_axis("term")

    @property
    def table(self) -> pd.DataFrame:
        """Estimate, bias, SE, the 95% percentile interval, and how many draws it rests on."""
        bias, se = self._moments()
        moments = pd.DataFrame({"estimate": self.estimate, "bias": bias, "se": se})
        return moments.join(self.conf_int()).assign(used=self.draws.count()).rename_axis("term")

    def _moments(self) -> tuple[pd.Series, pd.Series]:
        with np.errstate(invalid="ignore"):
            se = self.draws.std().mask(np.isinf(self.draws).any(), np.inf)
            return self.draws.mean() - self.estimate, se

    def __repr__(self) -> str:
        counts = ", ".join(f"{n:,} {name}" for name, n in self.counts.items() if name != "ok")
        table = self.table.rename_axis(None).to_string(float_format="{:.4g}".format)
        return (
            f"{self.method}\n{len(self.draws):,} replicates, seed {self.seed}: {counts}.\n{table}"
        )
