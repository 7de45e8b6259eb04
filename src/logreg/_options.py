"""The keyword arguments that `fit`, `path` and `fit_cv` share: their types, their defaults and their reading."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypedDict, TypeVar, cast

from ._inputs import frames
from ._inputs.arrays import check_choice, is_lazy
from ._inputs.coding import Coding
from ._inputs.learning import Tidying
from ._inputs.reading import Reading
from ._inputs.schema import Schema
from ._inputs.table import Data
from ._optimizers.newton import Newton

DEFAULT_OPTIMIZER = Newton()


class Options(TypedDict, total=False):
    """Of all three calls. docs/reference.md describes them."""

    penalty_factor: Any
    bounds: Any
    ordinal: bool
    conditional_on: Any
    sample_weight: Any
    class_weight: Any
    offset: Any
    intercept: bool
    missing: str
    min_count: int | None
    classes: Any
    event: Any
    threads: int | None
    progress: bool | None


DEFAULTS = Options(
    penalty_factor=None,
    bounds=None,
    ordinal=False,
    conditional_on=None,
    sample_weight=None,
    class_weight=None,
    offset=None,
    intercept=True,
    missing="error",
    min_count=None,
    classes=None,
    event=None,
    threads=None,
    progress=None,
)


class PathOptions(Options, total=False):
    """Of `path` and `fit_cv`. `fit` takes any optimizer, and its `standardize` is never left unsaid."""

    min_ratio: float | None
    standardize: bool | None
    optimizer: Newton


PATH_DEFAULTS = PathOptions(min_ratio=None, standardize=None, optimizer=DEFAULT_OPTIMIZER, **DEFAULTS)
# `path` also takes these by position, so they cannot be among its options.
DEFAULT_L1_RATIO, DEFAULT_N_STRENGTHS = 1.0, 100

SomeOptions = TypeVar("SomeOptions", bound=Options)
Function = TypeVar("Function", bound=Callable[..., Any])


def with_defaults(given: SomeOptions, defaults: SomeOptions, caller: str) -> SomeOptions:
    """Every option. An unknown one is refused in Python's own words."""
    options = {**defaults, **given}
    if len(options) > len(defaults):
        unknown = next(name for name in given if name not in defaults)
        raise TypeError(f"{caller}() got an unexpected keyword argument {unknown!r}")
    return cast(SomeOptions, options)


def showing_options(kind: type[Options], defaults: Mapping[str, object]) -> Callable[[Function], Function]:
    """Make `help` and `inspect.signature` list each option in place of `**options`. Calls are not wrapped."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=defaults[name], annotation=annotation)
            for name, annotation in kind.__annotations__.items()
        ]
        vars(function)["__signature__"] = signature.replace(parameters=own + shared)
        return function

    return decorate


def _check_family(options: Options) -> None:
    ordinal, conditional = options["ordinal"], options["conditional_on"] is not None
    if ordinal is not False:
        check_choice(ordinal, "ordinal", True, False)
    if ordinal and conditional:
        raise ValueError(
            "conditional_on= is for two classes: split the ordered ones at a cut, or use ordinal=True alone"
        )
    if ordinal and options["event"] is not None:
        raise ValueError("ordinal=True models the odds of a higher class, so there is no event: order them by classes=")
    if conditional and options["class_weight"] is not None:
        raise ValueError("with conditional_on= only whole groups have weights: use sample_weight, not class_weight")


def has_intercept(options: Options) -> bool:
    """Whether one is fitted. An ordinal model's cuts need it, and a conditional likelihood has no trace of it."""
    return options["conditional_on"] is None and bool(options["intercept"] or options["ordinal"])


def opened_data(X: Any, y: Any, options: Options) -> tuple[Data, Schema | None]:
    """And the outline of a formula, which may change `options`. Call this straight from the public function."""
    _check_family(options)
    data = Data(X, y, options["sample_weight"], options["offset"], conditional_on=options["conditional_on"])
    if not isinstance(X, str):
        return data.opened(), None
    data = data._replace(X=y, y=None).opened()
    if not (frames.is_frame(data.X) or (is_lazy(data.X) and hasattr(data.X, "columns"))):
        raise TypeError(f'after a formula comes a data frame, as in fit("y ~ x", frame), not {type(y).__name__}')
    from ._inputs.formula.parse import parse

    caller = sys._getframe(2)
    columns, scope = frames.feature_names(data.X, ()), {**caller.f_globals, **caller.f_locals}
    formula, intercept, roles = parse(X, columns, data.named.values(), scope)
    if twice := [role for role in roles if getattr(data, role) is not None]:
        raise ValueError(f"the formula gives {twice[0]}, as {roles[twice[0]]}, so leave out {twice[0]}=")
    options["intercept"] = intercept and options["intercept"]
    return data._replace(**roles), Schema.of_formula(formula)


def coding_for(options: Options, *, penalised: bool) -> Coding:
    has_reference = has_intercept(options) or options["conditional_on"] is not None
    return Coding(has_reference, penalised, options["penalty_factor"], options["bounds"])


def tidying_for(options: Options) -> Tidying:
    return Tidying(options["missing"], options["min_count"])


def reading_for(
    options: Options, outline: Schema | None, *, penalised: bool, repeats: float, online: bool = False
) -> Reading:
    return Reading(
        listed_classes=options["classes"],
        event=options["event"],
        class_weight=options["class_weight"],
        tidying=tidying_for(options),
        coding=coding_for(options, penalised=penalised),
        online=online,
        repeats=repeats,
        outline=outline,
        ordinal=bool(options["ordinal"]),
    )
