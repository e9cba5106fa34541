"""Partial correlations that are nearly unbiased, a block of the matrix at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER
from hdglasso._base.compressed import expand, scale_entries
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.linalg import cholesky_or_none, symmetric_inverse
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.dependence import Dependence, measure_dependence, serial_autocorrelations, tamed
from hdglasso._data.moments import square_root
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._data.series import lists_patterns
from hdglasso._data.streamed import BlockRows
from hdglasso._data.tables import name_columns
from hdglasso._data.tails import heaviness
from hdglasso._solvers.regression import RegressionSolver

TOL = 1e-5
ROWS_PER_VARIABLE = 2  # With more independent rows than this, the tests are the classical ones.
PENALTY_GROWTH = 1.5  # for a regression with fewer rows than that for each predictor
LEAST_VARIANCE = 1e-9  # of a residual; less means that the others determine the variable


@dataclass(frozen=True)
class Partials:
    """The matrix is ``sign * residuals @ residuals.T + correction``, off its diagonal."""

    residuals: np.ndarray
    sign: int
    correction: sparse.csr_array
    error: float  # the standard error of an entry's Fisher transform, on independent Gaussian rows
    heaviness: np.ndarray  # of each variable's residuals
    dependence: Dependence  # of the residuals, which widens that error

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
    if sample.rows is None:
        assert isinstance(given, BlockRows)
        return ((block - sample.variables.means) / sample.variables.scales for block in given.blocks.blocks())
    return iter([sample.rows.T])


def _dependence(matrix: np.ndarray, sample: SampleCovariance) -> NoSolutionError:
    combination = np.linalg.eigh(matrix)[1][:, 0]
    if sample.p > 2 and ((combination > 1e-8).all() or (combination < -1e-8).all()):
        return NoSolutionError(
            "every row has the same sum, as log-ratios and shares do, so the others determine each variable and there "
            "are no partial correlations, even with one left out. Fit a path, and select from it"
        )
    return _determined(np.abs(combination).argmax(keepdims=True), sample)


def _classical(given: Rows, sample: SampleCovariance, variables: np.ndarray, team: _ext.Team) -> Partials:
    matrix = sample.dense(team)
    n = given.n_samples
    factor = cholesky_or_none(matrix + 1e-13 * np.eye(sample.p))
    if factor is None or factor.diagonal().min() ** 2 < LEAST_VARIANCE:
        raise _dependence(matrix, sample)
    precision = symmetric_inverse(matrix)
    rows = precision @ factor
    tails = heaviness((block @ precision for block in _standard_rows(given, sample)), n)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    dependence = measure_dependence(precision @ variables)
    return Partials(rows, -1, sparse.csr_array(matrix.shape), (n - sample.p - 1) ** -0.5, tails, dependence)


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


def _lasso_coefficients(
    sample: SampleCovariance, lam: float, most_predictors: float, team: _ext.Team, progress: bool | None
) -> sparse.csc_array:
    """A column for each response. One with too many predictors gets a larger penalty.

    Otherwise a hub with more neighbours than there are rows would be fitted exactly, and leave no residual.
    """
    solver = RegressionSolver(sample.screen, True, TOL, MAX_ITER, None, None, team, False)
    coef = sparse.csc_array((sample.p, sample.p))
    is_pending = np.ones(sample.p, bool)
    while is_pending.any():
        with Progress(1, "regressions", progress) as bar:
            team.watcher = bar.within_step
            (step,) = solver.solve(np.array([lam]), bar)
        fits = expand(step.coefficients)
        is_taken = is_pending & (np.diff(fits.indptr) <= most_predictors)
        coef += scale_entries(fits, np.ones(sample.p), is_taken)
        is_pending &= ~is_taken
        lam *= PENALTY_GROWTH
    return coef


def _debiased(
    given: Rows, sample: SampleCovariance, variables: np.ndarray, serial: float, team: _ext.Team, progress: bool | None
) -> Partials:
    """With residuals e and coefficients b, a pair's is the correlation of e_j + b_kj e_k with e_k + b_jk e_j.

    Those are what the other variables leave of the two, whatever the lasso did to b_kj and b_jk.
    Refitting each support by least squares gave less power and more false discoveries in simulations.
    `serial` rows count as one in setting the penalty.
    """
    n = given.n_samples
    effective_n = n / serial
    lam = np.sqrt(2 * np.log(max(sample.p / np.sqrt(effective_n), 2)) / effective_n)
    coef = _lasso_coefficients(sample, lam, n / ROWS_PER_VARIABLE, team, progress)
    rows = square_root(sample.dense(team)).T if sample.rows is None else sample.rows
    residuals = rows - coef.T @ rows
    spreads = np.linalg.norm(residuals, axis=1)
    if (exact := np.flatnonzero(spreads**2 < LEAST_VARIANCE)).size:
        raise _determined(exact, sample)
    residuals /= spreads[:, None]
    dependence = measure_dependence(variables - coef.T @ variables)
    cost = dependence.serial  # of a parameter, in rows
    freedom = max(n - 3 * cost - 2 * cost * coef.nnz / sample.p, 1)  # as Fisher's, given the predictors of both
    correction = _correction(residuals, scale_entries(coef, spreads, 1 / spreads), team)
    tails = heaviness((block - block @ coef for block in _standard_rows(given, sample)), n)
    return Partials(residuals, 1, correction, freedom**-0.5, tails, dependence)


def _of_series(
    given: Rows, sample: SampleCovariance, variables: np.ndarray, serial: float, team: _ext.Team, progress: bool | None
) -> Partials:
    """Least squares spends the slow part of a series first, so its residuals look more independent than they are.

    The dependence is therefore always that of the lasso's residuals.
    """
    debiased = _debiased(given, sample, variables, serial, team, progress)
    cost = debiased.dependence.serial  # of a parameter, in rows
    if given.n_samples <= ROWS_PER_VARIABLE * cost * given.p:
        return debiased
    freedom = max(given.n_samples - cost * (given.p + 1), 1)
    return replace(_classical(given, sample, variables, team), error=freedom**-0.5, dependence=debiased.dependence)


def partial_correlations(given: Rows, n_threads: int | None, progress: bool | None) -> Partials:
    with working_team(n_threads, given.p) as team:
        sample = given.sample(team)
        variables = given.leading_variables() if sample.rows is None else sample.rows
        if serial_autocorrelations(variables) is not None and lists_patterns(variables):
            variables = variables[:, np.random.default_rng(0).permutation(variables.shape[1])]  # it is no series
        has_all_samples = variables.shape[1] == given.n_samples
        if has_all_samples and (cut := tamed(variables)) is not None:
            variables = cut
            sample = SampleCovariance.of_rows(cut, sample.variances, sample.variables, team)

        dependence = Dependence(autocorrelations=serial_autocorrelations(variables))
        if not dependence.is_series:
            if given.n_samples > ROWS_PER_VARIABLE * given.p:
                partials = _classical(given, sample, variables, team)
            else:
                partials = _debiased(given, sample, variables, 1.0, team, progress)
            dependence = partials.dependence  # The residuals may be a series, under a factor that is none.
            if not dependence.is_series:
                return partials
        return _of_series(given, sample, variables, dependence.serial, team, progress)
