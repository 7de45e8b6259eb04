"""The contract of a Family: derivatives against finite differences, and the rest against its probabilities.

A new family is a line in `FAMILIES`. The conditional one has no loss for a single row: test_conditional.py checks it.
"""

import inspect
import pkgutil
from importlib import import_module
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import binary_data, with_ones

from logreg import _maths
from logreg._maths import textbook
from logreg._maths.binary import BINARY
from logreg._maths.conditional import Conditional
from logreg._maths.families import family_for
from logreg._maths.family import Family
from logreg._maths.ordinal import Ordinal

SOFTMAXES = {"binary": family_for(2), "3 classes": family_for(3), "5 classes": family_for(5)}
# With coefficients for the gaps too, so that every entry of θ moves.
FAMILIES = SOFTMAXES | {f"{count} ordered": Ordinal(count - 1, count, parallel=False) for count in (2, 3, 5)}
of_a_softmax = pytest.mark.parametrize("case", SOFTMAXES, indirect=True)
M, N = 40, 2


class Case(NamedTuple):
    family: Family
    A: np.ndarray
    """X with its column of ones."""
    theta: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    changes: np.ndarray
    """A stack of changes of the scores."""

    @property
    def scores(self):
        return self.theta @ self.A.T

    @property
    def fitted(self):
        return self.family.terms(self.scores, self.y)[2]

    def losses(self, scores):
        return self.family.terms(scores, self.y)[0]

    def residuals(self, scores):
        return self.family.terms(scores, self.y)[1]

    def gradient(self, theta):
        return self.residuals(theta @ self.A.T) * self.weight @ self.A

    def gram(self, weights):
        return self.A.T * (self.weight * weights) @ self.A

    def sums(self, values):
        return values * self.weight @ self.A

    def scaled(self, size):
        """With every class still possible."""
        return (
            size * self.scores
            if size
            else self.family.null_scores(np.ones(self.family.n_classes))[:, None] + 0 * self.scores
        )

    def each_score(self):
        """For each score, the change that raises it by 1 in every row."""
        return np.eye(self.family.n_scores)[:, :, None]


@pytest.fixture(params=FAMILIES)
def case(request):
    family, rng = FAMILIES[request.param], np.random.default_rng(0)
    A, theta = with_ones(rng.normal(size=(M, N))), rng.normal(size=(family.n_scores, N + 1))
    if isinstance(family, Ordinal):  # the gaps must be positive
        theta[:-1] = np.abs(theta[:-1]) * [1, 0.05, 0.05] + [0.5, 0, 0]
    y = np.arange(M) % family.n_classes
    return Case(family, A, theta, y, rng.lognormal(size=M), rng.normal(size=(4, family.n_scores, M)))


def derivative(function, point, direction, step=1e-5):
    return (function(point + step * direction) - function(point - step * direction)) / (2 * step)


def assert_close(actual, expected, tolerance=1e-8):
    assert np.shape(actual) == np.shape(expected)
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def test_every_family_is_under_contract():
    modules = [import_module(f"{_maths.__name__}.{module.name}") for module in pkgutil.iter_modules(_maths.__path__)]
    found = {kind for module in modules for _, kind in inspect.getmembers(module, inspect.isclass)}
    concrete = {kind for kind in found if issubclass(kind, Family) and not inspect.isabstract(kind)}
    assert concrete == {*map(type, FAMILIES.values()), Conditional}


@pytest.mark.parametrize("size", [0, 1, 1e4])
def test_probabilities_are_a_distribution_at_any_scores(case, size):
    p = case.family.probabilities(case.scaled(size))
    assert p.shape == (case.family.n_classes, M)
    assert p.min() >= 0
    assert_close(p.sum(axis=0), np.ones(M), 1e-15)


@pytest.mark.parametrize("size", [0, 1, 30])
def test_the_loss_is_minus_the_log_of_the_own_probability(case, size):
    own = case.family.probabilities(case.scaled(size))[case.y, np.arange(M)]
    assert_close(case.losses(case.scaled(size)), -np.log(own)[None], 1e-13)


def test_terms_are_finite_where_exp_would_overflow(case):
    assert all(np.isfinite(term).all() for term in case.family.terms(1e4 * case.scores, case.y))


