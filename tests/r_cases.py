"""The calls whose R results are stored in r_compat/r_outputs.json: Python beside the R that it must equal."""

import numpy as np

from hdglasso import r_compat as r
from tests.audit import correlation, dense
from tests.problems import r_design

X = r_design(60, 6, 0.6)
S = correlation(X)


def seeded(function, *args, **options):
    r.set_seed(3)
    return function(*args, verbose=False, **options)


def stacked(matrices):
    return np.dstack([dense(matrix) for matrix in matrices])


def stars():
    return seeded(r.huge_select, r.huge(X, method="glasso"), "stars", stars_thresh=0.3).variability


# name: (R code, the same in Python, tolerance)
CASES = {
    "glasso": (
        "glasso(s, 0.1, nobs = 60, thr = 1e-12)[c('w', 'wi', 'loglik')]",
        lambda: [r.glasso(S, 0.1, 60, thr=1e-9)[name] for name in ("w", "wi", "loglik")],
        1e-7,
    ),
    "vector rho and zeros": (
        "glasso(s, (1:6) / 30, zero = c(1, 2), penalize.diagonal = FALSE, thr = 1e-12)$wi",
        lambda: [r.glasso(S, np.arange(1, 7) / 30, zero=(0, 1), penalize_diagonal=False, thr=1e-9).wi],
        1e-7,
    ),
    "approx": (
        "glasso(cov(x), 0.1, approx = TRUE, thr = 1e-12)$wi",
        lambda: [r.glasso(np.cov(X.T), 0.1, approx=True, thr=1e-9).wi],
        1e-7,
    ),
    "glassopath": ("glassopath(s, thr = 1e-12, trace = 0)$wi", lambda: [r.glassopath(S, thr=1e-9).wi], 1e-7),
    "mb": (
        "lapply(huge(x, c(0.4, 0.2, 0.15))$beta, as.matrix)",
        lambda: [stacked(r.huge(X, [0.4, 0.2, 0.15]).beta)],
        3e-3,
    ),
    "screened glasso": (
        "huge(x, nlambda = 4, method = 'glasso', scr = TRUE)$icov[3:4]",
        lambda: [stacked(r.huge(X, nlambda=4, method="glasso", scr=True).icov[2:])],
        2e-3,
    ),
    "skeptic": ("huge.npn(x, 'skeptic')", lambda: [r.huge_npn(X, "skeptic")], 1e-12),
    "stars": ("set.seed(3); huge.select(huge(x, method = 'glasso'), 'stars')$variability", lambda: [stars()], 1e-12),
    "generator": (
        "set.seed(3); huge.generator(5, 12, 'cluster', prob = 0.4)$sigma",
        lambda: [seeded(r.huge_generator, 5, 12, "cluster", prob=0.4).sigma],
        1e-12,
    ),
    "inference": (
        "huge.inference(x, solve(s), diag(6))$p",
        lambda: [r.huge_inference(X, np.linalg.inv(S), np.eye(6)).p],
        1e-12,
    ),
    "EBICglasso": (
        "qgraph::EBICglasso(s, 60, 0.25, threshold = FALSE, thr = 1e-10)",
        lambda: [r.EBICglasso(S, 60, 0.25)],
        1e-4,
    ),
}
