"""What a model remembers of its fit."""

from typing import NamedTuple


class FitRecord(NamedTuple):
    """What a summary and a later online batch need to know of the fit."""

    weight: float
    """Of all rows seen, in earlier batches too."""
    loss: float
    """The mean log-loss, without the penalty."""
    penalised: bool
    firth: bool
    intercept: bool
    offset: bool
    class_factors: tuple[float, ...] | None
    redundant: tuple[int, ...]
    """Positions in a row of θ."""
    open_entries: tuple[int, ...]
    """Positions in the flattened θ that separation leaves without a finite value."""
    named: dict[str, str] | None = None
    """The columns that y, sample_weight, offset and conditional_on named, if any."""
    n_dropped: int | None = None
    """None unless incomplete rows were to be dropped."""
    conditional: bool = False
    at_bounds: tuple[int, ...] = ()
    """Positions in the flattened θ that rest on a bound."""
