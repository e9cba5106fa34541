"""What fit and check share: the file, and the options that describe the model and its choice."""

import inspect
from argparse import Namespace
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from hdglasso import LabelledMatrix, filter_variables
from hdglasso._core import MODELS, TRANSFORMS, as_data, check_criterion, check_search, looks_like_covariance
from hdglasso.cli._files.labels import chosen_variables
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.reading import Reading, read_table
from hdglasso.cli._outcome import Remarks, flag

FILTERS = ("min_prevalence", "min_variance", "most_variable", "drop_constant")
MODEL_OPTIONS = ("n_lambdas", "lambda_min_ratio", "missing", "rule", "penalize_diagonal", "standardize", "transform")
SECOND_PENALTIES = ("similarity", "rank", "rank_penalty")
FIT_OPTIONS = ("tol", "max_iter", "groups", "coupling", "group_weights")
# Each option's criterion, and its keyword in select.
SELECTION_OPTIONS = {
    "gamma": ("ebic", "gamma"),
    "folds": ("cv", "cv"),
    "subsamples": ("stars", "n_subsamples"),
    "instability": ("stars", "threshold"),
}


def defaults_of(method: str) -> dict[str, Any]:
    """Of the estimator's own function, which thereby says what options it has."""
    return {name: each.default for name, each in inspect.signature(MODELS[method][1]).parameters.items()}


def model_options(arguments: Namespace) -> dict[str, Any]:
    """The library's keywords for the options that were given. One that would do nothing is an error."""
    names, known = (*MODEL_OPTIONS, *SECOND_PENALTIES, *FIT_OPTIONS), defaults_of(arguments.method)
    options = {name: value for name in names if (value := getattr(arguments, name, None)) is not None}
    for name in options:
        if name not in known:
            raise ValueError(f"{flag(name)} does not apply to --method {arguments.method}")
        if arguments.covariance and name in ("transform", "missing", "standardize"):
            raise ValueError(f"{flag(name)} applies to data, not to --covariance")
        if arguments.lambdas and name in ("n_lambdas", "lambda_min_ratio"):
            raise ValueError(f"pass --lambdas or {flag(name)}, not both")
    if arguments.n_samples is not None and not arguments.covariance:
        raise ValueError("--n-samples goes with --covariance")
    by_group = MODELS[arguments.method][0].by_group
    if arguments.covariance and ("cov" not in known or by_group):
        raise ValueError(f"--method {arguments.method} needs data, not --covariance")
    if by_group and "groups" not in options:
        raise ValueError(f"--method {arguments.method} needs --groups, the column that holds each row's group")
    options |= {name: options[name][0] for name in SECOND_PENALTIES if name in options}
    if arguments.lambdas:
        options["lambdas"] = [lam for some in arguments.lambdas for lam in some]
    return options


def searched_penalties(arguments: Namespace) -> dict[str, list[float]]:
    return {name: values for name in SECOND_PENALTIES if len(values := getattr(arguments, name, None) or []) > 1}


def selection_options(arguments: Namespace) -> dict[str, Any]:
    """Checked before the fit, so that no work is lost to a wrong option."""
    criterion, refit, options = arguments.select, getattr(arguments, "refit", False), {}
    for name, (owner, keyword) in SELECTION_OPTIONS.items():
        if getattr(arguments, name, None) is not None:
            if criterion != owner:
                raise ValueError(f"{flag(name)} goes with --select {owner}")
            options[keyword] = getattr(arguments, name)
    if criterion is not None:
        has_rows = not arguments.covariance
        check_criterion(criterion, MODELS[arguments.method][0], has_rows, has_rows or arguments.n_samples, refit)
    elif refit:
        raise ValueError("--refit goes with --select")
    if searched := searched_penalties(arguments):
        check_search(criterion, list(searched))
    return options | searched


