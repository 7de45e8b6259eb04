"""The lines above a summary's table that say what was fitted to which rows."""

from .._data.dataset import InMemory
from .._estimates import estimate_for
from .._inputs.groups import count_groups
from .._model import Model, record_of
from .._problem import Problem
from .._wording import listed
from .weights import Census, Meaning

_MOST_LISTED = 30
# An intercept for every T rows inflates the other coefficients by about 1/T, however many the levels.
_FEW_ROWS_A_LEVEL, _MANY_LEVELS = 20, 10


def describe_data(model: Model, observed: Problem, census: Census, meaning: Meaning) -> list[str]:
    """`observed` is the problem without any class weights."""
    record, schema, labels = record_of(model), observed.schema, observed.classes.tolist()
    outcome = f" of {record.named['y']}" if record and record.named and "y" in record.named else ""
    if observed.ordinal:
        odds = f"the odds are of a higher class, in the order {' < '.join(map(repr, labels))}"
    elif len(labels) == 2:
        odds = f"the event is {labels[1]!r}, against {labels[0]!r}"
    else:
        odds = f"{len(labels)} classes" + (
            "" if model.theta[0].any() else f", each against the reference {labels[0]!r}"
        )
    method = estimate_for(bool(record and record.firth)).title
    lines = [f"{observed.family.title}{outcome}{method}: {odds}", _rows(model, observed, census, meaning)]
    if isinstance(observed.dataset, InMemory) and observed.dataset.rows.grouped:
        count, varying = count_groups(observed.dataset.rows)
        lines.append(f"{count:,} groups, of which {count - varying:,} say nothing, as their outcome never varies")
    if references := schema.references:
        lines.append(f"Reference levels: {listed(references, _MOST_LISTED)}")
    if observed.n_filled:
        fills = dict(zip(schema.input_names, schema.fills or (), strict=True))
        shown = {
            name: repr(fill) if name in schema.levels or type(fill) is not float else f"{fill:.6g}"
            for name, fill in fills.items()
        }
        filled = (f"{count:,} in {name} with {shown[name]}" for name, count in observed.n_filled.items())
        lines.append(f"Missing values filled: {listed(filled, _MOST_LISTED)}")
    return lines


def _rows(model: Model, observed: Problem, census: Census, meaning: Meaning) -> str:
    repeated = meaning in (Meaning.COUNTS, Meaning.TRIALS)
    totals, labels = observed.class_totals if repeated else census.by_class, observed.classes.tolist()
    line = f"{census.rows:,} rows"
    if repeated:
        what = "trials" if observed.proportions else "observations"
        line += f" for {observed.weight:,.10g} {what} (the weights are counts)"
    if observed.proportions and not repeated:
        line += f", with a mean proportion of {totals[1] / census.rows:.4g}"
    elif len(labels) == 2:
        line += f", {totals[1]:,.10g} events"
    else:
        line += ": " + listed(
            (f"{n:,.10g} of {label!r}" for n, label in zip(totals, labels, strict=True)), _MOST_LISTED
        )
    if meaning in (Meaning.SAMPLING, Meaning.UNKNOWN):
        line += f" before weighting; the weights sum to {observed.weight:,.7g}"
    if weightless := observed.dataset.n_rows - census.rows:
        line += f"; {weightless:,} more of weight 0"
    return line + (f"; {model.n_dropped:,} dropped for missing values" if model.n_dropped else "")


def thin_level_notes(problem: Problem, census: Census, meaning: Meaning) -> tuple[str, ...]:
    schema, count = problem.schema, problem.weight if meaning in (Meaning.COUNTS, Meaning.TRIALS) else census.rows
    remedy = "For matched sets or panels of two classes, leave it out of the columns and fit with conditional_on=."
    return tuple(
        f"{name} has only {count / len(levels):.2g} rows a level. A coefficient for each biases the others away from "
        f"0, and more such levels would not cure that. {remedy}"
        for name, levels in schema.levels.items()
        if len(schema.terms) > 1 and len(levels) >= _MANY_LEVELS and count < _FEW_ROWS_A_LEVEL * len(levels)
    )
