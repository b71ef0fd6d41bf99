# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Poisson regression
#
# What makes an event more frequent? Deaths, accidents and infections come as counts,
# and a count means little until we know how much opportunity there was for it. This
# chapter turns counts into rates, and then confronts the usual fault of the Poisson
# model: real counts vary more than it allows.

# %%
import numpy as np
import pandas as pd
from scipy import special

import mixedbook as mb
from mixedbook import book, lessons, plots

# %% tags=["parameters"]
data: book.Data = "Mmmec"  # The table of counts
# The model. A random term is used only in the last comparison, and may be left out
formula = "deaths ~ uvb + offset(log(expected)) + (1 | region)"
binomial_data: book.Data = "cbpp"  # A table of events out of trials
# Its model, for the comparison of binomial with Poisson
binomial_formula = "cbind(incidence, size - incidence) ~ factor(period)"

# %% [markdown]
# ## The data

# %%
table = mb.load(data)
given = mb.parse_formula(formula, table.columns)
model = given.without_bars()  # the formula, less any random terms

# %% tags=["prose"]
raw = plots.observed(given, table, "poisson")
if data == "Mmmec" and model.response == "deaths" and "uvb" in model.predictors:
    book.prose(
        """
        The data count men's `deaths` from malignant melanoma from 1971 to 1980, in
        {{n}} counties of the European Community. `expected` is the number of deaths
        that a county's population would have had at common rates, and `uvb` is the
        dose of ultraviolet B that reaches the ground there, centred. Sunlight causes
        melanoma. Do sunnier counties have more of it?
        """,
        n=len(table),
    )
else:
    book.prose(lessons.question(model, table))
quantity = "rate" if model.offsets else "mean count"
book.prose("@fig-raw pools the rows to show the {{quantity}} along each predictor.")
book.figure(
    "raw",
    raw,
    """The observed {{quantity}}, with 95% intervals that take the counts to be Poisson.
    A predictor with many values is cut into bins of about equal size.""",
    alt="The {{quantity}} of {{model.response}} against {{model.predictors}}.",
)

# %% [markdown]
# ## Counts, exposure and rates
#
# Suppose that an event has very many chances to occur, each small and independent of
# the others. The number that do occur has the Poisson distribution, the limit of the
# binomial as $n$ grows with $np = \mu$ held fixed:
#
# $$P(y) = \frac{e^{-\mu}\mu^y}{y!}, \qquad y = 0, 1, 2, \dots, \qquad
# \operatorname{E}(y) = \operatorname{Var}(y) = \mu.$$
#
# It is the natural model for a rare disease in a large population. There is no fixed
# number of trials and no upper limit, and one parameter sets both the mean and the
# variance. The canonical link is the log (@logistic:tbl-families), which keeps the mean
# positive and makes effects multiply.
#
# Twice the population, or twice the time at risk, should bring twice the events. So we
# model the *rate* $\mu_i / N_i$, where $N_i$ is the *exposure* of row $i$. Take logs and
# move the exposure to the right:

# %%
book.equation(
    "model",
    r"""\begin{aligned}
    y_i &\sim \operatorname{Poisson}(\mu_i), \\
    \log \mu_i &= \log N_i + \beta_0 + \beta_1 x_{i1} + \dots + \beta_k x_{ik}.
    \end{aligned}""",
)

# %% [markdown]
# The term $\log N_i$ is an *offset*: a predictor whose coefficient is fixed at one.
# Dividing the counts by $N_i$ beforehand would not do. One death in a thousand and a
# hundred in a hundred thousand are the same rate, but the second is known ten times as
# precisely, and only the count says so.

# %%
fit = mb.glm(model, table, family="poisson")

# %% tags=["prose"]
lessons.leading_term(fit)  # refuses a fit with no effect to read
lessons.coefficient_table(fit, table, "log")

# %% [markdown]
# ## Rate ratios
#
# Raise $x_j$ by one, and hold the exposure and the other predictors fixed. The log of
# the mean rises by $\beta_j$, so the mean goes from $\mu$ to $\mu^* = e^{\beta_j}\mu$.
# The exposure cancels, and what is left is the *rate ratio*, or incidence rate ratio:

