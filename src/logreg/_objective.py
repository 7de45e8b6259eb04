"""The summed loss of a dataset as a function of θ. Owns the intercept and the coordinates."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, cast

import numpy as np

from ._data.blocks import Dense
from ._data.dataset import Dataset, InMemory
from ._data.rows import Rows
from ._maths.family import Family
from ._problem import NotFiniteError, Problem
from ._scaling import Moments, Scaling, Unscaled
from ._types import Floats, Indices, Mask

# A sum's rounding error as a share of its terms' sizes, with a margin.
SUM_ROUNDING = 8 * np.finfo(np.float64).eps


class Probe(Protocol):
    """Something more to sum during a pass, while the rows are in the cache."""

    @property
    def size(self) -> int: ...

    def collect(self, rows: Rows, family: Family, fitted: Floats) -> Any: ...


class Point(NamedTuple):
    theta: Floats
    loss: float
    gradient: Floats
    collected: Any = None


@dataclass
class Objective:
    dataset: Dataset
    family: Family
    scaling: Scaling
    """Between this objective's θ and the user's."""
    applied: Scaling
    """Between this objective's θ and the dataset's, which may be a standardised copy."""
    free: Mask
    """The entries of a row of θ that may move. The others stay 0."""
    means: Floats
    """Of the standardised columns, the ones first."""
    weight: float
    precision: float
    """The relative rounding error of the user's values."""
    held: Mask | None = None
    """Entries of θ that stay as they are, although their columns are free."""

    has_exact_hessian: ClassVar[bool] = True
    """Whether the Hessian that a probe collects is this objective's own."""

    def __post_init__(self) -> None:
        self.shape = (self.family.n_scores, len(self.free))
        self.pinned: Indices = (~self.free).nonzero()[0]

    @cached_property
    def movable(self) -> Mask:
        """Shaped as θ."""
        movable = self.family.movable(self.free)
        return movable if self.held is None else movable & ~self.held

    @property
    def n_parameters(self) -> int:
        return len(self.family.subspace(self.movable, self.no_ridge, np.ones(self.shape[0])).positions)

    @cached_property
    def _all_movable(self) -> bool:
        return bool(self.movable.all())

    @property
    def origin(self) -> Floats:
        """The θ with no coefficients at which all classes are equally likely."""
        theta = np.zeros(self.shape)
        theta[:, 0] = self.family.null_scores(np.ones(self.family.n_classes))
        return theta

    @cached_property
    def no_ridge(self) -> Mask:
        return np.zeros(self.shape[1], bool)

    @property
    def mean_weight(self) -> float:
        return self.weight / self.dataset.n_rows

    def evaluate(self, theta: Floats, probe: Probe | None = None) -> Point:
        size = theta.size if probe is None else theta.size + probe.size
        raw = self.applied.raw_theta(theta)
        loss, gradient, collected = self.dataset.total(_evaluate, self.family, raw, probe, size=size, width=len(theta))
        gradient = self.applied.standard_gradient(gradient)
        if not self._all_movable:
            gradient[~self.movable] = 0.0
        return Point(theta, loss, gradient, collected)

    def loss_at(self, theta: Floats) -> float:
        return self.dataset.total(_loss, self.family, self.applied.raw_theta(theta), width=len(theta))

    def evaluate_first(self, theta: Floats, probe: Probe | None = None) -> Point:
        """A fit's first pass doubles as its check for NaN and infinity."""
        point = self.evaluate(theta, probe)
        if not point.loss < np.inf:
            raise NotFiniteError
        return point

    def gradient_rounding(self, point: Point, sizes: Floats) -> Floats:
        """About how wrong each entry of the gradient may be. `sizes` are the roots of the Hessian's diagonal."""
        residuals = abs(point.loss)  # no residual exceeds its row's loss
        terms = math.sqrt(residuals) * np.abs(sizes) + self.applied.offsets(np.array([residuals**2]))
        # Within a group, a column can lose all its curvature while its rows keep residuals, which cancel.
        return SUM_ROUNDING * (terms + residuals * self.family.couples_rows)

    def restricted(self, positions: Indices) -> "Objective":
        """The objective in some entries of θ's rows, the intercept's first, with the others at 0."""
        dataset = self.dataset.select(positions[1:] - 1)
        return replace(
            self,
            dataset=dataset,
            scaling=self.scaling.restricted(positions),
            applied=self.applied.restricted(positions),
            free=self.free[positions],
            means=self.means[positions],
            held=None if self.held is None else self.held[:, positions],
        )

    def pinning(self, positions: Sequence[int]) -> "Objective":
        free = self.free.copy()
        free[list(positions)] = False
        return replace(self, free=free)

    def start_from(self, raw: Floats) -> Floats:
        theta: Floats = self.scaling.standard_theta(raw) * self.free
        return theta


