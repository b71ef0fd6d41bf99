import numpy as np
import pandas as pd
import pytest

import mixedbook as mb
from mixedbook.simulation.jobs import batch_size, stream
from mixedbook.simulation.resampling import Clusters

HERDS = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"


@pytest.fixture(scope="module")
def sleep():
    return mb.load_dataset("sleepstudy")


@pytest.fixture(scope="module")
def m2(sleep):
    return mb.lmer("Reaction ~ Days + (Days | Subject)", sleep)


def one_way(groups=20, size=5, sd=1.0, seed=0):
    rng, group = np.random.default_rng(seed), np.arange(groups).repeat(size)
    y = 3 + rng.normal(0, sd, groups)[group] + rng.normal(size=len(group))
    return pd.DataFrame({"g": group, "y": y})


def nested(seed=0):
    rng, pupil = np.random.default_rng(seed), np.arange(48).repeat(3)
    school, x = pupil // 4, rng.normal(size=144)
    y = x + rng.normal(size=12)[school] + rng.normal(size=48)[pupil] + rng.normal(size=144)
    return pd.DataFrame({"school": school, "pupil": pupil % 4, "x": x, "y": y}).iloc[5:]


def everything(fit):
    return [*fit.params, fit.variance_components["sd"].iloc[0], mb.icc(fit).iloc[0]]


def test_batched_linear_refits_equal_single_fits(sleep, m2):
    draws = mb.bootstrap(m2, 12, seed=3).draws
    responses = m2.population().draw(stream(3, 0), batch_size(180))[:12]
    for y, (_, row) in zip(responses, draws.iterrows(), strict=True):
        fit = mb.lmer(m2.formula, sleep.assign(Reaction=y))
        names = ["Intercept", "Days", "sd(Intercept | Subject)", "icc(Subject)"]
        assert row[names].tolist() == pytest.approx(everything(fit), rel=1e-6)
        assert row["sd(Residual)"] == pytest.approx(fit.sigma, rel=1e-6)


@pytest.mark.parametrize("method", ["parametric", "cluster"])
@pytest.mark.parametrize(
    ("data", "formula", "family", "nagq"),
    [
        ("cbpp", HERDS, "binomial", 1),
        ("cbpp", HERDS, "binomial", "auto"),
        ("cbpp", "incidence ~ period + offset(log(size)) + (1 | herd)", "poisson", 1),
        ("Mmmec", "deaths ~ uvb + offset(log(expected)) + (1 | region)", "negative_binomial", 1),
        ("sleepstudy", "Reaction ~ Days + (1 | Subject)", "gamma", 1),
        ("sleepstudy", "log(Reaction) ~ Days + (Days || Subject)", "gaussian", 1),
        ("sleepstudy", "I(Reaction > 300) ~ Days + (1 | Subject)", "binomial", 1),
    ],
)
def test_a_statistic_sees_the_same_replicate_as_the_batch(data, formula, family, nagq, method):
    fit = mb.glmer(formula, mb.load_dataset(data), family, nagq=nagq)
    boot = mb.bootstrap(fit, 6, method=method, statistic=lambda f: everything(f.refit(f.formula)))
    draws = boot.draws[boot.status != "separated"]
    names = [*fit.params.index, draws.filter(like="sd(").columns[0], *draws.filter(like="icc")]
    assert len(draws) >= 4
    np.testing.assert_allclose(draws[names], draws.filter(like="statistic"), rtol=1e-4, atol=1e-5)


def test_parametric_draws_have_the_exact_sampling_distribution():
    fit = mb.lmer("y ~ 1 + (1 | g)", one_way())
    between, within = fit.variance_components["variance"]
    draws = mb.bootstrap(fit, 4000).draws
    assert draws["Intercept"].std() == pytest.approx(np.sqrt((between + within / 5) / 20), rel=0.04)
    assert (draws["sd(Residual)"] ** 2).std() == pytest.approx(within * np.sqrt(2 / 80), rel=0.04)


