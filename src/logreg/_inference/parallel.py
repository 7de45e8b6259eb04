"""The score test of proportional odds, against a model with its own coefficients at each cut."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .._data.rows import Rows
from .._diagnose.factor import factorise
from .._diagnose.forms import Form, RowCurvature
from .._maths.ordinal import Ordinal
from .._maths.subspace import Subspace
from .._types import Floats
from .covariance import covariance_of
from .errors import Errors
from .fitted import Fitted
from .hypotheses import Tests, chi_square, tests
from .likelihood import Likelihood

# The wider model has this many coefficients at most, which keeps the test to about a second.
_MOST_COEFFICIENTS = 2000


def _expected_curvature(family: Ordinal, theta: Floats, rows: Rows) -> RowCurvature:
    return RowCurvature(family.information, family.expected_curvatures(rows.scores(theta)), rows.weight)


def _statistic(fitted: Fitted, errors_of: Callable[[Likelihood], Errors], family: Ordinal) -> float:
    """Wald's, for one scoring step into the wider model. Under a sandwich that is the robust score statistic.

    It takes the expected information: with the observed, a class of few rows would reject a true model.
    """
    wider = copy.copy(fitted.likelihood)
    vars(wider).pop("root", None)
    plain = wider.plain = wider.objective = replace(wider.plain, family=replace(family, parallel=False))
    wider.point = wider.point._replace(gradient=plain.evaluate(wider.theta).gradient)
    curvature_of = partial(_expected_curvature, family, plain.applied.raw_theta(wider.theta))
    form, subspace = Form(plain.dataset, plain.applied, family.n_scores, curvature_of), Subspace(plain.movable)
    wider.factor = factorise(subspace.restrict(form.matrix()), subspace, lambda: form)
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
    possible = df and not fitted.separated.any() and fitted.theta.size <= _MOST_COEFFICIENTS
    statistic = _statistic(fitted, errors_of, family) if possible else math.nan
    return tests(fitted, ("proportional odds",), statistic, df, fitted.heading("Score test of proportional odds"))
