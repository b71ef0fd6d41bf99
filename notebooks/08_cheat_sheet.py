# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Cheat sheet

# %%
import numpy as np
import pandas as pd

import mixedbook as mb
from mixedbook import book

# %% tags=["parameters"]
level = 0.95  # Confidence level of the examples' intervals (0, 1)

# %% tags=["prose"]
book.compact()
choices = [
    ("A measurement", "Linear model", "Linear mixed model", "Difference in means"),
    ("Yes or no; events out of trials", "Logistic", "Logistic GLMM", "Odds ratio"),
    ("A count with no upper limit", "Poisson", "Poisson GLMM", "Rate ratio"),
    (
        "A count with variance above its mean",
        "Negative binomial; quasi-Poisson",
        "Negative binomial GLMM",
        "Rate ratio",
    ),
]
headers = ["Response", "Independent rows", "Rows in groups", "Effect"]
book.table(
    "choice", pd.DataFrame(choices, columns=headers), "Which model for which data."
)
book.prose(
    r"""
    A generalised linear model (GLM) has a distribution for $y$ with mean $\mu$, a linear
    predictor $\eta = x^\top\beta$ and a link $g(\mu) = \eta$. A mixed model (GLMM) adds to
    $\eta$ random effects, which the rows of a group share. Below, every reading holds the
    other predictors fixed, and brackets give {{percent:g}}% Wald intervals ($z$ or $t$). Start with
    `import mixedbook as mb`, or in R with `library(lmerTest)`, which loads lme4; `d` is
    the data set named in the example, from `mb.load`.
    """,
    percent=100 * level,
)

# %%
examples = []


def model(title, link, equation, data, python, r, term, reading, check):
    """Run a call exactly as it is printed, and print its entry."""
    fit = eval(python, {"mb": mb, "d": mb.load(data)})
    row = fit.coefficient_table(level).loc[term]
    examples.append(
        {"data": data, "python": python, "r": r, "term": term, **row.to_dict()}
    )
    shown = row[["estimate", "lower", "upper"]]
    value, *ends = shown if fit.link == "identity" else np.exp(shown)
    effect = "{} ({} to {})".format(*map(book.number, [value, *ends]))
    book.prose(
        "### {{title}}\n\n{{equation}}\n\n"
        "```\nPython  {{python}}\nR       {{r}}\n```\n\n"
        "**Read.** {{reading}}\\\n**Check.** {{check}} Worked in {{link}}.",
        link=book.text(link),
        equation=book.text(equation),
        reading=book.text(reading, effect=effect, data=data),
        check=book.text(check),
    )


# %% [markdown]
# ## Independent rows
#
# The distributions have the form
# $f(y) = \exp[\{y \theta - b(\theta)\} / a(\phi) + c(y, \phi)]$, with mean $b'(\theta)$ and
# variance $a(\phi) \, b''(\theta)$. The usual link makes $\eta$ equal to $\theta$: the mean
# itself for a normal response, the log odds for a binomial, and the log mean for a Poisson.

