"""Whether one group, or one row of a model without groups, decides a result."""

import numpy as np
import pandas as pd
from scipy import special

from mixedbook.inference.diagnostics.deletion import Deletions, deletions
from mixedbook.inference.diagnostics.verdicts import (
    LEVEL,
    OK,
    POSSIBLE,
    PROBLEM,
    SKIPPED,
    SLIGHT,
    Check,
)
from mixedbook.inference.diagnostics.watched import watched_contrasts
from mixedbook.models import Fit

_SHIFT = 1.0  # standard errors
_FEWEST = 4


def influence(fit: Fit) -> Check:
    names, contrasts = watched_contrasts(fit)
    if not len(names):
        return Check(SKIPPED, "The model has no coefficient that a group could move.")
    solution = fit.solution
    whitened = contrasts @ solution.whitener[0].T
    se = np.sqrt(np.vecdot(whitened @ solution.whitened_cov[0], whitened))
    watched = pd.DataFrame({"estimate": contrasts @ solution.beta[0], "se": se}, names)
    df = _degrees_of_freedom(fit, contrasts)
    tables = [
        _summarise(part, watched, df)
        for part in deletions(fit, contrasts)
        if len(part.levels) >= _FEWEST
    ]
    if not tables:
        return Check(SKIPPED, f"There are fewer than {_FEWEST} groups.")
    table = pd.concat(tables, ignore_index=True)
    table["p_value"] = np.minimum(table["p_value"] * len(table) * len(watched), 1)
    return _verdict(table, fit)


def _degrees_of_freedom(fit: Fit, contrasts: np.ndarray) -> np.ndarray:
    """For each contrast: the df of its variance's estimate, and that estimate's divisor, which
    maximum likelihood does not reduce for the coefficients fitted at the same level."""
    df, own = (
        fit.solution.df(rows)[0].clip(2, 1e9) for rows in (contrasts, np.eye(contrasts.shape[1]))
    )
    spent = (own <= 1.5 * df[:, None]).sum(axis=1) * (bool(fit.ngroups) and not fit.reml)
    return np.array([(df - spent).clip(2), df] if fit.family == "gaussian" else [df, df + spent])


def _summarise(part: Deletions, watched: pd.DataFrame, df: np.ndarray) -> pd.DataFrame:
    """For each group, the contrast that it moves most."""
    name, levels, change, variance = part
    se, estimate = watched["se"].to_numpy(), watched["estimate"].to_numpy()
    known = variance > 1e-12 * se**2
    z, (free, divisor) = np.where(known, change / np.sqrt(variance), 0), df
    # An outlier inflates the variance that judges it, so studentise without it.
    deflation = np.sqrt(np.maximum(divisor - z**2, 0.03 * divisor) / (free - 1))
    shift = np.where(known, change / se, 0)
    most = abs(shift / deflation).argmax(axis=1)
    pick = np.arange(len(levels)), most
    return pd.DataFrame(
        {
            "group": name,
            "level": np.asarray(levels, object),
            "term": pd.Categorical.from_codes(most, watched.index),
            "estimate": estimate[most],
            "without": estimate[most] + change[pick] * known[pick],
            "shift": shift[pick],
            "large": abs(shift / deflation)[pick] > _SHIFT,
            "p_value": 2 * special.stdtr(free[most] - 1, -abs(z / deflation)[pick]),
        }
    )


def _verdict(table: pd.DataFrame, fit: Fit) -> Check:
    large, size = table.pop("large"), table["shift"].abs()
    table["outlying"] = large & (table["p_value"] < LEVEL)
    worst = table.loc[size[table["outlying"] | ~table["outlying"].any()].idxmax()]
    verdict = PROBLEM if worst["outlying"] else OK
    if verdict == OK and size.max() > _SHIFT:
        verdict = POSSIBLE if size.max() > 2 * _SHIFT else SLIGHT
    unit, who = "group", f"{worst['group']} {worst['level']}"
    if not fit.ngroups:
        unit, who = "row", fit.design.row(int(table.index.get_loc(worst.name)))
    move = f"{worst['term']} by {abs(worst['shift']):.2f} standard errors"
    ends = f"from {worst['estimate']:.3g} to about {worst['without']:.3g}".replace(" -", " −")
    others = int(table["outlying"].sum()) - 1
    finding = {
        OK: f"No one {unit} decides the result: leaving out {who}, the most influential, "
        f"moves {move}.",
        SLIGHT: f"Leaving out {who} moves {move}, {ends}. It carries much weight, but is not "
        "clearly an outlier.",
        PROBLEM: f"Leaving out {who} moves {move}, {ends}."
        + (
            f" {others} more {unit}{'s stand' if others > 1 else ' stands'} out."
            if others > 0
            else ""
        ),
    }[SLIGHT if verdict == POSSIBLE else verdict]
    advice = (
        f"Check the data of {who}. If they are sound, keep them, and report the fit with and "
        "without."
    ) * (verdict in (PROBLEM, POSSIBLE))
    return Check(
        verdict, finding, advice, "shift in SEs", abs(worst["shift"]), worst["p_value"], table
    )
