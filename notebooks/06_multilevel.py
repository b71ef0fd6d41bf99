# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Multilevel models
#
# When groups lie within larger groups, at which level does the variation arise, and what
# goes wrong if a level is left out? This chapter gives each level a random effect, divides
# the variance between them, and then removes them one at a time.

# %%
import numpy as np
import pandas as pd

import mixedbook as mb
from mixedbook import book, lessons, plots

# %% tags=["parameters"]
data: book.Data = "egsingle"  # A table of rows in groups that lie in larger groups
response = "math"  # The column of measurements
predictor = "year"  # A column of numbers that varies within groups
outer = "schoolid"  # The column that names the larger groups
inner = "childid"  # The column that names the groups within them
replicates = 400  # Refits in each bootstrap [10, 1000000]
seed = 1  # Seed of the bootstraps and the random treatments [0, inf)

# %% [markdown]
# ## The data

# %% tags=["prose"]
columns = [response, predictor, outer, inner]
if data == "egsingle" and columns == ["math", "year", "schoolid", "childid"]:
    school, schools, child, children = "school", "schools", "child", "children"
    outcome, per_step = "the mathematics score", " a year"
    book.prose(
        """
        How much of the difference between children's test scores lies between their
        schools? In `egsingle`, children at primary schools in the United States took a
        mathematics test once a year. Tests are nested in children, and children in
        schools.
        """
    )
else:
    school, schools, child, children = "cluster", "clusters", "group", "groups"
    outcome, per_step = response, f" per unit of {predictor}"
    book.prose(
        "The rows are nested in *groups*, named by `{{inner}}`, and the groups in"
        " *clusters*, named by `{{outer}}`. How much of the variation in {{response}}"
        " lies between the clusters?"
    )
book.prose(
    """
    So there are two kinds of likeness. Rows of one {{child}} tend to resemble each other,
    and so, more weakly, may rows of different {{children}} in one {{school}}. A *multilevel* or
    *hierarchical* model is a mixed model with a random effect for each.
    """
)

# %%
table = mb.load(data)
rows = lessons.complete_rows(table, response, predictor, outer, inner)
y, x, top, low = map(mb.quote_name, [response, predictor, outer, inner])
n_ij = rows.groupby([outer, inner]).size()  # rows in each inner group
members = n_ij.groupby(outer).size()  # inner groups in each outer one

# %% tags=["prose"]
if len(members) < 3:
    raise mb.InputError(
        f"{outer!r} has only two values. A level needs at least three; with two, make it"
        " a fixed effect."
    )
reused = rows[inner].nunique() < len(n_ij)
book.prose(
    """
    The {{n:,}} rows come from {{n_inner:,}} {{children}} in {{n_outer:,}} {{schools}}.
    {{dropped}} A {{school}} has {{per_outer}} {{children}}, and a {{child}} has
    {{per_inner}} rows. @fig-data shows all three levels: the differences between panels, between
    the lines in a panel, and along each line.
    """,
    n=len(rows),
    n_inner=len(n_ij),
    n_outer=len(members),
    per_outer=lessons.span(members),
    per_inner=lessons.span(n_ij),
    dropped=lessons.left_out(table, rows),
)
book.figure(
    "data",
    plots.trellis(rows, predictor, response, outer, join=inner, most=12),
    "A panel for a {{school}}, and a line for a {{child}}.{{sampled}}",
    alt="A grid of panels of {{response}} against {{predictor}}, with the rows of each"
    " {{child}} joined.",
    sampled=" Those shown are spread evenly over the ranking by mean response."
    if len(members) > 12
    else "",
)

# %% [markdown]
# ## A model with three levels

# %% tags=["prose"]
book.prose(
    "Row $k$ of {{child}} $j$ in {{school}} $i$ departs from the common line in three"
    " independent steps, each with a variance of its own:"
)
book.equation(
    "model",
    r"""\begin{aligned}
    y_{ijk} &= \beta_0 + \beta_1 x_{ijk} + u_i + u_{ij} + \varepsilon_{ijk}, \\
    u_i &\sim N(0, \nu^2), \qquad u_{ij} \sim N(0, \tau^2), \qquad
    \varepsilon_{ijk} \sim N(0, \sigma^2).
    \end{aligned}""",
)
book.prose(
    r"""
    The same model can be written level by level, which is where the word *hierarchical*
    comes from. A {{school}}'s intercept is drawn about $\beta_0$ with variance $\nu^2$, a
    {{child}}'s about that of its {{school}} with variance $\tau^2$, and a row about the
    {{child}}'s line with variance $\sigma^2$.
    """
)

