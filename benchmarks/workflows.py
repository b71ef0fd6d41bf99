"""What users do after a fit: inference, bootstraps and simulation studies."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import peers
from catalogue import MODELS, Model
from measure import PEERS, Timing, against_fastest, best_time, heading, row, time_in_r, verdict
from scipy.special import expit

import mixedbook as mb

REFITS = 1000


def against_intercepts(fit, data):
    return mb.compare(mb.lmer("Reaction ~ Days + (1 | Subject)", data), fit)


def first_modes(fit, _):
    return next(iter(fit.random_effects.values()))


# By name: the model, and a call on its fit and table. peer.R has the same names.
WITH_PEER = {
    "summary": ("sleep_m2", lambda fit, _: (str(fit.summary()), fit.coefficients)[1]),
    "summary_large": ("chem97_nested", lambda fit, _: (str(fit.summary()), fit.coefficients)[1]),
    "anova": ("ratpup_unbalanced", lambda fit, _: mb.anova(fit)),
    "anova_large": ("school_three_level_slopes", lambda fit, _: mb.anova(fit)),
    "kenward_roger": ("ratpup_unbalanced", lambda fit, _: mb.anova(fit, df="kenward-roger")),
    "marginal_means": (
        "ratpup_unbalanced",
        lambda fit, _: mb.marginal_means(fit, "Treatment").means,
    ),
    "profile": ("sleep_m2", lambda fit, _: mb.profile(fit)),
    "compare": ("sleep_m2", against_intercepts),
    "random_effects": ("sleep_m2", first_modes),
    "random_effects_large": ("exam_slopes", first_modes),
    "predict": ("sleep_m2", lambda fit, data: fit.predict(data)),
    "predict_large": ("chem97_nested", lambda fit, data: fit.predict(data)),
    "simulate": ("sleep_m2", lambda fit, _: np.asarray(fit.simulate(100)).std()),
}
WITHOUT_PEER = {
    f"{function}{suffix}": (model, lambda fit, _, function=function: getattr(mb, function)(fit))
    for function in ("icc", "r2", "diagnose")
    for suffix, model in {"": "sleep_m2", "_large": "chem97_nested"}.items()
}


def holds(result, number, tolerance):
    table = pd.DataFrame([result] if np.isscalar(result) else result)
    return np.isclose(table.select_dtypes("number"), number, rtol=tolerance).any()


def our_time(call, setup=tuple):
    """A failure fills its own row, and the rest of the table is still measured."""
    try:
        call(*setup())  # compiled code loads off the clock
        return best_time(call, setup)
    except Exception as error:
        return Timing(note=f"failed: {error!r}")


def fresh_fit(model, data):
    return model.fit(data), data


def inference(wanted):
    """Inference on a fresh fit, beside lme4, lmerTest, pbkrtest and emmeans"""
    tasks = {name: task for name, task in (WITH_PEER | WITHOUT_PEER).items() if wanted(name)}
    models = {name: replace(MODELS[model], name=name) for name, (model, _) in tasks.items()}
    in_r = time_in_r("inference", [models[name] for name in tasks if name in WITH_PEER])
    heading("Task", "Model", "mixedbook", "R", "vs R", "Target: 2×")
    for name, (model, call) in tasks.items():
        ours = our_time(call, partial(fresh_fit, models[name], models[name].load()))
        peer = in_r.get(name, Timing())
        if (
            ours.seconds
            and peer.seconds
            and not holds(ours.answer, peer.answer, 0.03 if name == "simulate" else 1e-3)
        ):
            ours.note = "(differs)"
        row(name, model, ours, peer, *against_fastest(ours, [peer]))


def glmm_bootstrap(model, data):
    """The loop that a user of glmm would write, with warm starts; the draws are in the timing."""
    import glmm

    formula, table, trials, _ = peers.plain(model, data)
    response, terms = formula.split(" ~ ")
    table = {name: table[name] for name in table if name in formula}
    refit = partial(glmm.fit, formula=formula, weights=trials, **peers.glmm_options(model))
    fit = refit(table)
    x = np.ones((len(data), 1))
    if model.family == "gaussian":
        x = z = np.column_stack([x, data["Days"]])
    else:
        z, x = x, np.column_stack([x, pd.get_dummies(data["period"], drop_first=True)])
    group, levels = pd.factorize(data[terms.split("| ")[1].rstrip(")")])
    sd, correlation = fit.stddev_corr(0)
    factor = sd[:, None] * np.linalg.cholesky(correlation)
    relative = factor / np.sqrt(fit.dispersion)
    start = {"beta": fit.beta, "theta": relative.T[np.triu_indices(len(sd))]}

    def call():
        rng, draws = np.random.default_rng(0), []
        for _ in range(REFITS):
            effects = rng.normal(size=(len(levels), len(sd))) @ factor.T
            eta = x @ fit.beta + (z * effects[group]).sum(axis=1)
            if trials is None:
                y = rng.normal(eta, np.sqrt(fit.dispersion))
            else:
                y = rng.binomial(trials.astype(int), expit(eta)) / trials
            draws.append(refit(table | {response: y}, warm_start=start).beta)
        return np.std(draws, axis=0)

    return call


def our_bootstrap(fit, _):
    return mb.bootstrap(fit, replicates=REFITS, seed=0).draws[fit.params.index].std().to_numpy()


def bootstrap(wanted):
    """1,000 parametric bootstrap refits (bootMer: ten times its time for 100)"""
    models = [MODELS[name] for name in ("sleep_m2", "cbpp_laplace") if wanted(name)]
    in_r = time_in_r("bootstrap", models)
    heading("Model", "mixedbook", "glmm", "vs glmm", "Target: 2×", "bootMer", "Target: 100×")
    for model in models:
        data, boot = model.load(), in_r[model.name]
        loop = best_time(glmm_bootstrap(model, data)) if "glmm" in PEERS else Timing(note="skipped")
        ours = our_time(our_bootstrap, partial(fresh_fit, model, data))
        # Each draws its own samples: the intercept's spread agrees within Monte Carlo error.
        for peer, tolerance in (loop, 0.12), (boot, 0.3):
            if (
                ours.seconds
                and peer.seconds
                and abs(ours.answer[0] / peer.answer[0] - 1) > tolerance
            ):
                ours.note = "(differs)"
        over_r = ""
        if boot.seconds:
            boot.seconds *= REFITS / 100
        if boot.seconds and ours.seconds:
            speed = boot.seconds / ours.seconds
            over_r = f"{speed:.0f}× {verdict(speed >= 100)}"
        row(model.name, ours, loop, *against_fastest(ours, [loop]), boot, over_r)


def study_settings():
    """The first chapter's five studies, at 100 replicates (50 for the genetic ones)."""
    sds = 0, 0.25, 0.5, 1, 2, 4
    genetic = [np.pi**2 / 3 * h2 / (1 - h2) for h2 in (0.1, 0.2, 0.5, 0.9)]
    variants = [(0.01 * total, total) for total in genetic] + [(0.01, total) for total in genetic]
    return pd.DataFrame(
        [(family, 100, 100, 1, 0, 1, sd) for family in ("gaussian", "binomial") for sd in sds]
        + [("binomial", 100, 100, 1, 0, p - 1, 1) for p in (1, 2, 5, 10, 20)]
        + [("binomial", 50, 10_000, 0, v**0.5, 1, (total - v) ** 0.5) for v, total in variants],
        columns=["family", "replicates", "n", "slope", "slope_sd", "omitted", "sd"],
    )


