"""The Python side of the R package, whose sources are in ``rpackage``."""
