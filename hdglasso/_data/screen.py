"""What has been worked out of S so far: the whole matrix, or a list of its large entries.

With very many variables, S is only implied by the data, and a solver needs only its largest entries. Finding those
takes a pass over X'X, so they are kept for the next lambda. Nothing here changes S.
"""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.compressed import column_of_entries, compress
from hdglasso._base.resources import require_memory
from hdglasso._base.system import total_memory
from hdglasso._data.listed_weights import ListedWeights, Weights, common_penalty, penalties_at
from hdglasso._data.strong_pairs import MOST_SHARE_RECOMPUTED, Pass, StrongPairs, error_of_bytes, of_triangle

BYTES_PER_STRONG_PAIR = 40  # at the peak, while the list is being made symmetric
PROBED_ROWS = 128  # of an implied S; a stored one is probed for less, since a wrong guess costs less there
LOOKAHEAD = 0.85  # a new list of strong pairs goes down to this share of the level, so that it serves the next too
LISTED_DEGREE = 200  # pairs for each variable in the one list for a whole path, as a rule
MOST_LISTED_DEGREE = 600  # the list grows up to this, if it then covers the whole path
COVERING_SHARE = 0.9  # of the smallest lambda; a list that reaches so far covers a path
FEWEST_VARIABLES_CHECKED = 2000  # with fewer, any list of pairs fits in memory


def read_only(array: np.ndarray) -> np.ndarray:
    """A view through which the array cannot be changed."""
    view = array.view()
    view.flags.writeable = False
    return view


