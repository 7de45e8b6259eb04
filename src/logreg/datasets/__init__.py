"""Read tables from text files, and generate data from a known model."""

from pathlib import Path

from ._generate import make_classification
from ._text.load import column_names, load

__all__ = ["column_names", "load", "make_classification", "sample_path"]


def sample_path() -> Path:
    """The bundled sample: 100 tab-separated rows of two columns and a 0/1 label, with no header.

    It is generated data: `make_classification(100, 2, theta=[0.5, 3.0, -3.5], seed=0)`, with the
    columns written to six decimals.
    """
    return Path(__file__).with_name("sample.txt")
