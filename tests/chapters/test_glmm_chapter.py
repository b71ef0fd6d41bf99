"""Expected values are from lme4 with 100 nodes (25 for the counts), or exact."""

import numpy as np
import pandas as pd
import pytest

import mixedbook as mb


@pytest.fixture(scope="module")
def built(chapter):
    return chapter("glmm")


def test_the_trial_and_the_counts_reach_every_reference_value(built):
    assert {row["verdict"] for row in built["references"]} == {"agrees"}
    assert built["results"]["laplace_fails"]
    assert built["results"]["count_sd"] == pytest.approx(0.412169, abs=1e-4)


def test_the_profile_at_zero_is_the_likelihood_ratio(built):
    assert built["results"]["ratio"] == pytest.approx(4.2561, abs=0.005)


def test_more_nodes_approach_the_area_on_a_fine_grid(built):
    errors = np.abs(list(built["results"]["integration_errors"].values()))
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 1e-3


def test_every_rate_is_shrunk_towards_one(built):
    rates = pd.DataFrame(built["results"]["shrunken"])
    kept = (rates["shrunken"] - 1) / (rates["raw"] - 1)
    assert kept.between(0, 1).all()


def test_groups_that_are_all_alike_give_back_the_glm(chapter, tmp_path):
    rows = {"is ill": [0, 0, 1, 0, 1, 1], "new drug": [0, 0, 0, 1, 1, 1], "k": [1, 2, 3, 3, 4, 5]}
    table = pd.concat(pd.DataFrame(rows).assign(ward=ward) for ward in range(12))
    table.sample(frac=1, random_state=0).to_csv(path := str(tmp_path / "wards.csv"), index=False)
    results = chapter(
        "glmm",
        data=path,
        formula="`is ill` ~ `new drug` + (1 | ward)",
        nodes=[5],
        count_data=path,
        count_formula="k ~ `new drug` + (1 | ward)",
    )["results"]
    assert results["sd"] == results["count_sd"] == 0
    assert results["coefficients"][1]["estimate"] == pytest.approx(np.log(4), abs=1e-4)
    assert results["count_coefficients"][1]["estimate"] == pytest.approx(np.log(2), abs=1e-4)
    assert not results["laplace_fails"]


def test_gee_on_rows_of_many_trials_gives_the_sandwich_computed_in_r(chapter):
    formula = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
    results = chapter("glmm", data="cbpp", formula=formula, nodes=[5])["results"]
    errors = [row["gee_se"] for row in results["gee"]]
    assert errors == pytest.approx([0.2750261, 0.4395696, 0.4956493, 0.3879609], rel=1e-4)
    assert not results["laplace_fails"]


def test_a_random_slope_is_refused(chapter):
    with pytest.raises(mb.InputError, match="one random intercept"):
        chapter("glmm", formula="abnormal ~ active + (active | subject)")
