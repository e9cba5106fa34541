"""StARS, the bootstrap and cross-validation, beside their peers, and how well each criterion does."""

import warnings

import numpy as np
import pyhuge
from sklearn import covariance

import hdglasso as hg
from hdglasso import estimators, r_compat
from tests.audit import glasso_residual
from validation.benchmarks.measuring import (
    measure,
    measure_apart,
    measure_in_r,
    print_header,
    print_row,
    seconds,
    speedup,
)
from validation.benchmarks.workloads import survey25

RESAMPLES = 1000
QGRAPH_LOOP = f"""x <- input("x", 500); suppressMessages(library(qgraph)); set.seed(1)
work <- function() {{
  resample <- function() EBICglasso(cor(x[sample(500, replace = TRUE), ]), 500)
  networks <- suppressWarnings(suppressMessages(replicate({RESAMPLES}, resample())))
  apply(networks != 0, 1:2, mean)
}}"""


def _stars(data, n_subsamples=20):
    path = hg.neighborhood_path(data, n_lambdas=20)
    return hg.select(path, "stars", seed=0, n_subsamples=n_subsamples, progress=False).best.lam


def _stars_in_pyhuge(data):
    fit = pyhuge.huge(data, nlambda=20, verbose=False)
    with warnings.catch_warnings(action="ignore"):
        return pyhuge.huge_select(fit, "stars", n_jobs=2, verbose=False).opt_lambda


def _bootstrap(data):
    path = hg.glasso_path(data, n_lambdas=100, lambda_min_ratio=0.01, penalize_diagonal=False)
    return hg.bootstrap_edges(path, "ebic", n_resamples=RESAMPLES, seed=0, progress=False)


def _fitted(estimator, data):
    return estimator().fit(data)


def run_selection(_options):
    print_header("task", "hdglasso", "its answer", "peer", "time", "its answer", "faster by")
    data = hg.simulate(150, 300, "cluster", seed=1).data
    ours, peer = measure(_stars, data), measure(_stars_in_pyhuge, data)
    print_row(
        "StARS",
        seconds(ours),
        f"λ = {ours.result:.4f}",
        "pyhuge",
        seconds(peer),
        f"λ = {peer.result:.4f}",
        speedup(ours, peer),
    )
    memory = [measure_apart(_stars, float, data, count, repeats=1).megabytes for count in (20, 200)]

    data = survey25().data
    ours, peer = measure(_bootstrap, data), measure_in_r(QGRAPH_LOOP, x=data)
    edges = ours.result["frequency"].sum(), np.nan if peer.result is None else peer.result.sum() / 2
    answers = [f"{count:.1f} edges on average" for count in edges]
    print_row(
        "1,000 EBIC bootstraps", seconds(ours), answers[0], "qgraph", seconds(peer), answers[1], speedup(ours, peer)
    )

    data = hg.simulate(400, 200, "random", seed=1).data
    with warnings.catch_warnings(action="ignore"):
        ours, peer = (measure(_fitted, module.GraphicalLassoCV, data) for module in (estimators, covariance))
    s = np.cov(data, rowvar=False, bias=True)
    answers = [
        f"α = {fit.alpha_:.4f}, residual "
        f"{glasso_residual(s, (fit.precision_ + fit.precision_.T) / 2, fit.alpha_, False):.0e}"
        for fit in (ours.result, peer.result)
    ]
    print_row(
        "GraphicalLassoCV", seconds(ours), answers[0], "scikit-learn", seconds(peer), answers[1], speedup(ours, peer)
    )
    print("\nStARS's peak memory: {:.0f} MiB with 20 subsamples, {:.0f} MiB with 200.".format(*memory))


def run_criteria(_options):
    criteria = ("ebic", "bic", "aic", "cv", "stars", "ric")
    print_header("graph", "n", *criteria, "best on the path")
    for graph in ("random", "hub", "cluster", "band", "scale-free"):
        for n in (100, 400):
            scores = []
            for seed in range(10):
                truth = hg.simulate(n, 60, graph, seed=seed)
                path = hg.glasso_path(truth.data, n_lambdas=30, lambda_min_ratio=0.05)
                with warnings.catch_warnings(action="ignore"):
                    chosen = [hg.select(path, criterion, seed=seed).best for criterion in criteria]
                f1 = r_compat.huge_roc([*chosen, *path], truth.adjacency, verbose=False).F1
                scores.append([*f1[: len(criteria)], f1[len(criteria) :].max()])
            print_row(graph, n, *(f"{score:.2f}" for score in np.mean(scores, axis=0)))
