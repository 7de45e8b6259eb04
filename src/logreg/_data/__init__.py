"""Blocks offer products with X. Datasets sum a function over blocks of rows."""
