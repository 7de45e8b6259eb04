"""What the work of a fit costs, in nanoseconds on one core. `benchmarks/prices.py` measures these.

They only choose between methods, by their ratios. They are constants, so that a rerun chooses alike.
"""

from typing import NamedTuple


class Prices(NamedTuple):
    entry: float
    """In a pass, for each stored entry of X, with one score a row."""
    score: float
    """In a pass, for each score: its exp and log."""
    gram_entry: float
    """In a Gram matrix, for each entry of a row."""
    gram_pair: float
    """In a Gram matrix, for each pair of a row's entries."""
    rough_pair: float
    """The same in single precision, where the storage has that."""


DENSE = Prices(entry=0.5, score=20, gram_entry=0.8, gram_pair=0.022, rough_pair=0.011)
COMPILED_DENSE = Prices(entry=0.5, score=7, gram_entry=0.8, gram_pair=0.022, rough_pair=0.011)
ROUNDED = COMPILED_DENSE._replace(entry=0.1)
SPARSE = Prices(entry=1.5, score=20, gram_entry=10, gram_pair=4, rough_pair=4)
COMPILED_SPARSE = Prices(entry=1.5, score=7, gram_entry=10, gram_pair=0.7, rough_pair=0.7)
# A well-filled sparse block makes its Gram matrix as a dense one does, zeros included.
FILLED_SPARSE = Prices(entry=1.5, score=7, gram_entry=5, gram_pair=0.05, rough_pair=0.05)

# Each score after the first adds this share of a pass's work on X.
FURTHER_SCORE = 0.25
# A step's Python, and its work on each coefficient.
STEP, COEFFICIENT = 50_000, 30
# The coordinate descent of a lasso's step, for each coefficient.
PROXIMAL = 1000
# The Python of one Gram matrix, and the fetching of a row that was picked for it.
GRAM_CALL, PICKED_ROW = 9_000, 10
# For p coefficients: Cholesky's factorisation for each of p³, the copies around it for each of p², and a symmetric
# eigendecomposition for each of p³ and p².
FACTOR_CUBE, FACTOR_SQUARE, EIGEN_CUBE, EIGEN_SQUARE = 1 / 60, 12, 0.3, 200
# Scheduling, and perhaps reading, make a pass over Dask's partitions this many times as dear.
PARTITIONED = 1.5
