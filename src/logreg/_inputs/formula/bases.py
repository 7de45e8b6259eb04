"""The transforms that learn from the rows: centring, scaling, polynomials and splines.

Each is learned once, as a piecewise polynomial. That is only numbers, so it can be saved, and it treats new rows
exactly as it did those of the fit. The columns are the same as formulaic's.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._data.dataset import Largest
from ..._maths.subspace import upper_factor
from ..._types import Floats
from ..arrays import as_numbers, check_choice, check_count, check_number

# Past this degree, powers of one variable lose too many digits.
MOST_DEGREE = 12
_MOST_KNOTS = 1000
# Beside a power's own size, what lower powers leave of it when it is only their rounding.
_DEPENDENT = 1e-12


class Piecewise(NamedTuple):
    """As `scipy.interpolate.PPoly` has it. The first and last pieces go on for ever."""

    breaks: Floats
    coefficients: Floats
    """Powers of x less a piece's first break, the highest first × pieces × columns."""

    @property
    def width(self) -> int:
        return int(self.coefficients.shape[2])

    def __call__(self, x: Any, derivative: int = 0) -> Floats:
        from scipy.interpolate import PPoly

        coefficients, breaks = np.ascontiguousarray(self.coefficients), np.ascontiguousarray(self.breaks)
        return PPoly.construct_fast(coefficients, breaks)(x, derivative)  # its checks cost more than one row


class Values(NamedTuple):
    """What a transform learns from."""

    total: Callable[[Callable[[Floats], Any]], Any]
    """A function of the values, `combined` over their partitions."""
    whole: Floats | None
    """None on Dask."""


class NeedsQuantilesError(Exception):
    def __init__(self, count: int) -> None:
        self.count = count


def _extent(x: Floats) -> tuple[int, float, Largest, Largest]:
    return len(x), float(x.sum()), Largest(-x.min()), Largest(x.max())


def _polynomials(origin: float, rising_powers: Any) -> Piecewise:
    """One piece, from a matrix of powers × columns."""
    return Piecewise(np.array([origin, origin + 1 + abs(origin)]), np.array(rising_powers, np.float64)[::-1, None])


def center(x: Values) -> Piecewise:
    return scale(x, scale=False)


def _squares(mean: float, x: Floats) -> float:
    return float(np.square(x - mean).sum())


def scale(x: Values, center: bool = True, scale: bool = True, ddof: float = 1) -> Piecewise:
    check_choice(center, "center", True, False)
    check_choice(scale, "scale", True, False)
    count, total, negated_least, most = x.total(_extent)
    mean, spread = total / count if center else 0.0, 1.0
    if scale:
        if -negated_least == most or count <= check_number(ddof, "ddof"):
            raise ValueError("it does not vary, so it cannot be scaled")
        spread = math.sqrt(x.total(partial(_squares, mean)) / (count - ddof))
    return _polynomials(mean, [[0.0], [1 / spread]])


def standardize(x: Values, center: bool = True, rescale: bool = True, ddof: float = 0) -> Piecewise:
    """patsy's `scale`."""
    return scale(x, center, rescale, ddof)


def _triangle_of_powers(mean: float, unit: float, degree: int, x: Floats) -> list[Floats]:
    return [upper_factor(np.vander((x - mean) / unit, degree + 1, increasing=True))]


def poly(x: Values, degree: int = 1, raw: bool = False) -> Piecewise:
    """Orthonormal on the rows, as in R, or else the `raw` powers."""
    check_choice(raw, "raw", True, False)
    if check_count(degree, "degree") > MOST_DEGREE:
        raise ValueError(f"its degree is past the limit of {MOST_DEGREE}: use a spline, such as cr")
    if raw:
        return _polynomials(0.0, np.eye(degree + 1)[:, 1:])
    count, total, negated_least, most = x.total(_extent)
    mean, unit = total / count, most + negated_least or 1.0
    upper = upper_factor(np.vstack(x.total(partial(_triangle_of_powers, mean, unit, degree))))
    if count <= degree or (np.abs(upper.diagonal()) <= _DEPENDENT * np.linalg.norm(upper, axis=0)).any():
        raise ValueError(f"it has too few different values for a polynomial of degree {degree}: lower the degree")
    powers = np.linalg.inv(upper * np.sign(upper.diagonal())[:, None])
    return _polynomials(mean, powers[:, 1:] / unit ** np.arange(degree + 1.0)[:, None])


