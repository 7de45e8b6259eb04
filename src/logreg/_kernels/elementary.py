"""exp and log1p as polynomials. A loop that calls the C library's versions cannot be vectorised."""

import math

import numpy as np

from .._maths import binary
from .._types import Floats
from .jit import compiled_as, float_from_bits, formula, kernel

# ln 2 in two parts; the first has so few bits that its whole multiples are exact.
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.4286068203094173e-06
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(2, 14))
_ATANH_SERIES = tuple(1 / (2 * power + 1) for power in range(12))


@formula
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Twelve coefficients, in Estrin's order: short chains of dependent operations."""
    square = x * x
    fourth = square * square
    low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * square
    middle = (c[4] + c[5] * x) + (c[6] + c[7] * x) * square
    high = (c[8] + c[9] * x) + (c[10] + c[11] * x) * square
    return low + (middle + high * fourth) * fourth


@compiled_as(binary.exp_nonpositive)
def _exp_nonpositive(z: float) -> float:
    bounded = z if z > -750.0 else -750.0
    twos = np.rint(bounded * (1 / math.log(2)))
    rest = (z - twos * _LN2_HIGH) - twos * _LN2_LOW
    series = 1.0 + (rest + rest * rest * _polynomial(_EXP_SERIES, rest))
    # 2^twos may be subnormal, which its exponent bits cannot say: build 2^(twos + 100) instead.
    power = float_from_bits((np.int64(np.int32(twos)) + 1123) << 52)
    return 0.0 if z < -750.0 else series * power * 2.0**-100


@compiled_as(binary.log1p_unit)
def _log1p_unit(fraction: float) -> float:
    # log x = 2·atanh((x − 1)/(x + 1)), with x = 1 + fraction halved when that brings it nearer 1.
    halved = 1.0 if fraction > 0.4142 else 0.0
    ratio = (fraction - halved) / (fraction + 2.0 + halved)
    return 2.0 * ratio * _polynomial(_ATANH_SERIES, ratio * ratio) + halved * math.log(2)


@formula
def log1p_positive(value: float) -> float:
    twos = (np.float64(1.0 + value).view(np.int64) >> 52) - 1023
    fraction = (1.0 + value) * float_from_bits((1023 - twos) << 52) - 1.0 if twos > 0 else value
    return float(binary.log1p_unit(fraction) + twos * math.log(2))


logistic = formula(binary.logistic)
binary_terms = formula(binary.binary_terms)


@kernel
def fill_logistic(scores: Floats, out: Floats) -> None:
    for i in range(len(scores)):
        out[i] = logistic(scores[i])


@kernel
def fill_both_probabilities(scores: Floats, out: Floats) -> None:
    for i in range(len(scores)):
        out[2 * i] = logistic(-scores[i])
        out[2 * i + 1] = logistic(scores[i])
