"""The estimator for one penalty."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._fit import fit
from .._inputs.arrays import check_number
from .._model import Model, schema_of, set_shared, with_theta
from .._optimizers.base import Optimizer
from .._optimizers.single_pass import SinglePassSGD
from .._types import Array
from ._base import RATIOS, UNSET, Base


class LogisticRegression(Base):
    """scikit-learn's `LogisticRegression`, always converged. The fitted `logreg.Model` is `model_`.

    `C` or `alpha`, `l1_ratio`, `penalty`, `fit_intercept`, `class_weight` and `warm_start` mean what they mean there.
    X may be a frame with text and categorical columns. `bounds`, `missing`, `min_count` and `unseen` are logreg's, and
    `n_jobs` is its `threads`. The other arguments tune scikit-learn's solvers, and have no effect.

    >>> LogisticRegression().fit([[0], [1], [2], [3]], ["no", "no", "yes", "yes"]).predict([[2.5]])
    array(['yes'], dtype='<U3')
    """

    def __init__(
        self,
        penalty: str | None = UNSET,
        *,
        C: float | str = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        warm_start: bool = False,
        optimizer: Optimizer | None = None,
        bounds: Any = None,
        missing: str = "error",
        min_count: int | None = None,
        unseen: str = "error",
        solver: str | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        dual: bool = False,
        intercept_scaling: float = 1.0,
        verbose: int = 0,
        multi_class: str = UNSET,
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
        self.missing = missing
        self.min_count = min_count
        self.unseen = unseen
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.verbose = verbose
        self.multi_class = multi_class

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(vars(LogisticRegression()) | state)  # an older pickle lacks some arguments

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        # A new frame may have other levels, and a start changes no optimum.
        warm = self._current() if self.warm_start and hasattr(self, "coef_") else None
        start = warm.theta if warm and schema_of(warm).is_plain and self.missing != "indicator" else None
        X, y = self._checked(X, y, reset=True)
        options = self._strengths() | self._batch_options(X, y, sample_weight) | {"start": start}
        return self._keep_last(self._fitted_model(X, y, options), X, y)

    def _keep_last(self, model: Model, X: Any, y: Array) -> Self:
        self.n_iter_ = np.array([max(model.n_iter, 1)], np.int32)
        return self._keep(model, X, y, has_reference=self.bounds is not None)

    def _can_learn_online(self) -> bool:
        if self.bounds is not None:
            raise AttributeError("partial_fit uses SGD, which keeps no bounds: set bounds=None")
        if self.penalty == "l1" or (self.penalty in ("elasticnet", UNSET) and self.l1_ratio):
            raise AttributeError("partial_fit uses SGD, which has no L1 penalty: set l1_ratio=0")
        return True

    @available_if(_can_learn_online)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass of `SinglePassSGD` over a batch, continuing from `coef_` and `intercept_`."""
        start: Any = self._model
        X, y = self._checked(X, y, reset=start is None)
        if hasattr(self, "coef_") and (theta := self._own_theta()) is not None:
            start = theta if start is None else with_theta(start, theta[0] if len(theta) == 1 else theta)
        classes = getattr(self, "classes_", classes)
        optimizer = self.optimizer if isinstance(self.optimizer, SinglePassSGD) else SinglePassSGD()
        options = self._strengths() | self._options(X, y if classes is None else np.asarray(classes))
        with self._explaining_gaps(X):
            model = fit(X, y, sample_weight=sample_weight, optimizer=optimizer, start=start, classes=classes, **options)
        self._keep_last(model, X, y)
        set_shared(model, False)
        return self

    def _strengths(self) -> dict[str, Any]:
        self._check_penalty()
        strength = check_number(self.alpha, "alpha")
        if self.C not in (UNSET, 1):
            if strength != 1:
                raise ValueError("You must set either 'alpha' or 'C', but not both: alpha is 1 / C")
            strength = 0.0 if np.inf == self.C else 1 / check_number(self.C, "C", positive=True)
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError('penalty="elasticnet" needs an l1_ratio between 0 and 1, not None')
        given = check_number(self.l1_ratio or 0.0, "l1_ratio")
        if given > 1:
            raise ValueError(f"l1_ratio must be between 0 and 1, not {given}")
        ratio, overruled = RATIOS.get(self.penalty or "", given), ""
        if self.penalty is None and strength not in (0, 1):
            overruled = "Setting penalty=None will ignore the C and alpha parameters"
        elif given not in (0, ratio):
            overruled = (
                f"Inconsistent values: penalty={self.penalty} with l1_ratio={given}. The l1_ratio parameter is only "
                f"used when penalty is 'elasticnet'. Got (penalty={self.penalty})"
            )
        if overruled:
            warnings.warn(overruled, UserWarning, stacklevel=3)
        return {} if self.penalty is None else {"l1": strength * ratio, "l2": strength * (1 - ratio)}
