"""Which rows and terms of a reader's data a chapter can work on."""

from typing import TYPE_CHECKING

import pandas as pd

from mixedbook.display.plots.labels import coefficient_labels
from mixedbook.errors import InputError
from mixedbook.fitting.scaling import independent_columns
from mixedbook.formula import Term, build_design, quote_name
from mixedbook.inference.nesting import spans

if TYPE_CHECKING:
    from mixedbook.models import Fit


def complete_rows(table: pd.DataFrame, response: str, predictor: str, *groups: str) -> pd.DataFrame:
    """These columns, on the rows that have them all. `groups` are nested, the outermost first."""
    columns = [response, predictor, *groups]
    for name in columns:
        if columns.count(name) > 1:
            raise InputError(f"{name!r} is given two roles. Each needs a column of its own.")
    y, x, *levels = map(quote_name, columns)
    design = build_design(f"{y} ~ {x} + (1 | {'/'.join(levels)})", table, family="gaussian")
    if design.levels:
        raise InputError(f"The predictor {predictor!r} must hold numbers.")
    if design.frame.groupby(groups[0])[predictor].nunique().max() < 2:
        raise InputError(f"The predictor {predictor!r} must vary within {groups[0]!r}.")
    return design.frame


def groups_with_a_line(
    rows: pd.DataFrame, response: str, predictor: str, group: str
) -> list[tuple[object, pd.DataFrame]]:
    """The name and rows of each group that has a line of its own, and some scatter about it."""
    by = rows[group]
    y, x = (rows[name] - rows[name].groupby(by).transform("mean") for name in (response, predictor))
    sums = pd.DataFrame({"xx": x * x, "xy": x * y, "yy": y * y}).groupby(by).sum()
    varies = rows.groupby(group)[[response, predictor]].nunique().min(axis=1) > 1
    usable = varies & (sums["xy"] ** 2 < (1 - 1e-12) * sums["xx"] * sums["yy"])
    if usable.sum() < 2:
        raise InputError(f"{predictor!r} must vary within groups of three or more rows.")
    return [(name, own) for name, own in rows.groupby(group) if usable.at[name]]


def leading_term(fit: "Fit") -> str:
    """The coefficient, other than the intercept, that is most standard errors from zero."""
    if not (fit.design.formula.intercept and fit.design.formula.terms):
        raise InputError(f"This chapter needs an intercept and a predictor in {fit.formula}.")
    z = fit.coefficients["statistic"].drop("Intercept").dropna()
    if z.empty or "Intercept" in fit.separated:
        raise InputError(" ".join(fit.warnings))
    return str(z.abs().idxmax())


def droppable_terms(fit: "Fit") -> list[str]:
    """The terms that are part of no interaction."""
    terms = fit.design.formula.terms

    def is_inside(term: Term) -> bool:
        return any(set(term.parts) < set(other.parts) for other in terms)

    return [term.label for term in terms if not is_inside(term)]


def straight_lines(fit: "Fit") -> list[str]:
    """The columns that enter as a plain slope, and have values enough to show a curve."""
    slopes = coefficient_labels(fit).query("kind == 'slope'")["column"]
    return [column for column in slopes if fit.design.frame[column].nunique() > 2]


def adds_to(fit: "Fit", column: pd.Series) -> bool:
    """Whether `column` is more than a combination of the model's own, on rows not separated."""
    separation = fit.columns.separation
    kept = slice(None) if separation is None else ~separation.rows
    X = fit.design.X[:, kept]
    return not spans(X[independent_columns(X)[0]], column.to_numpy(float)[None, kept])


def fingerprint(fit: "Fit") -> str:
    """A checksum of the numbers that were fitted, whatever the order of the rows and terms."""
    design = fit.design
    columns = dict(sorted(zip(design.names, design.X, strict=True)))
    numbers = pd.DataFrame([design.y, design.weights, design.offset, *columns.values()]).T
    labels = [factor.levels[factor.codes].astype(str) for factor in design.factors]
    names = " ".join([*columns, *fit.ngroups])
    rows = pd.concat([numbers.round(6) + 0, *map(pd.Series, labels)], axis=1).assign(names=names)
    return f"{int(pd.util.hash_pandas_object(rows, index=False).sum()) % 2**32:08x}"
