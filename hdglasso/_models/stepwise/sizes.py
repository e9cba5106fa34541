"""The effective sample size of each pair.

A partial correlation of n independent Gaussian rows has a variance of about 1 / n. Serial correlation, a shared heavy
tail, skewed residuals, coarse answers and gaps each make that larger, and so each makes the effective n smaller. They
are measured on the residuals of the current graph.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._data.clusters import dependence_under
from hdglasso._data.dependence import Dependence
from hdglasso._data.screen import Screen
from hdglasso._data.tails import heaviness, skewed_score
from hdglasso._models.stepwise.observed import Observed

LATENT_EXPONENT = 0.75  # a latent correlation's error falls more slowly than Pearson's; set by simulation
LEAST_VARIANCE = 1e-10  # of a residual


def residual_variances(screen: Screen, filters: sparse.csr_array | None) -> np.ndarray:
    """Those that S implies. Row j of `filters` makes the residual of j, and None stands for the empty graph."""
    if filters is None:
        return np.ones(screen.p)
    entries = filters.tocoo()
    variances = np.bincount(entries.row, entries.data * screen.entries(entries.row, entries.col), screen.p)
    return np.maximum(variances, LEAST_VARIANCE)


@dataclass(frozen=True)
class Coarseness:
    """What gaps and coarse answers cost. S is then made pair by pair, so its errors do not cancel in a residual."""

    observed: Observed
    screen: Screen
    excess: np.ndarray  # of each residual's variance over the one that S implies, in the rows where it is seen

    @property
    def typical_share(self) -> float:
        """Of the rows, that a typical pair is worth."""
        shares = self.observed.shares_seen / self.excess
        return min(float(np.median(shares)) ** 2 * self.observed.clumping, 1)

    def shares_of_pairs(self, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        # Strong correlations have small errors, so those that do not cancel matter less there.
        weakness = 1 - np.minimum(self.screen.entries(heads, tails) ** 2, 1)
        if self.observed.attenuation is not None:
            weakness **= LATENT_EXPONENT
        shares = 1 / (1 + (self.excess[heads] * self.excess[tails] - 1) * weakness)
        together = self.observed.shares_together
        return shares if together is None else shares * together[heads, tails]


@dataclass(frozen=True)
class Sizes:
    n: float
    dependence: Dependence | None = None  # among the variables that vary
    places: np.ndarray | None = None  # of each variable among those
    coarseness: Coarseness | None = None
    skews: np.ndarray | None = None  # of each variable, as `heaviness` gives them

    @property
    def typical(self) -> float:
        n = self.n if self.dependence is None else self.n / self.dependence.typical
        return float(n if self.coarseness is None else n * self.coarseness.typical_share)

    def of_pairs(self, heads: np.ndarray, tails: np.ndarray, critical_z: float) -> np.ndarray:
        """A skewed statistic is not normal, so it gets the size that gives the right decision at `critical_z`."""
        sizes = np.full(len(heads), float(self.n))
        if self.coarseness is not None:
            sizes *= self.coarseness.shares_of_pairs(heads, tails)
        if self.dependence is not None and self.places is not None:
            sizes /= self.dependence.inflation(self.places[heads], self.places[tails])
        if self.skews is not None and self.skews.any():
            skews = self.skews[heads] * self.skews[tails]
            sizes *= (critical_z / skewed_score(critical_z, skews)) ** 2
        return sizes


def measure_sizes(observed: Observed, screen: Screen, filters: sparse.csr_array | None, n: float) -> Sizes:
    """For data that are worth n rows if those are independent and Gaussian, of which `observed` may be the first."""
    residuals = np.ascontiguousarray(observed.on_the_scale_of_s(), float)
    if filters is not None:
        residuals = _ext.filtered_rows(
            (filters.data, filters.indices.astype(np.intc), filters.indptr.astype(np.int64)), residuals
        )
    variances = _ext.lagged_sums(residuals, 0)
    coarseness = None
    if observed.is_coarse:
        excess = observed.shares_seen * variances / residual_variances(screen, filters)
        coarseness = Coarseness(observed, screen, np.maximum(excess, 1))
    varies = variances > 0
    if not varies.all():
        residuals = residuals[varies]
    skews = np.zeros(screen.p)
    evened = observed.design.evened(residuals)
    n_measured = evened.shape[1]
    # A correlation's skew falls with the root of n, and each of its two variables bears the root of that.
    skews[varies] = heaviness([evened.T], n_measured) * (n_measured / n) ** 0.25
    dependence = None
    if varies.sum() > 1:
        dependence = dependence_under(observed.design, residuals, observed.values, observed.clumping)
    places = np.maximum(np.cumsum(varies) - 1, 0)
    return Sizes(n, dependence, places, coarseness, skews)
