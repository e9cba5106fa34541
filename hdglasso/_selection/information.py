"""The information criteria: a fit's deviance, plus a price for each of its parameters."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from hdglasso._base.arguments import Seed, check_number
from hdglasso._base.citations import Bibliography
from hdglasso._base.options import Option
from hdglasso._base.resources import working_team
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.method import Likelihood, NodewiseLikelihood
from hdglasso._paths.path import GraphPath
from hdglasso._resample.stacks import Stack
from hdglasso._selection.criterion import Criterion, Effort
from hdglasso._selection.result import NodewiseSelection, Selection, lowest_score
from hdglasso._selection.search import Search, StackChoice, lowest_in_stack, may_fall_further, search
from hdglasso._selection.second import path_by


def _likelihood(path: GraphPath) -> Likelihood:
    assert isinstance(path.estimator, Likelihood)
    return path.estimator


@dataclass(frozen=True, kw_only=True)
class Information(Criterion):
    needs = Likelihood
    needs_in_words = "a likelihood"
    turns_back_soon: ClassVar[bool] = True  # so that it may be followed below the level of noise

    gamma: float | None = None
    own_grids: bool = False

    @abstractmethod
    def price(self, path: GraphPath) -> float:
        """Of any parameter."""

    def price_of_picking(self, path: GraphPath) -> float:
        """What a parameter costs beyond that, if it was picked from many candidates."""
        return 0.0

    def least_price(self, path: GraphPath) -> float:
        return self.price(path) + self.price_of_picking(path)

    def inflation(self, path: GraphPath) -> float:
        """How many rows count as one: more than 1 in a series."""
        return path.input.series.inflation

    def settled(self, path: GraphPath, seed: Seed) -> Self:
        if self.gamma is not None:
            raise ValueError(f'gamma applies to "ebic" only, not to {self.name!r}')
        return self

    def choose(self, path: GraphPath, effort: Effort) -> Selection:
        method = _likelihood(path)
        deviance = method.deviance(path.input, path.sample)
        inflation = self.inflation(path)
        price = self.price(path)
        price_if_picked = self.least_price(path)
        if (priced := method.at_price(float(price_if_picked * inflation))) is not method:
            path = path_by(priced, path)

        def charge(estimate: Estimate) -> Any:
            return price_if_picked * method.n_parameters(estimate) + price * method.n_unselected(estimate, path.sample)

        def score(estimates: Sequence[Estimate]) -> np.ndarray:
            return deviance(estimates) / inflation + np.array([charge(estimate) for estimate in estimates])

        findings = {} if self.gamma is None else {"gamma": self.gamma}
        if inflation > 1:
            findings["effective_n"] = path.sample.n_samples / inflation
        if isinstance(method, NodewiseLikelihood):
            return self._choose_by_node(path, method, score, findings, effort.progress)
        if self.own_grids:
            raise ValueError("own_grids applies only where each variable gets its own lambda, as on Ising paths")
        return search(path, score, effort.progress, below_noise=self.turns_back_soon).lowest(self.name, findings)

    def choose_in_stack(self, stack: Stack) -> tuple[Stack, StackChoice]:
        """What `choose` would, for those of its resamples whose deviance is plain."""
        given = stack.problem.input
        method = stack.problem.method
        assert isinstance(method, Likelihood)
        scorings = [method.scoring(given, sample) if sample.n_samples > sample.p else None for sample in stack.samples]
        stack = stack.keeping([scoring is not None for scoring in scorings])
        kept = [scoring for scoring in scorings if scoring is not None]
        scored = np.array([sample.matrix for _, sample in kept]).reshape(stack.matrices.shape)
        _, examples, kinds = np.unique([sample.n_samples for sample in stack.samples], True, True)
        paths = [stack.empty_path(i) for i in examples.tolist()]
        prices = np.array([self.least_price(path) for path in paths])[kinds, None]
        sizes = (np.array([n for n, _ in kept]) / np.array([self.inflation(path) for path in paths])[kinds])[:, None]

        def score(is_open: np.ndarray, lambdas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            found = stack.keeping(is_open).survey(lambdas, scored[is_open], prices=(prices / sizes)[is_open, 0])
            return prices[is_open] * found.n_edges - sizes[is_open] * found.fits, found.n_edges

        return stack, lowest_in_stack(stack, score)

    def _choose_by_node(
        self, path: GraphPath, method: NodewiseLikelihood, score: Any, findings: dict[str, Any], progress: bool | None
    ) -> Selection:
        rows = path.sample.rows
        varies = np.ones(path.sample.p, bool) if rows is None else np.ptp(rows, axis=1) > 0

        def is_open(whole: GraphPath, scores: np.ndarray) -> bool:
            can_grow = varies & (method.n_predictors(whole[-1]) < varies.sum() - 1)
            return bool((may_fall_further(whole, scores) & can_grow).any())

        if self.own_grids:
            with working_team(path.problem.n_threads, path.sample.p) as team:
                estimates, unreached = method.on_own_grids(path.sample, team, progress)
            found = Search(GraphPath(estimates, path.problem), np.where(unreached, np.nan, score(estimates)))
        else:
            found = search(path, score, progress, is_open=is_open, below_noise=self.turns_back_soon)
        index = lowest_score(found.path, found.scores)
        best, lambdas = method.combine(found.path, index)
        return NodewiseSelection(
            best=best,
            index=index,
            lambdas=lambdas,
            scores=found.scores,
            criterion=self.name,
            path=found.path,
            findings=findings,
            at_end=None if self.own_grids else found.end_reached(index, method.n_parameters(best) > 0),
        )


class Aic(Information):
    name = "aic"
    score_name = "AIC"
    turns_back_soon = False

    def price(self, path: GraphPath) -> float:
        return 2

    def describe(self, path: GraphPath, cite: Bibliography) -> str:
        return "Akaike's information criterion"


class Bic(Information):
    name = "bic"
    score_name = "BIC"

    def price(self, path: GraphPath) -> float:
        rows = _likelihood(path).rows_per_parameter(path.sample)
        return np.log(max(rows / self.inflation(path), 1))

    def describe(self, path: GraphPath, cite: Bibliography) -> str:
        return "the Bayesian information criterion"


class Ebic(Bic):
    name = "ebic"
    score_name = "EBIC"
    command_options = (Option("gamma", "what picking an edge costs (default: 0.5; 0.25 for ising)", check_number),)

    def settled(self, path: GraphPath, seed: Seed) -> Self:
        gamma = _likelihood(path).default_gamma if self.gamma is None else check_number("gamma", self.gamma)
        return replace(self, gamma=gamma)

    def price_of_picking(self, path: GraphPath) -> float:
        assert self.gamma is not None
        return 2 * self.gamma * _likelihood(path).log_candidates(path.sample.p)

    def describe(self, path: GraphPath, cite: Bibliography) -> str:
        return (
            f"the extended Bayesian information criterion with γ = {self.gamma} {cite(_likelihood(path).ebic_citation)}"
        )


class EbicOfAllRows(Ebic):
    """EBIC as R's packages have it, where every row counts even in a series."""

    def inflation(self, path: GraphPath) -> float:
        return 1.0
