"""Wald F tests of whole terms.

A hypothesis is a subspace: what a term's columns add to those of the terms it is adjusted for.
That does not depend on how factors are coded, and it shrinks by itself when cells are empty.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.fitting.linear_solution import LinearSolution
from mixedbook.fitting.scaling import independent_columns, whitener
from mixedbook.fitting.threads import quietly
from mixedbook.inference.arguments import check_choice, check_fit
from mixedbook.inference.comparison import nested_test
from mixedbook.inference.deviance import residual_df
from mixedbook.inference.footing import on_one_footing
from mixedbook.inference.joint_test import f_tail, wald_f
from mixedbook.inference.nesting import Nesting, spans
from mixedbook.inference.wide_table import WideTable
from mixedbook.models import Fit
from mixedbook.models.build import fit_design
from mixedbook.models.fit import DF_METHODS
from mixedbook.models.options import checks_keywords

_TYPES = {"2": 2, "II": 2, "3": 3, "III": 3}
_COLUMNS = ["statistic", "df", "den_df", "p_value", "note"]

Row = tuple[float, int, float, float, str]
_UNTESTABLE: Row = np.nan, 0, np.nan, np.nan, "not testable: other terms determine it"


@checks_keywords
def anova(fit: Fit, type: int | str = 3, df: str = "satterthwaite") -> pd.DataFrame:
    """A row a term: its F statistic on `df` and `den_df` degrees of freedom, and the p-value.

    Type 3 adjusts a term for all others: it is averaged equally over the factors that it
    interacts with, and taken at zero of such covariates. Type 2 adjusts it for the terms that do
    not contain it. For a linear mixed model, `df` is "satterthwaite" or "kenward-roger".
    """
    check_fit(fit)
    if isinstance(type, Fit):
        raise InputError("anova tests the terms of one model. For two, use compare(small, large).")
    if str(type) not in _TYPES:
        raise InputError(f"type must be 2 or 3, not {type!r}.")
    check_choice("df method", df, DF_METHODS)
    with quietly():
        hypotheses = _Hypotheses(fit, _TYPES[str(type)])
        rows = {term.label: hypotheses.test(term.label, df) for term in fit.design.formula.terms}
    return WideTable(list(rows.values()), pd.Index(rows, name="term"), _COLUMNS)


class _Hypotheses:
    """Columns are held as coordinates in an orthonormal basis of the model's space."""

    def __init__(self, fit: Fit, kind: int) -> None:
        self.fit, self.kind, design = fit, kind, fit.design
        X = design.X[~fit.columns.aliased]
        self.basis = whitener(X) @ X
        to_coordinates = self.basis.T / fit.nobs
        self.own = self.coded = design.X @ to_coordinates
        self.treatment = self.own
        # A formula that skips a margin can mean another model under another coding.
        if not np.array_equal(treatment := design.recoded("treatment"), design.X):
            self.treatment = treatment @ to_coordinates if spans(X, treatment) else self.own
        if kind == 3 and spans(X, sum_coded := design.recoded("sum")):
            self.coded = sum_coded @ to_coordinates
        self.terms = {t: at for t, at in design.terms.items() if not fit.columns.aliased[at].all()}
        # Type 2 projects by least squares in lmerTest, and by the information everywhere else.
        self.metric = np.eye(len(X))
        if kind == 2 and not isinstance(fit.solution, LinearSolution) and not fit.separated:
            to_whitened = fit.solution.whitener[0] @ self.own[fit.columns.fitted]
            cov = to_whitened.T @ fit.solution.whitened_cov[0] @ to_whitened
            self.metric = np.linalg.inv(np.linalg.cholesky(cov)).T
        self.lengths = np.linalg.norm(self.own, axis=1)
        # What a term adds to all the others is spanned by its rows of the dual basis. One inverse
        # then serves every such term, where a decomposition for each would cost p times as much.
        self.dual = None
        used = [k for at in self.terms.values() for k in range(at.start, at.stop)]
        if len(used) == len(X) and independent_columns(self.coded[used])[0].all():
            q, r = np.linalg.qr((self.coded[used] @ self.metric).T)
            self.dual = np.zeros_like(self.coded)
            self.dual[used] = np.linalg.solve(r, q.T)

    def test(self, term: str, method: str) -> Row:
        fit, where = self.fit, self.fit.design.terms[term]
        width, adjusted = where.stop - where.start, self._adjusted(term)
        if term not in self.terms:
            return _UNTESTABLE
        if self.dual is not None and len(adjusted) == len(self.terms) - 1:
            rank, added = width, np.linalg.qr(self.dual[where].T)[0].T
        else:
            columns, rank = self._columns(term)
            if rank == 0:
                return _UNTESTABLE
            added = np.linalg.qr((columns @ self.metric).T)[0].T[-rank:]
        added = added @ self.metric.T
        # Satterthwaite's df depend a little on the basis; lmerTest's is the treatment contrasts.
        loadings = self.treatment[where] @ added.T
        if len(loadings := loadings[independent_columns(loadings)[0]]) == rank:
            added = np.linalg.solve(loadings.T, added)
        contrasts = added @ self.own.T
        sizes = np.outer(np.linalg.norm(added, axis=1), self.lengths)
        contrasts[abs(contrasts) < 1e-12 * sizes] = 0
        if fit.separated and not fit.columns.estimable(contrasts).all():
            return self._likelihood_ratio(*self._columns(term))
        statistic, den_df = _wald(fit, contrasts[:, fit.columns.fitted], method)
        note = f"only {rank} of {width} df can be estimated" if rank < width else ""
        return statistic, rank, den_df, float(f_tail(statistic, rank, den_df)), note

    def _columns(self, term: str) -> tuple[np.ndarray, int]:
        """Independent columns, of the terms adjusted for and last this one; how many are its."""
        own = self.coded[self.fit.design.terms[term]]
        columns = np.vstack([*(self.coded[at] for at in self._adjusted(term)), own])
        kept = independent_columns(columns)[0]
        return columns[kept], int(kept[-len(own) :].sum())

    def _adjusted(self, term: str) -> list[slice]:
        parts = self.fit.design.term_variables
        return [
            where
            for other, where in self.terms.items()
            if other != term and (self.kind == 3 or not parts[term] < parts[other])
        ]

    def _likelihood_ratio(self, columns: np.ndarray, rank: int) -> Row:
        """Separation leaves no Wald test, but the likelihoods still have their limits."""
        fit, note = self.fit, "separation: likelihood-ratio test"
        designs = (replace(fit.design, X=kept @ self.basis) for kept in (columns[:-rank], columns))
        fits = [fit_design(design, fit.method) for design in designs]
        if not all(one.converged for one in fits):
            return np.nan, rank, np.nan, np.nan, "separation: no test"
        small, large = on_one_footing(fits)
        test = nested_test(small, large, Nesting(rank, 0))
        statistic = test.statistic / (1 if fit.distribution.quasi else rank)
        return statistic, rank, residual_df(large), test.p_value, note


def _wald(fit: Fit, contrasts: np.ndarray, method: str) -> tuple[float, float]:
    solution = fit.solution
    if method != "kenward-roger":
        statistic, den_df = wald_f(solution, contrasts)
        return statistic[0], den_df[0]
    triangle = np.linalg.qr(solution.whitener[0] @ contrasts.T, mode="r")
    rows = np.linalg.solve(np.transpose(triangle), contrasts)  # orthonormal, once whitened
    scale, df = fit.kenward_roger.test(rows)
    estimates, cov = rows @ solution.beta[0], rows @ fit.kenward_roger.cov @ rows.T
    return scale * estimates @ np.linalg.solve(cov, estimates) / len(rows), df
