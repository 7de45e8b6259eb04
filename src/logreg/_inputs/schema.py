"""What a model remembers of its input: the columns, and the terms that turn them into the entries of θ."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np

from .. import _limits
from .._types import Floats, Mask
from .formula.model import Formula
from .formula.tree import variables_in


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


_ONE_CELL = np.ones(1, bool)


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

    @staticmethod
    def of_formula(formula: Formula) -> "Schema":
        """Before anything is learned."""
        return Schema(len(formula.variables), formula.variables, formula=formula)

    def keeping(self, terms: Collection[str]) -> "Schema":
        """The schema in which just these terms keep all their levels."""
        return self if self.all_levels == set(terms) else replace(self, all_levels=frozenset(terms))

    @property
    def is_plain(self) -> bool:
        """Whether the input columns are the encoded ones."""
        return not self.levels and self.formula is None

    @cached_property
    def factors_of(self) -> dict[str, tuple[str, ...]]:
        """For each term, the names of its factors."""
        if self.formula is None:
            return {name: (name,) for name in self.input_names}
        return {":".join(factors): factors for factors in self.formula.terms}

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
        if self.formula is None:
            return (term,)
        return variables_in(*(self.formula.factors[name].node for name in self.factors_of[term]))

    def _labels(self, factor: str) -> list[str]:
        if factor in self.levels:
            return [f"{factor}={level}" for level in self.levels[factor]]
        width = self.formula and self.formula.width_of(factor)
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
            terms[name] = Term(name, factors, shape, kept, slice(start, start := start + int(np.count_nonzero(kept))))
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
            return self.n_inputs
        numeric = ([name for name in factors if name not in self.levels] for factors in self.formula.terms)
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
        return f"column {column} (x{column + 1})" if self.columns is None else f"column {self.names[column + 1]!r}"
