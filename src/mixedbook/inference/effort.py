"""What a fit costs, from its sizes alone, so that a choice of method never depends on the clock."""

from mixedbook.fitting.solution import MixedSolution
from mixedbook.models import Fit


def effort(fit: Fit) -> float:
    """In units of one row of a random-intercept linear model, which is about 0.1 µs."""
    per_row = 1 + fit.problem.X.shape[1] ** 2 / 100
    if not isinstance(solution := fit.solution, MixedSolution):
        return fit.nobs * per_row * (1 if fit.family == "gaussian" else 2)
    widths = [fit.problem.groupings[k].width for k in solution.covariance.order]
    per_row *= sum(widths) * len(widths)
    if fit.family != "gaussian":
        rule = solution.rules[0]
        nodes = rule.first ** widths[0] * rule.others ** sum(widths[1:])
        per_row = (6 * per_row + 2 * nodes) * (1 + 2 * fit.distribution.has_shape)
    return fit.nobs * per_row + solution.dense_effects**3 / 700
