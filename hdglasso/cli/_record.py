"""What a run of hdglasso fit used and found: the content of run.json, and the summary made from it."""

import hashlib
import platform
from argparse import Namespace
from importlib.metadata import version
from typing import Any

import pandas as pd

import hdglasso as hg

FORMAT_VERSION = 1
ROWS_SHOWN, VARIABLES_SHOWN = 20, 100
NOT_SHOWN = ("encoding", "skip_rows", "plots", "rds", "threads", "progress", "lambdas", "exclude")


def grid_of(path: hg.GraphPath) -> dict[str, Any]:
    top = path.lambdas.max()
    return {"n_lambdas": len(path), "lambda_min_ratio": float(f"{path.lambdas.min() / top:.12g}") if top else None}


def describe_run(
    arguments: Namespace, frame: pd.DataFrame, path: hg.GraphPath, selection: hg.Selection | None
) -> dict[str, Any]:
    digest = None
    if arguments.file.is_file():  # a pipe cannot be read twice
        with arguments.file.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas")}
    options = {name: value for name, value in vars(arguments).items() if name not in ("command", "file", "out")}
    chosen = selection and {
        "criterion": selection.criterion,
        "lambda": selection.best.lam,
        "edges": selection.best.n_edges,
    }
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"hdglasso": hg.__version__, "python": platform.python_version(), **libraries},
        "input": {
            "file": str(arguments.file),
            "sha256": digest,
            "n_rows": None if arguments.covariance else len(frame),
            "n_dropped": None if arguments.covariance else path.n_dropped,
            "n_samples": path.n_samples,
            "n_variables": len(path.labels),
            "variables": path.labels,
        },
        "options": options | {"lambdas": arguments.lambdas and [lam for some in arguments.lambdas for lam in some]},
        "path": grid_of(path),
        "seed": arguments.seed,
        "selection": chosen,
    }


def print_summary(run: dict[str, Any], table: pd.DataFrame) -> None:
    given, options, chosen = run["input"], run["options"], run["selection"]
    samples = f"{given['n_samples']:.10g} samples, " if given["n_samples"] else ""
    print(f"{options['method']}: {samples}{given['n_variables']} variables, {len(table)} lambdas")
    if given["n_rows"]:
        print(f"rows: {given['n_rows']} read, {given['n_dropped']} dropped; sample size {given['n_samples']:.10g}")
    more = ", ... (run.json lists them all)" * (given["n_variables"] > VARIABLES_SHOWN)
    print(f"variables: {', '.join(given['variables'][:VARIABLES_SHOWN])}{more}")
    shown = {name: value for name, value in options.items() if name not in NOT_SHOWN and value not in (None, [])}
    switched_off = [name for name in ("covariance", "transpose", "as_data", "refit") if not options[name]]
    print("options:", ", ".join(f"{name}={value}" for name, value in shown.items() if name not in switched_off))
    print(table.to_string(index=False, max_rows=ROWS_SHOWN, float_format="{:.6g}".format))
    if chosen is not None:
        print("{criterion} chose lambda = {lambda:.6g}, with {edges} edges".format(**chosen))
    for kind in ("note", "warning"):
        for message in run[kind + "s"]:
            print(f"{kind}: {message}")
