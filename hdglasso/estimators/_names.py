"""The names of the features, on their way to the library."""

from typing import Any

import numpy as np

from hdglasso import LabelledMatrix


def named_rows(estimator: Any, rows: np.ndarray) -> Any:
    """In scikit-learn every column is a feature. The library would look among a DataFrame's for ids."""
    names = getattr(estimator, "feature_names_in_", None)
    return rows if names is None else LabelledMatrix(rows, names)
