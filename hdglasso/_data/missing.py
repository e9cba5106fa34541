"""Pairwise deletion: S from the rows that each pair shares, and what their number means for the penalty."""

from dataclasses import dataclass

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._base.resources import require_memory
from hdglasso._base.schema import saved_as
from hdglasso._data.tables import Labels, labels_at, name_columns

LIGHT_SHARE = 0.8  # a pair with this share of the rows is as good as complete
RARE_SHARE = 0.25  # a pair with less than this share of the best count is rare, however much counts vary by chance
FLAT = 1e-12  # of the sum of squares: a smaller spread is rounding


@saved_as("overlap", mean_count="integer", is_light="flag", rarity="matrix or null")
@dataclass(frozen=True)
class Overlap:
    """How many rows the pairs share.

    The correlation of a rare pair is mostly noise, which one penalty for all would turn into the strongest edges.
    `rarity` multiplies the penalties: the best count over the pair's own, or None if no pair is rare.
    """

    mean_count: int
    is_light: bool
    rarity: np.ndarray | None


def _overlap(counts: np.ndarray, n: int) -> Overlap:
    pairs = counts[np.triu_indices(len(counts), 1)] if len(counts) > 1 else counts.ravel()
    best = pairs.max()
    least = pairs.min()
    typical = np.median(pairs)
    # The range of so many binomial counts: gaps that fall at random make no pair rare.
    by_chance = 2 * (1 + np.sqrt(2 * np.log(len(pairs)))) * np.sqrt(typical * (1 - typical / n))
    limit = np.clip(best - by_chance, RARE_SHARE * best, LIGHT_SHARE * best)
    rarity = None
    if least < limit:
        rarity = np.where(counts < limit, best / np.maximum(counts, 1), 1.0)
        np.fill_diagonal(rarity, 1)
    return Overlap(round(pairs.mean()), bool(least >= LIGHT_SHARE * n), rarity)


def pairwise_covariance(
    rows: np.ndarray, observed: np.ndarray, standardize: bool, labels: Labels | None, needed: np.ndarray
) -> tuple[np.ndarray, Overlap]:
    """From p x n centred rows that are zero where they are not `observed`. A pair that is `needed` must have one."""
    require_memory(56.0 * len(rows) ** 2, "pairwise covariances")
    n = rows.shape[1]
    seen = observed.astype(float)
    counts = seen @ seen.T
    sums = rows @ seen.T
    means = sums / np.maximum(counts, 1)
    products = rows @ rows.T - means * sums.T
    undefined = counts < 2
    if standardize:
        squares = rows**2 @ seen.T
        spread = squares - means * sums
        is_flat = spread <= FLAT * squares
        undefined |= is_flat | is_flat.T
        divisor = np.sqrt(np.abs(spread * spread.T))
    else:
        divisor = counts / n
    if (lacking := np.argwhere(undefined & needed)).size:
        pair = np.unique(lacking[0])
        remedy = advice.get().drop_one_of(labels_at(pair, labels))
        raise ValueError(
            f"data has too few rows in which {name_columns(pair, labels)} are observed together and vary; {remedy}"
        )
    matrix = np.where(undefined, 0, products / np.where(undefined, 1, divisor))
    if standardize:
        matrix = np.clip(matrix, -1, 1)
    return matrix, _overlap(counts, n)


def describe_rare_pairs(rarity: np.ndarray, labels: Labels | None) -> str:
    rare = (rarity > 1).sum(axis=0)
    columns = np.flatnonzero(rare > rare.max() / 2)
    return (
        f"{rare.sum() // 2:,} pairs share few rows, most of them in {name_columns(columns, labels)}; "
        f"their penalties are raised by up to {rarity.max():.3g} times, so that noise makes no edges there"
    )
