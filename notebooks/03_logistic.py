# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Logistic regression
#
# What changes the chance of an event, and by how much? When the outcome is yes or no,
# a straight line with normal noise cannot be the model. This chapter builds the
# generalised linear model (GLM) that replaces it, and shows how to read, test and
# check one. The rows are independent here; @ch-glmm lets them come in groups.

# %%
import numpy as np
import pandas as pd
from scipy import special

import mixedbook as mb
from mixedbook import book, lessons, plots

# %% tags=["parameters"]
data: book.Data = "births14"  # The table to analyse
# The model. A random term such as (1 | clinic) serves only to check independence
formula = "premie ~ sex + habit + I(mage - 25)"
event: str | None = None  # The value of the response to model; by default the second

# %% [markdown]
# ## The data

# %%
table = mb.load(data)
given = mb.parse_formula(formula, table.columns)
model = given.without_bars()  # the formula, less any random terms

# %% tags=["prose"]
raw = plots.observed(given, table, "binomial", event)
if data == "births14" and set(model.variables) == {"premie", "sex", "habit", "mage"}:
    book.prose(
        """
        The data are a random sample of {{n:,}} births in the United States in 2014.
        `premie` says whether the baby was born preterm. We know the baby's `sex`, the
        mother's age, `mage`, and her `habit` as a smoker or non-smoker. Which of these
        go with an early birth?
        """,
        n=len(table),
    )
else:
    book.prose(lessons.question(model, table))
book.prose(
    """
    A scatter plot of yeses and noes shows little, so @fig-raw pools them into
    proportions. Each panel ignores any other predictor. A model is needed to hold the
    others fixed, and to say which differences are more than chance.
    """
)
book.figure(
    "raw",
    raw,
    """Observed proportions with 95% Wilson intervals. A predictor with many values
    is cut into bins of about equal size.""",
    alt="The proportion of events in {{model.response}} against {{model.predictors}}.",
)

# %% [markdown]
# ## From linear to generalised linear
#
# Least squares fails a binary outcome twice. A line eventually leaves the range 0 to 1.
# And the variance is not constant: an event of probability $p$ has variance $p(1-p)$,
# so rows near one half are noisier than rows near the ends. A GLM repairs both faults
# by splitting the model into three parts.
#
# 1. The **random component** is the distribution of the response $y_i$, with mean
#    $\mu_i$.
# 2. The **systematic component** is the linear predictor $\eta_i = x_i^\top\beta$.
# 3. The **link** $g$ joins them: $g(\mu_i) = \eta_i$.
#
# Nowhere is there an error term $\varepsilon_i$ with a variance of its own. The
# randomness lies in the distribution, and for binary data and counts the mean alone
# fixes the variance. @ch-random_intercepts shows what follows when the data hold more
# noise than that.
#
# The distribution comes from the *exponential family*, whose densities have the form

# %%
book.equation(
    "family",
    r"""f(y \mid \theta) =
    \exp\left\{ \frac{y\theta - b(\theta)}{a(\phi)} + c(y, \phi) \right\}.""",
)

# %% [markdown]
# The functions $a$, $b$ and $c$ are known, $\theta$ is the *natural parameter*, and
# $\phi$ sets the scale. A density integrates to one whatever $\theta$ is, so the
# derivatives of that integral with respect to $\theta$ are zero. The first says that
# $\operatorname{E}\{y - b'(\theta)\} = 0$, and the second that
# $\operatorname{E}[\{y - b'(\theta)\}^2] = a(\phi)\, b''(\theta)$. One function, $b$, thus
# gives both the mean and the variance:
#
# $$\operatorname{E}(y) = b'(\theta), \qquad
# \operatorname{Var}(y) = a(\phi)\, b''(\theta).$$
#
# For a single yes or no, write the probability of the outcome as an exponential:
#
# $$p^y (1-p)^{1-y} = \exp\left\{ y \log\frac{p}{1-p} + \log(1-p) \right\}.$$
#
# So $\theta$ is the log of the odds $p/(1-p)$, and
# $b(\theta) = -\log(1-p) = \log(1+e^\theta)$, whose two derivatives are $p$ and
# $p(1-p)$. @tbl-families gives the result of the same exercise for three more
# distributions.

