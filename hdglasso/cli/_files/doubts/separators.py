"""Columns in which a thousands separator was read as the decimal mark."""

import numpy as np


def split_by_a_separator(values: np.ndarray) -> list[int]:
    """Their large values are all whole and below 1,000, and their small ones have three decimals."""
    top, found = values[:: 1 + len(values) // 200], []
    slabs = np.array_split(top, 1 + top.size // 2**17, axis=1)
    mixed = np.concatenate([(slab % 1 == 0).any(axis=0) & (slab % 1 > 0).any(axis=0) for slab in slabs])
    for j in np.flatnonzero(mixed & (np.fmax.reduce(top) < 1000)):
        column = np.abs(top[:, j][top[:, j] != 0])
        whole, split = column[column % 1 == 0], column[column % 1 > 0]
        if min(len(whole), len(split)) < 3:
            continue
        thousandths = (np.round(split, 3) == split).all() and (np.round(split, 2) != split).mean() > 0.6
        if thousandths and split.min() > 1 and np.median(whole) > 5 * split.max():
            found.append(int(j))
    return found
