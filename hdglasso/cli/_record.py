"""What a run of hdglasso fit used and found: the content of run.json, and the summary made from it."""

import platform
from argparse import Namespace
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import hdglasso as hg
from hdglasso.cli._folder import checksum
from hdglasso.cli._input import SECOND_PENALTIES
from hdglasso.cli._study import Study

FORMAT_VERSION = 1
ROWS_SHOWN, VARIABLES_SHOWN = 20, 100
NOT_SHOWN = {"encoding", "skip_rows", "threads", "progress", "lambdas", "exclude", "variables", "node_groups"}
NOT_SHOWN |= {"drop_samples", "levels", "ordinal"}
NOT_SHOWN |= {"plots", "figures", "rds", "save", "report"}


def grid_of(path: hg.GraphPath) -> dict[str, Any]:
    top = path.lambdas.max()
    return {"n_lambdas": len(path), "lambda_min_ratio": float(f"{path.lambdas.min() / top:.12g}") if top else None}


def _with_levels(path: hg.GraphPath) -> dict[str, dict[str, Any]]:
    """The kind and the levels of each variable that has some."""
    return path.variables().dropna().to_dict("index")


def _describe_levels(variables: dict[str, dict[str, Any]]) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for name, own in variables.items():
        kind = "scored in order" if own["kind"] == "continuous" else own["kind"]
        alike.setdefault(f"{kind}, {' < '.join(map(str, own['levels']))}", []).append(name)
    for reading, names in list(alike.items())[:ROWS_SHOWN]:
        yield f"{reading}: {_first_of(names)}"


def _first_of(names: list[str]) -> str:
    more = ", ... (run.json lists them all)" if len(names) > VARIABLES_SHOWN else ""
    return ", ".join(names[:VARIABLES_SHOWN]) + more


def describe_run(
    arguments: Namespace, n_rows: int, path: hg.GraphPath, selection: hg.Selection | None
) -> dict[str, Any]:
    digest = checksum(arguments.file) if arguments.file.is_file() else None  # a pipe cannot be read twice
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas")}
    options = {name: value for name, value in vars(arguments).items() if name not in ("command", "file", "out")}
    chosen = selection and {
        "criterion": selection.criterion,
        "lambda": selection.best.lam,
        "edges": selection.best.n_edges,
        "noise_edges": selection.noise_edges,
        **selection.best._facts(),
    }
    options |= {name: str(file) for name, file in options.items() if isinstance(file, Path)}
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"hdglasso": hg.__version__, "python": platform.python_version(), **libraries},
        "input": {
            "file": str(arguments.file),
            "sha256": digest,
            "n_rows": None if arguments.covariance else n_rows,
            "n_dropped": None if arguments.covariance else n_rows - path.problem.input.n_samples,
            "n_samples": path.n_samples,
            "n_variables": len(path.labels),
            "variables": path.labels,
            "levels": _with_levels(path),
            "groups": path.problem.input.group_names or None,
        },
        "options": options | {"lambdas": arguments.lambdas and [lam for some in arguments.lambdas for lam in some]},
        "path": grid_of(path),
        "seed": arguments.seed,
        "selection": chosen,
    }


def _describe_comparison(test: hg.NetworkComparison) -> dict[str, Any]:
    groups = [
        {"name": name, "rows": test.sizes[name], "edges": estimate.n_edges, "strength": test.strengths[name]}
        for name, estimate in test.estimates.items()
    ]
    return {"groups": groups} | {
        name: getattr(test, name) for name in ("structure", "p_structure", "strength", "p_strength")
    }


def describe_study(study: Study) -> dict[str, Any]:
    resampled = study.bootstrap
    return {
        "bootstrap": resampled and {"n_resamples": resampled.n_resamples, "n_failed": resampled.n_failed},
        "case_dropping": study.case_dropping and study.case_dropping.coefficients.round(3).to_dict(),
        "comparison": study.comparison and _describe_comparison(study.comparison),
    }


def print_summary(run: dict[str, Any], table: pd.DataFrame) -> None:
    given, options, chosen = run["input"], run["options"], run["selection"]
    samples = f"{given['n_samples']:.10g} samples, " if given["n_samples"] else ""
    print(f"{options['method']}: {samples}{given['n_variables']} variables, {len(table)} lambdas")
    if given["n_rows"]:
        print(f"rows: {given['n_rows']} read, {given['n_dropped']} dropped; sample size {given['n_samples']:.10g}")
    print(f"variables: {_first_of(given['variables'])}")
    for line in _describe_levels(given["levels"]):
        print(line)
    if given["groups"]:
        print(f"groups: {', '.join(given['groups'])}")
    shown = {name: value for name, value in options.items() if name not in NOT_SHOWN and value not in (None, [])}
    switched_off = [name for name in ("covariance", "transpose", "as_data", "refit") if not options[name]]
    print("options:", ", ".join(f"{name}={value}" for name, value in shown.items() if name not in switched_off))
    print(
        table.drop(columns="noise_edges", errors="ignore").to_string(
            index=False, max_rows=ROWS_SHOWN, float_format="{:.6g}".format
        )
    )
    if chosen is not None:
        others = "".join(f", {name} = {chosen[name]:.4g}" for name in SECOND_PENALTIES if name in chosen)
        print("{criterion} chose lambda = {lambda:.6g}{}, with {edges} edges".format(others, **chosen))
        if chosen["noise_edges"] is not None:
            print(f"noise of the same shape gives {chosen['noise_edges']} edges at that lambda")
    if run["case_dropping"]:
        print(
            "stability coefficients:", ", ".join(f"{name} {value:.2f}" for name, value in run["case_dropping"].items())
        )
    if test := run["comparison"]:
        print(
            f"groups of {options['compare']}:",
            ", ".join("{name} ({rows} rows)".format(**each) for each in test["groups"]),
        )
        print("largest difference of an edge: {structure:.4g}, p = {p_structure:.3g}".format(**test))
        print("difference in global strength: {strength:.4g}, p = {p_strength:.3g}".format(**test))
    for kind in ("note", "warning"):
        for message in run[kind + "s"]:
            print(f"{kind}: {message}")
