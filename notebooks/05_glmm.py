# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Generalised linear mixed models
#
# What if the yeses and noes, or the counts, come in groups? A GLM takes every row as
# fresh evidence, and its standard errors are then wrong, most often too small. A
# generalised linear mixed model (GLMM) joins the link and distribution of a GLM to the
# two kinds of effect in a mixed model: *fixed* effects, the same for all groups, and
# *random* effects, which vary from one group to the next. Two things are new. The
# likelihood becomes an integral that has to be approximated. And a coefficient no
# longer means what it meant in the GLM.

# %%
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize, special, stats

import mixedbook as mb
from mixedbook import book, lessons, plots

# %% tags=["parameters"]
data: book.Data = "crossover"  # The table of binary outcomes
# Its model, with one random intercept. The first term is the effect of interest
formula = "abnormal ~ active * period + (1 | subject)"
event: str | None = None  # The value of the response to model; by default the second
# The numbers of quadrature nodes to try [1, 200]
nodes = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 50]
count_data: book.Data = "Mmmec"  # The table of counts
# Its model, with one or more random intercepts
count_formula = "deaths ~ uvb + offset(log(expected)) + (1 | region)"

# %% [markdown]
# ## Binary outcomes in groups

# %%
table = mb.load(data)
model = mb.parse_formula(formula, table.columns)

# %% tags=["prose"]
raw = plots.observed(model, table, "binomial", event)
if not model.intercept or len(model.bars) != 1 or model.bars[0].terms:
    raise mb.InputError(
        "formula needs an intercept and one random intercept, as in y ~ x + (1 | g)."
    )
group = model.bars[0].group.label
is_trial = data == "crossover" and (model.response, group) == ("abnormal", "subject")
if is_trial:
    by_period = table.pivot(index=["sequence", "subject"], columns="period")["abnormal"]
    pattern = by_period.apply(lambda y: f"({y[0]}, {y[1]})", axis=1)
    tally = pd.crosstab(pattern.index.get_level_values("sequence"), pattern)
    book.prose(
        """
        In a crossover trial (Jones and Kenward, 1989), each of {{n}} subjects took an
        active drug in one period and a placebo in the other. After each period an
        electrocardiogram was read. We code `abnormal` as 1 for an abnormal reading; some
        copies of these data reverse that, and with it the sign of every coefficient.
        `active` is 1 on the drug, and `period` is 0 and then 1. Does the drug make an
        abnormal reading more likely?

        @tbl-counts is the whole data set. Of the {{n}} subjects, {{same}} gave the same
        reading twice: people differ far more than treatments do. @fig-raw shows the
        proportions with the subjects ignored.
        """,
        n=len(by_period),
        same=(by_period[0] == by_period[1]).sum(),
    )
    book.table(
        "counts",
        tally.rename_axis("Sequence"),
        "Subjects by their readings in the (first, second) period; 1 is abnormal.",
    )
else:
    book.prose(
        """
        {{question}} The rows are grouped by `{{group}}`, and @fig-raw shows the proportions
        with the groups ignored.
        """,
        question=lessons.question(model, table),
    )
book.figure(
    "raw",
    raw,
    "Observed proportions, with 95% Wilson intervals that take rows to be independent.",
    alt="The proportion of events in {{model.response}} against {{model.predictors}}.",
)

# %% [markdown]
# Give group $i$ its own shift $u_i$ on the scale of the link. Given $u_i$, its rows
# $j = 1, 2, \dots$ are independent and follow an ordinary GLM. For binary outcomes:

# %%
book.equation(
    "model",
    r"""\begin{aligned}
    y_{ij} \mid u_i &\sim \operatorname{Binomial}(n_{ij}, p_{ij}), \\
    \log\frac{p_{ij}}{1-p_{ij}} &= \beta_0 + x_{ij}^\top\beta + u_i, \qquad u_i \sim N(0, \tau^2).
    \end{aligned}""",
)

# %% [markdown]
# As before, $n_{ij} = 1$ when a row is one yes or no. The shared $u_i$ is what makes
# rows of a group alike, and $\tau$ measures how much the groups differ. With $\tau = 0$
# we are back at the logistic regression of @ch-logistic. We fit both.

# %%
mixed = mb.glmer(formula, table, family="binomial", event=event)
naive = mixed.refit(model.without_bars())
variance_test = mb.compare(naive, mixed).iloc[1]

(tau,) = mixed.variance_components["sd"]
focus = mixed.params.index[1]  # the first coefficient after the intercept
estimate, se = mixed.coefficients.loc[focus, ["estimate", "se"]]

# %% tags=["prose"]
if mixed.separated or not mixed.converged:
    raise mb.InputError(" ".join(mixed.warnings))
label = plots.coefficient_labels(mixed)["label"][focus]
is_saturated = is_trial and list(mixed.params.index[1:]) == [
    "active",
    "period",
    "active:period",
]
if is_saturated:
    label = "the drug in the first period"
    book.prose(
        """
        In `{{formula}}`,
        the interaction lets the drug's effect differ between the periods, as it would if
        the first treatment carried over into the second. The price is that `active` is the
        effect in the first period alone, where it compares different people.
        """
    )
