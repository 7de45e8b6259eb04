"""What a model keeps of its formula."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._wording import choices
from .bases import BASES, RESCALINGS, Piecewise
from .syntax import source_of_column
from .tree import Basis, Levels, Node, Variable, variables_in, walk


class Factor(NamedTuple):
    """One of the expressions that a term multiplies."""

    source: str
    node: Node

    @property
    def variable(self) -> str | None:
        """The column that this merely is, as numbers or as levels."""
        node = self.node.operands[0] if isinstance(self.node, Levels) else self.node
        return node.name if isinstance(node, Variable) else None

    @property
    def variables(self) -> tuple[str, ...]:
        return variables_in(self.node)

    @property
    def has_columns(self) -> bool:
        """Whether it is a polynomial or a spline."""
        return isinstance(self.node, Basis) and self.node.name in BASES.keys() - RESCALINGS.keys()

    def arranged(self, levels: tuple[Any, ...], made_up: Collection[Any]) -> tuple[Any, ...]:
        """The levels that the rows hold, in the order that `C` asks for. Those `made_up` for gaps and pools go last."""
        if not isinstance(self.node, Levels):
            return levels
        order, reference, _ = self.node
        if order is not None:
            position = {
                level: at for at, level in enumerate([*order, *(each for each in made_up if each not in order)])
            }
            if strangers := [level for level in levels if level not in position]:
                raise ValueError(f"{self.source} leaves out levels that the rows hold: {choices(strangers)}")
            levels = tuple(sorted(levels, key=position.__getitem__))
        if reference is not None and reference not in levels:
            raise ValueError(
                f"{self.source} has no rows of the level {reference!r}, or too few for a min_count. "
                f"Its levels are {choices(levels)}."
            )
        return tuple(sorted(levels, key=lambda level: level != reference))


def named(factors: list[Factor]) -> dict[str, Factor]:
    """`C(race)` goes by `race`, as the column would without a formula, unless another factor has that name."""
    names = [factor.variable if factor.source == source_of_column(factor.variable or "") else "" for factor in factors]
    taken, result = set[str](), {}
    for name, factor in sorted(zip(names, factors, strict=True), key=lambda pair: not pair[0]):
        name = next((each for each in (name, factor.variable, factor.source) if each and each not in taken), "")
        if not name:
            raise ValueError(f"the formula has {factor.source} twice, or a column of that name too")
        taken.add(name)
        result[factor.source] = name
    return {result[factor.source]: factor for factor in factors}


@dataclass(frozen=True)
class Formula:
    """The right-hand side."""

    factors: Mapping[str, Factor]
    terms: tuple[tuple[str, ...], ...]
    """The names of each term's factors."""
    constants: Mapping[str, Any]
    """The values that it names from the caller's scope."""
    takes_all: bool = False
    """Whether a dot stood for all other columns."""
    bases: Mapping[str, Piecewise] = field(default_factory=dict)
    """What each transform has learned, by its text."""

    @property
    def variables(self) -> tuple[str, ...]:
        return variables_in(*(factor.node for factor in self.factors.values()))

    @property
    def meaning(self) -> tuple[Any, ...]:
        """Equal for two formulas that would learn and make the same columns."""
        return [(name, factor.source) for name, factor in self.factors.items()], self.terms, self.constants

    def nodes(self) -> Iterator[Node]:
        for factor in self.factors.values():
            yield from walk(factor.node)

    @property
    def transforms(self) -> list[Basis]:
        """Each after any that it depends on."""
        return list({node.source: node for node in self.nodes() if isinstance(node, Basis)}.values())

    def width_of(self, name: str) -> int | None:
        """How many columns a polynomial or spline has; None for any other factor."""
        factor = self.factors[name]
        return self.bases[factor.node.source].width if isinstance(factor.node, Basis) and factor.has_columns else None
