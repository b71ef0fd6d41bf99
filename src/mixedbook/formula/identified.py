"""Refusing random effects whose variances and covariances could trade off exactly."""

from itertools import combinations_with_replacement

import numpy as np

from mixedbook.errors import InputError

_RANK_TOLERANCE = 1e-11
_SAMPLE = 500


def check_identified(
    group: str,
    names: tuple[str, ...],
    blocks: tuple[int, ...],
    columns: np.ndarray,
    codes: np.ndarray,
) -> None:
    """The data show Σ only as ZΣZ' within groups, so no change in Σ may leave all those alone.

    One group with independent columns is enough, but not needed: (1 | g) + (0 + f || g) is fine.
    """

    def suffices(level: int) -> bool:
        rows = np.flatnonzero(codes == level)
        return _independent(columns[:, rows[:: 1 + len(rows) // _SAMPLE]])

    if suffices(codes[0]) or suffices(int(np.bincount(codes).argmax())):
        return
    units = _unit_rows(columns)
    _, sizes, axes = np.linalg.svd(np.linalg.qr(units.T, mode="r"))
    rank = int(np.sum(sizes > _RANK_TOLERANCE))
    effects = axes[:rank].T * sizes[:rank]  # in an orthonormal basis of the columns
    effects[np.abs(effects) < _RANK_TOLERANCE] = 0
    block = np.repeat(np.arange(len(blocks)), blocks)
    # Only a block's span matters, and an orthonormal basis of it keeps far origins harmless.
    if rank == len(names):
        effects = np.vstack([np.linalg.qr(effects[block == k].T).Q.T for k in range(len(blocks))])
    pairs = np.argwhere(np.tril(block[:, None] == block))
    products = effects[pairs[:, 0], :, None] * effects[pairs[:, 1], None, :]
    changes = (products + products.swapaxes(1, 2)).reshape(len(pairs), -1)
    if not (rank == len(names) or (rank and _independent(changes))):
        involved = [name for name, size in zip(names, axes[-1], strict=True) if abs(size) > 1e-6]
        if len(involved) == 1:
            raise InputError(
                f"The random effect {involved[0]!r} of {group} is zero in every row used."
            )
        raise InputError(
            f"The random effects {', '.join(involved)} of {group} are redundant: one is a "
            "combination of the others, so their variances cannot be told apart. Remove one."
        )
    changes = np.linalg.qr(changes.T).Q.T
    seen = changes @ _within_groups(axes[:rank] @ units / sizes[:rank, None], codes) @ changes.T
    if (shown := np.linalg.eigvalsh(seen))[0] < 1e-13 * shown[-1]:
        raise InputError(
            f"The random effects of {group} do not vary enough within its groups for "
            "all their variances and covariances to be estimated. Remove the slope of a predictor "
            f"that only differs between groups; (0 + f || {group}) gives each level of a factor f "
            "its own variance."
        )


def _within_groups(basis: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The quadratic form in the entries of Σ that sums the squares of each group's ZΣZ'."""
    rank = len(basis)
    grams = np.empty((rank, rank, codes.max() + 1))
    for a, b in combinations_with_replacement(range(rank), 2):
        grams[a, b] = grams[b, a] = np.bincount(codes, basis[a] * basis[b])
    flat = grams.reshape(rank**2, -1)
    return (flat @ flat.T).reshape((rank,) * 4).swapaxes(1, 2).reshape(rank**2, -1)


def _unit_rows(matrix: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    return matrix / np.where(lengths > 0, lengths, 1)[:, None]


def _independent(rows: np.ndarray) -> bool:
    sizes = np.linalg.svd(_unit_rows(rows).T, compute_uv=False)
    return len(sizes) == len(rows) and sizes[-1] > _RANK_TOLERANCE
