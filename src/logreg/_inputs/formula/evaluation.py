"""The values of a formula's expressions on some rows."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from ..._data.rows import Place
from ..._types import Floats, Mask
from ..columns import Coded, Column, as_floats, coded, coded_as_typed, gaps_in, read_column
from .bases import Piecewise
from .syntax import run
from .tree import (
    ARITHMETIC,
    COMPARISONS,
    LOGIC,
    Constant,
    Foreign,
    Levels,
    Node,
    Operation,
    Variable,
    variables_in,
    walk,
)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, Coded) and any(isinstance(v, str) for v in value.values))


def _objects(value: Any) -> Any:
    return np.array([*value.values, None], object)[value.codes] if isinstance(value, Coded) else value


class Evaluation(NamedTuple):
    """A value on the way is a constant, an array or levels."""

    variables: Mapping[str, Column]
    """With no gaps."""
    bases: Mapping[str, Piecewise]
    place: Place
    term: str
    """For messages."""

    def column(self, node: Node) -> Column:
        """Numbers, levels, or a matrix with a column for each of a spline's. All are finite."""
        with np.errstate(all="ignore"):
            value = self._defined(node)
        return coded(value) if not isinstance(value, Coded) and value.dtype.kind == "b" else cast(Column, value)

    def numbers(self, node: Node) -> Floats:
        return cast(Floats, self._as_numbers(self.column(node), node))

    def _defined(self, node: Node) -> Any:
        value = self._value(node)
        if isinstance(value, Coded):
            if (gaps := value.codes < 0).any():
                raise self._undefined_error(node, int(gaps.argmax()), infinite=False)
        elif not (isinstance(value, str) or np.isfinite(value).all()):
            by_row = np.reshape(value, (len(np.atleast_1d(value)), -1))
            row = int(np.isfinite(by_row).all(axis=1).argmin())
            raise self._undefined_error(node, row, infinite=not np.isnan(by_row[row]).any())
        return value

    def _undefined_error(self, node: Node, row: int, infinite: bool) -> ValueError:
        cells = {name: _objects(self.variables[name][row : row + 1]).tolist()[0] for name in variables_in(node)}
        where = " and ".join(f"{name} is {value!r}" for name, value in cells.items()) or "it is constant"
        return ValueError(
            f"the formula's {self.term} is {'infinite' if infinite else 'not a number (NaN)'} at "
            f"{self.place.row(row)}, where {where}: change the term, or leave out such rows"
        )

    def _as_numbers(self, value: Any, node: Node) -> Any:
        if isinstance(value, str):
            raise TypeError(f"the formula's {self.term} has the text {value!r} where it needs a number")
        what = f"column {node.name!r}" if isinstance(node, Variable) else "an operand"
        return (
            as_floats(value, f"in {self.term}, {what}", self.place)
            if np.ndim(value) or isinstance(value, Coded)
            else float(value)
        )

    def _value(self, node: Node) -> Any:
        if isinstance(node, Variable):
            return self.variables[node.name]
        if isinstance(node, Constant):
            return node.value
        if isinstance(node, Operation):
            return self._operation(node)
        if isinstance(node, Foreign):
            return self.foreign(node)
        if isinstance(node, Levels):
            return _as_levels(self.column(node.operands[0]), node.order or [])
        columns = self.bases[node.source](self.numbers(node.operands[0]))
        return columns[:, 0] if columns.shape[1] == 1 else columns

    def _operation(self, node: Operation) -> Any:
        name, operands = node
        if self._is_empty:  # with no values there is no telling text from numbers
            return np.empty(0)
        if name in ("isin", "==", "!="):
            return self._matches(node)
        if name == "where":
            condition, (yes, no) = self._decided(operands[0]), map(self._value, operands[1:])
            if _is_text(yes) and _is_text(no):
                return read_column(np.where(condition, _objects(yes), _objects(no)), self.term)
            return np.where(condition, self._as_numbers(yes, operands[1]), self._as_numbers(no, operands[2]))
        if name in COMPARISONS or name in LOGIC:  # a NaN would pass through these unseen
            return (COMPARISONS | LOGIC)[name](*map(self._decided, operands))
        numbers = [self._as_numbers(self._value(operand), operand) for operand in operands]
        if name == "count":
            return np.where(numbers[0] < 0, np.nan, numbers[0])
        return ARITHMETIC[name](*numbers) if name in ARITHMETIC else getattr(np, name)(*numbers)

    @property
    def _is_empty(self) -> bool:
        return not any(map(len, self.variables.values()))

    def _decided(self, node: Node) -> Any:
        """Single precision stays so, or its 0.1 would be more than the constant 0.1."""
        value = self._defined(node)
        return value if getattr(value, "dtype", None) == np.float32 else self._as_numbers(value, node)

    def _matches(self, node: Operation) -> Mask:
        left = self._defined(node.operands[0])
        right = self._value(node.operands[1]) if node.name == "isin" else self._defined(node.operands[1])
        if any(_is_text(left) != _is_text(each) for each in (right if node.name == "isin" else [right])):
            raise TypeError(f"the formula's {self.term} compares text with numbers, which are never equal")
        among = right if node.name == "isin" else [right] if isinstance(right, str) else None
        if isinstance(left, Coded) and among is not None:
            same = np.array([value in among for value in left.values], bool)[left.codes]
        else:
            same = (
                np.equal(_objects(left), _objects(right))
                if among is None
                else np.isin(left, np.array(among, np.result_type(left, 0.0)))
            )
        return cast(Mask, same != (node.name == "!="))

    def foreign(self, node: Foreign) -> Column:
        """The user's code gets pandas series, as it would from formulaic."""
        if not (length := len(self.variables[variables_in(node)[0]])):
            return np.empty(0)
        values = [each.value if isinstance(each, Constant) else _series(self._value(each)) for each in node.operands]
        result = read_column(run(node, values), f"the formula's {node.source}")
        if len(result) == 1 < length:
            raise _other_rows_error(node)
        if len(result) != length:
            raise ValueError(f"the formula's {node.source} must give one value a row, but gives {len(result):,}")
        return (
            result
            if isinstance(result, Coded) or result.dtype.kind == "b"
            else as_floats(result, node.source, self.place)
        )

    def check_row_by_row(self, node: Foreign) -> None:
        """Code that looks at other rows, as for a mean, would treat new rows differently from those of the fit."""
        whole, own = self.column(node), {name: self.variables[name] for name in variables_in(node)}
        numbers = [column for column in own.values() if not isinstance(column, Coded)]
        alone = {len(whole) - 1, *(int(extreme(column)) for column in numbers for extreme in (np.argmin, np.argmax))}
        for part in (slice(len(whole) // 3 + 1), *(slice(row, row + 1) for row in alone)):
            variables = {name: column[part] for name, column in own.items()}
            try:
                same = _agree(whole[part], self._replace(variables=variables).column(node))
            except ValueError:
                same = False
            if not same:
                raise _other_rows_error(node)


def _other_rows_error(node: Foreign) -> ValueError:
    return ValueError(
        f"the formula's {node.source} gives a row a value that depends on the other rows, so it would change at "
        "prediction. Use center, scale, poly, bs or cr, which remember what they learn, or write the numbers in."
    )


def _agree(a: Column, b: Column) -> bool:
    if isinstance(a, Coded) or isinstance(b, Coded):
        return bool(np.all(_objects(a) == _objects(b)))
    return bool(np.allclose(a, b, rtol=1e-9, atol=1e-12 * np.abs(a).max()))


def _series(value: Any) -> Any:
    import pandas as pd

    if isinstance(value, Coded) and value.declared:
        return pd.Series(pd.Categorical.from_codes(value.codes, value.values, ordered=True))
    return pd.Series(_objects(value)).infer_objects()


def _as_levels(column: Column, listed: list[Any]) -> Coded:
    """Numbers are spelled as they were typed: whole ones as such, even if a gap once made them floats."""
    levels = coded_as_typed(column)
    values = [int(v) if isinstance(v, float) and v.is_integer() else v for v in levels.values]
    values = list(dict.fromkeys([*values, *listed]))  # a later online batch may bring the others
    if levels.declared:
        return Coded(values, levels.codes, True)
    order = sorted(range(len(values)), key=lambda at: (isinstance(values[at], str), values[at]))
    return Coded([values[at] for at in order], np.argsort(order)[levels.codes], True)


def check_row_by_row(
    nodes: Iterable[Node], variables: Mapping[str, Column], bases: Mapping[str, Piecewise], place: Place
) -> None:
    for node in nodes:
        if isinstance(node, Foreign) and any(map(len, variables.values())):
            Evaluation(variables, bases, place, node.source).check_row_by_row(node)


def with_gaps(node: Node, variables: Mapping[str, Column], dropped: Mask, place: Place, term: str) -> Column:
    """An expression for y, the weights or the offset. It has a gap wherever a variable has, and in `dropped` rows."""
    complete = ~np.logical_or.reduce([dropped, *map(gaps_in, variables.values())])
    kept: Any = slice(None) if complete.all() else np.flatnonzero(complete)
    present, place = (
        {name: column[kept] for name, column in variables.items()},
        place if complete.all() else place._replace(kept=kept),
    )
    check_row_by_row(walk(node), present, {}, place)
    value = Evaluation(present, {}, place, term).column(node)
    if complete.all():
        return value
    whole = np.full(len(complete), -1 if isinstance(value, Coded) else np.nan)
    whole[kept] = value.codes if isinstance(value, Coded) else value
    return Coded(value.values, whole, value.declared) if isinstance(value, Coded) else whole
