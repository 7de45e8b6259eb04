"""A curvature for many classes, whose whole Hessian is too dear: its block for each class.

Each class has its doubtful rows in another part of the space, which one shared Gram matrix cannot show.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import lapack

from .._data.dataset import InMemory
from .._data.rows import Rows
from .._diagnose.factor import cholesky
from .._diagnose.forms import grams
from .._maths.family import Family
from .._maths.penalty import Penalty
from .._objective import Objective, Point
from .._types import Array, Floats
from .curvature import SINGLE_ROUNDING, Curvature, Estimator

# Drawn rows can miss a direction, so each entry gains this share of its class's mean curvature.
_UNDRAWN = 1e-4


def _inverse(block: Array) -> Array:
    """In single precision, which steers well enough in half the time."""
    lower, failed = lapack.spotrf(block.T, lower=1)
    root = lapack.strtri(cholesky(block.astype(np.float64)) if failed else lower, lower=1, overwrite_c=1)[0]
    return np.asarray(root.T @ root)


@dataclass(frozen=True)
class ByClass(Estimator):
    """The rows must be in memory. With a `share`, each class draws its own."""

    def collect(self, rows: Rows, family: Family, fitted: Floats) -> tuple[float, list[tuple[Rows, Floats]]]:
        variances = rows.weighted(family.variances(fitted))
        return variances.sum(), [(rows, variances)]

    def curvature(self, sums: Any, objective: Objective, penalty: Penalty, point: Point) -> Curvature:
        (_, parts), (k, width), data, free = sums, objective.shape, objective.dataset, objective.free
        assert isinstance(data, InMemory)
        inverses, diagonal = np.empty((k, width, width), np.float32), np.empty((k, width))

        def keep(c: int, block: Floats) -> None:
            diagonal[c] = block.diagonal() * (1 + SINGLE_ROUNDING) + _UNDRAWN * block[0, 0] + penalty.l2 + 1e-300
            scales = free / np.sqrt(diagonal[c])
            unit = (block * scales * scales[:, None]).astype(np.float32)
            np.fill_diagonal(unit, 1.0)
            inverses[c] = _inverse(unit)

        def summed(some: list[tuple[Rows, Floats]]) -> Any:
            return sum(grams(rows.X, variances, self.scaling) for rows, variances in some)

        def draw_for(c: int) -> None:
            assert self.share is not None
            variances = np.concatenate([own[c] for _, own in parts])
            picked, counts = data.rows.X.drawn(variances, norms, self.share)
            keep(c, data.rows.X.gram(variances[picked] * counts, self.scaling, picked))

        if self.share is None:
            for c, block in enumerate(np.add(*data.workers.map(summed, [parts[::2], parts[1::2]]))):
                keep(c, block)
        else:
            norms = np.concatenate(data.workers.map(lambda part: part[0].X.norms(self.scaling), parts))
            data.workers.map(draw_for, range(k))
        scales = free / np.sqrt(diagonal)

        def solve(slope: Floats) -> Floats:
            """Moving all classes alike changes nothing, and is left out."""
            scaled = (slope - slope.mean(axis=0)) * scales
            size = np.abs(scaled).max() + 1e-300
            step = (inverses @ (scaled / size).astype(np.float32)[..., None])[..., 0] * (size * scales)
            return objective.family.centred(step)

        return Curvature(diagonal.ravel(), diagonal, solve)
