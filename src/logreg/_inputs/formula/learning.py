"""Learning a formula's knots, means and scales from the rows of a fit."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from ..._data.rows import Place
from ..._types import Floats
from ..columns import Column
from .bases import BASES, NeedsQuantilesError, Piecewise, Values
from .evaluation import Evaluation
from .model import Formula
from .tree import Basis

Variables: TypeAlias = Mapping[str, Column]
# Calls a function on each partition's variables and place, and gives the results `combined`.
Sweep: TypeAlias = Callable[[Callable[[Variables, Place], Any]], Any]


def _on_operand(
    function: Callable[[Floats], Any], node: Basis, bases: Mapping[str, Piecewise], variables: Variables, place: Place
) -> Any:
    return function(Evaluation(variables, bases, place, node.source).numbers(node.operands[0]))


def _learned(formula: Formula, values_of: Callable[[Basis, Mapping[str, Piecewise]], Values]) -> Formula:
    bases: dict[str, Piecewise] = {}
    for node in formula.transforms:
        values = values_of(node, dict(bases))
        try:
            bases[node.source] = BASES[node.name](values, **node.options)
        except NeedsQuantilesError as error:
            raise _quantiles_error(node, error.count) from None
        except (TypeError, ValueError) as error:
            if node.source in formula.bases:  # a fold has too few values for it, and keeps that of all rows
                bases[node.source] = formula.bases[node.source]
                continue
            if str(error).startswith("the formula's"):
                raise
            raise ValueError(f"the formula's {node.source} cannot be made: {error}") from None
    return replace(formula, bases=bases)


def _quantiles_error(node: Basis, count: int) -> ValueError:
    shares = [round(at / (count + 1), 3) for at in range(1, count + 1)]
    knots = ", ".join(f"k{at}" for at in range(1, count + 1))
    options = "".join(f", {key}={value!r}" for key, value in node.options.items() if key != "df")
    return ValueError(
        f"the formula's {node.source} puts its knots at quantiles, which a Dask collection cannot give exactly. Write "
        f"{node.name}({node.operand_source}, knots=[{knots}]{options}), with numbers near the quantiles {shares} of "
        f"{node.operand_source}, as Dask's quantile estimates them."
    )


def learned_in_memory(formula: Formula, variables: Variables, place: Place) -> Formula:
    def values_of(node: Basis, bases: Mapping[str, Piecewise]) -> Values:
        whole = Evaluation(variables, bases, place, node.source).numbers(node.operands[0])
        return Values(lambda function: function(whole), whole)

    return _learned(formula, values_of)


def learned_in_passes(formula: Formula, sweep: Sweep) -> Formula:
    def values_of(node: Basis, bases: Mapping[str, Piecewise]) -> Values:
        return Values(lambda function: sweep(partial(_on_operand, function, node, bases)), None)

    return _learned(formula, values_of)
