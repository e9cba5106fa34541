"""Columns that number the samples or their groups, and measure nothing."""

import re

import numpy as np
from scipy.special import gammaln

from hdglasso._core import ID_NAME, distinct_integers
from hdglasso.cli._files.labels import LEFTOVER_NAME

CHANCE = 1e-4  # of a table of measurements holding such a column
# Sparse ids in no order look like counts. Such a name is reason to ask about them, though never to drop a column.
UNIT_NAME = re.compile(r"(?i:subject|participant)\W?(no|nr|number)?\.?")


def _is_identifier(column: np.ndarray, log_chance: float, stands_alone: bool) -> bool:
    levels, sizes = np.unique(column, return_counts=True)
    n, count, steps = len(column), len(levels), np.diff(column)
    if count < 4 or n < 8:
        return False
    in_order = bool((steps >= 0).all() or (steps <= 0).all())
    consecutive = levels[-1] - levels[0] == count - 1
    if count > 0.95 * n:
        # Measurements as close together would tie often. The median gap allows for ids that come in batches.
        gap = np.median(np.diff(levels))
        too_few_ties = (n - count) * 4 - n * (1 if consecutive else 0.45 / gap) < log_chance
        filtered = in_order and count == n >= 15 and gap <= 2 and levels[0] % 100 <= 3
        same_width = levels[0] > 0 and len(f"{levels[0]:.0f}") == len(f"{levels[-1]:.0f}")
        long = levels[0] >= (1e3 if in_order and gap < levels[0] / 100 else 1e6)
        return bool((steps == steps[0]).all() or too_few_ties or filtered or (same_width and long and stands_alone))
    if np.count_nonzero(steps) == count - 1:  # each level in one run
        even = (sizes == np.median(sizes)).mean() > 0.8 and np.median(sizes) > 1
        from_one = (
            consecutive
            and np.median(sizes) > 1
            and levels[0] % 100 == 1
            and count >= max(8, n / count)
            and sizes.max() <= 2 * n / count
        )
        return bool(even or from_one or (not in_order and count >= 8 and np.median(sizes) > 1))
    balanced = gammaln(n + 1) - count * gammaln(n / count + 1) - n * np.log(count)
    return bool(sizes.min() == sizes.max() < count and balanced < log_chance)


def _worth_a_look(top: np.ndarray) -> np.ndarray:
    """Ids come in runs or in many values. Passing over the other columns keeps wide files quick."""
    changes, variety = (np.count_nonzero(np.diff(each, axis=0), axis=0) for each in (top, np.sort(top, axis=0)))
    return (changes == variety) | (variety >= len(top) / 2)


def identifiers(values: np.ndarray, names: list[str], first_is_data: bool) -> list[int]:
    slabs = np.array_split(values[:20], 1 + len(names) // 5000, axis=1)
    whole = np.concatenate([~(slab % 1 > 0).any(axis=0) for slab in slabs])
    likely = np.concatenate([_worth_a_look(slab) for slab in slabs]) | (len(names) < 1000)
    size = np.log10(1 + np.fmax.reduce(values)[whole])
    found = []
    for j in np.flatnonzero(whole):
        named = bool(ID_NAME.fullmatch(names[j]) or LEFTOVER_NAME.fullmatch(names[j]))
        named = named or bool(UNIT_NAME.fullmatch(names[j]) and distinct_integers(values[:, j]))
        if not (named or likely[j]) or (j == 0 and first_is_data):
            continue
        column = values[:, j][np.isfinite(values[:, j])]
        if len(column) and not (column % 1).any():
            alone = len(size) < 1000 and (size > np.log10(1 + column.max()) - 1).sum() == 1
            if (named and np.ptp(column) > 1) or _is_identifier(column, np.log(CHANCE / len(names)), alone):
                found.append(int(j))
    return found if len(found) <= max(2, len(names) / 2) else []  # a table of ranks is all permutations
