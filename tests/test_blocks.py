"""The contract of a Block: whatever the storage, each method gives what plain NumPy gives on the same matrix.

A new block is a line in `KINDS`.
"""

import inspect
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import expit, with_ones
from scipy import sparse, special

from logreg._data import blocks, compiled
from logreg._data.blocks import Block, Dense, Sparse, Standardised
from logreg._data.compiled import CompiledDense, CompiledSparse
from logreg._data.rounded import Rounded
from logreg._data.threads import Workers
from logreg._maths.binary import BINARY, Binary
from logreg._maths.multinomial import Multinomial
from logreg._scaling import Scaling

# More rows than the longest tile of a compiled pass, and neither size a multiple of a vector's width.
M, N = 1103, 7


def inside_a_larger_array(X, order):
    larger = np.full((len(X) + 3, X.shape[1] + 2), np.nan, order=order)
    larger[2:-1, 1:-1] = X
    return larger[2:-1, 1:-1]


def unsorted(X):
    backwards = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((backwards.data, X.shape[1] - 1 - backwards.indices, backwards.indptr), shape=X.shape)


KINDS = {
    "dense C": lambda X: Dense(X.copy()),
    "dense F": lambda X: Dense(np.asfortranarray(X)),
    "dense F view": lambda X: Dense(inside_a_larger_array(X, "F")),
    "dense float32": lambda X: Dense(X.astype(np.float32)),
    "standardised": lambda X: Standardised(with_ones(X).T.copy()),
    "sparse": lambda X: Sparse(sparse.csr_array(X)),
    "sparse unsorted": lambda X: Sparse(unsorted(X)),
    "compiled C": lambda X: CompiledDense(X.copy()),
    "compiled F": lambda X: CompiledDense(np.asfortranarray(X)),
    "compiled C view": lambda X: CompiledDense(inside_a_larger_array(X, "C")),
    "compiled F view": lambda X: CompiledDense(inside_a_larger_array(X, "F")),
    "compiled backwards": lambda X: CompiledDense(X[::-1].copy()[::-1]),
    "compiled C float32": lambda X: CompiledDense(X.astype(np.float32)),
    "compiled F float32": lambda X: CompiledDense(np.asfortranarray(X, np.float32)),
    "compiled sparse": lambda X: CompiledSparse(sparse.csr_array(X)),
    "compiled sparse unsorted": lambda X: CompiledSparse(unsorted(X)),
}


class LeastSquares(Binary):
    """These two inherit from families that have compiled loops, and must not be taken for them."""

    def terms(self, scores, y):
        return (scores - y) ** 2 / 2, scores - y, np.ones_like(scores)


class ManyLeastSquares(Multinomial):
    def terms(self, scores, y):
        gaps = scores - np.eye(len(scores))[y].T
        return np.square(gaps).sum(axis=0, keepdims=True) / 2, gaps, np.ones_like(scores)


def logistic_terms(z, y):
    return y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z), expit(z) - y, expit(z) * expit(-z)


def softmax_terms(z, y):
    p = special.softmax(z, axis=0)
    return -np.log(p[y, np.arange(len(y))])[None], p - np.eye(len(z))[y].T, p


def classes(count):
    return lambda rng: rng.integers(count, size=M).astype(np.uint8)


# Each family, its labels, and its terms in plain NumPy.
FAMILIES = {
    "binary": (BINARY, classes(2), logistic_terms),
    "proportions": (BINARY, lambda rng: rng.integers(5, size=M) / 4, logistic_terms),
    "multinomial": (Multinomial(3, 3), classes(3), softmax_terms),
    "toy with one score": (LeastSquares(), classes(2), LeastSquares().terms),
    "toy with three scores": (ManyLeastSquares(3, 3), classes(3), ManyLeastSquares(3, 3).terms),
}


class Case(NamedTuple):
    block: Block
    X: np.ndarray
    scaling: Scaling

    @property
    def Z(self):
        return (with_ones(self.X) - self.scaling.centre) * self.scaling.inverse


