"""A sequence of fitted graphs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from hdglasso._estimate import Estimate
from hdglasso._grids import Grid
from hdglasso._tables import Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from hdglasso._problem import Problem


class GraphPath(Sequence[Estimate]):
    """The estimates along a path, in the order of `lambdas`. A slice is a path too.

    Attributes
    ----------
    lambdas : ndarray
        In the caller's order; decreasing by default.
    method : str
        "glasso", "neighborhood", "tiger", "threshold" or "ising".
    labels : list
        The variables' names, or 0 to p - 1.
    n_samples : int or None
        The sample size that was used, if it is known. Under pairwise deletion, the mean count of a pair.
    n_dropped : int
        How many incomplete rows ``missing="complete"`` left out.
    """

    def __init__(self, estimates: list[Estimate], problem: Problem) -> None:
        self._estimates, self._problem = estimates, problem

    @property
    def lambdas(self) -> np.ndarray:
        return np.array([estimate.lam for estimate in self._estimates])

    @property
    def method(self) -> str:
        return self._problem.method.name

    @property
    def labels(self) -> Labels:
        return list(self._problem.input.labels or range(self._problem.input.p))

    @property
    def n_samples(self) -> int | None:
        return self._problem.sample.n_samples

    @property
    def n_dropped(self) -> int:
        kept = self._problem.input.kept
        return 0 if kept is None else int((~kept).sum())

    def _describe_samples(self) -> str:
        """A clause for a repr."""
        if self._problem.sample.overlap is not None:
            return f", {self.n_samples} samples a pair on average, of {self._problem.input.n_samples} rows"
        dropped = f" after dropping {self.n_dropped} incomplete rows" if self.n_dropped else ""
        return f", {self.n_samples} samples{dropped}" if self.n_samples else ""

    def __len__(self) -> int:
        return len(self._estimates)

    def __iter__(self) -> Iterator[Estimate]:
        return iter(self._estimates)

    @overload
    def __getitem__(self, index: int) -> Estimate: ...

    @overload
    def __getitem__(self, index: slice) -> GraphPath: ...

    def __getitem__(self, index: int | slice) -> Estimate | GraphPath:
        if not isinstance(index, slice):
            return self._estimates[index]
        chosen = Grid(self.lambdas[index])  # these are now the caller's lambdas, which selection keeps to
        return GraphPath(self._estimates[index], replace(self._problem, grid=chosen))

    def __repr__(self) -> str:
        span = f", from {self[0].lam:.4g} to {self[-1].lam:.4g}" if self else ""
        size = f"{self._problem.input.p} variables{self._describe_samples()}"
        return f"GraphPath({self.method}, {size}, {len(self)} lambdas{span})"

    def summary(self) -> pd.DataFrame:
        """A row for each lambda: its edges, their share of all pairs, the residual, and convergence."""
        import pandas as pd

        p = self._problem.input.p
        edges = np.array([estimate.n_edges for estimate in self], dtype=int)
        return pd.DataFrame(
            {
                "lambda": self.lambdas,
                "edges": edges,
                "density": edges / max(p * (p - 1) // 2, 1),
                "residual": [estimate.residual for estimate in self],
                "converged": [estimate.converged for estimate in self],
            }
        )

    def plot(self, **options: Any) -> Figure:
        """Draw the edge count and the edge weights against lambda. See `hdglasso.plots.plot_path`."""
        from hdglasso.plots import plot_path

        return plot_path(self, **options)
