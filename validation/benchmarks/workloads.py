"""The benchmark's inputs."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy.fft import idctn
from scipy.linalg import solve_triangular

from hdglasso import simulate
from hdglasso.r_compat import RSession, stockdata
from tests.audit import correlation


@dataclass(frozen=True)
class Workload:
    """Data, and a log-spaced path from the largest correlation down to `ratio` times that."""

    data: np.ndarray
    n_lambdas: int
    ratio: float

    @cached_property
    def correlation(self):
        return pd.DataFrame(self.data).corr().to_numpy() if np.isnan(self.data).any() else correlation(self.data)

    @cached_property
    def lambdas(self):
        top = np.abs(np.triu(self.correlation, 1)).max()
        return np.geomspace(top, top * self.ratio, self.n_lambdas)


def clipped_returns(prices):
    """Daily log returns, held within three mean absolute deviations of their mean."""
    returns = np.diff(np.log(prices), axis=0)
    mean = returns.mean(axis=0)
    reach = 3 * np.abs(returns - mean).mean(axis=0)
    return np.clip(returns, mean - reach, mean + reach)


def _gaussian_on(upper, n, rng):
    precision = 0.3 * (upper + upper.T)
    np.fill_diagonal(precision, 0.2 - np.linalg.eigvalsh(precision)[0])
    return solve_triangular(np.linalg.cholesky(precision).T, rng.standard_normal((len(upper), n))).T


def stock452(seed=None):
    return Workload(clipped_returns(stockdata().data), 10, 0.1)


def random1000(seed=1):
    rng = np.random.default_rng(seed)
    return Workload(_gaussian_on(np.triu(rng.random((1000, 1000)) < 0.003, 1).astype(float), 400, rng), 10, 0.2)


def band2000(seed=2):
    return Workload(_gaussian_on(np.eye(2000, k=1), 400, np.random.default_rng(seed)), 10, 0.25)


def genes1500(seed=3):
    rng = np.random.default_rng(seed)
    loadings = rng.standard_normal((1500, 15)) * (rng.random((1500, 15)) < 0.2)
    return Workload(rng.standard_normal((120, 15)) @ loadings.T + rng.standard_normal((120, 1500)), 10, 0.3)


def survey25(seed=4):
    rng = np.random.default_rng(seed)
    loadings = 0.7 * np.kron(np.eye(5), np.ones((5, 1))) + 0.15 * rng.standard_normal((25, 5))
    return Workload(rng.standard_normal((500, 5)) @ loadings.T + 0.7 * rng.standard_normal((500, 25)), 100, 0.01)


LARGE = (stock452, random1000, band2000, genes1500)
PATHS = (*LARGE, survey25)


def _on_tree(parents, n, rng):
    """Each variable has correlation 0.6 with its parent, which comes before it. The columns are shuffled."""
    rows = rng.standard_normal((len(parents), n))
    for child, parent in enumerate(parents):
        if parent >= 0:
            rows[child] = 0.6 * rows[parent] + 0.8 * rows[child]
    return rows[rng.permutation(len(rows))].T


def chain(p, n=200, seed=5):
    return _on_tree(np.arange(p) - 1, n, np.random.default_rng(seed))


def hubs(p, n=200, seed=6):
    """Stars of 20, whose centres form a chain: one component."""
    index = np.arange(p)
    return _on_tree(np.where(index % 20, index - index % 20, index - 20), n, np.random.default_rng(seed))


def scale_free(p, n=200, seed=7):
    """A tree grown by preferential attachment."""
    rng, ends, parents = np.random.default_rng(seed), [0, 1], [-1, 0]
    for child in range(2, p):
        parents.append(ends[rng.integers(len(ends))])
        ends += [child, parents[-1]]
    return _on_tree(parents, n, rng)


def lattice(side, n=200, seed=9):
    """A Markov field on a square, as voxels form. Neighbours have a correlation of about 0.5."""
    along_one = 2 - 2 * np.cos(np.pi * np.arange(side) / side)  # the eigenvalues of a path's Laplacian
    waves = np.random.default_rng(seed).standard_normal((n, side, side)) / np.sqrt(along_one[:, None] + along_one + 0.1)
    return idctn(waves, axes=(1, 2), norm="ortho").reshape(n, -1)


@cache
def related_groups(count, n, p, seed=8):
    """Each has nine tenths of one random graph, and a few edges of its own."""
    rng = np.random.default_rng(seed)
    shared = rng.random((p, p)) < 3 / p
    graphs = (shared & (rng.random((p, p)) < 0.9) | (rng.random((p, p)) < 0.3 / p) for _ in range(count))
    return [_gaussian_on(np.triu(graph, 1).astype(float), n, rng) for graph in graphs]


def with_factors(n, p, seed=9):
    """A random graph under five factors."""
    rng = np.random.default_rng(seed)
    return simulate(n, p, "random", seed=seed).data + 0.4 * rng.normal(size=(n, 5)) @ rng.normal(size=(5, p))


def from_r(code):
    with RSession() as r:
        return np.asarray(r.run(code), dtype=float)


def leukemia(count=None):
    """The most variable of the 12,625 probes that Chiaretti et al. measured on 128 patients."""
    data = from_r("suppressMessages(library(ALL)); data(ALL); unname(t(Biobase::exprs(ALL)))")
    return data if count is None else data[:, np.argsort(-data.var(axis=0), kind="stable")[:count]]


def soil_counts():
    """Zhou et al.'s soil microbiome: the taxa seen in at least a quarter of its 56 samples."""
    counts = from_r("data(soilrep, package = 'phyloseq'); unname(t(soilrep@otu_table@.Data))")
    return counts[:, (counts > 0).mean(axis=0) >= 0.25]


def simulated_counts(n, p, seed=0):
    """Reads of taxa whose log abundances follow a random graph. Returns the counts, and the simulation."""
    rng, truth = np.random.default_rng(seed), simulate(n, p, "random", seed=seed)
    abundance = np.exp(truth.data + rng.normal(0, 1.5, p))
    return rng.multinomial(rng.integers(10 * p, 40 * p, n), abundance / abundance.sum(axis=1, keepdims=True)), truth


def soil_log_ratios():
    logs = np.log1p(soil_counts())
    return logs - logs.mean(axis=1, keepdims=True)


def gappy_answers(seed=0):
    rng = np.random.default_rng(seed)
    noise, traits = rng.standard_normal((100, 400)), rng.standard_normal((100, 3)) @ rng.standard_normal((3, 400))
    answers = np.clip(np.round(3 + 0.5 * traits + noise), 1, 5)
    return np.where(rng.random(answers.shape) < 0.3, np.nan, answers)


def regressions600(seed=6):
    rng = np.random.default_rng(seed)
    return Workload(_gaussian_on(np.triu(rng.random((600, 600)) < 0.005, 1).astype(float), 470, rng), 100, 0.01)


STUDIES = {
    "items135": lambda: Workload(
        from_r("data(spi, package = 'psychTools'); unname(as.matrix(spi[, 11:145]))"), 100, 0.01
    ),
    "stock264": lambda: Workload(stock452().data[:, :264], 40, 0.002),
    "leukemia200": lambda: Workload(leukemia(200), 30, 0.001),
    "leukemia500": lambda: Workload(leukemia(500), 30, 0.01),
    "soil801": lambda: Workload(soil_log_ratios(), 20, 0.001),
    "pairwise400": lambda: Workload(gappy_answers(), 10, 0.1),
}
