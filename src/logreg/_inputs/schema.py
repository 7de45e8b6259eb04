"""What a model remembers of its input: the columns, and the terms that turn them into the entries of θ."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np

from .. import _limits
from .._types import Array, Floats, Mask
from .formula.model import Formula
from .formula.tree import variables_in

MISSING, OTHER = "(missing)", "(other)"


def flag_of(column: str) -> str:
    """The name of the 0/1 column that shows a column's gaps."""
    return f"{column}={MISSING}"


class Lane(NamedTuple):
    """The cells of a term that differ only in their levels. A row has an entry in just one of them."""

    choice: tuple[int, ...]
    """Which column of each numeric factor."""
    columns: Array
    """For each combination of levels, with the last factor's varying fastest: its place in the term, or −1."""
    first: int
    """The least such place."""


class Term(NamedTuple):
    """A product of factors, each of which is numbers, levels or a spline's columns. A frame's column is a term of one.

    Its *cells* are all combinations of its factors' columns and levels, with the first factor's varying fastest.
    """

    name: str
    factors: tuple[str, ...]
    shape: tuple[int, ...]
    """How many columns or levels each factor has."""
    kept: Mask
    """Which cells have a coefficient."""
    span: slice
    """Their entries in θ."""
    lanes: tuple[Lane, ...]

    def table(self, theta: Floats) -> Floats:
        """The coefficient of every cell, with an axis for each factor after any that θ has for classes."""
        cells = np.zeros((*theta.shape[:-1], len(self.kept)))
        cells[..., self.kept] = theta[..., self.span]
        return cells.reshape((*theta.shape[:-1], *self.shape), order="F")


_ONE_CELL, _ONE_LANE = np.ones(1, bool), (Lane((0,), np.zeros(1, np.int32), 0),)


def _lanes(shape: tuple[int, ...], has_levels: list[bool], kept: Mask) -> tuple[Lane, ...]:
    places = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, -1).reshape(shape, order="F")
    ranges: list[Any] = [[slice(None)] if own else range(size) for size, own in zip(shape, has_levels, strict=True)]
    found = ((tuple(at for at in index if type(at) is int), np.ravel(places[index])) for index in product(*ranges))
    return tuple(Lane(choice, own, int(own[own >= 0].min())) for choice, own in found if own.max() >= 0)


