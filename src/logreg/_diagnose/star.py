"""The proof of an unpenalised optimum among many classes, without the whole Hessian.

A softmax's Hessian is a sum over pairs of classes, and `certificate`'s argument holds for any of those pairs, as it
does for any of the rows. The pairs of one hub with each other class give a matrix with one block a class.
"""

import math

import numpy as np

from .._data.rows import Rows
from .._maths.family import Family
from .._objective import Objective, Point
from .._scaling import Scaling
from .._types import Floats
from .certificate import FEASIBLE, Proof, Tolerance, largest_change
from .factor import WELL_CONDITIONED
from .forms import grams

# Beside the rows' weight, so much curvature in every direction that the slope's rounding cannot matter.
_LEAST_CURVATURE = 1e-11


def _blocks(rows: Rows, family: Family, theta: Floats, hub: int, scaling: Scaling) -> Floats:
    fitted = family.probabilities(rows.scores(theta))
    return grams(rows.X, rows.weighted(fitted * fitted[hub]), scaling)


def certify_by_class(objective: Objective, point: Point, tolerance: Tolerance) -> Proof:
    (k, width), applied, free = objective.shape, objective.applied, objective.free
    hub, raw = int((point.theta @ objective.means).argmax()), applied.raw_theta(point.theta)
    blocks = objective.dataset.total(_blocks, objective.family, raw, hub, applied, size=k * width**2, width=k)
    others = np.arange(k) != hub
    values, vectors = np.linalg.eigh(blocks[np.ix_(others, free, free)])
    if not (values[:, 0] > np.maximum(WELL_CONDITIONED * values[:, -1], _LEAST_CURVATURE * objective.weight)).all():
        return Proof(math.inf, point)
    slope, step = point.gradient[np.ix_(others, free)], np.zeros((k, width))
    step[np.ix_(others, free)] = np.einsum("cjl,cl->cj", vectors, np.einsum("cjl,cj->cl", vectors, slope) / values)
    # No probability changes by a larger share of itself than the scores do.
    change = objective.dataset.total(largest_change, applied.raw_theta(step), width=k)
    return Proof(max(math.sqrt(np.vdot(point.gradient, step) / tolerance.excess), change / FEASIBLE), point)
