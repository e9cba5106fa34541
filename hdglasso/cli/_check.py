"""hdglasso check."""

from argparse import Namespace
from typing import Any

from hdglasso._core import MODELS, Grid, Input, Preparation, check_grid, check_input, labelled
from hdglasso.cli._input import model_options, read_input
from hdglasso.cli._outcome import Exit, Remarks
from hdglasso.r_compat import compare_with_r
from hdglasso.r_compat._compare.report import UNEXPLAINED, report_format
from hdglasso.r_compat._huge import HUGE_NAMES


def _check_options(arguments: Namespace, package: str) -> None:
    if package == "glasso" and (arguments.method not in ("glasso", "neighborhood") or arguments.rule):
        raise ValueError("--package glasso compares --method glasso, or neighborhood without --rule")
    if package == "huge" and arguments.penalize_diagonal is False:
        raise ValueError("huge always penalises the diagonal; use --package glasso")
    if arguments.report is not None:
        report_format(arguments.report)
        if not arguments.report.absolute().parent.is_dir():
            raise ValueError(f"the folder of {arguments.report} does not exist")


def run(arguments: Namespace, remarks: Remarks) -> Exit:
    """Both sides get the same matrix and the lambdas that hdglasso fit would use."""
    options, package = (
        model_options(arguments),
        arguments.package or ("glasso" if arguments.method == "glasso" else "huge"),
    )
    _check_options(arguments, package)
    frame = read_input(arguments, remarks)
    preparation = Preparation(True, options.get("missing", "error"), options.get("transform"))
    data, cov = (None, frame) if arguments.covariance else (frame, None)
    given = check_input(data, cov, arguments.n_samples, preparation)
    kind: Any = MODELS[arguments.method][0]
    grid = check_grid(options.get("lambdas"), options.get("n_lambdas", Grid.n_lambdas), options.get("lambda_min_ratio"))
    matrix = given.matrix(rescaled=kind.on_correlations)
    lambdas = grid.fixed_for(kind(), Input.of_covariance(matrix, "S", given.n_samples)).lambdas
    call: dict[str, Any]
    if package == "glasso":
        call = {"s": labelled(matrix, given.labels), "rholist": lambdas, "approx": arguments.method != "glasso"}
        call["penalize_diagonal"] = options.get("penalize_diagonal", True)
    else:
        x = matrix if (rows := given.rows_behind_s()) is None else rows
        call = {"x": labelled(x, given.labels), "lambda_": lambdas, "method": HUGE_NAMES[arguments.method]}
        call["sym"] = options.get("rule", "or")
    comparison = compare_with_r("glassopath" if package == "glasso" else "huge", timeout=arguments.timeout, **call)
    if arguments.report is not None:
        comparison.save(arguments.report)
    print(comparison)
    return Exit.DIFFERS_UNEXPLAINED if comparison.verdict == UNEXPLAINED else Exit.SUCCESS
