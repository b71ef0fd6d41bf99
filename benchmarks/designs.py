"""Seeded random designs that are hard on an optimiser."""

import numpy as np
import pandas as pd
from catalogue import Model
from scipy.special import expit

# The random part of a formula, and the number of effects that it gives each factor.
STRUCTURES = {
    "(1 | g)": {"g": 1},
    "(x1 | g)": {"g": 2},
    "(x1 || g)": {"g": 2},
    "(0 + x1 | g)": {"g": 2},
    "(x1 + x2 | g)": {"g": 3},
    "(x1 + x2 || g)": {"g": 3},
    "(x1 | g) + (0 + x2 | g)": {"g": 3},
    "(x1 + x2 + x3 | g)": {"g": 4},
    "(1 | g/h)": {"g": 1, "h:g": 1},
    "(x1 | g/h)": {"g": 2, "h:g": 2},
    "(x1 | g) + (1 | g:h)": {"g": 2, "g:h": 1},
    "(1 | g/h/k)": {"g": 1, "h:g": 1, "k:h:g": 1},
    "(1 | g) + (1 | c)": {"g": 1, "c": 1},
    "(x1 | g) + (1 | c)": {"g": 2, "c": 1},
    "(x1 | g) + (x1 | c)": {"g": 2, "c": 2},
    "(1 | g/h) + (1 | c)": {"g": 1, "h:g": 1, "c": 1},
}


def group_codes(data, group):
    return data.groupby(group.split(":")).ngroup().to_numpy()


def layout(rng, factors):
    """Grouping columns and predictors, with more rows than any factor has effects."""
    groups, size = rng.choice([3, 5, 8, 15, 30, 60]), rng.choice([2, 3, 5, 10, 20])
    while True:
        spread = rng.choice([0, 0.5, 1.2])
        sizes = np.ceil(size * rng.lognormal(0, spread, groups)).clip(max=8 * size).astype(int)
        n = sizes.sum()
        data = pd.DataFrame({"g": np.repeat(np.arange(groups), sizes)})
        for column, levels in {"h": rng.integers(2, 5), "k": 2, "c": rng.integers(3, 16)}.items():
            data[column] = rng.permutation(n) % levels
        effects = max(q * (group_codes(data, group).max() + 1) for group, q in factors.items())
        if n > effects + 8:
            break
        size += 1
    data["x1"] = data.groupby("g").cumcount() % 6 / 2 if rng.random() < 0.4 else rng.normal(size=n)
    data["x2"] = rng.normal(size=n) + rng.choice([0, 0.8]) * data["x1"]
    data["x3"] = rng.permutation(n) % 2
    data["arm"] = data["g"] % 2
    return data


def random_part(rng, data, factors, sds):
    columns = np.column_stack([np.ones(len(data)), data[["x1", "x2", "x3"]]])
    total = np.zeros(len(data))
    for group, q in factors.items():
        codes = group_codes(data, group)
        shared = rng.choice([0, 0.3, 0.9, 0.999, 1])  # the size of every correlation
        common = rng.normal(size=(codes.max() + 1, 1)) * rng.choice([-1, 1], q)
        effects = shared**0.5 * common + (1 - shared) ** 0.5 * rng.normal(size=common.shape)
        total += (columns[:, :q] * (effects * rng.choice(sds, q))[codes]).sum(axis=1)
    return total


def random_design(seed, index):
    rng = np.random.default_rng([seed, index])
    family = str(rng.choice(["gaussian", "binomial", "poisson"], p=[0.6, 0.22, 0.18]))
    structure = str(rng.choice(list(STRUCTURES)))
    data = layout(rng, STRUCTURES[structure])
    n, weighted = len(data), rng.random() < 0.3
    sds = {
        "gaussian": [0, 0.01, 0.2, 0.5, 1, 1, 3, 30, 300],
        "binomial": [0, 0.05, 0.3, 0.7, 1, 2, 3],
        "poisson": [0, 0.02, 0.2, 0.4, 0.7, 1.5],
    }[family]
    eta = 0.3 * (data["x1"] + data["arm"]) + random_part(rng, data, STRUCTURES[structure], sds)
    data["w"] = rng.integers(1, 12, n) if weighted else 1
    if family == "gaussian":
        noise = rng.normal(size=n) / np.sqrt(data["w"])
        data["y"] = (eta + noise + rng.choice([0, 0, 1e4])) * rng.choice([1, 1, 1e-5, 1e6])
    elif family == "binomial":
        data["y"] = rng.binomial(data["w"], expit(eta - rng.choice([0, 1.5]))) / data["w"]
    else:
        data["y"] = rng.poisson(np.exp(np.minimum(eta + rng.choice([-1, 0.5, 3]), 10)))
    if rng.random() < 0.3:
        data["x1"] = data["x1"] * rng.choice([1, 1e-3, 1e3]) + rng.choice([0, 10])
        data["x2"] = data["x2"] + rng.choice([0, 2000])
    data = data.sample(frac=1, random_state=rng).reset_index(drop=True)
    return Model(
        str(index),
        lambda: data,
        f"y ~ x1 + x2 + arm + {structure}",
        family,
        reml=family == "gaussian" and rng.random() < 0.5,
        weights="w" if weighted else None,
    )
