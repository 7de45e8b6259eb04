"""The input columns as variables: the terms that each enters, and the values that it takes."""

from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Largest
from .._data.rows import Rows
from .._inputs.columns import Coded
from .._inputs.formula.tree import columns_behind
from .._inputs.schema import Schema, Term, flag_of
from .._problem import Problem
from .._types import Floats, Indices
from .._wording import choices

_SAMPLE_ROWS = 20_000


class Variable(NamedTuple):
    name: str
    terms: list[Term]
    positions: Indices
    """Of those terms, in θ."""
    alone: bool
    """Whether no other variable enters them."""
    in_offset: bool


class Values(NamedTuple):
    """Among the rows that have weight."""

    levels: tuple[Any, ...] | None
    """None for numbers."""
    binary: bool = False
    sample: Floats = np.empty(0)
    """Evenly spaced rows, and the two extremes."""


def variables_of(problem: Problem) -> dict[str, Variable]:
    schema, found = problem.schema, dict[str, list[Term]]()
    for name in schema.input_names:
        found |= {each: [] for each in (name, flag_of(name)) if each == name or each in schema.flags}
    sources = {name: schema.variables_of(name) for name in schema.terms}
    for term in schema.terms.values():
        for name in sources[term.name]:
            found[name].append(term)
    offset = columns_behind(problem.named["offset"]) if "offset" in problem.named else ()
    return {
        name: Variable(
            name,
            terms,
            np.concatenate([np.arange(term.span.start, term.span.stop) for term in terms]),
            all(len(sources[term.name]) == 1 for term in terms),
            name in offset,
        )
        for name, terms in found.items()
    }


def with_its_flag(schema: Schema, variable: Variable) -> Variable:
    """For setting it: a row that is given a value has no gap."""
    if flag_of(variable.name) not in schema.flags:
        return variable
    flag = schema.terms[flag_of(variable.name)]
    return variable._replace(terms=[*variable.terms, flag], positions=np.append(variable.positions, flag.span.start))


def variable_named(problem: Problem, name: Any) -> Variable:
    variables = variables_of(problem)
    if not isinstance(name, str) or name not in variables:
        raise ValueError(f"{name!r} is none of the model's variables, which are {choices(variables)}")
    return variables[name]


def _known_levels(schema: Schema, name: str) -> tuple[Any, ...] | None:
    if schema.formula is None:
        return schema.levels.get(name)
    factors = schema.formula.factors
    return next((levels for factor, levels in schema.levels.items() if factors[factor].variable == name), None)


class _Survey(NamedTuple):
    levels: list[Any]
    samples: list[Floats]
    not_binary: int = 0
    negated_least: float = 0.0
    most: float = 0.0


def _survey(rows: Rows, variable: Variable, stride: int) -> _Survey | None:
    counted = slice(None) if rows.weight is None else np.flatnonzero(rows.weight)
    if rows.inputs is None:
        column = rows.X.select(variable.positions - 1).head(len(rows.y))[counted, 0]
    else:
        column = rows.inputs.variables[variable.name][counted]
    if not len(column):
        return None
    if isinstance(column, Coded):
        return _Survey([column.values[at] for at in np.flatnonzero(column.counts())], [])
    sample, others = column[::stride].astype(np.float64), int(np.count_nonzero((column != 0) & (column != 1)))
    return _Survey([], [sample], others, Largest(-float(column.min())), Largest(column.max()))


def values_of(problem: Problem, variable: Variable) -> Values:
    if (levels := _known_levels(problem.schema, variable.name)) is not None:
        return Values(levels)
    total: Any = problem.dataset.total(_survey, variable, 1 + problem.dataset.n_rows // _SAMPLE_ROWS)
    found = _Survey(*total)
    if found.levels:  # text that only an expression reads
        return Values(tuple(sorted(set(found.levels), key=str)))
    return Values(None, not found.not_binary, np.concatenate([*found.samples, [-found.negated_least, found.most]]))
