"""Logistic regression: the exact answer on raw data, with no tuning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._fit import fit
from ._functions import cost, gradient, sigmoid
from ._history import History
from ._model import Model, load
from ._optimizers.batch import BatchGD
from ._optimizers.decaying import DecayingSGD
from ._optimizers.newton import Newton
from ._optimizers.single_pass import SinglePassSGD
from ._status import CollinearityWarning, ConvergenceWarning, ScaleWarning, SeparationWarning, Status

if TYPE_CHECKING:
    from . import datasets as datasets
    from . import plot as plot
    from ._cv import CrossValidation, fit_cv
    from ._inference.diagnostics import Diagnostics
    from ._inference.effects import MarginalEffects
    from ._inference.estimates import EstimateTable
    from ._inference.hypotheses import Tests
    from ._inference.margins import Margins
    from ._inference.result import Summary, compare
    from ._inference.summary import summary
    from ._inference.validation import Validation, validate
    from ._path import Path, path

__version__ = "0.3.0"

# These load on first use, as some import SciPy or an optional package.
_HOMES = {
    "CrossValidation": "_cv",
    "Diagnostics": "_inference.diagnostics",
    "EstimateTable": "_inference.estimates",
    "MarginalEffects": "_inference.effects",
    "Margins": "_inference.margins",
    "Path": "_path",
    "Summary": "_inference.result",
    "Tests": "_inference.hypotheses",
    "Validation": "_inference.validation",
    "compare": "_inference.result",
    "fit_cv": "_cv",
    "path": "_path",
    "summary": "_inference.summary",
    "validate": "_inference.validation",
}

__all__ = [
    "BatchGD",
    "CollinearityWarning",
    "ConvergenceWarning",
    "CrossValidation",
    "DecayingSGD",
    "Diagnostics",
    "EstimateTable",
    "History",
    "MarginalEffects",
    "Margins",
    "Model",
    "Newton",
    "Path",
    "ScaleWarning",
    "SeparationWarning",
    "SinglePassSGD",
    "Status",
    "Summary",
    "Tests",
    "Validation",
    "compare",
    "cost",
    "fit",
    "fit_cv",
    "gradient",
    "load",
    "path",
    "sigmoid",
    "summary",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name in ("datasets", "plot", "sklearn"):
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'logreg' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
