"""Orthonormal columns, so that units and origins never reach the optimiser."""

import numpy as np

_ALIASED = 1e-11  # of a column's length; well above rounding, and below any real spread


def cholesky(matrices: np.ndarray) -> np.ndarray:
    """Lower factors, NaN for a matrix that is not positive definite."""
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if matrices.ndim == 2:
            return np.full_like(matrices, np.nan)
        return np.array([cholesky(matrix) for matrix in matrices])


def inverse(matrices: np.ndarray) -> np.ndarray:
    """Of symmetric matrices; NaN for one that is not positive definite."""
    root = np.linalg.inv(cholesky(matrices))
    return root.mT @ root


def products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.mT` over a long last axis. For a few columns, dot products are faster."""
    if left.shape[-2] * right.shape[-2] > 16:
        return left @ right.mT
    return np.vecdot(left[..., None, :], right[..., None, :, :])


def triangle(columns: np.ndarray) -> np.ndarray:
    """Upper-triangular R with R'R = CC', for C of shape (..., k, n)."""
    gram = products(columns, columns)
    factor = cholesky(gram).mT
    # Cross-products lose twice the digits that QR does, but take a fraction of the time.
    if (factor.diagonal(0, -2, -1) ** 2 > 1e-6 * gram.diagonal(0, -2, -1)).all():
        return factor
    factor = np.asarray(np.linalg.qr(columns.mT, mode="r"))
    return factor * np.where(factor.diagonal(0, -2, -1) < 0, -1.0, 1.0)[..., None]


def whitener(columns: np.ndarray, rows: int | None = None) -> np.ndarray:
    """Lower-triangular T for which the rows of TC are orthogonal with mean square one."""
    return np.linalg.inv(triangle(columns)).mT * np.sqrt(rows or columns.shape[-1])


def multiply(matrix: np.ndarray, columns: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`matrix @ columns`, sparing NumPy's slow loop for an inner dimension of one."""
    return (np.multiply if matrix.shape[-1] == 1 else np.matmul)(
        matrix, columns, out=out, order="C"
    )


def independent_columns(columns: np.ndarray, size: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Which of (k, n) columns add to those before them, and a basis of the null space, (j, k).

    What a column adds counts as nothing if it is rounding error, or smaller than `size`.
    """
    factor = triangle(columns)
    lengths = np.sqrt((factor**2).sum(axis=0))
    nothing = np.maximum(_ALIASED * lengths, size)
    if len(factor) == len(columns) and (factor.diagonal() > nothing).all():
        return np.ones(len(columns), bool), np.zeros((0, len(columns)))
    kept = np.zeros(len(columns), bool)
    basis = np.zeros((len(factor), 0))
    for j, column in enumerate(factor.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        if np.linalg.norm(rest) > nothing[j]:
            kept[j] = True
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
    null = np.eye(len(columns))[~kept]
    shares = np.linalg.solve(basis.T @ factor[:, kept], basis.T @ factor[:, ~kept]).T
    matters = abs(shares) * lengths[kept] > nothing[~kept, None]
    null[:, kept] = -shares * matters
    return kept, null
