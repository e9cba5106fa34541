"""Sends each connected component, at each lambda, to the storage and the solver that suit it."""

import numpy as np
from scipy import sparse

from hdglasso import _ext
from hdglasso._compressed import Compressed, compress, embed, expand
from hdglasso._errors import NoSolutionError
from hdglasso._estimate import scale_entries
from hdglasso._penalties import penalties_at
from hdglasso._rescue import rescue
from hdglasso._resources import available_memory, require_memory, total_memory
from hdglasso._sample import SampleCovariance
from hdglasso._tables import name_columns

Solution = tuple[sparse.csc_array, float, int]  # a precision matrix, its residual, and the sweeps

LARGE_COMPONENT = 400  # only larger ones try sparse storage
SPARSE_FILL = 1 / 50  # a fuller W is quicker in dense storage
FILL_GROWTH = 2.5  # expected from one lambda to the next; an attempt that overflows is time lost
BYTES_PER_SPARSE_ENTRY = 50
LARGEST_ALWAYS_IN_DOUBLE = 16
TIGHTEST_IN_SINGLE = 2e-6


class GlassoSolver:
    """Solves decreasing lambdas, each from the solution before it."""

    def __init__(
        self,
        sample: SampleCovariance,
        weights: np.ndarray | None,
        diagonal_weights: np.ndarray,
        tol: float,
        max_iter: int,
        team: _ext.Team,
        smallest_lambda: float,
        start: Compressed | None,
        *,
        try_sparse: bool = True,
    ) -> None:
        self._sample, self._weights, self._diagonal_weights = sample, weights, diagonal_weights
        self._tol, self._max_iter, self._team = tol, max_iter, team
        self._precision, self._last_lambda = start, np.inf
        self._single_precision_works = tol >= TIGHTEST_IN_SINGLE
        # A given start may join components, which sparse storage cannot undo.
        self._sparse_works = try_sparse and weights is None and start is None
        self._sparse: _ext.SparseSolver | None = None
        if sample.matrix is None and not self._better_stored(smallest_lambda, 0.25):
            sample.screen_for(smallest_lambda, 0.75, team)
        elif sample.matrix is None:
            sample.stored(team)
        self._open_components()

    def _better_stored(self, lam: float, share: float) -> bool:
        """Whether so many pairs of an implied S are above lambda that a list of them is no saving."""
        return self._sample.degree_above(lam) > share * self._sample.p and self._sample.can_store(3)

    def _open_components(self) -> None:
        source = self._sample.source(self._weights)
        if self._sample.matrix is None:
            self._tree, top = None, self._sample.largest_off_diagonal(self._team)
        else:
            heads, tails, strengths = _ext.spanning_tree(source, self._team)
            order = np.argsort(-strengths, kind="stable")
            self._tree = heads[order], tails[order], -strengths[order]
            top = strengths.max(initial=0, where=np.isfinite(strengths))
        self._components = _ext.ComponentSolver(source, self._diagonal_weights, top, self._team)

    def _split(self, lam: float) -> None:
        if self._tree is None and self._better_stored(lam, 0.01):
            self._sample.stored(self._team)
            self._sparse, self._sparse_works = None, False
            self._open_components()
        if self._tree is None:
            self._components.connect(*self._sample.pairs_above(lam, self._team)[:2])
        else:
            heads, tails, weakness = self._tree
            count = weakness.searchsorted(-lam)
            self._components.connect(heads[:count], tails[:count])

    def solve(self, lam: float, seed: np.ndarray | None = None) -> tuple[Compressed, float, int]:
        """The precision matrix, its residual, and the sweeps. `seed` is a covariance to start from."""
        if lam == 0 and (flat := np.flatnonzero(self._sample.variances == 0)).size:
            raise NoSolutionError(f"{name_columns(flat, self._sample.labels)} has zero variance and no penalty")
        self._split(lam)
        self._components.split(lam, self._precision)
        cold = self._precision is None and self._weights is None
        if cold and self._components.largest > LARGE_COMPONENT and self._sample.is_nearly_diagonal_at(lam):
            self._components.start_from_thresholded()
        deferred, parts = self._solve_apart(lam)
        precision, residual, sweeps, failed = self._solve_in_dense_storage(lam, deferred, seed)
        parts += [self._rescue(lam, members) for members in failed]
        if parts:
            matrices, residuals, counts = zip(*parts)
            precision = compress(sum(matrices, expand(precision)))
            residual, sweeps = max(residual, *residuals), sweeps + sum(counts)
        self._precision, self._last_lambda = precision, lam
        return precision, residual, sweeps

    def _solve_apart(self, lam: float) -> tuple[list[int], list[Solution]]:
        """The components that do not suit the batch in dense storage: their numbers and solutions."""
        if lam == 0 and self._weights is None:
            unpenalized = self._components.components_above(1)
            return [n for n, _ in unpenalized], [self._rescue(lam, members) for _, members in unpenalized]
        if self._components.largest <= LARGE_COMPONENT:
            return [], []
        numbers, large = zip(*self._components.components_above(LARGE_COMPONENT))
        if self._sparse_works and (solution := self._solve_in_sparse_storage(lam, large)):
            return list(numbers), [solution]
        self._sparse, self._sparse_works = None, False
        if self._sample.matrix is None:
            return list(numbers), [self._solve_with_own_matrix(lam, members) for members in large]
        return [], []

    def _solve_in_dense_storage(
        self, lam: float, deferred: list[int], seed: np.ndarray | None
    ) -> tuple[Compressed, float, int, list[np.ndarray]]:
        """In single precision for as long as that reaches tol. Also returns the components that failed."""
        components, sweeps = self._components, 0
        while True:
            for number in deferred:
                components.defer(number)
            precise = not self._single_precision_works or components.largest <= LARGEST_ALWAYS_IN_DOUBLE
            require_memory(components.new_bytes(precise), f"a component of {components.largest:,} variables")
            failures = components.solve(self._tol, self._max_iter, precise, self._precision, seed)
            sweeps += components.sweeps
            if precise or all(status == _ext.Status.EXHAUSTED for status, _ in failures):
                return (components.precision(), components.residual, sweeps, [members for _, members in failures])
            self._single_precision_works, seed = False, None
            components.split(lam, self._precision)

    def _solve_in_sparse_storage(self, lam: float, large: tuple[np.ndarray, ...]) -> Solution | None:
        """None if W fills in, or the sweeps fail."""
        sample, members = self._sample, np.sort(np.concatenate(large))
        dense_entries = sum(len(component) ** 2 for component in large)
        most_stored = SPARSE_FILL * dense_entries * (1 if sample.matrix is not None else 5)  # S comes dear too
        if sample.matrix is None and 24 * max(map(len, large)) ** 2 > total_memory() / 2:
            most_stored = available_memory() / BYTES_PER_SPARSE_ENTRY  # dense storage is no way out
        elif self._sparse and FILL_GROWTH * self._sparse.stored > most_stored:
            return None
        if sample.matrix is None:
            sample.strong_pairs(0.97 * lam, self._team, 0.85 * lam)
        elif (1 + sample.degree_above(lam)) ** 2 * sample.p > most_stored:
            return None
        else:
            sample.strong_pairs(0.97 * lam, self._team, sample.level_for_degree(8))
        if self._sparse is None:
            self._sparse = _ext.SparseSolver(sample.p, self._team)
        scale = 1 / np.sqrt(sample.variances + lam * self._diagonal_weights)
        status = self._sparse.solve(
            sample.source(), lam, members, scale, self._precision, self._tol, self._max_iter, int(most_stored)
        )
        if status != _ext.Status.SOLVED:
            return None
        member_scale = np.zeros(sample.p)
        member_scale[members] = scale[members]
        precision = scale_entries(expand(self._sparse.scaled_precision()), member_scale, member_scale)
        precision.eliminate_zeros()
        precision.sort_indices()
        return precision, self._sparse.residual, self._sparse.sweeps

    def _last_precision(self, members: np.ndarray) -> sparse.csc_array | None:
        return None if self._precision is None else expand(self._precision)[:, members][members]

    def _own_sample(self, members: np.ndarray, copies: int) -> SampleCovariance:
        require_memory(8.0 * copies * len(members) ** 2, f"a dense component of {len(members):,} variables")
        labels = [j if self._sample.labels is None else self._sample.labels[j] for j in members.tolist()]
        return SampleCovariance.from_matrix(self._sample.block(members, self._team), labels=labels)

    def _solve_with_own_matrix(self, lam: float, members: np.ndarray) -> Solution:
        last = self._last_precision(members)
        solver = GlassoSolver(
            self._own_sample(members, 3),
            None,
            self._diagonal_weights[members],
            self._tol,
            self._max_iter,
            self._team,
            lam,
            None if last is None else compress(last),
            try_sparse=False,
        )
        precision, residual, sweeps = solver.solve(lam)
        return embed(expand(precision), members, self._sample.p), residual, sweeps

    def _rescue(self, lam: float, members: np.ndarray) -> Solution:
        s = self._own_sample(members, 10).stored(self._team)
        weights = np.ones_like(s) if self._weights is None else self._weights[np.ix_(members, members)]
        np.fill_diagonal(weights, self._diagonal_weights[members])
        last = self._last_precision(members) if self._last_lambda < np.inf else None
        ratio = lam / self._last_lambda if lam else 0.0
        precision, residual, sweeps = rescue(
            s, penalties_at(lam, weights), last, ratio, self._tol, self._max_iter, self._team
        )
        return embed(sparse.csc_array(precision), members, self._sample.p), residual, sweeps
