"""The power of each design that was simulated, and the designs that are enough."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from mixedbook.errors import unknown_name
from mixedbook.simulation.checks import check_probability, finite_numbers
from mixedbook.simulation.performance import COUNTS, run_note, share_mcse


@dataclass(frozen=True, eq=False, repr=False)
class Power:
    table: pd.DataFrame  # a row for each effect, size and number of groups
    term: str
    test: str  # its name
    factor: str  # whose groups are counted
    unit: str  # what a group's size counts: "rows", or a nested factor's groups
    own_sizes: bool  # the groups keep the model's sizes, so `size` is their mean
    alpha: float
    target: float | None  # if the designs were searched for
    seed: int

    @property
    def note(self) -> str:
        """The size of the simulation and how its fits ended, for a caption."""
        replicates, ended = self.table["replicates"], self.table[COUNTS].sum()
        return run_note(replicates.iloc[0], "design", self.seed, replicates.sum(), ended)

    def needed(self, target: float | None = None) -> pd.DataFrame:
        """For each effect and size, the row with the fewest groups that reaches the target.

        That is by default the one searched for, or 0.8. Where no design does, there is no row.
        """
        check_probability("target", target := (self.target or 0.8) if target is None else target)
        enough = self.table[(self.table["power"] >= target) & (self.table["effect"] != 0)]
        return enough.drop_duplicates(["effect"] if self.own_sizes else ["effect", "size"])

    def smallest(
        self, target: float | None = None, group_cost: float = 0, effect: Any = None
    ) -> pd.Series | None:
        """The cheapest of the `needed` designs, if there is any.

        A design costs its rows, and `group_cost` rows more for each group. `effect` is by
        default the first that is not zero.
        """
        effects = self.table["effect"].unique().tolist()
        effect = next(filter(None, effects), 0) if effect is None else effect
        if effect not in effects:
            raise unknown_name("effect", effect, effects)
        needed = self.needed(target)
        if (enough := needed[needed["effect"] == effect]).empty:
            return None
        cost = enough["rows"] + finite_numbers("group_cost", group_cost)[0] * enough["groups"]
        return enough.astype(object).loc[enough.loc[cost == cost.min(), "power"].idxmax()]

    def __repr__(self) -> str:
        lines = [
            f"Power of the {self.test} of {self.term} at {self.alpha:g}, by groups of "
            f"{self.factor} and {self.unit} in each.",
            self.note,
            _printed(self.table),
        ]
        if self.target is not None and (needed := self.needed()).empty:
            lines.append(f"No design reaches {self.target:g}.")
        elif self.target is not None:
            lines += [f"The fewest groups that reach {self.target:g}:", _printed(needed)]
        return "\n".join(lines)


def share_significant(p_values: np.ndarray, alpha: float) -> dict[str, float]:
    """With Wilson's 95% interval, which keeps a width when every replicate agrees."""
    share, count, z = np.mean(p_values < alpha), len(p_values), ndtri(0.975)
    reach = z * np.sqrt(share * (1 - share) * count + z**2 / 4)
    lower, upper = (share * count + z**2 / 2 + np.array([-reach, reach])) / (count + z**2)
    return {
        "power": share,
        "power_mcse": share_mcse(share, count),
        "lower": max(lower, 0),
        "upper": min(upper, 1),
        "replicates": count,
    }


def _printed(table: pd.DataFrame) -> str:
    return table.to_string(index=False, float_format="{:.3g}".format)
