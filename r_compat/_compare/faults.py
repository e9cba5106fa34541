"""Known faults of R's glasso and huge. Each is named only after it has been confirmed on the input."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from hdglasso.r_compat._glasso import glasso
from hdglasso.r_compat._r_session import RSession, RTimeoutError

from hdglasso._data.input import CovarianceInput

from .call import Answer, Call
from .rows import Row, compare_answers, logliks_close

# What differs: ("values", row), ("loglik", row), ("grid", 0) or ("answer", 0).
Discrepancy = tuple[str, int]
GRID, ANSWER = ("grid", 0), ("answer", 0)

STOPS_SHORT = "R1", "R stops on a small step, short of the optimum"
LARGEST_LOG = 700  # beyond it a determinant leaves the range of a double


@dataclass(frozen=True)
class Fault:
    """A fault of R: its code in the manual's table, what it is, and what showed it on this input."""

    code: str
    description: str
    evidence: str


@dataclass
class Case:
    call: Call
    ours: Answer
    theirs: Answer
    rows: list[Row]
    versions: dict[str, str]
    session: RSession
    unexplained: set[Discrepancy]

    def open_rows(self, kind: str) -> list[int]:
        return sorted(row for name, row in self.unexplained if name == kind)

    def huge_is(self, method: str, prefix: str = "1.") -> bool:
        return self.call.method == method and self.versions.get("huge", "").startswith(prefix)

    def r_is_worse(self, i: int) -> bool:
        return self.rows[i].residual_in_r > 3 * self.rows[i].residual_here

    def _fitted_alone_in_r(self, i: int, thr: float) -> Row | None:
        """R's own glasso on the same problem, from a cold start, set beside our answer."""
        call, ours = self.call, self.ours
        if call.method not in ("glasso", "mb"):
            return None
        alone = call.fitted_alone_in_r(self.session, ours.lambdas[i], ours.candidates, thr)
        if alone.failure is not None:
            return None
        here = Answer(ours.lambdas[[i]], [ours.solutions[i]], [ours.graphs[i]], candidates=ours.candidates)
        return compare_answers(call, here, Answer(here.lambdas, alone.solutions, here.graphs))[0]

    def r_agrees_when_fitted_alone(self, i: int) -> bool:
        row = self._fitted_alone_in_r(i, 1e-6)
        return row is not None and row.agrees

    def r_converges_to_ours(self, i: int) -> bool:
        """In its entries or, where the optimum is too flat to fix those, in its objective."""
        row, first = self._fitted_alone_in_r(i, 1e-10), self.rows[i]
        gap = first.objective_in_r - first.objective_here
        return row is not None and (row.agrees or abs(row.objective_in_r - row.objective_here) < 0.1 * gap)


Confirmed = Iterator[tuple[Fault, set[Discrepancy]]]


def _at_rows(case: Case, fault: Fault, confirmed: Callable[[int], object], kind: str = "values") -> Confirmed:
    """Wrong values also explain the log-likelihood that was computed from them."""
    if rows := [i for i in case.open_rows(kind) if confirmed(i)]:
        yield fault, {(name, i) for i in rows for name in (kind, "loglik")}


def no_minimizer(case: Case) -> Confirmed:
    if case.ours.failure is None:
        return
    call, theirs = case.call, case.theirs
    eigenvalues = np.linalg.eigvalsh(call.s)
    audits = [call.audit(call.penalty(lam), solution) for lam, solution in zip(theirs.lambdas, theirs.solutions)]
    invalid = any(not residual < 1e-3 for _, residual in audits) or any(
        np.abs(m).max() * eigenvalues[-1] > 1e5 for m in theirs.solutions
    )
    if eigenvalues[0] < 1e-10 * eigenvalues[-1] and (invalid or isinstance(theirs.failure, RTimeoutError)):
        outcome = theirs.failure or "R's answer fails the audit, or has diverged"
        code = {"glasso": "G4", "mb": "H11c"}.get(call.method, "H4")
        yield (
            Fault(
                code,
                "R does not notice that no solution exists",
                f"S has the eigenvalue {eigenvalues[0]:.3g}; {outcome}",
            ),
            {ANSWER},
        )


def unsafe_warm_start(case: Case) -> Confirmed:
    call, count = case.call, len(case.ours.lambdas)
    if call.method != "glasso" or (count <= 1 and call.option("start") != "warm"):
        return
    code = {"glasso": "G2", "glassopath": "G3"}.get(call.name, "H13")
    fault = Fault(
        code, "R starts from an infeasible earlier fit", "R's glasso agrees with hdglasso when each fit starts cold"
    )
    if isinstance(case.theirs.failure, RTimeoutError):
        if count and all(case.r_agrees_when_fitted_alone(i) for i in range(count)) and _cold_fits_were_quick(case):
            yield fault, {ANSWER}
    else:
        yield from _at_rows(
            case, fault, lambda i: case.rows[i].residual_in_r == np.inf and case.r_agrees_when_fitted_alone(i)
        )


