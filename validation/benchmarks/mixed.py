"""Mixed graphs: how right the default is, its time beside a loop over glmnet, and the bootstrap of communities."""

import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import hdglasso as hg
from tests import audit
from tests.mixed import clinical_tree, markov_field, recovery
from validation.benchmarks.measuring import measure, measure_in_r, print_header, print_row, seconds, speedup
from validation.benchmarks.workloads import from_r

SEEDS = 20
SETTINGS = {
    "the model, 200 x 12": partial(markov_field, 200, 12),
    "the model, 1,000 x 12": partial(markov_field, 1000, 12),
    "the model, 5,000 x 12": partial(markov_field, 5000, 12),
    "the model, 500 x 60": partial(markov_field, 500, 60),
    "skewed, 200 x 12": partial(clinical_tree, 200, 12),
    "skewed, 1,000 x 12": partial(clinical_tree, 1000, 12),
    "skewed, 5,000 x 12": partial(clinical_tree, 5000, 12),
    "skewed, 500 x 60": partial(clinical_tree, 500, 60),
    "noise, 1,000 x 12": partial(markov_field, 1000, 12, degree=0),
    "skewed noise, 100 x 12": partial(clinical_tree, 100, 12, strength=0),
    "skewed noise, 1,000 x 12": partial(clinical_tree, 1000, 12, strength=0),
    "skewed noise, 500 x 60": partial(clinical_tree, 500, 60, strength=0),
}
TIMED = {
    "3,500 x 28": partial(markov_field, 3500, 28, degree=8, strength=0.1),
    "3,500 x 28, mostly levels": partial(
        markov_field, 3500, 28, degree=8, strength=0.08, shapes=[2, "gaussian", 3, 2, "count", 4, 5] * 4
    ),
    "3,500 x 28, skewed": partial(clinical_tree, 3500, 28),
    "300 x 12": partial(markov_field, 300, 12),
    "1,000 x 100": partial(markov_field, 1000, 100),
}
# One glmnet path for each variable, at its defaults, with a choice by EBIC and the AND rule.
GLMNET_LOOP = """
suppressMessages(library(glmnet))
data <- input("data", %d); shapes <- drop(input("shapes", 1)); p <- ncol(data)
work <- function() {
  indicators <- function(j) outer(data[, j], 2:shapes[j] - 1, "==") + 0
  blocks <- lapply(1:p, function(j) if (shapes[j] > 0) indicators(j) else data[, j, drop = FALSE])
  x <- do.call(cbind, blocks); owner <- rep(1:p, sapply(blocks, ncol)); used <- matrix(FALSE, p, p)
  for (j in 1:p) {
    family <- if (shapes[j] < 0) "poisson" else c("gaussian", "", "binomial", "multinomial")[min(shapes[j], 3) + 1]
    fit <- glmnet(x[, owner != j], if (family == "gaussian") drop(scale(data[, j])) else data[, j], family)
    best <- which.min(deviance(fit) + fit$df * (log(nrow(x)) + 0.5 * log(sum(owner != j))))
    betas <- if (is.list(fit$beta)) fit$beta else list(fit$beta)
    for (beta in betas) used[j, owner[owner != j][beta[, best] != 0]] <- TRUE
  }
  used & t(used)
}
"""


def run_mixed_graphs(options):
    warnings.simplefilter("ignore", UserWarning)
    print_header("setting", "default: F1", "false share", "edges", "EBIC: F1", "false share", "edges")
    first = options.seed or 0
    for name, make in SETTINGS.items():
        scores = []
        for table, kinds, adjacency in (make(seed=seed) for seed in range(first, first + SEEDS)):
            path = hg.mixed_path(table, kinds=kinds, progress=False)
            scores.append([recovery(hg.select(path, each).best, adjacency) for each in ("fdr", "ebic")])
        cells = []
        for f1, false_share, edges in np.mean(scores, axis=0):
            cells += (
                ["", "", f"{edges:.1f}"] if "noise" in name else [f"{f1:.2f}", f"{false_share:.2f}", f"{edges:.1f}"]
            )
        print_row(name, *cells)


def _glmnet_loop(table, kinds):
    is_number = [dtype.kind in "if" for dtype in table.dtypes]
    codes = [column if is_own else pd.factorize(column)[0] for is_own, (_, column) in zip(is_number, table.items())]
    shapes = [-(name in kinds) if is_own else table[name].nunique() for is_own, name in zip(is_number, table)]
    return measure_in_r(GLMNET_LOOP % len(table), data=np.column_stack(codes), shapes=shapes)


def run_mixed_speed(options):
    columns = "table", "hdglasso", "one thread", "residual", "F1", "glmnet", "F1", "faster by", "on one thread"
    print_header(*columns)
    for name, make in TIMED.items():
        table, kinds, adjacency = make(seed=options.seed or 0)

        def choose(n_threads, table=table, kinds=kinds):
            return hg.select(hg.mixed_path(table, kinds=kinds, n_threads=n_threads, progress=False), progress=False)

        ours, alone = measure(choose, None), measure(choose, 1)
        residual = max(audit.mixed_residual(table, fit) for fit in ours.result.path)
        peer = _glmnet_loop(table, kinds)
        theirs = peer.result.reshape(adjacency.shape) > 0
        their_f1 = 2 * (theirs & adjacency).sum() / (theirs.sum() + adjacency.sum())
        own = seconds(ours), seconds(alone), f"{residual:.0e}", f"{recovery(ours.result.best, adjacency)[0]:.2f}"
        print_row(name, *own, seconds(peer), f"{their_f1:.2f}", speedup(ours, peer), speedup(alone, peer))


def run_communities(_options):
    warnings.simplefilter("ignore", UserWarning)
    items = from_r("data(bfi, package = 'psych'); na.omit(bfi[, 1:25])")
    as_ega = {"penalize_diagonal": False, "n_lambdas": 100}
    choices = {
        "the default graph": lambda: hg.find_graph(items),
        "EBIC on EGAnet's grid": lambda: hg.select(hg.glasso_path(items, **as_ega)[:], "ebic"),
        "the same, polychoric": lambda: hg.select(hg.glasso_path(items, transform="polychoric", **as_ega)[:], "ebic"),
    }

    def replicate(choose, method):
        resampled = hg.bootstrap(choose(), n_resamples=500, seed=0, progress=False)
        return resampled.communities(method), resampled.dimensions(method)

    print_header("graph", "method", "time", "finds the five traits", "resamples with five", "median stability")
    for (name, choose), method in product(choices.items(), ("louvain", "walktrap")):
        run = measure(replicate, choose, method, repeats=3)
        table, shares = run.result
        is_right = "yes" if (table["community"] == np.arange(5).repeat(5)).all() else "no"
        print_row(name, method, seconds(run), is_right, f"{shares[5]:.2f}", f"{table['stability'].median():.2f}")
