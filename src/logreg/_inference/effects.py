"""Average marginal effects, by variable, with errors by the delta method."""

from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Largest
from .._data.rows import Rows
from .._inputs.schema import Schema
from .._maths.family import Family
from .._types import Floats
from .estimates import EstimateTable, Wording
from .fitted import ALIASING_ROUNDING, Fitted
from .settings import Means, means_alone, means_at, own_columns
from .variables import Values, Variable, values_of, variables_of

# A central difference's step, as a share of the value or of the variable's spread, whichever is less, and at least.
_STEP, _LEAST_STEP = 1e-5, 1e-9
# A column that moves by this many standard deviations within such a step has a jump there.
_JUMP = 1e-2


class MarginalEffects(EstimateTable):
    """The discrete change for a level or a 0/1 variable, else the derivative. Without a formula, shaped as `coef`."""

    _title = "effect"

    @property
    def effects(self) -> Floats:
        return self.estimate


class _Effect(NamedTuple):
    name: str
    remark: str
    """Its kind, or why it has no estimate."""
    estimate: Any = np.nan
    """One for each class that is shown, as is `se`."""
    se: Any = np.nan


def _slope_sums(rows: Rows, family: Family, theta: Floats) -> tuple[Floats, Floats]:
    """Over rows, ∂p_a/∂z_b, and x times its derivative in z_c; b and c range over the k scores."""
    k, scores = len(theta), rows.scores(theta)
    bends = (family.bends(scores, np.broadcast_to(unit[:, None], scores.shape)) for unit in np.eye(k))
    second = [rows.X.weighted_sum(rows.weighted(bend).reshape(-1, len(rows.y))) for bend in bends]
    by_score = np.reshape(second, (k, family.n_shown, *theta.shape))
    return rows.weighted(family.slopes(scores)).sum(axis=2), by_score.swapaxes(0, 1)


def _column_derivatives(fitted: Fitted) -> tuple[Floats, Floats]:
    """The mean derivative of each probability in each column, and its standard error. One pass."""
    likelihood, root, weight = fitted.likelihood, fitted.covariance.root, fitted.problem.weight
    objective, theta = likelihood.plain, likelihood.theta
    k, raw = len(theta), objective.applied.raw_theta(theta)
    first, second = objective.dataset.total(_slope_sums, objective.family, raw, size=k * k * theta.size, width=k)
    second, coef = objective.applied.standard_gradient(second), likelihood.to_raw(theta)
    through_probabilities = np.tensordot(root, second, ([1, 2], [2, 3])) @ coef
    deviations = (first @ likelihood.to_raw(root) + through_probabilities) / weight
    return first @ coef / weight, fitted.covariance.errors(deviations)


def _chained_sums(
    rows: Rows, family: Family, schema: Schema, variable: Variable, spread: float, theta: Floats, inverse: Floats
) -> tuple[Floats, Floats, Floats, Largest]:
    """Over rows: ∂p_a/∂x by the chain rule, its gradient in θ, how much each column moves, and the most any does."""
    k, own, x = len(theta), variable.positions, np.asarray(rows.inputs.variables[variable.name], np.float64)
    step = np.maximum(_STEP * np.minimum(np.abs(x), spread), _LEAST_STEP * spread)
    above, below = (own_columns(rows, schema, variable, x + side * step) for side in (1, -1))
    rises, widths = type(above)(above.values - below.values), (x + step) - (x - step)
    scores, changes = rows.scores(theta), rises.scores(np.column_stack([np.zeros(k), theta[:, own]])) / widths
    slopes = family.slopes(scores)
    effects = np.einsum("abm,bm->am", slopes, changes)
    gradient = rows.X.weighted_sum(rows.weighted(family.bends(scores, changes)).reshape(-1, len(x)))
    gradient[:, own] += rises.weighted_sum(rows.weighted(slopes / widths).reshape(-1, len(x)))[:, 1:]
    moves = abs(rises.values).max(axis=0)
    moves = np.ravel(moves.toarray() if rises.sparse else moves) * inverse
    return rows.weighted(effects).sum(axis=1), gradient.reshape(len(effects), k, -1), moves, Largest(moves.max())


def _chained_derivative(fitted: Fitted, variable: Variable, values: Values) -> _Effect:
    """For a variable that enters through transforms or interactions."""
    problem, schema, own = fitted.problem, fitted.schema, variable.positions
    assert schema.formula is not None
    levelled = (
        schema.formula.factors[name] for term in variable.terms for name in term.factors if name in schema.levels
    )
    if any(variable.name in factor.variables for factor in levelled):
        return _Effect(variable.name, "steps")
    inverse, spread = fitted.likelihood.plain.scaling.inverse[own], float(values.sample.std())
    arguments = problem.family, schema, variable, spread, fitted.theta, inverse
    try:
        sums, gradient, moves, jump = problem.dataset.total(_chained_sums, *arguments, width=4 * len(fitted.theta))
    except ValueError:  # a step leaves a function's domain, as of a square root at 0
        return _Effect(variable.name, "steps")
    if jump > _JUMP or not moves.all():
        return _Effect(variable.name, "steps")
    se = fitted.covariance.errors(fitted.deviations(gradient))
    return _Effect(variable.name, "", sums / problem.weight, se / problem.weight)


