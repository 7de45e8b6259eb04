"""A family turns a row's k scores into probabilities and a loss. It never sees X.

Scores are laid out k × m, and θ is k × (n+1). A new family is a subclass, and a line in `families.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Protocol

import numpy as np

from .._types import Array, Floats, Mask
from .subspace import Subspace

# A score this far behind has no probability left.
_OUT_OF_REACH = -1000.0


class Design(Protocol):
    """What a Hessian is made from: the standardised rows Z, ones included, and their weights w."""

    @property
    def weight(self) -> Floats | None: ...

    def gram(self, values: Floats) -> Floats:
        """Zᵀ·diag(w·values)·Z, for values that are not negative."""

    def sums(self, values: Floats) -> Floats:
        """(w·values)·Z, for each row of values."""

    def by_products(self, times: Callable[[Floats], Floats]) -> Floats:
        """Zᵀ·diag(w)·C·Z, where `times` multiplies a stack of single scores by C."""


class Family(ABC):
    n_scores: int
    n_classes: int
    takes_offset: ClassVar[bool]
    """An offset is added to the last score."""
    title: ClassVar[str] = "Logistic regression"
    couples_rows: ClassVar[bool] = False
    """Whether a row's loss depends on the others of its group, so that only whole groups may be taken."""
    change_per_score: ClassVar[float] = 2.0
    """No `relative_changes` are more than this many times the largest change of a score."""

    @property
    def rank(self) -> int:
        """How many independent coefficients a column has."""
        return self.n_classes - 1

    @property
    def n_grams(self) -> int:
        """About how many Gram matrices a Hessian costs."""
        return max(1, self.n_scores * (self.n_scores - 1) // 2)

    @property
    def n_shown(self) -> int:
        """How many of the last classes have their probability reported: the event, or all."""
        return 1 if self.n_classes == 2 else self.n_classes

    # The loss and its derivatives in the scores. `fitted` is whatever `terms` keeps for the second derivatives.

    @abstractmethod
    def terms(self, scores: Floats, y: Array) -> tuple[Floats, Floats, Floats]:
        """Each row's loss, 1 × m; its residuals, which are the loss's gradient in the scores; and `fitted`."""

    @abstractmethod
    def variances(self, fitted: Floats) -> Floats:
        """The diagonal of each row's Hessian in the scores."""

    @abstractmethod
    def hessian_times(self, fitted: Floats, changes: Floats) -> Floats:
        """Each row's Hessian in the scores, times a stack of changes of the scores."""

    @abstractmethod
    def hessian(self, design: Design, fitted: Floats) -> Floats:
        """The Hessian in the flattened θ."""

    @abstractmethod
    def intercept_hessian(self, fitted: Floats, weight: Floats | None) -> Floats:
        """The Hessian in the intercepts alone, k × k."""

    @abstractmethod
    def relative_changes(self, fitted: Floats, changes: Floats) -> Floats:
        """To first order, a bound on the share by which changes of the scores alter each probability that isn't 0."""

    # Prediction, and separation.

    @abstractmethod
    def probabilities(self, scores: Floats) -> Floats:
        """K × m."""

    def shown(self, scores: Floats) -> Floats:
        return self.probabilities(scores)[-self.n_shown :]

    def slopes(self, scores: Floats) -> Floats:
        """The derivative of each probability that is shown in each score. By default they are a softmax."""
        p = self.shown(scores)
        return p[:, None] * (np.eye(len(p))[:, :, None] - p)

    def bends(self, scores: Floats, changes: Floats) -> Floats:
        """The derivative of the `slopes` along a change of the scores."""
        p = self.shown(scores)
        moves = p * (changes - (p * changes).sum(axis=0))
        return np.asarray(moves[:, None] * (np.eye(len(p))[:, :, None] - p) - p[:, None] * moves)

    @abstractmethod
    def log_odds(self, scores: Floats) -> tuple[Floats, Floats]:
        """Of each class that is shown, against all the others; and their derivatives in the scores."""

    @abstractmethod
    def margins(self, scores: Floats, y: Array) -> Floats:
        """Shaped as the scores: how far a row's own class is ahead of each rival. It is 0 where there is none."""

    def in_doubt(self, escaping: Mask, y: Array) -> Floats:
        """The `fitted` of rows that are in full doubt but for their `escaping` margins, which have no curvature."""
        return self.terms(np.where(escaping, _OUT_OF_REACH, 0.0), y)[2]

    @abstractmethod
    def null_scores(self, class_totals: Floats) -> Floats:
        """The best intercepts when there are no columns."""

    # Identification. By default every move of θ changes some probability.

    def movable(self, free: Mask) -> Mask:
        """The entries of θ that the model has, given its `free` columns."""
        return free[None].repeat(self.n_scores, axis=0)

    def subspace(self, movable: Mask, ridge: Mask, masses: Floats) -> Subspace:
        """Independent directions among the `movable` entries. `masses` is the diagonal of `intercept_hessian`."""
        return Subspace(movable)

    def centred(self, theta: Floats) -> Floats:
        """The shortest θ that gives the same probabilities."""
        return theta

    def against_first(self, theta: Floats) -> Floats:
        """The θ that gives the same probabilities and compares each class with the first."""
        return theta

    # θ as users see it: the last rows, and any cuts. Each is linear, and works on a stack.

    def coefficients(self, theta: Floats) -> Floats:
        return theta

    def cuts(self, theta: Floats) -> Floats | None:
        return None

    def from_parts(self, coefficients: Floats, cuts: Floats | None) -> Floats:
        return coefficients
