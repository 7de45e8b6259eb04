"""Which categorical columns keep all their levels, and moving θ and penalty factors between codings.

A penalty pulls every level towards the reference, so with one the fit would depend on how levels are spelled.
And without an intercept, nothing else would carry the reference level's log-odds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._types import Floats, Indices, Mask
from .._wording import choices, listed
from .arrays import as_numbers
from .schema import Schema


def _first_categorical(schema: Schema) -> set[str]:
    return set(schema.terms_of_levels[:1])


def _many_levelled(schema: Schema) -> set[str]:
    """With two levels, swapping the reference changes only a sign, unless they are in an interaction."""
    terms = schema.categorical_terms
    return {name for name in terms if len(schema.factors_of[name]) > 1 or len(schema.levels[name]) > 2}


def _whole(schema: Schema) -> Schema:
    return schema.keeping(schema.categorical_terms)


def with_average_level(schema: Schema) -> Schema:
    """Every factor that has no pool gets one, as its last level, for `theta_with_average_level`."""
    if schema.levels.keys() - schema.pools.keys() - schema.level_weights.keys():
        raise ValueError(
            'unseen="average" needs the share of the training rows at each level, which a model saved by logreg 0.2.0 '
            'lacks: refit it, or use unseen="reference"'
        )
    pools = {name: len(levels) for name, levels in schema.levels.items() if name not in schema.pools}
    levels = {name: (*own, None) if name in pools else own for name, own in schema.levels.items()}
    return _whole(replace(schema, levels=levels, pools={**schema.pools, **pools}))


def theta_with_average_level(theta: Floats, schema: Schema) -> Floats:
    """The new level's coefficients are the mean of the others', weighted by the training rows. θ may be a stack."""
    stack, parts = theta.shape[:-1], [theta[..., :1]]
    for term in schema.terms.values():
        table = term.table(theta)
        for axis, name in enumerate(term.factors, len(stack)):
            if name in schema.levels and name not in schema.pools:
                mean = np.average(table, axis, np.array(schema.level_weights[name]), keepdims=True)
                table = np.concatenate([table, mean], axis)
        parts.append(table.reshape((*stack, -1), order="F"))
    return np.concatenate(parts, -1)


def positions_after_growth(old: Schema, new: Schema) -> Indices:
    """Where each entry of θ lies, once later online batches have brought new levels or flags."""
    numbered = np.arange(new.n_columns + 1.0)
    parts = [numbered[:1]]
    for name, term in old.terms.items():
        parts.append(new.terms[name].table(numbered)[tuple(map(slice, term.shape))].ravel("F")[term.kept])
    return np.concatenate(parts).astype(np.intp)


def _coded_entries(schema: Schema) -> Mask:
    """Which entries of a θ with every level remain in the schema's coding."""
    if schema.is_plain:
        return np.ones(schema.n_columns + 1, bool)
    return np.concatenate([[True], *(term.kept for term in schema.terms.values())])


def spans_intercept(dummy_sums: Floats) -> bool:
    """Whether a column of ones, or adjacent 0/1 columns such as those of `pandas.get_dummies`, sum to 1 in every row.

    If they do, their products with any vector add up to its sum.
    """
    target, running, before = dummy_sums[0], 0.0, {0.0}
    for product in dummy_sums[1:].tolist():
        running, before = (0.0, set()) if np.isnan(product) else (running + product, before)
        if running - target in before:
            return True
        before.add(running)
    return False


class Coding(NamedTuple):
    """The arguments of a fit that decide its coding."""

    intercept: bool = True
    penalised: bool = False
    penalty_factor: Any = None
    bounds: Any = None

    def applied_to(self, schema: Schema, own_intercept: bool) -> Schema:
        """`own_intercept` says that the user's own columns stand for the intercept."""
        kept = _many_levelled(schema) if self.penalised else set()
        if kept and self.penalty_factor is not None:
            factors, spans = self._factors_of_every_level(schema), _whole(schema).spans
            kept = {name for name in kept if factors[spans[name]].any()}
        if kept and isinstance(self.bounds, Mapping):  # a common shift of all levels would evade a bound on some
            kept -= self._bounded_against_reference(schema)
        return schema.keeping(kept if self.intercept or own_intercept else kept | _first_categorical(schema))

    def _bounded_against_reference(self, schema: Schema) -> set[str]:
        """The terms that `bounds` names, or some of whose levels it does, unless a reference level is among those."""
        whole, named = _whole(schema), dict.fromkeys(map(str, self.bounds), True)
        bounded = np.array([False, *by_name(named, whole, whole.names[1:], False, "bounds")])
        references = named.keys() & set(whole.names) - set(schema.keeping(()).names)
        return {
            term
            for term, span in whole.spans.items()
            if bounded[span].any() and references.isdisjoint(whole.names[span])
        }

    def factors(self, schema: Schema) -> Floats | None:
        """penalty_factor as one number for each encoded column."""
        return None if self.penalty_factor is None else self._factors_of_every_level(schema)[_coded_entries(schema)][1:]

    def _factors_of_every_level(self, schema: Schema) -> Floats:
        """Laid out as a θ with every level."""
        value, whole = self.penalty_factor, _whole(schema)
        if isinstance(value, Mapping) or (hasattr(value, "iloc") and schema_is_indexed_by(schema, value.index)):
            factors = self._by_name({str(name): factor for name, factor in value.items()}, whole)
        else:
            factors = self._by_position(np.asarray(as_numbers(value, "penalty_factor"), np.float64), whole)
        if not (np.isfinite(factors) & (factors >= 0)).all():
            raise ValueError("penalty_factor must be finite and not negative")
        return np.append(0.0, factors)

    def _by_name(self, given: dict[str, Any], whole: Schema) -> Floats:
        widest = whole.keeping(_many_levelled(whole) | (set() if self.intercept else _first_categorical(whole)))
        return np.asarray(
            as_numbers(by_name(given, whole, widest.names[1:], 1.0, "penalty_factor"), "penalty_factor"), np.float64
        )

    def _by_position(self, given: Floats, whole: Schema) -> Floats:
        first = set() if self.intercept else _first_categorical(whole)
        for kept in (set(), first | _many_levelled(whole), first):
            if given.shape == ((coded := whole.keeping(kept)).n_columns,):
                factors = np.ones(whole.n_columns + 1)
                factors[_coded_entries(coded)] = np.append(0.0, given)
                for name in _many_levelled(whole) - kept:  # the reference is treated as its fellows are
                    own = factors[whole.spans[name]]
                    own[~coded.terms[name].kept] = own[coded.terms[name].kept].mean()
                return factors[1:]
        if not whole.is_plain and given.shape == (len(whole.terms) - len(whole.flags),):
            # A flag follows its column, and shares its factor.
            return np.repeat(given[np.cumsum([name not in whole.flags for name in whole.terms]) - 1], whole.widths)
        raise ValueError(
            f"penalty_factor needs one number for each of X's {len(whole.factors_of) - len(whole.flags):,} "
            f"{'terms' if whole.formula else 'columns'} (the intercept is "
            f"never penalised), or a dict by name, but has shape {given.shape}"
        )