# %%
book.equation("rate-ratio", r"e^{\beta_j} = \frac{\mu^* / N}{\mu / N}.")

# %%
ratios = np.exp(fit.coefficients[["estimate", "lower", "upper"]])
focus = lessons.leading_term(fit)  # the coefficient with the largest |z|
ratio, lower, upper = ratios.loc[focus]

# %% tags=["prose"]
labels = plots.coefficient_labels(fit)
label = labels["label"][focus]
if data == "Mmmec" and focus == "uvb" and labels["alone"][focus]:
    label = "one unit of UVB"
book.prose(
    """
    As with odds ratios, the interval comes from exponentiating the ends of the interval
    for $\\beta_j$. For {{label}}{{which}} the rate ratio is {{ratio:.3f}} (95% Wald
    interval {{ends}}), a change of {{change:+.1%}}. {{compound}} The intercept gives the
    {{quantity}} when every $x_j$ is zero, $e^{\\beta_0} = {{start}}$.
    """,
    which=book.text(r", the coefficient with the largest $\left|z\right|$,")
    if len(labels) > 1
    else "",
    ends=book.interval([lower, upper], ".3f"),
    change=ratio - 1,
    compound=book.text(
        "Ratios compound: over five units the factor is {{five:.3f}}, the fifth power.",
        five=ratio**5,
    )
    if labels["kind"][focus] == "slope"
    else "",
    start=ratios["estimate"]["Intercept"],
)
if data == "Mmmec" and [str(o.text) for o in model.offsets] == [
    "offset(log(expected))"
]:
    book.prose(
        """
        Here the exposure is not a population but a number of expected deaths. The
        "rate" is therefore observed over expected deaths, a *standardised mortality
        ratio*, and a value of 1 is what the common rates predict. {{surprise}}
        """,
        surprise=book.text("""Mortality falls as the UVB dose rises. That does not make sunlight
        protective: these are comparisons between places, whose people also differ in
        skin, in habits and in how their deaths are certified.""")
        if "uvb" in ratios.index and ratios["upper"]["uvb"] < 1
        else "",
    )

# %% [markdown]
# ## What goes wrong without the offset
#
# Leave the offset out, and the model describes counts where we wanted rates. The log of
# the exposure becomes an omitted variable, with the two usual results. A predictor that
# goes with the size of a row takes the credit for that size. And the differences in
# size that remain are left over as noise.

# %%
bare = fit.refit(model.edited(offsets=()))  # the same formula, without its offset
bare_ratio = np.exp(bare.params[focus])

# %% tags=["prose"]
counts = pd.Series(fit.design.y, name=model.response)
exposure = pd.Series(np.exp(fit.design.offset), name="Exposure")
exposure_varies = exposure.max() > 1.0001 * exposure.min()
if exposure_varies:
    book.figure(
        "exposure",
        plots.counts_by_exposure(counts, exposure),
        """Counts against exposure, on log axes. If all rows had the same rate, they
        would scatter about the line.""",
        alt="A scatter plot of {{model.response}} against exposure, with a rising line.",
    )
    book.prose(
        """
        The largest exposure in @fig-exposure is {{span}} times the smallest.
        Without the offset, the ratio for {{label}} is {{bare_ratio:.3f}} in place
        of {{ratio:.3f}}{{verdict}}. The log-likelihood {{moves}} by {{gap:,.0f}} with no
        change in the number of parameters.
        """,
        span=exposure.max() / exposure.min(),
        verdict=", which reverses the direction of the effect"
        if bare.params[focus] * fit.params[focus] < 0
        else ", inside the interval above"
        if lower < bare_ratio < upper
        else ", outside the interval above",
        moves="falls" if bare.llf < fit.llf else "rises",
        gap=abs(bare.llf - fit.llf),
    )
else:
    book.prose(
        """
        This formula gives every row the same exposure, so there is nothing to lose.
        That is right only if all rows had the same opportunity for events. If they did
        not, add a term such as `offset(log(population))`.
        """
    )

# %% [markdown]
# ## Binomial or Poisson?
#
# Ask whether the count has a ceiling. If each of $n$ individuals can have the event at
# most once, the count is binomial, and the logit gives odds ratios. If events can recur,
# or the denominator is time or area, it is Poisson, and the log gives rate ratios. When
# the event is rare the two agree, because $p/(1-p) \approx p$ and
# $np(1-p) \approx np$. We can see how closely by fitting both to one binomial table,
# with the trials as the Poisson's exposure.

