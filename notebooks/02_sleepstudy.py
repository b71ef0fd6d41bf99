# %% [markdown]
# # Fixed and mixed models
#
# When every group has a trend of its own, what is the trend? We can give each group a
# separate line, or treat the lines as a sample from a population of lines. The first is
# a *fixed-effects* analysis, and says nothing about groups that were not observed. The
# second is a *mixed* model. This chapter fits both, one step at a time.

# %%
import warnings

import numpy as np
import pandas as pd
from scipy import special
from statsmodels.regression.linear_model import OLS
from statsmodels.regression.mixed_linear_model import MixedLM
from statsmodels.stats.multitest import multipletests

import mixedbook as mb
from mixedbook import book, plots

# %% tags=["parameters"]
data: book.Data = "sleepstudy"  # A table with several rows for each group
response = "Reaction"  # The column of measurements
predictor = "Days"  # A column of numbers that varies within groups
group = "Subject"  # The column that names the groups
skip = 2  # Lowest values of the predictor that one refit leaves out [0, inf)
replicates = 1000  # Refits in each bootstrap [10, 1000000]
gene_replicates = 300  # Simulated gene studies for each setting [10, 1000000]
genes = 30  # Genes in a simulated study [5, 200]
gene_rows = [10, 100]  # Samples for the least and the most measured gene [8, 2000]
shared_effect = 0.1  # The slope that the genes share, in residual SDs [-10, 10]
gene_sd = 0.15  # SD of the genes' own slopes about it [0, 10]
seed = 1  # Seed of the bootstraps and the simulation [0, inf)

# %% [markdown]
# ## The data

# %% tags=["prose"]
columns = [response, predictor, group]
if len(set(columns)) < 3:
    raise mb.InputError(
        "response, predictor and group must be three different columns."
    )
if data == "sleepstudy" and columns == ["Reaction", "Days", "Subject"]:
    outcome, subject, ms, per_step = "reaction time", "subject", " ms", " ms a day"
    book.prose(
        """
        How fast does reaction time worsen when people are short of sleep, and is the
        rate the same for everybody? The subjects of `sleepstudy` were allowed three
        hours in bed a night. Each day they took a series of tests, and `Reaction` is
        their average reaction time in milliseconds.
        """
    )
else:
    outcome, subject, ms, per_step = response, "group", "", f" per unit of {predictor}"
    book.prose(
        "How does {{response}} change with {{predictor}}, and is the rate the same in"
        " every group? The groups are the values of `{{group}}`."
    )

# %%
table = mb.load(data)
y, x, g = map(mb.quote_name, [response, predictor, group])
m1 = mb.lmer(f"{y} ~ {x} + (1 | {g})", table)  # a first fit checks the columns
if m1.design.levels:
    raise mb.InputError(f"The predictor {predictor!r} must hold numbers.")
rows = m1.design.frame  # the complete rows
sizes = rows.groupby(group).size()

# %% tags=["prose"]
ends = rows if len(rows) <= 6 else rows.iloc[[0, 1, 2, -3, -2, -1]]
numbered = ends.set_axis(table.index.get_indexer(ends.index) + 1).rename_axis("Row")
book.table(
    "rows",
    numbered,
    "The first and the last rows.",
    headers={},
    formats={group: str, response: ".7g", predictor: ".7g"},
)
dropped = [note for note in m1.notes if note.startswith("Dropped")]
fewest, most = sizes.min(), sizes.max()
book.prose(
    "There are {{n:,}} rows: {{each}} for each of {{groups}} (@tbl-rows). {{dropped}}"
    " In @fig-data, look for three things that may differ between {{subject}}s: where"
    " the points start, how steeply they run, and how widely they scatter.",
    n=len(rows),
    each=f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}",
    groups=book.count(len(sizes), subject),
    dropped=book.join([*mb.reading_notes(table), *dropped], " "),
)


def show_lines(name, lines, caption):
    book.figure(
        name,
        plots.trellis(rows, predictor, response, group, lines),
        book.text(caption),
        alt="A grid of panels, one for a {{subject}}, of {{response}} against"
        " {{predictor}}" + (", with the lines fitted by {{names}}." if lines else "."),
        names=list(lines),
    )


show_lines("data", {}, "The raw data, one {{subject}} to a panel, on common scales.")

# %% [markdown]
# ## A line for each group
#
# Write $y_{gi}$ for response $i$ of group $g$, and $x_{gi}$ for its predictor. Model F1
# is an ordinary regression for each group; its null model F0 has no slope.

# %%
book.equation(
    "fixed",
    r"""\begin{aligned}
    \text{F1:} \quad y_{gi} &= \alpha_g + \beta_g x_{gi} + \varepsilon_{gi},
    \qquad \varepsilon_{gi} \sim N(0, \sigma_g^2) \\
    \text{F0:} \quad \beta_g &= 0
    \end{aligned}""",
)

# %% [markdown]
# The fits share no parameter and no data. Each can be tested against its own null by an
# $F$ test, and Holm's correction allows for making many such tests.

# %%
found, lines = {}, {"F0": [], "F1": []}
for name, own in rows.groupby(group):
    X = np.column_stack([np.ones(len(own)), own[predictor]])
    if len(own) > 2 and np.ptp(X[:, 1]) and np.ptp(own[response]):
        f0, f1 = OLS(own[response], X[:, :1]).fit(), OLS(own[response], X).fit()
        f, p, _ = f1.compare_f_test(f0)
        found[name] = [*f1.params, f1.scale**0.5, f1.tvalues.iloc[1], f, p]
        lines["F0"].append(f0.fittedvalues)
        lines["F1"].append(f1.fittedvalues)
