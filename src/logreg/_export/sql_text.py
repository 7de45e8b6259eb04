"""Names, literals and small constructs of standard SQL."""

from collections.abc import Iterable
from typing import Any

# Just under the greatest double, which some parsers round to infinity.
LARGEST = "1.79e308"
# Databases limit the depth of an expression, and each operator of a chain adds one.
_LONGEST_CHAIN = 50


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"{text!r} holds a NUL character, which SQL cannot: rename it and refit")
    return mark + text.replace(mark, mark * 2) + mark


def identifier(name: str) -> str:
    return _quoted(name, '"')


def literal(value: Any) -> str:
    """As it would be typed, so that it takes the type of the column that it is compared with."""
    if isinstance(value, str):
        return _quoted(value, "'")
    if isinstance(value, bool):
        return str(value).upper()
    if abs(value) == float("inf"):
        return LARGEST if value > 0 else f"-{LARGEST}"
    return str(value)


def double(value: float) -> str:
    """The exponent makes it floating point: 2 would be an integer, and 2.5 a decimal."""
    text = literal(float(value) + 0.0)
    return text if "e" in text else f"{text}e0"


def chain(operator: str, parts: list[str]) -> str:
    while len(parts) > _LONGEST_CHAIN:
        parts = [chain(operator, parts[at : at + _LONGEST_CHAIN]) for at in range(0, len(parts), _LONGEST_CHAIN)]
    return parts[0] if len(parts) == 1 else f"({f' {operator} '.join(parts)})"


def case(branches: Iterable[tuple[str, str]], otherwise: str | None = None, of: str = "") -> str:
    """NULL where no branch holds and there is no `otherwise`."""
    whens = [f"WHEN {condition} THEN {result}" for condition, result in branches]
    if not whens:
        return otherwise or "NULL"
    return " ".join(filter(None, ["CASE", of, *whens, otherwise and f"ELSE {otherwise}", "END"]))


def truth(condition: str) -> str:
    """1, 0 or NULL."""
    return case([(condition, "1"), (f"NOT ({condition})", "0")])


def is_finite(column: str) -> str:
    # Given the bare column, SQLite would compare text with the bounds as text, and then read it as a number.
    return f"{column} IS NOT NULL AND COALESCE({column}, 0) BETWEEN -{LARGEST} AND {LARGEST}"


def is_nan(column: str) -> str:
    """It either differs from itself, or lies above every number whatever its sign."""
    number = f"CAST({column} AS DOUBLE PRECISION)"
    return f"{column} <> {column} OR ({number} > {LARGEST} AND -{number} > {LARGEST})"


def is_text_in_sqlite(name: str, may_hold_its_name: bool) -> str:
    """Or NULL. There a column can hold numbers too, and the name of one that is absent is read as a string."""
    column = identifier(name)
    is_text = f"COALESCE({column}, NULL) = {column} || ''"
    return f"({column} IS NULL OR {is_text}{'' if may_hold_its_name else f' AND {column} <> {literal(name)}'})"