def _cold_fits_were_quick(case: Case) -> bool:
    """Otherwise R may merely have been slow."""
    code = "system.time(for (rho in penalties) glasso::glasso(s, pmin(rho, 1e10)))[[3]]"
    seconds = case.session.run(code, s=case.call.s, penalties=[case.call.penalty(lam) for lam in case.ours.lambdas])
    return bool(seconds < case.session.timeout / 10)


def indefinite_start(case: Case) -> Confirmed:
    if case.call.method != "glasso" or not len(case.ours.lambdas):
        return
    starts = (case.call.s + np.diag(case.call.penalty(lam).diagonal()) for lam in case.ours.lambdas)
    indefinite = [np.linalg.eigvalsh(start)[0] < -1e-10 * start.max() for start in starts]
    fault = Fault(
        "G4b",
        "R starts from S plus the diagonal penalty, even if that is indefinite",
        "it is indefinite here, and R gives no valid answer",
    )
    if isinstance(case.theirs.failure, RTimeoutError) and any(indefinite):
        yield fault, {ANSWER}
    yield from _at_rows(case, fault, lambda i: indefinite[i] and case.rows[i].residual_in_r == np.inf)


def coefficient_overflow(case: Case) -> Confirmed:
    call, count = case.call, len(case.ours.lambdas)
    if not (case.huge_is("mb", "1.3") and case.theirs.failure is not None and count):
        return
    case.session.close()  # if R has survived the overrun, its memory is still damaged
    room = call.input.p * min(call.input.n_samples or call.input.p, call.input.p) * count
    fits = (Call(glasso, {"s": call.s, "rho": lam, "approx": True}).run_in_r(case.session) for lam in case.ours.lambdas)
    if (needed := sum(np.count_nonzero(fit.solutions) for fit in fits)) > room:
        yield (
            Fault(
                "H11b",
                "huge overruns its store of coefficients",
                f"it has room for {room}, and R's descent produces {needed}",
            ),
            {ANSWER},
        )


def default_grid(case: Case) -> Confirmed:
    call, lambdas = case.call, case.theirs.lambdas
    if GRID not in case.unexplained:
        return
    if call.method == "glasso" and np.isclose(
        lambdas[0], np.abs(call.s - np.eye(len(call.s))).max(), rtol=1e-10, atol=0
    ):
        yield (
            Fault(
                "H8",
                "huge's grid for a covariance starts from max |S - I|, diagonal included",
                f"R's first lambda is {lambdas[0]:.6g}",
            ),
            {GRID},
        )
    if case.huge_is("ct"):
        weakest = [np.abs(call.s)[graph].min(initial=1) for graph in case.theirs.graphs]
        if np.allclose(lambdas, weakest, rtol=1e-10, atol=0):
            fault = Fault(
                "H10",
                "huge reports a threshold that would drop the graph's weakest edge",
                "each of R's lambdas equals that edge's correlation",
            )
            tied = {
                ("values", i)
                for i, level in enumerate(weakest)
                if np.isclose(case.ours.lambdas[i], level, rtol=1e-13, atol=0)
            }
            yield fault, {GRID, *tied}


def wrong_tiger(case: Case) -> Confirmed:
    if not case.huge_is("tiger"):
        return
    evidence = "R's objective is higher, and its answer fails the optimality conditions"
    fault = Fault("H4", "huge's tiger stops short of the optimum, on a scale with (n - 1) / n", evidence)
    if isinstance(case.call.input, CovarianceInput):
        fault = Fault("H5", "huge's tiger reads a covariance matrix as data", evidence)
    yield from _at_rows(
        case, fault, lambda i: case.r_is_worse(i) and case.rows[i].objective_in_r > case.rows[i].objective_here
    )


def variable_predicts_itself(case: Case) -> Confirmed:
    if case.call.method != "mb":
        return
    solutions, evidence = case.theirs.solutions, "R's coefficients have a non-zero diagonal"
    if case.call.package == "huge":
        yield from _at_rows(
            case,
            Fault("H11", "screening lets a variable predict itself", evidence),
            lambda i: solutions[i].diagonal().any(),
        )
        return

    def agrees_off_the_diagonal(i: int) -> bool:
        cleaned = Answer(case.ours.lambdas, [m - np.diag(m.diagonal()) for m in solutions], case.theirs.graphs)
        return bool(solutions[i].diagonal().any()) and compare_answers(case.call, case.ours, cleaned)[i].agrees

    description = "glasso treats approx's coefficients as a precision matrix"
    yield from _at_rows(case, Fault("G6", description, evidence), agrees_off_the_diagonal)
    yield from _at_rows(case, Fault("G6", description, "R reports a loglik for them"), lambda _: True, "loglik")