if len(found) < 2:
    raise mb.InputError(f"{predictor!r} must vary within groups of three or more rows.")
apart = pd.DataFrame(found, ["alpha", "beta", "sigma", "t", "F", "p"]).T
apart["holm"] = multipletests(apart["p"], method="holm")[1]

# %% tags=["prose"]
lines = {name: pd.concat(parts) for name, parts in lines.items()}
show_lines(
    "f0-f1", lines, "F0 is each {{subject}}'s mean, and F1 its least-squares line."
)
book.table(
    "apart",
    apart.rename_axis(subject.title()),
    "F1 for each {{subject}}, and its test against F0.",
    headers={
        "alpha": r"$\hat\alpha_g$",
        "beta": r"$\hat\beta_g$",
        "sigma": r"$\hat\sigma_g$",
        "t": "$t$",
        "F": "$F$",
        "holm": "p, Holm",
    },
    formats={"holm": "p", "t": ".2f", "F": ".2f"},
    max_rows=20,
)
significant, after_holm = (apart[["p", "holm"]] < 0.05).sum()
untested = len(sizes) - len(apart)
book.prose(
    r"""
    The slopes in @tbl-apart run from {{slopes}}{{per_step}}, and {{rising}} of the
    {{n}} are positive. At the 5% level, {{significant}} can be told from zero, and
    {{after_holm}} after Holm's correction. {{left_out}} Because F0 and F1 differ by one
    coefficient, $F = t^2$ in every row: the $F$ test and the $t$ test of the slope are
    the same test.

    What F1 cannot do is speak about {{subject}}s in general. It has no parameter for
    the average slope, and none for how far slopes differ. It also judges each
    {{subject}} on its own rows alone, as if the others told us nothing.
    """,
    slopes=book.interval(apart["beta"].agg(["min", "max"])),
    rising=(apart["beta"] > 0).sum(),
    n=len(apart),
    left_out=f"F1 leaves out {book.count(untested, subject)} with fewer than three rows"
    " or no variation."
    if untested
    else "",
)

# %% [markdown]
# ## One model for all the groups
#
# Split each group's intercept and slope into a part that all groups share, the *fixed
# effects* $\alpha$ and $\beta$, and a deviation of its own, the *random effects* $a_g$
# and $b_g$. The deviations are not free parameters. They are draws from a normal
# distribution, and the model estimates its covariance matrix $\Omega$.

# %%
book.equation(
    "mixed",
    r"""\begin{aligned}
    \text{M2:} \quad y_{gi} &= \alpha + a_g + (\beta + b_g) x_{gi} + \varepsilon_{gi},
    \qquad \varepsilon_{gi} \sim N(0, \sigma^2), \\
    \begin{pmatrix} a_g \\ b_g \end{pmatrix} &\sim N(0, \Omega), \qquad
    \Omega = \begin{pmatrix} \omega_a^2 & \rho \, \omega_a \omega_b \\
    \rho \, \omega_a \omega_b & \omega_b^2 \end{pmatrix} \\
    \text{M1:} \quad \omega_b &= 0 \\
    \text{M0:} \quad \omega_b &= 0, \quad \beta = 0
    \end{aligned}""",
)

# %% [markdown]
# The three are nested. In M0 groups differ only in level. M1 adds one slope, common to
# all. M2 lets the slope vary, and with it comes the correlation $\rho$ between a group's
# intercept and its slope. In a formula, `(1 | g)` stands for $a_g$, and `(x | g)` for
# $a_g$, $b_g$ and their correlation.

# %%
m0 = mb.lmer(f"{y} ~ 1 + (1 | {g})", rows)
m1 = mb.lmer(f"{y} ~ {x} + (1 | {g})", rows)
m2 = mb.lmer(f"{y} ~ {x} + ({x} | {g})", rows)

# %% tags=["prose"]
show_lines(
    "m0-m1",
    {"M0": m0, "M1": m1},
    "M0 gives each {{subject}} a level line. M1 gives them parallel lines.",
)
show_lines(
    "m0-m1-m2",
    {"M0": m0, "M1": m1, "M2": m2},
    "M2 gives each {{subject}} a slope as well as an intercept.",
)
book.prose(
    """
    @fig-m0-m1 and @fig-m0-m1-m2 show the fitted lines. The residual SD, which is the
    scatter about them, is {{m0.sigma}}{{ms}} in M0, {{m1.sigma}} in M1 and {{m2.sigma}}
    in M2.
    """
)

# %% [markdown]
# `lmer` estimates the variances by restricted maximum likelihood (REML). Plain maximum
# likelihood (ML) treats the fixed effects as known and so underestimates variances, as
# dividing a sum of squares by $n$ does. The estimate of an SD has a skewed distribution,
# so we take its interval from a parametric bootstrap: simulate new groups from the fit,
# refit, and read off the percentiles.

# %%
slope = m2.coefficients.iloc[1]
boot = mb.bootstrap(m2, replicates, seed, progress=False)
estimates = boot.table.iloc[:6][["estimate", "lower", "upper"]]
estimates.index = ["alpha", "beta", "omega_a", "omega_b", "rho", "sigma"]
omega_b, rho = estimates.loc[["omega_b", "rho"], "estimate"]
likely_slopes = slope.estimate + np.array([-1.96, 1.96]) * omega_b

