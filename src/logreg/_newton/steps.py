"""The step to the minimum of a quadratic model, which learns from each pass as in L-BFGS."""

from collections import deque
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import blas

from .._types import Floats, Mask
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


class LassoStep:
    """The model is a matrix (or a diagonal) plus the pairs' low-rank terms, plus the L1 penalty itself."""

    def __init__(self, curvature: Floats, l1: Floats, l2: Floats, free: Mask, k: int, jitter: float) -> None:
        self.l1 = np.tile(np.where(free, l1, np.inf), k)
        self.dense = curvature.ndim == 2
        self.matrix = np.ascontiguousarray(curvature) if self.dense else np.empty((0, 0))
        own = curvature.diagonal() if self.dense else curvature
        self.extra = np.tile(l2, k) + own * jitter + 1e-100 * own.max() + 1e-300

    def __call__(self, theta: Floats, slope: Floats, memory: Memory, rescale: bool) -> tuple[Floats, float]:
        from .._kernels.lasso import descend

        extra = self.extra
        if memory and not self.dense:
            _, change, product = memory[-1]
            extra = extra * (change.dot(change / extra) / product)
        factors, signs = self._low_rank(extra, memory)
        start, slope = theta.ravel(), slope.ravel()
        target, model_slope = start.copy(), slope.copy()
        decrement = 0.0
        for _ in range(30):
            # Sweeps find the support. Among correlated columns they then crawl, and one solve is quicker.
            sweeps = 20 + int(np.count_nonzero(target)) // 12 if self.dense else 30
            settled = descend(self.matrix, extra, factors, signs, self.l1, start, target, model_slope, sweeps)
            move = target - start
            correction = factors @ (signs * (move @ factors))
            decrement = float(move @ (model_slope - slope + correction))
            if settled or not self.dense:
                break
            self._solve_on_support(factors, signs, target, model_slope, correction)
        return (target - start).reshape(theta.shape), max(decrement, 0.0)

    def _low_rank(self, extra: Floats, memory: Memory) -> tuple[Floats, Floats]:
        """U and signs such that the BFGS update adds U·diag(signs)·Uᵀ."""
        pairs = list(memory)[-8:]
        factors, signs = np.zeros((2 * len(pairs), len(extra))), np.tile([1.0, -1.0], len(pairs))
        for index, (move, change, product) in enumerate(pairs):
            predicted = extra * move + (signs * (factors @ move)) @ factors
            if self.dense:
                predicted += self.matrix @ move
            size = move.dot(predicted)
            if size > 0:
                factors[2 * index : 2 * index + 2] = change / np.sqrt(product), predicted / np.sqrt(size)
        return np.ascontiguousarray(factors.T), signs

    def _solve_on_support(
        self, factors: Floats, signs: Floats, target: Floats, model_slope: Floats, correction: Floats
    ) -> None:
        """Move to the model's minimum with the signs as they are, dropping entries that reach 0 on the way."""
        from scipy.linalg import lapack

        from .factor import cholesky

        support = np.flatnonzero((target != 0) | (self.l1 == 0))
        model = self.matrix[np.ix_(support, support)] + (factors[support] * signs) @ factors[support].T
        model.ravel()[:: len(support) + 1] += self.extra[support]
        lower, l1, values = cholesky(model), self.l1[support], target[support]
        step = -lapack.dpotrs(lower, (model_slope + correction)[support] + l1 * np.sign(values), 1)[0]
        # Holding an entry at 0 is a rank-one change of the inverse, so one factorisation serves all the drops.
        dropped: list[Floats] = []
        held = np.zeros(len(support), bool)
        while len(dropped) < 100:
            crossing = np.flatnonzero((l1 > 0) & ~held & (values * (values + step) <= 0))
            if not len(crossing):
                values = values + step
                break
            first = crossing[np.argmin(-values[crossing] / step[crossing])]
            share = -values[first] / step[first]
            values, step = values + share * step, (1 - share) * step
            column = lapack.dpotrs(lower, (np.arange(len(support)) == first) * 1.0, 1)[0]
            for earlier in dropped:
                column -= earlier * earlier[first]
            held[first] = True
            if not column[first] > 0:
                break
            step -= column * (step[first] / column[first])
            dropped.append(column / np.sqrt(column[first]))
        move = np.zeros(len(target))
        move[support] = np.where(held, 0.0, values) - target[support]
        target += move
        model_slope += self.matrix @ move + self.extra * move
