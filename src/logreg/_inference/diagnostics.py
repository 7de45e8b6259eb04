"""Checking a model on its own rows: residuals, influence, collinearity and goodness of fit."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._data.rows import Rows
from .._inputs.labels import class_shares
from .._maths.family import Family
from .._maths.subspace import upper_factor
from .._types import Floats, Indices
from .fitted import Fitted
from .leverage import Leverage
from .table import Table, Tabular, p_text
from .weights import Meaning

_GROUPS = 10
# Rows with the same columns can differ in a probability's last digits, and must still fall in one group.
_DIGITS = 12
_ROWS_NAMED = 3


class GoodnessOfFit(NamedTuple):
    statistic: float
    df: int
    p: float


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics(Tabular):
    """The arrays have an entry for each row of the fit. `to_frame` gives those, and printing gives the rest."""

    rows: Indices
    """Their positions in the data, which differ from 0, 1, 2, … where rows were dropped."""
    residuals: Floats
    """Deviance residuals. With more than two classes, these and Pearson's have no sign."""
    pearson_residuals: Floats
    leverage: Floats
    cooks_distance: Floats
    vif: dict[str, float]
    """By term: Fox and Monette's generalised variance inflation factor."""
    deviance: float
    dispersion: float
    """Pearson's chi-square over its degrees of freedom."""
    hosmer_lemeshow: GoodnessOfFit

    def _table(self) -> Table:
        test, heading = self.hosmer_lemeshow, ["Diagnostics"]
        if not math.isnan(self.deviance):
            heading.append(f"Deviance {self.deviance:.7g}; dispersion {self.dispersion:.4g}")
        if not math.isnan(test.p):
            heading.append(f"Hosmer-Lemeshow test: {test.statistic:.6g} on {test.df} df, p {p_text(test.p, 4)}")
        for title, values in (("leverage", self.leverage), ("Cook's distance", self.cooks_distance)):
            largest = np.argsort(-np.nan_to_num(values, nan=np.inf), kind="stable")[:_ROWS_NAMED]
            heading.append(f"Largest {title}: " + ", ".join(f"{values[i]:.3g} in row {self.rows[i]}" for i in largest))
        columns: dict[str, list[Any]] = {"name": list(self.vif), "vif": list(self.vif.values())}
        return Table(heading, columns, [], {name: name for name in columns})

    def _frame_columns(self) -> dict[str, Any]:
        names = "residuals", "pearson_residuals", "leverage", "cooks_distance"
        return {"row": self.rows} | {name: getattr(self, name) for name in names}


class _ByRow(NamedTuple):
    """The rows are on the last axis."""

    deviances: Floats
    """With the sign of the residual, as have the `chi_squares`."""
    chi_squares: Floats
    leverage: Floats
    influence: Floats
    weight: Floats
    observed: Floats
    probabilities: Floats


def _by_row(rows: Rows, family: Family, theta: Floats, root: Floats) -> list[_ByRow]:
    scores = rows.scores(theta)
    losses, residuals, fitted = family.terms(scores, rows.y)
    observed, p = class_shares(rows.y, family.n_classes), family.probabilities(scores)
    deviances = 2 * np.maximum(losses[0] - special.entr(observed).sum(axis=0), 0.0)
    chi_squares = np.where(observed > 0, np.square(observed - p) / p, p).sum(axis=0)
    signs = -np.sign(residuals[0]) if len(theta) == 1 else 1.0
    leverage = Leverage.of(rows, family, fitted, root)
    pull = rows.weighted(leverage.left_out(residuals))
    influence = np.einsum("am,mab,bm->m", pull, leverage.spreads, pull)
    weight = rows.weighted(np.ones(len(rows.y)))
    squares = np.where(weight > 0, signs * weight * np.array([deviances, chi_squares]), 0.0)
    return [_ByRow(squares[0], squares[1], leverage.values, influence, weight, observed, p)]


