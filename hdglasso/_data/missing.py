"""Pairwise deletion: S from the rows that each pair shares, and what their number means for the penalty."""

from dataclasses import dataclass, replace

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._base.errors import warn
from hdglasso._base.resources import require_memory
from hdglasso._base.schema import saved_as
from hdglasso._data.design import SIMPLE, Design
from hdglasso._data.listed_weights import Weights, is_allowed
from hdglasso._data.tables import Labels, labels_at, name_columns

LIGHT_SHARE = 0.8  # a pair with this share of the rows is as good as complete
RARE_SHARE = 0.25  # a pair with less than this share of the best count is rare, however much counts vary by chance
ENTRIES_AT_ONCE = 2**20  # in a temporary array
FLAT = 1e-12  # of the sum of squares: a smaller spread is rounding


@saved_as("overlap", mean_count="integer", is_light="flag", rarity="matrix or null")
@dataclass(frozen=True)
class Overlap:
    """How many rows the pairs share.

    The correlation of a rare pair is mostly noise, which one penalty for all would turn into the strongest edges.
    `rarity` multiplies the penalties: the best count over the pair's own, or None if no pair is rare. It is
    infinite for a pair that is never observed together, or never varies there.
    """

    mean_count: int
    is_light: bool
    rarity: np.ndarray | None

    @property
    def is_unobserved(self) -> np.ndarray | None:
        """For each pair, whether it has no covariance; None if all have one."""
        if self.rarity is None or np.isfinite(self.rarity).all():
            return None
        return np.isinf(self.rarity)


def light_overlap(counts: np.ndarray, n: int) -> Overlap | None:
    """From the rows that each pair shares, if all are as good as complete."""
    p = len(counts)
    if counts.min() < LIGHT_SHARE * n:
        return None
    mean_count = (counts.sum() - counts.trace()) / (p * (p - 1)) if p > 1 else counts[0, 0]
    return Overlap(round(mean_count), True, None)


def _overlap(counts: np.ndarray, is_undefined: np.ndarray, n: int) -> Overlap:
    is_undefined = is_undefined & ~np.eye(len(counts), dtype=bool)
    if not is_undefined.any() and (light := light_overlap(counts, n)):
        return light
    pairs = counts[np.triu(~is_undefined, 1)]
    if not pairs.size:
        pairs = counts.diagonal()
    best = pairs.max()
    least = pairs.min()
    typical = np.median(pairs)
    # The range of so many binomial counts: gaps that fall at random make no pair rare.
    by_chance = 2 * (1 + np.sqrt(2 * np.log(len(pairs)))) * np.sqrt(typical * (1 - typical / n))
    limit = np.clip(best - by_chance, RARE_SHARE * best, LIGHT_SHARE * best)
    rarity = None
    if least < limit or is_undefined.any():
        rarity = np.where(counts < limit, best / np.maximum(counts, 1), 1.0)
        rarity[is_undefined] = np.inf
        np.fill_diagonal(rarity, 1)
    return Overlap(round(pairs.mean()), False, rarity)


