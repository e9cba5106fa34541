"""What the tests rest on: a matrix of correlations, and the effective sample size of each pair.

A partial correlation of n independent Gaussian rows has a variance of about 1 / n. Serial correlation, a shared heavy
tail, skewed residuals, coarse answers and gaps each make that larger, and so each makes the effective n smaller. They
are measured on the residuals of the current graph.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.linalg import eigenvalues_exceed, with_eigenvalues_above
from hdglasso._base.resources import interruptible, require_memory
from hdglasso._data.centering import centered_rows
from hdglasso._data.dependence import Dependence, measure_dependence, tamed
from hdglasso._data.input import Input
from hdglasso._data.rows import Rows, WithheldRows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._data.tails import heaviness, skewed_score
from hdglasso._models.stepwise.compositions import Composition, rising_shares

SINGULAR = 1e-10  # a smaller eigenvalue of the correlations is zero
ROUNDING = 1e-6  # and so is a smaller negative one, as float32 storage leaves it
LEAST_EIGENVALUE_IF_WIDE = 0.01  # with few rows, most eigenvalues are rightly next to zero
MOST_MEASURED_VALUES = 2**23  # of data that come in blocks; the first rows stand for the rest


@dataclass(frozen=True)
class Observed:
    """The rows behind S, each variable's centred and of unit length, with 0 for a gap."""

    values: np.ndarray  # p x n
    attenuation: np.ndarray | None  # by which their correlations fall short of S, if they do
    seen: np.ndarray | None = None  # p x n, if there are gaps
    is_whole: bool = True  # whether these are all the rows
    is_pearson: bool = True  # whether S holds their own correlations, over the rows that each pair shares


def _first_rows(given: Rows) -> np.ndarray:
    blocks = []
    for block in given.row_blocks():
        blocks.append(block)
        if sum(each.size for each in blocks) >= MOST_MEASURED_VALUES:
            break
    return blocks[0] if len(blocks) == 1 else np.vstack(blocks)


def _observed(given: Input, correlation: SampleCovariance) -> Observed | None:
    if correlation.rows is not None:
        return Observed(correlation.rows, None)
    if not isinstance(given, Rows) or isinstance(given, WithheldRows):
        return None
    rows = _first_rows(given)
    transform = given.preparation.transform_of(rows)
    values = transform.values()
    attenuation = np.ones(given.p) * transform.attenuation
    seen = None
    if correlation.overlap is not None:
        seen = ~np.isnan(values.T)
        attenuation *= np.sqrt(seen.mean(axis=1))
    is_plain = transform.is_pearson and seen is None
    is_whole = len(rows) == given.n_samples
    return Observed(
        centered_rows(values, True), None if is_plain else attenuation, seen, is_whole, transform.is_pearson
    )


