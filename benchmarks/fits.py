"""Single fits, from a table in memory to standard errors."""

import json
import resource
import statistics
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import peers
from catalogue import ANSWERS, CLASSIC, FURTHER, Model
from measure import (
    PEERS,
    Timing,
    against_fastest,
    best_time,
    gigabytes,
    heading,
    isolated,
    row,
    time_in_r,
    verdict,
)
from scipy.special import expit

import mixedbook as mb

EXPECTED = {
    name: (answer["loglik"], answer["estimate"], answer["se"])
    for name, answer in json.loads(ANSWERS.read_text()).items()
}


def synthetic(rows):
    """Shuffled rows in groups g of about 20, which lie in regions of 25 groups."""
    rng = np.random.default_rng(0)
    groups = rows // 20
    g, x = rng.integers(groups, size=rows), rng.normal(size=rows)
    intercept, slope, regional = rng.normal(size=(3, groups))
    eta = 0.5 * x + intercept[g]
    y = eta + 0.4 * slope[g] * x + 0.5 * regional[g // 25] + rng.normal(size=rows)
    event = rng.binomial(1, expit(eta - 0.5))
    return pd.DataFrame({"y": y, "event": event, "x": x, "g": g, "region": g // 25})


def large_models(rows):
    source = partial(synthetic, rows)
    return [
        Model("large_slopes", source, "y ~ x + (x | g)"),
        Model("large_nested", source, "y ~ x + (1 | region/g)"),
        Model("large_binary", source, "event ~ x + (1 | g)", "binomial"),
    ]


def our_answer(model, data):
    fit = model.fit(data)
    return fit.llf, fit.params.to_numpy(), fit.bse.to_numpy()


def agrees(answer, expected):
    """Looser than the tests, so that a peer is not ruled out over digits that nobody reports."""
    (loglik, estimate, se), (wanted_loglik, wanted, wanted_se) = answer, expected
    if len(estimate) != len(wanted):
        return False
    order, wanted_order = np.argsort(estimate), np.argsort(wanted)
    scale = np.array(wanted_se)[wanted_order]
    return (
        abs(loglik - wanted_loglik) < 0.01
        and np.all(np.abs(np.sort(estimate) - np.sort(wanted)) < 0.02 * scale)
        and np.all(np.abs(np.array(se)[order] - scale) < 0.02 * scale)
    )


def checked(timing, expected):
    if timing.seconds and not agrees(timing.answer, expected):
        timing.note = "(differs)"
    return timing


def time_peer(name, model, data, limit):
    call = getattr(peers, name)(model, data)
    return isolated(partial(best_time, call), limit) if call else Timing(note="cannot")


def side_by_side(models):
    """Print a row for each model, and return our speeds over lme4's."""
    python_peers = [name for name in PEERS if name != "lme4"]
    lme4, speeds = time_in_r("fit", models), {}
    heading("Model", "mixedbook", *python_peers, "lme4", "vs lme4", "vs fastest", "Target: 2×")
    for model in models:
        data = model.load()
        our_answer(model, data)  # compiled code loads off the clock
        ours = best_time(partial(our_answer, model, data))
        expected = EXPECTED.get(model.name, ours.answer)
        others = [checked(lme4[model.name], expected)]
        for name in python_peers:
            # A peer is stopped once it cannot be the fastest: two runs and a margin.
            best = min((t.seconds for t in others if not t.note), default=15)
            others.insert(-1, checked(time_peer(name, model, data, 0.8 + 2.5 * best), expected))
        over_lme4 = ""
        if others[-1].seconds:
            speeds[model.name] = others[-1].seconds / ours.seconds
            over_lme4 = f"{speeds[model.name]:.1f}×"
        row(model.name, checked(ours, expected), *others, over_lme4, *against_fastest(ours, others))
    return speeds


def reference_models(models, wanted):
    if speeds := side_by_side([model for model in models if wanted(model.name)]):
        mean, worst = statistics.geometric_mean(speeds.values()), min(speeds, key=speeds.get)
        heading("Speed over lme4", "Measured", "Target", "Verdict")
        row("Geometric mean", f"{mean:.1f}×", "10×", verdict(mean >= 10))
        row(f"Worst ({worst})", f"{speeds[worst]:.1f}×", "1×", verdict(speeds[worst] >= 1))


def classic(wanted):
    """The textbook reference models"""
    reference_models(CLASSIC, wanted)


def further(wanted):
    """The reference models on other data"""
    reference_models(FURTHER, wanted)


def large(wanted):
    """A million rows in 50,000 groups"""
    side_by_side([model for model in large_models(10**6) if wanted(model.name)])


def glm(wanted):
    """Logistic regression, beside statsmodels' GLM on ready-made arrays"""
    import statsmodels.api as sm

    def ours(data):
        fit = mb.glm("event ~ x + y", data, "binomial")
        return fit.llf, fit.params.to_numpy(), fit.bse.to_numpy()

    def theirs(y, X):
        fit = sm.GLM(y, X, sm.families.Binomial()).fit()
        return fit.llf, fit.params, fit.bse

    heading("Rows", "mixedbook", "statsmodels", "vs fastest", "Target: 2×")
    for rows in (rows for rows in (10**3, 10**6) if wanted(str(rows))):
        data = synthetic(rows)
        X = sm.add_constant(data[["x", "y"]].to_numpy())
        peer = best_time(partial(theirs, data["event"].to_numpy(), X))
        ours(data)
        timing = checked(best_time(partial(ours, data)), peer.answer)
        row(f"{rows:,}", timing, peer, *against_fastest(timing, [peer]))


def time_and_memory(model, data):
    """The answer is in GB: what the fit allocates at its peak, and the whole process's peak."""
    timing = best_time(partial(our_answer, model, data))
    tracemalloc.start()
    our_answer(model, data)
    process = gigabytes(resource.getrusage(resource.RUSAGE_SELF))
    return Timing(timing.seconds, (tracemalloc.get_traced_memory()[1] / 1e9, process))


def scaling(wanted):
    """Ten times the rows and groups"""
    columns = "Time", "Growth", "Allocated", "Growth", "Target: 12×", "Process", "Target: 4 GB"
    heading("Model", "Rows", *columns)
    for model in [model for model in large_models(2000) if wanted(model.name)]:
        our_answer(model, model.load())
        before = None
        for rows in 10**5, 10**6, 10**7:
            timing = isolated(partial(time_and_memory, model, synthetic(rows)))
            if timing.note:
                row(model.name, f"{rows:,}", timing, "", "", "", verdict(False), "", "")
                break
            allocated, process = timing.answer
            now = np.array([timing.seconds, allocated])
            growth = ["", ""] if before is None else [f"{ratio:.1f}×" for ratio in now / before]
            linear = "" if before is None else verdict(max(now / before) <= 12)
            memory = f"{allocated * 1e3:.0f} MB", growth[1], linear, f"{process:.2f} GB"
            row(model.name, f"{rows:,}", timing, growth[0], *memory, verdict(process <= 4))
            before = now
