import pandas as pd
import pytest


@pytest.fixture(scope="module")
def built(chapter):
    return chapter("random_intercepts")


def table(built, name):
    return pd.DataFrame(built["results"][name])


def test_every_reference_agrees_except_where_the_source_has_its_bug(built):
    verdicts = pd.Series([row["verdict"] for row in built["references"]]).value_counts()
    assert verdicts.to_dict() == {"agrees": 70, "differs by design": 2}


def test_logistic_intervals_cover_the_population_averaged_slope(built):
    target = table(built, "target")
    assert target["coverage"].between(0.935, 0.97).all()
    assert target["exact"].tolist() == pytest.approx(target["approximate"].tolist(), abs=0.03)
    assert target["exact"].iloc[-1] == pytest.approx(0.37, abs=0.005)


def test_a_log_link_moves_only_the_intercept(built):
    fits = table(built, "log_link")
    assert fits["truth"].tolist() == [-0.875, 1]
    assert (fits["bias"].abs() < 4 * fits["bias_mcse"]).all()


def test_only_stacking_inflates_z(built):
    z = built["results"]["mean_z"]
    assert z["naive"] == pytest.approx(z["integrated"], rel=0.05)
    assert z["stacked"] > 1.5 * z["naive"]


def test_one_outcome_for_each_intercept_says_nothing_of_their_spread(built):
    assert built["results"]["profile_drop"] < 0.5


def test_the_glmm_recovers_the_conditional_slope(built):
    glmm = table(built, "binary_clusters").query("method == 'GLMM'")
    assert glmm["estimate"].between(0.93, 1.07).all()
    assert (glmm["coverage"] > 0.91).all()
    assert not glmm["failed"].any()


def test_a_null_slope_and_few_replicates_contradict_no_reference(chapter):
    built = chapter("random_intercepts", slope=0.0, replicates=20, sds=[3.0], genetic_n=500)
    assert table(built, "target")["exact"].tolist() == pytest.approx([0], abs=1e-9)
    assert "differs" not in {row["verdict"] for row in built["references"]}
