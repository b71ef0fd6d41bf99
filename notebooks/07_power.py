# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # How many groups?
#
# A grouped study has two sample sizes: the number of groups, and the number of rows in
# each. They are not interchangeable. How many of each does it take to detect an effect?
# A formula answers that for the simplest designs. Simulation answers it for any model
# that we can fit: invent the study many times, analyse each, and count.

# %%
import numpy as np
import pandas as pd
from scipy import special

import mixedbook as mb
from mixedbook import book, plots

# %% tags=["parameters"]
seed = 0  # Of the random numbers [0, inf)
replicates = 1000  # Simulated studies for each design [10, 1000000]
target = 0.8  # The power to be reached (0, 1)
alpha = 0.05  # The level of the two-sided test (0, 0.5)
data: book.Data = "sleepstudy"  # The pilot study's table
formula = "Reaction ~ Days + (Days | Subject)"  # Its model
# Its family {gaussian, binomial, poisson, negative_binomial, gamma}
family = "gaussian"
term: str | None = None  # The coefficient to be tested; by default the last
effect: float | None = None  # Its size; by default half the pilot's estimate
factor: str | None = None  # The factor whose groups are counted, if some are crossed
pilot_groups = [8, 12, 16, 20, 28]  # Numbers of groups to try [3, 100000]
pilot_sizes = [4, 10]  # Group sizes to try [1, 100000]
difference = 0.4  # In the trial, the difference between arms, in SDs [-10, 10]
icc = 0.1  # In the trial, the correlation within a clinic [0, 0.99]
clinics = [10, 20, 30, 40, 60]  # Numbers of clinics to try [4, 100000]
patients = [5, 10, 20, 50]  # Numbers of patients in each [2, 100000]
clinic_cost = 20.0  # The cost of opening a clinic, counted in patients [0, inf)
risks = [0.3, 0.18]  # A typical clinic's risk in the control and treated arms (0, 1)
risk_sd = 0.6  # SD of the clinics' log odds [0, 5]
risk_patients = 20  # Patients in each clinic of the binary trial [2, 100000]

# %% [markdown]
# ## A pilot study
#
# *Power* is the probability that a study will reject the hypothesis of no effect, when the
# effect has a given size. It depends on how much the groups and the rows vary, and the best
# guide to that is an earlier study of the same kind.

# %%
table = mb.load(data)
pilot = mb.glmer(formula, table, family).refit(reml=True)  # REML if Gaussian
term = term or pilot.params.index[-1]
estimate = pilot.contrast({term: 1}).iloc[0]
effect = float(f"{estimate['estimate'] / 2:.2g}") if effect is None else effect

# %% tags=["prose"]
if len(risks) != 2:
    raise mb.InputError(
        "risks needs two values: the control arm's and the treated arm's."
    )
book.prose(
    """
    Our pilot has {{pilot.nobs:,}} rows (@fig-pilot), and the model `{{formula}}`. It puts
    the coefficient of `{{term}}` at {{estimate[estimate]}}{{scale}} (95% $t$ interval
    {{ends}}). Suppose that the next study should be able to detect {{effect:g}}.
    """,
    scale="" if family == "gaussian" else f" on the {pilot.link} scale",
    ends=book.interval(estimate[["lower", "upper"]]),
)
book.figure(
    "pilot",
    plots.trellis(pilot, most=12),
    "Some of the pilot's groups, with the fitted model.",
    alt="The response in each of several groups of the pilot study.",
)

# %% [markdown]
# The simulation takes the fitted model for the truth, with the coefficient replaced. For
# each design it draws new groups and new rows, refits the model, and applies the same $t$
# test as the real analysis would. With $R$ such studies, the share $\hat\pi$ that reject
# estimates the power, with a Monte Carlo standard error of

# %%
book.equation("mcse", r"\sqrt{\hat\pi (1 - \hat\pi) / R}.")

# %%
options = {"replicates": replicates, "seed": seed, "alpha": alpha}
planned = mb.power(
    pilot, term, pilot_groups, pilot_sizes, effect, factor=factor, **options
)
smallest = planned.smallest(target)


# %% tags=["prose"]
def in_words(design, result, groups, units, which="with the fewest patients"):
    if design is None:
        return book.text(
            "No design tried reaches a power of {{target:.0%}}; the best has {{best:.0%}}.",
            best=result.table["power"].max(),
        )
    return book.text(
        """Of the designs tried that reach a power of {{target:.0%}}, the one {{which}} has
        {{design[groups]:,}} {{groups}} with {{design[size]:,}} {{units}} each (power
        {{design[power]:.0%}}, 95% Monte Carlo interval {{ends}}).""",
        ends=book.interval([design["lower"], design["upper"]], ".0%"),
    )