def _correlations_over_shared_rows(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    values = values * seen
    lengths = np.sqrt(values**2 @ seen.T)  # of each variable, over the rows that it shares with each other
    scales = lengths * lengths.T
    correlations = np.divide(values @ values.T, scales, out=np.zeros_like(scales), where=scales > 0)
    np.fill_diagonal(correlations, 1)
    return correlations


def _with_null_space_filled(correlations: np.ndarray, variance: float) -> np.ndarray:
    """Give the sums that do not vary this variance. The other small eigenvalues are real, and so they stay."""
    values, vectors = interruptible(np.linalg.eigh, correlations)
    null = vectors[:, values <= ROUNDING]
    covariance = correlations + variance * (null @ null.T)
    spreads = np.sqrt(covariance.diagonal())
    return covariance / np.outer(spreads, spreads)


def _testable(screen: Screen, n: float, team: _ext.Team) -> Screen:
    """The correlations, moved if need be so that no variable seems to be determined by a few others."""
    is_wide = n <= screen.p
    if is_wide and screen.rows is not None:
        return screen
    require_memory(40.0 * screen.p**2, "testing whether S is definite")
    matrix = screen.stored(team)
    least = -ROUNDING if is_wide else SINGULAR
    if eigenvalues_exceed(matrix, least):
        return screen
    if not is_wide and eigenvalues_exceed(matrix, -ROUNDING):
        matrix = _with_null_space_filled(matrix, n**-0.5)
    else:
        matrix = with_eigenvalues_above(matrix, LEAST_EIGENVALUE_IF_WIDE if is_wide else n**-0.5)
    np.fill_diagonal(matrix, 1)
    return Screen(screen.variances, matrix, None)


class Evidence:
    def __init__(self, given: Input, sample: SampleCovariance, team: _ext.Team) -> None:
        correlation = sample.correlation(strict=False)
        self.p = sample.p
        self._observed = observed = _observed(given, correlation)
        self._n = sample.n_samples if observed is None else given.n_samples
        if observed is None:
            self._n *= sample.information
        screen = correlation.screen
        if observed is not None and observed.is_pearson and observed.is_whole:
            values = tamed(observed.values)
            if values is not None and observed.seen is not None:
                self._observed = replace(observed, values=values)
                screen = Screen(screen.variances, _correlations_over_shared_rows(values, observed.seen), None)
            elif values is not None:
                self._observed = Observed(values, None)
                screen = SampleCovariance.of_rows(values, correlation.variances, correlation.variables, team).screen
        kind = given.preparation.kind
        self._composition = None
        # With fewer rows than variables, the sum's small part in each correlation is lost in the noise.
        if kind.needs_whole_rows and kind.is_pearson and sample.n_samples > self.p:
            self._composition = Composition.behind(screen.stored(team))
        self.screen = screen
        if self._composition is None:
            self.screen = _testable(screen, sample.n_samples, team)

    def shares_of_n(self) -> list[float]:
        """The shares of the sample size with which the first rounds test, before those that use all of it."""
        return [] if self._composition is None else rising_shares(self._n, self.p)

    def learn_from(self, filters: sparse.csr_array | None) -> bool:
        """Bring the correlations up to date with the graph that these filters stand for. True if they depend on it."""
        if self._composition is None:
            return False
        precision = sparse.diags_array(1 / self._latent_variances(filters))
        if filters is not None:
            precision = precision @ filters
        self.screen = Screen(self.screen.variances, self._composition.completed(precision), None)
        return True

    @property
    def has_rows(self) -> bool:
        return self._observed is not None

    @cached_property
    def _counts(self) -> np.ndarray | None:
        """Of the rows that each pair shares, if there are gaps."""
        if self._observed is None or self._observed.seen is None:
            return None
        seen = self._observed.seen.astype(np.float32)
        return seen @ seen.T

    def sizes(self, filters: sparse.csr_array | None) -> "Sizes":
        """The effective sample sizes, for the residuals that these filters make; None stands for the empty graph."""
        observed = self._observed
        if observed is None:
            return Sizes(self._n)
        residuals = observed.values
        if observed.attenuation is not None:
            residuals = residuals / np.where(observed.attenuation > 0, observed.attenuation, 1)[:, None]
        if filters is not None:
            residuals = filters @ residuals
        variances = np.einsum("ij,ij->i", residuals, residuals)
        coarseness = None
        if observed.attenuation is not None:  # the residuals' variance, over what it would be without the noise
            coarseness = np.maximum(variances / self._latent_variances(filters), 1)
        varies = variances > 0
        skews = np.zeros(self.p)
        if not varies.all():
            residuals = residuals[varies]
        skews[varies] = heaviness([residuals.T], residuals.shape[1]) * (residuals.shape[1] / self._n) ** 0.25
        dependence = measure_dependence(residuals) if varies.sum() > 1 else None
        return Sizes(self._n, dependence, np.maximum(np.cumsum(varies) - 1, 0), coarseness, skews, self._counts)

    def _latent_variances(self, filters: sparse.csr_array | None) -> np.ndarray:
        if filters is None:
            return np.ones(self.p)
        entries = filters.tocoo()
        variances = np.bincount(entries.row, entries.data * self.screen.entries(entries.row, entries.col), self.p)
        return np.maximum(variances, SINGULAR)


@dataclass(frozen=True)
class Sizes:
    """Each pair's effective sample size."""

    n: float
    dependence: Dependence | None = None  # among the variables that vary
    places: np.ndarray | None = None  # of each variable among those
    coarseness: np.ndarray | None = None  # of each variable
    skews: np.ndarray | None = None  # of each variable, as `heaviness` gives them
    counts: np.ndarray | None = None  # of the rows that each pair shares

    @property
    def typical(self) -> float:
        n = self.n if self.dependence is None else self.n / self.dependence.typical
        return float(n if self.coarseness is None else n / np.median(self.coarseness) ** 2)

    def of_pairs(self, heads: np.ndarray, tails: np.ndarray, critical_z: float) -> np.ndarray:
        """A skewed statistic is not normal, so it gets the size that gives the right decision at `critical_z`."""
        sizes = np.full(len(heads), float(self.n))
        if self.coarseness is not None:
            sizes /= self.coarseness[heads] * self.coarseness[tails]
        if self.counts is not None:
            sizes = np.minimum(sizes, self.counts[heads, tails])
        if self.dependence is not None and self.places is not None:
            sizes /= self.dependence.inflation(self.places[heads], self.places[tails])
        if self.skews is not None and self.skews.any():
            skews = self.skews[heads] * self.skews[tails]
            sizes *= (critical_z / skewed_score(critical_z, skews)) ** 2
        return sizes
