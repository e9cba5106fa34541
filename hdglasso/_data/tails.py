"""Allows for variables with heavy tails, whose correlations stray further than a Gaussian's.

Under independence, the correlation of two variables has the product of their skews over sqrt(n) as its skew, and the
product of their excess kurtoses over n as its own. A gamma law, at least as skewed and as heavy, stands in for it.
"""

from collections.abc import Iterable

import numpy as np

BY_CHANCE = 3  # standard errors of a Gaussian sample's moments, which do not count
OUTLIER_WEIGHT = 2  # 0.82 would match the kurtosis, but in simulations lets through outliers that share a row


def heaviness(blocks: Iterable[np.ndarray], n: int) -> np.ndarray:
    """How heavy the tails of each centred column are, from its n rows in blocks.

    The product of two columns' heaviness is the skew of the gamma law that stands in for their correlation's.
    """
    sums = 0.0
    for block in blocks:
        squares = block * block
        sum_of_cubes = np.einsum("ij,ij->j", squares, block)
        sum_of_fourth_powers = np.einsum("ij,ij->j", squares, squares)
        sums += np.array([squares.sum(axis=0), sum_of_cubes, sum_of_fourth_powers])
    second, third, fourth = np.divide(sums, n)
    # A Gaussian sample's skew has the variance 6 / n, and its kurtosis 24 / n.
    skew = np.abs(third) / second**1.5 - BY_CHANCE * np.sqrt(6 / n)
    kurtosis = fourth / second**2 - 3 - BY_CHANCE * np.sqrt(24 / n)
    return np.maximum(skew, np.sqrt(OUTLIER_WEIGHT * np.maximum(kurtosis, 0))) / n**0.25


def as_gaussian(scores: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """The sizes of Gaussian scores that are as unlikely, by Wilson and Hilferty's cube root."""
    root = np.cbrt(1 + skew * scores / 2)
    return np.minimum(3 * scores / (1 + root + root**2) + skew / 6, scores)


def skewed_score(gaussian_score: float, skew: np.ndarray) -> np.ndarray:
    """The inverse of `as_gaussian`: the sizes of skewed scores that are as unlikely as this Gaussian one."""
    excess = np.maximum(gaussian_score - skew / 6, 0)
    growth = skew * excess / 6
    return np.maximum(excess * (1 + growth + growth**2 / 3), gaussian_score)