def _evaluate(rows: Rows, family: Family, theta: Floats, probe: Probe | None) -> tuple[float, Floats, Any]:
    total, gradient, fitted = rows.X.loss_and_gradient(
        family, theta, rows.y, rows.weight, rows.offset, probe is not None
    )
    return total, gradient, None if probe is None else probe.collect(rows, family, fitted)


def _loss(rows: Rows, family: Family, theta: Floats) -> float:
    return rows.X.loss(family, theta, rows.y, rows.weight, rows.offset)


def _moments(rows: Rows, centre: Floats) -> tuple[float, Floats]:
    return rows.total_weight(), rows.X.moments(rows.weight, centre)


class Columns(NamedTuple):
    """What the columns are like, before any θ."""

    few: Floats
    """A few values of each, sorted."""
    moments: Moments
    all_seen: bool
    """Whether every column that varies does so in the sample."""

    @property
    def typical(self) -> Floats:
        """For each column, a value that it holds and that is no outlier."""
        return cast(Floats, self.few[len(self.few) // 2])

    @property
    def robust_means(self) -> Floats:
        """The means, unless an outlier has dragged one far from the other rows."""
        return np.clip(self.moments.mean, self.few[len(self.few) // 8], self.few[-1 - len(self.few) // 8])


def measure_columns(problem: Problem, sample: Dataset | None = None) -> Columns:
    """From a sample the moments are estimates, but a variance of 0 always means a constant column."""
    # A sample would miss too many of a sparse matrix's columns, and reading them all is cheap.
    sample = None if problem.dataset.sparse and problem.dataset.in_memory else sample
    source = sample or problem.dataset
    few = source.spread_rows()
    few.sort(axis=0)
    typical = few[len(few) // 2]
    weight, sums = source.total(_moments, typical, size=3 * len(typical))
    sums /= weight
    n_varying = np.count_nonzero(sums[1])
    if sample is not None and n_varying < len(typical):
        unseen = np.flatnonzero(sums[1] == 0)
        _, exact = problem.dataset.select(unseen).total(_moments, typical[unseen], size=3 * len(unseen))
        sums[:, unseen] = exact / problem.weight
    gap, square = sums
    if not np.add.reduce(square) < np.inf:
        raise NotFiniteError
    if len(square) and square.min() < 1e-280 and gap[square < 1e-280].any():
        column = problem.schema.describe(int(np.argmax((square < 1e-280) & (gap != 0))))
        raise ValueError(f"X's {column} varies by less than 1e-140, so the arithmetic underflows: rescale it")
    moments = Moments(float(weight), typical + gap, np.maximum(square - gap * gap, 1e-16 * square))
    return Columns(few, moments, bool(np.count_nonzero(square) == n_varying))


def given_variances(problem: Problem, columns: Columns) -> Floats:
    """Of the user's own columns, which a conditional fit has replaced by differences."""
    return (
        columns if problem.given is None else measure_columns(replace(problem, dataset=problem.given))
    ).moments.variance


def raw_objective(problem: Problem, intercept: bool = True) -> Objective:
    unscaled = Unscaled.of_width(problem.dataset.n_columns)
    free = np.ones(problem.shape[1], bool)
    free[0] = intercept
    data = problem.dataset
    return Objective(data, problem.family, unscaled, unscaled, free, unscaled.centre, problem.weight, data.precision)


def standard_objective(problem: Problem, intercept: bool, centre: Floats, moments: Moments) -> Objective:
    """The objective in standard coordinates about `centre`. Without an intercept, nothing can be centred."""
    if not intercept:
        centre = np.zeros(len(centre))
    gaps = moments.mean - centre
    mean_square = moments.variance + gaps * gaps
    scaling = applied = Scaling.of_columns(centre, mean_square)
    free = np.empty(problem.shape[1], bool)
    free[0], free[1:] = intercept, mean_square > 0
    means = scaling.inverse.copy()
    means[1:] *= gaps
    dataset = problem.dataset
    if isinstance(dataset, InMemory) and type(X := dataset.rows.X) is Dense:
        y = dataset.rows.y.astype(np.float64) if problem.shape[0] == 1 else dataset.rows.y
        rows = dataset.rows._replace(X=X.standardised(scaling), y=y, inputs=None)
        dataset, applied = InMemory(rows, dataset.workers), Unscaled.of_width(len(centre))
    return Objective(dataset, problem.family, scaling, applied, free, means, problem.weight, problem.dataset.precision)


def null_theta(problem: Problem, intercept: bool) -> Floats:
    """The optimum of the intercept alone, if there is no offset. It is the same in all coordinates."""
    theta = np.zeros(problem.shape)
    if intercept:
        theta[:, 0] = problem.family.null_scores(problem.class_totals)
    return theta


def null_loss(class_totals: Floats) -> float:
    present = class_totals[class_totals > 0]
    return -float(present @ np.log(present / present.sum()))