class Screen:
    """A solver's access to S, which is `matrix` if that is at hand, and else ``rows @ rows.T``."""

    def __init__(self, variances: np.ndarray, matrix: np.ndarray | None, rows: np.ndarray | None) -> None:
        self.p = len(variances)
        self.variances = variances
        self.matrix = matrix
        self.rows = rows
        self._strong: StrongPairs | None = None

    def stored(self, team: _ext.Team) -> np.ndarray:
        """S as a read-only matrix, which is kept from now on."""
        if self.matrix is None:
            self.matrix = read_only(self.block(slice(None), team))
            self._strong = None
        return self.matrix

    def can_store(self, copies: float) -> bool:
        """Whether so many p x p float64 matrices would take less than half of the machine's memory."""
        return copies * 8 * self.p**2 < 0.5 * total_memory()

    def block(self, members: np.ndarray | slice, team: _ext.Team) -> np.ndarray:
        """The rows and columns of S that belong to these variables."""
        if self.matrix is not None:
            return self.matrix[members if isinstance(members, slice) else np.ix_(members, members)]
        assert self.rows is not None
        variances = self.variances[members]
        require_memory(8.0 * len(variances) ** 2, f"the covariance matrix of {len(variances):,} variables")
        matrix = _ext.gram_matrix(self.rows[members], team)
        np.fill_diagonal(matrix, variances)
        return matrix

    def some_rows(self, chosen: np.ndarray) -> np.ndarray:
        """A copy of these rows of S."""
        if self.matrix is not None:
            return self.matrix[chosen]
        assert self.rows is not None
        return self.rows[chosen] @ self.rows.T

    def source(self, weights: Weights | None = None) -> _ext.Source:
        """S, its strong pairs and these penalty weights, in the form that the kernels take."""
        dense_weights = weights if isinstance(weights, np.ndarray) else None
        source = _ext.Source(self.variances, self.matrix, self.rows, dense_weights)
        if self._strong is not None:
            source.set_strong_pairs(self._strong.entries, self._strong.floor, self._strong.slack)
        if isinstance(weights, ListedWeights):
            source.set_listed_weights(weights.listed, weights.common)
            if weights.common == math.inf:  # then no other pair matters, however strong
                source.set_strong_pairs(compress(sparse.csc_array((self.p, self.p))), 0, 0)
        return source

    def entries(self, heads: np.ndarray, tails: np.ndarray, team: _ext.Team | None = None) -> np.ndarray:
        """``S[heads, tails]``."""
        if self.matrix is not None:
            return self.matrix[heads, tails]
        return _ext.entries_at(self.source(), heads.astype(np.intc), tails.astype(np.intc), team or _ext.Team())

    @cached_property
    def _probe(self) -> np.ndarray:
        """Off-diagonal |S| in a fixed sample of rows."""
        count = min(self.p, PROBED_ROWS if self.matrix is None else PROBED_ROWS // 4)
        chosen = np.random.default_rng(0).choice(self.p, count, replace=False)
        sizes = self.some_rows(chosen)
        sizes[np.arange(count), chosen] = 0
        holds_correlations = self.variances.max() == 1
        return np.abs(sizes).astype(np.float32 if holds_correlations else float)

    def degree_above(self, level: float) -> float:
        """An estimate of how many |S| in a row exceed the level."""
        return np.count_nonzero(self._probe > level) / len(self._probe)

    def is_nearly_diagonal_at(self, lam: float) -> bool:
        """An estimate of whether S, soft-thresholded at lambda, is diagonally dominant."""
        row_sums = np.maximum(self._probe - lam, 0).sum(axis=1)
        return bool(row_sums.mean() < self.variances.min() + lam)

    def level_for_degree(self, degree: float) -> float:
        """An estimate of the level that so many |S| in a row exceed."""
        rank = max(0, self._probe.size - 1 - int(degree * len(self._probe)))
        return float(np.partition(self._probe, rank, axis=None)[rank])

    def strong_pairs(self, level: float, team: _ext.Team, wanted: float | None = None) -> StrongPairs:
        """A list whose floor is at most `level`. If a new one must be made, it goes down to `wanted`."""
        if self._strong is not None and self._strong.floor <= level:
            return self._strong
        self._strong = None  # to free its memory first
        floor = level if wanted is None else min(level, wanted)
        if BYTES_PER_STRONG_PAIR * self.degree_above(floor) * self.p > total_memory() / 4:
            floor = level
        count = self.degree_above(floor) * self.p
        require_memory(BYTES_PER_STRONG_PAIR * count, f"a graph of about {count / 2:,.0f} pairs above {floor:.3g}")
        self._strong = self._find_strong_pairs(floor, team)
        return self._strong

    def _find_strong_pairs(self, floor: float, team: _ext.Team) -> StrongPairs:
        if self.matrix is not None:
            return of_triangle(_ext.pairs_in_matrix(self.matrix, floor, team), floor)
        assert self.rows is not None
        unit = self.variances.max() or 1.0
        in_doubt = self.degree_above(floor - error_of_bytes(self.rows, unit))
        return Pass(self.rows, unit, floor, in_bytes=in_doubt < MOST_SHARE_RECOMPUTED * self.p).run(team)

    def pairs_above(self, level: float, team: _ext.Team) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Heads, tails and exact values of the pairs with |S| > level, each once."""
        if self.matrix is not None:
            if self.p > FEWEST_VARIABLES_CHECKED:
                count = self.degree_above(level) * self.p / 2
                require_memory(3 * BYTES_PER_STRONG_PAIR * count, f"a graph of about {count:,.0f} edges")
            values, heads, indptr = _ext.pairs_in_matrix(self.matrix, level, team)
            return heads, column_of_entries(indptr), values
        strong = self.strong_pairs(level, team, LOOKAHEAD * level)
        rough_values, indices, indptr = strong.entries
        near = np.flatnonzero(np.abs(rough_values) > level - strong.slack)
        heads = indices[near]
        tails = (np.searchsorted(indptr, near, side="right") - 1).astype(np.intc)
        is_upper = heads < tails
        heads = heads[is_upper]
        tails = tails[is_upper]
        values = self.entries(heads, tails, team) if strong.slack else rough_values[near[is_upper]]
        above = np.abs(values) > level
        return heads[above], tails[above], values[above]

    def pairs_beyond(self, lam: float, weights: ListedWeights | None, team: _ext.Team) -> tuple[np.ndarray, np.ndarray]:
        """Heads and tails of the pairs whose |S| exceeds their penalty, each once. The weights are symmetric."""
        if weights is None:
            return self.pairs_above(lam, team)[:2]
        heads, tails = weights.pairs
        beyond = np.abs(self.entries(heads, tails, team)) > penalties_at(lam, weights[heads, tails])
        if weights.common == math.inf:
            return heads[beyond], tails[beyond]
        ones, others, _ = self.pairs_above(common_penalty(lam, weights), team)
        unlisted = ~weights.is_listed(ones, others)
        return np.concatenate([heads[beyond], ones[unlisted]]), np.concatenate([tails[beyond], others[unlisted]])

    def screen_for(self, smallest_lambda: float, share: float, team: _ext.Team) -> StrongPairs:
        """Make the one pass over an implied S that usually serves a whole path."""
        if self._strong is not None:
            return self._strong
        floor = max(self.level_for_degree(LISTED_DEGREE), share * smallest_lambda)
        covering_floor = COVERING_SHARE * smallest_lambda
        if self.degree_above(covering_floor) < MOST_LISTED_DEGREE:
            floor = min(floor, covering_floor)
        return self.strong_pairs(floor, team)

    def largest_ratio(self, weights: Weights | None, team: _ext.Team) -> float:
        """The largest |S| / weight over the penalised pairs."""
        if weights is None:
            return self.largest_off_diagonal(team)
        if isinstance(weights, ListedWeights):
            return self._largest_listed_ratio(weights, team)
        with np.errstate(over="ignore"):
            ratios = np.divide(np.abs(self.stored(team)), weights, out=np.zeros_like(weights), where=weights > 0)
        np.fill_diagonal(ratios, 0)
        return float(ratios.max())

    def _largest_listed_ratio(self, weights: ListedWeights, team: _ext.Team) -> float:
        rows, columns, listed = weights.entries()
        is_penalized = listed > 0
        sizes = np.abs(self.entries(rows[is_penalized], columns[is_penalized], team))
        with np.errstate(over="ignore"):
            largest = float((sizes / listed[is_penalized]).max(initial=0))
        if weights.common == math.inf:
            return largest
        return max(largest, self._largest_unlisted(weights, team) / weights.common)

    def _largest_unlisted(self, weights: ListedWeights, team: _ext.Team) -> float:
        """The largest |S| of the pairs that have the common weight."""
        if self.matrix is None:
            strong = self.screen_for(0, 0, team)
            rough_values, rows, indptr = strong.entries
            is_unlisted = ~weights.is_listed(rows, column_of_entries(indptr))
            return self._largest_among(strong, np.where(is_unlisted, rough_values, 0), team)
        _, rows, indptr = weights.listed
        largest = 0.0
        for j, row in enumerate(self.matrix):  # one at a time, so that no second matrix is needed
            sizes = np.abs(row)
            sizes[j] = 0
            sizes[rows[indptr[j] : indptr[j + 1]]] = 0
            largest = max(largest, sizes.max())
        return float(largest)

    def largest_off_diagonal(self, team: _ext.Team) -> float:
        """The largest |S| off the diagonal."""
        if self.matrix is not None:
            return _ext.largest_off_diagonal(self.matrix)
        strong = self.screen_for(0, 0, team)
        return self._largest_among(strong, strong.entries[0], team)

    def _largest_among(self, strong: StrongPairs, rough_values: np.ndarray, team: _ext.Team) -> float:
        """The largest exact |S| of the strong pairs whose rough values here are not zero; or else their floor."""
        sizes = np.abs(rough_values)
        if not sizes.any():
            return strong.floor
        _, rows, indptr = strong.entries
        near = np.flatnonzero((sizes >= sizes.max() - 2 * strong.slack) & (sizes > 0))
        columns = np.searchsorted(indptr, near, side="right") - 1
        return float(np.abs(self.entries(rows[near], columns, team)).max())
