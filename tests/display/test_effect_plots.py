import numpy as np
import pandas as pd
import pytest
from scipy import special

import mixedbook as mb
from mixedbook import plots
from mixedbook.display import style

ODD = "a|b *x* <i> $x$"


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({ODD: rng.normal(size=300), "arm": ["_a", "b", "$c$"] * 100})
    table = table.assign(z=rng.uniform(1, 5, 300), flag=rng.integers(0, 2, 300))
    return table.assign(y=rng.normal(table[ODD]), event=rng.random(300) < 0.4)


def interval(axes, position=0):
    return axes.collections[0].get_segments()[position]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("I(z - 3) + flag", ["z (per unit)", "flag (1 vs 0)"]),
        ("I(2 * z)", ["I(2 * z)"]),
        ("z + I(z^2)", ["z", "I(z^2)"]),
        ("I(1 - flag)", ["flag (0 vs 1)"]),
        ("relevel(arm, ref='b')", ["arm (_a vs b)", "arm ($c$ vs b)"]),
        ("z * flag", ["z (per unit, flag at baseline)", "flag (1 vs 0, z at baseline)", "z:flag"]),
    ],
)
def test_labels_say_what_a_coefficient_compares(table, terms, expected):
    assert plots.coefficient_labels(mb.glm(f"y ~ {terms}", table))["label"].tolist() == expected


@pytest.mark.parametrize("terms", ["C(arm, sum)", "0 + arm", "0 + flag + z:flag + I(1 - flag)"])
def test_other_codings_are_not_called_contrasts(table, terms):
    assert set(plots.coefficient_labels(mb.glm(f"y ~ {terms}", table))["kind"]) == {"other"}


def test_forest_draws_the_odds_ratio_of_a_two_by_two_table():
    cells = pd.DataFrame({"x": [0, 1], "yes": [10, 20], "no": [30, 15]})
    axes = plots.forest(mb.glm("cbind(yes, no) ~ x", cells, "binomial")).axes[0]
    margin = special.ndtri(0.975) * np.sqrt(1 / 10 + 1 / 20 + 1 / 30 + 1 / 15)
    assert interval(axes)[:, 0] == pytest.approx(4 * np.exp([-margin, margin]))
    assert axes.get_xscale() == "log"


def test_forest_of_many_coefficients_fits_a_page_and_says_so(table):
    figure = plots.forest(mb.glm("y ~ factor(g)", table.assign(g=np.arange(300) % 60)))
    assert figure.get_figheight() < 8
    assert "of 59)" in figure.axes[0].get_xlabel()


def test_forest_refuses_fits_on_different_scales(table):
    fits = {link: mb.glm("event ~ z", table, "binomial", link) for link in ("logit", "probit")}
    with pytest.raises(mb.InputError, match="different links"):
        plots.forest(fits)


def test_an_interaction_gets_a_line_for_each_level(table):
    figure = plots.effects(mb.glm(f"y ~ `{ODD}` * arm", table), ODD)
    (axes,) = figure.axes
    names = [text.get_text() for text in axes.get_legend().get_texts()]
    assert sorted(names) == ["$c$", "_a", "b"]
    for name, line in zip(names, axes.lines, strict=True):
        own = table[table["arm"] == name]
        x, y = line.get_data()
        assert y == pytest.approx(np.polyval(np.polyfit(own[ODD], own["y"], 1), x))
    assert "a|b *x* &lt;i&gt; $x$" in style.svg(figure)


def test_effects_of_counts_are_rates():
    cells = pd.DataFrame({"arm": list("aabb"), "k": [3, 5, 9, 1], "time": [10, 30, 20, 5]})
    axes = plots.effects(mb.glm("k ~ arm + offset(log(time))", cells, "poisson")).axes[0]
    assert axes.lines[0].get_ydata() == pytest.approx([8 / 40, 10 / 25])
    assert axes.get_ylabel() == "k / time"


def test_a_level_without_events_does_not_flatten_other_curves(table):
    sparse = table.assign(event=table["event"] & (table["arm"] != "b"))
    with pytest.warns(mb.ModelWarning):
        fit = mb.glm("event ~ z + arm", sparse, "binomial")
    assert plots.effects(fit, "z").axes[0].lines[0].get_ydata().min() > 0.2


def test_an_unknown_column_gets_the_nearest_name(table):
    with pytest.raises(mb.InputError, match="flag"):
        plots.effects(mb.glm("y ~ flag", table), "flog")


def test_observed_intervals_match_r():
    """prop.test(3, 10, correct = FALSE) and poisson.test(7, 20)."""
    cells = pd.DataFrame({"arm": ["a", "b"], "yes": [3, 5], "k": [7, 2], "time": [20, 9]})
    proportions = plots.observed("cbind(yes, 10 - yes) ~ arm", cells, "binomial").axes[0]
    assert interval(proportions)[:, 1] == pytest.approx([0.10779127, 0.60322185])
    rates = plots.observed("k ~ arm + offset(log(time))", cells, "poisson").axes[0]
    assert interval(rates)[:, 1] == pytest.approx([0.14071815, 0.72113377])
