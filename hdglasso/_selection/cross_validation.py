"""Cross-validation. Held-out rows are centred, scaled and transformed by the training rows alone."""

from numbers import Integral
from operator import itemgetter
from typing import Any

import numpy as np

from hdglasso._arguments import Seed, check_integer, make_generator
from hdglasso._estimate import Estimate
from hdglasso._ising import IsingEstimate
from hdglasso._likelihood import mean_log_likelihood
from hdglasso._path import GraphPath
from hdglasso._selection.refit import Refitter, data_of, groups_of_rows, in_path_order, refit_each
from hdglasso._selection.result import Selection, lowest_score
from hdglasso._selection.search import end_reached, may_fall_further, search

Fold = tuple[np.ndarray, np.ndarray]

N_FOLDS = 5


def make_folds(cv: Any, path: GraphPath, groups: Any, seed: Seed) -> list[Fold]:
    from sklearn.model_selection import GroupKFold, KFold

    data = data_of(path, "cv")
    groups = None if groups is None else groups_of_rows(groups, path._problem.input)
    if isinstance(cv, Integral):
        count, state = check_integer("cv", cv, 2), int(make_generator(seed).integers(2**32))
        if count > len(data):
            raise ValueError(f"cv asks for {count} folds, but there are only {len(data)} rows")
        cv = KFold(count, shuffle=True, random_state=state) if groups is None else GroupKFold(count)
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise TypeError(f"cv must be a number of folds, a scikit-learn splitter or (train, test) pairs, not {cv!r}")
    rows = np.arange(len(data))
    splits = cv.split(data, None, groups) if hasattr(cv, "split") else cv
    try:
        folds = [(rows[train], rows[test]) for train, test in splits]
    except IndexError as error:
        raise ValueError(f"cv must number the {len(data)} rows that the path was fitted to ({error})") from None
    if not folds or any(len(train) < 2 or len(test) < 1 for train, test in folds):
        raise ValueError("cv must give at least one fold, each with two training rows and one test row")
    return folds


def _gaussian_loss(estimate: Estimate, test: np.ndarray) -> float:
    return -mean_log_likelihood(estimate._matrix, test)


def _squared_error(estimate: Estimate, test: np.ndarray) -> float:
    return float(np.nansum((test - np.nan_to_num(test) @ estimate.coef) ** 2)) / len(test)


def _logistic_loss(estimate: Estimate, test: np.ndarray) -> float:
    assert isinstance(estimate, IsingEstimate)
    known = ~np.isnan(estimate.intercepts)  # the others were constant in training
    margins = ((2 * test - 1) * (test @ estimate.coef + estimate.intercepts))[:, known]
    return float(np.logaddexp(0, -margins).sum()) / len(test)


LOSSES = {"glasso": _gaussian_loss, "neighborhood": _squared_error, "tiger": _squared_error, "ising": _logistic_loss}


def _score_fold(refitter: Refitter, path: GraphPath, fold: Fold) -> np.ndarray:
    test = refitter.data[fold[1]]
    if path.method != "ising":
        test = refitter.input.preparation.as_training_saw(refitter.data[fold[0]], test)
    scores = np.full(len(refitter.lambdas), np.nan)
    scores[: len(path)] = [LOSSES[path.method](estimate, test) for estimate in path]
    return scores


def select_by_cross_validation(
    path: GraphPath, seed: Seed, n_jobs: int | None, progress: bool | None, *, cv: Any = N_FOLDS, groups: Any = None
) -> Selection:
    if path.method not in LOSSES:
        raise ValueError(f'cv needs a model to predict with, which the {path.method} method lacks; use "stars"')
    folds = make_folds(cv, path, groups, seed)

    def score(part: GraphPath) -> np.ndarray:
        by_fold = np.array(list(refit_each(part, folds, itemgetter(0), _score_fold, "cv", n_jobs, progress)))
        return in_path_order(part, by_fold).T

    found = search(path, score, lambda whole, losses: bool(may_fall_further(whole, losses.mean(axis=1))), progress)
    scores = found.scores.mean(axis=1)
    index = lowest_score(found.path, scores)
    best, details = found.path[index], {"fold_scores": found.scores.T}
    return Selection(best, index, scores, "cv", found.path, details, end_reached(found, index, best.n_edges > 0))
