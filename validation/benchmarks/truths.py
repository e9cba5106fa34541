"""Data whose graph is known. Each maker takes a seed, and gives rows with their adjacency; noise has rows alone."""

from functools import cache, partial

import numpy as np
from scipy import signal

import hdglasso as hg
from validation.benchmarks import workloads


def simulated(graph, n, p, seed):
    truth = hg.simulate(n, p, graph, seed=seed)
    return truth.data, truth.adjacency.toarray() != 0


@cache
def _model_of(name):
    """The partial correlations of real data that lie beyond some standard errors, refitted."""
    if name == "stocks":
        rows = workloads.stock452().data[:, :60]
    elif name == "spi":
        rows = workloads.from_r("data(spi, package = 'psychTools'); as.matrix(spi[, 11:70]) + 0")
    else:
        rows = workloads.from_r("data(bfi, package = 'psych'); as.matrix(na.omit(bfi[, 1:25])) + 0")
    s = np.corrcoef(rows.T)
    precision = np.linalg.inv(s)
    z = np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())) * np.sqrt(len(rows) - len(s))
    graph = (z > (2.5 if name == "stocks" else 3)) & ~np.eye(len(s), dtype=bool)
    return np.linalg.cholesky(hg.graph_mle(s, graph).covariance()), graph


def like(name, n, seed):
    root, graph = _model_of(name)
    return noise(n, len(root), seed) @ root.T, graph


def noise(n, p, seed):
    return np.random.default_rng(seed).standard_normal((n, p))


def autoregressive(rows, rng):
    return signal.lfilter([1], [1, -0.7], rows, axis=0)


def band_passed(rows, rng):
    """As in fMRI: 0.01 to 0.1 Hz, sampled every 0.72 s."""
    return signal.sosfiltfilt(signal.butter(5, [0.01, 0.1], "band", fs=1 / 0.72, output="sos"), rows, axis=0)


def heavy_tailed(rows, rng):
    """Multivariate t with 5 degrees of freedom."""
    return rows / np.sqrt(rng.chisquare(5, (len(rows), 1)) / 5)


def sorted_by_total(rows, rng):
    return rows[np.argsort(rows.sum(axis=1))]


def five_levels(rows, rng):
    return np.digitize(rows / rows.std(axis=0), [-1.2, -0.4, 0.4, 1.2])


def with_gaps(rows, rng):
    return np.where(rng.random(rows.shape) < 0.25, np.nan, rows)


def as_counts(rows, rng):
    abundances = np.exp(rows / rows.std(axis=0) + rng.normal(size=rows.shape[1]))
    return np.array([rng.multinomial(20_000, row / row.sum()) for row in abundances])


def changed(change, make, seed):
    rows, graph = make(seed)
    return change(rows, np.random.default_rng([seed, 1])), graph


def changed_noise(change, n, p, seed):
    return change(noise(n, p, seed), np.random.default_rng([seed, 1]))


GRAPHS = ("random", "hub", "cluster", "band", "scale-free")
SIZES_LIKE = {"bfi": (100, 250, 1000, 5000), "spi": (300, 2000), "stocks": (250, 1250)}
SETTINGS = {
    **{f"{graph}, {n} x 60": partial(simulated, graph, n, 60) for graph in GRAPHS for n in (100, 400, 2000)},
    **{f"{graph}, 128 x 300": partial(simulated, graph, 128, 300) for graph in ("random", "hub", "band")},
    **{f"like {name}, {n} rows": partial(like, name, n) for name, sizes in SIZES_LIKE.items() for n in sizes},
}
DEPENDENT = {
    name: partial(changed, change, partial(simulated, "random", n, 40))
    for name, change, n in (
        ("autoregressive", autoregressive, 600),
        ("band-passed", band_passed, 2400),
        ("heavy tails", heavy_tailed, 600),
        ("sorted", sorted_by_total, 600),
    )
}
NULLS = {
    "100 x 25": partial(noise, 100, 25),
    "128 x 300": partial(noise, 128, 300),
    "skewed items": lambda seed: np.digitize(noise(100, 20, seed), [0.5, 1.2, 1.8]).astype(float),
    "autoregressive": partial(changed_noise, autoregressive, 300, 60),
    "band-passed": partial(changed_noise, band_passed, 1200, 94),
    "heavy tails": partial(changed_noise, heavy_tailed, 600, 40),
}
VERSIONS = {
    "five levels": (five_levels, {"transform": "polychoric"}),
    "a quarter missing": (with_gaps, {"missing": "pairwise"}),
    "counts": (as_counts, {"transform": "clr"}),
}
