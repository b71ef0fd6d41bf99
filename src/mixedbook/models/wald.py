"""Wald tests and intervals from estimates, standard errors and degrees of freedom."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mixedbook.errors import InputError, unknown_name


def check_level(level: float) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def critical_value(df: np.ndarray, level: float) -> np.ndarray:
    """Of a two-sided t interval; infinite df gives the normal one."""
    check_level(level)
    return special.stdtrit(df, (1 + level) / 2)


def p_value(statistic: np.ndarray, df: np.ndarray) -> np.ndarray:
    return 2 * special.stdtr(df, -abs(statistic))


def contrast_rows(given: Any, names: tuple[str, ...], shown: np.ndarray) -> np.ndarray:
    """Weights over all `names`, from weights by name or in the order of the `shown` ones."""
    if isinstance(given, pd.DataFrame) and given.columns.inferred_type == "string":
        given = given.to_dict("records")
    elif isinstance(given, pd.Series) and given.index.inferred_type == "string":
        given = given.to_dict()
    given = [given] if isinstance(given, Mapping) else given
    if isinstance(given, list) and all(isinstance(row, Mapping) for row in given):
        for name in set().union(*given) - set(names):
            raise unknown_name("coefficient", name, names)
        given = [[row.get(name, 0) for name in names] for row in given]
    try:
        rows = np.atleast_2d(np.asarray(given, float))
    except (TypeError, ValueError):
        rows = np.full((1, 1), np.nan)
    if rows.ndim > 2 or rows.shape[1] not in {len(names), shown.sum()} or np.isnan(rows).any():
        raise InputError(
            "A contrast is weights by name, as in {'f[b]': 1, 'f[c]': -1}, or a weight for each of "
            f"the {shown.sum()} coefficients."
        )
    if rows.shape[1] == len(names):
        return rows
    padded = np.zeros((len(rows), len(names)))
    padded[:, shown] = rows
    return padded


def wald_table(estimate: np.ndarray, se: np.ndarray, df: np.ndarray, level: float) -> pd.DataFrame:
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
    return pd.DataFrame(np.column_stack(values), columns=_COLUMNS.copy())


_COLUMNS = pd.Index(["estimate", "se", "df", "statistic", "p_value", "lower", "upper"])
