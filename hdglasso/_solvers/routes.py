"""Which storage and which kernel suit a problem.

All of it only tunes speed. Every route ends in a certificate of optimality, and one that fails hands over to the next:

- "lanes": few variables and many lambdas. Each lane of a vector register solves another lambda.
- "sparse": large components whose W = inv(precision) is nearly sparse, so that its small entries can be dropped.
- "factor": large components whose precision matrix has a sparse Cholesky factor, as with hubs.
- "float32", then "float64": W is a dense matrix for each component.
- "rescue": slow steps that cannot fail where a minimiser exists.
"""

import math

from hdglasso._base.resources import available_memory
from hdglasso._base.system import total_memory
from hdglasso._data.screen import Screen
from hdglasso._solvers.elimination import Pattern

# Lanes.
MOST_VARIABLES_IN_LANES = 48  # beyond this, skipping zeros beats solving several lambdas at once
FEWEST_LAMBDAS_IN_LANES = 8  # fewer leave the lanes' starts too far from their solutions
MOST_SWEEPS_IN_LANES = 60  # a path that needs more is ill-conditioned, and needs pivoting

# Plain problems, which are solved from end to end in one call of a kernel.
LARGEST_PLAIN_ALONE = 128  # variables; a larger problem gains from threads
LARGEST_WITHOUT_WARM_STARTS = 32  # a path of so few variables is quicker from cold, with no Python between its fits
LARGEST_PLAIN_IN_BATCH = 400  # and one larger still may gain from sparse storage
MOST_PLAIN_SWEEPS = 200  # so that Ctrl-C need not be heard; a problem that needs more goes the ordinary way

# Long paths, whose stretches are solved side by side. Each starts cold, which costs as much as about three lambdas.
MOST_VARIABLES_IN_STRETCHES = 160  # beyond this, threads gain as much within each fit
FEWEST_LAMBDAS_IN_STRETCHES = 50
STRETCH_STARTS = (0.45, 0.7, 0.87)  # as shares of the path, whose dense end is the slowest
LEAST_EIGENVALUE_IN_STRETCHES = 0.01  # of the correlations; nearer to singular, a cold start is dear

# Single or double precision.
LARGEST_ALWAYS_IN_DOUBLE = 16  # such rows fill no more vectors in double precision
TIGHTEST_IN_SINGLE = 2e-6  # a smaller tol drowns in float32's rounding

# Sparse storage of W.
LARGE_COMPONENT = 400  # only larger ones try sparse storage
SPARSE_FILL = 1 / 50  # a fuller W is quicker in dense storage
IMPLIED_FILL_FACTOR = 1.5  # on SPARSE_FILL where S is not stored, since dense storage must then compute it too
FILL_GROWTH = 2.5  # expected from one lambda to the next; an attempt that overflows is time lost
BYTES_PER_SPARSE_ENTRY = 50  # an index and a value in both triangles, with room for the rows to grow
STRONG_MARGIN = 0.97  # sparse sweeps list the pairs above this share of lambda; W must cover the rest of the gap
LISTED_DEGREE_IF_STORED = 8  # pairs a variable: a longer list serves more lambdas, but slows every sweep

# Steps on the Cholesky factor, against the two kinds of sweeps. Times are of one lambda, on one thread.
SMALLEST_FOR_FACTOR = 4000  # variables in the large components; with fewer, dense sweeps cost no more than an ordering
FIRST_INVERSIONS = 25  # expected at the first lambda,
INVERSIONS_GROWTH = 1.5  # and after that so many times those of the last
RETRIAL_GROWTH = 2  # of the time that an inversion may take, before a factor that was too dear is ordered again
RETRIAL_SIZE_GROWTH = 1.5  # and of the variables, once it has lost to dense storage
MOST_INVERSIONS = 1000
SECONDS_PER_CANDIDATE = 2e-6  # for the order and the layout
STEP_SECONDS_PER_CANDIDATE = 5e-8  # beside each inversion
SPARSE_SECONDS_PER_WALK = 2e-6  # of two steps along the candidates
DENSE_SECONDS_PER_PRODUCT = 1.5e-9  # of a candidate and a variable
DENSE_SECONDS_PER_ENTRY = 3e-8

# An S that is only implied by the data.
LISTED_SHARE_OF_LAMBDA = 0.8  # the one pass over an implied S reaches this far below the last lambda
DENSE_AT_THE_END = 0.25  # with this share of the pairs above the last lambda, S is stored from the outset
DENSE_NOW = 0.08  # with this share above the lambda in hand, a list of them saves nothing
DENSE_COPIES = 3  # p x p matrices that must fit in memory for that: S, its scaled copy, and W

