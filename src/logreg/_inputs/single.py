"""One record's entries, in plain Python: for a single row, each NumPy call costs more than a whole field.

Anything unusual is left to the general reader, so that there is one set of checks and messages.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._data.rows import Place
from .columns import Coded, Column
from .formula.evaluation import Evaluation
from .formula.model import Factor
from .levels import is_of_another_type, position_of_unseen
from .schema import Schema, flag_of

_NUMBERS = frozenset({float, int, np.float64, np.int64, np.int32})
_LEVELS = _NUMBERS | {str, bool, np.bool_}
_INFINITE = (math.inf, -math.inf)


class UnusualError(Exception):
    pass


class _Product(NamedTuple):
    """A lane of a term of several factors or columns."""

    levelled: list[tuple[str, int]]
    """Each factor, with its number of levels."""
    numeric: list[tuple[str, int]]
    """Each factor, with which of its columns."""
    places: list[int]


def _as_column(value: Any) -> Column:
    return np.array([value], np.float64) if type(value) in _NUMBERS else Coded([value], np.zeros(1, np.intp))


class RecordReader:
    """A schema, laid out for speed. A *place* is a position in θ, or 0 for a cell that has no coefficient."""

    def __init__(self, schema: Schema) -> None:
        self.schema, factors = schema, schema.formula.factors if schema.formula else {}
        self.fills = dict(zip(schema.input_names, schema.fills, strict=True)) if schema.fills else {}
        self.flags = {name: schema.spans[flag_of(name)].start for name in schema.flagged}
        self.computed: dict[str, Factor] = {name: each for name, each in factors.items() if each.variable != name}
        self.numbers: list[tuple[str, int]] = []
        self.levels: list[tuple[str, dict[Any, int], list[int]]] = []
        self.products: list[_Product] = []
        for term in (term for term in schema.terms.values() if term.name not in schema.flags):
            sizes = dict(zip(term.factors, term.shape, strict=True))
            levelled = [(name, size) for name, size in sizes.items() if name in schema.levels]
            for lane in term.lanes:
                places = np.where(lane.columns < 0, 0, lane.columns + term.span.start).tolist()
                if len(sizes) > 1 or (not levelled and term.name in self.computed):
                    numeric = zip((name for name in sizes if name not in schema.levels), lane.choice, strict=True)
                    self.products.append(_Product(levelled, list(numeric), places))
                elif levelled:
                    self.levels.append((term.name, schema.positions[term.name], places))
                else:
                    self.numbers.append((term.name, places[0]))
            if not term.lanes:  # its one level has no coefficient, but any other is still new
                self.levels += [(name, schema.positions[name], [0] * size) for name, size in levelled]

    def entries(self, record: Mapping[str, Any], unseen: str) -> tuple[list[int], list[Any]]:
        """The places in θ that the record meets, and its value at each. Raises an `UnusualError` or a `KeyError`."""
        places, values, cells = [0], [1.0], {}
        for name in self.schema.input_names:
            cell = record[name]
            if type(cell) not in _LEVELS or cell != cell:
                if not (self.fills and (cell is None or type(cell) in _NUMBERS)):
                    raise UnusualError
                cell = self.fills[name]
                if name in self.flags:
                    places.append(self.flags[name])
                    values.append(1.0)
            cells[name] = cell
        if self.computed:
            cells |= {name: self._evaluated(factor, cells) for name, factor in self.computed.items()}
        for name, place in self.numbers:
            if type(cell := cells[name]) is str:
                raise UnusualError
            places.append(place)
            values.append(cell)
        for name, position, own in self.levels:
            at = position.get(cells[name])
            if place := own[self._stand_in(name, cells[name], unseen) if at is None else at]:
                places.append(place)
                values.append(1.0)
        for product in self.products:
            place, value = self._product(product, cells, unseen)
            places.append(place)
            values.append(value * bool(place))
        return places, values

    def _stand_in(self, name: str, cell: Any, unseen: str) -> int:
        at = position_of_unseen(name, self.schema, unseen)
        if at is None or type(cell) is np.bool_ or cell in _INFINITE or is_of_another_type(cell, name, self.schema):
            raise UnusualError
        return at

    def _product(self, product: _Product, cells: Mapping[str, Any], unseen: str) -> tuple[int, float]:
        cell = 0
        for name, size in product.levelled:
            at = self.schema.positions[name].get(cells[name])
            cell = cell * size + (self._stand_in(name, cells[name], unseen) if at is None else at)
        numbers = [cells[name][at] if type(cells[name]) is list else cells[name] for name, at in product.numeric]
        if str in map(type, numbers):
            raise UnusualError
        return product.places[cell], math.prod(map(float, numbers))

    def _evaluated(self, factor: Factor, cells: Mapping[str, Any]) -> Any:
        assert self.schema.formula is not None
        variables = {name: _as_column(cells[name]) for name in factor.variables}
        column = Evaluation(variables, self.schema.formula.bases, Place(), factor.source).column(factor.node)
        return column.values[column.codes[0]] if isinstance(column, Coded) else column[0].tolist()
