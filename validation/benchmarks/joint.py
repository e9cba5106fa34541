"""The joint and the latent model beside GGLasso, and the joint one on many groups and many variables."""

import contextlib
import io
import time

import numpy as np
from gglasso.solver.admm_solver import ADMM_MGL
from gglasso.solver.single_admm_solver import ADMM_SGL
from threadpoolctl import threadpool_limits

import hdglasso as hg
from tests.audit import correlation, dense, joint_residual, latent_residual
from validation.benchmarks.measuring import Run, measure, measure_apart, print_header, print_row, seconds
from validation.benchmarks.workloads import chain, related_groups, stock452, with_factors

PEER_TOLERANCES = {"tol": 1e-9, "rtol": 1e-7, "max_iter": 1000}  # at its defaults it stops with a residual near 0.1
LASSO = 0.1


def gglasso_joint(s, lam, coupled, coupling, **options):
    start, kind = np.array([np.eye(s.shape[1])] * len(s)), {"group": "GGL", "sequence": "FGL"}[coupling]
    with contextlib.redirect_stdout(io.StringIO()):
        return ADMM_MGL(s, lam, coupled, kind, start, **PEER_TOLERANCES | options)[0]["Theta"]


def gglasso_latent(s, lam, mu, **options):
    with contextlib.redirect_stdout(io.StringIO()):
        solution = ADMM_SGL(s, lam, np.eye(len(s)), latent=True, mu1=mu, **PEER_TOLERANCES | options)[0]
    return tuple((solution[name] + solution[name].T) / 2 for name in ("Theta", "L"))  # rounding spoils their symmetry


def _timed_peer(work, *args):
    """On one thread, and once: it runs for seconds."""
    with threadpool_limits(1):
        started = time.perf_counter()
        result = work(*args)
        return Run(time.perf_counter() - started, result)


def _compare(name, model, fit, audit, peer, peer_residual):
    """hdglasso gets a tolerance below the peer's residual, if its default is not."""
    tol = min(1e-5, peer_residual)
    ours, single = (measure(fit, tol=tol, n_threads=count, progress=False, repeats=3) for count in (None, 1))
    ratios = (f"{peer.seconds / each.seconds:.0f}" for each in (ours, single))
    audited = f"{audit(ours.result[0]):.0e}"
    print_row(name, model, seconds(ours), seconds(single), audited, seconds(peer), f"{peer_residual:.0e}", *ratios)


def _compare_joint(name, tables, coupling):
    s = np.array([correlation(table) for table in tables])
    peer = _timed_peer(gglasso_joint, s, LASSO, LASSO / 2, coupling)

    def fit(**options):
        return hg.joint_glasso_path(cov=s, coupling=coupling, lambdas=LASSO, **options)

    def audit(precisions):
        return joint_residual(s, precisions, LASSO, LASSO / 2, coupling)

    _compare(name, coupling, fit, lambda ours: audit([ours[k].precision for k in ours]), peer, audit(peer.result))


def _compare_latent(name, data, mu):
    s = correlation(data)
    peer = _timed_peer(gglasso_latent, s, LASSO, mu)

    def fit(**options):
        return hg.latent_glasso_path(cov=s, rank_penalty=mu, lambdas=LASSO, **options)

    def audit(ours):
        return latent_residual(s, dense(ours.precision), ours.loadings @ ours.loadings.T, LASSO, mu)

    _compare(name, "latent", fit, audit, peer, latent_residual(s, *peer.result, LASSO, mu))


def run_joint(options):
    for coupling in ("group", "sequence"):
        gglasso_joint(np.array([np.eye(3)] * 2), 1.0, 1.0, coupling)  # it compiles on first use
    times = "hdglasso", "one thread", "residual", "GGLasso", "residual", "faster by", "on one thread"
    print_header("data", "model", *times)
    returns = stock452().data
    cases = {f"simulated, p = {p}": (related_groups(3, 400, p), with_factors(1000, p)) for p in (200, 500)}
    cases |= {} if options.quick else {"S&P 500": (np.array_split(returns, 3), returns)}
    for name, (tables, whole) in cases.items():
        for coupling in ("group", "sequence"):
            _compare_joint(name, tables, coupling)
        _compare_latent(name, whole, 2.0)


def _last(path):
    return path[-1].n_edges, max(fit.residual for fit in path)


def run_joint_scale(_options):
    print_header("groups", "p", "coupling", "λ", "time", "peak memory", "edges at the last", "certificate")
    many, wide = related_groups(50, 150, 100), np.split(chain(5000, 800), 2)
    for tables, grid in ((many, {}), (wide, {"lambdas": [0.4, 0.3, 0.2]})):
        for coupling in ("group", "fused", "sequence"):
            run = measure_apart(
                hg.joint_glasso_path, _last, tables, coupling=coupling, progress=False, repeats=1, **grid
            )
            shape, count = (len(tables), f"{tables[0].shape[1]:,}"), len(grid.get("lambdas", range(10)))
            edges, residual = run.result
            print_row(
                *shape, coupling, count, seconds(run), f"{run.megabytes:,.0f} MiB", f"{edges:,}", f"{residual:.0e}"
            )
