"""What fit and check share: the file, and the options that describe the model."""

from argparse import Namespace
from typing import Any

import pandas as pd

from hdglasso._files.options import ReadOptions
from hdglasso._files.reading import kept_variables, read_table
from hdglasso._tables import as_matrix, looks_like_covariance
from hdglasso.cli._outcome import say

ONLY_FOR_METHODS = {
    "rule": ("neighborhood", "tiger", "ising"),
    "penalize_diagonal": ("glasso",),
    "standardize": ("glasso",),
    "transform": ("glasso", "neighborhood", "tiger", "threshold"),
    "tol": ("glasso", "neighborhood", "tiger", "ising"),
    "max_iter": ("glasso", "neighborhood", "tiger", "ising"),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def model_options(arguments: Namespace) -> dict[str, Any]:
    """The library's keywords for the options that were given. One that would do nothing is an error."""
    names = ("n_lambdas", "lambda_min_ratio", "missing", *ONLY_FOR_METHODS)
    options = {name: value for name in names if (value := getattr(arguments, name, None)) is not None}
    for name in options:
        if arguments.method not in ONLY_FOR_METHODS.get(name, (arguments.method,)):
            raise ValueError(f"{flag(name)} does not apply to --method {arguments.method}")
        if arguments.covariance and name in ("transform", "missing", "standardize"):
            raise ValueError(f"{flag(name)} applies to data, not to --covariance")
        if arguments.lambdas and name in ("n_lambdas", "lambda_min_ratio"):
            raise ValueError(f"pass --lambdas or {flag(name)}, not both")
    if arguments.n_samples is not None and not arguments.covariance:
        raise ValueError("--n-samples goes with --covariance")
    if arguments.covariance and arguments.method == "ising":
        raise ValueError("--method ising needs data, not --covariance")
    if arguments.lambdas:
        options["lambdas"] = [lam for some in arguments.lambdas for lam in some]
    return options


def read_input(arguments: Namespace) -> pd.DataFrame:
    same = ("header", "row_names", "delimiter", "decimal", "encoding", "sheet", "skip_rows", "transpose")
    options = ReadOptions(
        **{name: getattr(arguments, name) for name in same},
        exclude=() if arguments.covariance else tuple(arguments.exclude),
        allow_levels=arguments.method == "ising",
    )
    frame, notes = read_table(arguments.file, options)
    for note in notes:
        say(f"note: {note}")
    if frame.shape[1] < 2 and not arguments.covariance:
        raise ValueError(f"{arguments.file} has one variable, and a graph needs two; is the delimiter right?")
    if arguments.covariance:
        return _covariance_without(frame, arguments.exclude)
    if arguments.method != "ising" and len(frame) > 2 and looks_like_covariance(as_matrix(frame, "data")[0]):
        raise ValueError(f"{arguments.file} is square and symmetric; if it is a covariance matrix, pass --covariance")
    return frame


def _covariance_without(frame: pd.DataFrame, exclude: list[str]) -> pd.DataFrame:
    if frame.shape[0] != frame.shape[1]:
        raise ValueError(
            "--covariance needs a square matrix, but the file has {} rows and {} columns".format(*frame.shape)
        )
    if set(frame.index) == set(frame.columns):
        frame = frame.loc[frame.columns]
    kept = kept_variables(list(frame.columns), tuple(exclude), [])
    return frame.iloc[kept, kept]
