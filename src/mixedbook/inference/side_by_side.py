"""Several models in one table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixedbook.errors import InputError
from mixedbook.inference.arguments import check_choice, check_fit, checked_names
from mixedbook.inference.parameters import parameters_of
from mixedbook.inference.variance_shares import r2
from mixedbook.models import Fit
from mixedbook.models.notes import estimation
from mixedbook.models.options import checks_keywords
from mixedbook.models.summary import Summary

Cells = dict[str, str]


@dataclass(frozen=True, repr=False)
class ModelTable:
    """`table` holds text: a column a model, and rows indexed by section and name."""

    table: pd.DataFrame
    _summary: Summary

    @property
    def notes(self) -> list[str]:
        return list(self._summary.notes)

    def __repr__(self) -> str:
        return repr(self._summary)

    def _repr_html_(self) -> str:
        return self._summary._repr_html_()


@checks_keywords
def model_table(
    *fits: Fit,
    names: Sequence[str] | None = None,
    show: str = "se",
    exponentiate: bool = False,
    level: float = 0.95,
) -> ModelTable:
    """Coefficients, variance parameters and measures of fit, each model as it was fitted.

    Beside each coefficient, `show` puts its "se" or its "interval". `exponentiate` turns
    coefficients under a log or logit link into ratios.
    """
    if not fits:
        raise InputError("model_table needs one or more fits.")
    for fit in fits:
        check_fit(fit, converged=False)
    check_choice("show", show, ("se", "interval"))
    labels = [f"Model {k + 1}" for k in range(len(fits))]
    names = labels if names is None else checked_names(names, len(fits))
    if exponentiate and (others := {fit.link for fit in fits} - {"log", "logit", "cloglog"}):
        raise InputError(f"Under the {min(others)} link, exponentiated coefficients mean nothing.")
    sections = {
        "Fixed": [_coefficients(fit, show, exponentiate, level) for fit in fits],
        "Variation": [_variation(fit) for fit in fits],
        "Data": [_sizes(fit) for fit in fits],
        "Fit": [_measures(fit) for fit in fits],
    }
    rows = {
        (section, row): [cells.get(row, "") for cells in columns]
        for section, columns in sections.items()
        for row in sorted(
            dict.fromkeys(row for cells in columns for row in cells),
            key=lambda row: section == "Variation" and row in {"sd(Residual)", "shape"},
        )
    }
    table = pd.DataFrame(list(rows.values()), pd.MultiIndex.from_tuples(rows), names)
    facts = {
        label: f"{'' if name == label else f'{name}: '}{fit.formula}; {_kind(fit)}"
        for label, name, fit in zip(labels, names, fits, strict=True)
    }
    spread = "standard errors" if show == "se" else f"{100 * level:g}% intervals"
    heading = f"{'Exponentiated estimates' if exponentiate else 'Estimates'} with {spread}"
    return ModelTable(table.copy(), Summary("Models", facts, {heading: table}, _notes(fits, names)))


def _coefficients(fit: Fit, show: str, exponentiate: bool, level: float) -> Cells:
    table, cells = fit.coefficient_table(level), {}
    if exponentiate:
        table[["estimate", "lower", "upper"]] = np.exp(table[["estimate", "lower", "upper"]])
        table["se"] *= table["estimate"]
    for row in table.itertuples():
        # Three digits of the standard error say how many of the estimate's mean anything.
        fixed_point = 1e-5 < row.se < (row.estimate / 20 if exponentiate else 1e7)
        spec = f".{max(0, 2 - int(np.floor(np.log10(row.se))))}f" if fixed_point else "#.3g"
        estimate, se, lower, upper = (
            format(value, spec).rstrip(".")
            for value in (row.estimate, row.se, row.lower, row.upper)
        )
        spread = f"({se})" if show == "se" else f"[{lower}, {upper}]"
        cells[row.Index] = f"{estimate} {spread}" if np.isfinite(row.se) else "-"
    return cells | dict.fromkeys(fit.separated, "separated") | dict.fromkeys(fit.aliased, "aliased")


def _variation(fit: Fit) -> Cells:
    solution, cells = fit.solution, {}
    for parameter in parameters_of(fit):
        value = parameter.value(solution.beta, solution.covariances, solution.alpha)[0]
        if parameter.kind != "coefficient":
            spec = ".2f" if parameter.kind == "correlation" else ".4g"
            cells[parameter.name] = (
                format(value, spec) if fit.converged and not np.isnan(value) else "-"
            )
    return cells | ({"dispersion": f"{fit.dispersion:.4g}"} if fit.distribution.quasi else {})


def _sizes(fit: Fit) -> Cells:
    return {"rows": f"{fit.nobs:,}"} | {f"{n} groups": f"{k:,}" for n, k in fit.ngroups.items()}


def _measures(fit: Fit) -> Cells:
    if not fit.converged:
        return {"converged": "no"}
    cells = {f"{kind} R²": f"{share:.3f}" for kind, share in r2(fit).dropna().items()}
    if not fit.distribution.quasi:
        prefix = "REML " if fit.reml else ""
        cells[f"{prefix}log-likelihood"] = f"{fit.llf:.2f}"
        cells |= {f"{prefix}AIC": f"{fit.aic:.1f}", f"{prefix}BIC": f"{fit.bic:.1f}"}
    return cells


def _kind(fit: Fit) -> str:
    family = "" if fit.family == "gaussian" else f"{fit.family}, {fit.link} link, "
    return f"{family}{'' if fit.event is None else f'event {fit.event!r}, '}{estimation(fit)}"


def _notes(fits: Sequence[Fit], names: list[str]) -> list[str]:
    notes = []
    for name, fit in zip(names, fits, strict=True):
        notes += [f"{name}: {warning}" for warning in fit.warnings]
        notes += [f"{name}: the fit is singular."] * (fit.singular and fit.converged)
    bases = {
        (fit.nobs, fit.design.formula.response, fit.method.nagq, fit.reml and fit.design.names)
        for fit in fits
    }
    if len(bases) > 1:
        notes.append(
            "These likelihoods differ in their rows, response or method, so they and their AIC and "
            "BIC may not be comparable. Use compare() to choose between the models."
        )
    return notes