# %% tags=["prose"]
meanings = [
    "Average intercept",
    "Average slope",
    "SD of intercepts",
    "SD of slopes",
    "Their correlation",
    "Residual SD",
]
wald = m2.coefficients.set_axis(["alpha", "beta"])
shown = pd.DataFrame(
    {
        "": pd.Series(meanings, estimates.index),
        "Symbol": {name: book.text(f"$\\{name}$") for name in estimates.index},
        "estimate": estimates["estimate"],
        "se": wald["se"],
        "df": wald["df"],
        "95% interval, t": wald[["lower", "upper"]].apply(book.interval, axis=1),
        "95% interval, bootstrap": estimates.iloc[:, 1:].apply(book.interval, axis=1),
    },
    index=estimates.index,
)
book.table(
    "m2",
    shown.set_index(""),
    "M2, `{{m2.formula}}`, fitted by REML.",
    formats={"df": ".1f", "estimate": book.number, "se": book.number},
    note="Degrees of freedom (df) by Satterthwaite's method. Bootstrap: {{replicates:,}}"
    " replicates, seed {{seed}}; {{boot.counts[failed]}} failed and"
    " {{boot.counts[singular]}} were singular (a zero SD or a correlation of ±1).",
)
if m2.singular:
    correlation = (
        "The fit is *singular*: an SD is zero or the correlation is ±1, so the data"
        " cannot show all of $\\Omega$. The fixed effects are still valid."
    )
elif estimates.lower["rho"] <= 0 <= estimates.upper["rho"]:
    correlation = (
        "The interval for $\\rho$ includes zero: the data do not show that a"
        " {{subject}}'s intercept predicts its slope."
    )
else:
    correlation = "Higher intercepts go with " + ("higher" if rho > 0 else "lower")
    correlation += (
        " slopes, though $\\rho$ depends on where {{predictor}} has its zero."
    )
book.prose(
    r"""
    By @tbl-m2, the average {{subject}} has an intercept of
    {{m2.coefficients.estimate[Intercept]}}{{ms}} at {{predictor}} = 0, and a slope of
    {{slope.estimate}}{{per_step}} (95% interval {{average}}). {{spread}}
    {{correlation}}
    """,
    average=book.interval(slope[["lower", "upper"]]),
    spread=book.text(
        "That interval is for the *average*. The slopes of single {{subject}}s are"
        " another matter: by the model, 95% of them lie within"
        r" $\beta \pm 1.96 \, \omega_b$, from {{ends}}."
        if omega_b
        else "",
        ends=book.interval(likely_slopes),
    ),
    correlation=book.text(correlation),
)

# %% [markdown]
# ### The same model in statsmodels
#
# `MixedLM` fits M2 by a different algorithm, which makes it an independent check. It is
# slow with many groups, so both programs get at most the first hundred.

# %%
some = rows[rows[group].isin(sizes.index[:100])]
X = np.column_stack([np.ones(len(some)), some[predictor]])
with warnings.catch_warnings(record=True) as complaints:
    peer = MixedLM(some[response].to_numpy(), X, some[group].to_numpy(), X).fit()
ours = m2 if len(some) == len(rows) else mb.lmer(m2.formula, some)
peer_sds = np.sqrt([*np.diag(peer.cov_re), peer.scale])
both = {
    "mixedbook": [*ours.params, *ours.bse, *ours.variance_components.sd, ours.llf],
    "statsmodels": [*peer.fe_params, *peer.bse_fe, *peer_sds, peer.llf],
}

# %% tags=["prose"]
symbols = [r"$\alpha$", r"$\beta$", r"SE($\alpha$)", r"SE($\beta$)"]
symbols += [r"$\omega_a$", r"$\omega_b$", r"$\sigma$", "Log-likelihood"]
book.table(
    "peer",
    pd.DataFrame(both, [book.text(symbol) for symbol in symbols]),
    "M2 by REML in two programs, on {{n}}.",
    n=book.count(some[group].nunique(), subject),
    formats="#.6g",
)
gap = ours.llf - peer.llf
if abs(gap) < 0.01:
    agreement = "The two reach the same log-likelihood, to within 0.01 (@tbl-peer)."
elif np.isfinite(gap):
    agreement = (
        "The two differ (@tbl-peer). The higher log-likelihood marks the better fit, and"
        " {{better}} has it, by {{size}}."
    )
else:
    agreement = "`MixedLM` found no finite log-likelihood (@tbl-peer)."
if complaints:
    agreement += " `MixedLM` warned: “{{warning}}”"
book.prose(
    agreement,
    better="mixedbook" if gap > 0 else "statsmodels",
    size=abs(gap),
    warning=str(complaints[-1].message) if complaints else "",
)

# %% [markdown]
# ## Shrinkage
#
# M2 has six parameters, yet it drew a line for every group. Those lines are predictions
# of the random effects, called *conditional modes*. Let $\hat\theta_g$ be the intercept
# and slope from F1, with sampling covariance $V_g = \sigma^2 (X_g' X_g)^{-1}$, and let
# $\theta = (\alpha, \beta)'$. Across groups, $\hat\theta_g$ varies by $\Omega + V_g$:
# signal plus noise. The prediction keeps the signal's share of the deviation:

