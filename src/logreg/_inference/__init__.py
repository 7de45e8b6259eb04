"""Inference, as functions of a fitted model and its rows."""
