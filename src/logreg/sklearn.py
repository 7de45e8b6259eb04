"""A scikit-learn estimator. It translates arguments, and has no maths of its own."""

from typing import Any, Self

import numpy as np

from ._extras import require

require("sklearn", "scikit-learn", "logreg.sklearn")

# ruff: noqa: E402
from scipy import special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ._fit import DEFAULT_OPTIMIZER, fit
from ._inputs.arrays import check_number
from ._model import Model
from ._optimizers.base import Optimizer
from ._optimizers.sgd import SinglePassSGD

# logreg finds NaN and infinity in its first pass, so scikit-learn need not scan for them.
_CHECKS: dict[str, Any] = {"accept_sparse": True, "ensure_all_finite": False}
_RATIOS = {"l2": 0.0, "l1": 1.0}


class LogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's `LogisticRegression`, always converged. The fitted `logreg.Model` is `model_`.

    `C`, `l1_ratio`, `penalty`, `fit_intercept`, `class_weight` and `warm_start` mean what they mean there.
    The arguments after `optimizer` tune scikit-learn's solvers. They are accepted, so that existing code runs,
    and have no effect.

    >>> LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"]).predict([[2.5]])
    array(['yes'], dtype='<U3')
    """

    def __init__(
        self,
        penalty: str | None = "elasticnet",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        warm_start: bool = False,
        optimizer: Optimizer | None = None,
        solver: str | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        dual: bool = False,
        intercept_scaling: float = 1.0,
        verbose: int = 0,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.optimizer = optimizer
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        start = self.model_.theta if self.warm_start and hasattr(self, "model_") else None
        return self._fit(X, y, sample_weight, True, optimizer=self.optimizer or DEFAULT_OPTIMIZER, start=start)

    def _can_learn_online(self) -> bool:
        if self.penalty == "l1" or (self.penalty == "elasticnet" and self.l1_ratio):
            raise AttributeError("partial_fit uses SGD, which has no L1 penalty: set l1_ratio=0")
        return True

    @available_if(_can_learn_online)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass of `SinglePassSGD` over a batch, continuing from the model so far."""
        start = getattr(self, "model_", None)
        optimizer = self.optimizer if isinstance(self.optimizer, SinglePassSGD) else SinglePassSGD()
        return self._fit(X, y, sample_weight, start is None, optimizer=optimizer, start=start, classes=classes)

    def _strengths(self) -> dict[str, float]:
        if self.penalty not in (None, "l1", "l2", "elasticnet"):
            raise ValueError(f'penalty must be "l1", "l2", "elasticnet" or None, not {self.penalty!r}')
        if self.penalty is None or np.inf == self.C:
            return {}
        ratio = _RATIOS.get(self.penalty, check_number(self.l1_ratio or 0.0, "l1_ratio"))
        if ratio > 1:
            raise ValueError(f"l1_ratio must be between 0 and 1, not {ratio}")
        strength = 1 / check_number(self.C, "C", positive=True)
        return {"l1": strength * ratio, "l2": strength * (1 - ratio)}

    def _fit(self, X: Any, y: Any, sample_weight: Any, reset: bool, **route: Any) -> Self:
        strengths: dict[str, Any] = self._strengths()
        if y is None:
            raise ValueError("LogisticRegression requires y to be passed, but the target y is None")
        X, y = validate_data(self, X, reset=reset, **_CHECKS), column_or_1d(y, warn=True)
        if y.dtype.kind == "O" or (y.dtype.kind == "f" and np.isfinite(y).all() and (y != np.rint(y)).any()):
            check_classification_targets(y)  # here a fraction is no proportion
        self.model_ = fit(
            X,
            y,
            sample_weight=sample_weight,
            class_weight=self.class_weight,
            intercept=self.fit_intercept,
            **strengths,
            **route,
        )
        theta = np.array(self.model_.theta, ndmin=2)
        if len(theta) > 1 and not strengths:
            theta -= theta.mean(axis=0)  # scikit-learn has no reference class
        self.classes_ = self.model_.classes.astype(object) if y.dtype.kind == "O" else self.model_.classes.copy()
        self.intercept_, self.coef_ = theta[:, 0], theta[:, 1:]
        self.n_iter_ = np.array([max(self.model_.n_iter, 1)])
        return self

    def _read(self, X: Any) -> tuple[Model, Any]:
        """The model that `coef_` and `intercept_` describe, as users may assign to them, and the checked rows."""
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and len(X)
        # On such input scikit-learn's checks would pass, and cost more than one row's prediction.
        if not (plain and X.shape[1] == getattr(self, "n_features_in_", None)) or hasattr(self, "feature_names_in_"):
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, **_CHECKS)
        return Model.from_theta(np.column_stack([self.intercept_, self.coef_])), X

    def decision_function(self, X: Any) -> Any:
        model, rows = self._read(X)
        return model.decision_function(rows)

    def predict_proba(self, X: Any) -> Any:
        model, rows = self._read(X)
        return model.predict_proba(rows)

    def predict_log_proba(self, X: Any) -> Any:
        scores = self.decision_function(X)
        return special.log_softmax(scores, 1) if scores.ndim == 2 else special.log_expit(np.outer(scores, [-1, 1]))

    def predict(self, X: Any) -> Any:
        model, rows = self._read(X)
        return self.classes_[model.predict(rows)]