# %%
logistic = mb.glm(binomial_formula, mb.load(binomial_data), family="binomial")

n = logistic.design.weights
as_counts = logistic.design.frame.assign(n_events=logistic.design.y * n, n_trials=n)
terms = " + ".join(map(str, logistic.design.formula.terms)) or "1"
loglinear = mb.glm(f"n_events ~ {terms} + offset(log(n_trials))", as_counts, "poisson")

# %% tags=["prose"]
both = pd.DataFrame({"odds": np.exp(logistic.params), "odds_se": logistic.bse})
both = both.assign(rate=np.exp(loglinear.params), rate_se=loglinear.bse)
names = plots.coefficient_labels(logistic)["label"].to_dict()
book.table(
    "binomial",
    both.rename(index=names | {"Intercept": "Baseline odds, or rate"}),
    "One table, fitted as a binomial and as a Poisson.",
    note="Binomial: `{{binomial_formula}}`. Poisson: `{{loglinear.formula}}`.",
    headers={
        "odds": "Odds ratio",
        "odds_se": "SE of its log",
        "rate": "Rate ratio",
        "rate_se": "SE of its log",
    },
)
highest = logistic.fittedvalues.max()
book.prose(
    """
    {{about}} The highest fitted probability is {{highest:.2f}}. There the odds exceed the
    probability by {{excess:.0%}}, and the Poisson overstates the variance of a count by
    the same factor, $1/(1-p)$. {{verdict}}
    """,
    about=book.text(
        """The data behind @tbl-binomial count new cases of bovine pleuropneumonia in
        {{herds}} Ethiopian herds, quarter by quarter. No herd can have more cases than
        cattle.""",
        herds=mb.load("cbpp")["herd"].nunique(),
    )
    if binomial_data == "cbpp"
    else book.text("@tbl-binomial has the two fits."),
    excess=highest / max(1 - highest, 1e-9),
    verdict="With events this rare, either model will serve."
    if highest < 0.1
    else "The event is too common for an odds ratio to be read as a ratio of risks.",
)

# %% [markdown]
# ## Overdispersion
#
# Back to the counts of @tbl-coefficients. Their model makes three claims: the log of the mean
# is linear in the terms, the counts are independent, and the variance equals the mean.
# The standard errors rest on the last two. If the variance is right, each *Pearson residual*
# $(y_i - \hat\mu_i)/\sqrt{\hat\mu_i}$ has a variance near one. With $n$ rows and
# $k + 1$ coefficients, the *dispersion* is their mean square:

# %%
book.equation(
    "dispersion",
    r"""\hat\phi = \frac{1}{n - k - 1}
    \sum_i \frac{(y_i - \hat\mu_i)^2}{\hat\mu_i}.""",
)

# %%
pearson = fit.resid / np.sqrt(fit.fittedvalues)
residual_df = pearson.count() - fit.params.count()
dispersion = (pearson**2).sum() / residual_df
dispersion_p = special.chdtrc(residual_df, dispersion * residual_df)  # χ² tail

# %% tags=["prose"]
overdispersed = dispersion_p < 0.05
if overdispersed:
    verdict = book.text(
        """That is more than chance would give ({{p}}, from $\\chi^2$ on
        {{residual_df:,}} degrees of freedom), so the counts are *overdispersed*, and the
        Poisson intervals are too narrow.""",
        p=book.p_value(dispersion_p),
    )
elif dispersion_p > 0.99:
    verdict = "These counts vary less than Poisson counts, which is unusual."
else:
    verdict = book.text(
        "That is no more than chance would give ({{p}}), so the remedies below are a precaution.",
        p=book.p_value(dispersion_p),
    )
book.prose(r"Here $\hat\phi = {{dispersion:.2f}}$. {{verdict}}")

