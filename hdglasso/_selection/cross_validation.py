"""Cross-validation. Held-out rows are centred, scaled and transformed by the training rows alone."""

from numbers import Integral
from operator import itemgetter
from typing import Any

import numpy as np

from hdglasso._arguments import Seed, check_integer, make_generator
from hdglasso._compressed import column_of_entries
from hdglasso._estimate import Estimate
from hdglasso._ising import IsingEstimate
from hdglasso._linalg import log_determinant
from hdglasso._path import GraphPath
from hdglasso._preparation import Preparation
from hdglasso._ranks import column_ranks, quantiles_of_ranks
from hdglasso._sample import SampleCovariance
from hdglasso._selection.refit import Refitter, data_of, in_path_order, refit_each
from hdglasso._selection.result import Selection, lowest_score

Fold = tuple[np.ndarray, np.ndarray]

N_FOLDS = 5


def make_folds(cv: Any, data: np.ndarray, groups: Any, seed: Seed) -> list[Fold]:
    from sklearn.model_selection import GroupKFold, KFold

    if groups is not None and len(groups) != len(data):
        raise ValueError(f"groups has {len(groups)} entries, but the path was fitted to {len(data)} rows")
    if isinstance(cv, Integral):
        count, state = check_integer("cv", cv, 2), int(make_generator(seed).integers(2**32))
        if count > len(data):
            raise ValueError(f"cv asks for {count} folds, but there are only {len(data)} rows")
        cv = KFold(count, shuffle=True, random_state=state) if groups is None else GroupKFold(count)
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise TypeError(f"cv must be a number of folds, a scikit-learn splitter or (train, test) pairs, not {cv!r}")
    rows = np.arange(len(data))
    splits = cv.split(data, None, groups) if hasattr(cv, "split") else cv
    folds = [(rows[train], rows[test]) for train, test in splits]
    if not folds or any(len(train) < 2 or len(test) < 1 for train, test in folds):
        raise ValueError("cv must give at least one fold, each with two training rows and one test row")
    return folds


def _ranks_among(train: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The rank that each held-out value would share with the training values."""
    ranks = np.empty_like(test)
    for j, column in enumerate(np.sort(train, axis=0).T):
        ranks[:, j] = (column.searchsorted(test[:, j]) + column.searchsorted(test[:, j], "right") + 1) / 2
    return np.where(np.isnan(test), np.nan, ranks)


def _as_training_saw_it(train: np.ndarray, test: np.ndarray, preparation: Preparation) -> np.ndarray:
    counts = (~np.isnan(train)).sum(axis=0)
    if preparation.transform is not None:
        ranks = column_ranks(train), _ranks_among(train, test)
        train, test = (quantiles_of_ranks(r, counts, preparation.transform) for r in ranks)
    elif preparation.standardize:  # so that squares neither overflow nor vanish
        size = np.nan_to_num(np.fmax.reduce(np.abs(train), axis=0))
        train, test = (values / np.where(size > 0, size, 1) for values in (train, test))
    mean = np.nansum(train, axis=0) / np.maximum(counts, 1)
    if not preparation.gives_correlations:
        return test - mean
    spread = np.sqrt(np.nansum((train - mean) ** 2, axis=0) / np.maximum(counts, 1))
    return (test - mean) / np.where(spread > 1e-14 * np.abs(mean), spread, np.inf)


def _products(values: np.ndarray, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    rows = np.array(values.T, dtype=float, order="C")
    return SampleCovariance(np.einsum("ij,ij->i", rows, rows), rows=rows).entries(heads, tails)


def _gaussian_loss(estimate: Estimate, test: np.ndarray) -> float:
    """The negative log-likelihood of a row; a pair's product is averaged over the rows that have it."""
    values, heads, indptr = estimate._matrix
    tails, seen = column_of_entries(indptr), ~np.isnan(test)
    counts = len(test) if seen.all() else np.maximum(_products(seen, heads, tails), 1)
    trace = values @ (_products(np.where(seen, test, 0), heads, tails) / counts)
    return float(trace - log_determinant(estimate._matrix) + test.shape[1] * np.log(2 * np.pi)) / 2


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
        test = _as_training_saw_it(refitter.data[fold[0]], test, refitter.input.preparation)
    scores = np.full(len(refitter.lambdas), np.nan)
    scores[: len(path)] = [LOSSES[path.method](estimate, test) for estimate in path]
    return scores


def select_by_cross_validation(
    path: GraphPath, seed: Seed, n_jobs: int | None, progress: bool | None, *, cv: Any = N_FOLDS, groups: Any = None
) -> Selection:
    if path.method not in LOSSES:
        raise ValueError(f'cv needs a model to predict with, which the {path.method} method lacks; use "stars"')
    folds = make_folds(cv, data_of(path, "cv"), groups, seed)
    by_fold = np.array(list(refit_each(path, folds, itemgetter(0), _score_fold, "cv", n_jobs, progress)))
    by_fold = in_path_order(path, by_fold)
    scores = by_fold.mean(axis=0)
    index = lowest_score(path, scores)
    return Selection(path[index], index, scores, "cv", path, {"fold_scores": by_fold})
