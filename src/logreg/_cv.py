"""Choosing the penalty's strength by how well held-out rows are predicted."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeVar, Unpack, cast

import numpy as np

from ._data.dataset import InMemory
from ._data.rows import Rows
from ._data.threads import Workers
from ._folds import Fold, fold_of, splits_of
from ._history import Monitor
from ._inputs.arrays import check_choice, check_count, is_lazy
from ._maths.family import Family
from ._metrics import METRICS, scored_rows
from ._model import Model
from ._objective import raw_objective
from ._options import (
    DEFAULT_L1_RATIO,
    DEFAULT_N_STRENGTHS,
    PATH_DEFAULTS,
    PathOptions,
    opened_data,
    reading_for,
    showing_options,
    tidying_for,
    with_defaults,
)
from ._path import Path, PathSettings, whole_thetas
from ._problem import Problem, prepare
from ._report import Concerns, warn
from ._status import ConvergenceWarning
from ._types import Floats, Indices
from ._wording import listed

R = TypeVar("R")
W = TypeVar("W")

# From this many entries of X for each score, folds take longer than starting a thread.
_THREADED_ENTRIES = 10_000
# The paths on all rows and on the folds are about this many default fits' work.
WORK_IN_FITS = 50
# With fewer multiplications than this, a row's loss counting as some, scoring models singly is mostly Python.
_FEW_PRODUCTS, _SCORE = 100_000, 50


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """What `fit_cv` returns."""

    path: Path
    """On all rows."""
    scores: Floats
    """Folds × strengths: the `scoring` of the held-out rows."""
    rule: str
    scoring: str = "log_loss"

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
        losses = METRICS[self.scoring].sign * self.mean_scores
        best = int(losses.argmin())
        return best if rule == "best" else int(np.argmax(losses <= losses[best] + self.score_errors[best]))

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
            f"CrossValidation({len(self.scores)} folds; best strength {self.best_strength:.4g} with "
            f"{METRICS[self.scoring].title} {self.mean_scores[self._index('best')]:.6g}; "
            f"one-standard-error strength {self.one_se_strength:.4g})"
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
    scoring: str = "log_loss",
    rule: str = "best",
    seed: int | None = 0,
    **options: Unpack[PathOptions],
) -> CrossValidation:
    """Choose the strength along a `path` by the score of held-out rows, and refit on all rows.

    `folds` is a number of stratified folds, shuffled by `seed`; or (training rows, held-out rows) pairs; or an
    object whose `split(X, y)` gives them. `scoring` is "log_loss", "auc", "accuracy" or "brier".
    `rule` is "best" or "one_se".
    """
    options = with_defaults(options, PATH_DEFAULTS, "fit_cv")
    check_choice(rule, "rule", "best", "one_se")
    check_choice(scoring, "scoring", *METRICS)
    if seed is not None:
        check_count(seed, "seed", 0)
    data, outline = opened_data(X, y, options)
    if is_lazy(data.X):
        raise ValueError("fit_cv needs the rows in memory. On a Dask collection, use path and score held-out rows.")
    settings = PathSettings(l1_ratio, strengths, n_strengths, options)
    problem = prepare(data, reading_for(options, outline, penalised=True, repeats=WORK_IN_FITS), options["threads"])
    if scoring != "log_loss" and problem.family.couples_rows:
        raise ValueError('a conditional model has no probabilities for single rows: use scoring="log_loss"')
    splits = splits_of(folds, data, problem, seed)
    concerns: Concerns = {}
    with settings.progress_bar(1 + len(splits)) as bar:
        chosen = settings.strengths_for(problem)

        def scores_of(fold: Fold) -> list[float]:
            # Strengths are beside a summed loss, so a fold's share of the rows gets that share of them.
            own = replace(settings, strengths=chosen * (fold.training.weight / problem.weight))
            return held_out_scores(fold, fold_path(fold, own, bar, concerns), scoring)

        traced, scores = over_folds(
            problem, splits, options, concerns, scores_of, lambda whole: settings.trace(whole, bar), l1_ratio > 0
        )
    whole, concerns = traced[0], concerns | traced[1]
    known = [each for each in scores if not np.isnan(each).any()]
    if not known:
        raise ValueError('no fold holds out rows of two classes, which scoring="auc" needs: use fewer folds')
    if len(known) < len(scores):
        skipped = (
            f"{len(scores) - len(known)} of the folds hold out only one class, so they have no AUC and are skipped."
        )
        concerns[UserWarning] = f"{concerns.get(UserWarning, '')} {skipped}".strip()
    warn(concerns)
    return CrossValidation(whole, np.array(known), rule, scoring)


def held_out_scores(fold: Fold, path: Path, scoring: str) -> list[float]:
    rows, family = fold.held_out, fold.training.family
    held_out = replace(fold.training, dataset=InMemory(rows, fold.training.dataset.workers))
    thetas, size = whole_thetas(path), math.prod(held_out.shape)
    with held_out.working():
        if scoring == "log_loss" and not rows.grouped and len(rows.y) * (size + _SCORE) < _FEW_PRODUCTS:
            return _log_losses_at_once(rows, family, np.concatenate(list(thetas)))
        if scoring == "log_loss":  # the fit's own pass is quicker, and serves conditional models too
            objective, weight = raw_objective(held_out), rows.total_weight()
            return [objective.loss_at(theta) / weight for theta in chain(*thetas)]
        return [METRICS[scoring].of(scored_rows(rows, family, theta)) for theta in chain(*thetas)]


def _log_losses_at_once(rows: Rows, family: Family, thetas: Floats) -> list[float]:
    count, k, width = thetas.shape
    scores = rows.X.scores(thetas.swapaxes(0, 1).reshape(-1, width)).reshape(k, count, -1)
    if rows.offset is not None:
        scores[-1] += rows.offset
    losses = family.terms(scores.reshape(k, -1), np.tile(rows.y, count))[0].reshape(count, -1)
    return cast(list[float], np.average(losses, 1, rows.weight).tolist())


def over_folds(
    problem: Problem,
    splits: list[tuple[Indices, Indices]],
    options: PathOptions,
    concerns: Concerns,
    on_fold: Callable[[Fold], R],
    on_whole: Callable[[Problem], W],
    is_lasso: bool,
) -> tuple[W, list[R]]:
    """The results for all rows and for each fold that can be fitted and scored. The others add to `concerns`."""
    data, lacking = problem.dataset, set[Any]()
    # The lasso's loops run on one thread each, so there the folds run side by side.
    apart = is_lasso and data.entries * problem.shape[0] >= _THREADED_ENTRIES

    def run(split: tuple[Indices, Indices] | None) -> Any:
        own = problem.on(Workers(1, data.workers)) if apart else problem
        if split is None:
            return on_whole(own)
        fold, present = fold_of(own, *split, tidying_for(options))
        lacking.update(problem.classes[~present].tolist())
        return fold and on_fold(fold)

    with data.workers if apart else nullcontext():
        whole, *results = data.workers.map(run, [None, *splits])
    if all(result is None for result in results):
        raise ValueError("no fold has two classes to train on and rows to score: use fewer folds, or more rows")
    if lacking:
        concerns[UserWarning] = (
            f"Class {listed(map(repr, sorted(lacking)))} is too rare to be in every training fold. Its rows are left "
            "out of the score of a fold that lacks it, and a fold left with one class is skipped."
        )
    return whole, [result for result in results if result is not None]


def fold_path(fold: Fold, settings: PathSettings, bar: Monitor, concerns: Concerns) -> Path:
    path, own = settings.trace(fold.training, bar)
    if ConvergenceWarning in own:
        concerns.setdefault(ConvergenceWarning, own[ConvergenceWarning])
    return path
