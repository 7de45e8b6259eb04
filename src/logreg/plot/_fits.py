"""Pictures of fitting: decision lines, costs, coefficients and paths."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.labels import positions_in, read_labels
from .._inputs.table import Data, read_table
from .._metrics import METRICS
from .._model import Model, family_of, record_of, schema_of
from .._types import Floats
from ._style import BESIDE, axes, entry_names, legend, plain, plain_log_ticks, reference_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._cv import CrossValidation
    from .._path import Path

Models = Model | Sequence[Model] | Mapping[str, Model]
_MOST_LABELS = 10
_MOST_LINES = 200
_MOST_POINTS = 10_000
_MOST_MARKERS = 30
# Passes go on a log axis if some run makes this much of its fall in cost within this share of a linear one.
_MOST_OF_THE_FALL, _LEAST_SHARE_OF_AXIS = 0.9, 0.05
# Costs go on a log axis if the highest is more than this many times the lowest.
_WIDEST_LINEAR_COSTS = 10
# A diverging run leaves the picture here. Near the largest float, matplotlib's log ticks overflow.
_HIGHEST_COST = 1e100
_LINE_STYLES = ("-", "--", "-.", ":")


def _named(models: Models) -> dict[str, Model]:
    if isinstance(models, Model):
        return {"model": models}
    if isinstance(models, Sequence):
        models = {f"model {i}": model for i, model in enumerate(models, 1)}
    if not (isinstance(models, Mapping) and models and all(isinstance(model, Model) for model in models.values())):
        raise TypeError("models must be a Model, a list of them, or a dict from name to Model")
    return dict(models)


def decision_boundary(models: Models, X: Any, y: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Two columns of data, and the lines at which each model's prediction changes."""
    named = _named(models)
    first = next(iter(named.values()))
    if any(len(model.names) != 3 for model in named.values()):
        raise ValueError("decision lines can be drawn only for models of exactly two columns")
    if len({model.names for model in named.values()} - {Model.from_theta([0, 0, 0]).names}) > 1:
        raise ValueError("decision lines can be drawn together only for models of the same columns, in the same order")
    if y is None:
        raise ValueError("y is None: give one label for each row, or the name of X's column that holds them")
    schema, record = schema_of(first), record_of(first)
    table = read_table(Data(X, y).opened(), schema)
    if record and record.n_dropped is not None:
        table = table.complete_rows()
    matrix = table.features.encoded(schema, "error", table.place)
    points = np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), np.float64)
    labels = read_labels(table.columns["y"], table.place)
    classes = labels.values if record is None else first.classes
    codes = np.rint(positions_in(classes, labels, table.place))
    ax, size = axes(ax), float(np.clip(20_000 / len(points), 3, 28))
    handles: list[Any] = []
    for c, label in enumerate(classes.tolist()):
        # Each class is thinned by itself, so that a rare one stays in view.
        own = points[codes == c]
        x1, x2 = own[:: len(own) // _MOST_POINTS + 1].T
        marker = "os^Dv"[c % 5]
        handles.append(ax.scatter(x1, x2, size, f"C{c}", marker=marker, alpha=0.7, linewidths=0, label=plain(label)))
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    for index, (name, model) in enumerate(named.items()):
        colour = "black" if len(named) == 1 else f"C{len(classes) + index}"
        segments = _boundary(model, limits)
        handles += ax.plot(*segments.T, color=colour, linestyle=_LINE_STYLES[index % 4], label=plain(name))
    ax.set(xlim=limits[0], ylim=limits[1], xlabel=plain(first.names[1]), ylabel=plain(first.names[2]))
    legend(ax, handles, markerscale=(28 / size) ** 0.5, **BESIDE)
    return ax


def _boundary(model: Model, limits: Any) -> Any:
    """Points along the lines where the two highest scores tie, or along the cuts, with NaN between the pieces."""
    if family_of(model).couples_rows:
        raise ValueError(
            "a conditional model has no boundary, as each group has its own intercept: plot its odds_ratios"
        )
    theta = model.theta if model.theta.ndim == 2 else np.array([0 * model.theta, model.theta])
    if model.cuts is not None:  # scores whose neighbours tie at each cut
        theta = np.arange(len(model.classes))[:, None] * model.theta
        theta[1:, 0] = -np.cumsum(model.cuts)
    pieces = [np.empty((0, 2))]
    for a, b in zip(*np.triu_indices(len(theta), 1), strict=True):
        intercept, *slopes = theta[b] - theta[a]
        steep = int(np.argmax(np.abs(slopes) * np.ptp(limits, axis=1)))
        if slopes[steep]:
            line = np.empty((400, 2))
            line[:, 1 - steep] = np.linspace(limits[1 - steep, 0], limits[1 - steep, 1], len(line))
            line[:, steep] = -(intercept + slopes[1 - steep] * line[:, 1 - steep]) / slopes[steep]
            line[~np.isin((theta[:, 0] + line @ theta[:, 1:].T).argmax(axis=1), (a, b))] = np.nan
            pieces += [line, np.full((1, 2), np.nan)]
    return np.vstack(pieces[:-1] or pieces)


def _whole_steps(ax: "Axes") -> None:
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter("{x:,.0f}")


def cost(models: Models, *, ax: "Axes | None" = None) -> "Axes":
    """The cost against passes over the data. An axis is logarithmic where a linear one would hide the descent.

    A pass is one step of Newton or BatchGD, and one step for each row of the SGD optimizers.
    """
    named, ax = _named(models), axes(ax)
    curves = [(model.history.iteration / model.history.steps_per_pass, model.history.cost) for model in named.values()]
    handles = [
        ax.plot(passes, costs, marker="." * (len(costs) < _MOST_MARKERS), label=plain(name))[0]
        for name, (passes, costs) in zip(named, curves, strict=True)
    ]
    _scale_passes(ax, curves)
    costs = np.concatenate([costs[np.isfinite(costs)] for _, costs in curves])
    if len(costs) and 0 < _WIDEST_LINEAR_COSTS * costs.min() < costs.max():
        if costs.max() > _HIGHEST_COST > costs.min():
            ax.set_ylim(costs.min(), _HIGHEST_COST)
        ax.set_yscale("log")
        plain_log_ticks(ax.yaxis)
    ax.set(xlabel="passes over the data", ylabel="cost")
    if len(named) > 1:
        legend(ax, handles)
    return ax


def _passes_to_descend(passes: Floats, costs: Floats) -> float:
    """When most of the fall in cost was over. If it never fell, when the run ended."""
    fall = costs[0] - costs
    return float(passes[np.argmax(fall >= _MOST_OF_THE_FALL * fall.max()) if fall.max() > 0 else -1])


def _scale_passes(ax: "Axes", curves: list[tuple[Floats, Floats]]) -> None:
    longest = max(passes[-1] for passes, _ in curves)
    if min(_passes_to_descend(*curve) for curve in curves) < _LEAST_SHARE_OF_AXIS * longest:
        # Runs start at 0, which has no logarithm, so the axis is linear up to about the first recorded point.
        first = min(passes[passes > 0].min(initial=np.inf) for passes, _ in curves)
        if longest > 1:
            first = max(first, 1.0)  # most runs record nothing within their first pass
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(first)))
        ax.set_xlim(left=0)
        ax.xaxis.set_major_formatter("{x:,.10g}")
    elif longest > 1:
        _whole_steps(ax)


