"""A fitted model. It predicts, and knows nothing of fitting."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from types import MappingProxyType
from typing import Any

import numpy as np

from . import _prediction
from ._history import History
from ._inputs.arrays import as_theta, check_choice, check_finite_theta, check_number, is_lazy
from ._inputs.learning import Tidying
from ._inputs.reading import Reading
from ._inputs.records import Records, holds_records
from ._inputs.schema import Schema
from ._inputs.table import Data
from ._maths.families import family_for
from ._maths.family import Family
from ._prediction import Scorer
from ._record import FitRecord  # older pickles look for it in this module
from ._status import Status
from ._task import OnlineState, SparseState
from ._types import Array, Floats
from ._wording import listed


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The immutable result of `fit`."""

    theta: Floats
    """The intercept, then one coefficient for each column. With K > 2 classes, K rows of those."""
    classes: Array
    """The labels, in order. With two, the second is the event."""
    cost: float
    """J(θ) on the training rows, the penalty included."""
    status: Status
    n_iter: int
    history: History
    _schema: Schema
    _record: FitRecord | None = None
    _separated: dict[str, int] = field(default_factory=dict)
    _online: OnlineState | SparseState | None = None
    cuts: Floats | None = None
    """Of an ordinal model, K − 1 rising numbers: P(y ≤ classes[k]) = sigmoid(cuts[k] − x·θ)."""

    def __post_init__(self) -> None:
        self.theta.flags.writeable = self.classes.flags.writeable = False
        if self.cuts is not None:
            self.cuts.flags.writeable = False
        set_shared(self, True)

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that the arrays are read-only again.
        return Model, self._field_values()

    @staticmethod
    def from_theta(theta: Any) -> "Model":
        """A model with the given θ, intercept first, and the classes 0, 1, ….

        >>> Model.from_theta([0.0, 1.0]).predict([[-2.0], [3.0]])
        array([0, 1])
        """
        rows = as_theta(theta).copy()
        check_finite_theta(rows)
        return bare_model(rows, Schema(rows.shape[1] - 1))

    @property
    def intercept(self) -> Any:
        return float(self.theta[0]) if self.theta.ndim == 1 else self.theta[:, 0]

    @property
    def coef(self) -> Floats:
        return self.theta[..., 1:]

    @property
    def names(self) -> tuple[str, ...]:
        """One name for each entry of a row of θ."""
        return self._schema.names

    @property
    def converged(self) -> bool:
        return self.status == Status.CONVERGED

    @property
    def n_dropped(self) -> int:
        """How many incomplete rows `missing="drop"` left out."""
        return (self._record and self._record.n_dropped) or 0

    @property
    def separated(self) -> Mapping[str, int]:
        """The sign of each coefficient whose best value is infinite, by name. θ itself stays finite."""
        return MappingProxyType(self._separated)

    def decision_function(self, X: Any, *, offset: Any = None, unseen: str = "error") -> Any:
        """The log-odds of the event for each row; with more than two classes, m × K scores. If ordinal, x·θ."""
        like = np.empty((0, *self.theta.shape[:-1]))
        return self._predict(self._plain_scorer, X, offset, unseen, None, _prediction.write_scores, like)

    def predict_proba(self, X: Any, *, offset: Any = None, unseen: str = "error", conditional_on: Any = None) -> Any:
        """m × K probabilities, in the order of `classes`. A conditional model's are as if each group had one event."""
        finish, like = partial(_prediction.write_probabilities, self._family), np.empty((0, len(self.classes)))
        return self._predict(self._scorer, X, offset, unseen, self._groups(conditional_on), finish, like)

    def predict(
        self, X: Any, threshold: float = 0.5, *, offset: Any = None, unseen: str = "error", conditional_on: Any = None
    ) -> Any:
        """The event where its probability exceeds `threshold`; with more classes, the likeliest."""
        if check_number(threshold, "threshold") > 1:
            raise ValueError(f"threshold is a probability, so it must be between 0 and 1, not {threshold}")
        if threshold != 0.5 and len(self.classes) > 2:
            raise ValueError(f"threshold is for two classes only, but the model has {len(self.classes)}")
        finish = partial(_prediction.write_labels, self._family, self.classes, threshold)
        return self._predict(self._scorer, X, offset, unseen, self._groups(conditional_on), finish, self.classes)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, for `logreg.load`. A failed save leaves an existing file whole."""
        from . import _storage  # its imports would slow `import logreg`

        _storage.write(_storage.Contents(*self._field_values()), path)

    def to_sql(self, dialect: str | None = None, *, offset: Any = None, unseen: str = "error") -> Any:
        """The event's probability as an SQL expression; with more classes, a list with one for each of `classes`.

        It is NULL where `predict` would refuse. It is standard SQL, unless sqlglot is to write it in a `dialect`.
        """
        from ._export.sql import expressions

        theta, schema = self._exported(unseen)
        found = expressions(theta, self.cuts, schema, offset_to_predict(self, offset), unseen, dialect)
        return found if len(self.classes) > 2 else found[0]

    def to_sklearn(self, *, unseen: str = "error") -> Any:
        """scikit-learn's own fitted `LogisticRegression`, in a `Pipeline` if X was a frame or has gaps to fill."""
        from ._export.pipeline import estimator

        theta, schema = self._exported(unseen)
        if self.cuts is not None or (self._record and self._record.offset):
            what = "offset" if self.cuts is None else "ordinal model"
            raise ValueError(f"scikit-learn's LogisticRegression has no {what}: use to_sql")
        return estimator(theta, self.classes, schema, unseen)

    def _exported(self, unseen: str) -> tuple[Floats, Schema]:
        check_choice(unseen, "unseen", "error", "reference", "average")
        if self._family.couples_rows:
            raise ValueError("a conditional model cannot be exported: a row's probability depends on its group")
        scorer = self._plain_scorer.averaging if unseen == "average" else self._plain_scorer
        return scorer.theta, scorer.schema

    def _field_values(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self.__dataclass_fields__)

    @cached_property
    def _family(self) -> Family:
        return family_for(len(self.classes), self.cuts is not None, bool(self._record and self._record.conditional))

    @cached_property
    def _plain_scorer(self) -> Scorer:
        return Scorer(np.atleast_2d(self.theta), self._schema)

    @cached_property
    def _scorer(self) -> Scorer:
        """With any cuts."""
        plain = self._plain_scorer
        return plain if self.cuts is None else Scorer(self._family.from_parts(plain.theta, self.cuts), self._schema)

    def _groups(self, given: Any) -> Any:
        if not self._family.couples_rows:
            if given is not None:
                raise ValueError("conditional_on= is for a model that was fitted with it")
            return None
        groups = ((self._record and self._record.named) or {}).get("conditional_on") if given is None else given
        if groups is None:
            raise ValueError("the model is conditional, so it needs each row's group: pass conditional_on=")
        return groups

    def _predict(
        self, scorer: Scorer, X: Any, offset: Any, unseen: str, groups: Any, finish: _prediction.Finish, like: Array
    ) -> Any:
        offset = offset_to_predict(self, offset)
        scorer = scorer if unseen == "error" else _for_unseen(scorer, X, unseen)
        if type(X) is dict and groups is None and (out := scorer.record(X, offset, unseen, finish, like)) is not None:
            return out
        data = Data(X, offset=offset, conditional_on=groups).opened(self._schema)
        predict = partial(scorer.rows, unseen, finish, like)
        if is_lazy(data.X) and data.conditional_on is not None:
            raise ValueError("conditional_on= needs each group's rows in one place: compute the Dask collection first")
        if is_lazy(data.X):
            from ._inputs.lazy import predict_lazily

            return predict_lazily(predict, data, like)
        return predict(data)

    def __repr__(self) -> str:
        labels = self.classes.tolist()
        if self.theta.ndim == 1:
            terms = [f"{name}={value:.6g}" for name, value in zip(self.names[:9], self.theta, strict=False)]
            rest = f" and {len(self.theta) - 9:,} more" if len(self.theta) > 9 else ""
            what = f"event {labels[1]!r} against {labels[0]!r}" + " within groups" * self._family.couples_rows
            if self.cuts is not None:
                what = f"ordered classes {listed(map(repr, labels))}; cuts {listed(f'{cut:.6g}' for cut in self.cuts)}"
            what += f"; {', '.join(terms)}{rest}"
        else:
            what = f"classes {listed(map(repr, labels))}; {listed(self.names)}"
        return f"Model({what}; cost {self.cost:.6g}; {self.status} after {self.n_iter:,} steps)"


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. The file is data: loading it runs no code."""
    from . import _storage

    return Model(*_storage.read(path))


# For the rest of the library. As attributes, these would be part of the public interface.


def bare_model(rows: Floats, schema: Schema) -> Model:
    """With the classes 0, 1, …. θ is in rows, and is not copied."""
    theta = rows[0] if len(rows) == 1 else rows.view()
    history = History(np.zeros(1, np.intp), np.full(1, np.nan), theta[None])
    return Model(theta, np.arange(max(2, len(rows))), np.nan, Status.COMPLETED, 0, history, schema)


def with_schema(model: Model, schema: Schema) -> Model:
    return replace(model, _schema=schema)


def schema_of(model: Model) -> Schema:
    return model._schema


def record_of(model: Model) -> FitRecord | None:
    """None for a model that was made from a bare θ."""
    return model._record


def online_state_of(model: Model) -> OnlineState | SparseState | None:
    return model._online


def family_of(model: Model) -> Family:
    return model._family


def whole_theta(model: Model) -> Floats:
    """θ as its family has it: in rows, and with any cuts."""
    return model._scorer.theta


def cut_names(classes: Array) -> list[str]:
    return [f"cut {lower}|{higher}" for lower, higher in pairwise(classes.tolist())]


def _for_unseen(scorer: Scorer, X: Any, unseen: str) -> Scorer:
    check_choice(unseen, "unseen", "error", "reference", "average")
    has_levels = scorer.schema.levels and (hasattr(type(X), "columns") or isinstance(X, Records) or holds_records(X))
    return scorer.averaging if unseen == "average" and has_levels else scorer


def scorer_of(model: Model, X: Any, unseen: str) -> Scorer:
    """For these rows. Its θ is the whole one."""
    return _for_unseen(model._scorer, X, unseen)


def offset_to_predict(model: Model, offset: Any) -> Any:
    """The one given, or else the one that the fit named."""
    if offset is None and (record := model._record) and record.offset:
        if not (record.named and "offset" in record.named):
            raise ValueError("the model was fitted with an offset, so prediction needs one: pass offset= (0 for none)")
        offset = record.named["offset"]
    if offset is not None and not model._family.takes_offset:
        raise ValueError(f"offset is for two classes only, but the model has {len(model.classes)}")
    return offset


def with_theta(model: Model, theta: Floats) -> Model:
    """The rows seen so far still count, but the online state belongs to the θ that is replaced."""
    return replace(model, theta=theta, _online=None)


def set_shared(model: Model, shared: bool) -> None:
    """Unless someone else may hold the model, the next online batch need not copy its state."""
    if isinstance(model._online, SparseState):
        model._online.tallies.flags.writeable = not shared


def as_fitted(model: Model, data: Data, caller: str) -> tuple[Data, Reading]:
    """The data, opened and with the columns that the fit named, and how to read them as the fit did."""
    record = model._record
    data = data._replace(conditional_on=model._groups(data.conditional_on))
    if record is None:
        return data.opened(), Reading(theta=np.atleast_2d(model.theta))
    remembered = {role: name for role, name in (record.named or {}).items() if getattr(data, role) is None}
    data = data._replace(**remembered)
    if record.offset and data.offset is None:
        raise ValueError(f"the model was fitted with an offset, so {caller} needs it too: pass offset=")
    factors = record.class_factors
    class_weight = dict(zip(model.classes.tolist(), factors, strict=True)) if factors else None
    tidying = Tidying("error" if record.n_dropped is None else "drop")
    return data.opened(model._schema), Reading(
        model._schema, model.classes, class_weight=class_weight, tidying=tidying, ordinal=model.cuts is not None
    )
