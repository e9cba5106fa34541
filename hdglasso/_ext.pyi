from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

_Array = np.ndarray
_Compressed = tuple[_Array, _Array, _Array]

class Status(IntEnum):
    SOLVED = 0
    STALLED = 1
    EXHAUSTED = 2
    DIVERGED = 3
    DEFERRED = 4
    VANISHED = 5
    CANCELLED = 6

class Failure(NamedTuple):
    status: Status
    precise: bool
    members: _Array

class Sweeps(NamedTuple):
    status: Status
    n_sweeps: int
    precision: _Compressed

class Regressions(NamedTuple):
    coefficients: _Compressed
    outcomes: _Array  # a record of OUTCOME for each response

OUTCOME: np.dtype

class ThreadGuard:
    depths: dict[int, int]
    def __init__(self, take: Callable[[], None], give_back: Callable[[BaseException | None], None]) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *_: object) -> None: ...

SCREENING_TILE: int

class Team:
    threads: int
    n_jobs: int
    watcher: Callable[[float], None] | None
    def __init__(self, n_threads: int = 1, guard: ThreadGuard = ...) -> None: ...
    def __enter__(self) -> Team: ...
    def __exit__(self, *_: object) -> None: ...

class Source:
    def __init__(
        self, variances: _Array, matrix: _Array | None = None, data: _Array | None = None, weights: _Array | None = None
    ) -> None: ...
    def set_listed_weights(self, listed: _Compressed, common_weight: float) -> None: ...
    def set_strong_pairs(self, strong: _Compressed, floor: float, slack: float) -> None: ...

class ComponentSolver:
    largest: int
    n_failed: int
    n_retriable: int
    used_single: bool
    used_double: bool
    sweeps: int
    residual: float
    def __init__(self, source: Source, diagonal_weights: _Array, top_lam: float, team: Team) -> None: ...
    def connect(self, heads: _Array, tails: _Array) -> None: ...
    def split(self, lam: float, start: _Compressed | None, largest_in_double: int, again: bool = False) -> None: ...
    def components_above(self, size: int) -> list[tuple[int, _Array]]: ...
    def start_from_thresholded(self) -> None: ...
    def defer(self, number: int, w_norm: float) -> None: ...
    def new_bytes(self) -> int: ...
    def solve(
        self, tol: float, max_sweeps: int, start: _Compressed | None, start_w: _Array | None
    ) -> list[Failure]: ...
    def precision(self) -> _Compressed: ...

class SingleSolver:
    def __init__(self, capacity: int, most_sweeps: int, largest_in_double: int, tightest_in_single: float) -> None: ...
    def solve(
        self,
        s: _Array,
        lam: float,
        weights: _Array | None,
        zeros: _Array | None,
        penalize_diagonal: bool,
        tol: float,
        max_sweeps: int,
    ) -> tuple[_Array, _Array, float, int, float] | None: ...
    def serve_r(self) -> None: ...

class PlainBatch:
    def __init__(
        self,
        covs: list[_Array | None],
        weights: list[_Array | None],
        lambdas: _Array,
        first_lambdas: _Array,
        penalize_diagonal: bool,
        largest_in_double: int,
        tightest_in_single: float,
        team: Team,
    ) -> None: ...
    def are_plain(self) -> _Array: ...
    def solve(self, tol: float, max_sweeps: int) -> _Array: ...
    def fit(self, problem: int, rank: int) -> tuple[_Compressed, float, int, tuple[str, ...]]: ...

class Survey(NamedTuple):
    fits: _Array
    n_edges: _Array
    weights: _Array
    favourites: _Array
    scales: _Array

class Surveyor:
    def __init__(
        self,
        p: int,
        weights: _Array | None,
        penalize_diagonal: bool,
        tol: float,
        max_sweeps: int,
        most_sweeps_in_lanes: int,
        largest_in_double: int,
        tightest_in_single: float,
        team: Team,
    ) -> None: ...
    def top_lambdas(self, matrices: _Array) -> _Array: ...
    def survey(
        self,
        matrices: _Array,
        scored: _Array,
        lambdas: _Array,
        in_lanes: bool,
        with_weights: bool,
        prices: _Array | None = None,
    ) -> Survey: ...

class SparseSolver:
    w_norm: float
    residual: float
    sweeps: int
    stored: int
    def __init__(self, p: int, team: Team) -> None: ...
    def solve(
        self,
        source: Source,
        lam: float,
        members: _Array,
        scale: _Array,
        start: _Compressed | None,
        tol: float,
        max_sweeps: int,
        most_stored: int,
    ) -> Status: ...
    def scaled_precision(self) -> _Compressed: ...

