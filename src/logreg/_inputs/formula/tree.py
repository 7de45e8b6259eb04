"""The expressions of a formula, as trees of a few kinds of node."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# Everything that a saved model can compute, besides the transforms in `bases`.
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": np.power,
}
COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
LOGIC: dict[str, Callable[..., Any]] = {"&": np.logical_and, "|": np.logical_or, "~": np.logical_not}
_OF_ONE = ["log", "log2", "log10", "log1p", "exp", "exp2", "expm1", "sqrt", "cbrt", "square", "abs", "sign"]
_OF_ONE += ["floor", "ceil", "sin", "cos", "tanh", "arcsinh"]
# NumPy's functions, and how many arguments each takes.
FUNCTIONS = dict.fromkeys(_OF_ONE, 1) | {"power": 2, "minimum": 2, "maximum": 2, "clip": 3, "where": 3, "isin": 2}


class Variable(NamedTuple):
    """A column of the frame."""

    name: str
    operands: tuple[()] = ()


class Constant(NamedTuple):
    value: Any
    operands: tuple[()] = ()


class Operation(NamedTuple):
    name: str
    """An operator, or one of `FUNCTIONS`."""
    operands: tuple["Node", ...]


class Basis(NamedTuple):
    """A transform that learns from the rows."""

    name: str
    source: str
    operand_source: str
    options: dict[str, Any]
    operands: tuple["Node"]


class Levels(NamedTuple):
    """`C(x)`: its operand as a categorical."""

    order: list[Any] | None
    reference: Any
    operands: tuple["Node"]


class Foreign(NamedTuple):
    """The user's own Python, in which `_0`, `_1`, … stand for the operands. It cannot be saved."""

    code: str
    source: str
    operands: tuple["Node", ...]


Node: TypeAlias = Variable | Constant | Operation | Basis | Levels | Foreign


def walk(node: Node) -> Iterator[Node]:
    """Every node, each after its operands."""
    for operand in node.operands:
        yield from walk(operand)
    yield node


def variables_in(*nodes: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.name for node in nodes for part in walk(node) if isinstance(part, Variable)))


class Computed(str):
    """A name for y, the weights or the offset that stands for an expression in columns, and not for one of them."""

    node: Node


def computed(source: str, node: Node) -> str:
    if isinstance(node, Variable):
        return node.name
    name = Computed(source)
    name.node = node
    return name


def columns_behind(name: str) -> tuple[str, ...]:
    return variables_in(name.node) if isinstance(name, Computed) else (name,)
