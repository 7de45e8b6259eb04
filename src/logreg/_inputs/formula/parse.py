"""From a formula's text to its terms, by formulaic's parser, and to the columns that it names for other roles."""

import ast
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..._extras import require
from .model import Factor, Formula, named
from .syntax import Syntax
from .tree import Basis, Constant, Levels, Operation, columns_behind, computed, variables_in, walk

_FORM = 'a formula has the outcome, a ~ and the terms, as in "low ~ age + C(race) * smoke"'
# A row of no trials has no weight, so its proportion does not matter, but it must be a number.
_TINY = 1e-300


class Parsed(NamedTuple):
    formula: Formula
    intercept: bool
    roles: dict[str, str]
    """The names of y, and of any weights and offset that the formula gives."""


def parse(text: str, columns: Sequence[str], taken: Collection[str], scope: Mapping[str, Any]) -> Parsed:
    """`taken` are the columns that other arguments name, which a dot leaves out."""
    syntax = Syntax(columns, {}, scope)
    protected = syntax.protected(text)
    outcome, terms, takes_all = _split(syntax, protected, columns)
    roles = _outcome(syntax, outcome)
    outcomes = set(columns_behind(roles["y"]))
    if takes_all:
        _, terms, _ = _split(syntax, protected, [name for name in columns if name not in {*outcomes, *taken}])
    offsets = [term[0] for term in terms if len(term) == 1 and syntax.function(syntax.parsed(term[0])) == "offset"]
    if offsets:
        roles["offset"] = _offset(syntax, offsets)
    intercept, terms = ("1",) in terms, [term for term in terms if len(term) > 1 or term[0] not in ("1", *offsets)]
    factors = {code: _factor(syntax, code) for code in dict.fromkeys(code for term in terms for code in term)}
    by_name = named(list({factor.source: factor for factor in factors.values()}.values()))
    name_of = {factor.source: name for name, factor in by_name.items()}
    names = tuple(tuple(name_of[factors[code].source] for code in term) for term in terms)
    formula = Formula(by_name, names, syntax.constants, takes_all)
    if len({":".join(term) for term in names}) < len(names):
        raise ValueError("two of the formula's terms have the same name: rename the column that has a colon in its own")
    if both := [name for name in formula.variables if name in outcomes and "sample_weight" not in roles]:
        raise ValueError(f"the formula has {both[0]!r} on both sides, so the outcome would predict itself")
    return Parsed(formula, intercept, roles)


def _split(syntax: Syntax, protected: str, others: Sequence[str]) -> tuple[str, list[tuple[str, ...]], bool]:
    """The outcome, each term's factors, and whether there is a dot, which stands for the `others`."""
    formulaic = require("formulaic", "formulaic", "a formula")
    parser = formulaic.parser.DefaultFormulaParser()
    context = {"__formulaic_variables_available__": [syntax.aliases[name] for name in others]}
    try:
        tokens = list(parser.get_tokens(protected))
        if any(token.token == "|" for token in tokens):
            raise ValueError("a | in a formula is for mixed or several-part models, which logreg does not fit")
        sides = parser.get_terms(protected, context=context)
    except RecursionError:
        raise ValueError("an expression in the formula has too many nested operations") from None
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"the formula {syntax.shown(protected)!r} cannot be read: {reason}") from None
    for token in tokens:  # even those that are only taken away, as a misspelt one would stay in
        if token.kind is token.Kind.NAME:
            syntax.column(token.token)
    if "lhs" not in sides or len(sides.lhs) != 1 or len((outcome := next(iter(sides.lhs))).factors) != 1:
        raise ValueError(f"{_FORM}. For events in trials, the outcome is cbind(events, non_events).")
    terms = sorted((tuple(factor.expr for factor in term.factors) for term in sides.rhs), key=len)
    return outcome.factors[0].expr, terms, any(token.token == "." for token in tokens)


def _factor(syntax: Syntax, code: str) -> Factor:
    tree = syntax.parsed(code)
    factor = Factor(syntax.source(tree), syntax.factor(tree))
    if not factor.variables:
        raise ValueError(
            f"the formula's {factor.source} uses no column of the frame: compute inside I(), as in I(2 * x)"
        )
    return factor


def role_named(syntax: Syntax, tree: ast.expr) -> str:
    source, node = syntax.source(tree), syntax.factor(tree)
    if isinstance(node, Levels) and node.order is None and node.reference is None:
        node = node.operands[0]  # labels are levels anyway
    if any(isinstance(part, Basis | Levels) for part in walk(node)) or not variables_in(node):
        advice = ". event= picks the event" * isinstance(node, Levels)
        raise ValueError(f"the formula's outcome and offset must be columns, or I() of them, not {source}{advice}")
    return computed(source, node)


def _outcome(syntax: Syntax, code: str) -> dict[str, str]:
    tree = syntax.parsed(code)
    if not (isinstance(tree, ast.Call) and syntax.function(tree) == "cbind"):
        return {"y": role_named(syntax, tree)}
    proportion, trials = proportion_named(syntax, tree), ast.BinOp(tree.args[0], ast.Add(), tree.args[1])
    return {"y": proportion, "sample_weight": role_named(syntax, trials)}


def proportion_named(syntax: Syntax, cbind: ast.expr) -> str:
    if not isinstance(cbind, ast.Call) or len(cbind.args) != 2 or cbind.keywords:
        raise ValueError("cbind takes the numbers of events and of non-events")
    events, others = (Operation("count", (syntax.node(argument),)) for argument in cbind.args)
    trials = Operation("maximum", (Operation("+", (events, others)), Constant(_TINY)))
    return computed(syntax.source(cbind), Operation("/", (events, trials)))


def _offset(syntax: Syntax, codes: list[str]) -> str:
    calls = [syntax.parsed(code) for code in codes]
    parts = [call.args[0] for call in calls if isinstance(call, ast.Call) and len(call.args) == 1]
    if len(parts) < len(calls):
        raise ValueError("offset takes one expression, as in offset(log(exposure))")
    return role_named(syntax, syntax.parsed(" + ".join(f"({ast.unparse(part)})" for part in parts)))
