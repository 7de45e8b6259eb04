"""Default fits: the problems with targets of their own, and a sweep over other shapes and interfaces."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
import peers
import polars as pl
import problems
from harness import PATIENCE, Row, accuracy_test, best_time, fastest
from problems import correlated, raw_units, text

import logreg
from logreg.sklearn import LogisticRegression

# name: (generator, l2, target)
TARGETS = {
    "1,000,000 × 50, correlated": (partial(correlated, 1_000_000, 50), 1.0, 8),
    "500,000 × 30, raw units": (partial(raw_units, 500_000, 30), 1.0, 8),
    "50,000 × 500, correlated": (partial(correlated, 50_000, 500), 1.0, 4),
    "900 × 7, raw units": (partial(raw_units, 900, 7), 1.0, 2),
    "sparse text 200,000 × 100,000": (partial(text, 200_000, 100_000), 1.0, 4),
    "one-hot and raw 300,000 × 150, CSR": (lambda: problems.mixed_table(300_000)[1:], 1.0, 3),
    "100,000 × 80, 10 classes": (partial(correlated, 100_000, 80, classes=10, spread=1.5), 1.0, 4),
}
SWEEP = {
    "100 × 2": (partial(correlated, 100, 2), 1.0),
    "3,000 × 12": (partial(correlated, 3_000, 12, 0.3), 1.0),
    "10,000 × 20, uncorrelated": (partial(correlated, 10_000, 20, 0.0), 1.0),
    "2,000 × 200": (partial(correlated, 2_000, 200, 0.5), 1.0),
    "40,000 × 8, no penalty": (partial(correlated, 40_000, 8, 0.3), 0.0),
    "5,000,000 × 2": (partial(correlated, 5_000_000, 2, 0.3), 1.0),
    "3,000,000 × 12, no penalty": (partial(raw_units, 3_000_000, 12), 0.0),
    "400,000 × 100, uncorrelated": (partial(correlated, 400_000, 100, 0.0), 1.0),
    "200,000 × 200, l2 = 0.001": (partial(correlated, 200_000, 200, 0.95), 1e-3),
    "20,000 × 2,000": (partial(correlated, 20_000, 2_000, 0.5), 1.0),
    "10,000 × 5,000": (partial(correlated, 10_000, 5_000, 0.5), 1.0),
    "300 × 5,000": (partial(correlated, 300, 5_000, 0.5), 1.0),
    "1,000,000 × 30, 0.1% events": (partial(correlated, 1_000_000, 30, spread=1.0, base=-7.4), 1.0),
    "300,000 × 40, nearly separable": (partial(correlated, 300_000, 40, 0.5, spread=60.0), 0.01),
    "600,000 × 40, sorted by label": (partial(problems.sorted_by_label, 600_000, 40), 1.0),
    "500,000 × 25, heavy tails": (partial(problems.heavy_tails, 500_000, 25), 1.0),
    "700,000 × 40, rare 0/1 columns": (partial(problems.rare_columns, 700_000, 40), 0.0),
    "1,000 × 10, 3 classes": (partial(correlated, 1_000, 10, classes=3), 1.0),
    "5,000 × 60, 10 classes": (partial(correlated, 5_000, 60, 0.5, classes=10), 1.0),
    "300,000 × 20, 4 classes, no penalty": (partial(raw_units, 300_000, 20, classes=4, spread=1.0), 0.0),
    "50,000 × 40, 100 classes": (partial(correlated, 50_000, 40, 0.5, classes=100, spread=1.5), 1.0),
    "sparse 50,000 × 5,000, l2 = 0.01": (partial(text, 50_000, 5_000, 30), 0.01),
    "sparse 20,000 × 20,000, 5 classes": (partial(text, 20_000, 20_000, 40, classes=5), 1.0),
} | {
    name: (partial(problems.public, name), 1.0)
    for name in ("a9a", "bank.csv", "SMSSpamCollection", "UCI_Credit_Card.csv", "spambase.data")
    if problems.PUBLIC.is_dir()
}
LARGE_ENTRIES = 4_000_000


def compare(name, generate, l2, target=1.5):
    X, y = generate()
    is_accurate = accuracy_test(X, y, l2)
    model = logreg.fit(X, y, l2=l2)
    assert model.converged
    assert is_accurate(model.theta), name
    ours = best_time(lambda: logreg.fit(X, y, l2=l2))
    large = X.size * len(np.atleast_2d(model.theta)) >= LARGE_ENTRIES
    ones = np.ones(X.shape[1])
    note = f"{ours / best_time(lambda: X @ ones, 0.2):.0f} × `X @ w`" if large else ""
    theirs, peer = fastest(peers.ridge_peers(X, y, l2), is_accurate, min(PATIENCE, 0.5 + 40 * ours))
    return Row(name, ours, theirs, peer, target if theirs > 1e-3 or target > 1.5 else None, note, large)


def targets():
    for name, case in TARGETS.items():
        yield compare(name, *case)
    frame, X, y = problems.mixed_table(300_000)
    solve = {"glum": lambda tol: peers.theta_of(peers.glum_model(len(y), 1.0, tol, drop_first=True).fit(frame, y))}
    ours = best_time(lambda: logreg.fit(frame, y, l2=1))
    yield Row("the same one-hot table as a pandas frame", ours, *fastest(solve, accuracy_test(X, y, 1.0)), 3)


def sweep():
    for name, case in SWEEP.items():
        yield compare(name, *case)


def interfaces():
    """Our own time through each interface, beside that on a C-ordered float64 array."""
    X, y = correlated(1_000_000, 50)
    plain = best_time(lambda: logreg.fit(X, y, l2=1))
    forms = {
        "float32": (lambda: X.astype(np.float32), 1 / 1.5),
        "Fortran order": (lambda: np.asfortranarray(X), 1 / 1.5),
        "pandas": (lambda: pd.DataFrame(X).add_prefix("x"), None),
        "Polars": (lambda: pl.DataFrame({f"x{j}": column.copy() for j, column in enumerate(X.T)}), None),
    }
    for name, (convert, target) in forms.items():
        ours = best_time(partial(logreg.fit, convert(), y, l2=1))
        yield Row(f"1,000,000 × 50 as {name}", ours, plain, "logreg, C order", target)
    ours = best_time(lambda: LogisticRegression().fit(X, y))
    yield Row("1,000,000 × 50 through the adapter", ours, plain, "logreg.fit", 1 / 1.2)
    for dtype in (np.float64, np.float32):
        values, notes, times = X.astype(dtype, copy=False), [], []
        for count in (len(y) // 10, len(y)):
            times.append(best_time(partial(logreg.fit, values[:count], y[:count], l2=1)))
            tracemalloc.start()
            logreg.fit(values[:count], y[:count], l2=1)
            notes.append(f"{tracemalloc.get_traced_memory()[1] / values[:count].nbytes:.0%}")
            tracemalloc.stop()
        note = f"extra memory {notes[1]} of X; {notes[0]} at a tenth"
        yield Row(
            f"ten times the rows, {dtype.__name__}", times[1], 10 * times[0], "10 × logreg on a tenth", None, note
        )
    separated = X.copy()
    separated[:, 0] = (y == 1) & (np.arange(len(y)) % 1000 == 0)
    with warnings.catch_warnings(action="ignore", category=logreg.SeparationWarning):
        assert logreg.fit(separated, y).status == "separated"
        ours = best_time(lambda: logreg.fit(separated, y))
    yield Row("1,000,000 × 50, quasi-separated", ours, best_time(lambda: logreg.fit(X, y)), "logreg, healthy", 0.1)
