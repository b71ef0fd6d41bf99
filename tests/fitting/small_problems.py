"""Seeded problems that are small enough for dense algebra and brute force."""

import numpy as np

from mixedbook.fitting.drawing import Population
from mixedbook.fitting.families import get_family
from mixedbook.fitting.problem import Grouping, Problem

# For each factor: how a row's number gives its level, and its covariance blocks.
LAYOUTS = {
    "intercept": [(lambda i: i // 5, (1,))],
    "slope": [(lambda i: i // 10, (2,))],
    "uncorrelated": [(lambda i: i // 10, (1, 1))],
    "three effects": [(lambda i: i // 15, (3,))],
    "nested": [(lambda i: i // 12, (1,)), (lambda i: i // 3, (1,))],
    "thrice nested": [
        (lambda i: i // 20, (1,)),
        (lambda i: i // 10, (1,)),
        (lambda i: i // 2, (1,)),
    ],
    "nested slopes": [(lambda i: i // 30, (2,)), (lambda i: i // 6, (2,))],
    "crossed": [(lambda i: i // 4, (1,)), (lambda i: i % 7, (2,))],
    "dense tail": [
        (lambda i: i // 5, (1,)),
        (lambda i: i * 7 % 23, (2,)),
        (lambda i: i % 19, (1,)),
    ],
}
FAMILIES = [
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("binomial", "cloglog"),
    ("poisson", "log"),
    ("negative_binomial", "log"),
    ("gamma", "log"),
    ("gamma", "inverse"),
]


def small_problem(
    layout, family="gaussian", link=None, replicates=1, weighted=False, sd=0.7, n=120
):
    rng = np.random.default_rng(7)
    family = get_family(family, link)
    X = np.vstack([np.ones(n), rng.normal(size=(2, n))])
    groupings = []
    for level, blocks in LAYOUTS[layout]:
        codes = level(np.arange(n)).astype(np.int32)
        groupings.append(Grouping(codes, int(codes.max()) + 1, X[: sum(blocks)], blocks))
    weights = rng.integers(1, 4, n).astype(float) if weighted else None
    trials = weights if family.name == "binomial" else None
    problem = Problem(X[None], np.empty((0, n)), None, weights, trials, tuple(groupings))
    centre, sd = (3, 0.15) if link == "inverse" else (0.2, sd)
    covariances = tuple(sd**2 * np.eye(grouping.width) for grouping in groupings)
    offset = rng.normal(size=n) / 10
    truth = Population(
        problem,
        family,
        centre + 0.3 * X[1] + offset,
        covariances,
        1.0 if family.name == "negative_binomial" else 0.3,
    )
    y = truth.draw(rng, replicates)
    return Problem(X[None], y, offset[None], weights, trials, problem.groupings), family


def dense_z(groupings):
    """Z with one column for each factor, level and term, in that order."""
    return np.hstack(
        [
            (np.eye(g.n_levels)[g.codes][:, :, None] * g.columns.T[:, None]).reshape(
                len(g.codes), -1
            )
            for g in groupings
        ]
    )
