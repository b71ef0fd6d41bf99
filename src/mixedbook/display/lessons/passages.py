"""Sentences and tables that several chapters print."""

import re
import warnings
from typing import TYPE_CHECKING

import pandas as pd

from mixedbook.data.files import reading_notes
from mixedbook.display import tables
from mixedbook.display.formats import count
from mixedbook.display.templates import Text, join, text
from mixedbook.formula import Formula

if TYPE_CHECKING:
    from mixedbook.models import Fit


def question(model: Formula, table: pd.DataFrame) -> Text:
    """The opening question, for data of which a chapter knows only the formula."""
    return text(
        "The table has {{n:,}} rows. How does `{{model.response}}` depend on {{predictors}}?",
        n=len(table),
        predictors=[text("`{{name}}`", name=name) for name in model.predictors],
    )


def left_out(table: pd.DataFrame, rows: pd.DataFrame) -> Text:
    """How the file was read, and how many of its rows are not among `rows`."""
    lost = len(table) - len(rows)
    incomplete = [f"That leaves out {count(lost, 'incomplete row')}."] * (lost > 0)
    return join([*incomplete, *reading_notes(table)], " ")


def without_estimate(fit: "Fit") -> Text:
    """A sentence on the coefficients that separation made infinite, if there are any."""
    return text("There is no finite estimate for {{fit.separated}}." if fit.separated else "")


def span(values: pd.Series, spec: str = ",") -> str:
    """From least to greatest, as "2 to 6", or one number if those are the same."""
    return " to ".join(dict.fromkeys(f"{end:{spec}}" for end in (values.min(), values.max())))


def coefficient_table(fit: "Fit", table: pd.DataFrame, scale: str) -> None:
    """Show `@tbl-coefficients` for the GLM of `@eq-model`, fitted to `table`.

    Its note holds the fit's warnings, so later fits in the chapter do not repeat them.
    """
    for warning in fit.warnings:
        warnings.filterwarnings("ignore", re.escape(warning))
    tables.table(
        "coefficients",
        fit.coefficients[["estimate", "se", "statistic", "p_value"]],
        r"`{{fit.formula}}`: the $\beta$s of @eq-model on the {{scale}} scale, with Wald tests.",
        headers={"statistic": "$z$"},
        formats={"statistic": ".2f"},
        note=join([*reading_notes(table), *fit.notes], " "),
    )
