"""S of many resamples of the same rows, from what is worked out of those once.

It gives what `prepared.py` would, to rounding, in the two commonest cases. For any other resample it gives None.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from hdglasso import _ext
from hdglasso._data.centering import centered_rows
from hdglasso._data.missing import light_overlap
from hdglasso._data.prepared import information_of
from hdglasso._data.rows import DenseRows, Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.transforms.levels import Levels


class Redrawing(ABC):
    """`whole` is the S of all the rows."""

    def __init__(self, whole: SampleCovariance) -> None:
        self._whole = whole

    @abstractmethod
    def samples(self, draws: Sequence[np.ndarray], team: _ext.Team) -> list[SampleCovariance | None]:
        """For each list of rows, its S. The `variables` are those of the whole, so they serve only for labels."""

    def _sample(self, matrix: np.ndarray, n_samples: int, information: float = 1.0) -> SampleCovariance:
        return SampleCovariance(
            variances=matrix.diagonal(),
            variables=self._whole.variables,
            matrix=matrix,
            n_samples=n_samples,
            information=information,
        )


class _Pearson(Redrawing):
    def __init__(self, given: DenseRows, whole: SampleCovariance) -> None:
        super().__init__(whole)
        self._standardize = given.preparation.gives_correlations
        self._rows = np.ascontiguousarray(centered_rows(given.data, self._standardize).T * np.sqrt(given.n_samples))

    def samples(self, draws: Sequence[np.ndarray], team: _ext.Team) -> list[SampleCovariance | None]:
        firsts = np.cumsum([0, *map(len, draws)], dtype=np.int64)
        matrices = _ext.drawn_covariances(self._rows, np.concatenate(draws, dtype=np.int64), firsts, self._standardize)
        matrices.flags.writeable = False
        varies = np.isfinite(matrices[:, 0, 0]).tolist()
        return [self._sample(matrix, len(rows)) if ok else None for ok, matrix, rows in zip(varies, matrices, draws)]


class _Polychoric(Redrawing):
    """A resample is a count for each row, so nothing is sorted again. It must have every level, and few gaps."""

    def __init__(self, given: DenseRows, whole: SampleCovariance) -> None:
        super().__init__(whole)
        self._levels = Levels(given.data)
        is_gap = np.isnan(given.data)
        self._incomplete = np.flatnonzero(is_gap.any(axis=1))
        self._is_seen = 1.0 - is_gap[self._incomplete]  # in the incomplete rows

    def _n_samples(self, counts: np.ndarray, n: int) -> int | None:
        if not len(self._incomplete):
            return n
        own = counts[self._incomplete]
        overlap = light_overlap((self._is_seen.T * own) @ self._is_seen + (n - own.sum()), n)
        return None if overlap is None else overlap.mean_count

    def _of_rows(self, rows: np.ndarray, team: _ext.Team) -> SampleCovariance | None:
        counts = np.bincount(rows, minlength=self._levels.codes.shape[1])
        codes, repeats, by_level = _ext.drawn_codes(self._levels.codes, self._levels.starts, counts.astype(np.intc))
        n_samples = self._n_samples(counts, len(rows))
        if n_samples is None or not by_level.all():
            return None
        levels = self._levels.recounted(by_level)
        matrix = self._whole.dense(team).copy()  # as the first guess
        margins = levels.starts, levels.upper, levels.shares, np.ones(len(matrix), np.uint8)
        _ext.latent_correlations(matrix, codes, *margins, repeats, team)
        if not matrix.all():  # a pair does not vary in the rows that it shares
            return None
        return self._sample(matrix, n_samples, information_of(levels.spreads_of(levels.scores)))

    def samples(self, draws: Sequence[np.ndarray], team: _ext.Team) -> list[SampleCovariance | None]:
        return [self._of_rows(rows, team) for rows in draws]


def redrawing_of(given: Rows, whole: SampleCovariance) -> Redrawing | None:
    if type(given) is not DenseRows or not given.design.is_plain:
        return None
    preparation = given.preparation
    if preparation.transform is None and not np.isnan(given.data).any():
        return _Pearson(given, whole)
    if preparation.transform == "polychoric" and preparation.settings["ordinal"].all():
        return _Polychoric(given, whole)
    return None
