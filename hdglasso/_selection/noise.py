"""How many edges the same fit would find in data that have none."""

import numpy as np

from hdglasso._base.errors import MemoryLimitError, NoSolutionError
from hdglasso._base.resources import serial_blas
from hdglasso._data.centering import correlations_of
from hdglasso._data.input import Input
from hdglasso._paths.path import Problem
from hdglasso._selection.refit import fit_resample


def _noise_like(problem: Problem) -> Input:
    """Each column shuffled on its own. Where the rows are not at hand, normal variables with the same variances."""
    given, sample, rng = problem.input, problem.sample, np.random.default_rng(0)
    if shuffled := given.shuffled(rng):
        return shuffled
    n, p, spreads = int(sample.n_samples or 2), sample.p, np.sqrt(sample.variances)
    if n <= p:
        matrix = correlations_of(rng.standard_normal((n, p)))
    else:  # Bartlett's factor of a Wishart matrix, whose size does not grow with n
        factor = np.tril(rng.standard_normal((p, p)), -1) + np.diag(np.sqrt(rng.chisquare(n - 1 - np.arange(p))))
        factor /= np.linalg.norm(factor, axis=1, keepdims=True)
        with serial_blas:
            matrix = factor @ factor.T
    return Input(None, matrix * np.outer(spreads, spreads), n, given.labels)


def count_noise_edges(problem: Problem, lam: float) -> int | None:
    """None if noise has no fit there."""
    try:
        (estimate,) = fit_resample(
            _noise_like(problem), problem.method, problem.grid, np.array([lam]), problem.n_threads
        )
    except (NoSolutionError, MemoryLimitError):
        return None
    return estimate.n_edges
