"""Timing at equal accuracy."""

import math
import multiprocessing
import signal
import time
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

import logreg

TOLERANCES = [10.0**-power for power in np.arange(0.5, 12, 0.5)]
PATIENCE = 20.0
# The time allowed for warming up, and how much slower than the best so far a peer may seem and still be timed.
COLD_START, NOISE = 2.0, 1.3


class Row(NamedTuple):
    name: str
    ours: float
    theirs: float
    peer: str
    note: str = ""
    large: bool = False

    @property
    def ratio(self):
        return self.theirs / self.ours

    def __str__(self):
        ratio = f"{'>' * self.peer.startswith('none')}{self.ratio:.3g}×"
        beside = (shown(self.theirs), self.peer, ratio) if self.peer else ("", "", "")
        cells = self.name, shown(self.ours), *beside, self.note
        return f"| {' | '.join(cells)} |"


def shown(seconds):
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


def shape_of(X, y):
    return f"{X.shape[0]:,} × {X.shape[1]:,}" + f", {y.max() + 1} classes" * int(y.max() > 1)


def best_time(call, budget=1.0, least=3):
    """The best of several warm runs, each long enough for the clock."""
    call()
    start = time.perf_counter()
    call()
    times = [time.perf_counter() - start]
    loops = max(1, int(2e-3 / times[0]))
    while len(times) < least or sum(times) * loops < budget:
        start = time.perf_counter()
        for _ in range(loops):
            call()
        times.append((time.perf_counter() - start) / loops)
    return min(times)


def summed_cost(theta, X, y, l2=0.0, l1=0.0):
    """An independent statement of the objective."""
    theta = np.atleast_2d(np.asarray(theta, np.float64))
    scores = X @ theta[:, 1:].T + theta[:, 0]
    if len(theta) == 1:
        loss = np.logaddexp(0, np.where(y == 1, -scores[:, 0], scores[:, 0])).sum()
    else:
        loss = (special.logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]).sum()
    return loss + l2 / 2 * np.square(theta[:, 1:]).sum() + l1 * np.abs(theta[:, 1:]).sum()


def accuracy_test(X, y, l2):
    """Whether a θ is within 1e-8 of the optimal cost."""
    optimum = summed_cost(logreg.fit(X, y, l2=l2, optimizer=logreg.Newton(tol=1e-5)).theta, X, y, l2)
    return lambda theta: summed_cost(theta, X, y, l2) <= optimum * (1 + 1e-8)


def in_child(measure, allowance):
    """measure(), or infinity if it takes longer. A child process leaves no threads behind, and can be stopped."""
    context = multiprocessing.get_context("fork")
    result = context.Value("d", math.inf)

    def child():
        warnings.simplefilter("ignore")
        signal.setitimer(signal.ITIMER_REAL, allowance)
        result.value = measure()

    process = context.Process(target=child)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGALRM), "a peer crashed"
    return result.value


def time_to_accuracy(solve, is_accurate, limit):
    """The time of solve(tolerance) at the loosest tolerance that is accurate; infinite if that is over `limit`."""

    def attempt(tolerance):
        """The time taken once warm, negated if the answer is not accurate."""
        solve(TOLERANCES[0])
        signal.setitimer(signal.ITIMER_REAL, limit)
        start = time.perf_counter()
        answer = solve(tolerance)
        elapsed = time.perf_counter() - start
        signal.setitimer(signal.ITIMER_REAL, 0)
        return elapsed if is_accurate(answer) else -elapsed

    loose, tight, seconds = -1, len(TOLERANCES), math.inf
    while tight - loose > 1:
        middle = (loose + tight) // 2
        result = in_child(partial(attempt, TOLERANCES[middle]), limit + COLD_START)
        if result > 0:
            tight, seconds = middle, result
        elif -result > max(0.75 * limit, 0.05):
            return math.inf
        else:
            loose = middle
    if seconds > 3:
        return seconds
    return min(seconds, in_child(lambda: best_time(partial(solve, TOLERANCES[tight]), 0.3, 1), 30))


def fastest(peers, is_accurate, patience=PATIENCE):
    """The time and name of the fastest accurate peer."""
    best = (patience, "none within the time allowed")
    for name, solve in peers.items():
        best = min(best, (time_to_accuracy(solve, is_accurate, NOISE * best[0] + 0.002), name))
    return best
