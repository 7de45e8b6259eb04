"""scikit-learn estimators. They translate arguments, and have no maths of their own."""

from .._extras import require

require("sklearn", "scikit-learn", "logreg.sklearn")

# ruff: noqa: E402
from ._cv import LogisticRegressionCV
from ._single import LogisticRegression

__all__ = ["LogisticRegression", "LogisticRegressionCV"]
