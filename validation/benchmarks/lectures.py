"""Ising paths beside glmnet, and dictionary learning beside scikit-learn."""

import warnings

import numpy as np
from sklearn.datasets import load_sample_image
from sklearn.decomposition import DictionaryLearning
from sklearn.feature_extraction.image import extract_patches_2d

import hdglasso as hg
from hdglasso.coding import sparse_coding
from hdglasso.r_compat import stockdata
from tests.audit import logistic_residual
from validation.benchmarks.measuring import measure, measure_in_r, print_header, print_row, seconds, speedup

# This thresh gives glmnet about hdglasso's residual.
GLMNET_LOOP = """x <- input("x", 1257); lambdas <- drop(input("lambdas", 1)); suppressMessages(library(glmnet))
regress <- function(j) glmnet(x[, -j], x[, j], "binomial", lambda = lambdas, thresh = 1e-10)
work <- function() lapply(seq_len(ncol(x)), regress)
extract <- function(fits) lapply(fits, function(fit) as.matrix(coef(fit)))"""


def _ising_row():
    ups = (np.diff(stockdata().data, axis=0) > 0).astype(float)
    ours = measure(hg.ising_path, ups, progress=False)
    lambdas, p = ours.result.lambdas, ups.shape[1]
    peer = measure_in_r(GLMNET_LOOP, x=ups, lambdas=lambdas)
    here, there = max(logistic_residual(ups, fit.coef, fit.intercepts, fit.lam) for fit in ours.result), 0
    for lam, fits in zip(lambdas, peer.result.reshape(p, len(lambdas), p).swapaxes(0, 1)):
        coef = np.array([np.insert(fit[1:], j, 0) for j, fit in enumerate(fits)]).T
        there = max(there, logistic_residual(ups, coef, fits[:, 0], lam))
    print_row(
        "Ising path, S&P 500",
        seconds(ours),
        f"residual {here:.1e}",
        "glmnet",
        seconds(peer),
        f"residual {there:.1e}",
        speedup(ours, peer),
    )


def _coding_row(n_atoms=100, alpha=0.2):
    image = load_sample_image("china.jpg").mean(axis=2) / 255
    patches = extract_patches_2d(image, (8, 8), max_patches=2000, random_state=0).reshape(-1, 64)
    patches -= patches.mean(axis=1, keepdims=True)
    start = np.random.default_rng(0).standard_normal((n_atoms, 64))
    start /= np.linalg.norm(start, axis=1, keepdims=True)
    options = {"alpha": alpha, "max_iter": 60, "fit_algorithm": "cd", "random_state": 0}

    def peer_objective():
        learner = DictionaryLearning(
            n_atoms, dict_init=start.copy(), code_init=np.zeros((len(patches), n_atoms)), **options
        )
        return learner.fit(patches).error_[-1]

    def our_objectives(rounds):
        return (
            64
            * sparse_coding(
                patches, n_atoms, alpha / 64, dictionary=start, tol=0, max_iter=rounds, progress=False
            ).objectives
        )

    with warnings.catch_warnings(action="ignore"):
        peer = measure(peer_objective)
        reached = np.flatnonzero(our_objectives(500) <= peer.result)
        ours = measure(our_objectives, reached[0] if reached.size else 500)
    answers = [f"objective {value:.3f}" for value in (ours.result[-1], peer.result)]
    print_row(
        "100 atoms, 2,000 patches",
        seconds(ours),
        answers[0],
        "scikit-learn",
        seconds(peer),
        answers[1],
        speedup(ours, peer),
    )


def run_lectures(_options):
    print_header("task", "hdglasso", "its answer", "peer", "time", "its answer", "faster by")
    _ising_row()
    _coding_row()
