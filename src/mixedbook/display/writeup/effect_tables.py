"""Tables of effects and means, and the notes that go with them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixedbook.display.formats import number
from mixedbook.display.plots.labels import response_label
from mixedbook.display.templates import Text, join, text
from mixedbook.display.writeup.phrases import estimate_spec, response_name, with_interval
from mixedbook.inference.effect_sizes import overall

if TYPE_CHECKING:
    from mixedbook.models import Fit


def effect_table(effects: pd.DataFrame) -> pd.DataFrame:
    """Rows of `effect_sizes` or `adjusted_means`, without the columns that say nothing."""
    table = effects.drop(columns=["kind", "first", "second"], errors="ignore")
    return table if table["where"].ne("").any() else table.drop(columns="where")


def by_case(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that `overall` leaves: those for one value of an interacting predictor."""
    return table.drop(overall(table).index)


def term_table(tests: pd.DataFrame) -> pd.DataFrame:
    """An `anova`, with χ² in place of an F whose denominator has infinite df."""
    table = tests if tests["note"].any() else tests.drop(columns="note")
    if np.isfinite(table["den_df"]).any():
        return table
    table = table.assign(statistic=table["statistic"] * table["df"]).drop(columns="den_df")
    return table.rename(columns={"statistic": "chi_square"})


def by_row(table: pd.DataFrame, ratio: bool = False, alike: bool = False) -> dict[str, Any]:
    """Formats for `book.table` that give each row the decimals its own interval calls for, or
    if the rows are `alike`, those of the most precise."""
    specs = [estimate_spec(row, ratio) for row in table.itertuples()]
    specs = [max(specs)] * len(specs) if alike else specs

    def formatter(pending: Iterator[str]) -> Any:
        return lambda value: number(value, next(pending))  # called for each cell in turn

    names = ["estimate", "se", "lower", "upper", "averaged"]
    return {name: formatter(iter(specs)) for name in names if name in table}


def effect_note(fit: "Fit", effects: pd.DataFrame) -> Text:
    parts = ["Each effect is adjusted for the other predictors."] * (
        effects["predictor"].nunique() > 1
    )
    if effects["where"].eq("on average").any():
        parts.append("“On average” is over the other categories, and at the mean of other numbers.")
    if fit.ngroups and fit.link != "identity":
        parts.append("Effects compare rows with the same random effects.")
    if len(effects) > 1:
        parts.append("No allowance is made for the number of comparisons.")
    if effects["estimate"].isna().any():
        parts.append("A dash marks what the data do not determine.")
    return join(parts, " ")


def held_fixed(fit: "Fit") -> str:
    """What a marginal mean assumes."""
    formula, others = fit.design.formula, "Other categories are averaged in proportion to the data"
    return " ".join(
        [f"{others}, and other numbers held at their means."] * (len(formula.predictors) > 1)
        + ["Separated categories are left out of the averages."] * bool(fit.separated)
        + ["The offset is zero."] * bool(formula.offsets)
    )


def mean_name(fit: "Fit", measure: str) -> str:
    if "geometric" in measure:
        return f"{response_name(fit)}, as geometric means"
    return response_label(fit.design, fit.family)


def beside(effects: pd.DataFrame, averaged: pd.DataFrame) -> pd.DataFrame:
    """Subject-specific and population-averaged effects, each with its interval."""

    def cells(table: pd.DataFrame) -> list[str]:
        ratio = "ratio" in table.attrs["measure"]
        return [with_interval(row, ratio) for row in table.itertuples()]

    given, averaged = overall(effects), overall(averaged)
    labels = effect_table(given).drop(columns=["estimate", "lower", "upper", "p_value"])
    both = {"Subject-specific": cells(given), "Population-averaged": cells(averaged)}
    return labels.assign(**both).reset_index(drop=True)


def averaging(effects: pd.DataFrame, averaged: pd.DataFrame) -> Text:
    given = effects.loc[effects["kind"] != "change", "estimate"].to_numpy()
    same = np.allclose(given, averaged["estimate"], rtol=1e-4, equal_nan=True)
    return text(
        "The findings compare rows with the same random effects, as within one group. Comparing "
        "whole populations of groups instead "
        + (
            "gives the same effects here."
            if same
            else "gives other effects, because the link is not linear (@tbl-population). Quote "
            "the first for what a change means to one group, and the second for what it means to "
            "them all."
        )
    )