# %% tags=["prose"]
logit, softplus = r"$\log\frac{p}{1-p}$", r"$\log(1+e^\theta)$"
mu, variance = r"$\mu$", r"$\sigma^2$"
families = pd.DataFrame(
    {
        "Bernoulli": [logit, softplus, "$1$", "$p$", "$p(1-p)$"],
        "Binomial": [logit, softplus, "$1/n$", "$p$", "$p(1-p)/n$"],
        "Poisson": [r"$\log\mu$", r"$e^\theta$", "$1$", mu, mu],
        "Normal": [mu, r"$\theta^2/2$", variance, mu, variance],
    },
    index=["theta", "b", "a", "Mean", "Variance"],
)
book.table(
    "families",
    families.T.map(book.text).rename_axis("Distribution"),
    "Four members of the exponential family.",
    headers={"theta": r"$\theta$", "b": r"$b(\theta)$", "a": r"$a(\phi)$"},
    note=r"""The binomial's $y$ is the proportion of events in $n$ trials. Only the
    normal has a scale to estimate; in the others $\theta$ is the sole unknown.""",
)

# %% [markdown]
# The link that makes $\eta = \theta$ is called *canonical*: the identity for the normal,
# the log for the Poisson, and for binary data the *logit*, or log-odds, which gives
# logistic regression. Any curve that rises from 0 to 1 would keep the probabilities in
# range, and @fig-links shows two others in common use. The probit arises when a normal
# variable crosses a threshold. The complementary log-log arises when the event is "at
# least one" of a Poisson count.

# %%
eta = np.linspace(-5, 5, 101)
links = {
    "logit": 1 / (1 + np.exp(-eta)),
    "probit": special.ndtr(eta),
    "cloglog": 1 - np.exp(-np.exp(eta)),
}
book.figure(
    "links",
    plots.curves(
        pd.DataFrame(links, eta),
        "Linear predictor η",
        "Probability",
        colours=["glm", "probit", "cloglog"],
    ),
    """Three ways from a linear predictor to a probability. The probit is close to a
    logit with its axis shrunk by about 1.7; the complementary log-log is lopsided.""",
    alt="Three S-shaped curves that rise from zero to one.",
)

# %% [markdown]
# ## The model
#
# With $p_i$ the probability of the event in row $i$, logistic regression says

# %%
book.equation(
    "model",
    r"""\begin{aligned}
    y_i &\sim \operatorname{Binomial}(n_i, p_i), \\
    \log\frac{p_i}{1-p_i} &= \beta_0 + \beta_1 x_{i1} + \dots + \beta_k x_{ik},
    \end{aligned}""",
)

# %% [markdown]
# where $y_i$ counts the events in $n_i$ trials, and $n_i = 1$ when a row is one yes or
# no. Under a canonical link the likelihood is greatest where
# $\sum_i x_{ij}(y_i - n_i p_i) = 0$ for every column $j$: as in least squares, the
# residuals are orthogonal to the predictors. The equations are not linear in $\beta$.
# Newton's method solves them as a short series of weighted least-squares fits, with
# weights $n_i p_i(1-p_i)$.

# %%
fit = mb.glm(model, table, family="binomial", event=event)

trials = fit.design.weights
events, fitted_events = trials @ fit.design.y, trials @ fit.fittedvalues

# %% tags=["prose"]
lessons.leading_term(fit)  # refuses a fit with no effect to read
labels, rows = plots.coefficient_labels(fit), fit.design.frame
lessons.coefficient_table(fit, table, "log-odds")
book.prose(
    """
    The fit in @tbl-coefficients uses {{fit.nobs:,}} rows, with {{events:,.0f}}
    events{{which}}. Its fitted probabilities predict {{fitted_events:,.1f}}, and that is no
    evidence of a good fit: the equation for the intercept forces the two totals to agree.
    """,
    which=book.text(" (the value “{{fit.event}}”)") if fit.event else "",
)

# %% [markdown]
# ## Odds ratios
#
# Raise $x_j$ by one and hold the rest fixed. The log-odds rise by $\beta_j$, so the odds
# are multiplied by $e^{\beta_j}$. When $x_j$ is 1 for the exposed and 0 for the others,
# with probabilities $p_1$ and $p_0$, that factor is the *odds ratio*

# %%
book.equation("odds-ratio", r"e^{\beta_j} = \frac{p_1 / (1 - p_1)}{p_0 / (1 - p_0)}.")

# %% [markdown]
# The estimate $\hat\beta_j$ is close to normal, and its exponential is skewed. So form
# the interval $\hat\beta_j \pm 1.96\,\text{SE}$ first, then exponentiate its two ends.
# The exponential keeps order, so the new interval covers the true odds ratio exactly as
# often as the old one covers $\beta_j$.

