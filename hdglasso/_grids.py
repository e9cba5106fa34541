"""The lambdas of a path: the caller's, or a default grid that selection may continue."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._arguments import check_integer, check_lambdas, check_number
from hdglasso._sample import SampleCovariance

N_LAMBDAS, MIN_RATIO = 10, 0.1
MOST_VARIABLES_BELOW_NOISE = 4096  # with more, the graphs below the level of noise take too long, and are mostly false
SHORTEST_RATIO = 0.9  # of a grid whose top is hardly above the noise
TOP_WITHOUT_CORRELATION = 1e-3  # where a grid starts if every lambda gives the empty graph


@dataclass(frozen=True)
class Grid:
    """The caller's lambdas, or how to space them below the top."""

    lambdas: np.ndarray | None
    n_lambdas: int = N_LAMBDAS
    min_ratio: float | None = None

    def ends_at_noise(self, sample: SampleCovariance) -> bool:
        is_default = self.lambdas is None and self.min_ratio is None
        return is_default and sample.p > MOST_VARIABLES_BELOW_NOISE and sample.n_samples is not None

    def below(self, top: float, sample: SampleCovariance, team: _ext.Team) -> np.ndarray:
        """Log-spaced lambdas down from the first that gives the empty graph."""
        if not math.isfinite(top):
            raise ValueError("the largest covariance over its weight is too large for float64; rescale the weights")
        ratio = self.min_ratio or MIN_RATIO
        if self.ends_at_noise(sample):  # as a share of the strongest correlation, whatever the units and weights
            noise = 2 * math.sqrt(math.log(sample.p) / (sample.n_samples or 1))
            strongest = sample.correlation(strict=False).largest_off_diagonal(team)
            ratio = min(max(noise / (strongest or noise), MIN_RATIO), SHORTEST_RATIO)
        top = top or TOP_WITHOUT_CORRELATION * (sample.variances.max() or 1)
        return top * ratio ** np.linspace(0, 1, self.n_lambdas)


def check_grid(lambdas: Any, n_lambdas: int = N_LAMBDAS, lambda_min_ratio: float | None = None) -> Grid:
    return Grid(
        None if lambdas is None else check_lambdas("lambdas", lambdas),
        check_integer("n_lambdas", n_lambdas),
        None if lambda_min_ratio is None else check_number("lambda_min_ratio", lambda_min_ratio, 0, 1, above=True),
    )
