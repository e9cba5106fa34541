"""Cross-validation. Held-out rows are centred, scaled and transformed by the training rows alone."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from operator import itemgetter
from typing import Any

import numpy as np

from hdglasso._base.arguments import Seed, check_integer, make_generator
from hdglasso._base.errors import option
from hdglasso._data.groups import groups_of_rows
from hdglasso._data.input import Input
from hdglasso._paths.path import GraphPath, Problem
from hdglasso._selection.refit import refit_each
from hdglasso._selection.result import Selection, lowest_score
from hdglasso._selection.search import may_fall_further, search

Fold = tuple[np.ndarray, np.ndarray]

N_FOLDS = 5


def make_folds(cv: Any, path: GraphPath, groups: Any, seed: Seed) -> list[Fold]:
    from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

    data = np.zeros((path.problem.input.n_samples, 1)) if path.problem.input.data is None else path.problem.input.data
    groups = None if groups is None else groups_of_rows(groups, path.problem.input)
    strata = path.problem.input.strata
    if isinstance(cv, Integral):
        count, state = check_integer("cv", cv, 2), int(make_generator(seed).integers(2**32))
        if count > len(data):
            raise ValueError(f"{option('cv')} asks for {count} folds, but there are only {len(data)} rows")
        kind = KFold if strata is None else StratifiedKFold
        cv = kind(count, shuffle=True, random_state=state) if groups is None else GroupKFold(count)
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise TypeError(f"cv must be a number of folds, a scikit-learn splitter or (train, test) pairs, not {cv!r}")
    rows = np.arange(len(data))
    splits = cv.split(data, strata, groups) if hasattr(cv, "split") else cv
    try:
        folds = [(rows[train], rows[test]) for train, test in splits]
    except IndexError as error:
        raise ValueError(f"cv must number the {len(data)} rows that the path was fitted to ({error})") from None
    if not folds or any(len(train) < 2 or len(test) < 1 for train, test in folds):
        raise ValueError("cv must give at least one fold, each with two training rows and one test row")
    return folds


def _score_fold(whole: Input, path: Any, fold: Fold) -> Sequence[float]:
    return path.problem.method.held_out_losses(path, whole.take(fold[1]))


def cross_validate(
    problem: Problem, lambdas: np.ndarray, folds: list[Fold], n_jobs: int | None, progress: bool | None
) -> np.ndarray:
    """The held-out losses by lambda and fold; NaN where a fold has no fit."""
    losses, order = np.full((len(lambdas), len(folds)), np.nan, order="F"), np.argsort(-lambdas, kind="stable")
    for k, some in enumerate(refit_each(problem, lambdas, folds, itemgetter(0), _score_fold, "cv", n_jobs, progress)):
        losses[order[: len(some)], k] = some
    return losses


def select_by_cross_validation(
    path: GraphPath, seed: Seed, n_jobs: int | None, progress: bool | None, *, cv: Any = N_FOLDS, groups: Any = None
) -> Selection:
    folds = make_folds(cv, path, groups, seed)
    by_fold = search(
        path,
        lambda part: cross_validate(part.problem, part.lambdas, folds, n_jobs, progress),
        lambda whole, losses: bool(may_fall_further(whole, losses.mean(axis=1))),
        progress,
    )
    found = replace(by_fold, scores=by_fold.scores.mean(axis=1))
    return found.choice("cv", int(lowest_score(found.path, found.scores)), {"fold_scores": by_fold.scores.T})