# %% [markdown]
# An excess is common, because no formula holds every cause. Rows with the same predictors
# then have different true means $m$, scattered about $\mu$. By the law of total variance,
#
# $$\operatorname{Var}(y) = \operatorname{E}\{\operatorname{Var}(y \mid m)\}
# + \operatorname{Var}\{\operatorname{E}(y \mid m)\} = \mu + \operatorname{Var}(m).$$
#
# The two standard remedies differ in whether $\operatorname{Var}(m)$ grows as $\mu$ or as
# $\mu^2$:

# %%
book.equation(
    "variances",
    r"""\underbrace{\operatorname{Var}(y) = \phi\,\mu}_{\text{quasi-Poisson}} \qquad\qquad
    \underbrace{\operatorname{Var}(y) = \mu + \mu^2/\kappa}_{\text{negative binomial}}""",
)

# %% [markdown]
# **Quasi-Poisson** keeps the Poisson estimates and multiplies every standard error by
# $\sqrt{\hat\phi}$. It specifies a mean and a variance but no distribution, so it has no
# likelihood and no AIC. The **negative binomial** is the distribution that results when
# $m$ is gamma with shape $\kappa$. It gives large counts less weight than
# the Poisson does, so its estimates move as well. The shape must be estimated:
# statsmodels' GLM family of that name fixes it at one unless told otherwise.

# %%
quasi = fit.refit(family="quasipoisson")
negative = fit.refit(family="negative_binomial")
shape_test = mb.compare(fit, negative).iloc[1]
fits = {"Poisson": fit, "Quasi-Poisson": quasi, "Negative binomial": negative}

is_large = fit.fittedvalues.rank(pct=True) > 0.5
small, large = (pearson[~is_large] ** 2).mean(), (pearson[is_large] ** 2).mean()
book.figure(
    "variance",
    plots.mean_variance(fits),
    """The variance that each model claims, and the mean squared residual of the Poisson
    fit in bins of its fitted mean. Both axes are logarithmic.""",
    alt="Binned variances against means, with a line for each of three models.",
)

# %% tags=["prose"]
lean = ""
if overdispersed and large > 1.5 * small:
    lean = ", a rise that favours the negative binomial"
elif overdispersed and large < small:
    lean = ", which gives no reason to prefer the negative binomial"
book.prose(
    """
    @fig-variance is the way to choose between them: a constant multiple of the mean is
    a line parallel to the Poisson's, and the negative binomial bends upwards. {{halves}}
    {{shape}}
    """,
    halves=book.text(
        """The squared Pearson residuals average {{small:.2f}} in the rows with smaller means
        and {{large:.2f}} in those with larger ones{{lean}}."""
    )
    if is_large.any() and not is_large.all()
    else "",
    shape=book.text(
        r"""The estimated shape is $\kappa = {{negative.shape}}$, so the true rates vary
        with a standard deviation of {{cv:.0%}} of their mean. Against the Poisson, which
        is the limit $\kappa \to \infty$, the likelihood ratio is
        {{shape_test.statistic:,.1f}} ({{p}}).""",
        cv=negative.shape**-0.5,
        p=book.p_value(shape_test["p_value"]),
    )
    if shape_test["statistic"] > 0
    else book.text(
        r"""Here the likelihood is greatest as $\kappa \to \infty$, where the negative
        binomial is the Poisson."""
    ),
)

# %% [markdown]
# ## What neither remedy repairs
#
# Both remedies give each row its own, independent, extra noise. But the causes that a
# formula omits are often shared by rows from one place or one person. Such rows repeat
# each other's information, and no rescaling of the variance accounts for that. A random
# intercept for each group does.

# %%
if given.bars:  # the formula has a random term
    fits["GLMM"] = mb.glmer(formula, table, family="poisson")

