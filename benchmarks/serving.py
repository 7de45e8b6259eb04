"""Scoring one record, and learning from a stream."""

import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import problems
from harness import Row, best_time
from sklearn.linear_model import LogisticRegression, SGDClassifier

import logreg
import logreg.sklearn


def _table(m, n_levels):
    """14 columns of numbers, one with gaps, and 6 of text, the last with many levels."""
    random = np.random.default_rng(0)
    numbers = {f"x{j}": random.normal(size=m) for j in range(14)}
    texts = {f"g{j}": random.choice(list("abcde"), m) for j in range(5)}
    frame = pd.DataFrame(numbers | texts | {"id": [f"v{i % n_levels}" for i in range(m)]})
    return frame.assign(x0=frame.x0.mask(frame.x1 > 1), y=1 * (frame.x2 + random.logistic(size=m) > 0))


def records():
    X, y = problems.correlated(1000, 45)
    theirs = best_time(partial(LogisticRegression().fit(X, y).predict_proba, X[:1]))
    beside, settings = (theirs, "scikit-learn, an encoded row"), {"missing": "indicator", "l2": 1}
    for n_levels in (10, 146_000):
        frame = _table(3 * n_levels + 2000, n_levels)
        model, row = logreg.fit(frame, "y", **settings), frame[:1].drop(columns="y")
        record = row.to_dict("records")[0]
        yield Row(f"a dict of 20 fields, {n_levels:,} levels", best_time(partial(model.predict_proba, record)), *beside)
        yield Row("the same as a pandas frame", best_time(partial(model.predict_proba, row)), *beside)
        estimator = logreg.sklearn.LogisticRegression(missing="indicator").fit(frame.drop(columns="y"), frame.y)
        yield Row("that frame through the estimator", best_time(partial(estimator.predict_proba, row)), *beside)
    model = logreg.fit("y ~ . + x1:g0 + np.log(x2**2) + cr(x3, df=4) - x3", _table(2000, 10), **settings)
    yield Row("a dict, with a logarithm and a spline", best_time(partial(model.predict_proba, record)), *beside)
    for width in (2**10, 2**20):
        X, y, _ = problems.clicks(5000, width=width)
        models = logreg.sklearn.LogisticRegression().fit(X, y), SGDClassifier("log_loss").fit(X, y)
        times = (best_time(partial(model.predict_proba, X[:1])) for model in models)
        yield Row(f"a sparse row of {width:,} columns, estimator", *times, "scikit-learn")


def _batch_time(estimator, batches):
    times = []
    for X, y in batches:
        start = time.perf_counter()
        estimator.partial_fit(X, y, classes=[0, 1])
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def streams():
    X, y, _ = problems.clicks(1_000_000)
    later, _, truth = problems.clicks(200_000, seed=1)
    for size, count in ((100, 300), (50_000, 20)):
        batches = [(X[at : at + size], y[at : at + size]) for at in range(0, size * count, size)]
        ours = logreg.sklearn.LogisticRegression()
        times = _batch_time(ours, batches), _batch_time(SGDClassifier("log_loss"), batches)
        with tempfile.TemporaryDirectory() as folder:
            ours.model_.save(file := Path(folder, "model.json"))
            note = f"after {size * count:,} rows: {np.count_nonzero(ours.coef_):,} columns seen, a file of "
            note += f"{file.stat().st_size / 1e6:.0f} MB, mean prediction "
        note += f"{ours.predict_proba(later)[:, 1].mean() / truth.mean() - 1:+.1%} off"
        yield Row(f"partial_fit, {size:,} × 1,048,576 sparse", *times, "SGDClassifier", note=note)
