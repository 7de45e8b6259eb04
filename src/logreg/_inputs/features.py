"""X of any kind: opening it, finding its gaps, and encoding it by a schema."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._data.choice import block_of
from .._data.rows import Place
from .._types import Array, Floats, Indices, Mask
from .._wording import choices
from . import frames
from .arrays import as_matrix, width_error
from .coding import schema_is_indexed_by
from .columns import Coded, Column, as_floats, gaps_in, read_column
from .encoding import Feature, Stored, check_no_gaps, dense, encode, flag_for, read_feature, with_gaps_filled
from .formula.evaluation import Evaluation
from .missing import filled, find_gaps, with_flags
from .records import Records
from .schema import Schema, Term


@dataclass
class Matrix:
    """An array, a sparse matrix, or a frame of plain numbers."""

    values: Any
    names: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def gaps(self) -> tuple[Mask, Array]:
        """Which rows have a gap, and how many each column has."""
        return find_gaps(self.values)

    def take(self, rows: Indices) -> "Matrix":
        return Matrix(block_of(self.values, repeats=0).take(rows).values, self.names)

    def encoded(self, schema: Schema, unseen: str, place: Place) -> Any:
        if schema.fills is None or schema.levels:  # with levels, an array is already encoded
            return self.values
        whole = filled(self.values, schema.numeric_fills)
        return with_flags(whole, self.values, schema.flagged_positions) if schema.flagged else whole


@dataclass
class Columns:
    """Any other frame. Its methods are those of a `Matrix`."""

    columns: list[Feature]
    names: tuple[str, ...]
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    @property
    def width(self) -> int:
        return len(self.columns)

    def gaps(self) -> tuple[Mask, Array]:
        incomplete, counts = np.zeros(self.n_rows, bool), []
        for column in self.columns:
            rows = column.rows[np.isnan(column.values)] if isinstance(column, Stored) else gaps_in(column).nonzero()[0]
            incomplete[rows] = True
            counts.append(len(rows))
        return incomplete, np.array(counts)

    def take(self, rows: Indices) -> "Columns":
        return Columns([column[rows] for column in self.columns], self.names, len(rows))

    def filled(self, schema: Schema) -> dict[str, Feature]:
        """And with the flags of the gaps."""
        given = dict(zip(self.names, self.columns, strict=True))
        if schema.fills is None:
            return given
        flags = {flag: flag_for(given[name]) for flag, name in schema.flags.items()}
        return dict(zip(given, map(with_gaps_filled, self.columns, schema.fills), strict=True)) | flags

    def variables(self, schema: Schema, place: Place) -> dict[str, Column]:
        """For a formula, whose expressions could hide a gap."""
        variables = {name: dense(feature) for name, feature in self.filled(schema).items()}
        check_no_gaps({name: gaps_in(column) for name, column in variables.items()}, place)
        return variables

    def encoded(self, schema: Schema, unseen: str, place: Place) -> Any:
        if schema.columns is None:  # a model of an array takes a frame's columns by position
            schema = schema.named(self.names)
        terms = list(schema.terms.values())
        if schema.formula is None:
            return encode(self.filled(schema), self.n_rows, schema, terms, unseen, place)
        return encoded_terms(self.variables(schema, place), self.n_rows, schema, terms, unseen, place)

    def dummy_sums(self) -> Floats:
        """For `spans_intercept`: the sum of some random whole numbers, and then each 0/1 column's product with them."""
        numbers = np.random.default_rng(0).integers(1, 2**20, self.n_rows).astype(np.float64)
        sums = [numbers.sum()]
        for column in self.columns:
            if isinstance(column, Coded):
                is_boolean = all(isinstance(value, bool) for value in column.values)
                values = as_floats(column, "", Place()) if is_boolean else np.full(1, np.nan)
            else:
                values = column.values if isinstance(column, Stored) else column
            own = numbers[column.rows] if isinstance(column, Stored) else numbers
            sums.append(own @ values if ((values == 0) | (values == 1)).all() else np.nan)
        return np.array(sums)


Features: TypeAlias = Matrix | Columns


def single_factor_names(schema: Schema) -> tuple[str, ...]:
    assert schema.formula is not None
    return tuple(name for name, factor in schema.formula.factors.items() if not factor.has_columns)


