import numpy as np
import pandas as pd
import pytest
from inference_cases import data, fitted
from pytest import approx
from scipy import optimize, special, stats

import mixedbook as mb

pytestmark = pytest.mark.filterwarnings("ignore::mixedbook.errors.ModelWarning")

CUT = stats.chi2.ppf(0.95, 1)


def slopes_study(seed):
    """Few groups, with variances near zero and correlations near ±1."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(5, 12)
    g = np.repeat(np.arange(groups), rng.integers(3, 8, groups))
    x, u = rng.normal(size=len(g)), rng.normal(size=(2, groups))
    rho, sds = rng.choice([-1, 0, 0.9, 1]), rng.choice([0, 0.3, 1, 3], 2)
    slopes = sds[1] * (rho * u[0] + np.sqrt(1 - rho**2) * u[1])
    y = sds[0] * u[0][g] + (1 + slopes[g]) * x + rng.normal(size=len(g))
    return pd.DataFrame({"g": g, "x": x, "y": y})


def dense_profile(table, held, value, starts):
    """The highest log-likelihood of y ~ x + (x | g) with one of our six parameters held."""
    X = np.column_stack([np.ones(len(table)), table["x"]])
    same, y = np.equal.outer(*[table["g"].to_numpy()] * 2), table["y"].to_numpy()

    def loss(rest):
        *beta, a, b, rho, sigma = np.insert(rest, held, value)
        V = X @ [[a * a, rho * a * b], [rho * a * b, b * b]] @ X.T * same + sigma**2 * np.eye(
            len(y)
        )
        r = y - X @ beta
        return (np.linalg.slogdet(2 * np.pi * V)[1] + r @ np.linalg.solve(V, r)) / 2

    bounds = [(None, None)] * 2 + [(0, None)] * 2 + [(-1, 1), (0.01, None)]
    del bounds[held]
    return -min(
        optimize.minimize(loss, np.delete(s, held), bounds=bounds, tol=1e-12).fun for s in starts
    )


def ratios_at_the_ends(seed):
    """By brute force, for each end: whether it is a boundary, and its likelihood ratio."""
    table = slopes_study(seed)
    fit = mb.lmer("y ~ x + (x | g)", table, reml=False)
    intervals = mb.profile(fit)
    b0, b1, a, b, _, sigma = intervals["estimate"]
    starts = [[b0, b1, a + 0.2, b + 0.2, rho, sigma] for rho in (-0.8, 0.8)]
    return [
        (abs(end) in {0, 1}, 2 * (fit.llf - dense_profile(table, k, end, starts)))
        for k, ends in enumerate(intervals[["lower", "upper"]].to_numpy())
        for end in ends
    ]


@pytest.mark.parametrize("seed", range(3))
def test_ends_near_boundaries_match_brute_force(seed):
    for on_boundary, ratio in ratios_at_the_ends(seed):
        assert ratio < CUT if on_boundary else ratio == approx(CUT, abs=2e-3)


@pytest.mark.parametrize(
    ("model", "name"), [("growth", "Sex[Male]"), ("dyestuff2", "sd(Residual)")]
)
def test_weighted_and_singular_fits_match_a_dense_likelihood(model, name):
    fit = fitted(model).refit(reml=False)
    design, table = fit.design, mb.profile(fit)
    same, held = np.equal.outer(*[design.factors[0].codes] * 2), table.index.get_loc(name)

    def loss(rest, end):
        *beta, sd, sigma = np.insert(rest, held, end)
        V, r = sd**2 * same + np.diag(sigma**2 / design.weights), design.y - beta @ design.X
        return np.linalg.slogdet(2 * np.pi * V)[1] + r @ np.linalg.solve(V, r)

    for end in table.loc[name, ["lower", "upper"]]:
        best = optimize.minimize(loss, np.delete(table["estimate"].to_numpy() + 0.3, held), (end,))
        assert best.fun + 2 * fit.llf == approx(CUT, abs=1e-3)


def test_the_origin_of_a_slope_changes_none_of_its_intervals():
    fit = mb.lmer("Reaction ~ t + (t | Subject)", data("sleepstudy").eval("t = Days + 2000"))
    ends = mb.profile(fit, ["t", "sd(t | Subject)"])[["lower", "upper"]].to_numpy()
    assert ends == approx(np.array([[7.359, 13.576], [3.801, 8.753]]), abs=1e-3)


def test_a_binary_sd_estimated_at_zero_gets_quadrature_at_its_upper_end():
    pairs = np.repeat([[0, 0], [0, 1], [1, 1]], [7, 16, 7], axis=0)
    fit = mb.glmer("y ~ 1 + (1 | g)", pd.DataFrame({"y": pairs.ravel(), "g": np.arange(60) // 2}))
    row = mb.profile(fit, "variance").iloc[0]
    u, weights = special.roots_hermitenorm(80)
    p = special.expit(row["upper"] * u)  # by symmetry the intercept stays at zero
    alike, mixed = np.log(np.array([p**2, p * (1 - p)]) @ weights / weights.sum())
    assert (row["estimate"], row["lower"]) == (0, 0)
    assert 2 * (60 * np.log(0.5) - 14 * alike - 16 * mixed) == approx(CUT, abs=5e-3)


def test_counts_without_extra_variation_allow_an_infinite_shape():
    fit = mb.glm("y ~ 1", pd.DataFrame({"y": [3, 4, 5, 4, 3, 6, 2, 4] * 3}), "negative_binomial")
    lower, upper = mb.profile(fit, "shape").iloc[0][["lower", "upper"]]
    y = fit.design.y
    loglik = stats.nbinom.logpmf(y, lower, lower / (lower + y.mean())).sum()
    assert (2 * (fit.llf - loglik), upper) == approx((CUT, np.inf), abs=1e-3)


def test_a_separated_coefficient_has_one_finite_end():
    table = pd.DataFrame({"x": [0] * 10 + [1] * 10, "y": [0] * 6 + [1] * 14})
    fit = mb.glm("y ~ x", table, "binomial")
    lower, upper = mb.profile(fit, "x").iloc[0][["lower", "upper"]]
    held = optimize.minimize_scalar(
        lambda a: -special.log_expit([a, -a, a + lower]) @ np.array([4, 6, 10])
    )
    assert (2 * (fit.llf + held.fun), upper) == approx((CUT, np.inf), abs=1e-3)


def test_a_curve_at_zero_is_the_likelihood_ratio_test():
    zetas = [
        mb.profile_curve(fitted("sleep"), n, [0])["zeta"][0] for n in ("Days", "sd(Days | Subject)")
    ]
    assert zetas == approx([-(23.54**0.5), -(42.14**0.5)], abs=2e-3)
    curve = mb.profile_curve(fitted("sleep"), "Days", level=0.95)
    assert curve["value"].iloc[[0, -1]].tolist() == approx([7.359, 13.576], abs=1e-3)
    assert curve["zeta"].is_monotonic_increasing


def test_wald_intervals_approach_the_profile_in_large_data():
    fit = mb.lmer("math ~ year + (year | childid)", data("egsingle"))
    wald, exact = (f(fit)[["lower", "upper"]].to_numpy() for f in (mb.wald_intervals, mb.profile))
    assert abs((wald - exact) / np.diff(exact)).max() < 0.05


def test_wald_intervals_give_way_to_the_profile_at_a_boundary():
    table = mb.wald_intervals(fitted("dyestuff2"))
    assert table["method"].tolist() == ["Wald", "profile", "Wald, log scale"]
    assert table["upper"].iloc[1] == approx(2.084, abs=1e-3)


def test_an_unknown_parameter_gets_the_nearest_name():
    with pytest.raises(mb.InputError, match=r"Did you mean 'sd\(Days \| Subject\)'"):
        mb.profile(fitted("sleep"), "sd(Days|Subject)")