# %%
book.equation(
    "shrinkage",
    r"\tilde\theta_g = \theta + \Omega \, (\Omega + V_g)^{-1} (\hat\theta_g - \theta).",
)

# %% [markdown]
# A group with many rows, well spread along $x$, has a small $V_g$ and keeps its own line.
# A group with few is pulled towards the average. This is *shrinkage*, or partial pooling.

# %%
modes = m2.random_effects[group]
deviations, their_sds = modes.iloc[:, 1], modes.iloc[:, 3]
distinct = (deviations.abs() > 1.96 * their_sds).sum()
spread_apart, spread_shrunk = apart["beta"].std(), deviations.std()

# %% tags=["prose"]
show_lines(
    "f1-m2",
    {"F1": lines["F1"], "M2": m2},
    "Each {{subject}}'s own line (F1) beside its line in the mixed model (M2).",
)
if spread_shrunk <= omega_b < spread_apart and not m2.singular:
    lesson = (
        "It lies between the two. Separate estimates are too spread out, because they"
        " include noise; predictions are too close together, because each one hedges."
    )
else:
    lesson = "Neither of the first two is an estimate of it."
book.prose(
    r"""
    @fig-f1-m2 shows the change in each line, and @fig-shrinkage the change in its
    coefficients. The slopes have an SD of {{spread_apart}} in F1 and {{spread_shrunk}}
    after shrinkage. The SD in the population, $\omega_b$, is estimated as {{omega_b}}.
    {{lesson}} A prediction has its own uncertainty (@fig-caterpillar): the interval for
    $b_g$ excludes zero, which is the average slope, for {{distinct}} of the {{n}}.
    """,
    n=book.count(len(modes), subject),
)
book.figure(
    "shrinkage",
    plots.shrinkage(m2),
    "From F1 (open) to M2 (filled). Intercept and slope are shrunk together, so one of"
    " them may move away from its average.",
    alt="Lines join each {{subject}}'s own intercept and slope to those from M2.",
)
book.figure(
    "caterpillar",
    plots.caterpillar(m2),
    "The conditional modes of $a_g$ and $b_g$ in rank order, with 1.96 conditional SDs on"
    " each side. The intervals take the six parameters as known.",
    alt="Ranked intervals for the deviations in intercept and slope; {{distinct}} of"
    " those for the slope exclude zero.",
)

# %% [markdown]
# ## Tests
#
# A null hypothesis is a constraint on parameters, so a test compares two nested models,
# and one model can be the null in one test and the alternative in the next. The
# statistic is the likelihood ratio, $2(\ell_1 - \ell_0)$. REML likelihoods cannot be
# compared between models with different fixed effects, so `compare` refits by ML. Besides
# M0, M1 and M2 we need two variants of M2: one without $\rho$ and one without $\beta$.

# %%
no_rho = mb.lmer(f"{y} ~ {x} + ({x} || {g})", rows)
no_beta = mb.lmer(f"{y} ~ 1 + ({x} | {g})", rows)
pairs = {
    "M1 against M0": (m0, m1),
    "M2 against M1": (m1, m2),
    "M2 against M0": (m0, m2),
    "M2 without ρ against M1": (m1, no_rho),
    "M2 against M2 without β": (no_beta, m2),
}
tests = pd.DataFrame([mb.compare(*pair).iloc[1] for pair in pairs.values()], pairs)
tests["plain_p"] = special.chdtrc(tests["df"], tests["statistic"].clip(0))
common, varying, both_at_once, uncorrelated, average = tests.itertuples()
ladder = mb.compare(m0, m1, m2, names=["M0", "M1", "M2"])

# %% tags=["prose"]
book.table(
    "ladder",
    ladder[["n_parameters", "llf", "aic", "bic"]],
    "The three mixed models, refitted by ML. Lower AIC and BIC are better.",
    headers={"n_parameters": "Parameters"},
)
nulls = [r"\beta", r"\omega_b", r"\beta = \omega_b", r"\omega_b", r"\beta"]
book.table(
    "tests",
    tests.assign(null=[book.text(f"${null} = 0$") for null in nulls])[
        ["null", "statistic", "df", "plain_p", "p_value"]
    ],
    "Likelihood-ratio tests.",
    headers={
        "null": "Null",
        "statistic": "Ratio",
        "plain_p": r"p, plain $\chi^2$",
        "p_value": "p, with the boundary",
    },
    formats={"statistic": ".2f", "plain_p": "p"},
)
book.prose(
    """
    @tbl-ladder gives the likelihoods and @tbl-tests the tests. @fig-p-values sets the
    first three beside the {{n}} $F$ tests. An $F$ test asks about one {{subject}} and
    uses its rows alone; a test of the mixed models asks about the population and uses
    every row. Two of these tests need care.
    """,
    n=len(apart),
)
kinds = {"F1 against F0": apart["p"].rename(lambda name: f"{group} {name}")}
kinds |= {
    kind: tests["p_value"].iloc[[position]]
    for position, kind in enumerate(["A common slope", "Slopes that vary", "Both"])
}
book.figure(
    "p-values",
    plots.p_values(kinds, ["F1", "M1", "M2", "truth"]),
    "The $F$ tests and three likelihood-ratio tests. Further left is stronger evidence.",
    alt="A dot plot of log p. The smallest from an F test is {{own:p}}; the three"
    " likelihood-ratio tests give {{joint:p}}.",
    own=apart["p"].min(),
    joint=tests["p_value"].iloc[:3],
)

