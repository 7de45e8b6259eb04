"""The machinery of the default optimizer."""
