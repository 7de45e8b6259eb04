"""Default fits: the headline problems, real data, and a sweep over other shapes and interfaces."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
import peers
import polars as pl
import problems
from harness import PATIENCE, Row, accuracy_test, best_time, fastest, shape_of
from problems import HEADLINE, SWEEP, correlated
from real import FITS

import logreg
from logreg.sklearn import LogisticRegression

LARGE_ENTRIES = 4_000_000


def is_large(X, y):
    return X.size * (1 if y.max() == 1 else int(y.max()) + 1) >= LARGE_ENTRIES


def compare(name, generate, l2, named=False):
    X, y = generate()
    is_accurate = accuracy_test(X, y, l2)
    model = logreg.fit(X, y, l2=l2)
    assert model.converged
    assert is_accurate(model.theta), name
    ours = best_time(lambda: logreg.fit(X, y, l2=l2), least=2)
    theirs, peer = fastest(peers.ridge_peers(X, y, l2), is_accurate, min(max(PATIENCE, 12 * ours), 0.5 + 40 * ours))
    return Row(f"{name}, {shape_of(X, y)}" if named else name, ours, theirs, peer, large=is_large(X, y))


def headline():
    for name, case in HEADLINE.items():
        yield compare(name, *case)
    frame, X, y = problems.mixed_table(300_000)
    solve = {"glum": lambda tol: peers.theta_of(peers.glum_model(len(y), 1.0, tol, drop_first=True).fit(frame, y))}
    ours = best_time(lambda: logreg.fit(frame, y, l2=1))
    yield Row("the same one-hot table as a pandas frame", ours, *fastest(solve, accuracy_test(X, y, 1.0)))


def real():
    for name, generate in FITS.items():
        yield compare(name, generate, 1.0, named=True)


def unpenalised():
    for m, n in ((900, 7), (10_000, 15), (500_000, 30)):
        yield compare(f"{m:,} × {n}, raw units, no penalty", partial(problems.raw_units, m, n), 0.0)


def _sweep(large):
    for name, (generate, l2) in SWEEP.items():
        X, y = generate()
        if is_large(X, y) == large:
            yield compare(name, lambda X=X, y=y: (X, y), l2)


small, large = partial(_sweep, False), partial(_sweep, True)


def interfaces():
    """Our own time through each interface, beside that on a C-ordered float64 array."""
    X, y = correlated(1_000_000, 50)
    plain = best_time(lambda: logreg.fit(X, y, l2=1))
    forms = {
        "float32": lambda: X.astype(np.float32),
        "Fortran order": lambda: np.asfortranarray(X),
        "pandas": lambda: pd.DataFrame(X).add_prefix("x"),
        "Polars": lambda: pl.DataFrame({f"x{j}": column.copy() for j, column in enumerate(X.T)}),
    }
    for name, convert in forms.items():
        ours = best_time(partial(logreg.fit, convert(), y, l2=1))
        yield Row(f"1,000,000 × 50 as {name}", ours, plain, "logreg, C order")
    ours = best_time(lambda: LogisticRegression().fit(X, y))
    yield Row("1,000,000 × 50 through the estimator", ours, plain, "logreg.fit")
    for dtype in (np.float64, np.float32):
        values, notes, times = X.astype(dtype, copy=False), [], []
        for count in (len(y) // 10, len(y)):
            times.append(best_time(partial(logreg.fit, values[:count], y[:count], l2=1)))
            tracemalloc.start()
            logreg.fit(values[:count], y[:count], l2=1)
            notes.append(f"{tracemalloc.get_traced_memory()[1] / values[:count].nbytes:.0%}")
            tracemalloc.stop()
        note = f"extra memory {notes[1]} of X; {notes[0]} at a tenth"
        yield Row(f"ten times the rows, {dtype.__name__}", times[1], 10 * times[0], "10 × logreg on a tenth", note)
    separated = X.copy()
    separated[:, 0] = (y == 1) & (np.arange(len(y)) % 1000 == 0)
    with warnings.catch_warnings(action="ignore", category=logreg.SeparationWarning):
        assert logreg.fit(separated, y).status == "separated"
        ours = best_time(lambda: logreg.fit(separated, y))
    yield Row("1,000,000 × 50, quasi-separated", ours, best_time(lambda: logreg.fit(X, y)), "logreg, healthy")