which_event = [f"The event is the value “{mixed.event}”."] if mixed.event else []
columns = ["estimate", "se", "p_value"]
side_by_side = {"GLM": naive.coefficients[columns], "GLMM": mixed.coefficients[columns]}
book.table(
    "coefficients",
    pd.concat([t.add_prefix(f"{m} ") for m, t in side_by_side.items()], axis=1),
    r"""The fixed effects of @eq-model as log-odds, with Wald tests: `{{formula}}`, and
    the GLM without its random term.""",
    headers={
        f"{m} {key}": header
        for m in side_by_side
        for key, header in zip(columns, [m, "SE", "p"], strict=True)
    },
    formats={"GLM p_value": "p", "GLMM p_value": "p"},
    note=book.join([*which_event, *mb.reading_notes(table), *mixed.notes], " "),
)
if mixed.singular:
    book.prose(
        r"""
        The estimate of $\tau$ is zero: the {{n:,}} groups differ no more than chance
        would make them, and the two fits in @tbl-coefficients coincide. The estimate for
        {{label}} is {{estimate}} (SE {{se}}).
        """,
        n=mixed.ngroups[group],
    )
else:
    book.prose(
        r"""
        The {{n:,}} groups vary with $\hat\tau = {{tau}}$. A group one SD above the
        typical one has $e^\tau = {{factor}}$ times its odds. To put that as a correlation,
        suppose that the event occurs when a hidden score is positive, and that the score is
        the log-odds plus logistic noise, whose variance is $\pi^2/3$. Two scores in one
        group then have correlation $\tau^2/(\tau^2 + \pi^2/3) = {{icc:.2f}}$. Against
        $\tau = 0$ the likelihood ratio is {{variance_test.statistic:.1f}} ({{p}}, by the
        mixture of $\chi^2$ distributions in @ch-sleepstudy).

        For {{label}}, @tbl-coefficients has {{plain}} (SE {{plain_se}}) from the GLM and
        {{estimate}} (SE {{se}}) from the GLMM. {{growth}} The two do not estimate the
        same thing, as @sec-whose-probability explains. First we must see whether the
        GLMM's number can be trusted at all.
        """,
        n=mixed.ngroups[group],
        factor=np.exp(tau),
        icc=mb.icc(mixed).iloc[0],
        p=book.p_value(variance_test["p_value"]),
        plain=naive.params[focus],
        plain_se=naive.bse[focus],
        growth="The estimate has grown, as it usually does, and so has its standard error."
        if estimate / naive.params[focus] > 1.05 and se > 1.05 * naive.bse[focus]
        else "",
    )

# %% [markdown]
# ## The likelihood is an integral
#
# We never see $u_i$. So the probability of a group's data is the probability given $u$,
# averaged over all the values that $u$ might have had. Groups are independent, and their
# probabilities multiply. With $f$ the binomial probability and $\varphi$ the normal
# density,

# %%
book.equation(
    "likelihood",
    r"""L(\beta, \tau) = \prod_i \int h_i(u)\, du, \qquad
    h_i(u) = \varphi(u; 0, \tau^2) \prod_j f(y_{ij} \mid u).""",
)

# %% [markdown]
# In a linear mixed model $h_i$ is a product of normal curves, so it is itself one, and
# its area is known. Here it is not. The **Laplace approximation** pretends that it is:
# find the peak $\hat u$, match a normal curve of SD $s$ to the curvature there, and take
# that curve's area. **Adaptive Gauss–Hermite quadrature** starts from the same peak and
# width, but evaluates $h_i$ itself at $K$ nodes. With the standard nodes $z_k$ and weights
# $w_k$ for the weight function $e^{-z^2/2}$,

# %%
book.equation(
    "quadrature",
    r"""\int h(u)\, du \approx s \sum_{k=1}^K w_k\, e^{z_k^2/2}\, h(\hat u + s z_k),
    \qquad \frac{1}{s^2} = -(\log h)''(\hat u).""",
)

# %% [markdown]
# The sum is exact if $h$ is that normal curve times a polynomial of degree below $2K$.
# One node gives $\sqrt{2\pi}\, s\, h(\hat u)$, which is Laplace. Here is $h$ for the
# group whose predicted effect is furthest from zero.

# %%
(effects,) = mixed.random_effects.values()
own = mixed.design.factors[0].codes == effects["Intercept"].abs().argmax()  # its rows
eta = mixed.predict(effects="zero", scale="link").to_numpy()[own]  # their fixed part
n = mixed.design.weights[own]  # their trials
y = np.rint(n * mixed.design.y[own])  # and their events
sd = tau or 1.0  # at zero there would be nothing to integrate


def log_h(u):
    p = special.expit(np.add.outer(u, eta))
    return stats.binom.logpmf(y, n, p).sum(axis=-1) + stats.norm.logpdf(u, 0, sd)


# %% [markdown]
# And here is @eq-quadrature, checked against a fine grid. Differentiating $\log h$ twice
# gives $1/s^2 = \sum_j n_j p_j (1 - p_j) + 1/\tau^2$: the information in the group's rows,
# plus that in the distribution of $u$.