def factors_of(
    variables: Mapping[str, Column], schema: Schema, names: Collection[str], place: Place
) -> dict[str, Feature]:
    formula = schema.formula
    assert formula is not None
    factors = ((name, *formula.factors[name]) for name in names if name not in schema.flags)
    found = {name: Evaluation(variables, formula.bases, place, source).column(node) for name, source, node in factors}
    return {name: found[name] if name in found else variables[name] for name in names}


def encoded_terms(
    variables: Mapping[str, Column], n_rows: int, schema: Schema, terms: Sequence[Term], unseen: str, place: Place
) -> Any:
    """The columns of some of a formula's terms."""
    names = dict.fromkeys(name for term in terms for name in term.factors)
    return encode(factors_of(variables, schema, names, place), n_rows, schema, terms, unseen, place)


def as_table(X: Any, schema: Schema | None) -> Any:
    """X, unless it is a series: that becomes a frame of one row or one column, or else a plain vector."""
    if not frames.library_of(X) or frames.is_frame(X):
        return X
    if frames.is_series(X):
        if schema is None:
            return X.to_frame()
        names = schema.columns or ()
        # A row taken from a pandas frame keeps its column names in its index.
        labelled = names and hasattr(X, "iloc") and schema_is_indexed_by(schema, X.index)
        if labelled and (len(names) > 1 or (names[0] in X.index and X.name != names[0])):
            return X.to_frame().T.infer_objects().reset_index(drop=True)
        if len(names) == 1 or (schema.n_inputs == 1 and not names):
            return X.to_frame() if X.name or not names else X.to_frame(names[0])
    return as_floats(read_column(X, "X"), "X", Place())


def _width_error(X: Any, schema: Schema) -> ValueError:
    if schema.flagged:
        return ValueError(f"X has {X.shape[1]:,} columns, but the model was fitted on {schema.n_inputs:,}")
    return width_error(X, schema.n_columns, "the model's theta")


def open_features(X: Any, schema: Schema | None, width: int | None = None, others: Collection[str] = ()) -> Features:
    """The schema's columns, or without one all columns but the `others`. `width` tells which way a vector lies."""
    if not frames.is_frame(X):
        if schema is None:
            return Matrix(as_matrix(X, width))
        if schema.formula is not None:
            raise TypeError(f"the model has a formula: pass a frame with the columns {choices(schema.input_names)}")
        if schema.levels and np.shape(X)[-1:] != (schema.n_columns,):
            raise TypeError(f"the model was fitted on a frame with levels: pass a frame with {schema.columns}")
        matrix = as_matrix(X, width := schema.n_columns if schema.levels else schema.n_inputs)
        if matrix.shape[1] != width:
            raise _width_error(matrix, schema)
        return Matrix(matrix)
    own_keys = tuple(frames.keys_of(X))
    if schema and schema.is_plain and own_keys == schema.columns:
        matrix = frames.numeric_matrix(X, known_numeric=True)
        if matrix is not None:
            return Matrix(matrix, schema.columns)
    # The order of a dict's keys is too much a matter of chance to go by.
    by_name = schema is not None and (schema.columns is not None or isinstance(X, Records))
    names = schema.input_names if schema and by_name else frames.feature_names(X, others)
    keys = frames.keys_named(X, names)
    if schema and len(names) != schema.n_inputs:
        raise _width_error(np.empty((0, len(names))), schema)
    plain = schema is None or schema.is_plain
    if plain and not names:
        return Matrix(np.empty((len(X), 0)), names)
    matrix = None if not plain else frames.numeric_matrix(X, None if tuple(keys) == own_keys else keys)
    if matrix is not None:
        return Matrix(matrix, names)
    columns = (frames.with_few_levels(X[key]) if schema and schema.levels else X[key] for key in keys)
    return Columns(list(map(read_feature, columns, names)), names, len(X))


class Inputs(NamedTuple):
    """A formula's variables, kept beside the encoded rows so that those can be encoded again with one changed."""

    variables: dict[str, Column]

    def picked(self, rows: Any) -> "Inputs":
        return Inputs({name: column[rows] for name, column in self.variables.items()})
