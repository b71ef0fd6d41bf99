# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # Ignoring a random intercept
#
# No regression holds every cause of its outcome. What is left out gives each person, plot
# or clinic its own baseline: a *random intercept*. What happens to a slope, and to its
# confidence interval, if we take no notice? This chapter finds out by simulation, where
# the truth is known. The answer is different for linear and logistic regression, and
# different again when several rows share an intercept.

# %%
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import mixedbook as mb
from mixedbook import book, plots

# %% tags=["parameters"]
seed = 0  # Of the random numbers [0, inf)
# Data sets for each setting. The costlier studies take a share of them [10, 1000000]
replicates = 2000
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

# %% [markdown]
# ## The model
#
# Row $i$ has a standard normal predictor $x_i$ and an intercept of its own, which we do
# not see. Its *linear predictor* is

# %%
book.equation(
    "predictor",
    r"""\eta_i = \beta_0 + \sigma u_i + \beta_1 x_i, \qquad
    u_i \sim N(0, 1) \text{, independent of } x_i.""",
)

# %% [markdown]
# A measured outcome is $y_i = \eta_i + \varepsilon_i$, with standard normal noise. A binary
# outcome is one with probability $\operatorname{expit}(\eta_i) = 1/(1 + e^{-\eta_i})$. The
# function below draws either kind, for many data sets at once. To average over $u$ we sum
# over a fine grid, weighted by the normal density.


# %%
def draw(rng, replicates, sd, n=n, binary=True):
    x, u = rng.normal(size=(2, replicates, n))
    eta = intercept + sd * u + slope * x
    y = rng.random(x.shape) < expit(eta) if binary else rng.normal(eta)
    return {"x": x, "y": y}


grid = np.linspace(-7, 7, 141)
mass = softmax(-(grid**2) / 2)


def averaged(eta, sd):
    return expit(eta[:, None] + sd * grid) @ mass


# %% tags=["prose"]
largest = max(sds)
rng, xs = np.random.default_rng(seed), np.linspace(-3, 3, 61)
one = draw(rng, 1, largest)
seen = pd.Series(one["y"][0] * 1.0, one["x"][0]).head(100)
typical = intercept + slope * xs
book.prose(
    """
    @fig-raw shows one binary data set, with
    $\\beta_0 = {{intercept:g}}$, $\\beta_1 = {{slope:g}}$ and $\\sigma = {{largest:g}}$. Each
    row follows its own curve, but is seen at a single point of it.
    """
)
book.figure(
    "raw",
    plots.curves(
        pd.DataFrame(
            {
                "Typical row, u = 0": expit(typical),
                "Average row": averaged(typical, largest),
            },
            xs,
        ),
        "x",
        "P(y = 1)",
        colours=["conditional", "marginal"],
        marks={"Outcomes": seen[abs(seen.index) < 3]},
        behind=pd.DataFrame(
            expit(typical[:, None] + largest * rng.normal(size=30)), xs
        ),
    ),
    """Binary outcomes from @eq-predictor. The faint lines are the probabilities for 30
    random intercepts.""",
    alt="Zeros and ones against x, over logistic curves for single rows and their mean.",
)

HEADERS = {
    "sd": r"$\sigma$",
    "p": "$p$",
    "h2": "$h^2$",
    "method": "Fit",
    "estimate": "Mean estimate",
    "empirical_se": "Actual SE",
    "model_se": "Reported SE",
    "coverage": "Coverage",
}
LABELS = {"sd": "σ", "p": "p", "h2": "h²"}


def with_error(table, name):
    pairs = zip(table[name], table[f"{name}_mcse"], strict=True)
    return [f"{book.number(x, '.3f')} ({book.number(e, '.3f')})" for x, e in pairs]


def tabulate(name, study, keys, caption, extra=None, random=False):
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
        formats=dict.fromkeys(["estimate", "empirical_se", "model_se"], ".3f")
        | dict.fromkeys(LABELS, "g"),
        note="{{size}} Monte Carlo standard errors are in brackets.",
        size=study.note,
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


def falls_short(table):
    """The rows whose coverage is three Monte Carlo SEs or more below 95%."""
    return table[table["coverage"] < 0.95 - 3 * np.sqrt(0.95 * 0.05 / table["used"])]


