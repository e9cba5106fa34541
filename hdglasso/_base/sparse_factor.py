"""The Cholesky factor of a sparse definite matrix: its log-determinant, and its inverse on its own pattern.

The pattern is a graph whose every head is below its tail. A matrix on it is a vector: its diagonal, and then its value
at each edge. The factor's shape is found once, and serves any number of such matrices.
"""

import math
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.sparse.linalg import spilu

from hdglasso import _ext
from hdglasso._base.errors import MemoryLimitError
from hdglasso._base.resources import available_memory, interruptible, require_memory

LARGEST_UNORDERED = 128  # variables; factorising so many takes less time than ordering them
HUB_DEGREE = 10  # times the root of the size; ordering takes the square of a degree, so such hubs are just put last
BYTES_PER_ENTRY = 16  # of a factor and the inverse on its pattern
LEAST_SECONDS_PER_ENTRY = 5e-9  # of a factor, in one inversion
MOST_FOREST_SECONDS = 1e-7  # for each variable
FEWEST_TRIED_CYCLES = 800  # edges beyond a forest in the first trial; so few are ordered in milliseconds
CYCLES_GROWTH = 4  # from one trial of a graph's order to the next
BACKGROUND_IN_SINGLE = 1e-15  # in place of zeros, or far entries decay to subnormal numbers, which are slow


def _minimum_degree_ranks(matrix: sparse.csc_array) -> np.ndarray:
    # SciPy offers SuperLU's ordering only with a factorisation. This incomplete one drops all but the diagonal.
    factor = spilu(
        matrix,
        drop_tol=1,
        fill_factor=1,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        relax=1,
        panel_size=1,
        options={"SymmetricMode": True},
    )
    return factor.perm_c


