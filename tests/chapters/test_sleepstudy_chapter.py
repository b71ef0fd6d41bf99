import json

import numpy as np
import pandas as pd
import pytest

import mixedbook as mb
from mixedbook.report import BuildError, build

QUICK = {"replicates": 20, "gene_replicates": 20}


def rebuilt(folder, **parameters):
    """The results, and the page with its white space folded."""
    out = build(["sleepstudy"], {"sleepstudy": QUICK | parameters}, folder / "out")
    page = " ".join((out / "report.html").read_text(encoding="utf-8").split())
    return json.loads((out / "results.json").read_bytes())["sleepstudy"]["results"], page


@pytest.fixture(scope="module")
def default(chapter):
    return chapter("sleepstudy")


def test_every_value_from_r_is_reached(default):
    assert {row["verdict"] for row in default["references"]} == {"agrees"}


def test_f_tests_equal_t_tests(default):
    separate = pd.DataFrame(default["results"]["separate"])
    assert len(separate) == 18
    assert separate["F"].to_numpy() == pytest.approx(separate["t"].to_numpy() ** 2)


def test_statsmodels_finds_the_same_optimum(default):
    assert default["results"]["statsmodels_gap"] == pytest.approx(0, abs=1e-4)


def test_no_data_set_simulated_without_varying_slopes_rivals_the_real_one(default):
    assert default["results"]["bootstrap_p"] == pytest.approx(1 / 1001)
    assert default["results"]["false_alarms"]["plain"] < 0.04


def test_the_shrinkage_equation_gives_lme4s_line(default):
    by_hand = default["results"]["shrunk_by_hand"]
    assert by_hand["group"] == 9
    assert by_hand["line"] == pytest.approx([251.0714, -0.2848792], abs=1e-3)


def test_bartletts_test_matches_r(default):
    assert default["results"]["equal_spread_p"] == pytest.approx(3.2945493e-9, rel=1e-3)


def test_both_gene_analyses_hold_their_level_and_the_joint_one_has_more_power(default):
    power = pd.DataFrame(default["results"]["gene_power"]).set_index(["beta", "method"])
    assert power["failed"].sum() == 0
    assert power.loc[0, "power"].to_numpy() == pytest.approx(0.05, abs=3 * (0.0475 / 300) ** 0.5)
    assert power.loc[(0.1, "Joint"), "power"] > power.loc[(0.1, "Separate"), "power"]


def test_errors_in_the_genes_slopes_match_their_closed_forms(default):
    rmse = pd.DataFrame(default["results"]["gene_rmse"])
    ages = [pd.Series(np.linspace(-1.7, 1.7, n)) for n in rmse["samples"]]
    within_batch = [age - age.groupby(age.index % 5).transform("mean") for age in ages]
    apart = np.mean([1 / (age @ age) for age in within_batch]) ** 0.5
    with_known_parameters = np.mean([1 / (age @ age + 0.15**-2) for age in ages]) ** 0.5
    overall = (rmse**2).mean() ** 0.5
    assert overall["Separate"] == pytest.approx(apart, rel=0.07)
    assert with_known_parameters < overall["Joint"] < 0.7 * apart


def test_chick_growth_matches_lme4_and_the_prose_follows(tmp_path):
    columns = {"response": "weight", "predictor": "Time", "group": "Chick"}
    results, page = rebuilt(tmp_path, data="ChickWeight", **columns)
    estimates = [row["estimate"] for row in results["estimates"]]
    assert estimates == pytest.approx([29.178, 8.45305, 11.85472, 3.76079, -0.9508, 12.78693], 1e-4)
    assert "weight rises by 8.45 per unit of Time" in page
    assert "The trend is not straight" in page
    assert "reaction time" not in page


def test_a_messy_file_with_no_effect_claims_none(tmp_path):
    rng = np.random.default_rng(3)
    ids = np.repeat(np.arange(120), rng.integers(1, 9, 120))
    score = rng.normal(size=120)[ids] + rng.normal(size=len(ids))
    score[::40] = np.nan
    table = pd.DataFrame({"pain <b>": score, "week no": rng.normal(size=len(ids)), "p": ids})
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "mine.csv", index=False)
    columns = {"response": "pain <b>", "predictor": "week no", "group": "p"}
    results, page = rebuilt(tmp_path, data=str(tmp_path / "mine.csv"), shared_effect=0, **columns)
    assert results["nobs"] == np.isfinite(score).sum()
    assert "The average slope of pain &lt;b&gt;" in page
    assert "do not show that the slope differs" in page
    assert "no power to compare" in page


def test_a_misspelt_column_gets_the_nearest_name(tmp_path):
    with pytest.raises((mb.InputError, BuildError), match="Did you mean 'Days'"):
        rebuilt(tmp_path, predictor="Dayz")
