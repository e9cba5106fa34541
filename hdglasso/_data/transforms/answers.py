"""Decides which columns hold answers on a scale, and so are ordinal.

A column is ordinal if it was declared so, or if it has few distinct values. Imputation leaves stray fractions among
such answers, which would make an item pass for a continuous variable. A column with strays is therefore refused.
"""

from collections.abc import Sequence

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._data.cleaning import is_fraction
from hdglasso._data.tables import Labels, labels_at, name_columns
from hdglasso._data.transforms.levels import Levels

MOST_LEVELS = 7  # of a column that counts as ordinal unasked
ROWS_PER_LEVEL = 4  # with fewer on average, fractions that take few values may be measurements all the same
FEW_STRAYS = 2  # distinct fractions, as an overall mean or those of two groups leave
STRAY_SHARE = 0.5  # of the whole answers; a mean of several items has more fractions
HEAPING = 8  # an answer on a scale is given so many times as often as any one imputed value
SPACING_TOLERANCE = 1e-3  # relative; lets a rescaled item that was saved with few digits count as evenly spaced


def _is_evenly_spaced(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(np.allclose(steps, steps[0], rtol=SPACING_TOLERANCE))


def _off_a_rescaled_scale(values: np.ndarray, most_levels: int) -> np.ndarray:
    """The one value that lies between the evenly spaced others, as an imputed mean does in a standardised item."""
    has_one_too_many = len(values) == most_levels + 1
    if has_one_too_many and len(values) > 3 and not _is_evenly_spaced(values):
        for k in range(1, len(values) - 1):
            if _is_evenly_spaced(np.delete(values, k)):
                return values[k : k + 1]
    return values[:0]


def _strays(values: np.ndarray, shares: np.ndarray, most_levels: int) -> np.ndarray:
    """Of a column's distinct values, the fractions that lie among what are otherwise answers on a scale."""
    is_stray = is_fraction(values)
    fractions = values[is_stray]
    whole = np.unique(np.round(values[~is_stray]))
    if not 2 <= len(whole) <= most_levels:
        return _off_a_rescaled_scale(values, most_levels)
    # Fractions can be the scale's own points: it may run in halves, or in any other even steps.
    is_in_halves = len(fractions) > FEW_STRAYS and not is_fraction(2 * fractions).any()
    if is_in_halves or (len(values) <= most_levels and _is_evenly_spaced(values)):
        return values[:0]
    answered = np.sort(shares[~is_stray])
    stray_share = shares[is_stray].sum()
    is_few = len(fractions) <= FEW_STRAYS and whole[0] < fractions.min() and fractions.max() < whole[-1]
    # The commonest answer counts only if the next stands out too: a measurement that is mostly 0 has no such second.
    is_skewed_item = answered[-2] > HEAPING * shares[is_stray].max()
    whole_share = answered.sum() if is_skewed_item else answered[:-1].sum()
    if is_few or stray_share < STRAY_SHARE * whole_share:
        return fractions
    return values[:0]


def _stray_values(strays: dict[int, list[float]], labels: Labels | None) -> ValueError:
    """The error for these strays, which are listed by the position of their column."""
    of_first_column = next(iter(strays.values()))
    shown = ", ".join(f"{value:.6g}" for value in of_first_column[:3])
    names = labels_at(strays, labels)
    as_missing = advice.get().make_missing(dict(zip(names, strays.values())))
    return ValueError(
        f"the answers in {name_columns(strays, labels)} have fractions among them, such as {shown}, as imputing "
        f"leaves, so it is unclear whether they are ordinal; {as_missing}, or {advice.get().declare_ordinal(names)}"
    )


def find_ordinal(
    data: np.ndarray, declared: Sequence[int], labels: Labels | None, most_levels: int = MOST_LEVELS
) -> np.ndarray:
    """Which columns are ordinal: those at the `declared` positions, and those with few values."""
    levels = Levels(data)
    is_declared = np.isin(np.arange(data.shape[1]), declared)
    n_fractions = levels.sum_by_column(is_fraction(levels.values))
    n_whole = levels.sizes - n_fractions
    is_mixed = (n_fractions > 0) & ((n_whole >= 2) | (levels.sizes == most_levels + 1))
    strays = {}
    for j in np.flatnonzero(is_mixed & ~is_declared).tolist():
        own = levels.of_column(j)
        found = _strays(levels.values[own], levels.shares[own], most_levels)
        if found.size:
            strays[j] = found.tolist()
    if strays:
        raise _stray_values(strays, labels)
    has_few_levels = levels.sizes <= most_levels
    levels_repeat = (~np.isnan(data)).sum(axis=0) >= ROWS_PER_LEVEL * levels.sizes
    return is_declared | (has_few_levels & ((n_fractions == 0) | levels_repeat))