# %% tags=["prose"]
side_by_side = pd.DataFrame(
    {name: f.coefficients.loc[focus] for name, f in fits.items()}
).T[["estimate", "se", "lower", "upper"]]
side_by_side["aic"] = [f.aic if f.nobs == fit.nobs else np.nan for f in fits.values()]
book.table(
    "models",
    side_by_side.rename_axis("model"),
    "The log rate ratio for {{label}} under each model, with 95% Wald intervals.",
    note=book.join(
        [note for note in fits.get("GLMM", fit).notes if note not in fit.notes], " "
    ),
)
book.figure(
    "models",
    plots.forest(fits),
    "The rate ratios under each model, with 95% Wald intervals.",
    alt="Rate ratios and intervals from the models {{names}}.",
    names=list(fits),
)
se = side_by_side["se"]
remedies = book.text(
    """In @tbl-models and @fig-models, quasi-Poisson multiplies the standard error by
    {{q:.2f}} and the negative binomial by {{nb:.2f}}.""",
    q=se["Quasi-Poisson"] / se["Poisson"],
    nb=se["Negative binomial"] / se["Poisson"],
)
grouped_finding = ""
if given.bars:
    aic = side_by_side["aic"]
    best = aic.idxmin().replace("GLMM", "mixed").replace("Neg", "neg")
    understated = se["GLMM"] > 1.1 * se[["Quasi-Poisson", "Negative binomial"]].max()
    book.prose(
        """
        {{remedies}} The mixed model adds `{{bars}}`, and its standard error is
        {{times:.2f}} times the Poisson's. {{verdict}} {{best}} @ch-glmm develops the mixed model.
        """,
        bars=" + ".join(map(str, given.bars)),
        times=se["GLMM"] / se["Poisson"],
        verdict="Both remedies fall short: they count related rows as separate evidence."
        if understated
        else book.text(
            """For this coefficient the groups add little or no uncertainty beyond what
            the remedies allow. They matter most for a predictor that varies mainly
            between groups."""
        ),
        best=f"The lowest AIC is that of the {best} model."
        if pd.notna(aic["GLMM"])
        else "",
    )
    if understated:
        grouped_finding = book.text(
            """A random effect of {{groups}} makes the standard error {{times:.1f}} times the
            Poisson's, and the ratio {{moved:.3f}} ({{ends}}).""",
            times=se["GLMM"] / se["Poisson"],
            ends=book.interval(np.exp(fits["GLMM"].conf_int().loc[focus]), ".3f"),
            groups=list(fits["GLMM"].ngroups),
            moved=np.exp(fits["GLMM"].params[focus]),
        )
else:
    book.prose(
        """
        {{remedies}}
        The formula names no groups, so all three models take the rows to be independent.
        Add a term such as `(1 | area)` to `formula`, and the mixed model of @ch-glmm
        joins the comparison.
        """
    )

# %% [markdown]
# ## Checking the mean
#
# A wrong mean inflates the dispersion too, and no choice of variance mends it. Three
# checks are quick. The link test of @ch-logistic adds the square of the fitted log rate.
# The offset's coefficient can be set free, to see whether counts really are proportional
# to exposure. Both use the quasi-Poisson, or they would mistake extra noise for a
# pattern. Last, compare the number of zeros with the number that each model expects.

# %%
log_exposure = fit.design.offset
log_rate = np.log(fit.fittedvalues.clip(1e-12)) - log_exposure
rows = fit.design.frame.assign(log_rate_squared=log_rate**2, log_exposure=log_exposure)

checks = {}
for extra in ["log_rate_squared", "log_exposure"]:
    if lessons.adds_to(fit, rows[extra]):  # unless the model holds it already
        wider = mb.glm(f"{model} + {extra}", rows, family="quasipoisson")
        checks[extra] = wider.coefficients.loc[extra]

kappa = negative.shape
zeros = {
    "observed": (fit.design.y == 0).sum(),
    "poisson": np.exp(-fit.fittedvalues).sum(),
    "negative": ((1 + negative.fittedvalues / kappa) ** -kappa).sum(),
}

# %% tags=["prose"]
lines = []
if (check := checks.get("log_rate_squared")) is not None:
    verdict = (
        "so the log rate is not simply linear in these terms: look for a curve or an interaction"
        if check["p_value"] < 0.05
        else "which is no clear sign of a wrong link or a missing curve"
    )
    lines += [
        book.text(
            "The link test gives {{p}}, {{verdict}}.", p=book.p_value(check["p_value"])
        )
    ]
else:
    lines += [
        "The model can already fit the square of its log rate, so there is no link test."
    ]
if (check := checks.get("log_exposure")) is not None:
    direction = "higher" if check["estimate"] > 0 else "lower"
    lines += [
        book.text(
            """Set free, the coefficient of log exposure is {{power:.3f}} (95% Wald interval
            {{ends}}), which {{verdict}}.""",
            power=1 + check["estimate"],
            ends=book.interval(1 + check[["lower", "upper"]], ".3f"),
            verdict="is consistent with 1"
            if check["p_value"] >= 0.05
            else f"suggests that rows with more exposure have {direction} rates",
        )
    ]
