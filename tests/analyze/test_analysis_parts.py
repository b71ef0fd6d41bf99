"""The pieces of an analysis, against closed forms and direct fits."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixedbook as mb
from mixedbook import writeup
from mixedbook.inference import random_terms
from mixedbook.simulation import affordable

pytestmark = pytest.mark.filterwarnings("ignore::mixedbook.ModelWarning")


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(1)
    patient, week = np.repeat(np.arange(40), 6), np.tile(np.arange(6), 40)
    drug, own = patient % 2, rng.normal(size=(2, 40))[:, patient]
    eta = own[0] + (0.2 - 0.9 * drug + 0.5 * own[1]) * week
    return pd.DataFrame(
        {
            "pain": 20 + eta + rng.normal(size=240),
            "cured": np.where(rng.logistic(size=240) + own[0] < drug, "yes", "no"),
            "visits": rng.poisson(np.exp(own[0] / 2)),
            "score": rng.binomial(10, 0.5, 240),
            "arm": np.where(drug, "drug", "placebo"),
            "site": np.array(list("abc"))[patient % 3],
            "income": rng.uniform(0, 80_000, 240),
            "week": week,
            "patient": patient,
        }
    )


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("pain ~ arm", "gaussian"),
        ("score ~ arm", "gaussian"),
        ("cured ~ arm", "binomial"),
        ("I(visits > 0) ~ arm", "binomial"),
        ("cbind(score, 10 - score) ~ arm", "binomial"),
        ("visits ~ arm + offset(log(income))", "poisson"),
        ("log1p(visits) ~ arm", "gaussian"),
    ],
)
def test_the_family_follows_from_the_response(trial, formula, family):
    choice = mb.choose_family(formula, trial)
    assert choice.family == family
    assert choice.reason


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("visits ~ arm", {}, "--family"),
        ("I(score / 10) ~ arm", {"weights": "week"}, "--family"),
        ("site ~ arm", {}, "two values"),
        ("pain ~ arm", {"link": "log"}, "no log link"),
        ("pain ~ arm", {"family": "gaussian", "event": "1"}, "only to the binomial"),
    ],
)
def test_an_ambiguous_or_impossible_family_is_refused(trial, formula, options, cause):
    with pytest.raises(mb.InputError, match=cause):
        mb.choose_family(formula, trial, **options)


def test_effects_in_an_interaction_are_the_separate_lines(trial):
    effects = mb.effect_sizes(mb.glm("pain ~ arm * week", trial)).set_index(["predictor", "where"])
    drug, placebo = (np.polyfit(rows["week"], rows["pain"], 1) for _, rows in trial.groupby("arm"))
    expected = {
        ("week", "arm = drug"): drug[0],
        ("week", "arm = placebo"): placebo[0],
        ("week", "on average"): (drug[0] + placebo[0]) / 2,
        ("week", "arm = placebo vs drug"): placebo[0] - drug[0],
        ("arm", "week = 5"): np.polyval(placebo - drug, 5),
    }
    assert effects["estimate"][list(expected)].tolist() == pytest.approx(list(expected.values()))


def test_effects_do_not_depend_on_coding_or_scaling(trial):
    plain = mb.effect_sizes(mb.glm("pain ~ site * week + income", trial))
    recoded = mb.effect_sizes(mb.glm("pain ~ C(site, Sum) * scale(week) + scale(income)", trial))
    pd.testing.assert_frame_equal(plain, recoded)
    assert plain["comparison"].iloc[-1] == "per 10000 units"


def test_an_odds_ratio_is_the_cross_product_with_woolf_s_interval(trial):
    cells = pd.crosstab(trial["arm"], trial["cured"]).to_numpy()
    log_ratio = np.log(cells[0, 0] * cells[1, 1] / (cells[0, 1] * cells[1, 0]))
    margin = stats.norm.ppf(0.975) * np.sqrt((1 / cells).sum())
    fit = mb.glm("cured ~ arm", trial, "binomial")
    effects = mb.effect_sizes(fit)
    ends = effects.loc[0, ["estimate", "lower", "upper"]].tolist()
    assert ends == pytest.approx(np.exp(log_ratio + np.array([0, -margin, margin])))
    said = str(writeup.findings(fit, effects, mb.anova(fit, type=2)))
    assert "The odds of cured are lower for placebo than for drug" in said


@pytest.mark.parametrize("log", ["log", "log2", "log10"])
def test_a_logged_response_gives_geometric_means(trial, log):
    fit, expected = (
        mb.glm(f"{log}(pain) ~ site", trial),
        trial.groupby("site")["pain"].agg(stats.gmean),
    )
    means, pairs = mb.adjusted_means(fit)
    assert means["estimate"].tolist() == pytest.approx(expected.tolist())
    ratios = pairs.set_index("comparison")["estimate"]
    assert ratios["c vs b"] == pytest.approx(expected["c"] / expected["b"])
    assert mb.effect_sizes(fit)["estimate"][0] == pytest.approx(expected["b"] / expected["a"])


def test_a_logged_predictor_is_described_per_doubling(trial):
    (row,) = mb.effect_sizes(mb.glm("pain ~ log(income)", trial)).itertuples()
    slope = np.polyfit(np.log2(trial["income"]), trial["pain"], 1)[0]
    assert (row.comparison, row.estimate) == ("per doubling", pytest.approx(slope))


def test_a_probit_is_also_put_as_chances(trial):
    fit = mb.glm("cured ~ arm", trial, "binomial", "probit")
    means = mb.adjusted_means(fit)[0]
    said = str(writeup.findings(fit, mb.effect_sizes(fit), mb.anova(fit, type=2), means=means))
    drug, placebo = trial["cured"].eq("yes").groupby(trial["arm"]).mean()
    assert f"is {drug:.0%} at arm = drug and {placebo:.0%} at arm = placebo" in said


def test_a_finding_names_every_clear_interaction(trial):
    data = trial.assign(pain=trial["pain"] + trial["week"] * trial["site"].eq("a") * 2)
    fit = mb.glm("pain ~ week * (arm + site)", data)
    week = str(writeup.findings(fit, mb.effect_sizes(fit), mb.anova(fit, type=2))).splitlines()[0]
    assert "on site (p" in week and "on arm (p" in week


def test_ignoring_groups_judges_overall_effects_not_those_at_zero(trial):
    fit = mb.lmer("pain ~ arm * week + (1 | patient)", trial.assign(week=trial["week"] + 100))
    table = mb.ignoring_groups(fit).set_index("predictor")
    assert table.index.tolist() == ["arm", "week", "arm:week"]
    means = trial.groupby(["arm", "patient"])["pain"].mean()
    test = stats.ttest_ind(means["placebo"], means["drug"])
    assert table.loc["arm", ["mixed", "p_mixed"]].tolist() == pytest.approx(
        [means["placebo"].mean() - means["drug"].mean(), test.pvalue], rel=1e-4
    )
    assert table["width_ratio"]["arm"] < 1 < table["width_ratio"]["week"]


def test_the_delta_interval_of_an_icc_is_close_to_the_exact_one():
    rng, groups, size = np.random.default_rng(0), 400, 5
    y = rng.normal(size=(groups, 1)) + rng.normal(size=(groups, size))
    fit = mb.lmer("y ~ 1 + (1 | g)", pd.DataFrame({"y": y.ravel(), "g": np.arange(y.size) // size}))
    row = mb.variance_intervals(fit, replicates=0).loc["icc(g)"]
    f = stats.f_oneway(*y).statistic / stats.f.ppf([0.975, 0.025], groups - 1, y.size - groups)
    assert row["method"].startswith("delta")
    assert [row["lower"], row["upper"]] == pytest.approx((f - 1) / (f + size - 1), abs=2e-3)


def test_an_unconverged_fit_gets_something_to_try(trial):
    fit = mb.lmer("pain ~ week + (week | patient) + (1 | site)", trial)
    assert '"pain ~ week + (1 | patient) + (1 | site)"' in writeup.no_convergence(fit)
    stuck = mb.glmer("arm ~ week + (1 | patient)", trial)
    assert "never varies within a group of patient" in writeup.no_convergence(stuck)


@pytest.mark.parametrize(
    ("terms", "words"),
    [("interaction(arm, site)", "gives its coefficients"), ("arm * site", "where site = b")],
)
def test_an_empty_cell_leaves_the_findings_something_to_say(trial, terms, words):
    fit = mb.glm(f"income ~ {terms}", trial.query("arm != 'drug' or site != 'c'"))
    assert words in str(writeup.findings(fit, mb.effect_sizes(fit), mb.anova(fit, type=2)))
    assert mb.diagnose(fit)["influence"].verdict != "not applicable"


def test_a_curve_is_described_stretch_by_stretch(trial):
    effects = mb.effect_sizes(mb.glm("pain ~ poly(week, 2)", trial))
    curve = np.polyfit(trial["week"], trial["pain"], 2)
    ends = effects[["second", "first"]].astype(float).to_numpy()
    assert effects["estimate"].tolist() == pytest.approx(np.diff(np.polyval(curve, ends)).ravel())


def test_an_inverse_link_does_not_reverse_the_finding(trial):
    fit = mb.glm("pain ~ arm", trial, "gamma", "inverse")
    assert trial.groupby("arm")["pain"].mean().idxmax() == "placebo"
    said = str(writeup.findings(fit, mb.effect_sizes(fit), mb.anova(fit, type=2)))
    assert "higher for placebo" in said


@pytest.mark.parametrize("formula", ["pain ~ 0 + site", "pain ~ site:week"])
def test_a_term_without_its_margins_is_not_read_as_a_difference(trial, formula):
    fit = mb.glm(formula, trial)
    said = str(writeup.findings(fit, mb.effect_sizes(fit), mb.anova(fit, type=2)))
    assert "varies" not in said and "depends on" not in said
    assert "site = b" in said


def test_a_separated_level_is_left_out_of_the_other_means(trial):
    data = trial.assign(cured=trial["cured"].where(trial["site"] != "c", "yes"))
    means = [
        mb.adjusted_means(mb.glm("cured ~ arm + site", rows, "binomial"))[0]["estimate"][:2]
        for rows in (data, data[data["site"] != "c"])
    ]
    assert means[0].tolist() == pytest.approx(means[1].tolist())


def test_a_binary_icc_takes_its_interval_from_the_sd_s(trial):
    table = mb.variance_intervals(mb.glmer("cured ~ arm + (1 | patient)", trial))
    sd, icc = table[["estimate", "lower", "upper"]].to_numpy()
    assert icc == pytest.approx(sd**2 / (sd**2 + np.pi**2 / 3))


def test_resampling_groups_repairs_the_interval_that_a_missing_slope_narrows(trial):
    narrow, right = (mb.lmer(f"pain ~ week + ({z} | patient)", trial) for z in ("1", "week"))
    ends = mb.cluster_intervals(narrow, replicates=200).loc["week"]
    assert ends["upper"] - ends["lower"] == pytest.approx(3.92 * right.bse["week"], rel=0.2)
    assert mb.cluster_intervals(mb.lmer("pain ~ week + (1 | site)", trial)) is None


def test_without_a_bootstrap_nested_groups_get_the_jackknife(trial):
    data = trial.assign(ward=trial["patient"] // 2).iloc[3:]
    data["pain"] += data["ward"] % 5 * 3
    fit = mb.lmer("pain ~ week + (1 | ward/patient)", data)
    X, y = np.c_[np.ones(len(data)), data["week"]], data["pain"].to_numpy()
    V = fit.sigma**2 * np.eye(len(X))
    for name, covariance in fit.cov_re.items():
        ids = data["ward" if name == "ward" else "patient"].to_numpy()
        V += covariance.iloc[0, 0] * (ids[:, None] == ids)
    slopes = []
    for kept in data["ward"].to_numpy() != np.arange(20)[:, None]:
        weighted = np.linalg.solve(V[np.ix_(kept, kept)], X[kept]).T
        slopes.append(np.linalg.solve(weighted @ X[kept], weighted @ y[kept])[1])
    row = mb.cluster_intervals(fit, replicates=0).loc["week"]
    margin = stats.t.ppf(0.975, 19) * np.sqrt(19 * np.var(slopes))
    assert (row["method"], row["upper"] - row["estimate"]) == ("jackknife", pytest.approx(margin))


def test_random_terms_match_lme4_s_ratios():
    fit = mb.lmer("Reaction ~ Days + (Days | Subject)", mb.load("sleepstudy"))
    ratios = mb.random_term_tests(fit).set_index("term")["statistic"]
    assert ratios.to_dict() == pytest.approx(
        {"Intercept and Days": 148.354, "Days": 42.139}, abs=2e-3
    )


def test_an_omitted_slope_becomes_a_caution(trial):
    fit = mb.lmer("pain ~ arm * week + income + (1 | patient)", trial)
    said = " ".join(map(str, writeup.cautions(fit, mb.diagnose(fit), mb.omitted_slopes(fit))))
    assert "(week | patient)" in said
    assert "income |" not in said


def test_a_large_model_gets_cheaper_methods_and_says_which(trial, monkeypatch):
    fit = mb.lmer("pain ~ arm * week + (1 | patient)", trial)
    monkeypatch.setattr(affordable, "effort", lambda fit: 1e8)
    monkeypatch.setattr(random_terms, "effort", lambda fit: 1e8)
    note = str(writeup.interval_note(mb.variance_intervals(fit)))
    assert "Wald" in note and "delta method" in note
    tests = mb.random_term_tests(fit)
    assert tests.attrs["rows"] < fit.nobs
    assert "random sample" in str(writeup.support(fit, tests, mb.omitted_slopes(fit), 0.95))


def test_the_r_call_keeps_the_reference_the_event_and_awkward_names(trial):
    data = trial.rename(columns={"week": "in"})
    formula = "cured ~ C(arm, Treatment('placebo')) + center(in) + (1 | patient)"
    assert writeup.r_call(mb.glmer(formula, data, event="no", nagq=9)).splitlines() == [
        "library(lme4)",
        'data$arm <- factor(data$arm, levels = c("placebo", "drug"))',
        "fit <- glmer(",
        '  I(cured == "no") ~ arm + scale(`in`, scale = FALSE) + (1 | patient),',
        '  data = data, family = binomial("logit"), nAGQ = 9',
        ")",
    ]


def test_the_equation_numbers_coefficients_as_the_table_does(trial):
    fit = mb.glmer("visits ~ site + week + offset(log(income)) + (1 | patient)", trial, "poisson")
    tex = str(writeup.equation(fit))
    for piece in ("Poisson", r"\boldsymbol{\beta}_{1:2}", r"\beta_{3}\, {week}", "log(income)"):
        assert piece in tex
