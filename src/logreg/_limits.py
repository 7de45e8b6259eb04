"""Sizes past which a call is refused before it allocates. docs/reference.md lists them."""

CLASSES = 2_000
LEVELS = 1_000_000
# In one interaction, whose combinations of levels are held to LEVELS too.
FACTORS = 12
# Of a conditional fit, whose work on a group grows as its events times its other rows.
GROUP_ROWS = 5_000
COEFFICIENTS = 50_000_000
# Whatever needs the whole Hessian: an unpenalised fit's checks, Firth's method, a summary.
HESSIAN_COEFFICIENTS = 12_000
MODEL_FILE_BYTES = 2**30
SQL_COEFFICIENTS = 1_000_000
