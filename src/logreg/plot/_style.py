"""What the pictures share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

BESIDE = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}


def axes(ax: "Axes | None", height: float = 4.8, width: float = 7.2) -> "Axes":
    if ax is None:
        pyplot = require("matplotlib.pyplot", "matplotlib", "logreg.plot")
        fresh: Axes = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
        fresh.spines[["top", "right"]].set_visible(False)
        return fresh
    return ax


def plain(text: Any) -> str:
    """Users' names as they are: matplotlib would read dollar signs as maths."""
    return str(text).replace("$", r"\$")


def legend(ax: "Axes", handles: list[Any], **place: Any) -> None:
    # Given explicitly, or a name that starts with an underscore would be left out.
    ax.legend(handles, [f" {handle.get_label()}" for handle in handles], fontsize="small", frameon=False, **place)


def entry_names(names: Sequence[str], fitted: Any) -> list[str]:
    """`fitted` is a model or its summary."""
    classes = fitted.classes.tolist()
    return list(names) if fitted.theta.ndim == 1 else [f"{name} ({c})" for c in classes for name in names]


def reference_rows(theta: Any) -> int:
    """1 if the first class is a reference, whose row of zeros is not worth drawing."""
    return int(theta.ndim == 2 and not theta[0].any())


def plain_log_ticks(axis: "Axis") -> None:
    """Ratios and costs read best as 0.5, 1, 2, not as powers of ten."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    decades = np.ptp(np.log10(axis.get_view_interval()))
    multiples = (1, 2, 5) if decades < 3 else (1,)
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]) if decades < 1 else LogLocator(subs=multiples))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")
