"""Models of one kind as arrays. A small path is solved sooner than its models could be made one by one."""

from typing import Any, NamedTuple, TypeVar

from ._model import Model, record_of, whole_theta
from ._record import FitRecord
from ._types import Floats, Indices

T = TypeVar("T")


class Stack(NamedTuple):
    like: Model
    theta: Floats
    """Each model's, as users see it."""
    figures: tuple[Floats, Floats, Indices] | None = None
    """Each one's mean loss, its cost and its steps, in which alone it differs from `like`. None for `like` itself."""

    @staticmethod
    def of(model: Model) -> "Stack":
        return Stack(model, model.theta[None])

    @property
    def whole_thetas(self) -> Floats:
        thetas = self.theta if self.like.cuts is None else whole_theta(self.like)[None]
        return thetas.reshape(len(thetas), -1, thetas.shape[-1])

    @property
    def last_cost(self) -> float:
        return self.like.cost if self.figures is None else float(self.figures[1][-1])

    def models(self) -> list[Model]:
        """Those made here have a history of one point."""
        if self.figures is None:
            return [self.like]
        (losses, costs, steps), thetas, like, record = self.figures, self.theta, self.like, record_of(self.like)
        assert record is not None
        for shared in (thetas, costs, steps):
            shared.flags.writeable = False
        each = zip(thetas, costs.tolist(), steps.tolist(), losses.tolist(), strict=True)
        models, weight, rest = [], record.weight, record[2:]
        for at, (theta, cost, n_iter, loss) in enumerate(each):
            own = slice(at, at + 1)
            history = _with_fields(like.history, {"iteration": steps[own], "cost": costs[own], "theta": thetas[own]})
            fields = {"theta": theta, "cost": cost, "n_iter": n_iter, "history": history}
            models.append(_with_fields(like, fields | {"_record": FitRecord(weight, loss, *rest)}))
        return models


def _with_fields(like: T, fields: dict[str, Any]) -> T:
    """As `dataclasses.replace`, which takes longer than a small model does to fit."""
    other = object.__new__(type(like))
    vars(other).update(vars(like), **fields)
    return other
