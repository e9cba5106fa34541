"""The scheme behind all three codings: encode, then learn the atoms, and never let the objective rise."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import check_integer, check_number
from hdglasso._base.errors import ConvergenceWarning, warn
from hdglasso._base.progress import Progress
from hdglasso._data.tables import Labels, as_finite
from hdglasso._data.units import require_workable_squares

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ENCODING_TOL = 1e-9  # relative to the largest correlation of an atom with a signal
GRADIENT_STEPS = 10  # in one learning step
DEFAULT_SHARE = 0.1  # of the lambda at which a typical code vanishes


class Model(Protocol):
    def encode(self, atoms: np.ndarray, start: np.ndarray | None) -> np.ndarray:
        """The best codes for these atoms."""

    def learn(self, atoms: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Atoms that are no worse for these codes. Unused ones are turned towards what is unexplained."""

    def objective(self, atoms: np.ndarray, codes: np.ndarray) -> float: ...


@dataclass(frozen=True, repr=False)
class Coding:
    dictionary: np.ndarray
    codes: np.ndarray
    objectives: np.ndarray
    converged: bool
    lam: float
    labels: Labels | None

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({len(self.dictionary)} atoms, {len(self.codes)} codes with "
            f"{np.count_nonzero(self.codes) / len(self.codes):.1f} non-zeros each, objective={self.objectives[-1]:.6g})"
        )

    def plot(self, shape: tuple[int, int] | None = None) -> Figure:
        """Draw the atoms and the objective. `shape` folds vector atoms into images."""
        from hdglasso.plots import plot_dictionary

        return plot_dictionary(self, shape)


def solve_lassos(
    gram: np.ndarray,
    targets: np.ndarray,
    penalty: float | np.ndarray,
    start: np.ndarray | None,
    team: _ext.Team,
    *,
    non_negative: bool = False,
) -> np.ndarray:
    """For each row t of targets, minimise a' gram a / 2 - t @ a + sum(penalty * abs(a))."""
    norms = np.sqrt(np.maximum(gram.diagonal(), 0))
    norms[norms <= 1e-12 * norms.max()] = np.inf  # such an atom explains nothing, and gets no weight
    correlations = gram / np.outer(norms, norms)
    np.fill_diagonal(correlations, 1)
    targets = targets / norms
    unit = np.abs(targets).max() or 1.0
    codes = (
        np.zeros(targets.shape)
        if start is None
        else np.multiply(start, np.nan_to_num(norms, posinf=0) / unit, order="C")
    )
    weights = penalty / norms / unit
    lam = weights.max() or 1.0
    source = _ext.Source(np.ones(len(gram)), (correlations + correlations.T) / 2)
    scaled = np.divide(targets, unit, order="C")
    residual = _ext.encode(source, scaled, codes, lam, weights / lam, non_negative, ENCODING_TOL, team).max()
    if not residual <= 1000 * ENCODING_TOL:
        warn(f"an encoding did not converge: its relative residual is {residual:.2e}", ConvergenceWarning)
    return codes * (unit / norms)


def descend_atoms(
    atoms: np.ndarray,
    loss_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]],
    curvature: np.ndarray,
    project: Callable[[np.ndarray], np.ndarray],
    steps: int,
) -> np.ndarray:
    """Accelerated projected gradient steps that restart when the loss rises.

    `curvature` is a K x K matrix that bounds the Hessian; its absolute row sums give each atom a step.
    """
    bounds = np.abs(curvature).sum(axis=1)
    lengths = np.divide(1, bounds, out=np.zeros_like(bounds), where=bounds > 0)[:, None, None]
    loss, gradient = loss_and_gradient(atoms)
    ahead, slope, run = atoms, gradient, 0
    for _ in range(steps):
        trial = project(ahead - lengths * slope)
        trial_loss, trial_gradient = loss_and_gradient(trial)
        if trial_loss >= loss:
            if run == 0:
                break
            ahead, slope, run = atoms, gradient, 0
            continue
        momentum, run = run / (run + 3), run + 1
        # The loss is quadratic, so its gradient extrapolates as the atoms do.
        ahead, slope = (trial + momentum * (trial - atoms), trial_gradient + momentum * (trial_gradient - gradient))
        atoms, loss, gradient = trial, trial_loss, trial_gradient
    return atoms


def unused_atoms(codes: np.ndarray, misfits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Atoms that no code uses, each paired with one of the worst-fitted signals."""
    unused = np.flatnonzero(~codes.any(axis=0))
    worst = np.argsort(-misfits, kind="stable")[: min(len(unused), np.count_nonzero(misfits > 0))]
    return unused[: len(worst)], worst


def best_alignments(spectra: np.ndarray, radius: float) -> np.ndarray:
    """The largest inner product that an atom can have with each matrix, from its falling singular values.

    The best atom puts weight 1 on each value in turn, until its `radius` is spent. For semidefinite atoms, pass
    eigenvalues: the negative ones are then passed over.
    """
    weights = np.clip(radius - np.arange(spectra.shape[1]), 0, 1)
    return np.maximum(spectra, 0) @ weights


def default_lambda(vanishing: np.ndarray, share: float = DEFAULT_SHARE) -> float:
    """A share of the median of `vanishing`: for each signal or group, the lambda from which no atom can enter its code.

    Those with nothing to explain are left out. The median keeps a few large ones from emptying all other codes.
    """
    positive = vanishing[vanishing > 0]
    if not positive.size:
        return 0.0
    return share * float(np.median(positive))


def check_start(dictionary: Any, shape: tuple[int, ...]) -> np.ndarray:
    atoms = as_finite(dictionary, "dictionary")
    if atoms.shape != shape:
        raise ValueError(f"dictionary must be of shape {shape}, but its shape is {atoms.shape}")
    require_workable_squares(atoms.reshape(len(atoms), -1).T, "dictionary", None, 2)
    return atoms


def alternate(
    model: Model, atoms: np.ndarray, tol: float, max_iter: int, progress: bool | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Atoms, their optimal codes, the objective after each round, and whether it has settled."""
    tol, rounds = check_number("tol", tol), check_integer("max_iter", max_iter)
    codes = model.encode(atoms, None)
    objectives, gain = [model.objective(atoms, codes)], np.inf
    with Progress(rounds, "coding", progress) as bar:
        while len(objectives) <= rounds and gain > tol:
            new_atoms = model.learn(atoms, codes)
            new_codes = model.encode(new_atoms, codes)
            objective = model.objective(new_atoms, new_codes)
            gain = (objectives[-1] - objective) / (objectives[-1] or 1)
            if gain >= 0:  # a rise can only be rounding
                atoms, codes = new_atoms, new_codes
                objectives.append(objective)
            bar.advance()
    if gain > tol:
        warn(
            f"the objective still fell by {gain:.2e} of itself in round {rounds}, against tol = {tol:.2e}; "
            "raise max_iter",
            ConvergenceWarning,
        )
    return atoms, codes, np.array(objectives), bool(gain <= tol)
