"""Numbers that a file format stores in a way of its own."""

import numpy as np

STORAGE_ERROR = 1e-9  # how far from a whole number its storage may leave it
SAS_ZERO = 16.0**-65  # the least number of IBM's format, as which some readers return 0
PROBED_ROWS = 8  # a fraction in these first rows rules a column out, which spares a pass over most continuous ones
ENTRIES_AT_A_TIME = 2**17  # more make fewer calls, and larger temporary copies


def with_quiet_gaps(values: np.ndarray) -> np.ndarray:
    """The values with every NaN a quiet one, copied only if there are gaps.

    R's NA is a signalling NaN, at which NumPy's fmin and fmax forget all earlier values.
    """
    gaps = np.isnan(values)
    return np.where(gaps, np.nan, values) if gaps.any() else values


def as_float(values: np.ndarray) -> np.ndarray:
    """The values as float64, with NaN under any mask. The result may be the caller's own array."""
    with np.errstate(invalid="ignore"):  # which widening a signalling NaN raises
        if np.ma.isMaskedArray(values):
            return np.ma.filled(values.astype(float), np.nan)
        return values.astype(float, copy=False)


def is_stored_zero(values: np.ndarray) -> np.ndarray:
    """Which entries are the tiny number as which SAS's zero is read."""
    return (values > 0.99 * SAS_ZERO) & (values < 1.01 * SAS_ZERO)  # a file may hold it to two digits


def is_fraction(values: np.ndarray) -> np.ndarray:
    """Which entries are neither missing nor, up to their storage, whole numbers."""
    with np.errstate(invalid="ignore"):
        return np.abs(values - np.round(values)) > STORAGE_ERROR


def restore_whole_numbers(data: np.ndarray) -> None:
    """Round, in place, each column that holds whole numbers but for their storage: SAS's 0 arrives as 5e-79."""
    candidates = np.flatnonzero(~is_fraction(data[:PROBED_ROWS]).any(axis=0))
    step = max(1, ENTRIES_AT_A_TIME // len(data))
    for first in range(0, len(candidates), step):
        columns = candidates[first : first + step]
        values = data[:, columns]
        rounded = np.round(values)
        if np.array_equal(values, rounded):
            continue
        with np.errstate(invalid="ignore"):
            errors = np.fmax.reduce(np.abs(values - rounded))
        is_inexact = (errors > 0) & (errors <= STORAGE_ERROR)
        if is_inexact.any():
            is_inexact &= np.fmax.reduce(rounded) > np.fmin.reduce(rounded)  # or else it is just in tiny units
            data[:, columns[is_inexact]] = rounded[:, is_inexact] + 0.0  # which turns -0 into 0