# %%
fit = mb.lmer(f"{y} ~ {x} + (1 | {top}/{low})", rows)
slope = fit.coefficients.iloc[1]

# %% tags=["prose"]
book.prose(
    """
    The formula is `{{fit.formula}}`. The slash stands for two terms, one for the {{school}}
    and one for each combination of {{school}} and {{child}}. {{labels}}
    """,
    labels=book.text(
        "That matters here, because some labels in `{{inner}}` occur in more than one"
        " {{school}}, and the slash takes them for different {{children}}. If they are the"
        " same, the factors are *crossed*, and need a separate term each."
        if reused
        else "It would be right even if the labels in `{{inner}}` started again from 1 in"
        " every {{school}}. Two separate terms would then treat {{child}} 1 of every"
        " {{school}} as the same {{child}}."
    ),
)
book.table(
    "fixed",
    fit.coefficients[["estimate", "se", "df", "lower", "upper"]],
    "Fixed effects, by REML, with 95% $t$ intervals on Satterthwaite's degrees of freedom.",
    formats={"df": ",.1f"},
)
book.prose(
    """
    The slope is {{slope.estimate}}{{per_step}} (@tbl-fixed). The degrees of freedom count,
    roughly, the independent units behind a coefficient. They are {{dfs[0]:,.0f}} for the
    intercept and {{dfs[1]:,.0f}} for the slope; compare them with the {{n_outer:,}}
    {{schools}} and the {{n:,}} rows.
    """,
    dfs=fit.coefficients["df"].to_numpy(),
    n_outer=len(members),
    n=len(rows),
)

# %% [markdown]
# ## Where the variance lies
#
# About the common line, a row has variance $\nu^2 + \tau^2 + \sigma^2$. The covariance of
# two rows is the variance of whatever they share. Dividing one by the other gives two
# *intraclass correlations* (ICCs):

# %%
book.equation(
    "icc",
    r"""\text{ICC}_\text{outer} = \frac{\nu^2}{\nu^2 + \tau^2 + \sigma^2}, \qquad
    \text{ICC}_\text{inner} = \frac{\nu^2 + \tau^2}{\nu^2 + \tau^2 + \sigma^2}.""",
)

# %% [markdown]
# A ratio of variances has no simple standard error, so the intervals come from a
# parametric bootstrap.

# %%
inner_factor, outer_factor = sorted(fit.ngroups, key=fit.ngroups.get, reverse=True)
nu2 = fit.cov_re[outer_factor].iloc[0, 0]
tau2 = fit.cov_re[inner_factor].iloc[0, 0]
sigma2 = fit.sigma**2
icc = np.array([nu2, nu2 + tau2]) / (nu2 + tau2 + sigma2)  # or mb.icc(fit)

boot = mb.bootstrap(fit, replicates, seed, progress=False)

# %% tags=["prose"]
levels, variances = [outer_factor, inner_factor], np.array([nu2, tau2, sigma2])
names = [f"sd(Intercept | {level})" for level in levels] + ["sd(Residual)"]
sd_ends = boot.conf_int().loc[names].to_numpy()
icc_ends = boot.conf_int().loc[[f"icc({level})" for level in levels]].to_numpy()
shares = variances / variances.sum()
decomposition = pd.DataFrame(
    {
        "variance": variances,
        "Share": shares,
        "SD (95% interval)": [
            f"{book.number(variance**0.5)} ({book.interval(ends)})"
            for variance, ends in zip(variances, sd_ends, strict=True)
        ],
        "ICC (95% interval)": [
            f"{value:.3f} ({book.interval(ends, '.3f')})"
            for value, ends in zip(icc, icc_ends, strict=True)
        ]
        + [None],
    },
    index=[
        book.text(r"Between {{schools}}, $\nu^2$"),
        book.text(r"Between {{children}}, $\tau^2$"),
        book.text(r"Between rows, $\sigma^2$"),
    ],
)
book.table(
    "variances",
    decomposition,
    "The variance at each level, within the level above.",
    formats={"Share": ".1%"},
    note="Percentile intervals from {{replicates:,}} replicates, seed {{seed}};"
    " {{boot.counts[failed]}} failed and {{boot.counts[singular]}} had a variance of zero.",
)
places = [f"between {schools}", f"between {children}", f"within {children}"]
book.prose(
    """
    The largest share of the variance, {{largest:.0%}}, lies {{place}} (@tbl-variances).
    Rows of different {{children}} in one {{school}} have correlation {{icc[0]:.3f}}. Rows
    of one {{child}} share the {{school}} too, and have correlation {{icc[1]:.3f}}.
    {{singular}}
    """,
    largest=shares.max(),
    place=places[shares.argmax()],
    singular="A variance is estimated as zero, so the fit is singular: at that level the"
    " groups differ no more than chance would make them, and all their effects are"
    " predicted as zero."
    if fit.singular
    else "",
)

