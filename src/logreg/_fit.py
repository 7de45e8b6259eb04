"""`fit` wires the stages together."""

from typing import Any, Unpack, cast

import numpy as np

from ._data.rows import Rows
from ._estimates import estimate_for
from ._history import Monitor
from ._inputs.arrays import as_theta, check_choice, check_finite_theta, check_number, is_lazy
from ._inputs.coding import coding_of, recoded
from ._inputs.limits import read_bounds
from ._maths.penalty import PenaltySettings
from ._model import Model, record_of, schema_of
from ._objective import null_theta
from ._online import carry_on, continuing
from ._optimizers.base import Optimizer
from ._optimizers.batch import BatchGD
from ._options import (
    DEFAULT_OPTIMIZER,
    DEFAULTS,
    Options,
    has_intercept,
    opened_data,
    reading_for,
    showing_options,
    with_defaults,
)
from ._problem import Problem, prepare
from ._report import build_model, concerns_about, warn
from ._task import Task
from ._types import Floats


@showing_options(Options, DEFAULTS)
def fit(
    X: Any,
    y: Any,
    *,
    optimizer: Optimizer = DEFAULT_OPTIMIZER,
    l2: float = 0.0,
    l1: float = 0.0,
    standardize: bool = False,
    firth: bool = False,
    start: Any = None,
    **options: Unpack[Options],
) -> Model:
    """Fit a logistic regression. By default this finds the optimum, on raw columns, with no penalty.

    X is an array, a sparse matrix, a data frame or a Dask collection, without a column of ones. y holds
    labels of any kind, or proportions, or names a column of the frame. Or X is a formula and y its frame, as in
    `fit("low ~ age + C(race) * smoke", frame)`. docs/reference.md describes every argument.

    >>> model = fit([[0], [0], [0], [1], [1], [1]], ["no", "no", "yes", "no", "yes", "yes"])
    >>> model.predict_proba([[1]]).round(3)
    array([[0.333, 0.667]])
    """
    options = with_defaults(options, DEFAULTS, "fit")
    l2, l1 = check_number(l2, "l2"), check_number(l1, "l1")
    for name, flag in (("standardize", standardize), ("firth", firth), ("intercept", options["intercept"])):
        if type(flag) is not bool:
            check_choice(flag, name, True, False)
    used = {
        "l1": l1,
        "penalty_factor": options["penalty_factor"] is not None,
        "standardize": standardize,
        "firth": firth,
        "bounds": options["bounds"] is not None,
        "ordinal": options["ordinal"] is not False and options["ordinal"],
        "conditional_on": options["conditional_on"] is not None,
    }
    data, outline = opened_data(X, y, options)
    intercept = has_intercept(options)
    _check_combination(optimizer, [name for name, value in used.items() if value], l2, data.X)
    reading = reading_for(
        options, outline, penalised=bool(l1 or l2), repeats=optimizer.repeats, online=optimizer.online
    )
    earlier = start if isinstance(start, Model) and record_of(start) and optimizer.online else None
    if earlier is not None:
        reading = continuing(reading, earlier, data)
    elif start is not None and not isinstance(start, Model) and np.ndim(start):
        reading = reading._replace(start=as_theta(start, "start"))
    problem = prepare(data, reading, options["threads"])
    penalty = PenaltySettings(
        l2,
        l1,
        reading.coding.factors(problem.schema),
        bool(standardize),
        read_bounds(options["bounds"], problem.schema),
    )
    task = Task(problem, penalty, bool(intercept), estimate_for(firth))
    if earlier is None:
        task.start = _read_start(start, problem, intercept)
    else:
        carry_on(task, earlier)
    if not optimizer.online:
        problem.check_all_classes_present()
    if firth and len(problem.classes) > 2:
        raise ValueError(f"firth=True is for two classes only, but y has {len(problem.classes)}: use l2= instead")
    monitor = Monitor(problem.shape[0] * problem.shape[1], options["progress"], problem.weight, task.continues)
    with monitor, problem.working():
        outcome = optimizer.minimize(task, monitor)
        # In a few rows of a stream, a column can be 1 by chance.
        by_chance = task.continues or (optimizer.online and problem.dataset.n_rows < 20)
        ones = [] if by_chance else _columns_of_ones(task)
        model = build_model(task, outcome, monitor)
    warn(concerns_about(task, outcome, model, ones))
    return model


