"""The effects as sentences, and the reasons to doubt them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixedbook.display.formats import count, number, p_value
from mixedbook.display.templates import Text, join, text

if TYPE_CHECKING:
    from mixedbook.inference.diagnostics import Diagnosis
    from mixedbook.models import Fit

_MOST_PREDICTORS, _MOST_QUOTED = 8, 4
_MUCH_DROPPED = 0.05
_RARE_EVENTS = 10  # for each coefficient


def findings(fit: "Fit", effects: pd.DataFrame, tests: pd.DataFrame, level: float = 0.95) -> Text:
    """A list with an item for each predictor, from `effect_sizes` and a type 2 `anova`."""
    writer = _Writer(fit, effects, tests, level)
    columns = list(fit.design.formula.predictors)
    if not columns:
        return text("The model has no predictors. It describes how {{writer.response}} varies.")
    items = [writer.about(column) for column in columns[:_MOST_PREDICTORS]]
    if rest := columns[_MOST_PREDICTORS:]:
        items.append(text("The table gives the other {{n}}.", n=count(len(rest), "predictor")))
    return bullets(items)


def cautions(fit: "Fit", diagnosis: "Diagnosis", slopes: pd.DataFrame | None = None) -> list[Text]:
    """Whatever changes how far the findings can be trusted, the gravest first."""
    found: list[Any] = [note for note in fit.notes if not note.startswith(f"Dropped {_lost(fit):,} of")]
    for row in [] if slopes is None else missed_slopes(slopes).itertuples():
        found.append(
            text(
                "The effect of {{row.term}} differs between groups of {{row.group}} ({{p}}), which "
                "the model does not allow. With `{{row.written}}` its standard error would be "
                "{{row.se_ratio:.1f}} times as large.",
                p=p_value(row.p_value),
            )
        )
    told = {"separation"} | ({"collinearity"} if fit.aliased else set())
    found += [diagnosis[name].finding for name in diagnosis.problems if name not in told]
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


def missed_slopes(slopes: pd.DataFrame) -> pd.DataFrame:
    """Those of `omitted_slopes` that are both clear and of consequence."""
    return slopes[(slopes["p_value"] < 0.01) & (slopes["se_ratio"] > 1.15)]


def bullets(items: list[Text]) -> Text:
    return join([Text(("- ",)) + item for item in items], "\n")


def estimate_spec(row: Any, ratio: bool) -> str:
    """Decimals that show two digits of the interval's width."""
    ends = np.array([row.estimate, row.lower, row.upper])
    if not np.isfinite(ends).all() or abs(ends).max() > 1e7 or not row.upper > row.lower:
        return ""
    smallest = min(row.upper - row.lower, row.lower if ratio else np.inf)
    if smallest < 1e-6:
        return ""
    decimals = max(1 - int(np.floor(np.log10(smallest))), 2 * (ratio and row.estimate < 10), 0)
    return f",.{decimals}f"


def with_interval(row: Any, ratio: bool, before: str = "", inside: str = "{}") -> str:
    """As "1.20 (0.85 to 1.55)", with words `before` the bracket and `inside` it."""
    if np.isnan(row.estimate):
        return number(row.estimate)
    spec = estimate_spec(row, ratio)
    ends = f"{number(row.lower, spec)} to {number(row.upper, spec)}"
    return f"{number(row.estimate, spec)}{before} ({inside.format(ends)})"


def _lost(fit: "Fit") -> int:
    return fit.design.n_read - fit.nobs


