"""Covariance matrices that are low rank plus diagonal."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize

from hdglasso._base.arguments import Seed, check_integer, check_number, make_generator
from hdglasso._base.errors import ConvergenceWarning, warn
from hdglasso._base.progress import Progress
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.centering import centered_rows, reject_constant_columns
from hdglasso._data.frames import as_pandas
from hdglasso._data.input import CovarianceInput
from hdglasso._data.intake import check_input
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import Labels, as_data, as_finite, labelled, name_columns
from hdglasso._data.units import Variables, require_workable_squares

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Spectrum = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, repr=False)
class FactorCovariance:
    """``loadings @ factor_covariance @ loadings.T + diag(noise_variances)``, kept in that form.

    Attributes
    ----------
    loadings : ndarray of shape (p, k)
        In the data's units. Latent ones are unrotated.
    factor_covariance : ndarray of shape (k, k)
        The identity for latent factors.
    noise_variances : ndarray of shape (p,)
        What the factors leave unexplained.
    uniquenesses : ndarray of shape (p,)
        The same as a share of each variance, as R's ``factanal`` reports it.
    covariance : array or DataFrame of shape (p, p)
        The full matrix, made each time it is read.
    labels, factor_labels : list
        Names, or positions.
    residual : float
        For latent factors, the largest projected gradient in the log uniquenesses; otherwise 0.
    """

    loadings: np.ndarray
    factor_covariance: np.ndarray
    noise_variances: np.ndarray
    factor_labels: Labels
    residual: float
    _labels: Labels | None

    def __repr__(self) -> str:
        return "FactorCovariance({} variables, {} factors)".format(*self.loadings.shape)

    @property
    def labels(self) -> Labels:
        return self._labels or list(range(len(self.loadings)))

    def _standard_loadings(self) -> np.ndarray:
        return self.loadings @ np.linalg.cholesky(self.factor_covariance)

    @property
    def uniquenesses(self) -> np.ndarray:
        variances = (self._standard_loadings() ** 2).sum(axis=1) + self.noise_variances
        return np.divide(self.noise_variances, variances, out=np.ones_like(variances), where=variances > 0)

    @property
    def covariance(self) -> Any:
        require_memory(8.0 * len(self.loadings) ** 2, "the full covariance matrix")
        loadings = self._standard_loadings()
        matrix = loadings @ loadings.T
        matrix[np.diag_indices_from(matrix)] += self.noise_variances
        return labelled(matrix, self._labels, self._labels)

    def solve(self, right: Any) -> np.ndarray:
        """``inv(covariance) @ right`` for a vector or matrix with p rows, without any p x p matrix."""
        if (exact := np.flatnonzero(self.uniquenesses * self.noise_variances.astype(bool) < 1e-14)).size:
            raise ValueError(f"{name_columns(exact, self._labels)} has no variance apart from the factors")
        loadings = self._standard_loadings()
        weighted = loadings / self.noise_variances[:, None]
        plain = (as_finite(right, "right").T / self.noise_variances).T
        core = np.eye(loadings.shape[1]) + loadings.T @ weighted
        return plain - weighted @ np.linalg.solve(core, loadings.T @ plain)

    def plot(self) -> Figure:
        """Draw the loadings and the uniquenesses."""
        from hdglasso.plots import plot_factors

        return plot_factors(self)


def factor_covariance(data: Any, factors: Any) -> FactorCovariance:
    """Estimate a covariance by regressing each variable on observed factors. All divisors are n.

    Parameters
    ----------
    data : array or DataFrame of shape (n, p)
        The variables.
    factors : array, Series or DataFrame of shape (n, k) or (n,)
        The factors, on the same rows.

    Returns
    -------
    FactorCovariance

    References
    ----------
    Fan, Fan and Lv (2008). High dimensional covariance matrix estimation using a factor model. Journal of
    Econometrics 147.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.covariance import factor_covariance
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> factor_covariance(data[:, 2:], factors=data[:, :2]).loadings.shape
    (4, 2)
    """
    have_row_labels = hasattr(data, "iloc") and hasattr(factors, "iloc")
    factors = as_pandas(factors)
    if np.ndim(factors) == 1:
        factors = factors.to_frame() if hasattr(factors, "to_frame") else np.reshape(factors, (-1, 1))
    (matrix, labels), (values, factor_labels) = as_data(data), as_data(factors, "factors")
    if len(values) != len(matrix):
        raise ValueError(f"data has {len(matrix)} rows, but factors has {len(values)}")
    if have_row_labels and not data.index.equals(factors.index):
        raise ValueError("data and factors have different row labels; align them first")
    reject_constant_columns(values, factor_labels, "factors")
    require_workable_squares(matrix, "data", labels, 2)
    require_workable_squares(values, "factors", factor_labels, 2)
    k = values.shape[1]
    with serial_blas:
        responses, predictors = centered_rows(matrix, False), centered_rows(values, False)
        spread = np.linalg.norm(predictors, axis=1)
        solution, _, rank, _ = np.linalg.lstsq(predictors.T / spread, responses.T, rcond=1e-7)
        if rank < k:
            raise ValueError(f"factors are collinear: their {k} columns have rank {rank}")
        loadings = solution.T / spread
        noise = ((responses - loadings @ predictors) ** 2).sum(axis=1)
        return FactorCovariance(
            loadings, predictors @ predictors.T, noise, factor_labels or list(range(k)), 0.0, labels
        )


def _leading_spectrum(correlation: SampleCovariance, k: int) -> Spectrum:
    """The k largest eigenpairs of R scaled on both sides, from whichever of p x p and n x n is smaller."""

    def spectrum(scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if correlation.matrix is not None:
            gram, rows = correlation.matrix * np.outer(scale, scale), None
        else:
            rows = correlation.rows * scale[:, None]
            gram = rows.T @ rows
        values, vectors = eigh(gram, subset_by_index=[len(gram) - k, len(gram) - 1])
        if rows is not None:
            vectors = rows @ vectors / np.sqrt(np.maximum(values, 1))
        return np.maximum(values[::-1], 1), vectors[:, ::-1]

    return spectrum


def _profile_likelihood(log_noise: np.ndarray, spectrum: Spectrum) -> tuple[float, np.ndarray]:
    """log det Sigma + tr(inv(Sigma) R) at the best loadings for these uniquenesses, and its gradient."""
    inverse = np.exp(-log_noise)
    values, vectors = spectrum(np.sqrt(inverse))
    objective = log_noise.sum() + inverse.sum() + (np.log(values) - values + 1).sum()
    return objective, vectors**2 @ (values - 1) + 1 - inverse


def _latent_input(data: Any, cov: Any) -> tuple[SampleCovariance, np.ndarray]:
    """The correlations, and the variances."""
    given = check_input(data, cov, None, remedies=())
    if isinstance(given, CovarianceInput):
        sample = SampleCovariance.of_matrix(given.cov, labels=given.labels)
        correlation = sample.correlation()
        if (least := np.linalg.eigvalsh(correlation.screen.some_rows(np.arange(given.p)))[0]) < -1e-6 * given.p:
            raise ValueError(f"cov is not positive semidefinite: its correlations have the eigenvalue {least:.3g}")
        return correlation, sample.variances
    given = given.require_rows()
    reject_constant_columns(given.rows, given.labels)
    require_workable_squares(given.rows, "data", given.labels)
    rows = centered_rows(given.rows, True)
    matrix = rows @ rows.T if given.p <= len(given.rows) else None
    sample = SampleCovariance(variances=np.ones(given.p), matrix=matrix, rows=rows, variables=Variables(given.labels))
    return sample, given.rows.var(axis=0)


def latent_factor_covariance(
    data: Any = None,
    n_factors: int = 1,
    *,
    cov: Any = None,
    lower: float = 0.005,
    n_starts: int = 3,
    tol: float = 1e-4,
    max_iter: int = 1000,
    seed: Seed = 0,
    progress: bool | None = None,
) -> FactorCovariance:
    """Maximum-likelihood factor analysis, as R's ``factanal`` defines it. It also allows p > n.

    Parameters
    ----------
    data, cov : array or DataFrame
        Samples, or their covariance matrix.
    n_factors : int
        How many latent factors to fit.
    lower : float
        The least uniqueness.
    n_starts : int
        The likelihood is not concave: starts after the first are random, and the best one wins.
    tol, max_iter : float, int
        The largest projected gradient to accept, and the most iterations from one start.
    seed : int or Generator
        For the random starts.
    progress : bool, optional
        As in `hdglasso.glasso_path`.

    Returns
    -------
    FactorCovariance

    References
    ----------
    Jöreskog (1967). Some contributions to maximum likelihood factor analysis. Psychometrika 32.

    Examples
    --------
    >>> from hdglasso.covariance import latent_factor_covariance
    >>> cov = [[1, 0.64, 0.64], [0.64, 1, 0.64], [0.64, 0.64, 1]]
    >>> print(latent_factor_covariance(cov=cov).uniquenesses.round(2))
    [0.36 0.36 0.36]
    """
    k, starts = check_integer("n_factors", n_factors), check_integer("n_starts", n_starts)
    floor, tol = np.log(check_number("lower", lower, 0, 1, above=True)), check_number("tol", tol, above=True)
    options = {"maxiter": check_integer("max_iter", max_iter), "ftol": 0, "gtol": tol / 100}
    rng = make_generator(seed)
    with serial_blas, Progress(starts, "factors", progress) as bar:
        correlation, variances = _latent_input(data, cov)
        p = correlation.p
        most = min(p, p if correlation.rows is None else correlation.rows.shape[1]) - 1
        if k > most:
            raise ValueError(f"n_factors is {k}, but at most {most} can be fitted to this input")
        spectrum, fits = _leading_spectrum(correlation, k), []
        for number in range(starts):
            start = np.maximum(np.log(rng.uniform(0.1, 0.9, p) if number else np.full(p, 0.5)), floor)
            bounds = [(floor, 0)] * p
            fits.append(
                minimize(_profile_likelihood, start, (spectrum,), "L-BFGS-B", True, bounds=bounds, options=options)
            )
            bar.advance()
        best = min(fits, key=lambda fit: fit.fun)
        noise = np.exp(best.x)
        values, vectors = spectrum(1 / np.sqrt(noise))
    residual = float(np.abs(np.clip(best.x - best.jac, floor, 0) - best.x).max())
    if residual > tol:
        warn(
            f"factor analysis did not converge: the residual is {residual:.2e}, against tol = {tol:.2e}",
            ConvergenceWarning,
        )
    loadings = np.sqrt(noise * variances)[:, None] * vectors * np.sqrt(values - 1)
    loadings *= np.where(loadings.sum(axis=0) < 0, -1, 1)
    return FactorCovariance(loadings, np.eye(k), noise * variances, list(range(k)), residual, correlation.labels)
