"""Resampling of a questionnaire, against the released version; and how much of it could hold the GIL."""

import time
import warnings
from contextlib import ExitStack
from unittest import mock

import numpy as np

import hdglasso as hg
from hdglasso import _ext
from hdglasso._resample.stacks import Stack
from validation.benchmarks.measuring import print_header, print_row, seconds, speedup
from validation.benchmarks.released import measure_now, measure_released
from validation.benchmarks.workloads import from_r

FITS = 1000
# The kernels that hold no GIL. Whatever else takes time is counted as if it did.
WITHOUT_GIL = [
    (Stack, "survey"),
    *((_ext, name) for name in ("drawn_covariances", "drawn_codes", "latent_correlations", "shortest_path_sums")),
]


def _job(analysis, answers, groups, transform, n_jobs, count):
    path = hg.glasso_path(answers, transform=transform, n_lambdas=100, lambda_min_ratio=0.01, penalize_diagonal=False)
    how = {"seed": 0, "n_jobs": n_jobs, "progress": False}

    def chosen(selection):
        return f"λ = {selection.best.lam:.4f}"

    return {
        "bootstrap": (
            lambda: hg.bootstrap(path, "ebic", n_resamples=count, **how),
            lambda result: f"{result.edges()['frequency'].sum():.2f} edges",
        ),
        "case dropping": (
            lambda: hg.case_dropping(path, "ebic", n_resamples=count, **how),
            lambda result: f"r = {result.correlations['strength'].mean():.4f}",
        ),
        "comparison": (
            lambda: hg.compare_networks(path, groups, "ebic", n_permutations=count // 2, **how),
            lambda result: f"{result.permutations['structure'].mean():.4f}",
        ),
        "StARS": (lambda: hg.select(path, "stars", **how), chosen),
        "cross-validation": (lambda: hg.select(path, "cv", **how), chosen),
    }[analysis]


def _share_under_gil(work):
    in_kernels = []

    def timed(kernel):
        def call(*args, **options):
            started = time.perf_counter()
            result = kernel(*args, **options)
            in_kernels.append(time.perf_counter() - started)
            return result

        return call

    with ExitStack() as patches:
        patches.enter_context(warnings.catch_warnings(action="ignore"))
        work()
        for owner, name in WITHOUT_GIL:
            patches.enter_context(mock.patch.object(owner, name, timed(getattr(owner, name))))
        started = time.perf_counter()
        work()
        return 1 - sum(in_kernels) / (time.perf_counter() - started)


def run_resampling(options):
    table = from_r("data(bfi, package = 'psych'); unname(as.matrix(bfi))")
    table = table[~np.isnan(table[:, :25]).any(axis=1)]
    count = FITS // 5 if options.quick else FITS
    print_header(
        *("correlations", "analysis", "2 jobs", "its answer", "hdglasso 0.1", "its answer", "faster by"),
        *("gain from the second core", "under the GIL, at most"),
    )
    for transform in (None, "polychoric"):
        for analysis in ("bootstrap", "case dropping", "comparison", "StARS", "cross-validation"):
            given = analysis, table[:, :25], table[:, 25], transform
            both, one = (measure_now(_job, *given, n_jobs, count) for n_jobs in (2, 1))
            released = measure_released(_job, *given, 2, count)
            under_gil = _share_under_gil(_job(*given, 1, count)[0])
            cells = seconds(both), both.result, seconds(released), released.result, speedup(both, released)
            print_row(transform or "Pearson", analysis, *cells, f"{one.seconds / both.seconds:.2f}", f"{under_gil:.0%}")