@of_a_softmax
def test_a_confident_row_keeps_the_digits_of_its_loss_and_residuals(case):
    """Here 1 − p rounds to 0, yet these rows decide whether the classes are separated."""
    family, scores = case.family, 60 * case.scores
    p = family.probabilities(scores)
    y = p.argmax(axis=0)
    rivals = np.where(np.arange(len(p))[:, None] == y, 0, p).sum(axis=0)
    confident = rivals < 1e-17
    losses, residuals, _ = family.terms(scores, y)
    assert confident.sum() > 5
    assert_allclose(losses[0, confident], rivals[confident], rtol=1e-12)
    assert_allclose(np.abs(residuals).max(axis=0)[confident], rivals[confident], rtol=1e-12)


@pytest.mark.parametrize("size", [0, 1], ids=["at zero", "elsewhere"])
def test_residuals_are_the_derivative_of_the_loss(case, size):
    scores = case.scaled(size)
    assert_close(case.residuals(scores), [derivative(case.losses, scores, unit)[0] for unit in case.each_score()])


def test_variances_are_the_diagonal_of_each_rows_hessian(case):
    expected = [derivative(case.residuals, case.scores, unit)[c] for c, unit in enumerate(case.each_score())]
    assert_close(case.family.variances(case.fitted), expected)


def test_hessian_times_is_the_change_in_the_residuals(case):
    expected = [derivative(case.residuals, case.scores, change) for change in case.changes]
    assert_close(case.family.hessian_times(case.fitted, case.changes), expected)
    assert_close(case.family.hessian_times(case.fitted, case.changes[0]), expected[0])


