"""Likelihood-ratio and F tests between models, and their information criteria."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from mixedbook.errors import InputError
from mixedbook.fitting.generalised_solution import GeneralisedSolution
from mixedbook.inference.arguments import check_fit, checked_names
from mixedbook.inference.deviance import deviance, pearson_dispersion, residual_df
from mixedbook.inference.footing import on_one_footing
from mixedbook.inference.nesting import Nesting, nesting
from mixedbook.inference.wide_table import WideTable
from mixedbook.models import Fit

_TIE = 1e-3  # at a boundary, a likelihood ratio below this is zero
_INTEGRATION_ERROR = 0.05  # how far below zero approximation alone can take one


class Test(NamedTuple):
    statistic: float = np.nan
    df: float = np.nan
    p_value: float = np.nan
    reference: str = ""


def compare(*fits: Fit, names: Sequence[str] | None = None) -> pd.DataFrame:
    """A row a model, smallest first, each tested against the nearest above that is nested in it.

    `reference` names the distribution behind the p-value, or says why there is none. `method`
    says how each likelihood was found, and whether the model was refitted to make it comparable.
    """
    if len(fits) < 2:
        raise InputError("compare needs two or more fits, as in compare(small, large).")
    for fit in fits:
        check_fit(fit, converged=False)
    names = _default_names(fits) if names is None else checked_names(names, len(fits))
    levelled = on_one_footing(fits, names)
    rows: dict[str, tuple] = {}
    for k, (against, relation) in tested_pairs(levelled).items():
        fit, test = levelled[k], Test(reference="not nested" if rows else "")
        if against is not None and relation is not None:
            test = nested_test(levelled[against], fit, relation)
            if names[against] != next(reversed(rows)):
                test = test._replace(reference=f"{test.reference}, against {names[against]}")
        rows[names[k]] = (fit.n_parameters, fit.llf, fit.aic, fit.bic, *test, _method(fits[k], fit))
    columns = ["n_parameters", "llf", "aic", "bic", *Test._fields, "method"]
    return WideTable(list(rows.values()), pd.Index(rows, name="model"), columns)


def tested_pairs(fits: Sequence[Fit]) -> dict[int, tuple[int | None, Nesting | None]]:
    """In the order of the table's rows: each fit's position, and that of its null model."""
    order = sorted(range(len(fits)), key=lambda k: fits[k].n_parameters)
    pairs: dict[int, tuple[int | None, Nesting | None]] = {}
    for k in order:
        nested = ((j, relation) for j in reversed(pairs) if (relation := nesting(fits[j], fits[k])))
        pairs[k] = next(nested, (None, None))
    return pairs


def nested_test(small: Fit, large: Fit, relation: Nesting) -> Test:
    """For fits on one footing."""
    df = relation.df
    if df == 0:
        return Test(df=0, reference="the same model")
    if np.isfinite(den_df := residual_df(large)):
        f = max(deviance(small) - deviance(large), 0) / df / pearson_dispersion(large)
        return Test(f, df, special.fdtrc(df, den_df, f), f"F({df}, {den_df})")
    ratio = 2 * (large.llf - small.llf)
    if ratio < -_INTEGRATION_ERROR:
        return Test(ratio, df, reference="none: the larger model fits worse, so missed its optimum")
    ratio = ratio if ratio > _TIE * bool(relation.boundaries) else 0.0
    if not relation.boundaries:
        return Test(ratio, df, special.chdtrc(df, ratio), f"χ²({df})")
    # Exact for one boundary. Any more only narrow the alternative, and so lower the true p-value.
    p = (special.chdtrc(df, ratio) + (special.chdtrc(df - 1, ratio) if df > 1 else 0)) / 2
    bound = ", conservative" if relation.boundaries > 1 else ""
    return Test(
        ratio, df, p if ratio else 1.0, f"50:50 mixture of χ²({df - 1}) and χ²({df}){bound}"
    )


def _default_names(fits: Sequence[Fit]) -> list[str]:
    options = (
        [fit.formula for fit in fits],
        [f"{fit.formula} ({fit.family})" for fit in fits],
        [f"{fit.formula} ({fit.family}, {fit.link})" for fit in fits],
        [f"{k + 1}: {fit.formula}" for k, fit in enumerate(fits)],
    )
    return next(names for names in options if len(set(names)) == len(fits))


def _method(given: Fit, used: Fit) -> str:
    method = "quasi-likelihood" if used.distribution.quasi else "ML"
    if isinstance(used.solution, GeneralisedSolution):
        method += ", Laplace" if used.nagq == 1 else f", {used.nagq} nodes"
    if given.reml:
        return f"{method}, refitted from REML"
    return f"{method}, refitted" if given.method != used.method else method
