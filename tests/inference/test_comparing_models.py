import numpy as np
import pandas as pd
import pytest
from inference_cases import data, fitted
from scipy import stats

import mixedbook as mb

SLEEP = data("sleepstudy")


def sleep(right, table=SLEEP, **options):
    return (mb.lmer if "|" in right else mb.glm)(f"Reaction ~ {right}", table, **options)


def last_row(*fits):
    return mb.compare(*fits).iloc[-1]


def test_reml_fits_are_refitted_and_say_so():
    row = last_row(sleep("1 + (1 | Subject)"), sleep("Days + (1 | Subject)"))
    assert row["statistic"] == pytest.approx(116.46, abs=0.005)
    assert (row["reference"], row["method"]) == ("χ²(1)", "ML, refitted from REML")


def test_a_variance_at_zero_gets_a_mixture_in_either_order():
    row = last_row(sleep("Days + (Days | Subject)"), sleep("Days + (1 | Subject)"))
    assert row["p_value"] == pytest.approx(stats.chi2.sf(42.1393, [1, 2]).mean(), rel=1e-3)
    assert row["reference"] == "50:50 mixture of χ²(1) and χ²(2)"


@pytest.mark.parametrize(
    ("small", "large", "reference"),
    [
        ("Days + (Days || Subject)", "Days + (Days | Subject)", "χ²(1)"),
        ("I(Days + 2000) + (1 | Subject)", "poly(Days, 2) + (1 | Subject)", "χ²(1)"),
        ("Days + (1 | Subject)", "factor(Days) + (1 | Subject)", "χ²(8)"),
        ("offset(10 * Days) + (1 | Subject)", "Days + (1 | Subject)", "χ²(1)"),
        ("offset(Days^2) + (1 | Subject)", "Days + (1 | Subject)", "not nested"),
        ("Days + (Days | Subject)", "Days + (I(Days + 2000) | Subject)", "the same model"),
        ("Days + (Days || Subject)", "Days + I(Days^2) + (I(Days - 4) || Subject)", "not nested"),
        ("sqrt(Days) + (1 | Subject)", "poly(Days, 2) + (1 | Subject)", "not nested"),
        ("Days + (1 | Subject)", "Days + factor(Subject)", "not nested"),
        ("1 + (1 | Days)", "1 + (Days | Subject)", "not nested"),
        ("Days", "Days + (1 | Subject)", "50:50 mixture of χ²(0) and χ²(1)"),
        ("Days", "Days + (Days || Subject)", "50:50 mixture of χ²(1) and χ²(2), conservative"),
        ("1", "Days", "F(1, 178)"),
    ],
)
def test_nesting_is_judged_from_the_matrices(small, large, reference):
    row = last_row(sleep(small), sleep(large))
    assert row["reference"] == reference
    assert np.isnan(row["p_value"]) == (reference in {"not nested", "the same model"})
    assert np.isfinite(row["aic"])


def test_compound_symmetry_lies_inside_an_unstructured_covariance():
    large = fitted("machines")
    assert (
        last_row(large.refit("score ~ Machine + (1 | Worker/Machine)"), large).reference == "χ²(4)"
    )


def test_a_row_is_tested_against_the_nearest_model_that_it_contains():
    offset = "deaths ~ uvb + offset(log(expected))"
    poisson, spread = (mb.glm(offset, data("Mmmec"), f) for f in ("poisson", "negative_binomial"))
    mixed = mb.glmer(f"{offset} + (1 | region)", data("Mmmec"), "poisson")
    table = mb.compare(poisson, spread, mixed, names=["P", "NB", "mixed"])
    mixture = "50:50 mixture of χ²(0) and χ²(1)"
    assert table["reference"].tolist() == ["", mixture, f"{mixture}, against P"]


def test_other_links_are_not_nested():
    probit = fitted("births_probit")
    assert last_row(probit.refit("low ~ lwt", link="logit"), probit).reference == "not nested"


