"""The latent correlation behind Kendall's tau of variables with ties.

Each variable is a normal one, cut into its levels. By Mehler's formula the expected tau is a power series in their
correlation, whose coefficients come from each variable's own Hermite expansion. The series is solved for it.

1. `_expansion` expands, for each variable, the sign of the difference between two draws in Hermite polynomials.
2. `_latent` multiplies the expansions of two variables, which gives the coefficients of their series.
3. `solve_series` brackets the correlation on a grid, interpolates, and refines it by Newton steps.
"""

from itertools import pairwise

import numpy as np

from hdglasso._base.resources import require_memory
from hdglasso._data.transforms.levels import Levels, normal_density

DEGREE = 100  # leaves an error below 1e-3 at a correlation of 0.99, and below 1e-6 at 0.9
PAIRS_PER_BLOCK = 2**14  # pairs of variables that are solved at once: more make fewer calls, and take more memory
NEWTON_STEPS = 2  # after the interpolation; each costs one pass over the series
FINE_LEVELS = 400  # that stand in for a continuous range: more are closer to it, and take longer to expand
GRID_POINTS = 65  # correlations at which every series is evaluated: more give Newton's method a better start
LEAST_SHARE = 1e-9  # of zeros, and of non-zeros, so that the threshold between them is finite
_GRID = np.sin(np.linspace(-np.pi / 2, np.pi / 2, GRID_POINTS))  # closest near -1 and 1, where tau is steepest
_POWERS = _GRID[:, None] ** np.arange(1, DEGREE + 1)
# The degrees a < b of each product of two Hermite polynomials, in the order of their sum.
_LOW, _HIGH = np.array([(a, total - a) for total in range(1, DEGREE + 1) for a in range((total + 1) // 2)]).T
# Where the products of each total degree begin and end.
_ENDS = np.searchsorted(_LOW + _HIGH, np.arange(1, DEGREE + 2))


def _expansion(upper: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The Hermite coefficients of the sign of the difference between two draws of one variable.

    `upper` and `shares` describe its levels, as in `Levels`. There is a coefficient for each pair (_LOW, _HIGH).
    """
    cuts = upper[:-1]
    below = np.zeros((DEGREE + 1, len(upper) + 1))  # each polynomial's integral up to each cut
    below[0, 1:] = shares.cumsum()
    # The three-term recurrence of the orthonormal polynomials, times the normal density.
    earlier = np.zeros_like(cuts)
    weighted = normal_density(cuts)
    for a in range(1, DEGREE + 1):
        below[a, 1:-1] = -weighted / np.sqrt(a)
        following = (cuts * weighted - np.sqrt(a - 1) * earlier) / np.sqrt(a)
        earlier = weighted
        weighted = following
    ascending = np.diff(below) @ below[:, :-1].T  # over the draws in which the first has the higher level
    return np.sqrt(2) * (ascending[_LOW, _HIGH] - ascending[_HIGH, _LOW])


def solve_series(coefficients: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The x in [-1, 1] at which each rising power series equals its `target`.

    The first axis of `coefficients` runs over the powers of x, from 1: there is no constant term.
    """

    def value_and_slope(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By Horner's rule."""
        value = np.zeros_like(x)
        slope = np.zeros_like(x)
        for coefficient in coefficients[::-1]:
            value += coefficient
            slope *= x
            slope += value
            value *= x
        return value, slope

    # The cut-off series may dip where the whole one rises, so the running maximum keeps the bracket unique.
    on_grid = np.maximum.accumulate(np.tensordot(_POWERS, coefficients, 1))
    above = np.clip((on_grid < target).sum(axis=0), 1, len(_GRID) - 1)
    low = _GRID[above - 1]
    high = _GRID[above]
    at_low = np.take_along_axis(on_grid, (above - 1)[None], 0)[0]
    at_high = np.take_along_axis(on_grid, above[None], 0)[0]
    share_of_bracket = np.clip((target - at_low) / np.maximum(at_high - at_low, 1e-300), 0, 1)
    root = low + (high - low) * share_of_bracket
    for _ in range(NEWTON_STEPS):
        value, slope = value_and_slope(root)
        root = np.clip(root + (target - value) / np.maximum(slope, 1e-12), low, high)
    return root


def _latent(tau_a: np.ndarray, expansions: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The `chosen` rows of the latent correlations, from the same rows of tau-a.

    Where tau is 0, as for a variable that is constant, so is the result.
    """
    latent = np.empty_like(tau_a)
    step = max(1, PAIRS_PER_BLOCK // len(expansions))
    by_degree = [np.ascontiguousarray(expansions[:, a:b].T) for a, b in pairwise(_ENDS)]

    def coefficients_of(rows: np.ndarray) -> np.ndarray:
        return np.array([each[:, rows].T @ each for each in by_degree])

    for first in range(0, len(chosen), step):
        block = slice(first, first + step)
        latent[block] = solve_series(coefficients_of(chosen[block]), tau_a[block])
    return np.where(tau_a == 0, 0, latent)


def latent_of_tied(tau_b: np.ndarray, levels: Levels, chosen: np.ndarray) -> np.ndarray:
    """The `chosen` rows of the latent correlations."""
    require_memory(24.0 * len(tau_b) * len(_LOW), "Kendall's correlations of tied variables")
    parts = map(levels.of_column, range(len(tau_b)))
    expansions = np.array([_expansion(levels.upper[own], levels.shares[own]) for own in parts])
    # The root of each column's share of untied pairs of rows. It turns tau-b into tau-a.
    untied = np.sqrt(np.maximum(1 - levels.sum_by_column(levels.shares**2), 0))
    return _latent(tau_b[chosen] * np.outer(untied[chosen], untied), expansions, chosen)


def latent_of_truncated(tau_a: np.ndarray, zeros: np.ndarray, n: int) -> np.ndarray:
    """The latent correlations of variables that are continuous but for their `zeros`, a count out of `n` for each.

    Rare variables that never coincide would get -1, and do that by chance. They are taken to coincide half a time.
    """
    from scipy.special import ndtri

    require_memory(24.0 * len(tau_a) * (len(_LOW) + len(tau_a)), "the latent correlations")
    counts, kind = np.unique(zeros, return_inverse=True)  # variables with as many zeros share one expansion
    distinct_expansions = []
    for count in counts:
        share_of_zeros = np.clip(count / n, LEAST_SHARE, 1 - LEAST_SHARE)
        cumulative = np.linspace(share_of_zeros, 1, FINE_LEVELS)
        distinct_expansions.append(_expansion(ndtri(cumulative), np.diff(cumulative, prepend=0)))
    expansions = np.array(distinct_expansions)[kind]
    del distinct_expansions  # the memory that was asked for does not allow for a second copy

    present = 1 - zeros / n
    least_tau = np.minimum((1 - 2 * n * np.outer(present, present)) / (n - 1), 0)
    # Only two variables whose non-zeros would fit side by side can fail to coincide.
    tau_a = np.where(present + present[:, None] < 1, np.maximum(tau_a, least_tau), tau_a)
    return _latent(tau_a, expansions, np.arange(len(tau_a)))
