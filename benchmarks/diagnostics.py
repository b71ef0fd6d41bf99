"""How often each check of `diagnose` reports a problem, on correct models and on faulty ones.

python benchmarks/diagnostics.py [REPLICATES]
python benchmarks/diagnostics.py time
"""

import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

import mixedbook as mb


@dataclass(frozen=True)
class Study:
    family: str = "gaussian"
    groups: int = 30
    size: int = 10
    sd: float = 0.8
    intercept: float = 0.0
    random: str = "(1 | g)"
    fault: str = ""
    check: str = ""  # the one that should find the fault

    def fit(self, seed: int):
        rng, n, fault = np.random.default_rng(seed), self.groups * self.size, self.fault
        g = np.repeat(np.arange(self.groups), self.size)
        h = g // 5 if "/" in self.random else rng.integers(12, size=n)
        x, arm = rng.normal(size=n), g % 2
        w = x + 0.2 * rng.normal(size=n) if fault == "collinear" else rng.normal(size=n)
        effects = rng.normal(size=self.groups)
        if fault == "skewed effects":
            effects = rng.exponential(size=self.groups) - 1
        eta = self.intercept + 0.4 * x + 0.3 * arm + self.sd * effects[g] * bool(self.random)
        if "h" in self.random:
            eta += 0.5 * rng.normal(size=h.max() + 1)[h]
        if "(x |" in self.random:
            eta += 0.3 * rng.normal(size=self.groups)[g] * x
        if fault == "outlying group":
            eta += 10 * self.sd * (g == 0)
        if fault == "curve":
            eta += 0.4 * (x**2 - 1)
        if fault == "overdispersed":
            eta += 0.6 * rng.normal(size=n)
        y = self.respond(rng, eta, x)
        if fault == "extra zeros":
            y *= rng.random(n) > 0.25
        if fault == "no events in an arm":
            y *= arm
        data = pd.DataFrame({"y": y, "x": x, "w": w, "arm": arm, "g": g, "h": h})
        response = "cbind(y, 12 - y)" if self.family == "binomial" else "y"
        formula, family = f"{response} ~ x + w + arm", self.family.replace("binary", "binomial")
        with warnings.catch_warnings(action="ignore"):
            if not self.random:
                return mb.glm(formula, data, family)
            if family == "gaussian":
                return mb.lmer(f"{formula} + {self.random}", data, reml=bool(seed % 2))
            return mb.glmer(f"{formula} + {self.random}", data, family)

    def respond(self, rng, eta, x):
        if self.family in ("binary", "binomial"):
            return rng.binomial(1 if self.family == "binary" else 12, special.expit(eta))
        if self.family == "gaussian":
            if self.fault == "heavy tails":
                return eta + rng.standard_t(3, len(eta))
            if self.fault == "skewed errors":
                return eta + rng.exponential(size=len(eta))
            return eta + rng.normal(size=len(eta)) * np.exp(0.3 * x * (self.fault == "fan"))
        mean = np.exp(eta) * (1 if self.family == "poisson" else rng.gamma(3, 1 / 3, len(eta)))
        return mean if self.family == "gamma" else rng.poisson(mean)

    def run(self, replicates: int) -> pd.DataFrame:
        """By check, the share of fits with p < 0.05, p < 0.01 and the verdict "problem"."""
        fits = (self.fit(seed) for seed in range(replicates))
        tables = pd.concat(mb.diagnose(fit).table for fit in fits if fit.converged)
        p = tables["p_value"].astype(float)
        flags = {"p05": p < 0.05, "p01": p < 0.01, "problem": tables["verdict"] == "problem"}
        return pd.DataFrame(flags).groupby(level=0, sort=False).mean()


CORRECT = {
    "Gaussian, 30 groups of 10": Study(),
    "Gaussian, 8 groups of 5": Study(groups=8, size=5),
    "Gaussian, 200 pairs": Study(groups=200, size=2),
    "Gaussian, slopes": Study(random="(x | g)"),
    "Gaussian, nested": Study(groups=60, size=5, random="(1 | h/g)"),
    "Gaussian, no groups": Study(random=""),
    "Binary, 150 groups of 3, SD 2": Study("binary", groups=150, size=3, sd=2),
    "Binary, crossed": Study("binary", random="(1 | g) + (1 | h)"),
    "Binomial": Study("binomial"),
    "Poisson": Study("poisson", intercept=1),
    "Poisson, rare counts": Study("poisson", groups=100, size=4, intercept=-1.5),
    "Poisson, no groups": Study("poisson", random=""),
    "Negative binomial": Study("negative_binomial", intercept=1),
    "Gamma": Study("gamma"),
}
FAULTY = {
    "Errors from t with 3 df": Study(fault="heavy tails", check="residuals"),
    "Exponential errors": Study(fault="skewed errors", check="residuals"),
    "Omitted 0.4 x²": Study(fault="curve", check="linearity"),
    "Omitted 0.4 x², binary": Study("binary", 100, fault="curve", check="linearity"),
    "Residual SD exp(0.3 x)": Study(fault="fan", check="variance"),
    "Poisson, row effects of SD 0.6": Study(
        "poisson", intercept=1, fault="overdispersed", check="dispersion"
    ),
    "Binomial, row effects of SD 0.6": Study("binomial", fault="overdispersed", check="dispersion"),
    "Poisson, 25% extra zeros": Study("poisson", intercept=1, fault="extra zeros", check="zeros"),
    "Negative binomial, 25% extra zeros": Study(
        "negative_binomial", intercept=2, fault="extra zeros", check="zeros"
    ),
    "Exponential effects, 100 groups": Study(
        groups=100, fault="skewed effects", check="random_effects"
    ),
    "One group 10 SD away": Study(fault="outlying group", check="influence"),
    "Predictors correlated 0.98": Study(fault="collinear", check="collinearity"),
    "No events in one arm": Study("binary", fault="no events in an arm", check="separation"),
}


def rates(replicates: int) -> None:
    correct = pd.concat({name: study.run(replicates) for name, study in CORRECT.items()})
    for column, title in {"p05": "p < 0.05", "p01": "p < 0.01", "problem": "a problem"}.items():
        table = 100 * correct[column].unstack(sort=False)
        print(f"\nCorrect models: % with {title}\n{table.round(1).to_string(na_rep='')}")
    print("\nFaulty models: % with a problem")
    for name, study in FAULTY.items():
        print(f"{name:40}{study.check:16}{100 * study.run(replicates)['problem'][study.check]:.0f}")


def times() -> None:
    for family in ("gaussian", "binary", "poisson"):
        for groups in (50, 5_000, 50_000):
            fit = Study(family, groups, 20).fit(0)
            fit.summary()
            start = time.process_time()
            problems = mb.diagnose(fit).problems
            print(f"{family:10}{fit.nobs:>10,} rows {time.process_time() - start:6.2f} s", problems)


if __name__ == "__main__":
    times() if sys.argv[1:] == ["time"] else rates(int(sys.argv[1]) if sys.argv[1:] else 500)