def soft_zeros(case: Case) -> Confirmed:
    if case.call.option("zero") is not None:
        forced = np.isinf(case.call.penalty(0))
        fault = Fault("G7", "glasso enforces zero by a finite penalty", "a forced zero is not zero in R's answer")
        yield from _at_rows(case, fault, lambda i: case.theirs.solutions[i][forced].any())


def dropped_variable(case: Case) -> Confirmed:
    if not case.huge_is("glasso"):
        return

    def wrongly_alone(i: int) -> bool:
        alone = case.ours.graphs[i].any(axis=0) & ~case.theirs.graphs[i].any(axis=0)
        return bool((alone & (case.call.s.diagonal() <= case.ours.lambdas[i])).any()) and case.r_is_worse(i)

    fault = Fault(
        "H2b",
        "huge drops a variable whose variance is at most lambda",
        "R leaves it alone despite a covariance above lambda",
    )
    yield from _at_rows(case, fault, wrongly_alone)


def missed_variable(case: Case) -> Confirmed:
    def leaves_out_a_violator(i: int) -> bool:
        coef, penalty = (case.theirs.solutions[i], case.call.penalty(case.ours.lambdas[i], case.ours.candidates))
        excess = np.abs(case.call.s - case.call.s @ coef) - penalty
        missed = (coef == 0) & (case.ours.solutions[i] != 0) & (excess > 0.999 * case.rows[i].residual_in_r)
        return bool(missed.any()) and case.r_is_worse(i) and case.r_converges_to_ours(i)

    if case.call.package == "huge" and case.call.method == "mb":
        evidence = "its worst violation is at such a zero, and R's glasso(approx = TRUE) reaches hdglasso's fit"
        fault = Fault("R2", "huge's mb leaves at zero a coefficient that belongs in the lasso", evidence)
        yield from _at_rows(case, fault, leaves_out_a_violator)


def early_stop(case: Case) -> Confirmed:
    evidence = "its residual is larger, and R's glasso reaches hdglasso's fit at thr = 1e-10"
    fault = Fault(*STOPS_SHORT, evidence)
    yield from _at_rows(case, fault, lambda i: case.r_is_worse(i) and case.r_converges_to_ours(i))


def wrong_loglik(case: Case) -> Confirmed:
    call, here, there = case.call, case.ours.loglik, case.theirs.loglik
    if call.method != "glasso" or here is None or there is None:
        return

    def out_of_range(i: int) -> bool:
        return bool(np.isinf(there[i])) and abs(np.linalg.slogdet(case.ours.solutions[i])[1]) > LARGEST_LOG

    def lone_variables_count_minus_one(i: int) -> bool:
        precision = case.ours.solutions[i].diagonal()
        shares = (np.log(precision) - call.s.diagonal() * precision)[~case.theirs.graphs[i].any(axis=0)]
        return bool(shares.size and logliks_close(call, here[i] - shares.sum() - shares.size, there[i]))

    def of_its_own_inexact_answer(i: int) -> bool:
        own = np.linalg.slogdet(case.theirs.solutions[i])[1] - np.vdot(call.s, case.theirs.solutions[i])
        return case.r_is_worse(i) and bool(logliks_close(call, own, there[i]))

    overflow = Fault(
        "G5" if call.package == "glasso" else "H2",
        "R's determinant overflows",
        "its loglik is infinite, and the log-determinant is out of range",
    )
    yield from _at_rows(case, overflow, out_of_range, "loglik")
    if call.package == "huge":
        lone = Fault(
            "H1",
            "huge's loglik counts -1 for each lone variable",
            "hdglasso's loglik equals R's once it is miscounted in that way",
        )
        yield from _at_rows(case, lone, lone_variables_count_minus_one, "loglik")
        inexact = Fault(*STOPS_SHORT, "its loglik is that of its own, less accurate, answer")
        yield from _at_rows(case, inexact, of_its_own_inexact_answer, "loglik")


EXPLANATIONS = (
    no_minimizer,
    indefinite_start,
    unsafe_warm_start,
    coefficient_overflow,
    default_grid,
    wrong_tiger,
    variable_predicts_itself,
    soft_zeros,
    dropped_variable,
    missed_variable,
    early_stop,
    wrong_loglik,
)


def explain(case: Case) -> list[Fault]:
    """The faults that are confirmed. What they explain leaves `case.unexplained`."""
    faults = []
    for explanation in EXPLANATIONS:
        for fault, explained in explanation(case) if case.unexplained else ():
            if explained & case.unexplained:
                faults.append(fault)
                case.unexplained -= explained
    return faults
