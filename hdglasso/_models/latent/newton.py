"""Proximal Newton steps on the latent model's T, with L at its best, for problems on which the fixed point crawls.

That happens where a factor all but determines a variable. A step minimises a quadratic model of the objective plus the
lasso's penalty, over the entries of T that are non-zero or violate their conditions.

Let V hold the eigenvectors of (S - mu I) T, of length 1 in T, and e their eigenvalues; those above 1 are the factors.
For a change D of T, the Hessian multiplies V' D V entry by entry: by 1 outside the factors, by 0 among them, and by
e_i (1 - e_j) / (e_i - e_j) between factor i and another j. Damping adds a constant to all of these.

The Hessian jumps where an eigenvalue crosses 1, so the steps are quick only once the number of factors has settled.
"""

import numpy as np
from scipy.linalg import solve_triangular

from hdglasso import _ext
from hdglasso._base.resources import interruptible, require_memory
from hdglasso._solvers.kronecker import kronecker_on_pairs

HESSIANS = 7  # matrices of the Hessian's size, at the peak
LASSO_TOL = 1e-12


def _copies(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """How often a symmetric matrix holds each pair's value."""
    return np.where(rows == columns, 1, 2)


def _hessian(
    shifted: np.ndarray, t: np.ndarray, damping: float, rows: np.ndarray, columns: np.ndarray, most_factors: int | None
) -> np.ndarray:
    """The damped Hessian in the values of these pairs."""
    root = np.linalg.cholesky(t)
    values, vectors = interruptible(np.linalg.eigh, root.T @ shifted @ root)
    vectors = solve_triangular(root.T, vectors)
    is_factor = values > 1
    if most_factors is not None:
        is_factor[: len(values) - most_factors] = False
    other_vectors = vectors[:, ~is_factor]
    other_values = np.minimum(values[~is_factor], 1)  # a factor that is left out would make the Hessian indefinite

    outside = other_vectors @ other_vectors.T
    inverse = vectors @ vectors.T
    hessian = kronecker_on_pairs(outside, outside, rows, columns)
    hessian += damping * kronecker_on_pairs(inverse, inverse, rows, columns)
    for value, vector in zip(values[is_factor], vectors.T[is_factor]):
        multipliers = value * (1 - other_values) / (value - other_values)
        between = (other_vectors * multipliers) @ other_vectors.T
        hessian += 2 * kronecker_on_pairs(np.outer(vector, vector), between, rows, columns)
    copies = _copies(rows, columns)
    return (hessian + hessian.T) * np.outer(copies, copies) / 4


def free_pairs(t: np.ndarray, slack: np.ndarray, bound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the entries in T's upper triangle that a step may change."""
    rows, columns = np.nonzero(np.triu((t != 0) | (np.abs(slack) > bound)))
    return rows, columns


def newton_target(
    shifted: np.ndarray,
    t: np.ndarray,
    slack: np.ndarray,
    bound: np.ndarray,
    damping: float,
    team: _ext.Team,
    most_factors: int | None = None,
) -> np.ndarray:
    """The T that minimises the quadratic model with the penalty. That is a lasso, whose zeros are exact.

    `shifted` is S - mu I, `slack` is inv(T - L) - S, and `bound` holds each entry's penalty.
    """
    rows, columns = free_pairs(t, slack, bound)
    require_memory(8.0 * HESSIANS * len(rows) ** 2, f"a Newton step on {len(rows):,} entries")
    gram = _hessian(shifted, t, damping, rows, columns, most_factors)

    # The lasso's kernel needs a unit diagonal.
    scale = gram.diagonal() ** -0.5
    gram *= np.outer(scale, scale)
    np.fill_diagonal(gram, 1)
    copies = _copies(rows, columns)
    codes = (t[rows, columns] / scale)[None]
    pulls = copies * slack[rows, columns] * scale
    penalties = copies * bound[rows, columns] * scale
    source = _ext.Source(np.ones(len(gram)), gram)
    _ext.encode(source, codes @ gram + pulls, codes, 1.0, penalties, False, LASSO_TOL, team)

    target = np.zeros_like(t)
    target[rows, columns] = codes[0] * scale
    target[columns, rows] = target[rows, columns]
    return target
