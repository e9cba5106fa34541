"""The lambdas of a path: the caller's, or a default grid that selection may continue."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import check_lambdas, check_number, check_repeats
from hdglasso._base.resources import working_team
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._paths.method import Method

N_LAMBDAS = 10
MIN_RATIO = 0.1
MOST_VARIABLES_BELOW_NOISE = 4096  # with more, the graphs below the level of noise take too long, and are mostly false
SHORTEST_RATIO = 0.9  # of a grid whose top is hardly above the noise
TOP_WITHOUT_CORRELATION = 1e-3  # where a grid starts if every lambda gives the empty graph


def noise_ratio(sample: SampleCovariance, team: _ext.Team) -> float:
    """The level of noise over the strongest correlation: so also over the top lambda, whatever its units."""
    noise = 2 * math.sqrt(math.log(max(sample.p, 2)) / (sample.n_samples or 1))
    return noise / (sample.correlation(strict=False).screen.largest_off_diagonal(team) or noise)


@saved_as("grid", lambdas="vector or null", n_lambdas="integer", min_ratio="number or null")
@dataclass(frozen=True)
class Grid:
    """The caller's lambdas, or how to space them below the top."""

    lambdas: np.ndarray | None
    n_lambdas: int = N_LAMBDAS
    min_ratio: float | None = None

    @property
    def size(self) -> int:
        return self.n_lambdas if self.lambdas is None else len(self.lambdas)

    def ends_at_noise(self, sample: SampleCovariance) -> bool:
        is_default = self.lambdas is None and self.min_ratio is None
        return is_default and sample.p > MOST_VARIABLES_BELOW_NOISE and sample.n_samples is not None

    def lambdas_for(self, method: Method, sample: SampleCovariance, team: _ext.Team) -> np.ndarray:
        """By default, log-spaced down from the first that gives the empty graph."""
        if self.lambdas is not None:
            return self.lambdas
        top = method.top_lambda(sample, team)
        if not math.isfinite(top):
            raise ValueError("the largest covariance over its weight is too large for float64; rescale the weights")
        ratio = None
        if self.ends_at_noise(sample):
            ratio = min(max(noise_ratio(sample, team), MIN_RATIO), SHORTEST_RATIO)
        top = top or TOP_WITHOUT_CORRELATION * (sample.variances.max() or 1)
        return top * self.steps(ratio)

    def steps(self, ratio: float | None = None) -> np.ndarray:
        """The default lambdas as shares of the top, down to this ratio or else the grid's own."""
        return (ratio or self.min_ratio or MIN_RATIO) ** np.linspace(0, 1, self.n_lambdas)

    def fixed_for(self, method: Method, given: Input) -> "Grid":
        """The same lambdas, as if the caller had given them."""
        with working_team(None, given.p) as team:
            return Grid(self.lambdas_for(method, method.prepare(given, team), team))


def check_grid(
    lambdas: Any, n_lambdas: int, min_ratio: float | None, names: tuple[str, str] = ("lambdas", "n_lambdas")
) -> Grid:
    """The caller's choice of lambdas. `names` are what its function calls the first two arguments."""
    if lambdas is not None:
        lambdas = check_lambdas(names[0], lambdas)
    n_lambdas = check_repeats(names[1], n_lambdas)
    if min_ratio is not None:
        min_ratio = check_number("lambda_min_ratio", min_ratio, 0, 1, above=True)
    return Grid(lambdas, n_lambdas, min_ratio)
