"""The methods of a study: models named by formula, and the user's own functions."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

from mixedbook.errors import InputError, ModelWarning, unknown_name
from mixedbook.fitting.families import get_family
from mixedbook.formula import Design, build_design, parse_formula
from mixedbook.models.fit import Method
from mixedbook.simulation.answers import Answers
from mixedbook.simulation.checks import whole_number
from mixedbook.simulation.generated import Arrays, DataSets, Template
from mixedbook.simulation.refits import Tests, refit, refit_designs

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
            object.__setattr__(self, "nagq", whole_number("nagq, if not 'auto',", self.nagq, 1))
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


def fit_model(model: Model, template: Template | None, data: DataSets, answers: Answers) -> None:
    if isinstance(data, Arrays):
        replicates = template and template.fill(data)
        if not replicates and (template := Template.of(model, data)):
            replicates = template.fill(data)
        if replicates:
            refits = refit(replicates, model.method, Tests(each=True))
            answers.put_refits(slice(None), refits, replicates.design.names)
            return
    alike: dict[Any, dict[int, Design]] = defaultdict(dict)
    for member in range(len(data)):
        try:
            design = model.design(data[member])
        except InputError as error:
            answers.put_error(member, error)
        else:
            alike[design.names, *(factor.names for factor in design.factors)][member] = design
    for (names, *_), designs in alike.items():
        refits = refit_designs(list(designs.values()), model.method, Tests(each=True))
        answers.put_refits(list(designs), refits, names)


def call_function(
    function: Callable[..., Any],
    member: int,
    data: Any,
    offered: Mapping[str, Any],
    answers: Answers,
) -> None:
    """It is given those of the `offered` arguments that it names."""
    parameters = list(signature(function).parameters.values())[1:]
    names = {one.name for one in parameters if one.kind is not Parameter.VAR_KEYWORD}
    try:
        with warnings.catch_warnings(action="ignore", category=ModelWarning):
            answer = function(data, **{name: offered[name] for name in names & offered.keys()})
    except FAILURES as error:
        answers.put_error(member, error)
    else:
        answers.put(member, answer)
