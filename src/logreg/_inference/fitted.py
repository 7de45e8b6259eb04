"""All that a summary's later questions are answered from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.rows import Rows
from .._diagnose.factor import Factor, factorise
from .._diagnose.forms import Form, RowCurvature
from .._maths.binary import BINARY
from .._maths.subspace import Subspace
from .._types import Array, Floats, Mask
from .covariance import Covariance
from .errors import Errors
from .likelihood import Likelihood
from .products import HandMade, hand_made

# In standard deviations, how far a row may miss a relation among the columns by rounding alone.
ALIASING_ROUNDING = 1e-5


def _unit_curvature(rows: Rows) -> RowCurvature:
    return RowCurvature(BINARY, np.ones((1, len(rows.y))), rows.weight)


@dataclass
class Fitted:
    """Use it within `problem.working()`."""

    likelihood: Likelihood
    covariance: Covariance
    errors: Errors
    reasons: Array
    """For each entry of θ, in rows, why it has no estimate: "separated", "redundant", "no intercept" or ""."""

    def __post_init__(self) -> None:
        self.problem, self.schema = self.likelihood.problem, self.likelihood.problem.schema
        self.theta = self.likelihood.plain.scaling.raw_theta(self.likelihood.theta)
        """In the user's units."""
        self.redundant: Mask = (self.reasons == "redundant").any(axis=0)
        self.separated: Mask = (self.reasons == "separated").any(axis=0)

    def heading(self, title: str) -> list[str]:
        return [title, f"Standard errors: {self.errors.description}"]

    @property
    def whose(self) -> str:
        labels, outcome = self.problem.classes.tolist(), self.problem.named.get("y")
        if len(labels) > 2:
            return "each class"
        return f"{outcome} = {labels[1]!r}" if outcome and not self.problem.proportions else repr(labels[1])

    def by_class(self, values: Array) -> Array:
        """From a row for each score, to a table's shape."""
        return values[0] if len(values) == 1 else values

    def deviations(self, gradients: Floats) -> Floats:
        """For the delta method, from gradients in the user's θ, which are on the last two axes."""
        standard = self.likelihood.plain.scaling.standard_gradient(gradients)
        return np.tensordot(self.covariance.root, standard, ([1, 2], [-2, -1]))

    @cached_property
    def gram(self) -> tuple[Floats, Factor]:
        """Of the standardised columns, and the factor of those that are free."""
        plain = self.likelihood.plain
        form, subspace = Form(plain.dataset, plain.applied, 1, _unit_curvature), Subspace(plain.free[None])
        matrix = form.matrix()
        return matrix, factorise(subspace.restrict(matrix), subspace, lambda: form)

    @cached_property
    def aliasing(self) -> Floats:
        """A row of θ that scores 0 on the fit's rows. Of a row that it scores otherwise, the fit knows nothing."""
        mixture = np.random.default_rng(0).uniform(1, 2, len(self.redundant)) * self.redundant
        if not mixture.any():
            return mixture[None]
        matrix, factor = self.gram
        return self.likelihood.plain.scaling.raw_theta(mixture - factor.solve((matrix @ mixture)[None]))

    @cached_property
    def hand_made(self) -> HandMade:
        usable = ~self.redundant
        usable[[0, self.likelihood.constant or 0]] = False
        return hand_made(self.problem, self.likelihood.plain, usable)
