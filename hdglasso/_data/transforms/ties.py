"""The latent correlation behind Kendall's tau of variables with ties.

Each variable is a normal one, cut into its levels. By Mehler's formula the expected tau is a power series in their
correlation, whose coefficients come from each variable's own Hermite expansion. The series is solved for it.

1. `_expansions` expands, for each variable, the sign of the difference between two draws in Hermite polynomials.
2. `_latent` multiplies the expansions of two variables, which gives the coefficients of their series.
3. The kernel `solve_series` brackets the correlation on a grid, interpolates, and refines it by Newton steps.
"""

from itertools import pairwise

import numpy as np

from hdglasso import _ext
from hdglasso._base.resources import require_memory
from hdglasso._data.transforms.levels import Levels, normal_density

DEGREE = 100  # leaves an error below 1e-3 at a correlation of 0.99, and below 1e-6 at 0.9
SERIES_PER_BLOCK = 2**14  # that are held at once: more make fewer calls, and take more memory
LEVELS_PER_BLOCK = 2**12  # that are expanded at once, likewise
FINE_LEVELS = 400  # that stand in for a continuous range: more are closer to it, and take longer to expand
LEAST_SHARE = 1e-9  # of zeros, and of non-zeros, so that the threshold between them is finite
# The degrees a < b of each product of two Hermite polynomials, in the order of their sum.
_LOW, _HIGH = np.array([(a, total - a) for total in range(1, DEGREE + 1) for a in range((total + 1) // 2)]).T
# Where the products of each total degree begin and end.
_ENDS = np.searchsorted(_LOW + _HIGH, np.arange(1, DEGREE + 2))


def _expand_block(upper: np.ndarray, shares: np.ndarray) -> np.ndarray:
    cuts = upper[:, :-1]
    count, size = upper.shape
    below = np.zeros((count, DEGREE + 1, size + 1))  # each polynomial's integral up to each cut
    below[:, 0, 1:] = shares.cumsum(axis=1)
    # The three-term recurrence of the orthonormal polynomials, times the normal density.
    earlier = np.zeros_like(cuts)
    weighted = normal_density(cuts)
    for a in range(1, DEGREE + 1):
        below[:, a, 1:-1] = weighted / -np.sqrt(a)
        following = (cuts * weighted - np.sqrt(a - 1) * earlier) / np.sqrt(a)
        earlier = weighted
        weighted = following
    ascending = np.diff(below) @ below[:, :, :-1].swapaxes(1, 2)  # over the draws in which the first is higher
    return np.sqrt(2) * (ascending[:, _LOW, _HIGH] - ascending[:, _HIGH, _LOW])


def _expansions(upper: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The Hermite coefficients of the sign of the difference between two draws of each variable.

    A row of `upper` and `shares` describes a variable's levels, as in `Levels`. It gets a coefficient for each pair
    (_LOW, _HIGH).
    """
    count, size = upper.shape
    expansions = np.empty((count, len(_LOW)))
    step = max(1, LEVELS_PER_BLOCK // max(size, DEGREE))  # with few levels, the products take most of the memory
    for first in range(0, count, step):
        block = slice(first, first + step)
        expansions[block] = _expand_block(upper[block], shares[block])
    return expansions


def _latent(tau_a: np.ndarray, expansions: np.ndarray, kinds: np.ndarray, n_wanted: int, team: _ext.Team) -> np.ndarray:
    """The latent correlations from tau-a, for the pairs in which either kind is below `n_wanted`.

    A variable's kind is its row of `expansions`. The other pairs get 0, as do those whose tau is 0, such as a constant
    variable's.
    """
    latent = np.zeros_like(tau_a)
    order = np.argsort(kinds, kind="stable")
    sorted_kinds = kinds[order].astype(np.intc)
    step = max(1, SERIES_PER_BLOCK // len(expansions))
    for first in range(0, n_wanted, step):
        # The series of these kinds with themselves and with all later ones.
        own = expansions[first : min(first + step, n_wanted)]
        later = expansions[first:]
        by_degree = np.array([own[:, a:b] @ later[:, a:b].T for a, b in pairwise(_ENDS)])
        series = np.ascontiguousarray(by_degree.reshape(DEGREE, -1).T)

        begin, end = np.searchsorted(sorted_kinds, [first, first + len(own)])
        variables = order[begin:]
        places = sorted_kinds[begin:] - np.intc(first)
        heads, tails = np.triu_indices(end - begin, m=len(variables))
        which = places[heads] * np.intc(len(later)) + places[tails]
        together = np.argsort(which.astype(np.min_scalar_type(len(series))), kind="stable")  # short ones sort quickly
        j = variables[heads[together]]
        k = variables[tails[together]]
        latent[j, k] = latent[k, j] = _ext.solve_series(series, which[together], None, tau_a[j, k][None], team)[0]
    latent[tau_a == 0] = 0
    return latent


def latent_of_tied(tau_b: np.ndarray, levels: Levels, chosen: np.ndarray, team: _ext.Team) -> np.ndarray:
    """The `chosen` rows of the latent correlations."""
    p = len(tau_b)
    require_memory(24.0 * p * (len(_LOW) + p), "Kendall's correlations of tied variables")
    kinds = np.empty(p, np.intp)  # each variable is its own kind, and the chosen come first
    kinds[np.append(chosen, np.delete(np.arange(p), chosen))] = np.arange(p)
    expansions = np.zeros((p, len(_LOW)))
    for size in np.unique(levels.sizes[levels.sizes > 0]):
        columns = np.flatnonzero(levels.sizes == size)
        own = levels.starts[columns, None] + np.arange(size)
        expansions[kinds[columns]] = _expansions(levels.upper[own], levels.shares[own])
    # The root of each column's share of untied pairs of rows. It turns tau-b into tau-a.
    untied = np.sqrt(np.maximum(1 - levels.sum_by_column(levels.shares**2), 0))
    return _latent(tau_b * np.outer(untied, untied), expansions, kinds, len(chosen), team)[chosen]


def latent_of_truncated(tau_a: np.ndarray, zeros: np.ndarray, n: int, team: _ext.Team) -> np.ndarray:
    """The latent correlations of variables that are continuous but for their `zeros`, a count out of `n` for each.

    Rare variables that never coincide would get -1, and do that by chance. They are taken to coincide half a time.
    """
    from scipy.special import ndtri

    counts, kinds = np.unique(zeros, return_inverse=True)  # variables with as many zeros share one expansion
    require_memory(64.0 * tau_a.size + 8.0 * len(counts) * len(_LOW), "the latent correlations")
    shares_of_zeros = np.clip(counts / n, LEAST_SHARE, 1 - LEAST_SHARE)
    cumulative = np.linspace(shares_of_zeros, 1, FINE_LEVELS, axis=1)
    expansions = _expansions(ndtri(cumulative), np.diff(cumulative, prepend=0))

    present = 1 - zeros / n
    least_tau = np.minimum((1 - 2 * n * np.outer(present, present)) / (n - 1), 0)
    # Only two variables whose non-zeros would fit side by side can fail to coincide.
    tau_a = np.where(present + present[:, None] < 1, np.maximum(tau_a, least_tau), tau_a)
    return _latent(tau_a, expansions, kinds, len(counts), team)