# %% [markdown]
# ## Partial pooling at two levels

# %% tags=["prose"]
book.prose(
    r"""
    Take the fixed effects away from every row, and let $\bar r_{ij}$ be the mean of what
    is left in the $n_{ij}$ rows of a {{child}}. It measures $u_i + u_{ij}$ with error
    variance $\sigma^2 / n_{ij}$. Once the {{school}}'s effect is predicted, the
    {{child}} keeps a share $w_{ij}$ of the rest. As in @sleepstudy:eq-shrinkage, the share
    is signal over signal plus noise, $\tau^2 / (\tau^2 + \sigma^2 / n_{ij})$:
    """
)
book.equation(
    "inner",
    r"""\tilde u_{ij} = w_{ij} (\bar r_{ij} - \tilde u_i), \qquad
    w_{ij} = \frac{n_{ij}}{n_{ij} + \sigma^2 / \tau^2}.""",
)
book.prose(
    r"""
    It is tempting to do the same one level up, and give the mean of a {{school}}'s $n_i$
    rows the weight $n_i / (n_i + \sigma^2 / \nu^2)$. But that *two-level rule* counts the
    rows as independent measurements of $u_i$, and they are not: more rows from one
    {{child}} never average away its $u_{ij}$. What the {{school}} has is one measurement
    from each {{child}}, $\bar r_{ij}$, with precision
    $a_{ij} = 1 / (\tau^2 + \sigma^2 / n_{ij})$. Their weighted mean has precision
    $A_i = \sum_j a_{ij}$, so its noise is $1 / A_i$ against a signal of $\nu^2$:
    """
)
book.equation(
    "outer",
    r"""\tilde u_i = w_i \frac{\sum_j a_{ij} \bar r_{ij}}{A_i}, \qquad
    w_i = \frac{\nu^2}{\nu^2 + 1 / A_i} = \frac{\nu^2 A_i}{1 + \nu^2 A_i}.""",
)

# %% [markdown]
# We can compute both rules by hand, and hold them against the effects that `lmer` found.

# %%
r = rows[response] - fit.predict(effects="zero")
r_ij = r.groupby([rows[outer], rows[inner]]).mean()
a_ij = 1 / (tau2 + sigma2 / n_ij)
A_i, n_i = a_ij.groupby(outer).sum(), n_ij.groupby(outer).sum()

w_ij = tau2 * a_ij
w_i = nu2 * A_i / (1 + nu2 * A_i)
w_two_level = nu2 * n_i / (nu2 * n_i + sigma2)
by_three_levels = w_i * (a_ij * r_ij).groupby(outer).sum() / A_i
by_two_levels = w_two_level * r.groupby(rows[outer]).mean()
fitted = fit.random_effects[outer_factor]["Intercept"]

# %% tags=["prose"]
rules = ["Two-level rule", "Three-level rule"]
effects = pd.concat([by_two_levels, by_three_levels], axis=1, keys=rules)
fitted = fitted.loc[list(n_i.index)].set_axis(effects.index)
misses = effects.sub(fitted, axis=0).abs().max()
smallest = A_i.idxmin()
if nu2 == 0:
    verdict = "Here $\\nu^2$ is zero, so both rules give every {{school}} no weight."
elif tau2 == 0:
    verdict = "Here $\\tau^2$ is zero, so the two rules are the same."
else:
    verdict = (
        "The two-level rule misses by up to {{miss}}, where the SD between {{schools}} is"
        " {{nu}}. It always trusts a {{school}} too much. The one with the least"
        " information, from {{few}}, gets a weight of {{wrong:.2f}} in place of"
        " {{right:.2f}}."
    )
