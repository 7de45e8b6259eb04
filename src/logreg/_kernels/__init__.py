"""The compiled loops. Importing this package imports numba, so small fits never do."""
