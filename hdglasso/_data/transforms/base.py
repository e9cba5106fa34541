"""What a transform declares. This one, the identity, is the default."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from hdglasso import _ext
from hdglasso._data.columns import Columns
from hdglasso._data.tables import Labels


@dataclass(frozen=True, eq=False)
class Transform:
    """Fitted to the rows `train`, and applied to any."""

    name: ClassVar[str | None] = None
    keeps_units: ClassVar[bool] = True  # whether a rescaling leads back to the data; if not, S holds correlations
    is_pearson: ClassVar[bool] = True  # whether S is simply that of `values`, and so semidefinite
    is_coarse: ClassVar[bool] = False  # whether `apply` gives rows that correlate much less than S says
    is_row_by_row: ClassVar[bool] = True  # whether `apply` needs no training rows, so that blocks of rows will do
    needs_whole_rows: ClassVar[bool] = False  # whether a gap spoils the rest of its row
    fewest_rows: ClassVar[int] = 2
    column_kind: ClassVar[str] = "continuous"  # what it takes a column for, as a rule

    train: np.ndarray

    @classmethod
    def check(cls, blocks: Iterable[np.ndarray], labels: Labels | None, row_names: Any) -> None:
        """Refuse data that it makes no sense of."""

    @classmethod
    def settings_for(cls, data: np.ndarray, columns: Columns, labels: Labels | None) -> tuple[dict[str, Any], Columns]:
        """What the whole data settle once for every resample, and how that has the columns read."""
        return {}, columns

    @property
    def attenuation(self) -> Any:
        """For each column, the factor by which small correlations of `values` fall short of the latent ones."""
        return 1.0

    def values(self) -> np.ndarray:
        """The training rows, as they enter the products behind S."""
        return self.apply(self.train)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Any rows on a scale where the model takes them to be Gaussian, by what the training rows taught."""
        return rows

    def latent(self, correlations: np.ndarray) -> np.ndarray:
        """The correlations of the Gaussian variables that these, of `values`, stand for."""
        return correlations

    def matrix(self, pearson: np.ndarray, team: _ext.Team) -> np.ndarray:
        """S, given that of `values`."""
        return self.latent(pearson)
