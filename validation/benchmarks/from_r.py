"""The R package beside qgraph and huge, all timed in R."""

import os
import tempfile
from pathlib import Path

import numpy as np
from hdglasso.r_compat._in_r.installing import install_r_package

import hdglasso as hg
from validation.benchmarks.measuring import measure_in_r, print_header, print_row, seconds, speedup
from validation.benchmarks.workloads import survey25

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
