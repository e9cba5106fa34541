"""What fit and check share: the file, and the options that describe the model and its choice."""

import inspect
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from hdglasso import filter_variables
from hdglasso._core import MODELS, as_data, check_criterion, check_search, looks_like_covariance
from hdglasso.cli._files.labels import excluded_names, kept_variables, named_variables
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


def _with_every_factor(reading: Reading) -> None:
    for name in reading.factors:
        if (lacking := reading.factors[name].isna()).any():
            reading.notes.append(f"left out the {lacking.sum():,} of {len(lacking):,} rows that have no {name!r}")
            data, kept = reading.data, np.flatnonzero(~lacking)
            reading.data = data.iloc[kept] if hasattr(data, "iloc") else data.rows_at(kept)
            reading.factors = {each: column[kept] for each, column in reading.factors.items()}


def _filter(reading: Reading, arguments: Namespace) -> None:
    rules = {name: value for name in FILTERS if (value := getattr(arguments, name)) is not None}
    if rules and arguments.covariance:
        raise ValueError(f"{flag(next(iter(rules)))} applies to data, not to --covariance")
    if rules:
        filtered = filter_variables(reading.data, **rules)
        reading.data, reading.removed = filtered.data, filtered.removed
        reading.notes.append(str(filtered))


def read_input(arguments: Namespace, remarks: Remarks, factors: Sequence[str] = ()) -> Reading:
    """With the columns named in `factors` set apart. A row that lacks one of those is left out."""
    if arguments.thousands is not None and arguments.thousands == arguments.decimal:
        raise ValueError("--thousands and --decimal must differ")
    binary = MODELS[arguments.method][0].binary
    given: dict[str, Any] = vars(arguments) | {"allow_levels": binary}
    given |= {"exclude": [], "variables": []} if arguments.covariance else {}
    given |= {"factors": factors, "ordinal": arguments.transform == "polychoric"}
    reading = read_table(arguments.file, ReadOptions(**{f.name: given[f.name] for f in fields(ReadOptions)}))
    if reading.data.shape[1] < 2 and not arguments.covariance:
        raise ValueError(f"{arguments.file} has one variable, and a graph needs two; is --delimiter needed?")
    _with_every_factor(reading)
    _filter(reading, arguments)
    for note in reading.notes:
        remarks.note(note)
    data = reading.data
    if arguments.covariance:
        reading.data = _covariance_without(data, arguments.exclude, arguments.variables)
    elif not binary and 2 < len(data) == data.shape[1] and looks_like_covariance(as_data(data, allow_missing=True)[0]):
        raise ValueError(f"{arguments.file} is square and symmetric; if it is a covariance matrix, pass --covariance")
    return reading


def _covariance_without(frame: pd.DataFrame, exclude: list[str], wanted: list[str]) -> pd.DataFrame:
    if frame.shape[0] != frame.shape[1]:
        raise ValueError(
            "--covariance needs a square matrix, but the file has {} rows and {} columns".format(*frame.shape)
        )
    if set(frame.index) == set(frame.columns):
        frame = frame.loc[frame.columns]
    names = list(frame.columns)
    others = set(names) - set(named_variables(wanted, names, "--variables") if wanted else names)
    kept = kept_variables(names, excluded_names(exclude, set(names)) | others)
    return frame.iloc[kept, kept]
