import numpy as np
import pandas as pd
import pytest

import mixedbook as mb
from mixedbook import plots
from mixedbook.display import style

AWKWARD = "a|b *x* <script> $x$ 体重"


@pytest.fixture(scope="module")
def sleep():
    return mb.load_dataset("sleepstudy")


@pytest.fixture(scope="module")
def slopes(sleep):
    return mb.lmer("Reaction ~ Days + (Days | Subject)", sleep)


@pytest.fixture(scope="module")
def many():
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(5000), 4)
    x = rng.normal(size=len(g))
    table = pd.DataFrame({"g": g, "x": x, "y": rng.normal(size=5000)[g] + rng.normal(size=len(g))})
    return mb.lmer("y ~ x + (1 | g)", table)


def labelled(figure, label):
    return next(line for line in figure.axes[0].lines if line.get_label() == label).get_xydata()


def by_first_column(points):
    return points[np.argsort(points[:, 0])]


def test_shrinkage_starts_from_each_groups_least_squares_line(sleep, slopes):
    lines = [np.polyfit(g["Days"], g["Reaction"], 1)[::-1] for _, g in sleep.groupby("Subject")]
    drawn = labelled(plots.shrinkage(slopes), "Own rows alone")
    assert by_first_column(drawn) == pytest.approx(by_first_column(np.array(lines)))


def test_shrinkage_of_counts_starts_from_observed_over_expected_and_owns_up_to_zeros():
    table = mb.load_dataset("Mmmec")
    table.loc[table["nation"] == "Ireland", "deaths"] = 0
    fit = mb.glmer("deaths ~ offset(log(expected)) + (1 | nation)", table, "poisson")
    totals = table.groupby("nation")[["deaths", "expected"]].sum().drop("Ireland")
    own = np.log(totals["deaths"] / totals["expected"]) - fit.params["Intercept"]
    figure = plots.shrinkage(fit)
    assert np.sort(labelled(figure, "Own rows alone")[:, 0]) == pytest.approx(np.sort(own))
    assert "1 group with no finite estimate" in figure.get_supxlabel()


def test_an_outer_groups_own_estimate_includes_its_inner_groups():
    table = mb.load_dataset("Mmmec")
    fit = mb.lmer("uvb ~ (1 | nation/region)", table)
    own = table.groupby("nation")["uvb"].mean() - fit.params["Intercept"]
    drawn = labelled(plots.shrinkage(fit, "nation"), "Own rows alone")
    assert np.sort(drawn[:, 0]) == pytest.approx(np.sort(own))


def test_caterpillar_names_each_interval_with_its_own_group(slopes):
    axes = plots.caterpillar(slopes).axes[1]
    names = [int(label.get_text()) for label in axes.get_yticklabels()]
    effects = slopes.random_effects["Subject"].loc[names]
    ends = np.array(axes.collections[0].get_segments())[:, :, 0]
    assert ends.mean(axis=1) == pytest.approx(effects["Days"].to_numpy())
    assert np.ptp(ends, axis=1) == pytest.approx(2 * 1.959964 * effects["Days sd"].to_numpy())


def test_trellis_ticks_read_off_the_data():
    table = pd.DataFrame({"x": [0, 8, 0, 8], "y": [0.0, 8, 8, 0], "g": list("aabb")})
    axes = plots.trellis(table, "x", "y", "g").axes[0]
    across = {t.get_position()[0].round(9): t.get_text() for t in axes.get_xticklabels()}
    up = {t.get_position()[1].round(9): t.get_text() for t in axes.get_yticklabels()}
    points = axes.lines[0].get_xydata().round(9)
    read = sorted(("ab"[int(x)], across[x], up[y]) for x, y in points)
    assert read == [("a", "0", "0"), ("a", "8", "8"), ("b", "0", "8"), ("b", "8", "0")]


def test_trellis_matches_fitted_values_to_rows_by_label(sleep, slopes):
    def drawn(table):
        figure = plots.trellis(table, "Days", "Reaction", "Subject", {"M2": slopes})
        return np.array(figure.axes[0].collections[-1].get_segments())

    assert drawn(sleep.sample(frac=1, random_state=0)) == pytest.approx(drawn(sleep))


@pytest.mark.parametrize("plot", [plots.trellis, plots.caterpillar, plots.shrinkage])
def test_thousands_of_groups_are_thinned_and_the_plot_says_so(plot, many):
    image = style.svg(plot(many))
    assert "of 5,000)" in image
    assert len(image) < 150_000


@pytest.mark.parametrize("plot", [plots.trellis, plots.caterpillar, plots.shrinkage])
def test_names_stay_text(plot, sleep):
    table = sleep.rename(columns={"Subject": AWKWARD})
    image = style.svg(plot(mb.lmer(f"Reaction ~ Days + (Days | `{AWKWARD}`)", table)))
    assert "&lt;script&gt; $x$ 体重" in image


@pytest.mark.parametrize("plot", [plots.trellis, plots.caterpillar, plots.shrinkage])
def test_a_fit_without_that_group_is_refused(plot, sleep, slopes):
    with pytest.raises(mb.InputError, match="Did you mean 'Subject'"):
        plot(slopes, group="subjects")
    with pytest.raises(mb.InputError, match="no random term"):
        plot(mb.glm("Reaction ~ Days", sleep))
