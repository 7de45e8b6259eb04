"""A formula in a model file: column names, numbers, arithmetic and the listed transforms, and nothing else."""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..._wording import listed
from .bases import MOST_DEGREE, RESCALINGS, Piecewise
from .model import Factor, Formula, named
from .parse import proportion_named, role_named
from .syntax import Syntax, is_storable
from .tree import Computed, Foreign, columns_behind, walk


def document_of(formula: Formula, roles: Mapping[str, str]) -> dict[str, Any]:
    computed = {role: name for role, name in roles.items() if isinstance(name, Computed)}
    nodes = [*formula.nodes(), *(node for name in computed.values() for node in walk(name.node))]
    if foreign := [node.source for node in nodes if isinstance(node, Foreign)]:
        raise ValueError(
            f"this model cannot be saved, as its formula calls your own code, in {listed(foreign)}, and loading a "
            "model file runs no code. Compute that as a column of the frame and refit, or use pickle."
        )
    position = {name: at for at, name in enumerate(formula.factors)}
    return {
        "factors": [factor.source for factor in formula.factors.values()],
        "terms": [[position[name] for name in term] for term in formula.terms],
        "constants": dict(formula.constants),
        "takes_all": formula.takes_all,
        "bases": {source: basis._asdict() for source, basis in formula.bases.items()},
        "computed": {role: columns_behind(name) for role, name in computed.items()},
    }


def _require(condition: Any, part: str) -> None:
    if not condition:
        raise ValueError(f"its formula's {part!r} is not valid")


def _texts(value: Any, part: str) -> list[str]:
    _require(type(value) is list and all(type(item) is str for item in value), part)
    return list(value)


def _syntax(document: Any, columns: Any) -> Syntax:
    """With no scope, so that reading refuses all that is not on the list, and runs nothing."""
    constants = document["constants"]
    _require(type(constants) is dict and all(v is None or is_storable(v) for v in constants.values()), "constants")
    return Syntax(_texts(columns, "columns"), constants, None)


def formula_from(document: Any, columns: Any) -> Formula:
    _require(type(document) is dict and type(document["takes_all"]) is bool, "takes_all")
    syntax, sources = _syntax(document, columns), _texts(document["factors"], "factors")
    factors = named([Factor(source, syntax.factor(syntax.parsed(syntax.protected(source)))) for source in sources])
    names, terms = dict(enumerate(factors)), document["terms"]
    _require(
        type(terms) is list and all(type(term) is list and 0 < len(term) == len(set(term)) for term in terms), "terms"
    )
    _require({at for term in terms for at in term} == names.keys() and len(names) == len(sources), "terms")
    formula = Formula(factors, tuple(tuple(map(names.__getitem__, term)) for term in terms), syntax.constants)
    _require(len({frozenset(term) for term in terms}) == len(terms), "terms")
    _require(formula.variables == tuple(columns) and all(factor.variables for factor in factors.values()), "columns")
    stored = document["bases"]
    _require(type(stored) is dict and stored.keys() == {node.source for node in formula.transforms}, "bases")
    bases = {node.source: _basis(stored[node.source], node.name in RESCALINGS) for node in formula.transforms}
    return replace(formula, takes_all=document["takes_all"], bases=bases)


def _basis(stored: Any, one_column: bool) -> Piecewise:
    _require(type(stored) is dict, "bases")
    breaks, coefficients = (np.array(stored[name], np.float64) for name in Piecewise._fields)
    _require(breaks.ndim == 1 and coefficients.ndim == 3 and coefficients.size, "bases")
    _require(len(coefficients) <= MOST_DEGREE + 1 and coefficients.shape[1] == len(breaks) - 1, "bases")
    _require(
        np.isfinite(breaks).all() and np.isfinite(coefficients).all() and (breaks[1:] > breaks[:-1]).all(), "bases"
    )
    _require(not one_column or coefficients.shape[2] == 1, "bases")
    return Piecewise(breaks, coefficients)


def roles_from(document: Any, names: dict[str, str]) -> dict[str, str]:
    """The names of y, the weights and the offset, with the expression of each that has one."""
    _require(type(document["computed"]) is dict and document["computed"].keys() <= names.keys(), "computed")
    roles = dict(names)
    for role, columns in document["computed"].items():
        syntax = _syntax(document, columns)
        tree = syntax.parsed(syntax.protected(names[role]))
        counts = isinstance(tree, ast.Call) and syntax.function(tree) == "cbind"
        roles[role] = (proportion_named if counts else role_named)(syntax, tree)
    return roles
