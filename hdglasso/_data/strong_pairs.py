"""The pass over X'X that lists the large entries of S, on this machine's threads or shared out through joblib."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, compress, expand
from hdglasso._base.parallel import run_tasks

PROBED_ERRORS = 64  # variables, for a guess at the error of bytes
MOST_SHARE_RECOMPUTED = 0.04  # of the pairs; if the bytes leave more in doubt, single precision is quicker
BLOCKS = 16  # of variables, in a shared pass; a task is a pair of them


@dataclass(frozen=True)
class StrongPairs:
    """Every pair with |S| > floor, in both triangles. The values are within `slack` of S."""

    entries: Compressed
    floor: float
    slack: float


def of_triangle(triangle: Compressed, floor: float, slack: float = 0.0) -> StrongPairs:
    matrix = expand(triangle)
    return StrongPairs(compress(matrix + matrix.T), floor, slack)


def error_of_bytes(rows: np.ndarray, unit: float) -> float:
    """About how far from S the products of these rows may be, once they are rounded to bytes."""
    some = rows[:: max(1, len(rows) // PROBED_ERRORS)]
    return 2 * unit * float(_ext.byte_errors(np.ascontiguousarray(some), unit).mean())


@dataclass(frozen=True)
class Pass:
    """Finds the pairs with |S| > floor, where S is ``rows @ rows.T``. `unit` is at least every variance."""

    rows: np.ndarray
    unit: float
    floor: float
    in_bytes: bool

    @property
    def slack(self) -> float:
        """A bound on the rounding of the values that it lists. Those from bytes are computed again exactly."""
        return 0.0 if self.in_bytes else (self.rows.shape[1] + 4) * float(np.finfo(np.float32).eps) / 2 * self.unit

    def run(self, team: _ext.Team) -> StrongPairs:
        """On the team's threads, or in its jobs if it has any. The result is the same."""
        triangle = self._in_jobs(team.n_jobs) if team.n_jobs else self._search(self.rows, 0, team)
        return of_triangle(triangle, self.floor, self.slack)

    def _search(self, rows: np.ndarray, split: int, team: _ext.Team) -> Compressed:
        if self.in_bytes:
            return _ext.pairs_in_bytes(rows, split, self.floor, self.unit, team)
        rough = np.empty(rows.shape, np.float32)  # which has little range to spare
        np.divide(rows, np.sqrt(self.unit), out=rough, casting="same_kind")
        values, indices, indptr = _ext.pairs_in_floats(rough, split, (self.floor - self.slack) / self.unit, team)
        values *= self.unit
        return values, indices, indptr

    def _search_blocks(self, blocks: tuple[slice, slice]) -> sparse.csc_array:
        """The pairs of a block of variables with an earlier one, or with itself. It has a column for each of them."""
        own, other = (self.rows[block] for block in blocks)
        if blocks[0] == blocks[1]:
            found = self._search(own, 0, _ext.Team())
        else:
            found = self._search(np.concatenate([other, own]), len(other), _ext.Team())
        return sparse.csc_array(found, shape=(len(other), len(own)))

    def _in_jobs(self, n_jobs: int) -> Compressed:
        p = len(self.rows)
        step = _ext.SCREENING_TILE * -(-p // (BLOCKS * _ext.SCREENING_TILE))  # whole tiles are summed as in one pass
        blocks = [slice(first, first + step) for first in range(0, p, step)]
        tasks = [(own, other) for number, own in enumerate(blocks) for other in blocks[: number + 1]]
        found = zip(tasks, run_tasks(self._search_blocks, tasks, n_jobs, "strong pairs", False), strict=True)
        bands = []
        for _, of_block in groupby(found, lambda each: each[0][0]):
            band = sparse.vstack([pairs for _, pairs in of_block], format="csc")
            band.resize(p, band.shape[1])
            bands.append(band)
        return compress(sparse.hstack(bands, format="csc"))