def test_cluster_draws_of_a_balanced_mean_are_those_of_the_group_means():
    data = one_way()
    means = data.groupby("g")["y"].mean()
    for boot in (
        mb.bootstrap(mb.lmer("y ~ 1 + (1 | g)", data), 1500, method="cluster"),
        mb.bootstrap(mb.glm("y ~ 1", data), 1500, cluster=data["g"]),
    ):
        assert boot.draws["Intercept"].std() == pytest.approx(means.std(ddof=0) / 20**0.5, rel=0.06)


def test_a_school_drawn_twice_brings_new_pupils():
    data = nested()
    fit = mb.lmer("y ~ x + (1 | school/pupil)", data)
    boot = mb.bootstrap(fit, 4, method="cluster")
    assert "12 groups of school" in boot.method
    for chosen, (_, row) in zip(
        stream(0, 0).integers(12, size=(4, 12)), boot.draws.iterrows(), strict=True
    ):
        parts = [data[data["school"] == old].assign(school=new) for new, old in enumerate(chosen)]
        alone = mb.lmer(fit.formula, pd.concat(parts))
        assert row["x"] == pytest.approx(alone.params["x"], rel=1e-6)
        assert row["icc(pupil:school)"] == pytest.approx(mb.icc(alone)["pupil:school"], rel=1e-5)


def test_crossed_factors_need_a_named_cluster_and_say_what_was_held():
    fit = mb.lmer("y ~ x + (1 | school) + (1 | pupil)", nested())
    with pytest.raises(mb.InputError, match="crossed"):
        mb.bootstrap(fit, 5, method="cluster")
    boot = mb.bootstrap(fit, 5, cluster="school", statistic=lambda f: f.ngroups)
    assert "Those of pupil were not" in boot.method
    assert (boot.draws[["school", "pupil"]] == [12, 4]).all().all()


def test_a_resample_without_the_reference_level_gives_no_other_contrast_in_its_place():
    data = one_way(groups=9).assign(arm=lambda d: np.array(list("abbbbcccc"))[d["g"]])
    boot = mb.bootstrap(mb.lmer("y ~ arm + (1 | g)", data), 40, method="cluster")
    lacking = (stream(0, 0).integers(9, size=(40, 9)) != 0).all(axis=1)
    assert lacking.any()
    assert boot.draws["arm[b]"][lacking].isna().all()
    assert boot.table.loc["arm[b]", "used"] <= (~lacking).sum()
    assert boot.draws["sd(Residual)"].notna().all()


def test_separated_replicates_stay_in_the_interval_as_infinite():
    data = pd.DataFrame({"x": [0] * 30 + [1] * 10, "y": [0, 1] * 15 + [1] + [0] * 9})
    boot = mb.bootstrap(mb.glm("y ~ x", data, "binomial"), 200)
    assert boot.counts["separated"] == pytest.approx(200 * 0.9**10, abs=25)
    assert (boot.draws["x"] == -np.inf).sum() == boot.counts["separated"]
    assert np.isfinite(boot.draws["Intercept"]).all()
    assert boot.conf_int().loc["x", "lower"] == -np.inf
    assert np.isfinite(boot.conf_int().loc["x", "upper"])


def test_lost_replicates_are_counted_and_announced():
    data = pd.DataFrame({"x": np.arange(8), "y": [0, 0, 0, 1, 0, 1, 1, 1]})
    with pytest.warns(mb.ModelWarning, match="gave no estimates"):
        boot = mb.bootstrap(mb.glm("y ~ x", data, "binomial"), 40)
    assert len(boot.draws) == 40
    assert boot.table.loc["x", "used"] == boot.counts["ok"] < 40
    assert f"{boot.counts['separated']} separated" in repr(boot)


def test_singular_fits_are_kept_and_counted():
    boot = mb.bootstrap(mb.lmer("y ~ 1 + (1 | g)", one_way(sd=0.2, seed=2)), 200)
    assert boot.counts["singular"] == (boot.draws["sd(Intercept | g)"] < 1e-6).sum() > 10
    assert boot.table["used"].eq(200).all()


