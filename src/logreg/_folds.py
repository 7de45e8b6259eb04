"""The folds of a cross-validation: which rows are in each, and the problem that its training rows make."""

import numbers
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ._data.dataset import InMemory
from ._data.rows import Rows
from ._inputs import frames
from ._inputs.arrays import check_count
from ._inputs.groups import count_groups, with_differences
from ._inputs.labels import class_totals
from ._inputs.learning import Tidying, learned_from_fold
from ._inputs.schema import Schema
from ._inputs.table import Data
from ._maths.conditional import group_counts, groups_of
from ._problem import Problem
from ._types import Indices, Mask


class Fold(NamedTuple):
    training: Problem
    """All rows, with the weight 0 for those that are held out, which spares a copy of X."""
    held_out: Rows
    test: Indices
    """Their positions."""
    schema: Schema
    """What the rows were encoded by. Its columns are those of the whole problem."""


def splits_of(folds: Any, data: Data, problem: Problem, seed: int | None) -> list[tuple[Indices, Indices]]:
    """As positions among the rows that were kept."""
    assert isinstance(problem.dataset, InMemory)
    codes, kept = problem.dataset.rows.labels, problem.dataset.rows.place.kept
    n_rows, groups = len(codes), groups_of(problem.dataset.rows.y) if problem.dataset.rows.grouped else None
    if isinstance(folds, numbers.Number):
        count = check_count(folds, "folds", 2)
        sizes, kinds, unit = np.ones(n_rows, np.intp), codes, "rows"
        if groups is not None:
            _, events, others = group_counts(problem.dataset.rows.y)
            sizes, kinds, unit = events + others, (events > 0) & (others > 0), "groups"
        if count > len(sizes):
            raise ValueError(f"folds is {count}, but there are only {len(sizes)} {unit}")
        # Dealing out the rows class by class gives every fold its share of each, or of the groups that say anything.
        order = np.random.default_rng(seed).permutation(len(sizes))
        fold_of = np.empty(len(sizes), np.intp)
        fold_of[order[np.argsort(kinds[order], kind="stable")]] = np.arange(len(sizes)) % count
        fold_of = np.repeat(fold_of, sizes)
        return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(count)]
    positions = np.arange(n_rows)
    if hasattr(folds, "split") and not isinstance(folds, str):
        X = data.X if kept is None else frames.take(data.X, kept)
        try:
            y = codes if problem.proportions else problem.classes[codes]
            folds = list(folds.split(X, y) if groups is None else folds.split(X, y, groups))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"the splitter in folds failed: {error} If it needs groups, pass splitter.split(X, y, groups)."
            ) from None
    elif kept is not None:  # the user's pairs count the dropped rows too
        positions = np.full(n_rows + (problem.n_dropped or 0), -1)
        positions[kept] = np.arange(n_rows)
    try:
        pairs = [(positions[np.asarray(train)], positions[np.asarray(test)]) for train, test in folds]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"folds must be a number, a splitter, or (training rows, held-out rows) pairs of positions: {error}"
        ) from None
    splits = [(train[train >= 0], test[test >= 0]) for train, test in pairs]
    if any(np.isin(test, train).any() for train, test in splits):
        raise ValueError("folds has a pair whose held-out rows are among its training rows")
    if groups is None:
        return splits
    return [(_whole_groups(train, groups), _whole_groups(test, groups)) for train, test in splits]


def _whole_groups(rows: Indices, groups: Indices) -> Indices:
    """In order, so that each group's rows are adjacent."""
    sizes = np.bincount(groups)
    taken = np.bincount(groups[rows], minlength=len(sizes))
    if ((taken != 0) & (taken != sizes)).any():
        raise ValueError("folds splits a group of conditional_on: give a number of folds, or scikit-learn's GroupKFold")
    return np.sort(rows)


def _learned_from(problem: Problem, train: Indices, tidying: Tidying) -> tuple[Problem, Schema]:
    """Encoded again, with the fills, knots and pools of the training rows. A level that they lack gets no effect."""
    schema, data, table = problem.schema, problem.dataset, problem.table
    if schema.fills is None and not (schema.formula and schema.formula.bases) and not tidying.min_count:
        return problem, schema
    assert isinstance(data, InMemory)
    assert table is not None
    training = table.taken(np.unique(train))
    schema = learned_from_fold(schema, training.features, training.numbers("sample_weight"), tidying)
    block = type(data.rows.X)(table.features.encoded(schema, "reference", table.place)).without_duplicates()
    encoded = InMemory(data.rows._replace(X=block), data.workers)
    if not encoded.rows.grouped:
        return replace(problem, dataset=encoded), schema
    differences = InMemory(with_differences(encoded.rows, schema), data.workers, data.precision)
    return replace(problem, dataset=differences, given=encoded), schema


def fold_of(whole: Problem, train: Indices, test: Indices, tidying: Tidying) -> tuple[Fold | None, Mask]:
    """None if there is nothing to fit or to score; and which classes the training rows have."""
    problem, schema = _learned_from(whole, train, tidying)
    data = problem.dataset
    assert isinstance(data, InMemory)
    rows = data.rows
    weight = rows.weighted(np.bincount(train, minlength=data.n_rows).astype(np.float64))
    totals = class_totals(rows.labels, weight, len(problem.classes))
    present = totals > 0
    if present.sum() < 2 or (rows.grouped and not count_groups(rows._replace(weight=weight))[1]):
        return None, present
    if not present.all():
        test = test[present[rows.y[test]]]
        rows = rows._replace(y=np.maximum(np.cumsum(present) - 1, 0).astype(rows.y.dtype)[rows.y])
    held_out = rows.take(test)
    if not held_out.total_weight():
        return None, present
    training = replace(
        problem,
        dataset=InMemory(rows._replace(weight=weight), data.workers, data.precision),
        given=InMemory(problem.given.rows._replace(weight=weight), data.workers)
        if isinstance(problem.given, InMemory)
        else None,
        classes=problem.classes[present],
        class_totals=totals[present],
    )
    return Fold(training, held_out, test, schema), present
