"""The estimator that chooses its penalty by cross-validation."""

import numbers
from dataclasses import replace
from inspect import signature
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn import linear_model
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv

from .._cv import WORK_IN_FITS, fold_path, held_out_scores, over_folds
from .._folds import Fold, splits_of
from .._inputs import frames
from .._inputs.arrays import as_numbers, check_count
from .._inputs.columns import is_single_number
from .._metrics import METRICS
from .._model import Model, with_schema, with_theta
from .._optimizers.newton import Newton
from .._options import PATH_DEFAULTS, opened_data, reading_for, with_defaults
from .._path import Path, PathSettings
from .._problem import prepare
from .._report import Concerns, warn
from .._types import Array, Floats
from ._base import RATIOS, UNSET, Base
from ._fitted import Fitted

# The scorers that logreg has itself, where they mean the same: for two classes, and for more.
_FOR_MANY = {"accuracy": "accuracy", "neg_log_loss": "log_loss", "neg_brier_score": "brier"}
_FOR_TWO = _FOR_MANY | {"roc_auc": "auc"}
_WIDEST_C, _N_CS = 1e4, 10
# Since then its class weights count in the scores, and its attributes are no longer laid out by class.
_SINCE_1_10 = "alphas" in signature(linear_model.LogisticRegressionCV).parameters
# scikit-learn's mark for an argument that was left alone and whose default is about to change.
_CHANGING = "warn"


class _Grid(NamedTuple):
    """Each is folds × l1_ratios × Cs, and `theta` then has its own two axes."""

    scores: Floats
    theta: Floats
    n_iter: Array


class _Candidate(Fitted):
    """One fold's model at one strength, for a scorer."""

    def fit(self, X: Any, y: Array, model: Model) -> Self:
        return self._keep(model, X, y, has_reference=True)


