"""A table of estimates as terminal text, as HTML and as a data frame."""

import html
import textwrap
import unicodedata
from abc import ABC, abstractmethod
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._extras import require
from .._inputs.arrays import check_number
from .._types import Floats


class Table(NamedTuple):
    heading: list[str]
    columns: dict[str, list[Any]]
    notes: list[str]

    def _cells(self) -> list[list[str]]:
        shown = {name: values for name, values in self.columns.items() if any(v == v and v != "" for v in values)}
        return [list(shown), *([_cell(value) for value in row] for row in zip(*shown.values(), strict=True))]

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
        notes = [textwrap.fill(_cell(note), 100) for note in self.notes]
        return "\n".join([*map(_cell, self.heading), "", *lines, "", *notes]).rstrip()

    def html(self) -> str:
        cells = self._cells()
        sides = ["left" if self._is_text(name) else "right" for name in cells[0]]

        def line(row: list[str], tag: str) -> str:
            pairs = zip(row, sides, strict=True)
            return "".join(f'<{tag} style="text-align:{side}">{html.escape(cell)}</{tag}>' for cell, side in pairs)

        body = "".join(f"<tr>{line(row, 'td')}</tr>" for row in cells[1:])
        above, below = ("<br>".join(map(html.escape, texts)) for texts in (self.heading, self.notes))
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


def normal_quantile(level: float) -> float:
    if not 0 < check_number(level, "level") < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level}")
    return float(special.ndtri((1 + level) / 2))


class Estimates(ABC):
    """Values with standard errors, and what follows from the normal approximation."""

    se: Floats

    @property
    @abstractmethod
    def _values(self) -> Floats: ...

    @abstractmethod
    def _table(self) -> Table: ...

    @property
    def z(self) -> Floats:
        with np.errstate(all="ignore"):
            return self._values / self.se

    @property
    def p(self) -> Floats:
        """Two-sided."""
        return 2 * special.ndtr(-np.abs(self.z))

    def _wald(self, level: float) -> Floats:
        return self._values[..., None] + normal_quantile(level) * self.se[..., None] * [-1.0, 1.0]

    def _columns(self, title: str, names: tuple[str, ...], classes: list[Any], skip: int = 0) -> dict[str, list[Any]]:
        """`skip` leaves out the first classes."""
        limits = self._wald(0.95)
        arrays = {title: self._values, "se": self.se, "z": self.z, "p": self.p}
        arrays |= {"lower 95%": limits[..., 0], "upper 95%": limits[..., 1]}
        if self.se.ndim == 1:
            return {"name": list(names)} | {key: array.tolist() for key, array in arrays.items()}
        keys = {
            "class": [str(c) for c in classes[skip:] for _ in names],
            "name": list(names) * len(classes[skip:]),
        }
        return keys | {key: array[skip:].ravel().tolist() for key, array in arrays.items()}

    def to_frame(self, backend: str | None = None) -> Any:
        """The table as a data frame: "pandas" (the default, if installed), "polars" or "pyarrow"."""
        import narwhals as nw

        name: Any = backend or ("polars" if find_spec("polars") and not find_spec("pandas") else "pandas")
        if name not in ("pandas", "polars", "pyarrow"):
            raise ValueError(f'backend must be "pandas", "polars" or "pyarrow", not {backend!r}')
        require(name, name, "to_frame")
        return nw.from_dict(self._table().columns, backend=name).to_native()

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()
