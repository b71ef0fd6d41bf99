# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Ignoring a random intercept
#
# No regression holds every cause of its outcome. What is left out gives each person, plot
# or clinic its own baseline: a *random intercept*. What happens to a slope, and to its
# confidence interval, if we take no notice? We find out by simulation, where the truth is
# known.

# %%
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import mixedbook as mb
from mixedbook import book, plots

# %% tags=["parameters"]
seed = 0  # Of the random numbers [0, inf)
replicates = 2000  # Data sets for each setting; fewer in costly studies [10, 1000000]
n = 100  # Rows in a data set [30, 100000]
intercept = -1.0  # The mean intercept [-3, 3]
slope = 1.0  # The true slope [-3, 3]
sds = [0.0, 0.25, 0.5, 1.0, 2.0, 4.0]  # SDs of the random intercept [0, 8]
predictors = [1, 2, 5, 10, 20]  # Causes in the polygenic model [1, 200]
genetic_n = 10000  # People in a genetic study [200, 1000000]
heritabilities = [0.1, 0.2, 0.5, 0.9]  # Heritabilities of liability [0.01, 0.99]
variant_share = 0.01  # One variant's share of the genetic variance (0, 1)
variant_variance = 0.01  # The variance of its effect, where that is fixed (0, 0.03]
check_n = 1000  # Rows in the comparison of likelihoods [100, 20000]
check_sd = 4.0  # SD of the random intercept there [0, 8]
copies = 100  # Copies of each row in the stacked fit [1, 500]
groups = 10  # Groups in the linear study of clusters [4, 5000]
binary_groups = 50  # Groups in the logistic study of clusters [10, 5000]
group_size = 10  # Rows in each group [2, 500]
cluster_sds = [0.5, 1.0, 2.0]  # SDs of the groups' intercepts [0, 8]

# %% tags=["prose"]
largest = max(sds)
rng, xs = np.random.default_rng(seed), np.linspace(-3, 3, 61)
baselines, seen_at = rng.normal(intercept, largest, 60), rng.normal(size=60).clip(-3, 3)
own_curves = pd.DataFrame(expit(baselines + slope * xs[:, None]), xs)
outcomes = rng.random(60) < expit(baselines + slope * seen_at)
summaries = {
    "Typical person": expit(intercept + slope * xs),
    "Mean of the curves": own_curves.mean(axis=1),
}
book.figure(
    "raw",
    plots.curves(
        pd.DataFrame(summaries, xs),
        "x",
        "P(y = 1)",
        colours=["conditional", "marginal"],
        marks={"Outcomes": pd.Series(outcomes * 1.0, seen_at)},
        behind=own_curves,
    ),
    r"""Sixty people whose risks (faint curves) share a slope of {{slope:g}} on the logit
    scale, and have intercepts with an SD of {{largest:g}}. We see only one outcome from
    each. Which curve will a regression find: the typical person's, or the mean?""",
    alt="Zeros and ones against x, over logistic curves for single people and their mean.",
)

HEADERS = {
    "sd": r"$\tau$",
    "p": "$p$",
    "h2": "$h^2$",
    "method": "Fit",
    "estimate": "Mean estimate",
    "empirical_se": "Actual SE",
    "model_se": "Reported SE",
    "coverage": "Coverage",
}
LABELS = {"sd": "τ", "p": "p", "h2": "h²"}


def with_error(table, name):
    pairs = zip(table[name], table[f"{name}_mcse"], strict=True)
    return [f"{book.number(x, '.3f')} ({book.number(e, '.3f')})" for x, e in pairs]


def tabulate(name, study, keys, caption, extra=None, random=False, **values):
    table = study.table
    shown = table[[*keys, "estimate"]].assign(
        Bias=with_error(table, "bias"),
        empirical_se=table["empirical_se"],
        model_se=table["model_se"],
        coverage=with_error(table, "coverage"),
        **(extra or {}),
    )
    book.table(
        name,
        shown.drop(columns=["estimate", "Bias"] * random).set_index(keys),
        caption,
        headers=HEADERS | ({"empirical_se": "SD of error"} if random else {}),
        formats=dict.fromkeys(["estimate", "empirical_se", "model_se", "Target"], ".3f")
        | dict.fromkeys(["SD of z", "Mean z"], ".2f")
        | dict.fromkeys(LABELS, "g"),
        note="{{size}} Monte Carlo standard errors are in brackets.",
        size=study.note,
        **values,
    )
    book.record(**{name.replace("-", "_"): table})


def draw_study(name, study, key, caption, show="estimate"):
    book.figure(
        name,
        plots.study(study, labels={key: LABELS[key]}, show=show),
        caption,
        alt="For each {{key}}, a histogram over ranked intervals coloured by coverage.",
        key=LABELS[key],
    )


def is_off(table):
    """Whether each row's coverage is three Monte Carlo SEs or more from 95%."""
    return abs(table["coverage"] - 0.95) > 3 * np.sqrt(0.95 * 0.05 / table["used"])


