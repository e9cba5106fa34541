"""Ising paths and their bootstraps, beside hdglasso 0.1."""

import time
from unittest import mock

import numpy as np

import hdglasso as hg
from hdglasso import _ext
from hdglasso.r_compat import stockdata
from tests.audit import logistic_residual
from validation.benchmarks.measuring import print_header, print_row, seconds, speedup
from validation.benchmarks.released import measure_now, measure_released
from validation.benchmarks.workloads import from_r

THREADS = 2
RESAMPLES = 20


def _path_job(x, n_lambdas, n_threads):
    def work():
        return hg.ising_path(x, n_lambdas=n_lambdas, n_threads=n_threads, progress=False)

    return work, lambda path: [(fit.coef, fit.intercepts, fit.lam) for fit in path]


def _bootstrap_job(x, criteria, n_resamples, n_jobs):
    path = hg.ising_path(x, n_lambdas=100, n_threads=n_jobs, progress=False)

    def work():
        return hg.bootstrap(path, *criteria, n_resamples=n_resamples, seed=0, n_jobs=n_jobs, progress=False)

    return work, lambda resampled: resampled.edges()["frequency"].sum()


def _cut_at_median(answers):
    """The complete rows. An item whose median is its top answer is cut just below that."""
    answers = answers[~np.isnan(answers).any(axis=1)]
    cuts = np.minimum(np.median(answers, axis=0), answers.max(axis=0) - 0.5)
    return (answers > cuts).astype(float)


def _rare_symptoms(seed=0):
    rng = np.random.default_rng(seed)
    liability = rng.standard_normal((2400, 2)) @ rng.uniform(0.3, 1, (2, 25)) + rng.standard_normal((2400, 25))
    return (liability > np.quantile(liability, 0.97, axis=0)).astype(float)


def _share_outside_kernels(work):
    """Of the processor time on one thread. It bounds the share under the GIL, but for the kernels' own set-up."""
    inside = []

    def timed(kernel):
        def call(**arguments):
            started = time.process_time()
            result = kernel(**arguments)
            inside.append(time.process_time() - started)
            return result

        return call

    with mock.patch.multiple(_ext, logistic_paths=timed(_ext.logistic_paths), logistic_fits=timed(_ext.logistic_fits)):
        started = time.process_time()
        work()
        return 1 - sum(inside) / (time.process_time() - started)


def _path_row(name, x, n_lambdas):
    ours = measure_now(_path_job, x, n_lambdas, THREADS)
    alone = measure_now(_path_job, x, n_lambdas, 1)
    released = measure_released(_path_job, x, n_lambdas, THREADS)
    here, there = (f"{max(logistic_residual(x, *fit) for fit in run.result):.2e}" for run in (ours, released))
    size = f"{len(x):,} x {x.shape[1]}"
    print_row(
        name, size, n_lambdas, seconds(ours), seconds(alone), here, seconds(released), there, speedup(ours, released)
    )


def _bootstrap_row(name, x, criteria):
    ours = measure_now(_bootstrap_job, x, criteria, RESAMPLES, THREADS)
    alone = measure_now(_bootstrap_job, x, criteria, RESAMPLES, 1)
    released = measure_released(_bootstrap_job, x, criteria, RESAMPLES, THREADS)
    work, _ = _bootstrap_job(x, criteria, RESAMPLES, 1)
    print_row(
        name,
        seconds(ours),
        seconds(alone),
        f"{_share_outside_kernels(work):.0%}",
        f"{ours.result:.1f}",
        seconds(released),
        f"{released.result:.1f}",
        speedup(ours, released),
    )


def run_ising_speed(options):
    bfi = _cut_at_median(from_r("data(bfi, package = 'psych'); unname(as.matrix(bfi[1:25]))"))
    spi = _cut_at_median(from_r("data(spi, package = 'psychTools'); unname(as.matrix(spi[, 11:145]))"))
    ours = (f"{THREADS} threads", "1 thread")
    released = f"hdglasso 0.1, {THREADS} threads"

    print_header("path", "size", "λ", *ours, "residual", released, "residual", "faster by")
    _path_row("bfi", bfi, 100)
    _path_row("spi's first items", spi[:2400, :25], 100)
    _path_row("rare symptoms", _rare_symptoms(), 100)
    _path_row("bfi's first rows", bfi[:80], 100)
    _path_row("bfi", bfi, 10)
    if not options.quick:
        _path_row("spi", spi, 10)
        _path_row("S&P 500", (np.diff(stockdata().data, axis=0) > 0).astype(float), 10)

    print_header(
        f"{RESAMPLES} bootstraps of bfi", *ours, "outside kernels", "mean edges", released, "mean edges", "faster by"
    )
    _bootstrap_row("EBIC", bfi, ["ebic"])
    _bootstrap_row("each version's default: edge tests, and EBIC in 0.1", bfi, [])
