"""hdglasso check."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np

import hdglasso as hg
from hdglasso._data.input import CovarianceInput, Input
from hdglasso._data.intake import check_input
from hdglasso._data.preparation import Preparation
from hdglasso._data.tables import labelled
from hdglasso._paths.grids import N_LAMBDAS, check_grid
from hdglasso.cli._input import read_input
from hdglasso.cli._outcome import Exit, Remarks
from hdglasso.cli._plan import ModelPlan, as_typed, plan_input, plan_model
from hdglasso.r_compat import compare_with_r, huge
from hdglasso.r_compat._compare.report import UNEXPLAINED, Comparison, report_format
from hdglasso.r_compat._huge import HUGE_NAMES

HUGE_KEYWORDS = {"gamma": "ebic_gamma", "n_subsamples": "rep_num", "threshold": "stars_thresh"}


def _package(arguments: Namespace, has_rows: bool) -> str:
    """huge chooses only from rows of data, and always penalises the diagonal; qgraph chooses only by EBIC."""
    by_ebic = arguments.select in ("ebic", "bic")
    free_diagonal = arguments.penalize_diagonal is False
    if arguments.select is None:
        package = arguments.package or ("glasso" if arguments.method == "glasso" else "huge")
    else:
        package = arguments.package or ("qgraph" if by_ebic and (free_diagonal or not has_rows) else "huge")
    if package == "glasso" and (arguments.method not in ("glasso", "neighborhood") or arguments.rule):
        raise ValueError("--package glasso compares --method glasso, or neighborhood without --rule")
    if package == "glasso" and arguments.select:
        raise ValueError("R's glasso chooses no graph; with --select, use --package huge or qgraph")
    if package == "huge" and free_diagonal:
        raise ValueError("huge always penalises the diagonal; use --package glasso, or qgraph with --select ebic")
    if package == "huge" and arguments.select and not has_rows:
        raise ValueError(
            "huge.select needs complete rows whose plain correlations are S, and these options leave none; "
            "--select ebic with --package qgraph works on any S"
        )
    if package == "qgraph" and (not by_ebic or arguments.lambdas):
        raise ValueError("--package qgraph goes with --select ebic or bic, and takes no --lambdas")
    return package


def _check_options(arguments: Namespace) -> None:
    if arguments.seed is not None and arguments.select not in ("stars", "ric"):
        raise ValueError("--seed goes with --select stars or ric")
    if arguments.report is not None:
        report_format(arguments.report)
        if not arguments.report.absolute().parent.is_dir():
            raise ValueError(f"the folder of {arguments.report} does not exist")


def _searched_path(arguments: Namespace, plan: ModelPlan, data: dict[str, Any]) -> hg.GraphPath:
    with warnings.catch_warnings(action="ignore"):
        path = plan.model.fit(**data, **plan.keywords, adjust_depth=False)  # R gets the plain log-ratios
        return hg.select(path, arguments.select, seed=arguments.seed or 1, **plan.criterion_keywords).path


def _grid(plan: ModelPlan, matrix: np.ndarray, n_samples: int | None) -> np.ndarray:
    keywords = plan.keywords
    grid = check_grid(keywords.get("lambdas"), keywords.get("n_lambdas", N_LAMBDAS), keywords.get("lambda_min_ratio"))
    lambdas = grid.fixed_for(plan.model.method(), CovarianceInput.of(matrix, "S", n_samples)).lambdas
    assert lambdas is not None
    return lambdas


def _compare(arguments: Namespace, plan: ModelPlan, table: Any, given: Input) -> Comparison:
    """Both sides get the same matrix and the lambdas that hdglasso fit would use."""
    rows = given.rows_behind_s()
    package = _package(arguments, rows is not None)
    matrix = given.matrix(rescaled=plan.model.method.on_correlations or package == "qgraph")
    choosing = dict(plan.criterion_keywords)
    if arguments.select is None:
        lambdas = _grid(plan, matrix, given.n_samples)
    else:
        data = {"cov": matrix, "n_samples": given.n_samples} if arguments.covariance else {"data": table}
        path = _searched_path(arguments, plan, data)
        lambdas = -np.sort(-path.lambdas)
        if arguments.select == "bic":  # R's packages know it only as this case of EBIC
            choosing["gamma"] = 0

    s = labelled(matrix, given.labels)
    diagonal = plan.keywords.get("penalize_diagonal", True)
    limit = {"timeout": arguments.timeout}
    if package == "glasso":
        approx = arguments.method != "glasso"
        return compare_with_r("glassopath", s, lambdas, approx=approx, penalize_diagonal=diagonal, **limit)
    if package == "qgraph":
        span = {"nlambda": len(path), "lambda_min_ratio": path.lambdas.min() / path.lambdas.max()}
        return compare_with_r("EBICglasso", s, path.n_samples, penalize_diagonal=diagonal, **span, **choosing, **limit)
    call = {"x": s if rows is None else labelled(rows, given.labels), "lambda_": lambdas}
    call |= {"method": HUGE_NAMES[arguments.method], "sym": plan.keywords.get("rule", "or")}
    if arguments.select is None:
        return compare_with_r("huge", **call, **limit)
    criterion = "ebic" if arguments.select == "bic" else arguments.select
    keywords = {HUGE_KEYWORDS[name]: value for name, value in choosing.items()}
    return compare_with_r(
        "huge_select", huge(**call, verbose=False), criterion, seed=arguments.seed, **keywords, **limit
    )


def run(arguments: Namespace, remarks: Remarks) -> Exit:
    typed = as_typed(arguments)
    plan = plan_model(typed)
    _check_options(arguments)
    reading = read_input(plan_input(typed), remarks)
    preparation = Preparation(True, plan.keywords.get("missing", "error"), plan.keywords.get("transform"))
    data = None if arguments.covariance else reading.for_the_library()
    cov = reading.data if arguments.covariance else None
    comparison = _compare(arguments, plan, data, check_input(data, cov, arguments.n_samples, preparation))
    if arguments.report is not None:
        comparison.save(arguments.report)
    print(comparison)
    return Exit.DIFFERS_UNEXPLAINED if comparison.verdict == UNEXPLAINED else Exit.SUCCESS
