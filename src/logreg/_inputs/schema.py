"""What a model remembers of its input columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Schema:
    n_inputs: int
    columns: tuple[str, ...] | None = None
    """A frame's column names; None for an array."""
    levels: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """For each categorical column, its levels, the reference first."""
    fills: tuple[Any, ...] | None = None
    """For each input column, what replaces a missing value; None if that is an error."""

    @cached_property
    def widths(self) -> list[int]:
        """How many encoded columns each of a frame's columns becomes."""
        return [len(self.levels[name]) - 1 if name in self.levels else 1 for name in self.columns or ()]

    @cached_property
    def n_columns(self) -> int:
        return sum(self.widths) if self.levels else self.n_inputs

    @cached_property
    def names(self) -> tuple[str, ...]:
        """One name for each entry of θ."""
        if self.columns is None:
            return ("intercept", *(f"x{j}" for j in range(1, self.n_inputs + 1)))
        names = ["intercept"]
        for column in self.columns:
            levels = self.levels.get(column)
            names += [column] if levels is None else [f"{column}={level}" for level in levels[1:]]
        return tuple(names)

    def describe(self, column: int) -> str:
        """An encoded column as messages name it."""
        return f"column {column} (x{column + 1})" if self.columns is None else f"column {self.names[column + 1]!r}"


def listed(items: Iterable[Any], most: int = 10) -> str:
    """Items for a message, cut short if there are many."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
