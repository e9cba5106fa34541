"""Grouped multivariate regressions that share a dictionary of low-rank matrices."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.arguments import Seed, check_integer, check_number, make_generator
from hdglasso._base.resources import working_team
from hdglasso._data.tables import Labels, as_finite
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
from hdglasso.coding._projections import project_low_rank


class ConditionalModel:
    def __init__(
        self, inputs: list[np.ndarray], responses: list[np.ndarray], lam: float | None, radius: float, team: _ext.Team
    ) -> None:
        if [len(x) for x in inputs] != [len(y) for y in responses]:
            raise ValueError("inputs and responses must have the same groups, with the same number of rows in each")
        self.radius = radius
        self.team = team
        self.steps = GRADIENT_STEPS
        self.xx = np.array([x.T @ x / len(x) for x in inputs])
        self.yx = np.array([y.T @ x / len(x) for x, y in zip(inputs, responses)])
        self.yy = np.array([np.vdot(y, y) / len(y) for y in responses])
        self.spectral_norms = np.linalg.eigvalsh(self.xx)[:, -1]
        self.lam = default_lambda(self._vanishing_lambdas()) if lam is None else lam

    def _vanishing_lambdas(self) -> np.ndarray:
        """For each group, the lambda from which its code is zero: the loss's steepest slope along any atom."""
        return 2 * best_alignments(np.linalg.svd(self.yx, compute_uv=False), self.radius)

    def encode(self, atoms: np.ndarray, start: np.ndarray | None) -> np.ndarray:
        flat, codes = atoms.reshape(len(atoms), -1), []
        for g, (xx, yx) in enumerate(zip(self.xx, self.yx)):
            gram, last = ((atoms @ xx).reshape(flat.shape) @ flat.T, None if start is None else start[g : g + 1])
            codes.append(solve_lassos(gram, (flat @ yx.ravel())[None], self.lam / 2, last, self.team))
        return np.vstack(codes)

    def _losses_and_slopes(self, atoms: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each group's loss, and half its gradient in the group's coefficients."""
        coefficients = np.tensordot(codes, atoms, 1)
        slopes = coefficients @ self.xx - self.yx
        return self.yy + np.einsum("gij,gij->g", coefficients, slopes - self.yx), slopes

    def learn(self, atoms: np.ndarray, codes: np.ndarray) -> np.ndarray:
        def loss_and_gradient(trial: np.ndarray) -> tuple[float, np.ndarray]:
            losses, slopes = self._losses_and_slopes(trial, codes)
            return losses.sum() / 2, np.tensordot(codes.T, slopes, 1)

        project = partial(project_low_rank, radius=self.radius)
        atoms = descend_atoms(
            atoms, loss_and_gradient, codes.T * self.spectral_norms @ codes, project, self.steps
        ).copy()
        slopes = self._losses_and_slopes(atoms, codes)[1]
        sizes = np.linalg.norm(slopes, axis=(1, 2))
        unused, worst = unused_atoms(codes, sizes)
        if len(unused):  # a long step ends where the constraints point most nearly downhill
            atoms[unused] = project(-1e3 * slopes[worst] / sizes[worst, None, None])
        return atoms

    def objective(self, atoms: np.ndarray, codes: np.ndarray) -> float:
        return float(np.mean(self._losses_and_slopes(atoms, codes)[0] + self.lam * np.abs(codes).sum(axis=1)))


@dataclass(frozen=True, repr=False)
class ConditionalCoding(Coding):
    """The result of `conditional_sparse_coding`.

    Attributes
    ----------
    dictionary : ndarray of shape (n_atoms, q, p)
        The shared low-rank matrices.
    codes : ndarray of shape (n_groups, n_atoms)
        Optimal for `dictionary`.
    objectives, converged, lam
        As in `SignalCoding`.
    labels, response_labels : list or None
        The columns of the inputs and of the responses.
    """

    response_labels: Labels | None

    def coefficients(self, codes: Any = None) -> np.ndarray:
        """Each group's q x p regression matrix, for the fitted codes or for those given."""
        return np.tensordot(self.codes if codes is None else as_finite(codes, "codes"), self.dictionary, 1)

    def encode(self, inputs: Any, responses: Any) -> np.ndarray:
        """The optimal codes of new groups, given as in `conditional_sparse_coding`."""
        n_atoms, q, p = self.dictionary.shape
        xs, ys = (
            as_groups(inputs, "inputs", p, self.labels),
            as_groups(responses, "responses", q, self.response_labels),
        )
        with working_team(1, n_atoms) as team:
            return ConditionalModel(xs[0], ys[0], self.lam, 0, team).encode(self.dictionary, None)

    def predict(self, inputs: Any, codes: Any = None) -> list[np.ndarray]:
        """The responses to new inputs, a matrix for each fitted group or for each of the given codes."""
        groups, coefficients = (
            as_groups(inputs, "inputs", self.dictionary.shape[2], self.labels)[0],
            self.coefficients(codes),
        )
        if len(groups) != len(coefficients):
            raise ValueError(f"inputs has {len(groups)} groups, but there are codes for {len(coefficients)}")
        return [x @ matrix.T for x, matrix in zip(groups, coefficients)]


def conditional_sparse_coding(
    inputs: Any,
    responses: Any,
    n_atoms: int,
    lam: float | None = None,
    *,
    radius: float = 1.0,
    dictionary: Any = None,
    tol: float = 1e-5,
    max_iter: int = 1000,
    seed: Seed = None,
    progress: bool | None = None,
) -> ConditionalCoding:
    """Regress responses on inputs in each group, by a sparse combination of shared low-rank matrices.

    Minimises the mean over groups of ``|Y - X @ B.T|^2 / n + lam * |a|_1``, where ``B = sum(a[k] * D[k])``
    and each D[k] has nuclear norm at most `radius` and spectral norm at most 1. There is no intercept.

    Parameters
    ----------
    inputs, responses : list of arrays or DataFrames
        For each group, matrices of shape (n, p) and (n, q). Groups may differ in n.
    lam : float, optional
        The penalty on the codes. The default follows the data's units: it is a tenth of the penalty at which the
        median group's code must be zero. The result's ``lam`` is the one used.
    radius : float
        Roughly the rank that an atom may have.
    dictionary : array of shape (n_atoms, q, p), optional
        The start. By default, random matrices of rank one.
    n_atoms, tol, max_iter, seed, progress
        As in `sparse_coding`.

    Returns
    -------
    ConditionalCoding

    References
    ----------
    Xu and Lafferty (2012). Conditional sparse coding and grouped multivariate regression. ICML 29.

    Examples
    --------
    >>> import hdglasso as hg
    >>> from hdglasso.coding import conditional_sparse_coding
    >>> data = hg.simulate(500, 6, "band", seed=0).data
    >>> groups = data.reshape(5, 100, 6)
    >>> fit = conditional_sparse_coding(groups[:, :, ::2], groups[:, :, 1::2], n_atoms=2, seed=0)
    >>> fit.dictionary.shape
    (2, 3, 3)
    """
    (xs, labels), (ys, response_labels) = as_groups(inputs, "inputs"), as_groups(responses, "responses")
    n_atoms = check_integer("n_atoms", n_atoms)
    if lam is not None:
        lam = check_number("lam", lam)
    radius, (q, p), rng = (
        check_number("radius", radius, above=True),
        (ys[0].shape[1], xs[0].shape[1]),
        make_generator(seed),
    )
    if dictionary is None:
        dictionary = rng.standard_normal((n_atoms, q, 1)) * rng.standard_normal((n_atoms, 1, p))
    with working_team(1, n_atoms) as team:
        atoms = project_low_rank(check_start(dictionary, (n_atoms, q, p)), radius)
        model = ConditionalModel(xs, ys, lam, radius, team)
        fit = alternate(model, atoms, tol, max_iter, progress)
    return ConditionalCoding(*fit, model.lam, labels, response_labels)
