"""Runs one call on both sides, audits the answers, and explains what differs."""

from dataclasses import dataclass, field

import numpy as np
from hdglasso.r_compat._r_session import RError, RSession

from hdglasso._base.resources import serial_blas

from .call import Answer, Call
from .faults import ANSWER, GRID, Case, Discrepancy, Fault, explain
from .rows import Choice, Row, compare_answers, logliks_close, same_lambda, tolerance_of


@dataclass
class Findings:
    tolerance: float
    rows: list[Row] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    explained: bool = True  # whether the faults account for every difference
    choice: Choice | None = None

    def add_choice(self, choice: Choice, differs: bool, fault: Fault | None) -> "Findings":
        """Record the chosen graphs. They are what was asked about, so a fault counts only if they differ."""
        self.choice = choice
        if choice.agrees:
            self.notes += [
                f"Without effect on the chosen graph, {each.code}: {each.description}." for each in self.faults
            ]
            self.faults = []
        elif differs and fault is None:
            self.explained = False
            self.notes.append("Unexplained: the chosen graph.")
        elif differs and fault is not None:
            self.faults.append(fault)
        return self


def no_answer(side: str, failure: Exception) -> str:
    return f"{side} gave no answer: {str(failure).replace('are in .path', 'were solved')}."


def _audits_alone(call: Call, ours: Answer) -> bool:
    return all(row.certified for row in compare_answers(call, ours, ours))


def _examine(call: Call, ours: Answer, session: RSession, versions: dict[str, str]) -> tuple[Case, list[str]]:
    theirs, notes = call.run_in_r(session), []
    found: set[Discrepancy] = set()
    for side, answer in (("hdglasso", ours), ("R", theirs)):
        if answer.failure is not None:
            notes.append(no_answer(side, answer.failure))
    if ours.failure is not None and type(theirs.failure) is RError:
        return Case(call, ours, theirs, [], versions, session, found), notes  # both refuse
    if notes:
        return Case(call, ours, theirs, [], versions, session, {ANSWER}), notes
    if not same_lambda(ours.lambdas, theirs.lambdas):
        found.add(GRID)
        if call.package == "huge" and call.method != "ct" and call.option("lambda_") is None:
            notes.append("The default grids differ, so both sides are compared on R's.")
            ours = call.changed(lambda_=theirs.lambdas).run_here()
    rows = compare_answers(call, ours, theirs)
    found |= {("values", i) for i, row in enumerate(rows) if not row.agrees}
    if ours.loglik is not None and theirs.loglik is not None and len(ours.loglik) == len(theirs.loglik):
        found |= {("loglik", int(i)) for i in np.flatnonzero(~logliks_close(call, ours.loglik, theirs.loglik))}
    return Case(call, ours, theirs, rows, versions, session, found), notes


def compare_paths(call: Call, session: RSession, versions: dict[str, str], *, with_loglik: bool = True) -> Findings:
    """Compare the fits at each lambda, and their log-likelihoods unless those play no part."""
    ours = call.run_here()
    with serial_blas, np.errstate(invalid="ignore", over="ignore"):  # R's answer may hold anything
        case, notes = _examine(call, ours, session, versions)
        if not with_loglik:
            case.unexplained -= {("loglik", row) for row in case.open_rows("loglik")}
        certified = all(row.certified for row in case.rows) if case.rows else _audits_alone(call, ours)
        faults = explain(case) if certified else []
    if not certified:
        notes.append("hdglasso's answer fails the audit.")
    for kind in ("values", "loglik"):
        if rows := case.open_rows(kind):
            notes.append(f"Unexplained: the {kind} at lambda = {', '.join(f'{case.rows[i].lam:.6g}' for i in rows)}.")
    if GRID in case.unexplained:
        notes.append("Unexplained: the lambdas differ.")
    return Findings(tolerance_of(call), case.rows, faults, notes, certified and not case.unexplained)