# %%
ratios = np.exp(fit.coefficients[["estimate", "lower", "upper"]])
focus = lessons.leading_term(fit)  # the coefficient with the largest |z|
ratio, lower, upper = ratios.loc[focus]

# %% tags=["prose"]
book.figure(
    "ratios",
    plots.forest(fit),
    """Odds ratios with 95% Wald intervals. The axis is logarithmic, so that doubling
    and halving are equally far from 1.""",
    alt="The odds ratio and interval of each of {{n}} coefficients.",
    n=len(labels),
)
wrong = ratio + np.array([-1.96, 1.96]) * np.exp(fit.bse[focus])
label = labels["label"][focus]
if data == "births14" and focus == "habit[smoker]":
    label = "smoking"
excluded = (ratios["lower"] > 1) | (ratios["upper"] < 1)
included = ~excluded & ratios["lower"].notna()
unclear = labels["label"][included].drop(focus, errors="ignore").tolist()
book.prose(
    """
    For {{label}}{{which}} the odds are multiplied by {{ratio}}, with a 95% Wald interval of
    {{ends}}{{verdict}} (@fig-ratios). {{caveat}} {{rest}}

    A standard error must never be exponentiated. $e^{\\text{SE}}$ is above 1 however
    much data there are, and here $e^{\\hat\\beta_j} \\pm 1.96\\,e^{\\text{SE}}$ would run
    from {{mistaken}}{{absurd}}.
    """,
    ends=book.interval([lower, upper]),
    which=book.text(r", the coefficient with the largest $\left|z\right|$,")
    if len(labels) > 1
    else "",
    verdict="" if excluded[focus] else ", which includes 1",
    caveat=book.text(
        "That coefficient is not a plain comparison or slope, and @fig-curves is easier to read."
    )
    if labels["kind"][focus] == "other"
    else "",
    rest=book.text(
        """For {{some}} the interval includes 1, the value for no effect. That leaves
        the direction open; it does not show that the effect is absent.""",
        some=unclear if len(unclear) < 5 else f"{len(unclear)} other coefficients",
    )
    if unclear
    else "",
    mistaken=book.interval(wrong, ".2f"),
    absurd=", although no odds ratio can be negative" if wrong[0] < 0 else "",
)

# %% [markdown]
# ## Two tests
#
# The **Wald test** needs one fit. It refers $z = \hat\beta_j / \text{SE}$ to the normal
# distribution or, equivalently, $z^2$ to $\chi^2_1$. The **likelihood-ratio test** needs
# two: it drops the term, fits again, and asks how far the log-likelihood $\ell$ fell.
# If the $q$ coefficients dropped are truly zero, then in large samples

# %%
book.equation(
    "ratio-test",
    r"\lambda = 2\,(\ell_\text{full} - \ell_\text{reduced}) \sim \chi^2_q.",
)

# %% [markdown]
# Both fits must use the same rows, which `refit` guarantees. A term that is part of an
# interaction is not dropped while the interaction stays.

# %%
reduced = {term: fit.refit(model.drop(term)) for term in lessons.droppable_terms(fit)}
drops = {term: mb.compare(small, fit).iloc[1] for term, small in reduced.items()}
wald = mb.anova(fit)  # Wald's χ² for each term, divided by q

# %% tags=["prose"]
tests = pd.DataFrame(drops).T[["df", "statistic", "p_value"]].astype(float)
wald = wald.query("note == ''")
tests = tests.assign(wald=wald["statistic"] * wald["df"], wald_p=wald["p_value"])
book.table(
    "tests",
    tests.rename_axis("term"),
    "Likelihood-ratio and Wald tests of each term, given the others.",
    headers={
        "df": "$q$",
        "statistic": r"$\lambda$",
        "wald": r"Wald $\chi^2$",
        "wald_p": "Wald p",
    },
    formats={"wald_p": "p", "statistic": ".2f", "wald": ".2f"},
)
both = tests.dropna()
split = both.index[(both["p_value"] < 0.05) != (both["wald_p"] < 0.05)].tolist()
book.prose(
    """
    The Wald test treats the log-likelihood as a parabola, which it becomes as events
    accumulate. In @tbl-tests the two tests {{verdict}}. The statistics part when events are few
    or an effect is large, and the likelihood ratio is then the better guide; @ch-glmm
    shows why.
    """,
    verdict=book.text("fall on opposite sides of 0.05 for {{split}}")
    if split
    else "agree at the 5% level wherever both can be computed"
    if len(both) < len(tests)
    else "reach the same verdicts at the 5% level",
)

