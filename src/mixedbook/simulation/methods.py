"""The methods of a study: models named by formula, and the user's own functions."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd

from mixedbook.errors import InputError, ModelWarning, unknown_name
from mixedbook.fitting.families import get_family
from mixedbook.formula import Design, build_design, parse_formula
from mixedbook.models.fit import Fit, Method
from mixedbook.models.wald import critical_value, p_value
from mixedbook.simulation.generated import Arrays, DataSets, Template
from mixedbook.simulation.jobs import whole_number
from mixedbook.simulation.refits import NOT_CONVERGED, Refits, Status, refit, refit_designs

COLUMNS = ["estimate", "se", "df", "p_value", "lower", "upper"]
# What a hard data set can raise. Any other error is a mistake in the code, and stops the study.
FAILURES = (ValueError, ArithmeticError, RuntimeError)


@dataclass(frozen=True)
class Model:
    """A model to be fitted to each data set of a study, as `lmer`, `glmer` or `glm` would."""

    formula: str
    family: str = "gaussian"
    link: str | None = None
    reml: bool = True
    nagq: int | str = "auto"
    weights: str | None = None

    def __post_init__(self) -> None:
        if get_family(self.family, self.link).quasi and parse_formula(self.formula).bars:
            raise InputError(f"{self.family} has no likelihood, so it takes no random terms.")
        if self.nagq != "auto":
            whole_number("nagq, if not 'auto',", self.nagq, 1)
        if not isinstance(self.weights, str | None):
            raise InputError("In a study, weights must be the name of a generated column.")

    @property
    def method(self) -> Method:
        return Method(self.family, self.link, bool(self.reml), self.nagq)

    def check_columns(self, columns: list[str]) -> None:
        for name in (*parse_formula(self.formula, columns).variables, self.weights):
            if name is not None and name not in columns:
                raise unknown_name("generated column", name, columns)

    def design(self, data: Any) -> Design:
        return build_design(self.formula, data, family=self.family, weights=self.weights)


class Answers:
    """What one method said about some terms, in each data set of a batch."""

    def __init__(self, count: int, terms: Sequence[str]) -> None:
        self.terms = terms
        self.values = np.full((count, len(terms), len(COLUMNS)), np.nan)
        self.status = np.full(count, Status.failed, np.int8)
        self.error = np.full(count, "", object)
        self.reported: set[str] = set()

    def put_refits(self, members: Any, refits: Refits, names: Sequence[str]) -> None:
        self.status[members], self.error[members] = refits.status, refits.error
        self.reported.update(names)
        for position, term in enumerate(self.terms):
            if term in names:
                found = [part[:, names.index(term)] for part in (refits.beta, refits.se, refits.df)]
                self.values[members, position, :3] = np.column_stack(found)

    def put_table(self, member: int, table: pd.DataFrame) -> None:
        table = table.rename(index=str)
        if "estimate" not in table or not table.index.is_unique:
            raise TypeError("A method's table needs one row a term, and a column 'estimate'.")
        self.reported.update(table.index)
        self.values[member] = table.reindex(index=self.terms, columns=COLUMNS).to_numpy(float)

    def completed(self, level: float) -> np.ndarray:
        """With Wald tests and intervals wherever the method gave none of its own."""
        estimate, se, df = np.moveaxis(self.values[..., :3], -1, 0)
        df = np.where(np.isnan(df) & np.isfinite(se), np.inf, df)
        distinct, which = np.unique(df, return_inverse=True)
        margin = critical_value(distinct, level)[which].reshape(df.shape) * se
        wald = [estimate, se, df, p_value(estimate / se, df), estimate - margin, estimate + margin]
        return np.where(np.isnan(self.values), np.stack(wald, axis=-1), self.values)


def fit_model(model: Model, template: Template | None, data: DataSets, answers: Answers) -> None:
    if isinstance(data, Arrays):
        replicates = template and template.fill(data)
        if not replicates and (template := Template.of(model, data)):
            replicates = template.fill(data)
        if replicates:
            refits = refit(replicates, model.method, tests=True)
            answers.put_refits(slice(None), refits, replicates.design.names)
            return
    alike: dict[Any, dict[int, Design]] = defaultdict(dict)
    for member in range(len(data)):
        try:
            design = model.design(data[member])
        except InputError as error:
            answers.error[member] = str(error)
        else:
            alike[design.names, *(factor.names for factor in design.factors)][member] = design
    for (names, *_), designs in alike.items():
        refits = refit_designs(list(designs.values()), model.method, tests=True)
        answers.put_refits(list(designs), refits, names)


def call_function(
    function: Callable[..., Any],
    member: int,
    data: Any,
    offered: Mapping[str, Any],
    level: float,
    answers: Answers,
) -> None:
    try:
        with warnings.catch_warnings(action="ignore", category=ModelWarning):
            answer = function(data, **accepted(function, offered, skip=1))
    except FAILURES as error:
        answers.error[member] = str(error) or type(error).__name__
        answers.status[member] = Status.of_error(error)
        return
    answers.status[member] = Status.ok
    if isinstance(answer, Fit):
        answers.status[member] = Status.of(answer)
        if not answer.converged:
            answers.error[member] = NOT_CONVERGED
            return
        answer = answer.coefficient_table(level)
    table = _as_table(answer)
    answers.put_table(member, table)
    if "status" in table:
        answers.status[member] = max(Status[name] for name in table["status"])


def accepted(function: Callable[..., Any], offered: Mapping[str, Any], skip: int) -> dict[str, Any]:
    """Those of the `offered` arguments that it names, after its first `skip` parameters."""
    parameters = list(signature(function).parameters.values())[skip:]
    names = {one.name for one in parameters if one.kind is not Parameter.VAR_KEYWORD}
    return {name: value for name, value in offered.items() if name in names}


def _as_table(answer: Any) -> pd.DataFrame:
    if isinstance(answer, pd.DataFrame):
        return answer
    if isinstance(answer, pd.Series):
        return answer.to_frame("estimate")
    if isinstance(answer, Mapping):
        rows = {
            term: dict(zip(COLUMNS[:3], np.ravel(v), strict=False)) for term, v in answer.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index")
    raise TypeError(
        "A method must return a fit, a table with a row for each term, or "
        f"{{term: (estimate, se)}}, not {type(answer).__name__}."
    )