# %% [markdown]
# ### Do the slopes vary?
#
# The $\chi^2$ distribution of a likelihood ratio assumes that the null value lies inside
# the range of the parameter. A variance of zero lies on its edge. When the null is true,
# about half of all samples would prefer a negative variance and are held at the
# boundary, so the ratio tends to be smaller than $\chi^2$ predicts. The right reference
# is an equal mixture of $\chi^2_k$ and $\chi^2_{k-1}$, where $k$ parameters are dropped.
# A bootstrap checks this without the theory, by simulating the ratio from M1.

# %%
null = mb.null_ratios(m1, m2, replicates, seed, progress=False).dropna()
beyond = (null >= varying.statistic - 1e-6).sum()
bootstrap_p = (1 + beyond) / (1 + len(null))
plain_tail, one_df_tail = special.chdtrc(2, null), special.chdtrc(1, null)
false_alarms = {
    "plain": np.mean(plain_tail < 0.05),
    "mixture": np.mean((plain_tail + one_df_tail) / 2 < 0.05),
}

# %% tags=["prose"]
slopes_vary = varying.p_value < 0.05
book.prose(
    r"""
    M2 adds two parameters to M1, $\omega_b$ and $\rho$. Its ratio of
    {{varying.statistic:.2f}} has {{mixture}} by the mixture, against
    {{varying.plain_p:p}} by $\chi^2_2$. {{verdict}} Without the correlation the ratio is
    {{uncorrelated.statistic:.2f}}, for one parameter.

    Of {{n:,}} data sets simulated from M1 (seed {{seed}}, {{failed}} failed), {{as_large}}
    gave a ratio as large, so the bootstrap has {{p}}{{floor}}. In those data sets a test
    at the 5% level rejected the true null {{false_alarms[plain]:.1%}} of the time with
    $\chi^2_2$ and {{false_alarms[mixture]:.1%}} with the mixture (Monte Carlo SE
    {{error:.1%}} at a true rate of 5%). The mixture is itself a large-sample result, so
    prefer the bootstrap when the groups are few and the decision is close.
    """,
    mixture=book.p_value(varying.p_value),
    verdict="So the slopes do vary."
    if slopes_vary
    else "So the data do not show that the slopes vary.",
    n=len(null),
    failed=replicates - len(null),
    as_large=beyond or "none",
    p=book.p_value(bootstrap_p),
    floor="" if beyond else ", the least that it can give",
    error=np.sqrt(0.05 * 0.95 / len(null)),
)

# %% [markdown]
# ### Is the average slope zero?
#
# M1 against M0 looks like the test of this, but both models assume that every group has
# the same slope. Then each row is fresh evidence about it. If slopes vary, the evidence
# about their average is limited by the number of groups, however many rows each has. So
# keep the random slopes in both models, and drop only $\beta$.

# %% tags=["prose"]
has_slope = slope.p_value < 0.05
inflation = slope.se / m1.bse.iloc[1]
book.prose(
    """
    That test gives a ratio of {{average.statistic:.2f}} and {{right}}, where M1 against
    M0 gives {{common.statistic:.2f}} and {{wrong}}. The standard error of the slope is
    {{slope.se}} in M2, {{inflation:.2f}} times that in M1. {{verdict}} With few groups
    the likelihood ratio rejects a little too readily, and the test to report is the $t$
    test of @tbl-m2: $t = {{slope.statistic:.2f}}$ on {{slope.df:.1f}} df, {{t_test}}.
    """,
    right=book.p_value(average.p_value),
    wrong=book.p_value(common.p_value),
    verdict="Leaving out the random slopes overstates the precision."
    if inflation > 1.1
    else "Here M1 does not overstate the precision by much, if at all.",
    t_test=book.p_value(slope.p_value),
)

# %% [markdown]
# ## Checking the model
#
# M2 assumes straight lines, normal random effects, and normal residuals with one SD for
# everybody. F1 made no such assumption about the SD, so it offers a check: Bartlett's
# test of whether its residual variances are equal.

# %%
diagnosis = mb.diagnose(m2, seed)
df = sizes[apart.index] - 2
variances = apart["sigma"] ** 2
bartlett = df @ np.log(np.average(variances, weights=df) / variances)
bartlett /= 1 + ((1 / df).sum() - 1 / df.sum()) / (3 * (len(df) - 1))
equal_spread_p = special.chdtrc(len(df) - 1, bartlett)

# %% tags=["prose"]
checks = diagnosis.table
plotted = ["residuals", "linearity", "variance", "random_effects"]
book.figure(
    "checks",
    plots.diagnostics(diagnosis, plotted),
    "Checks of M2. {{diagnosis.method}}",
    alt="Plots of the residuals and random effects. {{findings}}",
    findings=" ".join(diagnosis[name].finding for name in plotted),
)
book.table(
    "checks",
    checks[["check", "verdict", "finding"]]
    .rename(columns=str.title)
    .set_index("Check"),
    "What the checks of M2 found.",
)
book.prose(
    """
    The residual SDs of the {{subject}}s run from {{sds}}{{ms}} (@tbl-apart), and
    Bartlett's test gives {{p}}. {{verdict}} @fig-checks and @tbl-checks cover the other
    assumptions, and find {{problems}}.
    """,
    sds=book.interval(apart["sigma"].agg(["min", "max"])),
    p=book.p_value(equal_spread_p),
    verdict=book.text(
        "So one normal distribution does not describe every {{subject}}'s residuals, and"
        " M2 will shrink the steadiest lines too much and the noisiest too little."
        if equal_spread_p < 0.05
        else "That is compatible with one SD for all."
    ),
    problems=book.count(len(diagnosis.problems), "problem")
    if diagnosis.problems
    else "no problem",
)

