"""The mean probabilities when every row has one variable set to one value, through every term that it enters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.blocks import Block
from .._data.choice import block_of
from .._data.dataset import Largest
from .._data.rows import Place, Rows
from .._inputs.columns import Coded, Column
from .._inputs.features import encoded_terms
from .._inputs.schema import Schema, flag_of
from .._maths.family import Family
from .._types import Array, Floats
from .fitted import ALIASING_ROUNDING, Fitted
from .variables import Variable, with_its_flag

# How many probabilities to hold at a time.
_BATCH_NUMBERS = 2**18


class Means(NamedTuple):
    """The last axis of each runs over the settings."""

    means: Floats
    deviations: Floats
    """The covariance's root times the gradient of each mean."""
    reasons: Array
    """Why a setting has no estimate, or ""."""


def _as_column(values: Sequence[Any]) -> Column:
    if any(isinstance(value, str | bool) for value in values):
        return Coded(list(values), np.arange(len(values)))
    return np.array(values, np.float64)


def _set_to(variable: Variable, column: Column) -> dict[str, Column]:
    flags = (term.name for term in variable.terms if term.name == flag_of(variable.name))
    return {variable.name: column} | {flag: np.zeros(len(column)) for flag in flags}


def own_columns(rows: Rows, schema: Schema, variable: Variable, column: Column) -> Block:
    """The variable's terms in these rows, were it this column."""
    variables = rows.inputs.variables | _set_to(variable, column)
    return block_of(encoded_terms(variables, len(column), schema, variable.terms, "error", Place()), repeats=0)


def _encoded_values(schema: Schema, variable: Variable, values: Sequence[Any]) -> Floats:
    """For a variable that is alone in its terms: their columns, with a row for each value."""
    if schema.formula is not None:
        variables = _set_to(variable, _as_column(values))
        matrix = encoded_terms(variables, len(values), schema, variable.terms, "error", Place())
        return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
    if variable.name not in schema.levels:
        return np.outer(np.array(values, np.float64), np.eye(len(variable.terms))[0])
    position = {level: at for at, level in enumerate(schema.levels[variable.name])}
    chosen = np.array([position[value] for value in values])
    return np.array(chosen[:, None] == np.flatnonzero(variable.terms[0].kept), np.float64)


