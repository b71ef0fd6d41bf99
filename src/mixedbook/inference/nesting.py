"""Whether one model is a special case of another, judged from its matrices and not its spelling.

The means must lie in the larger model's column space. The covariance ZΣZ' is linear in Σ, so the
smaller model's is regressed on the larger one's entries: it is nested if nothing is left over and
the Σ found is a covariance matrix. Each zero eigenvalue of that Σ is a boundary.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from mixedbook.fitting.problem import Grouping, parents
from mixedbook.fitting.scaling import whitener
from mixedbook.models import Fit

_ROUNDING = 1e-7


@dataclass(frozen=True)
class Nesting:
    df: int  # parameters that the smaller model holds fixed
    boundaries: int  # variances that it holds at zero


def nesting(small: Fit, large: Fit) -> Nesting | None:
    """For fits to the same rows in the same order; None if `small` is not nested in `large`."""
    shape = (small.family, large.family) == ("poisson", "negative_binomial")
    if not (small.family == large.family or shape) or small.link != large.link:
        return None
    if small.design.trials is not None and (small.design.trials != large.design.trials).any():
        return None
    X_small, X_large = (fit.design.X[~fit.columns.aliased] for fit in (small, large))
    shift = small.design.offset - large.design.offset
    moved = abs(shift).max() > 1e-12 * abs(small.design.offset).max()
    if not spans(X_large, _whitened(X_small)) or (moved and not spans(X_large, shift[None])):
        return None
    if (random := _covariance_nesting(_blocks(small), _blocks(large))) is None:
        return None
    return Nesting(len(X_large) - len(X_small) + random.df + shape, random.boundaries + shape)


def same_partition(one: Grouping, other: Grouping) -> bool:
    alike = one.n_levels == other.n_levels
    return alike and parents(one.codes, one.n_levels, other.codes) is not None


def _whitened(columns: np.ndarray) -> np.ndarray:
    return whitener(columns) @ columns if len(columns) else columns


def spans(columns: np.ndarray, others: np.ndarray) -> bool:
    """Whether each of `others` is a combination of the independent `columns`."""
    basis, rest = _whitened(columns), others
    for _ in range(2):  # the second pass removes what rounding left of the first
        rest = rest - (rest @ basis.T / basis.shape[1]) @ basis
    return bool((np.vecdot(rest, rest) <= _ROUNDING**2 * np.vecdot(others, others)).all())


def _blocks(fit: Fit) -> list[Grouping]:
    """Each set of correlated effects, with orthonormal columns."""
    return [
        Grouping(g.codes, g.n_levels, _whitened(g.columns[stop - size : stop]), (size,))
        for g in fit.problem.groupings
        for stop, size in zip(np.cumsum(g.blocks), g.blocks, strict=True)
    ]


def _covariance_nesting(small: list[Grouping], large: list[Grouping]) -> Nesting | None:
    pairs = [(j, k) for j, k in np.ndindex(len(small), len(large)) if _alike(small[j], large[k])]
    small = [block for j, block in enumerate(small) if all(j != pair[0] for pair in pairs)]
    large = [block for k, block in enumerate(large) if all(k != pair[1] for pair in pairs)]
    if not large:
        return None if small else Nesting(0, 0)

    blocks = [*large, *small]
    products = np.block([[_inner_products(a, b) for b in blocks] for a in blocks])
    bounds = np.cumsum([0, *(block.width**2 for block in blocks)])
    lengths = np.sqrt(np.maximum.reduceat(products.diagonal(), bounds[:-1]))
    lengths = lengths.repeat(np.diff(bounds))
    products /= lengths * lengths[:, None]
    split = bounds[len(large)]
    gram, cross, own = products[:split, :split], products[:split, split:], products[split:, split:]
    mapping = np.linalg.pinv(gram, 1e-11, hermitian=True) @ cross
    if (abs((own - cross.T @ mapping).diagonal()) > 1e-9).any():
        return None

    # Matrices vv' generate all covariances, and the sum of enough of them is a typical one.
    rng, typical = np.random.default_rng(0), np.zeros(split)
    for block, start in zip(small, bounds[len(large) :] - split, strict=False):
        for v in rng.standard_normal((8 * block.width, block.width)):
            image = mapping[:, start : start + block.width**2] @ np.outer(v, v).ravel()
            if _eigenvalues(image, large).min() < -_ROUNDING * (v @ v):
                return None
            typical += image / (v @ v)
    df = sum(sign * _rank(matrix) for sign, matrix in ((1, gram), (-1, own)))
    return Nesting(df, int((_eigenvalues(typical, large) < 10 * _ROUNDING).sum()))


def _alike(one: Grouping, other: Grouping) -> bool:
    alike = one.width == other.width and same_partition(one, other)
    return alike and spans(one.columns, other.columns)


def _inner_products(one: Grouping, other: Grouping) -> np.ndarray:
    """tr(VW), for the n × n matrices V and W that single entries of the two Σ give."""
    cells = one.codes
    if not same_partition(one, other):
        pairs = one.codes.astype(np.int64) * other.n_levels + other.codes
        cells = np.unique(pairs, return_inverse=True)[1]
    sums = np.array([np.bincount(cells, a * b) for a, b in product(one.columns, other.columns)])
    products = (sums @ sums.T).reshape((one.width, other.width) * 2).transpose(0, 2, 1, 3)
    return (products + products.swapaxes(0, 1)).reshape(one.width**2, -1)


def _eigenvalues(entries: np.ndarray, blocks: list[Grouping]) -> np.ndarray:
    parts = np.split(entries, np.cumsum([block.width**2 for block in blocks]))
    matrices = [part.reshape(block.width, -1) for part, block in zip(parts, blocks, strict=False)]
    return np.concatenate([np.linalg.eigvalsh(matrix) for matrix in matrices])


def _rank(gram: np.ndarray) -> int:
    return int((np.linalg.eigvalsh(gram) > 1e-11).sum())
