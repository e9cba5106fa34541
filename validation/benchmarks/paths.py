"""The graphical lasso beside glassoFast, R's glasso and pyhuge."""

import os
from functools import partial
from operator import attrgetter

import numpy as np
import pyhuge

import hdglasso as hg
from tests.audit import dense, glasso_residual
from validation.benchmarks.measuring import (
    measure,
    measure_apart,
    measure_in_r,
    print_header,
    print_row,
    seconds,
    speedup,
)
from validation.benchmarks.workloads import LARGE, PATHS, genes1500

READ = 'lambdas <- drop(input("lambdas", 1)); s <- input("s", 1); s <- matrix(s, sqrt(length(s)))\n'
GLASSO_FAST = (
    READ
    + """library(glassoFast)
work <- function() {
  fit <- NULL
  lapply(lambdas, function(rho) {
    fit <<- if (is.null(fit)) glassoFast(s, rho) else
      glassoFast(s, rho, start = "warm", w.init = fit$w, wi.init = fit$wi)
    fit$wi
  })
}"""
)
COLD_GLASSO_FAST = READ + "library(glassoFast)\nwork <- function() lapply(lambdas, function(rho) glassoFast(s, rho)$wi)"
# Cold starts, because glasso's warm ones can hang.
R_GLASSO = READ + "library(glasso)\nwork <- function() lapply(lambdas, function(rho) glasso(s, rho)$wi)"


def precisions(path):
    return [estimate.precision for estimate in path]


def ours(s, lambdas, n_threads=None):
    return measure_apart(hg.glasso_path, precisions, cov=s, lambdas=lambdas, n_threads=n_threads, progress=False)


def in_r(code, rscript, s, lambdas):
    run = measure_in_r(code, rscript, s=s, lambdas=lambdas)
    run.result = None if run.result is None else run.result.reshape(len(lambdas), len(s), len(s))
    return run


def glasso_fast(s, lambdas, warm=True):
    return in_r(GLASSO_FAST if warm else COLD_GLASSO_FAST, os.environ.get("GLASSOFAST_RSCRIPT", "Rscript"), s, lambdas)


def r_glasso(s, lambdas):
    return in_r(R_GLASSO, "Rscript", s, lambdas)


def py_huge(s, lambdas):
    return measure_apart(pyhuge.huge_glasso, attrgetter("icov"), s, lambdas, verbose=False)


SOLVERS = {
    "hdglasso": ours,
    "hdglasso, one thread": partial(ours, n_threads=1),
    "glassoFast": glasso_fast,
    "R glasso": r_glasso,
    "pyhuge": py_huge,
}


def worst_residual(s, lambdas, matrices):
    """A peer's answer is made symmetric first."""
    if matrices is None or not all(np.isfinite(dense(matrix)).all() for matrix in matrices):
        return "-"
    return f"{max(glasso_residual(s, (dense(m) + dense(m).T) / 2, lam) for m, lam in zip(matrices, lambdas)):.1e}"


def _made(make, seed):
    return make() if seed is None else make(seed)


def run_paths(options):
    print_header("workload", "solver", "time", "hdglasso is faster by", "peak memory", "residual")
    times = {}
    for make in PATHS:
        workload, runs = _made(make, options.seed), {}
        s, lambdas = workload.correlation, workload.lambdas
        for name in list(SOLVERS)[: 3 if options.quick else None]:
            run = runs[name] = SOLVERS[name](s, lambdas)
            ratio = speedup(runs["hdglasso"], run) if name != "hdglasso" else ""
            memory = f"{run.megabytes:.0f} MiB" if run.result is not None else "-"
            print_row(make.__name__, name, seconds(run), ratio, memory, worst_residual(s, lambdas, run.result))
            run.result = None
        times[make.__name__] = {name: run.seconds for name, run in runs.items()}
    ratios = [times[make.__name__]["glassoFast"] / times[make.__name__]["hdglasso"] for make in LARGE]
    print(f"\nGeometric mean over glassoFast on the four large workloads: {np.exp(np.log(ratios).mean()):.1f}")
    if options.plot:
        _plot(times, options.plot)


def _plot(times, file):
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots(figsize=(7.5, 3.4), layout="constrained")
    rows = np.arange(len(times))
    for name, marker in zip(next(iter(times.values())), "ovDs^"):
        ax.plot([by_solver[name] for by_solver in times.values()], rows, marker, label=name, ms=7)
    ax.set(xscale="log", xlabel="seconds for the whole path", ylim=(len(rows) - 0.5, -0.5))
    ax.set_yticks(rows, list(times))
    ax.grid(axis="both", color="#e5e5e5")
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=5, fontsize=9, frameon=False)
    figure.savefig(file, dpi=130)


def run_single(options):
    print_header("workload", "hdglasso", "residual", "glassoFast", "residual", "faster by")
    for make in LARGE:
        workload = _made(make, options.seed)
        s, lambdas = workload.correlation, workload.lambdas[-1:]
        runs = ours(s, lambdas), glasso_fast(s, lambdas)
        cells = [cell for run in runs for cell in (seconds(run), worst_residual(s, lambdas, run.result))]
        print_row(make.__name__, *cells, speedup(*runs))


def run_threads(options):
    workload = _made(genes1500, options.seed)
    counts = [count for count in (1, 2, 4, 8, 16, 32) if count <= os.cpu_count()]
    fit = partial(hg.glasso_path, cov=workload.correlation, lambdas=workload.lambdas, progress=False)
    # In turn, so that every count meets the same state of the machine.
    rounds = [[measure(fit, n_threads=count, repeats=1) for count in counts] for _ in range(10)]
    runs = [min(tries, key=attrgetter("seconds")) for tries in zip(*rounds)]
    print_header("threads", "genes1500", "faster than one by")
    for count, run in zip(counts, runs):
        print_row(count, seconds(run), speedup(run, runs[0]))