def coverage_in_words(table, key):
    short = falls_short(table)
    if table["coverage"].nunique() == 1:
        return book.text(
            "Coverage is {{share:.0%}}, {{how}}clearly below 95%.",
            share=table["coverage"].iloc[0],
            how="not " * short.empty,
        )
    if short.empty:
        ends = book.interval([table["coverage"].min(), table["coverage"].max()], ".1%")
        return book.text(
            "Coverage runs from {{ends}}, and is nowhere clearly below 95%.", ends=ends
        )
    worst = short.loc[short["coverage"].idxmin()]
    return book.text(
        """Coverage is clearly below 95% in {{count}} of {{settings}}, and falls to
        {{worst[coverage]:.0%}} at {{symbol}} = {{value:g}}.""",
        count=len(short),
        settings=book.count(len(table), "setting"),
        symbol=book.text(HEADERS[key]),
        value=worst[key],
    )


# %% [markdown]
# ## Linear regression
#
# With a measured outcome, the hidden intercept and the noise are both normal and both
# independent from row to row. They merge into one error:

# %%
book.equation(
    "linear",
    r"""y_i = \beta_0 + \beta_1 x_i + e_i, \qquad
    e_i = \sigma u_i + \varepsilon_i \sim N(0,\ \sigma^2 + 1).""",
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
    In @tbl-linear, the *actual* standard error is the SD of the estimates over the data
    sets, and the *reported* one is what the fits claim (their root mean square).
    {{verdict}}
    """,
    verdict=coverage_in_words(linear.table, "sd"),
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
    """Least squares. Above: the estimates, with a line at the true slope. Below: up to 100
    of the 95% intervals, less the true slope, at even ranks of their estimate. Blue ones
    cover the truth and orange ones miss.""",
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
book.prose(
    """
    {{verdict}} At $\\sigma = {{largest:g}}$ the estimates average {{last[estimate]:.2f}}
    where the true slope is {{slope:g}} (@tbl-logistic). The reported standard error there
    is {{last[model_se]:.2f}}, against {{first:.2f}} at $\\sigma = {{smallest:g}}$; that of
    least squares went from {{first_linear:.2f}} to {{last_linear[model_se]:.2f}}.
    """,
    verdict=coverage_in_words(logistic.table, "sd"),
    smallest=min(sds),
    first=logistic.table["model_se"][np.argmin(sds)],
    first_linear=linear.table["model_se"][np.argmin(sds)],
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
#
# It is tempting to conclude that the logistic standard errors are too small. They are
# not: compare the actual and reported columns of @tbl-logistic. The fit is estimating
# something else. Since $u$ is unseen, the probability that the data can show is the
# average over it, and an average of shifted S-curves is flatter than any one of them
# (@fig-raw). The logistic curve is close to a normal distribution function, for which
# the average has a closed form. That gives

# %%
book.equation(
    "attenuation",
    r"""P(y = 1 \mid x) = \operatorname{E}_u \operatorname{expit}(\beta_0 + \sigma u +
    \beta_1 x) \approx \operatorname{expit}\left(
    \frac{\beta_0 + \beta_1 x}{\sqrt{1 + 0.346\,\sigma^2}} \right),""",
)

# %% [markdown]
# where $0.346 = (16\sqrt{3}/15\pi)^2$ matches the two curves. So there are two slopes. The
# *conditional* slope $\beta_1$ compares rows with the same intercept. The
# *population-averaged* slope compares everyone at $x + 1$ with everyone at $x$, and is
# *attenuated*: shrunk towards zero. This is not confounding, as $u$ is independent of
# $x$. Averaging probabilities simply does not preserve an odds ratio.
#
# We can find the target exactly, by fitting the model to the whole population: every $x$
# on the grid, with its averaged probability as the response and its density as weight.


# %%
def target(sd):
    population = {"x": grid, "y": averaged(intercept + slope * grid, sd), "w": mass}
    return mb.glm("y ~ x", population, "quasibinomial", weights="w").params["x"]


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
    @tbl-target judges the same intervals against that target. {{verdict}} Any gap between
    the target and the mean estimate, beyond chance, is the usual small-sample bias of
    logistic regression, which is away from zero.
    """,
    verdict=coverage_in_words(moved, "sd"),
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
# $\operatorname{E} e^{\sigma u} = e^{\sigma^2/2}$:

# %%
book.equation(
    "log-link",
    r"""\operatorname{E}_u\, e^{\beta_0 + \sigma u + \beta_1 x}
    = e^{(\beta_0 + \sigma^2/2) + \beta_1 x}.""",
)


# %%
def counts(rng, replicates):
    x, u = rng.normal(size=(2, replicates, 10 * n))
    return {"x": x, "y": rng.poisson(np.exp(intercept + 0.5 * u + slope * x))}


poisson = mb.Model("y ~ x", family="poisson")
shifted = {"Intercept": intercept + 0.5**2 / 2, "x": slope}
log_link = mb.run_study(counts, poisson, None, shifted, replicates // 2, seed)

# %% tags=["prose"]
means = log_link.table.set_index("term")
book.prose(
    """
    Only the intercept moves. With $\\sigma = 0.5$ it should be {{shifted[Intercept]:.3f}},
    and in Poisson fits to {{rows:,}} rows it averages {{a[estimate]:.3f}} (Monte Carlo SE
    {{a[bias_mcse]:.3f}}). The slopes average {{b[estimate]:.3f}} ({{b[bias_mcse]:.3f}}).
    The hidden intercept shows instead as extra variance, so here it is the standard errors
    that need mending (@ch-poisson): coverage is {{b[coverage]:.0%}}. {{log_link.note}}
    """,
    rows=10 * n,
    a=means.loc["Intercept"],
    b=means.loc["x"],
)
book.record(log_link=log_link.table)

# %% [markdown]
# ## Omitted causes
#
# A random intercept need not be anything exotic. Suppose that the outcome has $p$
# independent standard normal causes with the same slope, and that we fit only the first,
# as a genome-wide association study fits one variant at a time. The other $p - 1$ add up
# to a random intercept with $\sigma = \left|\beta_1\right| \sqrt{p - 1}$.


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
    {{verdict}} The last column of @tbl-polygenic is the population-averaged slope for that
    $\\sigma$, found as before.
    """,
    verdict=coverage_in_words(omitted.table, "p"),
)
tabulate(
    "polygenic",
    omitted,
    ["p"],
    "Logistic regression on one of $p$ causes, each with a slope of {{slope:g}}.",
    extra={"Target": [book.number(value, ".3f") for value in targets]},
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
# The variant under study has a standardised genotype $x$, drawn once, and an effect
# $\beta_1 \sim N(0, \tau^2)$, drawn afresh for each data set. The rest of the genome is
# a random intercept with $\sigma^2 = \nu - \tau^2$. First let the variant hold a fixed
# share of the genetic variance, and then let $\tau^2$ itself be fixed.


# %%
genotype = np.random.default_rng(seed).normal(size=genetic_n)


def variant(rng, replicates, h2, share=None):
    nu = np.pi**2 / 3 * h2 / (1 - h2)
    tau2 = share * nu if share else variant_variance
    effect = rng.normal(0, np.sqrt(tau2), replicates)
    eta = rng.normal(intercept, np.sqrt(nu - tau2), (replicates, genetic_n))
    eta += effect[:, None] * genotype
    return {"x": genotype, "y": rng.random(eta.shape) < expit(eta)}, {"x": effect}


# %%
half, settings = replicates // 2, {"h2": heritabilities}
shared = settings | {"share": variant_share}
by_share = mb.run_study(variant, logit, shared, replicates=half, seed=seed)
by_variance = mb.run_study(variant, logit, settings, replicates=half, seed=seed)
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
    intervals narrow and the target stays put. In @tbl-genetic-share the variant's
    share is {{share:g}}%. {{verdict}}
    """,
    share=100 * variant_share,
    verdict=coverage_in_words(by_share.table, "h2"),
)
tabulate(
    "genetic-share",
    by_share,
    ["h2"],
    "A variant with a fixed share of the genetic variance, in {{genetic_n:,}} people.",
    extra={"SD of z": z_spread[0].round(2)},
    random=True,
)
draw_study(
    "genetic-share",
    by_share,
    "h2",
    "A fixed share. The histograms are of the estimate less the true effect.",
    show="error",
)
book.prose(
    """
    There the effects grow with $h^2$, which mixes two changes. Fixing
    $\\tau^2 = {{variant_variance:g}}$ leaves only the background to grow
    (@tbl-genetic-variance). {{verdict}} The statistic $z = \\hat\\beta_1 / \\mathrm{SE}$
    would have an SD of one if no variant had an effect. Here its SD is {{start:.1f}} at
    $h^2 = {{h_low:g}}$ and {{end:.1f}} at {{h_high:g}}. {{moral}}
    """,
    verdict=coverage_in_words(by_variance.table, "h2"),
    start=z_spread[1][low],
    end=z_spread[1][high],
    h_low=heritabilities[low],
    h_high=heritabilities[high],
    moral="The same effect is harder to detect against a noisier background."
    * bool(z_spread[1][high] < z_spread[1][low]),
)
tabulate(
    "genetic-variance",
    by_variance,
    ["h2"],
    "A variant whose effect has variance {{variant_variance:g}}, in {{genetic_n:,}} people.",
    extra={"SD of z": z_spread[1].round(2)},
    random=True,
)
draw_study(
    "genetic-variance",
    by_variance,
    "h2",
    "A fixed variance. The histograms are of $z$.",
    show="z",
)
book.record(z_spread={"share": z_spread[0].tolist(), "variance": z_spread[1].tolist()})

# %% [markdown]
# ## If we knew σ
#
# To aim at the conditional slope, the likelihood must allow for the intercept. The right
# way is to average each row's likelihood over $u$, and then take the log. A tempting
# short cut is to *stack* $m$ copies of the data, give each row a random offset
# $\sigma u$ and a weight $1/m$, and fit an ordinary logistic regression. But that takes
# the log first:

# %%
book.equation(
    "likelihoods",
    r"""\ell_{\text{integrated}} = \sum_i \log \operatorname{E}_u P(y_i \mid x_i, u),
    \qquad \ell_{\text{stacked}} \approx \sum_i \operatorname{E}_u \log P(y_i \mid x_i, u).""",
)

# %% [markdown]
# The integrated likelihood is that of a binary regression whose curve is `averaged`, and a
# few steps of Fisher scoring maximise it.


# %%
@cache
def curve(sd):
    eta = np.linspace(-12, 12, 1201) * np.sqrt(1 + sd**2)
    p = averaged(eta, sd).clip(1e-12, 1 - 1e-12)
    return eta, p, np.gradient(p, eta)


def integrated(data, sd):
    X, y = np.column_stack([np.ones(len(data)), data["x"]]), data["y"].to_numpy()
    beta, (eta, *values) = np.zeros(2), curve(sd)
    for _ in range(50):
        p, rise = (np.interp(X @ beta, eta, value) for value in values)
        cov = np.linalg.inv(X.T * rise**2 / (p * (1 - p)) @ X)
        beta += (step := cov @ X.T @ ((y - p) * rise / (p * (1 - p))))
        if abs(step).max() < 1e-7:
            llf = np.log(np.where(y, p, 1 - p)).sum()
            return {"x": (beta[1], np.sqrt(cov[1, 1])), "llf": llf}
    raise ArithmeticError("Fisher scoring did not converge.")


# %% [markdown]
# The stacked sum has the gradient $\sum_i x_i (y_i - \operatorname{E}_u p_i)$, whose mean is
# zero at the truth, so it aims at the right slope too. But it is not the log-likelihood of
# any model for the data. Its curvature is the information that we would have if we knew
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
    In @tbl-likelihoods the stacked fit's slopes average {{piled[estimate]:.2f}} and the
    integrated fit's {{right[estimate]:.2f}}, against the naive {{naive[estimate]:.2f}}.
    The stacked fit reports a standard error of {{piled[model_se]:.2f}} where its actual
    one is {{piled[empirical_se]:.2f}}, and covers {{piled[coverage]:.0%}} of the time. The
    integrated fit covers {{right[coverage]:.0%}}. {{verdict}}

    Does the naive fit overstate the *evidence* for an effect? A p-value depends on $z$
    alone, and so does a Bayes factor once its prior is put on the scale of the slope being
    estimated. By @eq-attenuation, integrating multiplies the slope and its standard error
    by nearly the same factor. The mean $z$ is {{z[naive]:.2f}} for the naive fit and
    {{z[integrated]:.2f}} for the integrated one. {{inflated}}
    """,
    verdict="Stacking's intervals are too narrow."
    * bool(
        "stacked" in falls_short(ways).index
        and piled["model_se"] < piled["empirical_se"]
    ),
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
    """Three fits to {{check_n:,}} rows with $\\sigma = {{check_sd:g}}$ and a slope of
    {{slope:g}}. The stacked fit has $m = {{copies}}$.""",
    extra={"Mean z": z.to_numpy().round(2)},
)
book.record(mean_z=z)

# %% [markdown]
# ## The data cannot tell us σ
#
# The integrated fit was handed the true $\sigma$. Could it estimate $\sigma$ too?
# @eq-attenuation says not: the data see $\beta$ and $\sigma$ almost wholly through the
# ratio $\beta / \sqrt{1 + 0.346\sigma^2}$. We fit one data set at each of many values of
# $\sigma$, which traces the *profile* log-likelihood.

# %%
sample = draw(np.random.default_rng(seed), 1, check_sd, check_n)
sample = pd.DataFrame({name: column[0] for name, column in sample.items()})
trials = {sd: integrated(sample, sd) for sd in np.linspace(0, 8, 33)}
profile = pd.Series({sd: fit["llf"] for sd, fit in trials.items()})
profile -= profile.max()

# %% tags=["prose"]
book.prose(
    """
    A 95% interval for $\\sigma$ holds every value whose log-likelihood is within 1.92 of
    the best. From $\\sigma = 0$ to 8 it changes by {{drop:.2g}} (@fig-profile), {{verdict}}
    Meanwhile the estimated slope goes from {{start:.2f}} to {{end:.2f}}. With one binary
    outcome for each intercept, the conditional slope is a matter of assumption. To learn
    $\\sigma$ we need several outcomes that share an intercept.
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
        "Assumed σ",
        "Relative log-likelihood",
        colours=["mixed", "data"],
    ),
    """The profile log-likelihood of $\\sigma$ from {{check_n:,}} rows whose true
    $\\sigma$ is {{check_sd:g}}.""",
    alt="The profile stays within {{drop:.2g}} of its maximum.",
    drop=-profile.min(),
)
book.record(profile_drop=-profile.min())

