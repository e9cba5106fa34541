"""Log-ratios of the non-zero counts, and the latent correlations of such truncated variables."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.linalg import cholesky_or_none, with_eigenvalues_above
from hdglasso._data.tables import Labels
from hdglasso._data.transforms.base import Transform
from hdglasso._data.transforms.clr import check_counts, columns_by_block, describe_blocks
from hdglasso._data.transforms.kendall import kendall_tau
from hdglasso._data.transforms.levels import Levels
from hdglasso._data.transforms.ties import latent_of_truncated

LEAST_EIGENVALUE = 1e-3  # of a matrix that had to be made definite
LEAST_SQUARES = 1e-12  # a smaller sum of squared scores is rounding
DECIMALS = 10  # log-ratios are rounded to these, so that ties do not turn on the rounding error of a row's scale

YOON_2019 = Citation(
    short="Yoon et al., 2019",
    full="Yoon, Gaynanova and Müller (2019). Microbial networks in SPRING. Frontiers in Genetics 10.",
)


def _centered_logs(counts: np.ndarray, blocks: np.ndarray | None) -> np.ndarray:
    """The log of each non-zero count, less the mean of those logs in its row and block. Zeros stay zero."""
    present = counts > 0
    logs = np.log(counts, out=np.zeros_like(counts), where=present)
    for own in columns_by_block(blocks):
        n_present = np.maximum(present[:, own].sum(axis=1, keepdims=True), 1)
        logs[:, own] -= logs[:, own].sum(axis=1, keepdims=True) / n_present
    return logs * present


@dataclass(frozen=True, eq=False)
class Mclr(Transform):
    """A zero stands for any value below a threshold. Entries become the means of the normal variable behind them."""

    name = "mclr"
    keeps_units = False
    is_pearson = False
    is_coarse = True
    is_row_by_row = False
    is_log_ratio = True
    column_kind = "count"

    blocks: np.ndarray | None = None  # as in `Clr`

    @classmethod
    def check(cls, blocks: Iterable[np.ndarray], labels: Labels | None, row_names: Any) -> None:
        check_counts(blocks, labels, row_names, takes_shares=True)

    @classmethod
    def describe(cls, settings: dict[str, Any], cite: Bibliography) -> str:
        return (
            f"latent correlations of the non-zero counts' log-ratios{describe_blocks(settings)}, "
            f"with zeros taken as truncated {cite(YOON_2019)} and no eigenvalue left below zero"
        )

    @cached_property
    def _shift(self) -> float:
        return 1 - _centered_logs(self.train, self.blocks).min()

    def log_ratios(self, rows: np.ndarray) -> np.ndarray:
        """The centred logs, shifted so that every non-zero count gives at least 1. Zeros stay 0, below them all."""
        return np.where(rows > 0, np.maximum(_centered_logs(rows, self.blocks) + self._shift, 1), 0)

    @cached_property
    def _rounded(self) -> np.ndarray:
        return self.log_ratios(self.train).round(DECIMALS)

    @cached_property
    def levels(self) -> Levels:
        return Levels(self._rounded, self.weights)

    @cached_property
    def attenuation(self) -> np.ndarray:
        return self.levels.spreads_of(self.levels.scores)

    def spreads_of_logs(self) -> np.ndarray:
        """Those of the variables behind the zeros: the slope of the non-zero log-ratios on their normal scores."""
        is_present = self.train > 0
        scores = self.values() * is_present
        scores -= is_present * scores.sum(axis=0) / np.maximum(is_present.sum(axis=0), 1)
        squares = np.einsum("ij,ij->j", scores, scores)
        products = np.einsum("ij,ij->j", scores, self._rounded)
        return np.divide(products, squares, out=np.zeros_like(squares), where=squares > LEAST_SQUARES)

    def values(self) -> np.ndarray:
        return self.levels.of_entries(self.levels.scores)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return self.levels.scores_of(self.log_ratios(rows), np.arange(rows.shape[1]))

    def matrix(self, pearson: np.ndarray, team: _ext.Team) -> np.ndarray:
        levels = self.levels
        weights = np.ones(len(self.train)) if self.weights is None else self.weights
        n = round(weights.sum())
        # The root of each column's share of untied pairs of rows. It turns tau-b into tau-a.
        untied = np.sqrt(np.maximum(1 - levels.sum_by_column(levels.shares**2), 0) * n / (n - 1))
        tau_a = kendall_tau(levels, self.weights, team) * np.outer(untied, untied)
        return latent_of_truncated(tau_a, weights @ (self.train == 0), n, team)

    def finished(self, matrix: np.ndarray) -> np.ndarray:
        """Positive definite: no regression has a solution otherwise."""
        if cholesky_or_none(matrix) is None:
            return with_eigenvalues_above(matrix, LEAST_EIGENVALUE)
        return matrix
