"""The base class of the transforms, which turn data into the matrix S.

S is made in two steps: `values` gives rows whose Pearson correlations are computed, and `matrix` turns those into S.
Held-out rows go through `apply` instead, which uses only what was learnt from the training rows.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from hdglasso import _ext
from hdglasso._base.citations import Bibliography
from hdglasso._data.columns import Columns
from hdglasso._data.tables import Labels


@dataclass(frozen=True, eq=False)
class Transform:
    """A transform that is fitted to the rows `train`, and can be applied to any rows. This one is the identity."""

    name: ClassVar[str | None] = None
    keeps_units: ClassVar[bool] = True  # whether a rescaling leads back to the data; if not, S holds correlations
    is_pearson: ClassVar[bool] = True  # whether S is simply that of `values`, and so semidefinite
    is_coarse: ClassVar[bool] = False  # whether `apply` gives rows that correlate much less than S says
    is_row_by_row: ClassVar[bool] = True  # whether the rows may come in blocks, the training rows too
    is_log_ratio: ClassVar[bool] = False  # whether each row loses its own mean, so that a gap spoils all of it
    fewest_rows: ClassVar[int] = 2
    column_kind: ClassVar[str] = "continuous"  # what it takes a column for, as a rule

    train: np.ndarray
    weights: np.ndarray | None = field(default=None, kw_only=True)  # how many rows each of those stands for
    streamed: Callable[[], Iterable[np.ndarray]] | None = field(default=None, kw_only=True)  # in place of `train`

    @classmethod
    def check(cls, blocks: Iterable[np.ndarray], labels: Labels | None, row_names: Any) -> None:
        """Raise a ValueError if the transform cannot apply to these data, which come in blocks of rows."""

    @classmethod
    def settings_for(cls, data: np.ndarray, columns: Columns, labels: Labels | None) -> tuple[dict[str, Any], Columns]:
        """The fields that are fixed once from all the data and shared by every resample, and the columns' kinds."""
        return {}, columns

    @classmethod
    def describe(cls, settings: dict[str, Any], cite: Bibliography) -> str:
        """The words that follow "Associations were" in a report's methods paragraph, without the full stop.

        `settings` are those from `settings_for`. Calling `cite` gives a citation's words, and lists it as a reference.
        """
        return "Pearson correlations"

    def train_blocks(self) -> Iterable[np.ndarray]:
        return [self.train] if self.streamed is None else self.streamed()

    @property
    def attenuation(self) -> Any:
        """For each column, the factor by which small correlations of `values` fall short of the latent ones."""
        return 1.0

    def spreads_of_logs(self) -> np.ndarray:
        """For log-ratios: the standard deviation of each, which is 0 if it does not vary."""
        return self.values().std(axis=0)

    def values(self) -> np.ndarray:
        """The training rows, as they enter the products behind S."""
        return self.apply(self.train)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Take any rows to the scale on which the model treats them as Gaussian, as fitted to the training rows."""
        return rows

    def latent(self, correlations: np.ndarray) -> np.ndarray:
        """Convert correlations of `values` to those of the latent Gaussian variables."""
        return correlations

    def matrix(self, pearson: np.ndarray, team: _ext.Team) -> np.ndarray:
        """The matrix S, given the Pearson correlations or covariances of `values`."""
        return self.latent(pearson)

    def finished(self, matrix: np.ndarray) -> np.ndarray:
        """The last step to S, from latent correlations that may have been adjusted for a design."""
        return matrix
