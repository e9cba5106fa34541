"""Kendall's tau, mclr and the joint model, beside the released version."""

import numpy as np

from hdglasso._base.resources import count_threads
from tests.audit import correlation, joint_residual
from validation.benchmarks.measuring import print_header, print_row, seconds, speedup
from validation.benchmarks.released import measure_now, measure_released
from validation.benchmarks.workloads import gappy_answers, related_groups, soil_counts, stock452, survey25

SIMILARITY = 0.5  # the default


def _path(data, **options):
    import hdglasso as hg

    return lambda: hg.glasso_path(data, progress=False, **options), lambda path: path.problem.sample.matrix


def _joint_path(tables, **options):
    import hdglasso as hg

    def answer(path):
        return [(fit.lam, [fit[group].precision for group in fit]) for fit in path]

    return lambda: hg.joint_glasso_path(tables, progress=False, **options), answer


def _compare_s(name, data, only_now=None, **options):
    """At lambda = 1 the graph is empty, so the time is that of making S."""
    for work, grid in (("S", {"lambdas": 1}), ("path", {})):
        ours = measure_now(_path, data, **options, **grid, **(only_now or {}))
        released = measure_released(_path, data, **options, **grid)
        difference = f"{np.abs(ours.result - released.result).max():.0e}"
        print_row(
            name, work, count_threads(None), seconds(ours), seconds(released), speedup(ours, released), difference
        )


def run_rank_speed(options):
    rng = np.random.default_rng(options.seed or 0)
    print_header("data", "work", "threads", "time", "hdglasso 0.1", "faster by", "largest difference in S")
    _compare_s("Kendall, 452 stocks", stock452().data, transform="kendall")
    soil = soil_counts()
    _compare_s("mclr, soil", soil, {"adjust_depth": False}, transform="mclr")
    _compare_s("mclr, soil, adjusted for depth (0.1 does not adjust)", soil, transform="mclr")
    if not options.quick:
        tall = rng.standard_normal((50_000, 20)) + rng.standard_normal((50_000, 1))
        _compare_s("Kendall, 50,000 x 20", tall, transform="kendall")
        _compare_s("Kendall, tied answers", np.round(survey25().data), transform="kendall")
        # This indefinite S barely has a solution at the default's last lambda, where both versions take a minute.
        gappy = {"transform": "kendall", "missing": "pairwise", "lambda_min_ratio": 0.15}
        _compare_s("Kendall, answers with gaps", gappy_answers(), **gappy)


def _worst_residual(s, fits, coupling):
    return max(joint_residual(s, precisions, lam, SIMILARITY * lam, coupling) for lam, precisions in fits)


def run_joint_speed(options):
    print_header("data", "coupling", "threads", "time", "residual", "hdglasso 0.1", "residual", "faster by")
    cases = {"3 periods of 200 stocks": np.array_split(stock452().data[:, :200], 3)}
    if not options.quick:
        cases["3 simulated groups of 200"] = related_groups(3, 400, 200)
    for name, tables in cases.items():
        s = np.array([correlation(table) for table in tables])
        for coupling in ("group", "fused", "sequence"):
            runs = [measure(_joint_path, tables, coupling=coupling) for measure in (measure_now, measure_released)]
            cells = [cell for run in runs for cell in (seconds(run), f"{_worst_residual(s, run.result, coupling):.0e}")]
            print_row(name, coupling, count_threads(None), *cells, speedup(*runs))
