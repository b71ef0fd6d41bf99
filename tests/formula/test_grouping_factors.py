import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import mixedbook as mb
from mixedbook.formula import build_design

DATA = pd.DataFrame(
    {
        "y": np.arange(24.0) % 7,
        "x": np.arange(24.0) % 5,
        "f": list("abc") * 8,
        "school": np.repeat([20, 3, 100], 8),
        "child": np.tile(np.repeat(["k", "j"], 4), 3),
    }
)


def factors(bars, data=DATA):
    return build_design(f"y ~ x + {bars}", data).factors


@pytest.mark.parametrize(
    ("bars", "names", "blocks"),
    [
        ("(x | school)", ("Intercept", "x"), (2,)),
        ("(x || school)", ("Intercept", "x"), (1, 1)),
        ("diag(x | school)", ("Intercept", "x"), (1, 1)),
        ("(0 + x | school) + (1 | school)", ("x", "Intercept"), (1, 1)),
        ("(x - 1 | school)", ("x",), (1,)),
        ("(0 + f | school)", ("f[a]", "f[b]", "f[c]"), (3,)),
        ("(f || school)", ("Intercept", "f[b]", "f[c]"), (1, 1, 1)),
        ("(1 | school) + (0 + f || school)", ("Intercept", "f[a]", "f[b]", "f[c]"), (1,) * 4),
        ("(1 | school:child) + (0 + x | child:school)", ("Intercept", "x"), (1, 1)),
        ("(I(x + 1e9) | school)", ("Intercept", "I(x + 1e9)"), (2,)),
    ],
)
def test_terms_on_one_factor_are_merged(bars, names, blocks):
    (factor,) = factors(bars)
    assert (factor.names, factor.blocks) == (names, blocks)
    assert factor.columns.shape == (len(names), 24) and factor.columns.flags.c_contiguous


def test_ids_that_restart_are_nested_by_a_slash():
    inner, outer = factors("(x | school/child)")
    assert (inner.name, inner.n_levels, outer.name) == ("child:school", 6, "school")
    assert list(outer.levels) == [3, 20, 100]
    assert list(inner.levels[inner.codes]) == list(DATA.child + ":" + DATA.school.astype(str))
    assert_array_equal(inner.columns, [np.ones(24), DATA.x])


@pytest.mark.parametrize(
    "ids", [[-5, 0, 7], [1, 2**62, 2**62 + 1], [0.5, 1.5, 9], ["9", "10", "11"]]
)
def test_codes_follow_sorted_ids_whatever_the_row_order(ids):
    data = DATA.assign(g=np.repeat(ids, 8)).sample(frac=1, random_state=0)
    (factor,) = factors("(1 | g)", data)
    assert list(factor.levels) == ids
    assert_array_equal(factor.codes, data.index // 8)
    assert factor.codes.dtype == np.int32


@pytest.mark.parametrize(
    ("bars", "message"),
    [
        ("(1 | school) + (x | school)", "'Intercept' twice"),
        ("(1 | school/child) + (1 | school)", "twice"),
        ("(x + I(2 * x) | school)", r"x, I\(2 \* x\) of school are redundant"),
        ("(x + I(2 * x) || school)", "redundant"),
        ("(1 | school) + (0 + f | school)", "redundant"),
        ("(0 + I(0 * x) | school)", "zero in every row"),
        ("(1 | school) + (1 | copy)", "same groups"),
        ("(1 | one)", "only one group"),
        ("(1 | row)", "one row per group"),
        ("(factor(row) * f | school)", "limit is 50"),
    ],
)
def test_variances_that_cannot_be_estimated_are_refused(bars, message):
    with pytest.raises(mb.InputError, match=message):
        factors(bars, DATA.assign(copy=-DATA.school, one=1, row=range(24)))


def test_counts_may_have_one_row_per_group():
    design = build_design("y ~ (1 | row)", DATA.assign(row=range(24)), family="poisson")
    assert design.factors[0].n_levels == 24


def test_new_and_missing_groups_get_minus_one():
    design = build_design("y ~ x + (x | school/child)", DATA)
    new = {"x": [1, 2, None, 4], "school": ["3", "3", "100", None], "child": list("kzjk")}
    rows = design.encode(new)
    assert [list(factor.codes) for factor in rows.factors] == [[3, -1, 2, -1], [0, 0, 2, -1]]
    assert_array_equal(np.isnan(rows.X).any(axis=0), [False, False, True, False])
    assert design.encode({"x": 3}, groups=False).X.tolist() == [[1], [3]]


def test_a_new_level_of_a_fixed_factor_is_refused():
    with pytest.raises(mb.InputError, match="'d' in row 1.*a, b, c"):
        build_design("y ~ f", DATA).encode({"f": ["a", "d"]})


def test_no_rows_can_be_encoded():
    design = build_design("y ~ ns(x, 2) + f + offset(x) + (x | school/child)", DATA)
    assert design.encode(DATA[:0]).X.shape == (5, 0)
