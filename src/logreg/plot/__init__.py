"""Pictures, with matplotlib. Each function takes `ax=`, or makes a new figure, and returns the axes."""

from ._fits import coefficients, cost, cv, decision_boundary, path
from ._inference import calibration, effect, odds_ratios

__all__ = ["calibration", "coefficients", "cost", "cv", "decision_boundary", "effect", "odds_ratios", "path"]
