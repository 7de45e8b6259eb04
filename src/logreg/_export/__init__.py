"""A model for other systems: as SQL, or as scikit-learn's own classes."""
