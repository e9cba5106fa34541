"""Proximal Newton steps on the latent model's T, with L at its best, for problems on which the fixed point crawls.

That happens where a factor all but determines a variable. With eigenvectors V of (S - mu I) T, of length 1 in T, the
Hessian multiplies V' D V entry by entry: by 1 outside the factors, by 0 among them, and by e_i (1 - e_j) / (e_i - e_j)
between factor i and another j.
"""

import numpy as np
from scipy.linalg import solve_triangular

from hdglasso import _ext
from hdglasso._base.resources import interruptible, require_memory

MOST_UNKNOWNS = 2500  # the Hessian is dense


def _kronecker(first: np.ndarray, second: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of D -> first D second + second D first, on these pairs."""
    one, other = first[rows], second[columns]
    half = one[:, rows] * other[:, columns] + one[:, columns] * other[:, rows]
    one, other = first[columns], second[rows]
    return half + one[:, rows] * other[:, columns] + one[:, columns] * other[:, rows]


def _hessian(shifted: np.ndarray, t: np.ndarray, damping: float, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    factor = np.linalg.cholesky(t)
    values, vectors = interruptible(np.linalg.eigh, factor.T @ shifted @ factor)
    vectors, is_factor = solve_triangular(factor.T, vectors), values > 1
    rest, others = vectors[:, ~is_factor], values[~is_factor]
    inside, inverse = rest @ rest.T, vectors @ vectors.T
    hessian = _kronecker(inside, inside, rows, columns) + damping * _kronecker(inverse, inverse, rows, columns)
    for value, vector in zip(values[is_factor], vectors.T[is_factor]):
        between = (rest * (value * (1 - others) / (value - others))) @ rest.T
        hessian += 2 * _kronecker(np.outer(vector, vector), between, rows, columns)
    counts = 1 + (rows != columns)
    return (hessian + hessian.T) * np.outer(counts, counts) / 8


def free_pairs(t: np.ndarray, slack: np.ndarray, bound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = np.nonzero(np.triu((t != 0) | (np.abs(slack) > bound)))
    return rows, columns


def newton_target(
    shifted: np.ndarray, t: np.ndarray, slack: np.ndarray, bound: np.ndarray, damping: float, team: _ext.Team
) -> np.ndarray:
    """The minimiser of the quadratic model with the penalty: a lasso, whose zeros are exact."""
    rows, columns = free_pairs(t, slack, bound)
    require_memory(56.0 * len(rows) ** 2, f"a Newton step on {len(rows):,} entries")
    gram, counts = _hessian(shifted, t, damping, rows, columns), 1 + (rows != columns)
    scale = gram.diagonal() ** -0.5
    gram *= np.outer(scale, scale)
    np.fill_diagonal(gram, 1)
    codes, pulls = (t[rows, columns] / scale)[None], counts * slack[rows, columns] * scale
    source, penalties = _ext.Source(np.ones(len(gram)), gram), counts * bound[rows, columns] * scale
    _ext.encode(source, codes @ gram + pulls, codes, 1.0, penalties, False, 1e-12, team)
    target = np.zeros_like(t)
    target[rows, columns] = target[columns, rows] = codes[0] * scale
    return target