# %%
peak = optimize.minimize_scalar(lambda u: -log_h(u)).x
p = special.expit(eta + peak)
s = (np.sum(n * p * (1 - p)) + 1 / sd**2) ** -0.5


def h(u):  # scaled to a height of one
    return np.exp(log_h(u) - log_h(peak))


def area(k):
    z, w = special.roots_hermitenorm(k)
    return s * np.sum(w * np.exp(z**2 / 2) * h(peak + s * z))


u = peak + s * np.linspace(-15, 15, 601)
errors = pd.Series({k: area(k) / np.trapezoid(h(u), u) - 1 for k in (1, 7, 25)})

# %% tags=["prose"]
shapes = pd.DataFrame(
    {"Integrand": h(u), "Laplace": np.exp(-(((u - peak) / s) ** 2) / 2)}, index=u
)
at = peak + s * special.roots_hermitenorm(7)[0]
book.figure(
    "integrand",
    plots.curves(
        shapes[(shapes.max(axis=1) > 5e-4)],
        "The group's effect u",
        "h(u), relative to its peak",
        colours=["quadrature", "laplace"],
        marks={"Seven nodes": pd.Series(h(at), at)},
    ),
    r"""The integrand of @eq-likelihood for one group, with {{events}} in {{trials}}, at
    the fitted $\beta$ and $\tau = {{sd}}${{why}}. Laplace takes the area under the dashed
    curve. Quadrature weighs the heights at the dots.""",
    alt="One group's integrand, a normal curve matched at its peak, and seven nodes.",
    events=book.count(y.sum(), "event"),
    trials=book.count(n.sum(), "trial"),
    why="" if tau else " (for illustration: the estimate is zero)",
)


def percent(error):
    return f"{100 * abs(error):.2g}%" if abs(error) > 1e-6 else "under 0.0001%"


book.prose(
    """
    {{look}} Laplace misses its area by {{one}}, seven nodes by {{seven}} and 25 nodes by
    {{many}}. Laplace does well when a group holds much information, because $h$ is then
    nearly normal. It does badly with a few binary outcomes and a large $\\tau$: a run of
    identical outcomes bounds $u$ in one direction only, so one side of $h$ is a cliff
    and the other is the long tail of $\\varphi$. More groups do not help, since each
    brings its own error.
    """,
    look=book.text("The integrand in @fig-integrand is lopsided.")
    if (shapes["Integrand"] - shapes["Laplace"]).abs().max() > 0.05
    else book.text("The integrand in @fig-integrand is close to a normal curve."),
    one=percent(errors[1]),
    seven=percent(errors[7]),
    many=percent(errors[25]),
)

# %% [markdown]
# ## How many nodes?
#
# A small error in each area would be harmless if it stayed the same. But it changes with
# $\beta$ and $\tau$, and the optimiser climbs to wherever the approximation is most
# flattering. So the test that matters is to fit again with more nodes, and watch the
# estimates. Each fit starts afresh, because a coarse rule's optimum can be a bad start
# for a finer one.

# %%
refits = {k: mixed.refit(nagq=k) for k in sorted({1, *nodes})}
laplace = refits[1]


# %% tags=["prose"]
def summary(fit):
    sd = fit.variance_components["sd"].iloc[0]
    return {focus: fit.params[focus], "τ": sd, "Log-likelihood": fit.llf}


paths = pd.DataFrame({k: summary(fit) for k, fit in refits.items() if fit.converged}).T
book.figure(
    "nodes",
    plots.node_paths(paths, pd.Series(summary(mixed))),
    """One model, fitted with different numbers of nodes. The square is the Laplace
    approximation, and the horizontal line is the default fit of @tbl-coefficients.""",
    alt="The estimate for {{focus}}, the SD and the log-likelihood against the nodes.",
)
shift = abs(paths[focus] - estimate) / se
laplace_fails = not laplace.converged or shift[1] > 0.25
worst = shift.drop([k for k in shift.index if k < 10]).nlargest(1)
book.prose(
    """
    Laplace, which is the default in lme4, {{result}}, against {{estimate}} ({{p}}) once
    the integral has converged. {{verdict}} {{boast}} {{later}}

    By default `mb.glmer` keeps adding nodes until neither the log-likelihood nor the
    estimates move. Here it used {{used}}. With other software, do by hand what
    @fig-nodes does.
    """,
    used=book.count(mixed.nagq, "node"),
    result=book.text(
        "gives {{value}} for `{{focus}}` ({{p}})",
        value=laplace.params[focus],
        p=book.p_value(laplace.pvalues[focus]),
    )
    if laplace.converged
    else "does not converge",
    p=book.p_value(mixed.pvalues[focus]),
    verdict="That difference comes from the arithmetic alone, not from the data."
    if laplace_fails
    else "The two are within a quarter of a standard error, so for this Laplace would do.",
    boast=book.text(
        """Laplace even reports a log-likelihood of {{laplace.llf:.1f}}, when the true
        maximum is {{mixed.llf:.1f}}."""
    )
    if laplace_fails and laplace.llf > mixed.llf + 0.5
    else "",
    later=book.text(
        """The error need not fall steadily: with as many as {{k}} nodes the estimate is
        {{value}}.""",
        k=worst.index[0],
        value=paths[focus][worst.index[0]],
    )
    if worst.max() > 0.25
    else "",
)

