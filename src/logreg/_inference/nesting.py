"""Testing one model against a larger one. They are nested if the larger's columns can make the smaller's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.rows import Rows
from .._types import Floats, Indices
from .._wording import listed
from .fitted import Fitted
from .hypotheses import Tests, adjusted_statistic, heading_of, restrictions, tests, uses_wald, wald_statistic
from .refits import refit

_BATCH_NUMBERS = 2**20
# The share of a column's squares that rounding may leave unexplained.
_UNEXPLAINED = 1e-12
_OTHER_ROWS = (
    "compare needs two models of the same rows, in the same order, with the same outcome and weights, but {}. With "
    'missing="drop", each model drops the gaps in its own columns: drop them from the frame first.'
)


class _Embedding(NamedTuple):
    """Each of the smaller model's columns as a row of the larger's θ, in standard coordinates."""

    columns: Floats
    offset: Floats
    """The same for the difference between their offsets."""
    unexplained: list[str]


def _paired(large: Rows, small: Rows, pickers: Floats) -> Iterator[tuple[Rows, Floats]]:
    """Slices of the larger model's rows, each with the smaller's columns and then the difference in offsets."""
    length = max(1, _BATCH_NUMBERS // (len(pickers) + 1))
    for own, other in zip(large.slices(length), small.slices(length), strict=True):
        offsets = [np.zeros(len(own.y)) if rows.offset is None else rows.offset for rows in (other, own)]
        yield own, np.vstack([*([other.X.scores(pickers)] if len(pickers) else []), offsets[0] - offsets[1]])


def _cross_products(large: Rows, small: Rows, pickers: Floats) -> Floats:
    if len(large.y) != len(small.y) or not np.array_equal(large.y, small.y):
        raise ValueError(_OTHER_ROWS.format(f"their outcomes{' or groups' * large.grouped} differ"))
    ones = np.ones(len(large.y))
    if not np.allclose(large.weighted(ones), small.weighted(ones), rtol=1e-12, atol=0):
        raise ValueError(_OTHER_ROWS.format("their weights differ"))
    products = [own.X.weighted_sum(own.weighted(columns)) for own, columns in _paired(large, small, pickers)]
    return np.asarray(sum(products))


def _squares(large: Rows, small: Rows, pickers: Floats, makers: Floats) -> Floats:
    """Of what the larger model's columns leave of each of the smaller's, and of each itself."""
    total = np.zeros((2, len(makers)))
    for own, columns in _paired(large, small, pickers):
        total += own.weighted(np.square([columns - own.X.scores(makers), columns])).sum(axis=2)
    return total


def _embedding(small: Fitted, large: Fitted) -> _Embedding:
    own, other = large.likelihood.plain, small.likelihood.plain
    positions: Indices = np.flatnonzero(other.free)
    pickers = other.scaling.raw_theta(np.eye(len(other.free))[positions])
    data, other_data = large.problem.dataset, small.problem.dataset
    products = own.scaling.standard_gradient(data.total_beside(other_data, _cross_products, pickers))
    makers = large.gram[1].solve(products[:, None])[:, 0]
    left, whole = data.total_beside(other_data, _squares, pickers, own.scaling.raw_theta(makers))
    names = [*(small.schema.names[j] for j in positions), "the offset"]
    return _Embedding(makers[:-1], makers[-1], [names[j] for j in np.flatnonzero(left > _UNEXPLAINED * whole)])


def _check_alike(small: Fitted, large: Fitted) -> None:
    a, b = small.problem, large.problem
    if a.family.couples_rows != b.family.couples_rows:
        raise ValueError("only one model is conditional, so their likelihoods and their aic cannot be compared")
    if a.ordinal != b.ordinal:
        raise ValueError("only one model is ordinal: compare their aic, or see its summary's proportional_odds")
    if a.dataset.n_rows != b.dataset.n_rows:
        raise ValueError(_OTHER_ROWS.format(f"they have {a.dataset.n_rows:,} and {b.dataset.n_rows:,} rows"))
    kept = [each.table.place.kept for each in (a, b) if each.table and each.table.place.kept is not None]
    if len(kept) == 2 and a.n_dropped == b.n_dropped and not np.array_equal(kept[0], kept[1]):
        raise ValueError(_OTHER_ROWS.format("they dropped different rows" if a.n_dropped else "their groups differ"))
    if a.classes.tolist() != b.classes.tolist():
        raise ValueError(_OTHER_ROWS.format(f"their classes are {a.classes.tolist()} and {b.classes.tolist()}"))
    if small.likelihood.at_bounds or large.likelihood.at_bounds:
        raise ValueError("compare has no test for a model with a coefficient on its bound: refit without bounds=")
    if type(small.likelihood.estimate) is not type(large.likelihood.estimate):
        raise ValueError("compare needs two models fitted in the same way, but only one has firth=True")
    if small.errors.meat is not None and large.errors.meat is None:
        raise ValueError("only the smaller model's summary has sandwich errors: ask the same of the larger's")


def comparison(small: Fitted, large: Fitted, method: str | None) -> Tests:
    _check_alike(small, large)
    wald, extra = uses_wald(large, method), large.likelihood.n_parameters - small.likelihood.n_parameters
    if extra < 0:
        raise ValueError(
            "the first model has more coefficients, so it is not nested in the second: give the smaller first"
        )
    columns, offset, unexplained = _embedding(small, large)
    if unexplained:
        raise ValueError(
            f"the models are not nested, or not of the same rows: the larger's columns cannot make the smaller's "
            f"{listed(unexplained)}. Models that are not nested can be compared by their aic."
        )
    if not extra:
        raise ValueError("the two models are the same but for their coding, so there is nothing to test")
    directions = restrictions(columns, large.likelihood.plain.free)
    if wald:
        statistic = wald_statistic(large, directions, directions @ offset)
    elif large.likelihood.estimate.adjusted:
        statistic = adjusted_statistic(refit(large, np.empty(0, np.intp)), directions, directions @ offset)
    else:
        statistic = 2 * (small.likelihood.least_loss - large.likelihood.least_loss)
    added = [name for name in large.schema.terms if name not in small.schema.terms]
    return tests(
        large, (listed(added) or "larger model",), statistic, extra, heading_of(large, wald, "test of the larger model")
    )
