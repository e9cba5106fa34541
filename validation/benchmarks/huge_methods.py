"""huge's estimators and StARS, from the data matrix, beside pyhuge."""

import warnings

import numpy as np
import pyhuge

import hdglasso as hg
from hdglasso import r_compat
from tests.audit import dense, lasso_residual
from validation.benchmarks.measuring import measure, print_header, print_row, seconds, speedup
from validation.benchmarks.paths import worst_residual
from validation.benchmarks.workloads import LARGE


def _audit(workload, path, square_root):
    return f"{max(lasso_residual(workload.correlation, fit.coef, fit.lam, square_root) for fit in path):.1e}"


def _differing_edges(path, graphs):
    return sum(np.count_nonzero(dense(fit.adjacency) != dense(graph)) // 2 for fit, graph in zip(path, graphs))


def run_neighborhood(_options):
    print_header("workload", "neighborhood_path", "residual", "pyhuge", "edges that differ", "faster by")
    for make in LARGE:
        workload = make()
        ours = measure(hg.neighborhood_path, workload.data, lambdas=workload.lambdas)
        peer = measure(pyhuge.huge_mb, workload.data, workload.lambdas, verbose=False)
        differing = _differing_edges(ours.result, peer.result.path)
        print_row(
            make.__name__,
            seconds(ours),
            _audit(workload, ours.result, False),
            seconds(peer),
            differing,
            speedup(ours, peer),
        )


def run_tiger(_options):
    print_header("workload", "tiger_path", "lambdas", "residual", "pyhuge", "lambdas", "edges that differ", "faster by")
    for make in LARGE:
        workload = make()
        grid = {"lambda_min_ratio": workload.ratio}
        ours = measure(hg.tiger_path, workload.data, **grid)
        with warnings.catch_warnings(action="ignore"):
            peer = measure(pyhuge.huge_tiger, workload.data, verbose=False, **grid)
        graphs = peer.result.path
        ratio = speedup(ours, peer) if len(graphs) == len(ours.result) else "-"
        cells = (seconds(ours), len(ours.result), _audit(workload, ours.result, True), seconds(peer), len(graphs))
        print_row(make.__name__, *cells, _differing_edges(ours.result, graphs), ratio)


def _huge_with_every_field(data, lambdas):
    fit = r_compat.huge(data, lambdas, method="glasso", verbose=False)
    return {name: fit[name] for name in fit} | {"icov": list(fit.icov)}


def run_huge_glasso(_options):
    print_header("workload", 'huge(method="glasso")', "residual", "pyhuge", "residual", "faster by")
    for make in LARGE:
        workload = make()
        s, lambdas = workload.correlation, workload.lambdas
        ours = measure(_huge_with_every_field, workload.data, lambdas)
        peer = measure(pyhuge.huge, workload.data, lambdas, method="glasso", verbose=False)
        cells = seconds(ours), worst_residual(s, lambdas, ours.result["icov"])
        print_row(
            make.__name__, *cells, seconds(peer), worst_residual(s, lambdas, peer.result.icov), speedup(ours, peer)
        )
