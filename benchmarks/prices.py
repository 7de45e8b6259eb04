"""Measure the constants of logreg/_data/prices.py on one core: python benchmarks/prices.py. It needs Linux.

Each cost is timed at a few shapes, and split into its parts by the formula that `_newton/ladder.py` uses.
Only the ratios between prices matter, so a machine that is slower throughout calls for no change.
"""

import os
from functools import partial

import dask.array as da
import numpy as np
from harness import best_time
from scipy import optimize, sparse
from threadpoolctl import threadpool_limits

import logreg
from logreg._data import prices
from logreg._data.blocks import Dense, Sparse
from logreg._data.compiled import CompiledDense, CompiledSparse
from logreg._data.rounded import Rounded
from logreg._diagnose.factor import factorise
from logreg._maths.families import family_for
from logreg._maths.subspace import Subspace
from logreg._scaling import Scaling

RANDOM = np.random.default_rng(0)
# Each block's rows and entries a row, at the sizes for which it is chosen.
BLOCKS = {
    "DENSE": (Dense, [(8_000, 3), (4_000, 20), (1_500, 100), (600, 300)]),
    "COMPILED_DENSE": (CompiledDense, [(400_000, 3), (200_000, 20), (40_000, 100), (10_000, 400)]),
    "ROUNDED": (Rounded, [(400_000, 3), (200_000, 20), (40_000, 100), (10_000, 400)]),
    "SPARSE": (Sparse, [(8_000, 2), (4_000, 10), (1_500, 40)]),
    "COMPILED_SPARSE": (CompiledSparse, [(400_000, 2), (100_000, 10), (30_000, 40)]),
    "FILLED_SPARSE": (CompiledSparse, [(40_000, 50), (20_000, 100), (8_000, 200), (4_000, 400)]),
}
# Of a sparse block, unless its rows have so many entries that it is half filled.
SPARSE_WIDTH, FILLED_ENTRIES = 200, 50


def nanoseconds(function, *arguments, **options):
    return 1e9 * best_time(partial(function, *arguments, **options), 0.1)


def split(amounts, times):
    """The price of each kind of work, given how much of each every timing held, by least relative error."""
    return optimize.nnls(np.array(amounts) / np.array(times)[:, None], np.ones(len(times)))[0]


def random_block(kind, m, entries):
    if not kind.sparse:
        return kind(RANDOM.normal(size=(m, entries)).astype(kind.native_types[0]))
    width = SPARSE_WIDTH if entries < FILLED_ENTRIES else 2 * entries
    gap = width // entries
    columns = (gap * np.arange(entries) + RANDOM.integers(gap, size=(m, entries))).astype(np.int32)
    starts = entries * np.arange(m + 1, dtype=np.int32)
    return kind(sparse.csr_array((RANDOM.normal(size=columns.size), columns.ravel(), starts), (m, width)))


def pass_time(block, n_classes=2):
    """For each row."""
    family, (m, n) = family_for(n_classes), block.shape
    theta, y = RANDOM.normal(size=(family.n_scores, n + 1)) / n, RANDOM.integers(n_classes, size=m, dtype=np.uint8)
    return nanoseconds(block.loss_and_gradient, family, theta, y, None, None, True) / m


def gram_time(block, rows=None):
    """For each row that is read."""
    m, n = block.shape
    scaling, weights = Scaling.of_columns(np.zeros(n), np.ones(n)), np.ones(m if rows is None else len(rows))
    return nanoseconds(block.gram, weights, scaling, rows) / len(weights)


def block_prices(kind, shapes):
    blocks, widths = [random_block(kind, *shape) for shape in shapes], [entries + 1 for _, entries in shapes]
    in_pass = split([(width, 1) for width in widths], list(map(pass_time, blocks)))
    amounts = [(width, width**2) for width in widths]
    rough = split(amounts, [gram_time(block, np.arange(block.shape[0])) for block in blocks])
    return prices.Prices(*in_pass, *split(amounts, list(map(gram_time, blocks))), rough[1])


