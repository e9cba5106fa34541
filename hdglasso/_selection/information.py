"""EBIC, BIC and AIC."""

from collections.abc import Sequence

import numpy as np

from hdglasso._base.arguments import check_number
from hdglasso._base.resources import working_team
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.method import Likelihood, NodewiseLikelihood
from hdglasso._paths.path import GraphPath
from hdglasso._selection.result import NodewiseSelection, Selection, lowest_score
from hdglasso._selection.search import Search, may_fall_further, search


def select_by_information(
    path: GraphPath, criterion: str, progress: bool | None, *, gamma: float | None = None, own_grids: bool = False
) -> Selection:
    problem, method = path.problem, path.problem.method
    assert isinstance(method, Likelihood) and path.n_samples is not None
    if gamma is not None and criterion != "ebic":
        raise ValueError(f'gamma applies to "ebic" only, not to {criterion!r}')
    gamma = 0.0 if criterion != "ebic" else method.default_gamma if gamma is None else check_number("gamma", gamma)
    least_price = 2 if criterion == "aic" else np.log(method.rows_per_parameter(problem.sample))
    price = least_price + 2 * gamma * method.log_candidates(problem.sample.p)
    deviance, details = method.deviance(problem.input, problem.sample), {"gamma": gamma} if criterion == "ebic" else {}

    def score(part: Sequence[Estimate]) -> np.ndarray:
        charges = [
            price * method.n_parameters(each) + least_price * method.n_unselected(each, problem.sample) for each in part
        ]
        return deviance(part) + np.array(charges)

    def is_open(whole: GraphPath, scores: np.ndarray) -> bool:
        can_grow = not isinstance(method, NodewiseLikelihood) or method.n_parameters(whole[-1]) < problem.sample.p - 1
        return bool((may_fall_further(whole, scores) & can_grow).any())

    if not own_grids:
        found = search(path, score, is_open, progress, below_noise=criterion != "aic")
    elif isinstance(method, NodewiseLikelihood):
        with working_team(problem.n_threads, problem.sample.p) as team:
            estimates, unreached = method.on_own_grids(problem.sample, team, progress)
        found = Search(GraphPath(estimates, problem), np.where(unreached, np.nan, score(estimates)))
    else:
        raise ValueError("own_grids applies only where each variable gets its own lambda, as on Ising paths")
    index = lowest_score(found.path, found.scores)
    if not isinstance(method, NodewiseLikelihood):
        return found.choice(criterion, int(index), details)
    best, lambdas = method.combine(found.path, index)
    at_end = None if own_grids else found.end_reached(index, method.n_parameters(best) > 0)
    return NodewiseSelection(best, index, found.scores, criterion, found.path, details, at_end, lambdas=lambdas)
