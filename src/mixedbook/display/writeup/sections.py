"""The paragraphs of an analysis whose words depend on its results."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixedbook.display.formats import count, number, p_value
from mixedbook.display.plots.labels import response_label
from mixedbook.display.templates import Text, join, text
from mixedbook.display.writeup.conclusions import bullets, estimate_spec, missed_slopes, with_interval
from mixedbook.models import notes

if TYPE_CHECKING:
    from mixedbook.inference.diagnostics import Diagnosis
    from mixedbook.models import Fit

_FEW_CODES = 6
_MOST_NAMED = 5


def scope(fit: "Fit") -> Text:
    """ "180 rows from 18 groups of Subject"."""
    groups = [f"{n:,} groups of {name}" for name, n in fit.ngroups.items()]
    rows = count(fit.nobs, "row")
    return text("{{rows}} in {{groups}}") if groups else text("{{rows}}", rows=rows)


def rows_used(fit: "Fit") -> Text:
    read = fit.design.n_read
    if not fit.dropped:
        return text("All {{read:,}} rows were used.")
    reasons = [f"{n:,} for {reason}" for reason, n in fit.dropped.items()]
    once = " A row is counted under its first reason." * (len(reasons) > 1)
    return text(
        "Of the {{read:,}} rows read, {{fit.nobs:,}} were used. The others were left out: "
        "{{reasons}}.{{once}}",
        once=once,
    )


def structure(fit: "Fit") -> Text:
    """Nested or crossed, and numbers that may be codes."""
    design, parts = fit.design, []
    if pairs := notes.structure(fit):
        parts.append(text("In these data {{pairs}}."))
    if any(pair.endswith("are crossed") for pair in pairs):
        advice = "If labels merely start again within each outer group, write `(1 | outer/inner)`."
        parts.append(text(advice))
    for name in design.formula.predictors:
        values = design.frame[name]
        if name not in design.levels and values.dtype.kind in "iuf":
            distinct = np.sort(values.unique())
            if 2 < len(distinct) <= _FEW_CODES and (distinct == np.arange(len(distinct)) + 1).all():
                parts.append(
                    text(
                        "The values 1 to {{n}} of {{name}} were taken as amounts; if they are codes "
                        "for categories, put the column inside `factor()`.",
                        n=len(distinct),
                    )
                )
    return join(parts, " ")


def effect_table(effects: pd.DataFrame) -> pd.DataFrame:
    """Rows of `effect_sizes` or `adjusted_means`, without the columns that say nothing."""
    table = effects.drop(columns=["kind", "first", "second"], errors="ignore")
    return table if table["where"].ne("").any() else table.drop(columns="where")


def by_row(table: pd.DataFrame, ratio: bool = False) -> dict[str, Any]:
    """Formats for `book.table` that give each row the decimals its own interval calls for."""
    specs = [estimate_spec(row, ratio) for row in table.itertuples()]

    def formatter(column: str) -> Any:
        spec_of = dict(zip(table[column], specs, strict=True))
        return lambda value: number(value, spec_of.get(value, ""))

    return {name: formatter(name) for name in ("estimate", "se", "lower", "upper") if name in table}


def effect_note(fit: "Fit", effects: pd.DataFrame) -> Text:
    parts = ["Each effect is adjusted for the other predictors."] * (effects["predictor"].nunique() > 1)
    if effects["where"].eq("on average").any():
        parts.append("“On average” is over the other categories, and at the mean of other numbers.")
    if fit.ngroups and fit.link != "identity":
        parts.append("Effects compare rows with the same random effects.")
    if len(effects) > 1:
        parts.append("No allowance is made for the number of comparisons.")
    if effects["estimate"].isna().any():
        parts.append("A dash marks what the data do not determine.")
    return join(parts, " ")


def variation(fit: "Fit", table: pd.DataFrame, r2: pd.Series) -> Text:
    """What the ICCs and R² say. `table` is that of `variance_intervals`."""
    parts = []
    scale = "" if fit.link == "identity" else f" on the {fit.link} scale"
    for factor in fit.design.factors:
        row = table.loc[f"icc({factor.name})"]
        ends = "" if np.isnan(row["lower"]) else f" ({row['lower']:.2f} to {row['upper']:.2f})"
        if factor.n_levels < fit.nobs:
            parts.append(f"{row['estimate']:.2f}{ends} if they share their {factor.name}")
    said = []
    if parts:
        said.append(
            text("Given the predictors, two rows have a correlation (ICC){{scale}} of {{parts}}.")
        )
        if any(factor.names != ("Intercept",) for factor in fit.design.factors):
            said.append(text("With random slopes it differs from row to row; this is its average."))
    if r2.notna().all() and fit.design.formula.terms:
        both = ", and with the random effects for {{r2[conditional]:.0%}} (conditional $R^2$)"
        said.append(
            text(
                "The predictors account for {{r2[marginal]:.0%}} of the variance{{scale}} "
                + (f"(marginal $R^2$){both}." if fit.ngroups else "($R^2$)."),
                scale=scale,
            )
        )
    return join(said, " ")


def interval_note(table: pd.DataFrame) -> Text:
    parts = []
    if table["method"].str.startswith("Wald").any():
        parts.append("The model is too large to profile quickly, so Wald intervals stand in.")
    if table["method"].eq("").any():
        parts.append("The ICC has no interval, as a bootstrap would be slow or is not possible.")
    return join(parts, " ")


def interval_source(table: pd.DataFrame) -> str:
    wald = table["method"].str.startswith("Wald").any()
    return "Wald's method on the log scale" if wald else "the profile likelihood"


def without_groups(both: pd.DataFrame, level: float) -> Text:
    """`both` has, by coefficient, `se_ratio` (pooled over mixed), `p_mixed` and `p_pooled`."""
    both, alpha = both.dropna(), 1 - level
    if both.empty:
        return text("")
    low, high = both["se_ratio"].min(), both["se_ratio"].max()
    ratios = f"{low:.2f}" if f"{low:.2f}" == f"{high:.2f}" else f"between {low:.2f} and {high:.2f}"
    noun = "standard errors" if len(both) > 1 else "a standard error"
    parts = [text("Treating the rows as independent gives {{noun}} {{ratios}} times the mixed model's.", noun=noun, ratios=ratios)]
    mixed, pooled = both["p_mixed"] < alpha, both["p_pooled"] < alpha
    cut = f"{100 * alpha:.3g}%"
    if (pooled & ~mixed).any():
        parts.append(
            text(
                "At the {{cut}} level it would find an effect that the mixed model does not "
                "support for {{names}}.",
                names=_some(both.index[pooled & ~mixed]),
            )
        )
    if (mixed & ~pooled).any():
        parts.append(
            text(
                "It would miss {{names}} at the {{cut}} level.",
                names=_some(both.index[mixed & ~pooled]),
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
        names = [f"{row.term} by {row.group} ({p_value(row.p_value)})" for row in weak.itertuples()]
        parts.append(
            text(
                "The data do not show variation in {{names}}. That is no proof that there is none: "
                "keep a term that the design calls for.",
                names=names,
            )
        )
    elif tests["p_value"].notna().all():
        parts.append(text("The data support {{w}} random term.", w="every" if len(tests) > 1 else "the"))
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
                advice=text(": refit with `{{w}}`", w=row.written) if row.Index in missed.index else "",
            )
        )
    if len(idle := slopes[slopes["p_value"] >= 1 - level]):
        names = [f"{row.term} by {row.group}" for row in idle.itertuples()]
        parts.append(text("Adding a random slope of {{n}} would not clearly improve the fit.", n=join(names, ", ", " or ")))
    return join(parts, " ")


def held_fixed(fit: "Fit") -> str:
    """What a marginal mean assumes."""
    formula, others = fit.design.formula, "Other categories are averaged in proportion to the data"
    return " ".join(
        [f"{others}, and other numbers held at their means."] * (len(formula.predictors) > 1)
        + ["The offset is zero."] * bool(formula.offsets)
        + ["The random effects are zero."] * (bool(fit.ngroups) and fit.link != "identity")
    )


def mean_name(fit: "Fit", measure: str) -> str:
    if "geometric" in measure:
        return f"{fit.design.formula.outcome.parts[0].label}, as geometric means"
    return response_label(fit.design, fit.family)


def beside(effects: pd.DataFrame, averaged: pd.DataFrame) -> pd.DataFrame:
    """Subject-specific and population-averaged effects, each with its interval."""

    def cells(table: pd.DataFrame) -> list[str]:
        ratio = "ratio" in table.attrs["measure"]
        return [with_interval(row, ratio) for row in table.itertuples()]

    given = effects[effects["kind"] != "change"]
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


def verdicts(diagnosis: "Diagnosis") -> Text:
    """A list of the checks, faults first."""
    words = {"problem": "a problem", "possible": "a possible problem", "slight": "slight", "ok": "no fault found"}
    table = diagnosis.table
    return bullets(
        [
            text("**{{r.check}}: {{word}}.** {{r.finding}} {{next}}", r=row, word=word, next=text("*Next:* {{a}}", a=row.advice) if row.advice else "")
            for verdict, word in words.items()
            for row in table[table["verdict"] == verdict].itertuples()
        ]
    )


def rivals(table: pd.DataFrame, rows: int, fit: "Fit") -> Text:
    """From `compare`, on `rows` rows."""
    parts = [text("All models were fitted to the same {{rows:,}} rows.")]
    if rows < fit.nobs:
        fewer = fit.nobs - rows
        parts.append(text("That is {{f:,}} fewer than above, as a rival has missing values.", f=fewer))
    if table["aic"].notna().all():
        (best, low), (second, next_lowest) = table["aic"].nsmallest(2).items()
        gap = next_lowest - low
        close = ", which is too little to choose between them" * int(gap < 2)
        parts.append(text("{{best}} has the lowest AIC, {{gap:.1f}} below that of {{second}}{{c}}.", best=best, second=second, c=close))
    return join(parts, " ")


def _some(names: pd.Index) -> list[str]:
    more = len(names) - _MOST_NAMED
    return [*names[:_MOST_NAMED], *[f"{more} more"] * (more > 0)]
