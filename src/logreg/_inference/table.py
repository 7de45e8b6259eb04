"""A table of estimates as terminal text, as HTML and as a data frame."""

import html
import math
import textwrap
import unicodedata
from abc import ABC, abstractmethod
from importlib.util import find_spec
from typing import Any, NamedTuple, cast

import numpy as np
from scipy import special

from .._extras import require
from .._inputs.arrays import check_number
from .._types import Floats

TABLE_LEVEL = 0.95
# Below this a p-value has lost its digits, and soon underflows to 0.
_LEAST_P = 1e-300


class Table(NamedTuple):
    heading: list[str]
    columns: dict[str, list[Any]]
    notes: list[str]
    titles: dict[str, str]
    """The columns that are printed, and how each is headed. A frame gets them all."""
    most_rows: int | None = None
    """That are printed."""

    @property
    def _all_notes(self) -> list[str]:
        hidden = len(self.columns["name"]) - (self.most_rows or len(self.columns["name"]))
        return [f"{hidden:,} more rows are in to_frame()."] * (hidden > 0) + self.notes

    def _cells(self) -> list[list[str]]:
        shown = [
            [title, *map(p_text if name == "p" else _cell, self.columns[name][: self.most_rows])]
            for name, title in self.titles.items()
            if any(value == value and value != "" for value in self.columns[name])
        ]
        return list(map(list, zip(*shown, strict=True))) or [["name"]]

    def _is_text(self, name: str) -> bool:
        return name in ("class", "name", "note")

    def text(self) -> str:
        cells = self._cells()
        widths = [max(map(_display_width, column)) for column in zip(*cells, strict=True)]
        lines = []
        for row in cells:
            padded = (
                (cell, " " * (width - _display_width(cell)))[:: 1 if self._is_text(name) else -1]
                for cell, width, name in zip(row, widths, cells[0], strict=True)
            )
            lines.append("  ".join(map("".join, padded)).rstrip())
        notes = [textwrap.fill(_cell(note), 100) for note in self._all_notes]
        return "\n".join([*map(_cell, self.heading), "", *lines, "", *notes]).rstrip()

    def html(self) -> str:
        cells = self._cells()
        sides = ["left" if self._is_text(name) else "right" for name in cells[0]]

        def line(row: list[str], tag: str) -> str:
            pairs = zip(row, sides, strict=True)
            return "".join(f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>' for cell, side in pairs)

        body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in cells[1:])
        above, below = ("<br>".join(map(html.escape, texts)) for texts in (self.heading, self._all_notes))
        # The classes keep a notebook from reading dollar signs in names as maths.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{above}</p>'
            f"<table><thead><tr>{line(cells[0], 'th')}</tr></thead><tbody>{body}</tbody></table><p>{below}</p></div>"
        )


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return value if value.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in value)
    return "NaN" if value != value else f"{value:.6g}"


def _display_width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def p_text(p: float, digits: int = 6) -> str:
    return f"<{_LEAST_P:g}" if p < _LEAST_P else "NaN" if p != p else f"{p:.{digits}g}"


def quantile(level: float, df: float) -> float:
    """How many standard errors an interval reaches to each side."""
    if not 0 < check_number(level, "level") < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level}")
    if level < 0.5:
        raise ValueError(
            f"level is the interval's coverage, not alpha, so {level:g} would give a {100 * level:g}% interval: "
            f"for alpha={level:g}, use interval({1 - level:g})"
        )
    return float(special.ndtri((1 + level) / 2) if df == math.inf else special.stdtrit(df, (1 + level) / 2))


class Tabular(ABC):
    """A result that prints, shows in a notebook and turns into a data frame."""

    @abstractmethod
    def _table(self) -> Table: ...

    def _frame_columns(self) -> dict[str, Any]:
        return self._table().columns

    def to_frame(self, backend: str | None = None) -> Any:
        """The table as a data frame: "pandas" (the default, if installed), "polars" or "pyarrow"."""
        import narwhals as nw

        name: Any = backend or ("polars" if find_spec("polars") and not find_spec("pandas") else "pandas")
        if name not in ("pandas", "polars", "pyarrow"):
            raise ValueError(f'backend must be "pandas", "polars" or "pyarrow", not {backend!r}')
        require(name, name, "to_frame")
        return nw.from_dict(self._frame_columns(), backend=name).to_native()

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


class Estimates(Tabular):
    """Values with standard errors, and what follows from the normal or t approximation."""

    se: Floats
    _df: float

    @property
    @abstractmethod
    def _values(self) -> Floats: ...

    @property
    def _tested(self) -> tuple[Floats, Floats]:
        """The values and their errors on the scale where they are taken to be normal."""
        return self._values, self.se

    @abstractmethod
    def interval(self, level: float = 0.95) -> Floats: ...

    @property
    def z(self) -> Floats:
        with np.errstate(all="ignore"):
            return cast(Floats, np.divide(*self._tested))

    @property
    def p(self) -> Floats:
        """Two-sided."""
        tail = -np.abs(self.z)
        return 2 * np.asarray(special.ndtr(tail) if self._df == math.inf else special.stdtr(self._df, tail), np.float64)

    def _wald(self, level: float) -> Floats:
        values, se = self._tested
        return values[..., None] + quantile(level, self._df) * se[..., None] * [-1.0, 1.0]

    def _columns(self, title: str, names: tuple[str, ...], classes: list[Any], skip: int = 0) -> dict[str, list[Any]]:
        """Each estimate stands beside its limits. `skip` leaves out the first classes."""
        lower, upper = np.moveaxis(self.interval(TABLE_LEVEL), -1, 0)
        arrays = {title: self._values, f"lower {TABLE_LEVEL:.0%}": lower, f"upper {TABLE_LEVEL:.0%}": upper}
        arrays |= {"se": self.se, "z": self.z, "p": self.p}
        if self.se.ndim == 1:
            return {"name": list(names)} | {key: array.tolist() for key, array in arrays.items()}
        keys = {
            "class": [str(c) for c in classes[skip:] for _ in names],
            "name": list(names) * len(classes[skip:]),
        }
        return keys | {key: array[skip:].ravel().tolist() for key, array in arrays.items()}

    def _tabled(self, heading: list[str], columns: dict[str, list[Any]], notes: list[str], classes: list[Any]) -> Table:
        """A frame has no heading, so it gets a column that names the event, or else the reference class."""
        titles = {name: name for name in columns} | {"z": "z" if self._df == math.inf else "t"}
        n_rows = len(columns["name"])
        if len(classes) == 2:
            columns = columns | {"event": classes[1:] * n_rows}
        elif n_rows and classes and str(classes[0]) not in columns.get("class", ()):
            columns = columns | {"against": [str(classes[0])] * n_rows}
        return Table(heading, columns, notes, titles)
