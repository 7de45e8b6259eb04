"""Labels: which classes there are, and each row's position among them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from .. import _limits
from .._data.rows import Place
from .._types import Array, Floats
from .._wording import listed
from .arrays import check_number
from .columns import Coded, Column, distinct, is_number, read_column


class Labels(NamedTuple):
    values: Array
    """The distinct labels that occur, in order; or [0, 1] for proportions."""
    codes: Array
    """Each row's position in `values`; or, as floats, its proportion."""
    declared: Array | None = None
    """A categorical's categories, used or not."""


def read_labels(y: Column, place: Place) -> Labels:
    if isinstance(y, Coded):
        return _from_coded(y, place)
    if y.dtype.kind not in "biuf":
        raise TypeError(f"y must hold numbers, text or booleans, not {y.dtype}")
    return _from_numbers(y.astype(np.float64) if y.itemsize > 8 else y, place)


def _from_numbers(y: Array, place: Place) -> Labels:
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
                f"y is {y[row]} at {place.row(row)}, so it looks like a continuous regression target. "
                "Labels are whole numbers, text or booleans, or proportions between 0 and 1. "
                "If its values are classes, make it a categorical."
            )
    values, codes = distinct(y)
    check_class_count(len(values))
    return Labels(values, _compact(codes, len(values)))


def _from_coded(coded: Coded, place: Place) -> Labels:
    if len(coded) and coded.codes.min() < 0:
        raise _missing_error(coded.codes < 0, place)
    text = [isinstance(value, str) for value in coded.values]
    if any(text) and not all(text):
        raise TypeError(f"y mixes text with other labels: {listed(map(repr, coded.values))}")
    values = np.array(coded.values)
    if values.dtype.kind == "O" and all(map(is_number, coded.values)) and max(map(abs, coded.values)) < 2**53:
        values = values.astype(np.float64)  # such as decimals
    if values.dtype.kind == "f" and not coded.declared:
        return _from_numbers(values[coded.codes], place)
    if values.ndim != 1 or values.dtype.kind not in "biufU":
        raise TypeError(f"y must hold numbers, text or booleans, not values such as {coded.values[0]!r}")
    used = np.flatnonzero(coded.counts())
    check_class_count(len(used))
    order = used if coded.declared else used[np.argsort(values[used])]
    lookup = np.zeros(len(values), np.intp)
    lookup[order] = np.arange(len(order))
    return Labels(values[order], _compact(lookup, len(order))[coded.codes], values if coded.declared else None)


def _missing_error(gaps: Array, place: Place) -> ValueError:
    return ValueError(
        f"y is missing (NaN) in {np.count_nonzero(gaps):,} rows, the first at {place.row(int(np.argmax(gaps)))}. "
        'Labels are never imputed: drop those rows, or fit with missing="drop".'
    )


def _compact(codes: Array, n_classes: int) -> Array:
    return codes.astype(np.uint8 if n_classes <= 256 else np.uint16, copy=False)


def check_class_count(count: int) -> None:
    if count > _limits.CLASSES:
        raise ValueError(
            f"y has {count:,} different labels, past the limit of {_limits.CLASSES:,} classes. "
            "Is it a regression target or an identifier?"
        )


def check_ranked(y: Column, labels: Labels, listed_classes: Any) -> None:
    """Text has no order but the one that it is given. An unordered categorical's may be that of first appearance."""
    if labels.codes.dtype.kind == "f":
        raise ValueError("y holds proportions, which are not for ordinal=True: make it an ordered categorical")
    in_doubt = labels.values.dtype.kind == "U" or (labels.values[1:] < labels.values[:-1]).any()
    if in_doubt and not (isinstance(y, Coded) and y.ordered) and listed_classes is None:
        raise ValueError(
            f"ordinal=True needs the order of y's classes, such as {listed(map(repr, labels.values.tolist()))}: list "
            "them all from lowest to highest in classes=, or make y an ordered categorical"
        )


def choose_classes(found: Array, given: Any, ranked: bool = False) -> Array:
    """The model's classes, from the labels that occur and any `classes=`, whose order counts if they are `ranked`."""
    if given is not None:
        if isinstance(given, str) or (ranked and isinstance(given, set)) or not isinstance(given, Iterable):
            raise TypeError(f"classes must list the labels, not {given!r}")
        labels = read_labels(
            read_column(given if hasattr(given, "__array__") else list(given), "classes", True), Place()
        )
        if labels.codes.dtype.kind == "f" or not 2 <= len(labels.values) == len(labels.codes):
            raise ValueError(f"classes must list two or more different labels, not {given!r}")
        return labels.values[labels.codes] if ranked else labels.values
    if len(found) > 1:
        return found
    if found.dtype.kind in "biuf" and found[0] in (0, 1):
        return np.array([0, 1], found.dtype)
    raise ValueError(
        f"y has only one class, {found[0].item()!r}. "
        "A fit needs two; for a first online batch, list them with classes=."
    )


def with_event_last(classes: Array, event: Any) -> Array:
    if event is None:
        return classes
    known = classes.tolist()
    if len(known) > 2:
        raise ValueError(
            f"event= is for two classes, but y has {len(known)}: {listed(map(repr, known))}. To set one class against "
            "the rest, pass y == event; to choose the reference class, declare it first in a categorical."
        )
    if np.ndim(event) or event not in known:
        raise ValueError(f"event is {event!r}, but the classes are {listed(map(repr, known))}")
    return classes if event == known[1] else classes[::-1]


def classes_for_theta(found: Array, n_classes: int) -> Array:
    """The classes that a bare θ stands for. Labels within 0, 1, …, K − 1 mean themselves."""
    if len(found) == n_classes:
        return found
    if found.dtype.kind in "biuf" and found.min() >= 0 and found.max() < n_classes:
        return np.arange(n_classes)
    raise ValueError(f"theta is for {n_classes} classes, but y has {len(found)}: {listed(map(repr, found.tolist()))}")


def positions_in(classes: Array, labels: Labels, place: Place | None) -> Array:
    """Each row's position among the classes, or its proportion of the second class."""
    values, known = labels.values.tolist(), classes.tolist()
    if values == known:
        return labels.codes
    if labels.codes.dtype.kind == "f":
        if known == [1, 0]:
            return 1 - labels.codes
        raise ValueError(f"y holds proportions, which go with the classes 0 and 1, not {listed(map(repr, known))}")
    position = {label: index for index, label in enumerate(known)}
    for index, value in enumerate(values):
        if value not in position:
            where = "" if place is None else f" at {place.row(int(np.argmax(labels.codes == index)))}"
            raise ValueError(
                f"y has the label {value!r}{where}, which is not among the classes {listed(map(repr, known))}. "
                "List them all in classes=, and for online learning do so in the first batch."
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


def class_shares(y: Array, n_classes: int) -> Floats:
    """K × m: the share of each row that is of each class."""
    return np.array([1 - y, y]) if y.dtype.kind == "f" else 1.0 * (y == np.arange(n_classes)[:, None])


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
