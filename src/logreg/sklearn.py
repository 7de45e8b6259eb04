"""A scikit-learn estimator. It translates arguments, and has no maths of its own."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from ._extras import require

require("sklearn", "scikit-learn", "logreg.sklearn")

# ruff: noqa: E402
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from ._data.rows import Place
from ._fit import fit
from ._inputs.arrays import check_number
from ._inputs.columns import as_floats, is_single_number, read_column
from ._inputs.labels import class_factors, class_totals, read_labels
from ._model import Model, with_theta
from ._newton.solver import TooWideError
from ._optimizers.base import Optimizer
from ._optimizers.single_pass import SinglePassSGD
from ._options import DEFAULT_OPTIMIZER
from ._status import CollinearityWarning
from ._types import Array, Floats
from ._wording import choices

# logreg finds NaN and infinity in its first pass, so scikit-learn need not scan for them.
_CHECKS: dict[str, Any] = {"accept_sparse": True, "ensure_all_finite": False}
_RATIOS = {"l2": 0.0, "l1": 1.0}
# What scikit-learn's `get_params` gives for an argument that is on its way out and was left alone.
_UNSET = "deprecated"
# Beside the total weight, that of a class that was given none. About this probability is left to it.
_TRACE_WEIGHT = 1e-12
# On standardised columns and beside the mean weight, the ridge that picks one of many unpenalised solutions.
_FAINT_RIDGE = 1e-6


class LogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """scikit-learn's `LogisticRegression`, always converged. The fitted `logreg.Model` is `model_`.

    `C` or `alpha`, `l1_ratio`, `penalty`, `fit_intercept`, `class_weight` and `warm_start` mean what they mean there.
    `bounds` is as for `logreg.fit`, by a feature's name or position.
    The arguments from `solver` to `verbose` tune scikit-learn's solvers. They are accepted, so that existing code runs,
    and have no effect.

    >>> LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"]).predict([[2.5]])
    array(['yes'], dtype='<U3')
    """

    def __init__(
        self,
        penalty: str | None = _UNSET,
        *,
        C: float | str = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        warm_start: bool = False,
        optimizer: Optimizer | None = None,
        bounds: Any = None,
        solver: str | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        dual: bool = False,
        intercept_scaling: float = 1.0,
        verbose: int = 0,
        multi_class: str = _UNSET,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.optimizer = optimizer
        self.bounds = bounds
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.verbose = verbose
        self.multi_class = multi_class

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        start = self._current().theta if self.warm_start and hasattr(self, "coef_") else None
        X, y = self._checked(X, y, reset=True)
        options: dict[str, Any] = self._options(y) | {"optimizer": self.optimizer or DEFAULT_OPTIMIZER, "start": start}
        options |= _weight_for_every_class(y, sample_weight, options["class_weight"])
        try:
            model = _on_finite(fit, X, y, **options)
        except TooWideError as error:
            weight = options["sample_weight"]
            strength = _FAINT_RIDGE * (1.0 if weight is None else float(np.mean(weight)))
            model = _on_finite(fit, X, y, **options | {"l2": strength, "standardize": True})
            message = f"{error.reason} without a penalty. A faint ridge chose one solution: set C or alpha to choose."
            warnings.warn(message, CollinearityWarning, stacklevel=2)
        return self._keep(model, X, y)

    def _can_learn_online(self) -> bool:
        if self.bounds is not None:
            raise AttributeError("partial_fit uses SGD, which keeps no bounds: set bounds=None")
        if self.penalty == "l1" or (self.penalty in ("elasticnet", _UNSET) and self.l1_ratio):
            raise AttributeError("partial_fit uses SGD, which has no L1 penalty: set l1_ratio=0")
        return True

    @available_if(_can_learn_online)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass of `SinglePassSGD` over a batch, continuing from `coef_` and `intercept_`."""
        start = getattr(self, "model_", None)
        X, y = self._checked(X, y, reset=start is None)
        if hasattr(self, "coef_") and (current := self._current()) is not getattr(self, "_exact", None):
            start = current.theta if start is None else with_theta(start, current.theta)
        classes = getattr(self, "classes_", classes)
        optimizer = self.optimizer if isinstance(self.optimizer, SinglePassSGD) else SinglePassSGD()
        options = self._options(y if classes is None else np.asarray(classes))
        return self._keep(
            _on_finite(
                fit, X, y, sample_weight=sample_weight, optimizer=optimizer, start=start, classes=classes, **options
            ),
            X,
            y,
        )

    def _strengths(self) -> dict[str, float]:
        if self.penalty not in (None, "l1", "l2", "elasticnet", _UNSET):
            raise ValueError(f'penalty must be "l1", "l2", "elasticnet" or None, not {self.penalty!r}')
        strength = check_number(self.alpha, "alpha")
        if self.C not in (_UNSET, 1):
            if strength != 1:
                raise ValueError("You must set either 'alpha' or 'C', but not both: alpha is 1 / C")
            strength = 0.0 if np.inf == self.C else 1 / check_number(self.C, "C", positive=True)
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError('penalty="elasticnet" needs an l1_ratio between 0 and 1, not None')
        given = check_number(self.l1_ratio or 0.0, "l1_ratio")
        if given > 1:
            raise ValueError(f"l1_ratio must be between 0 and 1, not {given}")
        ratio, overruled = _RATIOS.get(self.penalty or "", given), ""
        if self.penalty is None and strength not in (0, 1):
            overruled = "Setting penalty=None will ignore the C and alpha parameters"
        elif given not in (0, ratio):
            overruled = (
                f"Inconsistent values: penalty={self.penalty} with l1_ratio={given}. The l1_ratio parameter is only "
                f"used when penalty is 'elasticnet'. Got (penalty={self.penalty})"
            )
        if overruled:
            warnings.warn(overruled, UserWarning, stacklevel=4)
        return {} if self.penalty is None else {"l1": strength * ratio, "l2": strength * (1 - ratio)}

    def _options(self, labels: Array) -> dict[str, Any]:
        if self.multi_class not in (_UNSET, "auto") and self.multi_class != (
            "multinomial" if len(set(labels.tolist())) > 2 else "ovr"
        ):
            raise ValueError(
                f"multi_class={self.multi_class!r} is not supported: two classes get the binary model and more the "
                "multinomial one. For one against the rest, use sklearn.multiclass.OneVsRestClassifier."
            )
        class_weight = self.class_weight
        if isinstance(class_weight, Mapping):
            # A fold may lack a class. But spare keys beside unweighted classes are more likely misspelt.
            present = set(labels.tolist())
            if present <= class_weight.keys():
                class_weight = {label: class_weight[label] for label in present}
        return self._strengths() | {
            "class_weight": class_weight,
            "intercept": self.fit_intercept,
            "bounds": self._bounds(),
        }

    def _bounds(self) -> Any:
        """logreg gets an array, and so knows the features as x1, x2, …."""
        if not isinstance(self.bounds, Mapping):
            return self.bounds
        names = list(getattr(self, "feature_names_in_", range(self.n_features_in_)))
        own = {f"x{at + 1}": f"x{at + 1}" for at in range(len(names))} | {at: f"x{at + 1}" for at in range(len(names))}
        own |= {name: f"x{at + 1}" for at, name in enumerate(names)}
        if strangers := [name for name in self.bounds if name not in own]:
            raise ValueError(f"bounds names features that X lacks: {choices(strangers)}. It has {choices(names)}.")
        return {own[name]: pair for name, pair in self.bounds.items()}

    def _checked(self, X: Any, y: Any, reset: bool) -> tuple[Any, Array]:
        if y is None:
            raise ValueError("LogisticRegression requires y to be passed, but the target y is None")
        X, y = validate_data(self, X, reset=reset, **_CHECKS), column_or_1d(y, warn=True)
        if X.shape[0] != len(y):
            check_consistent_length(X, y)
        if y.dtype.kind == "O" or (y.dtype.kind == "f" and np.isfinite(y).all() and (y != np.rint(y)).any()):
            check_classification_targets(y)  # here a fraction is no proportion
        return X, y

    def _keep(self, model: Model, X: Any, y: Array) -> Self:
        theta = np.array(model.theta, ndmin=2)
        if len(theta) > 1 and not theta[0].any() and self.bounds is None:
            theta -= theta.mean(axis=0)  # scikit-learn has no reference class
        self.model_, self._exact = model, Model.from_theta(theta)
        self.classes_ = model.classes.astype(object) if y.dtype.kind == "O" else model.classes.copy()
        theta = theta.astype(np.float32 if X.dtype == np.float32 else np.float64)
        self.intercept_ = theta[:, 0]
        self.coef_: Any = theta[:, 1:]
        self.n_iter_ = np.array([max(model.n_iter, 1)], np.int32)
        return self

    def sparsify(self) -> Self:
        check_is_fitted(self)
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        check_is_fitted(self)
        self.coef_ = self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_
        return self

    def _current(self) -> Model:
        """The model that `coef_` and `intercept_` describe, as users may assign to them.

        Until they do, it has the digits that single precision lacks, which raw columns need.
        """
        coef = np.atleast_2d(self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_)
        theta = np.empty((len(coef), coef.shape[1] + 1), np.float32 if coef.dtype == np.float32 else np.float64)
        theta[:, 0], theta[:, 1:] = getattr(self, "intercept_", 0.0), coef
        exact: Model | None = getattr(self, "_exact", None)
        if exact is not None and exact.theta.astype(theta.dtype).tobytes() == theta.tobytes():
            return exact
        return Model.from_theta(theta)

    def _read(self, X: Any) -> Any:
        plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and len(X)
        # On such input scikit-learn's checks would pass, and cost more than one row's prediction.
        if not (plain and X.shape[1] == getattr(self, "n_features_in_", None)) or hasattr(self, "feature_names_in_"):
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, **_CHECKS)
        return X

    def _in_precision_of(self, X: Any, result: Array) -> Array:
        single = X.dtype == np.float32 and getattr(self.coef_, "dtype", None) == np.float32
        return result.astype(np.float32) if single else result

    def decision_function(self, X: Any) -> Any:
        X = self._read(X)
        return self._in_precision_of(X, _on_finite(self._current().decision_function, X))

    def predict_proba(self, X: Any) -> Any:
        X = self._read(X)
        return self._in_precision_of(X, _on_finite(self._current().predict_proba, X))

    def predict_log_proba(self, X: Any) -> Any:
        scores = self.decision_function(X)
        return special.log_softmax(scores, 1) if scores.ndim == 2 else special.log_expit(np.c_[-scores, scores])

    def predict(self, X: Any) -> Any:
        X = self._read(X)
        return np.asarray(self.classes_)[_on_finite(self._current().predict, X)]