# %% [markdown]
# ## Two tests of one coefficient
#
# The Wald test of @tbl-coefficients measures the curvature of the log-likelihood at its
# peak, and extends it as a parabola. The likelihood-ratio test uses its real shape. Hold the
# coefficient at some value, maximise over everything else, and record twice the fall in
# log-likelihood. That curve is the *profile*. Its height at zero is the likelihood ratio,
# and the values where it is below 3.84 form a 95% interval.

# %%
curve = mb.profile_curve(mixed, focus, level=0.99)  # zeta is the ratio's square root
ratio = mb.profile_curve(mixed, focus, [0])["zeta"].iloc[0] ** 2
ratio_p = stats.chi2.sf(ratio, 1)
profile_ends = mb.profile(mixed, focus).loc[focus, ["lower", "upper"]].astype(float)

# %% tags=["prose"]
values = np.linspace(
    min(curve["value"].min(), estimate - 2.6 * se),
    max(curve["value"].max(), estimate + 2.6 * se),
    200,
)
root = np.interp(values, curve["value"], curve["zeta"], np.nan, np.nan)
deviances = (
    pd.DataFrame({"Profile": root, "Wald's parabola": (values - estimate) / se}, values)
    ** 2
)
at_zero = pd.Series([ratio, (estimate / se) ** 2], [0, 0]).loc[lambda x: x < 7]
wald_p = mixed.pvalues[focus]
wald_ends = mixed.conf_int().loc[focus]
# Positive when the profile reaches further away from zero than towards it.
skew = np.sign(estimate) * (profile_ends.sum(skipna=False) - 2 * estimate) / se
odds_ends = " to ".join(map(book.number, np.exp(profile_ends)))
wald_df = mixed.coefficients["df"][focus]
if skew > 0.4 and tau > 1:
    why = book.text(
        r"""The profile in @fig-profile is no parabola. In a GLMM a
        large coefficient can be traded against a large $\tau$, which flattens the side
        away from zero. One standard error cannot describe both sides. The likelihood
        ratio does not assume that it can, and is the better guide, though it too is a
        large-sample approximation."""
    )
elif deviances.diff(axis=1).abs().max().max() < 1:
    why = book.text(
        """The profile in @fig-profile is close to a parabola, so the standard error is a
        fair summary of it. With few events or a large variance it would not be."""
    )
else:
    why = book.text(
        """The profile in @fig-profile departs from the parabola, so the standard error
        is only a rough summary of it."""
    )
book.figure(
    "profile",
    plots.curves(
        deviances.where(deviances < 7),
        f"Coefficient of {focus}",
        "Likelihood ratio",
        colours=["glmm", "truth"],
        rule=3.84,
        marks={"Tests of zero": at_zero} if len(at_zero) else None,
    ),
    """The profile of the coefficient for `{{focus}}`, and the parabola that the Wald test
    puts in its place. The horizontal line is at 3.84.""",
    alt="The profile log-likelihood for {{focus}} beside its quadratic approximation.",
)
book.prose(
    """
    For {{label}}, Wald's test gives {{wald}} and the interval {{wald_ends}}. The
    likelihood ratio {{lr}}, and the profile interval is {{ends}}. {{reference}} {{why}}

    As an odds ratio, the estimate is {{odds}}, with the profile interval {{odds_ends}}.
    {{verdict}}
    """,
    wald=book.p_value(wald_p),
    wald_ends=book.interval(wald_ends),
    lr=book.text("is {{ratio:.2f}}, which gives {{p}}", p=book.p_value(ratio_p))
    if np.isfinite(ratio)
    else "is too far out on the profile to be computed",
    ends=book.interval(profile_ends),
    reference=book.text(
        """This is a comparison between groups, so Wald's figures use $t$ on {{wald_df}}
        degrees of freedom, and are more cautious than the parabola."""
    )
    if wald_df < 200
    else "",
    odds=np.exp(estimate),
    verdict="The two tests fall on opposite sides of 0.05: the evidence is borderline."
    if np.isfinite(ratio) and (wald_p < 0.05) != (ratio_p < 0.05)
    else "",
)

# %% [markdown]
# ## Whose probability?
#
# The coefficients of @eq-model compare two rows with the same $u_i$: they are
# *subject-specific*, or conditional. Setting $u = 0$ gives the probability for the
# typical group, the median one. The share of events in the whole population is another
# quantity, the *population-averaged* or marginal probability,

# %%
book.equation(
    "averaged",
    r"""\bar p(x) = \int \frac{1}{1 + e^{-(\beta_0 + x^\top\beta + u)}}\,
    \varphi(u; 0, \tau^2)\, du.""",
)

