"""Compares the graph that huge_select chooses with R's.

A different choice is put down to R only if R's own draws and R's glasso, at a tight threshold, lead to ours.
"""

import inspect
import warnings
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from hdglasso.r_compat._huge import Huge, huge
from hdglasso.r_compat._r_session import RError, RSession
from hdglasso.r_compat._random import RStream, set_seed, stream
from hdglasso.r_compat._result import r_name

from .call import Call
from .faults import STOPS_SHORT, Fault
from .paths import Findings, compare_paths, no_answer
from .rows import compare_choices, same_lambda

SELECT = """
suppressMessages(library(huge))
est <- do.call(huge, fit)
set.seed(seed)
chosen <- do.call(huge.select, c(list(est), options))
if (is.null(chosen$refit)) stop("huge.select chose no graph")
unclass(chosen)[intersect(c("opt.lambda", "refit", "variability", "loglik", "df"), names(chosen))]
"""
DRAW = "set.seed(seed); lapply(seq_len(times), function(each) sample(n, size))"
TIGHT = 1e-10
FAILING_ON_TIGER = ("1.3", "1.4", "1.5")  # the versions of huge with fault H7b, which 1.6 mends


@dataclass(frozen=True)
class Replay:
    """A selection made again, with none of hdglasso's solvers."""

    call: Call
    est: Huge
    options: dict[str, Any]
    seed: int
    session: RSession
    version: str  # of huge

    def _draws(self, size: int, times: int = 1) -> list[np.ndarray]:
        drawn = self.session.run(DRAW, seed=self.seed, times=times, n=self.call.input.n_samples, size=size)
        return [np.atleast_1d(each).astype(int) for each in drawn]

    def _solution(self, call: Call, lam: float) -> np.ndarray:
        if call.method == "ct":
            return np.abs(call.s) > lam
        answer = call.fitted_alone_in_r(self.session, lam, self.est.idx_mat, TIGHT)
        if answer.failure is not None:
            raise answer.failure
        return answer.solutions[0]

    def _graph(self, solution: np.ndarray) -> np.ndarray:
        chosen = (np.abs(solution) > 1e-12) & ~np.eye(len(solution), dtype=bool)
        return chosen & chosen.T if self.est.sym == "and" else chosen | chosen.T

    def ebic(self, lam: float, theirs: dict[str, Any]) -> Fault | None:
        n, lambdas = self.call.input.n_samples, self.est.lambda_
        price = np.log(n) + 4 * self.options["ebic_gamma"] * np.log(self.call.input.p)
        solutions = [self._solution(self.call, each) for each in lambdas]
        logliks = np.array([np.linalg.slogdet(each)[1] - np.vdot(self.call.s, each) for each in solutions])
        edges = np.array([self._graph(each).sum() / 2 for each in solutions])
        if lambdas[np.argmin(price * edges - n * logliks)] != lam:
            return None
        if lambdas[np.argmin(price * np.asarray(theirs["df"]) - n * logliks)] != lam:
            return Fault(*STOPS_SHORT, "its counts of edges tip EBIC, and those at thr = 1e-10 give hdglasso's choice")
        code = "H1" if np.isfinite(theirs["loglik"]).all() else "H2"
        return Fault(code, "huge's EBIC rests on a wrong loglik", "with the exact one, R's fits give hdglasso's choice")

    def stars(self, lam: float, theirs: dict[str, Any]) -> Fault | None:
        rows, threshold, lambdas = self.call.input.require_rows().rows, self.options["stars_thresh"], self.est.lambda_
        (n, p), ratio = rows.shape, self.options["stars_subsample_ratio"]
        size = int(n * (ratio or (10 * np.sqrt(n) / n if n > 144 else 0.8)))
        calls = [self.call.changed(x=rows[drawn - 1]) for drawn in self._draws(size, self.options["rep_num"])]
        chosen = lambdas.max()
        for each in -np.sort(-lambdas):
            shares = np.mean([self._graph(self._solution(call, each)) for call in calls], axis=0)
            if 4 * (shares * (1 - shares)).sum() / (p * (p - 1)) >= threshold:
                break
            chosen = each
        evidence = "R's subsamples, fitted by its glasso at thr = 1e-10, give hdglasso's choice"
        if chosen != lam:
            return None
        if self.version.startswith("1.3") and np.max(theirs["variability"]) < threshold:
            return Fault("H12", "huge picks the first lambda if the threshold is never reached", "it is not reached")
        if self.version.startswith("1.3") and self.est.idx_mat is not None:
            return Fault("H12", "huge's StARS forgets the screening", evidence)
        if (np.diff(lambdas) > 0).any():
            return Fault("H13", "huge takes the lambdas to be decreasing", evidence)
        if self.call.method == "mb":
            return Fault("R2", "huge's inexact lassos tip StARS", evidence)
        return Fault(*STOPS_SHORT, evidence) if self.call.method == "glasso" else None

    def ric(self, lam: float, theirs: dict[str, Any]) -> Fault | None:
        rows, count = self.call.input.require_rows().rows, self.options["rep_num"]
        (n, p), scaled = rows.shape, (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)
        drawn, all_pairs = self._draws(count)[0] if n > count else np.arange(1, n + 1), ~np.eye(p, dtype=bool)
        moving = drawn[drawn != n] if (drawn != n).any() else np.array([n // 2])

        def level(x: np.ndarray, shifts: np.ndarray, pairs: np.ndarray) -> float:
            return min(np.abs(np.roll(x, -shift, axis=0).T @ x / n)[pairs].max() for shift in shifts)

        if not same_lambda(level(scaled, moving, all_pairs), lam):
            return None
        for code, description, recipes in (
            ("H3c", "a rotation that moves nothing decides RIC", [(scaled, all_pairs)]),
            ("H3b", "huge's RIC looks at one triangle only", [(scaled, np.triu(all_pairs))]),
            ("H3", "huge's RIC depends on the data's units and means", [(rows, all_pairs), (rows, np.triu(all_pairs))]),
        ):
            if any(same_lambda(level(x, drawn, pairs), theirs["opt.lambda"]) for x, pairs in recipes):
                return Fault(code, description, "R's rotations give R's lambda in that way, and otherwise hdglasso's")
        return None


def _call_behind(est: Huge) -> Call:
    if est.cov_input:
        raise ValueError("est was fitted to a covariance matrix, on which R's huge.select chooses nothing")
    grid = est.graph_path.grid  # R makes its own default one, since EBIC can turn on the top's last bit
    arguments = {"lambda_": grid.lambdas, "nlambda": grid.n_lambdas, "lambda_min_ratio": grid.min_ratio}
    arguments |= {"x": est.data, "method": est.method, "sym": est.sym or "or", "scr": est.scr}
    return Call(huge, arguments | {"input_type": "data", "scr_num": None if est.idx_mat is None else len(est.idx_mat)})


def _seeded(seed: int, function: Any, arguments: dict[str, Any]) -> Any:
    stream.set(RStream())  # the caller's own goes on as if nothing had happened
    set_seed(seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return function(**arguments | {"verbose": False})


def compare_selections(
    function: Any, arguments: dict[str, Any], seed: int, session: RSession, versions: dict[str, str]
) -> Findings:
    ours, est = copy_context().run(_seeded, seed, function, arguments), arguments["est"]
    call, lam, criterion = _call_behind(est), ours.opt_lambda, ours.criterion
    audited = call.changed(lambda_=[lam]) if criterion == "ric" else call
    findings = compare_paths(audited, session, versions, with_loglik=criterion == "ebic")
    passed = {name: value for name, value in arguments.items() if name not in ("est", "n", "num_cores")}
    passed = {r_name(name): value for name, value in (passed | {"criterion": criterion, "verbose": False}).items()}
    here = criterion, lam, ours.refit.toarray(), call.input.labels
    used_seed = None if criterion == "ebic" else seed
    try:
        theirs = session.run(SELECT, fit=call.r_arguments(), seed=seed, options=passed)
    except RError as error:
        findings.notes.append(no_answer("huge.select", error))
        broken = type(error) is RError and call.method == "tiger" and versions["huge"].startswith(FAILING_ON_TIGER)
        fault = Fault("H7b", "huge.select does not work on tiger", "it chose nothing") if broken else None
        return findings.add_choice(replace(compare_choices(*here), seed=used_seed), True, fault)
    choice = replace(compare_choices(*here, theirs["opt.lambda"], theirs["refit"]), seed=used_seed)
    row = next((row for row in findings.rows if row.lam == lam), None)
    if row is not None and same_lambda(lam, choice.lam_in_r):  # the row has judged the edges that differ
        differing = {*choice.edges_only_here, *choice.edges_only_in_r}
        as_in_row = differing <= {*row.edges_only_here, *row.edges_only_in_r}
        agrees = not differing or (as_in_row and row.agrees)
        return findings.add_choice(replace(choice, agrees=agrees), not as_in_row, None)
    options = {name: each.default for name, each in inspect.signature(function).parameters.items()} | arguments
    try:
        replay = Replay(call, est, options, seed, session, versions["huge"])
        fault = None if call.method == "tiger" and criterion == "stars" else getattr(replay, criterion)(lam, theirs)
    except (RError, ValueError) as error:  # as when a subsample has a constant column
        findings.notes.append(no_answer("The replay in R", error))
        fault = None
    if fault is not None and not choice.edges_only_here and not choice.edges_only_in_r:
        findings.faults.append(fault)  # it moved lambda, but too little to change the graph
        return findings.add_choice(replace(choice, agrees=True), False, None)
    return findings.add_choice(choice, True, fault)
