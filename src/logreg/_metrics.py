"""How well probabilities match what happened."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._data.rows import Rows
from ._inputs.labels import class_shares
from ._maths.family import Family
from ._problem import NotFiniteError
from ._types import Floats

# Rows with the same columns can differ in a score's last digits, and are still tied.
_TIED = 1e-13


class Scored(NamedTuple):
    """Rows of positive weight. The matrices have a row for each class."""

    observed: Floats
    probabilities: Floats
    log_odds: Floats
    """Of each class against the rest; with two classes, of the event alone."""
    weight: Floats
    losses: Floats
    n_dropped: int = 0


def scored_rows(rows: Rows, family: Family, theta: Floats) -> Scored:
    scores = rows.scores(theta)
    if not np.isfinite(scores).all():
        raise NotFiniteError
    observed, weight = class_shares(rows.y, family.n_classes), rows.weighted(np.ones(len(rows.y)))
    losses = family.terms(scores, rows.y)[0][0]
    found = observed, family.probabilities(scores), family.log_odds(scores)[0], weight, losses
    return Scored(*(found if weight.all() else (each[..., weight > 0] for each in found)))


def area_under_curve(scores: Floats, events: Floats, weight: Floats) -> float:
    """The chance that an event outranks a non-event, with a tie as a half."""
    values, positions = np.unique(scores, return_inverse=True)
    ranks = np.append(0, np.cumsum(np.diff(values) > _TIED * (1 + np.abs(values[1:]))))[positions]
    positive, negative = (np.bincount(ranks, weight * share) for share in (events, 1 - events))
    pairs = positive.sum() * negative.sum()
    return float(positive @ (np.cumsum(negative) - negative / 2) / pairs) if pairs else math.nan


def auc(rows: Scored) -> float:
    """With more than two classes, the mean over each against the rest. NaN if the rows have only one."""
    pairs = zip(rows.log_odds, rows.observed[-len(rows.log_odds) :], strict=True)
    known = [area for area in (area_under_curve(*pair, rows.weight) for pair in pairs) if not math.isnan(area)]
    return sum(known) / len(known) if known else math.nan


def accuracy(rows: Scored) -> float:
    log_odds = rows.log_odds
    choices = (log_odds[0] > 0).astype(np.intp) if len(log_odds) == 1 else log_odds.argmax(axis=0)
    return _mean(rows, rows.observed[choices, np.arange(len(choices))])


def log_loss(rows: Scored) -> float:
    return _mean(rows, rows.losses)


def brier(rows: Scored) -> float:
    """With more than two classes, summed over them."""
    observed = rows.observed
    errors = np.square(observed - rows.probabilities) + observed * (1 - observed)  # the second: a proportion's trials
    return _mean(rows, errors[-len(rows.log_odds) :].sum(axis=0))


def _mean(rows: Scored, values: Floats) -> float:
    return float(rows.weight @ values / rows.weight.sum())


class Metric(NamedTuple):
    of: Callable[[Scored], float]
    title: str
    sign: int
    """1 if lower is better, and −1 if higher is."""


METRICS = {
    "log_loss": Metric(log_loss, "log-loss", 1),
    "auc": Metric(auc, "AUC", -1),
    "accuracy": Metric(accuracy, "accuracy", -1),
    "brier": Metric(brier, "Brier score", 1),
}