def test_the_hessian_is_the_derivative_of_the_gradient(case):
    units = np.eye(case.theta.size).reshape(-1, *case.theta.shape)
    expected = [derivative(case.gradient, case.theta, unit).ravel() for unit in units]
    assert_close(case.family.hessian(case, case.fitted), expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_intercept_hessian_is_the_derivative_of_the_summed_residuals(case, weighted):
    each = case.weight if weighted else np.ones(M)
    expected = [derivative(case.residuals, case.scores, unit) @ each for unit in case.each_score()]
    assert_close(case.family.intercept_hessian(case.fitted, case.weight if weighted else None), expected)


@of_a_softmax
@pytest.mark.parametrize("size", [1, 30])
def test_relative_changes_bound_those_of_every_probability(case, size):
    family, scores = case.family, case.scaled(size)
    bounds = family.relative_changes(family.terms(scores, case.y)[2], case.changes)
    assert bounds.shape == case.changes.shape
    for bound, change in zip(bounds.max(axis=1), case.changes, strict=True):
        actual = np.abs(derivative(lambda z: np.log(family.probabilities(z)), scores, change)).max(axis=0)
        assert (actual <= bound + 1e-7).all()
        assert (bound <= 2 * actual + 1e-7).all(), "too loose to prove anything"


@of_a_softmax
def test_relative_changes_disregard_probabilities_of_zero(case):
    fitted = case.family.terms(1e8 * case.scores, case.y)[2]
    assert not case.family.relative_changes(fitted, case.changes).any()


@of_a_softmax
def test_margins_are_the_log_odds_against_each_rival(case):
    logs = np.log(case.family.probabilities(case.scores))
    leads, margins = logs[case.y, np.arange(M)] - logs, case.family.margins(case.scores, case.y)
    assert margins.shape == case.scores.shape
    for row, own in enumerate(case.y):
        assert_close(np.sort(margins[margins[:, row] != 0, row]), np.sort(np.delete(leads[:, row], own)), 1e-12)


def test_margins_of_a_stack_are_those_of_each(case):
    expected = [case.family.margins(change, case.y) for change in case.changes]
    assert_array_equal(case.family.margins(case.changes, case.y), expected)


def test_null_scores_give_each_class_its_share(case):
    totals = np.bincount(case.y, case.weight)
    scores = case.family.null_scores(totals)
    assert scores.shape == (case.family.n_scores,)
    assert_close(case.family.probabilities(scores[:, None])[:, 0], totals / totals.sum(), 1e-14)


@pytest.mark.parametrize("method", ["centred", "against_first"])
def test_rewriting_theta_keeps_the_probabilities(case, method):
    family, rewrite = case.family, getattr(case.family, method)
    assert_close(family.probabilities(rewrite(case.theta) @ case.A.T), family.probabilities(case.scores), 1e-14)
    assert_close(rewrite(np.array([case.theta, 2 * case.theta])), [rewrite(case.theta), rewrite(2 * case.theta)])


def test_centred_is_the_shortest_theta_with_those_probabilities(case):
    hessian = case.family.hessian(case, case.fitted)
    shortest = np.linalg.pinv(hessian, 1e-10) @ hessian @ case.theta.ravel()
    assert_close(case.family.centred(case.theta).ravel(), shortest)


@of_a_softmax
def test_against_first_gives_the_log_odds_against_the_first_class(case):
    logs, theta = np.log(case.family.probabilities(case.scores)), case.family.against_first(case.theta)
    assert_close(theta[-case.family.rank :] @ case.A.T, logs[1:] - logs[0], 1e-12)


@pytest.mark.parametrize("ridge", [False, True])
@of_a_softmax
def test_the_subspace_has_each_direction_that_matters_once(case, ridge):
    family, size = case.family, case.family.rank * (N + 1)
    hessian, masses = family.hessian(case, case.fitted), family.intercept_hessian(case.fitted, None).diagonal()
    subspace = family.subspace(np.ones(case.theta.shape, bool), (np.arange(N + 1) > 0) & ridge, masses)
    restricted = subspace.restrict(hessian)
    assert np.linalg.matrix_rank(hessian, 1e-9) == np.linalg.matrix_rank(restricted, 1e-9) == len(restricted) == size


def test_no_method_changes_its_arguments(case):
    family, scores, fitted = case.family, case.scores, case.fitted
    arrays = scores, fitted, case.y, case.changes, case.weight, case.theta
    before = [array.copy() for array in arrays]
    family.terms(scores, case.y)
    family.variances(fitted)
    family.hessian_times(fitted, case.changes)
    family.hessian(case, fitted)
    family.intercept_hessian(fitted, case.weight)
    family.relative_changes(fitted, case.changes)
    family.probabilities(scores)
    family.margins(scores, case.y)
    family.centred(case.theta)
    family.against_first(case.theta)
    for array, copy in zip(arrays, before, strict=True):
        assert_array_equal(array, copy)


@pytest.mark.parametrize("size", [0, 1, 50])
def test_the_binary_family_is_the_textbooks(size):
    X, y = binary_data()
    theta = size * np.array([0.3, -1.0, 0.5, 2.0])
    z = textbook.log_odds(theta, X)
    losses, residuals, variances = BINARY.terms(z[None], y)
    assert_allclose(BINARY.probabilities(z[None]), [textbook.sigmoid(-z), textbook.sigmoid(z)], rtol=1e-14)
    assert_allclose(losses.mean(), textbook.cost(theta, X, y, 0.0), rtol=1e-14)
    assert_allclose(residuals[0] @ with_ones(X) / len(y), textbook.gradient(theta, X, y, 0.0), rtol=1e-12)
    assert_allclose(variances[0], textbook.sigmoid(z) * textbook.sigmoid(-z), rtol=1e-14)


def test_a_proportion_is_a_mixture_of_both_classes_and_has_no_margin():
    z, share = np.linspace(-40, 40, 21)[None], np.linspace(0.05, 0.95, 21)
    events, others = (np.array(BINARY.terms(z, np.full(21, label))) for label in (1, 0))
    assert_close(BINARY.terms(z, share), share * events + (1 - share) * others, 1e-14)
    assert not BINARY.margins(z, share).any()


def test_log_odds_are_of_each_class_against_the_rest(case):
    family, scores = case.family, case.scores
    log_odds, slopes = family.log_odds(scores)
    p = family.probabilities(scores)[-len(log_odds) :]
    assert_close(log_odds, np.log(p / (1 - p)))
    for c, direction in enumerate(case.each_score()):
        assert_close(slopes[:, c], derivative(lambda at: family.log_odds(at)[0], scores, direction))


def test_slopes_and_bends_are_the_derivatives_of_the_probabilities(case):
    family, scores, change = case.family, case.scores, case.changes[0]
    expected = [derivative(family.shown, scores, unit) for unit in case.each_score()]
    assert_close(family.slopes(scores), np.stack(expected, axis=1))
    assert_close(family.bends(scores, change), derivative(family.slopes, scores, change))


@pytest.mark.parametrize("case", sorted(FAMILIES.keys() - SOFTMAXES.keys()), indirect=True)
def test_proportional_odds_have_their_part_of_the_wider_hessian(case):
    family = family_for(case.family.n_classes, ordinal=True)
    movable = np.flatnonzero(family.movable(np.ones(N + 1, bool)))
    own, wider = (each.hessian(case, case.fitted)[np.ix_(movable, movable)] for each in (family, case.family))
    assert_close(own, wider, 1e-13)
