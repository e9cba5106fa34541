"""The polychoric bootstrap and permutation test of bfi, beside loops over qgraph."""

import numpy as np

import hdglasso as hg
from validation.benchmarks.measuring import measure, measure_in_r, print_header, print_row, seconds, speedup
from validation.benchmarks.workloads import from_r

RESAMPLES, RESAMPLES_IN_R = 1000, 50  # R's loop is timed on fewer, and scaled up
IN_R = f"""data(bfi, package = "psych"); x <- bfi[1:25]; suppressMessages(library(qgraph)); set.seed(1)
fit <- function(rows) suppressWarnings(suppressMessages(EBICglasso(cor_auto(x[rows, ], verbose = FALSE), length(rows))))
invisible(fit(1:2800))
work <- function() replicate({RESAMPLES_IN_R}, {{ %s }})"""
BOOTSTRAP = "sum(fit(sample(2800, replace = TRUE)) != 0) / 2"
PERMUTATION = "groups <- split(1:2800, sample(bfi$gender)); max(abs(fit(groups[[1]]) - fit(groups[[2]])))"


def _path(bfi):
    conventions = {"penalize_diagonal": False, "n_lambdas": 100, "lambda_min_ratio": 0.01}
    return hg.glasso_path(bfi[:, :25], transform="polychoric", missing="pairwise", **conventions)


def _bootstrap(bfi, **how):
    return hg.bootstrap(_path(bfi), "ebic", n_resamples=RESAMPLES, **how).edges()["frequency"].sum()


def _permutations(bfi, **how):
    return (
        hg.compare_networks(_path(bfi), bfi[:, 25], "ebic", n_permutations=RESAMPLES, **how)
        .permutations["structure"]
        .mean()
    )


def run_questionnaire(_options):
    bfi = from_r("data(bfi, package = 'psych'); unname(as.matrix(bfi))")
    print_header("1,000", "2 threads", "1 thread", "its answer", "qgraph", "its answer", "faster by", "on 1 thread")
    for name, work, code, answer in (
        ("bootstraps", _bootstrap, BOOTSTRAP, "{:.0f} edges on average"),
        ("permutations", _permutations, PERMUTATION, "mean largest difference {:.3f}"),
    ):
        both, one = (measure(work, bfi, seed=0, n_jobs=jobs, progress=False) for jobs in (2, 1))
        peer = measure_in_r(IN_R % code)
        peer.seconds *= RESAMPLES / RESAMPLES_IN_R
        answers = answer.format(both.result), answer.format(np.mean(peer.result))
        print_row(
            name,
            seconds(both),
            seconds(one),
            answers[0],
            seconds(peer),
            answers[1],
            speedup(both, peer),
            speedup(one, peer),
        )