# %% [markdown]
# ## When rows share an intercept
#
# In practice intercepts belong to groups: the visits of a patient, the pupils of a school.
# Let row $i$ of group $j$ have

# %%
book.equation("clusters", r"\eta_{ij} = \beta_0 + \sigma u_j + \beta_1 x_j.")

# %% [markdown]
# The predictor now belongs to the group too, as a treatment does when whole clinics are
# assigned to it. A shared intercept correlates a group's errors, so its rows carry less
# information than least squares supposes. A *mixed model*, `y ~ x + (1 | group)`,
# estimates $\sigma$ along with the slope.


# %%
def clustered(rng, replicates, sd, groups, binary=False):
    group = np.repeat(np.arange(groups), group_size)
    x, u = rng.normal(size=(2, replicates, groups))[..., group]
    eta = intercept + sd * u + slope * x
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
    Least squares is still unbiased, but its standard error treats {{rows:,}} rows as
    independent. {{naive}} The linear mixed model (LMM) uses a $t$ interval with
    Satterthwaite's degrees of freedom, here about the number of groups less two.
    {{mixed}} With ±2 standard errors in place of $t$, it would cover {{two_se:.0%}} on
    average.
    """,
    rows=groups * group_size,
    naive=coverage_in_words(ols, "sd"),
    mixed=coverage_in_words(lmm, "sd"),
)
tabulate(
    "clusters",
    clusters,
    ["sd", "method"],
    """{{groups:,}} groups of {{group_size}} measured outcomes. A singular fit has estimated
    $\\sigma$ as zero; it is valid, and is kept.""",
)
draw_study("clusters", clusters, "sd", "Shared intercepts, laid out as @fig-linear.")

# %% [markdown]
# With a binary outcome, the plain fit is open to both faults: the wrong target and too small
# a standard error. A *generalised* linear mixed model (GLMM) maximises the integrated
# likelihood of @eq-likelihoods group by group, over $\sigma$ as well.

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
    At $\\sigma = {{widest:g}}$ the plain fit's slopes average {{glm[estimate]:.2f}} and its
    intervals cover {{glm[coverage]:.0%}} of the time (@tbl-binary-clusters). The GLMM's
    average {{glmm[estimate]:.2f}}, for a conditional slope of {{slope:g}}, and cover
    {{glmm[coverage]:.0%}}. The rest of this report is about fitting and reading such models.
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
    {{worst[sd]:g}}, least squares covers {{worst[coverage]:.0%}} and a mixed model
    {{mended:.0%}}.
    """,
    aim=moved["exact"][np.argmax(sds)],
    mended=lmm.loc[lmm["sd"] == worst["sd"], "coverage"].iloc[0],
)
book.callout(
    "What to do",
    """
    - If each row has its own intercept, ordinary regression is sound. Read a logistic slope
      as population-averaged, and expect it to grow when you add a strong predictor, even
      one that is no confounder.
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
        "Its reported SE", row["model_se"], se, mc_se=row["model_se_mcse"], **common
    )
    compare_coverage("Its coverage", row, coverage, CHECK)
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
        label = book.text(r"Clusters, $\sigma$ = {{sd:g}}: coverage of")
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
]:
    book.departure("random_intercepts", text)
