"""Dictionary learning for vectors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import Seed, check_integer, check_number, make_generator
from hdglasso._base.resources import require_memory, working_team
from hdglasso._data.tables import as_data, in_fitted_order
from hdglasso._data.units import require_workable_squares
from hdglasso.coding._alternation import Coding, alternate, check_start, default_lambda, solve_lassos, unused_atoms

LARGEST_DEFAULT_SHARE = 0.25  # of the lambda at which a typical code vanishes; it applies to short signals


def _lambda_for(signals: np.ndarray) -> float:
    """An atom enters a code if it matches the signal better than a random direction does: by |y| / sqrt(m)."""
    length = signals.shape[1]
    vanishing = np.linalg.norm(signals, axis=1) / length
    return default_lambda(vanishing, min(length**-0.5, LARGEST_DEFAULT_SHARE))


def _into_unit_ball(atoms: np.ndarray) -> np.ndarray:
    return atoms / np.maximum(np.linalg.norm(atoms, axis=-1, keepdims=True), 1)


@dataclass
class SignalModel:
    signals: np.ndarray
    lam: float
    team: _ext.Team
    passes: int = 3  # over the atoms, in one learning step

    def encode(self, atoms: np.ndarray, start: np.ndarray | None) -> np.ndarray:
        return solve_lassos(atoms @ atoms.T, self.signals @ atoms.T, self.lam * atoms.shape[1], start, self.team)

    def learn(self, atoms: np.ndarray, codes: np.ndarray) -> np.ndarray:
        usage, pulls, atoms = codes.T @ codes, codes.T @ self.signals, atoms.copy()
        used = np.flatnonzero(usage.diagonal())
        for k in np.tile(used, self.passes):
            atom = atoms[k] + (pulls[k] - usage[k] @ atoms) / usage[k, k]
            atoms[k] = atom / max(np.sqrt(atom @ atom), 1)
        if len(used) < len(atoms):
            residuals = self.signals - codes @ atoms
            misfits = np.linalg.norm(residuals, axis=1)
            unused, worst = unused_atoms(codes, misfits)
            atoms[unused] = residuals[worst] / misfits[worst, None]
        return atoms

    def objective(self, atoms: np.ndarray, codes: np.ndarray) -> float:
        residuals = self.signals - codes @ atoms
        return float(np.vdot(residuals, residuals) / (2 * atoms.shape[1]) + self.lam * np.abs(codes).sum())


class SignalCoding(Coding):
    """The result of `sparse_coding`: the signals are about ``codes @ dictionary``.

    Attributes
    ----------
    dictionary : ndarray of shape (n_atoms, m)
        An atom in each row.
    codes : ndarray of shape (n_signals, n_atoms)
        Optimal for `dictionary`.
    objectives : ndarray
        At the start and after each round. It never rises.
    converged : bool
        Whether the last round gained less than ``tol``.
    lam : float
        The penalty that was used, which `encode` uses too.
    """

    def encode(self, data: Any, *, n_threads: int | None = None) -> np.ndarray:
        """The optimal codes of new signals, one in each row."""
        signals = in_fitted_order(*as_data(data, fewest_rows=1), "data", self.dictionary.shape[1], self.labels)
        require_workable_squares(signals, "data", self.labels, 2)
        with working_team(n_threads, len(self.dictionary), small=len(signals) < 256) as team:
            return SignalModel(signals, self.lam, team).encode(self.dictionary, None)


def sparse_coding(
    data: Any,
    n_atoms: int,
    lam: float | None = None,
    *,
    dictionary: Any = None,
    tol: float = 1e-5,
    max_iter: int = 1000,
    seed: Seed = None,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> SignalCoding:
    """Learn atoms of norm at most 1, of which each signal is a sparse combination.

    Minimises the sum over signals y, of length m, of ``|y - a @ D|^2 / (2 m) + lam * |a|_1``. The problem
    is not convex, so the result depends on the start. scikit-learn's ``alpha`` is ``m * lam``.

    Parameters
    ----------
    data : array or DataFrame of shape (n_signals, m)
        A signal in each row. They are not centred.
    n_atoms : int
        The size of the dictionary.
    lam : float, optional
        The penalty on the codes. The default follows the data's units: it is ``min(1 / sqrt(m), 1 / 4)`` of the
        penalty at which the median signal's code must be zero. The result's ``lam`` is the one used.
    dictionary : array of shape (n_atoms, m), optional
        The start. By default, randomly chosen signals.
    tol, max_iter : float, int
        Stop when a round lowers the objective by less than this share, or after so many rounds.
    seed, n_threads, progress
        As in `hdglasso.select` and `hdglasso.glasso_path`.

    Returns
    -------
    SignalCoding

    References
    ----------
    Olshausen and Field (1996). Emergence of simple-cell receptive field properties by learning a sparse code for
    natural images. Nature 381.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.coding import sparse_coding
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> sparse_coding(data, n_atoms=3, seed=0).codes.shape
    (500, 3)
    """
    signals, labels = as_data(data, fewest_rows=1)
    require_workable_squares(signals, "data", labels, 2)
    count, length = signals.shape
    n_atoms = check_integer("n_atoms", n_atoms)
    lam = _lambda_for(signals) if lam is None else check_number("lam", lam)
    require_memory(48.0 * n_atoms * (count + n_atoms), f"coding {count:,} signals by {n_atoms:,} atoms")
    if dictionary is None:
        rng = make_generator(seed)
        atoms, chosen = (rng.standard_normal((n_atoms, length)), rng.permutation(np.flatnonzero(signals.any(axis=1))))
        atoms[: len(chosen)] = signals[chosen[:n_atoms]]
        atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    else:
        atoms = _into_unit_ball(check_start(dictionary, (n_atoms, length)))
    with working_team(n_threads, n_atoms, small=count < 256) as team:
        return SignalCoding(*alternate(SignalModel(signals, lam, team), atoms, tol, max_iter, progress), lam, labels)
