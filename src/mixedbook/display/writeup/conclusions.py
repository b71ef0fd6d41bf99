"""The effects as sentences."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixedbook.display.formats import count, number, p_value
from mixedbook.display.plots.labels import response_label
from mixedbook.display.templates import Text, join, text
from mixedbook.display.writeup.phrases import bullets, response_name, some, with_interval
from mixedbook.inference.effect_sizes import overall

if TYPE_CHECKING:
    from mixedbook.formula import Term
    from mixedbook.models import Fit

_MOST_PREDICTORS, _MOST_QUOTED = 8, 4


def findings(
    fit: "Fit",
    effects: pd.DataFrame,
    tests: pd.DataFrame,
    level: float = 0.95,
    others: Sequence[Text] = (),
    means: pd.DataFrame | None = None,
) -> Text:
    """A list with an item for each predictor, from `effect_sizes` and a type 2 `anova`, and then
    any `others`. With the `means` of `adjusted_means`, odds and probits are also put as chances."""
    writer = _Writer(fit, effects, tests, level, means)
    columns = list(fit.design.formula.predictors)
    if not columns:
        return bullets([writer.mean(), *others])
    if effects.empty:
        lacking = text(
            "The model has no mean for some combinations of its predictors, so it has no overall "
            "effects. @tbl-coefficients gives its coefficients."
        )
        return bullets([lacking, *others])
    items = [writer.about(column) for column in columns[:_MOST_PREDICTORS]]
    if rest := columns[_MOST_PREDICTORS:]:
        items.append(text("@tbl-effects gives the other {{n}}.", n=count(len(rest), "predictor")))
    return bullets([*items, *others])


def _percent(chance: float) -> str:
    """With two digits of its distance from 0 or 100%."""
    margin = min(chance, 1 - chance)
    return f"{chance:.{int(np.clip(-np.floor(np.log10(margin)) - 1, 0, 4)) if margin else 0}%}"


class _Writer:
    def __init__(
        self,
        fit: "Fit",
        effects: pd.DataFrame,
        tests: pd.DataFrame,
        level: float,
        means: pd.DataFrame | None,
    ):
        self.means = means
        self.fit, self.effects, self.tests, self.alpha = fit, effects, tests, 1 - level
        self.measure, self.level = effects.attrs["measure"], f"{100 * level:g}%"
        self.ratio, self.response = "ratio" in self.measure, response_name(fit)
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

    def mean(self) -> Text:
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
        average = overall(rows)
        terms = [t for t in self.fit.design.formula.terms if column in t.variables]
        own = [self._p_value(term) for term in terms if len(term.variables) == 1]
        plain = self._plain(column, average, own[0] if len(own) == 1 else np.nan)
        parts = [plain, self._in_own_units(column)]
        # Each interaction's p-value and other columns, the clearest first.
        joint = [
            (self._p_value(term), [name for name in term.variables if name != column])
            for term in terms
            if len(term.variables) > 1
        ]
        joint.sort(key=lambda test: np.nan_to_num(test[0], nan=self.alpha))
        if joint:
            p, others = joint[0]
            if p >= self.alpha and average["estimate"].notna().any():
                caveat = "That is an average: there is no clear evidence that it depends on "
                parts.append(text(caveat + "{{others}} ({{q}}).", q=p_value(p)))
            else:
                parts = [
                    self._dependence(joint),
                    self._cases(rows.drop(average.index), average, others),
                ]
        return text("**{{column}}.** {{said}}", said=join(filter(str, parts), " "))

    def _dependence(self, joint: list[tuple[float, list[str]]]) -> Text:
        p, others = joint[0]
        if np.isnan(p):
            return text(
                "The model lets its relation to {{self.subject}} depend on {{o}}.", o=others
            )
        if p >= self.alpha:
            return text(
                "It has no overall effect to give, as some of its combinations with {{others}} "
                "have no estimate. There is no clear evidence of an interaction ({{q}}).",
                q=p_value(p),
            )
        clear = [
            text("{{n}} ({{q}})", n=names, q=p_value(q)) for q, names in joint if q < self.alpha
        ]
        on = join(clear, ", on ", " and on ")
        return text("Its relation to {{self.subject}} depends on {{on}}.", on=on)

    def _in_own_units(self, column: str) -> Text:
        """The lowest and highest fitted mean, where the effect's own scale is not the data's."""
        chance = self.fit.design.trials is not None or self.fit.event is not None
        if self.means is None or not (chance or self.fit.link == "inverse"):
            return text("")
        own = overall(self.means).query("predictor == @column").dropna(subset="estimate")
        if own["estimate"].nunique() < 2:
            return text("")
        ends = [
            f"{(_percent if chance else number)(row.estimate)} at {column} = {row.value}"
            for row in own.loc[sorted(own["estimate"].agg(["idxmin", "idxmax"]))].itertuples()
        ]
        return text(
            "{{where}} fitted {{what}} is {{ends}}.",
            where="In a typical group, the" if self.fit.ngroups else "The",
            what="chance" if chance else "mean",
            ends=ends,
        )

    def _p_value(self, term: "Term") -> float:
        """Only beside its margins does a term's test say that levels, or effects, differ."""
        formula, parts = self.fit.design.formula, set(term.parts)
        present = [set(other.parts) for other in formula.terms] + [set()] * formula.intercept
        has_margins = all(parts - {part} in present for part in parts)
        is_product = len(parts) == len(term.variables)
        return self.tests["p_value"][term.label] if has_margins and is_product else np.nan

    def _plain(self, column: str, rows: pd.DataFrame, p: float) -> Text:
        known = rows.dropna(subset="p_value")
        if known.empty:
            tested = f" The test of the term gives {p_value(p)}." if p == p else ""
            return text("The data do not determine the size of its effect.{{t}}", t=tested)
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
        parts = [lead, self._listed(rows, "comparison")]
        if row.kind == "level" and len(lost := rows["first"].drop(known.index)):
            parts.append(text("There is no estimate for {{names}}.", names=some(pd.Index(lost))))
        return join(filter(str, parts), " ")

    def _cases(self, rows: pd.DataFrame, average: pd.DataFrame, others: list[str]) -> Text:
        """An effect at each value of the columns that it interacts with, if those are few."""
        change, given = rows[rows["kind"] == "change"], rows[rows["kind"] != "change"]
        if given["comparison"].nunique() != 1 or len(given) > _MOST_QUOTED:
            more = text("@tbl-cases gives each case." * bool(len(given)))
            return join(
                filter(str, [self._listed(average, "comparison", "On average, the"), more]), " "
            )
        parts = [self._listed(given, "where")]
        # The two predictors of an interaction would each tell of the same contrast.
        pair = frozenset([*others, given["predictor"].iloc[0]])
        is_sharper = given["kind"].iloc[0] == "slope" or not self._has_slope(others)
        if len(change) and is_sharper and pair not in self.contrasted:
            self.contrasted.add(pair)
            figures = self._figures(next(change.itertuples()))
            how = "a factor of " * self.ratio
            parts.append(text("The two differ by {{how}}{{figures}}.", how=how, figures=figures))
        return join(parts, " ")

    def _listed(self, rows: pd.DataFrame, by: str, opening: str = "The") -> Text:
        """Each row's figures; of many rows, the two extremes."""
        known, name = rows.dropna(subset="p_value"), self.measure
        if known.empty:
            return text("")
        first = known.iloc[0]
        column, kind = first["predictor"], first["kind"]
        if kind == "slope":
            lead, tails = f"{name.replace('difference', 'change')} {first['comparison']}", ""
        elif kind == "stretch":
            lead, tails = name, f" as {column} goes " + known["comparison"]
        elif known["comparison"].nunique() == 1:
            lead, tails = f"{name} for {first['first']} against {first['second']}", ""
        else:
            lead, tails = f"{name} against {first['second']}", " for " + known["first"]
        if by == "where":
            lead += "".join(tails[:1])
            tails = " where " + known["where"]
        known, verb, last = known.assign(tail=tails), "is", " and "
        if len(known) > _MOST_QUOTED:
            known = known.loc[[known["estimate"].idxmin(), known["estimate"].idxmax()]]
            verb, last = "runs from", " to "
        quoted = [
            self._figures(row, explained=k == 0) + row.tail
            for k, row in enumerate(known.itertuples())
        ]
        partly = len(self.fit.design.levels.get(column, ())) > len(rows) + 1 and by != "where"
        return text(
            "{{opening}} {{lead}} {{verb}} {{quoted}}{{among}}.",
            lead=lead,
            verb=verb,
            quoted=join(quoted, ", ", last),
            among=f", among the first {len(rows) + 1} categories" * partly,
        )

    def _has_slope(self, columns: list[str]) -> bool:
        return bool(self.effects["kind"][self.effects["predictor"].isin(columns)].eq("slope").any())

    def _higher(self, row: Any) -> bool:
        return bool(row.estimate > self.ratio) != (self.fit.link == "inverse")

    def _figures(
        self, row: Any, named: bool = False, with_p: bool = False, explained: bool = True
    ) -> str:
        step = f" {row.comparison}" if named and row.kind == "slope" else ""
        name = f"{self.measure} " * (named and not (step and self.measure == "difference"))
        inside = f"{self.level} CI " * explained + "{}"
        inside += f", {p_value(row.p_value)}" if with_p else ""
        return name + with_interval(row, self.ratio, step, inside)
