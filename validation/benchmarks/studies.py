"""Where real studies run: the dense end of long paths, and whole transcriptomes."""

from dataclasses import replace

import numpy as np

import hdglasso as hg
from tests.audit import lasso_residual
from validation.benchmarks.measuring import measure, print_header, print_row, seconds, speedup
from validation.benchmarks.paths import glasso_fast, ours, worst_residual
from validation.benchmarks.workloads import STUDIES, regressions600, soil_log_ratios


def run_studies(_options):
    columns = "hdglasso", "one thread", "residual", "glassoFast", "its start", "residual", "faster by", "on one thread"
    print_header("workload", *columns)
    for name, make in STUDIES.items():
        workload, start = make(), "warm"
        s, lambdas = workload.correlation, workload.lambdas
        here, alone, peer = ours(s, lambdas), ours(s, lambdas, 1), glasso_fast(s, lambdas)
        if peer.result is None or not np.isfinite(peer.result).all():
            peer, start = glasso_fast(s, lambdas, warm=False), "cold"
        own = seconds(here), seconds(alone), worst_residual(s, lambdas, here.result)
        other = seconds(peer), start, worst_residual(s, lambdas, peer.result)
        if peer.result is None or np.isfinite(peer.result).all():
            print_row(name, *own, *other, speedup(here, peer), speedup(alone, peer))
        else:
            print_row(name, *own, *other[:2], "not finite", "-", "-")


def run_long_paths(_options):
    print_header("task", "time", "one thread", "its answer")
    workload = regressions600()
    runs = [
        measure(hg.neighborhood_path, workload.data, lambdas=workload.lambdas, n_threads=threads, progress=False)
        for threads in (None, 1)
    ]
    residual = max(lasso_residual(workload.correlation, fit.coef, fit.lam) for fit in runs[0].result)
    print_row("neighborhood_path, regressions600", *map(seconds, runs), f"residual {residual:.1e}")
    for function in hg.neighborhood_path, hg.glasso_path:
        path = function(soil_log_ratios(), n_lambdas=20, lambda_min_ratio=0.001, progress=False)
        path.problem = replace(path.problem, n_threads=1)
        runs = [
            measure(hg.select, path, "stars", threshold=0.05, seed=0, n_jobs=jobs, progress=False) for jobs in (None, 1)
        ]
        print_row(f"StARS at 0.05, {path.method}, soil801", *map(seconds, runs), f"λ = {runs[0].result.best.lam:.4f}")