def _knots(x: Values, df: Any, knots: Any, bounds: tuple[Any, Any], least_df: int, of_distinct: bool) -> Floats:
    """The bounds, with the inner knots between them. Each column beyond `least_df` adds one at a quantile."""
    if df is not None and knots is not None:
        raise ValueError("give df or knots, not both")
    _, _, negated_least, most = x.total(_extent)
    given = (own if bound is None else bound for bound, own in zip(bounds, (-negated_least, most), strict=True))
    lower, upper = as_numbers(list(given), "lower_bound and upper_bound")
    inner = np.sort(np.ravel(as_numbers([] if knots is None else knots, "knots")))
    count = len(inner) if df is None else check_count(df, "df", least_df) - least_df
    if count > _MOST_KNOTS:
        raise ValueError(f"its {count:,} knots are past the limit of {_MOST_KNOTS:,}")
    if count > len(inner):
        if x.whole is None:
            raise NeedsQuantilesError(count)
        inside = x.whole[(x.whole >= lower) & (x.whole <= upper)]
        if len(inside):
            inner = np.quantile(np.unique(inside) if of_distinct else inside, np.arange(1, count + 1) / (count + 1))
    every = np.array([lower, *inner, upper], np.float64)
    if len(inner) < count or not (np.isfinite(every).all() and (np.diff(every) > 0).all()):
        shown = ", ".join(f"{knot:g}" for knot in inner)
        raise ValueError(
            f"its knots, [{shown}], must differ and lie strictly between its bounds, {lower:g} and {upper:g}. "
            "Lower df, or set knots, lower_bound or upper_bound"
        )
    return every


def _continued(basis: Piecewise, straight: bool) -> Piecewise:
    """With a piece beyond each bound, which is `straight` or level."""
    breaks, coefficients = basis
    ends, reach = breaks[[0, -1]], breaks[-1] - breaks[0]
    slopes, tails = basis(ends, 1) * straight, np.zeros((len(coefficients), 2, basis.width))
    tails[-1] = basis(ends) - slopes * [[reach], [0.0]]
    if straight:
        tails[-2] = slopes
    return Piecewise(
        np.array([ends[0] - reach, *breaks, ends[1] + reach]),
        np.concatenate([tails[:, :1], coefficients, tails[:, 1:]], axis=1),
    )


def bs(
    x: Values,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    *,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "extend",
) -> Piecewise:
    """B-splines without the first, as in R. Beyond the bounds the outer polynomials go on."""
    from scipy.interpolate import BSpline

    check_choice(extrapolation, "extrapolation", "extend", "clip")
    if check_count(degree, "degree") > MOST_DEGREE:
        raise ValueError(f"its degree is past the limit of {MOST_DEGREE}")
    breaks = _knots(x, df, knots, (lower_bound, upper_bound), degree, of_distinct=False)
    splines = BSpline(np.pad(breaks, degree, mode="edge"), np.eye(len(breaks) + degree - 1)[:, 1:], degree)
    taylor = [splines(breaks[:-1], power) / math.factorial(power) for power in range(degree, -1, -1)]
    basis = Piecewise(breaks, np.array(taylor))
    return basis if extrapolation == "extend" else _continued(basis, straight=False)


def _column_sums(basis: Piecewise, x: Floats) -> Floats:
    return np.ones(len(x)) @ basis(x)


def cr(
    x: Values,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    *,
    constraints: str = "center",
    extrapolation: str = "extend",
) -> Piecewise:
    """A natural cubic spline, straight beyond its bounds. Its columns are centred, so they leave out the intercept."""
    from scipy.interpolate import CubicSpline

    check_choice(constraints, "constraints", "center")
    check_choice(extrapolation, "extrapolation", "extend", "clip")
    if df is None and knots is None:
        raise ValueError("give df, such as df=3, or knots")
    breaks = _knots(x, df, knots, (lower_bound, upper_bound), 1, of_distinct=True)
    # Each of these is 1 at one knot and 0 at the others.
    cardinal = Piecewise(breaks, CubicSpline(breaks, np.eye(len(breaks)), bc_type="natural").c)
    cardinal = _continued(cardinal, straight=extrapolation == "extend")
    centred = np.linalg.qr(x.total(partial(_column_sums, cardinal))[:, None], mode="complete")[0][:, 1:]
    return cardinal._replace(coefficients=cardinal.coefficients @ centred)


# Those that give one column, and so may stand inside an expression.
RESCALINGS: dict[str, Callable[..., Piecewise]] = {"center": center, "scale": scale, "standardize": standardize}
BASES: dict[str, Callable[..., Piecewise]] = RESCALINGS | {"poly": poly, "bs": bs, "cr": cr}
