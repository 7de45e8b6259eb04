"""Models as JSON. docs/data.md describes the format."""

import json
import math
import os
import stat
import uuid
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import _limits
from ._history import History
from ._inputs.formula.stored import document_of, formula_from, roles_from
from ._inputs.schema import OTHER, Schema
from ._record import FitRecord
from ._scaling import Moments
from ._status import Status
from ._task import OnlineState, SparseState, blank_calibration
from ._types import Array, Floats

FORMAT = 2
_KIND = "logreg model"
_LONG = 1_000
# The largest array is the tallies of a sparse stream, which have up to four numbers for each coefficient.
_MOST_NUMBERS = 4 * _limits.COEFFICIENTS


class Contents(NamedTuple):
    """A `Model`'s fields, in its order."""

    theta: Floats
    classes: Array
    cost: float
    status: Status
    n_iter: int
    history: History
    schema: Schema
    record: FitRecord | None
    separated: dict[str, int]
    online: OnlineState | SparseState | None
    cuts: Floats | None


def write(model: Contents, path: str | os.PathLike[str]) -> None:
    schema, record, online = model.schema, model.record, model.online
    document = {
        "kind": _KIND,
        "format": FORMAT,
        "classes": model.classes.tolist(),
        "class_type": "str" if model.classes.dtype.kind == "U" else model.classes.dtype.name,
        "columns": schema.columns,
        "levels": dict(schema.levels),
        "all_levels": sorted(schema.all_levels),
        "level_weights": dict(schema.level_weights),
        "pooled": sorted(schema.pools),
        "fills": schema.numeric_fills if schema.fills and schema.columns is None else schema.fills,
        "flagged": schema.flagged,
        "formula": schema.formula and document_of(schema.formula, (record and record.named) or {}),
        "theta": model.theta,
        "cuts": model.cuts,
        "cost": model.cost if math.isfinite(model.cost) else None,
        "status": model.status,
        "n_iter": model.n_iter,
        "steps_per_pass": model.history.steps_per_pass,
        "separated": model.separated,
        "fit": record and record._asdict(),
        "online": online and _online_document(online),
    }
    lines = (
        f"  {json.dumps(key)}: {json.dumps(value, default=_plain, allow_nan=False)}" for key, value in document.items()
    )
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    _check_size(len(text), "this model's file would be")
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise ValueError(f"{path} is a pipe, a socket or a device, which saving would replace: give a file's path")
    _write_whole(Path(os.path.realpath(path)), text)


def _online_document(state: OnlineState | SparseState) -> dict[str, Any]:
    return state._asdict() | ({"moments": state.moments._asdict()} if isinstance(state, OnlineState) else {})


def _plain(array: Array) -> Any:
    """Lists; or for a long array that is mostly zeros, its other values, each with the number of zeros before it."""
    if array.size < _LONG or 2 * np.count_nonzero(array) > array.size:
        return array.tolist()
    at = np.flatnonzero(array)
    return {"shape": array.shape, "zeros": (np.diff(at, prepend=-1) - 1).tolist(), "values": array.ravel()[at].tolist()}


def _write_whole(target: Path, text: str) -> None:
    """Write beside the target and rename, so that it is never seen half written."""
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "x", encoding="ascii") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        draft.unlink(missing_ok=True)


def _check_size(size: int, what: str) -> None:
    if size > _limits.MODEL_FILE_BYTES:
        raise ValueError(f"{what} {size:,} bytes, past the limit of {_limits.MODEL_FILE_BYTES:,} for a model file")


