"""`power`: how often a planned study would detect an effect."""

import warnings
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from functools import partial
from itertools import product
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
from mixedbook.simulation.assumptions import Assumptions, named_numbers
from mixedbook.simulation.checks import check_probability, finite_numbers, whole_numbers
from mixedbook.simulation.jobs import Results, batch_size, describe_design, stream
from mixedbook.simulation.performance import troubles
from mixedbook.simulation.power_table import Power, share_significant
from mixedbook.simulation.refits import Replicates, Tests, refit
from mixedbook.simulation.resizing import Resizer
from mixedbook.simulation.runner import Runner
from mixedbook.simulation.searching import search_groups

_TOLERABLE_FAILURES = 0.05
_SEARCHED = (4, 1000)  # groups, unless others are given

Effect = tuple[float, ...]  # of each tested coefficient
Case = tuple[Effect, int | None, int]  # with the size of the groups, and their number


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
    target: float | None = None,
    **running: Any,
) -> Power:
    """The power of the test of a coefficient or term, for each number of groups, size and effect.

    `model` is a pilot fit or comes from `assume`; whatever is not given stays as it is there. An
    effect of 0 gives the type I error. A replicate without a p-value counts as not significant.
    With a `target`, the fewest groups that reach it are searched for, within the range of `groups`.
    `running` takes `chunk_size`, `checkpoint`, `scheduler` and `progress`.
    """
    runner = Runner.of(replicates, seed, jobs, running)
    check_probability("alpha", alpha)
    truth = model if isinstance(model, Assumptions) else Assumptions.of_pilot(model)
    tested = _columns(truth.design, term)
    resize = Resizer(truth.design, factor, tested)
    if isinstance(model, Assumptions) and groups is None and target is None:
        raise InputError("Say how many groups to try, as groups=[10, 20, 40], or give a target.")
    if sizes is None and not truth.has_sizes:
        raise InputError("Say how many rows each group has, as sizes=[5, 10].")
    if groups is None:
        groups = resize.top.n_levels if target is None else _SEARCHED
    counts = whole_numbers("groups", groups, 2)
    each: list[Any] = [None] if sizes is None else whole_numbers("sizes", sizes, 1)
    effects = _effects(truth, tested, effect)

    plan = _Plan(truth, tested, resize, runner, alpha)
    if target is None:
        plan.run(list(product(effects, each, counts)))
    else:
        check_probability("target", target)
        plan.search(effects, each, counts, target)
    order = sorted(plan.rows, key=lambda case: (effects.index(case[0]), case[1] or 0, case[2]))
    table = pd.DataFrame([plan.rows[case] for case in order])
    if (worst := table["failed"].max() / runner.replicates) > _TOLERABLE_FAILURES:
        message = f"Up to {worst:.0%} of a design's fits failed, and count as not significant."
        warnings.warn(message, ModelWarning, stacklevel=2)
    is_joint = len(tested) > 1
    return Power(
        table,
        term=term if is_joint else truth.design.names[tested[0]],
        test="F test" if is_joint else "two-sided t test",
        factor=resize.top.name,
        unit=resize.unit_name,
        own_sizes=sizes is None,
        alpha=alpha,
        target=target,
        seed=runner.seed,
    )


