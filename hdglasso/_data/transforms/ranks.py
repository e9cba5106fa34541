"""What the nonparanormal transforms share: they see only the order of each column. Gaps stay gaps."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from hdglasso._data.transforms.base import Transform
from hdglasso._data.transforms.levels import Levels

MOST_COUNTED_LEVELS = 1000  # counting spares a sort, but needs a table with this many entries for each column


def _ranks_by_counting(data: np.ndarray) -> np.ndarray | None:
    """The ranks of data that are whole numbers in a short range, found without sorting. Other data give None."""
    low = np.fmin.reduce(data, axis=None)
    high = np.fmax.reduce(data, axis=None)
    fits_an_integer = abs(low) < 2**31
    if not (fits_an_integer and high < low + min(len(data), MOST_COUNTED_LEVELS)):
        return None
    width = int(high - low) + 2  # the last level is for gaps
    levels = np.fmin(data, np.floor(high) + 1)
    codes = levels.astype(np.intp)
    if (codes != levels).any():
        return None
    # Each column gets its own range of codes, so that one count serves them all.
    codes += width * np.arange(data.shape[1]) - int(low)
    counts = np.bincount(codes.ravel(), minlength=width * data.shape[1]).reshape(-1, width)
    ranks = counts.cumsum(axis=1) - (counts - 1) / 2
    ranks[:, -1] = np.nan
    return ranks.take(codes)


def column_ranks(data: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The rank of each entry within its column, from 1. Ties share their mean rank, and gaps stay NaN."""
    if weights is not None:
        levels = Levels(data, weights)
        return levels.of_entries(levels.ranks)
    if (ranks := _ranks_by_counting(data)) is not None:
        return ranks
    from scipy.stats import rankdata

    return np.where(np.isnan(data), np.nan, rankdata(np.fmin(data, np.inf), axis=0))


def ranks_among(train: np.ndarray, test: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The rank that each held-out value would share with the training values."""
    ranks = np.empty_like(test)
    weights = np.ones(len(train)) if weights is None else weights
    for j, order in enumerate(np.argsort(train.T)):
        column = train[order, j]
        n_before = np.append(0, weights[order].cumsum())
        n_below = n_before[column.searchsorted(test[:, j])]
        n_at_or_below = n_before[column.searchsorted(test[:, j], "right")]
        ranks[:, j] = (n_below + n_at_or_below + 1) / 2
    return np.where(np.isnan(test), np.nan, ranks)


class RankTransform(Transform):
    """A transform that depends on the data only through the ranks within each column."""

    keeps_units: ClassVar[bool] = False
    is_row_by_row: ClassVar[bool] = False

    @cached_property
    def ranks(self) -> np.ndarray:
        return column_ranks(self.train, self.weights)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of observed rows in each column."""
        seen = ~np.isnan(self.train)
        return seen.sum(axis=0) if self.weights is None else (seen * self.weights[:, None]).sum(axis=0)

    def quantiles(self, ranks: np.ndarray, n: np.ndarray | int) -> np.ndarray:
        """The normal scores of these ranks, among `n` values."""
        from scipy.special import ndtri

        return ndtri(ranks / (n + 1))

    def apply(self, rows: np.ndarray) -> np.ndarray:
        ranks = self.ranks if rows is self.train else ranks_among(self.train, rows, self.weights)
        return self.quantiles(ranks, self.counts)
