"""What both estimators share: their common arguments, and the fit itself."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from .._data.rows import Place
from .._fit import fit
from .._inputs import frames
from .._inputs.arrays import check_choice
from .._inputs.columns import as_floats, is_single_number, read_column
from .._inputs.labels import class_factors, class_totals, read_labels
from .._model import Model
from .._newton.solver import TooWideError
from .._options import DEFAULT_OPTIMIZER
from .._status import CollinearityWarning
from .._types import Array, Floats
from .._wording import choices
from ._fitted import CHECKS, Fitted

RATIOS = {"l2": 0.0, "l1": 1.0}
# What scikit-learn's `get_params` gives for an argument that is on its way out and was left alone.
UNSET = "deprecated"
# Beside the total weight, that of a class that was given none. About this probability is left to it.
_TRACE_WEIGHT = 1e-12
# On standardised columns and beside the mean weight, the ridge that picks one of many unpenalised solutions.
_FAINT_RIDGE = 1e-6


class Base(Fitted):
    penalty: str | None
    fit_intercept: bool
    class_weight: Any
    optimizer: Any
    bounds: Any
    n_jobs: int | None
    multi_class: str
    min_count: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.missing in ("impute", "indicator")
        return tags

    def _check_penalty(self) -> None:
        if self.penalty not in (None, "l1", "l2", "elasticnet", UNSET):
            raise ValueError(f'penalty must be "l1", "l2", "elasticnet" or None, not {self.penalty!r}')

    def _checked(self, X: Any, y: Any, reset: bool) -> tuple[Any, Array]:
        """A frame stays one if logreg is to encode it."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        check_choice(self.unseen, "unseen", "error", "reference", "average")
        encodes = (
            frames.is_frame(X) and (self.missing != "error" or frames.has_levels(X)) if reset else self._encodes(X)
        )
        if reset or not self._passes_checks(X):
            X = validate_data(self, X, reset=reset, skip_check_array=encodes, **CHECKS)
        if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuU"):
            y = column_or_1d(y, warn=True)
        if X.shape[0] != len(y):
            check_consistent_length(X, y)
        if y.dtype.kind == "O" or (y.dtype.kind == "f" and np.isfinite(y).all() and (y != np.rint(y)).any()):
            check_classification_targets(y)  # here a fraction is no proportion
        return X, y

    def _options(self, X: Any, labels: Array) -> dict[str, Any]:
        if self.multi_class not in (UNSET, "auto") and self.multi_class != (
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
        return {
            "class_weight": class_weight,
            "intercept": self.fit_intercept,
            "bounds": self._bounds(X),
            "missing": self.missing,
            "min_count": self.min_count,
            "threads": None if self.n_jobs is None else effective_n_jobs(self.n_jobs),
        }

    def _bounds(self, X: Any) -> Any:
        """Given an array, logreg knows the features as x1, x2, …."""
        if not isinstance(self.bounds, Mapping):
            return self.bounds
        if frames.is_frame(X):
            named = dict(enumerate(frames.names_of(X)))
            return {named.get(name, name): pair for name, pair in self.bounds.items()}
        names = list(getattr(self, "feature_names_in_", range(self.n_features_in_)))
        own = {f"x{at + 1}": f"x{at + 1}" for at in range(len(names))} | {at: f"x{at + 1}" for at in range(len(names))}
        own |= {name: f"x{at + 1}" for at, name in enumerate(names)}
        if strangers := [name for name in self.bounds if name not in own]:
            raise ValueError(f"bounds names features that X lacks: {choices(strangers)}. It has {choices(names)}.")
        return {own[name]: pair for name, pair in self.bounds.items()}

    def _batch_options(self, X: Any, y: Array, sample_weight: Any) -> dict[str, Any]:
        options = self._options(X, y) | {"optimizer": self.optimizer or DEFAULT_OPTIMIZER}
        return options | _weight_for_every_class(y, sample_weight, options["class_weight"])

    def _fitted_model(self, X: Any, y: Array, options: dict[str, Any]) -> Model:
        with self._explaining_gaps(X):
            try:
                return fit(X, y, **options)
            except TooWideError as error:
                weight = options["sample_weight"]
                strength = _FAINT_RIDGE * (1.0 if weight is None else float(np.mean(weight)))
                options = options | {"l2": strength, "standardize": True}
                model = fit(X, y, **options)
                message = (
                    f"{error.reason} without a penalty. A faint ridge chose one solution: set C or alpha to choose."
                )
                warnings.warn(message, CollinearityWarning, stacklevel=3)
                return model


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
