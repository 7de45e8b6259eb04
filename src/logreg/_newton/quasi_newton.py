"""The step for a smooth penalty: L-BFGS, with an estimate of the Hessian as its starting matrix.

The two-loop recursion is algorithm 7.4 of Nocedal and Wright, Numerical Optimization (2006).
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import blas

from .._maths.bounds import Bounds
from .._types import Floats

# The memory holds the most pairs while they fit in the cache, then the usual number, and never fewer than the least.
_MOST_PAIRS, _USUAL_PAIRS, _LEAST_PAIRS = 20, 12, 5
_CACHED_NUMBERS, _MOST_NUMBERS = 60_000, 10_000_000
# A step that the bounds cut off must keep this share of its gain.
_LEAST_GAIN = 0.1


class Pair(NamedTuple):
    """A move of θ, the change of slope that came with it, and their product."""

    move: Floats
    change: Floats
    product: float


Memory: TypeAlias = tuple[Pair, ...]


def remembering(memory: Memory, move: Floats, change: Floats, l2: Floats) -> Memory:
    """`change` is that of the gradient without the ridge `l2`."""
    change = change + l2 * move
    product = float(np.vdot(move, change))
    if not product > 0:
        return memory
    room = max(
        min(_MOST_PAIRS, _CACHED_NUMBERS // move.size), min(_USUAL_PAIRS, _MOST_NUMBERS // move.size), _LEAST_PAIRS
    )
    return (*memory[1 - room :], Pair(move.ravel(), change.ravel(), product))


def with_added_ridge(memory: Memory, added: Floats) -> Memory:
    """Along a path, what was learned of the loss still holds."""
    revised: Memory = ()
    for move, change, _ in memory:
        revised = remembering(revised, move.reshape(-1, len(added)), change.reshape(-1, len(added)), added)
    return revised


def quasi_newton_step(
    slope: Floats, solve: Callable[[Floats], Floats], memory: Memory, rescale: bool
) -> tuple[Floats, float]:
    """The step and its decrement. `rescale` fits the size of a crude or stale Hessian to the latest pair."""
    if not memory:
        step = solve(slope)
        return -step, max(float(np.vdot(step, slope)), 0.0)
    rest, shares = slope.flatten(), []
    for move, change, product in reversed(memory):
        shares.append(move.dot(rest) / product)
        rest = blas.daxpy(change, rest, a=-shares[-1])
    step = solve(rest.reshape(slope.shape)).ravel()
    if rescale:
        _, change, product = memory[-1]
        step *= product / (change.dot(solve(change.reshape(slope.shape)).ravel()) + 1e-300)
    for (move, change, product), share in zip(memory, reversed(shares), strict=True):
        step = blas.daxpy(move, step, a=share - change.dot(step) / product)
    return -step.reshape(slope.shape), max(float(step.dot(slope.ravel())), 0.0)


def projected_step(
    theta: Floats, slope: Floats, bounds: Bounds, solve: Callable[[Floats], Floats], memory: Memory
) -> tuple[Floats, float] | None:
    """The same among the entries that no bound blocks, cut off at the bounds. None if that leaves too little of it."""
    unblocked = 1.0 * ~bounds.blocking(theta, slope)
    if not unblocked.all():
        changes = (change * unblocked.ravel() for _, change, _ in memory)
        pairs = (Pair(pair.move, change, pair.move.dot(change)) for pair, change in zip(memory, changes, strict=True))
        memory = tuple(pair._replace(move=pair.move * unblocked.ravel()) for pair in pairs if pair.product > 0)
    step, decrement = quasi_newton_step(slope * unblocked, lambda each: solve(each) * unblocked, memory, rescale=True)
    step = bounds.clipped(theta + step, theta) - theta
    gain = -float(np.vdot(step, slope))
    return (step, gain) if gain >= _LEAST_GAIN * decrement else None
