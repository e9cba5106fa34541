"""The folds of cross-validation."""

from numbers import Integral
from typing import Any

import numpy as np

from hdglasso._base.arguments import Seed, check_integer, make_generator
from hdglasso._base.errors import option
from hdglasso._data.row_labels import labels_of_rows
from hdglasso._data.rows import DenseRows, Rows
from hdglasso._resample.plans import Fold


def _splitter(n_folds: int, given: Rows, by_subject: bool, seed: Seed) -> Any:
    from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

    state = int(make_generator(seed).integers(2**32))
    if n_folds > given.n_samples:
        raise ValueError(f"{option('cv')} asks for {n_folds} folds, but there are only {given.n_samples} rows")
    if by_subject:
        return GroupKFold(n_folds)
    kind = KFold if given.strata is None else StratifiedKFold
    if given.series.is_series:  # neighbours of a held-out row would give it away
        return kind(n_folds)
    return kind(n_folds, shuffle=True, random_state=state)


def make_folds(cv: Any, given: Rows, groups: Any, seed: Seed) -> list[Fold]:
    """From a number of folds, a scikit-learn splitter, or pairs of training and test rows."""
    if groups is not None:
        groups = labels_of_rows(groups, given)
    elif given.design.subjects is not None:
        has_too_few = isinstance(cv, Integral) and given.design.n_subjects < int(cv)
        if has_too_few and not given.design.is_within:
            raise ValueError(f"{option('cv')} asks for {cv} folds, but there are {given.design.n_subjects} subjects")
        groups = None if has_too_few else given.design.subjects
    if isinstance(cv, Integral):
        cv = _splitter(check_integer("cv", cv, 2), given, groups is not None, seed)
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise TypeError(f"cv must be a number of folds, a scikit-learn splitter or (train, test) pairs, not {cv!r}")
    if hasattr(cv, "split"):
        data = given.rows if isinstance(given, DenseRows) else np.zeros((given.n_samples, 1))
        cv = cv.split(data, given.strata, groups)
    rows = np.arange(given.n_samples)
    try:
        folds = [(rows[train], rows[test]) for train, test in cv]
    except IndexError as error:
        raise ValueError(f"cv must number the {len(rows)} rows that the path was fitted to ({error})") from None
    if not folds or not all(map(_is_usable, folds)):
        raise ValueError("cv must give at least one fold, each with two training rows and one test row")
    return folds


def _is_usable(fold: Fold) -> bool:
    train, test = fold
    return len(train) > 1 and len(test) > 0


def folds_within(folds: list[Fold], rows: np.ndarray) -> list[Fold]:
    """The folds of a resample. Each copy of a row goes where the row went, so that none is on both sides."""
    within = [(np.flatnonzero(np.isin(rows, train)), np.flatnonzero(np.isin(rows, test))) for train, test in folds]
    return list(filter(_is_usable, within))
