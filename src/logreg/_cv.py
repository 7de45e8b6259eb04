"""Choosing the penalty's strength by held-out log-loss."""

import numbers
from dataclasses import dataclass, replace
from typing import Any, Unpack, cast

import numpy as np

from ._data.dataset import InMemory
from ._data.rows import Place
from ._history import Monitor
from ._inputs import frames
from ._inputs.arrays import check_choice, check_count, is_lazy
from ._inputs.features import with_bases, with_fills
from ._inputs.groups import count_groups, with_differences
from ._inputs.labels import class_totals
from ._inputs.table import Data
from ._maths.conditional import group_counts
from ._model import Model, whole_theta
from ._objective import raw_objective
from ._options import (
    DEFAULT_L1_RATIO,
    DEFAULT_N_STRENGTHS,
    PATH_DEFAULTS,
    PathOptions,
    opened_data,
    reading_for,
    showing_options,
    with_defaults,
)
from ._path import Path, PathSettings
from ._problem import Problem, prepare
from ._report import Concerns, warn
from ._status import ConvergenceWarning
from ._types import Floats, Indices
from ._wording import listed

# The paths on all rows and on the folds are about this many default fits' work.
_WORK_IN_FITS = 50


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """What `fit_cv` returns."""

    path: Path
    """On all rows."""
    scores: Floats
    """Folds × strengths: the mean held-out log-loss."""
    rule: str

    @property
    def strengths(self) -> Floats:
        return self.path.strengths

    @property
    def mean_scores(self) -> Floats:
        return cast(Floats, self.scores.mean(axis=0))

    @property
    def score_errors(self) -> Floats:
        """The standard error of each mean."""
        count = len(self.scores)
        return cast(Floats, self.scores.std(axis=0) / np.sqrt(max(count - 1, 1)))

    def _index(self, rule: str) -> int:
        best = int(self.mean_scores.argmin())
        return (
            best if rule == "best" else int(np.argmax(self.mean_scores <= (self.mean_scores + self.score_errors)[best]))
        )

    @property
    def best_strength(self) -> float:
        return float(self.strengths[self._index("best")])

    @property
    def one_se_strength(self) -> float:
        """The largest strength whose score is within one standard error of the best."""
        return float(self.strengths[self._index("one_se")])

    @property
    def strength(self) -> float:
        return float(self.strengths[self._index(self.rule)])

    @property
    def best_model(self) -> Model:
        return self.path.models[self._index("best")]

    @property
    def one_se_model(self) -> Model:
        return self.path.models[self._index("one_se")]

    @property
    def model(self) -> Model:
        """Fitted on all rows, at the strength that `rule` chose."""
        return self.path.models[self._index(self.rule)]

    def __repr__(self) -> str:
        return (
            f"CrossValidation({len(self.scores)} folds; best strength {self.best_strength:.4g} with log-loss "
            f"{self.mean_scores.min():.6g}; one-standard-error strength {self.one_se_strength:.4g})"
        )


@showing_options(PathOptions, PATH_DEFAULTS)
def fit_cv(
    X: Any,
    y: Any,
    folds: Any = 5,
    *,
    l1_ratio: float = DEFAULT_L1_RATIO,
    strengths: Any = None,
    n_strengths: int = DEFAULT_N_STRENGTHS,
    rule: str = "best",
    seed: int | None = 0,
    **options: Unpack[PathOptions],
) -> CrossValidation:
    """Choose the strength along a `path` by held-out log-loss, and refit on all rows.

    `folds` is a number of stratified folds, shuffled by `seed`; or (training rows, held-out rows) pairs; or an
    object whose `split(X, y)` gives them. `rule` is "best" or "one_se".
    """
    options = with_defaults(options, PATH_DEFAULTS, "fit_cv")
    check_choice(rule, "rule", "best", "one_se")
    if seed is not None:
        check_count(seed, "seed", 0)
    data, outline = opened_data(X, y, options)
    if is_lazy(data.X):
        raise ValueError("fit_cv needs the rows in memory. On a Dask collection, use path and score held-out rows.")
    settings = PathSettings(l1_ratio, strengths, n_strengths, options)
    problem = prepare(data, reading_for(options, outline, penalised=True, repeats=_WORK_IN_FITS), options["threads"])
    splits = _splits(folds, data, problem, seed)
    scores, lacking = [], set[Any]()
    with Monitor(1, options["progress"]) as bar:
        whole, concerns = settings.trace(problem, bar)
        for train, test in splits:
            relearned = _learned_from(problem, train)
            score, absent, fold_concerns = _score_fold(relearned, settings, whole.strengths, train, test, bar)
            scores += [] if score is None else [score]
            lacking.update(absent)
            concerns = {kind: text for kind, text in fold_concerns.items() if kind is ConvergenceWarning} | concerns
    if not scores:
        raise ValueError("no fold has two classes to train on and rows to score: use fewer folds, or more rows")
    if lacking:
        concerns[UserWarning] = (
            f"Class {listed(map(repr, sorted(lacking)))} is too rare to be in every training fold. Its rows are left "
            "out of the score of a fold that lacks it, and a fold left with one class is skipped."
        )
    warn(concerns)
    return CrossValidation(whole, np.array(scores), rule)


