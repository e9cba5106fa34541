"""The sample covariance S: a stored matrix or, for very many variables, only the data that imply it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.compressed import Compressed, column_of_entries, compress, expand
from hdglasso._base.resources import require_memory
from hdglasso._base.system import total_memory
from hdglasso._data.centering import centered_rows
from hdglasso._data.columns import Columns
from hdglasso._data.missing import Overlap
from hdglasso._data.tables import Labels, name_columns
from hdglasso._data.units import Variables, require_workable, require_workable_squares

MOST_STORED_VARIABLES = 4096  # beyond this, wide data leave S implied until a fit needs it
BYTES_PER_STRONG_PAIR = 40  # at the peak, while the list is being made symmetric
PROBED_ROWS = 128
LOOKAHEAD = 0.85  # a new list of strong pairs goes down to this share of the level, so that it serves the next too
LISTED_DEGREE, MOST_LISTED_DEGREE = 200, 600  # of the one list for a whole path: as a rule, and to cover it all


@dataclass(frozen=True)
class StrongPairs:
    """Every pair with |S| > floor, in both triangles. The values are within `slack` of S."""

    entries: Compressed
    floor: float
    slack: float


class SampleCovariance:
    """S = matrix, or rows @ rows.T for p x n rows. Kept by a path, for scoring and refitting."""

    def __init__(
        self,
        variances: np.ndarray,
        *,
        matrix: np.ndarray | None = None,
        rows: np.ndarray | None = None,
        n_samples: int | None = None,
        variables: Variables | None = None,
        overlap: Overlap | None = None,
        information: float = 1.0,
    ) -> None:
        self.information = information  # the variance of Pearson's correlations over that of these
        self.variances, self.matrix, self.rows = variances, matrix, rows
        self.n_samples, self.p, self.overlap = n_samples, len(variances), overlap
        self.variables = variables or Variables(scales=np.ones(self.p))
        self._strong: StrongPairs | None = None
        self._probe: np.ndarray | None = None

    @classmethod
    def from_matrix(
        cls, matrix: np.ndarray, n_samples: int | None = None, labels: Labels | None = None
    ) -> "SampleCovariance":
        variables = Variables(labels, None, np.ones(len(matrix)), Columns())
        return cls(matrix.diagonal().copy(), matrix=matrix, n_samples=n_samples, variables=variables)

    @classmethod
    def of_raw_rows(
        cls, data: np.ndarray, labels: Labels | None, is_centered: bool, stand_ins: Any, team: _ext.Team
    ) -> "SampleCovariance":
        """Covariances with divisor n. `stand_ins` are the variances to use for columns that have none."""
        require_workable_squares(data, "X", labels)
        rows = np.array(data.T / np.sqrt(len(data)), order="C") if is_centered else centered_rows(data, False)
        variances, ones = np.einsum("ij,ij->i", rows, rows), np.ones(len(rows))
        variables = Variables(labels, 0 * ones if is_centered else data.mean(axis=0), ones, Columns())
        sample = cls(np.where(variances > 0, variances, stand_ins), rows=rows, variables=variables)
        sample.stored(team)
        return sample

    @property
    def labels(self) -> Labels | None:
        return self.variables.labels

    @property
    def rarity(self) -> np.ndarray | None:
        return None if self.overlap is None else self.overlap.rarity

    def store_if_small(self, team: _ext.Team) -> None:
        if self.p <= MOST_STORED_VARIABLES or (self.rows is not None and self.rows.shape[1] >= self.p):
            self.stored(team)

    def stored(self, team: _ext.Team) -> np.ndarray:
        """S as a matrix, which is kept from now on."""
        if self.matrix is None:
            self.matrix, self._strong = self.block(slice(None), team), None
        return self.matrix

    def can_store(self, copies: float) -> bool:
        """Whether so many p x p float64 matrices would leave the machine room to breathe."""
        return copies * 8 * self.p**2 < 0.5 * total_memory()

    def block(self, members: np.ndarray | slice, team: _ext.Team) -> np.ndarray:
        if self.matrix is not None:
            return self.matrix[members if isinstance(members, slice) else np.ix_(members, members)]
        assert self.rows is not None
        variances = self.variances[members]
        require_memory(8.0 * len(variances) ** 2, f"the covariance matrix of {len(variances):,} variables")
        matrix = _ext.gram_matrix(self.rows[members], team)
        np.fill_diagonal(matrix, variances)
        return matrix

    def some_rows(self, chosen: np.ndarray) -> np.ndarray:
        if self.matrix is not None:
            return self.matrix[chosen]
        assert self.rows is not None
        return self.rows[chosen] @ self.rows.T

    def source(self, weights: np.ndarray | None = None) -> _ext.Source:
        source = _ext.Source(self.variances, self.matrix, self.rows, weights)
        if self._strong is not None:
            source.set_strong_pairs(self._strong.entries, self._strong.floor, self._strong.slack)
        return source

    def entries(self, heads: np.ndarray, tails: np.ndarray, team: _ext.Team | None = None) -> np.ndarray:
        if self.matrix is not None:
            return self.matrix[heads, tails]
        return _ext.entries_at(self.source(), heads.astype(np.intc), tails.astype(np.intc), team or _ext.Team())

    def correlation(self, *, strict: bool = True) -> "SampleCovariance":
        """S rescaled to a unit diagonal. Unless `strict`, a variable with no variance is uncorrelated."""
        if (self.variances == 1).all():
            return self
        if strict and (flat := np.flatnonzero(self.variances == 0)).size:
            raise ValueError(f"{name_columns(flat, self.labels)} has zero variance, so it has no correlations")
        require_workable(self.variances, "the variance", self.labels, self.variances == 0)
        scale, matrix, rows = np.sqrt(np.where(self.variances > 0, self.variances, 1)), None, None
        if self.matrix is None:
            assert self.rows is not None
            rows = self.rows / scale[:, None]
        else:
            matrix = self.matrix / np.outer(scale, scale)
            np.fill_diagonal(matrix, 1)
        variables = replace(self.variables, scales=scale)
        return SampleCovariance(
            np.ones(self.p),
            matrix=matrix,
            rows=rows,
            n_samples=self.n_samples,
            variables=variables,
            overlap=self.overlap,
        )

    def _probed_sizes(self) -> np.ndarray:
        """Off-diagonal |S| in a fixed sample of rows."""
        if self._probe is None:
            count = min(self.p, PROBED_ROWS if self.matrix is None else PROBED_ROWS // 4)
            chosen = np.random.default_rng(0).choice(self.p, count, replace=False)
            sizes = self.some_rows(chosen)
            sizes[np.arange(count), chosen] = 0
            self._probe = np.abs(sizes).astype(np.float32 if self.variances.max() == 1 else float)
        return self._probe

    def degree_above(self, level: float) -> float:
        """An estimate of how many |S| in a row exceed the level."""
        sizes = self._probed_sizes()
        return np.count_nonzero(sizes > level) / len(sizes)

    def is_nearly_diagonal_at(self, lam: float) -> bool:
        """An estimate of whether S, soft-thresholded at lambda, is diagonally dominant."""
        return bool(np.maximum(self._probed_sizes() - lam, 0).sum(axis=1).mean() < self.variances.min() + lam)

    def level_for_degree(self, degree: float) -> float:
        sizes = self._probed_sizes()
        rank = max(0, sizes.size - 1 - int(degree * len(sizes)))
        return float(np.partition(sizes, rank, axis=None)[rank])

    def strong_pairs(self, level: float, team: _ext.Team, wanted: float | None = None) -> StrongPairs:
        """A list whose floor is at most `level`. If a new one must be made, it goes down to `wanted`."""
        if self._strong is not None and self._strong.floor <= level:
            return self._strong
        self._strong = None
        floor = min(level, level if wanted is None else wanted)
        count = self.degree_above(floor) * self.p
        if floor < level and BYTES_PER_STRONG_PAIR * count > total_memory() / 4:
            floor, count = level, self.degree_above(level) * self.p
        require_memory(BYTES_PER_STRONG_PAIR * count, f"a graph of about {count / 2:,.0f} pairs above {floor:.3g}")
        if self.matrix is not None:
            triangle, slack = expand(_ext.pairs_in_matrix(self.matrix, floor, team)), 0.0
        else:
            assert self.rows is not None
            unit = self.variances.max() or 1.0  # float32 has little range to spare
            slack = (self.rows.shape[1] + 4) * float(np.finfo(np.float32).eps) / 2 * unit
            rough = np.empty(self.rows.shape, np.float32)
            np.divide(self.rows, np.sqrt(unit), out=rough, casting="same_kind")
            triangle = expand(_ext.pairs_in_data(rough, (floor - slack) / unit, team))
            triangle.data *= unit
        self._strong = StrongPairs(compress(triangle + triangle.T), floor, slack)
        return self._strong

    def pairs_above(self, level: float, team: _ext.Team) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Heads, tails and exact values of the pairs with |S| > level, each once."""
        if self.matrix is not None:
            count = self.degree_above(level) * self.p / 2 if self.p > 2000 else 0
            require_memory(3 * BYTES_PER_STRONG_PAIR * count, f"a graph of about {count:,.0f} edges")
            values, heads, indptr = _ext.pairs_in_matrix(self.matrix, level, team)
            return heads, column_of_entries(indptr), values
        strong = self.strong_pairs(level, team, LOOKAHEAD * level)
        rough, indices, indptr = strong.entries
        near = np.flatnonzero(np.abs(rough) > level - strong.slack)
        heads, tails = indices[near], (np.searchsorted(indptr, near, side="right") - 1).astype(np.intc)
        heads, tails = heads[heads < tails], tails[heads < tails]
        values = self.entries(heads, tails, team)
        above = np.abs(values) > level
        return heads[above], tails[above], values[above]

    def screen_for(self, smallest_lambda: float, share: float, team: _ext.Team) -> StrongPairs:
        """Make the one pass over an implied S that usually serves a whole path."""
        if self._strong is not None:
            return self._strong
        floor = max(self.level_for_degree(LISTED_DEGREE), share * smallest_lambda)
        if self.degree_above(0.9 * smallest_lambda) < MOST_LISTED_DEGREE:
            floor = min(floor, 0.9 * smallest_lambda)
        return self.strong_pairs(floor, team)

    def largest_ratio(self, weights: np.ndarray | None, team: _ext.Team) -> float:
        """The largest |S| / weight over the penalised pairs."""
        if weights is None:
            return self.largest_off_diagonal(team)
        with np.errstate(over="ignore"):
            ratios = np.divide(np.abs(self.stored(team)), weights, out=np.zeros_like(weights), where=weights > 0)
        np.fill_diagonal(ratios, 0)
        return float(ratios.max())

    def largest_off_diagonal(self, team: _ext.Team) -> float:
        if self.matrix is not None:
            return _ext.largest_off_diagonal(self.matrix)
        strong = self.screen_for(0, 0, team)
        if not len(strong.entries[0]):
            return strong.floor
        level = np.abs(strong.entries[0]).max() - 2 * strong.slack
        return float(np.abs(self.pairs_above(max(level, 0), team)[2]).max(initial=0))
