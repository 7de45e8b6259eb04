"""`Summary`: a model's estimates, tests and fit statistics, and their table."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from .._inputs.arrays import check_choice, is_lazy
from .._inputs.table import Data
from .._model import Model, cut_names, family_of, offset_to_predict, record_of, schema_of, scorer_of
from .._problem import Problem
from .._types import Array, Floats, Mask
from .combinations import contrast, predictions
from .covariance import covariance_of
from .diagnostics import Diagnostics, diagnostics
from .effects import MarginalEffects, marginal_effects
from .errors import Errors
from .estimates import EstimateTable
from .fitted import Fitted, check_has_probabilities
from .hypotheses import Tests, term_tests
from .likelihood import Likelihood, check_same_rows, constant_column, intercept_only_loss
from .margins import Margins, margins
from .nesting import comparison
from .one_sided import one_sided_limits
from .parallel import proportional_odds_test
from .profile import profile_limits, profile_statistics
from .table import TABLE_LEVEL, Estimates, Table, p_text, quantile
from .weights import Census, Meaning

_NEGATIVE_VARIANCE = "NaN: Va + Vb - Vab gives a negative variance here, as it can with few clusters. Cluster one way."
_REASONS = {
    "separated": "the classes are separated, so the data give this coefficient no finite value. "
    'interval(method="profile") has its one-sided limit. '
    "For a finite one, use l2= or, in an ordinary fit of two classes, firth=True.",
    "redundant": "the column is constant or a combination of earlier ones, so its coefficient is held at 0.",
    "at bound": "the bound holds the coefficient here, so it has no standard error or p-value. Those of the others "
    "take it as fixed.",
}


def _shrunken_parameters(model: Model, intercept: bool, rows: int) -> int:
    """The coefficients off zero and their bounds, less the moves among classes or levels that change nothing."""
    theta, schema = np.atleast_2d(model.theta).copy(), schema_of(model)
    theta.flat[list(record.at_bounds if (record := record_of(model)) else ())] = 0.0
    counts = np.minimum(np.count_nonzero(theta, axis=0), rows)
    counts[0] = intercept * rows
    whole = [counts[schema.spans[name]] for name in schema.all_levels if len(schema.factors_of[name]) == 1]
    shared = sorted(max(0, int(levels.sum()) - (len(levels) - 1) * rows) for levels in whole)
    most = (schema.keeping(()).n_columns + 1) * rows  # which interactions with all their levels would pass
    further_cuts = 0 if model.cuts is None else len(model.cuts) - 1
    spare = shared if intercept or family_of(model).couples_rows else shared[:-1]
    return min(int(counts.sum()) - sum(spare), most) + further_cuts


class Summary(Estimates):
    """What `summary` returns. `se`, `z`, `p` and `odds_ratios` are shaped as `theta`; print it for the table."""

    def __init__(
        self,
        model: Model,
        problem: Problem,
        loss: float,
        likelihood: Likelihood | None,
        errors: Errors,
        census: Census,
        meaning: Meaning,
        heading: list[str],
        errors_of: Callable[[Likelihood], Errors] | None = None,
    ) -> None:
        self.theta, self.names, self.classes = model.theta, problem.schema.names, problem.classes
        self._model, self._problem, self._likelihood = model, problem, likelihood
        self._errors, self._df, self._meaning, self._heading = errors, errors.df, meaning, heading
        record = record_of(model)
        intercept = not record or record.intercept
        self._reasons = np.full(np.atleast_2d(self.theta).shape, "", dtype=object)
        self._reasons[:, list(record.redundant if record else ())] = "redundant"
        if likelihood is not None:
            self._reasons[:, likelihood.plain.pinned] = "redundant"
        self._reasons.flat[list(record.open_entries if record else ())] = "separated"
        self._reasons.flat[list(record.at_bounds if record else ())] = "at bound"
        if not intercept or problem.ordinal:
            self._reasons[:, 0] = "no intercept"
        self._profiled = likelihood is not None and likelihood.estimate.adjusted and errors.meat is None
        self._profiles: dict[float, Floats] = {}
        self.se = np.full(self.theta.shape, np.nan)
        self.cuts, self.cuts_se = model.cuts, None if model.cuts is None else np.full(len(model.cuts), np.nan)
        self.proportional_odds: Tests | None = None
        """Of an ordinal model: the score test that each coefficient is the same at every cut."""
        if likelihood is None or errors_of is None:
            self.n_parameters = _shrunken_parameters(model, intercept, problem.family.rank)
            self._has_constant = intercept or constant_column(problem) is not None
        else:
            self.n_parameters, self._has_constant = likelihood.n_parameters, likelihood.constant is not None
            covariance = covariance_of(likelihood, errors.meat)
            self._fitted = Fitted(likelihood, covariance, errors, self._reasons)
            spreads = covariance.errors(likelihood.to_user(covariance.root))
            self.se = np.where(self._estimable, spreads, np.nan).reshape(self.theta.shape)
            if (cuts := problem.family.cuts(likelihood.to_raw(covariance.root))) is not None:
                self.cuts_se = covariance.errors(cuts)
                self.cuts_se[self._fitted.open_cuts.nonzero()] = np.nan
            self.proportional_odds = proportional_odds_test(self._fitted, errors_of)
        # Sampling weights make the loss no likelihood: it grows with the population, not with the evidence.
        sampled = meaning in (Meaning.SAMPLING, Meaning.UNKNOWN)
        self.n_rows = float(census.rows) if sampled else problem.weight
        self.loglik = math.nan if sampled else -loss
        self.null_loglik = math.nan if sampled else -intercept_only_loss(problem, self._has_constant)
        self.aic = -2 * self.loglik + 2 * self.n_parameters
        self.bic = -2 * self.loglik + math.log(self.n_rows) * self.n_parameters
        self.mcfadden_r2 = 1 - self.loglik / self.null_loglik
        self.lr_df = max(0, self.n_parameters - self._has_constant * (len(self.classes) - 1))

    @property
    def _values(self) -> Floats:
        return self.theta

    @property
    def _estimable(self) -> Mask:
        estimable: Mask = self._reasons == ""
        estimable[0] &= len(estimable) == 1
        return estimable

    @property
    def df(self) -> float:
        """The degrees of freedom of `z`, which under a survey design is a t statistic. Otherwise infinite."""
        return self._df

    @cached_property
    def _profile_p(self) -> Floats:
        with self._problem.working():
            statistics = profile_statistics(self._unchanged_likelihood(), self._estimable)
        return special.chdtrc(1, statistics).reshape(self.theta.shape)

    @property
    def p(self) -> Floats:
        """Two-sided. After Firth's method, from the penalised likelihood ratio."""
        return self._profile_p.copy() if self._profiled else super().p

    @property
    def odds_ratios(self) -> Floats:
        """NaN for a separated coefficient, whose size means nothing."""
        with np.errstate(over="ignore", under="ignore"):
            return np.where(self._reasons.reshape(self.theta.shape) == "separated", np.nan, np.exp(self.theta))

    @cached_property
    def covariance(self) -> Floats:
        """Of the flattened θ."""
        if self._likelihood is None:
            return np.full((self.theta.size, self.theta.size), np.nan)
        covariance, known = self._fitted.covariance, self._estimable.ravel()
        deviations = self._likelihood.to_user(covariance.root).reshape(len(covariance.root), -1)
        return np.where(known & known[:, None], covariance.matrix(deviations), np.nan)

    @cached_property
    def lr_statistic(self) -> float:
        """The likelihood-ratio test against the intercept alone; penalised after Firth's method."""
        if self._meaning in (Meaning.SAMPLING, Meaning.FRACTIONS):
            return math.nan
        if self._likelihood is None or not self._likelihood.estimate.adjusted:
            return 2 * (self.loglik - self.null_loglik)
        with self._problem.working():
            return 2 * (self._unchanged_likelihood().adjusted_null_loss() - self._likelihood.point.loss)

    @property
    def lr_p(self) -> float:
        valid = self._likelihood is not None and self.lr_df and not self._likelihood.at_bounds
        return float(special.chdtrc(self.lr_df, np.maximum(self.lr_statistic, 0.0))) if valid else math.nan

    def interval(self, level: float = 0.95, method: str | None = None) -> Floats:
        """Lower and upper limits on a last axis: by default Wald's, or after Firth's method the profile's.

        "profile" reads the rows again, several times a limit. It gives a separated coefficient a one-sided interval.
        """
        method = ("profile" if self._profiled else "wald") if method is None else method
        check_choice(method, "method", "wald", "profile")
        if method == "wald" or self._likelihood is None:
            return self._wald(level)
        if self._errors.meat is not None:
            raise ValueError('a profile interval trusts the likelihood, so with sandwich errors use "wald"')
        if self._likelihood.at_bounds:
            raise ValueError('a coefficient rests on its bound, so a profile is no chi-square: use "wald"')
        rise = quantile(level, math.inf) ** 2 / 2
        if level not in self._profiles:
            with self._problem.working():
                likelihood, separated = self._unchanged_likelihood(), self._reasons == "separated"
                limits = profile_limits(likelihood, self._estimable, rise)
                limits[separated] = one_sided_limits(likelihood, separated, rise)
            self._profiles[level] = limits
        return self._profiles[level].reshape(*self.theta.shape, 2).copy()

    def terms(self, method: str | None = None) -> Tests:
        """A type II test of each term: "lr", the likelihood ratio's, or "wald", the default with sandwich errors."""
        with self._working("tests of terms") as fitted:
            return term_tests(fitted, method)

    def contrast(self, weights: Any) -> EstimateTable:
        """A linear combination of coefficients, from a dict of their weights by name; or a list of those."""
        with self._working("contrasts", reads_rows=False) as fitted:
            return contrast(fitted, weights)

    def predict(self, X: Any, *, offset: Any = None, unseen: str = "error") -> EstimateTable:
        """Each row's probability, with limits that are made on the log-odds scale."""
        data = Data(X.compute() if is_lazy(X) else X, offset=offset_to_predict(self._model, offset))
        data = data.opened(schema_of(self._model))
        with self._working("intervals for predictions", reads_rows=False, by_row=True) as fitted:
            return predictions(fitted, data, scorer_of(self._model, data.X, unseen).schema, unseen)

    def margins(self, name: str, at: Any = None) -> Margins:
        """The mean probability with every row set to each of a variable's levels, or to each value in `at`."""
        with self._working("margins", by_row=True) as fitted:
            return margins(fitted, name, at)

    def marginal_effects(self) -> MarginalEffects:
        """Each variable's effect on each probability, through every term that it enters, averaged over the rows."""
        with self._working("marginal effects", by_row=True) as fitted:
            return marginal_effects(fitted)

    def diagnostics(self) -> Diagnostics:
        """Residuals and influence by row, variance inflation by term, and the goodness of fit."""
        with self._working("diagnostics", by_row=True) as fitted:
            return diagnostics(fitted, self._meaning)

    @contextmanager
    def _working(self, purpose: str, reads_rows: bool = True, by_row: bool = False) -> Iterator[Fitted]:
        if by_row:
            check_has_probabilities(self._problem.family, purpose)
        if self._likelihood is None:
            raise ValueError(f"{purpose} need standard errors. {self._errors.notes[0]}")
        with self._problem.working():
            if reads_rows:
                self._unchanged_likelihood()
            yield self._fitted

    def _unchanged_likelihood(self) -> Likelihood:
        """The rows may be the caller's own arrays, changed since."""
        likelihood = self._likelihood
        assert likelihood is not None
        check_same_rows(self._model, self._problem, likelihood.plain.evaluate_first(likelihood.theta).loss)
        return likelihood

    def _statistics(self) -> list[str]:
        lines = [f"Standard errors: {self._errors.description}"] if self._errors.description else []
        if self._profiled:
            lines[0] += "; p and limits from the profile of the penalised likelihood"
        if not math.isnan(self.loglik):
            null = "null" if self._has_constant else "null (no intercept)"
            lines.append(
                f"Log-likelihood {self.loglik:.7g}, {null} {self.null_loglik:.7g}; AIC {self.aic:.7g}, "
                f"BIC {self.bic:.7g}; McFadden's R2 {self.mcfadden_r2:.4f}"
            )
        # A sandwich is there because the likelihood's own variance is in doubt, and this test rests on that.
        if self._errors.meat is None and not math.isnan(self.lr_p):
            test, p = (
                "Penalised likelihood-ratio test" if self._profiled else "Likelihood-ratio test",
                p_text(self.lr_p, 4),
            )
            lines.append(f"{test}: {self.lr_statistic:.6g} on {self.lr_df} df, p {p if '<' in p else f'= {p}'}")
        if (odds := self.proportional_odds) and odds.df:
            p, statistic = p_text(odds.p, 4), f"{'F ' * (odds.denominator_df < math.inf)}{odds.statistic:.6g}"
            result = f"{statistic} on {odds.df} df, p {p if '<' in p else f'= {p}'}"
            lines.append(f"Score test of proportional odds: {'not possible' if math.isnan(odds.p) else result}")
        return lines

    def _with_cuts(self, columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
        """Any cuts stand in for the intercept. That one of them is 0 is no hypothesis, so they get no test."""
        if self.cuts is None or self.cuts_se is None:
            return {key: values[self._problem.family.couples_rows :] for key, values in columns.items()}
        reach = quantile(TABLE_LEVEL, self._df) * self.cuts_se
        known = [cut_names(self.classes), self.cuts, self.cuts - reach, self.cuts + reach, self.cuts_se]
        rows = dict(zip(columns, (np.asarray(each).tolist() for each in known), strict=False))
        rows["note"] = ["separated" if self._likelihood and math.isnan(se) else "" for se in self.cuts_se]
        return {key: values[1:] + rows.get(key, [math.nan] * len(self.cuts)) for key, values in columns.items()}

    def _table(self) -> Table:
        labels = self.classes.tolist()
        skip = int(self.theta.ndim > 1 and not self.theta[0].any())
        columns, reasons = self._columns("coef", self.names, labels, skip), self._reasons[skip:].ravel()
        with np.errstate(over="ignore", under="ignore"):
            columns["odds ratio"] = np.where(reasons == "", np.exp(columns["coef"]), np.nan).tolist()
            for side in (f"lower {TABLE_LEVEL:.0%}", f"upper {TABLE_LEVEL:.0%}"):
                columns[f"OR {side}"] = np.exp(columns[side]).tolist()
        columns = self._with_cuts(columns | {"note": reasons.tolist()})
        notes = [f"{reason}: {text}" for reason, text in _REASONS.items() if reason in columns["note"]]
        notes += [_NEGATIVE_VARIANCE] * bool(
            self._likelihood and np.isnan(self.se.ravel()[self._estimable.ravel()]).any()
        )
        table = self._tabled(
            [*self._heading, *self._statistics()],
            columns,
            [*notes, *self._errors.notes],
            labels if self.cuts is None else [],
        )
        if self._profiled:  # z is Wald's, and would seem to be where p comes from
            del table.titles["z"]
        return table


def compare(small: Summary, large: Summary, method: str | None = None) -> Tests:
    """The test of a model against a larger one that contains it. Both summaries must be of the same rows.

    It is the likelihood ratio's, or Wald's where the larger has sandwich errors or `method` is "wald".
    """
    for given in (small, large):
        if not isinstance(given, Summary):
            raise TypeError(
                f"compare takes two summaries, as summary(model, frame) gives, not a {type(given).__name__}"
            )
    with small._working("comparisons") as smaller:
        pass  # its rows are checked, and only read from here on
    with large._working("comparisons") as larger:
        return comparison(smaller, larger, method)


# For the plots. As attributes, these would be part of the public interface.


def reasons_of(summary: Summary) -> Array:
    """For each entry of θ, in rows, why it has no estimate: "separated", "redundant", "at bound", and so on."""
    return summary._reasons


def problem_of(summary: Summary) -> Problem:
    return summary._problem


def interval_kind(summary: Summary, method: str | None) -> str:
    if method == "profile" or (method is None and summary._profiled):
        return "penalised profile-likelihood" if summary._profiled else "profile-likelihood"
    return "Wald" if summary._errors.meat is None else f"Wald, {summary._errors.description.partition(' (')[0]}"
