"""Tests of several coefficients at once, and the table of one for each term."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg import null_space

from .._inputs.arrays import check_choice
from .._types import Floats, Indices, Mask
from .fitted import Fitted
from .profile import least_loss_where
from .refits import Refit, refit
from .table import Table, Tabular

# On a unit diagonal, an eigenvalue of a covariance that is only rounding.
_SINGULAR = 1e-12
# Likewise a singular value of columns that were found by regression.
_DEPENDENT = 1e-9
_NO_TEST = (
    "NaN: there is no such test of a redundant term. Nor is there a Wald test of a separated one, of one on "
    "its bound, or of more coefficients than the clusters can vouch for."
)


@dataclass(frozen=True, eq=False, repr=False)
class Tests(Tabular):
    """`statistic`, `df` and `p` have an entry for each name, or are single numbers if there is only ever one test."""

    names: tuple[str, ...]
    statistic: Any
    df: Any
    p: Any
    denominator_df: float
    """Of an F statistic. It is infinite for a chi-square."""
    _heading: list[str]

    __test__ = False  # to pytest

    def _table(self) -> Table:
        numbers = {name: np.atleast_1d(getattr(self, name)).tolist() for name in ("statistic", "df", "p")}
        titles = {"name": "name", "statistic": "chi2" if self.denominator_df == math.inf else "F", "df": "df", "p": "p"}
        notes = [_NO_TEST] * bool(np.isnan(self.statistic).any())
        return Table(self._heading, {"name": list(self.names)} | numbers, notes, titles)


def uses_wald(fitted: Fitted, method: str | None) -> bool:
    if method is not None:
        check_choice(method, "method", "lr", "wald")
    if method == "lr" and fitted.errors.meat is not None:
        raise ValueError('a likelihood-ratio test trusts the likelihood, so with sandwich errors use "wald"')
    if method == "lr" and fitted.likelihood.at_bounds:
        raise ValueError('a coefficient rests on its bound, so a likelihood ratio is no chi-square: use "wald"')
    return method == "wald" or fitted.errors.meat is not None or fitted.likelihood.at_bounds


def heading_of(fitted: Fitted, wald: bool, what: str) -> list[str]:
    if wald:
        return fitted.heading(f"Wald {what}")
    return [f"{'Penalised likelihood' if fitted.likelihood.estimate.adjusted else 'Likelihood'}-ratio {what}"]


def tests(fitted: Fitted, names: tuple[str, ...], chi_squares: Any, df: Any, heading: list[str]) -> Tests:
    denominator = fitted.errors.df
    chi_squares = np.where(np.greater(df, 0), np.maximum(chi_squares, 0.0), np.nan)
    if denominator == math.inf:
        statistic, p = chi_squares, special.chdtrc(df, chi_squares)
    else:
        statistic = chi_squares / np.maximum(df, 1)
        p = special.fdtrc(df, denominator, statistic)
    return Tests(names, statistic[()], df, p[()], denominator, heading)


def wald_statistic(fitted: Fitted, directions: Floats, values: Floats | float = 0.0) -> float:
    """For the hypothesis that, in standard coordinates, each class's row of θ has these products with `directions`."""
    family, rank = fitted.problem.family, fitted.problem.family.rank
    if not len(directions):
        return 0.0
    gaps = (family.against_first(fitted.likelihood.theta)[-rank:] @ directions.T - values).ravel()
    deviations = (family.against_first(fitted.covariance.root)[:, -rank:] @ directions.T).reshape(-1, len(gaps))
    if np.abs(directions[:, 1:] * fitted.separated[1:]).max(initial=0.0) > math.sqrt(_SINGULAR):
        return math.nan
    return chi_square(gaps, fitted.covariance.matrix(deviations))


def chi_square(gaps: Floats, covariance: Floats) -> float:
    """NaN if the covariance is singular."""
    sizes = np.sqrt(np.abs(covariance.diagonal())) + 1e-300
    spreads, axes = np.linalg.eigh(covariance / sizes / sizes[:, None])
    return math.nan if spreads[0] < _SINGULAR else float((np.square(gaps / sizes @ axes) / spreads).sum())


def adjusted_statistic(larger: Refit, directions: Floats, values: Floats | float = 0.0) -> float:
    """The same hypothesis, by an adjusted likelihood. The smaller model keeps the larger's adjustment."""
    return 2 * (least_loss_where(larger.objective, larger.theta, directions[:, None], values).loss - larger.loss)


def restrictions(makers: Floats, free: Mask) -> Floats:
    """Directions whose products with a row of θ are 0 just when it is a combination of the `makers`."""
    return null_space(np.vstack([makers, np.eye(len(free))[~free]]), _DEPENDENT).T


def term_tests(fitted: Fitted, method: str | None) -> Tests:
    """Of type II: each term is tested in the model without the interactions that contain it."""
    wald, terms = uses_wald(fitted, method), list(fitted.schema.terms.values())
    free, rank = fitted.likelihood.plain.free, fitted.problem.family.rank

    def positions(names: frozenset[str]) -> Indices:
        return np.array(
            [j for term in terms if term.name in names for j in range(term.span.start, term.span.stop)], int
        )

    def axes(names: frozenset[str], among: Mask = free) -> Floats:
        """The restrictions that leave out these terms. A redundant column may stand in for some of theirs."""
        chosen = positions(names)
        if fitted.redundant.any():
            return restrictions(np.delete(fitted.makers, chosen, axis=0), among)
        return np.array(chosen[among[chosen], None] == np.arange(len(free)), np.float64)

    @cache
    def without(names: frozenset[str]) -> Refit:
        return refit(fitted, positions(names))

    statistics, df = [], []
    interactions = [term for term in terms if len(term.factors) > 1]
    for term in terms:
        own = frozenset([term.name])
        higher = frozenset(other.name for other in interactions if set(term.factors) < set(other.factors))
        df.append(rank * (len(axes(own | higher)) - len(axes(higher))))
        if wald:
            statistics.append(wald_statistic(fitted, axes(own | higher)) - wald_statistic(fitted, axes(higher)))
        elif fitted.likelihood.estimate.adjusted:
            directions = axes(own | higher, without(higher).objective.free)
            statistics.append(adjusted_statistic(without(higher), directions) if len(directions) else math.nan)
        else:
            larger, smaller = without(higher), without(own | higher)
            statistics.append(2 * (smaller.loss - larger.loss))
            df[-1] = larger.objective.n_parameters - smaller.objective.n_parameters
    names = tuple(term.name for term in terms)
    return tests(
        fitted, names, np.array(statistics), np.array(df, int), heading_of(fitted, wald, "tests of terms (type II)")
    )