def read(path: str | os.PathLike[str]) -> Contents:
    _check_size(os.path.getsize(path), f"{path} is")
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or is not a logreg model: it is not valid JSON ({error})") from None
    if not isinstance(document, dict) or document.get("kind") != _KIND:
        raise ValueError(f"{path} is not a logreg model file")
    version = document.get("format")
    if type(version) is int and version > FORMAT:
        raise ValueError(f"{path} has format version {version}, newer than this logreg's {FORMAT}: upgrade logreg")
    try:
        _require(type(version) is int and version >= 1, "format")
        return _contents(_from_format_1(document) if version == 1 else document)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from None
    except (ValueError, TypeError, OverflowError, RecursionError, MemoryError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """In format 1 every categorical column has a reference, there is no formula, pool, flag, bound or further family,
    no argument names a column, and no row is dropped.

    It does not say how many steps make a pass, so each counts as one.
    """
    fit = document["fit"]
    fit = fit | {"named": None, "n_dropped": None, "conditional": False, "at_bounds": []} if type(fit) is dict else fit
    schema: dict[str, Any] = {"all_levels": [], "level_weights": {}, "pooled": [], "flagged": [], "formula": None}
    online = document["online"]
    if type(online) is dict:
        online = online | {"calibration": blank_calibration(len(online["base"])).tolist()}
    return document | schema | {"cuts": None, "steps_per_pass": 1, "fit": fit, "online": online}


def _require(condition: Any, field: str) -> None:
    if not condition:
        raise ValueError(f"its {field!r} is not valid")


def _list_of(value: Any, field: str, *types: type) -> tuple[Any, ...]:
    _require(type(value) is list and set(map(type, value)) <= set(types), field)
    return tuple(value)


def _unpacked(value: dict[str, Any], field: str) -> Floats:
    shape, zeros = (_list_of(value[key], field, int) for key in ("shape", "zeros"))
    _require(len(shape) in (1, 2) and min(shape) > 0 and math.prod(shape) <= _MOST_NUMBERS, field)
    _require(min(zeros, default=0) >= 0 and sum(zeros) + len(zeros) <= math.prod(shape), field)
    array, values = np.zeros(shape), _list_of(value["values"], field, int, float)
    _require(len(values) == len(zeros), field)
    array.ravel()[np.cumsum(np.array(zeros, np.intp) + 1) - 1] = values
    return array


def _listed_numbers(value: Any, field: str) -> Floats:
    nested = type(value) is list and value and type(value[0]) is list
    for row in value if nested else [value if type(value) is list else [value]]:
        _list_of(row, field, int, float)
        _require(not nested or len(row) == len(value[0]), field)
    return np.array(value, np.float64)


def _numbers(value: Any, field: str, shape: tuple[int, ...] | None = None, least: float = -math.inf) -> Floats:
    array = (_unpacked if type(value) is dict and "shape" in value else _listed_numbers)(value, field)
    _require(shape in (None, array.shape) and np.isfinite(array).all() and (array >= least).all(), field)
    return array


def _number(value: Any, field: str) -> float:
    return float(_numbers(value, field, (), least=0.0))


def _contents(document: dict[str, Any]) -> Contents:
    theta = _numbers(document["theta"], "theta")
    _require(theta.size and (theta.ndim == 1 or (theta.ndim == 2 and len(theta) > 2)), "theta")
    shape = np.atleast_2d(theta).shape
    labels = _list_of(document["classes"], "classes", str, bool, int, float)
    kinds = ("str", "bool", *(np.dtype(code).name for code in "bhiqBHIQefd"))
    _require(document["class_type"] in kinds, "class_type")
    cuts = None if document["cuts"] is None else _numbers(document["cuts"], "cuts", (len(labels) - 1,))
    _require(cuts is None or (theta.ndim == 1 and not theta[0] and len(cuts) and (np.diff(cuts) >= 0).all()), "cuts")
    _require(
        len(set(labels)) == len(labels) == (max(2, shape[0]) if cuts is None else len(cuts) + 1) <= _limits.CLASSES,
        "classes",
    )
    with np.errstate(all="ignore"):
        classes = np.array(labels, document["class_type"])
    _require(tuple(classes.tolist()) == labels, "classes")
    cost = math.nan if document["cost"] is None else _number(document["cost"], "cost")
    n_iter, steps_per_pass, separated = document["n_iter"], document["steps_per_pass"], document["separated"]
    _require(type(n_iter) is int and 0 <= n_iter < 2**63, "n_iter")
    _require(type(steps_per_pass) is int and 0 < steps_per_pass < 2**63, "steps_per_pass")
    _require(type(separated) is dict and all(sign in (1, -1) for sign in separated.values()), "separated")
    _require(document["status"] in list(Status), "status")
    return Contents(
        theta,
        classes,
        cost,
        Status(document["status"]),
        n_iter,
        History(np.array([n_iter]), np.array([cost]), theta[None], steps_per_pass),
        _schema(document, shape[1] - 1),
        None if document["fit"] is None else _record(document["fit"], shape, len(labels), document["formula"]),
        separated,
        None if document["online"] is None else _online(document["online"], shape),
        cuts,
    )


def _level_weights(stored: Any, levels: dict[str, tuple[Any, ...]]) -> dict[str, tuple[float, ...]]:
    _require(type(stored) is dict and (not stored or stored.keys() == levels.keys()), "level_weights")
    weights = {name: _numbers(own, "level_weights", (len(levels[name]),), least=0.0) for name, own in stored.items()}
    _require(all(own.any() for own in weights.values()), "level_weights")
    return {name: tuple(own.tolist()) for name, own in weights.items()}


def _schema(document: dict[str, Any], n_columns: int) -> Schema:
    columns = None if document["columns"] is None else _list_of(document["columns"], "columns", str)
    _require(columns is None or len(set(columns)) == len(columns), "columns")
    formula = None if document["formula"] is None else formula_from(document["formula"], document["columns"])
    factors = (columns or ()) if formula is None else formula.factors
    _require(type(document["levels"]) is dict and set(document["levels"]) <= set(factors), "levels")
    levels = {name: _list_of(values, "levels", str, bool, int, float) for name, values in document["levels"].items()}
    _require(all(0 < len(values) == len(set(values)) for values in levels.values()), "levels")
    fills = _numbers(document["fills"], "fills").tolist() if type(document["fills"]) is dict else document["fills"]
    fills = None if fills is None else _list_of(fills, "fills", str, bool, int, float)
    all_levels = frozenset(_list_of(document["all_levels"], "all_levels", str))
    pooled, flagged = (_list_of(document[key], key, str) for key in ("pooled", "flagged"))
    _require(all(OTHER in levels.get(name, ()) for name in pooled), "pooled")
    n_inputs = n_columns - len(flagged) if columns is None else len(columns)
    pools, weights = (
        {name: levels[name].index(OTHER) for name in pooled},
        _level_weights(document["level_weights"], levels),
    )
    schema = Schema(n_inputs, columns, levels, fills, all_levels, formula, flagged, pools, weights)
    _require(len(schema.flagged_positions) == len(flagged) and (fills is not None or not flagged), "flagged")
    _require(all_levels <= set(schema.categorical_terms), "all_levels")
    _require(schema.n_columns == n_columns, "theta")
    if fills is not None:
        _require(len(fills) == schema.n_inputs, "fills")
        pairs = list(zip(columns or [""] * len(fills), fills, strict=True))
        _require(all(fill in levels[name] or name in pools for name, fill in pairs if name in levels), "fills")
        others = [fill for name, fill in pairs if name not in levels]
        _numbers([fill for fill in others if formula is None or type(fill) is float], "fills")
    return schema


def _record(fit: Any, shape: tuple[int, ...], n_classes: int, formula: Any) -> FitRecord:
    _require(type(fit) is dict, "fit")
    flags = _list_of([fit[name] for name in ("penalised", "firth", "intercept", "offset", "conditional")], "fit", bool)
    redundant, open_entries, at_bounds = (
        _list_of(fit[name], name, int) for name in ("redundant", "open_entries", "at_bounds")
    )
    _require(all(0 < j < shape[1] for j in redundant), "redundant")
    _require(all(0 <= j < shape[0] * shape[1] for j in open_entries), "open_entries")
    _require(all(0 <= j < shape[0] * shape[1] for j in at_bounds), "at_bounds")
    _require(n_classes == 2 or not (fit["firth"] or fit["conditional"]), "fit")
    _require(shape[0] == 1 or not (fit["firth"] or fit["offset"]), "fit")
    factors = fit["class_factors"]
    if factors is not None:
        factors = tuple(_numbers(factors, "class_factors", (n_classes,), least=0.0).tolist())
    weight, loss = _number(fit["weight"], "weight"), _number(fit["loss"], "loss")
    named, dropped = fit["named"], fit["n_dropped"]
    if named is not None:
        _require(type(named) is dict and set(named) <= {"y", "sample_weight", "offset", "conditional_on"}, "named")
        _list_of(list(named.values()), "named", str)
        named = named if formula is None else roles_from(formula, named)
    _require(dropped is None or (type(dropped) is int and dropped >= 0), "n_dropped")
    penalised, firth, intercept, offset, conditional = flags
    return FitRecord(
        weight,
        loss,
        penalised,
        firth,
        intercept,
        offset,
        factors,
        redundant,
        open_entries,
        named,
        dropped,
        conditional,
        at_bounds,
    )


def _online(state: Any, shape: tuple[int, ...]) -> OnlineState | SparseState:
    _require(type(state) is dict, "online")
    n_rows = int(min(_number(state["n_rows"], "n_rows"), 1e15))
    calibration = _numbers(state["calibration"], "calibration", blank_calibration(shape[0]).shape)
    if "tallies" in state:
        tallies = _numbers(state["tallies"], "tallies", (shape[1], 2 + 2 * shape[0]))
        _require((tallies[:, :2] >= 0).all(), "tallies")
        base = None if state["base"] is None else _numbers(state["base"], "base", shape)
        weight, inherited, row_length = (_number(state[key], key) for key in ("weight", "inherited", "row_length"))
        return SparseState(n_rows, weight, inherited, row_length, tallies, calibration, base)
    _require(type(state["moments"]) is dict and type(state["centred"]) is bool, "online")
    moments, columns = state["moments"], (shape[1] - 1,)
    return OnlineState(
        state["centred"],
        n_rows,
        Moments(
            _number(moments["weight"], "weight"),
            _numbers(moments["mean"], "mean", columns),
            _numbers(moments["variance"], "variance", columns, least=0.0),
        ),
        _numbers(state["stored_weight"], "stored_weight", columns, least=0.0),
        _numbers(state["base"], "base", shape),
        _numbers(state["iterate"], "iterate", shape),
        _numbers(state["average"], "average", shape),
        calibration,
    )
