"""A model as scikit-learn's own fitted classes, and only such as converters to ONNX know."""

import re
from typing import Any, NamedTuple

import numpy as np

from .._extras import require
from .._inputs.levels import position_of_unseen
from .._inputs.schema import OTHER, Schema, Term, flag_of
from .._types import Array, Floats

require("sklearn", "scikit-learn", "to_sklearn")

# ruff: noqa: E402
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Binarizer, OneHotEncoder

# Stands for a gap on its way to a flag, since ONNX has no MissingIndicator. Single precision can hold it.
_GAP = 3e38
# Stands for a gap among numbered levels: a whole number that single precision holds exactly.
_GAP_LEVEL = -(2.0**31)
# An encoder can match pandas.NA, but cannot be fitted to it. This keeps its place.
_NA = "\0NA"
_INTERVAL = re.compile(r"[(\[][^,]+, [^,]+[)\]]")


class _Step(NamedTuple):
    """A part of the `ColumnTransformer`."""

    transformer: Any
    example: dict[str, Any]
    """Its columns, each with a value that it accepts."""
    coef: Floats
    """Rows of θ × the columns that it makes."""
    intercept: Any = 0.0
    fills: Any = None
    """For its first part, if that is an imputer."""


def _classifier(coef: Floats, intercept: Floats, classes: Array) -> LogisticRegression:
    classifier = LogisticRegression()
    classifier.coef_, classifier.intercept_, classifier.classes_ = coef.copy(), intercept.copy(), classes.copy()
    classifier.n_features_in_, classifier.n_iter_ = coef.shape[1], np.ones(1, np.int32)
    return classifier


def _column_of(term: Term, schema: Schema) -> str:
    column = schema.formula.factors[term.factors[0]].variable if schema.formula else term.name
    if column is None or len(term.factors) > 1:
        raise ValueError(
            f"to_sklearn takes columns and their levels, but no interaction or transform such as {term.name}: compute "
            "it as a column and refit, or use to_sql"
        )
    return column


def _levels_step(name: str, column: str, table: Floats, schema: Schema, fill: Any, unseen: str) -> _Step:
    """A value that is no level is all zeros, so the coefficient that it should get goes into the intercept."""
    position, types = schema.positions[name], schema.level_types[name]
    stand_in = position_of_unseen(name, schema, unseen)
    filled = None if fill is None else position.get(fill, stand_in)
    places = {level: at for level, at in position.items() if type(level) in types}
    numbered, fills, first = bool(types) and types <= {int, float, bool}, None, []
    if numbered:
        in_single = {float(np.float32(level)): at for level, at in places.items() if level % 1}
        gaps = {} if filled is None else {_GAP_LEVEL: filled}
        places = dict(sorted((in_single | {float(level): at for level, at in places.items()} | gaps).items()))
    elif stand_in is not None and any(_INTERVAL.fullmatch(str(level)) for level in places):
        raise ValueError(
            f"column {column!r} has intervals as levels, which scikit-learn would take for new ones: "
            "give them names, as with pandas.cut's labels=, and refit"
        )
    if filled is not None and numbered:
        fills, first = [_GAP_LEVEL], [SimpleImputer()]
    elif filled is not None:  # ONNX imputes no NaN among text
        places = {None: filled, _NA: filled} | places | {np.nan: filled}
    elif stand_in is not None:  # this changes nothing, but refuses a gap, which would pass for a new level
        places = places or {OTHER: stand_in}
        fills, strategy = list(places)[:1], "mean" if numbered else "constant"
        first = [SimpleImputer(missing_values=fills[0], strategy=strategy, keep_empty_features=True)]
    encoder = OneHotEncoder(
        categories=[np.array(list(places), float if numbered else object)],
        handle_unknown="error" if stand_in is None else "ignore",
    )
    base = np.zeros(len(table)) if stand_in is None else table[:, stand_in]
    example = {column: next(level for level in reversed(places) if level is not np.nan)}
    return _Step(make_pipeline(*first, encoder), example, table[:, list(places.values())] - base[:, None], base, fills)


def _steps(theta: Floats, schema: Schema, unseen: str) -> dict[str, _Step]:
    fills = dict(zip(schema.input_names, schema.fills, strict=True)) if schema.fills else {}
    steps: dict[str, _Step] = {}
    numbers = {}
    for name, term in schema.terms.items():
        if name in schema.levels:
            column = _column_of(term, schema)
            steps[f"levels{len(steps) + 1}"] = _levels_step(
                name, column, term.table(theta), schema, fills.get(column), unseen
            )
        elif name not in schema.flags:
            numbers[_column_of(term, schema)] = term.span.start
    if numbers:
        example, coef = dict.fromkeys(numbers, 0.0), theta[:, list(numbers.values())]
        if fills:
            steps["numbers"] = _Step(make_pipeline(SimpleImputer()), example, coef, fills=[fills[n] for n in numbers])
        else:
            steps["numbers"] = _Step("passthrough", example, coef)
    if schema.flagged:
        steps["flags"] = _Step(
            make_pipeline(SimpleImputer(), Binarizer(threshold=_GAP / 2)),
            dict.fromkeys(schema.flagged, 0.0),
            theta[:, [schema.spans[flag_of(name)].start for name in schema.flagged]],
            fills=[_GAP] * len(schema.flagged),
        )
    return steps


def estimator(theta: Floats, classes: Array, schema: Schema, unseen: str) -> Any:
    """θ is in rows."""
    if schema.columns is None and schema.fills is None:
        return _classifier(theta[:, 1:], theta[:, 0], classes)
    if not (steps := _steps(theta, schema, unseen)):
        raise ValueError("the model has only an intercept, and scikit-learn needs a column")
    values = {name: value for step in reversed(steps.values()) for name, value in step.example.items()}
    example: Any = [[values[name] for name in schema.input_names]]
    if schema.columns is not None:
        example = require("pandas", "pandas", "to_sklearn").DataFrame(example, columns=list(schema.columns))
    key = {name: at if schema.columns is None else name for at, name in enumerate(schema.input_names)}
    parts = [(label, step.transformer, [key[name] for name in step.example]) for label, step in steps.items()]
    columns = ColumnTransformer(parts).fit(example)
    for label, step in steps.items():
        if step.fills is not None:
            columns.named_transformers_[label][0].statistics_[:] = step.fills
    for label in steps.keys() - {"numbers", "flags"}:
        if _NA in (levels := columns.named_transformers_[label][-1].categories_[0]).tolist():
            levels[levels.tolist().index(_NA)] = require("pandas", "pandas", "to_sklearn").NA
    coef, intercept = np.hstack([step.coef for step in steps.values()]), sum(step.intercept for step in steps.values())
    return Pipeline([("columns", columns), ("classifier", _classifier(coef, theta[:, 0] + intercept, classes))])
