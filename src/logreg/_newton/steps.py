"""The step to the minimum of a quadratic model, which learns from each pass as in L-BFGS."""

from collections import deque
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import blas

from .._types import Floats
from .curvature import Solve


class Pair(NamedTuple):
    """A move of θ, the change of slope that came with it, and their product."""

    move: Floats
    change: Floats
    product: float


Memory: TypeAlias = deque[Pair]


def new_memory(size: int) -> Memory:
    return deque(maxlen=max(5, min(20, 60_000 // size), min(12, 10_000_000 // size)))


def remember(memory: Memory, move: Floats, change: Floats) -> None:
    product = float(np.vdot(move, change))
    if product > 0:
        memory.append(Pair(move.ravel(), change.ravel(), product))


class SmoothStep:
    def __init__(self, solve: Solve) -> None:
        self.solve = solve

    def __call__(self, theta: Floats, slope: Floats, memory: Memory, rescale: bool) -> tuple[Floats, float]:
        """The step and its decrement. `rescale` fits the size of a crude or stale Hessian to the latest pair."""
        if not memory:
            step = self.solve(slope)
            return -step, max(float(np.vdot(step, slope)), 0.0)
        rest, shares = slope.flatten(), []
        for move, change, product in reversed(memory):
            shares.append(move.dot(rest) / product)
            rest = blas.daxpy(change, rest, a=-shares[-1])
        step = self.solve(rest.reshape(slope.shape)).ravel()
        if rescale:
            _, change, product = memory[-1]
            step *= product / (change.dot(self.solve(change.reshape(slope.shape)).ravel()) + 1e-300)
        for (move, change, product), share in zip(memory, reversed(shares), strict=True):
            step = blas.daxpy(move, step, a=share - change.dot(step) / product)
        return -step.reshape(slope.shape), max(float(step.dot(slope.ravel())), 0.0)
