"""What `fit` needs to know of an optimizer."""

from abc import ABC, abstractmethod
from typing import ClassVar

from .._history import Monitor
from .._task import Outcome, Task


class Optimizer(ABC):
    online: ClassVar[bool] = False
    """Whether it can learn from a batch that lacks some class."""
    shuffles: ClassVar[bool] = False
    supports: ClassVar[frozenset[str]] = frozenset()
    """Which of `fit`'s arguments it can handle, among those that not all can."""

    @property
    def repeats(self) -> float:
        """The work to expect, as a multiple of a default fit's. Much work repays loading the compiler."""
        return 1.0

    @abstractmethod
    def minimize(self, task: Task, monitor: Monitor) -> Outcome: ...
