"""Ordinal, conditional and bounded fits. RSCRIPT is the path of an Rscript that has rms and survival."""

import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import Row, best_time
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import logreg

ROWS, COLUMNS, GROUP_SIZE = 200_000, 20, 10


def in_r(kind, X, y, groups):
    with tempfile.NamedTemporaryFile() as file:
        np.column_stack([X, y, groups]).tofile(file.name)
        script = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_suffix(".R")]
        printed = subprocess.check_output([*script, kind, *map(str, X.shape), file.name], text=True)
    seconds, *coef = map(float, printed.split())
    return seconds, coef


def in_statsmodels(kind, X, y, groups):
    start = time.perf_counter()
    model = OrderedModel(y, X, distr="logit") if kind == "ordinal" else ConditionalLogit(y, X, groups=groups)
    coef = model.fit(method="lbfgs" if kind == "ordinal" else "bfgs", disp=0, skip_hessian=True).params[:COLUMNS]
    return time.perf_counter() - start, coef


def families():
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, COLUMNS)) + 0.5 * random.normal(size=(ROWS, 1))
    latent, groups = X @ random.normal(0, 0.3, COLUMNS) + random.logistic(size=ROWS), np.arange(ROWS) // GROUP_SIZE
    problems = {
        "ordinal": ("5 ordered classes", np.digitize(latent, [-2, -0.5, 0.5, 2]), "rms::lrm.fit"),
        "conditional": ("groups of 10", 1 * (latent + random.normal(size=ROWS)[groups] > 0), "clogit"),
    }
    for kind, (name, y, r_name) in problems.items():
        options = {"ordinal": True} if kind == "ordinal" else {"conditional_on": groups}
        for solve, peer in ((in_r, r_name), (in_statsmodels, "statsmodels")):
            ours, (seconds, coef) = partial(logreg.fit, X, y, **options), solve(kind, X, y, groups)
            note = f"coefficients within {np.abs(ours().coef - coef).max():.0e}"
            yield Row(f"{name}, {ROWS:,} × {COLUMNS}", best_time(ours), seconds, peer, note)
    for m in (ROWS, 1000):
        for l1 in (0, m / 1000):
            free = partial(logreg.fit, X[:m], latent[:m] > 0, l1=l1)
            name = f"bounded{' lasso' * bool(l1)}, {m:,} × {COLUMNS}"
            yield Row(name, best_time(partial(free, bounds=(0, None))), best_time(free), "logreg, unbounded")