book.prose(
    """
    @fig-pilot-power has the result. {{answer}} Every design keeps the pilot's mix of
    predictors, so a larger group is measured more densely over the same range, not for longer.
    """,
    answer=in_words(
        smallest,
        planned,
        book.text("groups of `{{planned.factor}}`"),
        "rows" if planned.unit == "rows" else book.text("groups of `{{planned.unit}}`"),
        "with the fewest rows",
    ),
)
book.figure(
    "pilot-power",
    plots.power(planned, target),
    """Power to detect {{effect:g}} at level {{alpha:g}}, with 95% Monte Carlo bands. The
    horizontal line is the target. {{planned.note}}""",
    alt="Power against the number of groups, with a curve for each group size.",
)
book.record(pilot=planned.table, pilot_smallest=smallest)

# %% [markdown]
# The bands show only the error of the simulation, which more replicates remove. The pilot's
# variances are themselves estimates, and that error stays. The number of groups needed is
# about proportional to the coefficient's variance, so a bootstrap of the pilot shows how
# far off the plan might be.

# %%
boot = mb.bootstrap(
    pilot, min(replicates, 200), seed, statistic=lambda fit: fit.bse[term] ** 2
)
leeway = boot.conf_int(0.2, "percentile").loc["statistic"] / pilot.bse[term] ** 2

# %% tags=["prose"]
book.prose(
    """
    Pilots like this one, drawn from the fitted model, would call for {{ends}} times as many
    groups (the middle 80% of {{count}}; {{boot.counts[failed]}} failed).
    """,
    ends=book.interval(leeway, ".2f"),
    count=book.count(len(boot.draws), "parametric bootstrap refit"),
)
book.record(leeway=leeway)

# %% [markdown]
# ## From stated effects and variances
#
# Without a pilot, we state the parameters. In a *cluster-randomised trial*, $k$ clinics of
# $m$ patients are divided equally between two arms. Patient $i$ of clinic $j$ has

# %%
book.equation(
    "trial",
    r"""y_{ij} = \beta_0 + \beta_1 \text{treated}_j + u_j + \varepsilon_{ij}, \qquad
    u_j \sim N(0, \rho), \quad \varepsilon_{ij} \sim N(0, 1 - \rho).""",
)

# %% [markdown]
# The total variance is one, so $\beta_1$ is counted in SDs, and $\rho$ is the intraclass
# correlation (ICC) between two patients of a clinic.

# %%
trial = mb.assume(
    "y ~ treated + (1 | clinic)",
    effects={"treated": difference},
    sds={"clinic": np.sqrt(icc), "Residual": np.sqrt(1 - icc)},
    between={"treated": [0, 1]},
)
stated = mb.power(trial, "treated", groups=clinics, sizes=patients, **options)

# %% [markdown]
# This design has a closed form, which lets us check the simulation. A clinic's mean has
# variance $\rho + (1 - \rho)/m$, and the estimate is the difference between two averages of
# $k/2$ such means:

# %%
book.equation(
    "design-effect",
    r"""\operatorname{Var}(\hat\beta_1) = \frac{4}{k}\left(\rho + \frac{1 - \rho}{m}\right)
    = \frac{4}{km}\,\underbrace{\bigl(1 + (m - 1)\rho\bigr)}_{\text{design effect}}.""",
)

# %% [markdown]
# The *design effect* is the factor by which clustering multiplies the variance, and so the
# number of patients needed. The test is a $t$ test on the clinic means, with $k - 2$ degrees
# of freedom, and its power follows from the non-central $t$ distribution.


