"""Deciding whether the optimum is at infinity, once Newton's decrement has vanished but its step has not.

A margin is a row's own score less a rival class's. The data are separated if some direction raises a margin and
lowers none. By now every margin that can be raised is large, so the direction must leave the others as they are.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import null_space

from .._data.dataset import Largest
from .._data.rows import Rows
from .._maths.bounds import Bounds
from .._maths.family import Family
from .._objective import Objective
from .._scaling import Scaling
from .._task import Separation
from .._types import Floats, Indices, Mask
from .collinearity import equalising_weights, robust_scaling
from .eliminated import flat_directions, suits_elimination
from .factor import factorise
from .forms import Form, RowCurvature
from .pairs import as_pairs, count_pairs

# A margin beyond this is *escaping*: its probability is within 0.1% of certain.
_LARGE_MARGIN = 7.0
# Beside the largest: an entry of a direction that is taken for 0, a fall of a margin that is, and rounding.
_NEGLIGIBLE, _LEVEL, _ROUNDING = 1e-7, 1e-9, 1e-12
# The linear programme needs the escaping margins in one place, which they are brought to up to this many numbers.
_MOST_NUMBERS = 10**8


class UndecidedError(ArithmeticError):
    """The linear programme failed, so the classes may be separated or not."""


def _escaping(rows: Rows, family: Family, theta: Floats) -> Mask:
    return rows.counted(family.margins(rows.scores(theta), rows.y) > _LARGE_MARGIN)


def _overlap_curvature(family: Family, theta: Floats, robust: Scaling, rows: Rows) -> RowCurvature:
    """Of rows that are in full doubt but for their escaping margins. It is 0 just where no other margin moves."""
    fitted = family.in_doubt(_escaping(rows, family, theta), rows.y)
    return RowCurvature(family, fitted, equalising_weights(rows, robust))


def _rises(rows: Rows, family: Family, robust: Scaling, directions: Floats) -> Floats:
    """How fast each direction raises each margin, for rows of equal length."""
    scores = rows.X.scores(directions.reshape(-1, directions.shape[-1])).reshape(*directions.shape[:-1], -1)
    return family.margins(scores, rows.y) * np.sqrt(equalising_weights(rows, robust))


def _margin_range(
    rows: Rows, family: Family, theta: Floats, robust: Scaling, direction: Floats
) -> tuple[Largest, Largest, int]:
    """The fastest fall and rise of the escaping margins, and their number."""
    escaping = _escaping(rows, family, theta)
    rises = _rises(rows, family, robust, direction) * escaping
    return Largest(-rises.min()), Largest(rises.max()), int(np.count_nonzero(escaping))


def _escaping_rises(rows: Rows, family: Family, theta: Floats, robust: Scaling, directions: Floats) -> list[Floats]:
    escaping = _escaping(rows, family, theta)
    chosen = np.flatnonzero(escaping.any(axis=0))
    return [_rises(rows.take(chosen), family, robust, directions)[:, escaping[:, chosen]].T] if len(chosen) else []


def _level_directions(objective: Objective, raw: Floats, robust: Scaling) -> tuple[Floats, Indices]:
    """Directions that span those which move only escaping margins; and the coordinates in which each is 1."""
    family, applied, k = objective.family, objective.applied, objective.shape[0]
    form = Form(objective.dataset, applied, k, partial(_overlap_curvature, family, raw, robust))
    if suits_elimination(objective) and (found := flat_directions(form, objective.movable[0])):
        return found
    matrix = form.matrix()
    masses = matrix.diagonal()[:: objective.shape[1]]
    subspace = family.subspace(objective.movable, objective.no_ridge, np.eye(k)[0])  # the first class stays at 0
    offsets = applied.offsets(masses) + np.sqrt(masses.max()) * _ROUNDING * applied.inverse / robust.inverse
    factor = factorise(subspace.restrict(matrix), subspace, lambda: form, offsets=offsets)
    spanning = factor.null_space()
    # Each entry's size is that of the scores that it gives the overlapping rows, or a typical row if it gives none.
    sizes = np.abs(spanning) * np.maximum(
        np.sqrt(np.abs(matrix.diagonal()) / (masses.max() or 1)).reshape(k, -1),
        _NEGLIGIBLE * applied.inverse / robust.inverse,
    )
    spanning[sizes < _NEGLIGIBLE * sizes.max(axis=(1, 2), keepdims=True, initial=0.0)] = 0.0
    return spanning, subspace.positions[factor.lost]


def _linear_programme(margins: Floats) -> tuple[Floats, Floats]:
    """The combination of directions that raises the most margins, and the combinations that move no other."""
    from scipy import optimize, sparse

    scales = np.abs(margins).max(axis=0, initial=1e-300)
    lengths = np.abs(margins / scales).max(axis=1, keepdims=True)
    moving = lengths[:, 0] > _LEVEL
    margins = np.unique((margins[moving] / scales / lengths[moving]).round(12), axis=0)
    count, size = margins.shape
    solve: Any = optimize.linprog
    result = solve(
        np.append(np.zeros(size), -np.ones(count)),
        sparse.hstack([sparse.csr_array(-margins), sparse.eye_array(count)]),
        np.zeros(count),
        bounds=[(None, None)] * size + [(0, 1)] * count,
    )
    if not result.success:  # it is always feasible and bounded, so a failure says nothing about the data
        raise UndecidedError
    raised = result.x[size:] > 0.5
    if not raised.any():
        return np.zeros(size), np.empty((0, size))
    fixed = np.linalg.qr(margins[~raised], mode="r")
    return result.x[:size] / scales, (null_space(fixed, _LEVEL).T if len(fixed) else np.eye(size)) / scales


def find_separation(objective: Objective, theta: Floats, bounds: Bounds | None = None) -> Separation | None:
    """An entry cannot run off towards a bound, so any that tries is held, and the rest are searched again."""
    if objective.family.couples_rows:
        if count_pairs(objective) * (objective.dataset.entries // objective.dataset.n_rows + 1) > _MOST_NUMBERS:
            raise UndecidedError
        objective = as_pairs(objective)
    found = _separation(objective, theta)
    while found and bounds:
        blocked = np.isfinite(np.where(found.direction > 0, bounds.upper, bounds.lower)) & (found.direction != 0)
        if not blocked.any():
            break
        objective = replace(objective, held=blocked | ~objective.movable)
        found = _separation(objective, theta)
    return found


def _separation(objective: Objective, theta: Floats) -> Separation | None:
    data, family, applied, k = objective.dataset, objective.family, objective.applied, len(theta)
    raw, robust = applied.raw_theta(theta), robust_scaling(objective)
    spanning, pivots = _level_directions(objective, raw, robust)
    if not len(spanning):
        return None
    # Usually θ itself, kept to those directions, is proof enough.
    direction = np.tensordot(family.against_first(theta).ravel()[pivots], spanning, 1)
    fall, rise, count = data.total(_margin_range, family, raw, robust, applied.raw_theta(direction), width=k)
    if not (rise > _NEGLIGIBLE and fall <= _LEVEL * rise):
        if count * len(spanning) > _MOST_NUMBERS:
            raise UndecidedError
        rises = data.total(_escaping_rises, family, raw, robust, applied.raw_theta(spanning), width=k * len(spanning))
        shares, open_shares = _linear_programme(np.vstack(rises)) if rises else (direction, np.empty(0))
        if not len(open_shares):
            return None
        direction, spanning = np.tensordot(shares, spanning, 1), np.tensordot(open_shares, spanning, 1)
    return _described(objective.scaling, direction, spanning, count / (data.n_rows * family.rank))


def _in_user_units(scaling: Scaling, directions: Floats) -> Floats:
    """With the entries that are only rounding error set to 0."""
    sizes = np.abs(directions)
    directions = np.where(sizes > _ROUNDING * sizes.max(axis=(-2, -1), keepdims=True), directions, 0.0)
    raw = scaling.raw_theta(directions).copy()
    terms = sizes[..., 0] + sizes @ np.abs(scaling.centre * scaling.inverse)
    raw[..., 0] *= np.abs(raw[..., 0]) > _NEGLIGIBLE * terms
    return raw


def _described(scaling: Scaling, direction: Floats, spanning: Floats, share: float) -> Separation:
    is_open = (_in_user_units(scaling, spanning) != 0).any(axis=0)
    groups: list[list[int]] = []
    for c in range(len(direction)):
        gaps = [np.abs(direction[c] - direction[group[0]]).max() for group in groups]
        if gaps and min(gaps) <= _NEGLIGIBLE * np.abs(direction).max():
            groups[int(np.argmin(gaps))].append(c)
        else:
            groups.append([c])
    largest = max(groups, key=len)
    apart = [c for group in groups for c in group if len(groups) > 1 and (group is not largest or len(group) == 1)]
    prominence = np.where(is_open, np.abs(direction) + 1e-300, 0.0)
    return Separation(
        _in_user_units(scaling, direction) * is_open, prominence, tuple(sorted(apart)), len(spanning), share
    )
