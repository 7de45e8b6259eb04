"""Optional packages."""

from importlib import import_module
from types import ModuleType


def require(module: str, package: str, purpose: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{purpose} needs {package}: pip install {package}", name=error.name) from error
