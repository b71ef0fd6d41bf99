import numpy as np
import pandas as pd
import pytest
from inference_cases import data, fitted
from pytest import approx
from scipy import integrate, special, stats

import mixedbook as mb
from mixedbook.inference.multiplicity import range_quantile, range_tail

pytestmark = pytest.mark.filterwarnings("ignore::mixedbook.errors.ModelWarning")

SEPARATED = pd.DataFrame(
    {"g": list("aabbcc") * 5, "y": [0, 1, 0, 0, 1, 1] * 3 + [1, 1, 0, 1, 1, 1] * 2}
)


@pytest.mark.parametrize("kind", [2, 3])
@pytest.mark.parametrize("coding", ["sum", "helmert", "poly"])
def test_tests_by_term_ignore_the_coding(coding, kind):
    fit = fitted("pups_by_sex")
    recoded = fit.refit(fit.formula.replace("Treatment", f'C(Treatment, "{coding}")'))
    one, other = (mb.anova(f, kind).drop(columns="note").to_numpy() for f in (fit, recoded))
    assert one == approx(other, 1e-4)


def test_type_two_ignores_the_origin_of_a_covariate():
    fit = fitted("chicks")
    shifted = fit.refit("weight ~ factor(Diet) * I(Time + 2000) + (Time | Chick)")
    assert mb.anova(shifted, 2)["statistic"].tolist() == approx(
        mb.anova(fit, 2)["statistic"].tolist(), 1e-4
    )


def test_an_aliased_term_is_not_tested_and_changes_no_other():
    table = mb.anova(fitted("sleep").refit("Reaction ~ Days + I(24 * Days) + (Days | Subject)"))
    assert table["df"].tolist() == [1, 0]
    assert table["statistic"].iloc[0] == approx((10.467 / 1.546) ** 2, 1e-3)


def test_with_an_empty_cell_type_three_tests_the_estimable_means():
    fit = fitted("oats")
    row = mb.anova(fit).loc["Variety"]
    pair = mb.marginal_means(fit, "Variety").pairs().iloc[0]
    assert (row["df"], row["note"]) == (1, "only 1 of 2 df can be estimated")
    assert row["statistic"] == approx(pair["statistic"] ** 2)


def test_group_level_terms_of_a_glmm_have_between_within_df():
    assert mb.anova(fitted("seizures"))["den_df"].tolist() == [59 - 3, np.inf, 59 - 3, np.inf]


def test_separation_leaves_a_likelihood_ratio_test_and_a_mean_at_its_limit():
    fit = mb.glm("y ~ g", SEPARATED, "binomial")
    counts = pd.crosstab(SEPARATED["g"], SEPARATED["y"])
    expected = stats.chi2_contingency(counts, lambda_="log-likelihood").pvalue
    assert mb.anova(fit).loc["g", "p_value"] == approx(expected)
    result = mb.marginal_means(fit, "g")
    assert result.means["estimate"].tolist() == approx([0.7, 0.2, 1])
    assert result.means["se"].isna().tolist() == [False, False, True]
    assert result.pairs()["estimate"].tolist() == approx([28 / 3, np.nan, np.nan], nan_ok=True)


def test_population_means_integrate_over_the_groups():
    fit = mb.glmer("abnormal ~ active * period + (1 | subject)", data("crossover"))
    result = mb.marginal_means(fit, "active", "period", effects="averaged")
    exact = integrate.quad(lambda u: special.expit(-4.981 + 4.915 * u) * stats.norm.pdf(u), -9, 9)
    assert result.means["estimate"].iloc[0] == approx(exact[0], abs=1e-4)
    # The model is saturated, so these are nearly sample proportions, with their errors.
    assert result.means["se"].iloc[0] == approx(np.sqrt(0.176 * 0.824 / 34), 0.03)
    difference = result.pairs(reference=0, differences=True)["estimate"].iloc[0]
    assert difference == approx(result.means["estimate"].diff().iloc[1])


def test_many_factors_need_no_full_grid():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({f"f{k}": rng.choice(list("abcd"), 300) for k in range(20)})
    fit = mb.glm(f"y ~ {' + '.join(table)}", table.assign(y=rng.normal(size=300)))
    means = mb.marginal_means(fit, "f0", weights="proportional").means["estimate"]
    assert means.tolist() == approx([fit.predict(table.assign(f0=f)).mean() for f in "abcd"])


@pytest.mark.parametrize("means", [3, 200])
def test_the_studentised_range_is_scipys(means):
    q, df = np.array([0.5, 3, 6, 9]), np.array([1, 7.5, 40, 900])
    assert range_tail(q, means, df) == approx(stats.studentized_range.sf(q, means, df), abs=1e-7)
    df = np.geomspace(2, 500, 40)
    tails = stats.studentized_range.sf(range_quantile(0.05, means, df)[::13], means, df[::13])
    assert tails == approx(0.05, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"of": "treatment"}, "Did you mean 'Treatment'"),
        ({"of": "Litter"}, "only identifies groups"),
        ({"of": "sex", "by": "sex"}, "twice"),
        ({"of": "sex", "at": {"Treatment": "Hihg"}}, "Did you mean 'High'"),
        ({"of": "sex", "weights": "proportion"}, "Did you mean 'proportional'"),
        ({"of": "sex", "level": 95}, "between 0 and 1"),
    ],
)
def test_bad_requests_for_means_name_the_cause(options, message):
    with pytest.raises(mb.InputError, match=message):
        mb.marginal_means(fitted("pups"), **options)


def test_means_of_a_transformed_response_say_so_and_can_be_geometric():
    chicks = mb.load_dataset("ChickWeight")
    fit = mb.glm("log(weight) ~ factor(Diet)", chicks)
    logs, original = (mb.marginal_means(fit, "Diet", scale=s) for s in ("response", "original"))
    assert "not back-transformed" in logs.notes[-1] and "transformed scale" in logs.measure
    expected = chicks.groupby("Diet")["weight"].agg(stats.gmean).to_numpy()
    assert original.means["estimate"].to_numpy() == approx(expected)
    assert original.pairs().loc["1 / 2", "estimate"] == approx(expected[0] / expected[1])
    assert repr(original).startswith("Geometric marginal means of weight")
    with pytest.raises(mb.InputError, match="undoes log"):
        mb.marginal_means(fit.refit("sqrt(.) ~ ."), "Diet", scale="original")


@pytest.mark.filterwarnings("error")
def test_means_over_numbers_dates_and_combined_factors():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"y": rng.normal(size=80), "x": rng.random(80), "k": [0.0, 1, 2, 7] * 20})
    table["f"], table["day"] = np.repeat(["a", "b"], 40), pd.date_range("2024-01-01", periods=80)
    means = mb.marginal_means(mb.glm("y ~ interaction(f, k)", table), "f").means
    assert means["estimate"].tolist() == approx(table.groupby("f")["y"].mean().tolist())
    fit = mb.glm("y ~ k + I(x > 0.5)", table)
    assert mb.marginal_means(fit, "k").pairs(reference=0).index[0] == "1 - 0"
    equal = mb.marginal_means(fit, "x", at={"x": [1 / 7, 1 / 3]}).pairs().loc["0.1429 - 0.3333"]
    assert equal["estimate"] == 0 and np.isnan(equal["p_value"])
    fit = mb.glm("y ~ day", table)
    means = mb.marginal_means(fit, "day", at={"day": "2024-01-03"}).means
    assert means["estimate"].item() == approx(fit.fittedvalues[2])
