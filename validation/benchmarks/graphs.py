"""How right the default graph is, and how quickly it is found."""

import warnings
from functools import partial

import numpy as np

import hdglasso as hg
from validation.benchmarks import truths, workloads
from validation.benchmarks.measuring import (
    measure,
    measure_apart,
    measure_in_r,
    print_header,
    print_row,
    seconds,
    speedup,
)

SEEDS = range(20)
CHANGED_SETTINGS = ("random, 400 x 60", "hub, 2000 x 60", "like bfi, 250 rows", "like bfi, 5000 rows")


def _default(rows, **options):
    return hg.find_graph(rows, **options).adjacency.toarray() != 0


def _ebic(rows):
    with warnings.catch_warnings(action="ignore"):
        return hg.select(hg.glasso_path(rows), "ebic").best.adjacency.toarray() != 0


def _tested(rows):
    found = hg.edge_tests(rows, fdr=0.1)
    graph = np.zeros((rows.shape[1],) * 2, bool)
    graph[found["source"], found["target"]] = True
    return graph | graph.T


def _scores(choose, make):
    """The mean F1 and the mean share of false edges."""
    scores = []
    for rows, truth in map(make, SEEDS):
        found = choose(rows)
        n_true = (found & truth).sum()
        scores.append([2 * n_true / (found.sum() + truth.sum()), (found.sum() - n_true) / max(found.sum(), 1)])
    return np.mean(scores, axis=0)


def _shown(scores):
    return "{:.2f}, {:.2f}".format(*scores)


def run_graphs(options):
    print_header("setting", "default", "ebic")
    table = {name: [_scores(choose, make) for choose in (_default, _ebic)] for name, make in truths.SETTINGS.items()}
    for name, row in (table | {"mean": np.mean(list(table.values()), axis=0)}).items():
        print_row(name, *map(_shown, row))
    print_header("rows", "default", "edge_tests")
    for name, make in truths.DEPENDENT.items():
        print_row(name, *(_shown(_scores(choose, make)) for choose in (_default, _tested)))
    print_header("noise", "default", "edge_tests")
    for name, make in truths.NULLS.items():
        print_row(
            name,
            *(f"{np.mean([choose(make(seed)).sum() / 2 for seed in SEEDS]):.2f}" for choose in (_default, _tested)),
        )
    print_header("setting", *truths.VERSIONS)
    for name in CHANGED_SETTINGS:
        cells = [
            _scores(partial(_default, **keywords), partial(truths.changed, change, truths.SETTINGS[name]))
            for change, keywords in truths.VERSIONS.values()
        ]
        print_row(name, *map(_shown, cells))


def _facts(fit):
    return fit.n_edges, fit.residual


def run_graph_speed(options):
    bfi = workloads.from_r("data(bfi, package = 'psych'); as.matrix(na.omit(bfi[, 1:25])) + 0")
    s = np.corrcoef(bfi.T)
    ours = measure(hg.find_graph, cov=s, n_samples=len(bfi))
    print_header("data", "time", "edges", "residual", "peer")
    code = (
        f"s <- input('s', 25); work <- function() sum(qgraph::ggmModSelect(s, {len(bfi)}, verbose = FALSE)$graph != 0)"
    )
    against = ""
    if not options.quick:
        peer = measure_in_r(code, s=s)
        against = f"ggmModSelect: {seconds(peer)}, {speedup(ours, peer)} times as long"
    print_row("bfi, from S", seconds(ours), ours.result.n_edges, f"{ours.result.residual:.0e}", against)
    run = measure_apart(hg.find_graph, _facts, workloads.leukemia(), progress=False)
    print_row(f"12,625 probes, in {run.megabytes:.0f} MiB", seconds(run), run.result[0], f"{run.result[1]:.0e}", "")
