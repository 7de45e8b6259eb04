"""Pictures for a paper: odds ratios, one variable's effect, and calibration."""

import math
import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inference.diagnostics import quantile_groups
from .._inference.estimates import REASONS, remarks_of
from .._inference.result import Summary, interval_kind, problem_of, reasons_of
from .._inference.table import quantile
from .._inference.validation import calibration as calibration_figures
from .._inference.validation import scored
from .._inference.variables import values_of, variable_named
from .._inputs.arrays import check_count, check_number
from .._inputs.table import Data
from .._model import Model, record_of
from .._objective import measure_columns
from .._problem import Problem
from .._types import Floats
from .._wording import choices, listed
from ._style import BESIDE, axes, entry_names, legend, plain, plain_log_ticks, reference_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Log-odds beyond this leave the picture.
_FARTHEST = 200
_TITLE_WIDTH = 75
_MOST_DECIMALS = 9
# A curve has this many points, and leaves out this share of the rows at each end, where outliers would stretch it.
_CURVE_POINTS, _TRIMMED = 41, 0.005
_RUG_MARKS = 500
# Levels' names are slanted once they have more characters than this in all.
_LEVEL_CHARACTERS = 60


def _check_summary(summary: Any, caller: str) -> None:
    if not isinstance(summary, Summary):
        raise TypeError(
            f"plot.{caller} takes a summary, as summary(model, frame) gives, not a {type(summary).__name__}"
        )


def _event(named: Mapping[str, str] | None, label: Any) -> str:
    return f"{named['y']} = {label!r}" if named and "y" in named else repr(label)


def _units(problem: Problem, scale: Any) -> tuple[Floats, list[str]]:
    """For each position in θ: the change that its odds ratio is for, and its name."""
    schema = problem.schema
    units, names = np.ones(len(schema.names)), list(schema.names)
    numeric = {name: span.start for name, span in schema.spans.items() if schema.names[span] == (name,)}
    if isinstance(scale, Mapping):
        for name, unit in scale.items():
            if name not in numeric:
                raise ValueError(f"scale names {name!r}, but the numeric columns are {choices(numeric)}")
            units[numeric[name]] = check_number(unit, f"scale[{name!r}]", positive=True)
            names[numeric[name]] += f" (per {unit:g})"
    elif isinstance(scale, str) and scale == "sd":
        with problem.working():
            weight, means, variances = measure_columns(problem).moments
        for name, at in numeric.items():
            mean, variance = means[at - 1], variances[at - 1]
            is_flag = math.isclose(variance, mean * (1 - mean), rel_tol=1e-9)  # only of 0 and 1, but by a fluke
            if variance and not is_flag and len(schema.factors_of[name]) == 1:
                units[at] = math.sqrt(variance * weight / (weight - problem.weight / problem.dataset.n_rows))
                names[at] += f" (per SD, {units[at]:.3g})"
    elif scale is not None:
        raise ValueError(f'scale must be "sd", or a dict from a column\'s name to a number of its units, not {scale!r}')
    return units, names


def _figures(ratio: float, lower: float, upper: float) -> str:
    # Enough decimals to tell the limits apart.
    decimals = min(1 - math.floor(math.log10(upper - lower)), _MOST_DECIMALS) if 0 < upper - lower < 0.1 else 2

    def text(value: float) -> str:
        if value in (0, math.inf):
            return "∞" if value else "0"
        return f"{value:.{decimals}f}" if 0.1 <= value < 100 else f"{value:.2g}" if value < 1 else f"{value:.3g}"

    return "  ".join([text(ratio)] * (ratio == ratio) + [f"({text(lower)} to {text(upper)})"] * (lower == lower))


def _positions(problem: Problem, terms: Any) -> list[int]:
    spans = problem.schema.spans
    chosen = list(spans if terms is None else [terms] if isinstance(terms, str) else terms)
    if strangers := [name for name in chosen if name not in spans]:
        raise ValueError(f"{strangers[0]!r} is none of the model's terms, which are {choices(spans)}")
    if not (positions := [at for name in chosen for at in range(spans[name].start, spans[name].stop)]):
        raise ValueError("there is no coefficient to draw, as the intercept is left out")
    return positions


