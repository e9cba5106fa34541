"""How many edges the same fit would find in data that have none."""

import numpy as np

from hdglasso._base.errors import MemoryLimitError, NoSolutionError
from hdglasso._base.resources import serial_blas
from hdglasso._data.centering import correlations_of
from hdglasso._data.input import Input
from hdglasso._paths.path import Problem
from hdglasso._selection.refit import fit_resample


def _noise_like(given: Input, variances: np.ndarray, n: int, rng: np.random.Generator) -> Input:
    """Each column shuffled on its own. Where the rows are not at hand, normal variables with the same variances."""
    if shuffled := given.shuffled(rng):
        return shuffled
    if given.group_names:
        sizes = [
            (each, variances if each.cov is None else each.cov.diagonal(), each.n_samples) for each in given.by_group()
        ]
        parts = tuple(_noise_like(*each, rng) for each in sizes)
        return Input(None, parts[0].cov, n, given.labels, group_names=given.group_names, parts=parts)
    p, spreads = given.p, np.sqrt(variances)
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
    sample = problem.sample
    noise = _noise_like(problem.input, sample.variances, int(sample.n_samples or 2), np.random.default_rng(0))
    try:
        (estimate,) = fit_resample(noise, problem.method, problem.grid, np.array([lam]), problem.n_threads)
    except (NoSolutionError, MemoryLimitError):
        return None
    return estimate.n_edges
