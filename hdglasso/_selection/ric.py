"""RIC: lambda at the level of the correlations that remain when the rows are rotated against each other.

A rotation keeps each column's serial correlation, so that level is right for a series too.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hdglasso._base.arguments import check_integer, make_generator
from hdglasso._base.citations import HUGE, Bibliography
from hdglasso._base.parallel import count_jobs, run_tasks
from hdglasso._data.listed_weights import ListedWeights, Weights
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid
from hdglasso._paths.method import Gaussian
from hdglasso._paths.path import GraphPath
from hdglasso._selection.criterion import Criterion, Effort
from hdglasso._selection.result import Selection

ENTRIES_PER_BLOCK = 2**22
NEARLY_FREE = 0.05  # of the median weight


def _largest_rotated_product(
    rows: np.ndarray, seen: np.ndarray | None, weights: Weights | None, latent: Callable[..., np.ndarray], shift: int
) -> float:
    """The smallest lambda at which S, with one side's rows rotated, gives no edge."""
    step = max(1, ENTRIES_PER_BLOCK // len(rows))
    largest = 0.0
    for first in range(0, len(rows), step):
        block = slice(first, first + step)
        products = np.roll(rows[block], -shift, axis=1) @ rows.T
        if seen is not None:  # rotation changes a pair's overlap, but its noise is that of the real one
            overlaps = (np.roll(seen[block], -shift, axis=1) @ seen.T) * (seen[block] @ seen.T)
            products *= rows.shape[1] / np.sqrt(np.maximum(overlaps, 1))
        products = latent(products)
        if weights is not None:
            products /= weights[block] if isinstance(weights, np.ndarray) else weights.some_rows(block)
        np.fill_diagonal(products[:, first:], 0)
        largest = max(largest, products.max(), -products.min())
    return float(largest)


def _weights_that_count(weights: Weights | None) -> Weights | None:
    """An unpenalised pair is an edge at any lambda, and one that is nearly so must not set lambda for all."""
    if weights is None:
        return None
    if isinstance(weights, np.ndarray):
        return _without_nearly_free(weights, weights[~np.eye(len(weights), dtype=bool)])
    values, rows, indptr = weights.listed
    counted = _without_nearly_free(values, values if weights.common == np.inf else np.array([weights.common]))
    return ListedWeights((counted, rows, indptr), weights.common, np.ones(len(weights)))


def _without_nearly_free(weights: np.ndarray, of_most_pairs: np.ndarray) -> np.ndarray:
    usual = of_most_pairs[np.isfinite(of_most_pairs) & (of_most_pairs > 0)]
    typical = np.median(usual) if usual.size else 1
    return np.where(weights > NEARLY_FREE * typical, weights, np.inf)


def ric_on(path: GraphPath, shifts: np.ndarray, effort: Effort) -> Selection:
    """The fit at the least, over these rotations, of the lambdas that leave the rotated data without an edge."""
    prepared = path.input.require_rows().prepared()
    preparation = prepared.preparation
    rows = prepared.centered(preparation.gives_correlations)
    n = rows.shape[1]
    seen = None
    if path.sample.overlap is not None:
        seen = (~np.isnan(prepared.values.T)).astype(float)
        if preparation.gives_correlations:  # to the size that complete rows would have
            rows *= np.sqrt(seen.mean(axis=1, keepdims=True))
    if prepared.attenuation is not None:
        rows /= prepared.attenuation[:, None]
    if (subjects := prepared.design.of_units.subjects) is not None:  # so that each one's rows stay together
        by_subject = np.argsort(subjects, kind="stable")
        rows = rows[:, by_subject]
        seen = None if seen is None else seen[:, by_subject]
    weights = _weights_that_count(path.estimator.pair_weights(path.sample))
    work = partial(_largest_rotated_product, rows, seen, weights, prepared.transform.latent)
    scores = np.array(list(run_tasks(work, shifts.tolist(), count_jobs(effort.n_jobs), "ric", effort.progress)))
    scores *= (n - 1) / n  # huge scales by n - 1 and averages over n
    scores *= np.sqrt(n / prepared.size)  # rotation parts the rows from their weights, and from what was fitted to them
    grid = Grid(scores.min(keepdims=True))
    (best,) = fit_path(path.input, path.estimator, grid, path.problem.n_threads, effort.progress, path.sample)
    return Selection(best=best, index=None, scores=scores, criterion=Ric.name, path=path)


@dataclass(frozen=True, kw_only=True)
class Ric(Criterion):
    name = "ric"
    score_name = "RIC"
    needs = Gaussian
    needs_in_words = "a single Gaussian graph, with no hidden factors"
    resamples = True
    compares_paths = False

    n_rotations: int = 20

    def choose(self, path: GraphPath, effort: Effort) -> Selection:
        design = path.input.design
        n = design.n_subjects if design.is_between else path.input.n_samples
        count = min(check_integer("n_rotations", self.n_rotations), n - 1)
        return ric_on(path, 1 + make_generator(effort.seed).choice(n - 1, count, replace=False), effort)

    def describe(self, path: GraphPath, cite: Bibliography) -> str:
        return f"the rotation information criterion {cite(HUGE)}"
