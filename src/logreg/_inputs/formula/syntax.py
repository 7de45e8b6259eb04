"""From the text of one expression to its tree. Nothing is run but what a caller's own `scope` is asked for."""

import ast
import builtins
import copy
import inspect
import keyword
import re
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ..._wording import choices
from .bases import BASES, RESCALINGS
from .tree import FUNCTIONS, Basis, Constant, Foreign, Levels, Node, Operation, Variable

_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.BitAnd: "&",
    ast.And: "&",
    ast.BitOr: "|",
    ast.Or: "|",
    ast.Invert: "~",
    ast.Not: "~",
}
_CATEGORICAL = ("C", "factor")
_KNOWN = ("I", "Q", *_CATEGORICAL, *BASES, *FUNCTIONS)
_TEXT = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(rf"\bQ\(\s*({_TEXT})\s*\)|{_TEXT}|`[^`]*`|\^|(?<![\w.])[^\W\d][\w.]*", re.DOTALL)
# These keep their meaning even if a column has their name.
_WORDS = {"in", "and", "or", "not", "is", "if", "else", "for", "True", "False", "None"}
# A function from one of these that has a transform's name is meant as that transform.
_LIBRARIES = {"numpy", "math", "scipy", "sklearn", "pandas", "builtins"}
_FORMULA_LIBRARIES = {"formulaic", "patsy"}
_DEEPEST, _LARGEST = 100, 1e308
_ALIAS = re.compile(r"\b_column_\d+_\b")


class RefusedError(ValueError):
    """An expression holds something that a model file may not."""


def _is_plain(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name) and not _ALIAS.fullmatch(name)


def source_of_column(name: str) -> str:
    return name if _is_plain(name) else f"Q({name!r})" if "`" in name else f"`{name}`"


def is_storable(value: Any) -> bool:
    """Whether it is a number, a text or a list of those, which JSON gives back as it was."""
    items = value if type(value) is list else [value]
    return all(type(item) is str or (type(item) in (bool, int, float) and abs(item) < _LARGEST) for item in items)


def _is_callers(name: str, function: Any) -> bool:
    library = str(getattr(function, "__module__", "numpy")).partition(".")[0]
    same_name = str(getattr(function, "__name__", "")).startswith(name)
    return callable(function) and not (library in _FORMULA_LIBRARIES or (library in _LIBRARIES and same_name))


