"""The variables' names and units, and the range of sizes that float64 can work in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.schema import saved_as
from hdglasso._data.columns import Columns
from hdglasso._data.tables import Labels, name_columns

if TYPE_CHECKING:
    import pandas as pd

# A precision matrix has entries from 1e-16 to 1e11 times the variances' reciprocals, and all must stay normal.
LEAST_VARIANCE, MOST_VARIANCE = 1e-290, 1e290


@saved_as(
    "variables",
    labels="list of value or null",
    means="vector or null",
    scales="vector or null",
    columns="columns or null",
)
@dataclass(frozen=True, eq=False)
class Variables:
    """A model describes (data - means) / scales. Without scales, a transform has left no way back to the data."""

    labels: Labels | None = None
    means: np.ndarray | None = None
    scales: np.ndarray | None = None
    columns: Columns | None = None  # None if a saved file does not say

    def described(self, p: int) -> pd.DataFrame:
        import pandas as pd

        unknown: dict[str, Any] = {"kind": None, "levels": None}
        names = pd.Index(self.labels or range(p), tupleize_cols=False)
        return pd.DataFrame(unknown if self.columns is None else self.columns.described(p), names)


def standardized(rows: np.ndarray, means: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return (rows / 2 - means / 2) / scales * 2  # by halves, so that the difference cannot overflow


def require_workable(
    variances: np.ndarray, what: str, labels: Labels | None, exempt: np.ndarray | bool = False, power: int = 1
) -> None:
    """Refuse variances of which a power would overflow or vanish."""
    fit = (variances >= LEAST_VARIANCE ** (1 / power)) & (variances <= MOST_VARIANCE ** (1 / power))
    if not fit.all() and (extreme := np.flatnonzero(~(fit | exempt))).size:
        size = "small" if variances[extreme[0]] < 1 else "large"
        raise ValueError(
            f"{what} is too {size} for float64 in {name_columns(extreme, labels)}; rescale it to other units"
        )


def require_workable_squares(matrix: np.ndarray, name: str, labels: Labels | None, power: int = 1) -> None:
    """For methods that work on the values as they are."""
    sizes = np.abs(matrix).max(axis=0)
    with np.errstate(over="ignore"):
        require_workable(sizes**2, name, labels, sizes == 0, power)
