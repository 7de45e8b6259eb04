"""A model's columns and a formula's expressions in SQL. A value that is not defined is NULL, and never an error."""

from collections.abc import Callable, Mapping
from typing import Any

from .._inputs.formula.bases import Piecewise
from .._inputs.formula.tree import COMPARISONS, LOGIC, Basis, Constant, Foreign, Levels, Node, Operation, Variable, walk
from .._types import Floats
from .sql_text import case, chain, double, identifier, is_finite, is_nan, literal, truth

_POSITIVE, _NOT_NEGATIVE = "CASE WHEN {0} > 0 THEN {0} END", "CASE WHEN {0} >= 0 THEN {0} END"
_EXP = "EXP(CASE WHEN {0} < -708 THEN -708 WHEN {0} < 709.78 THEN {0} END)"
_POWER = "CASE WHEN {0} > 0 OR ({0} = 0 AND {1} >= 0) OR ({0} < 0 AND {1} = FLOOR({1})) THEN POWER({0}, {1}) END"
# These give NumPy's result, to the last digit where that is a round number.
_EXACT = {
    "+": "({0} + {1})",
    "-": "({0} - {1})",
    "*": "({0} * {1})",
    "/": "({0} / NULLIF({1}, 0))",
    "**": _POWER,
    "power": _POWER,
    "square": "({0} * {0})",
    "sqrt": f"SQRT({_NOT_NEGATIVE})",
    "log": f"LN({_POSITIVE})",
    "exp": _EXP,
    "exp2": "POWER(2e0, {0})",
    "abs": "ABS({0})",
    "sign": "SIGN({0})",
    "floor": "FLOOR({0})",
    "ceil": "CEILING({0})",
    "sin": "SIN({0})",
    "cos": "COS({0})",
    "tanh": "TANH({0})",
    "minimum": "CASE WHEN {0} < {1} THEN {0} WHEN {0} >= {1} THEN {1} END",
    "maximum": "CASE WHEN {0} > {1} THEN {0} WHEN {0} <= {1} THEN {1} END",
    "count": _NOT_NEGATIVE,
    "&": "ABS(SIGN({0}) * SIGN({1}))",
    "|": "SIGN(ABS({0}) + ABS({1}))",
    "~": "(1 - ABS(SIGN({0})))",
}
# These may miss by a rounding, which a step such as floor(log10(1000)) would make a whole unit.
_ROUNDED = {
    "log2": f"(LN({_POSITIVE}) / LN(2e0))",
    "log10": f"(LN({_POSITIVE}) / LN(1e1))",
    "log1p": "LN(CASE WHEN {0} > -1 THEN 1 + {0} END)",
    "expm1": f"({_EXP} - 1)",
    "cbrt": "(SIGN({0}) * POWER(ABS({0}), 1e0 / 3))",
    "arcsinh": "(SIGN({0}) * LN(ABS({0}) + SQRT({0} * {0} + 1)))",
}
_STEPS = {"floor", "ceil", "sign", "isin", *COMPARISONS}
_OPERATORS = {"==": "=", "!=": "<>"}
# An expression repeats its operands, so its length doubles with each level of nesting.
_MOST_CHARACTERS = 1_000_000


def piecewise(x: str, breaks: Floats, coefficients: Floats) -> str:
    """By Horner's rule. The coefficients are powers × pieces, as for one column of a `Piecewise`."""
    pieces = []
    for origin, (highest, *others) in zip(breaks.tolist(), coefficients.T.tolist(), strict=False):
        shifted, value = f"({x} - {double(origin)})" if origin else x, double(highest)
        for coefficient in others:
            value = f"({value} * {shifted} + {double(coefficient)})"
        pieces.append(value)
    return case(zip((f"{x} < {double(end)}" for end in breaks[1:-1]), pieces, strict=False), pieces[-1])


def _refusal(what: str, why: str = "") -> ValueError:
    return ValueError(f"the formula's {what} cannot be written in SQL{why}: compute it as a column, and refit")


def check_no_step_of(node: Node) -> None:
    if rounded := [part.name for part in walk(node) if isinstance(part, Operation) and part.name in _ROUNDED]:
        raise _refusal(f"step in {rounded[0]}", ", whose last digit may differ")


