"""Linear combinations of the coefficients: contrasts, and the log-odds of new rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from .._data.choice import block_of
from .._data.rows import Rows
from .._inputs.coding import theta_with_average_level
from .._inputs.columns import is_number
from .._inputs.missing import bad_values_error, find_bad_values
from .._inputs.schema import Schema
from .._inputs.table import Data, read_table
from .._types import Floats
from .._wording import choices
from .estimates import EstimateTable, Link, Wording
from .fitted import ALIASING_ROUNDING, Fitted

_BATCH_NUMBERS = 2**20
_PRINTED_ROWS = 60


def _entry(fitted: Fitted, key: Any) -> tuple[int | None, int]:
    """The class, or None for each in turn, and the position in a row of θ."""
    labels, names = fitted.problem.classes.tolist(), fitted.schema.names
    label, name = key if isinstance(key, tuple) and len(key) == 2 and len(fitted.reasons) > 1 else (None, key)
    if name not in names:
        raise ValueError(f"{name!r} is none of the model's coefficients, which are {choices(names)}")
    if label is not None and label not in labels:
        raise ValueError(f"{label!r} is none of the model's classes, which are {choices(labels)}")
    return None if label is None else labels.index(label), names.index(name)


def _weights(fitted: Fitted, combination: Any) -> Floats:
    """A stack of θ-shaped arrays: one for each score, or only one if the keys name their classes."""
    if not isinstance(combination, Mapping) or not combination:
        raise TypeError(f'a contrast is a dict from coefficient to weight, such as {{"{fitted.schema.names[-1]}": 1}}')
    entries, k = [_entry(fitted, key) for key in combination], len(fitted.reasons)
    if len({label is None for label, _ in entries}) > 1:
        raise ValueError("a contrast's keys must all be names, or all (class, name) pairs")
    weights = np.zeros((k if entries[0][0] is None else 1, *fitted.reasons.shape))
    for (label, position), (key, weight) in zip(entries, combination.items(), strict=True):
        if not (is_number(weight) and math.isfinite(weight)):
            raise ValueError(f"the weight of {key!r} must be a finite number, not {weight!r}")
        weights[:, :, position] += float(weight) * (np.eye(k) if label is None else np.eye(k)[label])
    return weights


def _spelled(combination: Mapping[Any, Any]) -> str:
    text = ""
    for key, weight in combination.items():
        name = f"{key[1]} ({key[0]})" if isinstance(key, tuple) else key
        text += f" {'-' if weight < 0 else '+'} {f'{abs(weight):g} * ' * (abs(weight) != 1)}{name}"
    return text.removeprefix(" + ").strip()


def _score_change(fitted: Fitted, weights: Floats) -> Floats:
    """The size of each combination in standard deviations of the columns, so that its units decide nothing."""
    return np.asarray(np.abs(weights * fitted.likelihood.plain.scaling.inverse).max(axis=(2, 3)) + 1e-300)


def contrast(fitted: Fitted, combinations: Any) -> EstimateTable:
    listed = list(combinations) if isinstance(combinations, Sequence) and combinations else [combinations]
    stacks = [_weights(fitted, combination) for combination in listed]
    if len(set(map(len, stacks))) > 1:
        raise ValueError("the contrasts' keys must all be names, or all (class, name) pairs")
    weights, likelihood = np.stack(stacks, axis=1), fitted.likelihood
    remarks = np.full(weights.shape[:2], "", object)
    endless = fitted.is_endless(
        np.tensordot(likelihood.to_user(likelihood.root), weights, ([1, 2], [2, 3])) / _score_change(fitted, weights)
    )
    remarks[((weights != 0) & (fitted.reasons == "separated")).any(axis=(2, 3)) & endless] = "separated"
    remarks[((weights != 0) & fitted.redundant).any(axis=(2, 3))] = "redundant"
    remarks[((weights != 0) & (fitted.reasons == "at bound")).any(axis=(2, 3))] = "at bound"
    estimate = np.tensordot(weights, likelihood.to_user(likelihood.theta), 2)
    se = fitted.covariance.errors(np.tensordot(likelihood.to_user(fitted.covariance.root), weights, ([1, 2], [2, 3])))
    estimate, se = np.where(remarks == "", estimate, np.nan), np.where((remarks == "") & (se > 0), se, np.nan)
    heading = fitted.heading("Linear combinations of the coefficients, in log-odds")
    return EstimateTable(
        fitted.by_class(estimate),
        fitted.by_class(se),
        tuple(map(_spelled, listed)),
        fitted.problem.classes[: 0 if fitted.problem.ordinal else None],  # ordered classes share their coefficients
        fitted.errors.df,
        Wording(heading, fitted.by_class(remarks), skip=int(len(weights) > 1)),
    )


def _log_odds(fitted: Fitted, rows: Rows, theta: Floats, root: Floats) -> tuple[Floats, Floats]:
    """Of each class against the rest, and the deviations of those."""
    log_odds, slopes = fitted.problem.family.log_odds(rows.scores(theta))
    changes = rows.X.scores(root.reshape(-1, root.shape[-1])).reshape(*root.shape[:2], len(rows.y))
    return log_odds, np.einsum("acm,rcm->ram", slopes, changes)


def predictions(fitted: Fitted, data: Data, schema: Schema, unseen: str) -> EstimateTable:
    """`schema` is the fit's, or that with an average level."""

    def laid_out(theta: Floats) -> Floats:
        return theta if schema.levels == fitted.schema.levels else theta_with_average_level(theta, fitted.schema)

    table, likelihood = read_table(data, schema), fitted.likelihood
    matrix, n_rows = table.features.encoded(schema, unseen, table.place), len(table.features)
    counts, found = find_bad_values(matrix, 0, table.place)
    if found:
        raise bad_values_error(counts, found, schema)
    rows = Rows(block_of(matrix, repeats=0), np.empty(n_rows), None, table.numbers("offset"))
    theta, root = laid_out(fitted.theta), laid_out(likelihood.to_raw(fitted.covariance.root))
    endless_root = laid_out(fitted.endless_root) if fitted.separated.any() else None
    log_odds, se = np.empty((2, fitted.problem.family.n_shown, n_rows))
    remarks = np.full(se.shape, "", object)
    for part in rows.slices(max(1, _BATCH_NUMBERS // (len(root) * len(fitted.theta) + 1))):
        at = slice(part.first, part.first + len(part.y))
        log_odds[:, at], deviations = _log_odds(fitted, part, theta, root)
        se[:, at] = fitted.covariance.errors(deviations)
        if endless_root is not None:
            remarks[:, at][fitted.is_endless(_log_odds(fitted, part, theta, endless_root)[1])] = "separated"
    se[remarks != ""] = np.nan
    if fitted.redundant.any():
        unknown = np.abs(rows.X.scores(laid_out(fitted.aliasing))[0]) > ALIASING_ROUNDING
        log_odds[:, unknown], se[:, unknown], remarks[:, unknown] = np.nan, np.nan, "not estimable"
    log_odds, se, remarks = map(fitted.by_class, (log_odds, se, remarks))
    heading = fitted.heading(f"Predicted probability of {fitted.whose}, with limits and tests on the log-odds scale")
    return EstimateTable(
        special.expit(log_odds),
        special.expit(log_odds) * special.expit(-log_odds) * se,
        tuple(map(str, range(n_rows))),
        fitted.problem.classes,
        fitted.errors.df,
        Wording(heading, remarks, most_rows=_PRINTED_ROWS),
        Link(log_odds, se, special.expit),
    )