# %% [markdown]
# The logistic curve bends, so the average of many shifted copies is not the middle copy.
# It is flatter (@fig-averaged), and that flatter curve is the one that a GLM fits. Its
# coefficients are smaller by a factor of about $\sqrt{1 + 0.346\,\tau^2}$, the
# attenuation of @ch-random_intercepts.

# %%
rates = pd.DataFrame(
    {
        "typical": mixed.predict(effects="zero"),
        "averaged": mixed.predict(effects="averaged"),
        "glm": naive.fittedvalues,
        "observed": mixed.design.y,
    }
)

# %% tags=["prose"]
rows, trials = mixed.design.frame[list(model.predictors)], mixed.design.weights
linear = mixed.predict(effects="zero", scale="link")
few = len(rows.drop_duplicates()) <= 12
cells = [rows[x] for x in rows] if few else np.ceil(5 * linear.rank(pct=True))
sums = rates.mul(trials, axis=0).assign(n=trials).groupby(cells).sum()
probabilities = sums[rates.columns].div(sums["n"], axis=0)
reach = max(5, 2.2 * tau)
along = np.linspace(-reach, reach, 81)
shifts = tau * special.ndtri((np.arange(400) + 0.5) / 400)
copies = pd.DataFrame(special.expit(np.add.outer(along, shifts)), index=along)
two = {"Typical group": special.expit(along), "Population average": copies.mean(axis=1)}
book.figure(
    "averaged",
    plots.curves(
        pd.DataFrame(two, index=along),
        "Fixed part of the linear predictor",
        "Probability",
        colours=["conditional", "marginal"],
        behind=copies.iloc[:, 10::20],
    ),
    r"""Faint curves are groups at twenty even quantiles of $u$, with $\tau = {{tau}}$.
    The typical group is the middle one; the population average is their mean.""",
    alt="Shifted logistic curves, with the middle curve and the average of them all.",
)
book.table(
    "probabilities",
    probabilities if few else probabilities.rename_axis("Fifth"),
    "The probability of the event, four ways, {{by}}.",
    by="for each combination of the predictors"
    if few
    else "in fifths of the rows, ranked by the fixed part of the linear predictor",
    formats=".3f",
    headers={
        "typical": "GLMM, $u = 0$",
        "averaged": "GLMM, averaged",
        "glm": "GLM",
        "observed": "Observed",
    },
)
first = probabilities.iloc[0]
actual, factor = estimate / naive.params[focus], np.sqrt(1 + 0.346 * tau**2)
book.prose(
    """
    In the first row of @tbl-probabilities the typical group has probability
    {{first.typical:.3f}}. Averaged by @eq-averaged, the same fit gives
    {{first.averaged:.3f}}, and the observed proportion is {{first.observed:.3f}}.
    {{gap}} For {{label}}, the GLMM's coefficient is {{actual:.2f}} times
    the GLM's, where the approximation above predicts {{factor:.2f}}. {{misfit}}
    """,
    gap=book.text("""The first figure is no failure of the model. The average is pulled up by
    a minority of groups at high risk, and the median group is not among them.""")
    if first["typical"] < 0.6 * first["averaged"]
    else "",
    misfit=book.text(
        """Attenuation is not the only cause of a difference: the GLMM also leans more on
        comparisons within groups, and these need not agree with those between them."""
    )
    if abs(actual / factor - 1) > 0.15 or actual < 0.98
    else "",
)

# %% [markdown]
# If the population average is what we want, it can be modelled directly. *Generalised
# estimating equations* (GEE) fit the GLM's mean, and take their standard errors from how
# the residuals actually vary between groups (the sandwich estimator). That needs no
# distribution for $u$, but it does need many groups, say forty or more. With independence
# as the working correlation, the estimates are exactly the GLM's.

# %%
design = mixed.design
X = pd.DataFrame(design.X.T, columns=design.names)[mixed.params.index]
gee = sm.GEE(
    design.y,
    X,
    groups=design.factors[0].codes,
    family=sm.families.Binomial(),
    cov_struct=sm.cov_struct.Independence(),
    offset=design.offset,
    weights=design.weights,
).fit()

# %% tags=["prose"]
marginal = pd.DataFrame({"gee": gee.params, "glm_se": naive.bse, "gee_se": gee.bse})
marginal = marginal.assign(glmm=mixed.params, glmm_se=mixed.bse)
book.table(
    "gee",
    marginal.rename_axis("term"),
    "Population-averaged and subject-specific coefficients, as log-odds.",
    headers={
        "gee": "GLM and GEE",
        "glm_se": "GLM's SE",
        "gee_se": "GEE's SE",
        "glmm": "GLMM",
        "glmm_se": "GLMM's SE",
    },
)
change = (marginal["gee_se"] / marginal["glm_se"]).drop("Intercept")
most = np.log(change).abs().idxmax()
book.prose(
    """
    Of the effects in @tbl-gee, `{{most}}` has the standard error that changes most:
    {{before}} in the GLM and {{after}} by GEE. Positive correlation widens the interval for
    a comparison between groups, but can narrow it for a comparison within them, where each
    group is its own control. {{saturated}} {{few_groups}}

    Neither kind of coefficient is the right one in general. A patient who asks what a
    treatment would do to her own odds wants the subject-specific effect. A health service
    that asks how many more events it would see wants the population average.
    """,
    saturated=book.text(
        """This model is saturated, with one coefficient for each treatment in each period.
        The intercept and the main effects each use a subject at most once, so there the
        two methods agree. The interaction compares the two sequences by their totals over
        both periods, so it uses every subject twice."""
    )
    if is_saturated
    else "",
    few_groups=f"With only {n_groups} groups, GEE’s standard errors tend to be too small."
    if (n_groups := mixed.ngroups[group]) < 40
    else "",
    before=marginal["glm_se"][most],
    after=marginal["gee_se"][most],
)

