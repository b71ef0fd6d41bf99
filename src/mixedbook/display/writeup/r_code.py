"""R code that fits the same model to a data frame called `data`."""

import json
import re
from typing import TYPE_CHECKING, Any

from mixedbook.data.cells import label_of
from mixedbook.formula.syntax import Expression
from mixedbook.formula.terms import Bar, Term

if TYPE_CHECKING:
    from mixedbook.models import Fit

_WIDTH = 80
_MOST_NODES = 100
_RESERVED = {
    *("if", "else", "repeat", "while", "function", "for", "next", "break", "in"),
    *("TRUE", "FALSE", "NULL", "Inf", "NaN", "NA", "T", "F"),
}
_FUNCTIONS = {"standardize": "scale", "logit": "qlogis", "ns": "splines::ns", "bs": "splines::bs"}
_KEYWORDS = {"boundary_knots": "Boundary.knots", "include_lowest": "include.lowest"}


def r_call(fit: "Fit", weights: str | None = None) -> str:
    """Categories are put in the fit's order first, as R would sort them in its own."""
    design, formula, speller = fit.design, fit.design.formula, _Speller(fit)
    function, options = _function(fit)
    lines = ["library(lme4)"] * bool(fit.ngroups)
    for name, levels in design.levels.items():
        if speller.is_text(name):
            column = f"data${_name(name)}"
            start = f"{column} <- factor({column}, levels = c("
            lines.append(_wrapped(start, [f"{_string(level)}," for level in levels])[:-1] + "))")
    response = speller.expression(formula.outcome)
    if fit.event is not None:
        response = speller.event(response)
    terms = [] if formula.intercept else ["0"]
    terms += [*map(speller.term, formula.terms), *map(speller.expression, formula.offsets)]
    terms += map(speller.bar, formula.bars)
    *first, last = terms or ["1"]
    options = ["data = data", *options] + ([f"weights = {_name(weights)}"] if weights else [])
    lines += [
        f"fit <- {function}(",
        _wrapped(f"  {response} ~ ", [*(f"{term} +" for term in first), f"{last},"]),
        "  " + ", ".join(options),
        ")",
    ]
    return "\n".join(lines)


def r_differences(fit: "Fit") -> list[str]:
    """Why R's numbers may not be the report's."""
    found = []
    if fit.ngroups and fit.nagq > 1 and not _has_quadrature(fit):
        found.append(
            "For this model lme4 has only the Laplace approximation, so its estimates will differ "
            "somewhat from these, which use quadrature; `--nagq 1` gives Laplace's."
        )
    if fit.ngroups and fit.family in ("gamma", "negative_binomial"):
        found.append("lme4 estimates the shape in another way, so its results differ somewhat.")
    elif fit.ngroups and fit.family != "gaussian":
        found.append("lme4 refers tests to the normal distribution, so its p-values are smaller.")
    elif fit.ngroups:
        found.append("Load lmerTest in place of lme4 for the degrees of freedom and p-values.")
    if fit.nagq > 1 and _has_quadrature(fit) and fit.event is None:
        found.append("With quadrature, its log-likelihood leaves out a constant.")
    if fit.separated:
        found.append("For separated coefficients R prints huge numbers, which mean nothing.")
    return found


def _has_quadrature(fit: "Fit") -> bool:
    one_effect = sum(len(factor.names) for factor in fit.design.factors) == 1
    return one_effect and not fit.distribution.has_shape


def _function(fit: "Fit") -> tuple[str, list[str]]:
    if fit.family == "gaussian":
        return ("lmer", [] if fit.reml else ["REML = FALSE"]) if fit.ngroups else ("lm", [])
    if fit.family == "negative_binomial":
        return "glmer.nb" if fit.ngroups else "MASS::glm.nb", []
    options = [f'family = {fit.family.replace("gamma", "Gamma")}("{fit.link}")']
    if fit.nagq > 1 and _has_quadrature(fit):
        options.append(f"nAGQ = {min(fit.nagq, _MOST_NODES)}")
    return "glmer" if fit.ngroups else "glm", options


class _Speller:
    def __init__(self, fit: "Fit") -> None:
        self.fit, self.design = fit, fit.design

    def is_text(self, name: str) -> bool:
        return self.design.frame[name].dtype.kind not in "iufb"

    def event(self, response: str) -> str:
        outcome, event = self.design.formula.outcome, str(self.fit.event)
        if outcome.kind == "name" and self.design.frame[outcome.value].dtype.kind != "b":
            is_binary = set(map(label_of, self.design.frame[outcome.value].unique())) == {"0", "1"}
            if is_binary and event == "1":
                return response
        if event.lower() in ("true", "false"):
            return f"I(as.logical({response}) == {event.upper()})"
        return f"I({response} == {_string(event)})"

    def term(self, term: Term) -> str:
        return ":".join(map(self.expression, term.parts))

    def bar(self, bar: Bar) -> str:
        effects = " + ".join(["1" if bar.intercept else "0", *map(self.term, bar.terms)])
        group = self.term(bar.group)
        if bar.correlated:
            return f"({effects} | {group})"
        # lme4's double bar keeps the correlations between a factor's levels.
        columns = [name for term in bar.terms for name in term.variables]
        has_factor = any(name in self.design.levels or self.is_text(name) for name in columns)
        return f"diag({effects} | {group})" if has_factor else f"({effects} || {group})"

    def expression(self, node: Expression) -> str:
        parts = [self.expression(part) for part in node.parts]
        match node.kind:
            case "name":
                return _name(node.value)
            case "constant":
                return _string(node.value) if node.text.startswith('"') else node.text
            case "parentheses":
                return f"({parts[0]})"
            case "prefix":
                return f"{node.value}{parts[0]}"
            case "chain":
                return parts[0] + "".join(map(" {} {}".format, node.tags, parts[1:]))
        if node.is_call("C", "relevel") and len(node.parts[0].columns) == 1:
            return self._recoded(node)
        if node.is_call("center"):
            return f"scale({parts[0]}, scale = FALSE)"
        keywords = [f"{_KEYWORDS.get(tag, tag)} = " if tag else "" for tag in node.tags]
        arguments = ", ".join(map(str.__add__, keywords, parts))
        return f"{_FUNCTIONS.get(node.value, node.value)}({arguments})"

    def _recoded(self, node: Expression) -> str:
        (name,) = node.parts[0].columns
        factor = _name(name)
        if name not in self.design.levels:
            factor = f"factor({self.expression(node.parts[0])})"
        elif not self.is_text(name):
            levels = ", ".join(map(label_of, self.design.levels[name]))
            factor = f"factor({factor}, levels = c({levels}))"
        options = " ".join(part.text.lower() for part in node.parts[1:] if node.value == "C")
        coding = re.match(r'"?(?:contr\.)?(sum|helmert|poly)\b', options)
        return f"C({factor}, contr.{coding[1]})" if coding else factor


def _name(name: str) -> str:
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9._]*", name) and name not in _RESERVED:
        return name
    return "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"


def _string(value: Any) -> str:
    return json.dumps(label_of(value), ensure_ascii=False)


def _wrapped(start: str, pieces: list[str]) -> str:
    lines = [start + pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) < _WIDTH:
            lines[-1] += f" {piece}"
        else:
            lines.append(f"    {piece}")
    return "\n".join(lines)