def _changes(fitted: Fitted, variable: Variable, levels: tuple[Any, ...] | None, found: Means) -> list[_Effect]:
    """From the first setting to each of the others."""
    means, deviations, reasons = found
    changes, se = means - means[:, :1], fitted.covariance.errors(deviations - deviations[..., :1])
    names = [variable.name] * 2 if levels is None else [f"{variable.name}={level}" for level in levels]
    kind = "0 to 1" if levels is None else f"from {levels[0]}"
    effects = [
        _Effect(name, reason)
        if (reason := reasons[at] or reasons[0])
        else _Effect(name, kind, changes[:, at], se[:, at])
        for at, name in enumerate(names)
    ]
    first = [_Effect(names[0], reasons[0] or "reference")] * _lists_reference(fitted.schema, variable)
    return first + effects[1:]


def _lists_reference(schema: Schema, variable: Variable) -> bool:
    """Without a formula there is an effect for each coefficient."""
    return schema.formula is None and variable.name in schema.all_levels


def _obstacle(fitted: Fitted, variable: Variable, discrete: bool) -> str:
    own = variable.positions
    if len(own) and fitted.redundant[own].all():
        return "redundant"
    if fitted.at_bounds[own].any():
        return "at bound"
    if not discrete and (fitted.separated[own].any() or fitted.redundant[own].any()):
        return "separated" if fitted.separated[own].any() else "redundant"
    if (
        not discrete
        and np.abs(fitted.aliasing_in_use[0, own] / fitted.likelihood.plain.scaling.inverse[own]).max()
        > ALIASING_ROUNDING
    ):
        return "not estimable"
    if fitted.likelihood.constant and fitted.likelihood.constant in own:
        return "constant"
    if variable.in_offset:
        return "in the offset"
    return "square or product" if variable.name in fitted.hand_made.variables else ""


def _without_estimates(schema: Schema, variable: Variable, levels: tuple[Any, ...] | None, why: str) -> list[_Effect]:
    if levels is None:
        return [_Effect(variable.name, why)]
    return [
        _Effect(f"{variable.name}={level}", why)
        for level in (levels if _lists_reference(schema, variable) else levels[1:])
    ]


def _values(fitted: Fitted, variable: Variable) -> Values:
    if fitted.schema.formula is None and variable.name not in fitted.schema.levels:  # known without another pass
        return Values(None, bool(fitted.hand_made.binary[variable.positions[0]]))
    return values_of(fitted.problem, variable)


def _effects(fitted: Fitted) -> list[_Effect]:
    variables, effects = variables_of(fitted.problem), dict[str, list[_Effect]]()
    batch: list[tuple[Variable, Any]] = []
    levels_of, linear = {}, []
    for name, variable in variables.items():
        values = _values(fitted, variable)
        levels = levels_of[name] = values.levels
        settings = (0, 1) if values.binary else levels
        if obstacle := _obstacle(fitted, variable, bool(settings)):
            effects[name] = _without_estimates(fitted.schema, variable, levels, obstacle)
        elif settings and variable.alone:
            batch.append((variable, settings))
        elif settings:
            effects[name] = _changes(fitted, variable, levels, means_at(fitted, variable, settings))
        elif [term.factors for term in variable.terms] == [(name,)]:
            linear.append(variable)
        else:
            effects[name] = [_chained_derivative(fitted, variable, values)]
    if batch:
        found, first = means_alone(fitted, batch), 0
        for variable, settings in batch:
            own = Means(*(each[..., first : first + len(settings)] for each in found))
            first += len(settings)
            effects[variable.name] = _changes(fitted, variable, levels_of[variable.name], own)
    if linear:
        slopes, se = _column_derivatives(fitted)
        effects |= {v.name: [_Effect(v.name, "", slopes[:, v.positions[0]], se[:, v.positions[0]])] for v in linear}
    return [effect for name in variables for effect in effects[name]]


def marginal_effects(fitted: Fitted) -> MarginalEffects:
    effects = _effects(fitted)
    numbers = np.empty((2, fitted.problem.family.n_shown, len(effects)))
    for at, effect in enumerate(effects):
        numbers[0, :, at], numbers[1, :, at] = effect.estimate, effect.se
    remarks = np.array([effect.remark for effect in effects], object)
    notes = [fitted.hand_made.note] * bool(fitted.hand_made.variables)
    if (np.isfinite(numbers[0, 0]) & (remarks != "")).any():
        notes.insert(0, "A level or a 0/1 column shows its discrete change, and any other column its derivative.")
    heading = fitted.heading(f"Average marginal effects on the probability of {fitted.whose}")
    estimate, se = map(fitted.by_class, numbers)
    names = tuple(effect.name for effect in effects)
    return MarginalEffects(
        estimate, se, names, fitted.problem.classes, fitted.errors.df, Wording(heading, remarks, tuple(notes))
    )
