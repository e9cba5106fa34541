"""A drift over the study. Every drifting variable then seems to predict every other, so the tests take it out."""

from dataclasses import replace

import numpy as np

from hdglasso._data.adjusting import NEGLIGIBLE
from hdglasso._models.var.pairs import Pairs

CLEAR_TREND = 4.0  # standard errors, for any one variable; its own past must not explain it


def _centred_time(pairs: Pairs) -> np.ndarray:
    design = pairs.design
    time = pairs.clock.astype(float)[:, None]
    if design.subjects is None:
        return time[:, 0] - np.average(time[:, 0], weights=design.relative_weights)
    return (time - design.subject_means(time)[design.subjects])[:, 0]


def without_clear_trend(pairs: Pairs, n: float) -> Pairs:
    """Pairs that are worth n independent ones, less the subjects' shared line in time if any variable's is clear."""
    time = _centred_time(pairs)
    weighted_time = time if pairs.design.relative_weights is None else time * pairs.design.relative_weights
    length = np.sqrt(weighted_time @ time * len(pairs))
    if length == 0:
        return pairs
    covariances = np.einsum("t,tj->j", weighted_time, pairs.values) / length  # with the standardised time
    p = pairs.p
    yy, yx, xx = (matrix.diagonal() for matrix in pairs.moments)
    current = covariances[:p]
    earlier = covariances[p : 2 * p]
    # The partial correlation of each variable with time, given its own earlier value.
    left = (yy - yx**2 / xx[:p]) * (1 - earlier**2 / xx[:p])
    squares = (current - yx * earlier / xx[:p]) ** 2 / np.maximum(left, NEGLIGIBLE**2)
    if n * squares.max() < CLEAR_TREND**2:
        return pairs
    values = pairs.values - np.outer(time * len(pairs) / length, covariances)
    return replace(pairs, values=values, size=pairs.size - 1)