# %% [markdown]
# ## Back to probabilities
#
# An odds ratio does not say how likely anything is. For that we need a starting point.
# The intercept is the log-odds when every column $x_j$ is zero, so the *baseline
# probability* is $1/(1 + e^{-\beta_0})$. Add one more coefficient before transforming,
# and the odds ratio becomes a pair of probabilities.

# %%
intercept = fit.coefficients.loc["Intercept", ["estimate", "lower", "upper"]]
baseline, *baseline_ends = special.expit(intercept)  # expit(η) = 1 / (1 + exp(-η))
exposed = special.expit(intercept["estimate"] + fit.params[focus])
risk_ratio = exposed / baseline

# %% tags=["prose"]
starts = labels[labels["kind"] != "other"].drop_duplicates("column")
described = len(starts) == len(model.predictors) <= 5 and not model.offsets
outside = [
    x.column
    for x in starts.itertuples()
    if x.kind == "slope" and not rows[x.column].min() <= x.zero <= rows[x.column].max()
]
book.prose(
    """
    The baseline{{who}} has probability {{baseline}} (95% Wald interval {{ends}}).
    {{remark}}
    """,
    who=book.text(
        " ({{values}})",
        values=book.join(
            [book.text("`{{x.column}}` = {{x.zero}}", x=x) for x in starts.itertuples()]
        ),
    )
    if described
    else "",
    ends=book.interval(baseline_ends),
    remark=book.text(
        """That lies outside the range of {{outside}} in the data, so it describes
        nobody. Centre a predictor, as in `I(x - 25)`, to give the intercept a meaning.
        """
    )
    if outside
    else "",
)
if labels["kind"][focus] != "other" and not outside:
    book.prose(
        """
        Adding the coefficient for {{label}} takes it to {{exposed}}. That is a
        difference of {{points}} percentage points and a *risk ratio* of {{risk_ratio}}, against
        the odds ratio of {{ratio}}.
        """,
        points=100 * (exposed - baseline),
    )
book.prose(
    """
    An odds ratio is always further from 1 than the risk ratio, and the two are close
    only when the event is rare. The model holds the odds ratio constant, so the
    difference in probability depends on where one starts. Curves on the probability
    scale, as in @fig-curves, are the plainest way to report a fit.
    """
)

# %%
book.figure(
    "curves",
    plots.effects(fit, observed=True),
    """Fitted probabilities with 95% Wald intervals, with any other predictors at their
    average. The observed proportions, in grey, are not so adjusted.""",
    alt="The fitted probability against {{model.predictors}}, beside the data.",
)

# %% [markdown]
# ## Checking the assumptions
#
# @eq-model makes four claims: each predictor has the shape that we gave it, the link is
# right, the variance is binomial, and the rows are independent.
#
# ### Is a straight line enough?
#
# A slope near zero can mean no effect. It can also mean a risk that is high at both
# ends and low in the middle. To tell them apart, add the square of each predictor that
# entered as a straight line, and test it by @eq-ratio-test.

# %%
lines = lessons.straight_lines(fit)  # the predictors to test
bent = {x: fit.refit(model.add(f"I({mb.quote_name(x)}^2)")) for x in lines}
curvature = pd.DataFrame({x: mb.compare(fit, bent[x]).iloc[1] for x in lines}).T

# %% tags=["prose"]
curve_finding = ""
if not lines:
    book.prose("Here no predictor enters as a plain line, so there is nothing to test.")
