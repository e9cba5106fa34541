"""Covariates as numbers. Text and categories get a column for each level but the first."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hdglasso._base.resources import require_memory
from hdglasso._data.frames import as_pandas
from hdglasso._data.group_labels import as_number, spellings_of_one

MOST_NUMBERED_LEVELS = 20  # text that holds more different numbers is likelier a quantity than batches
MOST_LEVELS_SHARE = 0.9  # of the rows; a factor with more levels names them


class Covariates(NamedTuple):
    values: np.ndarray  # n x k, with NaN where one is missing
    names: tuple[str, ...]  # of the columns that the caller gave
    first_with_gaps: str | None


def as_frame(covariates: Any) -> Any:
    """A table, a column, an array or a dict of columns as a DataFrame."""
    import pandas as pd

    covariates = as_pandas(covariates)
    if isinstance(covariates, list | tuple) and any(hasattr(each, "shape") for each in covariates):
        if not all(hasattr(each, "shape") for each in covariates):
            raise TypeError("covariates must be all names, or all columns")
        if len(covariates) < len(covariates[0]):  # they are columns, and not rows
            covariates = pd.concat([pd.DataFrame(as_pandas(each)) for each in covariates], axis=1)
    is_labelled = hasattr(covariates, "iloc") or isinstance(covariates, Mapping | pd.Categorical)
    if not is_labelled and np.ndim(covariates) not in (1, 2):
        raise TypeError(f"covariates must be names of columns, or hold a value for each row, not {covariates!r}")
    frame = pd.DataFrame(covariates).infer_objects()
    return frame.rename(columns=lambda label: label if isinstance(label, str) else f"covariate {label}")


def _indicators(column: Any, name: str) -> np.ndarray:
    import pandas as pd

    codes, levels = pd.factorize(column)
    if spellings := spellings_of_one(levels):
        raise ValueError(f"the covariate {name!r} has {' beside '.join(map(repr, spellings))}; spell them alike")
    is_numbered = len(levels) > MOST_NUMBERED_LEVELS and None not in map(as_number, levels)
    if is_numbered and not isinstance(column.dtype, pd.CategoricalDtype):
        raise ValueError(
            f"the covariate {name!r} holds numbers as text; make it numeric, or categorical if they are levels"
        )
    if len(levels) > MOST_LEVELS_SHARE * len(codes):
        raise ValueError(
            f"the covariate {name!r} is text with {len(levels):,} different values in {len(codes):,} rows, such as "
            f"{levels[0]!r}, so each row would get a mean of its own; make it numeric, or leave it out"
        )
    require_memory(32.0 * len(codes) * len(levels), f"the {len(levels):,} levels of the covariate {name!r}")
    indicators = (codes[:, None] == np.arange(1, max(len(levels), 2))).astype(float)
    indicators[codes < 0] = np.nan
    return indicators


def _numbers(column: Any, name: str) -> np.ndarray:
    import pandas as pd
    from pandas.api.types import infer_dtype

    if column.dtype == object and infer_dtype(column) in ("date", "datetime"):
        column = pd.to_datetime(column)
    if column.dtype.kind in "mM":
        return (column - column.min()).dt.total_seconds().to_numpy(float)[:, None]
    holds_numbers = column.dtype == object and infer_dtype(column) in ("decimal", "floating", "mixed-integer-float")
    if column.dtype.kind not in "biuf" and not holds_numbers:
        return _indicators(column, name)
    values = column.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any():
        raise ValueError(f"the covariate {name!r} has infinite values")
    return values[:, None]


def coded(frame: Any) -> Covariates:
    names = tuple(frame.columns)
    parts = [_numbers(frame.iloc[:, j], name) for j, name in enumerate(names)]
    with_gaps = [name for name, part in zip(names, parts) if np.isnan(part).any()]
    return Covariates(np.hstack(parts), names, with_gaps[0] if with_gaps else None)