# %% [markdown]
# What matters about a failed assumption is whether the conclusion depends on it. A
# bootstrap that resamples whole groups assumes neither normality nor equal variance. A
# refit without the lowest values of the predictor shows whether one slope holds over the
# whole range.

# %%
resampled = mb.bootstrap(m2, replicates, seed, method="cluster", progress=False)
refits = {"M2": slope, "M2, groups resampled": resampled.table.iloc[1]}
later = rows[rows[predictor].rank(method="dense") > skip]
values_left = later.groupby(group)[predictor].nunique()
if skip and len(values_left) > 1 and values_left.median() >= 3:
    start, late = later[predictor].min(), mb.lmer(m2.formula, later)
    refits[f"M2, {predictor} from {start:g}"] = late.coefficients.iloc[1]
refits = pd.DataFrame(refits).T[["estimate", "se", "lower", "upper"]]

# %% tags=["prose"]
book.table(
    "refits",
    refits,
    "The average slope, with its 95% interval, under other assumptions.",
    note="Cluster bootstrap with percentile interval: {{replicates:,}} replicates, seed"
    " {{seed}}, {{resampled.counts[failed]}} failed. The other intervals are from $t$.",
)
robust = refits.iloc[1]
same = (robust.lower > 0 or robust.upper < 0) == has_slope
words = (
    "Resampling gives a standard error of {{robust.se}} in place of {{slope.se}}, and"
    " {{answer}} answer to whether the average slope is zero (@tbl-refits)."
)
if ms:
    words += (
        " The start of this study needs a second look for another reason. Days 0 and 1"
        " were for adaptation and day 2 was the baseline, so the first three days were"
        " not days of lost sleep."
    )
if len(refits) > 2:
    words += (
        " From {{predictor}} = {{start:g}} on, the slope is {{late_slope:.4g}}{{per_step}},"
        " against {{slope.estimate:.4g}} over the whole range."
    )
elif skip:
    words += " The groups have too few values of {{predictor}} to leave any out."
late_slope = refits["estimate"].iloc[-1] if len(refits) > 2 else np.nan
book.prose(words, answer="the same" if same else "a different")

# %% [markdown]
# ## Many genes at once
#
# The groups need not be people. Suppose that the expression of many genes is measured in
# tissue samples, and we ask how it changes with the donor's age. The usual analysis is
# F1: a regression for each gene. A joint model like M2 splits the effect of age into a
# part that the genes share and a part for each gene. It should have more power for the
# shared part, and should estimate poorly measured genes better by borrowing from the
# rest. A simulation can test both claims.
#
# Sample $s$ was processed in batch $k(s)$, which shifts every gene alike. Each batch holds
# every gene, so the two factors are *crossed*, and the technical effect is kept apart
# from the biological ones:

# %%
book.equation(
    "genes",
    r"y_{gs} = \alpha + a_g + (\beta + b_g) \, \text{age}_s + c_{k(s)}"
    r" + \varepsilon_{gs}.",
)

# %%
measured = np.geomspace(min(gene_rows), max(gene_rows), genes).round().astype(int)
gene = np.repeat(np.arange(genes), measured)
age = np.concatenate([np.linspace(-1.7, 1.7, n) for n in measured])  # in SDs
batch = np.concatenate([np.arange(n) % 5 for n in measured])


def expression(rng, replicates, beta):
    a, b = rng.normal(size=(2, replicates, genes))
    slopes, c = (beta + gene_sd * b)[:, gene], rng.normal(0, 0.5, (replicates, 5))
    values = rng.normal(a[:, gene] + slopes * age + c[:, batch])
    study = {"y": values, "age": age, "gene": gene, "batch": batch, "slope": slopes}
    return study, {"age": beta}


# %% [markdown]
# In the separate analysis each gene's regression adjusts for batch. No one regression
# can test the shared effect, so we add a $t$ test on the genes' slopes. A least-squares
# slope is a weighted sum of the responses, and its weights need finding only once.

# %%
design = np.column_stack([age, np.eye(5)[batch]])
weights = np.concatenate([np.linalg.pinv(design[gene == k])[0] for k in range(genes)])
joint_formula = "y ~ age + (age || gene) + (1 | batch)"


def separate(study):
    slopes = np.bincount(gene, weights * study["y"].to_numpy())
    return {"age": (slopes.mean(), slopes.std(ddof=1) / genes**0.5, genes - 1)}


methods = {"Separate": separate, "Joint": joint_formula}
settings = {"beta": list(dict.fromkeys([0.0, shared_effect]))}
shared = mb.run_study(
    expression, methods, settings, replicates=gene_replicates, seed=seed, progress=False
)

# %% [markdown]
# For the genes' own slopes we compare each method's estimates with the values that were
# drawn. Every study gives an error for every gene, so a fifth as many studies will do.

