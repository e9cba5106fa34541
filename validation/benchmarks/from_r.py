"""The R package beside qgraph and huge, all timed in R."""

import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
from hdglasso.r_compat._in_r.installing import install_r_package

import hdglasso as hg
from hdglasso.r_compat import RSession
from validation.benchmarks.measuring import measure, measure_in_r, print_header, print_row, seconds, speedup
from validation.benchmarks.workloads import survey25
from validation.datasets import bfi

# Loading packages, and starting Python, are left out of the time on both sides.
SCRIPT = """x <- input("x", {rows}); s <- cor(x)
invisible(suppressMessages(loadNamespace("{package}"))); invisible(hdglasso::glasso(diag(2), 1))
call <- function() {{ {code} }}
work <- function() {{ for (i in seq_len({repeats})) result <- suppressMessages(suppressWarnings(call())); result }}
"""
EBIC = "{0}::EBICglasso(s, nrow(x))"
STARS = """set.seed(1); fit <- {0}::huge(x, method = "%s", verbose = FALSE)
as.matrix({0}::huge.select(fit, "stars", verbose = FALSE)$refit)"""


def _edges(result):
    return f"{np.count_nonzero(result) // 2} edges"


def run_from_r(_options):
    small, wide = survey25().data, hg.simulate(300, 130, "cluster", seed=1).data
    tasks = [
        ("`EBICglasso`, p = 25", "qgraph", EBIC, small, 10),
        ("`EBICglasso`, p = 100", "qgraph", EBIC, hg.simulate(500, 100, "cluster", seed=1).data, 1),
        ("`huge` and StARS, mb, 300 x 130", "huge", STARS % "mb", wide, 1),
        ("The same, glasso", "huge", STARS % "glasso", wide, 1),
    ]
    print_header("call", "hdglasso", "its answer", "peer", "time", "its answer", "faster by")
    with tempfile.TemporaryDirectory() as library:
        os.environ["R_LIBS"] = install_r_package(Path(library))
        for name, peer, code, data, repeats in tasks:
            runs, cells = [], []
            for package in ("hdglasso", peer):
                script = SCRIPT.format(rows=len(data), package=package, code=code.format(package), repeats=repeats)
                runs.append(run := measure_in_r(script, x=data))
                run.seconds /= repeats
                cells += [package, seconds(run), _edges(run.result)]
            print_row(name, *cells[1:], speedup(*runs))


BOOTSTRAPS = {
    "the default graph": ("find_graph(x)", hg.find_graph),
    "the default graph, polychoric": (
        'find_graph(x, transform = "polychoric")',
        lambda x: hg.find_graph(x, transform="polychoric"),
    ),
    "EBIC on 100 λ": (
        'select_graph(glasso_path(x, n_lambdas = 100, lambda_min_ratio = 0.01), "ebic")',
        lambda x: hg.select(hg.glasso_path(x, n_lambdas=100, lambda_min_ratio=0.01), "ebic"),
    ),
}
BOOTSTRAP_SCRIPT = """library(hdglasso); options(warn = -1); x <- input("x", {rows}); fit <- {fit}
work <- function() sum(bootstrap(fit, seed = 0, progress = FALSE)$edges$frequency)
"""


def _mean_edges(fit):
    return hg.bootstrap(fit, seed=0, progress=False).edges()["frequency"].sum()


def run_bootstrap_from_r(_options):
    with RSession() as r:
        answers = bfi(r)
    print_header("1,000 bootstraps of", "from R", "mean edges", "from Python", "mean edges", "R over Python")
    with tempfile.TemporaryDirectory() as library, warnings.catch_warnings(action="ignore"):
        os.environ["R_LIBS"] = install_r_package(Path(library))
        for name, (code, fit) in BOOTSTRAPS.items():
            in_r = measure_in_r(BOOTSTRAP_SCRIPT.format(rows=len(answers), fit=code), x=answers)
            here = measure(_mean_edges, fit(answers))
            cells = seconds(in_r), f"{in_r.result[0]:.2f}", seconds(here), f"{here.result:.2f}"
            print_row(name, *cells, f"{in_r.seconds / here.seconds:.2f}")