def _sums_at_thetas(rows: Rows, family: Family, thetas: Floats) -> tuple[Floats, Floats]:
    """For each of k × S × (n+1) θs: the sum over rows of each p shown, and its gradient in each row of θ."""
    (k, count, width), n_rows, shown = thetas.shape, len(rows.y), family.n_shown
    sums, gradients = np.empty((shown, count)), np.empty((shown, k, count, width))
    batch = max(1, _BATCH_NUMBERS // (k * k * n_rows))
    for part in (slice(first, first + batch) for first in range(0, count, batch)):
        scores = rows.X.scores(thetas[:, part].reshape(-1, width)).reshape(k, -1, n_rows)
        scores[-1] += 0.0 if rows.offset is None else rows.offset
        sums[:, part] = rows.weighted(family.shown(scores.reshape(k, -1)).reshape(shown, -1, n_rows)).sum(axis=2)
        slopes = family.slopes(scores.reshape(k, -1)).reshape(-1, n_rows)
        gradients[:, :, part] = rows.X.weighted_sum(rows.weighted(slopes)).reshape(shown, k, -1, width)
    return sums, gradients


def means_alone(fitted: Fitted, settings: Sequence[tuple[Variable, Sequence[Any]]]) -> Means:
    """In one pass for all. Giving every row the same columns is the same as moving their score into the intercept."""
    problem, theta = fitted.problem, fitted.theta
    settings = [(with_its_flag(fitted.schema, variable), values) for variable, values in settings]
    pairs = [(each.positions, row) for each, values in settings for row in _encoded_values(fitted.schema, each, values)]
    thetas = np.repeat(theta[:, None], len(pairs), axis=1)
    for index, (own, row) in enumerate(pairs):
        thetas[:, index, own] = 0.0
        thetas[:, index, 0] += theta[:, own] @ row
    size = len(theta) * thetas.size
    sums, gradients = problem.dataset.total(_sums_at_thetas, problem.family, thetas, size=size, width=4 * len(theta))
    for index, (own, row) in enumerate(pairs):
        gradients[:, :, index, own] = gradients[:, :, index, :1] * row
    ranges = {variable.positions.tobytes(): _aliased_range(fitted, variable.positions) for variable, _ in settings}
    reasons = []
    for own, row in pairs:
        distance = np.abs(ranges[own.tobytes()] - fitted.aliasing_in_use[0, own] @ row).max()
        reasons.append(_reason(fitted, own, row, distance))
    deviations = fitted.deviations(gradients.swapaxes(1, 2))
    return Means(sums / problem.weight, deviations / problem.weight, np.array(reasons, object))


def _extremes(rows: Rows, theta: Floats) -> tuple[Largest, Largest]:
    scores = rows.X.scores(theta)[0, rows.counted(np.ones(len(rows.y), bool))]
    return Largest(-scores.min(initial=np.inf)), Largest(scores.max(initial=-np.inf))


def _aliased_range(fitted: Fitted, own: Array) -> Floats:
    """The least and the most that some columns add to a relation among all of them, over the rows."""
    part = np.zeros(fitted.aliasing_in_use.shape)
    part[:, own] = fitted.aliasing_in_use[:, own]
    return np.multiply(fitted.problem.dataset.total(_extremes, part), [-1, 1]) if part.any() else np.zeros(2)


def _reason(fitted: Fitted, own: Array, row: Floats, distance: float) -> str:
    """Why a setting has no estimate, given the mean of its columns and how far it breaks a relation among them."""
    if distance > ALIASING_ROUNDING:
        return "redundant" if fitted.redundant[own] @ (row != 0) else "not estimable"
    # A separated reference level shows in the intercept.
    if not (fitted.separated[own] & ((row != 0) | fitted.separated[0])).any():
        return ""
    # The log-odds are known at the mean of the rows that are in doubt. What matters is the way from there.
    first = fitted.theta.size - fitted.reasons.size  # of the user's entries of θ
    scaling, in_doubt = fitted.likelihood.plain.scaling, fitted.likelihood.point.collected[1][first, first:]
    mean = in_doubt[own] / in_doubt[0] / scaling.inverse[own] + scaling.centre[own]
    known = np.isfinite(mean).all() and not fitted.is_endless(fitted.endless_root[..., own] @ (row - mean)).any()
    return "" if known else "separated"


def _sums_at_values(
    rows: Rows, family: Family, schema: Schema, variable: Variable, values: Column, theta: Floats, aliasing: Floats
) -> tuple[Any, ...]:
    """For each value: Σp, its gradient, the sums of the variable's columns, and how far rows leave what was seen."""
    k, own, counted = len(theta), variable.positions, rows.counted(np.ones(len(rows.y)))
    rest = np.vstack([theta, aliasing])
    part = np.column_stack([np.zeros(k + 1), rest[:, own]])
    rest[:, own] = 0.0
    others, results = rows.X.scores(rest), []
    others[k - 1] += 0.0 if rows.offset is None else rows.offset
    for index in range(len(values)):
        X = own_columns(rows, schema, variable, values[np.full(len(rows.y), index)])
        scores = others + X.scores(part)
        p = family.shown(scores[:k])
        slopes = rows.weighted(family.slopes(scores[:k])).reshape(len(p) * k, -1)
        gradient, own_sums = (
            rows.X.weighted_sum(slopes),
            X.weighted_sum(np.vstack([slopes, rows.weighted(counted)]))[:, 1:],
        )
        gradient[:, own] = own_sums[:-1]
        unseen = Largest(np.abs(scores[k] * counted).max())
        results.append((rows.weighted(p).sum(axis=1), gradient.reshape(len(p), k, -1), own_sums[-1], unseen))
    return tuple(results)


def means_at(fitted: Fitted, variable: Variable, values: Sequence[Any]) -> Means:
    if variable.alone:
        return means_alone(fitted, [(variable, values)])
    variable = with_its_flag(fitted.schema, variable)
    problem, theta, own = fitted.problem, fitted.theta, variable.positions
    arguments = problem.family, fitted.schema, variable, _as_column(values), theta, fitted.aliasing_in_use
    size = len(values) * len(theta) * theta.size
    sums, gradients, totals, unseen = zip(
        *problem.dataset.total(_sums_at_values, *arguments, size=size, width=2 * len(theta)), strict=True
    )
    reasons = [_reason(fitted, own, total / problem.weight, far) for total, far in zip(totals, unseen, strict=True)]
    deviations = fitted.deviations(np.stack(gradients, axis=1))
    return Means(np.transpose(sums) / problem.weight, deviations / problem.weight, np.array(reasons, object))
