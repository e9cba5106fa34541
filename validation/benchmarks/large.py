"""Large graphs and tall sparse data, against the released version."""

import numpy as np
from scipy import sparse

import hdglasso as hg
from validation.benchmarks.measuring import measure, print_header, print_row, seconds, speedup
from validation.benchmarks.released import measure_now, measure_released
from validation.benchmarks.scale import LAMBDAS, one_pass, sampled_glasso_residual, unit_rows
from validation.benchmarks.workloads import chain, hubs, lattice, leukemia, scale_free

TIMED_VARIABLES = 20_480  # of a pass over X'X, whose time is then scaled up


def _path(data, options):
    def work():
        return hg.glasso_path(data, progress=False, **options)[-1]

    return work, lambda fit: (fit.precision, fit.lam)


def _gibibytes(run):
    return f"{run.megabytes / 1024:.2f} GiB"


def _cells(run, rows):
    precision, lam = run.result
    return seconds(run), _gibibytes(run), f"{sampled_glasso_residual(rows, precision, lam):.0e}"


def _print_paths(workloads):
    sides = "time", "peak memory", "sampled audit"
    print_header("workload", "edges", *sides, "passes", "hdglasso 0.1", *sides[1:], "faster by")
    for name, make, options, has_peer in workloads:
        data = make()
        ours = measure_now(_path, data, options)
        released = measure_released(_path, data, options) if has_peer else None
        rows = unit_rows(data)
        some = rows[:TIMED_VARIABLES].astype(np.float32, order="C")
        one = measure(one_pass, some, repeats=2).seconds * (len(rows) / len(some)) ** 2
        n_edges = (ours.result[0].nnz - len(rows)) // 2
        peer = [*_cells(released, rows), speedup(ours, released)] if released else "----"
        print_row(name, f"{n_edges:,}", *_cells(ours, rows), f"{ours.seconds / one:.1f}", *peer)


def run_large(_options):
    usual = {"lambdas": LAMBDAS}
    _print_paths(
        [
            ("scale-free tree, 20,000", lambda: scale_free(20_000), usual, True),
            ("hubs, 20,000", lambda: hubs(20_000), usual, True),
            ("chain, 100,000", lambda: chain(100_000), usual, True),
            ("lattice, 300 x 300", lambda: lattice(300), usual, True),
            ("scale-free tree, 200,000", lambda: scale_free(200_000, 400), {"lambdas": [0.5, 0.4]}, False),
            ("leukemia5000", lambda: leukemia(5000), {"n_lambdas": 10, "lambda_min_ratio": 0.1}, True),
            ("leukemia12625", leukemia, {"n_lambdas": 6, "lambda_min_ratio": 0.6}, True),
        ]
    )


def run_million(_options):
    _print_paths([("chain, 1,000,000", lambda: chain(1_000_000), {"lambdas": [0.6, 0.5, 0.45]}, True)])


def _tall(values, step):
    def fit():
        return hg.glasso_path(values, lambdas=[0.4, 0.2, 0.1], progress=False)

    if step == "path":
        return fit, lambda path: f"{path[-1].n_edges:,} edges"
    path = fit()
    if step == "4 bootstraps":
        return (
            lambda: hg.bootstrap(path, "ebic", n_resamples=4, seed=0, progress=False),
            lambda result: f"{result.edges()['frequency'].sum():,.0f} edges",
        )
    return lambda: hg.select(path, step, seed=0, progress=False), lambda choice: f"λ = {choice.best.lam:g}"


def run_tall(_options):
    values = sparse.random_array((200_000, 2000), density=0.018, rng=0, format="csr")
    values += values @ sparse.eye_array(2000, k=1)  # a chain
    print_header("step", "time", "peak memory", "its answer", "hdglasso 0.1", "peak memory", "its answer", "faster by")
    for step in ("path", "cv", "stars", "4 bootstraps"):
        runs = measure_now(_tall, values, step), measure_released(_tall, values, step)
        cells = [cell for run in runs for cell in (seconds(run), _gibibytes(run), run.result)]
        print_row(step, *cells, speedup(*runs))
