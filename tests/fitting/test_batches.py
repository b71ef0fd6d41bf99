from dataclasses import replace

import numpy as np
import pytest
from small_problems import small_problem

from mixedbook.fitting.solve import solve


@pytest.mark.parametrize(
    ("layout", "family", "nagq"),
    [
        ("slope", "gaussian", 1),
        ("dense tail", "gaussian", 1),
        ("crossed", "poisson", 1),
        ("intercept", "binomial", "auto"),
        ("intercept", "negative_binomial", 5),
        ("nested", "binomial", "auto"),
        ("crossed", "poisson", 9),
    ],
)
def test_a_replicate_is_fitted_as_it_would_be_alone(layout, family, nagq):
    problem, family = small_problem(layout, family, replicates=6, sd=0.5)
    batch = solve(problem, family, nagq=nagq)
    assert batch.converged.all()
    for member in range(6):
        alone = solve(problem.replicate(member), family, nagq=nagq)
        assert alone.llf[0] == pytest.approx(batch.llf[member], abs=1e-10)
        assert alone.beta[0] == pytest.approx(batch.beta[member], abs=1e-10)
        assert alone.se[0] == pytest.approx(batch.se[member], rel=1e-6)
        assert alone.singular[0] == batch.singular[member]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("mixed", [True, False])
def test_each_replicate_may_have_its_own_predictors(family, mixed):
    problem, family = small_problem("intercept", family, replicates=3)
    X = problem.X + np.random.default_rng(0).normal(size=(3, 3, 120)) * [[0], [1], [1]]
    problem = replace(problem, X=X, groupings=problem.groupings * mixed)
    batch, alone = solve(problem, family), solve(problem.replicate(2), family)
    assert batch.beta[2] == pytest.approx(alone.beta[0], abs=1e-10)
    assert batch.se[2] == pytest.approx(alone.se[0])


@pytest.mark.parametrize("mixed", [True, False])
def test_a_separated_replicate_is_marked_and_harms_no_other(mixed):
    problem, family = small_problem("intercept", "binomial", replicates=3)
    problem = replace(problem, groupings=problem.groupings * mixed)
    before = solve(problem, family)
    problem.y[1] = problem.X[0, 1] > 0
    after = solve(problem, family)
    assert after.separated.tolist() == [False, True, False]
    assert after.converged.tolist() == [True, False, True]
    assert after.beta[::2] == pytest.approx(before.beta[::2], abs=1e-10)


@pytest.mark.parametrize(
    ("layout", "family"),
    [("slope", "gaussian"), ("slope", "poisson"), ("thrice nested", "negative_binomial")],
)
def test_cutting_the_rows_into_slabs_changes_nothing(layout, family, monkeypatch):
    problem, family = small_problem(layout, family, weighted=True, n=240)
    rng = np.random.default_rng(0)
    relabelled = [
        replace(g, codes=rng.permutation(g.n_levels).astype(np.int32)[g.codes])
        for g in problem.groupings
    ]
    problem = replace(problem, groupings=tuple(relabelled)).take(rng.permutation(240))
    whole = solve(problem, family, nagq=1)
    for module in ("slabs", "problem"):
        monkeypatch.setattr(f"mixedbook.fitting.{module}.ROWS_IN_CACHE", 50)
    cut = solve(problem, family, nagq=1)
    assert family.name == "gaussian" or len(cut.model.slabs) == 5
    assert cut.llf == pytest.approx(whole.llf, abs=1e-8)
    assert cut.se == pytest.approx(whole.se, rel=1e-4)
    for ours, theirs in zip(cut.modes + cut.mode_sds, whole.modes + whole.mode_sds, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-5)


def test_rows_without_weight_do_not_count_towards_a_dispersion():
    problem, family = small_problem("intercept", "quasipoisson")
    problem, rows = replace(problem, groupings=()), np.arange(80)
    weighted = solve(replace(problem, weights=1.0 * (np.arange(120) < 80)), family)
    assert weighted.se == pytest.approx(solve(problem.take(rows), family).se)
