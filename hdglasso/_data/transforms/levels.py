"""The distinct values of each column, as the intervals into which they cut a standard normal variable."""

from copy import copy
from functools import cached_property

import numpy as np

from hdglasso import _ext

LEAST_COUNT = 1e-9  # of a level; rounding in the running sum can swallow a row that is far lighter than the rest


def normal_density(x: np.ndarray) -> np.ndarray:
    return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)


class Levels:
    """The levels of all the columns, laid end to end in flat arrays. Within a column they rise.

    Attributes
    ----------
    values, shares, column : ndarray
        For each level: its value, its share of the column's observed rows, and the position of its column.
    sizes, starts : ndarray
        For each column: its number of levels, and where they begin. `starts` has one more entry, for the end.
    """

    def __init__(self, data: np.ndarray, weights: np.ndarray | None = None) -> None:
        self._columns = np.ascontiguousarray(data.T)
        ordered = np.sort(self._columns)
        is_last = ~np.isnan(ordered)
        observed = is_last.sum(axis=1)
        is_last[:, :-1] &= ordered[:, :-1] != ordered[:, 1:]  # each level ends where the sorted column changes
        self.column, last_row = np.divmod(np.flatnonzero(is_last), len(data))
        self.values = ordered[self.column, last_row]
        self.sizes = np.bincount(self.column, minlength=len(ordered))
        self.starts = np.append(0, self.sizes.cumsum()).astype(np.int64)
        self._is_first = np.diff(self.column, prepend=-1) > 0
        up_to = last_row + 1
        if weights is not None:
            cumulative = np.cumsum(weights[np.argsort(self._columns)], axis=1)
            up_to = cumulative[self.column, last_row]
            observed = cumulative[np.arange(len(ordered)), observed - 1]
        self.set_counts(up_to, observed)

    def set_counts(self, up_to: np.ndarray, observed: np.ndarray) -> None:
        """From the rows at each level or below, and those of each column."""
        for cached in ("upper", "scores"):
            vars(self).pop(cached, None)
        self._up_to = up_to
        self._observed = observed[self.column]
        self.shares = np.maximum(self._up_to - self._of_earlier(self._up_to, 0), LEAST_COUNT) / self._observed

    def recounted(self, counts: np.ndarray) -> "Levels":
        """The same levels, with these whole and positive numbers of rows. Its `codes` are still the old rows'."""
        levels = copy(self)
        observed = self.sum_by_column(counts)
        levels.set_counts(counts.cumsum() - (observed.cumsum() - observed)[self.column], observed)
        return levels

    def _of_earlier(self, values: np.ndarray, at_first: float) -> np.ndarray:
        """For each level, what `values` holds for the level below it; `at_first` for the lowest of a column."""
        return np.where(self._is_first, at_first, np.concatenate([values[-1:], values[:-1]]))

    def of_column(self, j: int) -> slice:
        """Where the levels of column j lie in the flat arrays."""
        return slice(self.starts[j], self.starts[j + 1])

    def sum_by_column(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.column, values, len(self.sizes))

    @cached_property
    def codes(self) -> np.ndarray:
        """p x n: each entry's level within its column. A gap comes after the last."""
        return _ext.level_codes(self._columns, self.starts, self.values)

    @property
    def ranks(self) -> np.ndarray:
        """The mean rank of each level's rows, from 1."""
        return (self._of_earlier(self._up_to, 0) + 1 + self._up_to) / 2

    @cached_property
    def upper(self) -> np.ndarray:
        """The upper end of each level's interval. It is infinite for the highest level of a column."""
        from scipy.special import ndtri

        return ndtri(self._up_to / self._observed)

    @property
    def lower(self) -> np.ndarray:
        return self._of_earlier(self.upper, -np.inf)

    @cached_property
    def scores(self) -> np.ndarray:
        """The mean of the normal variable on each interval."""
        density = normal_density(self.upper)
        return (self._of_earlier(density, 0) - density) / self.shares

    def spreads_of(self, scores: np.ndarray) -> np.ndarray:
        """Each column's standard deviation, given a centred score for each level. A constant column gets 1."""
        variances = self.sum_by_column(self.shares * scores**2)
        return np.sqrt(np.where(variances > 0, variances, 1))

    def scores_of(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """A copy of `rows` with scores in these columns. A level that is new gets a score between its neighbours'."""
        scores = rows.copy()
        for j in columns[self.sizes[columns] > 0]:
            own = self.of_column(j)
            scores[:, j] = np.interp(rows[:, j], self.values[own], self.scores[own])
        return np.where(np.isnan(rows), np.nan, scores)

    def of_entries(self, values: np.ndarray) -> np.ndarray:
        """n x p: what `values` holds for each entry's level."""
        with_gaps = np.insert(values, self.starts[1:], np.nan)  # a NaN after each column's levels, for its gaps
        starts_with_gaps = self.starts[:-1] + np.arange(len(self.sizes))
        return with_gaps.take(self.codes + starts_with_gaps[:, None]).T
