import json

import numpy as np
import pandas as pd
import pytest

from mixedbook.report import build


@pytest.fixture(scope="module")
def default(chapter):
    return chapter("multilevel")


def test_every_value_from_r_is_reached(default):
    assert {row["verdict"] for row in default["references"]} == {"agrees"}
    steps = [row["llf"] for row in default["results"]["random_slopes"]]
    assert steps == pytest.approx([-8373.52, -8252.64, -8163.12], abs=0.01)


def test_only_the_three_level_rule_gives_the_fitted_effects(default):
    misses = default["results"]["largest_miss"]
    assert misses["Three-level rule"] < 1e-8
    assert misses["Two-level rule"] > 0.1


def test_ignoring_the_child_inflates_the_slopes_error_as_in_lme4(default):
    ratios = {row["levels"]: row for row in default["results"]["se_ratios"]}
    assert ratios["outer"]["x"] == pytest.approx(0.0085390 / 0.0053964, rel=0.01)
    assert ratios["neither"]["by_outer"] < ratios["inner"]["by_outer"] < 0.5


def test_bootstraps_agree_with_the_models(default):
    results = default["results"]
    for icc, (lower, upper) in zip([0.155, 0.712], results["icc_intervals"], strict=True):
        assert lower < icc < upper < lower + 0.15
    assert results["cluster_se"] == pytest.approx(0.0154, rel=0.2)


def test_reused_labels_pairs_of_rows_and_a_zero_variance(tmp_path):
    rng = np.random.default_rng(0)
    ward, bed, visit = np.indices((6, 5, 2)).reshape(3, -1)
    own = rng.normal(size=(6, 5, 1)) + rng.normal(size=(6, 5, 2))
    own -= own.mean(axis=(1, 2), keepdims=True)  # wards that are exactly alike
    table = {"score": own.ravel() - 2 * visit, "visit no": visit, "ward": ward, "bed": bed}
    pd.DataFrame(table).sample(frac=1, random_state=0).to_csv(tmp_path / "w.csv", index=False)
    given = {"response": "score", "predictor": "visit no", "outer": "ward", "inner": "bed"}
    given |= {"data": str(tmp_path / "w.csv"), "replicates": 20}
    out = build(["multilevel"], {"multilevel": given}, tmp_path / "out")
    results = json.loads((out / "results.json").read_bytes())["multilevel"]["results"]
    page = " ".join((out / "report.html").read_text(encoding="utf-8").split())
    assert results["groups"] == {"outer": 6, "inner": 30}
    assert results["variances"]["outer"] == 0
    assert "occur in more than one cluster" in page
    assert "both rules give every cluster no weight" in page
    assert "too few values of visit no" in page
    assert "mathematics" not in page
