"""Finds columns that number the samples or their groups, and measure nothing.

A column of whole numbers is suspected for its name, or for one of three patterns:

- nearly every row has its own number, and the numbers are too regular or too long for measurements;
- each number fills one run of rows, as the ids of subjects with several rows do;
- every number is equally common, which counts would seldom be.
"""

import re

import numpy as np
from scipy.special import gammaln

from hdglasso._data.identifiers import ID_NAME, distinct_integers
from hdglasso._io.files.labels import LEFTOVER_NAME

CHANCE = 1e-4  # of a table of measurements holding such a column
# Sparse ids in no order look like counts. Such a name is reason to ask about them, though never to drop a column.
UNIT_NAME = re.compile(r"(?i:subject|participant)\W?(no|nr|number)?\.?")

# Smaller patterns than these arise by chance.
FEWEST_ROWS = 8
FEWEST_LEVELS = 4
FEWEST_RUNS = 8
FEWEST_FILTERED_ROWS = 15

NEARLY_DISTINCT = 0.95  # the share of the rows that must have a number of their own
EVIDENCE_PER_ROW = 0.45  # against measurements, from a row without a tie; it is divided by the gap between values
EVIDENCE_PER_TIE = 4  # for measurements
LONG_ID = 1e6
LONG_ID_IN_ORDER = 1e3  # ids may be shorter if they are sorted and close together
MOSTLY_EVEN = 0.8  # the share of the runs that must have the same length

# How much is looked at. More would be surer, and slower.
PROBED_ROWS = 20
COLUMNS_AT_A_TIME = 5000
WIDE = 1000  # of so many columns, only those that look like ids in the probed rows are examined


def _are_ids_of_rows(levels: np.ndarray, steps: np.ndarray, log_chance: float, stands_alone: bool) -> bool:
    """For a column in which nearly every row has its own number. `steps` are the changes from row to row."""
    if (steps == steps[0]).all():
        return True
    n = len(steps) + 1
    n_ties = n - len(levels)
    # Measurements as close together would tie often. The median gap allows for ids that come in batches.
    gap = np.median(np.diff(levels))
    evidence_per_row = 1 if _are_consecutive(levels) else EVIDENCE_PER_ROW / gap
    if n_ties * EVIDENCE_PER_TIE - n * evidence_per_row < log_chance:
        return True
    in_order = _is_monotone(steps)
    starts_near_one = levels[0] % 100 <= 3  # as 1, 101 and 1002 do
    if in_order and n_ties == 0 and n >= FEWEST_FILTERED_ROWS and gap <= 2 and starts_near_one:
        return True  # row numbers, after some rows were filtered out
    same_width = levels[0] > 0 and len(f"{levels[0]:.0f}") == len(f"{levels[-1]:.0f}")
    are_close = gap < levels[0] / 100
    least = LONG_ID_IN_ORDER if in_order and are_close else LONG_ID
    return bool(same_width and levels[0] >= least and stands_alone)


def _are_ids_of_runs(levels: np.ndarray, sizes: np.ndarray, steps: np.ndarray) -> bool:
    """For a column in which each number fills one run of rows, of these `sizes`."""
    usual_size = np.median(sizes)
    if usual_size <= 1:
        return False
    if (sizes == usual_size).mean() > MOSTLY_EVEN:
        return True
    if len(levels) < FEWEST_RUNS:
        return False
    if not _is_monotone(steps):  # a measurement comes in runs only if the rows were sorted by it
        return True
    mean_size = (len(steps) + 1) / len(levels)
    counts_from_one = _are_consecutive(levels) and levels[0] % 100 == 1
    return bool(counts_from_one and len(levels) >= mean_size and sizes.max() <= 2 * mean_size)


def _is_monotone(steps: np.ndarray) -> bool:
    return bool((steps >= 0).all() or (steps <= 0).all())


def _are_consecutive(levels: np.ndarray) -> bool:
    return bool(levels[-1] - levels[0] == len(levels) - 1)


def _is_identifier(column: np.ndarray, log_chance: float, stands_alone: bool) -> bool:
    """Whether whole numbers have a pattern of ids. `stands_alone` says that no other column has such large ones."""
    levels, sizes = np.unique(column, return_counts=True)
    n = len(column)
    count = len(levels)
    if count < FEWEST_LEVELS or n < FEWEST_ROWS:
        return False
    steps = np.diff(column)
    if count > NEARLY_DISTINCT * n:
        return _are_ids_of_rows(levels, steps, log_chance, stands_alone)
    if np.count_nonzero(steps) == count - 1:
        return _are_ids_of_runs(levels, sizes, steps)
    # The multinomial probability that equally likely levels come out equally common.
    log_of_balance = gammaln(n + 1) - count * gammaln(n / count + 1) - n * np.log(count)
    return bool(sizes.min() == sizes.max() < count and log_of_balance < log_chance)


def _worth_a_look(top: np.ndarray) -> np.ndarray:
    """Which columns come in runs or in many values, as ids do. Passing over the others keeps wide files quick."""
    changes = np.count_nonzero(np.diff(top, axis=0), axis=0)
    variety = np.count_nonzero(np.diff(np.sort(top, axis=0), axis=0), axis=0)
    return (changes == variety) | (variety >= len(top) / 2)


def _is_named_as_id(name: str, column: np.ndarray) -> bool:
    if ID_NAME.fullmatch(name) or LEFTOVER_NAME.fullmatch(name):
        return True
    return bool(UNIT_NAME.fullmatch(name) and distinct_integers(column))


def identifiers(values: np.ndarray, names: list[str], first_is_data: bool) -> list[int]:
    """The positions of the columns that could be ids. With `first_is_data`, the user has vouched for the first."""
    slabs = np.array_split(values[:PROBED_ROWS], 1 + len(names) // COLUMNS_AT_A_TIME, axis=1)
    whole = np.concatenate([~(slab % 1 > 0).any(axis=0) for slab in slabs])
    likely = np.concatenate([_worth_a_look(slab) for slab in slabs]) | (len(names) < WIDE)
    digits = np.log10(1 + np.fmax.reduce(values)[whole])  # of the largest value, in each column of whole numbers
    log_chance = np.log(CHANCE / len(names))
    found = []
    for j in np.flatnonzero(whole):
        is_named = _is_named_as_id(names[j], values[:, j])
        if not (is_named or likely[j]) or (j == 0 and first_is_data):
            continue
        column = values[:, j][np.isfinite(values[:, j])]
        if not len(column) or (column % 1).any():
            continue
        stands_alone = len(digits) < WIDE and (digits > np.log10(1 + column.max()) - 1).sum() == 1
        if (is_named and np.ptp(column) > 1) or _is_identifier(column, log_chance, stands_alone):
            found.append(int(j))
    if len(found) > max(2, len(names) / 2):  # a table of ranks is all permutations
        return []
    return found
