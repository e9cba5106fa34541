"""Log-ratios of the non-zero counts, and the latent correlations of such truncated variables."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.linalg import cholesky_or_none, with_eigenvalues_above
from hdglasso._data.tables import Labels
from hdglasso._data.transforms.base import Transform
from hdglasso._data.transforms.clr import check_counts
from hdglasso._data.transforms.kendall import kendall_tau
from hdglasso._data.transforms.levels import Levels
from hdglasso._data.transforms.ranks import column_ranks
from hdglasso._data.transforms.ties import latent_of_truncated

LEAST_EIGENVALUE = 1e-3  # of a matrix that had to be made definite


def _centered_logs(counts: np.ndarray) -> np.ndarray:
    """Zero where the count is."""
    present = counts > 0
    logs = np.log(counts, out=np.zeros_like(counts), where=present)
    return (logs - logs.sum(axis=1, keepdims=True) / np.maximum(present.sum(axis=1, keepdims=True), 1)) * present


class Mclr(Transform):
    """A zero stands for any value below a threshold. Entries become the means of the normal variable behind them."""

    name, keeps_units, is_pearson, is_coarse, is_row_by_row = "mclr", False, False, True, False
    needs_whole_rows = True
    column_kind = "count"

    @classmethod
    def check(cls, blocks: Iterable[np.ndarray], labels: Labels | None, row_names: Any) -> None:
        check_counts(blocks, labels, row_names, takes_shares=True)

    @cached_property
    def _shift(self) -> float:
        return 1 - _centered_logs(self.train).min()

    def log_ratios(self, rows: np.ndarray) -> np.ndarray:
        return np.where(rows > 0, np.maximum(_centered_logs(rows) + self._shift, 1), 0)

    @cached_property
    def _rounded(self) -> np.ndarray:
        return self.log_ratios(self.train).round(10)  # ties must not turn on a row's scale

    @cached_property
    def levels(self) -> Levels:
        return Levels(self._rounded)

    @cached_property
    def attenuation(self) -> np.ndarray:
        return self.levels.spreads_of(self.levels.scores)

    def values(self) -> np.ndarray:
        return self.levels.of_entries(self.levels.scores)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return self.levels.scores_of(self.log_ratios(rows), np.arange(rows.shape[1]))

    def matrix(self, pearson: np.ndarray, team: _ext.Team) -> np.ndarray:
        """Made definite if it is not, since no regression has a solution otherwise."""
        levels, n = self.levels, len(self.train)
        untied = np.sqrt(np.maximum(1 - levels.sum_by_column(levels.shares**2), 0) * n / (n - 1))
        tau_a = kendall_tau(column_ranks(self._rounded)) * np.outer(untied, untied)
        matrix = latent_of_truncated(tau_a, (self.train == 0).sum(axis=0), n)
        np.fill_diagonal(matrix, 1)
        return matrix if cholesky_or_none(matrix) is not None else with_eigenvalues_above(matrix, LEAST_EIGENVALUE)
