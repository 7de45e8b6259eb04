"""`bounds=`, as limits on the encoded columns' coefficients."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._maths.bounds import Bounds
from .coding import by_name
from .columns import is_number
from .schema import Schema

_FORM = 'one (lower, upper) pair for all coefficients, a pair for each, or a dict such as {"income": (0, None)}'


def _is_pair(value: Any) -> bool:
    sized = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return sized and len(value) == 2 and all(end is None or is_number(end) for end in value)


def _pair(value: Any, name: str) -> tuple[float, float]:
    if not _is_pair(value):
        raise TypeError(f"the bounds of {name} must be (lower, upper), with None for no limit, not {value!r}")
    lower, upper = (
        default if end is None else float(end) for end, default in zip(value, (-math.inf, math.inf), strict=True)
    )
    if not (lower <= upper and lower < math.inf and upper > -math.inf):
        raise ValueError(f"the bounds of {name} leave it no value: {tuple(value)!r}")
    return lower, upper


def read_bounds(given: Any, schema: Schema) -> Bounds | None:
    """For a row of θ. None if there are no limits."""
    if given is None:
        return None
    if isinstance(given, Mapping):
        if "intercept" in given and "intercept" not in schema.input_names:
            raise ValueError(
                "bounds cannot limit the intercept. To fix it, pass intercept=False and give it as offset=."
            )
        named = {str(name): _pair(pair, repr(name)) for name, pair in given.items()}
        pairs = by_name(named, schema, schema.names[1:], (-math.inf, math.inf), "bounds")
    elif _is_pair(given):
        pairs = [_pair(given, "the coefficients")] * schema.n_columns
    elif isinstance(given, tuple | list | np.ndarray) and np.shape(np.array(given, object)) == (schema.n_columns, 2):
        pairs = [_pair(pair, repr(name)) for pair, name in zip(given, schema.names[1:], strict=True)]
    else:
        raise TypeError(f"bounds must be {_FORM}. There are {schema.n_columns:,} coefficients besides the intercept.")
    lower, upper = np.array([(-math.inf, math.inf), *pairs]).T.copy()
    bounds = Bounds(lower, upper)
    return bounds if bounds.limited.any() else None
