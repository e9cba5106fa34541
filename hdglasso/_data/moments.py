"""Means and covariances of rows that come in blocks.

1. `survey` passes over the rows to find each column's range, mean and share of non-zeros.
2. `Frame.from_survey` chooses from those an origin and a unit for each column.
3. `moments` passes over the rows again, and adds up their products in that frame.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpstrf

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, compress
from hdglasso._base.resources import interruptible, require_memory
from hdglasso._data.blocks import RowBlocks
from hdglasso._data.centering import power_of_two_above
from hdglasso._data.design import Design

RowMap = Callable[[np.ndarray], np.ndarray] | None

SPARSE_ENOUGH = 0.05  # beyond this share of entries, a dense product of a block is quicker
FLAT = 1e-13  # of the mean square about the origin: a smaller variance is rounding
MOSTLY_NONZERO = 0.5  # a column with a larger share of non-zeros is centred, which gains accuracy but fills its zeros


class Survey(NamedTuple):
    """What one pass found. The first four fields describe each column over the complete rows."""

    low: np.ndarray
    high: np.ndarray
    means: np.ndarray
    nonzero: np.ndarray  # the share of entries that are not zero
    complete: np.ndarray  # for each row, whether all its entries are finite
    gaps: np.ndarray  # for each column, whether it has a missing value
    infinite: np.ndarray  # for each column, whether it has an infinite value


def _as_vector(reduced: Any) -> np.ndarray:
    return reduced.toarray().ravel() if sparse.issparse(reduced) else reduced


def survey(rows: RowBlocks, mapping: RowMap = None) -> Survey:
    """Describe the columns in one pass, after `mapping`, which must act on each row alone."""
    n, p = rows.shape
    low = np.full(p, np.inf)
    high = np.full(p, -np.inf)
    sums = np.zeros(p)  # of the entries over n, so that they cannot overflow
    nonzero = np.zeros(p)
    complete = []
    gaps = np.zeros(p, bool)
    infinite = np.zeros(p, bool)
    for block in rows.blocks(keep_sparse=mapping is None):
        whole = np.ones(block.shape[0], bool)
        if not np.isfinite(block.data if sparse.issparse(block) else block).all():
            entries = sparse.coo_array(block)
            gaps[entries.col[np.isnan(entries.data)]] = True
            infinite[entries.col[np.isinf(entries.data)]] = True
            whole[entries.row[~np.isfinite(entries.data)]] = False
            block = block[np.flatnonzero(whole)]
        complete.append(whole)
        if whole.any():
            if mapping is not None:
                block = mapping(block)
            low = np.minimum(low, _as_vector(block.min(axis=0)))
            high = np.maximum(high, _as_vector(block.max(axis=0)))
            sums += (block / n).sum(axis=0)
            nonzero += (block != 0).sum(axis=0)
    count = max(sum(map(np.count_nonzero, complete)), 1)
    return Survey(
        low=low,
        high=high,
        means=sums * (n / count),
        nonzero=nonzero / count,
        complete=np.concatenate(complete),
        gaps=gaps,
        infinite=infinite,
    )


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
        moved = found.nonzero > MOSTLY_NONZERO
        origin = np.where(found.high > found.low, found.means * moved, found.low)
        # Halving first keeps the differences finite. The unit is a power of two, so dividing by it is exact.
        reach = np.maximum(np.abs(found.high / 2 - origin / 2), np.abs(found.low / 2 - origin / 2))
        unit = power_of_two_above(reach)
        density = np.where(moved, 1, found.nonzero).mean()
        return cls(origin=origin, unit=unit, is_sparse=may_be_sparse and density < SPARSE_ENOUGH)

    def __call__(self, block: Any) -> Any:
        """The block in this frame's coordinates. A sparse block is overwritten on the way."""
        if not sparse.issparse(block):
            return block / self.unit - self.origin / self.unit
        block.data /= self.unit[block.indices]
        if not self.origin.any():
            return block
        ones = sparse.csr_array(np.ones((block.shape[0], 1)))
        return block - ones @ sparse.csr_array(self.origin[None] / self.unit)


class Moments(NamedTuple):
    """Weighted means and covariances (divisor n) in a frame's coordinates, within subjects if the design says so.

    They are of the variables, followed by the covariates. A variable that does not vary has a row of zeros.
    """

    means: np.ndarray
    covariance: np.ndarray
    is_only_between: np.ndarray  # for each variable, whether it varies, but not within subjects


def _scaled_rows(block: Any, factors: np.ndarray) -> Any:
    return sparse.diags_array(factors) @ block if sparse.issparse(block) else block * factors[:, None]


def _by_sorted_rows(block: sparse.csr_array) -> Compressed:
    block.sum_duplicates()
    return compress(block.T)


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def moments(
    rows: RowBlocks, frame: Frame, mapping: RowMap, design: Design, covariates: np.ndarray, team: _ext.Team
) -> Moments:
    """`covariates` are n x k and of about unit size. They stand in for those of the design."""
    n, p = rows.shape
    size = p + covariates.shape[1]
    n_subjects = design.n_subjects if design.is_within else 0
    require_memory(28.0 * size**2 + 24.0 * n_subjects * size, f"the covariance matrix of {p:,} variables")
    weights = design.relative_weights
    products = np.zeros((size, size))
    means = np.zeros(size)
    subject_sums = np.zeros((size, n_subjects))
    for places, block in rows.placed_blocks(keep_sparse=frame.is_sparse):
        if mapping is not None:
            block = mapping(block)
        block = frame(block)
        if size > p:
            parts = [block, covariates[places]]
            block = sparse.csr_array(sparse.hstack(parts)) if sparse.issparse(block) else np.hstack(parts)
        if n_subjects:
            members = design.membership[:, places].tocsr()
            present = np.flatnonzero(np.diff(members.indptr))
            subject_sums[:, present] += _dense(members[present] @ block).T
        if weights is None:
            means += block.sum(axis=0) / n
        else:
            means += _scaled_rows(block, weights[places]).sum(axis=0) / n
            block = _scaled_rows(block, np.sqrt(weights[places]))
        if sparse.issparse(block):
            _ext.add_sparse_gram(products, _by_sorted_rows(block), team)
        else:
            products += _ext.gram_matrix(np.ascontiguousarray(block.T), team)
    mean_squares = products.diagonal() / n
    rounding = FLAT * mean_squares
    varies = mean_squares - means**2 > rounding
    _ext.center_and_scale(products, n, np.zeros(size) if n_subjects else means, np.ones(size))
    if n_subjects:
        products -= _ext.gram_matrix(subject_sums / np.sqrt(n * design.subject_weights), team)
    flat = products.diagonal() <= rounding
    products[flat] = products[:, flat] = 0
    return Moments(means=means, covariance=products, is_only_between=(varies & flat)[:p])


def scale_both_sides(matrix: np.ndarray, factors: np.ndarray) -> None:
    """Multiply a symmetric matrix's rows and its columns by these factors, in place."""
    _ext.center_and_scale(matrix, 1, np.zeros(len(factors)), factors)


def square_root(matrix: np.ndarray) -> np.ndarray:
    """Rows Z with Z'Z equal to this semidefinite matrix."""
    factor, pivots, rank, _ = interruptible(dpstrf, matrix)
    n_rows = max(rank, 1)  # a zero matrix still gets one row, of zeros
    root = np.triu(factor)[:n_rows, np.argsort(pivots)]
    if rank == 0:
        root *= 0
    return root
