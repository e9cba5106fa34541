"""What an estimator declares. Selection, the bootstrap, the plots and the command line know nothing else of it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from hdglasso import _ext
from hdglasso._base.progress import Progress
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._paths.estimate import Estimate

if TYPE_CHECKING:
    from hdglasso._paths.path import GraphPath

Deviance = Callable[[Sequence[Estimate]], np.ndarray]


class Method(ABC):
    """An estimator with its settings. It travels to workers, so it holds no solver state."""

    name: ClassVar[str]
    weight_name: ClassVar[str]  # what an edge's weight is
    on_correlations: ClassVar[bool] = False  # whether it rescales S
    binary: ClassVar[bool] = False  # whether its variables have two levels, which may be text
    by_group: ClassVar[bool] = False  # whether it needs a group for each row
    second_penalties: ClassVar[tuple[str, ...]] = ()  # settings that selection may search along with lambda

    def with_penalty(self, name: str, value: Any) -> Method:
        """The same method, at another value of one of its `second_penalties`."""
        raise NotImplementedError

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        """All that `solve` needs of the data; a subclass may hold more. Only `strict` refuses flat columns."""
        return given.sample(team, strict=strict)

    def pair_weights(self, sample: SampleCovariance) -> np.ndarray | None:
        """What multiplies each pair's penalty; None for all ones."""
        return sample.rarity

    def top_lambda(self, sample: SampleCovariance, team: _ext.Team) -> float:
        """The smallest lambda that gives the empty graph."""
        return (sample.correlation() if self.on_correlations else sample).largest_ratio(self.pair_weights(sample), team)

    def starting_from(self, earlier: Estimate, sample: SampleCovariance) -> Method:
        """The same method, helped by a fit to similar data. It must reach the same solutions."""
        return self

    @abstractmethod
    def solve(self, sample: Any, lambdas: np.ndarray, team: _ext.Team, progress: Progress) -> Iterator[Estimate]:
        """Estimates along decreasing lambdas. It raises at the first that has none."""


class Gaussian(Method):
    """Its lambda is on the scale of S, which RIC needs, and a Gaussian model can be refitted on its graph."""


class Predictive(Method):
    """For cross-validation."""

    @abstractmethod
    def held_out_losses(self, path: GraphPath, test: Input) -> Sequence[float]:
        """Each estimate's mean loss on rows that the path has not seen."""


class Likelihood(Method):
    """For EBIC, BIC and AIC."""

    default_gamma: ClassVar[float] = 0.5

    @abstractmethod
    def deviance(self, given: Input, sample: Any) -> Deviance:
        """A function for -2 times the log-likelihood of each estimate, up to a constant."""

    def n_parameters(self, estimate: Any) -> Any:
        return estimate.n_edges

    def n_unselected(self, estimate: Any, sample: Any) -> float:
        """Further parameters, not picked from many candidates, for which EBIC charges only BIC's price."""
        return 0

    def rows_per_parameter(self, sample: Any) -> float:
        """BIC's price is its logarithm."""
        return sample.n_samples

    def log_candidates(self, p: int) -> float:
        """The log of how many places a parameter could take, which EBIC charges for."""
        return 2 * math.log(p)


class NodewiseLikelihood(Likelihood):
    """Each variable gets its own lambda: `deviance` and `n_parameters` give a value for each."""

    @abstractmethod
    def combine(self, estimates: Sequence[Any], index: np.ndarray) -> tuple[Estimate, np.ndarray]:
        """The estimate that takes variable j from ``estimates[index[j]]``, and each variable's lambda."""

    @abstractmethod
    def on_own_grids(self, sample: Any, team: _ext.Team, progress: bool | None) -> tuple[list[Any], np.ndarray]:
        """Estimates with a grid for each variable, and by lambda and variable, which of them not to count."""
