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
        return replace(self, fitted=kept, null=null, lengths=lengths, separation=everywhere)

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
        if self.separation is not None:
            direction = self.separation.direction
            pushed = np.isnan(limits) & ~self._blind_to(direction[None], contrasts)
            limits[pushed] = np.copysign(np.inf, contrasts[pushed] @ direction)
        return limits

    def _blind_to(self, directions: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        if not len(directions):
            return np.ones(len(contrasts), bool)
        sizes = np.linalg.norm(contrasts / self.lengths, axis=1)[:, None]
        sizes = sizes * np.linalg.norm(directions * self.lengths, axis=1)
        return (abs(contrasts @ directions.T) <= 1e-8 * sizes).all(axis=1)
