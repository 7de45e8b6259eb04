"""The textbook optimizers, prediction, the plain functions, start-up and the file reader."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import problems
from harness import Row, best_time
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, SGDClassifier

import logreg
import logreg.sklearn


def plain_descent(X, y, alpha, steps):
    theta, history = np.zeros(X.shape[1]), []
    for _ in range(steps):
        p = 1 / (1 + np.exp(-(X @ theta)))
        history.append((-np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)), theta))
        theta = theta - alpha * (X.T @ (p - y)) / len(y)
    return history


def optimizers():
    X, y = problems.correlated(1_000_000, 50)
    scikit = partial(SGDClassifier, "log_loss", penalty=None, learning_rate="constant", eta0=0.001, tol=None)
    ours = best_time(lambda: logreg.fit(X, y, optimizer=logreg.SinglePassSGD(0.001)))
    theirs = best_time(lambda: scikit(max_iter=1, shuffle=False).fit(X, y))
    yield Row("one SGD pass, 1,000,000 × 50", ours, theirs, "SGDClassifier")
    ours = best_time(lambda: logreg.fit(X, y, optimizer=logreg.DecayingSGD(0.001, floor=0.001, epochs=3)))
    yield Row("three shuffled epochs", ours, best_time(lambda: scikit(max_iter=3).fit(X, y)), "SGDClassifier")
    for (values, labels), steps in (((X, y), 20), (problems.correlated(900, 7), 2000)):
        ours = best_time(partial(logreg.fit, values, labels, optimizer=logreg.BatchGD(0.1, steps, tol=0)))
        with_ones = np.column_stack([np.ones(len(labels)), values])
        theirs = best_time(partial(plain_descent, with_ones, labels.astype(float), 0.1, steps))
        name = f"a BatchGD step, {len(labels):,} × {values.shape[1]}"
        yield Row(name, ours / steps, theirs / steps, "plain NumPy loop")


def prediction():
    X, y = problems.correlated(1_000_000, 50)
    frame = pd.DataFrame(X).add_prefix("x")
    words, topics = problems.text(200_000, 100_000)
    many, classes = problems.correlated(200_000, 50, classes=10)
    cases = {
        "array": (X, y, logreg.fit),
        "estimator": (X, y, logreg.sklearn.LogisticRegression().fit),
        "pandas": (frame, y, logreg.fit),
        "Polars": (pl.from_pandas(frame), y, logreg.fit),
        "sparse": (words, topics, partial(logreg.fit, l2=1)),
        "10 classes": (many, classes, logreg.fit),
    }
    for name, (values, labels, fit) in cases.items():
        ours, theirs = (
            fit(values[:5000], labels[:5000]),
            LogisticRegression(max_iter=999).fit(values[:5000], labels[:5000]),
        )
        for rows in (values, values[:1]):
            times = (best_time(partial(model.predict_proba, rows), 0.5) for model in (ours, theirs))
            title = f"predict_proba, {rows.shape[0]:,} × {rows.shape[1]:,}, {name}"
            yield Row(title, *times, "scikit-learn")


def functions():
    for m, n in ((1_000_000, 50), (100, 2)):
        X, y = problems.correlated(m, n)
        y, theta = y.astype(float), np.full(n + 1, 0.01)
        with_ones = np.column_stack([np.ones(m), X])

        def gradient(X=with_ones, y=y, theta=theta):
            return X.T @ (1 / (1 + np.exp(-(X @ theta))) - y) / len(y)

        def cost(X=with_ones, y=y, theta=theta):
            z = X @ theta
            return np.mean(np.logaddexp(0, z) - y * z)

        for ours, plain in ((logreg.gradient, gradient), (logreg.cost, cost)):
            times = best_time(partial(ours, theta, X, y)), best_time(plain)
            yield Row(f"{plain.__name__}, {m:,} × {n}", *times, "plain NumPy")
    z = np.random.default_rng(0).normal(size=5_000_000) * 5
    yield Row("sigmoid, 5,000,000", best_time(lambda: logreg.sigmoid(z)), best_time(lambda: expit(z)), "expit")


def _process(code, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment | variables)


def startup():
    file = repr(str(logreg.datasets.sample_path()))
    ours = f"import logreg; X, y = logreg.datasets.load({file}); logreg.fit(X, y).predict(X)"
    theirs = (
        f"import numpy as np; from sklearn.linear_model import LogisticRegression; t = np.loadtxt({file}); "
        "LogisticRegression().fit(t[:, :-1], t[:, -1]).predict(t[:, :-1])"
    )
    yield Row(
        "whole process, 100 rows", *(best_time(partial(_process, code)) for code in (ours, theirs)), "scikit-learn"
    )
    setup = "import logreg, scipy.sparse as sp; X, y, _ = logreg.datasets.make_classification(60000, 20); "
    for call in (
        "fit(X, y)",
        "fit(sp.csr_array(X), y, l1=1)",
        "path(X[:500], y[:500])",
        "fit(X, y, optimizer=logreg.DecayingSGD(epochs=1))",
    ):
        with tempfile.TemporaryDirectory() as cache:
            start = time.perf_counter()
            _process(f"{setup}logreg.{call}", NUMBA_CACHE_DIR=cache)
            yield Row(f"first ever `{call}`", time.perf_counter() - start, 0.0, "")


def files():
    X, y = problems.correlated(400_000, 20)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.txt")
        np.savetxt(file, np.column_stack([X, y]), ["%.6f"] * 20 + ["%d"], "\t")
        times = best_time(lambda: logreg.datasets.load(file)), best_time(lambda: np.loadtxt(file))
        yield Row(f"datasets.load, {file.stat().st_size / 1e6:.0f} MB", *times, "numpy.loadtxt")
