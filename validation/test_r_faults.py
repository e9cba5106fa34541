"""What R gives for each of its faults. tests/r_compat/test_r_defects.py has hdglasso's values on the same inputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hdglasso import r_compat
from hdglasso.r_compat import compare_with_r
from tests.audit import correlation
from tests.problems import FRUSTRATED, ar_matrix, r_design

X0 = r_design(100, 20, 0.5)
STEEP = ar_matrix(5, 0.95)
SLACK = r_compat.glasso(STEEP, 0.5)
UNBOUNDED = np.block([[FRUSTRATED, np.array([[0.5], [-0.5], [-0.5]])], [np.array([0.5, -0.5, -0.5, 1])]])

CONFIRMED_BY_COMPARISON = [
    ("G2", "glasso", {"s": STEEP, "rho": 0.01, "start": "warm", "w_init": SLACK.w, "wi_init": SLACK.wi}),
    ("G3", "glassopath", {"s": STEEP, "rholist": [0.01, 0.5]}),
    ("G4", "glasso", {"s": FRUSTRATED, "rho": 0.1}),
    ("G4", "glasso", {"s": correlation(r_design(5, 10, 0.5)), "rho": 0}),
    ("G4", "glasso", {"s": r_compat.huge_npn(r_design(10, 30, 0.6), "skeptic", verbose=False), "rho": 0.01}),
    ("G4b", "glasso", {"s": r_compat.huge_npn(r_design(10, 30, 0.6), "skeptic", verbose=False), "rho": 0.012}),
    ("G5", "glasso", {"s": 1e6 * np.eye(60), "rho": 1, "nobs": 10}),
    ("G6", "glasso", {"s": np.eye(2), "rho": 0.1, "approx": True}),
    ("G7", "glasso", {"s": 1e12 * ar_matrix(3, 0.5), "rho": 1e9, "zero": (0, 1)}),
    ("H1", "huge", {"x": X0, "method": "glasso"}),
    ("H2", "huge_glasso", {"x": 1e6 * ar_matrix(60, 0.5), "lambda_": 1e5}),
    ("H2b", "huge_glasso", {"x": [[0.25, 0.6], [0.6, 4]], "lambda_": 0.3}),
    ("H4", "huge_tiger", {"x": X0, "lambda_": 0.4}),
    ("H5", "huge_tiger", {"x": correlation(X0), "lambda_": 0.2}),
    ("H8", "huge_glasso", {"x": 10 * ar_matrix(4, 0.5)}),
    ("H10", "huge_ct", {"x": X0}),
    ("H11", "huge_mb", {"x": X0[:, [0, 0, 2, 3, 4]], "lambda_": 0.1, "scr": True, "scr_num": 2}),
    ("H11c", "huge_mb", {"x": UNBOUNDED, "lambda_": 0.1}),
    ("H13", "huge_glasso", {"x": STEEP, "lambda_": [0.01, 0.5]}),
    ("R2", "huge_mb", {"x": r_design(60, 6, 0.6), "nlambda": 4}),
    ("R1", "huge_mb", {"x": r_design(8, 30, 0.9), "lambda_": [0.5, 0.4, 0.3, 0.2, 1e-3]}),
]


@pytest.mark.parametrize(
    ("code", "function", "arguments"), CONFIRMED_BY_COMPARISON, ids=[case[0] for case in CONFIRMED_BY_COMPARISON]
)
def test_the_comparison_confirms_and_names_the_fault(session, code, function, arguments):
    r_may_hang = code in ("G2", "G3", "G4", "G4b")
    report = compare_with_r(function, timeout=4, session=None if r_may_hang else session, **arguments)
    assert report.verdict == "known fault" and code in [fault.code for fault in report.faults], report


def test_h11b_a_crash_of_r_is_survived(old_huge):
    report = compare_with_r("huge_mb", r_design(4, 30, 0.3), 1e-4, timeout=20)
    assert ("H11b" in [fault.code for fault in report.faults]) == old_huge, report


EDGES = "edges <- function(g) sum(as.matrix(g) != 0) / 2; fails <- function(e) inherits(try(e, TRUE), 'try-error');"
GRAPH = (
    "graph <- function(...) {g <- matrix(0, 5, 5); g[rbind(...)] <- 1; g + t(g)}; pdf(NULL); truth <- graph(1:2, 2:3);"
)

# R code, then its value in huge 1.3.5 and in 1.5. The right value is in the comment.
WRONG_VALUES = {
    "G1": ("wi <- glasso(cor(x), 0.1)$wi; any(wi != t(wi))", 1, 1),  # symmetric
    "G8": (
        "fails(withCallingHandlers(glasso(cor(x), 0.01, maxit = 1), warning = stop)) +"
        "fails(glasso(matrix(c(1, .1, .5, 1), 2), 0.1))",
        0,
        0,
    ),  # 2
    "G9": ("glasso(matrix(c(1, .3, .3, 1), 2), 0.3)$wi[1, 2] != 0", 1, 1),  # no edge
    "H1b": ("huge.select(huge(x, method = 'glasso'))$opt.index", 1, 1),  # 5
    "H3": ("set.seed(1); edges(huge.select(huge(10 * x))$refit)", 0, 0),  # 19, as for x
    "H3b": (
        "ric <- function(x) {set.seed(1); huge.select(huge(x))$opt.lambda}; abs(ric(x) - ric(x[, 20:1])) > 1e-9",
        0,
        1,
    ),  # equal
    "H3c": ("set.seed(426); edges(huge.select(huge(x), rep.num = 1)$refit)", 0, 0),  # at least 19
    "H6": ("icov <- huge.tiger(x, 0.2)$icov[[1]]; max(abs(icov - t(icov))) > 0.01", 1, 1),  # symmetric
    "H7b": ("fails(huge.select(huge(x, method = 'tiger'), 'stars'))", 1, 1),  # a selection
    "H9": ("s <- cor(x); colnames(s) <- 1:20; huge(s)$cov.input", 0, 0),  # a covariance
    "H9b": ("colnames(x) <- 1:20; edges(huge(huge.npn(x, 'skeptic'), 0.3, method = 'glasso')$path[[1]])", 22, 55),  # 22
    "H12": ("set.seed(1); huge.select(huge(x, method = 'ct'))$opt.index", 1, 20),  # 20
    "H12b": (
        "set.seed(1); edges(Reduce('+', huge.select(huge(x, scr = TRUE, scr.num = 2), 'stars', rep.num = 4)$merge))",
        148,
        21,
    ),  # 21
    "H14": ("sd(huge.npn(cbind(c(0, 0, 0, 0, 1), 1:5))[, 2])", 1.42, 1),  # 1
    "H15": (GRAPH + "huge.roc(list(graph(1:2, 4:5)), truth)$F1", 0.615, 0.615),  # 0.5
    "H15b": (GRAPH + "huge.roc(list(truth), truth + diag(5))$tp", 0.444, 0.444),  # 1
    "H16": (
        "wi <- glasso(cor(y), 0.1)$wi;"
        "100 * huge.inference(y, (wi + t(wi)) / 2, diag(4), type = 'Nonparanormal')$p[2, 3]",
        0.456,
        3.724,
    ),  # 3.724
    "H17": ("x[5, 3] <- NA; sum(huge(x, 0.3)$path[[1]][3, ])", 0, 0),  # an error
    "H18": ("fails(huge(x, method = 'nonsense')) + fails(huge.npn(x, 'nonsense'))", 0, 0),  # 2
    "H19": ("fails(huge.generator(10, 5, 'band', g = 4)) + fails(huge(x[, 1, drop = FALSE]))", 2, 2),  # 0
}


@pytest.mark.parametrize("code", WRONG_VALUES)
def test_r_gives_the_documented_value(r, old_huge, code):
    program, old, new = WRONG_VALUES[code]
    assert_allclose(r(EDGES + program, x=X0, y=r_design(30, 4, 0.5)), old if old_huge else new, atol=0.005)
