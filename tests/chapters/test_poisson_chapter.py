"""Expected values are from R's glm."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def built(chapter):
    return chapter("poisson")


def test_melanoma_reaches_every_reference_value(built):
    assert [row["verdict"] for row in built["references"]] == ["agrees"] * 10
    assert built["results"]["overdispersed"]
    assert "the ratio 0.966 (0.947 to 0.985)" in built["results"]["grouped_finding"]


def test_the_offset_dropped_and_set_free(built):
    results = built["results"]
    assert results["without_offset"]["uvb"] == pytest.approx(-0.0796897, abs=1e-6)
    freed = results["checks"]["log_exposure"]
    assert [1 + freed["estimate"], freed["se"]] == pytest.approx([1.057700, 0.028240], abs=1e-5)


def test_binomial_beside_poisson(built):
    second_period = built["results"]["binomial"][1]
    assert second_period["odds"] == pytest.approx(0.310130, abs=1e-5)
    assert second_period["rate"] == pytest.approx(0.365450, abs=1e-5)


def test_true_poisson_counts_raise_no_alarm(chapter, tmp_path):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"n of calls": rng.poisson(2, 300), "shift": ["day", "night"] * 150})
    table.to_csv(tmp_path / "calls.csv", index=False)
    built = chapter("poisson", data=str(tmp_path / "calls.csv"), formula="`n of calls` ~ shift")
    results, means = built["results"], table.groupby("shift")["n of calls"].mean()
    assert results["rate_ratios"]["shift[night]"] == pytest.approx(means["night"] / means["day"])
    assert not results["overdispersed"]
    assert results["checks"] == {}
    assert "GLMM" not in [row["model"] for row in results["models"]]


def test_a_level_without_events_adds_nothing_to_the_dispersion(chapter, tmp_path):
    table = pd.DataFrame({"k": [1, 3, 2, 6, 0, 0] * 4, "f": list("aabbcc") * 4})
    table.to_csv(tmp_path / "k.csv", index=False)
    results = chapter("poisson", data=str(tmp_path / "k.csv"), formula="k ~ f")["results"]
    assert results["dispersion"] == pytest.approx((8 * 1 / 2 + 8 * 4 / 4) / (16 - 2))
