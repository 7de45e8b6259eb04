"""Optimizers are frozen settings with one method, from a task to an outcome."""
