"""Formulas: their terms, the expressions in them, and what those learn from the rows."""
