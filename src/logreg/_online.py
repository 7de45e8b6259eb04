"""A later batch of online learning: how it is read, and where it starts."""

import numpy as np

from ._inputs import frames
from ._inputs.coding import positions_after_growth
from ._inputs.labels import with_event_last
from ._inputs.reading import Reading, check_no_new_columns
from ._inputs.table import Data
from ._maths.families import family_for
from ._maths.subspace import embedded
from ._model import Model, family_of, online_state_of, record_of, schema_of
from ._scaling import Moments
from ._task import OnlineState, SparseState, Task
from ._types import Indices
from ._wording import listed


def continuing(reading: Reading, earlier: Model, data: Data) -> Reading:
    """A later batch is read as the first one was."""
    if family_of(earlier) != family_for(len(earlier.classes)):
        raise ValueError("online learning cannot continue an ordinal or conditional model: use the default optimizer")
    class_weight, schema, record = reading.class_weight, schema_of(earlier), record_of(earlier)
    if isinstance(class_weight, str) and record and record.class_factors:
        # One batch's balance says little, so the first batch's weights stand.
        class_weight = dict(zip(earlier.classes.tolist(), record.class_factors, strict=True))
    formula = reading.outline and reading.outline.formula
    if formula and not (schema.formula and formula.meaning == schema.formula.meaning):
        raise ValueError(
            f"the formula's terms must be those of the start model, constants too: {listed(schema.factors_of)}"
        )
    if frames.is_frame(data.X):
        check_no_new_columns(schema, frames.feature_names(data.X, data.named.values()))
    if with_event_last(earlier.classes, reading.event) is not earlier.classes:
        raise ValueError(f"event is {reading.event!r}, but the start model's is {earlier.classes.tolist()[1]!r}")
    return reading._replace(schema=schema, classes=earlier.classes, class_weight=class_weight)


def carry_on(task: Task, earlier: Model) -> None:
    """Start the task where the earlier model ended. A new column starts at 0, as if it had been there all along."""
    record, theta, state = record_of(earlier), np.atleast_2d(earlier.theta), online_state_of(earlier)
    assert record is not None
    if (width := task.problem.shape[1]) > theta.shape[1]:
        positions = positions_after_growth(schema_of(earlier), task.problem.schema)
        theta = embedded(theta, positions, width)
        state = state and _widened(state, positions, width)
    if not task.intercept and theta[:, 0].any():
        theta, state = theta * (np.arange(width) > 0), None
    task.start, task.online, task.continues, task.weight_seen = theta, state, True, record.weight


def _widened(state: OnlineState | SparseState, positions: Indices, width: int) -> OnlineState | SparseState:
    if isinstance(state, SparseState):
        tallies = np.ascontiguousarray(embedded(state.tallies.T, positions, width).T)
        return state._replace(
            tallies=tallies, base=None if state.base is None else embedded(state.base, positions, width)
        )
    columns, (weight, *vectors) = positions[1:] - 1, state.moments
    stored = np.full(width - 1, weight)
    stored[columns] = state.stored_weight
    moments = Moments(weight, *embedded(np.array(vectors), columns, width - 1))
    base, iterate, average = (embedded(part, positions, width) for part in (state.base, state.iterate, state.average))
    return state._replace(moments=moments, stored_weight=stored, base=base, iterate=iterate, average=average)
