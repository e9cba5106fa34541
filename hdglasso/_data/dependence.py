"""How far samples are from independent and Gaussian, measured by what that does to the variance of a correlation.

Between unrelated variables that variance is 1/n on independent Gaussian samples. Two things multiply it:

- A shared heavy tail, where whole samples are large at once. The factor is the mean of x_i^2 x_j^2.
- Serial correlation. The factor is Bartlett's, 1 + 2 sum_k rho_i(k) rho_j(k).

Each counts only when it is both significant and large enough to matter, so on other data the factor is exactly 1.
Every array here is p x n, with a centred row for each variable, the samples in their order, and 0 for a gap.
"""

import math
from dataclasses import dataclass

import numpy as np

from hdglasso import _ext

FEWEST_SAMPLES = 20  # Below this, nothing is measured.

LEAST_TAIL = 1.1  # A smaller factor changes no test by much.
LEAST_TAIL_TO_TAME = 1.25  # Questionnaires reach 1.1, and gain too little from taming to alter their rows.
TAIL_STANDARD_ERRORS = 5.0  # The estimate is skewed to the right, so this is far more than a Gaussian one would need.
UNCUT_SHARE = 0.75  # of the samples keep their length in `tamed`.

FAR_LAG_PER_ROOT = 1 / 3  # Times sqrt(n). Few pairs that far apart straddle two groups of a sorted table.
LEAST_DISTANCE_RATIO = 1.1  # A first-order autoregression reaches it at 0.09, where Bartlett's factor is 1.02.
SERIES_STANDARD_ERRORS = 4.0
SHORT_SHARE = 0.75  # of the distances are averaged. The longest are left out, since they may be jumps between groups.
ROUNDING = 1e-9  # of a squared length; distances that differ by less are tied
LEAST_SLOW_CORRELATION = 0.3  # at lag 1, of a variable that is tested by itself; two such have a factor of 1.2
SORTED_SHARE = 0.5  # by which the steps one way outnumber the others, in a variable that the table is sorted by
LAGS_PER_ROOT = 3.0  # Bartlett's sum has this many lags, times sqrt(n), ...
MOST_LAGS_SHARE = 0.25  # ... and at most this share of n.

ROUNDING_OF_NORM = 1e-13  # rows whose lengths are so near to 1 need no scaled copy
CHUNK_ENTRIES = 2**20  # in a temporary array


