"""A first fit on a sample of the rows. It steers the search, and decides nothing."""

import math
from dataclasses import replace

import numpy as np

from .._data.dataset import InMemory
from .._objective import Columns
from .._penalty import Penalty
from .._problem import Problem
from .curvature import Full, Kronecker
from .schedule import Rung, ladder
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
    return sample if 0.5 < sample.rows.total_weight() / problem.weight < 2 else None


def steer(search: Search, sample: InMemory, problem: Problem, columns: Columns, penalty: Penalty) -> None:
    """Give a search that has not begun the sample's optimum, and the sample for its Hessians if that serves."""
    objective = replace(search.hessian.objective, dataset=sample)
    row_weight = problem.weight / sample.n_rows
    # A weak prior keeps the sample's optimum finite. For a column that rarely leaves its typical value, the
    # prior is on the size of those departures, which is variance / mean gap.
    typical, (_, mean, variance), all_seen = columns
    rarity = np.minimum(variance / (mean - typical) ** 2, 1 / variance)
    prior = 0.25 * row_weight * (1 + np.append(0.0, np.nan_to_num(np.minimum(rarity, sample.n_rows))))
    goal = Goal(float(np.sqrt(row_weight * search.theta.size)), problem.least_weight)
    rough = Search(objective, search.theta, ladder(objective, True, penalty.l1 is not None), goal, steering=True)
    rough.run(penalty._replace(l2=penalty.l2 + prior), 25, True)
    search.theta = rough.theta
    rungs, collected = search.hessian.schedule.rungs, rough.hessian.collected
    first, share = rungs[0].estimator, sample.n_rows / problem.dataset.n_rows
    # Where a few rows hold much of the curvature in some direction, the sample has too few of them.
    if isinstance(first, Full) and all_seen and rough.hessian.full and collected[3] < 0.1 * collected[0]:
        price = share * (1 + rough.hessian.schedule.rungs[0].price * 2)
        rungs.insert(
            0, Rung(replace(first, share=1.0), price, 1.8 * math.sqrt(search.theta.size / sample.n_rows), sample)
        )
    elif isinstance(first, Kronecker) and all_seen:
        rungs[0] = Rung(replace(first, share=1.0), 2 * share, rungs[0].contraction, sample)