class Values:
    """Writes values, and gathers the `guards` that a row must pass for them to hold. A truth is 1 or 0."""

    def __init__(self, fills: Mapping[str, Any], bases: Mapping[str, Piecewise], texts: set[str]) -> None:
        """`texts` are the columns that are known to hold text."""
        self.fills, self.bases, self.texts = fills, bases, texts
        self.guards: dict[str, None] = {}

    def is_present(self, name: str, numeric: bool) -> str:
        """The condition that a column has no gap."""
        column = identifier(name)
        present = is_finite(column) if numeric else f"{column} IS NOT NULL"
        if name not in self.fills:
            self.guards[present] = None
        elif numeric:
            self.guards[f"(({present}) OR {column} IS NULL OR {is_nan(column)})"] = None
        return present

    def column(self, name: str, text: bool = False, write: Callable[[Any], str] = literal) -> str:
        """With its gaps filled. For arithmetic, `write` the fill as a double, or a decimal column would round it."""
        column, present, fill = identifier(name), self.is_present(name, not text), self.fills.get(name)
        return column if fill is None else case([(present, column)], (literal if type(fill) is bool else write)(fill))

    def of(self, node: Node, text: bool = False) -> str:
        """In whatever type the database gives it."""
        if isinstance(node, Constant):
            return literal(int(node.value) if isinstance(node.value, bool) else node.value)
        if isinstance(node, Variable):
            return self.column(node.name, text)
        if isinstance(node, Levels):
            return self.of(node.operands[0], text)
        if isinstance(node, Foreign):
            raise _refusal(node.source, ", as it is your own Python")
        if isinstance(node, Basis):
            breaks, coefficients = self.bases[node.source]
            value = piecewise(self.number(node.operands[0]), breaks, coefficients[:, :, 0])
        else:
            value = self._operation(node, text)
        if len(value) > _MOST_CHARACTERS:
            raise _refusal("most deeply nested expression", f" in {_MOST_CHARACTERS:,} characters")
        return value

    def number(self, node: Node) -> str:
        """In double precision, as integers would overflow, and divide without a remainder."""
        if isinstance(node, Constant):
            return double(node.value) if node.value >= 0 else f"({double(node.value)})"
        if isinstance(node, Variable):
            return f"CAST({self.column(node.name, write=double)} AS DOUBLE PRECISION)"
        is_double = isinstance(node, Operation) and node.name in (_EXACT | _ROUNDED).keys() - {"sign", *LOGIC}
        return self.of(node) if is_double else f"CAST({self.of(node)} AS DOUBLE PRECISION)"

    def _is_text(self, node: Node) -> bool:
        if isinstance(node, Operation):
            return node.name == "where" and any(map(self._is_text, node.operands[1:]))
        if isinstance(node, Constant):
            return any(isinstance(v, str) for v in (node.value if isinstance(node.value, list) else [node.value]))
        return isinstance(node, Variable) and node.name in self.texts

    def _operation(self, node: Operation, text: bool) -> str:
        name, operands = node
        if name in _STEPS:
            check_no_step_of(node)
        if name == "isin" or name in COMPARISONS:
            return truth(self._comparison(name, *operands))
        if name == "where":
            condition = self.number(operands[0])
            yes, no = (self.of(each, True) if text else self.number(each) for each in operands[1:])
            return case([("1", yes), ("0", no)], of=f"ABS(SIGN({condition}))")
        if name == "clip":
            return self.of(Operation("minimum", (Operation("maximum", operands[:2]), operands[2])))
        if name not in _EXACT | _ROUNDED:
            raise _refusal(name, ", which rounds it otherwise")
        numbers = [self.number(operand) for operand in operands]
        if name in ("**", "power") and isinstance(operands[1], Constant) and operands[1].value in (2, 3, 4):
            return chain("*", numbers[:1] * int(operands[1].value))
        return (_EXACT | _ROUNDED)[name].format(*numbers)

    def _comparison(self, name: str, left: Node, right: Node) -> str:
        text = self._is_text(left) or self._is_text(right)
        if (
            name in _OPERATORS
            and isinstance(left, Variable)
            and isinstance(right, Variable)
            and not (text or self.fills)
        ):
            raise _refusal(f"{left.name} {name} {right.name}", " without knowing whether they are text")
        if name != "isin":
            return f"{self.of(left, text)} {_OPERATORS.get(name, name)} {self.of(right, text)}"
        assert isinstance(right, Constant)
        return f"{self.of(left, text)} IN ({', '.join(self.of(Constant(each)) for each in right.value)})"