@dataclass(frozen=True, eq=False)
class Dependence:
    """The factors by which the variances of correlations exceed 1/n. By default there are none."""

    tail: float = 1.0
    """The factor of a shared heavy tail, at least 1."""
    autocorrelations: np.ndarray | None = None
    """A row for each variable, from lag 1 on. None unless the samples are a series."""
    uncentred_share: float = 1.0
    """Of the samples, less one for each subject's mean. Bartlett's factor holds that loss too; it counts once."""
    clustering: np.ndarray | None = None
    """For each variable, where subjects keep their means. The product of two adds to their pair's factor."""

    @property
    def is_series(self) -> bool:
        return self.autocorrelations is not None

    @property
    def usual_autocorrelations(self) -> np.ndarray:
        """The median over the variables, from lag 1 on. It is empty unless the samples are a series."""
        if self.autocorrelations is None:
            return np.empty(0)
        return np.median(self.autocorrelations, axis=0)

    @property
    def serial(self) -> float:
        """The factor of the order of the samples and of their subjects, for two typical variables."""
        bartlett = 1 + 2 * float(np.sum(self.usual_autocorrelations**2))
        clustering = 0.0 if self.clustering is None else float(np.median(self.clustering)) ** 2
        return max(bartlett * self.uncentred_share, 1) + clustering

    @property
    def typical(self) -> float:
        """About the median of `inflation` over all pairs."""
        return self.tail * self.serial

    def inflation(self, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        """The factor, at least 1, for each pair of variables. The two arrays of indices are broadcast together."""
        heads, tails = np.broadcast_arrays(heads, tails)
        factors: np.ndarray = np.ones(heads.size)
        if (rho := self.autocorrelations) is not None:
            step = max(CHUNK_ENTRIES // rho.shape[1], 1)
            for start in range(0, heads.size, step):
                chunk = slice(start, start + step)
                factors[chunk] += 2 * np.einsum("ik,ik->i", rho[heads.flat[chunk]], rho[tails.flat[chunk]])
        factors = np.maximum(factors * self.uncentred_share, 1).reshape(heads.shape)
        if self.clustering is not None:
            factors += self.clustering[heads] * self.clustering[tails]
        return self.tail * factors


def measure_dependence(residuals: np.ndarray, clumping: float = 1.0, *, in_order: bool = True) -> Dependence:
    """Measure the shared tail of variables, or of their residuals given a graph, and `in_order` their series too.

    Weights, and gaps that fall in the same samples, look like a tail of the size `clumping`, which does not count.
    """
    rows = unit_rows(residuals)
    return Dependence(_shared_tail(rows, clumping), _serial_autocorrelations(rows) if in_order else None)


def serial_autocorrelations(rows: np.ndarray) -> np.ndarray | None:
    """The `autocorrelations` of `measure_dependence`, without the work of measuring the tail."""
    return _serial_autocorrelations(unit_rows(rows))


def _serial_autocorrelations(rows: np.ndarray) -> np.ndarray | None:
    if _is_series(rows):
        return _autocorrelations(rows)
    slow = _slow_variables(rows)
    if len(slow) < 2:  # a correlation strays only if both of its variables are slow
        return None
    of_slow = _autocorrelations(rows[slow])
    autocorrelations = np.zeros((len(rows), of_slow.shape[1]))
    autocorrelations[slow] = of_slow
    return autocorrelations


def _slow_variables(rows: np.ndarray) -> list[int]:
    """Those that are each a series, in a table that as a whole is none."""
    if rows.shape[1] < FEWEST_SAMPLES:
        return []
    first_lag = _ext.lagged_sums(rows, 1)
    slow = []
    for j in np.flatnonzero(np.abs(first_lag) > LEAST_SLOW_CORRELATION).tolist():
        steps = np.sign(np.diff(rows[j]))
        is_sorted = abs(steps.sum()) > SORTED_SHARE * np.count_nonzero(steps)
        if not is_sorted and _is_series(rows[j : j + 1]):
            slow.append(j)
    return slow


def tamed(rows: np.ndarray, clumping: float = 1.0) -> np.ndarray | None:
    """Centred rows of norm 1 whose longest samples are cut to one length, or None without a shared heavy tail.

    Scaling whole samples keeps the zeros among the partial correlations of an elliptical distribution, and tests
    regain most of their power.
    """
    rows = unit_rows(rows)
    tail = _shared_tail(rows, clumping)
    if tail == 1:
        return None
    # In a series even a slight tail matters: a filter's large ends are a few samples, all alike.
    if tail < LEAST_TAIL_TO_TAME and not _is_series(rows):
        return None
    squared_lengths = _ext.products_of_samples(rows, 0)
    longest = np.quantile(squared_lengths[squared_lengths > 0], UNCUT_SHARE)
    cut = rows / np.sqrt(np.maximum(squared_lengths, longest))
    present = rows != 0
    means = cut.sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    cut -= present * means[:, None]
    return unit_rows(cut)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """The rows with length 1 or 0, in the type and the order that the kernels take. They may be the caller's own."""
    rows = np.ascontiguousarray(rows, float)
    norms = np.sqrt(_ext.lagged_sums(rows, 0))
    norms[norms == 0] = 1
    if np.abs(norms - 1).max(initial=0) < ROUNDING_OF_NORM:
        return rows
    return rows * (1 / norms)[:, None]


def _shared_tail(rows: np.ndarray, clumping: float) -> float:
    """The mean of x_i^2 x_j^2 over the pairs, relative to the Gaussian 1 + 2 r_ij^2; 1 unless it is clearly more."""
    n = rows.shape[1]
    squared_lengths = _ext.products_of_samples(rows, 0)
    p = round(squared_lengths.sum())  # Constant variables do not count.
    if p < 2 or n < FEWEST_SAMPLES:
        return 1.0
    pairs = p * (p - 1)
    _, _, fourth_powers = _ext.power_sums(rows)
    products = n * (np.sum(squared_lengths**2) - fourth_powers.sum()) / clumping
    if products < LEAST_TAIL * pairs:  # Correlations could only lower the ratio.
        return 1.0

    gram = rows @ rows.T if len(rows) <= n else rows.T @ rows
    by_chance = pairs / (n - 1)
    squared_correlations = max(np.einsum("ij,ij->", gram, gram) - p - by_chance, 0)
    gaussian = pairs + 2 * squared_correlations
    tail = float(products / gaussian)
    # On Gaussian samples, n times the variance of `products` is at most 8 (tr R^2)^2 + 16 tr R^4, less the terms
    # with i = j.
    variance = 8 * (p + squared_correlations) ** 2 + 16 * squared_correlations**2
    standard_error = math.sqrt(variance / n) / gaussian
    if tail < max(LEAST_TAIL, 1 + TAIL_STANDARD_ERRORS * standard_error):
        return 1.0
    return tail


def _is_series(rows: np.ndarray) -> bool:
    """Whether the distance from a sample to the next clearly differs from that to one a few places on.

    Autocorrelations would not tell. In a sorted table they are large too, but the same at all short lags, since nearby
    samples share the sorted quantity and are otherwise independent.
    """
    n = rows.shape[1]
    if n < FEWEST_SAMPLES:
        return False
    lag = max(round(FAR_LAG_PER_ROOT * math.sqrt(n)), 2)
    squared_lengths = _ext.products_of_samples(rows, 0)
    count = n - lag - 1

    def squared_distances(k: int) -> np.ndarray:
        products = _ext.products_of_samples(rows, k)[:count]
        return squared_lengths[:count] + squared_lengths[k : count + k] - 2 * products

    rounding = ROUNDING * squared_lengths.mean()
    near = squared_distances(1)
    direction = _clear_difference(near, squared_distances(lag), rounding)
    # Groups that take turns, such as before and after, differ at one of two successive lags only.
    return direction != 0 and direction == _clear_difference(near, squared_distances(lag + 1), rounding)


def _clear_difference(near: np.ndarray, far: np.ndarray, rounding: float) -> int:
    """1 if the distances in `far` are clearly the longer, -1 if those in `near` are, and otherwise 0."""
    n_longer = np.count_nonzero(far > near + rounding)
    n_shorter = np.count_nonzero(far < near - rounding)
    if abs(n_longer - n_shorter) <= SERIES_STANDARD_ERRORS * math.sqrt(n_longer + n_shorter):  # the sign test
        return 0
    kept = math.ceil(SHORT_SHARE * len(near))
    smaller, larger = sorted(np.sort(distances)[:kept].sum() for distances in (near, far))
    if larger <= LEAST_DISTANCE_RATIO * smaller:
        return 0
    return 1 if n_longer > n_shorter else -1


def _autocorrelations(rows: np.ndarray) -> np.ndarray:
    from scipy import fft  # slow to import, and only series need it

    p, n = rows.shape
    lags = int(min(LAGS_PER_ROOT * math.sqrt(n), MOST_LAGS_SHARE * n))
    padded = fft.next_fast_len(n + lags, real=True)
    rho = np.empty((p, lags))
    step = max(CHUNK_ENTRIES // padded, 1)
    for start in range(0, p, step):
        spectra = fft.rfft(rows[start : start + step], padded)
        power = spectra.real**2 + spectra.imag**2
        rho[start : start + step] = fft.irfft(power, padded)[:, 1 : lags + 1]
    return rho
