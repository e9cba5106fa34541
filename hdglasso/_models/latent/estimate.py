"""A graph that is left once some hidden factors are allowed for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hdglasso._base.compressed import Compressed, compress, to_dense
from hdglasso._base.linalg import inverse_of_sparse
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._base.schema import saved_as
from hdglasso._data.sample import SampleCovariance
from hdglasso._graph.nodes import NO_PREDICTABILITY
from hdglasso._paths.kinds import PrecisionEstimate

if TYPE_CHECKING:
    import pandas as pd


@saved_as("latent estimate", rank_penalty="number", raw_loadings="matrix")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LatentEstimate(PrecisionEstimate):
    """The precision of the data is T - L. ``precision`` is the sparse T, whose graph holds given the factors.

    ``observed_precision`` is T - L, which ``covariance()`` inverts and ``score`` uses.

    Attributes
    ----------
    loadings : array of shape (p, rank)
        L is ``loadings @ loadings.T``. The strongest factor comes first.
    rank : int
        The number of factors.
    rank_penalty : float
        The one given, or the one that was found for the rank.
    """

    rank_penalty: float
    raw_loadings: np.ndarray  # on the scale of the fit

    @property
    def rank(self) -> int:
        return self.raw_loadings.shape[1]

    @property
    def _units(self) -> np.ndarray:
        scales = self.variable_info.scales
        if scales is None or not self.is_in_data_units:
            return np.ones((self.n_variables, 1))
        return scales[:, None]

    @property
    def loadings(self) -> np.ndarray:
        return self.raw_loadings / self._units

    def raw_observed_precision(self) -> Compressed:
        require_memory(48.0 * self.n_variables**2, "T - L, a dense matrix,")
        with serial_blas:
            return compress(to_dense(self.matrix) - self.raw_loadings @ self.raw_loadings.T)

    def __repr__(self) -> str:
        return "Latent" + super().__repr__().replace(", residual", f", rank={self.rank}, residual")

    def factors(self) -> pd.DataFrame:
        """Each variable's covariance with each factor, by label; by default, these are correlations.

        They are loadings as factor analysis has them: with these as F, ``covariance()`` is inv(T) + F F'.
        """
        import pandas as pd

        with serial_blas:
            directions = inverse_of_sparse(self.matrix) @ self.raw_loadings
        values = directions / np.sqrt(1 - (directions * self.raw_loadings).sum(axis=0)) * self._units
        names = [f"factor_{k + 1}" for k in range(self.rank)]
        return pd.DataFrame(values, pd.Index(self.labels, tupleize_cols=False), names)

    def facts(self) -> dict[str, float]:
        return {"rank": self.rank, "rank_penalty": self.rank_penalty}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"factors": self.factors().rename_axis("node").reset_index()}

    # Its graph is given the hidden factors, which the neighbours alone do not predict.

    def note_sample(self, sample: SampleCovariance) -> None:
        pass

    def predictability_in_rows(self, rows: np.ndarray) -> np.ndarray:
        raise ValueError(NO_PREDICTABILITY)
