"""The fitter's entrance: a problem in, its solution out."""

from mixedbook.fitting.families import Family
from mixedbook.fitting.generalised_solution import GeneralisedSolution
from mixedbook.fitting.integration import Rule
from mixedbook.fitting.linear_solution import LinearSolution
from mixedbook.fitting.plain_solution import PlainSolution
from mixedbook.fitting.problem import Problem
from mixedbook.fitting.solution import Solution
from mixedbook.fitting.threads import quietly


def solve(
    problem: Problem, family: Family, reml: bool = True, nagq: int | str | Rule = "auto"
) -> Solution:
    """Fit every replicate. One that fails is marked in `converged` and harms no other."""
    with quietly():
        if not problem.groupings:
            return PlainSolution(problem, family)
        if family.name == "gaussian":
            return LinearSolution(problem, reml)
        return GeneralisedSolution(problem, family, None if isinstance(nagq, str) else nagq)