def gram_matrix(data: _Array, team: Team) -> _Array: ...
def asymmetry(matrix: _Array, scale: _Array, copy: _Array | None, team: Team) -> float: ...
def average_triangles(matrix: _Array) -> None: ...
def largest_off_diagonal(matrix: _Array) -> float: ...
def spanning_tree(source: Source, team: Team) -> tuple[_Array, _Array, _Array]: ...
def log_determinant(matrix: _Array) -> float: ...
def small_gaussian_fits(source: Source, precisions: list[_Compressed]) -> _Array: ...
def invert_definite(array: _Array) -> _Array: ...
def pairs_in_matrix(matrix: _Array, floor: float, team: Team) -> _Compressed: ...
def add_sparse_gram(out: _Array, rows: _Compressed, team: Team) -> None: ...
def center_and_scale(matrix: _Array, divisor: float, means: _Array, scale: _Array) -> None: ...
def pairs_in_floats(data: _Array, split: int, floor: float, team: Team) -> _Compressed: ...
def pairs_in_bytes(data: _Array, split: int, floor: float, unit: float, team: Team) -> _Compressed: ...
def byte_errors(data: _Array, unit: float) -> _Array: ...
def entries_at(source: Source, heads: _Array, tails: _Array, team: Team) -> _Array: ...
def large_products(
    residuals: _Array, data: _Array, rough_data: _Array, levels: _Array, most: _Array, team: Team
) -> _Compressed: ...
def sweep_carefully(
    s: _Array, bound: _Array, w: _Array, start: _Compressed | None, tol: float, max_sweeps: int, team: Team
) -> Sweeps: ...
def solve_in_lanes(
    source: Source,
    diagonal_weights: _Array,
    lambdas: _Array,
    last_lam: float,
    tol: float,
    max_sweeps: int,
    in_single: bool,
    team: Team,
    start: tuple[_Array, _Array] | None = None,
) -> list[tuple[_Compressed, float, int]]: ...
def center_columns(data: _Array, standardize: bool, weights: _Array) -> tuple[_Array, _Array, _Array]: ...
def drawn_codes(codes: _Array, starts: _Array, counts: _Array) -> tuple[_Array, _Array, _Array]: ...
def drawn_covariances(rows: _Array, drawn: _Array, first_drawn: _Array, standardize: bool) -> _Array: ...
def shortest_path_sums(
    p: int,
    sources: _Array,
    targets: _Array,
    weights: _Array,
    first_edge: _Array,
    is_directed: bool,
    n_blocks: int,
    team: Team,
) -> tuple[_Array, _Array]: ...
def regression_paths(
    source: Source,
    responses: _Array,
    lambdas: _Array,
    square_root: bool,
    tol: float,
    max_rounds: int,
    start: _Compressed | None,
    candidates: _Compressed | None,
    team: Team,
) -> list[Regressions]: ...
def logistic_paths(
    x: _Array,
    rough_x: _Array,
    signs: _Array,
    weights: _Array,
    starts: _Array,
    lambdas: _Array,
    tol: float,
    max_rounds: int,
    start: _Compressed | None,
    start_intercepts: _Array | None,
    team: Team,
) -> Regressions: ...
def add_best_intercepts(eta: _Array, signs: _Array, weights: _Array, starts: _Array, team: Team) -> None: ...

class LogisticFits(NamedTuple):
    slopes: _Array
    intercepts: _Array
    losses: _Array
    largest_variances: _Array
    errors: _Array
    z: _Array

def logistic_fits(
    outcomes: _Array,
    covariates: _Array,
    weights: _Array,
    stretch: _Array,
    cells: _Array,
    starts: _Array,
    responses: _Array,
    is_predictor: _Array,
    precision: float,
    goal: float,
    with_tests: bool,
    team: Team,
) -> LogisticFits: ...

class Family(IntEnum):
    GAUSSIAN = 0
    POISSON = 1
    BINOMIAL = 2
    MULTINOMIAL = 3

class MixedColumns:
    def __init__(
        self,
        x: _Array,
        rough_x: _Array,
        y: _Array,
        gram: _Array,
        weights: _Array,
        class_weights: _Array,
        stretch: _Array | None,
        starts: _Array,
    ) -> None: ...

class MixedState(NamedTuple):
    slopes: _Array
    eta: _Array
    means: _Array
    intercepts: _Array

class MixedFits(NamedTuple):
    losses: _Array
    violations: _Array
    gains: _Array
    freedoms: _Array

