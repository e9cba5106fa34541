"""Which storage and which kernel suit a problem. All of it only tunes speed: every route ends in a certificate."""

from hdglasso._base.resources import available_memory
from hdglasso._base.system import total_memory
from hdglasso._data.sample import SampleCovariance

MOST_VARIABLES_IN_LANES = 48  # beyond this, skipping zeros beats solving several lambdas at once
FEWEST_LAMBDAS_IN_LANES = 8  # fewer leave the lanes' starts too far from their solutions
MOST_SWEEPS_IN_LANES = 60  # a path that needs more is ill-conditioned, and needs pivoting
LARGEST_ALWAYS_IN_DOUBLE = 16  # such rows fill no more vectors in double precision
TIGHTEST_IN_SINGLE = 2e-6  # a smaller tol drowns in float32's rounding
LARGE_COMPONENT = 400  # only larger ones try sparse storage
SPARSE_FILL = 1 / 50  # a fuller W is quicker in dense storage, or a little more if S must be computed too
FILL_GROWTH = 2.5  # expected from one lambda to the next; an attempt that overflows is time lost
BYTES_PER_SPARSE_ENTRY = 50
STRONG_MARGIN = 0.97  # sparse sweeps list the pairs above this share of lambda; W must cover the rest of the gap
LISTED_SHARE_OF_LAMBDA = 0.75  # the one pass over an implied S reaches this far below the last lambda
SMALLEST_TO_APPROACH = 40  # a smaller component is rescued as quickly
MOST_SHORT_STEPS, SHORTEST_STEP, TOL_ON_THE_WAY = 20, 0.995, 1e-3  # shorter steps mean that the solutions may end
DENSE_AT_THE_END, DENSE_NOW = 0.25, 0.08  # shares of pairs above lambda at which a list of them saves nothing


def suits_lanes(p: int, n_lambdas: int) -> bool:
    return p <= MOST_VARIABLES_IN_LANES and n_lambdas >= FEWEST_LAMBDAS_IN_LANES


def largest_in_double(p: int, tol: float) -> int:
    """Larger components start in single precision."""
    return LARGEST_ALWAYS_IN_DOUBLE if tol >= TIGHTEST_IN_SINGLE else p


def better_stored(sample: SampleCovariance, lam: float, share: float) -> bool:
    return sample.degree_above(lam) > share * sample.p and sample.can_store(3)


def sparse_budget(sample: SampleCovariance, lam: float, sizes: list[int], stored_now: int) -> int | None:
    """How many entries W may have before dense storage is quicker; None if it is about to have more."""
    if sample.matrix is None and 8 * max(sizes) ** 2 > total_memory() / 2:  # dense storage is no way out
        return available_memory() // BYTES_PER_SPARSE_ENTRY
    # There is no way back to sparse storage, so very many variables are judged as the one component they will become.
    budget = SPARSE_FILL * (1.5 * sum(sizes) ** 2 if sample.matrix is None else sum(size**2 for size in sizes))
    two_steps_out = 0 if sample.matrix is None else (1 + sample.degree_above(lam)) ** 2 * sample.p
    return int(budget) if max(FILL_GROWTH * stored_now, two_steps_out) <= budget else None
