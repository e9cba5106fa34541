"""Small problems, one at a time and in batches."""

import os
import tempfile
from pathlib import Path

import numpy as np
from hdglasso.r_compat._in_r.installing import install_r_package

import hdglasso as hg
from hdglasso import r_compat
from tests.audit import correlation, glasso_residual
from validation.benchmarks.measuring import Run, measure, measure_in_r, print_header, print_row, seconds, speedup
from validation.benchmarks.released import measure_released
from validation.benchmarks.workloads import stock452

SIZES = (5, 10, 25, 50, 100)
WINDOW = 250  # days
ONE_FIT = """s <- input("s", {p}); rho <- drop(input("rho", {rows})); zero <- {zero}
invisible({package}::{function}(diag(2), 1))
work <- function() {{ for (i in seq_len({repeats})) fit <- {call}; fit$wi }}
"""
MANY_FITS = """sizes <- drop(input("sizes", {count})); ends <- cumsum(sizes^2)
cut <- function(all) lapply(seq_along(sizes), function(i) matrix(all[(ends[i] - sizes[i]^2 + 1):ends[i]], sizes[i]))
covs <- cut(input("covs", 1)); rhos <- cut(input("rhos", 1))
work <- function() lapply(seq_along(covs), function(i) glassoFast::glassoFast(covs[[i]], rhos[[i]])$wi)
"""


def _cases(p, rng):
    """By name: rho, and the pairs that are forced to zero."""
    weights = rng.uniform(0.05, 0.2, (p, p))
    zeros = np.argwhere(np.triu(rng.random((p, p)) < 0.5, 1))
    return {
        "ρ = 0.1": (0.1, None),
        "a matrix": ((weights + weights.T) / 2, None),
        "ρ = 0": (0.0, None),
        "ρ = 0, `zero`": (0.0, zeros),
    }


def _residual(s, precision, rho, zeros=None):
    penalty = rho * np.ones_like(s)
    if zeros is not None:
        penalty[zeros[:, 0], zeros[:, 1]] = penalty[zeros[:, 1], zeros[:, 0]] = np.inf
    precision = precision.reshape(s.shape)
    return glasso_residual(s, (precision + precision.T) / 2, penalty)


def _one_fit_in_r(package, s, rho, zeros, repeats):
    is_fast = package == "glassoFast"
    function = "glassoFast" if is_fast else "glasso"
    call = f"{package}::{function}(s, rho{'' if is_fast else ', zero = zero'})"
    inputs = {"s": s, "rho": rho} | ({} if zeros is None else {"zero": zeros + 1})
    zero = "NULL" if zeros is None else f'input("zero", {len(zeros)})'
    script = ONE_FIT.format(
        p=len(s),
        rows=len(np.atleast_2d(rho)),
        zero=zero,
        package=package,
        function=function,
        repeats=repeats,
        call=call,
    )
    # R's glasso warns at every call without a penalty.
    run = measure_in_r(
        "options(warn = -1)\n" + script, os.environ["GLASSOFAST_RSCRIPT"] if is_fast else "Rscript", **inputs
    )
    return Run(run.seconds / repeats, run.result)


def _one_fit_in_python(s, rho, zeros, repeats):
    run = measure(lambda: [r_compat.glasso(s, rho, zero=zeros) for _ in range(repeats)][-1].wi)
    return Run(run.seconds / repeats, run.result)


def run_small_fits(options):
    rng = np.random.default_rng(options.seed or 0)
    returns = stock452().data
    print_header(
        "p",
        "penalty",
        "from R",
        "residual",
        "R's glasso",
        "residual",
        "faster from R",
        "from Python",
        "than glassoFast",
    )
    with tempfile.TemporaryDirectory() as library:
        installed = install_r_package(Path(library))
        for p in SIZES:
            s = correlation(returns[:, rng.choice(returns.shape[1], p, replace=False)])
            s = (s + s.T) / 2
            repeats = max(5000 // p**2, 1) * 5
            for name, (rho, zeros) in _cases(p, rng).items():
                os.environ["R_LIBS"] = installed
                ours, peer = (_one_fit_in_r(package, s, rho, zeros, repeats) for package in ("hdglasso", "glasso"))
                del os.environ["R_LIBS"]
                fast = "" if zeros is not None else speedup(ours, _one_fit_in_r("glassoFast", s, rho, None, repeats))
                cells = [
                    cell
                    for run in (ours, peer)
                    for cell in (seconds(run), f"{_residual(s, run.result, rho, zeros):.0e}")
                ]
                print_row(
                    p,
                    name,
                    *cells,
                    speedup(ours, peer),
                    speedup(_one_fit_in_python(s, rho, zeros, repeats), peer),
                    fast,
                )


def _loop(covs, lam):
    def work():
        return [hg.glasso_path(cov=s, lambdas=lam) for s in covs]

    return work, lambda paths: [path[0].precision.toarray() for path in paths]


def _glasso_fast_loop(covs, rhos):
    sizes = [len(s) for s in covs]
    flat = {name: np.concatenate([each.ravel() for each in own]) for name, own in (("covs", covs), ("rhos", rhos))}
    run = measure_in_r(MANY_FITS.format(count=len(covs)), os.environ["GLASSOFAST_RSCRIPT"], sizes=sizes, **flat)
    return Run(run.seconds, np.split(run.result, np.cumsum(np.square(sizes))[:-1]))


def _print_batch(name, covs, rhos, ours, against, peer):
    precisions = [path[0].precision.toarray() for path in ours.result]
    worst = [max(map(_residual, covs, found, rhos)) for found in (precisions, peer.result)]
    print_row(name, seconds(ours), f"{worst[0]:.0e}", against, seconds(peer), f"{worst[1]:.0e}", speedup(ours, peer))


def run_batches(options):
    rng = np.random.default_rng(options.seed or 0)
    returns = stock452().data
    print_header("problems", "`glasso_batch`", "residual", "a loop over", "time", "residual", "faster by")
    for p in (25, 100):
        stocks = returns[:, rng.choice(returns.shape[1], p, replace=False)]
        covs = np.array([correlation(stocks[first : first + WINDOW]) for first in range(1000)])
        ours = measure(hg.glasso_batch, covs, 0.1, progress=False)
        _print_batch(
            f"1,000 windows of {p} stocks", covs, [0.1] * 1000, ours, "hdglasso 0.1", measure_released(_loop, covs, 0.1)
        )

    # As along a genome: most windows have few variables, and the penalty grows with the distance.
    count = 1200 if options.quick else 12_000
    sizes = np.rint(2 * 100 ** rng.random(count)).astype(int)
    covs = []
    for p in sizes.tolist():
        first = rng.integers(returns.shape[1] - p)
        covs.append(correlation(returns[:, first : first + p]))
    by_size = {p: 0.1 + 0.3 * np.abs(np.subtract.outer(range(p), range(p))) / p for p in set(sizes.tolist())}
    rhos = [by_size[p] for p in sizes.tolist()]
    ours = measure(hg.glasso_batch, covs, 1, weights=rhos, progress=False)
    name = f"{count:,} windows of 2 to 200, with penalty matrices"
    _print_batch(name, covs, rhos, ours, "glassoFast", _glasso_fast_loop(covs, rhos))
