"""The dense Hessians of Newton's methods whose unknowns are entries of a symmetric matrix."""

import numpy as np

MOST_UNKNOWNS = 2500  # such a Hessian takes 50 MB, and some tenths of a second to factorise


def kronecker_on_pairs(first: np.ndarray, second: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The matrix of the map D -> (first D second + second D first) / 2, on the pairs (rows[a], columns[a]).

    All three matrices are symmetric. Entry (a, b) is the image at pair a of the D that has 1 added at pair b and 1 at
    its mirror image, so that a diagonal pair gets 2.
    """

    def one_order(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        by_row = left[rows]
        by_column = right[columns]
        return by_row[:, rows] * by_column[:, columns] + by_row[:, columns] * by_column[:, rows]

    if first is second:
        return one_order(first, first)
    return (one_order(first, second) + one_order(second, first)) / 2
