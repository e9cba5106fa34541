"""Whether the rows of a table are a series, and how they are then counted, drawn and turned into noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdglasso._data.dependence import Dependence, serial_autocorrelations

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


INDEPENDENT = Series()


def measure_series(rows: np.ndarray, n: int) -> Series:
    """That of a table of n samples, from the p x m centred rows of its first m."""
    dependence = Dependence(autocorrelations=serial_autocorrelations(rows))
    if dependence.serial < LEAST_INFLATION:
        return INDEPENDENT
    # The products of two variables have the autocorrelations rho^2, and blocks of length b miss a share `reach` / b of
    # their variance. The length with the least squared error is (n reach^2)^(1/3).
    squares = dependence.usual_autocorrelations**2
    lags = 1 + np.arange(len(squares))
    reach = 2 * np.sum(lags * squares) / dependence.serial
    return Series(dependence.serial, math.ceil(BLOCK_STRETCH * (n * reach**2) ** (1 / 3)))


def pooled_series(parts: Sequence[Series], sizes: Sequence[int]) -> Series:
    """That of several groups together, whose effective sample sizes add up."""
    effective_n = sum(size / part.inflation for part, size in zip(parts, sizes))
    if sum(sizes) < LEAST_INFLATION * effective_n:
        return INDEPENDENT
    return Series(sum(sizes) / effective_n, max(part.block_length for part in parts))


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
