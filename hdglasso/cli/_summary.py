"""What hdglasso fit prints, from the record of its run."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from hdglasso._models import MODELS
from hdglasso._selection import CRITERIA

ROWS_SHOWN = 20
VARIABLES_SHOWN = 100
NOT_SHOWN = {"encoding", "skip_rows", "threads", "progress", "lambdas", "exclude", "variables", "node_groups"}
NOT_SHOWN |= {"drop_samples", "levels", "ordinal"}
NOT_SHOWN |= {"plots", "figures", "rds", "save", "report"}


def _describe_levels(variables: dict[str, dict[str, Any]]) -> Iterator[str]:
    alike: dict[str, list[str]] = {}
    for name, own in variables.items():
        kind = "scored in order" if own["kind"] == "continuous" else own["kind"]
        link = ", " if own["kind"] == "categorical" else " < "
        alike.setdefault(f"{kind}, {link.join(map(str, own['levels']))}", []).append(name)
    for reading, names in list(alike.items())[:ROWS_SHOWN]:
        yield f"{reading}: {_first_of(names)}"


def _first_of(names: list[str]) -> str:
    more = ", ... (run.json lists them all)" if len(names) > VARIABLES_SHOWN else ""
    return ", ".join(names[:VARIABLES_SHOWN]) + more


def _data(given: dict[str, Any], method: str, n_lambdas: int) -> Iterator[str]:
    samples = f"{given['n_samples']:.10g} samples, " if given["n_samples"] else ""
    yield f"{method}: {samples}{given['n_variables']} variables, {n_lambdas} lambdas"
    if given["n_rows"]:
        yield f"rows: {given['n_rows']} read, {given['n_dropped']} dropped; sample size {given['n_samples']:.10g}"
    yield f"variables: {_first_of(given['variables'])}"
    yield from _describe_levels(given["levels"])
    if given["groups"]:
        yield f"groups: {', '.join(given['groups'])}"


def _options(options: dict[str, Any]) -> str:
    switched_off = {name for name in ("covariance", "transpose", "as_data", "refit") if not options[name]}
    hidden = NOT_SHOWN | switched_off
    shown = [f"{name}={value}" for name, value in options.items() if name not in hidden and value not in (None, [])]
    return f"options: {', '.join(shown)}"


def _choice(chosen: dict[str, Any], method: str) -> Iterator[str]:
    if CRITERIA[chosen["criterion"]].uses_estimates:
        second_penalties = MODELS[method].method.second_penalties
        others = "".join(f", {name} = {value:.4g}" for name, value in chosen.items() if name in second_penalties)
        yield f"{chosen['criterion']} chose lambda = {chosen['lambda']:.6g}{others}, with {chosen['edges']} edges"
    else:
        yield f"{chosen['criterion']} chose {chosen['edges']} edges, and fitted them without a penalty"
    if chosen["noise_edges"] is not None:
        yield f"noise of the same shape gives {chosen['noise_edges']} edges by the same procedure"


def _comparison(test: dict[str, Any], column: str) -> Iterator[str]:
    groups = ", ".join(f"{group['name']} ({group['rows']} rows)" for group in test["groups"])
    yield f"groups of {column}: {groups}"
    yield f"largest difference of an edge: {test['structure']:.4g}, p = {test['p_structure']:.3g}"
    yield f"difference in global strength: {test['strength']:.4g}, p = {test['p_strength']:.3g}"


def print_summary(run: dict[str, Any], table: pd.DataFrame) -> None:
    """`table` is the summary of the path."""
    options = run["options"]
    table = table.drop(columns="noise_edges", errors="ignore")
    lines = [*_data(run["input"], options["method"], len(table)), _options(options)]
    lines.append(table.to_string(index=False, max_rows=ROWS_SHOWN, float_format="{:.6g}".format))
    if run["selection"] is not None:
        lines += _choice(run["selection"], options["method"])
    elif len(table) > 1:
        lines.append("no graph was chosen; --select fdr chooses one in which about a tenth of the edges are false")
    if run["case_dropping"]:
        coefficients = ", ".join(f"{name} {value:.2f}" for name, value in run["case_dropping"].items())
        lines.append(f"stability coefficients: {coefficients}")
    if run["comparison"]:
        lines += _comparison(run["comparison"], options["compare"])
    lines += [f"note: {message}" for message in run["notes"]]
    lines += [f"warning: {message}" for message in run["warnings"]]
    print(*lines, sep="\n")
