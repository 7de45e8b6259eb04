"""Scores and probabilities for new rows."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._data.choice import block_of
from ._data.dataset import InMemory
from ._data.rows import Rows
from ._data.threads import Workers
from ._inputs.coding import theta_with_average_level, with_average_level
from ._inputs.groups import group_codes
from ._inputs.missing import bad_values_error, find_bad_values
from ._inputs.schema import Schema
from ._inputs.single import RecordReader, UnusualError
from ._inputs.table import Data, read_table
from ._maths.families import family_for
from ._maths.family import Family
from ._types import Array, Floats, Indices

Finish = Callable[[Floats, Array], None]
# Prediction is one product, a small part of a fit's work.
_SHARE_OF_A_FIT = 0.15
_COMPILED_ROWS = 10_000


def write_scores(scores: Floats, out: Floats) -> None:
    out[...] = scores[0] if len(scores) == 1 else scores.T


def write_probabilities(family: Family, scores: Floats, out: Floats) -> None:
    if len(scores) == 1 and len(out) >= _COMPILED_ROWS:
        from ._kernels.elementary import fill_both_probabilities

        fill_both_probabilities(scores[0], out.reshape(-1))
    else:
        out[...] = family.probabilities(scores).T


def write_labels(family: Family, classes: Array, threshold: float, scores: Floats, out: Array) -> None:
    if len(scores) > 1:
        choices = (scores if len(scores) == len(classes) else family.probabilities(scores)).argmax(axis=0)
    else:
        choices = scores[0] > 0 if threshold == 0.5 else family.probabilities(scores)[1] > threshold
    out[...] = classes.take(choices)


def _log_odds_in_groups(scores: Floats, groups: Indices) -> Floats:
    """Of the softmax within each group: a row's score less the log of the sum of its fellows' exponentials."""
    highest = np.full(groups.max(initial=-1) + 1, -np.inf)
    np.maximum.at(highest, groups, scores)
    odds, leaders = np.exp(scores - highest[groups]), np.empty(len(highest), np.intp)
    leaders[groups[scores == highest[groups]]] = np.flatnonzero(scores == highest[groups])
    # The leader's rivals are summed apart, or they would be lost beside it.
    leads = np.arange(len(scores)) == leaders[groups]
    rivals = np.bincount(groups, odds * ~leads)[groups] + np.where(leads, 0.0, 1 - odds)
    return scores - highest[groups] - np.log(rivals)


@dataclass(frozen=True)
class Scorer:
    """θ, in rows, and the schema that it is for. `finish` writes each row's entry, shaped and typed as in `like`."""

    theta: Floats
    schema: Schema

    def __getstate__(self) -> dict[str, Any]:
        return {"theta": self.theta, "schema": self.schema}  # without what is cached

    @cached_property
    def averaging(self) -> "Scorer":
        """The one that gives a new level the mean effect of the training rows."""
        if self.schema.levels.keys() <= self.schema.pools.keys():
            return self
        schema = with_average_level(self.schema)
        return Scorer(theta_with_average_level(self.theta, self.schema), schema)

    @cached_property
    def _reader(self) -> RecordReader:
        return RecordReader(self.schema)

    def record(self, record: Mapping[str, Any], offset: Any, unseen: str, finish: Finish, like: Array) -> Array | None:
        """None if it has to be read as a table."""
        try:
            places, values = self._reader.entries(record, unseen)
            offset = record[offset] if type(offset) is str else 0.0 if offset is None else offset
            numbers = np.array(values, np.float64)
        except (UnusualError, KeyError, OverflowError):
            return None
        if type(offset) not in (float, int):
            return None
        with np.errstate(all="ignore"):
            scores = self.theta.take(places, 1).dot(numbers)
            if offset:
                scores[-1] += offset
            if not math.isfinite(sum(scores.tolist())):
                return None
            finish(scores[:, None], out := np.empty((1, *like.shape[1:]), like.dtype))
        return out

    def rows(self, unseen: str, finish: Finish, like: Array, data: Data, partition: int | None = None) -> Array:
        theta, schema, table = self.theta, self.schema, read_table(data, self.schema, partition=partition)
        matrix = table.features.encoded(schema, unseen, table.place)
        out = np.empty((matrix.shape[0], *like.shape[1:]), like.dtype)
        block = block_of(matrix, repeats=_SHARE_OF_A_FIT).for_products(family_for(len(theta) + 1))
        rows = Rows(block, out, None, table.numbers("offset"))
        if data.conditional_on is not None:
            with np.errstate(all="ignore"):
                scores = rows.scores(theta)
                if not (failures := int(np.count_nonzero(~np.isfinite(scores)))):
                    finish(_log_odds_in_groups(scores[0], group_codes(table))[None], out)
        elif block.compiled:
            with Workers() as workers:
                failures = InMemory(rows, workers).total(_predict, theta, finish, width=len(theta))
        else:
            failures = _predict(rows, theta, finish)
        if failures:
            raise bad_values_error(*find_bad_values(matrix, 0, table.place), schema)
        return out


@np.errstate(all="ignore")
def _predict(rows: Rows, theta: Floats, finish: Finish) -> int:
    scores = rows.scores(theta)
    finish(scores, rows.y)
    return scores.size - int(np.count_nonzero(np.isfinite(scores)))
