"""New data sets from a fit: responses drawn from the model, or whole clusters drawn again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, unknown_name
from mixedbook.fitting.problem import parents
from mixedbook.formula import Design, GroupingFactor, build_design, parse_formula, quote_name
from mixedbook.models.fit import Fit
from mixedbook.models.identifiability import is_nested


def check_can_draw(fit: Fit, otherwise: str = "") -> None:
    if fit.distribution.quasi:
        raise InputError(f"A {fit.family} model has no distribution to draw from.{otherwise}")
    if fit.family != "gaussian" and (fit.design.repeats != 1).any():
        raise InputError(
            f"The weights of this {fit.family} model do not say how to draw new responses. If "
            f"they count repeated rows, fit the rows written out.{otherwise}"
        )


def with_response(fit: Fit, y: np.ndarray) -> Design:
    """The fit's design with another response, in its table too, so that it can be refitted."""
    design, name = fit.design, fit.design.formula.response
    frame, outcome = design.frame.copy(), quote_name(name)
    frame[name] = y
    if design.formula.outcome.is_call("cbind"):
        frame[name] = np.rint(y * design.trials)
        frame[f"{name} trials"] = design.trials
        outcome = f"cbind({outcome}, {quote_name(f'{name} trials')} - {outcome})"
    formula = (
        design.formula.edited(outcome=parse_formula(f"{outcome} ~ 1").outcome)
        if name not in design.frame
        else design.formula
    )
    weights = design.repeats if formula.outcome.is_call("cbind") else design.weights
    return build_design(formula, frame, family=fit.family, weights=weights)


@dataclass(frozen=True)
class Clusters:
    """A design's rows by cluster. Factors that lie inside the clusters are copied with them."""

    design: Design
    name: str
    order: np.ndarray  # the rows, cluster by cluster
    sizes: np.ndarray
    inside: tuple[bool, ...]  # for each factor

    @classmethod
    def of(cls, design: Design, cluster: Any = None) -> "Clusters":
        name, codes = _cluster_codes(design, cluster)
        sizes = np.bincount(codes)
        if len(sizes) < 2:
            raise InputError("There is only one cluster, so there is nothing to resample.")
        inside = tuple(parents(f.codes, f.n_levels, codes) is not None for f in design.factors)
        return cls(design, name, np.argsort(codes, kind="stable"), sizes, inside)

    def __len__(self) -> int:
        return len(self.sizes)

    def rows(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the chosen clusters, and for each row its cluster's place in `chosen`."""
        sizes = self.sizes[chosen]
        copy = np.repeat(np.arange(len(chosen)), sizes)
        within = np.arange(len(copy)) - (sizes.cumsum() - sizes)[copy]
        return self.order[(self.sizes.cumsum() - self.sizes)[chosen][copy] + within], copy

    def take(self, rows: np.ndarray, copy: np.ndarray) -> Design:
        """The arrays of those rows, each copy of a cluster being a new one."""
        return take_rows(self.design, rows, [copy * inside for inside in self.inside])

    def rebuilt(self, rows: np.ndarray, copy: np.ndarray, family: str) -> Design:
        """As `take`, but from the table, in which the copies are labelled apart."""
        design = self.design
        frame = design.frame.iloc[rows].reset_index(drop=True)
        for name in self.label_columns():
            frame[name] = frame[name].astype(str) + " #" + (copy + 1).astype(str)
        weights = design.given_weights[rows]
        return build_design(
            design.formula, frame, family=family, weights=weights, event=design.event
        )

    def label_columns(self) -> set[str]:
        """The columns that only name groups inside the clusters."""
        formula, pairs = (
            self.design.formula,
            list(zip(self.design.factors, self.inside, strict=True)),
        )
        busy = {
            *formula.predictors,
            *(name for f, inside in pairs if not inside for name in f.variables),
        }
        busy |= {name for bar in formula.bars for term in bar.terms for name in term.variables}
        for factor, inside in pairs:
            if inside and busy.issuperset(factor.variables):
                raise InputError(
                    f"Copies of {factor.name!r} cannot be labelled apart, as its columns are also "
                    "predictors. Give its groups a column of their own."
                )
        return {name for f, inside in pairs if inside for name in f.variables} - busy

    @property
    def crossing(self) -> list[str]:
        """The factors whose groups span several clusters."""
        return [
            f.name for f, inside in zip(self.design.factors, self.inside, strict=True) if not inside
        ]


def take_rows(design: Design, rows: np.ndarray, copies: list[np.ndarray]) -> Design:
    """Only the arrays follow. Rows with different `copies` of a factor are in different groups."""
    pairs = zip(design.factors, copies, strict=True)
    return replace(
        design,
        X=design.X.take(rows, axis=1),
        y=design.y[rows],
        offset=design.offset[rows],
        weights=design.weights[rows],
        trials=None if design.trials is None else design.trials[rows],
        factors=tuple(_take_factor(factor, rows, copy) for factor, copy in pairs),
    )


def _take_factor(factor: GroupingFactor, rows: np.ndarray, copy: np.ndarray) -> GroupingFactor:
    levels, codes = np.unique(copy * factor.n_levels + factor.codes[rows], return_inverse=True)
    columns = factor.columns.take(rows, axis=1)
    return replace(factor, codes=codes.astype(np.int32), n_levels=len(levels), columns=columns)


def outermost(design: Design) -> GroupingFactor | None:
    """The factor in which all the others are nested."""
    return next((f for f in design.factors if all(is_nested(o, f) for o in design.factors)), None)


def _cluster_codes(design: Design, cluster: Any) -> tuple[str, np.ndarray]:
    factors = {factor.name: factor for factor in design.factors}
    if cluster is None:
        if (factor := outermost(design)) is not None:
            return factor.name, factor.codes
        if not factors:
            raise InputError("The model has no groups. Pass each row's, as cluster=data['site'].")
        raise InputError(
            f"{' and '.join(factors)} are crossed, so no clusters are independent. Name one to "
            "resample, holding the others' groups fixed, or use the parametric bootstrap."
        )
    if isinstance(cluster, str):
        if cluster in factors:
            return cluster, factors[cluster].codes
        if cluster not in design.frame:
            hint = f" For a column outside the model, pass its values: data[{cluster!r}]."
            raise InputError(f"{unknown_name('cluster', cluster, [*factors, *design.frame])}{hint}")
        cluster = design.frame[cluster]
    labels = cluster if isinstance(cluster, pd.Series) else pd.Series(np.ravel(cluster))
    if (
        isinstance(cluster, pd.Series)
        and not labels.index.equals(design.index)
        and labels.index.is_unique
    ):
        labels = labels.reindex(design.index)
    if len(labels) != len(design.y) or labels.isna().any():
        raise InputError(
            f"cluster needs a label for each of the {len(design.y):,} rows fitted. A Series is "
            "matched to them by its index, so it may hold rows that were dropped."
        )
    return str(labels.name or "cluster"), pd.factorize(labels, sort=True)[0]
