"""A family turns a row's k scores into probabilities and a loss. It never sees X.

Scores are laid out k × m, and θ is k × (n+1). A new family is a subclass, and a line in `families.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, TypeAlias

from .._types import Array, Floats, Mask
from .subspace import Subspace

# From one weight for each row to Xᵀ·diag(weights)·X.
Gram: TypeAlias = Callable[[Floats], Floats]


class Family(ABC):
    n_scores: int
    n_classes: int
    takes_offset: ClassVar[bool]

    @property
    def rank(self) -> int:
        """How many independent coefficients a column has."""
        return self.n_classes - 1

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
    def hessian(self, gram: Gram, fitted: Floats) -> Floats:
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

    @abstractmethod
    def log_odds(self, scores: Floats) -> tuple[Floats, Floats]:
        """Of each class that has a score, against all the others, k × m; and their derivatives in the scores."""

    @abstractmethod
    def margins(self, scores: Floats, y: Array) -> Floats:
        """Shaped as the scores: how far a row's own class is ahead of each rival. It is 0 where there is none."""

    @abstractmethod
    def null_scores(self, class_totals: Floats) -> Floats:
        """The best intercepts when there are no columns."""

    # Identification. By default every move of θ changes some probability.

    def subspace(self, movable: Mask, ridge: Mask, masses: Floats) -> Subspace:
        """Independent directions among the `movable` entries. `masses` is the diagonal of `intercept_hessian`."""
        return Subspace(movable)

    def centred(self, theta: Floats) -> Floats:
        """The shortest θ that gives the same probabilities."""
        return theta

    def against_first(self, theta: Floats) -> Floats:
        """The θ that gives the same probabilities and compares each class with the first."""
        return theta
