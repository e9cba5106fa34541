"""The choice of a method's second penalty, along with lambda."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso._base.errors import NoSolutionError, option
from hdglasso._base.progress import Progress
from hdglasso._paths.method import Method
from hdglasso._paths.path import GraphPath
from hdglasso._resample.engine import fit_quietly
from hdglasso._selection.criterion import Criterion, Effort
from hdglasso._selection.result import Selection


def check_search(criterion: type[Criterion] | None, names: list[str]) -> None:
    """Whether the criterion can search these second penalties."""
    if len(names) > 1:
        raise ValueError(f"search {' or '.join(map(option, names))}, not both")
    if names and (criterion is None or not criterion.compares_paths):
        raise ValueError(
            f"several values of {option(names[0])} need a criterion that can compare them, such as "
            f"{option('criterion', 'ebic')} or {option('criterion', 'cv')}"
        )


def path_by(method: Method, like: GraphPath) -> GraphPath:
    """The path of the same data on the same grid, by a method that differs in a second penalty."""
    lambdas = None if like.grid.lambdas is None else -np.sort(-like.lambdas)
    return fit_quietly(like.input, method, like.grid, lambdas, like.problem.n_threads, sample=like.sample)


def _path_at(path: GraphPath, name: str, value: Any) -> GraphPath:
    """The path on the same grid, at this value of the second penalty."""
    if getattr(path.estimator, name) == value:
        return path
    return path_by(path.estimator.with_penalty(name, value), path)


def choose_both(path: GraphPath, criterion: Criterion, name: str, values: list[Any], effort: Effort) -> Selection:
    """Each value gets a path of its own, and the same folds. One that has no fit at all scores NaN."""
    best = None
    failure = None
    scores = np.full(len(values), np.nan)
    with Progress(len(values), name, effort.progress) as bar:
        for k, value in enumerate(values):
            try:
                selection = criterion.choose(_path_at(path, name, value), effort._replace(progress=False))
            except NoSolutionError as error:
                failure = error
            else:
                scores[k] = selection.scores[selection.index]
                if np.nanargmin(scores) == k:
                    best = selection
            bar.advance()
    if best is None:
        raise NoSolutionError(f"no value of {option(name)} has a fit; for example, {failure}")
    searched = {"name": name, "values": values, "scores": scores, "chosen": values[np.nanargmin(scores)]}
    return replace(best, findings=best.findings | {"searched": searched})
