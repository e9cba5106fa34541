"""compare_with_r."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
from hdglasso.r_compat._glasso import glasso, glassopath
from hdglasso.r_compat._huge import huge, huge_ct, huge_glasso, huge_mb, huge_tiger
from hdglasso.r_compat._r_session import RError, RSession

import hdglasso
from hdglasso._base.arguments import check_choice, check_number
from hdglasso._base.resources import serial_blas

from .call import Answer, Call
from .faults import ANSWER, GRID, Case, Discrepancy, explain
from .report import AGREES, KNOWN_FAULT, UNEXPLAINED, Comparison
from .rows import compare_answers, logliks_close, tolerance_of

FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function  # type: ignore[misc]
    for function in (glasso, glassopath, huge, huge_mb, huge_glasso, huge_ct, huge_tiger)
}


def _same_grid(ours: Answer, theirs: Answer) -> bool:
    return ours.lambdas.shape == theirs.lambdas.shape and np.allclose(ours.lambdas, theirs.lambdas, rtol=1e-9, atol=0)


def _audits_alone(call: Call, ours: Answer) -> bool:
    return all(row.certified for row in compare_answers(call, ours, ours))


def _examine(call: Call, ours: Answer, session: RSession, versions: dict[str, str]) -> tuple[Case, list[str]]:
    theirs, notes = call.run_in_r(session), []
    found: set[Discrepancy] = set()
    for side, answer in (("hdglasso", ours), ("R", theirs)):
        if answer.failure is not None:
            notes.append(f"{side} gave no answer: {str(answer.failure).replace('are in .path', 'were solved')}.")
    if ours.failure is not None and type(theirs.failure) is RError:
        return Case(call, ours, theirs, [], versions, session, found), notes  # both refuse
    if notes:
        return Case(call, ours, theirs, [], versions, session, {ANSWER}), notes
    if not _same_grid(ours, theirs):
        found.add(GRID)
        if call.package == "huge" and call.method != "ct" and call.option("lambda_") is None:
            notes.append("The default grids differ, so both sides are compared on R's.")
            ours = call.changed(lambda_=theirs.lambdas).run_here()
    rows = compare_answers(call, ours, theirs)
    found |= {("values", i) for i, row in enumerate(rows) if not row.agrees}
    if ours.loglik is not None and theirs.loglik is not None and len(ours.loglik) == len(theirs.loglik):
        found |= {("loglik", int(i)) for i in np.flatnonzero(~logliks_close(call, ours.loglik, theirs.loglik))}
    return Case(call, ours, theirs, rows, versions, session, found), notes


def compare_with_r(
    function: str | Callable[..., Any],
    /,
    *args: Any,
    timeout: float = 120,
    session: RSession | None = None,
    **kwargs: Any,
) -> Comparison:
    """Make the same call here and in your R, and audit both answers.

    Parameters
    ----------
    function : function or str
        `glasso`, `glassopath`, `huge`, `huge_mb`, `huge_glasso`, `huge_ct` or `huge_tiger`, or its name.
    *args, **kwargs
        Its arguments as you pass them here, with 0-based indices.
    timeout : float
        Seconds that each call of R may take. R runs in a child process, which is then stopped.
    session : RSession, optional
        A running R to use, with its own time limit. By default one is started and stopped.

    Returns
    -------
    Comparison
        With a ``verdict``, a row for each lambda, and ``save("report.md")``.

    Raises
    ------
    RUnavailableError
        If R, rpy2 or the R package is missing.
    """
    name = function.replace(".", "_") if isinstance(function, str) else getattr(function, "__name__", repr(function))
    check_choice("function", name, FUNCTIONS)
    function = FUNCTIONS[name] if isinstance(function, str) else function
    call = Call(function, dict(inspect.signature(function).bind(*args, **kwargs).arguments))
    with nullcontext(session) if session else RSession(check_number("timeout", timeout, above=True)) as r:
        versions = {"hdglasso": hdglasso.__version__, **r.versions(call.package)}
        ours = call.run_here()
        with serial_blas, np.errstate(invalid="ignore", over="ignore"):  # R's answer may hold anything
            case, notes = _examine(call, ours, r, versions)
            certified = all(row.certified for row in case.rows) if case.rows else _audits_alone(call, ours)
            faults = explain(case) if certified else []
    if not certified:
        notes.append("hdglasso's answer fails the audit.")
    for kind in ("values", "loglik"):
        if rows := case.open_rows(kind):
            notes.append(f"Unexplained: the {kind} at lambda = {', '.join(f'{case.rows[i].lam:.6g}' for i in rows)}.")
    if GRID in case.unexplained:
        notes.append("Unexplained: the lambdas differ.")
    verdict = UNEXPLAINED if case.unexplained or not certified else KNOWN_FAULT if faults else AGREES
    return Comparison(verdict, name, versions, tolerance_of(call), case.rows, faults, notes)