else:
    bend = curvature["statistic"].astype(float).fillna(0).idxmax()
    bend_ratio, bend_p = curvature.loc[bend, ["statistic", "p_value"]]
    is_curved = bend_p * len(lines) < 0.05
    along = np.linspace(rows[bend].min(), rows[bend].max(), 101)
    heights = mb.marginal_means(bent[bend], bend, at={bend: along}).means["estimate"]
    heights = heights.fillna(0)  # a curve that cannot be estimated has no turning point
    low, high = np.argmin(heights), np.argmax(heights)
    if 5 < low < 95:
        shape = book.text("U-shaped, with its lowest point near {{x}}", x=along[low])
    elif 5 < high < 95:
        shape = book.text("arched, with its peak near {{x}}", x=along[high])
    else:
        shape = "curved on the log-odds scale"
    book.prose(
        """
        {{lead}} `{{bend}}`{{comma}} gives $\\lambda = {{bend_ratio:.2f}}$ ({{p}}{{many}}).
        {{verdict}}
        """,
        lead="The square of"
        if len(lines) == 1
        else "The strongest case, the square of",
        p=book.p_value(bend_p),
        comma="," * (len(lines) > 1),
        many=f", or {book.number(min(bend_p * len(lines), 1), 'p')} after Bonferroni’s"
        f" correction for {len(lines)} tests"
        if len(lines) > 1
        else "",
        verdict=book.text(
            """The straight line is wrong: the relation in @fig-bend is {{shape}}. A
            single odds ratio per unit of `{{bend}}` misdescribes it, and the square
            belongs in the model."""
        )
        if is_curved
        else book.text(
            "That is too little evidence to reject the straight line. {{band}}",
            band=book.text(
                "The band in @fig-bend shows how much curvature the data still allow."
                if heights.any()
                else ""
            ),
        ),
    )
    book.figure(
        "bend",
        plots.effects(
            {"Straight line": fit, "With a square": bent[bend]}, bend, observed=True
        ),
        """The fitted probability with and without the square of `{{bend}}`, with 95%
        Wald bands and the observed proportions.""",
        alt="Two fitted curves of probability against {{bend}}, over the data.",
    )
    if is_curved:
        curve_finding = book.text(
            "The relation with {{bend}} is {{shape}}, which a straight line misses."
        )

# %% [markdown]
# ### Is the link right?
#
# If it is, the fitted linear predictor $\hat\eta$ already says all that it can, and its
# square adds nothing (Pregibon's link test). Other links can also be fitted outright.
# They have as many parameters as the logit, so their log-likelihoods compare directly.

# %%
eta_hat = special.logit(fit.fittedvalues.clip(1e-12, 1 - 1e-12))
testable = lessons.adds_to(fit, eta_hat**2)  # unless the model holds it already
if testable:
    squared = fit.design.frame.assign(eta2=eta_hat**2)
    wider = mb.glm(f"{model} + eta2", squared, family="binomial", event=event)
    link_test = mb.compare(fit, wider).iloc[1]

gains = {link: fit.refit(link=link).llf - fit.llf for link in ["probit", "cloglog"]}

# %% tags=["prose"]
if not testable:
    book.prose(
        """
        This model can already fit the square of its own linear predictor, as happens when
        it has a coefficient for every distinct probability. So the link cannot be tested
        in this way.
        """
    )
else:
    rival = max(gains, key=gains.get)
    book.prose(
        r"""
        The link test gives $\lambda = {{link_test.statistic:.2f}}$ ({{p}}), {{verdict}}.
        The probit changes the log-likelihood by {{gains[probit]:+.2f}} and the
        complementary log-log by {{gains[cloglog]:+.2f}}. {{choice}}
        """,
        p=book.p_value(link_test["p_value"]),
        verdict="a sign of a wrong link or, more often, of a missing term"
        if link_test["p_value"] < 0.05
        else "which is no clear sign of a fault",
        choice=book.text("The {{rival}} link fits better, by more than two.")
        if gains[rival] > 2
        else "A gain of under two is weak evidence, so we keep the link that gives odds ratios.",
    )

# %% [markdown]
# ### Is the variance binomial, and are the rows independent?
#
# A single yes or no with mean $p$ has variance $p(1-p)$ by arithmetic, so that claim can
# fail only when a row holds several trials. The check is then Pearson's statistic over
# its degrees of freedom, which should be near one; @ch-poisson explains it. Independence
# is first a matter of design. Where rows share a family, a clinic or a person, give each
# group a random intercept and test whether its variance is zero.

# %%
dispersion = None
if trials.max() > 1:
    dispersion = fit.refit(family="quasibinomial").dispersion

if given.bars:  # the formula has a random term
    grouped = mb.glmer(formula, table, family="binomial", event=event)
    independence = mb.compare(grouped.refit(model), grouped).iloc[1]

# %% tags=["prose"]
if dispersion is None:
    variance = "Each row here is one trial, so there is no dispersion to estimate."
else:
    residual_df = fit.nobs - fit.n_parameters
    spread_p = special.chdtrc(residual_df, dispersion * residual_df)
    variance = book.text(
        "The dispersion here is {{dispersion:.2f}} ({{p}}): {{verdict}}.",
        p=book.p_value(spread_p),
        verdict="the rows vary more than binomial counts, and the intervals above are too narrow"
        if spread_p < 0.05
        else "there is no clear sign of more than binomial variation",
    )
