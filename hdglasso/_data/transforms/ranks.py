"""What the nonparanormal transforms share: they see only the order of each column. Gaps stay gaps."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from hdglasso._data.transforms.base import Transform


def column_ranks(data: np.ndarray) -> np.ndarray:
    """From 1, with ties averaged."""
    from scipy.stats import rankdata

    return rankdata(data, axis=0, nan_policy="omit" if np.isnan(data).any() else "propagate")


def ranks_among(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The rank that each held-out value would share with the training values."""
    ranks = np.empty_like(test)
    for j, column in enumerate(np.sort(train, axis=0).T):
        ranks[:, j] = (column.searchsorted(test[:, j]) + column.searchsorted(test[:, j], "right") + 1) / 2
    return np.where(np.isnan(test), np.nan, ranks)


class RankTransform(Transform):
    keeps_units: ClassVar[bool] = False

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
