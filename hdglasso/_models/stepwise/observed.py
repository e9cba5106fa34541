"""The rows behind S, on which the tests measure how far the data are from an independent Gaussian sample."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdglasso import _ext
from hdglasso._data.centering import centered_rows
from hdglasso._data.dependence import FEWEST_SAMPLES, tamed
from hdglasso._data.input import Input
from hdglasso._data.missing import pairwise_covariance
from hdglasso._data.rows import Rows, WithheldRows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen

MOST_MEASURED_VALUES = 2**23  # of data that come in blocks; the first rows stand for the rest
GROSS_SHARE = 0.2  # of all the variance; a sample with so much decides the correlations by itself


@dataclass(frozen=True, eq=False)
class Observed:
    values: np.ndarray  # p x n; each variable's are centred and of unit length, with 0 for a gap
    attenuation: np.ndarray | None = None  # by which their correlations fall short of S, unless S is Pearson's
    seen: np.ndarray | None = None  # p x n, if there are gaps
    is_whole: bool = True  # whether these are all the rows

    @cached_property
    def shares_seen(self) -> np.ndarray:
        return np.ones(len(self.values)) if self.seen is None else self.seen.mean(axis=1)

    @cached_property
    def shares_together(self) -> np.ndarray | None:
        """Of the rows in which both of a pair are seen; None without gaps."""
        if self.seen is None:
            return None
        seen = self.seen.astype(np.float32)
        return (seen @ seen.T).astype(float) / seen.shape[1]

    @cached_property
    def clumping(self) -> float:
        """How much more often two variables are seen together than if gaps fell at random, as after drop-out."""
        if self.shares_together is None or len(self.values) < 2:
            return 1.0
        is_pair = ~np.eye(len(self.values), dtype=bool)
        at_random = np.outer(self.shares_seen, self.shares_seen)
        return float(self.shares_together[is_pair].sum() / at_random[is_pair].sum()) or 1.0

    @property
    def is_coarse(self) -> bool:
        """Whether the products of the values fall short of S."""
        return self.attenuation is not None or self.seen is not None

    def on_the_scale_of_s(self) -> np.ndarray:
        """Values whose products estimate the correlations in S. What they lost is noise in each one's variance."""
        if not self.is_coarse:
            return self.values
        factors = np.sqrt(self.shares_seen)
        if self.attenuation is not None:
            factors = factors * self.attenuation
        return self.values / np.where(factors > 0, factors, 1)[:, None]

    def tamed(self) -> "Observed | None":
        """With the longest samples cut to one length; None without a heavy tail, or if S is not made of them alone."""
        if self.attenuation is not None or not self.is_whole:
            return None
        values = tamed(self.values, self.clumping)
        return None if values is None else replace(self, values=values)

    def gross_outlier(self) -> int | None:
        """The position of a sample that holds a large share of all the variance, if there is one."""
        squared_lengths = np.einsum("it,it->t", self.values, self.values)
        longest = int(squared_lengths.argmax())
        is_gross = squared_lengths[longest] > GROSS_SHARE * squared_lengths.sum()
        return longest if is_gross and len(squared_lengths) >= FEWEST_SAMPLES else None

    def correlations(self, like: SampleCovariance, team: _ext.Team) -> Screen:
        """Pearson's, over the rows that each pair shares."""
        if self.seen is None:
            return SampleCovariance.of_rows(self.values, like.variances, like.variables, team).screen
        matrix, _ = pairwise_covariance(self.values * self.seen, self.seen, True, None, np.asarray(False))
        _ext.average_triangles(matrix)
        np.fill_diagonal(matrix, 1)
        return Screen(like.variances, matrix, None)


def first_rows(given: Input) -> np.ndarray | None:
    """All the rows, or the first of very many that come in blocks; None if they are not at hand."""
    if not isinstance(given, Rows) or isinstance(given, WithheldRows):
        return None
    blocks = []
    for block in given.row_blocks():
        blocks.append(block)
        if sum(each.size for each in blocks) >= MOST_MEASURED_VALUES:
            break
    return blocks[0] if len(blocks) == 1 else np.vstack(blocks)


def observe(given: Input, correlation: SampleCovariance) -> Observed | None:
    """The rows behind these correlations, or None if they are not at hand."""
    if correlation.rows is not None:
        return Observed(correlation.rows)
    rows = first_rows(given)
    if rows is None:
        return None
    transform = given.preparation.transform_of(rows)
    values = transform.values()
    return Observed(
        values=centered_rows(values, True),
        attenuation=None if transform.is_pearson else np.ones(given.p) * transform.attenuation,
        seen=None if correlation.overlap is None else ~np.isnan(values.T),
        is_whole=len(rows) == given.n_samples,
    )