# %%
errors, lost = {"Separate": [], "Joint": []}, 0
for rng in np.random.default_rng(seed).spawn(gene_replicates // 5):
    study = {
        name: v.ravel() for name, v in expression(rng, 1, shared_effect)[0].items()
    }
    true = np.bincount(gene, study["slope"]) / measured
    fit = mb.lmer(joint_formula, pd.DataFrame(study))
    lost += not fit.converged
    if fit.converged:
        predicted = fit.params["age"] + fit.random_effects["gene"]["age"].to_numpy()
        errors["Joint"].append(predicted - true)
        errors["Separate"].append(np.bincount(gene, weights * study["y"]) - true)
squares = {name: np.square(error) for name, error in errors.items()}
rmse = pd.DataFrame({name: s.mean(axis=0) ** 0.5 for name, s in squares.items()})

# %% tags=["prose"]
power = shared.table.query("term == 'age'")
book.table(
    "genes",
    power[["beta", "method", "estimate", "empirical_se", "model_se"]].assign(
        rejects=[f"{r.power:.1%} ({r.power_mcse:.1%})" for r in power.itertuples()],
        failed=power["failed"],
        singular=power["singular"],
    ),
    "The shared effect in {{gene_replicates:,}} simulated studies for each setting (seed"
    " {{seed}}). Where $\\beta = 0$, every rejection is a false alarm.",
    headers={
        "beta": r"True $\beta$",
        "method": "Analysis",
        "estimate": "Mean estimate",
        "empirical_se": "Its SD",
        "model_se": "Reported SE",
        "rejects": "p < 0.05 (MC SE)",
        "failed": "Failed",
        "singular": "Singular",
    },
    formats={"estimate": ".3f"},
    note="{{genes}} genes, measured in {{span}} samples; 5 batches. SDs: $a_g$ and"
    " $\\varepsilon$ 1, $b_g$ {{gene_sd:g}}, batch 0.5. MC SE: Monte Carlo standard"
    " error.",
    span=" to ".join(map(str, np.unique(measured[[0, -1]]))),
)
last = shared.estimates.query("term == 'age' and beta == @shared_effect")
rejects = last.pivot(index="replicate", columns="method", values="p_value")
rejects = rejects.dropna() < 0.05
gains = rejects["Joint"].astype(int) - rejects["Separate"]
if shared_effect == 0:
    on_power = "With no shared effect there is no power to compare."
elif gains.mean() > 2 * gains.sem():
    on_power = "The joint model has more power, because it weights genes by precision."
elif gains.mean() < -2 * gains.sem():
    on_power = "In this setting the separate analysis rejects more often."
else:
    on_power = "These replicates show no clear difference in power."
overall = {name: s.mean() ** 0.5 for name, s in squares.items()}
overall_mcse = {
    name: pd.Series(s.mean(axis=1)).sem() / (2 * overall[name])
    for name, s in squares.items()
}
book.prose(
    r"""
    At $\beta = {{shared_effect:g}}$ the joint model rejects the null in
    {{rate[Joint]:.0%}} of studies and the separate analysis in {{rate[Separate]:.0%}}
    (@tbl-genes), a difference of {{gain:.1f}} points with Monte Carlo SE {{error:.1f}}.
    {{on_power}}

    For the genes' own slopes, the root mean squared error is {{overall[Separate]:.3f}}
    apart and {{overall[Joint]:.3f}} jointly (Monte Carlo SEs {{overall_mcse[Separate]:.3f}}
    and {{overall_mcse[Joint]:.3f}}). The joint model's error is {{ratios[0]:.0%}} of the
    separate one for the first gene, measured in {{measured[0]}} samples, and
    {{ratios[1]:.0%}} for the last, in {{largest}} (@fig-genes). Borrowing rests on the
    model: it helps on average when the slopes come from one distribution, and it would
    blunt a gene that was truly exceptional.

    The joint model also turns new questions into comparisons of nested models. Whether
    the genes differ in their response to age is the test of $b_g$, and whether a
    technical covariate acts differently between laboratories is one more random slope.
    Separate fits have no single likelihood that holds these parameters.
    """,
    rate=rejects.mean(),
    gain=100 * gains.mean(),
    error=100 * gains.sem(),
    ratios=(rmse["Joint"] / rmse["Separate"]).to_numpy()[[0, -1]],
    largest=measured[-1],
)
by_size = (rmse**2).groupby(measured).mean() ** 0.5
one_size = len(by_size) == 1
book.figure(
    "genes",
    plots.curves(
        rmse.set_axis(rmse.index + 1) if one_size else by_size,
        "Gene" if one_size else "Samples in which the gene was measured",
        "Root mean squared error",
        rule=0,
    ),
    "Error in the genes' own slopes, over {{n}} (seed {{seed}}, {{lost}} failed).",
    alt="Two curves of error. Overall it is {{overall[Separate]:.3f}} for separate fits"
    " and {{overall[Joint]:.3f}} for the joint model.",
    n=book.count(gene_replicates // 5, "simulated study", "simulated studies"),
)

# %% [markdown]
# ## In practice

# %% tags=["prose"]
if has_slope:
    trend = "On average, {{outcome}} {{moves}} by {{size}}{{per_step}}"
else:
    trend = "The average slope of {{outcome}}, {{size}}{{per_step}}, may be zero"
trend += " (95% $t$ interval {{ends}})."
if slopes_vary:
    trend += " The slope differs between {{subject}}s, with an SD of {{omega_b}}."
else:
    trend += " The data do not show that the slope differs between {{subject}}s."
if slopes_vary and inflation > 1.1:
    trend += " Ignoring that makes the standard error {{short:.0%}} too small."
if "linearity" in diagnosis.problems:
    trend += " The trend is not straight, so these slopes only summarise it."
sign = -1 if has_slope and slope.estimate < 0 else 1
book.finding(
    trend,
    moves="rises" if sign > 0 else "falls",
    size=sign * slope.estimate,
    ends=book.interval(sorted(sign * slope[["lower", "upper"]])),
    short=1 - 1 / inflation,
)
book.callout(
    "What to do",
    """
    - Plot the groups one by one before fitting anything.
    - If a predictor varies within groups and you want its average effect, give it a
      random slope, and keep that slope while you test the effect.
    - Report the SD of the slopes beside their average: they answer different questions.
    - Compare by ML, report by REML, and test a variance by a mixture or a bootstrap.
    - Predict single groups from the mixed model, above all those with few rows.
    """,
    tone="practice",
)

# %% [markdown]
# Three changes are worth trying, each as `-p sleepstudy.NAME=VALUE`.
#
# - Your own `data`, `response`, `predictor` and `group`: small groups shrink most.
# - `gene_rows=[40,40]` measures genes equally. The gain in power goes; that in accuracy stays.
# - `gene_sd=1` makes the genes very unlike each other, and leaves little to borrow.

# %% tags=["prose"]
book.record(
    nobs=len(rows),
    groups=len(sizes),
    separate=apart,
    significant=significant,
    after_holm=after_holm,
    coefficients=m2.coefficients,
    estimates=estimates,
    singular=m2.singular,
    likelihoods=ladder["llf"],
    tests=tests[["statistic", "df", "plain_p", "p_value"]],
    bootstrap_p=bootstrap_p,
    false_alarms=false_alarms,
    statsmodels_gap=gap,
    equal_spread_p=equal_spread_p,
    late_slope=late_slope,
    gene_power=power,
    gene_rmse=rmse.assign(samples=measured),
)
inputs = ["data", "response", "predictor", "group"]
in_r = {
    "M2 intercept": (m2.params.iloc[0], "251.405"),
    "M2 intercept, SE": (m2.bse.iloc[0], "6.825"),
    "M2 slope": (slope.estimate, "10.467"),
    "M2 slope, SE": (slope.se, "1.546"),
    "M2 slope, df": (slope.df, "17.0"),
    "M2 SD of intercepts": (estimates.estimate["omega_a"], "24.74"),
    "M2 SD of slopes": (omega_b, "5.92"),
    "M2 correlation": (rho, "0.07"),
    "M2 residual SD": (m2.sigma, "25.59"),
    "M0 log-likelihood, ML": (ladder.llf["M0"], "-955.271"),
    "M1 log-likelihood, ML": (ladder.llf["M1"], "-897.039"),
    "M2 log-likelihood, ML": (ladder.llf["M2"], "-875.970"),
    "Ratio, M1 against M0": (common.statistic, "116.46"),
    "Ratio, M2 against M1": (varying.statistic, "42.14"),
    "Ratio, M2 against M0": (both_at_once.statistic, "158.60"),
    "Ratio, M2 without ρ against M1": (uncorrelated.statistic, "42.08"),
    "Ratio, M2 against M2 without β": (average.statistic, "23.54"),
    "p, M1 against M0": (common.p_value, "3.8e-27"),
    "p, M2 against M1, plain χ²": (varying.plain_p, "7.1e-10"),
    "p, M2 against M1, mixture": (varying.p_value, "4.0e-10"),
    "p, M2 against M2 without β": (average.p_value, "1.2e-6"),
    "Smallest residual SD in F1": (apart["sigma"].min(), "8.9"),
    "Largest residual SD in F1": (apart["sigma"].max(), "60.9"),
}
for label, (value, expected) in in_r.items():
    book.reference(label, value, expected, depends_on=inputs)
counted = {"tolerance": 0, "depends_on": inputs}
book.reference("F1 slopes with p < 0.05", significant, 14, **counted)
book.reference("The same after Holm's correction", after_holm, 11, **counted)
book.reference("M2 slope from day 2", late_slope, "11.44", depends_on=[*inputs, "skip"])

departures = [
    "Its equations for M2 have no covariance between intercept and slope, but its code"
    " fits one. @sleepstudy:eq-mixed includes it, and @sleepstudy:tbl-tests tests the"
    " model both ways.",
    "It refers the test of a zero variance to a plain $\\chi^2$, which is conservative on"
    " a boundary. We use a mixture and a bootstrap (@sleepstudy:sec-tests).",
    "It tests the average slope by M1 against M0, which assumes that slopes do not vary."
    " We keep the random slopes: {{average.p_value:p}} in place of {{common.p_value:p}}"
    " for the p-value in this run.",
    "It counts lost sleep from day 0, but days 0 and 1 of its study were adaptation."
    " It also notes that scatter differs between groups, and then fits one residual SD."
    " @sleepstudy:sec-checking-the-model examines both kinds of assumption.",
    "It asserts that a joint model of 30 genes would have more power and better"
    " estimates. @sleepstudy:sec-many-genes-at-once measures both.",
]
for departure in departures:
    book.departure("fixed_and_mixed", departure)
