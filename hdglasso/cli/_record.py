"""What a run of hdglasso fit used and found: the content of run.json."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import hdglasso as hg
from hdglasso.cli._outputs import Results
from hdglasso.cli._plan import Plan

FORMAT_VERSION = 1


def _grid_of(path: hg.GraphPath) -> dict[str, Any]:
    top = path.lambdas.max()
    ratio = float(f"{path.lambdas.min() / top:.12g}") if top else None
    return {"n_lambdas": len(path), "lambda_min_ratio": ratio}


def _defaults_used(plan: Plan, results: Results) -> dict[str, Any]:
    """The value that each option had if it was not typed."""
    used = plan.model.model.defaults()
    del used["progress"]
    design = results.fitted.input.design
    used["weight"] = design.weight_name
    if design.subject_name is None:
        used["variation"] = None
    if not results.fitted.input.preparation.kind.is_log_ratio:
        used["adjust_depth"] = None
    grid = _grid_of(results.fitted)
    used |= dict.fromkeys(grid) if plan.typed["lambdas"] else grid
    criterion = plan.model.criterion
    if criterion is not None and results.selection is not None:
        for option in criterion.command_options:
            used[option.name] = results.selection.findings.get(option.keyword, getattr(criterion, option.keyword))
    return used


def _options(plan: Plan, results: Results) -> dict[str, Any]:
    """Every option as it was used, and not only as it was typed."""
    defaults = _defaults_used(plan, results)
    options = {}
    for name, value in plan.typed.items():
        if name not in ("command", "file", "out"):
            value = defaults.get(name) if value is None else value
            options[name] = str(value) if isinstance(value, Path) else value
    return options


def _input(plan: Plan, results: Results) -> dict[str, Any]:
    path = results.path
    n_rows = None if plan.input.options.covariance else results.provenance.n_rows
    return {
        "file": str(plan.input.file),
        "sha256": results.provenance.sha256,
        "n_rows": n_rows,
        "n_dropped": None if n_rows is None else n_rows - path.input.n_samples,
        "n_samples": path.n_samples,
        "n_variables": len(path.labels),
        "variables": path.labels,
        "levels": path.variables().dropna().to_dict("index"),
        "groups": list(path[0].parts) if path.estimator.by_group else None,
    }


def _selection(selection: hg.Selection) -> dict[str, Any]:
    best = selection.best
    chosen = {"criterion": selection.criterion, "lambda": best.lam, "edges": best.n_chosen_edges}
    return chosen | {"noise_edges": selection.noise_edges} | best.facts()


def _comparison(test: hg.NetworkComparison) -> dict[str, Any]:
    groups = [
        {"name": name, "rows": test.sizes[name], "edges": estimate.n_edges, "strength": test.strengths[name]}
        for name, estimate in test.estimates.items()
    ]
    return {"groups": groups} | {
        name: getattr(test, name) for name in ("structure", "p_structure", "strength", "p_strength")
    }


def _analyses(study: hg.Study | None) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys(("bootstrap", "case_dropping", "comparison"))
    if study is None:
        return found
    if study.bootstrap is not None:
        found["bootstrap"] = {"n_resamples": study.bootstrap.n_resamples, "n_failed": study.bootstrap.n_failed}
    if study.case_dropping is not None:
        found["case_dropping"] = study.case_dropping.coefficients.round(3).to_dict()
    if study.comparison is not None:
        found["comparison"] = _comparison(study.comparison)
    return found


def describe_run(plan: Plan, results: Results) -> dict[str, Any]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas")}
    return {
        "format_version": FORMAT_VERSION,
        "versions": {"hdglasso": hg.__version__, "python": platform.python_version(), **libraries},
        "input": _input(plan, results),
        "options": _options(plan, results),
        "path": _grid_of(results.path),
        "seed": plan.seed,
        "selection": None if results.selection is None else _selection(results.selection),
        **_analyses(results.study),
    }
