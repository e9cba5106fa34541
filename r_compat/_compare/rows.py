"""Sets two answers side by side, lambda by lambda."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .call import Answer, Call

OUR_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Row:
    """The comparison at one lambda.

    Attributes
    ----------
    lam : float
        The penalty; for a penalty matrix, its largest entry.
    difference, relative_difference : float
        The largest difference of an entry: as it is, and over the largest entry, on the correlation scale.
    edges_only_here, edges_only_in_r : list
        Pairs of labels.
    objective_here, objective_in_r, residual_here, residual_in_r : float
        Recomputed from each side's answer. Infinite for one that is not a feasible point.
    agrees : bool
        Whether the entries are within the tolerance, and the edges differ only at entries that small.
    certified : bool
        Whether hdglasso's answer passes the audit.
    """

    lam: float
    difference: float
    relative_difference: float
    edges_only_here: list[tuple[Any, Any]]
    edges_only_in_r: list[tuple[Any, Any]]
    objective_here: float
    objective_in_r: float
    residual_here: float
    residual_in_r: float
    agrees: bool
    certified: bool


def tolerance_of(call: Call) -> float:
    """What R's stopping rule leaves on small, benign problems, with a margin."""
    return max((30 if call.method == "mb" else 20) * (call.option("thr") or 1e-4), 1e-6)


def _units(call: Call, penalty: np.ndarray) -> np.ndarray:
    """Factors that put a solution on the correlation scale."""
    variances = call.s.diagonal() + (penalty.diagonal() if call.method == "glasso" else 0)
    spread = np.sqrt(np.where(variances > 0, variances, 1))
    return np.outer(spread, spread if call.method == "glasso" else 1 / spread)


def _largest(values: np.ndarray) -> float:
    return float(np.nan_to_num(np.abs(values), nan=np.inf, posinf=np.inf).max())


def compare_at(call: Call, ours: Answer, theirs: Answer, i: int) -> Row:
    lam, here, there = float(ours.lambdas[i]), ours.solutions[i], theirs.solutions[i]
    penalty, tolerance = call.penalty(lam, ours.candidates), tolerance_of(call)
    units = _units(call, penalty)
    size = max(1, _largest(here * units))
    relative = _largest((here - there) * units) / size
    if ours.inverses is not None and theirs.inverses is not None:
        relative = max(relative, _largest((ours.inverses[i] - theirs.inverses[i]) / units))
    differing = (ours.graphs[i] != theirs.graphs[i]) & ~np.eye(len(here), dtype=bool)
    (objective, residual), (r_objective, r_residual) = call.audit(penalty, here), call.audit(penalty, there)
    if call.method == "ct":
        borderline = np.abs(np.abs(call.s) - lam) < 1e-14
        wrong = (ours.graphs[i] != (np.abs(call.s) > lam)) & ~borderline & ~np.eye(len(here), dtype=bool)
        agrees, certified = not (differing & ~borderline).any(), not wrong.any()
    else:
        faint = (np.maximum(np.abs(here), np.abs(there)) * units <= tolerance * size) & ((here != 0) != (there != 0))
        agrees = relative <= tolerance and not (differing & ~(faint | faint.T)).any()
        certified = residual <= 1.01 * (call.option("thr") or 10 * OUR_TOLERANCE) / 10 + 1e-12
    labels = call.input.labels or range(len(here))

    def only_in(graph: np.ndarray) -> list[tuple[Any, Any]]:
        chosen = differing & graph
        return [(labels[j], labels[k]) for j, k in np.argwhere(np.triu(chosen | chosen.T)).tolist()]

    edges = only_in(ours.graphs[i]), only_in(theirs.graphs[i])
    scores = objective, r_objective, residual, r_residual
    return Row(lam, _largest(here - there), relative, *edges, *scores, bool(agrees), bool(certified))


def compare_answers(call: Call, ours: Answer, theirs: Answer) -> list[Row]:
    return [compare_at(call, ours, theirs, i) for i in range(min(len(ours.lambdas), len(theirs.lambdas)))]


def logliks_close(call: Call, here: np.ndarray, there: np.ndarray) -> np.ndarray:
    allowed = tolerance_of(call) * (call.option("nobs") or 1) * max(1, call.input.p / 20)
    return np.isclose(here, there, rtol=0, atol=allowed, equal_nan=True)
