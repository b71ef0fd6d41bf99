import numpy as np
import pandas as pd
import pytest

import mixedbook as mb
from mixedbook import lessons

COUNTS = "deaths ~ uvb + nation + offset(log(expected))"


def test_a_fingerprint_ignores_the_order_of_rows_and_terms_but_not_one_count():
    table = mb.load("Mmmec")
    original = lessons.fingerprint(mb.glm(COUNTS, table, "poisson"))
    reordered = "deaths ~ offset(log(expected)) + nation + uvb"
    shuffled = table.sample(frac=1, random_state=0)
    assert lessons.fingerprint(mb.glm(reordered, shuffled, "poisson")) == original
    table.loc[0, "deaths"] += 1
    assert lessons.fingerprint(mb.glm(COUNTS, table, "poisson")) != original


def test_groups_without_scatter_about_a_line_are_left_out():
    groups = {
        "pair": ([0, 1], [1, 5]),
        "exact": ([0, 1, 2], [0.1, 0.2, 0.3]),
        "flat": ([0, 1, 2], [0.1, 0.1, 0.1]),
        "one x": ([0.1, 0.1, 0.1], [1, 2, 4]),
        "a": ([0, 1, 2], [1, 2, 4]),
        "b": ([0, 0, 1], [1, 2, 4]),
    }
    rows = pd.concat(
        [pd.DataFrame({"g": g, "x": x, "y": y}) for g, (x, y) in groups.items()], ignore_index=True
    )
    assert [name for name, _ in lessons.groups_with_a_line(rows, "y", "x", "g")] == ["a", "b"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["deaths", "uvb", "uvb"], "two roles"),
        (["deaths", "nation", "region"], "must hold numbers"),
        (["deaths", "level", "region"], "must vary within"),
    ],
)
def test_columns_that_cannot_give_lines_are_refused(columns, message):
    table = mb.load("Mmmec").eval("level = region * 2")
    with pytest.raises(mb.InputError, match=message):
        lessons.complete_rows(table, *columns)


def test_only_terms_outside_interactions_can_be_dropped():
    fit = mb.glm("premie ~ sex * habit + mage", mb.load("births14"), "binomial")
    assert lessons.droppable_terms(fit) == ["mage", "sex:habit"]


def test_a_square_adds_to_a_slope_but_not_to_a_factor():
    table = mb.load("cbpp")
    square = np.square(table["period"])
    assert lessons.adds_to(mb.glm("incidence ~ period", table, "poisson"), square)
    assert not lessons.adds_to(mb.glm("incidence ~ factor(period)", table, "poisson"), square)