@dataclass(frozen=True)
class _Plan:
    """The cases simulated so far."""

    truth: Assumptions
    tested: tuple[int, ...]
    resize: Resizer
    runner: Runner
    alpha: float
    rows: dict[Case, dict[str, Any]] = field(default_factory=dict)

    def run(self, cases: list[Case]) -> None:
        designs = {key: self._design(*key) for key in dict.fromkeys(case[1:] for case in cases)}
        work = [
            _Trial(self.truth, designs[size, count], self.tested, effect, (count, size or 0))
            for effect, size, count in cases
        ]
        for case, trial, results in zip(cases, work, self.runner.run(work), strict=True):
            (effect, size, count), rows = case, len(trial.design.y)
            units = {factor.name: factor.n_levels for factor in trial.design.factors}
            self.rows[case] = {
                "effect": _label(effect),
                "groups": count,
                "size": size or units.get(self.resize.unit_name, rows) / count,
                "rows": rows,
                **share_significant(results["p_value"], self.alpha),
                **troubles(results["status"]),
            }

    def search(self, effects: list[Effect], sizes: list, ends: list[int], target: float) -> None:
        """An effect of zero is tried at the designs found for the others."""
        least, most = ends[0] if len(ends) > 1 else min(ends[0], _SEARCHED[0]), ends[-1]
        for size in sizes:
            counts = self.resize.balanced_counts(least, most, size)
            self._design(size, counts[-1])  # if the largest cannot be fitted, none can
            found = [
                search_groups(partial(self._power, effect, size), counts, target, self.alpha)
                for effect in effects
                if any(effect)
            ]
            null = [effect for effect in effects if not any(effect)]
            self.run(list(product(null, [size], set(found) or [counts[-1]])))

    def _power(self, effect: Effect, size: int | None, count: int) -> float:
        try:
            self._design(size, count)
        except InputError:  # too few groups for the model
            return 0
        self.run([(effect, size, count)])
        return self.rows[effect, size, count]["power"]

    def _design(self, size: int | None, count: int) -> Design:
        design = self.resize(count, size)
        subject, columns = (
            f"With {count} groups{f' of {size}' if size else ''}",
            Columns.of(design.X),
        )
        for column in self.tested:
            if not columns.estimable(np.eye(len(design.X))[[column]])[0]:
                raise InputError(f"{subject}, {design.names[column]!r} cannot be estimated.")
        try:
            is_gaussian = self.truth.method.family == "gaussian"
            check_identifiable(design, as_problem(design, columns), is_gaussian)
        except InputError as error:
            raise InputError(f"{subject}: {error}") from None
        return design


@dataclass(frozen=True)
class _Trial:
    truth: Assumptions
    design: Design
    tested: tuple[int, ...]
    effect: Effect
    key: tuple[int, int]  # groups and size, so that a design's draws ignore the rest of the grid

    @property
    def batch_size(self) -> int:
        return batch_size(len(self.design.y))

    def describe(self) -> Any:
        truth = self.truth
        parameters = truth.beta, truth.covariances, truth.alpha, self.tested, self.effect
        return describe_design(self.design), astuple(truth.method), parameters, self.key

    def __call__(self, seed: int, first: int, count: int) -> Results:
        truth, design, beta = self.truth, self.design, self.truth.beta.copy()
        beta[list(self.tested)] = self.effect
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
                f"An effect of {_label(self.effect)} gives means too large to draw. Effects are "
                "on the scale of the link: the log of a rate ratio, say."
            ) from None
        refits = refit(Replicates.of_responses(design, y), truth.method, Tests(joint=self.tested))
        return {"p_value": refits.p_value, "status": refits.status}


def _columns(design: Design, term: str) -> tuple[int, ...]:
    """Of a coefficient or a term, less any that a pilot's aliasing has emptied."""
    if term in design.names:
        return (design.names.index(term),)
    if not isinstance(term, str) or term not in design.terms:
        raise unknown_name("term", term, [*design.names, *design.terms])
    columns = range(len(design.X))[design.terms[term]]
    return tuple(column for column in columns if design.X[column].any()) or tuple(columns)


def _effects(truth: Assumptions, tested: tuple[int, ...], given: Any) -> list[Effect]:
    names = tuple(truth.design.names[column] for column in tested)
    if given is None:
        return [tuple(truth.beta[list(tested)].tolist())]
    is_one = isinstance(given, Mapping) or (isinstance(given, pd.Series) and len(names) > 1)
    effects = []
    for one in [given] if is_one or not pd.api.types.is_list_like(given) else given:
        if isinstance(one, Mapping | pd.Series):
            values = named_numbers("effect", one, names, default=None)
        elif len(values := finite_numbers("effect", one)) > 1 or (len(names) > 1 and values[0]):
            raise InputError(f"Give each effect by name, as {dict.fromkeys(names, 0.5)}, or as 0.")
        effects.append(tuple(np.broadcast_to(values, len(names)).tolist()))
    if not effects:
        raise InputError("effect is empty.")
    return list(dict.fromkeys(effects))


def _label(effect: Effect) -> float | str:
    return ", ".join(f"{x:.4g}" for x in effect) if len(effect) > 1 and any(effect) else effect[0]