book.prose(
    "@eq-outer gives the fitted effects {{closely}} (@fig-weights). " + verdict,
    closely="to within rounding error"
    if misses.iloc[1] < 1e-6 * fit.sigma
    else f"to within {book.number(misses.iloc[1])}",
    miss=misses.iloc[0],
    nu=nu2**0.5,
    few=book.count(members[smallest], child, children),
    wrong=w_two_level[smallest],
    right=w_i[smallest],
)
book.figure(
    "weights",
    plots.pooling_weights(
        members.rename(f"Number of {children}"),
        pd.concat([w_two_level, w_i], axis=1, keys=rules),
        effects,
        fitted,
    ),
    "A point for each {{school}}. Left, its weight under each rule. Right, how far the"
    " rule's prediction is from the fitted effect.",
    alt="Weights against size, and errors against fitted effects. The three-level rule's"
    " weights are {{ends}}.",
    ends=lessons.span(w_i, ".2f"),
)
book.prose(
    """
    @fig-shrinkage shows the pooling at both levels. The weights are {{lower}} for
    {{children}} and {{upper}} for {{schools}}. A ranking of the predictions needs
    their uncertainty (@fig-caterpillar): {{distinct}} of the {{n:,}} {{schools}} can be
    told from the average.
    """,
    lower=lessons.span(w_ij, ".2f"),
    upper=lessons.span(w_i, ".2f"),
    distinct=len(
        fit.random_effects[outer_factor].query("abs(Intercept) > 1.96 * `Intercept sd`")
    ),
    n=len(members),
)
book.figure(
    "shrinkage",
    plots.shrinkage(fit),
    "Each group's own mean residual (open) and its predicted effect (filled), with the"
    " smallest groups at the bottom. A {{child}} is measured from its {{school}}.",
    alt="Lines from own estimates to predictions, for {{children}} and for {{schools}}.",
)
book.figure(
    "caterpillar",
    plots.caterpillar(fit),
    "The predicted effects in rank order, with 1.96 conditional SDs on each side.",
    alt="Ranked intervals for the effects of {{children}} and of {{schools}}.",
)

# %% [markdown]
# ## Ignoring a level

# %% tags=["prose"]
book.prose(
    """
    What a missing level does to a standard error depends on the level at which the
    predictor varies. To see every case, we add two treatments that cannot have any
    effect: one given to a random half of the {{schools}}, and one to a random half of the
    {{children}} (seed {{seed}}).
    """
)

# %%
rng = np.random.default_rng(seed)
trial = pd.DataFrame({"y": rows[response], "x": rows[predictor]})
trial["outer"] = rows.groupby(outer).ngroup()
trial["inner"] = rows.groupby([outer, inner]).ngroup()
trial["by_outer"] = rng.permutation(len(members))[trial["outer"]] % 2
trial["by_inner"] = rng.permutation(len(n_ij))[trial["inner"]] % 2

fixed = "y ~ by_outer + by_inner + x"
models = {
    "both": mb.lmer(f"{fixed} + (1 | outer) + (1 | inner)", trial),
    "inner": mb.lmer(f"{fixed} + (1 | inner)", trial),
    "outer": mb.lmer(f"{fixed} + (1 | outer)", trial),
    "neither": mb.glm(fixed, trial),
}
errors = pd.DataFrame({name: model.bse for name, model in models.items()}).T
ratios = errors / errors.loc["both"]

# %% tags=["prose"]
errors, ratios = (
    t.reindex(columns=["by_outer", "by_inner", "x"]) for t in (errors, ratios)
)
shown = errors.map(book.number) + ratios.map(lambda ratio: f" ({ratio:.2f})")
kept = ["Both levels", f"Only {children}", f"Only {schools}", "Neither (least squares)"]
book.table(
    "ignoring",
    shown.set_axis(kept).rename_axis("Random effects"),
    "Standard errors, and in brackets their ratio to those of the three-level model.",
    headers={
        "by_outer": "Treatment by {{school}}",
        "by_inner": "Treatment by {{child}}",
        "x": "{{predictor}}",
    },
)


def judged(model, term):
    ratio = ratios.loc[model, term]
    if ratio < 0.9:
        return f"falls to {ratio:.2f} of its value"
    if ratio > 1.1:
        return f"grows to {ratio:.2f} times its value"
    return "changes by less than a tenth"


