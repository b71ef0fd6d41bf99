"""`run_study`: a generator, a grid of settings and some methods in; their performance out."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import astuple, dataclass, field, replace
from inspect import signature
from itertools import product
from operator import length_hint
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, unknown_name
from mixedbook.formula.table import as_frame, column_names
from mixedbook.models.wald import check_level
from mixedbook.simulation.answers import COLUMNS, Answers, completed
from mixedbook.simulation.generated import Arrays, DataSets, Template
from mixedbook.simulation.jobs import Results, batch_size, joined, stream
from mixedbook.simulation.methods import Model, call_function, fit_model
from mixedbook.simulation.performance import RESERVED, Study
from mixedbook.simulation.refits import Status
from mixedbook.simulation.runner import Runner

Analysis = Model | Callable[..., Any]


def run_study(
    generate: Callable[..., Any],
    methods: Any,
    settings: Any = None,
    truth: Mapping[str, float] | None = None,
    replicates: int = 1000,
    seed: int = 0,
    jobs: int = 1,
    level: float = 0.95,
    **running: Any,
) -> Study:
    """Apply every method to `replicates` data sets from each setting.

    `generate(rng, **setting)` returns a table. If it has a parameter `replicates`, it returns
    that many data sets at once, as a dictionary of arrays. `truth` is {term: true value}; where
    that varies, the generator returns `data, truth` instead.

    `methods` maps names to formulas, `Model`s or functions of a table. `settings` maps names to
    lists, for every combination, or is a list or table of settings. `running` takes `chunk_size`,
    `checkpoint`, `scheduler` and `progress`.
    """
    runner = Runner.of(replicates, seed, jobs, running)
    check_level(level)
    grid, named = _grid(settings), _named(methods)
    work: list[_Setting] = []
    for position, setting in enumerate(grid):
        known = work[-1].templates if work else {}
        new = _Setting(generate, setting, position, named, truth, level)
        work.append(new.prepared(runner.seed, known))
    estimates = _estimates(runner.run(work), list(named), level)
    method, failed = estimates["method"].array, estimates["status"].array == "failed"
    for name in named:
        if failed[method == name].all():
            reason = estimates["error"][method == name].iloc[0]
            raise InputError(f"The method {name!r} failed every time: {reason}")
    return Study(pd.DataFrame(grid, index=range(len(grid))), estimates, runner.seed, level)


@dataclass(frozen=True)
class _Setting:
    generate: Callable[..., Any]
    values: dict[str, Any]
    position: int
    methods: dict[str, Analysis]
    truth: Mapping[str, float] | None
    level: float
    batch_size: int = 1
    draws_batches: bool = False
    templates: dict[str, Template | None] = field(default_factory=dict)

    def prepared(self, seed: int, known: dict[str, Template | None]) -> "_Setting":
        """With the batch size that suits one of its data sets, and `known` templates that do."""
        if not callable(self.generate):
            raise InputError("generate must be a function such as generate(rng, **setting).")
        form = signature(self.generate)
        batched = "replicates" in form.parameters
        try:
            form.bind(None, **self.values, **({"replicates": 1} if batched else {}))
        except TypeError as error:
            raise InputError(f"The settings do not suit generate{form}: {error}.") from None
        # Two replicates, because squeezing or broadcasting can hide an axis of length one.
        trial = replace(self, draws_batches=batched, batch_size=2)
        data = trial._draw(seed, 0, 1)[0]
        models = {name: one for name, one in self.methods.items() if isinstance(one, Model)}
        for model in models.values():
            model.check_columns(
                column_names(data[0]) if isinstance(data, list) else [*data.columns]
            )
        most = 10 if len(models) < len(self.methods) else 250 if batched else 50
        if isinstance(data, list):
            return replace(trial, batch_size=batch_size(length_hint(data[0]), most))
        templates = {
            name: old if (old := known.get(name)) and old.fill(data) else Template.of(model, data)
            for name, model in models.items()
        }
        if most > 100 and not any(one and one.design.factors for one in templates.values()):
            most = 100  # without random effects a batch has little overhead to spread
        return replace(trial, batch_size=batch_size(data.rows, most), templates=templates)

    def describe(self) -> Any:
        methods = {n: astuple(m) if isinstance(m, Model) else m for n, m in self.methods.items()}
        return self.generate, self.values, self.position, methods, self.truth, self.level

    def __call__(self, seed: int, first: int, count: int) -> Results:
        data, truth = self._draw(seed, first, count)
        answers = [Answers(count, list(truth), self.level) for _ in self.methods]
        for (name, method), found in zip(self.methods.items(), answers, strict=True):
            if isinstance(method, Model):
                fit_model(method, self.templates.get(name), data, found)
                continue
            for k in range(count):
                rng = stream(seed, self.position, first + k, 1)
                offered = self.values | {"rng": rng, "level": self.level}
                call_function(method, k, _copy(data[k]), offered, found)
        if first == 0 and all(found.reported for found in answers):
            reported = set().union(*(found.reported for found in answers))
            for name in truth.keys() - reported:
                raise unknown_name("term", name, sorted(reported))

        which, member, term = np.indices((len(answers), count, len(truth))).reshape(3, -1)
        return {
            "method": which,
            "replicate": first + member,
            "term": np.array(list(truth), str)[term],
            "reported": np.array([[t in a.reported for t in truth] for a in answers])[which, term],
            "truth": np.array(list(truth.values()))[term, member],
            "values": np.reshape([a.values for a in answers], (-1, len(COLUMNS))),
            "status": np.array([a.status for a in answers])[which, member],
            "error": np.char.encode(np.array([a.error for a in answers], str))[which, member],
        }

    def _draw(self, seed: int, first: int, count: int) -> tuple[DataSets, dict[str, np.ndarray]]:
        if self.draws_batches:
            rng, drawn = stream(seed, self.position, first), self.batch_size
            columns, truth = self._generate(rng, drawn)
            return Arrays.checked(columns, drawn, count), {t: v[:count] for t, v in truth.items()}
        rngs = (stream(seed, self.position, first + member) for member in range(count))
        pairs = [self._generate(rng, 1) for rng in rngs]
        terms = dict.fromkeys(term for _, truth in pairs for term in truth)
        truths = {t: np.concatenate([truth.get(t, [np.nan]) for _, truth in pairs]) for t in terms}
        return [self._read(data) for data, _ in pairs], truths

    def _read(self, data: Any) -> Any:
        """Formulas need a table. Functions take whatever else was generated as it is."""
        has_formula = any(isinstance(method, Model) for method in self.methods.values())
        return as_frame(data) if has_formula or isinstance(data, dict | None) else data

    def _generate(self, rng: np.random.Generator, drawn: int) -> tuple[Any, dict[str, np.ndarray]]:
        batch = {"replicates": drawn} if self.draws_batches else {}
        try:
            generated = self.generate(rng, **batch, **self.values)
        except Exception as error:
            # Carrying on would study only those data sets that the generator happens to manage.
            error.add_note(f"The study's generator failed, with the setting {self.values}.")
            raise
        is_pair = isinstance(generated, tuple) and len(generated) == 2
        is_pair = is_pair and isinstance(generated[1], Mapping | pd.Series)
        data, own = generated if is_pair else (generated, {})
        try:
            given = {**(self.truth or {}), **own}
            truth = {str(t): np.broadcast_to(np.asarray(v, float), drawn) for t, v in given.items()}
        except (TypeError, ValueError):
            raise InputError("truth must map each term to a number, such as {'x': 0.5}.") from None
        if not truth:
            raise InputError(
                "Say which terms to study and their true values, as truth={'x': 0.5}, or have "
                "the generator return `data, truth`."
            )
        return data, truth


def _copy(table: Any) -> Any:
    """So that what one method does to its table cannot reach the next."""
    return table.copy(deep=False) if isinstance(table, pd.DataFrame) else deepcopy(table)


def _grid(settings: Any) -> list[dict[str, Any]]:
    if isinstance(settings, pd.DataFrame):
        grid = settings.to_dict("records")
    elif isinstance(settings, Mapping | None):
        lists = {
            name: list(values)
            if isinstance(values, Iterable) and not isinstance(values, str)
            else [values]
            for name, values in (settings or {}).items()
        }
        grid = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
    else:
        grid = list(settings) if isinstance(settings, Iterable) else []
    if not grid or not all(isinstance(setting, Mapping) for setting in grid):
        raise InputError("settings must be like {'n': [20, 50]} or [{'n': 20}, {'n': 50}].")
    for name in RESERVED & {name for setting in grid for name in setting}:
        raise InputError(f"The results have their own {name!r}. Give the setting another name.")
    return [dict(setting) for setting in grid]


def _named(methods: Any) -> dict[str, Analysis]:
    if not isinstance(methods, Mapping):
        listed = methods if isinstance(methods, list | tuple) else [methods]
        names = [getattr(m, "formula", getattr(m, "__name__", m)) for m in listed]
        methods = dict(zip(map(str, names), listed, strict=True))
        if len(methods) < len(listed):
            raise InputError("Two methods have one name. Pass them as {name: method}.")
    named = {str(name): Model(m) if isinstance(m, str) else m for name, m in methods.items()}
    if not named or not all(isinstance(m, Model) or callable(m) for m in named.values()):
        raise InputError("Each method must be a formula, a Model or a function of a table.")
    return named


def _estimates(parts: list[Results], methods: list[str], level: float) -> pd.DataFrame:
    """A row for each setting, method, term and replicate."""
    results = joined(parts)
    errors, error = np.unique(results["error"], return_inverse=True)
    term, terms = pd.factorize(results["term"])
    setting = np.repeat(np.arange(len(parts)), [len(part["term"]) for part in parts])
    # A method is not judged on a term that it never reports, unless it never reports any.
    method, reported = results["method"], results["reported"]
    pair = method * len(terms) + term
    judged = (np.bincount(pair, reported) > 0)[pair] | (np.bincount(method, reported) == 0)[method]
    order = np.lexsort([pair, setting])
    order = order[judged[order]]
    return pd.DataFrame(
        {
            "setting": setting[order],
            "method": pd.Categorical.from_codes(method[order], methods),
            "term": pd.Categorical.from_codes(term[order], terms),
            "replicate": results["replicate"][order],
            "truth": results["truth"][order],
            **dict(zip(COLUMNS, completed(results["values"][order], level).T, strict=True)),
            "status": Status.labels(results["status"][order]),
            "error": pd.Categorical.from_codes(error[order], np.char.decode(errors)),
        }
    )
