"""The latent correlation behind Kendall's tau of variables with ties.

Each variable is a normal one, cut into its levels. By Mehler's formula the expected tau is a power series in their
correlation, whose coefficients come from each variable's own Hermite expansion. The series is solved for it.
"""

from itertools import pairwise

import numpy as np

from hdglasso._base.resources import require_memory
from hdglasso._data.transforms.levels import Levels, normal_density

DEGREE = 100  # leaves an error below 1e-3 at a correlation of 0.99, and below 1e-6 at 0.9
PAIRS_PER_BLOCK, NEWTON_STEPS = 2**14, 2
FINE_LEVELS = 400  # that stand in for a continuous range
_GRID = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 65))
_POWERS = _GRID[:, None] ** np.arange(1, DEGREE + 1)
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

    on_grid = np.maximum.accumulate(np.tensordot(_POWERS, coefficients, 1))
    above = np.clip((on_grid < target).sum(axis=0), 1, len(_GRID) - 1)
    low, high = _GRID[above - 1], _GRID[above]
    at_low, at_high = (np.take_along_axis(on_grid, place[None], 0)[0] for place in (above - 1, above))
    root = low + (high - low) * np.clip((target - at_low) / np.maximum(at_high - at_low, 1e-300), 0, 1)
    for _ in range(NEWTON_STEPS):
        value, slope = value_and_slope(root)
        root = np.clip(root + (target - value) / np.maximum(slope, 1e-12), low, high)
    return root


def _latent(tau_a: np.ndarray, expansions: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """`tau_a` has the `chosen` rows. Where it is 0, as for a variable that is constant, so is the result."""
    latent, step = np.empty_like(tau_a), max(1, PAIRS_PER_BLOCK // len(expansions))
    by_degree = [np.ascontiguousarray(expansions[:, a:b].T) for a, b in pairwise(_ENDS)]
    for first in range(0, len(chosen), step):
        block = slice(first, first + step)
        latent[block] = _solve_series(np.array([each[:, chosen[block]].T @ each for each in by_degree]), tau_a[block])
    return np.where(tau_a == 0, 0, latent)


def latent_of_tied(tau_b: np.ndarray, levels: Levels, chosen: np.ndarray) -> np.ndarray:
    """The `chosen` rows of the latent correlations."""
    require_memory(24.0 * len(tau_b) * len(_LOW), "Kendall's correlations of tied variables")
    parts = (slice(*levels.starts[j : j + 2]) for j in range(len(tau_b)))
    expansions = np.array([_expansion(levels.upper[own], levels.shares[own]) for own in parts])
    untied = np.sqrt(np.maximum(1 - levels.sum_by_column(levels.shares**2), 0))
    return _latent(tau_b[chosen] * np.outer(untied[chosen], untied), expansions, chosen)


def latent_of_truncated(tau_a: np.ndarray, zeros: np.ndarray, n: int) -> np.ndarray:
    """For variables that are continuous above their so many zeros.

    Rare variables that never coincide would get -1, and do that by chance. They are taken to coincide half a time.
    """
    from scipy.special import ndtri

    require_memory(24.0 * len(tau_a) * (len(_LOW) + len(tau_a)), "the latent correlations")
    counts, kind = np.unique(zeros, return_inverse=True)
    through = [np.linspace(np.clip(count / n, 1e-9, 1 - 1e-9), 1, FINE_LEVELS) for count in counts]
    expansions = np.array([_expansion(ndtri(each), np.diff(each, prepend=0)) for each in through])[kind]
    present = 1 - zeros / n
    apart = np.minimum((1 - 2 * n * np.outer(present, present)) / (n - 1), 0)
    tau_a = np.where(present + present[:, None] < 1, np.maximum(tau_a, apart), tau_a)
    return _latent(tau_a, expansions, np.arange(len(tau_a)))
