"""Labels: which classes there are, and each row's position among them."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from .. import _limits
from .._types import Array, Floats
from . import frames
from .arrays import check_number, flattened, is_missing
from .schema import listed


class Labels(NamedTuple):
    values: Array
    """The distinct labels that occur, in order; or [0, 1] for proportions."""
    codes: Array
    """Each row's position in `values`; or, as floats, its proportion."""
    declared: Array | None = None
    """A categorical's categories, used or not."""


def read_labels(y: Any, n_rows: int | None, place: str = "") -> Labels:
    if y is None:
        raise ValueError("y is None: give one label for each row")
    if type(y) is not np.ndarray and hasattr(y, "categories") and hasattr(y, "codes"):  # a bare pandas Categorical
        y = sys.modules["pandas"].Series(y)
    if isinstance(y, str):
        raise TypeError(f"y must hold one label for each row, not a column's name: pass X's column {y!r} apart from X")
    if frames.is_frame_or_series(y):
        frame = frames.as_frame(y, "y") if frames.is_frame(y) or not _is_plain(y) else None
        if frame is not None and frame.shape[1] == 1:
            series = frame.get_column(frame.columns[0])
            if not series.dtype.is_numeric() and not series.dtype.is_temporal():
                coded = frames.code_series(series, "y")
                return _from_coded(coded._replace(codes=flattened(coded.codes, "y", n_rows)), place)
        y = y.to_numpy()
    array = np.asarray(y)
    if array.dtype.kind == "U" and isinstance(y, list | tuple):
        array = np.array(y, object)  # or NumPy would turn a NaN among words into the label "nan"
    array = flattened(array, "y", n_rows)
    if hasattr(y, "mask") and isinstance(y, np.ma.MaskedArray) and y.mask.any():
        raise _missing_error(np.ravel(y.mask), place)
    if array.dtype.kind in "biuf":
        return _from_numbers(array.astype(np.float64) if array.itemsize > 8 else array, place)
    if array.dtype.kind == "U":
        return Labels(*_distinct(array))
    if array.dtype.kind not in "OST":
        raise TypeError(f"y must hold numbers, text or booleans, not {array.dtype}")
    cells = array.tolist()
    position = {value: index for index, value in enumerate(v for v in dict.fromkeys(cells) if not is_missing(v))}
    codes = np.array([position.get(cell, -1) for cell in cells], np.intp)
    return _from_coded(frames.Coded(list(position), codes, False), place)


def _is_plain(series: Any) -> bool:
    return isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf"


def _from_numbers(y: Array, place: str) -> Labels:
    events = y == 1
    n_events = np.count_nonzero(events)
    if n_events == np.count_nonzero(y != 0):
        if 0 < n_events < len(y):
            return Labels(np.array([0, 1], y.dtype), events.view(np.uint8))
        return Labels(y[:1].copy(), np.zeros(len(y), np.uint8))
    if y.dtype.kind == "f":
        if np.isnan(y).any():
            raise _missing_error(np.isnan(y), place)
        if y.min() >= 0 and y.max() <= 1:
            return Labels(np.array([0, 1]), np.ascontiguousarray(y, np.float64))
        whole = (y == np.rint(y)) & np.isfinite(y)
        if not whole.all():
            row = int(np.argmin(whole))
            raise ValueError(
                f"y is {y[row]} at {place}row {row}, so it looks like a continuous regression target. "
                "Labels are whole numbers, text or booleans, or proportions between 0 and 1."
            )
    return Labels(*_distinct(y))


