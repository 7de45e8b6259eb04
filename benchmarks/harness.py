"""Timing at equal accuracy."""

import math
import multiprocessing
import signal
import time
import warnings
from typing import NamedTuple

import numpy as np
from scipy import special

TOLERANCES = [10.0**-power for power in np.arange(1, 13, 0.5)]
PATIENCE = 40.0


class Row(NamedTuple):
    name: str
    ours: float
    theirs: float
    peer: str
    target: float | None = None
    note: str = ""
    large: bool = False

    @property
    def ratio(self):
        return self.theirs / self.ours

    def __str__(self):
        verdict = "" if self.target is None else f"{self.target:.2g}×" + (" **missed**" * (self.ratio < self.target))
        ratio = f"{'>' * self.peer.startswith('none')}{self.ratio:.3g}×"
        return f"| {self.name} | {shown(self.ours)} | {shown(self.theirs)} | {self.peer} | {ratio} | {verdict} | {self.note} |"


def shown(seconds):
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}"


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


def time_to_accuracy(solve, is_accurate, limit):
    """The time of solve(tolerance) at the loosest tolerance that is accurate; infinite if that passes `limit`.

    It runs in a child process, which an alarm ends, so that a hopeless solver costs little and leaves no threads.
    """
    context = multiprocessing.get_context("fork")
    result = context.Value("d", math.inf)

    def child():
        warnings.simplefilter("ignore")
        allowance, spent = limit + 1.0, 0.0  # the first call may load libraries
        for tolerance in TOLERANCES:
            signal.setitimer(signal.ITIMER_REAL, allowance)
            start = time.perf_counter()
            answer = solve(tolerance)
            elapsed = time.perf_counter() - start
            signal.setitimer(signal.ITIMER_REAL, 0)
            if is_accurate(answer):
                result.value = elapsed
                if elapsed < 5:
                    result.value = min(elapsed, best_time(lambda: solve(tolerance), 0.5, 1))  # noqa: B023
                return
            allowance, spent = limit + 0.05, spent + elapsed
            if spent > 12 * limit + 1:
                return

    process = context.Process(target=child)
    process.start()
    process.join()
    return result.value


def fastest(peers, is_accurate, patience=PATIENCE):
    """The time and name of the fastest accurate peer."""
    best = (patience, "none within the time allowed")
    for name, solve in peers.items():
        best = min(best, (time_to_accuracy(solve, is_accurate, 1.3 * best[0]), name))
    return best
