"""What the checks found, and how far it should shake the findings."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from mixedbook.display.formats import count, p_value
from mixedbook.display.templates import Text, join, text
from mixedbook.display.writeup.phrases import between, bullets, some
from mixedbook.models import notes

if TYPE_CHECKING:
    from mixedbook.inference.diagnostics import Diagnosis
    from mixedbook.models import Fit

_TOLD_ELSEWHERE = ("Dropped", "Quadrature")
_MUCH_DROPPED = 0.05
_RARE_EVENTS = 10  # for each coefficient


def cautions(fit: "Fit", diagnosis: "Diagnosis", slopes: pd.DataFrame | None = None) -> list[Text]:
    """Whatever changes how far the findings can be trusted, the gravest first."""
    # Separation and aliasing come first; overdispersion sets off the other checks of counts.
    causes = [
        name for name in ("separation", "collinearity", "dispersion") if name in diagnosis.problems
    ]
    found: list[Any] = [diagnosis[name].finding for name in causes]
    found += [note for note in notes.remarks(fit) if not note.startswith(_TOLD_ELSEWHERE)]
    for row in [] if slopes is None else missed_slopes(slopes).itertuples():
        found.append(
            text(
                "The effect of {{row.term}} differs between groups of {{row.group}} ({{p}}), which "
                "the model does not allow. With `{{row.written}}` its standard error would be "
                "{{row.se_ratio:.1f}} times as large.",
                p=p_value(row.p_value),
            )
        )
    found += [diagnosis[name].finding for name in diagnosis.problems if name not in causes]
    if diagnosis.residuals["residual"].isna().all():
        found.append(diagnosis.method)
    if fit.event is not None:
        events, weights = fit.design.y @ fit.design.weights, fit.design.weights.sum()
        rarer, slopes_fitted = min(events, weights - events), len(fit.params) - 1
        if rarer < _RARE_EVENTS * slopes_fitted:
            found.append(
                f"The rarer outcome occurs only {rarer:,.0f} times, for "
                f"{count(slopes_fitted, 'coefficient')}, so estimates may be exaggerated."
            )
    if _lost(fit) > _MUCH_DROPPED * fit.design.n_read:
        found.append(
            f"{_lost(fit):,} of {fit.design.n_read:,} rows ({_lost(fit) / fit.design.n_read:.0%}) "
            "were left out. The results are biased if the chance of that depends on the response "
            "in a way that the model does not capture."
        )
    return [join([item]) for item in found]


def outlook(diagnosis: "Diagnosis") -> Text:
    """Where to read on, after any cautions."""
    table = diagnosis.table
    hints = [name.lower() for name in table["check"][table["verdict"] == "possible"]]
    if diagnosis.problems:
        return text("@sec-diagnostics says what to try.")
    but = ", though some doubt remains about {{hints}}" * bool(hints)
    return text(
        "The checks in @sec-diagnostics found no clear fault in the model" + but + ".", hints=hints
    )


def calls_for_resampling(diagnosis: "Diagnosis") -> bool:
    """Whether there is doubt of an assumption that a bootstrap by cluster does without."""
    names = ("residuals", "variance", "random_effects")
    return any(diagnosis[name].verdict in ("problem", "possible") for name in names)


def precision(fit: "Fit") -> Text:
    """How exact the likelihood is, where that is worth saying."""
    return join([note for note in notes.remarks(fit) if note.startswith("Quadrature")], " ")


def missed_slopes(slopes: pd.DataFrame) -> pd.DataFrame:
    """Those of `omitted_slopes` that are both clear and of consequence."""
    return slopes[(slopes["p_value"] < 0.01) & (slopes["se_ratio"] > 1.15)]


def verdicts(diagnosis: "Diagnosis") -> Text:
    """A list of the checks, faults first."""
    words = {
        "problem": "a problem",
        "possible": "a possible problem",
        "slight": "slight",
        "ok": "no fault found",
    }
    table = diagnosis.table
    return bullets(
        [
            text(
                "**{{r.check}}: {{word}}.** {{r.finding}} {{next}}",
                r=row,
                word=word,
                next=text("*Next:* {{a}}", a=row.advice) if row.advice else "",
            )
            for verdict, word in words.items()
            for row in table[table["verdict"] == verdict].itertuples()
        ]
    )


def robustness(coefficients: pd.DataFrame, resampled: pd.DataFrame) -> Text:
    """Whether the intervals of `cluster_intervals` bear out the model's own."""
    both = [
        table.drop("Intercept", errors="ignore") if len(table) > 1 else table
        for table in (coefficients, resampled)
    ]
    own, drawn = (table["upper"] - table["lower"] for table in both)
    clear = [table["lower"] * table["upper"] > 0 for table in both]
    changed = some(own.index[clear[0] != clear[1]])
    return text(
        "As a check that assumes neither normality nor equal variances, whole groups were "
        "{{how}} (@tbl-resampled). The intervals are {{ratios}} times as wide as the "
        "model's, and "
        + (
            "they differ on whether {{changed}} could be zero."
            if changed
            else "agree on which coefficients could be zero."
        ),
        ratios=between(drawn / own),
        how="left out in turn, which is quicker than a bootstrap"
        if resampled["method"].eq("jackknife").all()
        else "resampled",
    )


def _lost(fit: "Fit") -> int:
    return fit.design.n_read - fit.nobs