def freedom_within_subjects(observed: np.ndarray, design: Design) -> np.ndarray:
    """For each pair, the multiple of its covariance that its products add up to, once subjects' means are out.

    Each variable has lost the mean of its own observed rows. With m and m' of those, of which c are shared, a subject
    gives c (1 - 1/m - 1/m' + c / (m m')). Without gaps that is m - 1.
    """
    p = len(observed)
    freedom = np.zeros((p, p))
    for _, rows in design.rows_in_stacks(np.arange(design.n_subjects)):
        for some in np.array_split(rows, min(len(rows), 1 + len(rows) * p * p // ENTRIES_AT_ONCE)):
            seen = observed.T[some].astype(float)  # subjects x rows x variables
            shared = seen.transpose(0, 2, 1) @ seen
            lost = shared / np.maximum(seen.sum(axis=1), 1)[:, :, None]
            also_lost = lost.transpose(0, 2, 1)
            freedom += (shared - lost - also_lost + lost * also_lost).sum(axis=0)
    return freedom


def _corrected_for_centring(matrix: np.ndarray, observed: np.ndarray, design: Design, standardize: bool) -> np.ndarray:
    """With the expectation that complete rows would give. Otherwise gaps would shrink every covariance."""
    seen = observed.astype(float)
    freedom = freedom_within_subjects(observed, design)
    if standardize:
        n_own = np.maximum(replace(design, weights=None).membership @ seen.T, 1)[design.subjects].T
        of_squares = (seen * (1 - 1 / n_own)) @ seen.T
        wanted = np.sqrt(of_squares * of_squares.T)
    else:
        wanted = seen @ seen.T * (1 - design.n_subjects / seen.shape[1])
    return matrix * np.divide(wanted, freedom, out=np.zeros_like(freedom), where=freedom > FLAT)


def pairwise_covariance(
    rows: np.ndarray, observed: np.ndarray, standardize: bool, design: Design = SIMPLE
) -> tuple[np.ndarray, Overlap]:
    """From p x n rows as `center` gives them, which are zero where they are not `observed`. An undefined entry is 0."""
    require_memory(64.0 * len(rows) ** 2, "pairwise covariances")
    n = rows.shape[1]
    weights = design.relative_weights
    seen = observed.astype(float)
    counts = totals = seen @ seen.T
    roots = seen
    if weights is not None:
        roots = seen * np.sqrt(weights)
        totals = roots @ roots.T
    sums = rows @ roots.T
    means = sums / np.where(counts > 0, totals, 1)
    products = rows @ rows.T - means * sums.T
    undefined = counts < 2
    if standardize:
        squares = rows**2 @ seen.T
        spread = squares - means * sums
        is_flat = spread <= FLAT * squares
        undefined |= is_flat | is_flat.T
        divisor = np.sqrt(np.abs(spread * spread.T))
    else:
        divisor = totals / n
    matrix = np.where(undefined, 0, products / np.where(undefined, 1, divisor))
    if design.is_within:
        matrix = _corrected_for_centring(matrix, observed, design, standardize)
    if standardize:
        matrix = np.clip(matrix, -1, 1)
    return matrix, _overlap(counts, undefined, n)


def require_every_pair(overlap: Overlap | None, labels: Labels | None) -> None:
    """For a matrix that the caller will see, and that must not hold a guess."""
    if overlap is None or overlap.is_unobserved is None:
        return
    pair = np.argwhere(overlap.is_unobserved)[0]
    remedy = advice.get().drop_one_of(labels_at(pair, labels))
    raise ValueError(
        f"data has too few rows in which {name_columns(pair, labels)} are observed together and vary; {remedy}"
    )


def describe_rare_pairs(rarity: np.ndarray, labels: Labels | None) -> str | None:
    """None if the only rare ones are never observed together."""
    is_rare = (rarity > 1) & np.isfinite(rarity)
    if not is_rare.any():
        return None
    rare = is_rare.sum(axis=0)
    columns = np.flatnonzero(rare > rare.max() / 2)
    return (
        f"{rare.sum() // 2:,} pairs share few rows, most of them in {name_columns(columns, labels)}; "
        f"their penalties are raised by up to {rarity[is_rare].max():.3g} times, so that noise makes no edges there"
    )


def warn_of_unobserved_pairs(overlap: Overlap | None, labels: Labels | None, weights: Weights | None) -> None:
    """Unless the caller's penalty weights forbid them anyway."""
    if overlap is None or overlap.is_unobserved is None:
        return
    pairs = np.argwhere(np.triu(overlap.is_unobserved))
    if weights is not None:
        pairs = pairs[is_allowed(weights, *pairs.T)]
    if not len(pairs):
        return
    first = name_columns(pairs[0], labels)
    which = f"{len(pairs):,} pairs, such as {first}," if len(pairs) > 1 else first
    warn(f"{which} are never observed together, or do not vary where they are, so they get no edge")
