"""Predictive margins, and their differences and ratios."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._inputs.columns import is_number
from .._types import Array, Floats
from .._wording import choices
from .covariance import Covariance
from .estimates import EstimateTable, Link, Wording
from .fitted import Fitted
from .settings import Means, means_at
from .variables import Variable, values_of, variable_named


@dataclass(frozen=True, eq=False, repr=False)
class Margins(EstimateTable):
    """The mean probability with every row set to each value of one variable."""

    values: tuple[Any, ...] = field(kw_only=True)
    _means: Means = field(kw_only=True)
    _covariance: Covariance = field(kw_only=True)

    def differences(self) -> EstimateTable:
        """Each margin less the first."""
        means, deviations, _ = self._means
        return self._compared("Differences from", *self._against_first(means, deviations))

    def ratios(self) -> EstimateTable:
        """Each margin over the first. Tests and limits are made on the log scale."""
        means, deviations, _ = self._means
        with np.errstate(all="ignore"):
            logs, se = self._against_first(np.log(means), deviations / means)
            return self._compared("Ratios to", np.exp(logs), np.exp(logs) * se, Link(logs, se, np.exp))

    @property
    def _reasons(self) -> Array:
        first, *others = self._means.reasons
        return np.array([reason or first for reason in others], object)

    def _against_first(self, values: Floats, deviations: Floats) -> tuple[Floats, Floats]:
        if len(self.names) < 2:
            raise ValueError(f"{self.names[0]} has no other margin to be compared with: give two values or more in at=")
        pair = values[:, 1:] - values[:, :1], self._covariance.errors(deviations[..., 1:] - deviations[..., :1])
        estimate, se = (np.where(self._reasons == "", each, np.nan).reshape(*self.se.shape[:-1], -1) for each in pair)
        return estimate, se

    def _compared(self, title: str, estimate: Floats, se: Floats, link: Link | None = None) -> EstimateTable:
        what, errors = self._wording.heading
        wording = Wording([f"{title} {self.names[0]} of the {what[0].lower()}{what[1:]}", errors], self._reasons)
        return EstimateTable(estimate, se, self.names[1:], self.classes, self._df, wording, link)


def changeable(fitted: Fitted, name: Any) -> Variable:
    """The variable, unless setting it would leave the rows at odds with themselves."""
    variable = variable_named(fitted.problem, name)
    if name in fitted.hand_made.variables:
        raise ValueError(f"{name!r} has no margins, as it is part of a hand-made {fitted.hand_made.note}")
    if fitted.at_bounds[variable.positions].any():
        raise ValueError(f"{name!r} has no margins, as its coefficient rests on a bound and so has no error")
    if variable.in_offset:
        raise ValueError(f"{name!r} has no margins, as it is in the offset too: put it in one or the other")
    return variable


def _chosen_values(fitted: Fitted, variable: Variable, at: Any) -> list[Any]:
    levels, binary, sample = values_of(fitted.problem, variable)
    if at is None:
        if levels is None and not binary:
            quartiles = ", ".join(f"{value:.3g}" for value in np.quantile(sample, [0.25, 0.5, 0.75]))
            raise ValueError(f"{variable.name!r} is a number, so say where to set it, as in at=[{quartiles}]")
        return list(levels or (0, 1))
    values = np.ravel(np.array(list(at) if isinstance(at, set | range) else at, object)).tolist()
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not values:
        raise ValueError("at must hold at least one value")
    for value in values:
        if levels is not None and value not in levels:
            raise ValueError(f"{variable.name!r} has no level {value!r}. Its levels are {choices(levels)}.")
        if levels is None and not (is_number(value) and math.isfinite(value)):
            raise ValueError(f"{variable.name!r} is a number, so at must hold finite numbers, not {value!r}")
    return [float(value) if levels is None else levels[levels.index(value)] for value in values]


def margins(fitted: Fitted, name: Any, at: Any) -> Margins:
    variable = changeable(fitted, name)
    values = _chosen_values(fitted, variable, at)
    found = means_at(fitted, variable, values)
    estimate, se = (
        fitted.by_class(np.where(found.reasons == "", each, np.nan))
        for each in (found.means, fitted.covariance.errors(found.deviations))
    )
    names = tuple(f"{name}={value:.12g}" if type(value) is float else f"{name}={value}" for value in values)
    heading = fitted.heading(f"Mean probability of {fitted.whose}, by {name}")
    return Margins(
        estimate,
        se,
        names,
        fitted.problem.classes,
        fitted.errors.df,
        Wording(heading, found.reasons, (f"Each is the mean over all rows, with {name} set to that value.",)),
        values=tuple(values),
        _means=found,
        _covariance=fitted.covariance,
    )
