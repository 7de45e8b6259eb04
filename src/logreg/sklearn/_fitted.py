"""A fitted estimator's attributes, and prediction from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data

from .._data.compressed import check_indices, has_few_entries, own_columns
from .._inputs import frames
from .._inputs.arrays import as_matrix, check_finite_theta
from .._inputs.schema import Schema
from .._model import Model, bare_model, schema_of, set_shared, with_schema
from .._types import Array, Floats

# logreg finds NaN and infinity in its first pass, so scikit-learn need not scan for them.
CHECKS: dict[str, Any] = {"accept_sparse": True, "ensure_all_finite": False}
_PLAIN = (np.ndarray, sparse.csr_array, sparse.csr_matrix)


class Fitted(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    missing: str = "error"
    unseen: str = "error"

    @property
    def model_(self) -> Model:
        if (model := self._model) is None:
            raise AttributeError(f"this {type(self).__name__} is not fitted yet, so it has no model_")
        set_shared(model, True)
        return model

    @property
    def _model(self) -> Model | None:
        """`model_`, for a use that does not keep it."""
        return vars(self).get("model_")

    def __getstate__(self) -> Any:
        if self._model is not None:
            set_shared(self._model, True)  # with a copy of the estimator
        return super().__getstate__()

    def _keep(self, model: Model, X: Any, y: Array, has_reference: bool) -> Self:
        """scikit-learn has no reference class, unless bounds need one."""
        theta, schema = np.atleast_2d(model.theta), schema_of(model)
        if len(theta) > 1 and not has_reference and not theta[0].any():
            theta = theta - theta.mean(axis=0)
        if schema.columns is None and hasattr(self, "feature_names_in_"):
            schema = schema.named(tuple(self.feature_names_in_))
            model = with_schema(model, schema)
        self.__dict__["model_"], self._exact = model, bare_model(theta, schema)
        self.classes_ = model.classes.astype(object) if y.dtype.kind == "O" else model.classes.copy()
        theta = theta.astype(np.float32 if _is_single(X) else np.float64)
        self.intercept_ = theta[:, 0]
        self.coef_: Any = theta[:, 1:]
        return self

    def sparsify(self) -> Self:
        check_is_fitted(self)
        self.coef_ = sparse.csr_array(self.coef_)
        return self

    def densify(self) -> Self:
        check_is_fitted(self)
        self.coef_ = self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_
        return self

    def _own_theta(self, columns: Any = slice(None)) -> Floats | None:
        """What `intercept_` and these columns of `coef_` say, if the user has assigned to them.

        Until then the fitted θ serves, with the digits that single precision lacks and raw columns need.
        """
        coef = self.coef_
        coef = coef.tocsr()[:, columns].toarray() if hasattr(coef, "tocsr") else np.atleast_2d(coef)[:, columns]
        intercept, kind = getattr(self, "intercept_", 0.0), np.float32 if coef.dtype == np.float32 else np.float64
        if hasattr(self, "_exact"):
            exact = np.atleast_2d(self._exact.theta)
            same_coef = np.array_equal(exact[:, 1:][:, columns].astype(kind, copy=False), coef)
            if same_coef and not np.count_nonzero(exact[:, 0].astype(kind) != intercept):
                return None
        theta = np.empty((len(coef), coef.shape[1] + 1))
        theta[:, 0], theta[:, 1:] = intercept, coef
        check_finite_theta(theta)
        return theta

    def _current(self) -> Model:
        if (theta := self._own_theta()) is None:
            return self._exact
        fitted = schema_of(self._exact) if hasattr(self, "_exact") else None
        return bare_model(
            theta, fitted if fitted and fitted.n_columns == theta.shape[1] - 1 else Schema(theta.shape[1] - 1)
        )

    def _current_for(self, X: Any) -> tuple[Model, Any]:
        """For a few sparse rows, both cut down to the columns that those hold."""
        width = np.shape(self.coef_)[-1] if sparse.issparse(X) and self.missing not in ("impute", "indicator") else None
        if width is None or X.shape[1] != width or not has_few_entries(X):
            return self._current(), X
        check_indices(rows := as_matrix(X))
        rows, columns = own_columns(rows)
        if (theta := self._own_theta(columns)) is None:
            theta = np.atleast_2d(self._exact.theta).take(np.append(0, columns + 1), 1)
        return bare_model(theta, Schema(len(columns))), rows

    def _encodes(self, X: Any) -> bool:
        """Whether X is a frame that logreg must get as it is."""
        schema = self._model and schema_of(self._model)
        if schema and schema.levels and not frames.is_frame(X):
            raise TypeError(
                f"{type(self).__name__} was fitted on a frame with text or categorical columns: pass a frame"
            )
        return bool(schema and (schema.levels or schema.fills) and frames.is_frame(X))

    @contextmanager
    def _explaining_gaps(self, X: Any) -> Iterator[None]:
        """In scikit-learn's words, which its users and tools know."""
        try:
            yield
        except ValueError:
            if self.missing == "error" and not frames.is_frame(X):
                assert_all_finite(X, input_name="X", estimator_name=type(self).__name__)
            raise

    def _passes_checks(self, X: Any) -> bool:
        """Whether scikit-learn's checks surely would. They cost more than one row's prediction."""
        if type(X) not in _PLAIN or X.dtype.kind != "f" or X.ndim != 2 or not X.shape[0]:
            return False
        return X.shape[1] == getattr(self, "n_features_in_", None) and not hasattr(self, "feature_names_in_")

    def _predicted(self, method: Any, X: Any) -> Array:
        if not self._passes_checks(X):
            check_is_fitted(self)
            X = validate_data(self, X, reset=False, skip_check_array=self._encodes(X), **CHECKS)
        with self._explaining_gaps(X):
            result: Array = method(*self._current_for(X), unseen=self.unseen)
        single = result.dtype.kind == "f" and _is_single(X) and _is_single(self.coef_)
        return result.astype(np.float32) if single else result

    def decision_function(self, X: Any) -> Any:
        return self._predicted(Model.decision_function, X)

    def predict_proba(self, X: Any) -> Any:
        return self._predicted(Model.predict_proba, X)

    def predict_log_proba(self, X: Any) -> Any:
        scores = self.decision_function(X)
        return special.log_softmax(scores, 1) if scores.ndim == 2 else special.log_expit(np.c_[-scores, scores])

    def predict(self, X: Any) -> Any:
        positions = self._predicted(Model.predict, X)
        return np.asarray(self.classes_)[positions]


def _is_single(array: Any) -> bool:
    return not frames.is_frame(array) and getattr(array, "dtype", None) == np.float32
