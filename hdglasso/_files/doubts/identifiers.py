"""Columns that number the samples or their groups, and measure nothing."""

import numpy as np
from scipy.special import gammaln

from hdglasso._files.labels import ID_NAME, LEFTOVER_NAME

CHANCE = 1e-4  # of a table of measurements holding such a column


def _is_identifier(column: np.ndarray, log_chance: float, stands_alone: bool) -> bool:
    levels, sizes = np.unique(column, return_counts=True)
    n, count, steps = len(column), len(levels), np.diff(column)
    if count < 4 or n < 8:
        return False
    in_order = bool((steps >= 0).all() or (steps <= 0).all())
    if count > 0.95 * n:
        # Measurements as close together would tie often. The median gap allows for ids that come in batches.
        gap = np.median(np.diff(levels))
        too_few_ties = (n - count) * 4 - n * (1 if gap == 1 else 0.35 / gap) < log_chance
        same_width = levels[0] > 0 and len(f"{levels[0]:.0f}") == len(f"{levels[-1]:.0f}")
        long = levels[0] >= (1e3 if in_order and gap < levels[0] / 100 else 1e6)
        return bool((steps == steps[0]).all() or too_few_ties or (same_width and long and stands_alone))
    consecutive = levels[-1] - levels[0] == count - 1
    if np.count_nonzero(steps) == count - 1:  # each level in one run
        even = (sizes == np.median(sizes)).mean() > 0.8 and np.median(sizes) > 1
        from_one = consecutive and levels[0] % 100 == 1 and count >= max(8, n / count) and sizes.max() <= 2 * n / count
        return bool(even or from_one or (not in_order and count >= 8 and n >= 2 * count))
    balanced = gammaln(n + 1) - count * gammaln(n / count + 1) - n * np.log(count)
    return bool(sizes.min() == sizes.max() < count and balanced < log_chance)


def identifiers(values: np.ndarray, names: list[str], first_is_data: bool) -> list[int]:
    top = values[:20].T
    # A count of few values, each of them many times, can be passed over at once; that keeps wide files quick.
    whole = ~(top % 1 > 0).any(axis=1)
    changes = np.count_nonzero(np.diff(top), axis=1)
    variety = np.count_nonzero(np.diff(np.sort(top)), axis=1)
    likely = (changes == variety) | (variety >= top.shape[1] / 2) | (len(whole) < 1000)
    size = np.log10(1 + np.fmax.reduce(values)[whole])
    found = []
    for j in np.flatnonzero(whole):
        named = ID_NAME.fullmatch(names[j]) or LEFTOVER_NAME.fullmatch(names[j])
        if not (named or likely[j]) or (j == 0 and first_is_data):
            continue
        column = values[:, j][np.isfinite(values[:, j])]
        if len(column) and not (column % 1).any():
            alone = len(size) < 1000 and (size > np.log10(1 + column.max()) - 1).sum() == 1
            if (named and np.ptp(column) > 1) or _is_identifier(column, np.log(CHANCE / len(names)), alone):
                found.append(int(j))
    return found if len(found) <= max(2, len(names) / 2) else []  # a table of ranks is all permutations