def _leave_out(reading: Reading, unwanted: np.ndarray, reason: str) -> None:
    if unwanted.all():
        raise ValueError(f"no row is left, since all {reason}")
    if unwanted.any():
        reading.notes.append(f"left out the {unwanted.sum():,} of {len(unwanted):,} rows that {reason}")
        reading.keep_rows(np.flatnonzero(~unwanted))


def _depths(reading: Reading) -> np.ndarray:
    data = reading.data
    return np.ravel(data.values.sum(axis=1) if isinstance(data, LabelledMatrix) else data.sum(axis=1))


def _filter(reading: Reading, arguments: Namespace, options: ReadOptions) -> None:
    """A variable must vary in every sample that is fitted: in each group, and among the complete rows."""
    rules = {name: value for name in FILTERS if (value := getattr(arguments, name)) is not None}
    if not rules:
        return
    table = reading.for_the_library()
    by_factor = [reading.factors[name].codes for name in options.groups]
    groups = pd.Series(list(zip(*by_factor)) if by_factor else 0, range(len(table)), dtype=object)
    if arguments.missing == "complete" and not isinstance(reading.data, LabelledMatrix):
        observed = reading.data.dropna(axis=1, how="all")
        groups = groups.mask(observed.isna().any(axis=1).to_numpy())
    is_plain = not by_factor and groups.notna().all()
    filtered = filter_variables(table, groups=None if is_plain or groups.isna().all() else groups, **rules)
    reading.data = filtered.data if isinstance(reading.data, LabelledMatrix) else reading.data[filtered.data.labels]
    reading.removed = filtered.removed
    reading.notes.append(str(filtered))


def _read_options(arguments: Namespace) -> ReadOptions:
    if arguments.thousands is not None and arguments.thousands == arguments.decimal:
        raise ValueError("--thousands and --decimal must differ")
    if arguments.covariance:
        for name in (*FILTERS, "min_depth", "drop_samples", "levels", "ordinal"):
            if getattr(arguments, name) not in (None, []):
                raise ValueError(f"{flag(name)} applies to data, not to --covariance")
    given = {each.name: getattr(arguments, each.name) for each in fields(ReadOptions) if hasattr(arguments, each.name)}
    binary = MODELS[arguments.method][0].binary
    given["groups"] = [getattr(arguments, name) for name in ("compare", "groups") if getattr(arguments, name, None)]
    given["binary"] = binary
    given["needs_whole_rows"] = binary or TRANSFORMS[arguments.transform].needs_whole_rows
    options = ReadOptions(**given)
    if options.sample_metadata is not None and not options.factors:
        raise ValueError("--sample-metadata goes with --compare, --subject or --groups")
    return options


def _is_square_and_symmetric(reading: Reading) -> bool:
    n, p = reading.data.shape
    return 2 < n == p and looks_like_covariance(as_data(reading.for_the_library(), allow_missing=True)[0])


def read_input(arguments: Namespace, remarks: Remarks) -> Reading:
    """With the columns of groups and subjects set apart. A row that lacks one of those is left out."""
    options = _read_options(arguments)
    reading = read_table(arguments.file, replace(options, exclude=[], variables=[]) if options.covariance else options)
    if reading.data.shape[1] < 2 and not arguments.covariance:
        raise ValueError(f"{arguments.file} has one variable, and a graph needs two; is --delimiter needed?")
    for name in options.factors:
        _leave_out(reading, reading.factors[name].isna(), f"have no {name!r}")
    if arguments.min_depth is not None:
        _leave_out(reading, _depths(reading) < arguments.min_depth, f"have a depth below {arguments.min_depth:g}")
    _filter(reading, arguments, options)
    if arguments.min_depth is not None:
        _leave_out(reading, _depths(reading) == 0, "have only variables that the filters removed")
    for note in reading.notes:
        remarks.note(note)
    if arguments.covariance:
        reading.data = _chosen_covariances(reading.data, options)
    elif not options.binary and _is_square_and_symmetric(reading):
        raise ValueError(f"{arguments.file} is square and symmetric; if it is a covariance matrix, pass --covariance")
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
