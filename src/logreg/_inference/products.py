"""Finding columns that were made by hand as the square or product of others.

Testing every triple of columns would take n³ passes. Instead each column and each pair's product is summed over the
rows with two pseudo-random weights. Proportional columns give the same ratio of sums, and only those are compared.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._data.rows import Rows
from .._objective import Objective
from .._problem import Problem
from .._types import Array, Floats, Indices, Mask
from .._wording import listed

# Of the angle of the two sums. It allows for a product that was stored in single precision.
_SAME_ANGLE = 1e-5
# The squares left unexplained, as a share of those about the mean, and of those about 0 for rounding.
_UNEXPLAINED, _ROUNDING = 1e-10, 1e-14
_TRIPLES_AT_ONCE = 16


def _fingerprints(rows: Rows, probes: Floats) -> Floats:
    """Xᵀ·diag(r)·X, ones included, for two weights r that depend on the row's values alone."""
    X, sums = rows.X.values, np.empty((2, probes.shape[1], probes.shape[1]))
    for total, weights in zip(sums, rows.counted(np.sin(rows.X.scores(probes))), strict=True):
        total[0] = total[:, 0] = rows.X.weighted_sum(weights[None])[0]
        total[1:, 1:] = (X.T @ (sparse.diags_array(weights) @ X)).toarray() if rows.X.sparse else X.T * weights @ X
    return sums


def _factors(variables: Indices, usable: Mask, binary: Mask, means: Floats) -> tuple[Any, Indices]:
    """What a column may be made from, as sparse rows of θ, and the variable of each.

    They are each column; each variable's reference level, or 1 − x for a 0/1 column; and each other column centred.
    """
    positions = np.flatnonzero(usable)
    own = sparse.eye_array(len(usable), format="csr")[positions]
    sources, source_of = np.unique(variables[positions], return_inverse=True)
    sums = sparse.csr_array((np.ones(len(positions)), (source_of, positions)), (len(sources), len(usable)))
    shifts = np.zeros(len(sources))
    shifts[source_of] = np.where(binary, 1.0, means)[positions]
    shifted = sums - sparse.csr_array(shifts[:, None]) @ sparse.eye_array(1, len(usable))
    return sparse.vstack([own, shifted], format="csr"), np.append(variables[positions], sources)


def _candidates(sums: Floats, factors: Any, targets: Indices) -> Iterator[tuple[int, Indices, Indices]]:
    """For each factor, later factors and the targets that their products may be proportional to."""
    angles = np.arctan(sums[0, 0, targets] / sums[1, 0, targets])
    targets, angles = targets[np.argsort(angles)], np.sort(angles)
    for a in range(factors.shape[0]):
        entries = slice(*factors.indptr[a : a + 2])
        products = (factors @ (factors.data[entries] @ sums[:, factors.indices[entries]]).T)[a:]
        angle = np.arctan(products[:, 0] / products[:, 1])
        low, high = np.searchsorted(angles, angle - _SAME_ANGLE), np.searchsorted(angles, angle + _SAME_ANGLE)
        for step in range((high - low).max()):
            matched = np.flatnonzero(high - low > step)
            yield a, a + matched, targets[low[matched] + step]


def _comparisons(rows: Rows, factors: Any, triples: Indices) -> Floats:
    """For each triple's target c and product u: the count, Σc, Σc², Σc·u and Σu²."""
    sums = []
    for first in range(0, len(triples), _TRIPLES_AT_ONCE):
        part = triples[first : first + _TRIPLES_AT_ONCE]
        a, b, c = rows.counted(rows.X.scores(factors[part.T.ravel()].toarray())).reshape(3, len(part), -1)
        terms = rows.counted(np.ones(c.shape)), c, c * c, c * a * b, np.square(a * b)
        sums.append([term.sum(axis=1) for term in terms])
    return np.hstack(sums)


def _find_products(
    problem: Problem, objective: Objective, variables: Indices, usable: Mask, binary: Mask, means: Floats
) -> list[tuple[int, int, int]]:
    """The terms of each column that is a multiple of a product, and of its two factors.

    The arrays have an entry for each position in θ. `variables` numbers the terms, as levels share one.
    """
    targets = np.flatnonzero(usable & (np.bincount(variables)[variables] == 1))
    if not len(targets) or usable.sum() < 2:
        return []
    probes = objective.scaling.raw_theta(np.random.default_rng(0).normal(0, 10, (2, len(usable))))
    sums = problem.dataset.total(_fingerprints, probes, size=2 * len(usable) ** 2, width=2)
    factors, sources = _factors(variables, usable, binary, means)
    own_factor, found = np.cumsum(usable) - 1, []
    for a, others, matched in _candidates(sums, factors, targets):
        apart = (variables[matched] != sources[a]) & (variables[matched] != sources[others])  # x·x = x if x is 0/1
        found += [(a, b, own_factor[c]) for b, c in zip(others[apart], matched[apart], strict=True)]
    if not found:
        return []
    triples = np.array(found)
    count, total, square, cross, product = problem.dataset.total(_comparisons, factors, triples, width=_TRIPLES_AT_ONCE)
    equal = square - cross * (cross / product) <= _UNEXPLAINED * (square - total**2 / count) + _ROUNDING * square
    return sorted({(c, min(a, b), max(a, b)) for a, b, c in sources[triples[equal]].tolist()})


def _column_sums(rows: Rows) -> tuple[Floats, Array]:
    """Over the rows that have weight: their number and each column's sum; and its values other than 0 and 1."""
    X, counted = rows.X.values, rows.counted(np.ones(len(rows.y)))
    if rows.X.sparse:
        others = type(X)(((X.data != 0) & (X.data != 1), X.indices, X.indptr), shape=X.shape)
    else:
        others = (X != 0) & (X != 1)
    return rows.X.weighted_sum(counted[None])[0], (
        counted > 0
    ) @ others if rows.X.sparse or rows.weight is not None else others.any(axis=0)


class HandMade(NamedTuple):
    variables: set[str]
    """Those that are a square or product of others, or its factors, without a formula's knowing it."""
    note: str
    binary: Mask
    """Which positions in θ hold only 0 and 1."""


def hand_made(problem: Problem, objective: Objective, usable: Mask) -> HandMade:
    schema = problem.schema
    sums, not_binary = problem.dataset.total(_column_sums, size=2 * problem.shape[1])
    binary, terms = np.append(False, ~not_binary), ["", *schema.terms]
    numbers = np.repeat(np.arange(len(terms)), [1, *schema.widths])
    found = [
        [terms[at] for at in each]
        for each in _find_products(problem, objective, numbers, usable, binary, sums / sums[0])
    ]
    sources = {name: set(schema.variables_of(name)) for triple in found for name in triple}
    found = [[c, a, b] for c, a, b in found if sources[c].isdisjoint(sources[a] | sources[b])]
    made = listed(dict.fromkeys(f"{c} is made from {a} * {b}" for c, a, b in found))
    note = (
        f"square or product: {made}. None of these columns can change while the others stay fixed, so none has an "
        'effect of its own. Let a formula make them, as in fit("y ~ x + I(x**2) + a * b", frame).'
    )
    return HandMade({variable for triple in found for name in triple for variable in sources[name]}, note, binary)
