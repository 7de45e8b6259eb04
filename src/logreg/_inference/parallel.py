"""The score test of proportional odds, against a model with its own coefficients at each cut."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace

from .. import _limits
from .._maths.ordinal import Ordinal
from .covariance import covariance_of
from .errors import Errors
from .fitted import Fitted
from .hypotheses import Tests, chi_square, tests
from .likelihood import Likelihood


def _statistic(fitted: Fitted, errors_of: Callable[[Likelihood], Errors], family: Ordinal) -> float:
    """Wald's, for one Newton step into the wider model. Under a sandwich that is the robust score statistic."""
    wider = copy.copy(fitted.likelihood)
    vars(wider).pop("root", None)
    wider.plain = wider.objective = replace(wider.plain, family=replace(family, parallel=False))
    wider.point, wider.factor = wider.curvature(wider.plain, wider.theta)
    if len(wider.factor.lost):
        return math.nan
    covariance, added = (
        covariance_of(wider, errors_of(wider).meat),
        wider.plain.movable & ~fitted.likelihood.plain.movable,
    )
    return chi_square(wider.factor.solve(wider.point.gradient)[added], covariance.matrix(covariance.root[:, added]))


def proportional_odds_test(fitted: Fitted, errors_of: Callable[[Likelihood], Errors]) -> Tests | None:
    family, plain = fitted.problem.family, fitted.likelihood.plain
    if not isinstance(family, Ordinal):
        return None
    df = (family.n_scores - 1) * int(plain.movable[-1, 1:].sum())
    possible = df and not fitted.separated.any() and fitted.theta.size <= _limits.HESSIAN_COEFFICIENTS
    statistic = _statistic(fitted, errors_of, family) if possible else math.nan
    return tests(fitted, ("proportional odds",), statistic, df, fitted.heading("Score test of proportional odds"))
