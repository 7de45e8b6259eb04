"""A first fit on a sample of the rows. It steers the search, and decides nothing."""

from dataclasses import replace

import numpy as np

from .._data.dataset import InMemory
from .._objective import Columns
from .._penalty import Penalty
from .._problem import Problem
from .curvature import Full
from .schedule import ladder
from .search import Search
from .stopping import Goal


def draw_sample(problem: Problem) -> InMemory | None:
    """None if there are too few rows to gain by it."""
    data, (k, width) = problem.dataset, problem.shape
    wanted = max(30 * k * width, 4000)
    stride = max(min(23, data.n_rows // wanted), data.n_rows // max(4 * wanted, 100_000))
    if stride < 4 or not data.compiled:
        return None
    stride |= 1  # odd, so as not to keep in step with rows that alternate
    # A rare class is sampled more densely.
    shares = np.ones(2) if problem.proportions else problem.class_totals / problem.weight
    sample = data.sample(np.clip(shares * (3 * len(shares) * stride), 1, stride).astype(np.intp))
    # A few rows may hold most of the weight, and then a sample says nothing.
    assert sample.rows.weight is not None
    return sample if 0.5 < sample.rows.weight.sum() / problem.weight < 2 else None


def steer(search: Search, sample: InMemory, problem: Problem, columns: Columns, penalty: Penalty) -> None:
    """Give a search that has not begun the sample's optimum, and its Hessian for the first step."""
    objective = replace(search.objective, dataset=sample)
    row_weight = problem.weight / sample.n_rows
    # A weak prior keeps the sample's optimum finite. For a column that rarely leaves its typical value, the
    # prior is on the size of those departures, which is variance / mean gap.
    typical, (_, mean, variance) = columns
    rarity = np.minimum(variance / (mean - typical) ** 2, 1 / variance)
    prior = 0.25 * row_weight * (1 + np.append(0.0, np.nan_to_num(np.minimum(rarity, sample.n_rows))))
    goal = Goal(float(np.sqrt(row_weight * search.theta.size)), problem.least_weight)
    rough = Search(objective, search.theta, ladder(objective, True, penalty.l1 is not None), goal, steering=True)
    rough.run(penalty._replace(l2=penalty.l2 + prior), 25, True, lambda *_: None)
    search.theta = rough.theta
    if isinstance(search.schedule.estimator, Full):
        search.factor = rough.factor
