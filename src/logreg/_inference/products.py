"""Finding columns that were made by hand as the square or product of others, however they were centred or scaled.

Testing every triple of columns would take n³ passes. Instead take pseudo-random weights r that are orthogonal to every
column. A product a·b lies among the columns just if Σ r·a·b = 0, which one Gram matrix shows for all pairs at once.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._data.rows import Rows
from .._diagnose.factor import Factor
from .._objective import Objective
from .._problem import Problem
from .._scaling import Scaling
from .._types import Array, Floats, Indices, Mask
from .._wording import listed

# Beside a sum's usual size: small enough to look into, and 0 but for rounding.
_SUSPECT, _ZERO = 3e-3, 1e-10
# Shares of a product's squares: what its factors must leave, and of that, what a column that was rounded may leave.
_CURVED, _UNEXPLAINED = 1e-6, 1e-7
_PAIRS_AT_ONCE = 16
# Enough to make nearly every weight positive.
_LIFT = 4


class HandMade(NamedTuple):
    variables: set[str]
    """Those that are a square or product of others, or its factors, without a formula's knowing it."""
    note: str
    binary: Mask
    """Which positions in θ hold only 0 and 1."""


def _noise(rows: Rows, probes: Floats) -> Floats:
    """For each probe, a number for each row that depends on the row's values alone."""
    return np.sin(rows.X.scores(probes))


def _first_sums(rows: Rows, probes: Floats) -> tuple[Floats, Array]:
    """The noise times each column; and which columns hold anything but 0 and 1 in a row that has weight."""
    X = rows.X.values
    if rows.X.sparse:
        others = type(X)(((X.data != 0) & (X.data != 1), X.indices, X.indptr), shape=X.shape)
    else:
        others = (X != 0) & (X != 1)
    found = (
        others.any(axis=0)
        if rows.weight is None and not rows.X.sparse
        else rows.counted(np.ones(len(rows.y), bool)) @ others
    )
    return rows.X.weighted_sum(rows.weighted(_noise(rows, probes))), found


def _noisy_grams(rows: Rows, probes: Floats, explained: Floats, scaling: Scaling) -> Floats:
    """Weighted by `_LIFT` plus what the columns leave of each noise."""

    def gram(weights: Floats) -> Floats:  # which takes no negative weights
        return rows.X.gram(rows.weighted(np.maximum(weights, 0.0)), scaling)

    lifted = _LIFT + _noise(rows, probes) - rows.X.scores(explained)
    return np.array([gram(weights) - gram(-weights) if weights.min() < 0 else gram(weights) for weights in lifted])


def _factors(problem: Problem, usable: Mask) -> tuple[Any, list[str]]:
    """What a product may be made from, as sparse rows of θ, with the term of each: every column of a term of one
    factor, and the sum of each set of levels, which stands for its reference.
    """
    schema, members, terms = problem.schema, list[Indices](), list[str]()
    for term in schema.terms.values():
        own = np.flatnonzero(usable[term.span]) + term.span.start if len(term.factors) == 1 else np.empty(0, np.intp)
        groups = [*own[:, None], own] if len(own) > 1 and term.name in schema.levels else list(own[:, None])
        members += groups
        terms += [term.name] * len(groups)
    positions, starts = np.concatenate([np.empty(0, np.intp), *members]), np.cumsum([0, *map(len, members)])
    return sparse.csr_array((np.ones(len(positions)), positions, starts), (len(members), len(usable))), terms


def _candidates(grams: Floats, gram: Floats, factors: Any, scaling: Scaling, mean_weight: float) -> Indices:
    """Pairs of factors whose product seems to lie among the columns."""
    spreads, shifts = factors * (1 / scaling.inverse), factors @ scaling.centre
    *orthogonal, positive = (spreads @ (spreads @ each).T for each in (*(grams - _LIFT * gram), grams[-1]))
    sizes = np.sqrt((spreads * (spreads @ gram)).sum(axis=1))
    suspect = np.abs(orthogonal).max(axis=0) <= _SUSPECT * np.outer(sizes, sizes) * np.sqrt(mean_weight / gram[0, 0])
    # Leave out the many pairs for which a·b, (1 − a)·b and the like are 0 in every row, as for two levels.
    sums, total = spreads @ grams[-1, 0], grams[-1, 0, 0]
    for a, b in product((shifts, shifts - 1), repeat=2):
        scales = (np.sqrt(np.abs(positive.diagonal()) + total * each**2) for each in (a, b))
        suspect &= np.abs(positive + np.outer(a, sums + total * b) + np.outer(sums, b)) > _ZERO * np.outer(*scales)
    return np.argwhere(np.triu(suspect))


