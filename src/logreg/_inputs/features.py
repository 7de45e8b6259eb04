"""X of any kind: opening it, finding its gaps, learning a schema from it, and encoding it by one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._data.choice import block_of
from .._data.rows import Place
from .._types import Array, Floats, Indices, Mask
from .._wording import choices
from . import frames
from .arrays import as_matrix, width_error
from .coding import schema_is_indexed_by
from .columns import Coded, Column, as_floats, coded, gaps_in, read_column
from .encoding import Feature, Stored, check_no_gaps, dense, encode, read_feature, with_gaps_filled
from .formula.evaluation import Evaluation
from .formula.learning import learned_in_memory
from .formula.tree import Levels
from .levels import level_counts, levels_of
from .missing import column_medians, filled, find_gaps, median_of_present
from .schema import Schema, Term


@dataclass
class Matrix:
    """An array, a sparse matrix, or a frame of plain numbers."""

    values: Any
    names: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def gaps(self) -> tuple[Mask, Array]:
        """Which rows have a gap, and how many each column has."""
        return find_gaps(self.values)

    def take(self, rows: Indices) -> "Matrix":
        return Matrix(block_of(self.values, repeats=0).take(rows).values, self.names)

    def learn(self, keep_unused: bool, weight: Floats | None) -> Schema:
        return Schema(self.values.shape[1], self.names)

    def fills(self, schema: Schema) -> tuple[Any, ...]:
        return column_medians(self.values)

    def encoded(self, schema: Schema, unseen: str, place: Place) -> Any:
        return self.values if schema.fills is None or schema.levels else filled(self.values, np.array(schema.fills))


@dataclass
class Columns:
    """Any other frame. Its methods are those of a `Matrix`."""

    columns: list[Feature]
    names: tuple[str, ...]
    n_rows: int

    def __len__(self) -> int:
        return self.n_rows

    def gaps(self) -> tuple[Mask, Array]:
        incomplete, counts = np.zeros(self.n_rows, bool), []
        for column in self.columns:
            rows = column.rows[np.isnan(column.values)] if isinstance(column, Stored) else gaps_in(column).nonzero()[0]
            incomplete[rows] = True
            counts.append(len(rows))
        return incomplete, np.array(counts)

    def take(self, rows: Indices) -> "Columns":
        return Columns([column[rows] for column in self.columns], self.names, len(rows))

    def learn(self, keep_unused: bool, weight: Floats | None) -> Schema:
        levels = {
            name: levels_of(name, column.values, level_counts(column, weight), column.declared, keep_unused)
            for name, column in zip(self.names, self.columns, strict=True)
            if isinstance(column, Coded)
        }
        return Schema(len(self.names), self.names, levels)

    def fills(self, schema: Schema) -> tuple[Any, ...]:
        """Each column's median or commonest level."""
        factors = schema.formula.factors.values() if schema.formula else ()
        categorical = {*schema.levels, *(factor.variable for factor in factors if isinstance(factor.node, Levels))}
        fills = []
        for name, column in zip(self.names, map(dense, self.columns), strict=True):
            if name in categorical or (schema.formula and isinstance(column, Coded)):
                counts = dict(zip(coded(column).values, coded(column).counts().tolist(), strict=True))
                levels = schema.levels.get(name) or sorted(counts, key=str)
                fills.append(max(levels, key=lambda level: counts.get(level, 0), default=np.nan))
            else:
                fills.append(median_of_present(as_floats(column, f"column {name!r}", Place())))
        return tuple(fills)

    def filled(self, schema: Schema) -> dict[str, Feature]:
        columns = self.columns if schema.fills is None else map(with_gaps_filled, self.columns, schema.fills)
        return dict(zip(self.names, columns, strict=True))

    def variables(self, schema: Schema, place: Place) -> dict[str, Column]:
        """For a formula, whose expressions could hide a gap."""
        variables = {name: dense(feature) for name, feature in self.filled(schema).items()}
        check_no_gaps({name: gaps_in(column) for name, column in variables.items()}, place)
        return variables

    def encoded(self, schema: Schema, unseen: str, place: Place) -> Any:
        if schema.columns is None:  # a model of an array takes a frame's columns by position
            schema = replace(schema, columns=self.names)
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
    factors = ((name, *formula.factors[name]) for name in names)
    return {name: Evaluation(variables, formula.bases, place, source).column(node) for name, source, node in factors}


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
        if len(names) == 1 or (schema.n_columns == 1 and not names):
            return X.to_frame() if X.name or not names else X.to_frame(names[0])
    return as_floats(read_column(X, "X"), "X", Place())


