"""The Python peers. Each gets a model ready off the clock, and returns the call to time.

That call goes from a table to the log-likelihood, estimates and standard errors, with optional
extras switched off. Arithmetic, factors, offsets and nested ids are worked out for the peer;
splines, `poly` and `scale` are not.
"""

import re

import numpy as np
import pandas as pd


def plain(model, data):
    """The model as a formula of bare columns: formula, table, weights and offset."""
    data, weights, offset = data.copy(deep=False), model.weights and data[model.weights], None

    def evaluate(expression):
        return data.eval(expression.replace("^", "**").replace("size", "`size`"))

    def column(values):
        name = f"column{data.shape[1]}"
        data[name] = values
        return name

    response, terms = model.formula.split(" ~ ")
    if counts := re.fullmatch(r"cbind\((.+), (.+)\)", response):
        weights = evaluate(f"{counts[1]} + {counts[2]}")
        y = evaluate(counts[1]) / weights
    else:
        y = evaluate(response)
    if not pd.api.types.is_numeric_dtype(y):
        y = y == y.max()
    if exposure := re.search(r" \+ offset\((log\(\w+\))\)", terms):
        terms, offset = terms.replace(exposure[0], ""), evaluate(exposure[1]).to_numpy()
    for call, function, inside in set(re.findall(r"\b((factor|I|sqrt)\((.+?)\))", terms)):
        if function == "factor":
            terms = terms.replace(call, column(data[inside].astype("category")))
        else:
            terms = terms.replace(call, column(evaluate(call.removeprefix("I"))))
    for term, effects, path in re.findall(r"(\(([^()|]+) \| (\w+/[\w/]+)\))", terms):
        names = path.split("/")
        if effects != "1" or len(names) > 2:
            levels = [column(data.groupby(names[: k + 1]).ngroup()) for k in range(len(names))]
            terms = terms.replace(term, " + ".join(f"({effects} | {level})" for level in levels))
    weights = None if weights is None else weights.to_numpy(float)
    return f"{column(y.astype(float))} ~ {terms}", data, weights, offset


def glmm_options(model):
    family = model.family.replace("_", "")
    options = {"reml": model.reml} if family == "gaussian" else {"link": model.link}
    extras = {"satterthwaite": False, "anova_test": "Wald"}
    return {"family": family, "nagq": model.nagq} | options | extras


def glmm(model, data):
    import glmm

    formula, data, weights, offset = plain(model, data)

    def call():
        fit = glmm.fit(data, formula, weights=weights, offset=offset, **glmm_options(model))
        return fit.loglik, fit.beta, fit.se

    return call


def mixedlm(model, data):
    from mixedlm import families, glmer, glmer_nb, lmer

    formula, data, weights, offset = plain(model, data)
    if model.family == "gaussian":
        fitter, options = lmer, {"REML": model.reml}
    elif model.family == "negative_binomial":
        fitter, options = glmer_nb, {}
    else:
        family = getattr(families, model.family.title())(model.link)
        fitter, options = glmer, {"family": family, "nAGQ": model.nagq}

    def call():
        fit = fitter(formula, data, weights=weights, offset=offset, **options)
        return fit.logLik().value, fit.beta, np.sqrt(np.diag(fit.vcov()))

    return call


def statsmodels(model, data):
    from statsmodels.formula.api import mixedlm

    formula, data, weights, _ = plain(model, data)
    parts = re.fullmatch(r"([^|]+) \+ \(([^|]+) \| (\w+)(?:/(\w+))?\)", formula)
    if model.family != "gaussian" or weights is not None or not parts:
        return None
    fixed, effects, group, inner = parts.groups()
    options = {"re_formula": effects, "vc_formula": inner and {inner: f"0 + C({inner})"}}

    def call():
        fit = mixedlm(fixed, data, groups=group, missing="drop", **options).fit(reml=model.reml)
        return fit.llf, fit.fe_params.to_numpy(), fit.bse_fe.to_numpy()

    return call