class _Writer:
    def __init__(self, fit: "Fit", effects: pd.DataFrame, tests: pd.DataFrame, level: float):
        self.fit, self.effects, self.tests, self.alpha = fit, effects, tests, 1 - level
        self.measure, self.level = effects.attrs["measure"], f"{100 * level:g}%"
        self.ratio, outcome = "ratio" in self.measure, fit.design.formula.outcome
        inner = outcome.is_call("cbind") or "geometric" in self.measure
        self.response = (outcome.parts[0] if inner else outcome).label
        if fit.event is not None and fit.event.lower() not in ("1", "true", "yes"):
            self.response += f" = {fit.event}"
        noun = {
            "odds ratio": "the odds of",
            "rate ratio": "the rate of" if fit.design.formula.offsets else "the mean count of",
            "ratio of geometric means": "typical",
        }.get(self.measure, "the chance of" if fit.design.trials is not None else "mean")
        self.subject, self.plural = f"{noun} {self.response}", noun == "the odds of"
        self.opening = self.subject[0].upper() + self.subject[1:]

    def about(self, column: str) -> Text:
        rows = self.effects[self.effects["predictor"] == column]
        overall = rows[rows["where"].isin(["", "on average"])]
        terms = [t for t in self.fit.design.formula.terms if column in t.variables]
        p = {t: self.tests["p_value"][t.label] for t in terms}
        joint = sorted((t for t in terms if len(t.variables) > 1), key=lambda t: np.nan_to_num(p[t], nan=2))
        own = [p[t] for t in terms if len(t.variables) == 1]
        parts = [text("**{{column}}.**")]
        if not joint or not p[joint[0]] < self.alpha:
            parts.append(self._plain(column, overall, own[0] if len(own) == 1 else np.nan))
        if joint:
            others = [name for name in joint[0].variables if name != column]
            parts.append(self._depends(rows.drop(overall.index), others, p[joint[0]]))
        return join(parts, " ")

    def _plain(self, column: str, rows: pd.DataFrame, p: float) -> Text:
        known = rows.dropna(subset="p_value")
        if known.empty:
            return text("The data do not determine its effect.")
        row, verb = next(known.itertuples()), "are" if self.plural else "is"
        if len(rows) == 1 and row.kind != "stretch":
            figures = self._figures(row, named=True, with_p=True)
            if row.p_value >= self.alpha and row.kind == "slope":
                return text("There is no clear trend in {{self.subject}}: {{figures}}.")
            if row.p_value >= self.alpha:
                return text(
                    "There is no clear difference in {{self.subject}} between {{row.first}} and "
                    "{{row.second}}: {{figures}}."
                )
            if row.kind == "slope":
                moves = ("rise" if self._higher(row) else "fall") + "s" * (not self.plural)
                return text("{{self.opening}} {{moves}} with {{column}}: {{figures}}.", moves=moves)
            return text(
                "{{self.opening}} {{verb}} {{side}} for {{row.first}} than for {{row.second}}: "
                "{{figures}}.",
                side="higher" if self._higher(row) else "lower",
                verb=verb,
                figures=figures,
            )
        across = "along a curve" if row.kind == "stretch" else "between the categories"
        if np.isnan(p):
            lead = text("Its effect is modelled as a curve." if row.kind == "stretch" else "")
        elif p < self.alpha:
            varies = "vary" if self.plural else "varies"
            across = f"with {column}, modelled as a curve" if row.kind == "stretch" else across
            lead = text("{{self.opening}} {{v}} {{across}} ({{q}}).", v=varies, q=p_value(p))
        else:
            lead = text("It has no clear relation to {{self.subject}} ({{q}}).", q=p_value(p))
        return join([lead, self._listed(rows, "comparison")], " ")

    def _depends(self, rows: pd.DataFrame, others: list[str], p: float) -> Text:
        if np.isnan(p):
            return text("Whether that depends on {{others}} cannot be tested.")
        if p >= self.alpha:
            return text(
                "That is an average: there is no clear evidence that it depends on {{others}} "
                "({{q}}).",
                q=p_value(p),
            )
        lead = text("Its relation to {{self.subject}} depends on {{others}} ({{q}}).", q=p_value(p))
        change, given = rows[rows["kind"] == "change"], rows[rows["kind"] != "change"]
        if given.empty:
            return lead
        if given["comparison"].nunique() > 1 or len(given) > _MOST_QUOTED:
            return lead + text(" The table gives each case.")
        parts = [lead, self._listed(given, "where")]
        for row in change.itertuples():
            word = "ratio" if self.ratio else "difference"
            figures = self._figures(row)
            parts.append(text("The {{w}} of the second to the first is {{f}}." if self.ratio else "The second less the first is {{f}}.", w=word, f=figures))
        return join(parts, " ")

    def _listed(self, rows: pd.DataFrame, by: str) -> Text:
        """Each row's figures; of many rows, the two extremes."""
        known, name = rows.dropna(subset="p_value"), self.measure
        if known.empty:
            return text("")
        first = known.iloc[0]
        if len(known) > _MOST_QUOTED:
            low, high = known.iloc[[known["estimate"].argmin(), known["estimate"].argmax()]].itertuples()
            return text(
                "Against {{first.second}}, the {{name}} runs from {{a}} for {{low.first}} to {{b}} "
                "for {{high.first}}.",
                a=self._figures(low),
                b=self._figures(high),
                first=low,
                low=low,
                high=high,
            )
        if by == "where":
            said = first["comparison"] if first["kind"] != "level" else f"for {first['comparison']}"
            lead, tails = f"The {name} {said} is", [f"where {place}" for place in known["where"]]
        elif first["kind"] == "level":
            lead, tails = f"Against {first['second']}, the {name} is", "for " + known["first"]
        else:
            lead, tails = f"The {name} is", known["comparison"]
        quoted = [
            f"{self._figures(row, explained=k == 0)} {tail}"
            for k, (row, tail) in enumerate(zip(known.itertuples(), tails, strict=True))
        ]
        return text("{{lead}} {{quoted}}.", lead=lead, quoted=quoted)

    def _higher(self, row: Any) -> bool:
        return bool(row.estimate > self.ratio) != (self.fit.link == "inverse")

    def _figures(self, row: Any, named: bool = False, with_p: bool = False, explained: bool = True) -> str:
        step = f" {row.comparison}" * (named and row.kind == "slope")
        name = f"{self.measure} " * (named and not (step and self.measure == "difference"))
        inside = f"{self.level} CI " * explained + "{}" + f", {p_value(row.p_value)}" * with_p
        return name + with_interval(row, self.ratio, step, inside)