def _lines(ax: "Axes", x: Any, values: Any, names: list[str]) -> None:
    """One line for each column of `values`. Among many, the largest are drawn and the very largest named."""
    order = np.arange(len(names))
    if len(names) > _MOST_LABELS:
        order = np.argsort(-np.abs(values).max(axis=0), kind="stable")[:_MOST_LINES]
    handles = [ax.plot(x, values[:, j], label=plain(names[j]))[0] for j in order[:_MOST_LABELS]]
    for j in order[_MOST_LABELS:]:
        ax.plot(x, values[:, j], color="0.75", linewidth=0.6, zorder=1)
    ax.set_ylabel("coefficient")
    legend(ax, handles, **BESIDE)


def coefficients(model: Model, *, ax: "Axes | None" = None) -> "Axes":
    """Each coefficient against the number of steps, which shows SGD's jitter."""
    ax, history = axes(ax), model.history
    skip = reference_rows(model.theta) * len(model.names) + (model.cuts is not None or family_of(model).couples_rows)
    values = history.theta.reshape(len(history), -1)
    _lines(ax, history.iteration, values[:, skip:], entry_names(model.names, model)[skip:])
    _whole_steps(ax)
    ax.set_xlabel("iteration")
    return ax


def _strength_axis(ax: "Axes") -> None:
    ax.set(xscale="log", xlabel="penalty strength")
    ax.xaxis.set_inverted(True)


def path(path: "Path", *, scale: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Each coefficient as the penalty falls.

    `scale` multiplies each column's coefficient. Standard deviations make columns of different units comparable.
    """
    first, values = path.models[0], path.theta[..., 1:]
    if scale is not None:
        if np.shape(scale) != values.shape[-1:]:
            raise ValueError(f"scale must hold one number for each of {values.shape[-1]} columns")
        values = values * np.asarray(scale, np.float64)
    ax = axes(ax)
    _lines(ax, path.strengths, values.reshape(len(path), -1), entry_names(first.names[1:], first))
    if scale is not None:
        ax.set_ylabel("scaled coefficient")
    _strength_axis(ax)
    return ax


def cv(result: "CrossValidation", *, ax: "Axes | None" = None) -> "Axes":
    """The held-out score, with one standard error, as the penalty falls."""
    ax, mean, error = axes(ax), result.mean_scores, result.score_errors
    ax.plot(result.strengths, mean, marker=".")
    ax.fill_between(result.strengths, mean - error, mean + error, alpha=0.2)
    best = ax.axvline(result.best_strength, color="black", linestyle="--", label="best")
    simplest = ax.axvline(result.one_se_strength, color="black", linestyle=":", label="one standard error")
    ax.set_ylabel(f"held-out {METRICS[result.scoring].title}")
    _strength_axis(ax)
    legend(ax, [best, simplest], **BESIDE)
    return ax
