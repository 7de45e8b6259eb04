"""Dask, on two worker processes."""

import re
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import problems
from distributed import Client, LocalCluster, wait
from harness import PATIENCE, Row, accuracy_test, best_time

import logreg


def two_workers(**settings):
    return LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **settings)


def dask_glm_time(X, y, is_accurate):
    """Its solvers have no intercept of their own, so X holds the ones."""
    from dask_glm import algorithms  # here, so that workers with little memory do not load it

    best = (2 * PATIENCE, "none within the time allowed")
    for name in ("newton", "lbfgs"):
        for tolerance in 10.0 ** np.arange(4, -9, -1):
            start = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):
                theta = getattr(algorithms, name)(X, y, tol=tolerance, max_iter=500)
            elapsed = time.perf_counter() - start
            if elapsed > best[0] or is_accurate(theta):
                best = min(best, (elapsed, f"dask-glm {name}"))
                break
    return best


def persisted():
    X, y = problems.correlated(4_000_000, 50)
    in_memory, is_accurate = best_time(lambda: logreg.fit(X, y)), accuracy_test(X, y, 0.0)
    with two_workers(memory_limit=None) as cluster, Client(cluster) as client:

        def spread(values):
            parts = np.array_split(values, 16)
            futures = client.scatter(parts)
            chunks = [
                da.from_delayed(future, part.shape, part.dtype) for future, part in zip(futures, parts, strict=True)
            ]
            array = da.concatenate(chunks).persist()
            wait(array)
            return array

        lazy_X, lazy_y = spread(X), spread(y)
        assert is_accurate(logreg.fit(lazy_X, lazy_y).theta)
        ours = best_time(partial(logreg.fit, lazy_X, lazy_y), least=5)
        del lazy_X
        theirs = dask_glm_time(spread(np.column_stack([np.ones(len(y)), X])), lazy_y, is_accurate)
    yield Row("Dask, 4,000,000 × 50, persisted", ours, *theirs)
    yield Row("the same", ours, in_memory, "logreg in memory")


def _counted(partition, log):
    with open(log, "a") as file:
        file.write(".")
    return partition


def _peak_kilobytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def parquet():
    n_files = 100
    with tempfile.TemporaryDirectory() as folder, two_workers(memory_limit="1GB") as cluster, Client(cluster) as client:
        theta = np.random.default_rng(0).normal(size=51) / 4
        for index in range(n_files):
            X, y, _ = logreg.datasets.make_classification(100_000, 50, theta=theta, correlation=0.5, seed=index)
            table = pd.DataFrame(X).add_prefix("x").assign(y=y)
            table.to_parquet(Path(folder, f"{index:03}.parquet"), use_dictionary=False)
        size, log = sum(file.stat().st_size for file in Path(folder).iterdir()), Path(folder, "reads.txt")
        table = dd.read_parquet(f"{folder}/*.parquet")
        table = table.map_partitions(_counted, log, meta=table._meta)
        start = time.perf_counter()
        model = logreg.fit(table.drop(columns="y"), table["y"])
        elapsed = time.perf_counter() - start
        assert model.converged
        peak = max(client.run(_peak_kilobytes).values())
        note = f"{log.stat().st_size / n_files:g} passes; peak {peak / 1e3:.0f} MB a worker"
    yield Row(f"{size / 1e9:.1f} GB of Parquet, 1 GB a worker", elapsed, 0.0, "", note)
