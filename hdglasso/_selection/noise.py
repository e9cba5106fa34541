"""How many edges the same fit would find in data that have none."""

import numpy as np

from hdglasso._base.errors import MemoryLimitError, NoSolutionError
from hdglasso._paths.problem import Problem
from hdglasso._resample.engine import fit_quietly


def count_noise_edges(problem: Problem, lam: float) -> int | None:
    """The number of edges that noise gives at this lambda; None if it has no fit there."""
    sample = problem.sample
    noise = problem.input.noise(sample.variances, int(sample.n_samples or 2), np.random.default_rng(0))
    try:
        (estimate,) = fit_quietly(noise, problem.method, problem.grid, np.array([lam]), problem.n_threads)
    except (NoSolutionError, MemoryLimitError):
        return None
    return estimate.n_edges
