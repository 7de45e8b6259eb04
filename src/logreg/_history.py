"""The cost and θ along a fit, and the progress bar."""

import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ._types import Floats, Indices

_MOST_POINTS = 1024
_MOST_NUMBERS = 2**17
_QUIET_SECONDS = 2.0


@dataclass(frozen=True, eq=False)
class History:
    """Evenly spaced points of a fit, the first and last included."""

    iteration: Indices
    """How many steps had been taken. For the SGD optimizers a step is one row."""
    cost: Floats
    theta: Floats
    steps_per_pass: int = 1
    """How many steps read all the rows once."""

    def __post_init__(self) -> None:
        for array in (self.iteration, self.cost, self.theta):
            array.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return History, (self.iteration, self.cost, self.theta, self.steps_per_pass)

    def __len__(self) -> int:
        return len(self.cost)


class Monitor:
    """Every optimizer reports here. On a long run, every other point is dropped whenever the store fills."""

    def __init__(self, size: int, progress: bool | None = False, weight: float = 1.0, continues: bool = False) -> None:
        """A batch that `continues` another has its first point there, and does not repeat a large one."""
        if progress is not None and type(progress) is not bool:
            raise TypeError(f"progress must be True, False or None, not {progress!r}")
        self.iteration, self.steps_per_pass, self._weight = 0, 1, weight
        self.expected: int | None = None
        self.unit = " steps"
        self.to_user: Callable[[Floats], Floats] = lambda theta: theta
        self.keeps_points = not continues or size <= _MOST_NUMBERS
        self._capacity = max(2, min(_MOST_POINTS, _MOST_NUMBERS // size))
        self._points: list[tuple[int, float, Floats]] = []
        self._reports = 0
        self._spacing = 1
        self._bar: Any = None
        self._due = np.inf if progress is False else time.monotonic() + (0.0 if progress else _QUIET_SECONDS)
        self._forced, self._lock = bool(progress), threading.Lock()

    def report(self, iteration: int, theta: Floats, cost: float) -> None:
        """`theta` must not change afterwards. `cost` is summed over rows of the monitor's weight."""
        if self._points and iteration == self.iteration:
            return
        self.iteration, cost = iteration, cost / self._weight
        if self.keeps_points and self._reports % self._spacing == 0:
            self._points.append((iteration, cost, theta))
            if len(self._points) > self._capacity:
                del self._points[1::2]
                self._spacing *= 2
        self._reports += 1
        self.show(iteration, cost)

    def count(self, n_more: int, cost: float) -> None:
        """From any thread."""
        with self._lock:
            self.iteration += n_more
            self.show(self.iteration, cost)

    def show(self, iteration: int, cost: float) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + 0.1
        if self._bar is None:
            on_screen = "ipykernel" in sys.modules or all(s and s.isatty() for s in (sys.stdout, sys.stderr))
            if not (on_screen or self._forced):
                self._due = np.inf
                return
            from tqdm import tqdm

            # tqdm's monitor thread would outlive the fit.
            bar = type("Bar", (tqdm,), {"monitor_interval": 0})
            self._bar = bar(total=self.expected, initial=iteration, desc="logreg", unit=self.unit, leave=False)
        self._bar.set_postfix_str(f"cost {cost:.6g}", refresh=False)
        self._bar.update(iteration - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def history(self, theta: Floats, cost: float) -> History:
        """The points so far, ending with the fit's result, which is in the user's units."""
        points = [point for point in self._points if point[0] < self.iteration]
        thetas = theta[None]
        if points:
            thetas = np.concatenate([self.to_user(np.array([point[2] for point in points])), thetas])
        return History(
            np.array([*(point[0] for point in points), self.iteration]),
            np.array([*(point[1] for point in points), cost]),
            thetas,
            self.steps_per_pass,
        )
