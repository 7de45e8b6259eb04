"""Lasso peers that run in a process of their own. ADELIE_PYTHON has adelie, and RSCRIPT has glmnet.

Each reads lines of a tolerance, a number of folds and a number of repeats, writes θ and prints its best time.
"""

import math
import os
import subprocess
import tempfile
import threading
from pathlib import Path

import numpy as np
from scipy import sparse

SCRIPTS = {"adelie": ("ADELIE_PYTHON", "adelie_path.py"), "glmnet": ("RSCRIPT", "glmnet_path.R")}
TOLERANCES = [10.0**-power for power in range(5, 17)]
N_FOLDS = 5
# A slow peer is timed once.
_QUICK, _REPEATS, _START_UP = 2.0, 3, 5.0


def fold_numbers(m):
    return np.random.default_rng(0).permutation(m) % N_FOLDS + 1


def _write(folder, X, y, strengths):
    parts = {"y": 1.0 * y, "strengths": strengths, "folds": 1.0 * fold_numbers(len(y))}
    if sparse.issparse(X):
        X = sparse.csc_array(X)
        parts |= {"values": X.data, "rows": X.indices.astype(np.int32), "starts": X.indptr.astype(np.int32)}
    for name, values in ({"values": None if sparse.issparse(X) else X.ravel("F")} | parts).items():
        values.tofile(folder / name)


def times_of(peer, X, y, strengths, is_accurate, patience, validate=False):
    """Of the path and, if asked, of cross-validation, at the loosest accurate tolerance. Infinite past `patience`."""
    variable, script = SCRIPTS[peer]
    with tempfile.TemporaryDirectory() as name:
        _write(folder := Path(name), X, y, strengths)
        command = [os.environ[variable], Path(__file__).with_name(script), folder, *map(str, X.shape)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, text=True, **pipes) as process:

            def run(tolerance, n_folds=0, repeats=1):
                timer = threading.Timer(patience * (1 + n_folds) * repeats + _START_UP, process.kill)
                timer.start()
                print(tolerance, n_folds, repeats, file=process.stdin, flush=True)
                line = next((line for line in process.stdout if line.startswith("seconds")), None)
                timer.cancel()
                assert line or process.wait() < 0, f"{peer} crashed"
                return float(line.split()[1]) if line else math.inf

            for tolerance in TOLERANCES:
                if (seconds := run(tolerance)) == math.inf:
                    break
                rows = 1 if y.max() == 1 else y.max() + 1
                if is_accurate(np.fromfile(folder / "theta").reshape(-1, rows, X.shape[1] + 1)):
                    quick = seconds < _QUICK
                    seconds = run(tolerance, 0, _REPEATS) if quick else seconds
                    return seconds, run(tolerance, N_FOLDS, 1 + quick) if validate else math.nan
    return math.inf, math.inf
