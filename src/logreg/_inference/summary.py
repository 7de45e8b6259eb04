"""`summary`: checks that a model and its rows belong together, and chooses the standard errors."""

from functools import partial
from typing import Any

import numpy as np

from .. import _limits
from .._inputs import frames
from .._inputs.arrays import check_choice, is_lazy
from .._inputs.table import Data
from .._model import Model, as_fitted, record_of, schema_of, whole_theta
from .._objective import raw_objective
from .._problem import prepare
from .._status import Status
from .errors import Design, Errors, errors_for
from .heading import describe_data, thin_level_notes
from .likelihood import Likelihood, check_same_rows, not_optimum_error
from .result import Summary
from .weights import Meaning, meaning_of, take_census, unknown_weights_error

# A shorter list of names or arrays gives ways of clustering, and not one label for each row.
_FEWEST_LABELS = 4
_PENALISED = (
    "No standard errors or p-values: an L1 or L2 penalty shrinks the coefficients, so the usual formulas would be "
    "wrong. Refit without it, or with firth=True."
)
_CLASS_WEIGHTED = (
    "No standard errors or p-values: class_weight counts rows that were never observed, which would make noise look "
    "significant. The fit statistics use those weights. Refit without it."
)
_UNKNOWN_WEIGHTS = (
    'No fit statistics: whole weights may be counts or survey weights. If counts, pass weights_are="counts".'
)


def summary(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    weights_are: str | None = None,
    offset: Any = None,
    cov: str = "model",
    cluster: Any = None,
    strata: Any = None,
    conditional_on: Any = None,
    threads: int | None = None,
) -> Summary:
    """Inference for a model, given the rows of its fit. Columns that the fit named need not be named again.

    `weights_are` is "counts" or "sampling", and is needed where the weights could be either. `cov` is "model",
    "robust" (which is "HC0"), "HC1" or "HC3". `cluster=` and `strata=` take one label for each row, or a column's
    name, and `cluster=[a, b]` two of those.
    """
    if not isinstance(model, Model):
        raise TypeError(f"summary's first argument must be a logreg Model, not {type(model).__name__}")
    check_choice(cov, "cov", "model", "robust", "HC0", "HC1", "HC3")
    cluster, second_cluster = _clusters(cluster)
    if (cov == "HC3" and cluster is not None) or (cov in ("HC1", "HC3") and strata is not None):
        raise ValueError(f"cov={cov!r} is for independent rows: with cluster= or strata=, leave it out")
    if second_cluster is not None and strata is not None:
        raise ValueError("a survey's clusters nest within its strata, so with strata= give one cluster")
    if weights_are is not None:
        check_choice(weights_are, "weights_are", "counts", "sampling")
    if strata is not None and weights_are == "counts":
        raise ValueError('strata= describes a survey, whose weights are not counts: leave out weights_are="counts"')
    record = record_of(model)
    withheld = _PENALISED if record and record.penalised else _CLASS_WEIGHTED if record and record.class_factors else ""
    if not withheld and model.theta.size > _limits.HESSIAN_COEFFICIENTS:
        raise ValueError(
            f"the model's {model.theta.size:,} coefficients are past the limit of "
            f"{_limits.HESSIAN_COEFFICIENTS:,} for a covariance matrix"
        )
    data, reading = as_fitted(
        model,
        Data(X, y, sample_weight, offset, cluster, strata, second_cluster, conditional_on=conditional_on),
        "summary",
    )
    _check_design(model, data)
    problem = prepare(data, reading._replace(keeps_inputs=not withheld), threads)
    if problem.shape != whole_theta(model).shape:
        raise ValueError(f"the model has {len(model.classes)} classes, but y has {len(problem.classes)}")
    observed = problem if reading.class_weight is None else prepare(data, reading._replace(class_weight=None), threads)
    design = Design.of(problem)
    with problem.working():
        census = take_census(observed, data.sample_weight is not None)
        meaning = meaning_of(census, observed.proportions, weights_are if strata is None else "sampling")
        heading = describe_data(model, observed, census, meaning)
        if withheld:
            loss = raw_objective(problem).evaluate_first(whole_theta(model)).loss
            check_same_rows(model, problem, loss)
            if model.status not in (Status.CONVERGED, Status.SEPARATED):
                raise not_optimum_error(model)
            notes = (withheld,) + (_UNKNOWN_WEIGHTS,) * (meaning is Meaning.UNKNOWN)
            return Summary(model, problem, loss, None, Errors("", notes=notes), census, meaning, heading)
        likelihood = Likelihood(model, problem)
        if meaning is Meaning.UNKNOWN:
            raise unknown_weights_error(observed.proportions)
        errors_of = partial(errors_for, census=census, meaning=meaning, design=design, cov=cov)
        errors = errors_of(likelihood)
        errors = errors._replace(notes=errors.notes + thin_level_notes(problem, census, meaning))
        return Summary(model, problem, likelihood.loss, likelihood, errors, census, meaning, heading, errors_of)


def _clusters(cluster: Any) -> tuple[Any, Any]:
    """The second is None unless there are two: in a list, or as the columns of a frame or an array."""
    ways = [cluster]
    if isinstance(cluster, list | tuple) and len(cluster) < _FEWEST_LABELS:
        ways = list(cluster) if all(isinstance(way, str) or np.ndim(way) for way in cluster) else ways
    elif frames.is_frame(cluster) and not frames.is_query(cluster) and len(keys := frames.keys_of(cluster)) > 1:
        ways = [cluster[key] for key in keys]
    elif isinstance(cluster, np.ndarray) and cluster.ndim == 2 and cluster.shape[1] > 1:
        ways = list(cluster.T)
    if not 1 <= len(ways) <= 2:
        raise ValueError(f"cluster takes one or two ways of grouping the rows, not {len(ways)}")
    return ways[0], ways[1] if len(ways) == 2 else None


def _check_design(model: Model, data: Data) -> None:
    schema, record = schema_of(model), record_of(model)
    named = record and record.named
    for role, value in (("cluster", data.cluster), ("cluster", data.second_cluster), ("strata", data.strata)):
        if value is not None and is_lazy(data.X):
            raise ValueError(
                f"{role}= needs a sum for every group, so it is not for Dask collections: compute the table first, "
                'or use cov="robust"'
            )
        name = str(value.name) if frames.is_series(value) and hasattr(value, "name") else value
        name = frames.names_of(value)[0] if frames.is_frame(value) and value.shape[1] == 1 else name
        swept_in = named and "y" in named and isinstance(name, str) and name in (schema.columns or ())
        if swept_in and (schema.formula is None or schema.formula.takes_all) and name not in schema.levels:
            raise ValueError(
                f"{role} is the column {name!r}, which the fit took as a numeric feature, as it takes every column "
                f"that it is not told of. Refit on the frame without it, and give summary the whole frame. If it is "
                f"meant to be a feature too, pass {role} as an array."
            )