def _on_finite(call: Callable[..., Any], X: Any, *arguments: Any, **options: Any) -> Any:
    """logreg's message about NaN advises arguments that the estimator lacks, so scikit-learn's takes its place."""
    try:
        return call(X, *arguments, **options)
    except ValueError:
        assert_all_finite(X, input_name="X", estimator_name="LogisticRegression")
        raise


def _weight_for_every_class(y: Array, sample_weight: Any, class_weight: Any) -> dict[str, Any]:
    """A bootstrap can leave a class no weight, and so no finite optimum. A trace of weight gives it one."""
    given = {"sample_weight": sample_weight, "class_weight": class_weight}
    if (sample_weight is None or is_single_number(sample_weight)) and not isinstance(class_weight, Mapping):
        return given
    weight = as_floats(
        read_column(1.0 if sample_weight is None else sample_weight, "sample_weight"), "sample_weight", Place()
    )
    classes, codes, _ = read_labels(read_column(y, "y", exact=True), Place())
    if len(weight) not in (1, len(y)) or not weight.min() >= 0:  # for `fit` to refuse
        return given
    weight = np.broadcast_to(weight, len(y))
    totals = class_totals(codes, weight, len(classes))
    factors: Floats = np.ones(len(classes)) if class_weight is None else class_factors(class_weight, classes, totals)
    if (totals * factors).all():
        return given
    trace = _TRACE_WEIGHT * (totals @ factors) / np.bincount(codes)
    return {
        "sample_weight": np.where((totals * factors)[codes] > 0, weight * factors[codes], trace[codes]),
        "class_weight": None,
    }
