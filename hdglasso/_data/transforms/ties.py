"""The latent correlation behind Kendall's tau of variables with ties.

Each variable is a normal one, cut into its levels. By Mehler's formula the expected tau is a power series in their
correlation, whose coefficients come from each variable's own Hermite expansion. The series is solved for it.
"""

from itertools import pairwise

import numpy as np

from hdglasso._base.resources import require_memory
from hdglasso._data.transforms.levels import Levels, normal_density

DEGREE = 100  # leaves an error below 1e-3 at a correlation of 0.99, and below 1e-6 at 0.9
PAIRS_PER_BLOCK = 2**16
HALVINGS, NEWTON_STEPS = 8, 4
# The degrees a < b of each product of two Hermite polynomials, in the order of their sum.
_LOW, _HIGH = np.array([(a, total - a) for total in range(1, DEGREE + 1) for a in range((total + 1) // 2)]).T
_ENDS = np.searchsorted(_LOW + _HIGH, np.arange(1, DEGREE + 2))


def _expansion(upper: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Of the sign of the difference between two draws of one variable."""
    cuts, below = upper[:-1], np.zeros((DEGREE + 1, len(upper) + 1))  # each polynomial's integral up to each cut
    below[0, 1:] = shares.cumsum()
    earlier, weighted = np.zeros_like(cuts), normal_density(cuts)
    for a in range(1, DEGREE + 1):
        below[a, 1:-1] = -weighted / np.sqrt(a)
        earlier, weighted = weighted, (cuts * weighted - np.sqrt(a - 1) * earlier) / np.sqrt(a)
    ascending = np.diff(below) @ below[:, :-1].T
    return np.sqrt(2) * (ascending[_LOW, _HIGH] - ascending[_HIGH, _LOW])


def _solve_series(coefficients: np.ndarray, target: np.ndarray) -> np.ndarray:
    """It has no constant term, and rises from -1 to 1."""

    def value_and_slope(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, slope = np.zeros_like(x), np.zeros_like(x)
        for coefficient in coefficients[::-1]:
            value += coefficient
            slope *= x
            slope += value
            value *= x
        return value, slope

    root, reach = np.zeros_like(target), 1.0
    for _ in range(HALVINGS):
        reach /= 2
        root += np.where(value_and_slope(root)[0] < target, reach, -reach)
    low, high = root - reach, root + reach
    for _ in range(NEWTON_STEPS):
        value, slope = value_and_slope(root)
        root = np.clip(root + (target - value) / np.maximum(slope, 1e-12), low, high)
    return root


def latent_of_tied(tau_b: np.ndarray, levels: Levels, chosen: np.ndarray) -> np.ndarray:
    """The `chosen` rows of the latent correlations."""
    p = len(tau_b)
    require_memory(16.0 * p * len(_LOW), "Kendall's correlations of tied variables")
    parts = (slice(*levels.starts[j : j + 2]) for j in range(p))
    expansions = np.array([_expansion(levels.upper[own], levels.shares[own]) for own in parts])
    untied = np.sqrt(np.maximum(1 - levels.sum_by_column(levels.shares**2), 0))
    latent = []
    for block in np.array_split(chosen, min(len(chosen), 1 + len(chosen) * p // PAIRS_PER_BLOCK)):
        terms = [expansions[block, a:b] @ expansions[:, a:b].T for a, b in pairwise(_ENDS)]
        latent.append(_solve_series(np.array(terms), tau_b[block] * np.outer(untied[block], untied)))
    return np.where(tau_b[chosen] == 0, 0, np.vstack(latent))