# %% [markdown]
# ## Counts in groups
#
# The same step turns the Poisson regression of @ch-poisson into a GLMM. With exposure
# $N_{ij}$,

# %%
book.equation(
    "counts",
    r"""\begin{aligned}
    y_{ij} \mid u_i &\sim \operatorname{Poisson}(\mu_{ij}), \qquad u_i \sim N(0, \tau^2), \\
    \log \mu_{ij} &= \log N_{ij} + \beta_0 + x_{ij}^\top\beta + u_i.
    \end{aligned}""",
)

# %% [markdown]
# Now $e^{u_i}$ is the group's rate relative to the typical group's. The log link is
# kinder than the logit. Averaging over $u$ multiplies every mean by the same
# $e^{\tau^2/2}$, so only the intercept moves, and a rate ratio is both subject-specific
# and population-averaged.

# %%
counts = mb.glmer(count_formula, mb.load(count_data), family="poisson")
count_model = counts.design.formula
pooled = counts.refit(count_model.without_bars())  # the GLM
comparison = mb.compare(pooled, counts, names=["GLM", "GLMM"])
rate_ratios = np.exp(counts.coefficients[["estimate", "lower", "upper"]])

area = max(counts.ngroups, key=counts.ngroups.get)  # the factor with the most groups
spread = np.sqrt(counts.cov_re[area].iloc[0, 0])

# %% tags=["prose"]
if any(bar.terms for bar in count_model.bars):
    raise mb.InputError("count_formula takes random intercepts, but no random slopes.")
lead, count_labels = lessons.leading_term(counts), plots.coefficient_labels(counts)
lead_label = count_labels["label"][lead]
if count_data == "Mmmec" and lead == "uvb" and count_labels["alone"][lead]:
    lead_label = "one unit of UVB"
opposite = (counts.params * pooled.params < 0) & (counts.pvalues < 0.05)
flipped = count_labels["label"][opposite].tolist()
book.prose(
    "{{about}} We have {{counts.nobs:,}} rows in {{n:,}} groups of `{{area}}`.",
    about=book.text("The counts are deaths from melanoma in European counties.")
    if (count_data, count_model.response) == ("Mmmec", "deaths")
    else book.text("The counts are of `{{count_model.response}}`."),
    n=counts.ngroups[area],
)
book.table(
    "rates",
    counts.coefficients[["estimate", "se", "p_value"]].join(
        rate_ratios.rename(
            columns={"estimate": "ratio", "lower": "from", "upper": "to"}
        )
    ),
    """The fixed effects of @eq-counts on the log scale, and as rate ratios with 95% Wald
    intervals: `{{count_formula}}`.""",
    headers={"ratio": "Rate ratio", "from": "Lower", "to": "Upper"},
    formats=dict.fromkeys(["ratio", "from", "to"], "#.4g"),
    note=book.join(["The intercept’s row is the baseline rate.", *counts.notes], " "),
)
book.prose(
    """
    The rate ratio for {{lead_label}} is {{ratio:.3f}} (95% Wald interval {{ends}}). The
    GLM puts it at {{plain:.3f}}, and the mixed model's standard error is {{times:.2f}}
    times the GLM's. {{reversal}} {{heterogeneity}} {{others}}
    """,
    ratio=rate_ratios["estimate"][lead],
    ends=book.interval(rate_ratios.loc[lead, ["lower", "upper"]], ".3f"),
    plain=np.exp(pooled.params[lead]),
    times=counts.bse[lead] / pooled.bse[lead],
    reversal=book.text(
        """For {{flipped}}, the two models disagree about the direction. The GLM mixes
        comparisons within groups with comparisons between them."""
    )
    if flipped
    else "",
    heterogeneity=book.text(
        r"""The groups differ with $\hat\tau = {{spread}}$. On the scale of rates, 95% of
        them lie from {{ends}} times the typical group's, $e^{\pm 1.96\tau}$, at the same
        values of the predictors.""",
        ends=book.interval(np.exp([-1.96 * spread, 1.96 * spread]), ".2f"),
    )
    if spread
    else book.text(
        r"The estimate of $\tau$ is zero: these groups show no heterogeneity."
    ),
    others=[
        book.text("The SD for `{{v.group}}` is {{v.sd}}.", v=v)
        for v in counts.variance_components.itertuples()
        if v.group != area
    ],
)
book.table(
    "comparison",
    comparison[["n_parameters", "llf", "aic", "bic", "statistic", "p_value"]],
    "The Poisson model without and with random intercepts.",
    headers={"n_parameters": "Parameters", "statistic": r"$\lambda$"},
    note="Reference distribution: {{reference}}.",
    reference=comparison["reference"]["GLMM"],
)
by_aic, by_bic = comparison[["aic", "bic"]].idxmin()
book.prose(
    r"""
    The GLM is the GLMM with $\tau = 0$, so the likelihood ratio in @tbl-comparison tests
    it, and {{verdict}}. Models that are not nested can be compared by
    $\text{AIC} = -2\ell + 2k$ and $\text{BIC} = -2\ell + k \log n$, for $k$ parameters and
    $n$ rows. Lower is better, and here {{choice}}.
    Only differences mean anything, and only between fits to the same
    rows with the same kind of likelihood. `mb.compare` checks the rows, and refits mixed
    models to one approximation.
    """,
    verdict="rejects it"
    if comparison["p_value"]["GLMM"] < 0.05
    else "does not reject it",
    choice=f"both choose the {by_aic}"
    if by_aic == by_bic
    else f"AIC chooses the {by_aic} and BIC the {by_bic}",
)

