"""Partial correlations that are nearly unbiased, a block of the matrix at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._base.arguments import MAX_ITER
from hdglasso._base.compressed import expand, scale_entries
from hdglasso._base.errors import NoSolutionError
from hdglasso._base.linalg import cholesky_or_none, eigenvalues_exceed, symmetric_inverse
from hdglasso._base.progress import Progress
from hdglasso._base.resources import working_team
from hdglasso._data.clusters import dependence_under, serial_dependence
from hdglasso._data.dependence import Dependence, tamed
from hdglasso._data.design import Design
from hdglasso._data.moments import square_root
from hdglasso._data.rows import MOST_MEASURED_ENTRIES, Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.screen import Screen
from hdglasso._data.streamed import BlockRows
from hdglasso._data.tables import name_columns
from hdglasso._data.tails import heaviness
from hdglasso._data.transforms.clr import counts_with_logs
from hdglasso._models.stepwise.search import correlations_behind_log_ratios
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
    n: float  # the number of rows, less what the design costs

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


@dataclass(frozen=True)
class _Data:
    """S, and the rows on which its errors are measured."""

    given: Rows
    sample: SampleCovariance
    variables: np.ndarray  # p x n, standardised; of the first rows, if there are very many
    design: Design  # of those

    @property
    def n(self) -> float:
        """The number of rows, less what the design costs."""
        return self.sample.n_samples

    def dependence(self, residuals: np.ndarray) -> Dependence:
        return dependence_under(self.design, residuals, self.variables)

    def heaviness(self, residuals_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Over all the rows where that is easy, since a rare event may be missing from the first."""
        given = self.given
        info = self.sample.variables
        if (
            isinstance(given, BlockRows)
            and self.sample.rows is None
            and given.design.is_plain
            and info.means is not None
        ):
            blocks = ((block - info.means) / info.scales for block in given.blocks.blocks())
            return heaviness(map(residuals_of, blocks), given.n_samples)
        evened = self.design.evened(self.variables).T
        return heaviness([residuals_of(evened)], len(evened))


def _classical(data: _Data, team: _ext.Team) -> Partials:
    sample = data.sample
    matrix = sample.dense(team)
    factor = cholesky_or_none(matrix + 1e-13 * np.eye(sample.p))
    if factor is None or factor.diagonal().min() ** 2 < LEAST_VARIANCE:
        combination = np.linalg.eigh(matrix)[1][:, 0]
        raise _determined(np.abs(combination).argmax(keepdims=True), sample)
    precision = symmetric_inverse(matrix)
    rows = precision @ factor
    tails = data.heaviness(lambda block: block @ precision)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    dependence = data.dependence(precision @ data.variables)
    return Partials(
        rows, -1, sparse.csr_array(matrix.shape), (data.n - sample.p - 1) ** -0.5, tails, dependence, data.n
    )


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


def _debiased(data: _Data, serial: float, team: _ext.Team, progress: bool | None) -> Partials:
    """With residuals e and coefficients b, a pair's is the correlation of e_j + b_kj e_k with e_k + b_jk e_j.

    Those are what the other variables leave of the two, whatever the lasso did to b_kj and b_jk.
    Refitting each support by least squares gave less power and more false discoveries in simulations.
    `serial` rows count as one in setting the penalty.
    """
    sample = data.sample
    n = data.n
    effective_n = n / serial
    lam = np.sqrt(2 * np.log(max(sample.p / np.sqrt(effective_n), 2)) / effective_n)
    coef = _lasso_coefficients(sample, lam, n / ROWS_PER_VARIABLE, team, progress)
    rows = square_root(sample.dense(team)).T if sample.rows is None else sample.rows
    residuals = rows - coef.T @ rows
    spreads = np.linalg.norm(residuals, axis=1)
    if (exact := np.flatnonzero(spreads**2 < LEAST_VARIANCE)).size:
        raise _determined(exact, sample)
    residuals /= spreads[:, None]
    dependence = data.dependence(data.variables - coef.T @ data.variables)
    cost = dependence.serial  # of a parameter, in rows
    freedom = max(n - 3 * cost - 2 * cost * coef.nnz / sample.p, 1)  # as Fisher's, given the predictors of both
    correction = _correction(residuals, scale_entries(coef, spreads, 1 / spreads), team)
    tails = data.heaviness(lambda block: block - block @ coef)
    return Partials(residuals, 1, correction, freedom**-0.5, tails, dependence, n)


def _of_series(data: _Data, serial: float, team: _ext.Team, progress: bool | None) -> Partials:
    """Least squares spends the slow part of a series first, so its residuals look more independent than they are.

    The dependence is therefore always that of the lasso's residuals.
    """
    debiased = _debiased(data, serial, team, progress)
    cost = debiased.dependence.serial  # of a parameter, in rows
    p = data.sample.p
    if data.n <= ROWS_PER_VARIABLE * cost * p:
        return debiased
    freedom = max(data.n - cost * (p + 1), 1)
    return replace(_classical(data, team), error=freedom**-0.5, dependence=debiased.dependence)


def _with_zeros_scored(given: Rows) -> Rows:
    """For mclr, whose latent correlations have no tests: counts whose plain log-ratios are its normal scores."""
    transform = given.prepared().transform
    logs = transform.values() * transform.spreads_of_logs()
    return given.with_values(counts_with_logs(logs), replace(given.preparation, transform="clr"))


def _data_of(given: Rows, team: _ext.Team) -> _Data:
    """With a heavy tail cut down, and log-ratios given back their mean."""
    if not given.preparation.kind.is_pearson:
        given = _with_zeros_scored(given)
    sample = given.sample(team)
    measured = given if sample.rows is not None else given.leading(MOST_MEASURED_ENTRIES)
    variables = measured.prepared().centered() if sample.rows is None else sample.rows
    design = measured.design.of_units
    completed = None
    if sample.n_samples > given.p and not eigenvalues_exceed(sample.dense(team), LEAST_VARIANCE):
        completed = correlations_behind_log_ratios(given, sample, team)
    if measured is given and design.weights is None and (cut := tamed(variables, design.unevenness)) is not None:
        variables = cut
        of_cut = SampleCovariance.of_rows(cut, sample.variances, sample.variables, team)
        sample = replace(of_cut, n_samples=sample.n_samples)
    if completed is not None:
        sample = replace(sample, matrix=completed, rows=None)
    return _Data(given, sample, variables, design)


def partial_correlations(given: Rows, n_threads: int | None, progress: bool | None) -> Partials:
    with working_team(n_threads, given.p) as team:
        data = _data_of(given, team)
        dependence = serial_dependence(data.variables, data.design)
        if dependence.serial == 1:
            has_many_rows = data.n > ROWS_PER_VARIABLE * given.p
            partials = _classical(data, team) if has_many_rows else _debiased(data, 1.0, team, progress)
            dependence = partials.dependence  # The residuals may be a series, under a factor that is none.
            if dependence.serial == 1:
                return partials
        return _of_series(data, dependence.serial, team, progress)
