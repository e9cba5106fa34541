"""Sparse covariance matrices by thresholding."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from hdglasso._base.arguments import (
    Seed,
    check_choice,
    check_flag,
    check_lambdas,
    check_number,
    check_repeats,
    make_generator,
)
from hdglasso._base.parallel import count_jobs, run_tasks, task_seeds
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.centering import centered_rows
from hdglasso._data.tables import Labels, as_data
from hdglasso._data.units import require_workable_squares
from hdglasso.covariance._repair import repair_in_place

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRID_SIZE = 101
MATRICES_IN_THRESHOLDING = 7  # the most p x p arrays that are held at once
MATRICES_IN_REPAIR = 14


@dataclass(frozen=True, repr=False)
class ThresholdedCovariance:
    """The result of `threshold_covariance`.

    Attributes
    ----------
    covariance : sparse array of shape (p, p)
        The estimate.
    threshold : float
        The threshold used.
    thresholds, risk : ndarray or None
        The candidates, and each one's mean squared Frobenius distance between the halves of a split.
    labels : list
        The variables' names, or 0 to p - 1.
    """

    covariance: sparse.csc_array
    threshold: float
    thresholds: np.ndarray | None
    risk: np.ndarray | None
    labels: Labels

    def __repr__(self) -> str:
        p, kept = len(self.labels), sparse.triu(self.covariance, 1).nnz
        return f"ThresholdedCovariance({p} variables, threshold={self.threshold:.4g}, {kept} pairs kept)"

    def plot(self) -> Figure:
        """Draw the risk curve and the estimate."""
        from hdglasso.plots import plot_thresholding

        return plot_thresholding(self)


def _sample_covariance(data: np.ndarray) -> np.ndarray:
    rows = centered_rows(data, False)
    return rows @ rows.T


def _risk_of_split(data: np.ndarray, thresholds: np.ndarray, soft: bool, seed: int) -> np.ndarray:
    """All the increasing thresholds in one pass: each entry counts for those that it survives."""
    first, second = map(_sample_covariance, np.array_split(np.random.default_rng(seed).permutation(data), 2))
    upper = ~np.tri(len(first), dtype=bool)
    diagonal = ((first.diagonal() - second.diagonal()) ** 2).sum()
    train, test = first[upper], second[upper]
    survived = thresholds.searchsorted(np.abs(train), side="right")

    def over_survivors(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(survived, values, len(thresholds) + 1)[::-1].cumsum()[::-1][1:]

    risk = (test**2).sum() + over_survivors(train * (train - 2 * test))
    if soft:
        risk += thresholds * (thresholds * over_survivors(None) - 2 * over_survivors(np.sign(train) * (train - test)))
    return diagonal + 2 * risk


def threshold_covariance(
    data: Any,
    *,
    threshold: float | None = None,
    method: str = "hard",
    thresholds: Any = None,
    n_splits: int = 20,
    repair: bool = True,
    seed: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ThresholdedCovariance:
    """Set the small entries of the sample covariance (divisor n) to zero. Variances are always kept.

    Parameters
    ----------
    data : array or DataFrame of shape (n, p)
        One threshold serves all pairs, so the columns should have comparable scales.
    threshold : float, optional
        By default the one for which a thresholded half of the rows best predicts the other half.
    method : {"hard", "soft"}
        Keep entries of at least the threshold's size as they are, or shrink them by it.
    thresholds : sequence of float, optional
        The candidates. By default 101, from 0 to 1.5 times the largest covariance.
    n_splits : int
        How many random half-splits to average.
    repair : bool
        Thresholding can leave negative eigenvalues. By default the kept covariances are then adjusted, as little
        as possible on the correlation scale, to give a valid covariance with the same variances and zeros.
        False returns the thresholded matrix as it is.
    seed, n_jobs, progress
        As in `hdglasso.select`.

    Returns
    -------
    ThresholdedCovariance

    References
    ----------
    Bickel and Levina (2008). Covariance regularization by thresholding. Annals of Statistics 36.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.covariance import threshold_covariance
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> threshold_covariance(data, threshold=2).covariance.nnz  # the variances stay
    6
    """
    soft, repair = check_choice("method", method, ("hard", "soft")) == "soft", check_flag("repair", repair)
    if threshold is not None and thresholds is not None:
        raise ValueError("pass threshold or thresholds, not both")
    matrix, labels = as_data(data, fewest_rows=4 if threshold is None else 2)
    require_workable_squares(matrix, "data", labels, 2)
    p, grid, risk = matrix.shape[1], None, None
    matrices_held = MATRICES_IN_REPAIR if repair else MATRICES_IN_THRESHOLDING
    require_memory(8.0 * matrices_held * p * p, f"thresholding the covariances of {p:,} variables")
    with serial_blas:
        estimate = _sample_covariance(matrix)
        variances = estimate.diagonal().copy()
        np.fill_diagonal(estimate, 0)
        if threshold is None:
            default = np.linspace(0, 1.5 * np.abs(estimate).max(), GRID_SIZE)
            grid = default if thresholds is None else np.unique(check_lambdas("thresholds", thresholds))
            seeds = task_seeds(make_generator(seed), check_repeats("n_splits", n_splits))
            work, jobs = partial(_risk_of_split, matrix, grid, soft), count_jobs(n_jobs, 48 * p * p)
            risk = np.mean(list(run_tasks(work, seeds, jobs, "splits", progress)), axis=0)
            threshold = float(grid[risk.argmin()])
        estimate[np.abs(estimate) < check_number("threshold", threshold)] = 0
        if soft:
            estimate -= threshold * np.sign(estimate)
        np.fill_diagonal(estimate, variances)
        if repair:
            repair_in_place(estimate)
    return ThresholdedCovariance(sparse.csc_array(estimate), threshold, grid, risk, labels or list(range(p)))