# %% [markdown]
# ### Raw and shrunken rates
#
# Which groups have high rates? The raw answer divides a group's events by the number
# $E_i$ expected of a typical group with its exposure and predictors. For a small group
# that ratio is mostly noise. The model's answer, $e^{\tilde u_i}$, keeps a share of roughly
# $\tau^2 / (\tau^2 + 1/E_i)$ of the raw ratio's log, so it pulls small groups towards one
# and leaves large groups alone.

# %%
shrunken = np.exp(counts.random_effects[area]["Intercept"])
member = {f.name: f.codes for f in counts.design.factors}[area]  # each row's group
observed = np.bincount(member, counts.design.y)
expected = np.bincount(member, counts.fittedvalues) / shrunken  # had u been zero
by_area = pd.DataFrame({"raw": observed / expected, "shrunken": shrunken})

# %% tags=["prose"]
by_area["expected"] = expected
book.figure(
    "shrunken",
    plots.shrunken_rates(by_area),
    """Each group's rate relative to the typical group's, raw and as the model predicts
    it. Both axes are logarithmic.""",
    alt="Raw and shrunken rate ratios for each {{area}}, against its expected count.",
)
moved = by_area.loc[(by_area["raw"] / by_area["shrunken"] - 1).abs().idxmax()]
book.prose(
    """
    @fig-shrunken shows both. The largest relative move is for `{{area}}` {{moved.name}}, with
    {{moved.expected}} events expected: from {{moved.raw:.2f}} to {{moved.shrunken:.2f}}.
    Rank or map the shrunken rates. A league table of raw ones tends to have small groups
    at both ends.
    """
)

# %% [markdown]
# ### Why rescaling helps
#
# Mixed-model software often warns that a model is "nearly unidentifiable" and suggests
# rescaling. Units cannot change a model, but they do change the surface that the optimiser
# climbs. A predictor in the thousands has a tiny coefficient, so the log-likelihood is a
# narrow ridge. A predictor far from zero, such as a calendar year, ties its slope to the
# intercept, so the ridge also runs diagonally. No one step size suits both directions, and
# numerical derivatives lose their digits. The *condition number* of the estimates'
# covariance matrix measures the trouble: it is the ratio of the greatest curvature to the
# least.

# %%
lines = plots.coefficient_labels(counts).query("kind == 'slope' and alone")
scalings = {}
for line in lines.head(1).itertuples():  # the first numeric predictor
    z = f"scale({mb.quote_name(line.column)})"
    for term in (z, f"I(1000 * {z})", f"I({z} + 1000)"):
        refit = counts.refit(count_model.drop(line.term).add(term))
        scalings[term] = [np.linalg.cond(refit.cov_params().fillna(0)), refit.llf]

# %% tags=["prose"]
if scalings:
    book.table(
        "scaling",
        pd.DataFrame(scalings, index=["Condition number", "llf"]).T.rename_axis("term"),
        "One model, with a predictor standardised, stretched and shifted.",
        formats={
            "Condition number": lambda x: book.number(x, ".1e" if x > 1e3 else ".1f")
        },
    )
    book.prose(
        """
        The log-likelihoods in @tbl-scaling {{agree}}. This fitter centres and scales every
        column before it starts, and converts the results back. Where software does not,
        do it yourself, and a warning of this kind will often go away.
        """,
        agree="are the same"
        if np.ptp([v[1] for v in scalings.values()]) < 0.005
        else "differ only through numerical error",
    )
else:
    book.prose(
        """
        This formula has no plain numeric predictor to rescale. In any case this fitter
        centres and scales every column before it starts, and converts the results back.
        """
    )

# %% [markdown]
# ## In practice

