"""The model as an equation. Coefficients are numbered as in the table of fixed effects."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mixedbook.display.plots.selection import shortened
from mixedbook.display.templates import Text, join, text

if TYPE_CHECKING:
    from mixedbook.formula import GroupingFactor
    from mixedbook.models import Fit

_LINE, _NAME, _MOST_LINES = 56, 44, 12  # characters, characters, lines
_LETTERS, _INDICES = "uvabcdefgh", "jklmopqrst"
_LINKS = {
    "logit": r"\log\frac{\mu_i}{1 - \mu_i}",
    "probit": r"\Phi^{-1}(\mu_i)",
    "cloglog": r"\log(-\log(1 - \mu_i))",
    "log": r"\log \mu_i",
    "inverse": r"1 / \mu_i",
    "identity": r"\mu_i",
}
_LAWS = {
    "poisson": r"\sim \text{Poisson}(\mu_i)",
    "negative_binomial": r"\sim \text{NegBin}(\mu_i, \theta), \quad "
    r"\text{variance } \mu_i + \mu_i^2 / \theta",
    "gamma": r"\sim \text{Gamma}(\mu_i, \theta), \quad \text{variance } \mu_i^2 / \theta",
    "quasipoisson": r"\text{ has mean } \mu_i \text{ and variance } \phi \mu_i",
    "quasibinomial": r"\text{ has mean } \mu_i \text{ and variance } \phi \mu_i (1 - \mu_i) / n_i",
}


def equation(fit: "Fit") -> Text:
    """TeX for `book.equation`."""
    pieces = [*_fixed(fit), *(p for k, f in enumerate(fit.design.factors) for p in _random(k, f))]
    sums = _wrapped(pieces or [(_tex("0"), 1)])
    lines = [_tex(f"y_i &{_law(fit)}"), _tex(f"{_LINKS[fit.link]} &= ") + sums[0]]
    lines += [_tex(r"&\quad {} + ") + line for line in sums[1:]]
    lines += [_tex(line) for k, f in enumerate(fit.design.factors) for line in _laws(k, f)]
    return _tex(r"\begin{aligned}") + join(lines, r" \\ ") + _tex(r"\end{aligned}")


def notation(fit: "Fit") -> Text:
    """What the equation's symbols stand for."""
    design, outcome = fit.design, fit.design.formula.outcome
    if fit.event is not None:
        y = text("1 if {{outcome.label}} is {{fit.event}} in row $i$, and otherwise 0")
    elif design.trials is not None:
        kind = "proportion" if fit.distribution.quasi else "number"
        name = (outcome.parts[0] if outcome.is_call("cbind") else outcome).label
        y = text("the {{k}} of events ({{n}}) among the $n_i$ trials of row $i$", k=kind, n=name)
    else:
        y = text("{{outcome.label}} in row $i$")
    parts = [text("Here $y_i$ is {{y}}, and $\\mu_i$ its {{mu}}.", y=y, mu=_mean_name(fit))]
    if fit.family == "gaussian":
        parts.append(_tex(r"The residual SD is $\sigma$."))
    if fit.distribution.quasi:
        parts.append(_tex(r"The dispersion is $\phi$."))
    if fit.distribution.has_shape:
        parts.append(_tex(r"The shape is $\theta$."))
    if _weighted(fit):
        parts.append(_tex("The row's weight is $w_i$."))
    for k, factor in enumerate(design.factors):
        symbols = _tex(f"${_LETTERS[k % 10]}$ belong to ${_INDICES[k % 10]}[i]$")
        parts.append(text("The effects {{s}}, the row's {{f}}.", s=symbols, f=factor.name))
    sizes = {min(size, 3) for factor in design.factors for size in factor.blocks}
    meanings = [r"$\tau$ is an SD between groups"] * bool(sizes & {1, 2})
    meanings += [r"$\rho$ is a correlation"] * (2 in sizes)
    meanings += [r"$\Sigma$ is a covariance matrix"] * (3 in sizes)
    if meanings:
        parts.append(_tex(f"Each {', and each '.join(meanings)}."))
    if any(part.stop - part.start > 1 for part in design.terms.values()):
        parts.append(_tex(r"A bold $\boldsymbol{\beta}$ holds all the coefficients of a term."))
    if any(len(term.parts) > 1 for term in design.formula.terms):
        parts.append(_tex("A colon between names is their product."))
    if design.levels and _by_indicators(fit):
        parts.append(_tex("A category enters as an indicator, 1 in its rows and 0 elsewhere."))
    return join(parts, " ")


