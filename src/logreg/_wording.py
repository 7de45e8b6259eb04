"""Pieces of messages."""

from collections.abc import Iterable
from typing import Any

# Names that a message offers in place of an unknown one.
_MOST_CHOICES = 60


def listed(items: Iterable[Any], most: int = 10) -> str:
    """Items for a message, cut short if there are many."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def choices(items: Iterable[Any]) -> str:
    return listed(map(repr, items), _MOST_CHOICES) or "none"
