import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixedbook as mb
from mixedbook.formula import build_design

HERDS = pd.DataFrame({"s": [0, 1, 2, 0], "n": [4, 3, 2, 0]}, index=list("pqrs"))


@pytest.mark.parametrize(
    ("values", "event"),
    [
        ([True, False, True], "True"),
        (pd.array([True, False, True], "boolean"), "True"),
        (["yes", "No", "yes"], "yes"),
        (["Yes", "no", "yes"], "yes"),
        ([2, 1, 2], "2"),
        ([1.0, -1.0, 1.0], "1"),
        (["10", "9", "10"], "10"),
        (["Sick", "healthy", "Sick"], "Sick"),
        (pd.Categorical(["yes", "no", "yes"], ["yes", "no"]), "yes"),
        (pd.Categorical(["dead", "well", "dead"], ["well", "dead", "unused"]), "dead"),
        (pd.Categorical([2, 1, 2], [2, 1]), "2"),
    ],
)
def test_the_event_is_true_yes_the_larger_or_the_last(values, event):
    design = build_design("y ~ 1", {"y": values}, family="binomial")
    assert (design.y.tolist(), design.event) == ([1, 0, 1], event)


@pytest.mark.parametrize(
    ("values", "event"), [(["b", "a"], "a"), ([2, 1], "1"), ([True, False], 0)]
)
def test_the_event_can_be_chosen(values, event):
    assert build_design("y ~ 1", {"y": values}, family="binomial", event=event).y.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("response", "weights"), [("cbind(s, n - s)", None), ("s/n", "n"), ("round(s/n, 3)", "n")]
)
def test_counts_and_proportions_give_one_binomial_response(response, weights):
    design = build_design(f"{response} ~ 1", HERDS, family="binomial", weights=weights)
    assert_allclose([design.y, design.weights, design.trials], [[0, 1 / 3, 1], *[[4, 3, 2]] * 2])
    assert (list(design.index), design.n_read, sum(design.dropped.values())) == (list("pqr"), 4, 1)


def test_prior_weights_multiply_the_trials():
    design = build_design("cbind(s, n - s) ~ 1", HERDS, family="binomial", weights=[2, 1, 0.5, 1])
    assert (design.weights.tolist(), design.trials.tolist()) == ([8, 3, 1], [4, 3, 2])


@pytest.mark.parametrize(
    ("formula", "y", "options", "message"),
    [
        ("y ~ 1", [1, -2, 3], {"family": "poisson"}, "'y' is -2 in row 1"),
        ("y ~ 1", [1, 2, 3.5], {"family": "negative_binomial"}, "'y' is 3.5 in row 2"),
        ("y ~ 1", [1, 0, 3], {"family": "gamma"}, "row 1.*positive"),
        ("y ~ 1", [1, np.inf, 3], {}, "'y' is inf in row 1"),
        ("y ~ 1", [4, 4, 4], {}, "4 in every row"),
        ("y ~ 1", [0, 0, 0], {"family": "binomial"}, "0 in every row"),
        ("y ~ 1", ["no", "yes", "no"], {}, "binomial family"),
        ("y ~ 1", ["no", "yes", "maybe"], {"family": "binomial"}, "has 3"),
        ("y ~ 1", [0, 1, 2], {"family": "binomial"}, "2 in row 2"),
        ("y ~ 1", [0.2, 0.5, 0.2], {"family": "binomial"}, "needs its trials"),
        ("y ~ 1", [0.2, 0.5, 1], {"family": "binomial", "weights": "n"}, "must be whole"),
        ("y ~ 1", ["no", "yes", "no"], {"family": "binomial", "event": "yse"}, "'yes'"),
        ("y ~ 1", [1, 2, 3], {"event": 1}, "only to a binomial"),
        ("y ~ 1", [1, 2, 3], {"family": "poison"}, "'poisson'"),
        ("y ~ 1", [1, 2, 3], {"weights": [1, -1, 1]}, "weight is -1 in row 1"),
        ("y ~ 1", [1, 2, 3], {"weights": [1, 1]}, "3 numbers"),
        ("y ~ 1", [1, 2, 3], {"weights": pd.Series([1, 1, 1], [5, 6, 7])}, "index"),
        ("y ~ 1", [None] * 3, {}, "3 for missing y"),
        ("y/n ~ 1", [1, 2, 5], {"family": "binomial", "weights": "n"}, "row 2.*exceed"),
        ("cbind(y, n - y) ~ 1", [1, 2, 5], {"family": "binomial"}, "row 2.*exceed the trials"),
        ("cbind(y, n - y) ~ 1", [1, 2, 3], {}, "binomial response"),
        ("n ~ offset(log(y))", [1, 0, 3], {"family": "poisson"}, "row 1.*There y is 0"),
    ],
)
def test_a_bad_response_is_refused_with_its_row(formula, y, options, message):
    with pytest.raises(mb.InputError, match=message):
        build_design(formula, {"y": y, "n": [3, 3, 4]}, **options)


def test_a_series_of_weights_is_matched_by_index():
    design = build_design("s ~ 1", HERDS, weights=pd.Series([4, 3, 2, 1], list("srqp")))
    assert design.weights.tolist() == [1, 2, 3, 4]


def test_offsets_add_up_and_the_response_may_be_transformed():
    design = build_design("log(n) ~ offset(s) + offset(2 * n)", HERDS[:3])
    assert_allclose([design.y, design.offset], [np.log([4, 3, 2]), [8, 7, 6]])
