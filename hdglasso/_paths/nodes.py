"""How central each node is, and which belong together. An edge's length is 1 over the size of its weight."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve_triangular

from hdglasso._base.arguments import check_choice
from hdglasso._base.compressed import column_of_entries
from hdglasso._base.progress import Progress
from hdglasso._data.frames import as_pandas

# Each is a sum over a node's edges, of this function of their weights.
LOCAL: dict[str, Callable[..., Any]] = {"degree": np.ones_like, "strength": np.abs, "expected_influence": np.asarray}
BY_PATHS = ("closeness", "betweenness")
CENTRALITIES = (*LOCAL, *BY_PATHS)
NODE_MEASURES = (*CENTRALITIES, "community")
STEPS_PER_BLOCK = 2**21
TIE = 1e-12  # paths whose lengths differ by a smaller share are equally short


def check_statistics(statistics: str | Iterable[str], known: Sequence[str]) -> list[str]:
    names = [statistics] if isinstance(statistics, str) else statistics
    return [check_choice("statistics", name, known) for name in dict.fromkeys(names)]


def edge_values(weight: float) -> dict[str, float]:
    """For graph libraries. An edge whose two coefficients cancel is as good as infinitely long."""
    return {"weight": weight, "strength": abs(weight), "distance": 1 / max(abs(weight), 1e-300)}


def attributes_by_node(attributes: Any, labels: Sequence[Any]) -> dict[str, list[Any]]:
    """Each as a list of text or of numbers, with None for a gap."""
    import pandas as pd

    table, names = pd.DataFrame(as_pandas(attributes)), pd.Index(labels, tupleize_cols=False)
    if not names.isin(table.index).any():
        raise ValueError(f"attributes must be indexed by the variables' labels, such as {labels[0]!r}, but has none")
    if (repeated := table.index[table.index.duplicated() & table.index.isin(names)]).size:
        raise ValueError(f"attributes has {repeated[0]!r} more than once")
    if taken := [name for name in table if name in NODE_MEASURES]:
        raise ValueError(f"attributes has a column {taken[0]!r}, as nodes() does; rename it")
    with np.errstate(invalid="ignore"):  # pandas tries whether infinity is an integer
        table = table[table.index.isin(names)].convert_dtypes().reindex(names)
    plain = {
        str(name): column if column.dtype.kind in "biuf" else column.astype("string") for name, column in table.items()
    }
    return {name: [None if pd.isna(each) else each for each in column.tolist()] for name, column in plain.items()}


def _passing_through(distances: np.ndarray, lengths: sparse.csc_array) -> np.ndarray:
    """Brandes's sums for these sources' distances. In order of distance, each is one triangular system."""
    (count, p), heads, tails = distances.shape, lengths.indices, column_of_entries(lengths.indptr)
    before, after = distances[:, heads], distances[:, tails]
    source, step = np.nonzero((before < after) & (before + lengths.data <= after * (1 + TIE)))
    place = distances.argsort(axis=1).argsort(axis=1) + p * np.arange(count)[:, None]
    place = place.astype(np.intc)  # before SciPy 1.17.1, spsolve_triangular takes no wider indices
    ends = place[source, tails[step]], place[source, heads[step]]
    system = sparse.csc_array((-np.ones(len(step)), ends), (count * p, count * p))
    at_source = (np.arange(count * p) % p == 0).astype(float)
    n_paths = spsolve_triangular(system, at_source, unit_diagonal=True)
    shares = np.divide(1, n_paths, out=np.zeros_like(n_paths), where=n_paths > 0)
    onwards = spsolve_triangular(system.T, -(system.T @ shares), lower=False, unit_diagonal=True)
    return (n_paths * onwards * (1 - at_source))[place].sum(axis=0)


def path_measures(weights: sparse.csc_array, progress: bool | None = False) -> dict[str, np.ndarray]:
    """networkx gives the same, but takes longer over one small graph than its fit does."""
    lengths, p = abs(weights), weights.shape[0]
    lengths.eliminate_zeros()
    lengths.data = 1 / lengths.data
    closeness, betweenness, linked = np.zeros(p), np.zeros(p), np.flatnonzero(np.diff(lengths.indptr))
    is_whole = len(linked) == p
    lengths, block = lengths if is_whole else lengths[:, linked][linked], 1 + STEPS_PER_BLOCK // max(lengths.nnz, 1)
    with Progress(len(linked), "shortest paths", progress) as bar:
        for first in range(0, len(linked), block):
            sources = np.arange(first, min(first + block, len(linked)))
            distances = dijkstra(lengths.T, indices=sources)
            closeness[linked[sources]] = is_whole / distances.sum(axis=1)
            betweenness[linked] += _passing_through(distances, lengths) / 2
            bar.advance(len(sources))
    return {"closeness": closeness, "betweenness": betweenness}


def communities(weights: sparse.csc_array) -> np.ndarray:
    """By Louvain's method on the sizes of the weights; numbered from the largest."""
    import networkx

    sizes, numbers = abs(weights), np.zeros(weights.shape[0], int)
    sizes.eliminate_zeros()
    found = networkx.community.louvain_communities(networkx.from_scipy_sparse_array(sizes), seed=0)
    for number, members in enumerate(sorted(found, key=lambda each: (-len(each), min(each)))):
        numbers[list(members)] = number
    return numbers


def node_measures(weights: sparse.csc_array, names: Sequence[str], progress: bool | None) -> dict[str, np.ndarray]:
    p, columns = weights.shape[0], column_of_entries(weights.indptr)
    found = {name: np.bincount(columns, term(weights.data), p) for name, term in LOCAL.items()}
    found["degree"] = found["degree"].astype(int)
    if set(names) & set(BY_PATHS):
        found |= path_measures(weights, progress)
    if "community" in names:
        found["community"] = communities(weights)
    return {name: found[name] for name in names}
