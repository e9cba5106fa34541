"""How many edges the same procedure finds in data that have none."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from hdglasso._base.errors import MemoryLimitError, NoSolutionError, without_warnings
from hdglasso._base.resources import serial_blas, working_team
from hdglasso._data.centering import centered_rows
from hdglasso._data.dependence import measure_dependence
from hdglasso._data.input import Input
from hdglasso._data.rows import MOST_MEASURED_ENTRIES, DenseRows, Rows
from hdglasso._paths.path import GraphPath
from hdglasso._resample.engine import fit_quietly
from hdglasso._selection.criterion import Effort
from hdglasso._selection.rule import Rule

if TYPE_CHECKING:
    from hdglasso._selection.result import Selection

FIRST_LAMBDAS = 3  # of the noise's own grid, whose dense end is slow; the criterion goes on as far as it needs


def shared_tail_of_noise(given: Input) -> float:
    """By how much whole rows that are large at once raise the variance of a correlation, if noise can keep that."""
    if not isinstance(given, DenseRows) or given.design.is_between or given.series.is_series:
        return 1.0
    leading = given.leading(MOST_MEASURED_ENTRIES)
    with serial_blas:
        return measure_dependence(leading.prepared().centered(), leading.design.unevenness, in_order=False).tail


def _with_random_signs(given: Rows, rng: np.random.Generator) -> Rows:
    """Noise whose rows are extreme where the data's are. Each column keeps its own values, and its gaps."""
    deviations = centered_rows(given.prepared().values, True)
    deviations *= rng.choice([-1, 1], deviations.shape)
    values = given.rows.copy()
    for column, keys in zip(values.T, deviations):
        seen = np.flatnonzero(~np.isnan(column))
        column[seen[np.argsort(keys[seen], kind="stable")]] = np.sort(column[seen])
    return given.with_values(values, given.preparation)


def _noise_like(path: GraphPath, rng: np.random.Generator) -> Input:
    given = path.input
    if shared_tail_of_noise(given) > 1:  # which shuffling the columns would remove
        return _with_random_signs(given.require_rows(), rng)
    return given.noise(path.sample.variances, int(path.n_samples or 2), rng)


def _path_on(noise: Input, like: GraphPath, rule: Rule) -> GraphPath:
    method = like.estimator
    n_threads = like.problem.n_threads
    unsolved = fit_quietly(noise, method, like.grid, np.empty(0), n_threads)
    if not rule.criterion.uses_estimates:
        return unsolved
    with working_team(n_threads, noise.p) as team:
        lambdas = -np.sort(-like.grid.lambdas_for(method, unsolved.sample, team))
    if like.grid.lambdas is None and not like.grid.ends_at_noise(unsolved.sample):
        lambdas = lambdas[:FIRST_LAMBDAS]
    return fit_quietly(noise, method, like.grid, lambdas, n_threads, sample=unsolved.sample)


def count_noise_edges(selection: Selection) -> int | None:
    """The number of edges that the selection's rule chooses in noise; None if that has no fit."""
    path = selection.path
    rng = np.random.default_rng(0)
    noise = _noise_like(path, rng)
    rule = Rule.of_selection(selection)
    try:
        with without_warnings():
            # Noise without rows cannot be resampled, so it is fitted at the lambda that was chosen.
            if rule.criterion.resamples and not isinstance(noise, Rows):
                lambdas = np.array([selection.best.lam])
                return fit_quietly(noise, path.estimator, path.grid, lambdas, path.problem.n_threads)[0].n_chosen_edges
            effort = Effort(seed=rng, n_jobs=selection.n_jobs or path.problem.n_threads)
            return rule.choose(_path_on(noise, path, rule), effort).best.n_chosen_edges
    except (NoSolutionError, MemoryLimitError):
        return None