# %%
model(
    "Linear model",
    "@ch-sleepstudy",
    r"$y_i = \beta_0 + \beta_1 x_i + \varepsilon_i$,"
    r" $\varepsilon_i \sim N(0, \sigma^2)$",
    "sleepstudy",
    'mb.glm("Reaction ~ Days", d[d.Subject == 1])',
    "lm(Reaction ~ Days, d[d$Subject == 1, ])",
    "Days",
    r"$\beta_1$ is the change in the mean for one more unit of $x$."
    " In `{{data}}`, for subject 1: {{effect}} ms a day.",
    "Residuals against fitted values, for a bend or a funnel; outliers; independence.",
)
model(
    "Logistic regression",
    "@ch-logistic",
    r"$y_i \sim \text{Binomial}(n_i, p_i)$,"
    r" $\log\{p_i / (1 - p_i)\} = \beta_0 + \beta_1 x_i$,"
    r" $\text{Var}(y_i) = n_i p_i (1 - p_i)$",
    "births14",
    'mb.glm("premie ~ habit + sex + I(mage - 25)", d, family="binomial")',
    "glm(factor(premie) ~ habit + sex + I(mage - 25), binomial, d)",
    "habit[smoker]",
    r"The odds ratio is $e^{\beta_1} = \text{odds}(x + 1) / \text{odds}(x)$, where"
    r" $\text{odds} = p / (1 - p)$. The probability at $x = 0$ is"
    r" $1 / (1 + e^{-\beta_0})$. In `{{data}}`, for smoking: {{effect}}."
    " An odds ratio is close to the risk ratio only if the event is rare.",
    "Which value is the event; curvature; separation; dispersion, if $n_i > 1$.",
)
model(
    "Poisson regression",
    "@ch-poisson",
    r"$y_i \sim \text{Poisson}(\mu_i)$,"
    r" $\log \mu_i = \log N_i + \beta_0 + \beta_1 x_i$, $\text{Var}(y_i) = \mu_i$,"
    " for an exposure $N_i$ such as a population at risk",
    "Mmmec",
    'mb.glm("deaths ~ uvb + offset(log(expected))", d, family="poisson")',
    "glm(deaths ~ uvb + offset(log(expected)), poisson, d)",
    "uvb",
    r"With the rate $r = \mu / N$, the rate ratio is"
    r" $e^{\beta_1} = r(x + 1) / r(x)$."
    " In `{{data}}`: {{effect}} a unit of UVB; that interval is too narrow, as the counts"
    " are overdispersed.",
    r"That Pearson's $\chi^2$ over its df is near 1; excess zeros; the offset.",
)
model(
    "Overdispersed counts",
    "@ch-poisson",
    r"The same mean, with $\text{Var}(y_i) = \mu_i + \mu_i^2 / \kappa$ (negative binomial)"
    r" or $\phi \mu_i$ (the family `quasipoisson`)",
    "Mmmec",
    'mb.glm("deaths ~ uvb + offset(log(expected))", d, family="negative_binomial")',
    "MASS::glm.nb(deaths ~ uvb + offset(log(expected)), d)",
    "uvb",
    "Again a rate ratio; in `{{data}}`, {{effect}}."
    " Quasi-Poisson keeps the Poisson estimates,"
    r" multiplies their SEs by $\sqrt{\phi}$ and has no AIC.",
    "Whether the extra variation comes from groups; if so, model the groups.",
)

# %% [markdown]
# ## Formulas

# %% tags=["prose"]
syntax = [
    ("(1 | g)", "An intercept for each group", "(1 | a/b)", "b nested in a"),
    ("(x | g)", "Intercept and slope, correlated", "(1 | a) + (1 | b)", "Crossed"),
    ("(x || g)", "The same, uncorrelated", "x * z", "Both, and their interaction"),
    ("(0 + x | g)", "A slope alone", "cbind(s, f) ~ x", "Successes and failures"),
]
code = "`{{term}}`"
terms = pd.DataFrame(
    [(book.text(code, term=a), b, book.text(code, term=c), d) for a, b, c, d in syntax],
    columns=["Term", "Meaning"] * 2,
)
book.table(
    "syntax", terms, "Formula terms, the same in both languages for a numeric `x`."
)
book.page_break()

# %% [markdown]
# ## Rows in groups

