"""Data from a known graph."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from hdglasso._base.arguments import Seed, check_choice, check_integer, check_number, make_generator
from hdglasso._base.compressed import off_diagonal, pattern, scale_entries
from hdglasso._base.linalg import symmetric_inverse
from hdglasso._base.progress import Progress
from hdglasso._base.resources import interruptible, require_memory, serial_blas
from hdglasso._data.penalties import as_square
from hdglasso._study.graphs import make_graph

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEAST_EIGENVALUE = 0.1  # of the precision matrix, before `margin` is added, as in R's huge.generator


@dataclass(frozen=True, repr=False)
class Simulation:
    """Samples, and the truth behind them.

    Attributes
    ----------
    data : ndarray of shape (n, p)
        Gaussian with unit variances, or 0/1.
    adjacency : sparse array
        The true graph.
    covariance, precision : ndarray and sparse array, or None
        Of the Gaussian model.
    couplings : sparse array or None
        J of the Ising model ``P(z) ~ exp(z @ J @ z / 2)``, where z = 2 * data - 1.
    graph : str
        The kind of graph.
    """

    data: np.ndarray
    adjacency: sparse.csc_array
    graph: str
    covariance: np.ndarray | None = None
    precision: sparse.csc_array | None = None
    couplings: sparse.csc_array | None = None

    def __repr__(self) -> str:
        n, p = self.data.shape
        return f"Simulation({self.graph} graph, {n} samples, {p} variables, {self.adjacency.nnz // 2} edges)"

    def plot(self) -> Figure:
        """Draw the adjacency matrix, the graph, and the true and sample correlations."""
        from hdglasso.plots import plot_simulation

        return plot_simulation(self)


def gaussian_sample(
    n: int,
    adjacency: sparse.csc_array,
    graph: str,
    strength: float,
    margin: float,
    normals: Callable[[int], np.ndarray],
) -> Simulation:
    """Draw n rows from the Gaussian model on this graph. `normals(count)` gives standard normal numbers.

    The Cholesky factor is unique, so the data are the same on every machine, up to rounding.
    """
    p = adjacency.shape[0]
    require_memory(8.0 * p * (5 * p + 2 * n), f"simulating {n:,} samples of {p:,} variables")
    with serial_blas:
        least = interruptible(np.linalg.eigvalsh, strength * adjacency.toarray())[0]
        diagonal = abs(least) + LEAST_EIGENVALUE + margin
        precision = sparse.csc_array(strength * adjacency + diagonal * sparse.eye_array(p))
        covariance = symmetric_inverse(precision.toarray())
        spread = np.sqrt(covariance.diagonal())
        covariance /= np.outer(spread, spread)
        np.fill_diagonal(covariance, 1)
        data = normals(n * p).reshape(p, n).T @ interruptible(np.linalg.cholesky, covariance).T
    precision = scale_entries(precision, spread, spread)
    return Simulation(data=data, adjacency=adjacency, graph=graph, covariance=covariance, precision=precision)


def _gibbs_sample(
    n: int, couplings: sparse.csc_array, sweeps: int, rng: np.random.Generator, progress: bool | None
) -> np.ndarray:
    """Draw n rows of 0 and 1 from an Ising model, as the last states of n independent Gibbs chains."""
    require_memory(24.0 * n * couplings.shape[0], f"simulating {n:,} samples")
    spins = rng.choice([-1.0, 1.0], (couplings.shape[0], n))
    with Progress(sweeps, "simulate", progress) as bar:
        for _ in range(sweeps):
            for j in range(len(spins)):
                near = slice(couplings.indptr[j], couplings.indptr[j + 1])
                field = (couplings.data[near, None] * spins[couplings.indices[near]]).sum(axis=0)
                spins[j] = np.where(rng.random(n) < expit(2 * field), 1, -1)
            bar.advance()
    return (spins.T > 0).astype(int)


def simulate(
    n_samples: int = 200,
    n_variables: int = 50,
    graph: Any = "random",
    *,
    model: str = "gaussian",
    strength: float = 0.3,
    margin: float = 0.1,
    groups: int | None = None,
    probability: float | None = None,
    sweeps: int = 200,
    seed: Seed = None,
    progress: bool | None = None,
) -> Simulation:
    """Draw samples from a Gaussian or Ising model with a known graph.

    Parameters
    ----------
    n_samples, n_variables : int
        The shape of the data.
    graph : {"random", "hub", "cluster", "band", "scale-free"} or adjacency matrix
        The kinds are those of R's ``huge.generator``.
    model : {"gaussian", "ising"}
        The Gaussian precision is ``strength * A`` plus the diagonal that makes its least eigenvalue
        ``0.1 + margin``, rescaled to give unit variances. The Ising couplings are ``strength * A``.
    strength, margin : float
        See `model`.
    groups : int, optional
        The number of hubs or clusters (about p / 20 by default), or the width of the band (1).
    probability : float, optional
        Of each edge in a random graph (3 / p by default) or within a cluster.
    sweeps : int
        Of the Gibbs sampler, which runs one chain for each sample. Strong couplings need more.
    seed : int or Generator, optional
        The same seed gives the same data.
    progress : bool, optional
        As in `glasso_path`.

    Returns
    -------
    Simulation

    References
    ----------
    Zhao, Liu, Roeder, Lafferty and Wasserman (2012). The huge package for high-dimensional undirected graph
    estimation in R. Journal of Machine Learning Research 13.

    Examples
    --------
    >>> import hdglasso as hg
    >>> truth = hg.simulate(100, 20, "hub", seed=0)
    >>> truth.data.shape, truth.adjacency.nnz // 2
    ((100, 20), 18)
    """
    n = check_integer("n_samples", n_samples)
    p = check_integer("n_variables", n_variables)
    check_choice("model", model, ("gaussian", "ising"))
    strength = check_number("strength", strength, -math.inf)
    rng = make_generator(seed)
    if isinstance(graph, str):
        adjacency = make_graph(graph, p, groups, probability, rng.random)
    else:
        edges = np.abs(as_square(graph, "graph", p, None))
        adjacency = pattern(off_diagonal(sparse.csc_array(edges + edges.T)))
        graph = "given"
    if model == "gaussian":
        return gaussian_sample(n, adjacency, graph, strength, check_number("margin", margin), rng.standard_normal)
    couplings = strength * adjacency
    data = _gibbs_sample(n, couplings, check_integer("sweeps", sweeps), rng, progress)
    return Simulation(data=data, adjacency=adjacency, graph=graph, couplings=couplings)
