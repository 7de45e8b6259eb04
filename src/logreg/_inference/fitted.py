"""All that a summary's later questions are answered from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._data.rows import Rows
from .._diagnose.factor import Factor, factorise
from .._diagnose.forms import Form, RowCurvature
from .._maths.binary import BINARY
from .._maths.family import Family
from .._maths.subspace import Subspace
from .._types import Array, Floats, Mask
from .covariance import Covariance
from .errors import Errors
from .likelihood import Likelihood
from .products import HandMade, hand_made

# In standard deviations, how far a row may miss a relation among the columns by rounding alone.
ALIASING_ROUNDING = 1e-5
# With the lightest row's weight as 1, a standard error of log-odds that only a separation gives.
_ENDLESS_ERROR = 300


def _unit_curvature(rows: Rows) -> RowCurvature:
    return RowCurvature(BINARY, np.ones((1, len(rows.y))), rows.weight)


def check_has_probabilities(family: Family, purpose: str) -> None:
    if family.couples_rows:
        raise ValueError(
            f"{purpose} need each row's own probability, and a conditional model has none, as it does not estimate its "
            "groups' intercepts. Use its odds ratios and contrasts, or predict_proba for the choice within a group."
        )


@dataclass
class Fitted:
    """Use it within `problem.working()`."""

    likelihood: Likelihood
    covariance: Covariance
    errors: Errors
    reasons: Array
    """For each entry of the model's θ, why it has no estimate: "separated", "redundant", "at bound", and so on."""

    def __post_init__(self) -> None:
        self.problem, self.schema = self.likelihood.problem, self.likelihood.problem.schema
        self.theta = self.likelihood.plain.scaling.raw_theta(self.likelihood.theta)
        """In the user's units, and with any cuts."""
        self.redundant: Mask = (self.reasons == "redundant").any(axis=0)
        self.separated: Mask = (self.reasons == "separated").any(axis=0)
        self.at_bounds: Mask = (self.reasons == "at bound").any(axis=0)
        self.open_cuts: Mask = np.zeros(0, bool)
        """Those that a separation leaves without a finite value."""
        if self.separated.any() and (cuts := self.problem.family.cuts(self.endless_root)) is not None:
            self.open_cuts = self.is_endless(cuts)
            self.separated[0] = self.open_cuts.any()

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
    def makers(self) -> Floats:
        """For each column, the row of θ in standard coordinates that gives its values from the free columns."""
        makers = np.diag(self.likelihood.plain.free.astype(np.float64))
        if self.redundant.any():
            makers[self.redundant] = self.gram[1].solve(self.gram[0][self.redundant, None])[:, 0]
        return makers

    def _aliasing(self, columns: Mask) -> Floats:
        mixture = np.random.default_rng(0).uniform(1, 2, len(columns)) * columns
        return self.likelihood.plain.scaling.raw_theta(
            (mixture - mixture @ self.makers if columns.any() else mixture)[None]
        )

    @cached_property
    def aliasing(self) -> Floats:
        """A row of θ that scores 0 on the fit's rows. Of a row that it scores otherwise, the fit knows nothing."""
        return self._aliasing(self.redundant)

    @cached_property
    def aliasing_in_use(self) -> Floats:
        """The same without any variable that is redundant as a whole, as the model is then one without it."""
        in_use, terms = set[str](), self.schema.terms.values() if self.redundant.any() else ()
        for term in terms:
            in_use.update(() if self.redundant[term.span].all() else self.schema.variables_of(term.name))
        columns = self.redundant.copy()
        for term in terms:
            columns[term.span] &= in_use.issuperset(self.schema.variables_of(term.name))
        return self._aliasing(columns)

    def is_endless(self, deviations: Floats) -> Mask:
        """Whether log-odds lie along a separation, given their deviations by `endless_root`."""
        return np.asarray(np.square(deviations).sum(axis=0) * self.problem.least_weight > _ENDLESS_ERROR**2)

    @cached_property
    def endless_root(self) -> Floats:
        """The likelihood's own, in raw units. A sandwich shows no separation, whose rows have no residuals."""
        return self.likelihood.to_raw(self.likelihood.root)

    @cached_property
    def hand_made(self) -> HandMade:
        usable = ~self.redundant
        usable[[0, self.likelihood.constant or 0]] = False
        return hand_made(self.problem, self.likelihood.plain, *self.gram, usable)
