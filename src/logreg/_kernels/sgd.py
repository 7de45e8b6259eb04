"""The row loop of stochastic gradient descent."""

from typing import NamedTuple

import numpy as np

from .._maths.binary import exp_nonpositive
from .._types import Array, Floats, Indices
from .elementary import binary_terms
from .jit import for_storage, inner_loop, kernel, prefetch, unsigned
from .storage import Csr, RowMajor, prefetch_row

# So that no single row moves a shift of the log-odds by much.
_LEAST_INFORMATION = 100.0
# How much sooner the lag of the average is forgotten than its shift.
_LAG_PACE = 16.0
# A steady stream has a small lag too, which lasts while the coefficients grow. A shift takes on half, up to this.
_LASTING_LAG = 0.03
# Once a run has settled. To go on shortening only the steps of surprising labels would bias it against rare ones.
SETTLED_CURVATURE = 1.0


class Rule(NamedTuple):
    """Columns are read as (x − centre)·inverse. All three vectors are as long as a row of X."""

    centre: Floats
    inverse: Floats
    decay: Floats
    """The L2 strength of each column, applied when a row holds it."""
    shrink: float
    """The L2 strength applied to all columns at every row."""
    intercept: float
    """1, or 0 to hold θ0 at 0."""
    tuned: bool
    """Whether to use the three vectors, and to shorten the steps that would overshoot."""
    forgotten: float
    """The share of the calibration's memory that each row wipes."""


def _load(X: RowMajor | Csr, row: int, ahead: int, rule: Rule, buffer: Floats) -> tuple[int, int]:
    """Put a row's entries in the buffer, start fetching a later row, and return the entries' start and count."""
    raise NotImplementedError("compiled code only")


def _column(X: RowMajor | Csr, start: int, entry: int) -> int:
    raise NotImplementedError("compiled code only")


@for_storage(_load, RowMajor)
def _load_dense(X: RowMajor, row: int, ahead: int, rule: Rule, buffer: Floats) -> tuple[int, int]:
    start, count = unsigned(row * X.stride), unsigned(len(rule.centre))
    prefetch_row(X, ahead, len(rule.centre))
    if rule.tuned:
        for j in range(count):
            buffer[j] = (X.values[start + j] - rule.centre[j]) * rule.inverse[j]
    else:
        for j in range(count):
            buffer[j] = X.values[start + j]
    return start, count


@for_storage(_load, Csr)
def _load_sparse(X: Csr, row: int, ahead: int, rule: Rule, buffer: Floats) -> tuple[int, int]:
    start, count = unsigned(X.starts[row]), unsigned(X.starts[row + 1] - X.starts[row])
    for at in range(np.intp(X.starts[ahead]), np.intp(X.starts[ahead + 1]), 8):
        prefetch(X.values, at)
        prefetch(X.columns, at)
    for j in range(count):
        buffer[j] = X.values[start + j] * (rule.inverse[X.columns[start + j]] if rule.tuned else 1.0)
    return start, count


@for_storage(_column, RowMajor)
def _dense_column(X: RowMajor, start: int, entry: int) -> int:
    return entry


@for_storage(_column, Csr)
def _sparse_column(X: Csr, start: int, entry: int) -> int:
    column: int = X.columns[start + entry]
    return column


@inner_loop
def _softmax_residuals(scores: Floats, label: int) -> float:
    """Turn scores into residuals, and return a bound on the curvature."""
    highest, total = scores[0], 0.0
    for c in range(len(scores)):
        highest = max(highest, scores[c])
    for c in range(len(scores)):
        scores[c] = exp_nonpositive(scores[c] - highest)
        total += scores[c]
    for c in range(len(scores)):
        scores[c] = scores[c] / total - (c == label)
    return -float(scores[label])


@inner_loop
def to_residuals(scores: Floats, label: float) -> float:
    """Turn scores into p − y, and return a bound on the curvature."""
    if len(scores) > 1:
        return _softmax_residuals(scores, int(label))
    scores[0] = binary_terms(scores[0], np.float64(label))[1]
    return float(abs(scores[0]))


