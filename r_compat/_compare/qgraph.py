"""Compares the network that EBICglasso chooses with qgraph's."""

import inspect
import warnings
from typing import Any

import numpy as np
from hdglasso.r_compat._glasso import glasso, zero_positions
from hdglasso.r_compat._r_session import RError, RSession, RTimeoutError
from hdglasso.r_compat._result import r_name

from hdglasso._data.input import CovarianceInput, Input
from hdglasso._data.penalties import as_square, with_zeros
from hdglasso._data.tables import labelled

from .call import FORCING_PENALTY, Call
from .faults import STOPS_SHORT, Fault
from .paths import Findings, compare_paths, no_answer
from .rows import Choice, compare_choices, tolerance_of

CHOOSE = """
seconds <- system.time(fit <- suppressMessages(do.call(qgraph::EBICglasso, arguments)))[[3]]
top <- fit$results$wi[, , length(fit$lambda)]
c(fit[c("lambda", "ebic", "optnet")], list(seconds = seconds, dust = sum(top != 0 & abs(top) < 1e-12) / 2))
"""
SET_HERE = ("S", "penalizeMatrix", "zero", "returnAllResults", "verbose")


def _weights(options: dict[str, Any], given: Input) -> np.ndarray:
    """qgraph takes ``zero`` only with some of its options, so the pairs get a large penalty there."""
    p, zero, matrix = given.p, options["zero"], options["penalizeMatrix"]
    weights = np.ones((p, p))
    if matrix is not None:
        weights[:] = as_square(matrix, "penalizeMatrix", p, given.labels, finite=False)
    with_zeros(weights, None if zero is None else zero_positions(zero, given), p)
    return weights


def _without_dust(fit: dict[str, Any], options: dict[str, Any], p: int) -> np.ndarray:
    scores = np.array(fit["ebic"], ndmin=1)
    scores[-1] -= fit["dust"] * (np.log(options["n"]) + 4 * options["gamma"] * np.log(p))
    return scores


def compare_ebicglasso(
    function: Any, arguments: dict[str, Any], session: RSession, versions: dict[str, str]
) -> Findings:
    options = {name: each.default for name, each in inspect.signature(function).parameters.items()} | arguments
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they concern the data, on both sides alike
        ours = function(**arguments | {"returnAllResults": True, "verbose": False})
    given, lam = CovarianceInput.of(options["S"], "S"), ours.lambda_[np.nanargmin(ours.ebic)]
    weights, network = _weights(options, given), np.asarray(ours.optnet)
    at_choice = {"s": labelled(given.matrix(rescaled=True), given.labels), "zero": np.isinf(weights)}
    at_choice |= {"rho": lam * np.where(np.isinf(weights), 1, weights)}
    call = Call(glasso, at_choice | {name: options[name] for name in ("penalize_diagonal", "thr", "maxit")})
    findings = compare_paths(call, session, versions)

    passed = {r_name(name): value for name, value in arguments.items() if name not in SET_HERE}
    passed |= {"S": given.cov, "returnAllResults": True, "threshold": options["threshold"]}
    one_by_one = {"penalizeMatrix": np.minimum(weights, FORCING_PENALTY)}  # so R starts each fit cold

    def in_r(**changes: Any) -> tuple[Choice, Any]:
        try:
            fit = session.run(CHOOSE, arguments=passed | changes)
        except RError as error:
            return compare_choices("ebic", lam, network, given.labels), error
        theirs = np.atleast_1d(fit["lambda"])[np.nanargmin(fit["ebic"])], fit["optnet"]
        return compare_choices("ebic", lam, network, given.labels, *theirs, tolerance=tolerance_of(call)), fit

    def explanation(fit: Any) -> Fault | None:
        if isinstance(fit, RTimeoutError):
            choice, cold = in_r(**one_by_one)
            if choice.agrees and cold["seconds"] < session.timeout / 10:
                return Fault("G3", "R starts from an infeasible earlier fit", "with cold starts it chooses the same")
        elif not isinstance(fit, RError):
            if fit["dust"] and np.nanargmin(_without_dust(fit, options, given.p)) == len(ours.ebic) - 1:
                fault = Fault("G9", "glasso counts a false edge of size 1e-17", "without it R chooses the empty graph")
                return None if network.any() else fault
            if in_r(**one_by_one, thr=1e-10)[0].agrees:
                return Fault(*STOPS_SHORT, "at thr = 1e-10 it chooses hdglasso's network")
        return None

    choice, fit = in_r(**{} if (weights == 1).all() else one_by_one)
    if isinstance(fit, RError):
        findings.notes.append(no_answer("qgraph", fit))
    return findings.add_choice(choice, not choice.agrees, None if choice.agrees else explanation(fit))