# Short steps in lambda, for an indefinite S.
SMALLEST_TO_APPROACH = 40  # a smaller component is rescued as quickly
MOST_SHORT_STEPS = 20  # each is a solve of its own, so more would cost as much as a rescue
SHORTEST_STEP = 0.995  # as a ratio of lambdas; shorter steps mean that the solutions may end
TOL_ON_THE_WAY = 1e-3  # those solutions serve only as starts

# Resuming a path. Inverting the last precision matrix recovers its W, which saves about one sweep. These are where that
# began to repay the inversion, timed on chains and factor models of 10 to 900 variables.
LEAST_FILL_TO_INVERT = 0.15  # the share of its entries that are not zero; a sparser one has cheaper sweeps
FEWEST_ENTRIES_TO_INVERT = 1000
LEAST_FILL_TO_INVERT_IN_LANES = 0.3
FEWEST_ENTRIES_TO_INVERT_IN_LANES = 250


def suits_lanes(p: int, n_lambdas: int) -> bool:
    """Whether a path is quicker with several lambdas solved at once."""
    return p <= MOST_VARIABLES_IN_LANES and n_lambdas >= FEWEST_LAMBDAS_IN_LANES


def suits_stretches(p: int, n_lambdas: int) -> bool:
    """Whether a path that is not nearly singular is quicker in stretches."""
    return MOST_VARIABLES_IN_LANES < p <= MOST_VARIABLES_IN_STRETCHES and n_lambdas >= FEWEST_LAMBDAS_IN_STRETCHES


def largest_in_double(p: int, tol: float) -> int:
    """The size of the largest component that starts in double precision. Larger ones start in single."""
    if tol < TIGHTEST_IN_SINGLE:
        return p
    return LARGEST_ALWAYS_IN_DOUBLE


def better_stored(screen: Screen, lam: float, share: float) -> bool:
    """Whether more than this share of the pairs have |S| > lambda, and S fits in memory."""
    return screen.degree_above(lam) > share * screen.p and screen.can_store(DENSE_COPIES)


def worth_inverting(p: int, n_entries: int) -> bool:
    """Whether inverting a precision matrix with so many entries, to start from its W, saves more than it costs."""
    return n_entries >= max(FEWEST_ENTRIES_TO_INVERT, LEAST_FILL_TO_INVERT * p**2)


def worth_inverting_for_lanes(p: int, n_entries: int) -> bool:
    """Whether the lanes gain enough from a precision matrix with so many entries to repay inverting it."""
    return n_entries >= max(FEWEST_ENTRIES_TO_INVERT_IN_LANES, LEAST_FILL_TO_INVERT_IN_LANES * p**2)


def sparse_seconds(candidates: Pattern) -> float:
    """About how long sweeps in sparse storage take, if W reaches little beyond the neighbours' neighbours."""
    return SPARSE_SECONDS_PER_WALK * float(((1.0 + candidates.degrees()) ** 2).sum())


def dense_seconds(size: int, n_entries: float) -> float:
    """About how long dense sweeps take on a component with so many candidates in both triangles, if it fits."""
    if not _fits_in_dense_storage(size):
        return math.inf
    return size * (DENSE_SECONDS_PER_PRODUCT * n_entries + DENSE_SECONDS_PER_ENTRY * size)


def seconds_beside_factor(candidates: Pattern, inversions: float) -> float:
    """About how long steps on the factor take, apart from the work with the factor itself."""
    return (SECONDS_PER_CANDIDATE + inversions * STEP_SECONDS_PER_CANDIDATE) * (candidates.size + len(candidates.heads))


def _fits_in_dense_storage(size: int) -> bool:
    return 8 * size**2 <= total_memory() / 2


def sparse_budget(screen: Screen, lam: float, sizes: list[int], stored_now: int) -> int | None:
    """How many entries W may have before dense storage is quicker; None if it is about to have more.

    `sizes` are those of the large components, and `stored_now` is the number of entries at the last lambda.
    """
    expected = FILL_GROWTH * stored_now
    if screen.matrix is None:
        if not _fits_in_dense_storage(max(sizes)):
            return available_memory() // BYTES_PER_SPARSE_ENTRY
        # There is no way back to sparse storage, so the components are judged as the one that they will become.
        budget = SPARSE_FILL * (IMPLIED_FILL_FACTOR * sum(sizes) ** 2)
    else:
        budget = SPARSE_FILL * sum(size**2 for size in sizes)
        # W reaches at least the neighbours of each variable's neighbours.
        within_two_steps = (1 + screen.degree_above(lam)) ** 2 * screen.p
        expected = max(expected, within_two_steps)
    if expected > budget:
        return None
    return int(budget)
