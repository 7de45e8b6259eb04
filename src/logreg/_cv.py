"""Choosing the penalty's strength by how well held-out rows are predicted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Unpack, cast

import numpy as np

from ._data.dataset import InMemory
from ._folds import Fold, fold_of, splits_of
from ._history import Monitor
from ._inputs.arrays import check_choice, check_count, is_lazy
from ._metrics import METRICS, scored_rows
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
    tidying_for,
    with_defaults,
)
from ._path import Path, PathSettings
from ._problem import Problem, prepare
from ._report import Concerns, warn
from ._status import ConvergenceWarning
from ._types import Floats, Indices
from ._wording import listed

# The paths on all rows and on the folds are about this many default fits' work.
WORK_IN_FITS = 50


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
    splits, scores = splits_of(folds, data, problem, seed), []
    with settings.progress_bar(1 + len(splits)) as bar:
        whole, concerns = settings.trace(problem, bar)
        for fold in usable_folds(problem, splits, options, concerns):
            # Strengths are beside a summed loss, so a fold's share of the rows gets that share of them.
            own = replace(settings, strengths=whole.strengths * (fold.training.weight / problem.weight))
            scores.append(held_out_scores(fold, fold_path(fold, own, bar, concerns), scoring))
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
    with held_out.working():
        if scoring == "log_loss":  # the fit's own pass is quicker, and serves conditional models too
            objective, weight = raw_objective(held_out), rows.total_weight()
            return [objective.loss_at(whole_theta(model)) / weight for model in path.models]
        return [METRICS[scoring].of(scored_rows(rows, family, whole_theta(model))) for model in path.models]


def usable_folds(
    problem: Problem, splits: list[tuple[Indices, Indices]], options: PathOptions, concerns: Concerns
) -> Iterator[Fold]:
    """Those that can be fitted and scored. What the user should know of the others is added to `concerns`."""
    lacking, usable = set[Any](), False
    for train, test in splits:
        fold, present = fold_of(problem, train, test, tidying_for(options))
        lacking.update(problem.classes[~present].tolist())
        if fold is not None:
            usable = True
            yield fold
    if not usable:
        raise ValueError("no fold has two classes to train on and rows to score: use fewer folds, or more rows")
    if lacking:
        concerns[UserWarning] = (
            f"Class {listed(map(repr, sorted(lacking)))} is too rare to be in every training fold. Its rows are left "
            "out of the score of a fold that lacks it, and a fold left with one class is skipped."
        )


def fold_path(fold: Fold, settings: PathSettings, bar: Monitor, concerns: Concerns) -> Path:
    path, own = settings.trace(fold.training, bar)
    if ConvergenceWarning in own:
        concerns.setdefault(ConvergenceWarning, own[ConvergenceWarning])
    return path
