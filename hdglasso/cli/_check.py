"""hdglasso check."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np

import hdglasso as hg
from hdglasso._core import MODELS, Grid, Input, Preparation, check_grid, check_input, labelled
from hdglasso.cli._input import model_options, read_input, selection_options
from hdglasso.cli._outcome import Exit, Remarks
from hdglasso.r_compat import compare_with_r, huge
from hdglasso.r_compat._compare.report import UNEXPLAINED, Comparison, report_format
from hdglasso.r_compat._huge import HUGE_NAMES

HUGE_KEYWORDS = {"gamma": "ebic_gamma", "n_subsamples": "rep_num", "threshold": "stars_thresh"}


def _package(arguments: Namespace, has_rows: bool) -> str:
    """huge chooses only from rows of data, and always penalises the diagonal; qgraph chooses only by EBIC."""
    by_ebic, free_diagonal = arguments.select in ("ebic", "bic"), arguments.penalize_diagonal is False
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


def _searched_path(arguments: Namespace, data: dict[str, Any], options: dict[str, Any], choosing: Any) -> hg.GraphPath:
    with warnings.catch_warnings(action="ignore"):
        path = MODELS[arguments.method][1](**data, **options)
        return hg.select(path, arguments.select, seed=arguments.seed or 1, **choosing).path


def _compare(
    arguments: Namespace, table: Any, given: Input, options: dict[str, Any], choosing: dict[str, Any]
) -> Comparison:
    """Both sides get the same matrix and the lambdas that hdglasso fit would use."""
    rows, kind = given.rows_behind_s(), MODELS[arguments.method][0]
    package, diagonal = _package(arguments, rows is not None), options.get("penalize_diagonal", True)
    matrix, limit = given.matrix(rescaled=kind.on_correlations or package == "qgraph"), {"timeout": arguments.timeout}
    if arguments.select is None:
        grid = options.get("lambdas"), options.get("n_lambdas", Grid.n_lambdas), options.get("lambda_min_ratio")
        lambdas = check_grid(*grid).fixed_for(kind(), Input.of_covariance(matrix, "S", given.n_samples)).lambdas
    else:
        data = {"cov": matrix, "n_samples": given.n_samples} if arguments.covariance else {"data": table}
        path = _searched_path(arguments, data, options, choosing)
        lambdas, choosing = -np.sort(-path.lambdas), choosing | ({"gamma": 0} if arguments.select == "bic" else {})
    s = labelled(matrix, given.labels)
    if package == "glasso":
        approx = arguments.method != "glasso"
        return compare_with_r("glassopath", s, lambdas, approx=approx, penalize_diagonal=diagonal, **limit)
    if package == "qgraph":
        span = {"nlambda": len(path), "lambda_min_ratio": path.lambdas.min() / path.lambdas.max()}
        return compare_with_r("EBICglasso", s, path.n_samples, penalize_diagonal=diagonal, **span, **choosing, **limit)
    call = {"x": s if rows is None else labelled(rows, given.labels), "lambda_": lambdas}
    call |= {"method": HUGE_NAMES[arguments.method], "sym": options.get("rule", "or")}
    if arguments.select is None:
        return compare_with_r("huge", **call, **limit)
    criterion = "ebic" if arguments.select == "bic" else arguments.select
    keywords = {HUGE_KEYWORDS[name]: value for name, value in choosing.items()}
    return compare_with_r(
        "huge_select", huge(**call, verbose=False), criterion, seed=arguments.seed, **keywords, **limit
    )


def run(arguments: Namespace, remarks: Remarks) -> Exit:
    options, choosing = model_options(arguments), selection_options(arguments)
    _check_options(arguments)
    reading = read_input(arguments, remarks)
    preparation = Preparation(True, options.get("missing", "error"), options.get("transform"))
    data, cov = (None, reading.data) if arguments.covariance else (reading.for_the_library(), None)
    comparison = _compare(arguments, data, check_input(data, cov, arguments.n_samples, preparation), options, choosing)
    if arguments.report is not None:
        comparison.save(arguments.report)
    print(comparison)
    return Exit.DIFFERS_UNEXPLAINED if comparison.verdict == UNEXPLAINED else Exit.SUCCESS
