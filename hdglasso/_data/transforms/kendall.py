"""Latent correlations from Kendall's tau."""

from functools import cached_property
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.citations import Bibliography
from hdglasso._data.transforms.levels import Levels
from hdglasso._data.transforms.spearman import LIU_2012, Spearman
from hdglasso._data.transforms.ties import latent_of_tied

FEW_TIES = 0.01  # as a share of the pairs of rows; the sine then inflates a correlation by at most half of that


class Kendall(Spearman):
    """The sine of Kendall's tau, or for a column with ties the correlation whose expected tau it is.

    It inherits `values` and `latent` from `Spearman`, since its sampling noise is that of Spearman's rho.
    """

    name = "kendall"

    @classmethod
    def describe(cls, settings: dict[str, Any], cite: Bibliography) -> str:
        return f"latent correlations from Kendall's τ, allowing for ties {cite(LIU_2012)}"

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self.train, self.weights)

    @cached_property
    def ranks(self) -> np.ndarray:
        """From the levels, which tau needs in any case."""
        return self._levels.of_entries(self._levels.ranks)

    def matrix(self, pearson: np.ndarray, team: _ext.Team) -> np.ndarray:
        levels = self._levels
        tau = kendall_tau(levels, self.weights, team)
        latent = np.sin(np.pi / 2 * tau)
        rows_apart = self.counts
        if self.weights is not None and (self.weights % 1).any():  # such a row is no set of tied ones
            rows_apart = rows_apart / np.mean(self.weights**2)
        tied_pairs = levels.sum_by_column(levels.shares**2) - 1 / np.maximum(rows_apart, 1)
        tied = np.flatnonzero(tied_pairs > FEW_TIES)
        if tied.size:
            latent[tied] = latent_of_tied(tau, levels, tied, team)
            latent[:, tied] = latent[tied].T
        return latent


def kendall_tau(levels: Levels, weights: np.ndarray | None, team: _ext.Team) -> np.ndarray:
    """Tau-b of every pair of columns, over the rows in which both are observed; 0 where undefined."""
    if weights is None:
        weights = np.ones(levels.codes.shape[1])
    sizes = levels.sizes.astype(np.int64)
    agreement, untied = _ext.concordance(levels.codes, sizes, np.ascontiguousarray(weights, float), team)
    return agreement / np.sqrt(np.maximum(untied * untied.T, 1))
