"""adelie's lasso path, run by outside.py in an environment of its own: adelie needs an older NumPy."""

import os
import sys
import time
from pathlib import Path

import adelie
import numpy as np
from scipy import sparse

folder, m, n = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
y, strengths, folds, X = (np.fromfile(folder / name) for name in ("y", "strengths", "folds", "values"))
if (folder / "rows").exists():
    X = sparse.csc_matrix((X, *(np.fromfile(folder / name, np.int32) for name in ("rows", "starts"))), shape=(m, n))
else:
    X = X.reshape((m, n), order="F")


def path(tolerance, threads, kept):
    matrix = (adelie.matrix.sparse if sparse.issparse(X) else adelie.matrix.dense)(X, method="naive", n_threads=threads)
    settings = {
        "tol": tolerance,
        "irls_tol": tolerance,
        "early_exit": False,
        "n_threads": threads,
        "progress_bar": False,
    }
    return adelie.grpnet(matrix, adelie.glm.binomial(y, weights=kept / kept.sum()), lmda_path=strengths / m, **settings)


for line in sys.stdin:
    tolerance, n_folds, repeats = map(float, line.split())
    times = []
    for threads in sorted({1, len(os.sched_getaffinity(0)) if repeats > 1 else 1}) * int(repeats):
        start = time.perf_counter()
        state, *_ = [path(tolerance, threads, 1.0 * (folds != fold)) for fold in range(int(n_folds) + 1)]
        times.append(time.perf_counter() - start)
    np.column_stack([state.intercepts, state.betas.toarray()]).tofile(folder / "theta")
    print("seconds", min(times), flush=True)