def further_score(k=10):
    narrow, wide = (random_block(CompiledDense, 20_000, n) for n in (20, 200))
    ratio = (pass_time(wide, k) - pass_time(narrow, k)) / (pass_time(wide) - pass_time(narrow))
    return (ratio - 1) / (k - 1)


def picked_row():
    block = random_block(CompiledDense, 1_000_000, 12)
    scattered = np.flatnonzero(RANDOM.random(block.shape[0]) < 0.05)
    return gram_time(block, scattered) - gram_time(block, np.arange(len(scattered)))


def one_entry_a_column(n, m=40):
    return sparse.csr_array((RANDOM.normal(size=n) * np.sqrt(m / n), (np.arange(n) % m, np.arange(n))))


def step_time(X, l1=0.0):
    """A step of a long fit whose rows are too few to cost anything."""
    from_afar = partial(logreg.fit, X, np.arange(X.shape[0]) % 2, l2=1e-3, l1=l1, start=3.0, threads=1)
    from_optimum = partial(from_afar, start=from_afar())
    return (nanoseconds(from_afar) - nanoseconds(from_optimum)) / (from_afar().n_iter - from_optimum().n_iter)


def cube_and_square(decompose, sizes):
    matrices = [np.cov(RANDOM.normal(size=(size, 2 * size))) for size in sizes]
    return split([(size**3, size**2) for size in sizes], [nanoseconds(decompose, matrix) for matrix in matrices])


def factor(matrix):
    return factorise(matrix, Subspace(np.ones((1, len(matrix)), bool)))


def kronecker_eigenvectors(matrix):
    """A whitening and an eigendecomposition, as in the Kronecker estimate."""
    whiten = np.linalg.inv(np.linalg.cholesky(matrix))
    return whiten.T @ np.linalg.eigh(whiten @ (matrix + np.eye(len(matrix))) @ whiten.T)[1]


def partitioned():
    X, y = RANDOM.normal(size=(400_000, 30)), RANDOM.integers(2, size=400_000)

    def twenty_passes(X):
        runs = [logreg.BatchGD(0.01, max_iter=steps, tol=0) for steps in (1, 21)]
        short, long = (nanoseconds(logreg.fit, X, y, optimizer=run, threads=1) for run in runs)
        return long - short

    return twenty_passes(da.from_array(X, chunks=(100_000, -1))) / twenty_passes(X)


def measurements():
    """Each constant's name, and its stored and measured values."""
    for name, (kind, shapes) in BLOCKS.items():
        names = [f"{name}.{field}" for field in prices.Prices._fields]
        yield from zip(names, getattr(prices, name), block_prices(kind, shapes), strict=True)
    tiny, step = random_block(Dense, 1, 3), step_time(RANDOM.normal(size=(40, 3)))
    wide = RANDOM.normal(size=(40, 100))
    measured = {
        "FURTHER_SCORE": further_score(),
        "STEP": step,
        "COEFFICIENT": (step_time(one_entry_a_column(50_000)) - step) / 50_000,
        "PROXIMAL": (step_time(wide, l1=0.1) - step_time(wide)) / 100,
        "GRAM_CALL": gram_time(tiny),
        "PICKED_ROW": picked_row(),
        "PARTITIONED": partitioned(),
    }
    measured["FACTOR_CUBE"], measured["FACTOR_SQUARE"] = cube_and_square(factor, [200, 600, 1800])
    measured["EIGEN_CUBE"], measured["EIGEN_SQUARE"] = cube_and_square(kronecker_eigenvectors, [100, 300, 900])
    for name in vars(prices):
        if name.isupper() and name not in BLOCKS:
            yield name, getattr(prices, name), measured[name]


def main():
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| Constant | Stored | Measured | Ratio |\n|---|--:|--:|--:|")
    with threadpool_limits(1):
        for name, stored, measured in measurements():
            print(f"| {name} | {stored:.3g} | {measured:.3g} | {measured / stored:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
