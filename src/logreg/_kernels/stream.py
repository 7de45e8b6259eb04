"""The row loop of self-tuned SGD on sparse rows. It reads and writes only the columns that a row holds."""

import math
from typing import NamedTuple

import numpy as np

from .._maths import schedule
from .._types import Array, Floats
from .jit import formula, inner_loop, kernel, prefetch, unsigned
from .sgd import SETTLED_CURVATURE, calibrate, damped, to_residuals
from .storage import Csr

_ROWS_AHEAD = 3
# So that a value whose square underflows still has a unit.
_LEAST_SQUARE = 1e-300

tuned_step, kept_of_average = formula(schedule.tuned_step), formula(schedule.kept_of_average)
forgotten_by_calibration = formula(schedule.forgotten_by_calibration)


class Settings(NamedTuple):
    l2: float
    intercept: float
    """1, or 0 to hold θ0 at 0."""
    mean_weight: float
    unevenness: float
    half_life: float
    last_weight: float
    """Of all rows, once this batch is over."""
    inherited: float


@inner_loop
def _fetch(X: Csr, row: int, tallies: Floats, width: int, theta: Floats) -> None:
    for at in range(unsigned(X.starts[row]), unsigned(X.starts[row + 1])):
        place = unsigned(X.columns[at]) + unsigned(1)
        prefetch(tallies, place * unsigned(width))
        prefetch(theta, place)


@inner_loop
def _tally(
    X: Csr, row: int, weights: tuple[float, float], intercept: float, tallies: Floats, places: Array, entries: Floats
) -> int:
    """List the row's entries, the intercept's first, each with its column's totals so far. Gives their number.

    The weights are that of the row, and what a column's first entry stands for.
    """
    start, count = unsigned(X.starts[row]), unsigned(0)
    for at in range(unsigned(X.starts[row + 1]) - start + unsigned(1)):
        place = unsigned(X.columns[start + at - unsigned(1)]) + unsigned(1) if at else unsigned(0)
        x = np.float64(X.values[start + at - unsigned(1)]) if at else intercept
        if x:
            weight = weights[0] if tallies[place, 0] else weights[1]
            tallies[place, 0] += weight
            tallies[place, 1] += weight * x * x
            places[count], entries[0, count] = place, x
            entries[1, count], entries[2, count] = tallies[place, 0], tallies[place, 1]
            count += unsigned(1)
    return int(count)


@kernel
def sweep(
    X: Csr,
    y: Array,
    weight: Floats,
    offset: Floats,
    settings: Settings,
    before: tuple[int, float, float],
    tallies: Floats,
    calibration: Floats,
    base: Floats,
    theta: Floats,
) -> tuple[int, float, float]:
    """Update `tallies`, `calibration` and θ, as in a `SparseState`. Takes and gives its rows, weight and row length.

    Each column is measured in the root mean square of its own entries so far, as in Ross, Mineiro and Langford (2013).
    Its steps are longer the rarer it is, and its average ages only with the rows that hold it.
    """
    (done, total, row_length), k, m = before, len(theta), len(y)
    longest = 1 + np.max(X.starts[1:] - X.starts[:-1])
    places, entries = np.empty(longest, np.uintp), np.empty((3, longest))
    scaled, units, pulls, kept = np.empty((4, longest))
    decays, residuals, settled = np.empty(longest), np.empty(k), np.empty(k)
    for row in range(m):
        _fetch(X, min(row + _ROWS_AHEAD, m - 1), tallies, tallies.shape[1], theta)
        w, done = weight[row] if len(weight) else 1.0, done + 1
        if not w:
            continue
        total += w
        # Take a column to have been as common in the rows of another optimizer, so as not to undo its work.
        own = max(total - settings.inherited, w)
        count, length = (
            unsigned(_tally(X, row, (w, w * total / own), settings.intercept, tallies, places, entries)),
            0.0,
        )
        l2 = settings.l2 * total / settings.last_weight  # so that each row bears an equal share
        fading = math.log(2) * done / settings.half_life
        for j in range(count):
            held, inverse = entries[1, j], 1 / entries[1, j]
            units[j], gain = math.sqrt(held / max(entries[2, j], _LEAST_SQUARE)), math.sqrt(total * inverse)
            scaled[j] = entries[0, j] * units[j]
            pulls[j] = scaled[j] * gain
            length += pulls[j] * scaled[j]
            kept[j] = min(kept_of_average(w * inverse), max(1 - fading * w * inverse, 0.0))
            decays[j] = l2 * units[j] * units[j] * gain * inverse if places[j] else 0.0
        row_length = length + kept_of_average(w / own) * (row_length - length)
        for c in range(k):
            score = average = offset[row] if len(offset) else 0.0
            for j in range(count):
                known = entries[0, j] * base[c, places[j]] if base.size else 0.0
                score += known + scaled[j] * tallies[places[j], 2 + c]
                average += known + scaled[j] * tallies[places[j], 2 + k + c]
            residuals[c], settled[c] = score, average
        is_settled = done > schedule.SETTLED_ROWS
        if is_settled and settings.intercept:
            calibrate(calibration, settled, residuals, y[row], w, forgotten_by_calibration(done, settings.half_life))
        curvature = max(to_residuals(residuals, y[row]), SETTLED_CURVATURE * is_settled)
        plain = w * tuned_step(done - 1, row_length, settings.mean_weight, settings.unevenness, settings.half_life)
        step = damped(plain, length, curvature)
        for j in range(count):
            decays[j] = 1 / (1 + plain * decays[j])
        for c in range(k):
            pull = step * residuals[c]
            for j in range(count):
                place = places[j]
                known = base[c, place] if base.size else 0.0
                iterate = (tallies[place, 2 + c] - pull * pulls[j]) * decays[j]
                if base.size:  # the penalty pulls all of θ towards 0
                    iterate -= known / units[j] * (1 - decays[j])
                average = iterate + kept[j] * (tallies[place, 2 + k + c] - iterate)
                tallies[place, 2 + c], tallies[place, 2 + k + c] = iterate, average
                theta[c, place] = known + average * units[j] + (0.0 if place else calibration[0, c])
    return done, total, row_length
