"""Fit random designs with lme4 and with mixedbook, and report every one on which we do worse.

Neither program's own log-likelihood decides: both optima are put into the plain dense likelihood
below, which also checks the value that mixedbook reports. lme4's answers are cached in build/.
"""

import argparse
import hashlib
import json
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests" / "reference"))

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from catalogue import covariance_of, run_r  # noqa: E402
from designs import group_codes, random_design  # noqa: E402
from scipy import optimize, special, stats  # noqa: E402
from threadpoolctl import threadpool_limits  # noqa: E402

import mixedbook as mb  # noqa: E402

TOLERANCE = 1e-4


def columns(data, names):
    return data.assign(Intercept=1.0)[[name.strip("()") for name in names]].to_numpy(float)


def spherical_design(data, covariances):
    """ZΛ, the design of independent standard normal effects, from (group, covariance) pairs."""
    blocks = []
    for group, covariance in covariances:
        sd = np.sqrt(np.diag(covariance))
        values, vectors = np.linalg.eigh(covariance / np.maximum(np.outer(sd, sd), 1e-300))
        effects = (columns(data, covariance.index) * sd) @ (vectors * np.sqrt(values.clip(0)))
        members = pd.get_dummies(group_codes(data, group)).to_numpy(float)
        blocks += [members * column[:, None] for column in effects.T]
    return np.hstack(blocks)


def gaussian_loglik(model, data, x, a):
    """With the coefficients and the residual variance profiled out, by one QR decomposition."""
    (n, p), q, root = x.shape, a.shape[1], np.sqrt(data[["w"]].to_numpy())
    stacked = np.vstack([root * np.column_stack([a, x, data["y"]]), np.eye(q, q + p + 1)])
    logs = np.log(np.abs(np.diag(np.linalg.qr(stacked, mode="r"))))
    df, pivots = (n - p, q + p) if model.reml else (n, q)
    residual = df * (logs[-1] + (1 + np.log(2 * np.pi / df)) / 2)
    return np.log(root).sum() - logs[:pivots].sum() - residual


def laplace_loglik(model, data, fixed, a):
    y, w = data["y"].to_numpy(), data["w"].to_numpy()
    binomial = model.family == "binomial"
    if binomial:
        constant = (stats.binom.logpmf(np.round(y * w), w, 0.5) + w * np.log(2)).sum()
    else:
        constant = -w @ special.gammaln(y + 1)

    def penalised(u):
        eta = fixed + a @ u
        return w @ (y * eta - (np.logaddexp(0, eta) if binomial else np.exp(eta))) - u @ u / 2

    u = np.zeros(a.shape[1])
    for _ in range(500):
        mean = (special.expit if binomial else np.exp)(fixed + a @ u)
        curvature = (a.T * (w * mean * (1 - binomial * mean))) @ a + np.eye(len(u))
        step = np.linalg.solve(curvature, a.T @ (w * (y - mean)) - u)
        if np.abs(a @ step).max() < 1e-9:
            break
        while not penalised(u + step) >= penalised(u) - 1e-6:
            step /= 2
        u += step
    return penalised(u) + constant - np.linalg.slogdet(curvature)[1] / 2


def loglik(model, params, covariances, sigma):
    data = model.load()
    x, a = columns(data, params.index), spherical_design(data, covariances)
    if model.family == "gaussian":
        return gaussian_loglik(model, data, x, a / sigma)
    return laplace_loglik(model, data, x @ params.to_numpy(), a)


def lme4_optima(models):
    """lme4's answers, cached under the designs' content."""
    content = "".join(f"{m.formula}{m.family}{m.reml}{m.load().to_csv()}" for m in models)
    cache = HERE.parent / "build" / "fuzz" / f"{hashlib.sha256(content.encode()).hexdigest()}.json"
    if not cache.exists():
        answers = run_r(HERE / "fuzz.R", models)
        cache.parent.mkdir(parents=True, exist_ok=True)
        cache.write_text(json.dumps(answers))
    return json.loads(cache.read_text())


def lme4_loglik(model, answer):
    if "error" in answer:
        return np.nan
    covariances = [(term["group"], covariance_of(term)) for term in answer["random"]]
    params = pd.Series(answer["estimate"], answer["terms"])
    return loglik(model, params, covariances, answer["sigma"])


def is_separated(model):
    """Whether some direction of the coefficients raises the likelihood for ever."""
    if model.family == "gaussian":
        return False
    data = model.load()
    x = np.linalg.qr(columns(data, ["Intercept", "x1", "x2", "arm"]))[0]
    side = (1 * (data["y"] == 1) * (model.family == "binomial") - (data["y"] == 0)).to_numpy()
    edge, inner = -side[:, None] * x, x[side == 0]
    best = optimize.linprog(edge.sum(axis=0), edge, 0 * side, inner, 0 * inner[:, 0], (-1, 1))
    return best.fun < -1e-6


def judge(model, answer, verbose):
    """A verdict, and the details for a reader."""
    try:
        fit = model.fit(model.load())
        if verbose:
            print(fit.summary(), "lme4:", json.dumps(answer), sep="\n")
    except mb.InputError as error:
        return "separated" if is_separated(model) else "REFUSED", str(error)
    except Exception as error:
        return "CRASH", traceback.format_exc() if verbose else repr(error)
    separated, complete = is_separated(model), np.isfinite(fit.params).all()
    ours = loglik(model, fit.params, fit.cov_re.items(), fit.sigma) if complete else fit.llf
    theirs = lme4_loglik(model, answer)
    details = f"ours {ours:.6f} (reported {fit.llf:.6f}), lme4 {theirs:.6f}"
    verdicts = {
        "UNCONVERGED": not fit.converged,
        "WORSE": ours < theirs - TOLERANCE,
        "MISREPORTED": not abs(ours - fit.llf) <= TOLERANCE,
        "MISJUDGED SEPARATION": separated == complete,
        "separated": separated,
        "NO ERRORS": not np.isfinite(fit.bse).all(),
        "lme4 failed": np.isnan(theirs),
        "better": ours > theirs + TOLERANCE,
    }
    return next((name for name, holds in verdicts.items() if holds), "same"), details


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="another seed gives a fresh set")
    parser.add_argument("--count", type=int, default=400, help="designs in the set")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="show these in full")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    models = [random_design(options.seed, index) for index in range(options.count)]
    answers, tally = lme4_optima(models), Counter()
    for model in [models[index] for index in options.only] if options.only else models:
        start = time.perf_counter()
        verdict, details = judge(model, answers[model.name], verbose=bool(options.only))
        tally[verdict] += 1
        if verdict.isupper() or options.only:
            kind = f"{model.family}{', REML' * model.reml}{', weights' * bool(model.weights)}"
            size = f"{len(model.load())} rows, {time.perf_counter() - start:.1f} s"
            print(f"{model.name:>3} {verdict}: {model.formula} [{kind}, {size}] {details}")
    print(", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))
    return any(verdict.isupper() for verdict in tally)


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