def mixed_paths(
    columns: MixedColumns, responses: _Array, factors: _Array, lambdas: _Array, tol: float, max_rounds: int, team: Team
) -> tuple[Regressions, _Array]: ...
def mixed_fits(
    columns: MixedColumns,
    responses: _Array,
    is_predictor: _Array,
    is_candidate: _Array | None,
    precisions: _Array,
    variable_start: _Array,
    state: MixedState,
    is_fresh: bool,
    goal: float,
    team: Team,
) -> MixedFits: ...
def louvain_level(order: _Array, sources: _Array, targets: _Array, weights: _Array, team: Team) -> _Array: ...
def walktrap(p: int, sources: _Array, targets: _Array, weights: _Array, first_edge: _Array, team: Team) -> _Array: ...
def combination_moments(source: Source, weights: _Compressed, team: Team) -> tuple[_Array, _Array]: ...
def encode(
    gram: Source,
    targets: _Array,
    codes: _Array,
    lam: float,
    weights: _Array,
    non_negative: bool,
    tol: float,
    team: Team,
) -> _Array: ...
def latent_correlations(
    matrix: _Array,
    codes: _Array,
    starts: _Array,
    points: _Array,
    shares: _Array,
    ordinal: _Array,
    weights: _Array | None,
    team: Team,
) -> None: ...
def level_codes(columns: _Array, starts: _Array, values: _Array) -> _Array: ...
def use_instructions(rank: int) -> str | None: ...
def set_large_block(size: int) -> int: ...
def cholesky_factor(array: _Array) -> _Array: ...
def invert_factor(array: _Array) -> _Array: ...
def congruence(matrix: _Array, factor: _Array, team: Team) -> _Array: ...
def eigenpairs_above_one(congruent: _Array, factor: _Array) -> tuple[_Array, _Array]: ...

class Coupling(IntEnum):
    GROUP = 0
    FUSED = 1
    SEQUENCE = 2

class JointSource:
    def __init__(
        self,
        s: _Array,
        weights: _Array,
        pair_weights: _Array | None,
        coupling: Coupling,
        sparsity: float,
        similarity: float,
    ) -> None: ...
    def top_lambda(self, team: Team) -> float: ...
    def components(self, lam: float, team: Team) -> _Array: ...
    def make_feasible(self, lam: float, w: _Array, team: Team) -> None: ...
    def violation(
        self, lam: float, precisions: _Compressed, inverses: _Array, scales: _Array, team: Team
    ) -> tuple[float, float]: ...

class JointSweeper:
    def __init__(self, source: JointSource, w: _Array, start: _Compressed, scales: _Array, team: Team) -> None: ...
    def sweep(self, lam: float, tol: float, omega: float) -> float: ...
    def precisions(self, dense: _Array) -> _Compressed: ...

def filtered_rows(filters: tuple[_Array, _Array, _Array], rows: _Array) -> _Array: ...
def power_sums(rows: _Array) -> _Array: ...
def lagged_sums(rows: _Array, lag: int) -> _Array: ...
def products_of_samples(rows: _Array, lag: int) -> _Array: ...
def concordance(codes: _Array, sizes: _Array, weights: _Array, team: Team) -> tuple[_Array, _Array]: ...
def solve_series(factors: _Array, first: _Array, second: _Array | None, targets: _Array, team: Team) -> _Array: ...
def stepwise_search(
    source: Source,
    heads: np.ndarray,
    tails: np.ndarray,
    rows: np.ndarray,
    log_priors: np.ndarray,
    states: np.ndarray,
    level: float,
    team: Team,
) -> tuple[np.ndarray, np.ndarray]: ...

class EliminationTree:
    nanoseconds: float
    nanoseconds_of_columns: float
    n_values: int
    def __init__(self, heads: _Array, tails: _Array, rank: _Array, most_entries: float, team: Team) -> None: ...

class FactorPlan:
    position: _Array
    entries: _Array
    n_values: int
    def __init__(self, tree: EliminationTree, reserve: Callable[[int], None], team: Team) -> None: ...

def factorize_sparse(plan: FactorPlan, factor: _Array, team: Team) -> bool: ...
def invert_sparse(plan: FactorPlan, factor: _Array, inverse: _Array, team: Team) -> None: ...
def solve_sparse(plan: FactorPlan, regressions: _Array, vectors: _Array, team: Team) -> None: ...
def precondition(
    heads: _Array, tails: _Array, hubs: _Array, w: _Array, is_free: _Array, gradient: _Array
) -> _Array: ...
def pairs_outside(
    plan: FactorPlan,
    regressions: _Array,
    source: Source,
    lam: float,
    variables: _Array,
    scale: _Array,
    row_sums: _Array,
    largest_diagonal: float,
    level: float,
    team: Team,
) -> tuple[float, _Array, _Array]: ...

class EliminationGraph:
    def __init__(self, size: int, heads: _Array, tails: _Array, team: Team) -> None: ...
    def peel(self, largest_degree: int) -> tuple[_Array, _Array]: ...

class CompletionSweeper:
    order: _Array
    def __init__(self, size: int, heads: _Array, tails: _Array, s: _Array, team: Team) -> None: ...
    def sweep(self, w: _Array, omega: float, least_pivot: float) -> tuple[float, float, int]: ...
    def skipped(self) -> list[int]: ...
    def precision(self) -> _Array: ...

class VarSolutions(NamedTuple):
    statuses: list[int]
    rounds: list[int]
    residuals: _Array
    log_likelihoods: _Array

def solve_var(
    yy: _Array,
    yx: _Array,
    xx: _Array,
    lam: float,
    kappas: _Array,
    slopes: _Array,
    precisions: _Array,
    tol: float,
    max_rounds: int,
    team: Team,
) -> VarSolutions: ...
