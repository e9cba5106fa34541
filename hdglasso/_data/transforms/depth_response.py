"""How each taxon's log(count + 1) follows the depth that is left for a typical taxon, as the mean log measures it.

That of a common taxon rises with a slope of 1, and that of a rare one hardly at all. So log-ratios keep a share of the
depth, even in rarefied samples, where a bloom of one taxon takes reads from the others.

A regression on the mean log would also fit the blooming taxa's own abundances, and so link them. But for Poisson reads
of any abundances, the slope is the mean of count * log(1 + 1 / count), by Stein's identity.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np


class DepthResponse(NamedTuple):
    """For each taxon a parabola in the mean log. Their mean over the taxa is the mean log itself, less `origin`."""

    origin: float
    slopes: np.ndarray
    bends: np.ndarray  # the slopes' own slopes

    def at(self, mean_logs: np.ndarray) -> np.ndarray:
        steps = (mean_logs - self.origin)[:, None]
        return steps * (self.slopes + steps / 2 * self.bends)


def depth_response(tables: Iterable[np.ndarray], weights: np.ndarray | None) -> DepthResponse:
    """From counts that come in blocks of rows, by regressing each count's slope on its row's mean log."""
    products = np.zeros((2, 2))
    with_slopes: Any = 0
    first = 0
    for counts in tables:
        logs = np.log1p(counts)
        regressors = np.array([np.ones(len(counts)), logs.mean(axis=1)])
        weighted = regressors if weights is None else regressors * weights[first : first + len(counts)]
        products += np.einsum("an,bn->ab", weighted, regressors)
        with_slopes += np.einsum("an,np->ap", weighted, counts * (logs - np.log(np.where(counts > 0, counts, 1))))
        first += len(counts)
    origin = products[0, 1] / products[0, 0]
    variance = products[1, 1] / products[0, 0] - origin**2
    means, moments = with_slopes / products[0, 0]
    if variance <= np.finfo(np.float32).eps * origin**2:  # all the rows have one mean log
        return DepthResponse(origin, np.ones_like(means), np.zeros_like(means))
    trends = (moments - origin * means) / variance
    # Those are slopes on the log depth, on which the mean log has their mean.
    slopes = means / means.mean()
    return DepthResponse(origin, slopes, (trends - slopes * trends.mean()) / means.mean())