def elimination_ranks(size: int, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """Each variable's place in an order of elimination that keeps the factor sparse."""
    diagonal = np.arange(size, dtype=np.intc)
    if size <= LARGEST_UNORDERED:
        return diagonal
    is_hub = np.bincount(np.concatenate([heads, tails]), minlength=size) > HUB_DEGREE * math.sqrt(size)
    kept = ~(is_hub[heads] | is_hub[tails])
    rows = np.concatenate([diagonal, heads[kept]]).astype(np.intc)
    columns = np.concatenate([diagonal, tails[kept]]).astype(np.intc)
    dominant = sparse.csc_array((np.where(rows == columns, float(size), 1.0), (rows, columns)), (size, size))
    order = np.lexsort((interruptible(_minimum_degree_ranks, dominant), is_hub))
    ranks = np.empty(size, np.intc)
    ranks[order] = diagonal
    return ranks


class SparseFactor:
    """For the matrices on one pattern. Making it takes little memory, so `seconds` can decide whether to use it.

    `ranks` is an order of elimination, if one is at hand. A factor of over `most_entries` is given up early.
    """

    def __init__(
        self,
        size: int,
        heads: np.ndarray,
        tails: np.ndarray,
        team: _ext.Team,
        ranks: np.ndarray | None = None,
        most_entries: float = math.inf,
    ) -> None:
        self.size = size
        self.ranks = elimination_ranks(size, heads, tails) if ranks is None else ranks
        self._team = team
        self._most_entries = most_entries
        if size > LARGEST_UNORDERED:
            most_entries = min(most_entries, available_memory() / BYTES_PER_ENTRY)
        edges = np.ascontiguousarray(heads, np.intc), np.ascontiguousarray(tails, np.intc)
        self._tree = _ext.EliminationTree(*edges, self.ranks, most_entries, team)
        self._plan: _ext.FactorPlan | None = None
        self._inverse = np.empty(0)
        self.values = np.empty(0)  # the factor; after `invert`, the regressions that the kernels solve with

    def widened(self, heads: np.ndarray, tails: np.ndarray) -> "SparseFactor":
        """The factor of a pattern with a few more edges, in the same order. This one's memory is freed first."""
        self.values = self._inverse = np.empty(0)
        self._plan = None
        return SparseFactor(self.size, heads, tails, self._team, self.ranks, self._most_entries)

    @property
    def seconds(self) -> float:
        """About how long one thread takes for `invert`. It is infinite if the factor was given up."""
        return 1e-9 * self._tree.nanoseconds

    @property
    def seconds_of_columns(self) -> float:
        """About how long one thread then takes to find the large entries of the whole inverse."""
        return 1e-9 * self._tree.nanoseconds_of_columns

    @property
    def plan(self) -> _ext.FactorPlan:
        if self._plan is None:
            if self.seconds == math.inf:
                raise MemoryLimitError(f"{self._purpose} needs more memory than is available")
            require_memory(BYTES_PER_ENTRY * self._tree.n_values, self._purpose)
            self._plan = _ext.FactorPlan(self._tree, partial(require_memory, purpose=self._purpose), self._team)
        return self._plan

    @property
    def _purpose(self) -> str:
        return f"the Cholesky factor of a graph of {self.size:,} variables"

    def _factorize(self, matrix: np.ndarray, dtype: type) -> bool:
        plan = self.plan
        if self.values.dtype != dtype or not len(self.values):
            self.values = self._inverse = np.empty(0)  # to free their memory first
            require_memory(2 * np.dtype(dtype).itemsize * plan.n_values, self._purpose)
            self.values = np.empty(plan.n_values, dtype)
            self._inverse = np.empty(plan.n_values, dtype)
        self.values.fill(BACKGROUND_IN_SINGLE if dtype is np.float32 else 0)
        self.values[plan.entries] = matrix
        return _ext.factorize_sparse(plan, self.values, self._team)

    def log_determinant(self, matrix: np.ndarray) -> float | None:
        """None unless the matrix is positive definite."""
        if not self._factorize(matrix, np.float64):
            return None
        return -2 * float(np.log(self.values[self.plan.entries[: self.size]]).sum())

    def invert(self, matrix: np.ndarray, dtype: type = np.float64) -> np.ndarray | None:
        """The inverse on the pattern, computed in this precision. None unless the matrix is positive definite."""
        if not self._factorize(matrix, dtype):
            return None
        _ext.invert_sparse(self.plan, self.values, self._inverse, self._team)
        return self._inverse[self.plan.entries]

    def inverse_times(self, vectors: np.ndarray) -> np.ndarray:
        """The whole inverse of the matrix that was last inverted, times these columns."""
        position = self.plan.position
        product = np.empty(vectors.shape, self.values.dtype)
        product[position] = vectors
        _ext.solve_sparse(self.plan, self.values, product, self._team)
        return product[position]


def _growing_subgraphs(size: int, heads: np.ndarray, tails: np.ndarray, most_at_first: int) -> list[np.ndarray | slice]:
    """The edges of each: a spanning forest's, and at first no more than so many others. The last is the whole graph."""
    subgraphs: list[np.ndarray | slice] = [slice(None)]
    if len(heads) - size <= most_at_first:
        return subgraphs
    numbers = np.arange(len(heads))
    ends = heads.astype(np.intc), tails.astype(np.intc)  # SciPy 1.15 takes no wider ones here
    forest = minimum_spanning_tree(sparse.csr_array((1.0 + numbers, ends), (size, size)))
    in_forest = forest.data.astype(int) - 1
    others = np.random.default_rng(0).permutation(np.delete(numbers, in_forest))
    while len(others) > most_at_first:
        others = others[: len(others) // CYCLES_GROWTH]
        subgraphs.insert(0, np.concatenate([in_forest, others]))
    return subgraphs


def affordable_factor(
    size: int, heads: np.ndarray, tails: np.ndarray, most_seconds: float, n_known_cycles: int, team: _ext.Team
) -> SparseFactor | None:
    """None if one inversion would take longer. A graph with `n_known_cycles` edges beyond a tree's was affordable.

    Ordering a graph with many random edges takes the square of their number, and then shows only that its factor is
    dense. So it is first done on a spanning forest with growing shares of the other edges.
    """
    most_entries = most_seconds / LEAST_SECONDS_PER_ENTRY
    trials = _growing_subgraphs(size, heads, tails, CYCLES_GROWTH * max(n_known_cycles, FEWEST_TRIED_CYCLES))
    for to_come, edges in zip(reversed(range(len(trials))), trials, strict=True):
        factor = SparseFactor(size, heads[edges], tails[edges], team, most_entries=most_entries)
        of_cycles = factor.seconds - MOST_FOREST_SECONDS * size  # which grows at least as they do
        if not max(factor.seconds, of_cycles * CYCLES_GROWTH**to_come) < most_seconds:
            return None
    return factor
