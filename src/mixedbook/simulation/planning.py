"""`power`: how often a planned study would detect an effect."""

import warnings
from dataclasses import astuple, dataclass
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, ModelWarning, unknown_name
from mixedbook.fitting.drawing import Population
from mixedbook.fitting.families import get_family
from mixedbook.formula import Design
from mixedbook.models.build import as_problem
from mixedbook.models.columns import Columns
from mixedbook.models.fit import Fit
from mixedbook.models.identifiability import check_identifiable
from mixedbook.models.wald import critical_value, p_value
from mixedbook.simulation.assumptions import Assumptions, finite_numbers
from mixedbook.simulation.jobs import Results, batch_size, stream, whole_number
from mixedbook.simulation.performance import COUNTS, run_note, share_mcse
from mixedbook.simulation.refits import Replicates, Status, refit
from mixedbook.simulation.resampling import describe_design
from mixedbook.simulation.resizing import Resizer
from mixedbook.simulation.runner import Runner

_TOLERABLE_FAILURES = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Power:
    table: pd.DataFrame  # a row for each effect, size and number of groups
    term: str
    factor: str  # whose groups are counted
    unit: str  # what a group's size counts: "rows", or a nested factor's groups
    alpha: float
    seed: int

    @property
    def note(self) -> str:
        """The size of the simulation and how its fits ended, for a caption."""
        replicates, ended = self.table["replicates"], self.table[COUNTS].sum()
        return run_note(replicates.iloc[0], "design", self.seed, replicates.sum(), ended)

    def smallest(
        self, target: float = 0.8, group_cost: float = 0, effect: float | None = None
    ) -> pd.Series | None:
        """The row of the cheapest design whose estimated power reaches `target`, if any does.

        A design costs its rows, and `group_cost` rows more for each group. `effect` is by
        default the first that is not zero.
        """
        _check_probability("target", target)
        effects = self.table["effect"].unique()
        effect = next(filter(None, effects), 0) if effect is None else effect
        if effect not in effects:
            raise unknown_name("effect", effect, effects)
        enough = self.table[(self.table["effect"] == effect) & (self.table["power"] >= target)]
        if enough.empty:
            return None
        cost = enough["rows"] + finite_numbers("group_cost", group_cost)[0] * enough["groups"]
        return enough.astype(object).loc[enough.loc[cost == cost.min(), "power"].idxmax()]

    def __repr__(self) -> str:
        title = (
            f"Power of the two-sided t test of {self.term} at {self.alpha:g}, by groups of "
            f"{self.factor} and {self.unit} in each.\n{self.note}"
        )
        return f"{title}\n{self.table.to_string(index=False, float_format='{:.3g}'.format)}"


def power(
    model: Fit | Assumptions,
    term: str,
    groups: Any = None,
    sizes: Any = None,
    effect: Any = None,
    replicates: int = 1000,
    seed: int = 0,
    jobs: int = 1,
    alpha: float = 0.05,
    factor: str | None = None,
    **running: Any,
) -> Power:
    """The power of the test of one coefficient, for each number of groups, size and effect.

    `model` is a pilot fit or comes from `assume`; whatever is not given stays as it is there. An
    effect of 0 gives the type I error. A replicate without a p-value counts as not significant.
    `running` takes `chunk_size`, `checkpoint`, `scheduler` and `progress`.
    """
    runner = Runner.of(replicates, seed, jobs, running)
    _check_probability("alpha", alpha)
    truth = model if isinstance(model, Assumptions) else Assumptions.of_pilot(model)
    column = _column(truth.design, term)
    resize = Resizer(truth.design, factor, column)
    if isinstance(model, Assumptions) and groups is None:
        raise InputError("Say how many groups to try, as groups=[10, 20, 40].")
    if sizes is None and not truth.has_sizes:
        raise InputError("Say how many rows each group has, as sizes=[5, 10].")
    counts = _counts("groups", resize.top.n_levels if groups is None else groups, 2)
    designs = {
        (count, size): _checked(resize(count, size), truth, column, count, size)
        for size, count in product([None] if sizes is None else _counts("sizes", sizes, 1), counts)
    }
    effects = finite_numbers("effect", truth.beta[column] if effect is None else effect)
    work = [
        _Trial(truth, design, column, float(value), (count, size or 0))
        for value in dict.fromkeys(effects)
        for (count, size), design in designs.items()
    ]
    rows = [
        _row(trial, results, resize, alpha)
        for trial, results in zip(work, runner.run(work), strict=True)
    ]
    if (worst := max(row["failed"] for row in rows) / replicates) > _TOLERABLE_FAILURES:
        message = f"Up to {worst:.0%} of a design's fits failed, and count as not significant."
        warnings.warn(message, ModelWarning, stacklevel=2)
    name = truth.design.names[column]
    return Power(pd.DataFrame(rows), name, resize.top.name, resize.unit_name, alpha, seed)