# %%
def exact_power(k, m):
    arms = 1 / (k // 2) + 1 / (k - k // 2)  # 4 / k when k is even
    shift = abs(difference) / np.sqrt(arms * (1 + (m - 1) * icc) / m)
    critical = special.stdtrit(k - 2, 1 - alpha / 2)
    return 1 - special.ncfdtr(1, k - 2, shift**2, critical**2)


rows = stated.table
exact = exact_power(rows["groups"], rows["size"]).fillna(1)
gap = rows["power"] - exact

# %% tags=["prose"]
exact_mcse = np.sqrt((exact * (1 - exact)).clip(1 / replicates) / replicates)
apart = abs(gap) > 3 * exact_mcse
book.prose(
    """
    In @fig-stated the simulation and the formula differ by at most {{most:.3f}}.
    {{verdict}} They need not agree exactly where singular fits are common. When the clinic
    means happen to vary less than chance predicts, the mixed model estimates their variance
    as zero, and its test is then not the one on the means.
    """,
    most=abs(gap).max(),
    verdict=book.text(
        "They are within three Monte Carlo standard errors in {{near}} of the {{all}}.",
        near=int((~apart).sum()),
        all=book.count(len(rows), "design"),
    ),
)
book.figure(
    "stated",
    plots.power(stated, target, exact),
    """Power of the trial for a difference of {{difference:g}} SDs and an ICC of {{icc:g}},
    with 95% Monte Carlo bands. Crosses are from @eq-design-effect. {{stated.note}}""",
    alt="Simulated power against the number of clinics, beside the closed form.",
)
book.record(stated=rows.assign(exact=exact))
for position, row in rows[rows["singular"] < 0.01 * replicates][::4].iterrows():
    book.reference(
        "Power with {{row[groups]:.0f}} clinics of {{row[size]:.0f}}",
        row["power"],
        f"{exact[position]:.3f}",
        source="exact",
        mc_se=exact_mcse[position],
        depends_on=[],
    )

# %% [markdown]
# ## More groups, or larger ones?
#
# More clinics shrink both terms of @eq-design-effect. More patients in each shrink only the
# second: however large it grows, a clinic is worth at most $1/\rho$ independent patients.
# Counting patients alone, many small clinics are always best. But clinics cost money too.
# If opening one costs as much as $c$ patients, the variance for a given budget is least at

# %%
book.equation("best-size", r"m = \sqrt{c\,(1 - \rho) / \rho}.")

# %%
fewest = stated.smallest(target)
cheapest = stated.smallest(target, group_cost=clinic_cost)

# %% tags=["prose"]
book.prose(
    "{{a}} {{b}} {{best}}",
    a=in_words(fewest, stated, "clinics", "patients"),
    b=""
    if cheapest is None
    else book.text(
        """With $c = {{clinic_cost:g}}$ the cheapest has {{cheapest[groups]:,}} clinics of
        {{cheapest[size]:,}} (power {{cheapest[power]:.0%}})."""
    ),
    best=book.text(
        "@eq-best-size gives $m = {{m:.0f}}$.",
        m=max(np.sqrt(clinic_cost * (1 - icc) / icc), 1),
    )
    if icc
    else book.text("With no correlation, @eq-best-size sets no limit on the size."),
)
enough = (
    rows[rows["power"] >= target].groupby("size").first().reindex(rows["size"].unique())
)
inflation = 1 + (enough.index.to_series() - 1) * icc
book.table(
    "sizes",
    pd.DataFrame(
        {
            "Design effect": inflation,
            "Worth, in patients": inflation.index / inflation,
            "Clinics": enough["groups"],
            "Patients": enough["rows"],
            "Cost": enough["rows"] + clinic_cost * enough["groups"],
            "Power": enough["power"],
        }
    ).rename_axis("Clinic size"),
    """What a clinic of each size is worth, and the fewest clinics among those tried that
    reach a power of {{target:.0%}}.""",
    formats={"Design effect": ".2f", "Worth, in patients": ".1f", "Power": ".2f"}
    | dict.fromkeys(["Clinics", "Patients", "Cost"], ",.0f"),
    note="A dash means that no number tried was enough."
    * bool(enough.isna().any().any()),
)

# %% [markdown]
# ## A binary outcome
#
# Now let each patient have an event or not, with a logistic model for clinic $j$:

# %%
book.equation(
    "binary",
    r"""\operatorname{logit} p_j = \beta_0 + \beta_1 \text{treated}_j + u_j, \qquad
    u_j \sim N(0, \sigma^2).""",
)

# %% [markdown]
# There is no exact formula for its power, but the call is the same. Effects are stated on
# the logit scale, and the intercept matters, because the rarer the event, the less each
# patient tells us. A clinic's patients can be summed into one row of events and trials.

# %%
control, treated = special.logit(risks)
binary_trial = mb.assume(
    mb.Model("cbind(events, n - events) ~ treated + (1 | clinic)", "binomial"),
    effects={"Intercept": control, "treated": treated - control},
    sds={"clinic": risk_sd},
    between={"treated": [0, 1], "n": [risk_patients]},
)
binary = mb.power(binary_trial, "treated", groups=clinics, sizes=1, **options)

# %% tags=["prose"]
needed = binary.smallest(target)
if needed is not None:
    needed["size"] = risk_patients
book.prose(
    """
    Risks of {{risks[0]:.0%}} and {{risks[1]:.0%}} in a typical clinic make an odds ratio of
    {{ratio:.2f}}. @fig-binary has the power for $\\sigma = {{risk_sd:g}}$. {{answer}}
    """,
    ratio=np.exp(treated - control),
    answer=in_words(needed, binary, "clinics", "patients"),
)
book.figure(
    "binary",
    plots.power(binary, target),
    """Power of the binary trial with {{risk_patients:,}} patients in each clinic, and its 95%
    Monte Carlo band. {{binary.note}} A study without a p-value counts as not
    significant.""",
    alt="Power of the binary trial against the number of clinics.",
)
book.record(binary=binary.table)

# %% [markdown]
# ## Does the test keep its level?
#
# Power means nothing if the test rejects too often when there is no effect. So set the
# effect to zero, and count again: that is the *type I error*. For comparison we take a
# test that ignores the clinics, and so understates the variance by the design effect.

# %%
middle = sorted(patients)[len(patients) // 2]
null = mb.power(trial, "treated", clinics, middle, effect=0, **options)
binary_null = mb.power(binary_trial, "treated", clinics, 1, effect=0, **options)
z = special.ndtri(1 - alpha / 2)
ignoring = 2 * special.ndtr(-z / np.sqrt(1 + (middle - 1) * icc))

# %% tags=["prose"]
errors = {
    "LMM": null.table.set_index("groups"),
    "GLMM": binary_null.table.set_index("groups"),
}
limit = alpha + 3 * np.sqrt(alpha * (1 - alpha) / replicates)
excessive = [
    book.text("the {{name}} with {{counts}} clinics", name=name, counts=counts)
    for name, rates in errors.items()
    if (counts := rates.index[rates["power"] > limit].tolist())
]
every = pd.concat(errors)["power"]
book.prose(
    """
    At a nominal {{percent:g}}%, the mixed models reject {{ends}} of the time
    (@tbl-level). {{verdict}} With {{middle}} patients in each clinic, a test that ignored
    the clinics would reject about {{ignoring:.0%}} of the time, however many there were.
    The GLMM is the one to
    watch when groups are few: it is fitted by maximum likelihood, which underestimates a
    variance. The bootstrap test of `mb.compare` allows for that.
    """,
    percent=100 * alpha,
    ends=book.interval([every.min(), every.max()], ".1%"),
    verdict=book.text("That is clearly too often for {{excessive}}.")
    if excessive
    else "None of these is three Monte Carlo standard errors too high.",
)
book.table(
    "level",
    pd.DataFrame(
        {
            f"{name}: {heading}": rates[column]
            for name, rates in errors.items()
            for column, heading in [("power", "error"), ("singular", "singular fits")]
        }
    ).rename_axis("Clinics"),
    """Type I error of the $t$ tests in the two trials. At the nominal level its Monte Carlo
    standard error is {{mcse:.3f}}.""",
    formats={"LMM: error": ".3f", "GLMM: error": ".3f"},
    note="LMM: {{null.note}} GLMM: {{binary_null.note}}",
    mcse=(limit - alpha) / 3,
)
book.record(null=null.table, binary_null=binary_null.table)

# %% [markdown]
# ## In practice

# %% tags=["prose"]
largest = max(patients)
book.finding(
    """
    With an intraclass correlation of {{icc:g}}, a clinic of {{largest}} patients is worth
    {{worth:.1f}} independent ones. We simulated trials with a difference of
    {{difference:g}} SDs. {{answer}}
    """,
    worth=largest / inflation[largest],
    answer=in_words(fewest, stated, "clinics", "patients"),
)
book.callout(
    "What to do",
    """
    - Plan for the smallest effect that would matter, not for the pilot's estimate. The
      power of a finished study at its own estimate only restates its p-value.
    - Simulate the analysis that you will run, with its random slopes, and check its type I
      error.
    - Add groups before you add rows, as far as their cost allows.
    - Try the variances at the unfavourable end of their intervals, and leave a margin.
    """,
    tone="practice",
)
book.callout(
    "Try it",
    """
    - `-p power.icc=0.01`: a correlation that looks negligible still costs power in large
      clinics.
    - `-p 'power.risks=[0.05, 0.03]'`: rare events need far more patients.
    - `-p power.data=mine.csv -p power.formula=…`: plan from your own pilot.
    """,
)