if given.bars:
    book.prose(
        r"""{{variance}} Adding `{{bars}}` gives $\lambda = {{independence.statistic:.2f}}$
        ({{p}}). {{verdict}}""",
        bars=" + ".join(map(str, given.bars)),
        p=book.p_value(independence["p_value"]),
        verdict=book.text("The rows are not independent: use the model of @ch-glmm.")
        if independence["p_value"] < 0.05
        else "That does not show dependence, but the design is reason to allow for it.",
    )
else:
    book.prose(
        """
        {{variance}} The formula names no groups, so independence is assumed, not tested.
        Add a term such as `(1 | clinic)` to `formula`, and this section runs the test.
        """
    )

# %% [markdown]
# ## In practice

# %% tags=["prose"]
is_dependent = bool(given.bars) and independence["p_value"] < 0.05
book.finding(
    """
    {{setting}} the odds ratio for {{label}} is {{ratio}} (95% Wald interval
    {{ends}}){{start}}. {{curve_finding}} {{doubt}} {{infinite}}
    """,
    setting=book.text("For preterm delivery in {{fit.nobs:,}} births,")
    if data == "births14" and fit.event == "premie"
    else book.text(
        "In a logistic regression of {{model.response}} on {{fit.nobs:,}} rows,"
    ),
    ends=book.interval([lower, upper]),
    doubt="The rows are not independent, so that interval cannot be trusted."
    if is_dependent
    else "The counts are overdispersed, so that interval is too narrow."
    if dispersion is not None and spread_p < 0.05
    else "",
    infinite=lessons.without_estimate(fit),
    start=""
    if outside or not described
    else book.text(", from a baseline probability of {{baseline}}"),
)
book.callout(
    "What to do",
    """
    - Say which outcome is the event, and centre predictors so that the baseline is
      somebody real.
    - Report each odds ratio with its interval and with a probability. Do not read it
      as "times as likely".
    - Test for curvature before calling a numeric predictor unimportant.
    - Count events, not rows. The rarer outcome limits what can be estimated, and here
      it occurs {{per}} times for each coefficient. Below about ten, distrust Wald
      intervals, and watch for a level with no events at all.
    - An odds ratio from observational data is an association, adjusted only for what
      is in the formula.
    """,
    tone="practice",
    per=min(events, trials.sum() - events) / fit.n_parameters,
)
book.callout(
    "Try it",
    """
    - `-p logistic.event=VALUE`, with the other value of the response: every odds ratio
      turns into its reciprocal, and the risk ratio does not.
    - `-p logistic.formula=…`, with `ns(x, 3)` in place of a numeric predictor `x`: a curve
      whose shape the data choose.
    - `-p logistic.data=cbpp`, with the formula
      `cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)`: the checks of
      variance and independence at work.
    """,
)

# %% tags=["prose"]
book.record(
    nobs=fit.nobs,
    coefficients=fit.coefficients,
    odds_ratios=ratios["estimate"],
    baseline=baseline,
    tests=tests.rename_axis("term"),
    curvature={x: curvature["statistic"][x] for x in lines},
    link_gains=gains,
    link_test=link_test["statistic"] if testable else None,
    curve_finding=str(curve_finding),
    dispersion=dispersion,
)
book.reference("Rows used", fit.nobs, 981, tolerance=0)
book.reference("Leading odds ratio", ratio, "2.32")
book.reference("Leading odds ratio, lower limit", lower, "1.42")
book.reference("Leading odds ratio, upper limit", upper, "3.81")
book.departure(
    "cheat_sheet",
    """It lists the assumptions of logistic regression. @ch-logistic checks them, and adds
    the shape of each numeric predictor to the list.""",
)
# The write-up's own data are not bundled, but a reader may have them.
if fit.nobs == 77_340 and lessons.fingerprint(fit) == "253194a2":
    georgia = {
        "odds ratio, male": (ratios["estimate"]["male"], "1.07", "1.075"),
        "odds ratio, tobacco": (ratios["estimate"]["tobacco"], "1.51", "1.506"),
        "baseline probability": (baseline, "0.08", "0.080"),
    }
    for what, (value, printed, in_r) in georgia.items():
        for source, expected in {"cheat_sheet": printed, "R": in_r}.items():
            book.reference(
                f"Georgia: {what}", value, expected, source=source, depends_on=[]
            )
    book.reference("Georgia: ratio for age squared", bend_ratio, "72.1", depends_on=[])
    book.departure(
        "cheat_sheet",
        "It reports effects of sex and tobacco alone. {{curve_finding}}",
    )