@dataclass(frozen=True)
class Schema:
    n_inputs: int
    columns: tuple[str, ...] | None = None
    """The names of the frame's columns that are read, the *variables*; None for an array."""
    levels: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """For each categorical factor, its levels."""
    fills: tuple[Any, ...] | None = None
    """For each input column, what replaces a missing value; None if that is an error."""
    all_levels: frozenset[str] = frozenset()
    """The terms that have a coefficient for every cell. In the others a factor's first level is its reference."""
    formula: Formula | None = None
    """Without one, each input column is a factor and a term."""
    flagged: tuple[str, ...] = ()
    """The input columns whose gaps have a 0/1 column. It is a variable, a factor and a term of its own."""
    pools: Mapping[str, int] = field(default_factory=dict)
    """For each factor that has one, the position of the level that takes every value that is no level."""
    level_weights: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The weight of the training rows at each level. Format 1 does not have it."""

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # without what is cached

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(Schema(0)) | state)  # an older pickle lacks some fields

    @staticmethod
    def of_formula(formula: Formula) -> "Schema":
        """Before anything is learned."""
        return Schema(len(formula.variables), formula.variables, formula=formula)

    def named(self, columns: tuple[str, ...]) -> "Schema":
        """An array's schema, for a frame that has the same columns."""
        return replace(self, columns=columns, flagged=tuple(columns[at] for at in self.flagged_positions))

    def keeping(self, terms: Collection[str]) -> "Schema":
        """The schema in which just these terms keep all their levels."""
        return self if self.all_levels == set(terms) else replace(self, all_levels=frozenset(terms))

    @property
    def is_plain(self) -> bool:
        """Whether the input columns are the encoded ones."""
        return not (self.levels or self.flagged) and self.formula is None

    @cached_property
    def factors_of(self) -> dict[str, tuple[str, ...]]:
        """For each term, the names of its factors."""
        terms, waiting = {}, set(self.flagged)
        for factors in self.formula.terms if self.formula else zip(self.input_names):
            terms[":".join(factors)] = factors
            for name in self._variables_in(factors) if waiting else ():
                if name in waiting:  # a flag follows the first term that reads its column
                    waiting.remove(name)
                    terms[flag_of(name)] = (flag_of(name),)
        return terms

    @cached_property
    def flags(self) -> dict[str, str]:
        """For each flag, its column."""
        return {flag_of(name): name for name in self.flagged}

    @cached_property
    def flagged_positions(self) -> list[int]:
        flagged = set(self.flagged)
        return [at for at, name in enumerate(self.input_names if flagged else ()) if name in flagged]

    @cached_property
    def numeric_fills(self) -> Floats:
        return np.array(self.fills, np.float64)

    @cached_property
    def positions(self) -> dict[str, dict[Any, int]]:
        """For each categorical factor, the position of each level."""
        return {name: dict(zip(levels, range(len(levels)), strict=True)) for name, levels in self.levels.items()}

    @cached_property
    def level_types(self) -> dict[str, set[type]]:
        """Of the levels that rows hold."""
        made_up = {MISSING, OTHER, None}
        return {name: {type(each) for each in levels if each not in made_up} for name, levels in self.levels.items()}

    @cached_property
    def categorical_terms(self) -> list[str]:
        """Those that have a factor with levels."""
        terms = self.factors_of.items() if self.levels else ()
        return [name for name, factors in terms if not self.levels.keys().isdisjoint(factors)]

    @cached_property
    def terms_of_levels(self) -> list[str]:
        """Those that have no other factor."""
        return [name for name in self.categorical_terms if self.levels.keys() >= set(self.factors_of[name])]

    def variables_of(self, term: str) -> tuple[str, ...]:
        return (term,) if self.formula is None or term in self.flags else self._variables_in(self.factors_of[term])

    def _variables_in(self, factors: tuple[str, ...]) -> tuple[str, ...]:
        return factors if self.formula is None else variables_in(*(self.formula.factors[name].node for name in factors))

    def _labels(self, factor: str) -> list[str]:
        if factor in self.levels:
            return [f"{factor}={level}" for level in self.levels[factor]]
        width = self.formula and factor not in self.flags and self.formula.width_of(factor)
        return [f"{factor}[{at}]" for at in range(1, width + 1)] if width else [factor]

    def _size(self, factor: str) -> int:
        return len(self.levels[factor] if factor in self.levels else self._labels(factor))

    @cached_property
    def terms(self) -> dict[str, Term]:
        terms, start = {}, 1
        spanned = {frozenset[str]()}
        for name, factors in self.factors_of.items():
            shape = tuple(map(self._size, factors))
            if len(factors) > _limits.FACTORS:
                raise ValueError(f"{name} has {len(factors)} factors, past the limit of {_limits.FACTORS} for one term")
            if (count := math.prod(shape)) > _limits.LEVELS:
                raise ValueError(f"{name} has {count:,} cells, past the limit of {_limits.LEVELS:,}: group rare levels")
            if self.levels.keys().isdisjoint(factors):
                kept = _ONE_CELL if count == 1 else np.ones(count, bool)
                spanned.add(frozenset(factors))
            else:
                kept = self._new_cells(factors, shape, spanned) | (name in self.all_levels)
            span, has_levels = (
                slice(start, start := start + int(np.count_nonzero(kept))),
                map(self.levels.__contains__, factors),
            )
            lanes = _ONE_LANE if kept is _ONE_CELL and len(factors) == 1 else _lanes(shape, list(has_levels), kept)
            terms[name] = Term(name, factors, shape, kept, span, lanes)
        return terms

    def _new_cells(self, factors: tuple[str, ...], shape: tuple[int, ...], spanned: set[frozenset[str]]) -> Mask:
        """The cells that add something to the earlier terms, which are `spanned`, as the new ones then are.

        A cell stands for the interaction of those of its factors that are not at their reference. So beside a and b,
        a:b keeps the cells with no reference in them, as in R, and on its own it keeps all but the first.
        """
        kept = np.zeros(shape, bool)
        for away in product(*((False, True) if name in self.levels else (True,) for name in factors)):
            if (part := frozenset(compress(factors, away))) not in spanned:
                spanned.add(part)
                pairs = zip(factors, away, strict=True)
                kept[tuple(slice(name in self.levels, None) if is_away else 0 for name, is_away in pairs)] = True
        return kept.ravel("F")

    @cached_property
    def relations(self) -> Floats:
        """Orthonormal columns that span the rows of θ that score 0 on any data, as levels sum to 1."""
        from scipy.linalg import null_space

        # Write each reference level as 1 less the others. Products of what is left are independent.
        expansions: list[dict[frozenset[tuple[str, int]], int]] = [{frozenset(): 1}]
        for term in self.terms.values():
            for cell in zip(*np.unravel_index(np.flatnonzero(term.kept), term.shape, "F"), strict=True):
                sums = [
                    [(None, 1), *(((name, other), -1) for other in range(1, size))]
                    if name in self.levels and not at
                    else [((name, int(at)), 1)]
                    for name, size, at in zip(term.factors, term.shape, cell, strict=True)
                ]
                expansions.append(
                    {frozenset(key for key, _ in p if key): math.prod(sign for _, sign in p) for p in product(*sums)}
                )
        keys = dict.fromkeys(key for expansion in expansions for key in expansion)
        return null_space(np.array([[expansion.get(key, 0) for expansion in expansions] for key in keys], np.float64))

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The entries of θ that belong to each term."""
        return {name: term.span for name, term in self.terms.items()}

    @cached_property
    def widths(self) -> list[int]:
        """How many encoded columns each term has."""
        return [span.stop - span.start for span in self.spans.values()]

    @cached_property
    def n_columns(self) -> int:
        return self.n_inputs if self.is_plain else sum(self.widths)

    @cached_property
    def entries_a_row(self) -> int:
        """The most encoded columns that one row can fill."""
        if self.formula is None:
            return self.n_inputs + len(self.flagged)
        numeric = ([name for name in factors if name not in self.levels] for factors in self.factors_of.values())
        return sum(math.prod(map(self._size, factors)) for factors in numeric)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """One name for each entry of θ."""
        if self.is_plain:
            return ("intercept", *self.input_names)
        names = ["intercept"]
        for term in self.terms.values():
            cells = product(*map(self._labels, term.factors[::-1]))
            names += (":".join(cell[::-1]) for cell in compress(cells, term.kept.tolist()))
        return tuple(names)

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        return tuple(f"x{j}" for j in range(1, self.n_inputs + 1)) if self.columns is None else self.columns

    @property
    def references(self) -> list[str]:
        """The levels that others are compared with, as `race=white`."""
        coded = {
            name for term in self.categorical_terms if not self.terms[term].kept.all() for name in self.factors_of[term]
        }
        return [f"{name}={levels[0]}" for name, levels in self.levels.items() if name in coded]

    def describe(self, column: int) -> str:
        """An encoded column as messages name it."""
        if self.columns is None and not self.flagged:
            return f"column {column} (x{column + 1})"
        return f"column {self.names[column + 1]!r}"