def _splits(folds: Any, data: Data, problem: Problem, seed: int | None) -> list[tuple[Indices, Indices]]:
    """As positions among the rows that were kept."""
    assert isinstance(problem.dataset, InMemory)
    codes, kept = problem.dataset.rows.labels, problem.dataset.rows.place.kept
    n_rows, groups = len(codes), problem.dataset.rows.y >> 1 if problem.dataset.rows.grouped else None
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


def _learned_from(problem: Problem, train: Indices) -> Problem:
    """Encoded again, with the fills and knots of the training rows. A level that they lack gets no effect."""
    schema = problem.schema
    if schema.fills is None and not (schema.formula and schema.formula.bases):
        return problem
    data, table = problem.dataset, problem.table
    assert isinstance(data, InMemory)
    assert table is not None
    training = table.features.take(np.unique(train))
    schema = schema if schema.fills is None else with_fills(schema, training, lenient=True)
    schema = with_bases(schema, training, Place())
    block = type(data.rows.X)(table.features.encoded(schema, "reference", table.place)).without_duplicates()
    encoded = InMemory(data.rows._replace(X=block), data.workers)
    if not encoded.rows.grouped:
        return replace(problem, schema=schema, dataset=encoded)
    differences = InMemory(with_differences(encoded.rows, schema), data.workers, data.precision)
    return replace(problem, schema=schema, dataset=differences, given=encoded)


def _score_fold(
    problem: Problem, settings: PathSettings, strengths: Floats, train: Indices, test: Indices, bar: Monitor
) -> tuple[list[float] | None, list[Any], Concerns]:
    """The held-out losses, the classes that the training rows lack, and any concerns about the fits."""
    data = problem.dataset
    assert isinstance(data, InMemory)
    rows = data.rows
    # Held-out rows get the weight 0, which spares a copy of X.
    weight = rows.weighted(np.bincount(train, minlength=data.n_rows).astype(np.float64))
    totals = class_totals(rows.labels, weight, len(problem.classes))
    present = totals > 0
    absent = problem.classes[~present].tolist()
    if present.sum() < 2 or (rows.grouped and not count_groups(rows._replace(weight=weight))[1]):
        return None, absent, {}
    if absent:
        test = test[present[rows.y[test]]]
        rows = rows._replace(y=np.maximum(np.cumsum(present) - 1, 0).astype(rows.y.dtype)[rows.y])
    test_weight = float(rows.weighted(np.ones(data.n_rows))[test].sum())
    if not test_weight:
        return None, absent, {}
    fold = replace(
        problem,
        dataset=InMemory(rows._replace(weight=weight), data.workers, data.precision),
        given=InMemory(problem.given.rows._replace(weight=weight), data.workers)
        if isinstance(problem.given, InMemory)
        else None,
        classes=problem.classes[present],
        class_totals=totals[present],
    )
    # Strengths are beside a summed loss, so a fold's share of the rows gets that share of them.
    fitted, concerns = replace(settings, strengths=strengths * (fold.weight / problem.weight)).trace(fold, bar)
    held_out = replace(fold, dataset=InMemory(rows.take(test), data.workers))
    with held_out.working():
        objective = raw_objective(held_out)
        losses = [objective.loss_at(whole_theta(model)) / test_weight for model in fitted.models]
    return losses, absent, concerns
