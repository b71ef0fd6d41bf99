# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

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
from scipy import stats
from statsmodels.regression.mixed_linear_model import MixedLM
from statsmodels.stats.multitest import multipletests

import mixedbook as mb
from mixedbook import book, lessons, plots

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
is_sleep = [data, response, predictor] == ["sleepstudy", "Reaction", "Days"]
if is_sleep:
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
rows = lessons.complete_rows(table, response, predictor, group)
y, x, g = map(mb.quote_name, [response, predictor, group])  # to write in formulas
sizes = rows.groupby(group).size()

# %% tags=["prose"]
ends = rows if len(rows) <= 6 else rows.iloc[[0, 1, 2, -3, -2, -1]]
numbered = ends.set_axis(table.index.get_indexer(ends.index) + 1).rename_axis("Row")
book.table(
    "rows",
    numbered,
    "The first and the last rows.",
    headers={},
    formats={group: str, response: ".4f" if is_sleep else ".7g", predictor: ".7g"},
)
book.prose(
    "There are {{n:,}} rows, {{each}} for each of {{groups}} (@tbl-rows). {{dropped}}"
    " In @fig-data, look for three things that may differ between {{subject}}s: where"
    " the points start, how steeply they run, and how widely they scatter.",
    n=len(rows),
    each=lessons.span(sizes),
    groups=book.count(len(sizes), subject),
    dropped=lessons.left_out(table, rows),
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
# Write $y_{ij}$ for the response in row $j$ of group $i$, and $x_{ij}$ for its predictor.
# Model F1 is an ordinary regression for each group, with its own intercept, slope and
# residual SD. Its null model F0 has no slope.

# %%
book.equation(
    "fixed",
    r"""\begin{aligned}
    \text{F1:} \quad y_{ij} &= \beta_{0i} + \beta_{1i} x_{ij} + \varepsilon_{ij},
    \qquad \varepsilon_{ij} \sim N(0, \sigma_i^2) \\
    \text{F0:} \quad \beta_{1i} &= 0
    \end{aligned}""",
)

# %% [markdown]
# The fits share no parameter and no data. Each is tested against its own null by the $F$
# test of the analysis of variance. Among many such tests some will pass 0.05 by luck.
# Holm's correction raises the p-values so that the chance of even one false alarm is at
# most 5%.

# %%
f0, f1 = {}, {}
for i, own in lessons.groups_with_a_line(rows, response, predictor, group):
    f0[i] = mb.glm(f"{y} ~ 1", own)  # least squares
    f1[i] = mb.glm(f"{y} ~ {x}", own)

f_tests = pd.DataFrame({i: mb.compare(f0[i], f1[i]).iloc[1] for i in f1}).T
holm = multipletests(f_tests["p_value"], method="holm")[1]
apart = pd.DataFrame(
    [[*fit.params, fit.sigma] for fit in f1.values()],
    index=list(f1),
    columns=["intercept", "slope", "sigma"],
)

# %% tags=["prose"]
apart["t"] = [fit.params.iloc[1] / fit.bse.iloc[1] for fit in f1.values()]
apart[["F", "p"]] = f_tests[["statistic", "p_value"]].to_numpy(float)
apart["holm"] = holm.astype(float)
lines = {
    name: pd.concat([fit.fittedvalues for fit in fits.values()])
    for name, fits in {"F0": f0, "F1": f1}.items()
}
show_lines(
    "f0-f1", lines, "F0 is each {{subject}}'s mean, and F1 its least-squares line."
)
book.table(
    "apart",
    apart.rename_axis(subject.title()),
    "F1 for each {{subject}}, and its test against F0.",
    headers={
        "intercept": r"$\hat\beta_{0i}$",
        "slope": r"$\hat\beta_{1i}$",
        "sigma": r"$\hat\sigma_i$",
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
    {{n}} are positive. The test has $p < 0.05$ for {{significant}} of them, and for
    {{after_holm}} after Holm's correction. {{left_out}} Because F0 and F1 differ by one
    coefficient, $F = t^2$ in every row: the $F$ test and the $t$ test of the slope are
    the same test.

    What F1 cannot do is speak about {{subject}}s in general. It has no parameter for
    the average slope, and none for how far slopes differ. It also judges each
    {{subject}} on its own rows alone, as if the others told us nothing.
    """,
    slopes=book.interval(apart["slope"].agg(["min", "max"])),
    rising=(apart["slope"] > 0).sum(),
    n=len(apart),
    left_out=f"F1 leaves out {book.count(untested, subject)} with too few rows, or"
    " too little variation, to give a line and some scatter about it."
    if untested
    else "",
)

# %% [markdown]
# ## One model for all the groups
#
# Split each group's intercept and slope into a part that all groups share, the *fixed
# effects* $\beta_0$ and $\beta_1$, and a deviation of its own, the *random effects* $u_i$
# and $b_i$. The deviations are not free parameters. They are draws from a normal
# distribution, independent of the residuals and of other groups, and the model estimates
# its covariance matrix $\Omega$: the SD $\tau$ of the intercepts, the SD $\omega$ of the
# slopes, and their correlation $\rho$.

# %%
book.equation(
    "mixed",
    r"""\begin{aligned}
    \text{M2:} \quad & y_{ij} = \beta_0 + u_i + (\beta_1 + b_i) x_{ij} + \varepsilon_{ij}, \\
    & \varepsilon_{ij} \sim N(0, \sigma^2), \quad (u_i, b_i)^\top \sim N(0, \Omega), \\
    & \Omega = \begin{pmatrix} \tau^2 & \rho \tau \omega \\
    \rho \tau \omega & \omega^2 \end{pmatrix} \\
    \text{M1:} \quad & \omega = 0 \\
    \text{M0:} \quad & \omega = 0, \quad \beta_1 = 0
    \end{aligned}""",
)

# %% [markdown]
# The three are nested. In M0 groups differ only in level. M1 adds one slope, common to
# all, and M2 lets that slope vary. In a formula, `(1 | g)` stands for $u_i$, and
# `(x | g)` for $u_i$, $b_i$ and their correlation.

# %%
m0 = mb.lmer(f"{y} ~ 1 + (1 | {g})", rows)
m1 = mb.lmer(f"{y} ~ {x} + (1 | {g})", rows)
m2 = mb.lmer(f"{y} ~ {x} + ({x} | {g})", rows)

# %% tags=["prose"]
book.prose(
    """
    @fig-m0-m1 and @fig-m0-m1-m2 show the fitted lines. The residual SD $\\sigma$ is the
    scatter about them:

    - M0, `{{m0.formula}}`, leaves {{m0.sigma}}{{ms}};
    - M1, `{{m1.formula}}`, leaves {{m1.sigma}}{{ms}};
    - M2, `{{m2.formula}}`, leaves {{m2.sigma}}{{ms}}.
    """
)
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

# %% [markdown]
# ### Estimates
#
# The random effects are not estimated one by one. Averaging over them leaves a regression
# with correlated errors. If $X_i$ holds a column of ones and group $i$'s values of $x$,
# and $\beta = (\beta_0, \beta_1)^\top$, the group's responses are

# %%
book.equation("marginal", r"y_i \sim N(X_i \beta,\ X_i \Omega X_i^\top + \sigma^2 I).")

# %% [markdown]
# This gives the likelihood, which has six parameters however many groups there are. Given
# the variances, $\beta$ follows by generalised least squares. Plain maximum
# likelihood (ML) makes no allowance for having estimated $\beta$, and so underestimates
# variances, as dividing a sum of squares by $n$ does. `lmer` uses restricted maximum
# likelihood (REML), the likelihood of the residuals, which is like dividing by the
# residual degrees of freedom.
#
# An interval for $\beta$ uses $t$, on degrees of freedom that Satterthwaite's method works
# out from how well the variances are known. The estimate of an SD is skewed, so we take
# its interval from a *parametric bootstrap*: simulate new groups from the fit, refit, and
# read off the percentiles.

# %%
intercept, slope = m2.coefficients.iloc[0], m2.coefficients.iloc[1]
tau, omega, sigma = m2.variance_components["sd"]
(rho,) = m2.correlations["correlation"]
likely_slopes = slope.estimate + np.array([-1.96, 1.96]) * omega

boot = mb.bootstrap(m2, replicates, seed, progress=False)

# %% tags=["prose"]
meanings = {
    "beta_0": "Average intercept",
    "beta_1": "Average slope",
    "tau": "SD of intercepts",
    "omega": "SD of slopes",
    "rho": "Their correlation",
    "sigma": "Residual SD",
}
estimates = boot.table.iloc[:6][["estimate", "lower", "upper"]].set_axis(meanings)
wald = m2.coefficients.set_axis(["beta_0", "beta_1"])
shown = pd.DataFrame(
    {
        "": meanings,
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
    formats={"df": ".1f", "estimate": "#.4g", "se": "#.4g"},
    note="Degrees of freedom (df) by Satterthwaite's method. Bootstrap: {{replicates:,}}"
    " replicates, seed {{seed}}; {{boot.counts[failed]}} failed and"
    " {{boot.counts[singular]}} were singular (a zero SD or a correlation of ±1).",
)
if m2.singular:
    correlation = (
        "The fit is *singular*: an SD is zero or the correlation is ±1, so the data"
        " cannot show all of $\\Omega$. The fixed effects can still be used."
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
    {{intercept.estimate}}{{ms}} at {{predictor}} = 0, and a slope of
    {{slope.estimate}}{{per_step}} (95% interval {{average}}). {{spread}}
    {{correlation}}
    """,
    average=book.interval(slope[["lower", "upper"]]),
    spread=book.text(
        "That interval is for the *average*. The slopes of single {{subject}}s are"
        " another matter: by the model, 95% of them lie within"
        r" $\beta_1 \pm 1.96 \, \omega$, from {{ends}}."
        if omega
        else "",
        ends=book.interval(likely_slopes),
    ),
    correlation=book.text(correlation),
)

# %% [markdown]
# ### The same model in statsmodels
#
# `MixedLM` fits M2 by a different algorithm, which makes it an independent check. It is
# slow when groups are many, so we compare on at most a hundred.

# %%
some = rows[rows[group].isin(sizes.index[:100])]
ours = mb.lmer(m2.formula, some)

X = np.column_stack([np.ones(len(some)), some[predictor]])
with warnings.catch_warnings(record=True) as complaints:
    peer = MixedLM(some[response], X, groups=some[group], exog_re=X).fit()

# %% tags=["prose"]
peer_sds = np.sqrt([*np.diag(peer.cov_re), peer.scale])
both = {
    "mixedbook": [*ours.params, *ours.bse, *ours.variance_components.sd, ours.llf],
    "statsmodels": [*peer.fe_params, *peer.bse_fe, *peer_sds, peer.llf],
}
symbols = [r"$\beta_0$", r"$\beta_1$", r"SE($\beta_0$)", r"SE($\beta_1$)"]
symbols += [r"$\tau$", r"$\omega$", r"$\sigma$", "Log-likelihood"]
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
# M2 has six parameters, yet it drew a line for every group. Those lines are predictions:
# the most probable $u_i$ and $b_i$ given the group's rows, called *conditional modes*.
# Let $\hat\beta_i$ be the intercept and slope from F1. It misses the group's true line
# with covariance $V_i = \sigma^2 (X_i^\top X_i)^{-1}$, and the true line departs from
# $\beta$ with covariance $\Omega$. So $\hat\beta_i$ varies about $\beta$ by
# $\Omega + V_i$, signal plus noise, and the prediction keeps the signal's share:

# %%
book.equation(
    "shrinkage",
    r"\tilde\beta_i = \beta + \Omega \, (\Omega + V_i)^{-1} (\hat\beta_i - \beta).",
)

# %% [markdown]
# A group with many rows, well spread along $x$, has a small $V_i$ and keeps its own line.
# A group with few is pulled towards the average. This is *shrinkage*, or *partial
# pooling*. Here it is by hand, for the group whose slope is furthest from the average.

# %%
i = (apart["slope"] - slope.estimate).abs().idxmax()
X_i = np.column_stack([np.ones(sizes[i]), rows.loc[rows[group] == i, predictor]])
V_i = sigma**2 * np.linalg.inv(X_i.T @ X_i)
beta, beta_i = m2.params.to_numpy(), f1[i].params.to_numpy()
Omega = m2.cov_re[group].to_numpy()
by_hand = beta + Omega @ np.linalg.solve(Omega + V_i, beta_i - beta)

modes = m2.random_effects[group]  # u, b and their SDs, for every group
b, b_sd = modes.iloc[:, 1], modes.iloc[:, 3]

# %% tags=["prose"]
distinct = (b.abs() > 1.96 * b_sd).sum()
spread_apart, spread_shrunk = apart["slope"].std(), b.std()
book.prose(
    """
    For {{subject}} {{i}}, @eq-shrinkage takes the slope from {{beta_i[1]:#.4g}} to
    {{by_hand[1]:#.4g}}{{per_step}}, and `lmer` predicts {{predicted:#.4g}}. @fig-f1-m2
    shows the change in each line, and @fig-shrinkage the change in its coefficients.
    """,
    predicted=slope.estimate + b[i],
)
show_lines(
    "f1-m2",
    {"F1": lines["F1"], "M2": m2},
    "Each {{subject}}'s own line (F1) beside its line in the mixed model (M2).",
)
if spread_shrunk <= omega < spread_apart and not m2.singular:
    lesson = (
        "It lies between the two. Separate estimates are too spread out, because they"
        " include noise; predictions are too close together, because each one hedges."
    )
else:
    lesson = "Neither of the first two is an estimate of it."
book.prose(
    r"""
    The slopes have an SD of {{spread_apart}} in F1 and {{spread_shrunk}} after shrinkage.
    The SD in the population, $\omega$, is estimated as {{omega}}. {{lesson}}
    Each prediction is itself uncertain. {{ranking}}
    """,
    ranking=book.text(
        """The intervals in @fig-caterpillar take $\\Omega$ as known, and from a singular fit
        they are too narrow to show which {{subject}}s differ."""
        if m2.singular
        else """In @fig-caterpillar the interval for $b_i$ excludes zero for {{distinct}} of
        the {{n}}. Zero here stands for the average slope.""",
        n=book.count(len(modes), subject),
    ),
)
book.figure(
    "shrinkage",
    plots.shrinkage(m2),
    "From each {{subject}}'s own estimates (open) to M2's (filled). Intercept and slope"
    " are shrunk together, so one of them may move away from its average.",
    alt="Lines join each {{subject}}'s own intercept and slope to those from M2.",
)
book.figure(
    "caterpillar",
    plots.caterpillar(m2),
    "The conditional modes of $u_i$ and $b_i$ in rank order, with 1.96 conditional SDs on"
    " each side. The intervals take the six parameters as known.",
    alt="Ranked intervals for the deviations in intercept and slope; {{distinct}} of"
    " those for the slope exclude zero.",
)

# %% [markdown]
# ## Tests
#
# To test a parameter, fix it at zero and see how much worse the model fits. M1 plays both
# parts: it is the full model beside M0, and the reduced one beside M2. With $\ell$ for a
# maximised log-likelihood, the statistic is the *likelihood ratio*, by custom taken on the
# log scale and doubled:

# %%
book.equation("ratio", r"\lambda = 2\,(\ell_\text{full} - \ell_\text{reduced}).")

# %% [markdown]
# Under the null, and in large samples, $\lambda$ is $\chi^2$ with a degree of freedom for
# each parameter dropped. The $F$ tests above are the same test with an exact distribution,
# since in least squares $F$ rises with $\lambda$. REML likelihoods cannot be compared
# between models with different fixed effects, so `compare` refits by ML. Besides M0, M1
# and M2 we need two variants of M2: one without $\rho$ and one without $\beta_1$.

# %%
no_rho = mb.lmer(f"{y} ~ {x} + ({x} || {g})", rows)
no_beta = mb.lmer(f"{y} ~ 1 + ({x} | {g})", rows)

common = mb.compare(m0, m1).iloc[1]  # is there a slope, if all groups share it?
varying = mb.compare(m1, m2).iloc[1]  # do the slopes vary?
either = mb.compare(m0, m2).iloc[1]  # does the predictor matter in any way?
uncorrelated = mb.compare(m1, no_rho).iloc[1]
average = mb.compare(no_beta, m2).iloc[1]  # is the average slope zero?
ladder = mb.compare(m0, m1, m2, names=["M0", "M1", "M2"])

# %% tags=["prose"]
tests = pd.DataFrame(
    [common, varying, either, uncorrelated, average],
    index=[
        "M1 against M0",
        "M2 against M1",
        "M2 against M0",
        "M2 without ρ against M1",
        "M2 against M2 without β₁",
    ],
)
tests["plain_p"] = stats.chi2.sf(tests["statistic"], tests["df"])
plain_p = tests["plain_p"]["M2 against M1"]
book.table(
    "ladder",
    ladder[["n_parameters", "llf", "aic", "bic"]],
    "The three mixed models, refitted by ML. Lower AIC and BIC are better.",
    headers={"n_parameters": "Parameters"},
)
nulls = [r"\beta_1", r"\omega", r"\beta_1 = \omega", r"\omega", r"\beta_1"]
book.table(
    "tests",
    tests.assign(null=[book.text(f"${null} = 0$") for null in nulls])[
        ["null", "statistic", "df", "plain_p", "p_value"]
    ],
    "Likelihood-ratio tests. The last column allows for a variance being on its boundary.",
    headers={
        "null": "Null",
        "statistic": r"$\lambda$",
        "plain_p": r"p, plain $\chi^2$",
        "p_value": "p, mixture",
    },
    formats={"statistic": ".2f", "plain_p": "p"},
)
book.prose(
    """
    @tbl-ladder gives the likelihoods and @tbl-tests the tests. @fig-p-values sets the
    first three beside the {{n}} $F$ tests. An $F$ test asks about one {{subject}} and
    uses its rows alone; a test of the mixed models asks about the population and uses
    every row. Two questions need more care.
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
# The $\chi^2$ distribution of $\lambda$ assumes that the null value lies inside the range
# of the parameter. A variance of zero lies on its edge. When the null is true, about half
# of all samples would prefer a negative variance and are held at the boundary, so
# $\lambda$ tends to be smaller than $\chi^2$ predicts. If $q$ parameters are dropped and
# one of them is a variance, the reference is an equal mixture of $\chi^2_q$ and
# $\chi^2_{q-1}$. A bootstrap needs no such theory: it simulates data from M1, and finds
# $\lambda$ for each.

# %%
null = mb.null_ratios(m1, m2, replicates, seed, progress=False).dropna()
beyond = (null >= varying.statistic - 1e-6).sum()  # ties count
bootstrap_p = (1 + beyond) / (1 + len(null))

plain = stats.chi2.sf(null, 2)
mixture = (stats.chi2.sf(null, 1) + stats.chi2.sf(null, 2)) / 2
false_alarms = {"plain": np.mean(plain < 0.05), "mixture": np.mean(mixture < 0.05)}

# %% tags=["prose"]
slopes_vary = varying.p_value < 0.05
book.prose(
    r"""
    M2 adds two parameters to M1, $\omega$ and $\rho$. Its ratio of
    {{varying.statistic:.2f}} has {{mixture}} by the mixture, against
    {{plain_p:p}} by $\chi^2_2$. {{verdict}} Without the correlation the ratio is
    {{uncorrelated.statistic:.2f}}, for one parameter.

    Of {{n:,}} data sets simulated from M1 (seed {{seed}}, {{failed}} failed), {{as_large}}
    gave a ratio as large, so the bootstrap has {{p}}{{floor}}. In those data sets a test
    at the 5% level rejected the true null {{false_alarms[plain]:.1%}} of the time with
    $\chi^2_2$ and {{false_alarms[mixture]:.1%}} with the mixture (Monte Carlo SE
    {{error:.1%}} at a true rate of 5%). The mixture is itself a large-sample result, so
    prefer the bootstrap when the groups are few and the decision is close:
    `mb.compare(m1, m2, replicates=1000)` runs it in one call.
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
# keep the random slopes in both models, and drop only $\beta_1$.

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
# everybody. `mb.diagnose` checks each of these. F1 made no such assumption about the SD,
# so it offers a further check. Bartlett's test compares the log of the groups' mean
# variance with the mean of their logs, which are equal only if the variances are.

# %%
diagnosis = mb.diagnose(m2, seed)

df, variances = sizes[apart.index] - 2, apart["sigma"] ** 2
bartlett = df @ np.log(np.average(variances, weights=df) / variances)
correction = 1 + ((1 / df).sum() - 1 / df.sum()) / (3 * (len(df) - 1))
equal_spread_p = stats.chi2.sf(bartlett / correction, len(df) - 1)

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
        "So either the SDs differ or the residuals have heavy tails, which the test cannot"
        " tell apart. If they differ, M2 shrinks the steadiest lines too much and the"
        " noisiest too little."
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

later = rows[rows[predictor].rank(method="dense") > skip]
enough = skip > 0 and (later.groupby(group)[predictor].nunique() >= 3).sum() >= 3
late = mb.lmer(m2.formula, later) if enough else None

# %% tags=["prose"]
refits = {"M2": slope, "M2, groups resampled": resampled.table.iloc[1]}
if enough:
    start = later[predictor].min()
    refits[f"M2, {predictor} from {start:g}"] = late.coefficients.iloc[1]
refits = pd.DataFrame(refits).T[["estimate", "se", "lower", "upper"]]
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
if is_sleep:
    words += (
        " The start of this study needs a second look for another reason. Days 0 and 1"
        " were for adaptation and day 2 was the baseline, so the first three days were"
        " not days of lost sleep."
    )
if enough:
    words += (
        " From {{predictor}} = {{start:g}} on, the slope is {{late_slope:.4g}}{{per_step}},"
        " against {{slope.estimate:.4g}} over the whole range."
    )
elif skip:
    words += " The groups have too few values of {{predictor}} to leave any out."
late_slope = refits["estimate"].iloc[-1] if enough else np.nan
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
# Measurement $j$ of gene $i$ was made in batch $k(i, j)$, which shifts every gene alike by
# a random $c_k$. Each batch holds every gene, so the two factors are *crossed*, and the
# technical effect is kept apart from the biological ones:

# %%
book.equation(
    "genes",
    r"y_{ij} = \beta_0 + u_i + (\beta_1 + b_i) \, \text{age}_{ij} + c_{k(i, j)}"
    r" + \varepsilon_{ij}.",
)

# %%
measured = np.geomspace(min(gene_rows), max(gene_rows), genes).round().astype(int)
gene = np.repeat(np.arange(genes), measured)
age = np.concatenate([np.linspace(-1.7, 1.7, n) for n in measured])  # in SDs
batch = np.concatenate([np.arange(n) % 5 for n in measured])
layout = {"gene": gene, "age": age, "batch": batch}


def draw(rng, replicates, beta):
    u = rng.normal(0, 1, (replicates, genes))
    slopes = rng.normal(beta, gene_sd, (replicates, genes))
    c = rng.normal(0, 0.5, (replicates, 5))
    return rng.normal(u[:, gene] + slopes[:, gene] * age + c[:, batch]), slopes


# %% [markdown]
# In the separate analysis each gene's regression adjusts for batch. No one regression
# can test the shared effect, so we add a $t$ test on the genes' slopes. A least-squares
# slope is a weighted sum of the responses, and its weights need finding only once.

# %%
design = np.column_stack([age, np.eye(5)[batch]])
weights = np.concatenate([np.linalg.pinv(design[gene == k])[0] for k in range(genes)])


def separate(study):
    slopes = np.bincount(gene, weights * study["y"].to_numpy())
    return {"age": (slopes.mean(), slopes.std(ddof=1) / genes**0.5, genes - 1)}


def studies(rng, replicates, beta):  # the data, and the truth
    return layout | {"y": draw(rng, replicates, beta)[0]}, {"age": beta}


joint = "y ~ age + (age || gene) + (1 | batch)"
shared = mb.run_study(
    studies,
    methods={"Separate": separate, "Joint": joint},
    settings={"beta": sorted({0.0, shared_effect})},
    replicates=gene_replicates,
    seed=seed,
    progress=False,
)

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
    " {{seed}}). Where $\\beta_1 = 0$, every rejection is a false alarm.",
    headers={
        "beta": r"True $\beta_1$",
        "method": "Analysis",
        "estimate": "Mean estimate",
        "empirical_se": "Its SD",
        "model_se": "Reported SE",
        "rejects": "p < 0.05 (MC SE)",
        "failed": "Failed",
        "singular": "Singular",
    },
    formats={"beta": "g", "estimate": ".3f"},
    note="{{genes}} genes, measured in {{span}} samples; 5 batches. SDs: $u_i$ and"
    " $\\varepsilon$ 1, $b_i$ {{gene_sd:g}}, $c_k$ 0.5. MC SE: Monte Carlo standard"
    " error.",
    span=lessons.span(measured),
)
last = shared.estimates.query("term == 'age' and beta == @shared_effect")
rejects = last.pivot(index="replicate", columns="method", values="p_value")
rejects = rejects.dropna() < 0.05
gains = rejects["Joint"].astype(int) - rejects["Separate"]
if gains.mean() > 2 * gains.sem():
    on_power = "The joint model has more power: it weights each gene by its precision."
elif gains.mean() < -2 * gains.sem():
    on_power = "In this setting the separate analysis rejects more often."
else:
    on_power = "These replicates show no clear difference in power."
book.prose(
    r"""
    With no shared effect, the joint model raises a false alarm in {{alarms[Joint]:.1%}} of
    studies and the separate analysis in {{alarms[Separate]:.1%}} (@tbl-genes). A true rate
    of 5% would be estimated with a Monte Carlo SE of {{error:.1%}}. {{comparison}}
    """,
    alarms=power.query("beta == 0").set_index("method")["power"],
    error=np.sqrt(0.05 * 0.95 / gene_replicates),
    comparison=book.text(
        r"""At $\beta_1 = {{shared_effect:g}}$ they reject the null in {{rate[Joint]:.1%}} and
        {{rate[Separate]:.1%}}, a difference of {{gain:.1f}} points with Monte Carlo SE
        {{error:.1f}}. {{on_power}}""",
        rate=rejects.mean(),
        gain=100 * gains.mean(),
        error=100 * gains.sem(),
    )
    if shared_effect
    else "This run has no other setting, so there is no power to compare.",
)

# %% [markdown]
# For the genes' own slopes we compare each method's estimates with the values that were
# drawn. Every study gives an error for every gene, so a fifth as many studies will do.

# %%
errors, failed = {"Separate": [], "Joint": []}, 0
for rng in np.random.default_rng(seed).spawn(gene_replicates // 5):
    (values,), (true,) = draw(rng, 1, shared_effect)
    fit = mb.lmer(joint, pd.DataFrame(layout | {"y": values}))
    predicted = fit.params["age"] + fit.random_effects["gene"]["age"]
    errors["Joint"].append(predicted - true)
    errors["Separate"].append(np.bincount(gene, weights * values) - true)
    failed += not fit.converged

squares = {name: np.square(error) for name, error in errors.items()}
rmse = pd.DataFrame({name: s.mean(axis=0) ** 0.5 for name, s in squares.items()})

# %% tags=["prose"]
overall = {name: s.mean() ** 0.5 for name, s in squares.items()}
overall_mcse = {
    name: pd.Series(s.mean(axis=1)).sem() / (2 * overall[name])
    for name, s in squares.items()
}
fifth = 1 + 5 * np.arange(genes) // genes
by_size = (rmse**2).groupby(fifth).mean() ** 0.5
samples = pd.Series(measured).groupby(fifth).mean()
one_size = samples.nunique() == 1
book.prose(
    r"""
    The root mean squared error is {{overall[Separate]:.3f}} apart and
    {{overall[Joint]:.3f}} jointly (Monte Carlo SEs {{overall_mcse[Separate]:.3f}} and
    {{overall_mcse[Joint]:.3f}}; @fig-genes). {{by_samples}} Borrowing rests on the model:
    it helps on average when the slopes come from one distribution, and it would blunt a
    gene that was truly exceptional.
    """,
    by_samples=""
    if one_size
    else book.text(
        """The joint model's error is {{ratios[1]:.0%}} of the separate one in the least
        measured fifth of the genes, and {{ratios[5]:.0%}} in the most measured.""",
        ratios=by_size["Joint"] / by_size["Separate"],
    ),
)
book.figure(
    "genes",
    plots.curves(
        by_size if one_size else by_size.set_axis(samples),
        "Fifth of the genes" if one_size else "Samples in which a gene was measured",
        "Root mean squared error",
        rule=0,
    ),
    "Error in the genes' own slopes, pooled in fifths of the genes, over {{n}} (seed"
    " {{seed}}; {{failed}} did not converge).",
    alt="Two curves of error. Overall it is {{overall[Separate]:.3f}} for separate fits"
    " and {{overall[Joint]:.3f}} for the joint model.",
    n=book.count(gene_replicates // 5, "simulated study", "simulated studies"),
)

# %% [markdown]
# The joint model also turns new questions into comparisons of nested models. Whether the
# genes differ in their response to age is the test of $\omega = 0$, and whether a measure
# of sample quality acts differently between laboratories is one more random slope. A
# change of family or transformation is judged once, not once for each gene.
#
# One assumption needs care with real data. Here the genes' residuals are independent. Genes
# measured in the same tissue sample tend to rise and fall together, and the model then
# needs a random intercept for each sample. Without it, both analyses overstate the evidence for a
# shared effect.

# %% [markdown]
# ## In practice

# %% tags=["prose"]
if has_slope:
    trend = "On average, {{outcome}} {{moves}} by {{size}}{{per_step}}"
else:
    trend = "The average slope of {{outcome}}, {{size}}{{per_step}}, may be zero"
trend += " (95% $t$ interval {{ends}})."
if slopes_vary:
    trend += (
        " The slope differs between {{subject}}s, with an SD of {{omega}}{{per_step}}."
    )
else:
    trend += " The data do not show that the slope differs between {{subject}}s."
if slopes_vary and inflation > 1.1:
    trend += (
        " Ignoring that makes the average's standard error {{short:.0%}} too small."
    )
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
book.callout(
    "Try it",
    """
    - `-p sleepstudy.data=ChickWeight`, with `response=weight`, `predictor=Time` and
      `group=Chick`: groups of unequal size, whose growth is not a straight line.
    - `-p "sleepstudy.gene_rows=[40,40]"`: with the genes measured equally, the gain in
      power all but goes, and that in accuracy stays.
    - `-p sleepstudy.gene_sd=1`: genes so unlike each other leave little to borrow.
    """,
)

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
    shrunk_by_hand={"group": i, "line": by_hand},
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
    "M2 SD of intercepts": (tau, "24.74"),
    "M2 SD of slopes": (omega, "5.92"),
    "M2 correlation": (rho, "0.07"),
    "M2 residual SD": (m2.sigma, "25.59"),
    "M0 log-likelihood, ML": (ladder.llf["M0"], "-955.271"),
    "M1 log-likelihood, ML": (ladder.llf["M1"], "-897.039"),
    "M2 log-likelihood, ML": (ladder.llf["M2"], "-875.970"),
    "Ratio, M1 against M0": (common.statistic, "116.46"),
    "Ratio, M2 against M1": (varying.statistic, "42.14"),
    "Ratio, M2 against M0": (either.statistic, "158.60"),
    "Ratio, M2 without ρ against M1": (uncorrelated.statistic, "42.08"),
    "Ratio, M2 against M2 without β₁": (average.statistic, "23.54"),
    "p, M1 against M0": (common.p_value, "3.8e-27"),
    "p, M2 against M1, plain χ²": (plain_p, "7.1e-10"),
    "p, M2 against M1, mixture": (varying.p_value, "4.0e-10"),
    "p, M2 against M2 without β₁": (average.p_value, "1.2e-6"),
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
    "It calls the likelihood-ratio test the most powerful test of nested models. That is"
    " guaranteed only when each hypothesis is a single distribution, so we do not claim it.",
    "It counts lost sleep from day 0, but days 0 and 1 of its study were adaptation."
    " It also notes that scatter differs between groups, and then fits one residual SD."
    " @sleepstudy:sec-checking-the-model examines both kinds of assumption.",
    "It asserts that a joint model of 30 genes would have more power and better"
    " estimates. @sleepstudy:sec-many-genes-at-once measures both.",
]
for departure in departures:
    book.departure("fixed_and_mixed", departure)