def _distinct(y: Array) -> tuple[Array, Array]:
    """np.unique with its inverse, without the sort when a few rows show all the labels."""
    values = np.unique(y[:: len(y) // 500 or 1])
    if len(values) <= 12:
        codes, matched = np.zeros(len(y), np.uint8), 0
        for index, value in enumerate(values):
            same = y == value
            matched += int(np.count_nonzero(same))
            codes += same.view(np.uint8) * np.uint8(index)
        if matched == len(y):
            return values, codes
    values = np.unique(y)
    check_class_count(len(values))
    return values, _compact(np.searchsorted(values, y), len(values))


def _from_coded(coded: frames.Coded, place: str) -> Labels:
    if (coded.codes < 0).any():
        raise _missing_error(coded.codes < 0, place)
    text = [isinstance(value, str) for value in coded.values]
    if any(text) and not all(text):
        raise TypeError(f"y mixes text with other labels: {listed(map(repr, coded.values))}")
    used = np.flatnonzero(coded.counts())
    check_class_count(len(used))
    values = np.array(coded.values)
    if values.dtype.kind == "f" and not coded.declared:
        return _from_numbers(values[coded.codes], place)
    if values.ndim != 1 or values.dtype.kind not in "biufU":
        raise TypeError(f"y must hold numbers, text or booleans, not values such as {coded.values[0]!r}")
    order = used if coded.declared else used[np.argsort(values[used])]
    lookup = np.zeros(len(values), np.intp)
    lookup[order] = np.arange(len(order))
    return Labels(values[order], _compact(lookup, len(order))[coded.codes], values if coded.declared else None)


def _missing_error(gaps: Array, place: str) -> ValueError:
    return ValueError(
        f"y is missing (NaN) in {np.count_nonzero(gaps):,} rows, the first at {place}row {int(np.argmax(gaps))}. "
        "Labels are never imputed: drop those rows."
    )


def _compact(codes: Array, n_classes: int) -> Array:
    return codes.astype(np.uint8 if n_classes <= 256 else np.uint16)


def check_class_count(count: int) -> None:
    if count > _limits.CLASSES:
        raise ValueError(
            f"y has {count:,} different labels, past the limit of {_limits.CLASSES:,} classes. "
            "Is it a regression target or an identifier?"
        )


def choose_classes(found: Array, given: Any) -> Array:
    """The model's classes, from the labels that occur and any `classes=`."""
    if given is not None:
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise TypeError(f"classes must list the labels, not {given!r}")
        labels = read_labels(given if hasattr(given, "__array__") else list(given), None)
        if labels.codes.dtype.kind == "f" or not 2 <= len(labels.values) == len(labels.codes):
            raise ValueError(f"classes must list two or more different labels, not {given!r}")
        return labels.values
    if len(found) > 1:
        return found
    if found.dtype.kind in "biuf" and found[0] in (0, 1):
        return np.array([0, 1], found.dtype)
    raise ValueError(
        f"y has only one class, {found[0].item()!r}. "
        "A fit needs two; for a first online batch, list them with classes=."
    )


def classes_for_theta(found: Array, n_classes: int) -> Array:
    """The classes that a bare θ stands for. Labels within 0, 1, …, K − 1 mean themselves."""
    if len(found) == n_classes:
        return found
    if found.dtype.kind in "biuf" and found.min() >= 0 and found.max() < n_classes:
        return np.arange(n_classes)
    raise ValueError(f"theta is for {n_classes} classes, but y has {len(found)}: {listed(map(repr, found.tolist()))}")


def positions_in(classes: Array, labels: Labels, place: str = "") -> Array:
    """Each row's position among the classes; proportions stay as they are."""
    values, known = labels.values.tolist(), classes.tolist()
    if values == known:
        return labels.codes
    if labels.codes.dtype.kind == "f":
        raise ValueError(f"y holds proportions, which go with the classes 0 and 1, not {listed(map(repr, known))}")
    position = {label: index for index, label in enumerate(known)}
    for index, value in enumerate(values):
        if value not in position:
            raise ValueError(
                f"y has the label {value!r} at {place}row {int(np.argmax(labels.codes == index))}, which is not among "
                f"the classes {listed(map(repr, known))}. For online learning, list them all with classes= at first."
            )
    return _compact(np.array([position[value] for value in values]), len(known))[labels.codes]


def class_totals(y: Array, weight: Floats | None, n_classes: int) -> Floats:
    """The weight of each class."""
    if y.dtype.kind == "f":
        return np.array([(1 - y).sum(), y.sum()] if weight is None else [(1 - y) @ weight, y @ weight])
    if n_classes == 2 and weight is None:
        events = np.count_nonzero(y)
        return np.array([len(y) - events, events], np.float64)
    return np.bincount(y, weight, n_classes).astype(np.float64)


def class_factors(class_weight: Any, classes: Array, totals: Floats) -> Floats:
    if isinstance(class_weight, str) and class_weight == "balanced":
        return cast(Floats, np.divide(totals.sum() / len(totals), totals, out=np.ones(len(totals)), where=totals > 0))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f'class_weight must be "balanced" or a dict from label to weight, not {class_weight!r}')
    known = classes.tolist()
    strangers = [repr(label) for label in class_weight if label not in known]
    if strangers:
        raise ValueError(f"class_weight names {listed(strangers)}, but the classes are {listed(map(repr, known))}")
    return np.array([check_number(class_weight.get(label, 1.0), f"class_weight[{label!r}]") for label in known])


def with_class_factors(y: Array, weight: Floats | None, factors: Floats) -> tuple[Array, Floats]:
    """Labels and weights that equal reweighting each class's rows, proportions included."""
    if y.dtype.kind == "f":
        row_factors = (1 - y) * factors[0] + y * factors[1]
        y = np.divide(y * factors[1], row_factors, out=y.copy(), where=row_factors > 0)
    else:
        row_factors = factors[y]
    return y, row_factors if weight is None else row_factors * weight
