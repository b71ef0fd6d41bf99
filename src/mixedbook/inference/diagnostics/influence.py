"""How far the fixed effects would move without each group, or each row of a model without groups.

One Newton step from the fit, with the variances held. For a linear model, and the outermost
factor of a linear mixed one, that is the exact change.
"""

import numpy as np
import pandas as pd
from scipy import special

from mixedbook.fitting.response import Response
from mixedbook.fitting.solution import MixedSolution
from mixedbook.inference.diagnostics.posterior import Posterior, score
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
from mixedbook.models.prediction import linear_predictor

_SHIFT = 1.0  # standard errors
_FEWEST = 4
_MOST_CELLS, _MOST_PRODUCTS = 2e7, 3e8  # groups × p², and rows × p²


def influence(fit: Fit) -> Check:
    problem, solution = fit.problem, fit.solution
    names, contrasts = watched_contrasts(fit)
    if not len(names):
        return Check(SKIPPED, "The model has no coefficient that a group could move.")
    watched = fit.contrast(contrasts).set_axis(names)
    to_watched = solution.whitener[0] @ contrasts[:, fit.columns.fitted].T
    eta = linear_predictor(fit, fit.design, True)
    eta = np.where(np.isfinite(eta), eta, 1)  # separated rows have no weight
    response = Response(fit.distribution, problem.y, problem.weights, np.array([[fit.dispersion]]))
    if isinstance(solution, MixedSolution):
        parts = _by_group(fit, Posterior(solution, problem, response, eta), to_watched)
    else:
        parts = _by_row(fit, response, eta, to_watched)
    df = _degrees_of_freedom(fit, watched["df"].to_numpy())
    tables = [
        _summarise(name, levels, change, variance, watched, df)
        for name, levels, change, variance in parts
        if len(levels) >= _FEWEST
    ]
    if not tables:
        return Check(SKIPPED, f"There are fewer than {_FEWEST} groups.")
    table = pd.concat(tables, ignore_index=True)
    table["p_value"] = np.minimum(table["p_value"] * len(table) * len(watched), 1)
    return _verdict(table, fit)


def _degrees_of_freedom(fit: Fit, df: np.ndarray) -> np.ndarray:
    """For each contrast: the df of its variance's estimate, and that estimate's divisor, which
    maximum likelihood does not reduce for the coefficients fitted at the same level."""
    df, own = df.clip(2, 1e9), fit.solution.df(np.eye(fit.problem.X.shape[1]))[0].clip(2, 1e9)
    spent = (own <= 1.5 * df[:, None]).sum(axis=1) * (bool(fit.ngroups) and not fit.reml)
    return np.array([(df - spent).clip(2), df] if fit.family == "gaussian" else [df, df + spent])


def _by_group(fit: Fit, posterior: Posterior, to_watched: np.ndarray) -> list[tuple]:
    system, weight, X = (
        posterior.system,
        posterior.weight[0],
        fit.solution.whitener[0] @ fit.problem.X[0],
    )
    absorbed = posterior.factor.solve(system.to_effects(posterior.z, (X * weight)[None]))
    left = X - system.to_rows(posterior.z, absorbed)[0]
    unit = np.linalg.inv(np.linalg.cholesky((X * weight) @ left.T))  # makes the information I
    absorbed, left, to_user = unit @ absorbed, unit @ left, unit @ to_watched
    scores, p, parts = score(posterior.response, posterior.mode)[0], len(X), []
    for k, factor in enumerate(fit.design.factors):
        # A group takes its own effects with it; those of the other factors stay.
        own, part = np.zeros(absorbed.shape), system.effects[posterior.order.index(k)]
        own[..., part] = absorbed[..., part]
        exposed = left + system.to_rows(posterior.z, own)[0]

        def totals(rows: np.ndarray, codes: np.ndarray = factor.codes) -> np.ndarray:
            return np.array([np.bincount(codes, row) for row in rows]).T

        pulls = totals(exposed * scores)
        if factor.n_levels * p**2 <= _MOST_CELLS and len(weight) * p**2 <= _MOST_PRODUCTS:
            shares = np.stack([totals(exposed * (row * weight)) for row in left], axis=1)
            values, vectors = np.linalg.eigh((shares + shares.mT) / 2)
            # What a group alone determines cannot be estimated without it, and is passed over.
            gain, axes = np.where(values < 1 - 1e-6, 1 / (1 - values), 0), vectors.mT @ to_user
            change = -np.einsum("jab,ja,jb,jbc->jc", vectors, pulls, gain, axes, optimize=True)
            variance = np.einsum("jb,jbc->jc", gain * values.clip(0), axes**2)
            variance[np.einsum("jb,jbc->jc", gain == 0, axes**2) > 1e-6 * (to_user**2).sum(0)] = 0
        else:  # to first order, as if no group had much leverage
            change = -pulls @ to_user
            variance = totals((to_user.T @ exposed) * (to_user.T @ left) * weight)
        parts.append((factor.name, factor.levels, change, variance))
    return parts


def _by_row(fit: Fit, response: Response, eta: np.ndarray, to_watched: np.ndarray) -> list[tuple]:
    scale = fit.dispersion if fit.distribution.quasi else 1
    weight, scores = response.expected_weight(eta[None])[0] / scale, score(response, eta[None])[0]
    X = fit.solution.whitener[0] @ fit.problem.X[0]
    solved = np.linalg.solve((X * weight) @ X.T, X)
    spare = 1 - weight * (X * solved).sum(axis=0)
    gain, reach = np.where(spare > 1e-6, 1 / spare, 0), solved.T @ to_watched
    change, variance = (
        -reach * (scores / scale * gain)[:, None],
        reach**2 * (weight * gain)[:, None],
    )
    return [("row", fit.design.index, change, variance)]


def _summarise(
    name: str,
    levels: pd.Index,
    change: np.ndarray,
    variance: np.ndarray,
    watched: pd.DataFrame,
    df: np.ndarray,
) -> pd.DataFrame:
    """For each group, the contrast that it moves most."""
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