def coverage_along(table, key):
    """The rest of a sentence that begins with "Coverage"."""
    table = table.sort_values(key)
    off, shares = is_off(table).to_numpy(), table["coverage"]
    at = [book.text(HEADERS[key][:-1] + " = {{x:g}}$", x=x) for x in table[key]]
    if shares.nunique() == 1:
        template = "is {{first:.0%}}"
    elif not off.any():
        template = "stays between {{least:.1%}} and {{most:.1%}}"
    elif shares.argmin() < len(table) - 1:
        template = "ranges from {{most:.0%}} down to {{least:.0%}} at {{worst}}"
    elif off[0]:
        template = "falls from {{first:.0%}} at {{start}} to {{least:.0%}} at {{worst}}"
    else:
        template = (
            "is {{kept:.0%}} at {{sound}}, and falls to {{least:.0%}} at {{worst}}"
        )
    return book.text(
        template,
        first=shares.iloc[0],
        least=shares.min(),
        most=shares.max(),
        start=at[0],
        kept=shares.iloc[off.argmax() - 1],
        sound=at[off.argmax() - 1],
        worst=at[shares.argmin()],
    )


# %% [markdown]
# ## The model
#
# Row $i$ has a standard normal predictor $x_i$ and an intercept of its own, $\beta_0 + u_i$,
# which we do not see (@fig-raw). Its *linear predictor* is

# %%
book.equation(
    "predictor",
    r"""\eta_i = \beta_0 + u_i + \beta_1 x_i, \qquad
    u_i \sim N(0, \tau^2) \text{ independently of } x_i.""",
)

# %% [markdown]
# A measured outcome is $y_i = \eta_i + \varepsilon_i$, with standard normal noise. A binary
# outcome is one with probability $\operatorname{expit}(\eta_i) = 1/(1 + e^{-\eta_i})$. This
# function draws either kind, for many data sets at once; `sd` is $\tau$.


# %%
def draw(rng, replicates, sd, n=n, binary=True):
    x, z = rng.normal(size=(2, replicates, n))
    eta = intercept + sd * z + slope * x
    y = rng.random(x.shape) < expit(eta) if binary else rng.normal(eta)
    return {"x": x, "y": y}


# %% [markdown]
# ## Linear regression
#
# With a measured outcome, the hidden intercept and the noise are both normal and both
# independent from row to row. They merge into one error:

# %%
book.equation(
    "linear",
    r"""y_i = \beta_0 + \beta_1 x_i + e_i, \qquad
    e_i = u_i + \varepsilon_i \sim N(0,\ \tau^2 + 1).""",
)

# %% [markdown]
# That is an ordinary regression with a larger residual variance, which least squares
# estimates anyway. So the slope is unbiased, and its standard error grows by just the
# right amount. To check, we draw many data sets, fit `y ~ x` to each, and count how often
# the 95% interval holds the true slope. That share is its *coverage*.

# %%
truth = {"x": slope}
settings = {"sd": sds, "binary": False}
linear = mb.run_study(draw, "y ~ x", settings, truth, replicates, seed)

# %% tags=["prose"]
book.prose(
    """
    We take $\\beta_0 = {{intercept:g}}$, $\\beta_1 = {{slope:g}}$ and $n = {{n:,}}$ rows. In
    @tbl-linear, the *actual* standard error is the SD of the estimates over the data
    sets, and the *reported* one is what the fits claim (their root mean square).
    Coverage {{coverage}}{{verdict}}.
    """,
    coverage=coverage_along(linear.table, "sd"),
    verdict=": within simulation error, the intervals keep their promise"
    * (not is_off(linear.table).any()),
)
tabulate(
    "linear",
    linear,
    ["sd"],
    "Least squares on {{n:,}} rows, for a slope of {{slope:g}}.",
)
draw_study(
    "linear",
    linear,
    "sd",
    """Least squares. Each panel has up to 40 of the 95% intervals, spread evenly through the
    ranking of their estimates, and a histogram of all the estimates. The line is the true
    slope, and orange intervals miss it.""",
)

# %% [markdown]
# ## Logistic regression
#
# A binary outcome has no residual variance to estimate: its variance is $p(1-p)$ whatever
# lies behind $p$. The hidden intercept has nowhere to go. We change only the outcome and
# the family.

# %%
logit = mb.Model("y ~ x", family="binomial")
logistic = mb.run_study(draw, logit, {"sd": sds}, truth, replicates, seed)

# %% tags=["prose"]
last, last_linear = (s.table.loc[s.table["sd"].idxmax()] for s in (logistic, linear))
wider, logistic_wider = (
    s.table["model_se"][np.argmax(sds)] / s.table["model_se"][np.argmin(sds)]
    for s in (linear, logistic)
)
book.prose(
    """
    This time coverage {{coverage}} (@tbl-logistic). At the largest $\\tau$ the estimates
    average {{last[estimate]:.2f}}, for a true slope of {{slope:g}}. {{widths}}
    """,
    coverage=coverage_along(logistic.table, "sd"),
    widths=book.text(
        """Least squares answered the hidden intercept by widening its intervals
        {{wider:.1f}}-fold across @fig-linear. The logistic intervals of @fig-logistic
        {{change}}."""
        * bool(wider > 1.2),
        change="do not widen at all"
        if logistic_wider < 1
        else f"widen {logistic_wider:.1f}-fold",
    ),
)
tabulate(
    "logistic",
    logistic,
    ["sd"],
    "Logistic regression on {{n:,}} rows, for a slope of {{slope:g}}, with Wald intervals.",
)
draw_study("logistic", logistic, "sd", "Logistic regression, laid out as @fig-linear.")