# %%
model(
    "Linear mixed model",
    "@ch-sleepstudy",
    r"$y_{ij} = \beta_0 + u_i + (\beta_1 + b_i) x_{ij} + \varepsilon_{ij}$,"
    r" $(u_i, b_i) \sim N(0, \Omega)$, $\varepsilon_{ij} \sim N(0, \sigma^2)$",
    "sleepstudy",
    'mb.lmer("Reaction ~ Days + (Days | Subject)", d)',
    "lmer(Reaction ~ Days + (Days | Subject), d)",
    "Days",
    r"$\beta_1$ is the average slope, and the SD of $b_i$ says how far groups differ"
    " from it. In `{{data}}`: {{effect}} ms a day.",
    "That a slope which varies has its random term; singular fits; equal spread.",
)
model(
    "Three levels",
    "@ch-multilevel",
    r"$y_{ijk} = \beta_0 + \beta_1 x_{ijk} + u_i + u_{ij} + \varepsilon_{ijk}$, with"
    r" variances $\nu^2$ (school $i$), $\tau^2$ (child $j$) and $\sigma^2$ (row $k$),"
    r" whose sum is $T$",
    "egsingle",
    'mb.lmer("math ~ year + (1 | schoolid/childid)", d)',
    "lmer(math ~ year + (1 | schoolid/childid), d)",
    "year",
    r"$\beta_1$ as above; in `{{data}}`, {{effect}} a year (too narrow, as slopes vary)."
    r" The correlation (ICC) is"
    r" $\nu^2 / T$ between schoolmates and $(\nu^2 + \tau^2) / T$ within a child. A"
    r" child's own mean gets the weight $n_{ij} / (n_{ij} + \sigma^2 / \tau^2)$, and a"
    r" school's $\nu^2 A_i / (1 + \nu^2 A_i)$, where"
    r" $A_i = \sum_j 1 / (\tau^2 + \sigma^2 / n_{ij})$.",
    "Nested or crossed; enough groups at the top; random slopes at each level.",
)
model(
    "Logistic GLMM",
    "@ch-glmm",
    r"$\log\{p_{ij} / (1 - p_{ij})\} = \beta_0 + \beta_1 x_{ij} + u_i$,"
    r" $u_i \sim N(0, \tau^2)$,"
    r" $L = \prod_i \int \prod_j f(y_{ij} \mid u_i) \, \varphi(u_i) \, du_i$",
    "crossover",
    'mb.glmer("abnormal ~ active * period + (1 | subject)", d, family="binomial")',
    "glmer(abnormal ~ active * period + (1 | subject), d, binomial, nAGQ = 100)",
    "active",
    r"$e^{\beta_1}$ is the odds ratio *within* a group; in `{{data}}`, {{effect}} in"
    " the first period. Averaged over groups the coefficient is nearer zero, about"
    r" $\beta_1 / \sqrt{1 + 0.346 \tau^2}$ (@ch-random_intercepts).",
    "That more quadrature nodes change nothing: lme4's default, Laplace, fails with"
    " small groups and a large variance. Prefer a likelihood-ratio test to Wald's.",
)
model(
    "Poisson GLMM",
    "@ch-glmm",
    r"$y_{ij} \sim \text{Poisson}(\mu_{ij})$,"
    r" $\log \mu_{ij} = \log N_{ij} + \beta_0 + \beta_1 x_{ij} + u_i$,"
    r" $u_i \sim N(0, \tau^2)$",
    "Mmmec",
    'mb.glmer("deaths ~ uvb + offset(log(expected)) + (1 | region)", d, "poisson")',
    "glmer(deaths ~ uvb + offset(log(expected)) + (1 | region), d, poisson)",
    "uvb",
    r"$e^{\beta_1}$ is the rate ratio both within groups and averaged over them; in"
    r" `{{data}}`, {{effect}}. Of the groups, 95% have rates within a factor of"
    r" $e^{1.96 \tau}$ of the median.",
    'Dispersion that remains (then use `"negative_binomial"`, or `glmer.nb` in R).'
    " Rescale predictors if lme4 warns.",
)

# %% [markdown]
# ## After the fit

# %%
steps = [
    ("Coefficients and tests", "fit.summary()", "summary(fit)"),
    ("Variances and SDs", "fit.variance_components", "VarCorr(fit)"),
    ("Effects of the groups", "fit.random_effects", "ranef(fit)"),
    ("Tests by term", "mb.anova(fit)", "anova(fit)"),
    ("Likelihood ratio, AIC, BIC", "mb.compare(small, fit)", "anova(small, fit)"),
    ("Profile intervals", "mb.profile(fit)", "confint(fit)"),
    (
        "Bootstrap intervals",
        "mb.bootstrap(fit).conf_int()",
        'confint(fit, method = "boot")',
    ),
    (
        "Prediction for a typical group",
        'fit.predict(d, effects="zero")',
        "predict(fit, d, re.form = NA)",
    ),
    ("Checks", "mb.diagnose(fit)", "plot(fit)"),
]
calls = pd.DataFrame(steps, columns=["Task", "Python", "R"])

# %% tags=["prose"]
shown = calls.assign(
    **{name: [book.text(code, term=c) for c in calls[name]] for name in ("Python", "R")}
)
book.table(
    "calls",
    shown,
    "Calls on a linear mixed model `fit`, and a model `small` nested in it.",
)
book.prose(
    r"""
    Wald's $z = \hat\beta / \text{SE}$ tests one coefficient; for an interval on a
    ratio, exponentiate the ends, never the SE. Nested models are tested by
    $\lambda = 2(\ell_\text{full} - \ell_\text{reduced})$, on the same rows and by ML, against
    $\chi^2$, or a mixture if a variance is zero under the null. AIC and BIC also
    compare models that are not nested.
    """
)
book.finding(
    "The response chooses the family and the link; the design chooses the random terms."
    " The sheet has {{n}} models on two pages, each with its call in Python and in R.",
    n=len(examples),
)
book.record(examples=examples, calls=calls)
book.departure(
    "cheat_sheet",
    """
    Its formulas for the odds ratio and the rate ratio are garbled. @ch-cheat_sheet
    writes each as a ratio at $x + 1$ and at $x$.
    """,
)
