"""Columns in which a thousands separator was read as the decimal mark."""

import numpy as np

PROBED_ROWS = 200  # spread over the table; more would be surer, and slower
ENTRIES_AT_A_TIME = 2**17  # more make fewer calls, and larger temporary copies
FEWEST_OF_EACH_KIND = 3  # whole values, and values with decimals
THIRD_DECIMAL_SHARE = 0.6  # of the values with decimals, more than this must use the third
WHOLE_OVER_SPLIT = 5  # the median whole value must be so many times the largest with decimals


def split_by_a_separator(values: np.ndarray) -> list[int]:
    """The columns that mix whole numbers below 1,000 with much smaller ones of three decimals, as 575 and 1.595."""
    probed = values[:: 1 + len(values) // PROBED_ROWS]
    slabs = np.array_split(probed, 1 + probed.size // ENTRIES_AT_A_TIME, axis=1)
    mixed = np.concatenate([(slab % 1 == 0).any(axis=0) & (slab % 1 > 0).any(axis=0) for slab in slabs])
    found = []
    for j in np.flatnonzero(mixed & (np.fmax.reduce(probed) < 1000)):
        column = np.abs(probed[:, j][probed[:, j] != 0])
        whole = column[column % 1 == 0]
        split = column[column % 1 > 0]
        if min(len(whole), len(split)) < FEWEST_OF_EACH_KIND:
            continue
        uses_third_decimal = (np.round(split, 2) != split).mean() > THIRD_DECIMAL_SHARE
        are_thousandths = uses_third_decimal and (np.round(split, 3) == split).all()
        if are_thousandths and split.min() > 1 and np.median(whole) > WHOLE_OVER_SPLIT * split.max():
            found.append(int(j))
    return found
