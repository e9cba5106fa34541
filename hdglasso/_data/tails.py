"""Allows for variables with heavy tails, whose correlations stray further than a Gaussian's.

Under independence, the correlation of two variables has the product of their skews over sqrt(n) as its skew, and the
product of their excess kurtoses over n as its own. A gamma law, at least as skewed and as heavy, stands in for it.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import gammaincc, gammainccinv, ndtr, ndtri

from hdglasso import _ext

BY_CHANCE = 3  # standard errors of a Gaussian sample's moments, which do not count
OUTLIER_WEIGHT = 2  # 0.82 would match the kurtosis, but in simulations lets through outliers that share a row
SKEWS = np.geomspace(0.01, 1000, 60)  # quantiles are slow, so they are interpolated; a smaller skew counts as none


def heaviness(blocks: Iterable[np.ndarray], n: int) -> np.ndarray:
    """How heavy the tails of each centred column are, from its n rows in blocks.

    The product of two columns' heaviness is the skew of the gamma law that stands in for their correlation's.
    """
    sums = sum(_ext.power_sums(np.ascontiguousarray(block.T, float)) for block in blocks)
    second, third, fourth = np.divide(sums, n)
    # A Gaussian sample's skew has the variance 6 / n, and its kurtosis 24 / n.
    skew = np.abs(third) / second**1.5 - BY_CHANCE * np.sqrt(6 / n)
    kurtosis = fourth / second**2 - 3 - BY_CHANCE * np.sqrt(24 / n)
    return np.maximum(skew, np.sqrt(OUTLIER_WEIGHT * np.maximum(kurtosis, 0))) / n**0.25


def as_gaussian(scores: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """The sizes of Gaussian scores that are as unlikely as these, but never larger."""
    shape = 4 / np.maximum(skew, SKEWS[0]) ** 2
    tail = gammaincc(shape, shape + scores * np.sqrt(shape))
    return np.where(skew > SKEWS[0], np.clip(-ndtri(tail), 0, scores), scores)


def skewed_score(gaussian_score: float, skew: np.ndarray) -> np.ndarray:
    """The inverse of `as_gaussian`: the sizes of skewed scores that are as unlikely as this Gaussian one."""
    knots = SKEWS[: SKEWS.searchsorted(np.max(skew, initial=0)) + 1]  # the others would not be used
    shapes = 4 / knots**2
    scores = (gammainccinv(shapes, ndtr(-gaussian_score)) - shapes) / np.sqrt(shapes)
    return np.maximum(np.interp(skew, knots, scores, left=gaussian_score), gaussian_score)
