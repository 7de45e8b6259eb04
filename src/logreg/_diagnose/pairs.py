"""Rows in groups are separated just when the differences between their events and their other rows are."""

from dataclasses import replace

import numpy as np

from .._data.choice import block_of
from .._data.dataset import InMemory
from .._data.rows import Rows
from .._maths.binary import BINARY
from .._maths.conditional import events_of, group_counts
from .._objective import Objective


def count_pairs(objective: Objective) -> int:
    assert isinstance(objective.dataset, InMemory)
    _, events, others = group_counts(objective.dataset.rows.y)
    return int(events @ others)


def as_pairs(objective: Objective) -> Objective:
    """A binary objective with a row for each such difference, all of them events."""
    data = objective.dataset
    assert isinstance(data, InMemory)
    rows, (_, events, others) = data.rows, group_counts(data.rows.y)
    event_rows, other_rows = (np.flatnonzero(events_of(rows.y) == outcome) for outcome in (1, 0))
    rivals, first_rival = np.repeat(others, events), np.repeat(np.cumsum(others) - others, events)
    own = np.repeat(event_rows, rivals)
    rival = other_rows[np.arange(len(own)) + np.repeat(first_rival - (np.cumsum(rivals) - rivals), rivals)]
    differences = Rows(
        block_of(rows.X.values[own] - rows.X.values[rival]),
        np.ones(len(own), np.uint8),
        None if rows.weight is None else rows.weight[own],
        None if rows.offset is None else rows.offset[own] - rows.offset[rival],
    )
    return replace(objective, dataset=InMemory(differences, data.workers, data.precision), family=BINARY)
