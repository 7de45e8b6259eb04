"""A thread pool that lives for one call, with BLAS held to one thread meanwhile."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, Self, TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _SingleThreadedBlas:
    """The setting is process-wide, so the first call in changes it and the last one out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._found: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        libraries = _blas_libraries()
        with self._lock:
            self._holders += 1
            if self._holders == 1:
                self._found = [(library, library.num_threads) for library in libraries]
                for library in libraries:
                    library.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._restore()

    def _restore(self) -> None:
        while self._found:
            library, count = self._found.pop()
            library.set_num_threads(count)

    def after_fork(self) -> None:
        """The threads that held the limit do not exist in a child."""
        self._lock, self._holders = threading.Lock(), 0
        self._restore()


single_threaded_blas = _SingleThreadedBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_threaded_blas.after_fork)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Use as a context. Outside it, or with one thread, `map` is a plain loop.

    A pool kept between calls would hang after a fork, so each call makes its own.
    """

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads
        self._helpers = 0
        self._pool: Any = None

    def __enter__(self) -> Self:
        single_threaded_blas.__enter__()
        self._helpers = (self.threads or available_cores()) - 1
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._pool is not None:
                self._pool.shutdown()
        finally:
            self._helpers, self._pool = 0, None
            single_threaded_blas.__exit__()

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        helpers = min(self._helpers, len(items) - 1)
        if helpers < 1:
            return [function(item) for item in items]
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(self._helpers, "logreg")
        results: list[Any] = [None] * len(items)
        queue = iter(range(len(items)))

        def work(queue: Iterator[int]) -> None:
            try:
                with np.errstate(all="ignore"):
                    for index in queue:
                        results[index] = function(items[index])
            finally:
                for _ in queue:  # after an error or Ctrl-C, leave the other threads nothing to start
                    pass

        futures = [self._pool.submit(work, queue) for _ in range(helpers)]
        work(queue)
        for future in futures:
            future.result()
        return results
