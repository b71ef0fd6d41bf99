"""Paragraphs on the random effects: their size, their support and their rivals."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from mixedbook.display.formats import count, p_value
from mixedbook.display.templates import Text, join, text
from mixedbook.display.writeup.doubts import missed_slopes
from mixedbook.display.writeup.phrases import between, scale, some, with_interval

if TYPE_CHECKING:
    from mixedbook.models import Fit

_MOST_SLOPES = 2


def clustering(fit: "Fit", table: pd.DataFrame) -> list[Text]:
    """The ICCs and slopes' SDs of `variance_intervals`, as a finding if there are any."""
    parts = []
    for factor in fit.design.factors:
        row = table.loc[f"icc({factor.name})"]
        spec = ".3f" if row["upper"] - row["lower"] < 0.03 else ".2f"
        ends = f" ({row['lower']:{spec}} to {row['upper']:{spec}})" * pd.notna(row["lower"])
        if factor.n_levels < fit.nobs:
            parts.append(f"{row['estimate']:{spec}}{ends} if they share their {factor.name}")
    template = "**Groups.** {{lead}} rows have a correlation (ICC){{on}} of {{parts}}."
    lead = "Given the predictors, two" if fit.design.formula.terms else "Two"
    sentences = [text(template, lead=lead, on=scale(fit)), *_slopes(fit, table)]
    return [join(sentences, " ")] if parts else []


def _slopes(fit: "Fit", table: pd.DataFrame) -> Iterator[Text]:
    for factor in fit.design.factors:
        for name in [name for name in factor.names if name != "Intercept"][:_MOST_SLOPES]:
            row = table.loc[f"sd({name} | {factor.name})"]
            yield text(
                "From one {{factor.name}} to another, the coefficient of {{name}} "
                "has an SD of {{sd}}.",
                name=name,
                sd=with_interval(row, ratio=False),
            )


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
    if table["method"].str.startswith("delta").any():
        parts.append(
            text(
                "For an ICC, the delta method stands in for a bootstrap, "
                "which `--replicates` asks for."
            )
        )
    if table["method"].eq("none").any():
        parts.append(
            text(
                "An ICC this uncertain has no interval unless `--replicates` asks for a bootstrap."
            )
        )
    return join(parts, " ")


def interval_source(table: pd.DataFrame) -> str:
    """Where the intervals of the SDs came from, and then those of the ICCs if that differs."""
    source = "Wald's method on the log scale" if _is_wald(table) else "the profile likelihood"
    also = f"{source}, and for intraclass correlations from"
    for method in table["method"]:
        if method.startswith("bootstrap"):
            return f"{also} a parametric bootstrap ({method.removeprefix('bootstrap, ')})"
        if method.startswith("delta"):
            return f"{also} the delta method on the logit scale"
    return source


def _is_wald(table: pd.DataFrame) -> bool:
    return any(method.startswith("Wald") for method in table["method"])


def without_groups(fit: "Fit", both: pd.DataFrame, level: float) -> Text:
    """From `ignoring_groups`."""
    both, alpha = both.dropna(subset=["width_ratio", "p_mixed", "p_pooled"]), 1 - level
    if both.empty:
        return text("")
    names = pd.Index(both["predictor"] + (" (" + both["comparison"] + ")").replace(" ()", ""))
    parts = [
        text(
            "Treating the rows as independent gives {{noun}} {{ratios}} times as wide "
            "as the mixed model's.",
            noun="intervals" if len(both) > 1 else "an interval",
            ratios=between(both["width_ratio"]),
        )
    ]
    if fit.distribution.link.latent_variance:
        parts.append(text("Its effects are population averages, which tend to be weaker."))
    mixed, pooled = both["p_mixed"] < alpha, both["p_pooled"] < alpha
    cut = f"{100 * alpha:.3g}%"
    if (pooled & ~mixed).any():
        parts.append(
            text(
                "At the {{cut}} level it would claim {{names}}, which the mixed model does not "
                "support.",
                names=some(names[pooled & ~mixed]),
            )
        )
    if (mixed & ~pooled).any():
        parts.append(
            text(
                "It would miss {{names}} at the {{cut}} level.",
                names=some(names[mixed & ~pooled]),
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