# %% tags=["prose"]
book.finding(
    """
    For {{outcome}}, the odds ratio for {{label}} is {{odds}} {{within}} (95%
    profile interval {{odds_ends}}) and {{averaged}} averaged over the population (GEE,
    {{gee_ends}}{{doubt}}). {{warning}}
    """,
    outcome="an abnormal electrocardiogram"
    if is_trial and mixed.event == "1"
    else model.response,
    odds=np.exp(estimate),
    within="for a given subject" if group == "subject" else f"conditional on {group}",
    doubt="" if n_groups >= 40 else ", unreliable with so few groups",
    averaged=np.exp(gee.params[focus]),
    gee_ends=book.interval(np.exp(gee.conf_int().loc[focus])),
    warning=book.text(
        "The Laplace approximation, a common default, puts the first at {{value}}.",
        value=np.exp(laplace.params[focus]),
    )
    if laplace_fails and laplace.converged
    else "",
)
book.callout(
    "What to do",
    """
    - Decide first whether the question is about a group or about the population, and say
      which kind of effect you report.
    - Never give the probability at $u = 0$ as a prevalence. Use
      `predict(effects="averaged")`.
    - With a few binary outcomes in each group, do not trust Laplace. Add nodes until
      nothing moves, and report how many you used.
    - When a conclusion hangs on one coefficient, test it by likelihood ratio and give its
      profile interval.
    - Report $\\tau$ as a range of odds or rates, which a reader can picture.
    - A random intercept need not absorb all the overdispersion in counts. Run
      `mb.diagnose(fit)`, and try `family="negative_binomial"` if some remains.
    """,
    tone="practice",
)
book.callout(
    "Try it",
    """
    - {{first_try}}
    - `-p glmm.data=cbpp`, with the formula
      `cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)`: with many trials in
      each group and a modest $\\tau$, Laplace is enough.
    """,
    first_try=book.text(
        """`-p "glmm.formula=abnormal ~ active + period + (1 | subject)"`: without the
        interaction each subject is their own control, and GEE's standard error for the
        drug falls below the GLM's."""
        if is_saturated
        else "`nodes`, with every number from 1 to 30: see how the error falls."
    ),
)

# %% tags=["prose"]
book.record(
    coefficients=mixed.coefficients,
    sd=tau,
    llf=mixed.llf,
    by_nodes=paths.rename_axis("nodes"),
    integration_errors=errors,
    laplace_fails=laplace_fails,
    ratio=ratio,
    shrunken=by_area,
    profile_interval=profile_ends,
    probabilities=probabilities,
    gee=marginal.rename_axis("term"),
    count_coefficients=counts.coefficients,
    count_sd=spread,
    count_comparison=comparison,
    scalings=scalings,
)
last = marginal.index[-1]
checked = [
    ("GLM: first effect", naive.params[focus], "1.110"),
    ("GLM: its SE", naive.bse[focus], "0.574"),
    *zip(
        [book.text("GLMM: {{term}}", term=term) for term in X],
        mixed.params,
        ["-4.981", "3.578", "2.772", "-3.319"],
        strict=False,
    ),
    ("GLMM: SE of the first effect", se, "2.107"),
    ("GLMM: SD", tau, "4.915"),
    ("GLMM: log-likelihood", mixed.llf, "-67.5402"),
    ("Laplace: first effect", laplace.params[focus], "9.99"),
    ("Laplace: its p-value", laplace.pvalues[focus], "0.001"),
    *[
        ("Ten nodes: first effect", refits[k].params[focus], "5.84")
        for k in {10} & {*nodes}
    ],
    ("Wald p-value", wald_p, "0.089"),
    ("Likelihood-ratio p-value", ratio_p, "0.039"),
    ("Probability at a zero effect", first["typical"], "0.007"),
    ("Probability, averaged", first["averaged"], "0.171"),
    ("Proportion observed", first["observed"], "0.176"),
    ("GLM: SE of the last term", marginal["glm_se"][last], "0.771"),
    ("GEE: SE of the last term", marginal["gee_se"][last], "0.979"),
]
for row in checked:
    book.reference(*row, depends_on=["data", "formula", "event"])
inputs = ["count_data", "count_formula"]
book.reference("Poisson GLMM: slope", counts.params[lead], "-0.0344", depends_on=inputs)
book.reference("Poisson GLMM: its SE", counts.bse[lead], "0.0100", depends_on=inputs)
# The write-up's own counts are not bundled, but a reader may have them.
ohio = {
    "Intercept": "-8.9445",
    "sex[male]": "1.1021",
    "race[white]": "0.0475",
    "I(year - 1967)": "0.03669",
}
if counts.nobs == 7392 and lessons.fingerprint(counts) == "95409358":
    for term, value in ohio.items():
        book.reference("Ohio: {{term}}", counts.params[term], value, depends_on=[])
    book.reference("Ohio: SD of counties", spread, "0.2040", depends_on=[])
book.departure(
    "cheat_sheet",
    """It offers the Laplace approximation and adaptive quadrature as alternatives. With
    few binary outcomes in each group they can give quite different answers, so
    @ch-glmm fits with more nodes until the estimates settle, and checks the Wald test
    against the likelihood ratio.""",
)
