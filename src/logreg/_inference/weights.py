"""What the rows and their weights stand for. The fit does not depend on it, but the standard errors do."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from .._data.rows import Rows
from .._inputs.labels import class_totals
from .._problem import Problem
from .._types import Floats

# Relative errors: of arithmetic on a whole weight, and of a proportion that was stored in single precision.
_WEIGHT_ROUNDING, _PROPORTION_ROUNDING = 1e-12, 2e-7
_MOST_EVENT_ROUNDING = 1e-3


class Meaning(Enum):
    PLAIN = auto()
    """Each row is one observation, or has the weight 0."""
    TRIALS = auto()
    FRACTIONS = auto()
    COUNTS = auto()
    SAMPLING = auto()
    UNKNOWN = auto()


class Census(NamedTuple):
    """Numbers of rows. Those of weight 0 are in none."""

    rows: int
    by_class: Floats
    """Unweighted."""
    not_one: int = 0
    not_whole: int = 0
    broken_events: int = 0
    """Rows whose proportion of their weight is not whole."""


def _count(rows: Rows, n_classes: int) -> Census:
    weight = np.ones(len(rows.y)) if rows.weight is None else rows.weight
    used, events = weight > 0, weight * rows.labels
    slack = np.minimum(_PROPORTION_ROUNDING * weight, _MOST_EVENT_ROUNDING)
    return Census(
        int(used.sum()),
        class_totals(rows.labels, used.astype(np.float64), n_classes),
        int((used & (np.abs(weight - 1) > _WEIGHT_ROUNDING)).sum()),
        int((np.abs(weight - np.rint(weight)) > _WEIGHT_ROUNDING * weight).sum()),
        int((np.abs(events - np.rint(events)) > slack).sum()),
    )


def take_census(problem: Problem, weighted: bool) -> Census:
    if not (weighted or problem.proportions):
        return Census(problem.dataset.n_rows, problem.class_totals)
    return Census(*problem.dataset.total(_count, len(problem.classes)))


def meaning_of(census: Census, proportions: bool, stated: str | None) -> Meaning:
    if stated is not None:
        return Meaning.COUNTS if stated == "counts" else Meaning.SAMPLING
    if census.not_whole:
        return Meaning.SAMPLING
    if proportions and not census.broken_events:
        return Meaning.TRIALS
    if census.not_one:
        return Meaning.UNKNOWN
    return Meaning.FRACTIONS if proportions else Meaning.PLAIN


def unknown_weights_error(proportions: bool) -> ValueError:
    doubt = "the weights are whole numbers, as both counts and survey weights can be"
    counted = "that many identical rows"
    if proportions:
        doubt = "the weights are whole numbers, but the proportions do not make whole numbers of events"
        counted = "that many trials, and the proportions are rounded"
    return ValueError(
        f"summary needs to know what sample_weight means, as the standard errors depend on it: {doubt}. Pass "
        f'weights_are="counts" if a row of weight w stands for {counted}, or weights_are="sampling" for survey, '
        "census or inverse-probability weights."
    )
