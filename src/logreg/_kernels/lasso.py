"""Coordinate descent on a quadratic model with an L1 penalty."""

import numpy as np

from .._types import Floats
from .jit import kernel


@kernel
def descend(
    matrix: Floats,
    extra: Floats,
    factors: Floats,
    signs: Floats,
    l1: Floats,
    start: Floats,
    target: Floats,
    slope: Floats,
    sweeps: int,
) -> bool:
    """Move `target` towards the model's minimum, and say whether it has settled there.

    The curvature is matrix (if not empty) + diag(extra) + factors·diag(signs)·factorsᵀ. `slope` is kept as the
    model's slope at `target`, leaving out the low-rank term.
    """
    size, rank = factors.shape
    diagonal, loads = np.empty(size), np.zeros(rank)
    for j in range(size):
        own = extra[j] + (matrix[j, j] if len(matrix) else 0.0)
        total = own
        for r in range(rank):
            total += signs[r] * factors[j, r] ** 2
            loads[r] += signs[r] * factors[j, r] * (target[j] - start[j])
        diagonal[j] = max(total, 1e-10 * own)
    previous = 0.0
    for sweep in range(sweeps):
        gain = distance = 0.0
        for j in range(size):
            pull = slope[j]
            for r in range(rank):
                pull += factors[j, r] * loads[r]
            free = target[j] - pull / diagonal[j]
            shrunk = abs(free) - l1[j] / diagonal[j]
            value = np.copysign(shrunk, free) if shrunk > 0 else 0.0
            change = value - target[j]
            if change != 0:
                target[j] = value
                gain += diagonal[j] * change * change
                slope[j] += extra[j] * change
                for i in range(len(matrix)):
                    slope[i] += matrix[j, i] * change
                for r in range(rank):
                    loads[r] += signs[r] * factors[j, r] * change
            distance += diagonal[j] * (value - start[j]) ** 2
        # Gains fall geometrically, which tells how much is still to come.
        rate = np.sqrt(gain / previous) if previous > gain else 1.0
        if gain <= 1e-24 * distance or (sweep > 0 and gain <= 3e-4 * (1 - rate) ** 2 * distance):
            return True
        previous = gain
    return False
