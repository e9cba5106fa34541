"""Very many variables, against the one pass over X'X that any exact method must make."""

from operator import itemgetter

import numpy as np
from scipy.sparse.linalg import cg

import hdglasso as hg
from hdglasso.r_compat import RSession
from tests.audit import subgradient_gap
from validation.benchmarks.measuring import measure, measure_apart, print_header, print_row, seconds
from validation.benchmarks.workloads import chain, hubs, scale_free

LAMBDAS = [0.6, 0.5, 0.45, 0.4, 0.35]
BLOCK = 2048
AUDITED_COLUMNS = 60


def unit_rows(data):
    rows = (data - data.mean(axis=0)).T
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def one_pass(rows):
    """Only the products, into one reused buffer: nothing reads them."""
    buffer = np.empty(BLOCK * BLOCK, np.float32)
    for top in range(0, len(rows), BLOCK):
        for left in range(top, len(rows), BLOCK):
            a, b = rows[top : top + BLOCK], rows[left : left + BLOCK]
            np.matmul(a, b.T, out=buffer[: len(a) * len(b)].reshape(len(a), len(b)))


def _audited_columns(graph):
    busiest = np.argsort(-np.diff(graph.indptr), kind="stable")[: AUDITED_COLUMNS // 3]
    return [*busiest, *np.random.default_rng(0).choice(graph.shape[0], AUDITED_COLUMNS - len(busiest))]


def sampled_glasso_residual(rows, precision, lam):
    worst = 0
    for j in _audited_columns(precision):
        w = cg(precision, np.arange(len(rows)) == j, rtol=1e-12)[0]
        gaps = subgradient_gap(w - rows @ rows[j], lam, precision[:, [j]].toarray().ravel())
        worst = max(worst, gaps.max() / (1 + lam))
    return worst


def sampled_residual(rows, estimate, method):
    """The audit, on the busiest variables and on random ones, each against all others."""
    if method == "glasso_path":
        return sampled_glasso_residual(rows, estimate.precision, estimate.lam)
    worst = 0
    for j in _audited_columns(estimate.adjacency):
        s = rows @ rows[j]
        if method == "neighborhood_path":
            coef = estimate.coef[:, [j]].toarray().ravel()
            gaps = np.delete(subgradient_gap(s - rows @ (coef @ rows), estimate.lam, coef), j)
        else:
            gaps = np.delete((np.abs(s) > estimate.lam) != estimate.adjacency[:, [j]].toarray().ravel(), j) * 1.0
        worst = max(worst, gaps.max())
    return worst


def _report(name, data, lambdas, methods=("neighborhood_path", "threshold_path")):
    rows = unit_rows(data)
    baseline = measure(one_pass, rows.astype(np.float32, order="C"), repeats=3)
    for method in methods:
        run = measure_apart(getattr(hg, method), itemgetter(-1), data, lambdas=lambdas, progress=False, repeats=2)
        if run.result is None:
            print_row(name, f"{data.shape[1]:,}", method, seconds(run), *"-----")
            continue
        cells = seconds(run), f"{run.seconds / baseline.seconds:.1f}", f"{run.megabytes / 1024:.2f} GiB"
        audit = (
            f"{run.result.n_edges:,}",
            f"{run.result.residual:.1e}",
            f"{sampled_residual(rows, run.result, method):.1e}",
        )
        print_row(name, f"{data.shape[1]:,}", method, *cells, *audit)


def run_scale(options):
    print_header("graph", "p", "function", "time", "passes", "peak memory", "edges", "certificate", "sampled audit")
    for p in (10_000, 30_000) if options.quick else (10_000, 30_000, 100_000):
        _report("chain", chain(p), LAMBDAS)
    _report("hubs", hubs(20_000), LAMBDAS)
    _report("scale-free", scale_free(20_000), LAMBDAS)
    with RSession() as r:
        golub = r.run('data(golub, package = "multtest"); t(golub)')
    _report("golub", golub, [0.9, 0.8, 0.7, 0.6, 0.5], ("glasso_path", "neighborhood_path", "threshold_path"))