def _product_sums(rows: Rows, pickers: Any, pairs: Indices) -> Floats:
    """For each pair: its product times each column, and then times itself."""
    sums = []
    for first in range(0, len(pairs), _PAIRS_AT_ONCE):
        part = pairs[first : first + _PAIRS_AT_ONCE]
        products = rows.X.scores(pickers[part.T.ravel()].toarray()).reshape(2, len(part), -1).prod(axis=0)
        weighted = rows.weighted(products)
        sums.append(np.column_stack([rows.X.weighted_sum(weighted), (weighted * products).sum(axis=1)]))
    return np.vstack(sums)


def _columns_like(cross: Floats, square: float, pair: Floats, gram: Floats) -> Mask:
    """Those that are the product, once a constant and its two factors are taken out of both."""
    basis = np.vstack([np.eye(1, len(gram)), pair / np.linalg.norm(pair, axis=1, keepdims=True)])
    inverse, columns, own = np.linalg.pinv(basis @ gram @ basis.T, 1e-12), basis @ gram, basis @ cross
    curved, left = square - own @ inverse @ own, gram.diagonal() - (columns * (inverse @ columns)).sum(axis=0)
    alike = np.square(cross - own @ inverse @ columns) >= (1 - _UNEXPLAINED) * curved * left
    return np.asarray(alike & (curved > _CURVED * square) & (left > _ZERO**1.5 * gram.diagonal()))


def hand_made(problem: Problem, objective: Objective, gram: Floats, factor: Factor, usable: Mask) -> HandMade:
    """`gram` and its `factor` are of the objective's standardised columns."""
    schema, scaling, data = problem.schema, objective.scaling, problem.dataset
    probes = scaling.raw_theta(np.random.default_rng(0).normal(0, 10, (2, len(usable))))
    noise_sums, not_binary = data.total(_first_sums, probes, size=3 * len(usable), width=2)
    (factors, terms), found = _factors(problem, usable), list[tuple[str, str, str]]()
    single = {span.start: name for name, span in schema.spans.items() if usable[span].tolist() == [True]}
    if single and usable.sum() > 1:
        explained = scaling.raw_theta(factor.solve(scaling.standard_gradient(noise_sums)[:, None])[:, 0])
        arguments = (objective.applied.raw_theta(scaling.standard_theta(each)) for each in (probes, explained))
        grams = objective.dataset.total(_noisy_grams, *arguments, objective.applied, size=2 * gram.size, width=2)
        pairs = _candidates(grams, gram, factors, scaling, objective.mean_weight)
        known = {frozenset(factors) for factors in schema.factors_of.values() if len(factors) == 2}
        pairs = pairs[[{terms[a], terms[b]} not in known for a, b in pairs.tolist()]]
        centred = sparse.csr_array(
            factors - sparse.csr_array((factors @ scaling.centre)[:, None]) @ sparse.eye_array(1, len(usable))
        )
        for (a, b), sums in zip(pairs, data.total(_product_sums, centred, pairs) if len(pairs) else (), strict=True):
            pair, sources = (
                factors[[a, b]].toarray() / scaling.inverse,
                {*schema.variables_of(terms[a]), *schema.variables_of(terms[b])},
            )
            alike = np.flatnonzero(_columns_like(scaling.standard_gradient(sums[:-1]), sums[-1], pair, gram)).tolist()
            made = (single[at] for at in alike if at in single)
            found += [(name, terms[a], terms[b]) for name in made if sources.isdisjoint(schema.variables_of(name))]
    note = (
        f"square or product: {listed(dict.fromkeys(f'{c} is made from {a} * {b}' for c, a, b in found))}. None of "
        "these columns can change while the others stay fixed, so none has an effect of its own. Let a formula make "
        'them, as in fit("y ~ x + I(x**2) + a * b", frame).'
    )
    variables = {variable for triple in found for name in triple for variable in schema.variables_of(name)}
    return HandMade(variables, note, np.append(False, ~not_binary))
