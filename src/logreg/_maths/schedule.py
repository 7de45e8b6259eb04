"""The steps and the averaging of self-tuned SGD. These run both as NumPy and compiled."""

import math
from typing import Any

import numpy as np

# A row's squared length counts as this much more, so that narrow data get no huge steps.
_LENGTH_FLOOR = 4
# The first step, beside 1 / length²; and after how many times length² rows the steps begin to fall.
_FIRST_STEP, _PATIENCE = 4.0, 30.0
# With a half-life, the steps stop falling after this many of them.
_AGEING_HALF_LIVES = 4
# The calibration weighs rows by this power of their position.
_CALIBRATION_POWER = 2.0
# From this many rows on, the average is steady enough to be calibrated.
SETTLED_ROWS = 10_000


def tuned_step(rows_before: Any, row_length: float, mean_weight: float, unevenness: float, half_life: float) -> Any:
    """Long at first, then falling as 1/√t. Averaging (Polyak and Juditsky, 1992) removes the noise that it leaves.

    `row_length` is the mean squared length of the standardised rows, and `unevenness` is how many rows it takes to say
    as much as one would if the weights were equal.
    """
    length = row_length + _LENGTH_FLOOR
    visits = np.minimum(rows_before, _AGEING_HALF_LIVES * half_life) / (_PATIENCE * length * unevenness)
    return _FIRST_STEP / (length * mean_weight * unevenness) / np.sqrt(1 + visits)


def kept_of_average(newest_share: float) -> float:
    """The share of an average that is older than its newest rows. With weights of t³, it forgets the early iterates."""
    square = (1 - newest_share) * (1 - newest_share)
    return square * square


def forgotten_by_calibration(rows: int, half_life: float) -> float:
    """The share of its memory that a row wipes."""
    return max(_CALIBRATION_POWER / rows, math.log(2) / max(half_life, 1.0))