def _check_combination(optimizer: Any, used: list[str], l2: float, X: Any) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be Newton(), BatchGD(), SinglePassSGD() or DecayingSGD(), not {optimizer!r}")
    for name in used:
        if name not in optimizer.supports:
            others = "the default optimizer, Newton()" + ", or BatchGD()" * (name in BatchGD.supports)
            raise ValueError(f"{type(optimizer).__name__} does not support {name}: use {others}")
    if "firth" in used and (l2 or "l1" in used):
        raise ValueError("firth=True is a penalty of its own: use it without l1 and l2, or use those without it")
    if "firth" in used and (unfit := [name for name in used if name in ("bounds", "ordinal", "conditional_on")]):
        raise ValueError(f"firth=True does not go with {unfit[0]}: for finite coefficients, use l2= instead")
    if optimizer.shuffles and is_lazy(X):
        raise ValueError(
            "DecayingSGD shuffles all rows, which cannot be done exactly on a Dask collection: "
            "use the default optimizer, or SinglePassSGD"
        )


def _start_in_this_coding(start: Any, problem: Problem, intercept: bool) -> Floats:
    schema, source = problem.schema, None
    if isinstance(start, Model):
        if record_of(start) and start.classes.tolist() != problem.classes.tolist():
            raise ValueError(f"start has the classes {start.classes.tolist()}, but y has {problem.classes.tolist()}")
        start, source = start.theta, None if schema_of(start).columns is None else schema_of(start)
    theta = as_theta(start, "start").copy()
    if source is None and schema.levels and theta.shape[1] != problem.shape[1]:
        source = coding_of(theta, schema, "start")
    if source is None or schema.columns is None or source is schema or source.names == schema.names:
        return theta
    return recoded(theta, source, schema, intercept)


def _read_start(start: Any, problem: Problem, intercept: bool) -> Floats | None:
    if start is None:
        return None
    family, null = problem.family, null_theta(problem, problem.ordinal and bool(problem.class_totals.all()))
    shape = family.coefficients(null).shape
    if isinstance(start, Model) or np.ndim(start):
        theta = _start_in_this_coding(start, problem, intercept or problem.family.couples_rows)
    else:
        theta = as_theta([start], "start") * np.ones(shape)
    if theta.shape != shape:
        given = np.shape(start.theta if isinstance(start, Model) else start)
        classes, columns = len(problem.classes), problem.shape[1] - 1
        raise ValueError(f"start has shape {given}, which does not fit {classes} classes and {columns} columns")
    check_finite_theta(theta, "start")
    # Cuts come from a model that has them, or else from the classes' shares.
    cuts = start.cuts if isinstance(start, Model) and start.cuts is not None else family.cuts(null)
    theta = family.from_parts(theta, cuts)
    theta[:, 0] *= intercept
    return theta


def _all_ones(rows: Rows) -> Floats:
    return cast(Floats, rows.X.moments(None, np.ones(rows.X.shape[1]))[1])


def _columns_of_ones(task: Task) -> list[int]:
    """Positions in θ. Only the columns that are 1 in the first rows are read further."""
    data = task.problem.dataset
    if not task.intercept or data.n_rows < 2:
        return []
    candidates = np.logical_and.reduce(data.first_rows() == 1).nonzero()[0]
    if not len(candidates):
        return []
    return cast(list[int], (candidates[data.select(candidates).total(_all_ones) == 0] + 1).tolist())