@pytest.mark.parametrize("nagq", ["auto", 1])
def test_an_idle_site_adds_nothing_whatever_the_approximation(nagq):
    trial = data("crossover").assign(site=lambda d: d["subject"] % 4)
    formula = "abnormal ~ active * period + (1 | subject)"
    row = last_row(mb.glmer(formula, trial), mb.glmer(f"{formula} + (1 | site)", trial, nagq=nagq))
    assert (row["statistic"], row["p_value"]) == (0, 1)
    assert row["llf"] == pytest.approx(-67.5402, abs=1e-3)


def test_quadrature_gives_way_where_the_other_model_cannot_have_it():
    answers = data("verbagg")
    small = mb.glmer("y ~ 1 + (1 | item)", answers)
    table = mb.compare(small, mb.glmer("y ~ 1 + (1 | item) + (1 | id)", answers))
    assert small.nagq > 1
    assert table["llf"].iloc[0] == pytest.approx(small.refit(nagq=1).llf, abs=1e-8)
    assert table["method"].iloc[0] == "ML, Laplace, refitted"


def test_shuffled_rows_are_the_same_rows():
    large = sleep("Days + (1 | Subject)", SLEEP.sample(frac=1, random_state=0))
    assert last_row(sleep("1 + (1 | Subject)"), large).statistic == pytest.approx(116.46, abs=0.005)


def test_fits_to_different_data_are_refused_with_the_cause():
    gaps = SLEEP.assign(z=SLEEP["Days"].mask(SLEEP.index == 3), slow=SLEEP["Reaction"] > 300)
    counts = pd.DataFrame({"y": [1, 4, 2, 7, 3]})
    for fits, cause in [
        ((sleep("1"), sleep("z", gaps)), r"different rows \(180 and 179; missing z"),
        ((sleep("1"), mb.glm("log(Reaction) ~ Days", SLEEP)), "different responses"),
        ((sleep("1"), sleep("Days", weights=1 + SLEEP["Days"])), "different weights"),
        (
            [mb.glm("slow ~ 1", gaps, "binomial", event=e) for e in (True, False)],
            "different events",
        ),
        ([mb.glm("y ~ 1", counts, f) for f in ("poisson", "gaussian")], "density"),
        ([mb.glm("y ~ 1", counts, f) for f in ("poisson", "quasipoisson")], "no likelihood"),
        ((sleep("1"),), "two or more"),
        ((sleep("1"), "Reaction ~ Days"), "Expected a fit"),
    ]:
        with pytest.raises(mb.InputError, match=cause):
            mb.compare(*fits)


def test_an_unconverged_fit_is_refused_and_marked():
    table = pd.DataFrame({"g": np.arange(40) // 4, "y": np.arange(40) // 4 % 3 * 1.0})
    with pytest.warns(mb.ModelWarning, match="did not converge"):
        fit = mb.lmer("y ~ 1 + (1 | g)", table)
    for infer in (mb.icc, mb.r2, mb.anova, mb.profile, lambda f: mb.compare(f, f)):
        with pytest.raises(mb.InputError, match="did not converge"):
            infer(fit)
    assert mb.model_table(fit).table["Model 1"]["Fit", "converged"] == "no"


def test_models_stand_side_by_side_and_names_stay_text():
    shown = mb.model_table(sleep("Days"), fitted("sleep"), names=["<b>OLS", "M2"])
    assert shown.table.loc["Fixed", "Days"].tolist() == ["10.47 (1.24)", "10.47 (1.55)"]
    assert shown.table.loc["Variation", "sd(Days | Subject)"].tolist() == ["", "5.922"]
    assert "compare()" in shown.notes[-1]
    assert "<b>OLS" in repr(shown)
    assert "<b>OLS" not in shown._repr_html_()


def test_small_groups_keep_their_quadrature_when_a_crossed_factor_is_added():
    trial = data("crossover").assign(site=lambda d: d["subject"] % 4, room=np.arange(134) * 7 % 5)
    formula = "abnormal ~ active * period + (1 | subject) + (1 | site)"
    table = mb.compare(mb.glmer(formula, trial), mb.glmer(f"{formula} + (1 | room)", trial))
    assert table["llf"].to_numpy() == pytest.approx(-67.5402, abs=1e-3)