@inner_loop
def calibrate(
    calibration: Floats, scores: Floats, latest: Floats, label: float, weight: float, forgotten: float
) -> None:
    """One step of recursive Newton on a `Calibration`, from the scores of the average and of the `latest` iterate."""
    shifts, information, lags = calibration[0], calibration[1], calibration[2]
    for c in range(len(scores)):
        lag = latest[c] - scores[c]
        scores[c] += shifts[c] + lags[c] - min(max(0.5 * lags[c], -_LASTING_LAG), _LASTING_LAG)
        lags[c] += min(_LAG_PACE * forgotten, 1.0) * (lag - lags[c])
    to_residuals(scores, label)
    for c in range(len(scores)):
        p = scores[c] + (label if len(scores) == 1 else 1.0 * (label == c))
        information[c] = (1 - forgotten) * information[c] + weight * p * (1 - p)
        shifts[c] -= weight * scores[c] / max(information[c], weight * _LEAST_INFORMATION)


@inner_loop
def damped(step: float, squared_length: float, curvature: float) -> float:
    """A step that cannot overshoot the row's own optimum by much."""
    return step / (1.0 + 0.25 * step * squared_length * curvature)


@inner_loop
def _multiply(coef: Floats, factor: float) -> None:
    for c in range(coef.shape[0]):
        for j in range(coef.shape[1]):
            coef[c, j] *= factor


@kernel
def sweep(
    X: RowMajor | Csr,
    y: Array,
    weight: Floats,
    offset: Floats,
    order: Indices,
    steps: Floats,
    rule: Rule,
    intercepts: Floats,
    coef: Floats,
    average: Floats,
    calibration: Floats,
) -> None:
    """One update for each row in `order`. `offset` is empty or k × m, and `average` is empty or a θ."""
    buffer, residuals, settled = np.empty(len(rule.centre)), np.empty(len(coef)), np.empty(len(coef))
    # The coefficients are scale × coef, so that shrinking them all costs one multiplication.
    scale = 1.0
    for position in range(len(order)):
        row, ahead = order[position], order[min(position + 8, len(order) - 1)]
        prefetch(y, ahead)
        start, count = _load(X, row, ahead, rule, buffer)
        for c in range(len(coef)):
            dot = 0.0
            for j in range(count):
                dot += buffer[j] * coef[c, _column(X, start, j)]
            residuals[c] = intercepts[c] + scale * dot + (offset[c, row] if offset.size else 0.0)
            if average.size:
                dot = average[c, 0] + (offset[c, row] if offset.size else 0.0)
                for j in range(count):
                    dot += buffer[j] * average[c, _column(X, start, j) + unsigned(1)]
                settled[c] = dot
        w = weight[row] if len(weight) else 1.0
        if average.size and w and rule.intercept:
            calibrate(calibration, settled, residuals, y[row], w, rule.forgotten)
        curvature = max(to_residuals(residuals, y[row]), SETTLED_CURVATURE * (average.size > 0))
        step = plain_step = steps[position] * w
        if rule.tuned:
            length = 1.0
            for j in range(count):
                length += buffer[j] * buffer[j]
            step = damped(step, length, curvature)
        if rule.shrink:
            scale *= 1.0 - step * rule.shrink
            if not 1e-9 < abs(scale) < 1e9:
                _multiply(coef, scale)
                scale = 1.0
        for c in range(len(coef)):
            intercepts[c] -= step * residuals[c] * rule.intercept
            pull = step * residuals[c] if scale == 1.0 else step * residuals[c] / scale
            if len(rule.decay):
                for j in range(count):
                    column = _column(X, start, j)
                    coef[c, column] = (coef[c, column] - pull * buffer[j]) / (1.0 + plain_step * rule.decay[column])
            else:
                for j in range(count):
                    coef[c, _column(X, start, j)] -= pull * buffer[j]
    if scale != 1.0:
        _multiply(coef, scale)