book.prose(
    """
    The variance of a level that is left out does not vanish: it passes to the
    neighbouring levels, and the standard errors follow it (@tbl-ignoring).

    - Without the {{school}} level, the standard error of the treatment given to whole
      {{schools}} {{first}}. The model counts the {{children}} as independent, though
      that treatment was assigned only {{n:,}} times.
    - Without the {{child}} level, that of the treatment given to {{children}}
      {{second}}, and that of the slope {{third}}. A comparison between {{children}}
      now treats their rows as independent, and one within a {{child}} takes the differences
      between {{children}} for noise.
    - With neither, that of the treatment given to {{schools}} {{fourth}}.

    A standard error that is too small produces false findings; one that is too large
    wastes data. Ignoring groups can do both in one table.
    """,
    first=judged("inner", "by_outer"),
    second=judged("outer", "by_inner"),
    third=judged("outer", "x"),
    fourth=judged("neither", "by_outer"),
    n=len(members),
)

# %% [markdown]
# ## Random slopes

# %% tags=["prose"]
book.prose(
    """
    So far every line has had the same slope. As in @ch-sleepstudy we can let it vary,
    first between {{children}} and then between {{schools}} too. At each level the
    intercept and the slope may be correlated.
    """
)
book.equation(
    "slopes",
    r"y_{ijk} = \beta_0 + u_i + u_{ij} + (\beta_1 + b_i + b_{ij}) \, x_{ijk}"
    r" + \varepsilon_{ijk}.",
)

# %%
varies = rows.groupby([outer, inner])[predictor].nunique()
fits = {"None": fit}
if varies.mean() > 2:  # two points fix a line, and leave nothing to tell it from noise
    fits["Inner"] = mb.lmer(f"{y} ~ {x} + (1 | {top}) + ({x} | {top}:{low})", rows)
    fits["Both"] = mb.lmer(f"{y} ~ {x} + ({x} | {top}/{low})", rows)
else:
    fits["Outer"] = mb.lmer(f"{y} ~ {x} + ({x} | {top}) + (1 | {top}:{low})", rows)
steps = mb.compare(*fits.values(), names=list(fits))

*_, full = fits.values()
diagnosis = mb.diagnose(full, seed)
resampled = mb.bootstrap(fit, replicates, seed, method="cluster", progress=False)

# %% tags=["prose"]
slopes = pd.DataFrame({name: one.coefficients.iloc[1] for name, one in fits.items()}).T
words = {"Inner": f"By {child}", "Outer": f"By {school}", "Both": "At both levels"}
book.table(
    "slopes",
    slopes[["estimate", "se", "df"]]
    .join(steps[["aic", "statistic", "p_value"]])
    .rename(index=words)
    .rename_axis("Random slopes"),
    "The average slope by REML, and each model's test against the one above it, by ML.",
    headers={"estimate": "Slope", "statistic": r"$\lambda$"},
    formats={"df": ",.1f", "statistic": ".2f"},
    note="Each step adds a variance and a correlation. Its likelihood ratio is referred to"
    r" an equal mixture of $\chi^2_1$ and $\chi^2_2$.",
)
final = slopes.iloc[-1]
slope_sds = {
    schools if name == outer_factor else children: omega.iloc[1, 1] ** 0.5
    for name, omega in full.cov_re.items()
    if len(omega) == 2
}
inflation, cluster_se = final.se / slope.se, resampled.table["se"].iloc[1]
supported = (steps["p_value"] < 0.05).sum()
if supported == len(steps) - 1:
    support = "The data support " + ("each step" if supported > 1 else "the step")
else:
    support = "The data support " + ("one of the two steps" if supported else "no step")
if len(members) < 15:
    nearer = f"but with only {len(members)} {schools} that is a rough figure"
elif max(abs(np.log(cluster_se / np.array([slope.se, final.se])))) < 0.15:
    nearer = "close to both"
elif abs(cluster_se - final.se) < abs(cluster_se - slope.se):
    nearer = "which sides with the random slopes"
else:
    nearer = "which is nearer to that with random intercepts alone"