class LogisticRegressionCV(Base):
    """scikit-learn's `LogisticRegressionCV`, always converged. The refitted `logreg.Model` is `model_`.

    The arguments mean what they mean there, or else what they mean for logreg's `LogisticRegression`.

    >>> search = LogisticRegressionCV(Cs=[0.01, 100], cv=2, scoring="neg_log_loss", use_legacy_attributes=False)
    >>> search.fit([[0], [1], [2], [3]] * 2, ["no", "no", "yes", "yes"] * 2).C_
    100.0
    """

    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True}

    def __init__(
        self,
        *,
        Cs: Any = _N_CS,
        alphas: Any = _N_CS,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        penalty: str = UNSET,
        scoring: Any = None,
        class_weight: Any = None,
        refit: bool = True,
        use_legacy_attributes: bool | str = UNSET,
        optimizer: Newton | None = None,
        bounds: Any = None,
        missing: str = "error",
        min_count: int | None = None,
        unseen: str = "error",
        n_jobs: int | None = None,
        solver: str | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: Any = None,
        dual: bool = False,
        intercept_scaling: float = 1.0,
        verbose: int = 0,
        multi_class: str = UNSET,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.penalty = penalty
        self.scoring = scoring
        self.class_weight = class_weight
        self.refit = refit
        self.use_legacy_attributes = use_legacy_attributes
        self.optimizer = optimizer
        self.bounds = bounds
        self.missing = missing
        self.min_count = min_count
        self.unseen = unseen
        self.n_jobs = n_jobs
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.verbose = verbose
        self.multi_class = multi_class

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` are for the splitter in `cv`."""
        X, y = self._checked(X, y, reset=True)
        self.Cs_, self.l1_ratios_ = self._read_Cs(), self._read_ratios()
        options = self._batch_options(X, y, sample_weight)
        grid = self._search(X, y, sample_weight, groups, options)
        scores = np.where(np.isnan(grid.scores), -np.inf, grid.scores)
        # As in scikit-learn, a tie goes to the first. Without a refit, each fold has its own choice.
        totals = scores.sum(axis=0, keepdims=True) if self.refit else scores
        if not np.isfinite(totals).any(axis=(1, 2)).all():
            raise ValueError(f"scoring={self.scoring!r} is not defined on some fold's held-out rows: use fewer folds")
        at_ratio, at_C = np.unravel_index(totals.reshape(len(totals), -1).argmax(axis=1), totals.shape[1:])
        C, ratio = float(self.Cs_[at_C].mean()), float(self.l1_ratios_[at_ratio].mean())
        model = self._fitted_model(X, y, options | {"l1": ratio / C, "l2": (1 - ratio) / C})
        if not self.refit:
            model = with_theta(
                model, np.nanmean(grid.theta[np.arange(len(totals)), at_ratio, at_C], 0).reshape(model.theta.shape)
            )
        self._keep(model, X, y, has_reference=self.bounds is not None)
        self._keep_grid(grid, C, ratio)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring`."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(check_scoring(self, self._scoring)(self, X, y, **weights))

    @property
    def _scoring(self) -> Any:
        return "accuracy" if self.scoring in (None, _CHANGING) else self.scoring

    def _read_Cs(self) -> Floats:
        both = {"Cs": self.Cs, "alphas": self.alphas}
        given = [name for name, value in both.items() if np.ndim(value) or value not in (_N_CS, UNSET)]
        if len(given) > 1:
            raise ValueError("You must set either 'alphas' or 'Cs', but not both: alpha is 1 / C")
        name, value = (given[0], both[given[0]]) if given else ("Cs", _N_CS)
        if isinstance(value, numbers.Integral):
            return np.logspace(-np.log10(_WIDEST_C), np.log10(_WIDEST_C), check_count(value, name))
        values = np.asarray(as_numbers(value, name), np.float64)
        if values.ndim != 1 or not len(values) or not (np.isfinite(values) & (values > 0)).all():
            raise ValueError(f"{name} must be a count, or a list of positive, finite numbers, not {value!r}")
        return values if name == "Cs" else 1 / values

    @property
    def _has_ratios(self) -> bool:
        return not (self.l1_ratios is None or isinstance(self.l1_ratios, str) or self.penalty in RATIOS)

    def _read_ratios(self) -> Floats:
        self._check_penalty()
        if self.penalty is None or (self.penalty == "elasticnet" and not self._has_ratios):
            raise ValueError('LogisticRegressionCV needs a penalty, and penalty="elasticnet" needs l1_ratios')
        given = self.l1_ratios if self._has_ratios else [RATIOS.get(self.penalty, 0.0)]
        ratios = np.asarray(as_numbers(given, "l1_ratios"), np.float64)
        if ratios.ndim != 1 or not len(ratios) or not ((ratios >= 0) & (ratios <= 1)).all():
            raise ValueError(f"l1_ratios must be a list of numbers between 0 and 1, not {self.l1_ratios!r}")
        return ratios

    def _search(self, X: Any, y: Array, sample_weight: Any, groups: Any, given: Any) -> _Grid:
        options = with_defaults(given | {"standardize": False}, PATH_DEFAULTS, "LogisticRegressionCV")
        data, _ = opened_data(X, y, options)
        # A path runs from the largest strength down.
        ranks, settings = np.argsort(np.argsort(self.Cs_)), PathSettings(0.0, 1 / self.Cs_, 1, options)
        concerns: Concerns = {}
        with self._explaining_gaps(X):
            problem = prepare(
                data, reading_for(options, None, penalised=True, repeats=WORK_IN_FITS), options["threads"]
            )
            pairs = check_cv(self.cv, y, classifier=True).split(X, y, groups)
            splits = splits_of(list(pairs), data, problem, None)
            with settings.progress_bar(len(splits) * len(self.l1_ratios_)) as bar:

                def search(fold: Fold, ratio: float) -> tuple[Any, ...]:
                    path = fold_path(fold, replace(settings, l1_ratio=ratio), bar, concerns)
                    scores, theta = self._scores(fold, path, X, y, sample_weight), _for_all(path, problem.classes)
                    return np.array(scores)[ranks], theta[ranks], [path.models[at].n_iter for at in ranks]

                def on_fold(fold: Fold) -> list[tuple[Any, ...]]:
                    return [search(fold, ratio) for ratio in self.l1_ratios_.tolist()]

                # A user's own scorer may not be safe in threads.
                apart = bool(self.l1_ratios_.any()) and isinstance(self._scoring, str)
                _, folds = over_folds(problem, splits, options, concerns, on_fold, lambda _: None, apart)
        warn(concerns)
        parts = map(np.array, zip(*chain(*folds), strict=True))
        return _Grid(*(part.reshape(-1, len(self.l1_ratios_), *part.shape[1:]) for part in parts))

    def _scores(self, fold: Fold, path: Path, X: Any, y: Array, sample_weight: Any) -> list[float]:
        """Higher is better."""
        kept = fold.training.table.place.kept if fold.training.table else None
        rows = fold.test if kept is None else kept[fold.test]
        is_even = sample_weight is None or is_single_number(sample_weight)
        weight = None if is_even else np.asarray(sample_weight, np.float64).ravel()[rows]
        weight = fold.held_out.weight if _SINCE_1_10 else weight
        own = _FOR_TWO if len(fold.training.classes) == 2 else _FOR_MANY
        if isinstance(self._scoring, str) and (name := own.get(self._scoring)):
            scores = held_out_scores(fold._replace(held_out=fold.held_out._replace(weight=weight)), path, name)
            return [-METRICS[name].sign * score for score in scores]
        scorer, weights = check_scoring(self, self._scoring), {} if weight is None else {"sample_weight": weight}
        X, y = frames.take(X, rows), y[rows]
        return [
            scorer(self._candidate(with_schema(model, fold.schema), X, y), X, y, **weights) for model in path.models
        ]

    def _candidate(self, model: Model, X: Any, y: Array) -> Fitted:
        candidate = _Candidate()
        candidate.missing, candidate.n_features_in_ = self.missing, self.n_features_in_
        if frames.is_frame(X) and hasattr(self, "feature_names_in_"):
            candidate.feature_names_in_ = self.feature_names_in_
        return candidate.fit(X, y, model)

    def _keep_grid(self, grid: _Grid, C: float, ratio: float) -> None:
        paths = np.roll(grid.theta, -1, axis=-1) if self.fit_intercept else grid.theta[..., 1:]
        self.C_: Any = C
        self.l1_ratio_: Any = ratio
        self.scores_: Any = grid.scores
        self.coefs_paths_: Any = paths
        self.n_iter_ = grid.n_iter
        self.alphas_, self.alpha_ = 1 / self.Cs_, 1 / C
        legacy = not _SINCE_1_10 if isinstance(self.use_legacy_attributes, str) else self.use_legacy_attributes
        if not legacy:
            return

        def laid_out(values: Array) -> Array:
            return values.swapaxes(1, 2) if self._has_ratios else values[:, 0]

        labels = self.classes_[-len(self.coef_) :].tolist()
        self.C_, self.l1_ratio_ = np.full(len(labels), C), np.full(len(labels), ratio)
        self.scores_, self.n_iter_ = dict.fromkeys(labels, laid_out(grid.scores)), laid_out(grid.n_iter)[None]
        self.coefs_paths_ = {label: laid_out(paths[:, :, :, at]) for at, label in enumerate(labels)}


def _for_all(path: Path, classes: Array) -> Floats:
    """Strengths × rows × columns. A class that the fold lacks has a row of NaN."""
    theta, own = path.theta, path.models[0].classes
    if len(own) == len(classes):
        return theta.reshape(len(theta), -1, theta.shape[-1])
    whole = np.full((len(theta), len(classes), theta.shape[-1]), np.nan)
    whole[:, np.isin(classes, own)] = theta if theta.ndim == 3 else np.stack([-theta / 2, theta / 2], axis=1)
    return whole
