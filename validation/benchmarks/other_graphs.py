"""How well the joint and the Ising model's default recovers a known graph, beside EBIC."""

import time
import warnings
from functools import partial

import numpy as np
from scipy.special import expit

import hdglasso as hg
from validation.benchmarks.measuring import print_header, print_row

N_SEEDS = 20
N_QUICK_SEEDS = 3
CRITERIA = ("default", "ebic")
N_ITEMS = 24
ITEMS_PER_SCALE = 6
GIBBS_SWEEPS = 40
N_GENES = 40
PARTIAL_CORRELATION = (0.2, 0.35)  # the range of a joint problem's, before its diagonal is raised
LEAST_EIGENVALUE = 0.2


def random_pairs(p, n_edges, rng):
    """An upper triangle with so many ones."""
    upper = np.zeros((p, p))
    rows, columns = np.triu_indices(p, 1)
    chosen = rng.choice(len(rows), n_edges, replace=False)
    upper[rows[chosen], columns[chosen]] = 1
    return upper


def ising_couplings(kind, rng):
    """Log odds ratios, above the diagonal."""
    p = N_ITEMS
    sizes = rng.uniform(0.6, 1.4, (p, p))
    signs = rng.choice([-1, 1], (p, p))
    if kind == "chain":
        return np.eye(p, k=1) * sizes
    if kind == "random":
        return random_pairs(p, 3 * p // 2, rng) * sizes * signs
    if kind == "hubs":
        upper = np.zeros((p, p))
        upper[0, 1 : p // 2] = 1
        upper[p // 2, p // 2 + 1 :] = 1
        return upper * sizes * signs
    if kind == "scales":
        scale = np.arange(p) // ITEMS_PER_SCALE
        within = np.triu(scale[:, None] == scale, 1) & (rng.random((p, p)) < 0.6)
        return np.where(within, 0.8 * sizes, 0.4 * random_pairs(p, 8, rng))
    if kind == "rare items":
        return random_pairs(p, p, rng) * sizes * 1.3
    return np.zeros((p, p))


def ising_problem(kind, n, seed):
    """Each row is the end of a Gibbs chain of its own. Constant columns are left out."""
    rng = np.random.default_rng(seed)
    couplings = ising_couplings(kind, rng)
    couplings = couplings + couplings.T
    if "rare" in kind:
        thresholds = rng.uniform(-3.5, -2, N_ITEMS)
    else:
        thresholds = rng.uniform(-1, 0.5, N_ITEMS) - couplings.sum(axis=0) / 2
    rows = np.zeros((n, N_ITEMS), order="F")
    for _ in range(GIBBS_SWEEPS):
        for j in range(N_ITEMS):
            rows[:, j] = rng.random(n) < expit(thresholds[j] + rows @ couplings[j])
    varies = np.ptp(rows, axis=0) > 0
    return hg.ising_path(rows[:, varies]), [couplings[np.ix_(varies, varies)] != 0]


def joint_problem(sizes, shared, seed, n_edges=N_GENES):
    """Each group keeps the share `shared` of one common graph, and draws its other edges anew."""
    rng = np.random.default_rng(seed)
    p = N_GENES
    values = rng.uniform(*PARTIAL_CORRELATION, (p, p)) * rng.choice([-1, 1], (p, p))
    n_common = round(shared * n_edges)
    common = random_pairs(p, n_common, rng)
    tables = []
    truths = []
    for n in sizes:
        upper = np.maximum(common, random_pairs(p, n_edges - n_common, rng)) * values
        precision = upper + upper.T
        truths.append(precision != 0)
        precision += np.eye(p) * max(1, LEAST_EIGENVALUE - np.linalg.eigvalsh(precision)[0])
        tables.append(rng.standard_normal((n, p)) @ np.linalg.cholesky(np.linalg.inv(precision)).T)
    return hg.joint_glasso_path(tables), truths


def _scores(fit, truths):
    """The F1, the share of false edges and the number of edges, of each graph."""
    scores = []
    for part, truth in zip(fit.parts.values() or [fit], truths):
        found = part.adjacency.toarray() != 0
        f1 = 2 * (found & truth).sum() / max(found.sum() + truth.sum(), 1)
        scores.append([f1, (found & ~truth).sum() / max(found.sum(), 1), part.n_edges])
    return scores


def _measure(problem, options):
    """The mean `_scores` by criterion and graph, and each criterion's mean seconds."""
    n_seeds = N_QUICK_SEEDS if options.quick else N_SEEDS
    scores = {criterion: [] for criterion in CRITERIA}
    seconds = dict.fromkeys(CRITERIA, 0.0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for seed in range(n_seeds):
            path, truths = problem(seed)
            for criterion in CRITERIA:
                started = time.perf_counter()
                fit = hg.select(path, criterion).best
                seconds[criterion] += (time.perf_counter() - started) / n_seeds
                scores[criterion].append(_scores(fit, truths))
    return np.mean(list(scores.values()), axis=1), list(seconds.values())


def _print_tables(settings, nulls, options):
    """A setting's figures are the means over its graphs; where it names one, they are of the last alone."""
    print_header("Setting", "Default: F1", "False share", "EBIC: F1", "False share")
    table = []
    times = []
    for name, problem in settings.items():
        scores, seconds = _measure(problem, options)
        if name.endswith("the smaller"):
            scores = scores[:, -1:]
        table.append(scores.mean(axis=1)[:, :2].ravel())
        times.append(seconds)
        print_row(name, *(f"{value:.2f}" for value in table[-1]))
    print_row("Mean", *(f"{value:.2f}" for value in np.mean(table, axis=0)))
    print_header("Noise", "Default: edges in a graph", "EBIC")
    for name, problem in nulls.items():
        scores, _ = _measure(problem, options)
        print_row(name, *(f"{value:.2f}" for value in scores.mean(axis=1)[:, 2]))
    default, ebic = 1000 * np.mean(times, axis=0)
    print(f"\nA choice took {default:.0f} ms by default, and {ebic:.0f} ms by EBIC.")


def run_ising_graphs(options):
    kinds = ("chain", "random", "hubs", "scales", "rare items")
    settings = {f"{kind}, n = {n:,}": partial(ising_problem, kind, n) for kind in kinds for n in (100, 500, 5000)}
    noises = ("common", "rare")
    nulls = {
        f"{kind} items, n = {n:,}": partial(ising_problem, f"{kind} noise", n) for kind in noises for n in (100, 1000)
    }
    _print_tables(settings, nulls, options)


def run_joint_graphs(options):
    designs = {
        "2 x 60 rows": (60, 60),
        "2 x 200 rows": (200, 200),
        "2 x 2,000 rows": (2000, 2000),
        "5 x 60 rows": (60,) * 5,
        "1,000 and 50 rows, the smaller": (1000, 50),
    }
    settings = {
        f"{shared:.0%} shared, {name}": partial(joint_problem, sizes, shared)
        for shared in (1, 0.7, 0)
        for name, sizes in designs.items()
    }
    nulls = {
        "2 x 60 rows": partial(joint_problem, (60, 60), 0, n_edges=0),
        "5 x 60 rows": partial(joint_problem, (60,) * 5, 0, n_edges=0),
        "1,000 and 50 rows": partial(joint_problem, (1000, 50), 0, n_edges=0),
    }
    _print_tables(settings, nulls, options)
