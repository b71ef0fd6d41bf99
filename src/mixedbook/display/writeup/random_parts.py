"""Paragraphs on the random effects: their size, their support and their rivals."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mixedbook.display.formats import count, p_value
from mixedbook.display.templates import Text, join, text
from mixedbook.display.writeup.doubts import missed_slopes
from mixedbook.display.writeup.phrases import between, scale, some

if TYPE_CHECKING:
    from mixedbook.models import Fit


def clustering(fit: "Fit", table: pd.DataFrame) -> list[Text]:
    """The ICCs of `variance_intervals`, as a finding if there are any."""
    parts = []
    for factor in fit.design.factors:
        row = table.loc[f"icc({factor.name})"]
        ends = "" if np.isnan(row["lower"]) else f" ({row['lower']:.2f} to {row['upper']:.2f})"
        if factor.n_levels < fit.nobs:
            parts.append(f"{row['estimate']:.2f}{ends} if they share their {factor.name}")
    template = "**Groups.** {{lead}} rows have a correlation (ICC){{on}} of {{parts}}."
    lead = "Given the predictors, two" if fit.design.formula.terms else "Two"
    return [text(template, lead=lead, on=scale(fit))] if parts else []


def variation(fit: "Fit", r2: pd.Series) -> Text:
    """What R² says, and how to read the variances."""
    said = []
    if r2.notna().all() and fit.design.formula.terms:
        both = ", and with the random effects for {{r2[conditional]:.0%}} (conditional $R^2$)"
        template = "The predictors account for {{r2[marginal]:.0%}} of the variance{{on}} "
        template += f"(marginal $R^2$){both}." if fit.ngroups else "($R^2$)."
        said.append(text(template, on=scale(fit)))
    if fit.ngroups:
        said.append(
            text(
                "An SD says how far groups differ in an effect; an ICC, how alike two rows of "
                "one group are."
            )
        )
    if any(factor.names != ("Intercept",) for factor in fit.design.factors):
        said.append(text("With random slopes the ICC differs from row to row, and is averaged."))
    return join(said, " ")


def interval_note(table: pd.DataFrame) -> Text:
    parts: list[str | Text] = []
    if _is_wald(table):
        parts.append("The model is too large to profile quickly, so Wald intervals stand in.")
    if table["method"].eq("none").any():
        parts.append(
            text("The ICC has no interval without a bootstrap, which `--replicates` asks for.")
        )
    return join(parts, " ")


def interval_source(table: pd.DataFrame) -> str:
    return "Wald's method on the log scale" if _is_wald(table) else "the profile likelihood"


def _is_wald(table: pd.DataFrame) -> bool:
    return any(method.startswith("Wald") for method in table["method"])


def without_groups(fit: "Fit", both: pd.DataFrame, level: float) -> Text:
    """`both` has, by coefficient, `se_ratio` (pooled over mixed), `p_mixed` and `p_pooled`."""
    both, alpha = both.dropna(), 1 - level
    if both.empty:
        return text("")
    ratios = between(both["se_ratio"])
    noun = "standard errors" if len(both) > 1 else "a standard error"
    parts = [
        text(
            "Treating the rows as independent gives {{noun}} {{ratios}} times the mixed model's.",
            noun=noun,
            ratios=ratios,
        )
    ]
    if fit.distribution.link.latent_variance:
        parts.append(
            text("Its coefficients are population averages, which tend to be nearer zero.")
        )
    mixed, pooled = both["p_mixed"] < alpha, both["p_pooled"] < alpha
    cut = f"{100 * alpha:.3g}%"
    if (pooled & ~mixed).any():
        parts.append(
            text(
                "At the {{cut}} level it would find an effect that the mixed model does not "
                "support for {{names}}.",
                names=some(both.index[pooled & ~mixed]),
            )
        )
    if (mixed & ~pooled).any():
        parts.append(
            text(
                "It would miss {{names}} at the {{cut}} level.",
                names=some(both.index[mixed & ~pooled]),
            )
        )
    if (mixed == pooled).all():
        parts.append(text("No test changes its verdict at the {{cut}} level.", cut=cut))
    return join(parts, " ")


def support(fit: "Fit", tests: pd.DataFrame, slopes: pd.DataFrame, level: float) -> Text:
    """From `random_term_tests` and `omitted_slopes`."""
    weak = tests[tests["p_value"] >= 1 - level]
    parts = []
    if not weak.empty:
        names = [
            ("" if row.term.startswith("Intercept") else f"in the slope of {row.term} ")
            + f"between the groups of {row.group} ({p_value(row.p_value)})"
            for row in weak.itertuples()
        ]
        parts.append(
            text(
                "The data do not show variation {{names}}. That is no proof that there is none: "
                "keep a term that the design calls for.",
                names=join(names, ", ", " or "),
            )
        )
    elif tests["p_value"].notna().all():
        parts.append(
            text("The data support {{w}} random term.", w="every" if len(tests) > 1 else "the")
        )
    if tests.attrs["rows"] < fit.nobs:
        parts.append(
            text(
                "To save time, these tests use a random sample of {{n:,}} rows.",
                n=tests.attrs["rows"],
            )
        )
    missed = missed_slopes(slopes)
    for row in slopes[slopes["p_value"] < 1 - level].itertuples():
        parts.append(
            text(
                "A random slope of {{row.term}} by {{row.group}}, which the model lacks, would "
                "improve the fit ({{p}}) and multiply that effect's standard error by "
                "{{row.se_ratio:.2f}}{{advice}}.",
                p=p_value(row.p_value),
                advice=text(": refit with `{{w}}`", w=row.written)
                if row.Index in missed.index
                else "",
            )
        )
    if len(idle := slopes[slopes["p_value"] >= 1 - level]):
        names = [f"{row.term} by {row.group}" for row in idle.itertuples()]
        parts.append(
            text(
                "Adding a random slope of {{n}} would not clearly improve the fit.",
                n=join(names, ", ", " or "),
            )
        )
    if untried := slopes.attrs["untried"]:
        noun = "further random slope" if len(slopes) else "possible random slope"
        parts.append(text("To save time, no test was made of {{n}}.", n=count(untried, noun)))
    return join(parts, " ")


def rivals(table: pd.DataFrame, rows: int, fit: "Fit") -> Text:
    """From `compare`, on `rows` rows."""
    parts = [text("All models were fitted to the same {{rows:,}} rows.")]
    if rows < fit.nobs:
        fewer = fit.nobs - rows
        parts.append(
            text("That is {{f:,}} fewer than above, as a rival has missing values.", f=fewer)
        )
    if table["aic"].notna().all():
        (best, low), (second, next_lowest) = table["aic"].nsmallest(2).items()
        gap = next_lowest - low
        close = ", which is too little to choose between them" * int(gap < 2)
        parts.append(
            text(
                "{{best}} has the lowest AIC, {{gap:.1f}} below that of {{second}}{{c}}.",
                best=best,
                second=second,
                c=close,
            )
        )
    return join(parts, " ")
