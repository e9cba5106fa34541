"""The rows behind S, on which the tests measure how far the data are from an independent Gaussian sample."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hdglasso import _ext
from hdglasso._data.dependence import FEWEST_SAMPLES, tamed
from hdglasso._data.design import SIMPLE, Design
from hdglasso._data.input import Input
from hdglasso._data.missing import freedom_within_subjects, pairwise_covariance
from hdglasso._data.rows import Rows, WithheldRows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._data.streamed import BlockRows
from hdglasso._data.unobserved import with_unobserved_pairs_filled

MOST_MEASURED_VALUES = 2**23  # of data that come in blocks; the first rows stand for the rest
GROSS_SHARE = 0.2  # of all the variance; a sample with so much decides the correlations by itself


@dataclass(frozen=True, eq=False)
class Observed:
    values: np.ndarray  # p x n; each variable's are adjusted, weighted and of unit length, with 0 for a gap
    size: float  # the number of plain rows that all the rows would be worth without gaps
    attenuation: np.ndarray | None = None  # by which their correlations fall short of S, unless S is Pearson's
    seen: np.ndarray | None = None  # p x n, if there are gaps
    is_whole: bool = True  # whether these are all the rows
    design: Design = SIMPLE  # of these samples

    @cached_property
    def shares_seen(self) -> np.ndarray:
        return np.ones(len(self.values)) if self.shares_together is None else self.shares_together.diagonal()

    @cached_property
    def shares_together(self) -> np.ndarray | None:
        """Of the rows in which both of a pair are seen; None without gaps."""
        if self.seen is None:
            return None
        if self.design.is_within:
            return freedom_within_subjects(self.seen, self.design) / (self.seen.shape[1] - self.design.n_subjects)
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
        if self.attenuation is not None or not self.is_whole or self.design.weights is not None:
            return None
        values = tamed(self.values, self.clumping * self.design.unevenness)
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
        matrix, overlap = pairwise_covariance(self.values * self.seen, self.seen, True, self.design)
        _ext.average_triangles(matrix)
        np.fill_diagonal(matrix, 1)
        return Screen(like.variances, with_unobserved_pairs_filled(matrix, overlap.is_unobserved), None)


def measured_rows(given: Input) -> Rows | None:
    """All the rows, or the first of very many that come in blocks; None if they are not at hand."""
    if not isinstance(given, Rows) or isinstance(given, WithheldRows):
        return None
    return given.leading(MOST_MEASURED_VALUES) if isinstance(given, BlockRows) else given


def observe(given: Input, correlation: SampleCovariance) -> Observed | None:
    """The rows behind these correlations, or None if they are not at hand."""
    if correlation.rows is not None:
        return Observed(correlation.rows, correlation.n_samples, design=given.design.of_units)
    rows = measured_rows(given)
    if rows is None:
        return None
    prepared = rows.prepared()
    has_gaps = correlation.overlap is not None
    return Observed(
        values=prepared.centered(),
        size=prepared.size if has_gaps else correlation.n_samples,
        attenuation=prepared.attenuation,
        seen=~np.isnan(prepared.values.T) if has_gaps else None,
        is_whole=rows is given,
        design=rows.design.of_units,
    )
