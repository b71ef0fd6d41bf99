"""Coordinates in which holding one parameter fixed is a linear constraint.

A coefficient and a dispersion are linear already. For the rest, Σ = QLL'Q', where the rotation Q
turns the first axes of a block towards the terms in question and L is triangular in those rows
and symmetric elsewhere. An SD is then an entry of L, and a correlation is the cosine of an angle
between two of its rows. The other entries stay free of bounds, and in whitened units.
"""

from collections.abc import Sequence

import numpy as np

from mixedbook.fitting.covariance import spectral
from mixedbook.inference.parameters import Parameter
from mixedbook.inference.surfaces import Surface


class Charts:
    """One for each parameter given. Methods take points `v` and `which` chart each is in."""

    def __init__(self, surface: Surface, parameters: Sequence[Parameter]) -> None:
        self.surface, self.covariance = surface, surface.covariance
        count, width, size = len(parameters), self.covariance.width, len(surface.optimum)
        self.theta = slice(surface.p, surface.p + self.covariance.size)
        self.relative = surface.fit.family == "gaussian"  # the surface has θ in units of σ
        self.axis = np.zeros((count, size))  # the coordinate held is axis · v
        self.rotation = np.tile(np.eye(width), (count, 1, 1))
        self.triangular = np.zeros((count, width), bool)  # by row of L
        self.corner = np.zeros((count, 3), int)  # where a correlation's L₁₁, L₂₁, L₂₂ are in v
        self.overlap = np.zeros((count, 2))  # its second term, along the first and across it
        for k, parameter in enumerate(parameters):
            if parameter.kind == "coefficient":
                self.axis[k, : surface.p] = surface.by_coefficient[:, parameter.at[0]]
            elif parameter.kind in {"sd", "correlation"}:
                self._turn_towards(k, parameter)
            else:
                self.axis[k, -1] = 1
        self.axis /= np.linalg.norm(self.axis, axis=1, keepdims=True)
        upper = np.triu(np.ones((width, width), bool), 1)
        self.free = ~(self.triangular[..., None] & upper)

    def _turn_towards(self, k: int, parameter: Parameter) -> None:
        covariance = self.covariance
        terms = covariance.terms[parameter.factor].start + np.array(parameter.at)
        block = np.flatnonzero(covariance.mask[terms[0]])
        q, r = np.linalg.qr(covariance.whitener[np.ix_(block, terms)], mode="complete")
        signs = np.sign(r.diagonal())
        q[:, : len(terms)] *= signs
        self.rotation[k][np.ix_(block, block)] = q
        self.triangular[k, block[: len(terms)]] = True
        corner = self.theta.start + np.flatnonzero(self.triangular[k, covariance.entries[0]])
        self.axis[k, corner[-1]] = 1
        if parameter.kind == "correlation":
            self.corner[k], self.overlap[k] = corner, signs * r[:2, 1] / np.linalg.norm(r[:, 1])

    def locate(self, x: np.ndarray, which: np.ndarray, floor: float = 0) -> np.ndarray:
        """The surface's points in these coordinates, with no eigenvalue of Λ below `floor`."""
        v = x.copy()
        if not self.covariance.size:
            return v
        root = self.covariance.root(x[:, self.theta] * (x[:, -1:] if self.relative else 1))
        rotation, triangular = self.rotation[which], self.triangular[which]
        rest = rotation.mT @ spectral(root, lambda s: np.maximum(s**2, floor**2)) @ rotation
        factor = np.zeros_like(rest)
        for j in np.flatnonzero(triangular.any(axis=0)):
            pivot = np.sqrt(rest[:, j, j].clip(0))
            column = (
                rest[:, j] / np.where(triangular[:, j] & (pivot > 1e-7), pivot, np.inf)[:, None]
            )
            factor[:, :, j] = column
            rest = rest - column[:, None] * column[..., None]
        rest *= ~triangular[:, None] & ~triangular[..., None]
        factor += spectral(rest, lambda s: np.sqrt(s.clip(0)))
        v[:, self.theta] = self.covariance.theta(factor)
        at, along, across = self._corners(which)
        first, below, second = v[at].T
        cos, sin = along * first + across * below, across * second
        stretch = (np.hypot(cos, sin) - abs(along) * first) / across
        v[at] = np.column_stack([first, stretch, np.arctan2(abs(sin), cos)])
        return v

    def place(self, v: np.ndarray, which: np.ndarray) -> np.ndarray:
        """The inverse of `locate`."""
        return self._unfold(v, which)[0] if self.covariance.size else v

    def evaluate(self, v: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The surface's values, and its gradients in these coordinates."""
        if not self.covariance.size:
            return self.surface(v, which)
        x, left, s, right = self._unfold(v, which)
        value, gradient = self.surface(x, which)
        by_theta = gradient[:, self.theta]
        if self.relative:
            by_theta /= x[:, -1:]
            gradient[:, -1] -= np.vecdot(by_theta, x[:, self.theta])
        # With QL = PSV' and Λ = PSP', the chain rule needs only ratios of the singular values.
        twice = self.covariance.root(by_theta * (1 + self.covariance.identity))
        shares = s[:, None] / (s[:, None] + s[..., None] + 1e-300)
        by_factor = self.rotation[which].mT @ left @ (left.mT @ twice @ left * shares) @ right
        by_theta[:] = self.covariance.gradient(by_factor * self.free[which])

        at, along, across = self._corners(which)
        (first, stretch, angle), (by_first, by_below, by_second) = v[at].T, gradient[at].T
        length = abs(along * first) + across * stretch
        cos, sin = np.cos(angle) / across, np.sin(angle) / across
        by_length = np.sign(length) * (by_below * cos + by_second * sin)
        by_first = np.sign(first) * (by_first - by_below * along / across + by_length * abs(along))
        by_angle = abs(length) * (by_second * cos - by_below * sin)
        gradient[at] = np.column_stack([by_first, by_length * across, by_angle])
        return value, gradient

    def _unfold(self, v: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, ...]:
        x = v.copy()
        at, along, across = self._corners(which)
        first, stretch, angle = v[at].T
        length = abs(abs(along * first) + across * stretch)
        below = (length * np.cos(angle) - along * abs(first)) / across
        x[at] = np.column_stack([abs(first), below, length * np.sin(angle) / across])
        factor = self.rotation[which] @ (self.covariance.root(x[:, self.theta]) * self.free[which])
        left, s, right = np.linalg.svd(np.nan_to_num(factor))
        theta = self.covariance.theta(left * s[:, None] @ left.mT)
        x[:, self.theta] = theta / x[:, -1:] if self.relative else theta
        return x, left, s, right

    def _corners(self, which: np.ndarray) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
        rows = np.flatnonzero(self.overlap[which, 1])
        along, across = self.overlap[which[rows]].T
        return (rows[:, None], self.corner[which[rows]]), along, across
