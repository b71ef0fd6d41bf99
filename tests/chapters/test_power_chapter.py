import numpy as np
import pandas as pd
import pytest
from scipy import stats


@pytest.fixture(scope="module")
def built(chapter):
    return chapter("power")


def test_the_trial_agrees_with_the_non_central_t(built):
    rows = pd.DataFrame(built["results"]["stated"])
    shift, df = 0.4 / np.sqrt(4 * (0.1 + 0.9 / rows["size"]) / rows["groups"]), rows["groups"] - 2
    exact = stats.nct.sf(stats.t.isf(0.025, df), df, shift)
    assert rows["exact"].tolist() == pytest.approx(exact.tolist(), abs=2e-3)
    assert abs((rows["power"] - exact).mean()) < 0.012
    assert {row["verdict"] for row in built["references"]} == {"agrees"}


def test_both_tests_are_near_their_level(built):
    for name in "null", "binary_null":
        assert pd.DataFrame(built["results"][name])["power"].between(0.025, 0.075).all()


def test_the_pilot_needs_the_groups_that_its_standard_error_implies(built):
    # Subjects' slopes over ten days have an SD of 1.546 × √18, against an effect of 10.467 / 2.
    groups = built["results"]["pilot_needs"][-1]["groups"]
    shift = 10.467 / 2 / (1.546 * np.sqrt(18 / groups))
    exact = stats.nct.sf(stats.t.isf(0.025, groups - 1), groups - 1, shift)
    assert exact == pytest.approx(0.81, abs=0.05)


def test_the_search_agrees_with_the_formula(built):
    needs = pd.DataFrame(built["results"]["needs"])
    assert needs["size"].tolist() == [5, 10, 20, 50]
    assert needs["groups"].tolist() == pytest.approx(needs["by_formula"].tolist(), rel=0.1)


def test_a_binary_pilot_and_a_trial_that_no_design_suffices_for(chapter):
    built = chapter(
        "power",
        data="cbpp",
        formula="cbind(incidence, size - incidence) ~ period + (1 | herd)",
        family="binomial",
        difference=0.0,
        icc=0.0,
        replicates=20,
    )
    assert pd.DataFrame(built["results"]["stated"])["exact"].tolist() == pytest.approx([0.05] * 16)
    assert built["results"]["needs"] == []
    assert built["results"]["pilot"][0]["effect"] < 0
