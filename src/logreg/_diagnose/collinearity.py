"""Columns that earlier columns explain."""

from functools import partial

import numpy as np

from .._data.rows import Rows
from .._maths.binary import BINARY
from .._maths.subspace import Subspace
from .._objective import Objective
from .._scaling import Scaling
from .._types import Floats
from .eliminated import flat_directions, suits_elimination
from .factor import factorise
from .forms import Form, RowCurvature

# The columns' usual spreads come from this many rows, or fewer where they would hold more than this many numbers.
_SPREAD_ROWS, _SPREAD_NUMBERS = 500, 2**20


def robust_scaling(objective: Objective) -> Scaling:
    """Scales each column by the median of its departures from its centre, which a wild value cannot inflate."""
    applied, count = objective.applied, min(_SPREAD_ROWS, 1 + _SPREAD_NUMBERS // objective.shape[1])
    gaps = np.abs(objective.dataset.subset(count).rows.X.head(count) - applied.centre[1:])
    gaps.sort(axis=0)
    # The lower median of the gaps that aren't 0.
    medians = gaps[len(gaps) - 1 - np.count_nonzero(gaps, axis=0) // 2, np.arange(gaps.shape[1])]
    return Scaling(
        applied.centre, np.append(1.0, np.divide(1.0, medians, applied.inverse[1:].copy(), where=medians > 0))
    )


def equalising_weights(rows: Rows, robust: Scaling) -> Floats:
    """Weights that give all rows the same length. Otherwise one row of fill values would drown the others."""
    return rows.counted(1.0 / rows.X.norms(robust))


def _unit_curvature(robust: Scaling, rows: Rows) -> RowCurvature:
    return RowCurvature(BINARY, equalising_weights(rows, robust)[None], None)


def redundant_columns(objective: Objective) -> list[int]:
    """Their positions in θ. What earlier columns leave of each is within the rounding of the stored values."""
    form = Form(objective.dataset, objective.applied, 1, partial(_unit_curvature, robust_scaling(objective)))
    if suits_elimination(objective) and (found := flat_directions(form, objective.free)):
        return sorted(found[1].tolist())
    gram, subspace = form.matrix(), Subspace(objective.free[None])
    offsets = objective.scaling.offsets(gram[0, :1])
    factor = factorise(subspace.restrict(gram), subspace, lambda: form, precision=objective.precision, offsets=offsets)
    redundant: list[int] = subspace.positions[factor.lost].tolist()
    return redundant