def quantile_groups(values: Floats, weight: Floats, count: int) -> Indices:
    """Each row's group, as R's `cut` at `quantile` gives it for rows repeated by their weights. Ties stay together."""
    values = values.round(_DIGITS)
    order = np.argsort(values)
    ends = np.cumsum(weight[order])
    ranks = (ends[-1] - min(1.0, weight[weight > 0].min())) * np.arange(1, count) / count
    # A quantile lies between two neighbouring values, and cuts the rows as the lower does.
    cuts = values[order[np.minimum(np.searchsorted(ends, ranks * (1 + 1e-12), "right"), len(order) - 1)]]
    return np.searchsorted(np.unique(cuts), values)


def hosmer_lemeshow(observed: Floats, p: Floats, weight: Floats, rank: int) -> GoodnessOfFit:
    """With more than two classes, Fagerland and Hosmer's forms. `rank` is the number of coefficients a column has."""
    groups = quantile_groups(p[1:].sum(axis=0), weight, _GROUPS)
    counts, expected = (np.array([np.bincount(groups, weight * row) for row in each]) for each in (observed, p))
    df = (int(np.count_nonzero(expected.sum(axis=0))) - 1) * (len(p) - 1) - rank
    if df < len(p) - 1:
        return GoodnessOfFit(math.nan, 0, math.nan)
    statistic = float((np.square(counts - expected)[expected > 0] / expected[expected > 0]).sum())
    return GoodnessOfFit(statistic, df, float(special.chdtrc(df, statistic)))


def _inflation_factors(fitted: Fitted) -> dict[str, float]:
    """det(V_t)·det(V_rest)/det(V) for the likelihood's covariance V without the intercept, as in R's car."""
    likelihood, rank = fitted.likelihood, fitted.problem.family.rank
    used = likelihood.plain.free & ~fitted.separated & ~fitted.at_bounds
    used[[0, likelihood.constant or 0]] = False
    root = fitted.problem.family.against_first(likelihood.root)[:, -rank:][..., used].reshape(len(likelihood.root), -1)
    upper = upper_factor(root / np.linalg.norm(root, axis=0)) if root.size else np.empty((0, 0))
    inverse: Any = np.linalg.inv(upper).T
    positions, factors = np.tile(np.flatnonzero(used), rank), {}
    for name, span in fitted.schema.spans.items():
        own = (positions >= span.start) & (positions < span.stop)
        sizes = [np.abs(upper_factor(each[:, own]).diagonal()) for each in (upper, inverse) if own.any()]
        whole = used[span].all() and own.any()
        factors[name] = (
            float(np.prod(np.square(sizes))) if whole else math.inf if fitted.redundant[span].any() else math.nan
        )
    return factors


def diagnostics(fitted: Fitted, meaning: Meaning) -> Diagnostics:
    likelihood, problem = fitted.likelihood, fitted.problem
    plain, n_parameters = likelihood.plain, likelihood.n_parameters
    arguments = plain.family, plain.applied.raw_theta(likelihood.theta), plain.applied.raw_theta(likelihood.root)
    parts = plain.dataset.total(_by_row, *arguments, width=4 * len(fitted.theta))
    deviances, chi_squares, leverage, influence, weight, observed, p = map(np.hstack, zip(*parts, strict=True))
    n_observations, sampled = np.count_nonzero(weight), meaning is Meaning.SAMPLING
    # Sampling weights have no scale of their own, so they are taken with a mean of 1.
    unit = problem.weight / n_observations if sampled else 1.0
    count = problem.weight if meaning is Meaning.COUNTS and not problem.proportions else n_observations
    df = count * (len(p) - 1) - n_parameters
    binomial = not sampled and meaning is not Meaning.FRACTIONS
    kept = problem.table and problem.table.place.kept
    return Diagnostics(
        np.arange(len(weight)) if kept is None else kept,
        np.sign(deviances) * np.sqrt(np.abs(deviances) / unit),
        np.sign(chi_squares) * np.sqrt(np.abs(chi_squares) / unit),
        leverage,
        influence / (unit * n_parameters),
        _inflation_factors(fitted),
        math.nan if sampled else float(np.abs(deviances).sum()),
        float(np.abs(chi_squares).sum() / df) if df > 0 and not sampled else math.nan,
        hosmer_lemeshow(observed, p, weight, problem.family.rank) if binomial else GoodnessOfFit(math.nan, 0, math.nan),
    )
