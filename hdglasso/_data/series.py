"""Whether the rows of a table are a series, and how they are then counted, drawn and turned into noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from hdglasso._data.dependence import Dependence

LEAST_INFLATION = 1.1  # Rows that are worth nearly their number count as independent.
BLOCK_STRETCH = 2.0  # times the length with the least squared error, whose variances are too small for intervals
FEWEST_BLOCKS = 20  # so that case dropping can keep a quarter of them
FEWEST_BLOCKS_PER_STRATUM = 2


@dataclass(frozen=True)
class Series:
    """The serial correlation of a whole table. The defaults are those of independent rows."""

    inflation: float = 1.0
    """How many rows are worth one independent row."""
    block_length: int = 1
    """How many consecutive rows are drawn together."""
    reach: float = 0.0
    """Long blocks of b rows miss the share reach / b of a correlation's variance, which lies across their ends."""

    @property
    def is_series(self) -> bool:
        return self.inflation > 1

    def blocks(self, strata: np.ndarray) -> np.ndarray:
        """Each row's block: a run of consecutive rows of one stratum. All have nearly the same length."""
        members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
        smallest = min(map(len, members))
        longest = min(len(strata) // FEWEST_BLOCKS, smallest // FEWEST_BLOCKS_PER_STRATUM)
        length = max(min(self.block_length, longest), 1)
        numbers = np.empty(len(strata), int)
        first = 0
        for rows in members:
            count = math.ceil(len(rows) / length)
            numbers[rows] = first + np.arange(len(rows)) * count // len(rows)
            first += count
        return numbers

    def widening(self, mean_length: float) -> float:
        """The standard error of a correlation, over that which independent blocks of this length give it."""
        if self.reach == 0:
            return 1.0
        # This holds for blocks of any length if the autocorrelations fall geometrically.
        missed = self.reach / mean_length * -math.expm1(-mean_length / self.reach)
        return (1 - missed) ** -0.5

    def percentile_level(self, level: float, n_rows: int, n_blocks: int, n_strata: int) -> float:
        """The share of a block bootstrap's draws that an interval must span to have the coverage `level`.

        It is Hesterberg's expanded percentile interval for so few units, with the `widening`.
        """
        freedom = max(n_blocks - n_strata, 1)
        half_width = stdtrit(freedom, (1 + level) / 2) * math.sqrt(n_blocks / freedom)
        return float(2 * ndtr(half_width * self.widening(n_rows / n_blocks)) - 1)


INDEPENDENT = Series()


def lists_patterns(rows: np.ndarray) -> bool:
    """Whether the samples are sorted by all of p two-valued variables, in some order, as a table of frequencies is.

    Neighbours are then more alike than samples a few places apart, just as in a series. `rows` is p x n.
    """
    changes = rows[:, 1:] != rows[:, :-1]
    starts_run = np.zeros(changes.shape[1], bool)  # of samples that agree on the variables that were sorted by so far
    while len(changes):
        runs = np.cumsum(starts_run)
        within_runs = changes & ~starts_run
        # The next variable to be sorted by changes at most once in each run.
        is_next = np.array([np.diff(runs[places]).all() for places in within_runs])
        if not is_next.any():
            return False
        starts_run |= changes[is_next].any(axis=0)
        changes = changes[~is_next]
    return True


def series_of(dependence: Dependence, n: int) -> Series:
    """That of a table of n samples."""
    if dependence.serial < LEAST_INFLATION:
        return INDEPENDENT
    # The products of two variables have the autocorrelations rho^2, and blocks of length b miss a share `reach` / b of
    # their variance. The length with the least squared error is (n reach^2)^(1/3).
    squares = dependence.usual_autocorrelations**2
    lags = 1 + np.arange(len(squares))
    reach = 2 * np.sum(lags * squares) / dependence.serial
    block_length = max(math.ceil(BLOCK_STRETCH * (n * reach**2) ** (1 / 3)), 1)
    return Series(inflation=dependence.serial, block_length=block_length, reach=float(reach))


def pooled_series(parts: Sequence[Series], sizes: Sequence[int]) -> Series:
    """That of several groups together, whose effective sample sizes add up."""
    effective_n = sum(size / part.inflation for part, size in zip(parts, sizes))
    if sum(sizes) < LEAST_INFLATION * effective_n:
        return INDEPENDENT
    return Series(
        inflation=sum(sizes) / effective_n,
        block_length=max(part.block_length for part in parts),
        reach=max(part.reach for part in parts),
    )


def shifted_round(data: np.ndarray, strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The n x p data with each column shifted round a circle within each stratum, as far from the others as can be."""
    p = data.shape[1]
    shifted = np.empty_like(data)
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        shifts = rng.permutation(p) * len(rows) // p
        for column, shift in enumerate(shifts):
            shifted[rows, column] = data[np.roll(rows, shift), column]
    return shifted
