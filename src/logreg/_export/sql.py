"""A model's probabilities as SQL expressions on the raw columns."""

import math
import unicodedata
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from .. import _limits
from .._extras import require
from .._inputs.arrays import as_numbers
from .._inputs.formula.tree import Basis, Computed, Constant, Levels, Node, Variable, columns_behind
from .._inputs.levels import MARKERS, position_of_unseen
from .._inputs.schema import Schema, Term
from .._types import Floats
from .sql_text import LARGEST, case, chain, double, identifier, is_text_in_sqlite, literal
from .sql_values import Values, check_no_step_of, piecewise

# Past this, some databases fail in EXP. It leaves room to add the odds of all classes.
_MOST_LOG_ODDS = 690
# Their default collations take 'a', 'A' and 'á' for the same.
_IGNORING_CASE = {"mysql", "singlestore", "tsql", "fabric"}


class _Scores:
    """Writes x·θ for any one row of θ."""

    def __init__(self, schema: Schema, unseen: str, for_sqlite: bool) -> None:
        self.schema, self.unseen, self.for_sqlite = schema, unseen, for_sqlite
        self.nodes: dict[str, Node] = {name: Variable(name) for name in schema.input_names}
        self.nodes |= {name: factor.node for name, factor in schema.formula.factors.items()} if schema.formula else {}
        fills = dict(zip(schema.input_names, schema.fills, strict=True)) if schema.fills else {}
        texts = {name for name, fill in fills.items() if isinstance(fill, str) and fill not in MARKERS}
        texts |= {name for name, types in schema.level_types.items() if str in types}
        self.values = Values(fills, schema.formula.bases if schema.formula else {}, texts)

    def of(self, theta: Floats, offset: list[str]) -> str:
        terms = (self._term(term, theta) for term in self.schema.terms.values())
        return chain("+", [double(theta[0]), *filter(None, terms), *offset])

    def _term(self, term: Term, theta: Floats) -> str | None:
        table, values = term.table(theta), self.values
        if column := self.schema.flags.get(term.name):
            present = values.is_present(column, column not in values.texts)
            return case([(present, "0e0")], double(table[0]))
        # With levels outermost and a spline innermost, each cell is one polynomial.
        order = np.argsort([self._depth(name) for name in term.factors], kind="stable")
        value = self._product([term.factors[at] for at in order], table.transpose(order))
        is_idle = table.size == 1 and not table.any() and isinstance(self.nodes.get(term.name), Variable)
        return None if is_idle and term.name not in self.schema.levels else value

    def _depth(self, factor: str) -> int:
        return 0 if factor in self.schema.levels else 2 if isinstance(self.nodes[factor], Basis) else 1

    def _product(self, factors: list[str], table: Floats) -> str:
        if not factors:
            return double(float(table))
        name, node = factors[0], self.nodes[factors[0]]
        if not isinstance(node, Basis):
            rest = [self._product(factors[1:], cell) for cell in table]
            if name in self.schema.levels:
                return self._by_level(name, rest)
            is_column = self.schema.formula is None
            return f"{rest[0]} * {self.values.column(name, write=double) if is_column else self.values.number(node)}"
        x, (breaks, coefficients) = self.values.number(node.operands[0]), self.values.bases[node.source]
        if len(factors) == 1:
            return piecewise(x, breaks, coefficients @ table)
        columns = (piecewise(x, breaks, coefficients[:, :, at]) for at in range(len(table)))
        cells = zip(columns, table, strict=True)
        return chain("+", [f"{column} * {self._product(factors[1:], cell)}" for column, cell in cells])

    def _by_level(self, name: str, results: list[str]) -> str:
        node, types, values = self.nodes[name], self.schema.level_types[name], self.values
        node = node.operands[0] if isinstance(node, Levels) else node
        stand_in = position_of_unseen(name, self.schema, self.unseen)
        position = {level: at for level, at in self.schema.positions[name].items() if type(level) in types}
        is_complete = types == {bool} and len(position) == 2
        otherwise = None if stand_in is None or is_complete else results[stand_in]
        if not isinstance(node, Variable):
            check_no_step_of(node)
            value = values.of(node, str in types)
            values.guards[f"{value} IS NOT NULL"] = None
            return case(((values.of(Constant(level)), results[at]) for level, at in position.items()), otherwise, value)
        if otherwise and types == {str} and self.for_sqlite:
            values.guards[is_text_in_sqlite(node.name, node.name in position)] = None
        present = values.is_present(node.name, numeric=bool(types) and types <= {int, float})
        value = case(
            ((literal(level), results[at]) for level, at in position.items()), otherwise, identifier(node.name)
        )
        if node.name not in values.fills:
            return value
        filled = self.schema.positions[name].get(values.fills[node.name], stand_in)
        return case([(present, value)], None if filled is None else results[filled])


