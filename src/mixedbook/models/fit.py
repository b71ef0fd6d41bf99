"""The result of `lmer`, `glmer` and `glm`."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, unknown_name
from mixedbook.fitting.drawing import Population
from mixedbook.fitting.families import FAMILIES, Family, get_family
from mixedbook.fitting.kenward_roger import KenwardRoger
from mixedbook.fitting.linear_solution import LinearSolution
from mixedbook.fitting.problem import Problem
from mixedbook.fitting.solution import MixedSolution, Solution
from mixedbook.formula import Design, Formula
from mixedbook.models import notes, prediction, summary
from mixedbook.models.columns import Columns
from mixedbook.models.options import Method, checks_keywords
from mixedbook.models.wald import contrast_rows, wald_table

DF_METHODS = ("satterthwaite", "kenward-roger")


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A fitted model. Every table is a fresh copy, so nothing done to one changes the fit."""

    design: Design
    method: Method
    columns: Columns
    problem: Problem
    solution: Solution

    # What was fitted

    @property
    def formula(self) -> str:
        return self.design.formula.text

    @property
    def family(self) -> str:
        return self.method.family

    @cached_property
    def distribution(self) -> Family:
        return get_family(self.method.family, self.method.link)

    @property
    def link(self) -> str:
        return self.distribution.link.name

    @property
    def reml(self) -> bool:
        return self.method.reml

    @property
    def nagq(self) -> int:
        """The quadrature nodes used for each effect of the factor with the smallest groups."""
        return self.solution.rules[0].first if isinstance(self.solution, MixedSolution) else 1

    @property
    def event(self) -> str | None:
        return self.design.event

    @property
    def nobs(self) -> int:
        return len(self.design.y)

    @property
    def dropped(self) -> dict[str, int]:
        """How many rows were left out, by reason."""
        return dict(self.design.dropped)

    @property
    def ngroups(self) -> dict[str, int]:
        return {factor.name: factor.n_levels for factor in self.design.factors}

    # How it went

    @cached_property
    def converged(self) -> bool:
        return bool(self.solution.converged[0] and np.isfinite(self.solution.se[0]).all())

    @property
    def singular(self) -> bool:
        """Whether a variance is zero or a correlation is ±1."""
        return bool(self.solution.singular[0])

    @property
    def aliased(self) -> list[str]:
        """Columns that were dropped because earlier ones already determine them."""
        return self._names(self.columns.aliased)

    @property
    def separated(self) -> list[str]:
        """Coefficients that have no finite estimate. They are reported as NaN."""
        return self._names(self.columns.unbounded) if self.columns.separation else []

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt some of the numbers."""
        return notes.warnings(self)

    @property
    def notes(self) -> list[str]:
        """The warnings, and whatever else a reader of the results should know."""
        return notes.warnings(self) + notes.remarks(self)

    @property
    def llf(self) -> float:
        """The log-likelihood with every constant; the restricted one for REML."""
        return float(self.solution.llf[0])

    @property
    def n_parameters(self) -> int:
        blocks = [size for factor in self.design.factors for size in factor.blocks]
        dispersion = self.family == "gaussian" or self.distribution.has_shape
        variances = sum(size * (size + 1) // 2 for size in blocks)
        return int((~self.columns.aliased).sum()) + variances + dispersion

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.llf

    @property
    def bic(self) -> float:
        return float(np.log(self.nobs) * self.n_parameters - 2 * self.llf)

    # Fixed effects

    @property
    def params(self) -> pd.Series:
        return self._by_term(self.columns.expand(self.solution.beta[0]), "estimate")

    @property
    def bse(self) -> pd.Series:
        return self._by_term(np.sqrt(self._cov.diagonal()), "se")

    @property
    def tvalues(self) -> pd.Series:
        return self.coefficients["statistic"]

    @property
    def pvalues(self) -> pd.Series:
        return self.coefficients["p_value"]

    @property
    def coefficients(self) -> pd.DataFrame:
        """By term: estimate, se, df, statistic, p_value, and the 95% interval."""
        return self.coefficient_table()

    @checks_keywords
    def coefficient_table(self, level: float = 0.95, df: str = "satterthwaite") -> pd.DataFrame:
        shown = ~self.columns.aliased
        table = self._wald(np.eye(len(shown))[shown], ~self.columns.unbounded[shown], level, df)
        return table.set_axis(self._terms.copy())

    @checks_keywords
    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        if not isinstance(alpha, Real) or not 0 < alpha <= 0.5:
            raise InputError(f"alpha is 0.05 for a 95% interval, and at most 0.5; not {alpha!r}.")
        return self.coefficient_table(1 - float(alpha))[["lower", "upper"]]

    def cov_params(self) -> pd.DataFrame:
        blank = np.where(self.columns.unbounded, np.nan, 0)
        shown = np.ix_(~self.columns.aliased, ~self.columns.aliased)
        return pd.DataFrame((self._cov + blank + blank[:, None])[shown], self._terms, self._terms)

    @checks_keywords
    def contrast(self, rows: Any, level: float = 0.95, df: str = "satterthwaite") -> pd.DataFrame:
        """Test combinations of coefficients: {term: weight}, a list of those, or rows of weights.

        A combination that the data do not determine is NaN.
        """
        rows = contrast_rows(rows, self.design.names, ~self.columns.aliased)
        return self._wald(rows, self.columns.estimable(rows), level, df)

    @cached_property
    def kenward_roger(self) -> KenwardRoger:
        if not (isinstance(self.solution, LinearSolution) and self.reml):
            raise InputError("Kenward–Roger tests need a linear mixed model fitted by REML.")
        return KenwardRoger(self.solution)

    # Variances and random effects

    @property
    def dispersion(self) -> float:
        """σ² for a Gaussian, 1 / shape, a quasi family's Pearson estimate, or else 1."""
        return 1.0 if self.solution.alpha is None else float(self.solution.alpha[0])

    @property
    def sigma(self) -> float:
        """The residual SD of a Gaussian model; as in lme4, a gamma's coefficient of variation."""
        return 1.0 if self.family == "negative_binomial" else self.dispersion**0.5

    @property
    def shape(self) -> float | None:
        """Of a negative binomial (variance μ + μ² / shape) or a gamma (μ² / shape)."""
        return 1 / self.dispersion if self.distribution.has_shape else None

    @property
    def cov_re(self) -> dict[str, pd.DataFrame]:
        return {
            factor.name: pd.DataFrame(covariance[0].copy(), factor.names, factor.names)
            for factor, covariance in zip(
                self.design.factors, self.solution.covariances, strict=True
            )
        }

    @property
    def variance_components(self) -> pd.DataFrame:
        rows = [
            (factor.name, term, variance, variance**0.5)
            for factor, covariance in zip(
                self.design.factors, self.solution.covariances, strict=True
            )
            for term, variance in zip(factor.names, covariance[0].diagonal(), strict=True)
        ]
        if self.family == "gaussian":
            rows.append(("Residual", "", self.dispersion, self.sigma))
        return pd.DataFrame(rows, columns=["group", "term", "variance", "sd"])

    @property
    def correlations(self) -> pd.DataFrame:
        """Each estimated correlation between random effects; NaN beside a zero variance."""
        rows = []
        for factor, covariance in zip(self.design.factors, self.solution.covariances, strict=True):
            block = np.repeat(np.arange(len(factor.blocks)), factor.blocks)
            for a, b in zip(*np.nonzero(np.triu(block[:, None] == block, 1)), strict=True):
                scale = np.sqrt(covariance[0, a, a] * covariance[0, b, b])
                value = np.clip(covariance[0, a, b] / scale, -1, 1) if scale else np.nan
                rows.append((factor.name, factor.names[a], factor.names[b], value))
        return pd.DataFrame(rows, columns=["group", "term", "other", "correlation"])

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """By factor: a column of conditional modes for each term, then `"<term> sd"` for each."""
        if not isinstance(solution := self.solution, MixedSolution):
            return {}
        return {
            factor.name: pd.DataFrame(
                np.hstack([modes[0], sds[0]]),
                factor.levels.copy(),
                [*factor.names, *(f"{name} sd" for name in factor.names)],
            )
            for factor, modes, sds in zip(
                self.design.factors, solution.modes, solution.mode_sds, strict=True
            )
        }

    # Predictions

    @property
    def fittedvalues(self) -> pd.Series:
        return self.predict().rename("fitted")

    @property
    def resid(self) -> pd.Series:
        """Observed less fitted; for a binomial, as proportions."""
        return (self.design.y - self.fittedvalues).rename("residual")

    @checks_keywords
    def predict(
        self,
        new: Any = None,
        effects: str = "conditional",
        scale: str = "response",
        interval: str | None = None,
        level: float = 0.95,
    ) -> Any:
        """Predict new rows, or the fitted ones.

        `effects`: "conditional" uses each known group's effects and zero for new groups; "zero"
        describes the typical group; "averaged" is the mean over the population of groups.
        `scale` is "response" or "link". With `interval` "confidence" (for the mean) or
        "prediction" (for a new response), the result is a table: estimate, lower, upper.
        """
        return prediction.predict(self, new, effects, scale, interval, level)

    def population(self, conditional: bool = False) -> Population:
        """The fitted model as a source of new responses."""
        eta = prediction.linear_predictor(self, self.design, conditional)
        covariances = () if conditional else tuple(c[0] for c in self.solution.covariances)
        return Population(self.problem, self.distribution, eta, covariances, self.dispersion)

    @checks_keywords
    def simulate(self, n: int = 1, seed: int | None = 0, conditional: bool = False) -> pd.DataFrame:
        """`n` columns of new responses, for new groups or, if `conditional`, for the fitted ones.

        A binomial gives numbers of events.
        """
        if not isinstance(n, Integral) or not 0 < n * self.nobs <= 1e9:
            raise InputError(
                f"n must be a whole number from 1 to {10**9 // self.nobs:,}, not {n!r}."
            )
        if isinstance(seed, str | float) or (isinstance(seed, Integral) and seed < 0):
            raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
        if self.distribution.quasi:
            raise InputError(f"A {self.family} model has no distribution to simulate from.")
        draws = self.population(conditional).draw(np.random.default_rng(seed), int(n))
        if self.problem.trials is not None:
            draws = np.rint(draws * self.problem.trials)
        return pd.DataFrame(draws.T, self.design.index)

    def refit(self, formula: str | Formula | None = None, rows: Any = None, **method: Any) -> "Fit":
        """Fit again on the same rows, or on some of them by position, with any of the formula,
        `family`, `link`, `reml` and `nagq` changed. Warnings are left in the new fit.

        The formula may use other columns of the data, and dots as in R's `update`: ". ~ . + age".
        """
        from mixedbook.models.build import fit_design

        for name in method.keys() - vars(self.method):
            raise unknown_name("option of refit:", name, ["formula", "rows", *vars(self.method)])
        if method.get("family", self.family) != self.family and "link" not in method:
            method["link"] = self._link_for(method["family"])
        design, changed = self.design, replace(self.method, **method)
        changed.check(mixed=False)
        if formula is not None or rows is not None or changed.family != self.family:
            design = design.rebuilt(formula, rows, changed.family)
        changed.check(mixed=bool(design.factors))
        return fit_design(design, changed)

    def summary(self) -> summary.Summary:
        return summary.summarise(self)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _link_for(self, family: str) -> str | None:
        """The chosen link, if the other family has it."""
        links = FAMILIES[family].links if str(family) in FAMILIES else ()
        return self.method.link if self.method.link in links else None

    def _names(self, mask: np.ndarray) -> list[str]:
        return [name for name, chosen in zip(self.design.names, mask, strict=True) if chosen]

    @cached_property
    def _terms(self) -> pd.Index:
        return pd.Index(self._names(~self.columns.aliased), name="term")

    def _by_term(self, values: np.ndarray, name: str) -> pd.Series:
        values = np.where(self.columns.unbounded, np.nan, values)
        return pd.Series(values[~self.columns.aliased], self._terms.copy(), name=name)

    @cached_property
    def _cov(self) -> np.ndarray:
        """Over all columns. Away from an optimum it would mean nothing, so it is NaN."""
        cov = self.columns.expand(self.columns.expand(self.solution.cov[0]).T)
        return cov if self.converged else cov * np.nan

    def _wald(self, rows: np.ndarray, known: np.ndarray, level: float, df: str) -> pd.DataFrame:
        if df not in DF_METHODS:
            raise unknown_name("df method", df, DF_METHODS)
        values = np.full((3, len(rows)), np.nan)
        rows = rows[known][:, self.columns.fitted]
        values[0, known] = rows @ self.solution.beta[0]
        if self.converged and df == "kenward-roger":
            values[1, known] = np.sqrt(np.vecdot(rows @ self.kenward_roger.cov, rows))
            values[2, known] = [self.kenward_roger.test(row[None])[1] for row in rows]
        elif self.converged:
            values[1, known] = np.sqrt(self.solution.variance(rows)[0])
            values[2, known] = self.solution.df(rows)[0]
        return wald_table(values[0], values[1], values[2], level)
