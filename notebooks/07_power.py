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
most_groups = 200  # A search for the groups needed stops here [4, 100000]
data: book.Data = "sleepstudy"  # The pilot study's table
formula = "Reaction ~ Days + (Days | Subject)"  # Its model
family = "gaussian"  # Family {gaussian, binomial, poisson, negative_binomial, gamma}
term: str | None = None  # The coefficient to be tested; by default the last
effect: float | None = None  # Its size; by default half the pilot's estimate
factor: str | None = None  # The factor whose groups are counted, if some are crossed
pilot_groups = [8, 12, 20, 28]  # Numbers of groups to plot [3, 100000]
pilot_sizes = [4, 10]  # Group sizes to try [1, 100000]
difference = 0.4  # In the trial, the difference between arms, in SDs [-10, 10]
icc = 0.1  # In the trial, the correlation within a clinic [0, 0.99]
clinics = [10, 20, 40, 60]  # Numbers of clinics to plot [4, 100000]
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
effect = estimate["estimate"] / 2 if effect is None else effect

# %% tags=["prose"]
if len(risks) != 2:
    raise mb.InputError(
        "risks needs two values: the control arm's and the treated arm's."
    )
book.prose(
    """
    Our pilot has {{pilot.nobs:,}} rows (@fig-pilot), and the model `{{formula}}`. It puts
    the coefficient of `{{term}}` at {{estimate[estimate]}}{{scale}} (95% $t$ interval
    {{ends}}). Suppose that the next study should be able to detect {{effect}}{{why}}.
    {{notes}}
    """,
    why=", half as much" * bool(effect == estimate["estimate"] / 2),
    notes=book.join(pilot.notes, " "),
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

# %% [markdown]
# Given numbers of groups, `mb.power` simulates each. Given a `target`, it searches for the
# fewest that reach it, from four up, choosing each number from the result of the last.

# %%
options = {"replicates": replicates, "seed": seed, "alpha": alpha}
search = {"groups": most_groups, "target": target, **options}
plan = {"sizes": pilot_sizes, "effect": effect, "factor": factor}
planned = mb.power(pilot, term, groups=pilot_groups, **plan, **options)
pilot_needs = mb.power(pilot, term, **plan, **search).needed()


# %% tags=["prose"]
def what_it_takes(needs, effect, groups, units):
    """The rest of a sentence such as "A power of 80% takes"."""
    if not effect:
        return "an effect other than zero"
    if needs.empty:
        return book.text("more than {{most_groups:,}} {{groups}}")
    ends = needs.iloc[[0, -1]].drop_duplicates().to_dict("records")
    first = book.text(
        "{{e[groups]:,}} {{groups}} of {{e[size]:,}} {{units}}", e=ends[0]
    )
    others = [book.text("{{e[groups]:,}} of {{e[size]:,}}", e=e) for e in ends[1:]]
    return book.join([first, *others], ", or ")


book.prose(
    """
    To reach a power of {{target:.0%}}, the next study needs {{answer}}
    (@fig-pilot-power). Every design keeps the pilot's mix of predictors: a larger group has
    more of the same values, not a longer follow-up.
    """,
    answer=what_it_takes(
        pilot_needs,
        effect,
        book.text("groups (`{{planned.factor}}`)"),
        "rows" if planned.unit == "rows" else book.text("groups (`{{planned.unit}}`)"),
    ),
)
book.figure(
    "pilot-power",
    plots.power(planned, target),
    """Power to detect {{effect}} at level {{alpha:g}}, with 95% Monte Carlo bands. The
    horizontal line is the target. {{planned.note}}""",
    alt="Power against the number of groups, with a curve for each group size.",
)
book.record(pilot=planned.table, pilot_needs=pilot_needs)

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
    In the middle 80% of {{count}} drawn from the fitted model, the same calculation would
    call for {{ends}} times as many groups. ({{failed}} of the refits failed.)
    """,
    ends=book.interval(leeway, ".2f"),
    count=book.count(len(boot.draws), "pilot"),
    failed=boot.counts["failed"] or "None",
)
book.record(leeway=leeway)

# %% [markdown]
# ## From stated effects and variances
#
# Without a pilot, we state the parameters. In a *cluster-randomised trial*, $k$ clinics of
# $m$ patients are divided equally between two arms. Patient $j$ of clinic $i$ has

# %%
book.equation(
    "trial",
    r"""y_{ij} = \beta_0 + \beta_1 \,\text{treated}_i + u_i + \varepsilon_{ij}, \qquad
    u_i \sim N(0, \rho), \quad \varepsilon_{ij} \sim N(0, 1 - \rho).""",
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
    within = special.ncfdtr(1, k - 2, shift**2, critical**2)  # t² is an F
    return 1 - np.nan_to_num(within)  # NaN when too small to compute


rows = stated.table
exact = exact_power(rows["groups"], rows["size"])

# %% tags=["prose"]
exact_mcse = np.sqrt((exact * (1 - exact)).clip(1 / replicates) / replicates)
book.prose(
    """
    In @fig-stated the simulation is within two Monte Carlo standard errors of the formula
    for {{near}} of {{designs}}{{by_chance}}. The two
    tests are the same unless the fit is *singular*: when the clinic means vary less than
    their patients' noise predicts, the mixed model puts the clinics' variance at zero, and
    tends to reject a little less often than the formula says.
    """,
    near=int((abs(rows["power"] - exact) <= 2 * exact_mcse).sum()),
    designs=book.count(len(rows), "design"),
    by_chance=f", where chance alone would give about {0.95 * len(rows):.0f}"
    * (len(rows) > 10),
)
book.figure(
    "stated",
    plots.power(stated, target, exact, unit="patients"),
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
sized = mb.power(trial, "treated", sizes=patients, **search)
needs = sized.needed()
cheapest = sized.smallest(group_cost=clinic_cost)
even = np.arange(4, most_groups + 1, 2)
by_formula = {
    m: min(even[exact_power(even, m) >= target], default=None) for m in patients
}

# %% tags=["prose"]
book.prose(
    """
    A power of {{target:.0%}} takes {{answer}} (@tbl-sizes). Suppose that $c = {{clinic_cost:g}}$.
    {{cheap}} {{best}}
    """,
    answer=what_it_takes(needs, difference, "clinics", "patients"),
    cheap=book.text(
        """The cheapest design in the table has
        {{cheapest[groups]:,}} clinics of {{cheapest[size]:,}}."""
        * (len(needs) > 1)
    ),
    best=book.text(
        """@eq-best-size puts the best size at {{m:.0f}}, and the cost changes slowly
        near it.""",
        m=max(np.sqrt(clinic_cost * (1 - icc) / icc), 1),
    )
    if icc
    else book.text("With no correlation, @eq-best-size sets no limit on the size."),
)
enough = needs.set_index("size").reindex(rows["size"].unique())
inflation = 1 + (enough.index.to_series() - 1) * icc
book.table(
    "sizes",
    pd.DataFrame(
        {
            "Design effect": inflation,
            "Worth": inflation.index / inflation,
            "Clinics": enough["groups"],
            "By formula": pd.Series(by_formula, dtype=float),
            "Patients": enough["rows"],
            "Cost": enough["rows"] + clinic_cost * enough["groups"],
            "Power": enough["power"],
        }
    ).rename_axis("Clinic size"),
    """What a clinic of each size is worth in independent patients, and the fewest clinics
    that reach a power of {{target:.0%}}, by simulation and by formula.""",
    formats={"Design effect": ".2f", "Worth": ".1f", "Power": ".0%"}
    | dict.fromkeys(["Clinics", "By formula", "Patients", "Cost"], ",.0f"),
    note="""Each power has a Monte Carlo standard error of about {{mcse:.1%}}, so the search
    can stop a little early or late. {{sized.note}} {{dash}}""",
    mcse=np.sqrt(target * (1 - target) / replicates),
    dash=f"A dash means that {most_groups:,} clinics are not enough."
    * (len(needs) < len(enough) or None in by_formula.values()),
)
book.record(needs=needs.assign(by_formula=needs["size"].map(by_formula)))

# %% [markdown]
# ## A binary outcome
#
# Now let each patient have an event or not, with a logistic model for clinic $i$:

# %%
book.equation(
    "binary",
    r"""\operatorname{logit} p_i = \beta_0 + \beta_1 \,\text{treated}_i + u_i, \qquad
    u_i \sim N(0, \tau^2).""",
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
binary_needs = mb.power(binary_trial, "treated", sizes=1, **search).needed()

# %% tags=["prose"]
book.prose(
    """
    Risks of {{risks[0]:.0%}} and {{risks[1]:.0%}} in a typical clinic make an odds ratio of
    {{ratio:.2f}}. With $\\tau = {{risk_sd:g}}$, the trial needs {{answer}} for a power of
    {{target:.0%}} (@fig-binary).
    """,
    ratio=np.exp(treated - control),
    answer=what_it_takes(
        binary_needs.assign(size=risk_patients),
        treated - control,
        "clinics",
        "patients",
    ),
)
book.figure(
    "binary",
    plots.power(binary, target),
    """Power of the binary trial with {{risk_patients:,}} patients in each clinic, and its 95%
    Monte Carlo band. {{binary.note}} A study without a p-value counts as not
    significant.""",
    alt="Power of the binary trial against the number of clinics.",
)
book.record(binary=binary.table, binary_needs=binary_needs)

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
mcse = np.sqrt(alpha * (1 - alpha) / replicates)
pooled_mcse = mcse / np.sqrt(len(null.table))
pooled = {name: rates["power"].mean() for name, rates in errors.items()}
verdicts = {
    name: "which is within simulation error"
    if abs(rate - alpha) <= 2 * pooled_mcse
    else f"which is too {'often' if rate > alpha else 'seldom'}"
    for name, rate in pooled.items()
}
book.prose(
    """
    Over the designs of @tbl-level, at a nominal {{percent:g}}%, the linear mixed model (LMM)
    rejects {{pooled[LMM]:.1%}} of the time, {{verdicts[LMM]}}. The logistic one (GLMM)
    rejects {{pooled[GLMM]:.1%}} of the time, {{verdicts[GLMM]}}. Each rate has a Monte
    Carlo standard error of {{pooled_mcse:.1%}}. {{excess}}

    The GLMM is fitted by maximum likelihood, which underestimates the variance between
    clinics, and so the standard error. The LMM corrects for that by REML. For a GLMM with
    few groups, or a result near the threshold, use the bootstrap test,
    `mb.compare(small, large, replicates=2000)`.

    With {{middle}} patients in each clinic, a test of the measured outcome that ignored the
    clinics would reject about {{ignoring:.0%}} of the time, however many there were.
    """,
    percent=100 * alpha,
    excess="So the GLMM's test is liberal here, and a little of its power is unearned."
    * verdicts["GLMM"].endswith("often"),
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
    standard error is {{mcse:.1%}}.""",
    formats={"LMM: error": ".1%", "GLMM: error": ".1%"},
    note="LMM: {{null.note}} GLMM: {{binary_null.note}}",
)
book.record(null=null.table, binary_null=binary_null.table)

# %% [markdown]
# ## In practice

# %% tags=["prose"]
largest = max(patients)
book.finding(
    """
    With an intraclass correlation of {{icc:g}}, a clinic of {{largest}} patients is worth
    {{worth:.1f}} independent ones. Detecting a difference of {{difference:g}} SDs with a
    power of {{target:.0%}} takes {{answer}}.
    """,
    worth=largest / inflation[largest],
    answer=what_it_takes(needs, difference, "clinics", "patients"),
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