book.prose(
    """
    {{support}} in @tbl-slopes. {{skipped}}
    In the last model, `{{full.formula}}`, the slopes have an SD of
    {{sds}}. {{singular}} The standard error of the average slope is {{final.se}}, which
    is {{inflation:.2f}} times that with random intercepts alone. {{lesson}}

    A bootstrap of the first model that resamples whole {{schools}} does not rely on its
    random terms being right, provided that the {{schools}} are many. It gives a standard
    error of {{cluster_se}} ({{replicates:,}} replicates, seed {{seed}},
    {{resampled.counts[failed]}} failed), {{nearer}}.
    """,
    skipped=""
    if "Both" in fits
    else f"The {children} have too few values of {predictor} for slopes of their own.",
    sds=[f"{book.number(sd)} between {level}" for level, sd in slope_sds.items()],
    singular="That fit is singular: an SD is zero or a correlation is ±1."
    if full.singular
    else "",
    lesson=book.text(
        "So the interval in @tbl-fixed was too narrow: random intercepts at every level"
        " are not enough when slopes vary."
        if inflation > 1.1 and steps["p_value"].iloc[-1] < 0.05
        else ""
    ),
)
problems = [
    f"{diagnosis[name].finding} {diagnosis[name].advice}" for name in diagnosis.problems
]
book.prose(
    "With random slopes the variance at each level changes along {{predictor}}, and so do"
    " the ICCs; those in @tbl-variances summarise the whole range. In the last model,"
    " `mb.diagnose` finds {{n}}. {{problems}}",
    n=book.count(len(problems), "problem") if problems else "no problem",
    problems=" ".join(problems),
)

# %% [markdown]
# ## In practice

# %% tags=["prose"]
book.finding(
    """
    Of the variance in {{outcome}} about its trend, {{shares[0]:.1%}} lies between
    {{schools}} (95% bootstrap interval {{ends}}), {{shares[1]:.1%}} between the
    {{children}} in them and {{shares[2]:.1%}} within {{children}}. The average slope is
    {{final.estimate}}{{per_step}} (95% $t$ interval {{slope_ends}}, with random slopes).
    If the {{schools}} are ignored, the standard error of a comparison between them
    {{change}}.
    """,
    ends=book.interval(icc_ends[0], ".1%"),
    slope_ends=book.interval(final[["lower", "upper"]]),
    change=judged("inner", "by_outer"),
)
book.callout(
    "What to do",
    """
    - Give every level at which units were sampled or treated a random effect, even if its
      share of the variance is small.
    - Write nesting with a slash, so that reused labels cannot merge different groups.
    - Report the fixed effects, the SD at each level, and the ICCs with intervals.
    - Count the units at the level where a predictor varies: that is its sample size.
    - Try random slopes at each level before you trust the standard error of a slope.
    """,
    tone="practice",
)
book.callout(
    "Try it",
    """
    - `-p multilevel.seed=2` assigns the two treatments afresh. With many groups their
      standard errors hardly change: those depend on the design, not on the draw.
    - Your own `data`, `response`, `predictor`, `outer` and `inner`. The two rules for
      pooling differ most where an outer group has few inner groups with many rows each.
    """,
)

# %% tags=["prose"]
book.record(
    nobs=len(rows),
    groups={"outer": len(members), "inner": len(n_ij)},
    coefficients=fit.coefficients,
    variances=dict(zip(["outer", "inner", "residual"], variances, strict=True)),
    icc=icc,
    icc_intervals=icc_ends,
    singular=fit.singular,
    largest_miss=misses,
    se_ratios=ratios.rename_axis("levels"),
    random_slopes=slopes.join(steps[["llf"]]).rename_axis("slopes"),
    cluster_se=cluster_se,
)
in_r = {
    "Intercept": (fit.params.iloc[0], "-0.7805"),
    "Slope": (slope.estimate, "0.7461"),
    "Variance between outer groups": (nu2, "0.1869"),
    "Variance between inner groups": (tau2, "0.6699"),
    "Residual variance": (sigma2, "0.3470"),
    "ICC, outer": (icc[0], "0.155"),
    "ICC, inner": (icc[1], "0.712"),
    "Slope, with random slopes": (final.estimate, "0.7631"),
    "Its SE": (final.se, "0.01540"),
}
inputs = ["data", "response", "predictor", "outer", "inner"]
for label, (value, expected) in in_r.items():
    book.reference(label, value, expected, depends_on=inputs)
book.departure(
    "cheat_sheet",
    r"""
    Its pooling weight for the top level, $n_i / (n_i + \sigma^2 / \nu^2)$, leaves out the
    variance of the level below. @multilevel:eq-outer gives the weight that the model
    uses, and @multilevel:fig-weights compares the two.
    """,
)
