"""What a study's method said about each data set, in whichever form it said it."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, unknown_name
from mixedbook.models.fit import Fit
from mixedbook.models.wald import critical_value, p_value
from mixedbook.simulation.refits import NOT_CONVERGED, Refits, Status

COLUMNS = ["estimate", "se", "df", "p_value", "lower", "upper"]
_FORMS = (
    "A method must return a fit, {term: (estimate, se)} with df as an optional third, or a table "
    f"with one row a term and some of the columns {', '.join(COLUMNS)}"
)


class Answers:
    """What one method said about some terms, in each data set of a batch."""

    def __init__(self, count: int, terms: Sequence[str], level: float) -> None:
        self.terms, self.level = terms, level
        self.values = np.full((count, len(terms), len(COLUMNS)), np.nan)
        self.status = np.full(count, Status.failed, np.int8)
        self.error = np.full(count, "", object)
        self.reported: set[str] = set()

    def put_refits(self, members: Any, refits: Refits, names: Sequence[str]) -> None:
        self.status[members], self.error[members] = refits.status, refits.error
        self.reported.update(names)
        for position, term in enumerate(self.terms):
            if term in names:
                found = [part[:, names.index(term)] for part in (refits.beta, refits.se, refits.df)]
                self.values[members, position, :3] = np.column_stack(found)

    def put_error(self, member: int, error: Exception) -> None:
        self.status[member] = Status.of_error(error)
        self.error[member] = str(error) or type(error).__name__

    def put(self, member: int, answer: Any) -> None:
        """What a user's function returned."""
        if answer is None or not getattr(answer, "converged", True):
            self.error[member] = "The method returned None." if answer is None else NOT_CONVERGED
            return
        try:
            table = self._as_table(answer).rename(index=str)
            values = table.reindex(index=self.terms, columns=COLUMNS).to_numpy(float)
            is_valid = "estimate" in table or "p_value" in table
        except (TypeError, ValueError):
            is_valid = False
        if not is_valid:
            raise InputError(f"{_FORMS}. It returned {repr(answer)[:200]}")
        if (values[:, 1] < 0).any():
            raise InputError("A method returned a negative standard error.")
        self.reported.update(table.index)
        self.values[member], self.status[member] = values, _status(answer, table)
        is_blank = table.index.isin(self.terms).any() and np.isnan(values[:, [0, 3]]).all()
        if is_blank and self.status[member] < Status.separated:
            self.status[member], self.error[member] = Status.failed, "The estimate is NaN."

    def _as_table(self, answer: Any) -> pd.DataFrame:
        if isinstance(answer, pd.DataFrame):
            return answer
        if isinstance(answer, Fit):
            return answer.coefficient_table(self.level)
        if hasattr(answer, "bse"):  # a result of statsmodels
            ends = pd.DataFrame(answer.conf_int(1 - self.level)).set_axis(COLUMNS[4:], axis=1)
            return ends.assign(estimate=answer.params, se=answer.bse, p_value=answer.pvalues)
        by_term = isinstance(answer, Mapping | pd.Series) and not (
            "estimate" in answer and "estimate" not in self.terms
        )
        if not by_term:
            (term,) = self.terms
            answer = {term: answer}
        return pd.DataFrame.from_dict({t: _as_row(v) for t, v in answer.items()}, orient="index")


def completed(values: np.ndarray, level: float) -> np.ndarray:
    """Rows of `COLUMNS`, with Wald tests and intervals wherever a method gave none of its own."""
    estimate, se, df = values.T[:3]
    df = np.where(np.isnan(df) & np.isfinite(se), np.inf, df)
    distinct, which = np.unique(df, return_inverse=True)
    margin = critical_value(distinct, level)[which] * se
    with np.errstate(all="ignore"):
        wald = [estimate, se, df, p_value(estimate / se, df), estimate - margin, estimate + margin]
    return np.where(np.isnan(values), np.column_stack(wald), values)


def _as_row(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping | pd.Series):
        return dict(value.items())
    numbers = [value] if isinstance(value, Real) else np.ravel(value)
    # Strict, because a fourth number could only be a guess at what the others mean.
    return dict(zip(COLUMNS[: min(len(numbers), 3)], numbers, strict=True))


def _status(answer: Any, table: pd.DataFrame) -> Status:
    if isinstance(answer, Fit):
        return Status.of(answer)
    names = set(table.get("status", ["ok"]))
    for name in names - Status.__members__.keys():
        raise unknown_name("status", name, Status.__members__)
    return max((Status[name] for name in names), default=Status.ok)