def by_name(
    given: Mapping[str, Any], schema: Schema, coefficients: Sequence[str], default: Any, argument: str
) -> list[Any]:
    """A value for each encoded column, from those given for a coefficient, its term or its variable.

    A variable's name stands for the terms that it alone makes, such as its spline.
    """
    sources = {term: schema.variables_of(term) for term in schema.factors_of}
    known = dict.fromkeys([*(names[0] for names in sources.values() if len(names) == 1), *sources, *coefficients])
    if strangers := [repr(name) for name in given if name not in known]:
        raise ValueError(f"{argument} names columns that X lacks: {listed(strangers)}. It has {choices(known)}.")
    values = []
    for term, span in schema.spans.items():
        only, *others = sources[term]
        own = given.get(term, default if others else given.get(only, default))
        values += [given.get(name, own) for name in schema.names[span]]
    return values


def schema_is_indexed_by(schema: Schema, index: Any) -> bool:
    """Whether a pandas Series with one value a column gives the columns' names, not just their positions."""
    if index.dtype.kind not in "iu":
        return True
    numbered = len(names := schema.columns or ()) > 1 and all(name.lstrip("-").isdigit() for name in names)
    return numbered and (set(names) <= set(map(str, index)) or index.tolist() != list(range(len(index))))


def coding_of(
    theta: Floats, schema: Schema, owner: str, penalised: bool = False, own_intercept: bool = False
) -> Schema:
    """The coding that a bare θ is in, told by its length. A length that leaves the columns in doubt is refused."""
    first, many = _first_categorical(schema), _many_levelled(schema)
    if own_intercept or theta[:, 0].any() or not theta.any():
        guesses = [many, first | many] + ([first] if many <= first else [])
    else:  # it comes from a fit without an intercept
        guesses = [first | many] + ([many] if penalised and len(many) == 1 else []) + [first]
    for kept in (set(), *guesses):
        if (coded := schema.keeping(kept)).n_columns + 1 == theta.shape[1]:
            return coded
    with_references, with_all = (schema.keeping(kept).n_columns + 1 for kept in (set(), many))
    raise ValueError(
        f"{owner} has {theta.shape[1]:,} entries, but X's columns and levels need {with_references:,}"
        f"{f', or {with_all:,} with all levels as under a penalty' if many else ''}. "
        f"Pass the model itself as {owner}: it knows its levels."
    )


def recoded(theta: Floats, source: Schema, target: Schema, intercept: bool) -> Floats:
    """A θ that gives the same scores in the target's columns and coding."""
    own, whole = _whole(source), _whole(target)
    position = {name: index for index, name in enumerate(own.names[1:], 1)}
    references = set(own.names) - set(source.names)
    new, lost = set(whole.names[1:]) - position.keys(), position.keys() - set(whole.names) - references
    if strangers := lost | (new - {whole.names[whole.spans[name].start] for name in whole.categorical_terms}):
        raise ValueError(f"start and X must have the same columns, but only one has {listed(sorted(strangers))}")
    spread = np.zeros((len(theta), own.n_columns + 2))  # the last is for a first level that is new
    spread[:, np.flatnonzero(_coded_entries(source))] = theta
    spread = spread[:, [0, *(position.get(name, -1) for name in whole.names[1:])]]
    for name in (target.levels.keys() & target.spans.keys()) - target.all_levels:
        reference = spread[:, [whole.spans[name].start]]
        spread[:, whole.spans[name]] -= reference
        spread[:, :1] += reference
    for name in () if intercept else _first_categorical(target) & target.all_levels:
        spread[:, whole.spans[name]] += spread[:, :1]
        spread[:, 0] = 0.0
    return spread[:, _coded_entries(target)]
