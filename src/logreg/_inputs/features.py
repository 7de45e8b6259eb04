"""X of any kind, as a matrix: learning a schema from it, or reading it by one."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Indices
from . import frames
from .arrays import as_matrix, width_error
from .missing import column_medians, filled
from .schema import Schema, listed


def learn_features(X: Any, impute: bool, keep_unused: bool, width: int | None, owner: str) -> tuple[Any, Schema]:
    """`width` is the number of encoded columns, where the argument `owner` has fixed it."""
    matrix, schema = _learn(X, impute, keep_unused, width)
    for index, fill in enumerate(schema.fills or ()):
        if fill != fill:
            column = f"column {schema.columns[index]!r}" if schema.columns else schema.describe(index)
            raise ValueError(f"X has no values in {column}, so none can be imputed: drop it")
    if width is not None and matrix.shape[1] != width:
        raise width_error(matrix, width, owner)
    return matrix, schema


def _learn(X: Any, impute: bool, keep_unused: bool, width: int | None) -> tuple[Any, Schema]:
    if not frames.is_frame_or_series(X):
        matrix = as_matrix(X, width)
        check_has_rows(matrix.shape[0])
        schema = Schema(matrix.shape[1], fills=column_medians(matrix) if impute else None)
        return _with_fills(matrix, schema), schema
    frame = frames.as_frame(X)
    check_has_rows(len(frame))
    names = tuple(map(str, frame.columns))
    if len(set(names)) < len(names):
        raise ValueError("X has duplicate column names")
    matrix = frames.numeric_matrix(frame.to_native()) if names else np.empty((len(frame), 0))
    if matrix is not None:
        schema = Schema(len(names), names, fills=column_medians(matrix) if impute else None)
        return _with_fills(matrix, schema), schema
    columns = frames.read_columns(frame, names)
    schema = frames.learn_schema(names, columns, impute, keep_unused)
    return frames.encode(columns, schema), schema


def read_features(X: Any, schema: Schema, unseen: str = "error", place: str = "") -> Any:
    if frames.is_frame_or_series(X) and not frames.is_frame(X):
        X = _read_series(X, schema)
    if frames.is_frame(X):
        as_fitted = not schema.levels and frames.eager_columns(X) == schema.columns
        if as_fitted and (matrix := frames.numeric_matrix(X, known_numeric=True)) is not None:
            return _with_fills(matrix, schema)
        frame = frames.as_frame(X)
        if schema.columns is not None:
            return _read_frame(frame, schema, unseen, place)
        names = tuple(map(str, frame.columns))
        X = _read_frame(frame, Schema(len(names), names), unseen, place)
    elif schema.levels and np.shape(X)[-1:] != (schema.n_columns,):
        raise TypeError(f"the model was fitted on a frame with categorical columns: pass a frame with {schema.columns}")
    matrix = as_matrix(X, schema.n_columns)
    if matrix.shape[1] != schema.n_columns:
        raise width_error(matrix, schema.n_columns, "the model's theta")
    return matrix if schema.fills is None or schema.levels else _with_fills(matrix, schema)


def continued_schema(schema: Schema, X: Any, impute: bool) -> Schema:
    """The schema for a later online batch, which must not bring columns that the model would ignore."""
    if schema.columns is not None and frames.is_frame(X):
        new = [repr(name) for name in map(str, frames.as_frame(X).columns) if name not in schema.columns]
        if new:
            raise ValueError(f"X has columns that the start model lacks: {listed(new)}")
    return replace(schema, fills=fills_from_rows(X, schema, slice(None))) if impute and not schema.fills else schema


def fills_from_rows(X: Any, schema: Schema, rows: Indices | slice) -> tuple[Any, ...]:
    """The fills that some of the rows give. A column with no values in them becomes a constant."""
    if schema.columns is None or not frames.is_frame_or_series(X):
        fills = column_medians(as_matrix(X, schema.n_columns)[rows])
    else:
        pairs = zip(frames.read_columns(frames.as_frame(X), schema.columns), schema.columns, strict=True)
        fills = tuple(frames.fill_of(column, schema.levels.get(name), rows) for column, name in pairs)
    return tuple(fill if fill == fill else 0.0 for fill in fills)


def check_has_rows(n_rows: int) -> None:
    if not n_rows:
        raise ValueError("X has no rows")


def _read_frame(frame: Any, schema: Schema, unseen: str, place: str) -> Any:
    names = schema.columns or ()
    if not names:
        return np.empty((len(frame), 0))
    if not schema.levels:
        keys = frames.column_keys(frame, names)
        positions = {key: index for index, key in enumerate(frame.columns)}
        chosen = frame if keys == frame.columns else frame[:, [positions[key] for key in keys]]
        matrix = frames.numeric_matrix(chosen.to_native())
        if matrix is not None:
            return _with_fills(matrix, schema)
    return frames.encode(frames.read_columns(frame, names), schema, unseen, place)


def _read_series(series: Any, schema: Schema) -> Any:
    """As a frame of one row or one column, or else as a plain vector."""
    names = schema.columns or ()
    # A row taken from a pandas frame keeps its column names in its index.
    labelled = names and hasattr(series, "iloc") and series.index.dtype.kind not in "iu"
    if labelled and (len(names) > 1 or (names[0] in series.index and series.name != names[0])):
        return series.to_frame().T.infer_objects()
    if len(names) == 1:
        return series.to_frame() if series.name else series.to_frame(names[0])
    return series.to_numpy()


def _with_fills(matrix: Any, schema: Schema) -> Any:
    return matrix if schema.fills is None else filled(matrix, np.array(schema.fills))
