"""Estimated marginal means, and the contrasts between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.data.cells import label_of
from mixedbook.errors import InputError
from mixedbook.fitting.covariance import square_root
from mixedbook.fitting.links import LINKS, Link
from mixedbook.fitting.solution import MixedSolution
from mixedbook.fitting.threads import quietly
from mixedbook.inference.arguments import as_names, check_choice, check_fit
from mixedbook.inference.multiplicity import ADJUSTMENTS, adjusted
from mixedbook.inference.reference_grid import ReferenceGrid, finite_levels
from mixedbook.inference.wide_table import WideTable
from mixedbook.models import Fit
from mixedbook.models.options import checks_keywords
from mixedbook.models.prediction import averaged_predictor
from mixedbook.models.summary import Summary
from mixedbook.models.wald import critical_value

MAX_PAIRS = 1_000_000
_RATIOS = {"logit": "odds ratio", "log": "ratio"}


@dataclass(frozen=True, eq=False, repr=False)
class MarginalMeans:
    """`means` is the table; `pairs()` compares its rows."""

    _fit: Fit
    _grid: ReferenceGrid
    _of: list[str]
    _rows: np.ndarray  # (cells, coefficients)
    _eta: np.ndarray  # each cell on the link scale
    _errors: np.ndarray  # E, with EE' the covariance of `_eta`
    _link: Link  # from the scale shown to that one
    _level: float
    _df: str
    _notes: tuple[str, ...]

    @property
    def means(self) -> pd.DataFrame:
        """By the levels asked for: estimate, se, df, lower, upper."""
        link, limits = self._link, self._fit.columns.limits(self._rows)
        eta, df = self._eta + limits, self._fit.contrast(self._rows, df=self._df)["df"].to_numpy()
        se = np.where(limits == 0, np.linalg.norm(self._errors, axis=1), np.nan)
        ends = eta + np.outer([-1, 1], critical_value(df, self._level) * se)
        with np.errstate(all="ignore"):
            ends = np.sort(link.inverse(ends.clip(0) if link.name == "inverse" else ends), axis=0)
            values = [link.inverse(eta), abs(link.slope(eta)) * se, df, *ends]
        columns = ["estimate", "se", "df", "lower", "upper"]
        return pd.DataFrame(np.column_stack(values), _plain(self._grid.index), columns)

    @property
    def measure(self) -> str:
        """What `pairs()` estimates."""
        family, link = self._fit.family, self._fit.link
        if self._link.name in _RATIOS:
            if family == "gaussian":
                return "ratio of geometric means"
            return "rate ratio" if link == "log" and family != "gamma" else _RATIOS[link]
        if link == "identity":
            return (
                "difference on the transformed scale"
                if _is_transformed(self._fit)
                else "difference"
            )
        return f"difference on the {link} scale"

    @property
    def notes(self) -> list[str]:
        """What was averaged over or held fixed, and why a mean may be missing."""
        limits, found = self._fit.columns.limits(self._rows), list(self._notes)
        if np.isnan(limits).any():
            opposed = ", or that averages opposite separations," * bool(self._fit.separated)
            absent = "A mean that needs a combination absent from the data"
            found.append(f"{absent}{opposed} is left empty.")
        if np.isinf(limits).any():
            found.append("A mean at its limit, through separation, has no interval.")
        return found

    @checks_keywords
    def pairs(
        self, adjust: str | None = None, reference: Any = None, differences: bool = False
    ) -> pd.DataFrame:
        """Each pair of levels, or each level against `reference`, within each `by` group.

        The estimate is the first level's mean less, or over, the second's: see `measure`. With
        `differences`, it is always a difference of the means as shown. `adjust` is "tukey" (the
        default), "holm" (the default with a reference), "bonferroni" or "none".
        """
        adjust = adjust or ("tukey" if reference is None else "holm")
        check_choice("adjustment", adjust, ADJUSTMENTS)
        index, count = self._grid.index, int(np.prod([len(self._grid.values[n]) for n in self._of]))
        cells = [cell[: len(self._of)] for cell in index[:count]]
        labels = np.array(_labels(cells))
        first, second = _chosen_pairs(cells, reference, len(index) // count)
        starts = np.arange(0, len(index), count)[:, None]
        estimate, se, df = self._differences(starts + first, starts + second, differences)
        statistic = estimate / np.where(se > 0, se, np.nan)  # the model may make two means equal
        p, margin = np.full((2, *se.shape), np.nan)
        for group, known in enumerate(np.isfinite(statistic)):
            tests = known.sum()
            means = (1 + np.sqrt(1 + 8 * tests)) / 2 if reference is None else tests + 1
            p[group, known], margin[group, known] = adjusted(
                statistic[group, known], df[group, known], adjust, self._level, means
            )
        ends = [estimate - margin * se, estimate + margin * se]
        if ratio := self._link.name in _RATIOS and not differences:
            estimate, se, ends = np.exp(estimate), np.exp(estimate) * se, list(np.exp(ends))
        joined = labels[first] + (" / " if ratio else " - ") + labels[second]
        keys = [pd.Index(np.tile(joined, len(starts)), name="contrast")]
        keys += [
            index.get_level_values(k)[::count].repeat(len(joined))
            for k in range(len(self._of), index.nlevels)
        ]
        return WideTable(
            np.reshape([estimate, se, df, statistic, p, *ends], (7, -1)).T,
            _plain(pd.MultiIndex.from_arrays(keys)),
            ["estimate", "se", "df", "statistic", "p_value", "lower", "upper"],
        )

    def _differences(self, first: np.ndarray, second: np.ndarray, as_shown: bool) -> np.ndarray:
        """Estimates, standard errors and df, each shaped like `first`."""
        values, errors = self._eta, self._errors
        if as_shown and self._link.name != "identity":
            values = np.where(self._fit.columns.estimable(self._rows), values, np.nan)
            values, errors = self._link.inverse(values), self._link.slope(values)[:, None] * errors
        found, parts = [], first.size * errors.shape[1] // 500_000 + 1
        with quietly():
            for a, b in np.array_split(np.array([first.ravel(), second.ravel()]), parts, axis=1):
                rows = self._rows[a] - self._rows[b]
                df = self._fit.contrast(rows, df=self._df)["df"].to_numpy()
                se = np.linalg.norm(errors[a] - errors[b], axis=1)
                blank = np.where(np.isnan(df), np.nan, 0)
                found.append([values[a] - values[b] + blank, se + blank, df])
        return np.concatenate(found, axis=1).reshape(3, *first.shape)

    def _summary(self) -> Summary:
        table = self.means.map("{:.5g}".format).replace("nan", "-")
        outcome = self._fit.design.formula.outcome
        geometric = self._fit.family == "gaussian" and self._link.name == "log"
        title = f"Marginal means of {outcome.label}"
        title = f"Geometric marginal means of {outcome.parts[0].label}" if geometric else title
        facts = {"Formula": self._fit.formula}
        return Summary(title, facts, {f"With {100 * self._level:g}% intervals": table}, self.notes)

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()


@checks_keywords
def marginal_means(
    fit: Fit,
    of: str | Sequence[str],
    by: str | Sequence[str] | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    weights: str = "equal",
    offset: float | None = None,
    scale: str = "response",
    effects: str = "zero",
    level: float = 0.95,
    df: str = "satterthwaite",
) -> MarginalMeans:
    """The model's mean at each level of the columns `of`, within each level of those in `by`.

    Other factors are averaged over, with "equal" or "proportional" `weights`, and covariates held
    at their means, unless `at` gives values. `offset=0` gives rates. `effects` is "zero" for the
    typical group or "averaged" for the population of groups. `scale` is "response" or "link";
    for a response `log(y)`, "original" gives geometric means of y, and their ratios.
    """
    check_fit(fit)
    check_choice("weights", weights, ("equal", "proportional"))
    check_choice("scale", scale, ("response", "link", "original"))
    if scale == "original" and _is_transformed(fit) and not _is_logged(fit):
        raise InputError(
            f"scale='original' undoes log(y) in Gaussian models, not {fit.design.formula.response}."
        )
    check_choice("effects", effects, ("zero", "averaged"))
    if offset is not None and not (isinstance(offset, Real) and np.isfinite(offset)):
        raise InputError(f"offset must be a number, such as 0 for rates, not {offset!r}.")
    if not isinstance(at, Mapping | None):
        raise InputError(
            f"at must map columns to values, as in at={{'age': [30, 60]}}, not {at!r}."
        )
    of, by = as_names(of), as_names(by)
    if not of or len({*of, *by}) < len(of) + len(by):
        raise InputError("Name one or more columns, and none of them twice or also in by=.")
    finite = finite_levels(fit, {*of, *by, *(at or ())})
    grid = ReferenceGrid(
        fit.design, [*of, *by], {**finite, **(at or {})}, weights == "proportional"
    )
    rows = grid.contrasts()
    fit.contrast(rows[:1], level, df)  # refuses a bad level or df before the table is read
    offsets = grid.offsets() if offset is None else np.full(len(rows), float(offset))
    averaged = effects == "averaged" and bool(fit.ngroups) and fit.link != "identity"
    X = rows[:, fit.columns.fitted]
    with quietly():
        eta, errors = (
            _averaged(fit, grid, X, offsets) if averaged else _typical(fit, X, offsets, df)
        )
    link = LINKS["identity"] if scale == "link" else fit.distribution.link
    link = LINKS["log"] if scale == "original" and _is_logged(fit) else link
    notes = _notes(fit, grid, offset, averaged, scale)
    for name, kept in finite.items():
        lost = ", ".join(label_of(one) for one in fit.design.levels[name] if one not in kept)
        notes.append(f"Left out of the average, as separated: {name} = {lost}.")
    return MarginalMeans(fit, grid, of, rows, eta, errors, link, level, df, tuple(notes))


def _typical(fit: Fit, X: np.ndarray, offsets: np.ndarray, df: str) -> tuple[np.ndarray, ...]:
    whitener, cov = fit.solution.whitener[0], fit.solution.whitened_cov[0]
    if df == "kenward-roger":
        cov = np.linalg.solve(whitener.T, np.linalg.solve(whitener.T, fit.kenward_roger.cov).T)
    return X @ fit.solution.beta[0] + offsets, X @ whitener.T @ square_root(cov)


def _averaged(
    fit: Fit, grid: ReferenceGrid, X: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, ...]:
    solution, moments = fit.solution, grid.moments()
    assert isinstance(solution, MixedSolution)

    def eta(beta: np.ndarray, covariances: list[np.ndarray]) -> np.ndarray:
        parts = [np.tensordot(c[0], m) for c, m in zip(covariances, moments, strict=True)]
        variance = np.sum(parts, axis=0).clip(0)
        return averaged_predictor(fit.distribution.link, X @ beta + offsets, variance)

    return eta(solution.beta[0], solution.covariances), solution.errors_of(eta)


def _is_transformed(fit: Fit) -> bool:
    return fit.design.trials is None and fit.design.formula.outcome.kind != "name"


def _is_logged(fit: Fit) -> bool:
    outcome = fit.design.formula.outcome
    return fit.family == "gaussian" and outcome.is_call("log") and len(outcome.parts) == 1


def _labels(cells: list[tuple], rounded: bool = True) -> list[str]:
    """Fractions get four digits, unless that would make two alike."""

    def written(value: Any) -> str:
        is_long = rounded and isinstance(value, float) and not value.is_integer()
        return label_of(float(f"{value:.4g}") if is_long else value)

    labels = [", ".join(map(written, cell)) for cell in cells]
    return _labels(cells, False) if rounded and len(set(labels)) < len(labels) else labels


def _chosen_pairs(cells: list[tuple], reference: Any, groups: int) -> tuple[np.ndarray, ...]:
    count = len(cells)
    if count < 2:
        raise InputError("There is only one mean, so nothing to compare. Give more values in at=.")
    if reference is not None:
        (label,) = _labels([tuple(as_names(reference))], False)
        known = dict(zip(_labels(cells) + _labels(cells, False), [*range(count)] * 2, strict=True))
        check_choice("reference level", label, list(known))
        return np.delete(np.arange(count), known[label]), np.full(count - 1, known[label])
    if (total := groups * count * (count - 1) // 2) > MAX_PAIRS:
        raise InputError(f"{total:,} pairs pass the limit of {MAX_PAIRS:,}. Give a reference=.")
    return np.triu_indices(count, 1)


def _plain(index: pd.MultiIndex) -> pd.Index:
    return index.get_level_values(0) if index.nlevels == 1 else index.copy()


def _notes(
    fit: Fit, grid: ReferenceGrid, offset: float | None, averaged: bool, scale: str
) -> list[str]:
    used = [*fit.design.formula.predictors, *(grid.exposure if offset is None else ())]
    others = {name: grid.values[name] for name in used if name not in grid.shown}
    notes = []
    if over := [name for name, values in others.items() if len(values) > 1]:
        how = "in proportion to the data" if grid.proportional else "equally"
        notes.append(f"Averaged {how} over the levels of {', '.join(over)}.")
    held = [
        f"{name} = {format(values[0], '.4g' if isinstance(values[0], float) else '')}"
        for name, values in others.items()
        if len(values) == 1
    ]
    if held := held + ([] if offset is None else [f"offset = {offset:g}"]):
        notes.append(f"At {', '.join(held)}.")
    if scale == "original" and _is_logged(fit):
        notes.append("Back-transformed from logs, so these lie below the arithmetic means.")
    elif _is_transformed(fit):
        advice = " scale='original' gives geometric means and ratios." * _is_logged(fit)
        notes.append(
            f"On the scale of {fit.design.formula.response}, not back-transformed.{advice}"
        )
    if fit.event is not None:
        notes.append(f"The event is {fit.event!r}.")
    if fit.link != "identity" and scale == "link":
        notes.append(f"On the {fit.link} scale.")
    if fit.link != "identity" and fit.ngroups:
        typical = "For a typical group, whose random effects are zero."
        notes.append("Averaged over the population of groups." if averaged else typical)
    return notes