# %% [markdown]
# ## Why: the target moves

# %% tags=["prose"]
honesty = logistic.table["model_se"] / logistic.table["empirical_se"]
book.prose(
    """
    An interval can fail by being too short, or by being aimed at the wrong value. In
    @tbl-logistic the reported standard errors are {{ends}} of the actual ones. {{verdict}}
    """,
    ends=book.join(
        dict.fromkeys(f"{x:.0%}" for x in honesty.agg(["min", "max"])), " to "
    ),
    verdict="So the fault is in the aim: the fit is estimating something else."
    if is_off(logistic.table).any()
    and honesty[logistic.table["coverage"].idxmin()] > 0.85
    else "What of the aim?",
)

# %% [markdown]
# Since $u$ is unseen, the probability that the data can show is the average over it, and
# an average of shifted S-curves is flatter than any one of them. The logistic curve is
# close to a normal distribution function, for which the average has a closed form:

# %%
book.equation(
    "attenuation",
    r"""P(y = 1 \mid x) = \operatorname{E}_u \operatorname{expit}(\beta_0 + u +
    \beta_1 x) \approx \operatorname{expit}\left(
    \frac{\beta_0 + \beta_1 x}{\sqrt{1 + 0.346\,\tau^2}} \right),""",
)

# %% [markdown]
# where $0.346 = (16\sqrt{3}/15\pi)^2$ matches the two curves. So there are two slopes. The
# *conditional* slope $\beta_1$ compares rows with the same intercept. The
# *population-averaged* slope compares everyone at $x + 1$ with everyone at $x$, and is
# *attenuated*: shrunk towards zero. This is not confounding, as $u$ is independent of
# $x$. Averaging probabilities simply does not preserve an odds ratio.
#
# We can find the target exactly, by *quadrature*: a sum over a fine grid, weighted by the
# normal density. One such sum averages over $u$. Another stands for the whole population
# of $x$, to which we fit the model, with the averaged probability as the response.

# %%
grid = np.linspace(-7, 7, 141)
mass = softmax(-(grid**2) / 2)  # The normal density, scaled to sum to one


def averaged(eta, sd):
    return expit(eta[..., None] + sd * grid) @ mass


def target(sd):
    population = {"x": grid, "y": averaged(intercept + slope * grid, sd), "w": mass}
    return mb.glm("y ~ x", population, "quasibinomial", weights="w").params["x"]


# %%
moved = pd.DataFrame({"sd": sds, "exact": [target(sd) for sd in sds]})
moved["approximate"] = slope / np.sqrt(1 + 0.346 * moved["sd"] ** 2)
fits = logistic.estimates.query("se > 0")
aim = moved["exact"].to_numpy()[fits["setting"]]
covers = (fits["lower"] <= aim) & (aim <= fits["upper"])
moved["coverage"] = covers.groupby(fits["setting"]).mean()

# %% tags=["prose"]
moved = moved.join(logistic.table[["estimate", "used"]])
moved["coverage_mcse"] = np.sqrt(
    moved["coverage"] * (1 - moved["coverage"]) / moved["used"]
)
book.prose(
    """
    Judged against that target, the coverage of the very same intervals {{coverage}}
    (@tbl-target). Where the mean estimate lies beyond the target by more than chance, that
    is the usual small-sample bias of logistic regression, which is away from zero.
    """,
    coverage=coverage_along(moved, "sd"),
)
book.table(
    "target",
    moved[["sd", "approximate", "exact", "estimate"]]
    .assign(coverage=with_error(moved, "coverage"))
    .set_index("sd"),
    "The population-averaged slope, and how often the intervals of @tbl-logistic cover it.",
    headers=HEADERS | {"approximate": "By @eq-attenuation", "exact": "By quadrature"},
    formats=dict.fromkeys(["approximate", "exact", "estimate"], ".3f") | {"sd": "g"},
)
book.record(target=moved)

# %% [markdown]
# Not every link behaves so. With a log link the average factorises, because
# $\operatorname{E} e^{u} = e^{\tau^2/2}$:

# %%
book.equation(
    "log-link",
    r"""\operatorname{E}_u\, e^{\beta_0 + u + \beta_1 x}
    = e^{(\beta_0 + \tau^2/2) + \beta_1 x}.""",
)


# %%
def counts(rng, replicates):
    x, z = rng.normal(size=(2, replicates, 10 * n))
    return {"x": x, "y": rng.poisson(np.exp(intercept + 0.5 * z + slope * x))}


