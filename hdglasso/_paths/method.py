"""What a model declares. Selection, resampling, the plots, the report and the command know nothing else of it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from hdglasso import _ext
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._base.progress import Progress
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.listed_weights import Weights
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._paths.estimate import Estimate

if TYPE_CHECKING:
    from hdglasso._paths.path import GraphPath
    from hdglasso._paths.problem import Problem

Deviance = Callable[[Sequence[Estimate]], np.ndarray]
Scoring = tuple[float, SampleCovariance]  # the n and the S of the deviance -n (log det T - tr(S T))


class Run(NamedTuple):
    """The circumstances of one solve."""

    team: _ext.Team
    progress: Progress
    after: Any = None  # the estimate at the lambda before, if this solve goes on where another stopped


@saved_as("method")
class Method(ABC):
    """An estimator with its settings. It travels to workers, so it holds no solver state."""

    name: ClassVar[str]
    weight_name: ClassVar[str]  # what an edge's weight is
    default_criterion: ClassVar[str] = "stars"
    tables: ClassVar[dict[str, str]] = {}  # the title of each of an estimate's `tables`, by name
    part_noun: ClassVar[str | None] = None  # what each of an estimate's `parts` is, if it has any
    unpenalized_parts: ClassVar[tuple[str, ...]] = ()  # those that no lambda changes, which StARS does not score
    resumes: ClassVar[bool] = False  # whether `solve` uses `Run.after`, so that a resample's last fit is worth keeping
    is_biased_by_centring: ClassVar[bool] = False  # whether its penalised weights depend on the rows that a subject has
    may_end_without_edges: ClassVar[bool] = False  # whether a default grid that fails before any edge is no error
    on_correlations: ClassVar[bool] = False  # whether it rescales S
    binary: ClassVar[bool] = False  # whether its variables have two levels, which may be text
    mixed: ClassVar[bool] = False  # whether its variables may be levels without an order, and counts
    by_group: ClassVar[bool] = False  # whether it needs a group for each row
    has_dimensions: ClassVar[bool] = False  # whether its communities stand for blocks of the correlations in S
    second_penalties: ClassVar[tuple[str, ...]] = ()  # settings that selection may search along with lambda

    @abstractmethod
    def solve(self, sample: Any, lambdas: np.ndarray, run: Run) -> Iterator[Estimate]:
        """Estimates along decreasing lambdas. It raises NoSolutionError at the first that has none."""

    def describe(self, given: Input, estimate: Any, cite: Bibliography) -> str:
        """For a report, the words that follow "The network was estimated by"."""
        return f"the {self.name} method"

    def prepare(self, given: Input, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        """All that `solve` needs of the data; a subclass may hold more. Only `strict` refuses constant columns."""
        return given.sample(team, strict=strict)

    def fitted_matrices(self, sample: Any) -> dict[Hashable, SampleCovariance]:
        """For a report on their faults: each S that it fits, by the name of its part; an only one is under None."""
        return {}

    def is_small_work(self, given: Input, n_lambdas: int = 1) -> bool | None:
        """Whether a fit is over too soon to repay starting threads. None leaves that to the number of variables."""
        return None

    def pair_weights(self, sample: SampleCovariance) -> Weights | None:
        """What multiplies each pair's penalty; None for all ones."""
        return sample.rarity

    def top_lambda(self, sample: Any, team: _ext.Team) -> float:
        """The smallest lambda that gives the empty graph."""
        fitted = sample.correlation() if self.on_correlations else sample
        return fitted.screen.largest_ratio(self.pair_weights(sample), team)

    def hand_over(self, estimates: Iterable[Estimate], sample: SampleCovariance) -> None:
        """Let estimates that a user will see note the sample that they were fitted to."""
        fitted = sample.correlation(strict=False) if self.on_correlations else sample
        for estimate in estimates:
            estimate.note_sample(fitted)

    def starting_from(self, earlier: Estimate, sample: SampleCovariance) -> Method:
        """The same method, helped by a fit to similar data. It must reach the same solutions."""
        return self

    def surveyor(self, p: int, team: _ext.Team) -> _ext.Surveyor | None:
        """The kernel that gives `solve`'s fits for a stack of small resamples, if the method has one."""
        return None

    def with_penalty(self, name: str, value: Any) -> Method:
        """The same method, at another value of one of its `second_penalties`."""
        raise NotImplementedError


