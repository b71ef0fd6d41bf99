"""The effects as sentences."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixedbook.display.formats import count, p_value
from mixedbook.display.plots.labels import response_label
from mixedbook.display.templates import Text, join, text
from mixedbook.display.writeup.phrases import bullets, with_interval

if TYPE_CHECKING:
    from mixedbook.models import Fit

_MOST_PREDICTORS, _MOST_QUOTED = 8, 4


def findings(
    fit: "Fit",
    effects: pd.DataFrame,
    tests: pd.DataFrame,
    level: float = 0.95,
    others: Sequence[Text] = (),
) -> Text:
    """A list with an item for each predictor, from `effect_sizes` and a type 2 `anova`, and then
    any `others`."""
    writer = _Writer(fit, effects, tests, level)
    columns = list(fit.design.formula.predictors)
    if not columns:
        return bullets([writer.overall(), *others])
    items = [writer.about(column) for column in columns[:_MOST_PREDICTORS]]
    if rest := columns[_MOST_PREDICTORS:]:
        items.append(text("The table gives the other {{n}}.", n=count(len(rest), "predictor")))
    return bullets([*items, *others])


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
        self.contrasted: set[frozenset[str]] = set()
        self.opening = self.subject[0].upper() + self.subject[1:]

    def overall(self) -> Text:
        """Of a model without predictors."""
        fit = self.fit
        ends = fit.coefficient_table(1 - self.alpha)[["estimate", "lower", "upper"]].dropna()
        if ends.empty:
            return text("The model has no fixed effect.")
        ends.iloc[0] = fit.distribution.link.inverse(ends.iloc[0].to_numpy())
        ends.iloc[0, 1:] = np.sort(ends.iloc[0, 1:])
        return text(
            "**Overall.** The mean of {{what}}{{where}} is {{figures}}.",
            what=response_label(fit.design, fit.family),
            where=" in a typical group" * (bool(fit.ngroups) and fit.link != "identity"),
            figures=self._figures(next(ends.itertuples())),
        )

    def about(self, column: str) -> Text:
        rows = self.effects[self.effects["predictor"] == column]
        overall = rows[rows["where"].isin(["", "on average"])]
        terms = [t for t in self.fit.design.formula.terms if column in t.variables]
        p = {t: self.tests["p_value"][t.label] for t in terms}
        joint = sorted(
            (t for t in terms if len(t.variables) > 1), key=lambda t: np.nan_to_num(p[t], nan=2)
        )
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
        # The two predictors of an interaction would each tell of the same contrast.
        pair = frozenset([*others, given["predictor"].iloc[0]])
        is_sharper = given["kind"].iloc[0] == "slope" or not self._has_slope(others)
        if len(change) and is_sharper and pair not in self.contrasted:
            self.contrasted.add(pair)
            figures = self._figures(next(change.itertuples()))
            how = "a factor of " * self.ratio
            parts.append(text("The two differ by {{how}}{{figures}}.", how=how, figures=figures))
        return join(parts, " ")

    def _listed(self, rows: pd.DataFrame, by: str) -> Text:
        """Each row's figures; of many rows, the two extremes."""
        known, name = rows.dropna(subset="p_value"), self.measure
        if known.empty:
            return text("")
        first = known.iloc[0]
        if len(known) > _MOST_QUOTED:
            low, high = known.iloc[
                [known["estimate"].argmin(), known["estimate"].argmax()]
            ].itertuples()
            return text(
                "Compared with {{low.second}}, the {{name}} runs from {{a}} for {{low.first}} "
                "to {{b}} for {{high.first}}.",
                a=self._figures(low),
                b=self._figures(high),
                low=low,
                high=high,
            )
        if by == "where":
            said = first["comparison"]
            if first["kind"] == "level":
                said = f"for {first['first']} against {first['second']}"
            if first["kind"] == "slope" and name == "difference":
                name = "change"
            lead, tails = f"The {name} {said} is", [f"where {place}" for place in known["where"]]
        elif first["kind"] == "level":
            lead, tails = f"Compared with {first['second']}, the {name} is", "for " + known["first"]
        else:
            lead, tails = f"The {name} is", known["comparison"]
        quoted = [
            f"{self._figures(row, explained=k == 0)} {tail}"
            for k, (row, tail) in enumerate(zip(known.itertuples(), tails, strict=True))
        ]
        return text("{{lead}} {{quoted}}.", lead=lead, quoted=quoted)

    def _has_slope(self, columns: list[str]) -> bool:
        return bool(self.effects["kind"][self.effects["predictor"].isin(columns)].eq("slope").any())

    def _higher(self, row: Any) -> bool:
        return bool(row.estimate > self.ratio) != (self.fit.link == "inverse")

    def _figures(
        self, row: Any, named: bool = False, with_p: bool = False, explained: bool = True
    ) -> str:
        step = f" {row.comparison}" * (named and row.kind == "slope")
        name = f"{self.measure} " * (named and not (step and self.measure == "difference"))
        inside = f"{self.level} CI " * explained + "{}" + f", {p_value(row.p_value)}" * with_p
        return name + with_interval(row, self.ratio, step, inside)
