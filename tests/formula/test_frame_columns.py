from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import mixedbook as mb
from mixedbook.formula import build_design


def design_of(x, right="x"):
    return build_design(f"y ~ {right}", pd.DataFrame({"y": np.arange(len(x)) % 3, "x": x}))


@pytest.mark.parametrize(
    "x",
    [
        pd.array([1, None, 3, 4], "Int64"),
        pd.array([1, None, 3, 4], "Float32"),
        pd.array([1, None, 3, 4], "int8[pyarrow]"),
        pd.Series([1, pd.NA, 3.0, 4], dtype=object),
        [Decimal(1), None, Decimal(3), Decimal(4)],
        ["1", ".", " 3", "4"],
        [1, "n/a", 3, 4],
        [date(1970, 1, 2), None, date(1970, 1, 4), date(1970, 1, 5)],
        pd.to_datetime([1, None, 3, 4], unit="D", utc=True),
        pd.to_timedelta([1, None, 3, 4], unit="D"),
    ],
)
@pytest.mark.parametrize("right", ["x", "I(x)"])
def test_numbers_of_any_dtype_are_numbers(x, right):
    design = design_of(x, right)
    assert design.X[1].tolist() == [1, 3, 4]
    assert (design.dropped, list(design.index)) == ({"missing x": 1}, [0, 2, 3])


@pytest.mark.parametrize(
    ("x", "levels"),
    [
        (["b", "A", " b ", "", None], ["A", "b"]),
        (["None", "NA", "a"], ["a", "NA", "None"]),
        (["10", "9", "10"], ["9", "10"]),
        (["0", "1", "2"] * 40 + ["3+"], ["0", "1", "2", "3+"]),
        (["0.5", "1", "control"] * 9, ["0.5", "1", "control"]),
        ([True, None, False, True], [False, True]),
        (pd.Categorical(list("lhl"), list("lmh")), ["l", "h"]),
        (pd.Categorical(list("lhm"), list("lmh"), ordered=True), ["l", "m", "h"]),
        (pd.Categorical([3, 1, 3]), [1, 3]),
    ],
)
def test_labels_are_a_factor_with_the_first_as_reference(x, levels):
    design = design_of(x)
    assert design.levels == {"x": levels}
    assert design.names[1:] == tuple(f"x[{level}]" for level in levels[1:])


def test_stray_text_is_refused_unless_factor_asks_for_categories():
    x = [*map(str, [*range(10)] * 3), "5 days"]
    with pytest.raises(mb.InputError, match=r"'5 days' in row 30.*factor\(x\)"):
        design_of(x)
    assert len(design_of(x, "factor(x)").names) == 11


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (["Male", "Female", "male", "Male"], "'male' in row 2.*'Male'.*tolower"),
        (["01/02/2024", "03/02/2024", "05/02/2024"], "dates as text"),
        ([f"{k},5" for k in range(20)], "numbers as text"),
        ([f"{k}%" for k in range(20)], "numbers as text"),
        ([1, -np.inf, 2], "-inf in row 1"),
        (["a", "a", None], "'a' in every row"),
        ([[1], [2], [3]], "lists"),
        ([1j, 2, 3], "complex"),
    ],
)
def test_a_doubtful_column_is_refused(x, message):
    with pytest.raises(mb.InputError, match=message):
        design_of(x)


def test_spellings_can_be_merged_or_kept_in_the_formula():
    x = ["Male", "Female", "male"]
    assert design_of(x, "tolower(x)").X[1].tolist() == [1, 0, 1]
    assert len(design_of(x, "factor(x)").names) == 3


def test_a_missing_value_anywhere_drops_the_row_everywhere():
    data = pd.DataFrame(np.arange(1.0, 61).reshape(10, 6), [7] * 10, list("yxtgwu"))
    data["g"] = [0.0, 1] * 5
    for row in range(6):
        data.iloc[row, row] = np.nan
    formula = "y ~ scale(x) + offset(t) + (1 | g)"
    design = build_design(formula, data, weights="w")
    assert design.dropped == {f"missing {name}": 1 for name in "yxgtw"}
    assert_array_equal(design.X, build_design(formula, data[5:]).X)
    assert design.frame.equals(data[5:][list("yxgtw")])


def test_only_a_duplicated_name_that_is_used_is_refused():
    data = pd.DataFrame([[1, 2, 3], [2, 1, 5]], columns=["y", "x", "x"])
    assert build_design("y ~ 1", data).y.tolist() == [1, 2]
    with pytest.raises(mb.InputError, match="2 columns named 'x'"):
        build_design("y ~ x", data)


def test_the_design_is_a_snapshot():
    data = mb.load_dataset("sleepstudy")
    before = data.copy()
    design = build_design("Reaction ~ Days + (Days | Subject)", data)
    assert data.equals(before)
    data.iloc[0] = 99
    data["Days"] *= 2
    assert design.frame.equals(before)
    assert_array_equal(design.recoded("sum")[1], before.Days)
    assert_array_equal(design.y, before.Reaction)


def test_polars_gives_what_pandas_gives():
    columns = {
        "y": [1.0, 2, 4, 3, None, 6, 5],
        "f": list("babaaba"),
        "e": list("zzyyzyz"),
        "b": [True, False, False, True, True, None, True],
        "g": [2**60, 2**60 + 1, 2**60, 2**60 + 1, 2**60, None, 2**60],
    }
    ours = pl.DataFrame(columns, schema_overrides={"f": pl.Categorical, "e": pl.Enum(["z", "y"])})
    theirs = pd.DataFrame(
        columns | {"e": pd.Categorical(columns["e"], ["z", "y"]), "g": pd.array(columns["g"])}
    )
    one, other = (build_design("y ~ f + e + b + (1 | g)", data) for data in (ours, theirs))
    assert one.names == other.names == ("Intercept", "f[b]", "e[y]", "b[True]")
    assert_array_equal(one.X, other.X)
    assert one.factors[0].codes.tolist() == [0, 1, 0, 1, 0]
