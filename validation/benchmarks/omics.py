"""Counts and edge tests: their speed and memory, and how often their edges are true."""

import warnings
from functools import partial
from itertools import product

import numpy as np
import pyhuge
from scipy import sparse

import hdglasso as hg
from validation.benchmarks.measuring import measure, measure_apart, print_header, print_row, seconds, speedup
from validation.benchmarks.scale import one_pass
from validation.benchmarks.workloads import leukemia, simulated_counts

GRAPHS = ("random", "hub", "cluster", "band", "scale-free")


def _spiec_easi(counts, adjust_depth):
    grid = {"n_lambdas": 20, "lambda_min_ratio": 0.01}
    path = hg.neighborhood_path(counts, transform="clr", adjust_depth=adjust_depth, **grid, progress=False)
    best = hg.select(path, "stars", threshold=0.05, seed=0, progress=False).best
    return f"λ = {best.lam:.4f}, {best.n_edges:,} edges"


def _spiec_easi_in_pyhuge(counts):
    fit = pyhuge.huge(hg.log_ratios(counts), nlambda=20, lambda_min_ratio=0.01, verbose=False)
    with warnings.catch_warnings(action="ignore"):
        return f"λ = {pyhuge.huge_select(fit, 'stars', stars_thresh=0.05, n_jobs=2, verbose=False).opt_lambda:.4f}"


def run_omics(options):
    genes = leukemia()
    rows = np.ascontiguousarray(genes.T, np.float32)
    baseline, tests = (
        measure(one_pass, rows, repeats=3),
        measure_apart(partial(hg.edge_tests, progress=False), len, genes, repeats=1),
    )
    passes = tests.seconds / baseline.seconds
    print_header("work", "time", "its answer", "beside")
    beside = f"{passes:.0f} passes over X'X, in {tests.megabytes:.0f} MiB"
    print_row("`edge_tests` on 128 x 12,625 genes", seconds(tests), f"{tests.result:,} edges", beside)
    counts, _ = simulated_counts(1300, 1000)
    ours = measure(_spiec_easi, counts, adjust_depth=False, repeats=3)
    beside = ""
    if not options.quick:
        peer = measure_apart(_spiec_easi_in_pyhuge, str, counts, repeats=1)
        beside = f"pyhuge: {seconds(peer)}, {peer.result or 'no answer'}; faster by {speedup(ours, peer)}"
    print_row("SpiecEasi's analysis of 1,300 x 1,000 counts", seconds(ours), ours.result, beside)
    adjusted = measure(_spiec_easi, counts, adjust_depth=True, repeats=3)
    print_row("The same, adjusted for depth", seconds(adjusted), adjusted.result, "")


def _rates(graph, n, p, seed):
    truth = hg.simulate(n, p, graph, seed=seed)
    tests, precision = hg.edge_tests(truth.data, fdr=1), np.linalg.inv(truth.covariance)
    scales, pairs = precision.diagonal() ** -0.5, (tests["source"], tests["target"])
    partial = -(precision * np.outer(scales, scales))[pairs]
    is_edge, found = np.abs(partial) > 1e-8, tests["q"].to_numpy() <= 0.1
    covered = ((tests["lower"] <= partial) & (partial <= tests["upper"])).to_numpy()
    false_share = (found & ~is_edge).sum() / max(found.sum(), 1)
    return false_share, found[is_edge].mean(), covered[~is_edge].mean(), covered[is_edge].mean()


def _false_differences(graph, n, p, seed):
    """The second group has the first's graph, but for the edges of a fifth of the variables, which change sign."""
    truth, signs = hg.simulate(2 * n, p, graph, seed=seed), np.where(np.arange(p) % 5, 1, -1)
    found = hg.edge_tests(np.vstack([truth.data[:n], truth.data[n:] * signs]), groups=np.arange(2 * n) // n, fdr=0.1)
    differs = sparse.csr_array(truth.adjacency).toarray() * (np.outer(signs, signs) < 0)
    return (differs[found["source"], found["target"]] == 0).sum() / max(len(found), 1)


def run_edge_tests(_options):
    rates = "false discoveries", "power", "coverage, no edge", "coverage, edge", "false differences"
    print_header("graph", "n", "p", *rates)
    for (n, p), graph in product([(400, 100), (200, 300), (100, 200)], GRAPHS):
        runs = [(*_rates(graph, n, p, seed), _false_differences(graph, n, p, seed)) for seed in range(100)]
        print_row(graph, n, p, *(f"{rate:.2f}" for rate in np.mean(runs, axis=0)))


def run_criteria(_options):
    criteria, (counts, taxa) = ("ebic", "stars", "ric"), simulated_counts(200, 200)
    wide = {graph: hg.simulate(128, 500, graph, seed=0) for graph in ("random", "hub", "band")}
    cases = {f"{graph}, 128 x 500": (truth.data, None, truth.adjacency) for graph, truth in wide.items()}
    cases["counts, 200 x 200"] = counts, "clr", taxa.adjacency
    cases["noise, 128 x 500"] = np.random.default_rng(0).normal(size=(128, 500)), None, sparse.csr_array((500, 500))
    print_header("data", "true edges", *criteria, "edge_tests")
    for name, (data, transform, true) in cases.items():
        path, true = hg.glasso_path(data, n_lambdas=20, transform=transform), sparse.csr_array(true).toarray() != 0
        with warnings.catch_warnings(action="ignore"):
            found = [hg.select(path, criterion, seed=0).best.edges() for criterion in criteria]
        found.append(hg.edge_tests(hg.log_ratios(data) if transform else data))
        hits = [true[edges["source"], edges["target"]].sum() for edges in found]
        print_row(name, true.sum() // 2, *(f"{count} of {len(edges):,}" for count, edges in zip(hits, found)))
