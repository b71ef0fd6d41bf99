import numpy as np
import pytest
from small_problems import LAYOUTS, dense_z, small_problem

from mixedbook import InputError
from mixedbook.fitting.covariance import Covariance
from mixedbook.fitting.problem import Grouping
from mixedbook.fitting.system import System


@pytest.mark.parametrize("layout", LAYOUTS)
def test_determinant_solve_and_inverse_match_dense_algebra(layout):
    groupings = small_problem(layout)[0].groupings
    groupings = Covariance(groupings).whiten(groupings)
    system, rng = System(groupings), np.random.default_rng(0)
    z = np.concatenate([grouping.columns for grouping in groupings])[None]
    weights, right = rng.uniform(0.1, 2, (1, 120)), rng.normal(size=(1, 2, system.size))
    Z = dense_z(groupings)
    matrix = Z.T * weights @ Z + np.eye(system.size)

    factor = system.factorise(z, weights)
    assert (system.pattern.tail > 0) == (layout == "dense tail")
    assert 2 * factor.log_diagonal.sum() == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert factor.solve(right.copy())[0] == pytest.approx(np.linalg.solve(matrix, right[0].T).T)
    leverage = (system.times_rows(factor.inverse, z) * z).sum(axis=1)[0]
    assert leverage == pytest.approx(np.diag(Z @ np.linalg.solve(matrix, Z.T)))


def intercepts(codes):
    codes = np.unique(codes, return_inverse=True)[1].astype(np.int32)
    return Grouping(codes, int(codes.max()) + 1, np.ones((1, len(codes))), (1,))


def test_factors_crossed_only_within_blocks_stay_sparse():
    rows = np.arange(240_000)
    pupils, teachers = rows // 4, rows // 120 * 10 + rows * 7 % 10
    pattern = System([intercepts(pupils), intercepts(teachers)]).pattern
    assert pattern.tail == 0
    assert pattern.size < 2 * len(rows)


def test_too_many_crossed_levels_are_refused():
    rng = np.random.default_rng(0)
    first, second = np.arange(600_000) // 15, rng.integers(0, 30_000, 600_000)
    with pytest.raises(InputError, match="limit is 15,000"):
        System([intercepts(first), intercepts(second)])
