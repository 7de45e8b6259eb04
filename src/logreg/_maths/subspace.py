"""The directions in which θ may move, as a flat vector φ of independent coordinates."""

import numpy as np

from .._types import Floats, Indices, Mask


def embedded(part: Floats, positions: Indices | None, width: int) -> Floats:
    """The whole θ of which `part` holds the columns at some positions, or all. The others are 0."""
    if positions is None:
        return part
    whole = np.zeros((*part.shape[:-1], width))
    whole[..., positions] = part
    return whole


def upper_factor(matrix: Floats) -> Floats:
    """R of its QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


class Subspace:
    """φ is the movable entries of θ. Stacks of θs and of φs work too."""

    def __init__(self, movable: Mask) -> None:
        self.shape = movable.shape
        self.positions = movable.ravel().nonzero()[0]
        self._whole = len(self.positions) == movable.size

    def mask(self) -> Mask:
        """The entries of θ that φ holds."""
        return np.isin(np.arange(self.shape[0] * self.shape[1]), self.positions).reshape(self.shape)

    def contract(self, gradient: Floats) -> Floats:
        flat = gradient.reshape(*gradient.shape[:-2], -1)
        return flat if self._whole else flat[..., self.positions]

    def expand(self, phi: Floats) -> Floats:
        flat = phi
        if not self._whole:
            flat = np.zeros((*phi.shape[:-1], self.shape[0] * self.shape[1]))
            flat[..., self.positions] = phi
        return flat.reshape(*phi.shape[:-1], *self.shape)

    def restrict(self, hessian: Floats, columns: Indices | None = None) -> Floats:
        """A new matrix in φ, from one in all of θ's entries or in those of some ascending `columns`."""
        if self._whole:
            return hessian.copy()
        positions = self.positions
        if columns is not None:
            scores, within = np.divmod(positions, self.shape[1])
            positions = scores * len(columns) + np.searchsorted(columns, within)
        return hessian[positions].take(positions, axis=1)

    def add_ridge(self, matrix: Floats, l2: Floats) -> None:
        matrix.ravel()[:: len(matrix) + 1] += l2[self.positions % self.shape[1]]


class CentredSubspace(Subspace):
    """The θs whose columns sum to 0, where a ridge's optimum lies. φ is each row's difference from one left out.

    The moves that only the ridge resists are thus left out, and cannot make the Hessian ill conditioned.
    """

    def expand(self, phi: Floats) -> Floats:
        theta = super().expand(phi)
        theta -= theta.mean(axis=-2, keepdims=True)
        return theta

    def add_ridge(self, matrix: Floats, l2: Floats) -> None:
        super().add_ridge(matrix, l2)
        k, columns = self.shape[0], self.positions[: len(self.positions) // (self.shape[0] - 1)] % self.shape[1]
        each = np.arange(len(columns))
        matrix.reshape(k - 1, len(each), k - 1, len(each))[:, each, :, each] -= l2[columns, None, None] / k
