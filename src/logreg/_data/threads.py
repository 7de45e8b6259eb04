"""A thread pool that lives for one call, with BLAS held to one thread meanwhile."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, Self, TypeVar

import numpy as np

from .blas import single_threaded_blas

T = TypeVar("T")
R = TypeVar("R")


def available_cores() -> int:
    """Within the process's affinity, a container's quota, and the share that joblib or a scheduler gives a worker."""
    from joblib import cpu_count

    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = int(cpu_count())
    return min(cores, int(share) or cores) if share.isdecimal() else cores


class AbandonedError(Exception):
    """Another thread of the same call has failed, or met Ctrl-C."""


class Workers:
    """Use as a context. Outside it, or with one thread, `map` is a plain loop.

    A pool kept between calls would hang after a fork, so each call makes its own.
    """

    def __init__(self, threads: int | None = None, outer: "Workers | None" = None) -> None:
        """An `outer` pool is the one in whose `map` this one works."""
        self.threads, self._outer, self.abandoned = threads, outer, False
        self._context: ExitStack | None = None
        self._helpers: int | None = None
        self._pool: Any = None

    def __enter__(self) -> Self:
        self._context = ExitStack()
        self._context.enter_context(single_threaded_blas())
        return self

    def __exit__(self, *_: object) -> None:
        context, self._context, self._helpers, self._pool = self._context, None, None, None
        assert context is not None
        context.close()

    def check_wanted(self) -> None:
        if self._outer is not None and self._outer.abandoned:
            raise AbandonedError

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        self.check_wanted()
        if self._context and self._helpers is None and len(items) > 1:
            self._helpers = (self.threads or available_cores()) - 1
        helpers = min(self._helpers or 0, len(items) - 1)
        if self._context is None or helpers < 1:
            return [function(item) for item in items]
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = self._context.enter_context(ThreadPoolExecutor(self._helpers, "logreg"))
        results: list[Any] = [None] * len(items)
        queue = iter(range(len(items)))

        def work(queue: Iterator[int]) -> None:
            try:
                with np.errstate(all="ignore"), single_threaded_blas():
                    for index in queue:
                        results[index] = function(items[index])
            except AbandonedError:
                pass  # the thread that failed reports why
            except BaseException:
                self.abandoned = True
                for _ in queue:  # leave the other threads nothing to start
                    pass
                raise

        self.abandoned = False
        futures = [self._pool.submit(work, queue) for _ in range(helpers)]
        try:
            work(queue)
            for future in futures:
                future.result()
        except BaseException:
            self.abandoned = True
            raise
        return results
