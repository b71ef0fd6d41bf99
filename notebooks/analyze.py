# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %%
import warnings

import pandas as pd

import mixedbook as mb
from mixedbook import book, plots, writeup

# %% tags=["parameters"]
data: book.Data = "sleepstudy"  # The table to analyse
formula = "Reaction ~ Days + (Days | Subject)"  # The model, as lme4 writes it
family: str | None = None  # The distribution of the response; null chooses it
link: str | None = None  # The link; null is the family's usual one
event: str | None = None  # Which of two outcomes is modelled
weights: str | None = None  # A column of weights, or of a proportion's trials
compare: list[str] | None = None  # Formulas of rival models
reml = True  # Whether a linear mixed model is fitted by REML
nagq: int | None = None  # Quadrature nodes; null adds them until they suffice [1, inf)
df = "satterthwaite"  # A linear mixed model's tests {satterthwaite, kenward-roger}
level = 0.95  # The confidence level [0.5, 1)
replicates: int | None = None  # Bootstrap refits; null goes by size [0, 1000000]
seed = 0  # For the bootstrap and the diagnostics [0, inf)
title: str | None = None  # The report's title

# %%
# The report gives each of these warnings in its place.
warnings.simplefilter("ignore", mb.ModelWarning)

table = mb.load(data)
choice = mb.choose_family(formula, table, family, link, event, weights)


def fit_model(formula):
    options = {"family": choice.family, "link": link, "event": event}
    if not mb.parse_formula(formula, table.columns).bars:
        model = mb.glm(formula, table, weights=weights, **options)
    elif choice.family == "gaussian":
        model = mb.lmer(formula, table, weights=weights, reml=reml)
    else:
        model = mb.glmer(
            formula, table, weights=weights, nagq=nagq or "auto", **options
        )
    if not model.converged:
        raise mb.InputError(writeup.no_convergence(model))
    return model


fit = fit_model(formula)
rivals = [fit_model(rival) for rival in compare or []]

# %%
effects = mb.effect_sizes(fit, level, df)
means, pairs = mb.adjusted_means(fit, level, df)
tests = mb.anova(fit, type=2, df=df)
diagnosis = mb.diagnose(fit, seed)
slopes = mb.omitted_slopes(fit)
variances = mb.variance_intervals(fit, level, replicates, seed)
resampled = None
if writeup.calls_for_resampling(diagnosis):
    resampled = mb.cluster_intervals(fit, level, replicates, seed)
coefficients = fit.coefficient_table(level, df)

# %% tags=["prose"]
response, measure = writeup.response_name(fit), effects.attrs["measure"]
mixed, percent, scale = bool(fit.ngroups), f"{100 * level:g}%", writeup.scale(fit)
headers = {
    name: name.capitalize() for name in ("predictor", "comparison", "where", "value")
} | {"lower": book.text("{{percent}} CI from"), "upper": "to"}


def show_effects(name, rows, caption, **options):
    book.table(
        name,
        writeup.effect_table(rows),
        caption,
        formats=writeup.by_row(rows, "ratio" in measure),
        headers=headers | {"estimate": book.text("{{m}}", m=measure.capitalize())},
        response=response,
        **options,
    )


book.prose(
    """
    # {{heading}}

    A {{name}}, fitted to {{scope}}.

    ```text
    {{formula}}
    ```

    ## Findings
    """,
    heading=title or f"Analysis of {response}",
    name=writeup.model_name(fit),
    scope=writeup.scope(fit),
)
groups = writeup.clustering(fit, variances)
book.prose(writeup.findings(fit, effects, tests, level, groups, means))
outlook = [writeup.outlook(diagnosis)]
if resampled is not None:
    outlook.insert(0, writeup.robustness(coefficients, resampled))
if cautions := writeup.cautions(fit, diagnosis, slopes):
    book.callout(
        "Before you rely on these results",
        "- {{items}}\n\n{{more}}",
        items=book.join(cautions, "\n- "),
        more=book.join(outlook, " "),
        tone="warning",
    )
else:
    book.prose(book.join(outlook, " "))
if len(effects):
    show_effects(
        "effects",
        writeup.overall(effects),
        "The effect of each predictor on {{response}}.",
        note=writeup.effect_note(fit, effects),
    )

# %% [markdown]
# ## The data

# %%
columns = writeup.columns(fit, weights)
book.prose(
    "{{rows}} {{notes}}",
    rows=writeup.rows_used(fit),
    notes=book.join(mb.reading_notes(table), " "),
)
book.table("columns", columns, "The columns in the model, on the rows used.")
if mixed:
    book.table(
        "groups",
        writeup.groups(fit),
        "The groups, and their sizes in rows.",
        formats=",.10g",
    )
