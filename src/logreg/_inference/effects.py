"""Average marginal effects, and their derivatives for the delta method."""

import numpy as np

from .._data.rows import Rows
from .._losses import Loss
from .._types import Floats
from .likelihood import Likelihood


def _sums(rows: Rows, loss: Loss, theta: Floats) -> tuple[Floats, Floats]:
    """Over rows, ∂p_a/∂z_b, and x times its derivative in z_c; a, b and c range over the k scores."""
    k = len(theta)
    p = loss.probabilities(rows.scores(theta))[-k:]
    identity = np.eye(k)[:, :, None]
    first, second = np.empty((k, k)), np.empty((k, k, k, theta.shape[1]))
    for b in range(k):
        slopes = p * (identity[b] - p[b])
        first[:, b] = rows.weighted(slopes).sum(axis=1)
        for a in range(k):
            second[a, b] = rows.X.weighted_sum(rows.weighted(slopes[a] * (identity[a] - p) - p[a] * slopes))
    return first, second


def marginal_effects(likelihood: Likelihood, root: Floats) -> tuple[Floats, Floats]:
    """The mean derivative of each probability in each column, and its standard error."""
    objective, theta, weight = likelihood.plain, likelihood.theta, likelihood.problem.weight
    k, raw = len(theta), objective.applied.raw_theta(theta)
    first, second = objective.dataset.total(_sums, objective.loss, raw, size=k * k * theta.size, width=k)
    second = objective.applied.standard_gradient(second)
    coef, coef_root = likelihood.to_user(theta)[:, 1:], likelihood.to_user(root)[..., 1:]
    through_probabilities = np.tensordot(root, second, ([1, 2], [2, 3])) @ coef
    deviations = (first @ coef_root + through_probabilities) / weight
    return first @ coef / weight, np.sqrt(np.square(deviations).sum(axis=0))
