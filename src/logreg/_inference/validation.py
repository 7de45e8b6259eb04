"""How well a model predicts any rows: discrimination, overall error and calibration."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .._data.rows import Rows
from .._estimates import MAXIMUM_LIKELIHOOD
from .._history import Monitor
from .._inputs.reading import Reading
from .._inputs.table import Data
from .._maths.family import Family
from .._maths.penalty import PenaltySettings
from .._metrics import Scored, accuracy, auc, brier, log_loss, scored_rows
from .._model import Model, as_fitted, family_of, scorer_of
from .._optimizers.newton import Newton
from .._problem import prepare
from .._status import Status
from .._task import Task
from .._types import Floats
from .fitted import check_has_probabilities
from .table import Table, Tabular


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Tabular):
    """What `validate` returns. With more than two classes, the two calibration figures have an entry for each."""

    accuracy: float
    auc: float
    """With more than two classes, the mean over each class against the rest."""
    log_loss: float
    brier: float
    """With more than two classes, summed over them."""
    calibration_intercept: Any
    """With the slope held at 1. Above 0, the predictions are too low."""
    calibration_slope: Any
    """Below 1, they are too extreme."""
    n_rows: int
    n_dropped: int
    classes: Any

    def _table(self) -> Table:
        labels, figures = self.classes.tolist(), dict[str, Any]()
        for name in (field.name for field in fields(self)[:6]):
            value = getattr(self, name)
            figures |= (
                {f"{name} ({c})": v for c, v in zip(labels, value, strict=True)} if np.ndim(value) else {name: value}
            )
        heading = f"Predictions of {labels[1]!r}" if len(labels) == 2 else f"Predictions of {len(labels)} classes"
        heading += f" on {self.n_rows:,} rows" + f"; {self.n_dropped:,} dropped for missing values" * bool(
            self.n_dropped
        )
        columns: dict[str, list[Any]] = {"name": list(figures), "value": list(map(float, figures.values()))}
        return Table([heading], columns, [], {name: name for name in columns})


def _by_row(rows: Rows, family: Family, theta: Floats) -> list[tuple[Floats, ...]]:
    return [scored_rows(rows, family, theta)[:-1]]


def scored(model: Model, data: Data, unseen: str, caller: str) -> Scored:
    if not isinstance(model, Model):
        raise TypeError(f"{caller}'s first argument must be a logreg Model, not {type(model).__name__}")
    check_has_probabilities(family_of(model), f"{caller}'s figures")
    data, reading = as_fitted(model, data, caller)
    scorer = scorer_of(model, data.X, unseen)
    schema, theta = reading.schema and scorer.schema, scorer.theta
    problem = prepare(data, reading._replace(schema=schema, class_weight=None, unseen=unseen))
    with problem.working():
        parts = problem.dataset.total(_by_row, problem.family, theta, width=2 * len(theta))
    observed, probabilities, log_odds, weight, losses = (np.concatenate(each, -1) for each in zip(*parts, strict=True))
    return Scored(observed, probabilities, log_odds, weight, losses, problem.n_dropped or 0)


def _last_coefficient(data: Data) -> float:
    problem = prepare(data, Reading(classes=np.arange(2)))
    if not problem.class_totals.all():
        return math.nan
    with problem.working():
        outcome = Newton(tol=1e-6).minimize(
            Task(problem, PenaltySettings(0.0, 0.0, None, False), True, MAXIMUM_LIKELIHOOD), Monitor(1)
        )
    if outcome.status is Status.SEPARATED:
        return math.copysign(math.inf, outcome.theta[0, -1])
    return float(outcome.theta[0, -1]) if outcome.status is Status.CONVERGED and not outcome.redundant else math.nan


def calibration(rows: Scored) -> tuple[Any, Any]:
    """The intercept of a logistic regression with the log-odds as its offset, and the slope of one on them."""
    intercepts, slopes = [], []
    for events, log_odds in zip(rows.observed[-len(rows.log_odds) :], rows.log_odds, strict=True):
        intercepts.append(_last_coefficient(Data(np.empty((len(events), 0)), events, rows.weight, log_odds)))
        slopes.append(_last_coefficient(Data(log_odds[:, None], events, rows.weight)))
    return (intercepts[0], slopes[0]) if len(slopes) == 1 else (np.array(intercepts), np.array(slopes))


def validate(
    model: Model, X: Any, y: Any = None, *, sample_weight: Any = None, offset: Any = None, unseen: str = "error"
) -> Validation:
    """Accuracy, AUC, log-loss, Brier score and calibration of a model's predictions, on any rows.

    Columns that the fit named need not be named again. A model fitted with `missing="drop"` skips incomplete rows.
    """
    rows = scored(model, Data(X, y, sample_weight, offset), unseen, "validate")
    figures = accuracy(rows), auc(rows), log_loss(rows), brier(rows)
    return Validation(*figures, *calibration(rows), len(rows.weight), rows.n_dropped, model.classes)
