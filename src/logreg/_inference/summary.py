"""`summary`: standard errors, tests and fit statistics for a fitted model."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from .. import _limits
from .._inputs.arrays import check_choice, is_lazy
from .._inputs.reading import Data, Reading
from .._model import Model
from .._objective import raw_objective
from .._problem import Problem, prepare
from .._status import Status
from .._types import Floats, Mask
from . import covariance, effects
from .likelihood import Likelihood, check_same_rows, intercept_only_loss, not_optimum_error
from .profile import profile_limits
from .table import Estimates, Table, normal_quantile

_PENALISED = (
    "No standard errors or p-values: an L1 or L2 penalty shrinks the coefficients, so the usual formulas would be "
    "wrong. Refit without it, or with firth=True."
)
_CLASS_WEIGHTED = (
    "No standard errors or p-values: class_weight counts rows that were never observed, which would make noise look "
    "significant. The fit statistics use those weights. Refit without it."
)


def summary(
    model: Model,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    cov: str = "model",
    cluster: Any = None,
    threads: int | None = None,
) -> "Summary":
    """Inference for a model, given the rows, weights and offset of its fit.

    `cov="robust"` gives HC0 errors. `cluster=` gives cluster-robust ones, from one label for each row.
    """
    if not isinstance(model, Model):
        raise TypeError(f"summary's first argument must be a logreg Model, not {type(model).__name__}")
    check_choice(cov, "cov", "model", "robust")
    record = model._record
    factors = record.class_factors if record else None
    withheld = _PENALISED if record and record.penalised else _CLASS_WEIGHTED if factors else ""
    if not withheld and model.theta.size > _limits.HESSIAN_COEFFICIENTS:
        raise ValueError(
            f"the model's {model.theta.size:,} coefficients are past the limit of "
            f"{_limits.HESSIAN_COEFFICIENTS:,} for a covariance matrix"
        )
    if record and record.offset and offset is None:
        raise ValueError("the model was fitted with an offset, so summary needs it too: pass offset=")
    if cluster is not None and is_lazy(X):
        raise ValueError('cluster= needs a sum for every cluster, so it is not for Dask collections: use cov="robust"')
    class_weight = dict(zip(model.classes.tolist(), factors, strict=True)) if factors else None
    if record:
        reading = Reading(model._schema, model.classes, class_weight=class_weight)
    else:
        reading = Reading(theta_shape=np.atleast_2d(model.theta).shape)
    problem = prepare(Data(X, y, sample_weight, offset), reading, threads)
    if problem.shape != np.atleast_2d(model.theta).shape:
        raise ValueError(f"the model has {len(model.classes)} classes, but y has {len(problem.classes)}")
    codes = None if cluster is None else covariance.read_clusters(cluster, problem.dataset.n_rows)
    notes = ["Sample weights are counts: a row of weight w stands for w rows."] if sample_weight is not None else []
    with problem.working():
        if withheld:
            loss = raw_objective(problem).evaluate_first(np.atleast_2d(model.theta)).loss
            check_same_rows(model, problem, loss)
            if model.status not in (Status.CONVERGED, Status.SEPARATED):
                raise not_optimum_error(model)
            return Summary(model, problem, loss, None, None, [withheld, *notes])
        likelihood, meat = Likelihood(model, problem), None
        if codes is not None:
            meat, count = covariance.cluster_meat(likelihood, codes)
            notes.append(f"Standard errors are robust to {count:,} clusters, corrected by G/(G−1) × (N−1)/(N−P).")
            if count < 30:
                notes.append("With so few clusters these errors tend to be too small.")
        elif cov == "robust":
            meat = covariance.robust_meat(likelihood)
            notes.append("Standard errors are robust (HC0).")
        return Summary(model, problem, likelihood.loss, likelihood, meat, notes)


class Summary(Estimates):
    """What `summary` returns. `se`, `z`, `p` and `odds_ratios` are shaped as `theta`; print it for the table."""

    def __init__(
        self,
        model: Model,
        problem: Problem,
        loss: float,
        likelihood: Likelihood | None,
        meat: Floats | None,
        notes: list[str],
    ) -> None:
        self.theta, self.names, self.classes = model.theta, problem.schema.names, problem.classes
        self._model, self._problem, self._likelihood, self._notes = model, problem, likelihood, notes
        self._sandwich = meat is not None
        record, (k, width) = model._record, problem.shape
        self._intercept = not record or record.intercept
        self._reasons = np.full(problem.shape, "", dtype=object)
        self._reasons[:, list(record.redundant if record else ())] = "redundant"
        if likelihood is not None:
            self._reasons[:, likelihood.plain.pinned] = "redundant"
        self._reasons.flat[list(record.open_entries if record else ())] = "separated"
        if not self._intercept:
            self._reasons[:, 0] = "no intercept"
        self.se = np.full(self.theta.shape, np.nan)
        if likelihood is None:
            # A ridge's K rows hold only K − 1 rows' worth, as the shift of all classes together is free.
            counts = np.minimum(np.count_nonzero(np.atleast_2d(self.theta)[:, 1:], axis=0), max(1, k - 1))
            self.n_parameters = int(counts.sum()) + self._intercept * max(1, k - 1)
        else:
            self.n_parameters = (width - len(likelihood.plain.pinned)) * max(1, k - 1)
            self._root = covariance.covariance_root(likelihood, meat)
            spreads = np.sqrt(np.square(likelihood.to_user(self._root)).sum(axis=0))
            self.se = np.where(self._estimable, spreads, np.nan).reshape(self.theta.shape)
        self.n_rows = problem.weight
        self.loglik = -loss
        self.null_loglik = -intercept_only_loss(problem, self._intercept)
        self.aic = 2 * loss + 2 * self.n_parameters
        self.bic = 2 * loss + math.log(self.n_rows) * self.n_parameters
        self.mcfadden_r2 = 1 - self.loglik / self.null_loglik
        self.lr_df = self.n_parameters - self._intercept * max(1, k - 1)

    @property
    def _values(self) -> Floats:
        return self.theta

    @property
    def _estimable(self) -> Mask:
        estimable: Mask = self._reasons == ""
        estimable[0] &= len(estimable) == 1
        return estimable

    @property
    def odds_ratios(self) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.theta)

    @cached_property
    def covariance(self) -> Floats:
        """Of the flattened θ."""
        if self._likelihood is None:
            return np.full((self.theta.size, self.theta.size), np.nan)
        root = self._likelihood.to_user(self._root).reshape(len(self._root), -1)
        known = self._estimable.ravel()
        return np.where(known & known[:, None], root.T @ root, np.nan)

    @cached_property
    def lr_statistic(self) -> float:
        """The likelihood-ratio test against the intercept alone; penalised after Firth's method."""
        if self._likelihood is None or not self._likelihood.firth:
            return 2 * (self.loglik - self.null_loglik)
        with self._problem.working():
            return 2 * (self._likelihood.firth_null_loss() - self._likelihood.point.loss)

    @property
    def lr_p(self) -> float:
        valid = self._likelihood is not None and self.lr_df
        return float(special.chdtrc(self.lr_df, max(self.lr_statistic, 0.0))) if valid else math.nan

    def interval(self, level: float = 0.95, method: str = "wald") -> Floats:
        """Lower and upper limits on a last axis. "profile" reads the rows again, several times a limit."""
        check_choice(method, "method", "wald", "profile")
        if method == "wald" or self._likelihood is None:
            return self._wald(level)
        if self._sandwich:
            raise ValueError('a profile interval trusts the likelihood, so with robust or cluster errors use "wald"')
        rise = normal_quantile(level) ** 2 / 2
        with self._problem.working():
            limits = profile_limits(self._unchanged_likelihood(), self._estimable, rise)
        return limits.reshape(*self.theta.shape, 2)

    def marginal_effects(self) -> "MarginalEffects":
        """The derivative of each probability in each column, averaged over the rows."""
        if self._likelihood is None:
            raise ValueError(f"marginal effects need standard errors. {self._notes[0]}")
        with self._problem.working():
            values, errors = effects.marginal_effects(self._unchanged_likelihood(), self._root)
        errors[:, (self._reasons[:, 1:] != "").any(axis=0)] = np.nan
        values[:, (self._reasons[:, 1:] == "separated").any(axis=0)] = np.nan
        shape = self.theta[..., 1:].shape
        return MarginalEffects(values.reshape(shape), errors.reshape(shape), self.names[1:], self.classes)

    def _unchanged_likelihood(self) -> Likelihood:
        """The rows may be the caller's own arrays, changed since."""
        likelihood = self._likelihood
        assert likelihood is not None
        check_same_rows(self._model, self._problem, likelihood.plain.evaluate_first(likelihood.theta).loss)
        return likelihood

    def _table(self) -> Table:
        labels, firth = self.classes.tolist(), self._likelihood is not None and self._likelihood.firth
        has_reference = len(labels) > 2 and not self.theta[0].any()
        columns = self._columns("coef", self.names, labels, skip=has_reference)
        columns["odds ratio"] = np.atleast_2d(self.odds_ratios)[int(has_reference) :].ravel().tolist()
        columns["note"] = self._reasons[int(has_reference) :].ravel().tolist()
        what = f"{labels[1]!r} against {labels[0]!r}" if len(labels) == 2 else f"{len(labels)} classes"
        what += f", reference {labels[0]!r}" if has_reference else ""
        heading = [
            f"Logistic regression{' by Firth’s method' if firth else ''}: {what}; {self.n_rows:,.10g} rows",
            f"Log-likelihood {self.loglik:.7g}, null {self.null_loglik:.7g}; AIC {self.aic:.7g}, "
            f"BIC {self.bic:.7g}; McFadden's R² {self.mcfadden_r2:.4f}",
        ]
        if not math.isnan(self.lr_p):
            test = "Penalised likelihood-ratio test" if firth else "Likelihood-ratio test"
            p = "< 1e-300" if self.lr_p < 1e-300 else f"= {self.lr_p:.4g}"
            heading.append(f"{test}: {self.lr_statistic:.6g} on {self.lr_df} df, p {p}")
        reasons = {
            "separated": "the classes are separated, so the data give this coefficient no finite value. "
            "Use l2= or, for two classes, firth=True.",
            "redundant": "the column is constant or a combination of earlier ones, so its coefficient is held at 0.",
        }
        notes = [f"{reason}: {text}" for reason, text in reasons.items() if reason in columns["note"]]
        return Table(heading, columns, [*notes, *self._notes])


@dataclass(frozen=True, eq=False, repr=False)
class MarginalEffects(Estimates):
    """Arrays shaped as a model's `coef`. A 0/1 column is treated as any other: by its derivative."""

    effects: Floats
    se: Floats
    names: tuple[str, ...]
    classes: Any

    @property
    def _values(self) -> Floats:
        return self.effects

    def interval(self, level: float = 0.95) -> Floats:
        return self._wald(level)

    def _table(self) -> Table:
        labels = self.classes.tolist()
        whose = repr(labels[1]) if len(labels) == 2 else "each class"
        heading = [f"Average marginal effects on the probability of {whose}"]
        notes = ["NaN: the column is separated or redundant."] if np.isnan(self.se).any() else []
        return Table(heading, self._columns("effect", self.names, labels), notes)
