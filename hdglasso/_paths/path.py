"""A sequence of fitted graphs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from hdglasso._base.arguments import check_flag
from hdglasso._base.schema import File, saved_as
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import Labels
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.grids import Grid
from hdglasso._paths.method import Method
from hdglasso._paths.problem import Problem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@saved_as("path", estimates="list of estimate", problem="problem")
class GraphPath(Sequence[Estimate]):
    """The estimates along a path, in the order of `lambdas`. A slice is a path too.

    Attributes
    ----------
    lambdas : ndarray
        In the caller's order; decreasing by default.
    method : str
        Such as "glasso", "neighborhood", "tiger", "threshold", "ising", "joint" or "latent".
    labels : list
        The variables' names, or 0 to p - 1.
    n_samples : int or None
        The sample size that was used, if it is known. Under pairwise deletion, the mean count of a pair. Covariates
        and subjects' means each cost a row, and weights make it Kish's.
    n_dropped : int
        How many rows were left out, as incomplete or of weight 0.
    """

    def __init__(self, estimates: list[Estimate], problem: Problem) -> None:
        self._estimates = estimates
        self.problem = problem

    def to_record(self, with_rows: bool) -> dict[str, Any]:
        return {"estimates": self._estimates, "problem": self.problem}

    @property
    def input(self) -> Input:
        return self.problem.input

    @property
    def sample(self) -> SampleCovariance:
        return self.problem.sample

    @property
    def estimator(self) -> Method:
        return self.problem.method

    @property
    def grid(self) -> Grid:
        return self.problem.grid

    @property
    def lambdas(self) -> np.ndarray:
        return np.array([estimate.lam for estimate in self._estimates])

    @property
    def method(self) -> str:
        return self.estimator.name

    @property
    def labels(self) -> Labels:
        return list(self.input.labels or range(self.input.p))

    @property
    def n_samples(self) -> int | None:
        return self.sample.n_samples

    @property
    def n_dropped(self) -> int:
        return self.input.n_dropped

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
        return subpath(self, range(len(self))[index])

    def __repr__(self) -> str:
        span = f", from {self[0].lam:.4g} to {self[-1].lam:.4g}" if self else ""
        size = f"{self.input.p} variables{describe_samples(self)}"
        return f"GraphPath({self.method}, {size}, {len(self)} lambdas{span})"

    def variables(self) -> pd.DataFrame:
        """How each column was read, as in `Estimate.variables`."""
        return self.sample.variables.described(self.input.p)

    def summary(self) -> pd.DataFrame:
        """A row for each lambda: its edges, their share of all pairs, the residual, and convergence.

        A model may add columns: a joint path has its similarity and its shared edges, and a latent one its rank.
        """
        return summary_table(self, self.lambdas)

    def save(self, file: File, *, data: bool = False) -> None:
        """Write it for `hdglasso.load`.

        Parameters
        ----------
        file : path
            Usually ending in ``.npz``. An existing one is replaced.
        data : bool
            Whether to include the rows of data, which resampling needs. Without them the file holds the graphs, the
            settings, the means and scales, and S. That is left out beyond 1,000 variables, and where
            one row alone differs from the rest in some column, since it would give that row away.
        """
        from hdglasso._io.archive import write_archive

        write_archive(self, file, with_rows=check_flag("data", data))

    def plot(self, **options: Any) -> Figure:
        """Draw the edge count and the edge weights against lambda. See `hdglasso.plots.plot_path`."""
        from hdglasso.plots import plot_path

        return plot_path(self, **options)


def describe_samples(path: GraphPath) -> str:
    """A clause on the sample size, for a repr."""
    if path.sample.overlap is not None:
        return f", {path.n_samples} samples a pair on average, of {path.input.n_samples} rows"
    if not path.input.design.is_plain:
        return f", {path.input.n_samples} rows that count as {path.n_samples}"
    dropped = f" after dropping {path.n_dropped} incomplete rows" if path.n_dropped else ""
    return f", {path.n_samples} samples{dropped}" if path.n_samples else ""


def subpath(path: GraphPath, positions: Iterable[int], n_samples: float | None = None) -> GraphPath:
    """The estimates at these positions. Their lambdas count as the caller's own, which selection keeps to.

    `n_samples` is for a path that has none.
    """
    estimates = [path[position] for position in positions]
    problem = replace(path.problem, grid=Grid(np.array([estimate.lam for estimate in estimates])))
    if path.n_samples is None and n_samples is not None:
        given = replace(path.input, n_samples=n_samples)
        problem = replace(problem, input=given, sample=replace(path.sample, n_samples=n_samples))
    return GraphPath(estimates, problem)


def decreasing_order(path: GraphPath) -> np.ndarray:
    return np.argsort(-path.lambdas, kind="stable")


def summary_table(estimates: Sequence[Estimate], lambdas: np.ndarray) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(
        {
            "lambda": lambdas,
            "edges": np.array([estimate.n_edges for estimate in estimates], dtype=int),
            "density": np.array([estimate.density for estimate in estimates]),
            "residual": [estimate.residual for estimate in estimates],
            "converged": [estimate.converged for estimate in estimates],
        }
    ).join(pd.DataFrame([estimate.facts() for estimate in estimates]))