def matrix():
    """With an empty column and a full one. Single precision holds every value exactly."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(M, N)) * (rng.random((M, N)) < 0.4)
    X[:, 2], X[:, 4] = 0, rng.normal(5, 1, M)
    return X.astype(np.float32).astype(np.float64)


def assert_close(actual, expected):
    """Tight enough to fail if any sum is made in single precision."""
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, rtol=1e-11, atol=1e-11)


def assert_holds(block, X):
    assert block.shape == X.shape
    assert_array_equal(block.head(len(X)), X)
    theta = np.linspace(-1, 2, X.shape[1] + 1)[None]
    assert_close(block.scores(theta), theta @ with_ones(X).T)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def weights(rng):
    return rng.lognormal(size=M) * (rng.random(M) < 0.9)


@pytest.fixture(params=KINDS)
def case(request):
    X = matrix()
    block, scaling = KINDS[request.param](X), Scaling.of_columns(X.mean(axis=0), X.var(axis=0))
    if isinstance(block, Standardised):  # it has had its scaling already
        scaling = Scaling.of_columns(np.zeros(N), np.ones(N))
    yield Case(block, X, scaling)
    assert_array_equal(block.head(M), X, "a method changed X")


def test_every_block_is_under_contract():
    found = {kind for module in (blocks, compiled) for _, kind in inspect.getmembers(module, inspect.isclass)}
    concrete = {kind for kind in found if issubclass(kind, Block) and not inspect.isabstract(kind)}
    assert concrete == {type(make(matrix())) for make in KINDS.values()}


def test_entries_count_what_is_stored(case):
    assert case.block.entries == (np.count_nonzero(case.X) if case.block.sparse else M * N)


@pytest.mark.parametrize("count", [3, M + 1])
def test_head_is_the_first_rows_in_double_precision(case, count):
    assert_array_equal(case.block.head(count), case.X[:count], strict=True)


def test_parts_hold_the_rows_and_columns_asked_for(case):
    block, X, _ = case
    rows, columns = np.array([M - 1, 3, 3, 0, 70]), np.array([0, 2, 4, 6])
    for part, expected in (
        (block.slice(5, 90), X[5:90]),
        (block.slice(M - 1, M), X[-1:]),
        (block.take(rows), X[rows]),
        (block.select(columns), X[:, columns]),
        (block.slice(5, 90).select(columns).slice(2, 9), X[7:14, columns]),
    ):
        assert type(part) is type(block)
        assert_holds(part, expected)


def test_making_a_block_ready_keeps_its_values(case):
    assert_holds(case.block.without_duplicates(), case.X)
    for family, *_ in FAMILIES.values():
        assert_holds(case.block.for_products(family), case.X)


@pytest.mark.parametrize("k", [1, 3])
def test_products_count_a_column_of_ones(case, rng, k):
    theta, weights = rng.normal(size=(k, N + 1)), rng.normal(size=(k, M))
    assert_close(case.block.scores(theta), theta @ with_ones(case.X).T)
    assert_close(case.block.weighted_sum(weights), weights @ with_ones(case.X))


@pytest.mark.parametrize("extras", [False, True], ids=["plain", "weights and offset"])
@pytest.mark.parametrize("name", FAMILIES)
def test_loss_and_gradient_are_those_of_the_family_given(case, rng, weights, name, extras):
    family, labels, terms = FAMILIES[name]
    theta, y, A = rng.normal(size=(family.n_scores, N + 1)), labels(rng), with_ones(case.X)
    offset = rng.normal(size=M) if extras and family.takes_offset else None
    losses, residuals, fitted = terms(theta @ A.T + (0 if offset is None else offset), y)
    each = weights if extras else np.ones(M)
    arguments = family, theta, y, weights if extras else None, offset
    for wanted in (False, True):
        result = case.block.loss_and_gradient(*arguments, wanted)
        assert_close(result[0], losses[0] @ each)
        assert_close(result[1], residuals * each @ A)
    assert_close(result[2], fitted)
    assert_close(case.block.loss(*arguments), losses[0] @ each)


@pytest.mark.parametrize("weighted", [False, True])
def test_moments_count_the_entries_that_are_not_stored(case, rng, weights, weighted):
    centre, each = rng.normal(size=N), weights if weighted else np.ones(M)
    expected = [each @ (case.X - centre), each @ (case.X - centre) ** 2]
    assert_close(case.block.moments(weights if weighted else None, centre), expected)


def test_stored_weight_is_that_of_the_rows_with_an_entry(case, weights):
    stored = (case.X != 0) | (not case.block.sparse)
    assert_close(case.block.stored_weight(None), stored.sum(axis=0))
    assert_close(case.block.stored_weight(weights), weights @ stored)


def test_only_sparse_blocks_have_uneven_moments(case, rng):
    weights, centre = rng.random((3, M)), rng.normal(size=N)
    moments = case.block.moments_if_uneven(weights, centre)
    if case.block.sparse:
        assert_close(moments, np.stack([weights @ (case.X - centre), weights @ (case.X - centre) ** 2], axis=1))
    else:
        assert moments is None


def test_gram_of_all_rows_is_exact(case, weights):
    assert_close(case.block.gram(weights, case.scaling), case.Z.T * weights @ case.Z)


def test_gram_of_uncentred_columns_is_exact(case, weights):
    case = case._replace(scaling=Scaling(np.zeros(N + 1), case.scaling.inverse))
    assert_close(case.block.gram(weights, case.scaling), case.Z.T * weights @ case.Z)


def test_gram_of_some_rows_has_single_precision_at_least(case, weights):
    rows = np.arange(2, M, 3)
    expected = case.Z[rows].T * weights[rows] @ case.Z[rows]
    assert_allclose(case.block.gram(weights[rows], case.scaling, rows), expected, rtol=0, atol=1e-5 * expected.max())


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "standardised"])
def test_a_column_far_from_zero_keeps_its_digits(kind, weights):
    X = matrix()
    X[:, 4] = 2**23 + (X[:, 4] > 5)
    block, centre = KINDS[kind](X), X.mean(axis=0)
    case = Case(block, X, Scaling.of_columns(centre, X.var(axis=0)))
    assert_close(block.gram(weights, case.scaling), case.Z.T * weights @ case.Z)
    assert_close(block.moments(weights, centre), [weights @ (X - centre), weights @ (X - centre) ** 2])


def test_norms_are_exact_or_if_sparse_a_close_bound(case):
    excess = case.block.norms(case.scaling) - np.square(case.Z).sum(axis=1)
    allowed = np.square(case.scaling.centre * case.scaling.inverse).sum() * case.block.sparse
    assert excess.shape == (M,)
    assert -1e-11 <= excess.min() <= excess.max() <= allowed + 1e-11


@pytest.mark.parametrize("share", [0.2, 1.0])
def test_drawn_rows_stand_for_all_rows(case, weights, share):
    mass = weights + 0.01
    mass[17] = 500
    rows, counts = case.block.drawn(mass, case.block.norms(case.scaling), share)
    if share == 1 or not case.block.compiled:
        assert_array_equal(rows, np.arange(M))
        assert_array_equal(counts, np.ones(M))
    else:
        assert 0.5 * share * M < len(rows) <= share * M + 1
        assert (np.diff(rows) > 0).all()
        assert counts[rows == 17].tolist() == [1]
        assert counts @ mass[rows] == pytest.approx(mass.sum(), rel=0.05)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.startswith("dense")])
def test_a_standardised_copy_holds_the_scaled_columns(kind):
    X = matrix()
    case = Case(KINDS[kind](X), X, Scaling.of_columns(X.mean(axis=0), X.var(axis=0)))
    assert_holds(case.block.standardised(case.scaling), case.Z[:, 1:])


@pytest.mark.parametrize("kind", [Sparse, CompiledSparse])
def test_duplicate_entries_are_summed_in_a_copy(kind):
    values = sparse.csr_array(([1.0, 2.0, 4.0, 8.0], [2, 0, 2, 1], [0, 3, 3, 4]), shape=(3, 3))
    assert_holds(kind(values).without_duplicates(), np.array([[2.0, 0, 5], [0, 0, 0], [0, 8, 0]]))
    assert values.data.tolist() == [1, 2, 4, 8]


@pytest.mark.parametrize("index", [-1, N])
@pytest.mark.parametrize("kind", [Sparse, CompiledSparse])
def test_an_index_out_of_range_is_refused(kind, index):
    values = sparse.csr_array(matrix())
    values.indices[values.indptr[9]] = index
    message = f"row 9 has the column index {index}"
    with pytest.raises(ValueError, match=message):
        kind(values).without_duplicates()
    with pytest.raises(ValueError, match=message):
        kind(values).for_products(Multinomial(3, 3))


@pytest.mark.parametrize("kind", [Sparse, CompiledSparse])
def test_a_family_without_a_compiled_loop_has_its_indices_checked(kind):
    """Its gradient comes from SciPy, which writes wherever an index points."""
    values = sparse.csr_array(matrix())
    values.indices[values.indptr[9]] = N
    with pytest.raises(ValueError, match="damaged"):
        kind(values).for_products(LeastSquares())


@pytest.mark.parametrize("kind", [Sparse, CompiledSparse])
@pytest.mark.parametrize("picked", [None, np.arange(0, 9000, 2)], ids=["all rows", "some rows"])
def test_a_well_filled_sparse_block_has_the_same_gram_matrix(kind, picked):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 60)) * (rng.random((9000, 60)) < 0.7)
    scaling, rows = Scaling.of_columns(X.mean(axis=0), X.var(axis=0)), X if picked is None else X[picked]
    Z, weights = np.c_[np.ones(len(rows)), (rows - X.mean(axis=0)) / X.std(axis=0)], rng.random(len(rows))
    assert_allclose(kind(sparse.csr_array(X)).gram(weights, scaling, picked), (Z.T * weights) @ Z, atol=1e-8)


@pytest.mark.parametrize("kind", ["standardised", "compiled C", "compiled F", "compiled C view", "compiled C float32"])
@pytest.mark.parametrize("n", [0, 1, 3, 8, 15, 16, 17, 33, 34, 63, 127, 128, 131])
def test_a_gram_matrix_of_any_width(kind, n):
    rng = np.random.default_rng(n)
    X, weights = rng.normal(size=(3001, n)).astype(np.float32).astype(np.float64), rng.random(3001)
    block, scaling, Z = KINDS[kind](X), Scaling.of_columns(np.zeros(n), np.ones(n)), with_ones(X)
    assert_allclose(block.gram(weights, scaling), Z.T * weights @ Z, rtol=0, atol=1e-10)
    for rows in (np.arange(3001), np.arange(5, 3001, 7), np.arange(0)):
        expected = Z[rows].T * weights[rows] @ Z[rows]
        assert_allclose(block.gram(weights[rows], scaling, rows), expected, rtol=0, atol=1e-2)


@pytest.mark.parametrize("order", "CF")
def test_a_rounded_copy_is_within_half_a_step_and_keeps_the_centre(order):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(1e6, 3, (M, 3)), rng.random(M) < 0.01, np.full(M, 7.0), -rng.exponential(size=M)]
    scaling = Scaling.of_columns(X[5], X.var(axis=0))
    copy, own = Rounded.of(inside_a_larger_array(X, order), scaling, Workers())
    Z, rounded = (X - X[5]) * scaling.inverse[1:], (copy.values - own.centre[1:]) * own.inverse[1:]
    assert copy.values.itemsize == 1
    assert (np.abs(rounded - Z) <= np.ptp(Z, axis=0) / 500).all()
    assert not rounded[Z == 0].any()
    assert_allclose(copy.gram(np.ones(M), own), with_ones(rounded).T @ with_ones(rounded), atol=1e-8)
    spikes = np.eye(M, 5)
    assert Rounded.of(spikes, Scaling.of_columns(np.zeros(5), spikes.var(axis=0)), Workers()) is None
