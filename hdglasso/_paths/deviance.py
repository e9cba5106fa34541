"""The Gaussian deviance that information criteria charge, bounded even where S is indefinite."""

from collections.abc import Iterable

import numpy as np

from hdglasso._base.compressed import Compressed
from hdglasso._base.linalg import eigenvalues_exceed, with_eigenvalues_above
from hdglasso._base.resources import require_memory, serial_blas
from hdglasso._data.input import Input
from hdglasso._data.likelihood import fit_to_rows, fits_to_covariance, mean_log_likelihood
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.method import Deviance, Scoring

ROUNDING = 1e-6  # a smaller negative eigenvalue of the correlations is a zero, as float32 storage leaves it
SINGULAR_CORRELATIONS = 1e-10
ENOUGH_INFORMATION = 0.5  # as items with three well-used levels have; from here up, n stays as qgraph has it


def observed_precision_of(estimate: Estimate) -> Compressed:
    precision = estimate.raw_observed_precision()
    assert precision is not None
    return precision


def gaussian_losses(estimates: Iterable[Estimate], train: Input, test: Rows) -> np.ndarray:
    """Each estimate's mean negative log-likelihood on held-out rows."""
    assert isinstance(train, Rows)
    if (products := test.products_as_seen_by(train)) is not None:
        return (test.p * np.log(2 * np.pi) - gaussian_fits(SampleCovariance.of_matrix(products), estimates)) / 2
    rows = test.as_seen_by(train)
    return np.array([-mean_log_likelihood(observed_precision_of(estimate), rows) for estimate in estimates])


def gaussian_fits(sample: SampleCovariance, estimates: Iterable[Estimate]) -> np.ndarray:
    """log det T - tr(S T) for each."""
    return fits_to_covariance(sample, map(observed_precision_of, estimates))


def _eigenvalues_exceed(sample: SampleCovariance, least: float) -> bool:
    """Whether every eigenvalue of the sample's correlation matrix is above `least`."""
    require_memory(24.0 * sample.p**2, "testing whether S is definite")
    correlations = sample.correlation(strict=False)
    matrix = correlations.matrix
    return eigenvalues_exceed(correlations.screen.some_rows(np.arange(sample.p)) if matrix is None else matrix, least)


def _without_unresolved_directions(sample: SampleCovariance, n: float) -> SampleCovariance:
    """No eigenvalue of the correlations is taken to be below their standard error. The variances stay."""
    matrix = with_eigenvalues_above(sample.correlation(strict=False).screen.some_rows(np.arange(sample.p)), n**-0.5)
    spreads = np.sqrt(sample.variances)
    return SampleCovariance.of_matrix(matrix * np.outer(spreads, spreads))


def gaussian_scoring(given: Input, sample: SampleCovariance) -> Scoring | None:
    """n and S as they are, unless a fault of S makes the deviance fall without bound as T grows.

    Where S is indefinite, or rests on few shared rows, the observed entries take its place, and this gives None.
    Failing those, or if they are too coarse, and where some column is a combination of others, a definite matrix near
    it does. Rows of items that tell little of their latent correlations count for less.
    """
    n = sample.n_samples
    with serial_blas:
        is_definite = n > sample.p and _eigenvalues_exceed(sample, SINGULAR_CORRELATIONS)
        # The products of rows are semidefinite, and need no test.
        is_indefinite = not is_definite and sample.rows is None and not _eigenvalues_exceed(sample, -ROUNDING)
        has_rare_pairs = sample.overlap is not None and not sample.overlap.is_light
        if isinstance(given, Rows) and (has_rare_pairs or (is_indefinite and not given.preparation.kind.is_coarse)):
            return None
        has_dependent_columns = n > sample.p and not is_definite
        worth_of_a_row = min(1, sample.information / ENOUGH_INFORMATION)
        if is_indefinite or has_dependent_columns or worth_of_a_row < 1:
            n *= worth_of_a_row
            sample = _without_unresolved_directions(sample, n)
    return n, sample


def describe_scoring(sample: SampleCovariance, scoring: Scoring | None) -> list[str]:
    """For a report, what `gaussian_scoring` did about a fault of S."""
    if scoring is None:
        return ["The criterion used the likelihood of the observed values."]
    n, scored = scoring
    sentences = []
    if scored is not sample:
        sentences.append(f"For the criterion, the eigenvalues of the correlations were raised to {n**-0.5:.2g}.")
    if n < sample.n_samples:
        sentences.append(f"It counted the cases as {n:,.0f}, since such coarse answers give noisy correlations.")
    return sentences


def gaussian_deviance(given: Input, sample: SampleCovariance, scoring: Scoring | None = None) -> Deviance:
    """-n (log det T - tr(S T)), by default as `gaussian_scoring` has n and S; or else that of the observed entries."""
    if scoring := scoring or gaussian_scoring(given, sample):
        n, scored = scoring
        return lambda estimates: -n * gaussian_fits(scored, estimates)
    assert isinstance(given, Rows)
    with serial_blas:
        rows = given.as_seen_by(given)
    return lambda estimates: -np.array([fit_to_rows(observed_precision_of(each), rows) for each in estimates])