def omitted_variation(rng, replicates, family, n, slope, slope_sd, omitted, sd):
    """A batch of data sets, and the true value of the slope in each."""
    x, truth = rng.standard_normal((replicates, n)), rng.normal(slope, slope_sd, replicates)
    eta = truth[:, None] * x - 1
    for _ in range(omitted):
        eta += sd * rng.standard_normal(x.shape)
    y = rng.random(x.shape) * (1 + np.exp(-eta)) < 1 if family == "binomial" else rng.normal(eta)
    return {"x": x, "y": y}, {"x": truth}


def our_study(settings):
    """The coverage of ±2 SE intervals in each setting."""
    coverage = np.full(len(settings), np.nan)
    for (family, replicates), part in settings.groupby(["family", "replicates"]):
        method, grid = mb.Model("y ~ x", family), part.drop(columns="replicates")
        fits = mb.run_study(omitted_variation, method, grid, replicates=int(replicates)).estimates
        estimate, truth, se = (fits[name].to_numpy() for name in ("estimate", "truth", "se"))
        coverage[part.index] = (
            np.bincount(fits["setting"], abs(estimate - truth) < 2 * se) / replicates
        )
    return coverage


def study(_):
    """The simulations of the first chapter, beside base R"""
    settings = study_settings()
    peer = time_in_r("study", [Model("study", study_settings, "y ~ x")])["study"]
    ours = our_time(partial(our_study, settings))
    comparison = "", ""
    if ours.seconds and peer.seconds:
        # Two independent estimates of each coverage, at the largest possible variance.
        error = np.sqrt(2 * 0.25 / settings["replicates"])
        if np.any(np.abs(ours.answer - peer.answer) > 3.5 * error):
            ours.note = "(differs)"
        speed = peer.seconds / ours.seconds
        comparison = f"{speed:.1f}×", verdict(speed >= 30 and not ours.note)
    heading("Fits", "mixedbook", "base R", "vs R", "Target: 30×")
    row(settings["replicates"].sum(), ours, peer, *comparison)


def power(wanted):
    """Power from a pilot fit: 1,000 simulated studies of 30 groups. No peer is timed"""
    heading("Pilot", "mixedbook")
    for name in filter(wanted, ("sleep_m2", "cbpp_laplace")):
        fit = MODELS[name].fit(MODELS[name].load())
        call = partial(mb.power, fit, fit.params.index[1], groups=30, replicates=REFITS)
        row(name, our_time(call))
