"""Which fixed-effect columns the data can estimate: aliasing and separation."""

from dataclasses import dataclass, replace

import numpy as np

from mixedbook.fitting.scaling import independent_columns
from mixedbook.fitting.separation import Separation


@dataclass(frozen=True)
class Columns:
    """Masks and vectors run over every column of the design."""

    aliased: np.ndarray  # repeats earlier columns, so it is dropped
    fitted: np.ndarray  # the optimiser sees it; the others are held at zero
    null: np.ndarray  # (k, p): directions of β that change nothing on the rows that count
    lengths: np.ndarray
    separation: Separation | None = None
    pushed: np.ndarray | None = None  # each separated row's free part, signed towards its limit

    @classmethod
    def of(cls, X: np.ndarray) -> "Columns":
        kept, null = independent_columns(X)
        lengths = np.sqrt(np.vecdot(X, X)) if len(null) else np.ones(len(X))
        return cls(~kept, kept, null, np.where(lengths > 0, lengths, 1))

    def without(self, separation: Separation, X: np.ndarray) -> "Columns":
        """In the limit, perfectly predicted rows say nothing more about the coefficients."""
        kept, null = independent_columns(X[:, ~separation.rows])
        lengths = np.sqrt(np.vecdot(X, X))
        everywhere = Separation(separation.rows, self.expand(separation.direction))
        lengths = np.where(lengths > 0, lengths, 1)
        new = replace(self, fitted=kept, null=null, lengths=lengths, separation=everywhere)
        rows = X[:, separation.rows].T
        return replace(new, pushed=new._free(rows, np.sign(rows @ everywhere.direction)))

    def expand(self, values: np.ndarray) -> np.ndarray:
        """From the fitted columns to all of them, along the last axis."""
        expanded = np.zeros((*values.shape[:-1], len(self.fitted)))
        expanded[..., self.fitted] = values
        return expanded

    def estimable(self, contrasts: np.ndarray) -> np.ndarray:
        """Whether each row's combination of coefficients is determined by the data."""
        return self._blind_to(self.null, contrasts)

    @property
    def unbounded(self) -> np.ndarray:
        """The coefficients that separation leaves without a finite estimate."""
        null = self.null[~self.aliased[~self.fitted]]
        return ~self._blind_to(null, np.eye(len(self.fitted))) & ~self.aliased

    def limits(self, contrasts: np.ndarray) -> np.ndarray:
        """What to add to each row's estimate: 0 if estimable, ±inf if separated, else NaN."""
        limits = np.where(self.estimable(contrasts), 0.0, np.nan)
        if self.separation is not None and self.pushed is not None:
            # Many directions may separate. They agree on a contrast only if it is a positive
            # combination of the separated rows: an average of +inf and -inf has no limit.
            unknown = np.flatnonzero(np.isnan(limits))
            signs = np.sign(contrasts[unknown] @ self.separation.direction)
            sure = (signs != 0) & _in_cone(self.pushed, self._free(contrasts[unknown], signs))
            limits[unknown[sure]] = signs[sure] * np.inf
        return limits

    def _free(self, contrasts: np.ndarray, signs: np.ndarray) -> np.ndarray:
        """The part of each contrast that the remaining rows leave open, as a unit vector."""
        basis = np.linalg.qr((self.null * self.lengths).T).Q
        parts = contrasts / self.lengths @ basis
        return parts * (signs / np.linalg.norm(parts, axis=1))[:, None]

    def _blind_to(self, directions: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        if not len(directions):
            return np.ones(len(contrasts), bool)
        sizes = np.linalg.norm(contrasts / self.lengths, axis=1)[:, None]
        sizes = sizes * np.linalg.norm(directions * self.lengths, axis=1)
        return (abs(contrasts @ directions.T) <= 1e-8 * sizes).all(axis=1)


def _in_cone(edges: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Which unit vectors are non-negative combinations of `edges`. One solve settles many."""
    from scipy.optimize import nnls

    inside, left = np.zeros(len(points), bool), np.arange(len(points))
    while len(left):
        shares, distance = nnls(edges.T, points[left[0]])
        if distance > 1e-6:  # the residual is normal to a plane with the whole cone on one side
            settled = points[left] @ (points[left[0]] - shares @ edges) > 1e-6 * distance
        else:
            used = edges[shares > 0]
            shares = points[left] @ np.linalg.pinv(used)
            settled = abs(shares.clip(0) @ used - points[left]).max(axis=1) < 1e-6
            inside[left[settled]] = inside[left[0]] = True
        left = left[1:][~settled[1:]]
    return inside