def test_interval_methods_follow_their_definitions(m2):
    boot = mb.bootstrap(m2, 200)
    draws, estimate = boot.draws["Days"], m2.params["Days"]
    ends = np.quantile(draws, [0.05, 0.95])
    normal = 2 * estimate - draws.mean() + np.array([-1, 1]) * 1.6448536 * draws.std()
    for method, expected in (
        ("percentile", ends),
        ("basic", 2 * estimate - ends[::-1]),
        ("normal", normal),
    ):
        np.testing.assert_allclose(boot.conf_int(0.1, method).loc["Days"], expected)


def test_rows_of_clusters_match_brute_force():
    fit = mb.lmer("y ~ x + (1 | school)", nested().sample(frac=1, random_state=0))
    codes = fit.design.factors[0].codes
    rows, copy = Clusters.of(fit.design).rows(np.array([3, 0, 3]))
    assert rows.tolist() == [row for c in (3, 0, 3) for row in np.flatnonzero(codes == c)]
    assert np.bincount(copy).tolist() == [12, 7, 12]


def test_bootstrap_test_of_a_variance_matches_the_exact_f_test():
    from scipy import stats

    data = one_way(groups=8, sd=0.4, seed=1)
    exact = stats.f_oneway(*data["y"].to_numpy().reshape(8, 5)).pvalue
    small, large = mb.glm("y ~ 1", data), mb.lmer("y ~ 1 + (1 | g)", data)
    row = mb.compare(large, small, replicates=4000).iloc[1]
    assert 0.01 < exact < 0.3
    assert row["p_value"] == pytest.approx(exact, abs=3 * row["p_value_mcse"])
    assert row["p_asymptotic"] == mb.compare(small, large)["p_value"].iloc[1]
    assert row["reference"] == "bootstrap, 4,000 replicates"
    ratios = mb.null_ratios(small, large, 4000)
    assert row["singular"] == pytest.approx((ratios < 1e-8).sum(), abs=3)
    assert row["p_value"] == (1 + (ratios >= row["statistic"]).sum()) / 4001


def test_bootstrap_p_is_never_zero_and_unnested_models_get_none(sleep, m2):
    m1 = m2.refit("Reaction ~ Days + (1 | Subject)")
    assert mb.compare(m1, m2, replicates=99)["p_value"].iloc[1] == 0.01
    other = mb.glm("Reaction ~ I(Days^2)", sleep)
    assert mb.compare(other, m1, replicates=9)["p_value"].isna().all()
    with pytest.raises(mb.InputError, match="special case"):
        mb.null_ratios(other, m1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 0}, "replicates"),
        ({"replicates": 10**9}, "10,000,000"),
        ({"replicates": 2.5}, "whole number"),
        ({"seed": None}, "seed"),
        ({"jobs": 0}, "jobs"),
        ({"method": "clustr"}, "'cluster'"),
        ({"cluster": "subject"}, "'Subject'"),
        ({"cluster": [1, 2]}, "each of the 180"),
        ({"method": "parametric", "cluster": "Subject"}, "takes no cluster"),
        ({"chunksize": 5}, "'chunk_size'"),
        ({"statistic": lambda fit: fit.coefficients}, "must return"),
    ],
)
def test_bad_options_are_named(m2, options, message):
    with pytest.raises(mb.InputError, match=message):
        mb.bootstrap(m2, **options)


def test_models_without_a_distribution_are_sent_to_the_cluster_bootstrap():
    herds = mb.load_dataset("cbpp")
    for fit in (
        mb.glm("incidence ~ period", herds, "quasipoisson"),
        mb.glm("incidence ~ period", herds, "poisson", weights="size"),
    ):
        with pytest.raises(mb.InputError, match="cluster bootstrap"):
            mb.bootstrap(fit)
        assert mb.bootstrap(fit, 10, cluster=herds["herd"]).counts["ok"] == 10


def test_a_statistic_that_fails_is_announced(m2):
    def picky(fit):
        if fit.params["Days"] > 11:
            raise ValueError("too steep")
        return 1

    with pytest.warns(mb.ModelWarning, match="The statistic failed"):
        draws = mb.bootstrap(m2, 20, statistic=picky).draws
    assert draws["statistic"].isna().equals(draws["Days"] > 11)
