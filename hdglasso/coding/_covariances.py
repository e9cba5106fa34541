"""Group covariances as a diagonal plus a non-negative sparse mix of semidefinite atoms."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import Seed, check_flag, check_integer, check_number, make_generator
from hdglasso._base.resources import require_memory, working_team
from hdglasso._data.tables import as_finite
from hdglasso.coding._alternation import (
    GRADIENT_STEPS,
    Coding,
    alternate,
    best_alignments,
    check_start,
    default_lambda,
    descend_atoms,
    solve_lassos,
    unused_atoms,
)
from hdglasso.coding._groups import as_groups
from hdglasso.coding._projections import project_semidefinite


def _mix(atoms: np.ndarray, codes: np.ndarray, diagonals: np.ndarray) -> np.ndarray:
    return np.tensordot(codes, atoms, 1) + diagonals[:, :, None] * np.eye(atoms.shape[1])


class CovarianceModel:
    """A code here is the atoms' weights followed by the diagonal, which is not penalised."""

    def __init__(
        self, groups: list[np.ndarray], center: bool, lam: float | None, radius: float, team: _ext.Team
    ) -> None:
        self.radius = radius
        self.team = team
        self.steps = GRADIENT_STEPS
        self.sizes = np.array([len(group) for group in groups])
        deviations = (group - group.mean(axis=0) if center else group for group in groups)
        self.covariances = np.array([rows.T @ rows / len(rows) for rows in deviations])
        self.lam = default_lambda(self._vanishing_lambdas()) if lam is None else lam

    def _vanishing_lambdas(self) -> np.ndarray:
        """For each group, the lambda from which its code is zero. The free diagonal then fits the variances."""
        unexplained = self.covariances * (1 - np.eye(self.covariances.shape[1]))
        falling = np.linalg.eigvalsh(unexplained)[:, ::-1]
        return 2 * best_alignments(falling, self.radius) / self.sizes

    def encode(self, atoms: np.ndarray, start: np.ndarray | None) -> np.ndarray:
        count, p = atoms.shape[:2]
        flat, diagonals = atoms.reshape(count, -1), atoms.diagonal(0, 1, 2)
        gram = np.block([[flat @ flat.T, diagonals], [diagonals.T, np.eye(p)]])
        targets = np.hstack([self.covariances.reshape(-1, p * p) @ flat.T, self.covariances.diagonal(0, 1, 2)])
        codes = np.empty_like(targets)
        for size in np.unique(self.sizes):
            some, penalty = self.sizes == size, np.repeat([self.lam * size / 2, 0], [count, p])
            last = None if start is None else start[some]
            codes[some] = solve_lassos(gram, targets[some], penalty, last, self.team, non_negative=True)
        return codes

    def _errors(self, atoms: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return _mix(atoms, codes[:, : len(atoms)], codes[:, len(atoms) :]) - self.covariances

    def learn(self, atoms: np.ndarray, codes: np.ndarray) -> np.ndarray:
        weights = codes[:, : len(atoms)]
        per_sample = weights.T / self.sizes

        def loss_and_gradient(trial: np.ndarray) -> tuple[float, np.ndarray]:
            errors = self._errors(trial, codes)
            return (errors**2).sum(axis=(1, 2)) @ (0.5 / self.sizes), np.tensordot(per_sample, errors, 1)

        project = partial(project_semidefinite, radius=self.radius)
        atoms = descend_atoms(atoms, loss_and_gradient, per_sample @ weights, project, self.steps).copy()
        errors = self._errors(atoms, codes)
        sizes = np.linalg.norm(errors, axis=(1, 2))
        unused, worst = unused_atoms(weights, sizes)
        if len(unused):  # a long step ends where the constraints point most nearly downhill
            atoms[unused] = project(-1e3 * errors[worst] / sizes[worst, None, None])
        return atoms

    def objective(self, atoms: np.ndarray, codes: np.ndarray) -> float:
        losses = (self._errors(atoms, codes) ** 2).sum(axis=(1, 2)) / self.sizes
        return float(np.mean(losses + self.lam * codes[:, : len(atoms)].sum(axis=1)))


@dataclass(frozen=True, repr=False)
class CovarianceCoding(Coding):
    """The result of `covariance_sparse_coding`.

    Attributes
    ----------
    dictionary : ndarray of shape (n_atoms, p, p)
        The shared semidefinite matrices.
    codes, diagonals : ndarray of shapes (n_groups, n_atoms) and (n_groups, p)
        Non-negative, and optimal for `dictionary`.
    objectives, converged, lam
        As in `SignalCoding`.
    """

    diagonals: np.ndarray
    center: bool

    def covariances(self, codes: Any = None, diagonals: Any = None) -> np.ndarray:
        """Each group's fitted covariance, or those of what `encode` returned."""
        if (codes is None) != (diagonals is None):
            raise ValueError("pass both codes and diagonals, or neither")
        if codes is None:
            return _mix(self.dictionary, self.codes, self.diagonals)
        return _mix(self.dictionary, as_finite(codes, "codes"), as_finite(diagonals, "diagonals"))

    def encode(self, groups: Any) -> tuple[np.ndarray, np.ndarray]:
        """The optimal codes and diagonals of new groups of samples."""
        count, p = self.dictionary.shape[:2]
        with working_team(1, count + p) as team:
            model = CovarianceModel(as_groups(groups, "groups", p, self.labels)[0], self.center, self.lam, 0, team)
            codes = model.encode(self.dictionary, None)
        return codes[:, :count], codes[:, count:]


def covariance_sparse_coding(
    groups: Any,
    n_atoms: int,
    lam: float | None = None,
    *,
    radius: float = 1.0,
    center: bool = True,
    dictionary: Any = None,
    tol: float = 1e-5,
    max_iter: int = 1000,
    seed: Seed = None,
    progress: bool | None = None,
) -> CovarianceCoding:
    """Fit each group's covariance by a diagonal plus a sparse mix of shared low-rank matrices.

    Minimises the mean over groups of ``|S - diag(b) - sum(a[k] * D[k])|^2 / n + lam * sum(a)``, with a and b
    non-negative, and each D[k] semidefinite with trace at most `radius` and eigenvalues at most 1.

    Parameters
    ----------
    groups : list of arrays or DataFrames
        For each group, its samples, of shape (n, p). Groups may differ in n.
    center : bool
        Whether S (divisor n) is taken about the group's mean, or about zero.
    n_atoms, lam, radius, dictionary, tol, max_iter, seed, progress
        As in `conditional_sparse_coding`.

    Returns
    -------
    CovarianceCoding

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.coding import covariance_sparse_coding
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> groups = data.reshape(5, 100, 6)
    >>> covariance_sparse_coding(groups, n_atoms=2, seed=0).codes.shape
    (5, 2)
    """
    samples, labels = as_groups(groups, "groups")
    n_atoms = check_integer("n_atoms", n_atoms)
    center = check_flag("center", center)
    if lam is not None:
        lam = check_number("lam", lam)
    radius, p = check_number("radius", radius, above=True), samples[0].shape[1]
    require_memory(48.0 * p * p * (len(samples) + n_atoms), f"coding {len(samples)} covariances of {p:,} variables")
    if dictionary is None:
        directions = make_generator(seed).standard_normal((n_atoms, p, 1))
        dictionary = directions * directions.mT
    with working_team(1, n_atoms + p) as team:
        start = project_semidefinite(check_start(dictionary, (n_atoms, p, p)), radius)
        model = CovarianceModel(samples, center, lam, radius, team)
        atoms, codes, objectives, converged = alternate(model, start, tol, max_iter, progress)
    return CovarianceCoding(
        dictionary=atoms,
        codes=codes[:, :n_atoms],
        objectives=objectives,
        converged=converged,
        lam=model.lam,
        labels=labels,
        diagonals=codes[:, n_atoms:],
        center=center,
    )