book.prose(writeup.structure(fit))

# %%
book.figure(
    "response",
    plots.raw_response(fit),
    "The distribution of {{fit.design.formula.response}}{{more}}.",
    alt="A histogram of {{fit.design.formula.response}}{{more}}.",
    more=", and its raw mean in each group" if mixed else "",
)
# Groups of one row have nothing to draw.
grouped = [name for name, count in fit.ngroups.items() if count < fit.nobs]
if grouped and fit.event is None:
    book.figure(
        "groups",
        plots.trellis(fit, group=grouped[0], lines={}),
        "The rows of each {{grouped[0]}}.{{some}}",
        some=" Those shown span the range of the means."
        * (fit.ngroups[grouped[0]] > 18),
        alt="{{response}} in a panel for each {{grouped[0]}}.",
    )

# %% [markdown]
# ## The model

# %% tags=["prose"]
book.prose(
    "The family is {{family}}, {{why}}. The link is the {{fit.link}}.",
    family=writeup.family_name(fit),
    why=f"because {choice.reason}" if choice.reason else "as requested",
)
book.equation("model", writeup.equation(fit))
book.prose(book.join([writeup.notation(fit), writeup.precision(fit)], " "))

# %% [markdown]
# ## Estimates
#
# ### Fixed effects

# %%
by_z = not (coefficients["df"] < 1e9).any()
book.table(
    "coefficients",
    coefficients.drop(columns="df") if by_z else coefficients,
    "The coefficients of @eq-model{{scale}}, in order. Tests use {{reference}}.",
    reference=writeup.reference_distribution(fit, df),
    formats=writeup.by_row(coefficients) | {"df": ".1f", "statistic": ".2f"},
    headers=headers | {"statistic": "$z$" if by_z else "$t$"},
)
if len(tests):
    book.table(
        "tests",
        writeup.term_table(tests),
        "A test of each term, adjusted for all terms that do not contain it (type II).",
        formats={"statistic": ".2f", "chi_square": ".2f", "den_df": ".1f"},
        headers={
            "statistic": "$F$",
            "chi_square": "$\\chi^2$",
            "den_df": "Denominator df",
            "note": "Note",
        },
    )
if len(cases := writeup.by_case(effects)):
    show_effects("cases", cases, "The effects on {{response}} within each interaction.")

# %%
if len(effects):
    held, two_means = writeup.held_fixed(fit), "averaged" in means
    book.prose("### Marginal means")
    book.figure(
        "effects",
        plots.effects(fit, level=level, observed=True, averaged=two_means),
        "What the model predicts along each predictor{{over}}, with {{percent}} "
        "intervals. Grey points are raw means, adjusted for nothing. {{held}}",
        over=", averaged over groups" * two_means,
        alt="Predicted {{response}} against each predictor.",
    )
    book.table(
        "means",
        writeup.effect_table(means),
        "The marginal means of {{what}}. {{held}}",
        what=writeup.mean_name(fit, measure),
        formats=writeup.by_row(means, alike=True),
        headers=headers
        | {
            "estimate": "Typical group" if two_means else "Mean",
            "averaged": "All groups",
        },
    )
    if len(known := writeup.overall(pairs).dropna()):
        show_effects(
            "pairs",
            known,
            "Every pair of categories. Intervals and p-values allow for the number of "
            "pairs, by Tukey's method.",
        )
    book.record(means=means, pairs=pairs)

# %%
r2 = mb.r2(fit)
if len(variances) or r2.notna().all():
    book.prose("### Variation")
    book.prose(writeup.variation(fit, r2))
if len(variances):
    book.table(
        "variances",
        variances,
        "The variation that the predictors leave{{scale}}.",
        formats=writeup.by_row(variances),
        headers=headers | {"parameter": "Parameter", "method": "Interval"},
        note=writeup.interval_note(variances),
    )

# %%
if (fit.variance_components.query("group != 'Residual'")["sd"] > 0).any():
    book.figure(
        "caterpillar",
        plots.caterpillar(fit, level=level),
        "Each group's predicted effect, in rank order, with its {{percent}} interval.",
        alt="Ranked random effects with intervals about zero.",
    )
    book.figure(
        "shrinkage",
        plots.shrinkage(fit),
        "Shrinkage: from what a group's own rows say, to what the model makes of them. "
        "The less a group's rows say, the further it is drawn towards the rest.",
        alt="Each group's own estimate joined to its shrunken estimate.",
    )

