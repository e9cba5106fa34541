"""What the nonparanormal transforms share: they see only the order of each column. Gaps stay gaps."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from hdglasso._data.transforms.base import Transform

MOST_COUNTED_LEVELS = 1000


def _ranks_by_counting(data: np.ndarray) -> np.ndarray | None:
    """For answers on a scale of few whole numbers, which need no sorting; None for any other data."""
    low, high = np.fmin.reduce(data, axis=None), np.fmax.reduce(data, axis=None)
    if not (abs(low) < 2**31 and high < low + min(len(data), MOST_COUNTED_LEVELS)):
        return None
    width = int(high - low) + 2  # the last level is for gaps
    levels = np.fmin(data, np.floor(high) + 1)
    codes = levels.astype(np.intp)
    if (codes != levels).any():
        return None
    codes += width * np.arange(data.shape[1]) - int(low)
    counts = np.bincount(codes.ravel(), minlength=width * data.shape[1]).reshape(-1, width)
    ranks = counts.cumsum(axis=1) - (counts - 1) / 2
    ranks[:, -1] = np.nan
    return ranks.take(codes)


def column_ranks(data: np.ndarray) -> np.ndarray:
    """From 1, with ties averaged."""
    if (ranks := _ranks_by_counting(data)) is not None:
        return ranks
    from scipy.stats import rankdata

    return np.where(np.isnan(data), np.nan, rankdata(np.fmin(data, np.inf), axis=0))


def ranks_among(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The rank that each held-out value would share with the training values."""
    ranks = np.empty_like(test)
    for j, column in enumerate(np.sort(train, axis=0).T):
        ranks[:, j] = (column.searchsorted(test[:, j]) + column.searchsorted(test[:, j], "right") + 1) / 2
    return np.where(np.isnan(test), np.nan, ranks)


class RankTransform(Transform):
    keeps_units: ClassVar[bool] = False
    is_row_by_row: ClassVar[bool] = False

    @cached_property
    def ranks(self) -> np.ndarray:
        return column_ranks(self.train)

    @cached_property
    def counts(self) -> np.ndarray:
        return (~np.isnan(self.train)).sum(axis=0)

    def quantiles(self, ranks: np.ndarray, n: np.ndarray | int) -> np.ndarray:
        from scipy.special import ndtri

        return ndtri(ranks / (n + 1))

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return self.quantiles(self.ranks if rows is self.train else ranks_among(self.train, rows), self.counts)