if checks:
    lines += ["Such tests overstate the evidence if the rows are not independent."]
book.prose(
    """
    {{lines}} The data have {{observed}}; the Poisson expects {{zeros[poisson]:,.1f}}
    and the negative binomial {{zeros[negative]:,.1f}}. @fig-curves sets the fitted
    {{quantity}} beside the data.
    """,
    lines=book.join(lines, " "),
    observed=book.count(zeros["observed"], "zero"),
)
book.figure(
    "curves",
    plots.effects({"Poisson": fit, "Negative binomial": negative}, observed=True),
    """The fitted {{quantity}} with 95% Wald intervals, with any other predictors at their
    average on the log scale. The observed values, in grey, are not so adjusted.""",
    alt="Fitted and observed {{quantity}} against {{model.predictors}}, for two models.",
)

# %% [markdown]
# ## In practice

# %% tags=["prose"]
book.finding(
    """
    For {{outcome}}, the rate ratio for {{label}} is {{ratio:.3f}} (95% {{method}} interval
    {{ends}}). The dispersion is {{dispersion:.2f}}, {{effect}}. {{grouped_finding}}
    {{infinite}}
    """,
    infinite=lessons.without_estimate(fit),
    method="quasi-Poisson" if overdispersed else "Wald",
    ends=book.interval(
        np.exp((quasi if overdispersed else fit).conf_int().loc[focus]), ".3f"
    ),
    effect=book.text(
        "and allowing for it multiplies the Poisson standard error by {{root:.1f}}",
        root=se["Quasi-Poisson"] / se["Poisson"],
    )
    if overdispersed
    else "which shows no excess over the Poisson",
    outcome="melanoma deaths"
    if (data, model.response) == ("Mmmec", "deaths")
    else model.response,
)
book.callout(
    "What to do",
    """
    - Model the count, with the log of the exposure as an offset. If the count has a
      ceiling that it comes anywhere near, use the binomial.
    - Never report a Poisson standard error without looking at the dispersion.
      `mb.diagnose(fit)` checks it, and the zeros, by simulation, which is safer than
      $\\chi^2$ when most means are small.
    - If it is well above one, look first for a fault in the mean. Then ask whether the
      rows come in groups. If they do, fit a mixed model; if not, choose between
      quasi-Poisson and the negative binomial by how the variance grows.
    """,
    tone="practice",
)
book.callout(
    "Try it",
    """
    - `-p poisson.formula=…`, with another factor that explains some of the variation: the
      dispersion falls, and the other coefficients may move.
    - The same without its offset: the dispersion takes up the differences in size.
    - `binomial_data` and `binomial_formula` for a common event: odds ratios and rate ratios
      part company.
    """,
)

# %% tags=["prose"]
book.record(
    models=side_by_side.rename_axis("model"),
    dispersion=dispersion,
    shape=negative.shape,
    rate_ratios=ratios["estimate"],
    without_offset=bare.params,
    binomial=both,
    zeros=zeros,
    overdispersed=overdispersed,
    grouped_finding=str(grouped_finding),
    checks=checks,
)
inputs = ["data", "formula"]
for name, (estimate, error) in {
    "Poisson": ("-0.0572", "0.0027"),
    "Quasi-Poisson": ("-0.0572", "0.0061"),
    "Negative binomial": ("-0.0480", "0.0053"),
    "GLMM": ("-0.0344", "0.0100"),
}.items():
    if name in fits:
        row = side_by_side.loc[name]
        book.reference("{{name}}: slope", row["estimate"], estimate, depends_on=inputs)
        book.reference("{{name}}: its SE", row["se"], error, depends_on=inputs)
book.reference("Dispersion", dispersion, "5.26", depends_on=inputs)
book.reference("Negative binomial shape", negative.shape, "6.91", depends_on=inputs)
book.departure(
    "cheat_sheet",
    """Its one remedy for overdispersion is quasi-Poisson. @ch-poisson adds the negative
    binomial, and explains why neither allows for rows that come in groups.""",
)
