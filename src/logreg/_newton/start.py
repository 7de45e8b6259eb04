"""Rule 1: a first fit on a stratified sample of the rows. It steers the search, and decides nothing."""

import math
from dataclasses import replace

import numpy as np

from .._data.dataset import InMemory
from .._maths.penalty import Penalty
from .._objective import Columns, Objective
from .._problem import Problem
from .._types import Floats
from .by_class import ByClass
from .curvature import Estimator
from .ladder import curvatures
from .policy import Goal, Progress
from .search import State, last_state, search, started

# A sample needs this many rows for each coefficient, and this many in any case.
_ROWS_A_COEFFICIENT, _LEAST_ROWS = 30, 4000
# It takes one row in this many if that gives enough, but seldom more than this many rows.
_USUAL_STRIDE, _MOST_ROWS = 23, 100_000
# With a shorter stride, fitting the sample costs more than it saves.
_LEAST_STRIDE = 4
# A class is sampled more densely when it is this many times rarer than an equal share.
_RARE_CLASS = 3
_MOST_STEPS = 25
# The sample is fitted to within this share of the distance between its optimum and the whole's.
_SAMPLE_ACCURACY = 1 / 3
# The sample's Hessian serves at first unless one row adds this share of the mass to its trace.
_HEAVY_ROW = 0.1
# If none adds this share, the first pass draws its rows evenly. That is cheap, so it draws this many times more.
_LIGHT_ROW, _EVEN_SHARE = 0.02, 3
# A Hessian of p coefficients from m rows misleads about as one that is this many times √(p/m) stale.
_SAMPLING_STALENESS = 2.5


def draw_sample(problem: Problem) -> InMemory | None:
    """None if there are too few rows to gain by it."""
    data, (k, width) = problem.dataset, problem.shape
    wanted = max(_ROWS_A_COEFFICIENT * k * width, _LEAST_ROWS)
    stride = max(min(_USUAL_STRIDE, data.n_rows // wanted), data.n_rows // max(_LEAST_STRIDE * wanted, _MOST_ROWS))
    if stride < _LEAST_STRIDE:
        return None
    stride |= 1  # odd, so as not to keep in step with rows that alternate
    shares = np.ones(2) if problem.proportions else problem.class_totals / problem.weight
    sample = data.sample(np.clip(shares * (_RARE_CLASS * len(shares) * stride), 1, stride).astype(np.intp))
    # A few rows may hold most of the weight, and then a sample says nothing.
    return sample if 1 / 2 < sample.rows.total_weight() / problem.weight < 2 else None


def _prior(columns: Columns, row_weight: float, n_rows: int) -> Floats:
    """A ridge worth about one row, which keeps the sample's optimum finite.

    For a column that rarely leaves its typical value it is on the size of those departures: variance / mean gap.
    It is never more than the same ridge on the column's own units.
    """
    typical, (_, mean, variance) = columns.typical, columns.moments
    rarity = np.minimum(variance / (mean - typical) ** 2, 1 / variance)
    prior: Floats = row_weight / 4 * (1 + np.append(0.0, np.nan_to_num(np.minimum(rarity, n_rows))))
    return prior


def start_from_sample(
    objective: Objective,
    penalty: Penalty,
    theta: Floats,
    ladder: tuple[Estimator, ...],
    sample: InMemory,
    columns: Columns,
) -> State:
    """At the sample's optimum, and with its Hessian if that serves."""
    part, row_weight = replace(objective, dataset=sample), objective.weight / sample.n_rows
    penalty = penalty._replace(l2=penalty.l2 + _prior(columns, row_weight, sample.n_rows))
    goal = Goal(math.sqrt(row_weight * theta.size) * _SAMPLE_ACCURACY, row_weight, bounded=True)
    rough = last_state(search(part, penalty, started(part, theta, curvatures(part, penalty)), goal, False), _MOST_STEPS)
    first, theta = ladder[0], rough.point.theta
    if not (first.share and columns.all_seen) or isinstance(first, ByClass):
        return started(objective, theta, ladder)
    # From as many rows as the estimator would read of the whole, if the sample has them.
    share = min(1.0, first.share * objective.dataset.n_rows / sample.n_rows)
    sums = part.evaluate(theta, replace(first, share=share)).collected
    mass, _, heaviest_row = sums
    if first.full and not heaviest_row < _HEAVY_ROW * mass:
        return started(objective, theta, ladder)
    if first.full and heaviest_row < _LIGHT_ROW * mass:
        point = objective.evaluate_first(theta, replace(first, share=min(1.0, _EVEN_SHARE * first.share), even=True))
        return State(point, ladder, point.collected)
    staleness = _SAMPLING_STALENESS * math.sqrt(theta.size / sample.n_rows) * first.full
    return State(objective.evaluate_first(theta), ladder, sums, progress=Progress(moved=staleness))