# %%
if mixed:
    ignoring = mb.ignoring_groups(fit, level, df)
    book.prose("## What the groups change\n\n### Ignoring the groups")
    book.prose(writeup.without_groups(fit, ignoring, level))
    book.table(
        "without-groups",
        ignoring,
        "Each {{what}} with and without the groups. Width is that of the interval "
        "without them, over that with them.",
        what=measure if len(effects) else "coefficient",
        formats={
            "mixed": "",
            "pooled": "",
            "width_ratio": ".2f",
            "p_mixed": "p",
            "p_pooled": "p",
        },
        headers=headers
        | {
            "mixed": "With groups",
            "pooled": "Without",
            "width_ratio": "Width",
            "p_mixed": "p with",
            "p_pooled": "p without",
        },
    )
    book.record(ignoring_groups=ignoring)

# %%
if mixed:
    random_terms = mb.random_term_tests(fit, seed)
    book.prose("### Support for the random terms")
    book.prose(writeup.support(fit, random_terms, slopes, level))
    book.table(
        "random-terms",
        random_terms,
        "Likelihood-ratio tests for leaving out random effects, by maximum likelihood.",
        formats={"statistic": ".2f"},
        headers={"term": "Left out", "statistic": "$\\chi^2$"},
    )
    book.record(random_terms=random_terms, omitted_slopes=slopes, icc=mb.icc(fit))

# %%
if len(effects) and two_means:
    averaged = mb.effect_sizes(fit, level, df, effects="averaged")
    book.prose("### Within a group, and across the population")
    book.prose(writeup.averaging(effects, averaged))
    book.table(
        "population",
        writeup.beside(effects, averaged),
        "Each {{measure}} for a given group (subject-specific) and averaged over groups, "
        "with {{percent}} intervals.",
        headers=headers,
    )
    book.record(population_averaged=averaged)

# %%
if rivals:
    models = [fit, *rivals]
    shared = pd.concat([model.resid for model in models], axis=1, join="inner").index
    models = [
        model
        if model.nobs == len(shared)
        else model.refit(rows=model.design.index.get_indexer(shared))
        for model in models
    ]
    names = ["Main", *(f"Rival {k + 1}" for k in range(len(rivals)))]
    comparison = mb.compare(*models, names=names)
    book.prose("## Rival models")
    for name, model in zip(names, models, strict=True):
        book.prose("**{{name}}:** `{{text}}`", name=name, text=model.formula)
    book.prose(writeup.rivals(comparison, len(shared), fit))
    book.table(
        "comparison",
        comparison.drop(columns=["llf", "method"]),
        "The models, smallest first, by maximum likelihood. Each is tested against the "
        "nearest above it that is a special case of it.",
        formats={"statistic": ".2f"},
        headers={"n_parameters": "Parameters"},
    )
    book.record(comparison=comparison)

# %% [markdown]
# ## Diagnostics

# %%
checks = diagnosis.table
book.prose(writeup.verdicts(diagnosis))
book.figure(
    "diagnostics",
    plots.diagnostics(diagnosis),
    "Points should keep to the grey band or line, and bars stop short of the dashed "
    "line. {{diagnosis.method}}",
    alt="A panel for each check of the model.",
)

# %%
if resampled is not None:
    book.table(
        "resampled",
        resampled,
        "The coefficients, with intervals that assume only independent groups.",
        formats=writeup.by_row(resampled),
        headers=headers | {"method": "Interval"},
    )
    book.record(resampled=resampled)

# %% [markdown]
# ## Methods

# %% tags=["prose"]
source = writeup.interval_source(variances)
paragraph = writeup.methods(fit, diagnosis, source, level, df, weights)
r_call = writeup.r_call(fit, weights)
book.prose(paragraph)
book.prose("The same model in R, for a data frame `data` of the same rows:")
book.prose("```r\n{{r_call}}\n```")
book.prose(" ".join(writeup.r_differences(fit)))
book.record(
    formula=fit.formula,
    family=fit.family,
    link=fit.link,
    event=fit.event,
    nobs=fit.nobs,
    dropped=fit.dropped,
    ngroups=fit.ngroups,
    llf=fit.llf,
    aic=fit.aic,
    bic=fit.bic,
    reml=fit.reml,
    nagq=fit.nagq,
    singular=fit.singular,
    separated=fit.separated,
    aliased=fit.aliased,
    coefficients=coefficients,
    measure=measure,
    effects=effects,
    tests=tests,
    variance_components=fit.variance_components,
    variances=variances,
    r2=r2,
    diagnostics=checks.rename_axis("name"),
    cautions=cautions,
    methods=paragraph,
    r_call=r_call,
)
