"""Means and covariances of rows that come in blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpstrf

from hdglasso import _ext
from hdglasso._base.resources import interruptible, require_memory
from hdglasso._data.blocks import RowBlocks

RowMap = Callable[[np.ndarray], np.ndarray] | None

SPARSE_ENOUGH = 0.05  # beyond this share of entries, a dense product of a block is quicker
FLAT = 1e-13  # of the mean square about the origin: a smaller variance is rounding


class Survey(NamedTuple):
    """Of each column, over the complete rows."""

    low: np.ndarray
    high: np.ndarray
    means: np.ndarray
    nonzero: np.ndarray
    complete: np.ndarray  # of each row
    gaps: np.ndarray  # whether the column has any
    infinite: np.ndarray


def survey(rows: RowBlocks, mapping: RowMap = None) -> Survey:
    """One pass. `mapping` acts on each row alone."""
    n, p = rows.shape
    low, high, sums, nonzero, complete = np.full(p, np.inf), np.full(p, -np.inf), np.zeros(p), np.zeros(p), []
    gaps, infinite = np.zeros(p, bool), np.zeros(p, bool)
    for block in rows.blocks(keep_sparse=mapping is None):
        whole = np.ones(block.shape[0], bool)
        if not np.isfinite(block.data if sparse.issparse(block) else block).all():
            entries = sparse.coo_array(block)
            gaps[entries.col[np.isnan(entries.data)]] = infinite[entries.col[np.isinf(entries.data)]] = True
            whole[entries.row[~np.isfinite(entries.data)]] = False
            block = block[np.flatnonzero(whole)]
        complete.append(whole)
        if whole.any():
            block = block if mapping is None else mapping(block)
            ends = [
                end.toarray().ravel() if sparse.issparse(end) else end for end in (block.min(axis=0), block.max(axis=0))
            ]
            low, high = np.minimum(low, ends[0]), np.maximum(high, ends[1])
            sums += (block / n).sum(axis=0)
            nonzero += (block != 0).sum(axis=0)
    count = max(sum(map(np.count_nonzero, complete)), 1)
    return Survey(low, high, sums * (n / count), nonzero / count, np.concatenate(complete), gaps, infinite)


@dataclass(frozen=True, eq=False)
class Frame:
    """Products are taken of (x - origin) / unit, so that nothing cancels and nothing overflows.

    A column that is mostly zeros keeps the origin 0: its mean is small beside its spread, and it stays sparse.
    """

    origin: np.ndarray
    unit: np.ndarray
    is_sparse: bool

    @classmethod
    def from_survey(cls, found: Survey, may_be_sparse: bool) -> "Frame":
        moved = found.nonzero > 0.5
        origin = np.where(found.high > found.low, found.means * moved, found.low)
        reach = np.maximum(np.abs(found.high / 2 - origin / 2), np.abs(found.low / 2 - origin / 2))
        unit = np.ldexp(1.0, np.clip(np.frexp(reach)[1], -1022, 1023))
        return cls(origin, unit, may_be_sparse and np.where(moved, 1, found.nonzero).mean() < SPARSE_ENOUGH)

    def __call__(self, block: Any) -> Any:
        if not sparse.issparse(block):
            return block / self.unit - self.origin / self.unit
        block.data /= self.unit[block.indices]
        return block - sparse.csr_array(np.ones((block.shape[0], 1))) @ sparse.csr_array(self.origin[None] / self.unit)


class Moments(NamedTuple):
    """In the frame's coordinates. A column that does not vary has a row of zeros."""

    means: np.ndarray
    covariance: np.ndarray


def moments(rows: RowBlocks, frame: Frame, mapping: RowMap, team: _ext.Team) -> Moments:
    n, p = rows.shape
    require_memory(28.0 * p * p, f"the covariance matrix of {p:,} variables")
    products, means = np.zeros((p, p)), np.zeros(p)
    for block in rows.blocks(keep_sparse=frame.is_sparse):
        block = frame(block if mapping is None else mapping(block))
        means += block.sum(axis=0) / n
        if sparse.issparse(block):
            products += (block.T.tocsr() @ block).toarray()
        else:
            products += _ext.gram_matrix(np.ascontiguousarray(block.T), team)
    products /= n
    flat = products.diagonal() - means**2 <= FLAT * products.diagonal()
    products -= np.outer(means, means)
    products[flat] = products[:, flat] = 0
    _ext.average_triangles(products)
    return Moments(means, products)


def square_root(matrix: np.ndarray) -> np.ndarray:
    """Rows Z with Z'Z equal to this semidefinite matrix."""
    factor, pivots, rank, _ = interruptible(dpstrf, matrix)
    return np.triu(factor)[: max(rank, 1), np.argsort(pivots)] * (rank > 0)