def open_features(X: Any, schema: Schema | None, width: int | None = None, others: Collection[str] = ()) -> Features:
    """The schema's columns, or without one all columns but the `others`. `width` tells which way a vector lies."""
    if not frames.is_frame(X):
        if schema is None:
            return Matrix(as_matrix(X, width))
        if schema.formula is not None:
            raise TypeError(f"the model has a formula: pass a frame with the columns {choices(schema.input_names)}")
        if schema.levels and np.shape(X)[-1:] != (schema.n_columns,):
            raise TypeError(f"the model was fitted on a frame with levels: pass a frame with {schema.columns}")
        matrix = as_matrix(X, schema.n_columns)
        if matrix.shape[1] != schema.n_columns:
            raise width_error(matrix, schema.n_columns, "the model's theta")
        return Matrix(matrix)
    own_keys = tuple(frames.keys_of(X))
    if schema and schema.is_plain and own_keys == schema.columns:
        matrix = frames.numeric_matrix(X, known_numeric=True)
        if matrix is not None:
            return Matrix(matrix, schema.columns)
    names = frames.feature_names(X, others) if schema is None or schema.columns is None else schema.columns
    keys = frames.keys_named(X, names)
    if schema and len(names) != schema.n_inputs:
        raise width_error(np.empty((0, len(names))), schema.n_columns, "the model's theta")
    plain = schema is None or schema.is_plain
    if plain and not names:
        return Matrix(np.empty((len(X), 0)), names)
    matrix = None if not plain else frames.numeric_matrix(X, None if tuple(keys) == own_keys else keys)
    if matrix is not None:
        return Matrix(matrix, names)
    return Columns([read_feature(X[key], name) for key, name in zip(keys, names, strict=True)], names, len(X))


def with_fills(schema: Schema, features: Features, lenient: bool = False) -> Schema:
    """If `lenient`, as for a fold or a batch, a column with no values becomes a constant."""
    fills = features.fills(schema)
    empty = [index for index, fill in enumerate(fills) if fill != fill]
    if empty and not lenient:
        column = f"column {schema.columns[empty[0]]!r}" if schema.columns else schema.describe(empty[0])
        raise ValueError(f"X has no values in {column}, so none can be imputed: drop it")
    return replace(schema, fills=tuple(fill if fill == fill else 0.0 for fill in fills))


def with_levels(outline: Schema, levels: Mapping[str, tuple[Any, ...]]) -> Schema:
    """A formula's schema, given the levels that its factors have in the rows."""
    assert outline.formula is not None
    factors = outline.formula.factors
    return replace(outline, levels={name: factors[name].arranged(found) for name, found in levels.items()})


def with_bases(schema: Schema, features: Features, place: Place) -> Schema:
    """With a formula's knots, means and scales learned from these rows."""
    if schema.formula is None or not schema.formula.transforms:
        return schema
    assert isinstance(features, Columns)
    return replace(schema, formula=learned_in_memory(schema.formula, features.variables(schema, place), place))


class Inputs(NamedTuple):
    """A formula's variables, kept beside the encoded rows so that those can be encoded again with one changed."""

    variables: dict[str, Column]

    def picked(self, rows: Any) -> "Inputs":
        return Inputs({name: column[rows] for name, column in self.variables.items()})