poisson = mb.Model("y ~ x", family="poisson")
shifted = {"Intercept": intercept + 0.5**2 / 2, "x": slope}
log_link = mb.run_study(counts, poisson, None, shifted, replicates // 2, seed)

# %% tags=["prose"]
book.prose(
    """
    Only the intercept moves (@tbl-log-link). Here the hidden intercept shows as extra
    variance, which Poisson standard errors ignore, so it is they that need mending
    (@ch-poisson).
    """
)
tabulate(
    "log-link",
    log_link,
    ["term"],
    r"""Poisson regression on {{rows:,}} rows with $\tau = 0.5$, judged against the
    coefficients of @eq-log-link.""",
    extra={"Target": list(shifted.values())},
    rows=10 * n,
)

# %% [markdown]
# ## Omitted causes
#
# A random intercept need not be anything exotic. Suppose that the outcome has $p$
# independent standard normal causes with the same slope, and that we fit only the first,
# as a genome-wide association study fits one variant at a time. The other $p - 1$ add up
# to a random intercept with $\tau = \left|\beta_1\right| \sqrt{p - 1}$.


# %%
def polygenic(rng, replicates, p):
    causes = rng.normal(size=(p, replicates, n))
    eta = intercept + slope * causes.sum(axis=0)
    return {"x": causes[0], "y": rng.random(eta.shape) < expit(eta)}


omitted = mb.run_study(polygenic, logit, {"p": predictors}, truth, replicates, seed)
targets = [target(abs(slope) * np.sqrt(p - 1)) for p in predictors]

# %% tags=["prose"]
book.prose(
    """
    Coverage of the true slope {{coverage}}. Compare the mean estimates in @tbl-polygenic
    with its last column, the population-averaged slope for that $\\tau$.
    """,
    coverage=coverage_along(omitted.table, "p"),
)
tabulate(
    "polygenic",
    omitted,
    ["p"],
    "Logistic regression on one of $p$ causes, each with a slope of {{slope:g}}.",
    extra={"Target": targets},
)
draw_study("polygenic", omitted, "p", "One of $p$ causes, laid out as @fig-linear.")

# %% [markdown]
# ## At the scale of a genetic study
#
# Real variants have small effects, and real studies are large. Think of a disease as
# striking when a *liability*, the linear predictor plus standard logistic noise, passes
# zero. That noise has variance $\pi^2/3$. If genes account for a share $h^2$ of the
# variance of liability, the *heritability*, then the genetic variance is

# %%
book.equation("heritability", r"\nu = \frac{\pi^2}{3}\,\frac{h^2}{1 - h^2}.")

# %% [markdown]
# Half of the people carry one copy of the variant, a quarter none and a quarter two; $x$ is
# that count, standardised. Its effect $\beta_1 \sim N(0, \omega^2)$ is drawn afresh for each
# data set. The rest of the genome is a random intercept with $\tau^2 = \nu - \omega^2$.
# People are independent, so the cases of each genotype are a binomial count with the
# `averaged` risk, and a study of any size is three rows.

# %%
genotype = np.sqrt(2) * np.array([-1, 0, 1])
people = np.round(genetic_n * np.array([0.25, 0.5, 0.25])).astype(int)


def variant(rng, replicates, h2, share=None):
    nu = np.pi**2 / 3 * h2 / (1 - h2)
    omega2 = share * nu if share else variant_variance
    effect = rng.normal(0, np.sqrt(omega2), replicates)
    risk = averaged(intercept + np.outer(effect, genotype), np.sqrt(nu - omega2))
    cases = rng.binomial(people, risk)
    return {"x": genotype, "y": cases / people, "people": people}, {"x": effect}


# %% [markdown]
# First let the variant hold a fixed share of the genetic variance, and then let $\omega^2$
# itself be fixed.

# %%
grouped = mb.Model("y ~ x", family="binomial", weights="people")
half, settings = replicates // 2, {"h2": heritabilities}
shared = settings | {"share": variant_share}
by_share = mb.run_study(variant, grouped, shared, replicates=half, seed=seed)
by_variance = mb.run_study(variant, grouped, settings, replicates=half, seed=seed)
z_spread = [
    (fits["estimate"] / fits["se"]).groupby(fits["setting"]).std()
    for fits in (by_share.estimates, by_variance.estimates)
]

# %% tags=["prose"]
low, high = np.argmin(heritabilities), np.argmax(heritabilities)
book.prose(
    """
    Effects of both signs are shrunk towards zero, so the errors average out, but each
    interval is still aimed at the wrong value. A larger study makes that worse: the
    intervals narrow and the target stays put. When the variant's share is
    {{share:g}}%, coverage {{coverage}} (@tbl-genetic-share).
    """,
    share=100 * variant_share,
    coverage=coverage_along(by_share.table, "h2"),
)
tabulate(
    "genetic-share",
    by_share,
    ["h2"],
    "A variant with a fixed share of the genetic variance, in {{genetic_n:,}} people.",
    extra={"SD of z": z_spread[0]},
    random=True,
)
draw_study(
    "genetic-share",
    by_share,
    "h2",
    """A fixed share. Each data set has its own true effect, so that is subtracted. Positive
    effects are underestimated and negative ones overestimated, so intervals can miss on
    both sides. Mind the vertical scales.""",
    show="error",
)
book.prose(
    """
    There the effects grow with $h^2$, which mixes two changes. Fixing
    $\\omega^2 = {{variant_variance:g}}$ leaves only the background to grow, and
    then coverage {{coverage}} (@tbl-genetic-variance). The statistic
    $z = \\hat\\beta_1 / \\mathrm{SE}$ would have an SD of one if no variant had an effect.
    Here its SD is {{spreads}}. {{moral}}
    """,
    coverage=coverage_along(by_variance.table, "h2"),
    spreads=[
        book.text(
            "{{sd:.1f}} at $h^2 = {{h2:g}}$", sd=z_spread[1][k], h2=heritabilities[k]
        )
        for k in dict.fromkeys([low, high])
    ],
    moral="The same effect is harder to detect against a noisier background."
    * bool(z_spread[1][high] < z_spread[1][low]),
)
tabulate(
    "genetic-variance",
    by_variance,
    ["h2"],
    "A variant whose effect has variance {{variant_variance:g}}, in {{genetic_n:,}} people.",
    extra={"SD of z": z_spread[1]},
    random=True,
)
draw_study(
    "genetic-variance",
    by_variance,
    "h2",
    "A fixed variance. The histograms are of $z$, on the right-hand scale.",
    show="z",
)
book.record(z_spread={"share": z_spread[0].tolist(), "variance": z_spread[1].tolist()})

# %% [markdown]
# ## If we knew τ
#
# To aim at the conditional slope, the likelihood must allow for the intercept. The right
# way is to average each row's likelihood over $u$, and then take the log. A tempting
# short cut is to *stack* $m$ copies of the data, give each row a random offset
# drawn like $u$ and a weight $1/m$, and fit an ordinary logistic regression. But that takes
# the log first:

# %%
book.equation(
    "likelihoods",
    r"""\ell_{\text{integrated}} = \sum_i \log \operatorname{E}_u P(y_i \mid x_i, u),
    \qquad \ell_{\text{stacked}} \approx \sum_i \operatorname{E}_u \log P(y_i \mid x_i, u).""",
)

# %% [markdown]
# The integrated likelihood is that of a binary regression whose curve is `averaged`, not
# `expit`. We tabulate that curve and its derivative, and maximise by *Fisher scoring*:
# each step is the gradient times the inverse of the expected information, which at the
# end is also the covariance of the estimates.


# %%
@cache
def curve(sd):
    eta = np.linspace(-12, 12, 1201) * np.sqrt(1 + sd**2)
    p = averaged(eta, sd).clip(1e-12, 1 - 1e-12)
    return eta, p, np.gradient(p, eta)


# %%
def integrated(data, sd):
    X, y = np.column_stack([np.ones(len(data)), data["x"]]), data["y"].to_numpy()
    beta, (eta, *values) = np.zeros(2), curve(sd)
    for _ in range(50):
        p, rise = (np.interp(X @ beta, eta, value) for value in values)
        cov = np.linalg.inv(X.T * rise**2 / (p * (1 - p)) @ X)
        step = cov @ X.T @ ((y - p) * rise / (p * (1 - p)))
        beta += step
        if abs(step).max() < 1e-7:
            llf = np.log(np.where(y, p, 1 - p)).sum()
            return {"x": (beta[1], np.sqrt(cov[1, 1])), "llf": llf}
    raise ArithmeticError("Fisher scoring did not converge.")


# %% [markdown]
# The stacked sum has the gradient $\sum_i x_i (y_i - \operatorname{E}_u p_i)$, whose mean is
# zero at the truth. Apart from weights, that is the integrated gradient too, so with many
# copies the two estimates nearly coincide. But the stacked sum is not the log-likelihood
# of any model for the data. Its curvature is the information that we would have if we knew
# every $u_i$, which is more than we have.


# %%
def stacked(data, sd, rng):
    rows = {name: np.tile(data[name], copies) for name in ("x", "y")}
    rows["u"] = rng.normal(0, sd, copies * len(data))
    weights = np.full(copies * len(data), 1 / copies)
    return mb.glm("y ~ x + offset(u)", rows, "binomial", weights=weights)


methods = {"naive": logit, "stacked": stacked, "integrated": integrated}
settings, fewer = {"sd": check_sd, "n": check_n}, min(replicates, 300)
check = mb.run_study(draw, methods, settings, truth, fewer, seed)
z = check.estimates.eval("estimate / se").groupby(check.estimates["method"]).mean()

# %% tags=["prose"]
ways = check.table.set_index("method")
naive, piled, right = (ways.loc[name] for name in methods)
book.prose(
    """
    For a conditional slope of {{slope:g}}, the naive fits of @tbl-likelihoods average
    {{naive[estimate]:.2f}}, the stacked ones {{piled[estimate]:.2f}} and the integrated
    ones {{right[estimate]:.2f}}. {{verdict}} reports a standard error of
    {{piled[model_se]:.2f}} where its actual one is {{piled[empirical_se]:.2f}}. Its
    intervals cover {{piled[coverage]:.0%}} of the time, and the integrated fit's
    {{right[coverage]:.0%}}.

    Does the naive fit overstate the *evidence* for an effect? By @eq-attenuation,
    integrating multiplies the slope and its standard error by nearly the same factor, which
    leaves $z$ and the p-value as they were. The mean $z$ is {{z[naive]:.2f}} for the naive
    fit and {{z[integrated]:.2f}} for the integrated one. {{inflated}} A Bayes factor
    depends on $z$ and on the width of the prior in standard errors, so it too is unchanged,
    provided that the naive fit's prior is attenuated like its slope.
    """,
    verdict="But stacking is too sure of itself: it"
    if is_off(ways)["stacked"] and piled["model_se"] < piled["empirical_se"]
    else "The stacked fit",
    inflated=book.text(
        "Only stacking inflates it, to {{z[stacked]:.2f}}."
        if abs(z["stacked"]) > 1.1 * max(abs(z["naive"]), abs(z["integrated"]), 1)
        else "For the stacked fit it is {{z[stacked]:.2f}}."
    ),
)
tabulate(
    "likelihoods",
    check,
    ["method"],
    """Three fits to {{check_n:,}} rows with $\\tau = {{check_sd:g}}$ and a slope of
    {{slope:g}}. The stacked fit has $m = {{copies}}$.""",
    extra={"Mean z": z.to_numpy()},
)
book.record(mean_z=z)

# %% [markdown]
# ## The data cannot tell us τ
#
# The integrated fit was handed the true $\tau$. Could it estimate $\tau$ too?
# @eq-attenuation says not: the data see $\beta$ and $\tau$ almost wholly through the
# ratio $\beta / \sqrt{1 + 0.346\tau^2}$. We fit one data set at each of many values of
# $\tau$, which traces the *profile* log-likelihood.

# %%
sample = draw(np.random.default_rng(seed), 1, check_sd, check_n)
sample = pd.DataFrame({name: column[0] for name, column in sample.items()})
trials = {sd: integrated(sample, sd) for sd in np.linspace(0, 8, 33)}
profile = pd.Series({sd: fit["llf"] for sd, fit in trials.items()})
profile -= profile.max()

# %% tags=["prose"]
book.prose(
    """
    A 95% interval for $\\tau$ holds every value whose log-likelihood is within 1.92 of
    the best. From $\\tau = 0$ to 8 it changes by {{drop:.2g}} (@fig-profile), {{verdict}}
    Meanwhile the estimated slope goes from {{start:.2f}} to {{end:.2f}}. With one binary
    outcome for each intercept, the conditional slope is a matter of assumption. To learn
    $\\tau$ we need several outcomes that share an intercept.
    """,
    drop=-profile.min(),
    verdict="so the interval holds them all."
    if profile.min() > -1.92
    else "and even that rests only on the exact shape assumed for the curve.",
    start=trials[0]["x"][0],
    end=trials[8]["x"][0],
)
book.figure(
    "profile",
    plots.curves(
        pd.DataFrame({"Profile": profile, "95% limit": -1.92}),
        "Assumed τ",
        "Relative log-likelihood",
        colours=["mixed", "data"],
    ),
    """The profile log-likelihood of $\\tau$ from {{check_n:,}} rows whose true
    $\\tau$ is {{check_sd:g}}.""",
    alt="The profile stays within {{drop:.2g}} of its maximum.",
    drop=-profile.min(),
)
book.record(profile_drop=-profile.min())

# %% [markdown]
# ## When rows share an intercept
#
# In practice intercepts belong to groups: the visits of a patient, the pupils of a school.
# Let row $j$ of group $i$ have

# %%
book.equation(
    "clusters",
    r"\eta_{ij} = \beta_0 + u_i + \beta_1 x_i, \qquad u_i \sim N(0, \tau^2).",
)

# %% [markdown]
# The predictor now belongs to the group too, as a treatment does when whole clinics are
# assigned to it. A shared intercept correlates a group's errors, so its rows carry less
# information than least squares supposes. A *mixed model*, `y ~ x + (1 | group)`,
# estimates $\tau$ along with the slope.


# %%
def clustered(rng, replicates, sd, groups, binary=False):
    group = np.repeat(np.arange(groups), group_size)
    x, z = rng.normal(size=(2, replicates, groups))[..., group]
    eta = intercept + sd * z + slope * x
    y = rng.random(x.shape) < expit(eta) if binary else rng.normal(eta)
    return {"group": group, "x": x, "y": y}


methods = {"OLS": "y ~ x", "LMM": "y ~ x + (1 | group)"}
settings = {"sd": cluster_sds, "groups": groups}
clusters = mb.run_study(clustered, methods, settings, truth, replicates, seed)
two_se = clusters.summary(critical=2).query("method == 'LMM'")["coverage"].mean()

# %% tags=["prose"]
ols, lmm = (clusters.table.query("method == @name") for name in ("OLS", "LMM"))
book.prose(
    """
    With groups of equal size, ordinary least squares (OLS) and the linear mixed model (LMM)
    give the very same unbiased estimate (@tbl-clusters). They differ in what they claim
    for it. OLS counts {{rows:,}} independent rows, and its coverage {{naive}}. The LMM in
    effect counts {{groups:,}} groups, and uses a $t$ interval with Satterthwaite's degrees
    of freedom, here about {{df}}. Its coverage {{mixed}}. With ±2 standard errors in place
    of $t$, it would average {{two_se:.0%}}.
    """,
    rows=groups * group_size,
    df=groups - 2,
    naive=coverage_along(ols, "sd"),
    mixed=coverage_along(lmm, "sd"),
)
tabulate(
    "clusters",
    clusters,
    ["sd", "method"],
    """{{groups:,}} groups of {{group_size}} measured outcomes. A singular fit has estimated
    $\\tau$ as zero; it is valid, and is kept.""",
)
draw_study("clusters", clusters, "sd", "Shared intercepts, laid out as @fig-linear.")

# %% [markdown]
# With a binary outcome, the plain fit is open to both faults: the wrong target and too small
# a standard error. A *generalised* linear mixed model (GLMM) maximises the integrated
# likelihood of @eq-likelihoods group by group, over $\tau$ as well.

# %%
methods = {"GLM": logit, "GLMM": mb.Model("y ~ x + (1 | group)", family="binomial")}
settings = {"sd": cluster_sds, "groups": binary_groups, "binary": True}
binary = mb.run_study(clustered, methods, settings, truth, fewer, seed)

# %% tags=["prose"]
widest = max(cluster_sds)
glm, glmm = (
    binary.table.query("method == @name and sd == @widest").iloc[0] for name in methods
)
book.prose(
    """
    At $\\tau = {{widest:g}}$ the plain fit's slopes average {{glm[estimate]:.2f}} and its
    intervals cover {{glm[coverage]:.0%}} of the time (@tbl-binary-clusters). The GLMM's
    slopes average {{glmm[estimate]:.2f}}, for a conditional slope of {{slope:g}}, and its
    intervals cover {{glmm[coverage]:.0%}}. The rest of this report is about fitting and
    reading such models.
    """
)
tabulate(
    "binary-clusters",
    binary,
    ["sd", "method"],
    "{{binary_groups:,}} groups of {{group_size}} binary outcomes.",
)

# %% [markdown]
# ## In practice

# %% tags=["prose"]
worst = ols.loc[ols["coverage"].idxmin()]
book.finding(
    """
    With a hidden intercept of SD {{largest:g}} on each row, 95% intervals for a slope of
    {{slope:g}} cover it {{last_linear[coverage]:.0%}} of the time in linear regression and
    {{last[coverage]:.0%}} in logistic regression, which estimates the population-averaged
    slope ({{aim:.2f}}). When groups of {{group_size}} rows share an intercept of SD
    {{worst[sd]:g}}, least-squares intervals cover it {{worst[coverage]:.0%}} of the time, and
    a mixed model's {{mended:.0%}}.
    """,
    aim=moved["exact"][np.argmax(sds)],
    mended=lmm.loc[lmm["sd"] == worst["sd"], "coverage"].iloc[0],
)
book.callout(
    "What to do",
    """
    - If each row has its own intercept, linear and logistic regression are sound. Read a
      logistic slope as population-averaged, and expect it to grow when you add a strong
      predictor, even one that is no confounder.
    - Do not compare odds ratios between studies or models that leave out different causes.
    - If rows share an intercept, put the groups in the model, and use $t$ intervals when
      the groups are few.
    - Do not average log-likelihoods over draws of a random effect. Integrate the likelihood.
    """,
    tone="practice",
)
book.callout(
    "Try it",
    """
    - `-p random_intercepts.slope=0`: there is nothing to attenuate, and the plain logistic
      test keeps its level.
    - `-p random_intercepts.n=1000`: more data narrow the intervals around the moved target.
    - `-p random_intercepts.group_size=50`: larger groups mislead least squares further.
    """,
)

# %% tags=["prose"]
# By study: its setting, the source's replicates and coverages, and the long-run coverages.
SDS, H2 = [0, 0.25, 0.5, 1, 2, 4], [0.1, 0.2, 0.5, 0.9]
SMALL, GENETIC = ["n", "intercept", "slope"], ["genetic_n", "intercept"]
PUBLISHED = {
    "Linear": (linear, "sd", SDS, SMALL, ".93 .94 .95 .98 .91 .94", ".95 " * 6),
    "Logistic": (
        *(logistic, "sd", SDS, SMALL),
        *(".97 .96 .94 .95 .70 .16", ".96 .96 .95 .91 .66 .23"),
    ),
    "Polygenic": (
        *(omitted, "p", [1, 2, 5, 10, 20], SMALL),
        *(".96 .94 .61 .36 .23", ".96 .91 .66 .39 .19"),
    ),
    "Fixed share": (
        *(by_share, "h2", H2, [*GENETIC, "variant_share"]),
        *(".94 .86 .46 .10", ".95 .92 .47 .08"),
    ),
    "Fixed variance": (
        *(by_variance, "h2", H2, [*GENETIC, "variant_variance"]),
        *(".94 .98 .42 .04", ".94 .91 .70 .41"),
    ),
}


def compare_coverage(label, row, expected, depends_on, theirs=np.inf, **options):
    share = np.clip((row["coverage"] + float(expected)) / 2, 0.02, 0.98)
    book.reference(
        label,
        row["coverage"],
        expected,
        mc_se=np.sqrt(share * (1 - share) * (1 / row["used"] + 1 / theirs)),
        depends_on=depends_on,
        source="simulation" if theirs == np.inf else "random_intercepts",
        **options,
    )


for title, (study, key, values, depends_on, printed, long_run) in PUBLISHED.items():
    rows = study.summary(critical=2).drop_duplicates(key).set_index(key)
    for value, theirs, ours in zip(
        values, printed.split(), long_run.split(), strict=True
    ):
        if value in rows.index:
            label = book.text(
                "{{title}}, {{symbol}} = {{value:g}}: ±2 SE coverage",
                title=title,
                symbol=book.text(HEADERS[key]),
            )
            bug = study is by_variance and value >= 0.5
            compare_coverage(label, rows.loc[value], ours, depends_on)
            compare_coverage(
                *(label, rows.loc[value], theirs, depends_on),
                theirs=50 if key == "h2" else 100,
                differs="The source did not fix the variance." * bug,
            )
for position, expected in (low, "4.3"), (high, "1.7"):
    book.reference(
        "Fixed variance, $h^2$ = {{h2:g}}: SD of $z$",
        z_spread[1][position],
        expected,
        source="simulation",
        mc_se=float(expected) / np.sqrt(2 * half),
        depends_on=[*GENETIC, "variant_variance", "heritabilities"],
        h2=heritabilities[position],
    )

CHECK = ["check_n", "check_sd", "copies", "intercept", "slope"]
for name, mean, se, coverage, one_draw in [
    ("naive", ".37", ".067", ".00", (".317", ".065")),
    ("stacked", "1.01", ".11", ".78", (".853", ".106")),
    ("integrated", "1.01", ".18", ".95", ()),
]:
    row, fits = ways.loc[name], check.estimates.query("method == @name")
    common = {"depends_on": CHECK, "source": "simulation"}
    book.reference(
        "Mean {{name}} slope", row["estimate"], mean, mc_se=row["bias_mcse"], **common
    )
    book.reference(
        "Reported SE of the {{name}} slope",
        row["model_se"],
        se,
        mc_se=row["model_se_mcse"],
        **common,
    )
    compare_coverage(f"Coverage of the {name} fit", row, coverage, CHECK)
    for column, printed in zip(["estimate", "se"], one_draw, strict=False):
        book.reference(
            "Mean {{name}} {{what}}, beside the source's one draw",
            fits[column].mean(),
            printed,
            what="SE" if column == "se" else "slope",
            mc_se=fits[column].std(),
            **common | {"source": "random_intercepts"},
        )

CLUSTERS = ["groups", "group_size"]
for sd, expected in {0.5: ".75", 1: ".58", 2: ".47"}.items():
    if sd in cluster_sds:
        at = cluster_sds.index(sd)
        label = book.text(r"Clusters, $\tau$ = {{sd:g}}: coverage of")
        compare_coverage(
            book.join([label, "OLS"], " "), ols.iloc[at], expected, CLUSTERS
        )
        compare_coverage(book.join([label, "LMM"], " "), lmm.iloc[at], ".95", CLUSTERS)
compare_coverage(
    "Clusters: mean ±2 SE coverage of the LMM",
    {"coverage": two_se, "used": lmm["used"].sum()},
    ".92",
    [*CLUSTERS, "cluster_sds"],
)

for text in [
    """It puts the failure of logistic intervals down to standard errors that are too small.
    They match the spread of the estimates; what moves is the target (@tbl-target). Its
    captions also call the logistic estimates unbiased, which holds only for least squares.""",
    """Its last simulation passes the variant's share to a function that ignores it, and so
    repeats the one before. With the variance really fixed, the spread of $z$ falls with
    heritability instead of rising (@tbl-genetic-variance).""",
    """It approximates the random-intercept model by stacking copies with random offsets,
    on one data set, and fears for Bayes factors from the plain fit. Stacking averages
    log-likelihoods, not likelihoods. The plain and the integrated fit give nearly the same
    $z$ (@tbl-likelihoods).""",
    """It uses 100 replicates (50 for genetics) and ±2 standard errors. We use more, with
    Monte Carlo errors and the fits' own 95% intervals; the comparisons here use ±2. It never
    simulates rows that share an intercept, which we add (@tbl-clusters).""",
    """Its genotype is a normal variable. Ours takes the three values of a real one, with the
    same variance, so that a study reduces to three binomial counts.""",
]:
    book.departure("random_intercepts", text)