def _probability(rival_log_odds: Iterable[str]) -> str:
    """1 / (1 + Σ exp). A score that has overflowed gives NULL."""
    odds = (
        case(
            [
                (f"ABS({z}) <= {_MOST_LOG_ODDS}", f"EXP({z})"),
                (f"{z} BETWEEN -{LARGEST} AND 0", "0e0"),
                (f"{z} BETWEEN 0 AND {LARGEST}", double(math.exp(_MOST_LOG_ODDS))),
            ]
        )
        for z in rival_log_odds
    )
    return f"1e0 / {chain('+', ['1e0', *odds])}"


def _between_cuts(score: str, lower: float, upper: float) -> str:
    """sigmoid(upper − z) − sigmoid(lower − z), as a product, which keeps the digits of a small probability."""
    sides = [f"({score} - {double(upper)})"] * (upper < np.inf) + [f"({double(lower)} - {score})"] * (lower > -np.inf)
    return " * ".join([double(-math.expm1(lower - upper)), *(_probability([side]) for side in sides)])


def _offset_terms(offset: Any, values: Values) -> list[str]:
    """An offset's gaps are never filled."""
    if offset is None:
        return []
    if not isinstance(offset, str):
        if np.ndim(offset) or not np.isfinite(as_numbers(offset, "offset")):
            raise ValueError("in SQL, offset must be the name of a column, or one finite number")
        return [double(offset)]
    raw = Values({}, {}, values.texts)
    raw.guards = values.guards
    return [raw.number(offset.node if isinstance(offset, Computed) else Variable(offset))]


def _plain_letters(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold().rstrip()) if not unicodedata.combining(c))


def _check_distinct(texts: Iterable[Any], key: Callable[[str], str], what: str) -> None:
    first: dict[str, str] = {}
    for text in texts:
        if isinstance(text, str) and (twin := first.setdefault(key(text), text)) != text:
            raise ValueError(f"the database would take {what} {twin!r} and {text!r} for the same: rename one and refit")


def _check_fits(theta: Floats, schema: Schema, n_classes: int, offset: Any, dialect: str | None) -> None:
    repeats = n_classes if n_classes > 2 else 1
    if (count := repeats * theta.size) > _limits.SQL_COEFFICIENTS:
        raise ValueError(f"the SQL would hold {count:,} coefficients, past the limit of {_limits.SQL_COEFFICIENTS:,}")
    offsets = columns_behind(offset) if isinstance(offset, str) else ()
    _check_distinct([*schema.input_names, *offsets], str.lower, "the columns")
    for name, levels in schema.levels.items() if dialect in _IGNORING_CASE else ():
        _check_distinct(levels, _plain_letters, f"{name}'s levels")


def _translated(sql: str, dialect: str) -> str:
    sqlglot = require("sqlglot", "sqlglot", "to_sql(dialect=)")
    return str(sqlglot.transpile(sql, write=dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)[0])


def expressions(
    theta: Floats, cuts: Floats | None, schema: Schema, offset: Any, unseen: str, dialect: str | None
) -> list[str]:
    """One for each class, or with two classes just the event's. θ is in rows, and without the cuts."""
    _check_fits(theta, schema, len(theta) if cuts is None else len(cuts) + 1, offset, dialect)
    scores = _Scores(schema, unseen, dialect in (None, "sqlite"))
    offsets = _offset_terms(offset, scores.values)
    if cuts is not None:
        score, ends = scores.of(theta[0], offsets), [-np.inf, *cuts.tolist(), np.inf]
        found = [_between_cuts(score, *pair) for pair in pairwise(ends)][len(cuts) == 1 :]
    elif len(theta) == 1:
        found = [_probability([f"-({scores.of(theta[0], offsets)})"])]
    else:
        rivals = (np.delete(theta, own, 0) - theta[own] for own in range(len(theta)))
        found = [_probability(scores.of(row, []) for row in rows) for rows in rivals]
    if guards := list(scores.values.guards):
        found = [case([(chain("AND", guards), value)]) for value in found]
    return [f"({sql})" if dialect is None else _translated(f"({sql})", dialect) for sql in found]