class Gaussian(Method):
    """For RIC and ``refit``: its lambda is on the scale of S, and it estimates one Gaussian graph."""

    def fitted_matrices(self, sample: SampleCovariance) -> dict[Hashable, SampleCovariance]:
        return {None: sample}

    @abstractmethod
    def refit(self, path: GraphPath, estimate: Estimate) -> Estimate:
        """The maximum-likelihood fit of the estimate's graph to the path's S."""


class Tested(Method):
    """For "fdr": it finds its graph by tests of unpenalised fits. List it before `Likelihood` among the bases."""

    default_criterion = "fdr"

    @abstractmethod
    def test_edges(self, problem: Problem, fdr: float, progress: bool | None) -> tuple[Estimate, dict[str, Any]]:
        """The fit of the graph whose edges pass, with ``lam=0`` and its `statistics`; and the selection's details.

        It draws no random numbers, and gives no warning, since it also runs in every resample.
        """

    @abstractmethod
    def describe_tests(self, cite: Bibliography) -> str:
        """For a report, the words that follow "The network was estimated by"."""


class Predictive(Method):
    """For cross-validation."""

    @abstractmethod
    def held_out_losses(self, path: GraphPath, test: Rows) -> Sequence[float]:
        """Each estimate's mean loss on rows that the path has not seen."""


class Likelihood(Method):
    """For EBIC, BIC and AIC."""

    default_criterion = "ebic"
    default_gamma: ClassVar[float] = 0.5
    ebic_citation: ClassVar[Citation] = Citation(
        "Foygel and Drton, 2010",
        "Foygel and Drton (2010). Extended Bayesian information criteria for Gaussian graphical models. NIPS 23.",
    )

    @abstractmethod
    def deviance(self, given: Input, sample: Any) -> Deviance:
        """A function for -2 times the log-likelihood of each estimate, up to a constant."""

    def scoring(self, given: Input, sample: Any) -> Scoring | None:
        """What the deviance is made of, if it is of that kind; for a method that has a `surveyor`."""
        return None

    def describe_deviance(self, given: Input, sample: Any) -> list[str]:
        """For a report, sentences on how the deviance differs from the usual one, if it does."""
        return []

    def at_price(self, price: float) -> Likelihood:
        """The method whose solver chooses a second penalty for each lambda, at this price of a parameter; or itself."""
        return self

    def n_parameters(self, estimate: Any) -> Any:
        """How many parameters were picked from among the candidates."""
        return estimate.n_edges

    def n_unselected(self, estimate: Any, sample: Any) -> float:
        """Further parameters, not picked from many candidates, for which EBIC charges only BIC's price."""
        return 0

    def rows_per_parameter(self, sample: Any) -> float:
        """The sample size whose logarithm BIC charges for a parameter."""
        return sample.n_samples

    def log_candidates(self, p: int) -> float:
        """The log of how many places a parameter could take, which EBIC charges for."""
        return 2 * math.log(p)


class NodewiseLikelihood(Likelihood):
    """Each variable gets its own lambda: `deviance` and `n_parameters` give a value for each."""

    @abstractmethod
    def combine(self, estimates: Sequence[Any], index: np.ndarray) -> tuple[Estimate, np.ndarray]:
        """The estimate that takes variable j from ``estimates[index[j]]``, and each variable's lambda."""

    def n_predictors(self, estimate: Any) -> np.ndarray:
        """How many of the other variables each regression uses."""
        return self.n_parameters(estimate)

    def on_own_grids(self, sample: Any, team: _ext.Team, progress: bool | None) -> tuple[list[Any], np.ndarray]:
        """Estimates with a grid for each variable, and by lambda and variable, which of them not to count."""
        raise ValueError(f"own_grids applies to Ising paths, and not to the {self.name} method")
