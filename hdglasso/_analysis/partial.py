"""Partial correlations that are nearly unbiased, a block of the matrix at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER
from hdglasso._base.compressed import expand, scale_entries
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.linalg import cholesky_or_none, symmetric_inverse
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.input import Input
from hdglasso._data.moments import square_root
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import name_columns
from hdglasso._solvers.regression import RegressionSolver

TOL = 1e-5
LEAST_VARIANCE = 1e-9  # of a residual; less means that the others determine the variable


@dataclass(frozen=True)
class Partials:
    """The matrix is ``residuals @ residuals.T + correction``, off its diagonal; if classical, its negative."""

    residuals: np.ndarray
    correction: sparse.csr_array
    error: float  # the standard error of an entry or, if `is_classical`, of its Fisher transform
    is_classical: bool

    def block(self, rows: slice) -> np.ndarray:
        """These rows, from their own first column on."""
        block = ((-1 if self.is_classical else 1) * self.residuals[rows]) @ self.residuals[rows.start :].T
        entries = self.correction[rows, rows.start :].tocoo()
        block[entries.row, entries.col] += entries.data
        return block


def _determined(columns: np.ndarray, sample: SampleCovariance) -> NoSolutionError:
    return NoSolutionError(
        f"other variables determine {name_columns(columns, sample.labels)}, as a duplicate or a total does, so there "
        "is no partial correlation; leave it out"
    )


def _classical(sample: SampleCovariance, n: int, team: _ext.Team) -> Partials:
    matrix = sample.stored(team)
    factor = cholesky_or_none(matrix + 1e-13 * np.eye(sample.p))
    if factor is None or factor.diagonal().min() ** 2 < LEAST_VARIANCE:
        raise _determined(np.abs(np.linalg.eigh(matrix)[1][:, 0]).argmax(keepdims=True), sample)
    rows = symmetric_inverse(matrix) @ factor
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return Partials(rows, sparse.csr_array(matrix.shape), (n - sample.p - 1) ** -0.5, True)


def _debiased(sample: SampleCovariance, n: int, team: _ext.Team, progress: bool | None) -> Partials:
    """With residuals e and coefficients b, a pair's is (e_j . e_k + b_jk |e_j|^2 + b_kj |e_k|^2) / (|e_j| |e_k|).

    Refitting each support by least squares gave less power and more false discoveries in simulations.
    """
    lam = np.sqrt(2 * np.log(max(sample.p / np.sqrt(n), 2)) / n)
    with Progress(1, "regressions", progress) as bar:
        team.watcher = bar.within_step
        (step,) = RegressionSolver(sample, True, TOL, MAX_ITER, None, None, team, False).solve(np.array([lam]), bar)
    rows = square_root(sample.stored(team)).T if sample.rows is None else sample.rows
    coef = expand(step.coefficients)
    residuals = rows - coef.T @ rows
    spreads = np.linalg.norm(residuals, axis=1)
    if (exact := np.flatnonzero(spreads**2 < LEAST_VARIANCE)).size:
        raise _determined(exact, sample)
    residuals /= spreads[:, None]
    scaled = scale_entries(coef, spreads, 1 / spreads)
    return Partials(residuals, sparse.csr_array(scaled + scaled.T), (n - 1) ** -0.5, False)


def partial_correlations(given: Input, n_threads: int | None, progress: bool | None) -> Partials:
    with working_team(n_threads, given.p) as team:
        sample, n = given.sample(team), given.n_samples
        return _classical(sample, n, team) if n > 2 * given.p else _debiased(sample, n, team, progress)
