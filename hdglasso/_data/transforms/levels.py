"""The distinct values of each column, as the intervals into which they cut a standard normal variable."""

from functools import cached_property

import numpy as np

from hdglasso import _ext


def normal_density(x: np.ndarray) -> np.ndarray:
    return np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi)


class Levels:
    """Each array runs through the levels of all the columns. Those of column j begin at ``starts[j]``."""

    def __init__(self, data: np.ndarray) -> None:
        self._columns = np.ascontiguousarray(data.T)
        ordered = np.sort(self._columns)
        is_last = ~np.isnan(ordered)
        self._observed = is_last.sum(axis=1)
        is_last[:, :-1] &= ordered[:, :-1] != ordered[:, 1:]
        self.column, self._through = np.divmod(np.flatnonzero(is_last), len(data))
        self.values, self.sizes = ordered[self.column, self._through], np.bincount(self.column, minlength=len(ordered))
        self.starts = np.append(0, self.sizes.cumsum()).astype(np.int64)
        self._is_first = np.diff(self.column, prepend=-1) > 0
        self.shares = (self._through - self._of_earlier(self._through, -1)) / self._observed[self.column]

    def _of_earlier(self, values: np.ndarray, at_first: float) -> np.ndarray:
        return np.where(self._is_first, at_first, np.roll(values, 1))

    def sum_by_column(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.column, values, len(self.sizes))

    @cached_property
    def codes(self) -> np.ndarray:
        """p x n: each entry's level within its column. A gap comes after the last."""
        return _ext.level_codes(self._columns, self.starts, self.values)

    @cached_property
    def upper(self) -> np.ndarray:
        from scipy.special import ndtri

        return ndtri((self._through + 1) / self._observed[self.column])

    @cached_property
    def scores(self) -> np.ndarray:
        """The mean of the normal variable on each interval."""
        density = normal_density(self.upper)
        return (self._of_earlier(density, 0) - density) / self.shares

    def spreads_of(self, scores: np.ndarray) -> np.ndarray:
        """Of centred scores, by column; 1 for one that is constant."""
        variances = self.sum_by_column(self.shares * scores**2)
        return np.sqrt(np.where(variances > 0, variances, 1))

    def scores_of(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Other rows, with these columns scored. A level that is new gets a score between its neighbours'."""
        scores = rows.copy()
        for j in columns[self.sizes[columns] > 0]:
            own = slice(*self.starts[j : j + 2])
            scores[:, j] = np.interp(rows[:, j], self.values[own], self.scores[own])
        return np.where(np.isnan(rows), np.nan, scores)

    def of_entries(self, values: np.ndarray) -> np.ndarray:
        """n x p: what `values` holds for each entry's level."""
        with_gaps = np.insert(values, self.starts[1:], np.nan)
        return with_gaps.take(self.codes + (self.starts[:-1] + np.arange(len(self.sizes)))[:, None]).T
