"""adelie's lasso path, run by paths.py in an environment of its own: adelie needs an older NumPy."""

import os
import sys
import time
from pathlib import Path

import adelie
import numpy as np
from scipy import sparse

folder, tolerance = Path(sys.argv[1]), float(sys.argv[2])
y, strengths = np.load(folder / "y.npy").astype(float), np.load(folder / "strengths.npy")
is_sparse = (folder / "X.npz").exists()
X = sparse.csc_matrix(sparse.load_npz(folder / "X.npz")) if is_sparse else np.asfortranarray(np.load(folder / "X.npy"))
times = []
for threads in 2 * sorted({1, len(os.sched_getaffinity(0))}):
    start = time.perf_counter()
    state = adelie.grpnet(
        (adelie.matrix.sparse if is_sparse else adelie.matrix.dense)(X, method="naive", n_threads=threads),
        adelie.glm.binomial(y),
        lmda_path=strengths / len(y),
        tol=tolerance,
        irls_tol=tolerance,
        early_exit=False,
        n_threads=threads,
        progress_bar=False,
    )
    times.append(time.perf_counter() - start)
np.savez(folder / "result.npz", seconds=min(times), theta=np.column_stack([state.intercepts, state.betas.toarray()]))
