"""Sets two answers side by side: lambda by lambda, and the graphs that were chosen."""

from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class Choice:
    """The comparison of the chosen graphs.

    Attributes
    ----------
    criterion : str
        What chose them.
    lam_here, lam_in_r, n_edges_here, n_edges_in_r
        NaN and None if R chose nothing.
    edges_only_here, edges_only_in_r : list
        Pairs of labels.
    difference : float
        The largest difference of a partial correlation; NaN for `huge_select`, whose graphs have no weights.
    agrees : bool
        Whether the lambda is the same, and the graphs are the same or agree as in a `Row`. For `huge_select`, the
        same graph also agrees at a lambda that a known fault has moved.
    seed : int or None
        Of the random draws, if there were any.
    """

    criterion: str
    lam_here: float
    n_edges_here: int
    lam_in_r: float = np.nan
    n_edges_in_r: int | None = None
    edges_only_here: list[tuple[Any, Any]] = field(default_factory=list)
    edges_only_in_r: list[tuple[Any, Any]] = field(default_factory=list)
    difference: float = np.nan
    agrees: bool = False
    seed: int | None = None


def _pairs(mask: np.ndarray, labels: Any) -> list[tuple[Any, Any]]:
    labels = labels or range(len(mask))
    return [(labels[j], labels[k]) for j, k in np.argwhere(np.triu(mask | mask.T, 1)).tolist()]


def same_lambda(here: Any, there: Any) -> bool:
    return np.shape(here) == np.shape(there) and np.allclose(here, there, rtol=1e-9, atol=0)


def compare_choices(
    criterion: str,
    lam: float,
    here: np.ndarray,
    labels: Any,
    lam_in_r: float = np.nan,
    there: np.ndarray | None = None,
    tolerance: float | None = None,
) -> Choice:
    """With a `tolerance`, the graphs have weights, and are judged by them."""
    ours = criterion, float(lam), len(_pairs(here != 0, labels))
    if there is None:
        return Choice(*ours)
    difference = np.nan if tolerance is None else _largest(here - there)
    edges = _pairs((here != 0) & (there == 0), labels), _pairs((here == 0) & (there != 0), labels)
    agrees = same_lambda(lam, lam_in_r) and tolerance is not None and difference <= tolerance
    return Choice(*ours, float(lam_in_r), len(_pairs(there != 0, labels)), *edges, difference, agrees)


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
    edges = (
        _pairs(differing & ours.graphs[i], call.input.labels),
        _pairs(differing & theirs.graphs[i], call.input.labels),
    )
    scores = objective, r_objective, residual, r_residual
    return Row(lam, _largest(here - there), relative, *edges, *scores, bool(agrees), bool(certified))


def compare_answers(call: Call, ours: Answer, theirs: Answer) -> list[Row]:
    return [compare_at(call, ours, theirs, i) for i in range(min(len(ours.lambdas), len(theirs.lambdas)))]


def logliks_close(call: Call, here: np.ndarray, there: np.ndarray) -> np.ndarray:
    allowed = tolerance_of(call) * (call.option("nobs") or 1) * max(1, call.input.p / 20)
    return np.isclose(here, there, rtol=0, atol=allowed, equal_nan=True)
