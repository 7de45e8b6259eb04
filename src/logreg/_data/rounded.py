"""A copy of a dense block at a byte an entry, which a pass reads several times as fast."""

import numpy as np

from .._kernels import rounding
from .._scaling import Scaling
from .._types import Floats
from . import prices
from .compiled import CompiledDense
from .threads import Workers

# A byte has room for this many steps across a column's range, and for the shift that keeps its centre exact.
_STEPS = 252
# In standard units. With longer tails, most rows would crowd into a few steps.
_WIDEST_RANGE = 20


class Rounded(CompiledDense):
    prices = prices.ROUNDED
    native_types = (np.int8,)
    cached_entries = 8 * CompiledDense.cached_entries

    @staticmethod
    def of(values: Floats, scaling: Scaling, workers: Workers) -> tuple["Rounded", Scaling] | None:
        """And the scaling under which its standard columns are about those of `values`. None if it would be coarse."""
        (m, n), by_column = values.shape, abs(values.strides[0]) < abs(values.strides[1])
        length = -(-m // (2 + values.size // CompiledDense.cached_entries))
        tops, copy = range(0, m, length), np.empty((m, n), np.int8, "F" if by_column else "C")

        def range_of(top: int) -> Floats:
            part, ends = CompiledDense(values[top : top + length]), np.array([values[top], values[top]], np.float64)
            rounding.widen(part.storage, part.shape[0], *ends)
            return ends

        def fill(top: int) -> None:
            part = CompiledDense(values[top : top + length])
            out, stride = (copy.ravel("F")[top:], m) if by_column else (copy[top:].ravel(), n)
            rounding.round_entries(part.storage, part.shape[0], middle, inverse, out, stride)

        ends = np.concatenate(workers.map(range_of, tops))
        least, most = ends.min(axis=0), ends.max(axis=0)
        step = np.where(most > least, (most - least) / _STEPS, 1.0)
        if np.median((most - least) * scaling.inverse[1:]) > _WIDEST_RANGE:
            return None
        shift = np.rint(((least + most) / 2 - scaling.centre[1:]) / step)
        middle, inverse = scaling.centre[1:] + shift * step, 1 / step
        workers.map(fill, tops)
        return Rounded(copy), Scaling(np.append(0.0, -shift), scaling.inverse * np.append(1.0, step))