def _as_plain(value: Any) -> Any:
    if isinstance(value, list | tuple | range | set):
        return [_as_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


class Syntax:
    """Reads expressions in some columns. Without a `scope`, as for a model file, only `constants` may be named."""

    def __init__(self, columns: Sequence[str], constants: dict[str, Any], scope: Mapping[str, Any] | None) -> None:
        self.constants, self._scope = constants, scope
        self.aliases = {name: name if _is_plain(name) else f"_column_{at}_" for at, name in enumerate(columns)}
        """For each column, a name that Python and formulaic both read as a name."""
        self._columns = {alias: name for name, alias in self.aliases.items()}

    def protected(self, text: str) -> str:
        """With columns as their aliases, and with R's ^, which Python would take for exclusive or, as **."""

        def replacement(match: re.Match[str]) -> str:
            token = match[0]
            if match[1] or token[0] == "`":
                return f" {self._alias_of(ast.literal_eval(match[1]) if match[1] else token[1:-1])} "
            if token[0] in "\"'" or token in _WORDS:
                return token
            return "**" if token == "^" else self.aliases.get(token, token)

        return _TOKEN.sub(replacement, text)

    def shown(self, protected: str) -> str:
        return _ALIAS.sub(lambda match: source_of_column(self._columns.get(match[0], match[0])), protected)

    def column(self, alias: str) -> str:
        if alias not in self._columns:
            raise self._unknown(alias)
        return self._columns[alias]

    def _alias_of(self, name: Any) -> str:
        if name not in self.aliases:
            raise self._unknown(name)
        return self.aliases[name]

    def _unknown(self, name: Any) -> ValueError:
        return ValueError(
            f"the formula names {name!r}, which is no column of the frame. Its columns are {choices(self.aliases)}. "
            "Put a name that has spaces or signs between backticks."
        )

    def parsed(self, protected: str) -> ast.expr:
        try:
            tree = ast.parse(protected.strip(), mode="eval").body
        except SyntaxError as error:
            raise ValueError(f"the formula cannot be read at {self.shown(protected)}: {error.msg}") from None
        layer: list[ast.AST] = [tree]
        for _ in range(_DEEPEST):
            if not (layer := [child for part in layer for child in ast.iter_child_nodes(part)]):
                return tree
        raise ValueError(f"an expression in the formula is past the limit of {_DEEPEST} nested operations")

    def source(self, tree: ast.AST) -> str:
        return self.shown(ast.unparse(tree))

    def factor(self, tree: ast.expr) -> Node:
        """One that may also be categorical, or have several columns."""
        name = self.function(tree)
        if isinstance(tree, ast.Call) and name in _CATEGORICAL:
            return self._levels(tree)
        return self._basis(tree, name) if isinstance(tree, ast.Call) and name in BASES else self.node(tree)

    def function(self, tree: ast.expr) -> str:
        """The name that is called, or "" if this is no call, or a call of a function that the caller wrote."""
        name = ast.unparse(tree.func) if isinstance(tree, ast.Call) else ""
        if _is_callers(name, (self._scope or {}).get(name)):
            return ""
        library, _, bare = name.partition(".")
        return bare if library in ("np", "numpy") and bare in FUNCTIONS else name

    def node(self, tree: ast.expr) -> Node:
        """An expression with one value a row."""
        if isinstance(tree, ast.Name) and tree.id in self._columns:
            return Variable(self._columns[tree.id])
        if isinstance(tree, ast.Call):
            return self._call(tree)
        if isinstance(tree, ast.UnaryOp):
            operand = self.node(tree.operand)
            if isinstance(tree.op, ast.USub | ast.UAdd):
                return Operation("-" if isinstance(tree.op, ast.USub) else "+", (Constant(0), operand))
            return Operation("~", (operand,))
        if isinstance(tree, ast.BinOp) and type(tree.op) in _OPERATORS:
            return Operation(_OPERATORS[type(tree.op)], (self.node(tree.left), self.node(tree.right)))
        if isinstance(tree, ast.BoolOp):
            return _joined(_OPERATORS[type(tree.op)], list(map(self.node, tree.values)))
        if isinstance(tree, ast.Compare):
            sides = [tree.left, *tree.comparators]
            return _joined("&", list(map(self._comparison, sides, tree.ops, sides[1:])))
        return self._other(tree)

    def _other(self, tree: ast.expr) -> Node:
        if self._has_columns(tree):
            return self._foreign(tree)
        if ast.unparse(tree) in ("np.inf", "numpy.inf"):
            return Constant(np.inf)
        value = self._constant(tree)
        if type(value) is list or value is None:
            raise self._unknown(self.source(tree))  # an array from outside could not follow the frame's rows
        return Constant(value)

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Node:
        if isinstance(operator, ast.In | ast.NotIn):
            among = self._among(left, right)
            return among if isinstance(operator, ast.In) else Operation("~", (among,))
        if type(operator) not in _OPERATORS:
            raise RefusedError(f"compare {self.source(left)} by == or !=, not by 'is'")
        if any(isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr) for side in (left, right)):
            raise ValueError("in a formula, & and | bind before a comparison: write (a > 1) & (b > 2), or use and")
        return Operation(_OPERATORS[type(operator)], (self.node(left), self.node(right)))

    def _among(self, left: ast.expr, right: ast.expr) -> Node:
        values = self._constant(right)
        return Operation("isin", (self.node(left), Constant(values if type(values) is list else [values])))

    def _call(self, tree: ast.Call) -> Node:
        name, arguments = self.function(tree), [] if tree.keywords else tree.args
        if name == "Q" and len(arguments) == 1:
            return Variable(self._columns[self._alias_of(str(self._constant(arguments[0])))])
        if name == "I" and len(arguments) == 1:
            return self.node(arguments[0])
        if name in RESCALINGS:
            return self._basis(tree, name)
        if name == "offset":
            raise ValueError(f"{self.source(tree)} must be a term of its own")
        if name in (*BASES, *_CATEGORICAL):
            raise ValueError(f"{self.source(tree)} cannot stand inside another expression: multiply terms with ':'")
        if name == "isin" and len(arguments) == 2:
            return self._among(*arguments)
        if name == "log" and len(arguments) == 2:  # as in R, with a base
            return Operation("/", tuple(Operation("log", (self.node(argument),)) for argument in arguments))
        if name == "clip" and len(arguments) == 3:
            sides = zip(arguments, (np.nan, -np.inf, np.inf), strict=True)
            return Operation(
                name, tuple(Constant(end) if ast.unparse(a) == "None" else self.node(a) for a, end in sides)
            )
        if name in FUNCTIONS and not tree.keywords:
            if len(arguments) != FUNCTIONS[name]:
                raise ValueError(f"in {self.source(tree)}, the number of arguments must be {FUNCTIONS[name]}")
            return Operation(name, tuple(map(self.node, arguments)))
        return self._other(tree)

    def _basis(self, tree: ast.Call, name: str) -> Basis:
        signature = inspect.signature(BASES[name])
        try:
            options = signature.bind(*tree.args, **{str(word.arg): word.value for word in tree.keywords}).arguments
        except TypeError as error:
            raise ValueError(f"{self.source(tree)}: {error}. It takes {', '.join(signature.parameters)}.") from None
        x = options.pop("x")
        constants = {key: self._constant(value) for key, value in options.items()}
        return Basis(name, self.source(tree), self.source(x), constants, (self.node(x),))

    def _levels(self, tree: ast.Call) -> Levels:
        given = dict(zip(("x", "contrasts", ""), tree.args, strict=False))
        given |= {str(word.arg): word.value for word in tree.keywords}
        if (contrasts := given.pop("contrasts", None)) is not None:
            call = contrasts if isinstance(contrasts, ast.Call) else ast.Call(contrasts, [], [])
            named = [*call.args, *(word.value for word in call.keywords)]
            known = ast.unparse(call.func) in ("contr.treatment", "Treatment") and len(named) < 2
            given |= dict(zip(["reference"], named, strict=False)) if known else {"": contrasts}
        if "x" not in given or given.keys() - {"x", "levels", "reference"}:
            raise ValueError(
                f'{self.source(tree)} is not supported. Write C(x), C(x, reference="a") or C(x, levels=["a", "b"]). '
                "For other contrasts, use a summary's contrast and margins."
            )
        order, reference = (self._constant(given[key]) if key in given else None for key in ("levels", "reference"))
        if type(order) not in (list, type(None)) or type(reference) is list:
            raise ValueError(f"in {self.source(tree)}, levels must be a list, and reference one level")
        return Levels(order, reference, (self.node(given["x"]),))

    def _has_columns(self, tree: ast.expr) -> bool:
        called = {id(part.func) for part in ast.walk(tree) if isinstance(part, ast.Call)}
        names = (part for part in ast.walk(tree) if isinstance(part, ast.Name))
        return any(name.id == "Q" if id(name) in called else name.id in self._columns for name in names)

    def _constant(self, tree: ast.expr) -> Any:
        """A literal, or a value from the caller's scope, which is then kept among the `constants`."""
        source = self.source(tree)
        try:
            value = _as_plain(ast.literal_eval(tree))
        except (ValueError, TypeError):
            if self._has_columns(tree):
                raise ValueError(f"{source} must be a constant, not an expression in the frame's columns") from None
            if source not in self.constants:
                foreign = self._foreign(tree)
                values = [operand.value for operand in foreign.operands if isinstance(operand, Constant)]
                self.constants[source] = _as_plain(run(foreign, values))
            value = self.constants[source]
        if value is not None and not is_storable(value):
            raise RefusedError(f"{source} must be a column, a finite number, a text or a list of those")
        return value

    def _foreign(self, tree: ast.expr) -> Foreign:
        source, tree = self.source(tree), copy.deepcopy(tree)
        if self._scope is None:
            raise RefusedError(f"its formula holds {source[:200]!r}, which is none of the transforms that it may hold")
        scope, operands = {**vars(builtins), "np": np, "numpy": np, **self._scope}, list[Node]()
        scope |= {name: getattr(np, name) for name in FUNCTIONS if name not in self._scope}
        bound = {part.arg for part in ast.walk(tree) if isinstance(part, ast.arg)}
        bound |= {part.id for part in ast.walk(tree) if isinstance(part, ast.Name) and type(part.ctx) is ast.Store}
        called = {id(part.func) for part in ast.walk(tree) if isinstance(part, ast.Call)}

        def operand_for(part: ast.AST) -> Node | None:
            if isinstance(part, ast.Call) and self.function(part) in ("Q", "I", *BASES) and part is not tree:
                return self.node(part)
            if isinstance(part, ast.Name) and part.id in self._columns and id(part) not in called:
                return None if part.id in bound else self.node(part)
            if isinstance(part, ast.Name) and part.id not in bound:
                if part.id in scope:
                    return Constant(scope[part.id])
                raise self._unknown_function(part.id) if id(part) in called else self._unknown(part.id)
            # A module cannot be pickled, but its functions can.
            owner = operand_for(part.value) if isinstance(part, ast.Attribute) else None
            if isinstance(part, ast.Attribute) and isinstance(owner, Constant) and isinstance(owner.value, ModuleType):
                if not hasattr(owner.value, part.attr):
                    raise self._unknown_function(ast.unparse(part))
                return Constant(getattr(owner.value, part.attr))
            return None

        class Placeholders(ast.NodeTransformer):
            def visit(self, part: ast.AST) -> Any:
                if (operand := operand_for(part)) is None:
                    return self.generic_visit(part)
                operands.append(operand)
                return ast.Name(f"_{len(operands) - 1}")

        return Foreign(ast.unparse(Placeholders().visit(tree)), source, tuple(operands))

    def _unknown_function(self, name: str) -> ValueError:
        return ValueError(
            f"the formula calls {name}, which is neither a function of yours, where the fit is called, nor one of "
            f"{', '.join(_KNOWN)} and offset"
        )


def _joined(operator: str, operands: list[Node]) -> Node:
    return operands[0] if len(operands) == 1 else Operation(operator, (_joined(operator, operands[:-1]), operands[-1]))


def run(foreign: Foreign, values: Sequence[Any]) -> Any:
    """The only place where a formula's text is run. A model file cannot make a `Foreign`."""
    try:
        return eval(foreign.code, {f"_{at}": value for at, value in enumerate(values)})
    except Exception as error:
        raise ValueError(f"the formula's {foreign.source} failed with {type(error).__name__}: {error}") from error