def odds_ratios(
    summary: Summary,
    level: float = 0.95,
    method: str | None = None,
    *,
    terms: Any = None,
    scale: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """A forest plot of the odds ratios and their intervals, without the intercept. `method` is `interval`'s.

    `terms` lists those to draw. `scale="sd"` gives each continuous column's ratio for one standard deviation,
    and a dict for so many of its units.
    """
    _check_summary(summary, "odds_ratios")
    problem, theta, skip = problem_of(summary), np.atleast_2d(summary.theta), reference_rows(summary.theta)
    (units, names), shown = _units(problem, scale), _positions(problem, terms)
    names = entry_names([names[at] for at in shown], summary)[skip * len(shown) :]
    limits = (summary.interval(level, method).reshape(*theta.shape, 2) * units[:, None])[skip:, shown].reshape(-1, 2)
    reasons = reasons_of(summary)[skip:, shown].ravel()
    values = np.where(reasons == "", (theta * units)[skip:, shown].ravel(), np.nan)
    with np.errstate(over="ignore", under="ignore"):
        ratios, ends = np.exp(values), np.exp(limits)
    ax, rows = axes(ax, min(1.7 + 0.32 * len(names), 40), width=8.4), np.arange(len(names))
    _forest(ax, values, limits)
    ax.set_yticks(rows, [plain(f"{name} ({why})" if why else name) for name, why in zip(names, reasons, strict=True)])
    for row, text in enumerate(map(_figures, ratios.tolist(), *ends.T.tolist())):
        ax.text(1.02, row, text, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    has_limits, labels = not np.isnan(limits).all(), summary.classes.tolist()
    whose = f" of {labels[1]!r} against {labels[0]!r}" if len(labels) == 2 else f" against {labels[0]!r}" * skip
    whose = " of a higher class" if problem.ordinal else whose
    interval = f", with {100 * level:g}% interval" * has_limits
    ax.set(xlabel=plain(f"odds ratio{whose}{interval}"), ylim=(len(names) - 0.5, -0.5))
    lines = [f"Odds of {_event(problem.named, labels[1])}"] if len(labels) == 2 else []
    lines += (
        [f"Odds of {'a higher' if problem.ordinal else 'each'} class of {problem.named['y']}"]
        if not lines and "y" in problem.named
        else []
    )
    lines += [f"Intervals: {interval_kind(summary, method)}"] * has_limits
    lines += [f"Reference levels: {listed(problem.schema.references)}"] * bool(problem.schema.references)
    ax.set_title(plain("\n".join(textwrap.fill(line, _TITLE_WIDTH) for line in lines)), fontsize="medium")
    return ax


def _forest(ax: "Axes", values: Floats, limits: Floats) -> None:
    """An interval with an open end runs to the edge, and ends in an arrow."""
    rows, every = np.arange(len(values)), np.concatenate([[0.0], values, limits.ravel()])
    finite = np.clip(every[np.isfinite(every)], -_FARTHEST, _FARTHEST)
    edges = np.array([finite.min(), finite.max()]) + max(0.2 * np.ptp(finite), 0.5) * np.array([-1, 1])
    ends = np.exp(np.where(np.isinf(limits), edges, np.clip(limits, -_FARTHEST, _FARTHEST)))
    ax.hlines(rows, *ends.T)
    ax.plot(np.exp(np.clip(values, -_FARTHEST, _FARTHEST)), rows, "o")
    ax.axvline(1, color="0.5", linestyle="--", linewidth=1)
    for side, arrow in enumerate("<>"):
        if (is_open := np.isinf(limits[:, side])).any():
            ax.plot(ends[is_open, side], rows[is_open], arrow, color="C0")
    ax.set_xscale("log")
    plain_log_ticks(ax.xaxis)


def effect(summary: Summary, name: str, level: float = 0.95, *, at: Any = None, ax: "Axes | None" = None) -> "Axes":
    """The mean probability against one variable, with its band: a picture of `summary.margins(name, at)`."""
    _check_summary(summary, "effect")
    problem = problem_of(summary)
    with problem.working():
        levels, binary, sample = values_of(problem, variable_named(problem, name))
    curve = levels is None and not binary
    if curve and at is None:
        trimmed = np.quantile(sample, [_TRIMMED, 1 - _TRIMMED], method="nearest")
        span = trimmed if np.ptp(trimmed) else sample
        at = np.linspace(span.min(), span.max(), _CURVE_POINTS)
    margins, labels = summary.margins(name, np.sort(np.ravel(at)) if curve else at), summary.classes.tolist()
    means, reasons = np.atleast_2d(margins.estimate), remarks_of(margins)
    if reasons.all():
        raise ValueError(f"there is nothing to draw for {name!r}: {REASONS[reasons[0]]}")
    lower, upper = np.clip(np.moveaxis(margins.interval(level), -1, 0), 0, 1).reshape(2, *means.shape)
    ax, x, handles = axes(ax), np.array(margins.values, float) if curve else np.arange(means.shape[1]), []
    for c, label in enumerate(labels[-len(means) :]):
        if curve:
            handles += ax.plot(x, means[c], color=f"C{c}", label=plain(label))
            ax.fill_between(x, lower[c], upper[c], color=f"C{c}", alpha=0.2, linewidth=0)
        else:
            places = x + 0.4 * (c - (len(means) - 1) / 2) / len(means)
            handles += ax.plot(places, means[c], "o", color=f"C{c}", label=plain(label))
            ax.vlines(places, lower[c], upper[c], color=f"C{c}")
    if curve:
        marks = sample[(sample >= x[0]) & (sample <= x[-1])]
        marks = marks[:: 1 + len(marks) // _RUG_MARKS]
        ax.scatter(
            marks, np.full(len(marks), 0.015), 60, "0.3", marker="|", alpha=0.3, transform=ax.get_xaxis_transform()
        )
    else:
        slanted = sum(len(str(value)) for value in margins.values) > _LEVEL_CHARACTERS
        ax.set_xticks(
            x,
            [plain(f"{value} ({why})" if why else value) for value, why in zip(margins.values, reasons, strict=True)],
            rotation=40 * slanted,
            ha="right" if slanted else "center",
        )
        ax.set_xlim(-0.5, len(x) - 0.5)
    whose = _event(problem.named, labels[1]) if len(labels) == 2 else problem.named.get("y", "each class")
    ax.set(xlabel=plain(name), ylabel=plain(f"probability of {whose}"), ylim=(0, min(1.0, ax.get_ylim()[1])))
    kind = "band" if curve else "intervals"
    ax.set_title(f"Averaged over the rows, with {100 * level:g}% {kind}", fontsize="medium")
    if len(means) > 1:
        legend(ax, handles, **BESIDE)
    return ax


def _wilson_limits(shares: Floats, counts: Floats) -> tuple[Floats, Floats]:
    z = quantile(0.95, math.inf)
    middle, reach = shares + z * z / (2 * counts), z * np.sqrt((shares * (1 - shares) + z * z / (4 * counts)) / counts)
    return (middle - reach) / (1 + z * z / counts), (middle + reach) / (1 + z * z / counts)


def calibration(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    groups: int = 10,
    sample_weight: Any = None,
    offset: Any = None,
    unseen: str = "error",
    ax: "Axes | None" = None,
) -> "Axes":
    """The share of events against the mean predicted probability, in groups of equal size, with Wilson's intervals."""
    check_count(groups, "groups")
    rows = scored(model, Data(X, y, sample_weight, offset), unseen, "plot.calibration")
    k, labels, record = len(rows.log_odds), model.classes.tolist(), record_of(model)
    ax, handles, highest = axes(ax, 5.4, width=5.6 if k == 1 else 6.8), [], 0.0
    ax.axline((0, 0), slope=1, color="0.5", linestyle="--", linewidth=1)
    # A proportion stands for its trials. Other weights may be a survey's, which count for no more than their rows.
    trials = ((rows.observed > 0) & (rows.observed < 1)).any()
    for c, (events, p, label) in enumerate(zip(rows.observed[-k:], rows.probabilities[-k:], labels[-k:], strict=True)):
        group = np.unique(quantile_groups(p, rows.weight, groups), return_inverse=True)[1]
        totals: Any = np.bincount(group, rows.weight)
        predicted, observed = (np.bincount(group, rows.weight * each) / totals for each in (p, events))
        lower, upper = _wilson_limits(observed, totals if trials else totals**2 / np.bincount(group, rows.weight**2))
        handles += ax.plot(predicted, observed, "o-", color=f"C{c}", linewidth=1, label=plain(label), clip_on=False)
        ax.vlines(predicted, lower, upper, color=f"C{c}", alpha=0.5)
        highest = max(highest, predicted.max(), upper.max())
    if k == 1:
        intercept, slope = calibration_figures(rows)
        ax.text(0.03, 0.97, f"intercept {intercept:.2f}\nslope {slope:.2f}", transform=ax.transAxes, va="top")
    else:
        legend(ax, handles, **BESIDE)
    whose, span = _event(record and record.named, labels[1]) if k == 1 else "each class", (0, min(1.0, 1.05 * highest))
    ax.set(xlabel=plain(f"predicted probability of {whose}"), ylabel="observed share", xlim=span, ylim=span, aspect=1)
    ax.set_title(f"Calibration on {len(rows.weight):,} rows, with 95% intervals", fontsize="medium")
    return ax
