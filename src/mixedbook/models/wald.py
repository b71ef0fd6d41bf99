"""Wald tests and intervals from estimates, standard errors and degrees of freedom."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from mixedbook.errors import InputError


def check_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def critical_value(df: np.ndarray, level: float) -> np.ndarray:
    """Of a two-sided t interval; infinite df gives the normal one."""
    check_level(level)
    return special.stdtrit(df, (1 + level) / 2)


def p_value(statistic: np.ndarray, df: np.ndarray) -> np.ndarray:
    return 2 * special.stdtr(df, -abs(statistic))


def wald_table(
    estimate: np.ndarray,
    se: np.ndarray,
    df: np.ndarray,
    level: float,
    index: pd.Index | None = None,
) -> pd.DataFrame:
    with np.errstate(all="ignore"):
        statistic = estimate / se
    margin = critical_value(df, level) * se
    values = [
        estimate,
        se,
        df,
        statistic,
        p_value(statistic, df),
        estimate - margin,
        estimate + margin,
    ]
    return pd.DataFrame(np.column_stack(values), index=index, columns=_COLUMNS.copy())


_COLUMNS = pd.Index(["estimate", "se", "df", "statistic", "p_value", "lower", "upper"])
