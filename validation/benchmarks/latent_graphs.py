"""How right the latent model's default graph is, beside EBIC's, where the truth is known."""

import argparse
import warnings
from typing import NamedTuple

import numpy as np

import hdglasso as hg
from validation.benchmarks.measuring import print_header, print_row

SEEDS = {"fdr": 20, "ebic": 3}
QUICK_SEEDS = {"fdr": 3, "ebic": 1}
EDGELESS_LAMBDA = 2.0
LOADING = 0.6  # the standard deviation of the loadings; what the factors leave has a variance of 1


class Setting(NamedTuple):
    graph: str | None
    n: int
    p: int
    factors: int
    rank: int  # what the user asks for


SETTINGS = (
    Setting("band", 100, 40, 1, 1),
    Setting("band", 2000, 40, 3, 3),
    Setting("band", 400, 40, 2, 5),
    Setting("random", 100, 40, 2, 2),
    Setting("random", 400, 40, 5, 5),
    Setting("random", 5000, 40, 1, 4),
    Setting("hub", 400, 40, 2, 2),
    Setting("hub", 2000, 40, 1, 4),
    Setting("cluster", 400, 40, 3, 3),
    Setting("cluster", 2000, 40, 2, 4),
    Setting("scale-free", 1000, 40, 2, 2),
    Setting("random", 500, 15, 2, 2),
    Setting("random", 80, 100, 3, 3),
)
NULLS = (Setting(None, 200, 40, 0, 2), Setting(None, 100, 40, 3, 3), Setting(None, 2000, 40, 2, 5))


def draw(setting: Setting, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and the adjacency of the graph that holds given the factors."""
    rng = np.random.default_rng([seed, 1])
    scores = rng.standard_normal((setting.n, setting.factors))
    common = scores @ rng.normal(0, LOADING, (setting.factors, setting.p))
    if setting.graph is None:
        return common + rng.standard_normal(common.shape), np.zeros((setting.p, setting.p), bool)
    truth = hg.simulate(setting.n, setting.p, setting.graph, seed=seed)
    return common + truth.data, truth.adjacency.toarray() != 0


def _measures(setting: Setting, criterion: str, seed: int) -> tuple[float, float, int]:
    """F1, the share of false edges and the number of edges."""
    rows, truth = draw(setting, seed)
    lambdas = EDGELESS_LAMBDA if criterion == "fdr" else None  # the tests use none of the path's fits
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = hg.select(hg.latent_glasso_path(rows, rank=setting.rank, lambdas=lambdas, n_threads=1), criterion).best
    found = fit.adjacency.toarray() != 0
    f1 = 2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1)
    false_share = (found & ~truth).sum() / max(found.sum(), 1)
    return f1, false_share, fit.n_edges


def run_latent_graphs(options: argparse.Namespace) -> None:
    seeds = QUICK_SEEDS if options.quick else SEEDS
    print(f"\nF1 and the share of false edges, as means over {seeds['fdr']} seeds, and {seeds['ebic']} for EBIC.\n")
    print_header("Graph", "n x p", "Factors", "`rank`", "Default", "EBIC")
    scores = []
    for setting in SETTINGS + NULLS:
        means = [
            np.mean([_measures(setting, criterion, seed) for seed in range(count)], axis=0)
            for criterion, count in seeds.items()
        ]
        if setting.graph is None:
            cells = [f"{edges:.1f} edges" for _, _, edges in means]
        else:
            cells = [f"{f1:.2f}, {false_share:.2f}" for f1, false_share, _ in means]
            scores.append(means)
        print_row(setting.graph or "none", f"{setting.n} x {setting.p}", setting.factors, setting.rank, *cells)
    overall = [f"{f1:.2f}, {false_share:.2f}" for f1, false_share, _ in np.mean(scores, axis=0)]
    print_row("Mean of those with a graph", "", "", "", *overall)