def _mean_name(fit: "Fit") -> str:
    if fit.event is not None:
        return "chance of being 1"
    return "mean" if fit.design.trials is None else "chance of an event in each trial"


def _by_indicators(fit: "Fit") -> bool:
    return not any(mark in name for name in fit.design.names for mark in ("[S.", "[H.", "[.L"))


def _tex(source: str) -> Text:
    return Text((source,))


def _named(symbol: str, name: str) -> tuple[Text, int]:
    """With its width, roughly, in characters."""
    name = shortened(name, _NAME)
    return _tex(symbol + r"\, {") + Text(("", name, "")) + _tex("}_i"), len(name) + 7


def _weighted(fit: "Fit") -> bool:
    return fit.family == "gaussian" and fit.problem.weights is not None


def _law(fit: "Fit") -> str:
    if fit.family == "gaussian":
        return r"\sim \text{Normal}(\mu_i, \sigma^2" + " / w_i" * _weighted(fit) + ")"
    if fit.family == "binomial":
        binary = fit.event is not None
        return r"\sim \text{Bernoulli}(\mu_i)" if binary else r"\sim \text{Binomial}(n_i, \mu_i)"
    return _LAWS[fit.family]


def _fixed(fit: "Fit") -> Iterator[tuple[Text, int]]:
    design, number = fit.design, int(not fit.design.formula.intercept)
    for label, part in design.terms.items():
        names = [name for name in design.names[part] if name not in fit.aliased]
        if part.start == 0 and design.formula.intercept:
            yield _tex(r"\beta_0"), 3
        elif len(names) == 1:
            yield _named(rf"\beta_{{{number}}}", names[0])
        elif names:
            yield _named(
                rf"\boldsymbol{{\beta}}_{{{number}:{number + len(names) - 1}}}^\top", label
            )
        number += len(names)
    for offset in design.formula.offsets:
        yield _named("", offset.parts[0].label)


def _symbols(position: int, factor: "GroupingFactor", of_row: bool = False) -> list[str]:
    index = _INDICES[position % 10] + "[i]" * of_row
    numbers = [f"{k}," for k in range(len(factor.names))] if len(factor.names) > 1 else [""]
    return [f"{_LETTERS[position % 10]}_{{{number}{index}}}" for number in numbers]


def _random(position: int, factor: "GroupingFactor") -> Iterator[tuple[Text, int]]:
    for symbol, name in zip(_symbols(position, factor, True), factor.names, strict=True):
        yield (_tex(symbol), 7) if name == "Intercept" else _named(symbol, name)


def _laws(position: int, factor: "GroupingFactor") -> Iterator[str]:
    symbols, letter, start = _symbols(position, factor), _LETTERS[position % 10], 0
    for size in factor.blocks:
        own, numbers = symbols[start : start + size], range(start, start + size)
        taus = [rf"\tau_{{{letter}{k if len(symbols) > 1 else ''}}}" for k in numbers]
        if size == 1:
            yield rf"{own[0]} &\sim \text{{Normal}}(0, {taus[0]}^2)"
        elif size == 2:
            across = rf"\rho_{letter} {taus[0]} {taus[1]}"
            matrix = _matrix(f"{taus[0]}^2 & {across}", f"{across} & {taus[1]}^2")
            yield rf"{_matrix(*own)} &\sim \text{{Normal}}\left(\mathbf{{0}}, {matrix}\right)"
        else:
            vector = rf"({own[0]}, \ldots, {own[-1]})"
            yield rf"{vector} &\sim \text{{Normal}}(\mathbf{{0}}, \Sigma_{letter})"
        start += size


def _matrix(*rows: str) -> str:
    return r"\begin{pmatrix} " + r" \\ ".join(rows) + r" \end{pmatrix}"


def _wrapped(pieces: list[tuple[Text, int]]) -> list[Text]:
    lines: list[list[Text]] = []
    used = _LINE
    for piece, width in pieces:
        if used + width > _LINE:
            lines.append([])
            used = 0
        lines[-1].append(piece)
        used += width
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 4 : -3] = [[_tex(r"\cdots")]]
    return [join(line, " + ") for line in lines]
