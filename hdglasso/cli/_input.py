"""Reads the file of fit or check, and leaves out the rows and the variables that the plan asks for."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hdglasso import LabelledMatrix, filter_variables
from hdglasso._data.tables import as_data, looks_like_covariance
from hdglasso._io.files.labels import chosen_variables
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.reading import Reading, read_table
from hdglasso.cli._outcome import Remarks
from hdglasso.cli._plan import InputPlan


def _leave_out(reading: Reading, unwanted: np.ndarray, reason: str) -> None:
    if unwanted.all():
        raise ValueError(f"no row is left, since all {reason}")
    if unwanted.any():
        reading.notes.append(f"left out the {unwanted.sum():,} of {len(unwanted):,} rows that {reason}")
        reading.keep_rows(np.flatnonzero(~unwanted))


def _depths(reading: Reading) -> np.ndarray:
    data = reading.data
    return np.ravel(data.values.sum(axis=1) if isinstance(data, LabelledMatrix) else data.sum(axis=1))


def _samples_to_fit(reading: Reading, plan: InputPlan) -> pd.Series | None:
    """Which of the fitted samples each row will be in: its group, or NaN if it will be dropped. None for one of all."""
    n_rows = len(reading.data)
    by_factor = [reading.factors[name].codes for name in plan.options.groups]
    samples = pd.Series(list(zip(*by_factor)) if by_factor else 0, range(n_rows), dtype=object)
    if plan.keeps_complete_rows and not isinstance(reading.data, LabelledMatrix):
        observed = reading.data.dropna(axis=1, how="all")
        samples = samples.mask(observed.isna().any(axis=1).to_numpy())
    is_one_of_all = not by_factor and samples.notna().all()
    return None if is_one_of_all or samples.isna().all() else samples


def _filter(reading: Reading, plan: InputPlan) -> None:
    """A variable must vary in every sample that is fitted: in each group, and among the complete rows."""
    filtered = filter_variables(reading.for_the_library(), groups=_samples_to_fit(reading, plan), **plan.filters)
    reading.data = filtered.data if isinstance(reading.data, LabelledMatrix) else reading.data[filtered.data.labels]
    reading.removed = filtered.removed
    reading.notes.append(str(filtered))


def _is_square_and_symmetric(reading: Reading) -> bool:
    n, p = reading.data.shape
    return 2 < n == p and looks_like_covariance(as_data(reading.for_the_library(), allow_missing=True)[0])


def _times_by_order(reading: Reading, subject: str | None) -> np.ndarray:
    """Each row's number among its subject's. A row whose subject is unknown makes a gap after the row above it."""
    assert reading.places is not None
    steps = pd.Series(np.diff(reading.places, append=reading.places[-1] + 1))
    codes = np.zeros(len(steps)) if subject is None else reading.factors[subject].codes
    subjects = pd.Series(codes).where(codes >= 0).ffill().fillna(-1)
    return (steps.groupby(subjects).cumsum() - steps).to_numpy()


def read_input(plan: InputPlan, remarks: Remarks) -> Reading:
    """With the columns of groups and of the design set apart. A row that lacks one of those is left out."""
    options = plan.options
    reading = read_table(plan.file, replace(options, exclude=[], variables=[]) if options.covariance else options)
    if reading.data.shape[1] < 2 and not options.covariance:
        raise ValueError(f"{plan.file} has one variable, and a graph needs two; is --delimiter needed?")
    if plan.counts_occasions:
        reading.times = _times_by_order(reading, options.subject)
    for name in list(reading.factors):
        _leave_out(reading, pd.isna(reading.factors[name]), f"have no {name!r}")
    if plan.min_depth is not None:
        _leave_out(reading, _depths(reading) < plan.min_depth, f"have a depth below {plan.min_depth:g}")
    if plan.filters:
        _filter(reading, plan)
    if plan.min_depth is not None:
        _leave_out(reading, _depths(reading) == 0, "have only variables that the filters removed")
    for note in reading.notes:
        remarks.note(note)
    if options.covariance:
        reading.data = _chosen_covariances(reading.data, options)
    elif not options.binary and _is_square_and_symmetric(reading):
        raise ValueError(f"{plan.file} is square and symmetric; if it is a covariance matrix, pass --covariance")
    return reading


def _chosen_covariances(frame: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    if frame.shape[0] != frame.shape[1]:
        raise ValueError(
            "--covariance needs a square matrix, but the file has {} rows and {} columns".format(*frame.shape)
        )
    if set(frame.index) == set(frame.columns):
        frame = frame.loc[frame.columns]
    kept = chosen_variables(list(frame.columns), options, set())
    return frame.iloc[kept, kept]
