"""What a transform declares. This one, the identity, is the default."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np


@dataclass(frozen=True, eq=False)
class Transform:
    """Fitted to the rows `train`, and applied to any."""

    name: ClassVar[str | None] = None
    keeps_units: ClassVar[bool] = True  # whether a rescaling leads back to the data; if not, S holds correlations
    is_pearson: ClassVar[bool] = True  # whether S is simply that of `values`, and so semidefinite

    train: np.ndarray

    def values(self) -> np.ndarray:
        """The training rows, as they enter the products behind S."""
        return self.apply(self.train)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """Any rows on a scale where the model takes them to be Gaussian, by what the training rows taught."""
        return rows

    def latent(self, correlations: np.ndarray) -> np.ndarray:
        """The correlations of the Gaussian variables that these, of `values`, stand for."""
        return correlations

    def matrix(self, pearson: np.ndarray) -> np.ndarray:
        """S, given that of `values`."""
        return self.latent(pearson)
