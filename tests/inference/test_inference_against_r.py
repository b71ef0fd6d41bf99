"""Tests by term, marginal means, comparisons and profiles give R's answers."""

import json

import numpy as np
import pytest
from inference_cases import ANOVAS, ANSWERS, COMPARISONS, MEANS, PROFILES, fitted
from numpy.testing import assert_allclose

import mixedbook as mb

EXPECTED = json.loads(ANSWERS.read_text())


def cases(kind, jobs):
    ids = [job if isinstance(job, str) else "-".join(map(str, job.values())) for job in jobs]
    return pytest.mark.parametrize(
        ("job", "expected"), list(zip(jobs, EXPECTED[kind], strict=True)), ids=ids
    )


def assert_columns(table, expected, names, rtol, atol=0):
    for name in names:
        assert_allclose(table[name], np.array(expected[name], float), rtol, atol, err_msg=name)


@cases("anovas", ANOVAS)
def test_tests_by_term(job, expected):
    table = mb.anova(fitted(job["model"]), job["type"], job["df"])
    assert_columns(table, expected, ["statistic", "df"], 2e-4)
    if "den_df" in expected:
        assert_columns(table, expected, ["den_df"], 1e-3)
        assert_allclose(np.log(table["p_value"]), np.log(expected["p_value"]), 1e-3)


@cases("means", MEANS)
def test_marginal_means_and_their_pairs(job, expected):
    options = dict(job)
    fit, adjust = fitted(options.pop("model")), options.pop("adjust", None)
    result = mb.marginal_means(fit, **options)
    means, pairs = result.means, result.pairs(adjust)
    cells = means.index.to_frame().map(lambda v: v if isinstance(v, str) else f"{v:g}")
    assert cells.agg(" ".join, axis=1).tolist() == expected["cells"]
    names = ["estimate", "se"]
    # emmeans uses z in places where we use t, such as the group-level terms of a GLMM.
    for table, answer in ((means, expected["means"]), (pairs, expected["pairs"])):
        assert_columns(table, answer, names, 2e-4, 1e-6)
        if np.isinf(table["df"]).all() or any(answer["df"]):
            assert_columns(table, answer, answer.keys() - {"df", "p_value"}, 1e-3, 1e-4)
            # Beside a pair that cannot be estimated, its Tukey p-values use rounded df.
            if "p_value" in answer and None not in answer["p_value"]:
                assert_columns(table, answer, ["p_value"], 2e-3, 1e-7)
        if any(answer["df"]):
            assert_columns(table, answer, ["df"], 1e-3)


@cases("comparisons", COMPARISONS)
def test_comparisons(job, expected):
    large = fitted(job["model"])
    assert_columns(mb.compare(large.refit(job["null"]), large).iloc[1], expected, expected, 1e-4)


@cases("profiles", PROFILES)
def test_profile_intervals(job, expected):
    fit = fitted(job)
    ends = mb.profile(fit, "fixed" if fit.family == "gamma" else None)[
        ["lower", "upper"]
    ].to_numpy()
    wanted = np.array([expected["lower"], expected["upper"]], float).T
    assert_allclose((ends - wanted) / np.ptp(wanted, axis=1, keepdims=True), 0, atol=3e-4)
