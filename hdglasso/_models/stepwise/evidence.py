"""What the tests rest on: a matrix of correlations, and the rows that say how far it can be trusted."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.linalg import eigenvalues_exceed, with_eigenvalues_above, with_unit_diagonal
from hdglasso._base.resources import interruptible, require_memory
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._models.stepwise.compositions import FEWEST_PARTS, Composition, rising_shares
from hdglasso._models.stepwise.observed import measured_rows, observe
from hdglasso._models.stepwise.sizes import Sizes, measure_sizes, residual_variances

SINGULAR = 1e-10  # a smaller eigenvalue of the correlations is zero
ROUNDING = 1e-6  # and so is a smaller negative one, as float32 storage leaves it
NOISE_OVER_DEFICIT = 2
LEAST_EIGENVALUE_IF_WIDE = 0.01  # with few rows, most eigenvalues are rightly next to zero


class Outlier(NamedTuple):
    """A row that decides S by itself."""

    name: str
    without: Screen  # the correlations once it is cut down


def _with_definite_correlations(matrix: np.ndarray, least: float) -> np.ndarray:
    """If it is only singular, the sums that do not vary get this variance, and the other small eigenvalues stay."""
    values, vectors = interruptible(np.linalg.eigh, matrix)
    if values[0] < -ROUNDING:  # noise has moved the eigenvalues by about as much as this one is below zero
        return with_eigenvalues_above(matrix, min(-NOISE_OVER_DEFICIT * values[0], least))
    null = vectors[:, values <= ROUNDING]
    return with_unit_diagonal(matrix + least * (null @ null.T))


def _testable(screen: Screen, n: float, team: _ext.Team) -> Screen:
    """The correlations, moved if need be so that no variable seems to be determined by a few others."""
    is_wide = n <= screen.p
    if is_wide and screen.rows is not None:
        return screen
    require_memory(40.0 * screen.p**2, "testing whether S is definite")
    matrix = screen.stored(team)
    if eigenvalues_exceed(matrix, -ROUNDING if is_wide else SINGULAR):
        return screen
    if is_wide:
        matrix = with_eigenvalues_above(matrix, LEAST_EIGENVALUE_IF_WIDE)
    else:
        matrix = _with_definite_correlations(matrix, n**-0.5)
    np.fill_diagonal(matrix, 1)
    return Screen(screen.variances, matrix, None)


def _composition(given: Input, screen: Screen, team: _ext.Team) -> Composition | None:
    """That behind the correlations of log-ratios."""
    correlations = screen.stored(team)
    blocks = given.preparation.settings.get("blocks")
    rows = None if given.preparation.kind.is_pearson else measured_rows(given)
    if rows is None:
        return Composition.behind(correlations, blocks)
    prepared = rows.prepared()
    return Composition(correlations, prepared.transform.spreads_of_logs() * prepared.shares_of_spread, blocks)


class Evidence:
    def __init__(self, given: Input, sample: SampleCovariance, team: _ext.Team) -> None:
        correlation = sample.correlation(strict=False)
        self.p = sample.p
        self.outlier: Outlier | None = None
        self._team = team
        self._n_rows = sample.n_samples
        self._observed = observed = observe(given, correlation)
        if observed is None:
            self._n = sample.n_samples * sample.information / given.series.inflation
        else:
            self._n = observed.size / given.design.repetition
        screen = correlation.screen
        if observed is not None and (tamed := observed.tamed()) is not None:
            self._observed = tamed
            screen = tamed.correlations(correlation, team)
            if (position := observed.gross_outlier()) is not None:
                name = "a subject" if given.design.is_between else given.require_rows().name_row(position)
                self.outlier = Outlier(name, screen)
        self._composition = None
        # With fewer rows than variables, the sum's small part in each correlation is lost in the noise.
        may_be_composed = FEWEST_PARTS <= self.p < sample.n_samples
        if may_be_composed and given.preparation.kind.is_log_ratio:
            self._composition = _composition(given, screen, team)
        self.screen = screen
        if self._composition is None:
            self.screen = _testable(screen, self._n_rows, team)
        if may_be_composed and self.screen is not screen:  # S is not definite, perhaps since the caller took log-ratios
            self._composition = Composition.behind(screen.stored(team), None, is_exact=True)

    @property
    def has_rows(self) -> bool:
        return self._observed is not None

    def shares_of_n(self) -> list[float]:
        """The shares of the sample size with which the first rounds test, before those that use all of it."""
        return [] if self._composition is None else rising_shares(self._n, self.p)

    def learn_from(self, filters: sparse.csr_array | None) -> bool:
        """Bring the correlations up to date with the graph that these filters stand for. True if they depend on it."""
        if self._composition is None:
            return False
        precision = sparse.diags_array(1 / residual_variances(self.screen, filters))
        if filters is not None:
            precision = precision @ filters
        completed = Screen(self.screen.variances, self._composition.completed(precision), None)
        self.screen = _testable(completed, self._n_rows, self._team)
        return True

    @property
    def is_composition(self) -> bool:
        return self._composition is not None

    def sizes(self, filters: sparse.csr_array | None) -> Sizes:
        """The effective sample sizes, for the residuals that these filters make; None stands for the empty graph."""
        if self._observed is None:
            return Sizes(self._n)
        return measure_sizes(self._observed, self.screen, filters, self._n)
