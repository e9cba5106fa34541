"""Partial correlations that are nearly unbiased, a block of the matrix at a time."""

from collections.abc import Iterator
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
from hdglasso._data.moments import square_root
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._data.streamed import BlockRows
from hdglasso._data.tables import name_columns
from hdglasso._solvers.regression import RegressionSolver
from hdglasso._study.tails import heaviness

TOL = 1e-5
LEAST_VARIANCE = 1e-9  # of a residual; less means that the others determine the variable


@dataclass(frozen=True)
class Partials:
    """The matrix is ``sign * residuals @ residuals.T + correction``, off its diagonal."""

    residuals: np.ndarray
    sign: int
    correction: sparse.csr_array
    error: float  # the standard error of an entry's Fisher transform
    heaviness: np.ndarray  # of each variable's residuals

    def block(self, rows: slice) -> np.ndarray:
        """These rows, from their own first column on."""
        block = (self.sign * self.residuals[rows]) @ self.residuals[rows.start :].T
        entries = self.correction[rows, rows.start :].tocoo()
        block[entries.row, entries.col] += entries.data
        return block


def _determined(columns: np.ndarray, sample: SampleCovariance) -> NoSolutionError:
    return NoSolutionError(
        f"other variables determine {name_columns(columns, sample.labels)}, as a duplicate or a total does, so there "
        "is no partial correlation; leave it out"
    )


def _standard_rows(given: Rows, sample: SampleCovariance) -> Iterator[np.ndarray]:
    if isinstance(given, BlockRows):
        return ((block - sample.variables.means) / sample.variables.scales for block in given.blocks.blocks())
    assert sample.rows is not None
    return iter([sample.rows.T])


def _dependence(matrix: np.ndarray, sample: SampleCovariance) -> NoSolutionError:
    combination = np.linalg.eigh(matrix)[1][:, 0]
    if sample.p > 2 and ((combination > 1e-8).all() or (combination < -1e-8).all()):
        return NoSolutionError(
            "every row has the same sum, as log-ratios and shares do, so the others determine each variable and there "
            "are no partial correlations, even with one left out. Fit a path, and select from it"
        )
    return _determined(np.abs(combination).argmax(keepdims=True), sample)


def _classical(given: Rows, sample: SampleCovariance, team: _ext.Team) -> Partials:
    matrix = sample.dense(team)
    n = given.n_samples
    factor = cholesky_or_none(matrix + 1e-13 * np.eye(sample.p))
    if factor is None or factor.diagonal().min() ** 2 < LEAST_VARIANCE:
        raise _dependence(matrix, sample)
    precision = symmetric_inverse(matrix)
    rows = precision @ factor
    tails = heaviness((block @ precision for block in _standard_rows(given, sample)), n)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return Partials(rows, -1, sparse.csr_array(matrix.shape), (n - sample.p - 1) ** -0.5, tails)


def _correction(residuals: np.ndarray, coef: sparse.csc_array, team: _ext.Team) -> sparse.csr_array:
    """For the pairs that predict each other: how their correlation changes once each has the other's part back."""
    pairs = sparse.triu(abs(coef) + abs(coef.T), 1, format="coo")
    if not pairs.nnz:
        return sparse.csr_array(coef.shape)
    a = coef[pairs.col, pairs.row]
    b = coef[pairs.row, pairs.col]
    c = Screen(np.ones(len(residuals)), None, residuals).entries(pairs.row, pairs.col, team)
    restored = (c * (1 + a * b) + a + b) / np.sqrt((1 + 2 * a * c + a * a) * (1 + 2 * b * c + b * b))
    return sparse.csr_array((restored - c, pairs.coords), coef.shape)


def _debiased(given: Rows, sample: SampleCovariance, team: _ext.Team, progress: bool | None) -> Partials:
    """With residuals e and coefficients b, a pair's is the correlation of e_j + b_kj e_k with e_k + b_jk e_j.

    Those are what the other variables leave of the two, whatever the lasso did to b_kj and b_jk.
    Refitting each support by least squares gave less power and more false discoveries in simulations.
    """
    n = given.n_samples
    lam = np.sqrt(2 * np.log(max(sample.p / np.sqrt(n), 2)) / n)
    with Progress(1, "regressions", progress) as bar:
        team.watcher = bar.within_step
        (step,) = RegressionSolver(sample.screen, True, TOL, MAX_ITER, None, None, team, False).solve(
            np.array([lam]), bar
        )
    rows = square_root(sample.dense(team)).T if sample.rows is None else sample.rows
    coef = expand(step.coefficients)
    residuals = rows - coef.T @ rows
    spreads = np.linalg.norm(residuals, axis=1)
    if (exact := np.flatnonzero(spreads**2 < LEAST_VARIANCE)).size:
        raise _determined(exact, sample)
    residuals /= spreads[:, None]
    freedom = max(n - 3 - 2 * coef.nnz / sample.p, 1)  # as Fisher's, given the predictors of both
    correction = _correction(residuals, scale_entries(coef, spreads, 1 / spreads), team)
    tails = heaviness((block - block @ coef for block in _standard_rows(given, sample)), n)
    return Partials(residuals, 1, correction, freedom**-0.5, tails)


def partial_correlations(given: Rows, n_threads: int | None, progress: bool | None) -> Partials:
    with working_team(n_threads, given.p) as team:
        sample = given.sample(team)
        if given.n_samples > 2 * given.p:
            return _classical(given, sample, team)
        return _debiased(given, sample, team, progress)
