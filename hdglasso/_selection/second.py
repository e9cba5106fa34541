"""The choice of a method's second penalty, along with lambda."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.arguments import Seed
from hdglasso._base.errors import NoSolutionError, option
from hdglasso._base.progress import Progress
from hdglasso._paths.path import GraphPath
from hdglasso._selection.cross_validation import N_FOLDS, make_folds
from hdglasso._selection.refit import fit_resample
from hdglasso._selection.result import Selection


def check_search(criterion: str | None, names: list[str]) -> None:
    if len(names) > 1:
        raise ValueError(f"search {' or '.join(map(option, names))}, not both")
    if criterion in (None, "stars"):
        raise ValueError(
            f"several values of {option(names[0])} need a criterion that can compare them, such as "
            f"{option('criterion', 'ebic')} or {option('criterion', 'cv')}"
        )


def choose_both(
    path: GraphPath,
    criterion: str,
    names: list[str],
    seed: Seed,
    progress: bool | None,
    options: dict[str, Any],
    choose: Callable[..., Selection],
) -> Selection:
    """Each value gets the path's grid, and the same folds. One that has no fit at all scores NaN."""
    check_search(criterion, names)
    problem, options, name = path.problem, dict(options), names[0]
    if not (values := np.ravel(options.pop(name)).tolist()):
        raise ValueError(f"{name} must hold at least one value")
    methods = [problem.method.with_penalty(name, value) for value in values]
    if criterion == "cv":
        options["cv"] = make_folds(options.get("cv", N_FOLDS), path, options.get("groups"), seed)
    lambdas = None if problem.grid.lambdas is None else -np.sort(-path.lambdas)
    best, scores, failure = None, np.full(len(values), np.nan), None
    with Progress(len(values), name, progress) as bar:
        for k, method in enumerate(methods):
            try:
                own = path
                if getattr(problem.method, name) != values[k]:
                    own = fit_resample(problem.input, method, problem.grid, lambdas, problem.n_threads, problem.sample)
                selection = choose(own, criterion, seed, progress=False, options=options)
            except NoSolutionError as error:
                failure = error
            else:
                scores[k] = selection.scores[selection.index]
                best = selection if np.nanargmin(scores) == k else best
            bar.advance()
    if best is None:
        raise NoSolutionError(f"no value of {option(name)} has a fit; for example, {failure}")
    searched = {"name": name, "values": values, "scores": scores, "chosen": values[np.nanargmin(scores)]}
    return replace(best, details=best.details | {"searched": searched})
