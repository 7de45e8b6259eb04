"""The lasso's step: to the minimum of a quadratic model plus the L1 penalty itself."""

import numpy as np
from scipy.linalg import lapack

from .._types import Floats, Indices, Mask
from .factor import cholesky
from .steps import Memory


class LassoStep:
    """The model's curvature is a matrix, or only a diagonal, plus the low-rank terms that L-BFGS would add."""

    def __init__(self, curvature: Floats, l1: Floats, l2: Floats, free: Mask, k: int, jitter: float) -> None:
        self.l1 = np.tile(np.where(free, l1, np.inf), k)
        self.dense = curvature.ndim == 2
        self.matrix = np.ascontiguousarray(curvature) if self.dense else np.empty((0, 0))
        own = curvature.diagonal() if self.dense else curvature
        self.extra = np.tile(l2, k) + own * jitter + 1e-100 * own.max() + 1e-300
        self._factored: tuple[Indices, Floats] | None = None

    def __call__(self, theta: Floats, slope: Floats, memory: Memory, rescale: bool) -> tuple[Floats, float]:
        from .._kernels.lasso import descend

        extra = self.extra
        if memory and not self.dense:
            _, change, product = memory[-1]
            extra = extra * (change.dot(change / extra) / product)
        factors, signs = self._low_rank(extra, memory)
        start, slope = theta.ravel(), slope.ravel()
        target, model_slope = start.copy(), slope.copy()
        # Sweeps find the support. Among correlated columns they then crawl, and a solve is quicker.
        sweeps = 30 if not self.dense else 2 if self._factored else 12 + min(18, int(np.count_nonzero(target)) // 20)
        for _ in range(12):
            settled = descend(self.matrix, extra, factors, signs, self.l1, start, target, model_slope, sweeps)
            correction = factors @ (signs * ((target - start) @ factors))
            if settled or not self.dense:
                break
            move = self._move_on_support(factors, signs, target, model_slope + correction)
            target += move
            model_slope += self.matrix @ move + extra * move
            sweeps = 3
        move = target - start
        decrement = float(move @ (model_slope - slope) + signs @ (move @ factors) ** 2)
        return move.reshape(theta.shape), max(decrement, 0.0)

    def _low_rank(self, extra: Floats, memory: Memory) -> tuple[Floats, Floats]:
        """U and signs such that the BFGS update adds U·diag(signs)·Uᵀ."""
        pairs = list(memory)[-3 if self.dense else -8 :]
        factors, signs = np.zeros((2 * len(pairs), len(extra))), np.array([1.0, -1.0] * len(pairs))
        for index, (move, change, product) in enumerate(pairs):
            predicted = extra * move + (signs * (factors @ move)) @ factors
            if self.dense:
                predicted += self.matrix @ move
            size = move.dot(predicted)
            if size > 0:
                factors[2 * index : 2 * index + 2] = change / np.sqrt(product), predicted / np.sqrt(size)
        return np.ascontiguousarray(factors.T), signs

    def _move_on_support(self, factors: Floats, signs: Floats, target: Floats, slope: Floats) -> Floats:
        """To the model's minimum with the signs as they are, holding at 0 the entries that reach it on the way."""
        support = np.flatnonzero((target != 0) | (self.l1 == 0))
        if self._factored is None or not np.array_equal(support, self._factored[0]):
            matrix = self.matrix[support].take(support, axis=1)
            matrix.ravel()[:: len(support) + 1] += self.extra[support]
            self._factored = support, cholesky(matrix)
        lower, low_rank = self._factored[1], factors[support]
        solved = lapack.dpotrs(lower, low_rank, 1)[0] if len(signs) else low_rank
        mixing = (
            np.linalg.pinv(np.diag(signs) + low_rank.T @ solved, hermitian=True) if len(signs) else np.empty((0, 0))
        )

        def solve(vector: Floats) -> Floats:  # Woodbury's identity
            solution: Floats = lapack.dpotrs(lower, vector, 1)[0] - solved @ (mixing @ (vector @ solved))
            return solution

        l1, values = self.l1[support], target[support]
        step = -solve(slope[support] + l1 * np.sign(values))
        # Holding an entry at 0 is a rank-one change of the inverse, so one factorisation serves them all.
        dropped = np.empty((0, len(support)))
        held = np.zeros(len(support), bool)
        while len(dropped) < 100:
            crossing = np.flatnonzero((l1 > 0) & ~held & (values * (values + step) <= 0))
            if not len(crossing):
                values = values + step
                break
            first = crossing[np.argmin(-values[crossing] / step[crossing])]
            share = -values[first] / step[first]
            values, step = values + share * step, (1 - share) * step
            column = solve((np.arange(len(support)) == first) * 1.0)
            column -= dropped[:, first] @ dropped
            held[first] = True
            if not column[first] > 0:
                break
            step -= column * (step[first] / column[first])
            dropped = np.vstack([dropped, column / np.sqrt(column[first])])
        move = np.zeros(len(target))
        move[support] = np.where(held, 0.0, values) - target[support]
        return move
