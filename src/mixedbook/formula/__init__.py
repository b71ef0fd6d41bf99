"""Formula text and a table to a response, design matrices and grouping factors."""

from mixedbook.formula.design import Design, Rows, build_design
from mixedbook.formula.groups import GroupingFactor
from mixedbook.formula.syntax import quote_name
from mixedbook.formula.terms import Bar, Formula, Term, parse_formula

__all__ = [
    "Bar",
    "Design",
    "Formula",
    "GroupingFactor",
    "Rows",
    "Term",
    "build_design",
    "parse_formula",
    "quote_name",
]
