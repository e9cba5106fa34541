"""The benchmark's inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from hdglasso.r_compat import stockdata
from tests.audit import correlation


@dataclass(frozen=True)
class Workload:
    """Data, and a log-spaced path from the largest correlation down to `ratio` times that."""

    data: np.ndarray
    n_lambdas: int
    ratio: float

    @cached_property
    def correlation(self):
        return correlation(self.data)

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