@dataclass(frozen=True)
class _Trial:
    truth: Assumptions
    design: Design
    column: int
    effect: float
    key: tuple[int, int]  # groups and size, so that a design's draws ignore the rest of the grid

    @property
    def batch_size(self) -> int:
        return batch_size(len(self.design.y))

    def describe(self) -> Any:
        truth = self.truth
        parameters = truth.beta, truth.covariances, truth.alpha, self.column, self.effect
        return describe_design(self.design), astuple(truth.method), parameters, self.key

    def __call__(self, seed: int, first: int, count: int) -> Results:
        truth, design, beta = self.truth, self.design, self.truth.beta.copy()
        beta[self.column] = self.effect
        population = Population(
            as_problem(design, Columns.of(design.X)),
            get_family(truth.method.family, truth.method.link),
            beta @ design.X + design.offset,
            truth.covariances,
            truth.alpha,
        )
        try:
            y = population.draw(stream(seed, *self.key, first), self.batch_size)[:count]
        except ValueError:
            raise InputError(
                f"An effect of {self.effect:g} gives means too large to draw. Effects are on the "
                "scale of the link: the log of a rate ratio, say."
            ) from None
        refits = refit(Replicates.of_responses(design, y), truth.method, tests=True)
        estimate, se, df = (part[:, self.column] for part in (refits.beta, refits.se, refits.df))
        return {"p_value": p_value(estimate / se, df), "status": refits.status}


def _row(trial: _Trial, results: Results, resize: Resizer, alpha: float) -> dict[str, Any]:
    (groups, size), count = trial.key, len(results["status"])
    share = np.mean(results["p_value"] < alpha)
    # Wilson's interval, which keeps a width when every replicate agrees.
    z = float(critical_value(np.array(np.inf), 0.95))
    reach = z * np.sqrt(share * (1 - share) * count + z**2 / 4)
    lower, upper = (share * count + z**2 / 2 + np.array([-reach, reach])) / (count + z**2)
    units = {factor.name: factor.n_levels for factor in trial.design.factors}
    rows = len(trial.design.y)
    return {
        "effect": trial.effect,
        "groups": groups,
        "size": size or units.get(resize.unit_name, rows) / groups,
        "rows": rows,
        "power": share,
        "power_mcse": share_mcse(share, count),
        "lower": max(lower, 0),
        "upper": min(upper, 1),
        "replicates": count,
    } | {name: int((results["status"] == Status[name]).sum()) for name in COUNTS}


def _column(design: Design, term: str) -> int:
    if term in design.names:
        return design.names.index(term)
    if not isinstance(term, str) or term not in design.terms:
        raise unknown_name("term", term, design.names)
    if len(names := design.names[design.terms[term]]) > 1:
        raise InputError(f"{term!r} has several coefficients. Name one: {', '.join(names)}.")
    return design.terms[term].start


def _checked(design: Design, truth: Assumptions, column: int, groups: int, size: Any) -> Design:
    subject, columns = f"With {groups} groups{f' of {size}' if size else ''}", Columns.of(design.X)
    if not columns.estimable(np.eye(len(design.X))[[column]])[0]:
        raise InputError(f"{subject}, {design.names[column]!r} cannot be estimated.")
    try:
        check_identifiable(design, as_problem(design, columns), truth.method.family == "gaussian")
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
    return design


def _counts(name: str, values: Any, least: int) -> list[Any]:
    if not (listed := np.ravel(values).tolist()):
        raise InputError(f"{name} is empty.")
    return sorted({whole_number(f"Each of {name}", value, least) for value in listed})


def _check_probability(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value!r}.")
