"""A sequence of fitted graphs."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from hdglasso._base.archive import File, stored, write_archive
from hdglasso._base.arguments import check_flag
from hdglasso._base.resources import working_team
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import Labels
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.grids import Grid
from hdglasso._paths.method import Method

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_SAVED_VARIABLES = 1000  # a larger S would dwarf the graphs


@stored("problem")
@dataclass(frozen=True)
class Problem:
    """Everything that selection needs to score a path, or to fit it again on other rows."""

    input: Input
    sample: SampleCovariance
    method: Method
    n_threads: int | None
    grid: Grid
    cut_short: str | None = None  # why the path has no smaller lambdas, if one failed

    def _to_store(self, with_data: bool) -> dict[str, Any]:
        """S is made again from what it came from. Failing that it is stored if small, for the information criteria."""
        given, sample, summary = self.input.in_memory() if with_data else self.input.without_rows(), self.sample, None
        if given.data is None and given.cov is None:
            summary = {"variances": sample.variances, "variables": sample.variables, "overlap": sample.overlap}
            summary["information"] = sample.information
            may_hold_s = sample.p <= MOST_SAVED_VARIABLES and not self.input.singles_out_a_row()
            summary["matrix"] = sample.matrix if may_hold_s else None
        fields = {"given": given, "method": self.method, "grid": self.grid, "cut_short": self.cut_short}
        return fields | {"n_samples": sample.n_samples, "summary": summary}

    @classmethod
    def _restored(cls, given: Input, method: Method, n_samples: Any, summary: Any, **rest: Any) -> Problem:
        with working_team(None, given.p) as team:
            sample = method.prepare(given, team) if summary is None else SampleCovariance(**summary)
        sample.n_samples = n_samples
        return cls(given, sample, method, None, **rest)


@stored("path")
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
        The sample size that was used, if it is known. Under pairwise deletion, the mean count of a pair.
    n_dropped : int
        How many incomplete rows ``missing="complete"`` left out.
    """

    def __init__(self, estimates: list[Estimate], problem: Problem) -> None:
        self._estimates, self.problem = estimates, problem

    @property
    def lambdas(self) -> np.ndarray:
        return np.array([estimate.lam for estimate in self._estimates])

    @property
    def method(self) -> str:
        return self.problem.method.name

    @property
    def labels(self) -> Labels:
        return list(self.problem.input.labels or range(self.problem.input.p))

    @property
    def n_samples(self) -> int | None:
        return self.problem.sample.n_samples

    @property
    def n_dropped(self) -> int:
        kept = self.problem.input.kept
        return 0 if kept is None else int((~kept).sum())

    def _describe_samples(self) -> str:
        """A clause for a repr."""
        if self.problem.sample.overlap is not None:
            return f", {self.n_samples} samples a pair on average, of {self.problem.input.n_samples} rows"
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
        return subpath(self, range(len(self))[index])

    def __repr__(self) -> str:
        span = f", from {self[0].lam:.4g} to {self[-1].lam:.4g}" if self else ""
        size = f"{self.problem.input.p} variables{self._describe_samples()}"
        return f"GraphPath({self.method}, {size}, {len(self)} lambdas{span})"

    def variables(self) -> pd.DataFrame:
        """How each column was read, as in `Estimate.variables`."""
        return self.problem.sample.variables.described(self.problem.input.p)

    def summary(self) -> pd.DataFrame:
        """A row for each lambda: its edges, their share of all pairs, the residual, and convergence.

        A joint path adds its similarity and its shared edges, and a latent one its rank and rank penalty.
        """
        import pandas as pd

        p = self.problem.input.p
        edges = np.array([estimate.n_edges for estimate in self], dtype=int)
        return pd.DataFrame(
            {
                "lambda": self.lambdas,
                "edges": edges,
                "density": edges / max(p * (p - 1) // 2, 1),
                "residual": [estimate.residual for estimate in self],
                "converged": [estimate.converged for estimate in self],
            }
        ).join(pd.DataFrame([estimate._facts() for estimate in self]))

    def _to_store(self, _with_data: bool) -> dict[str, Any]:
        return {"estimates": self._estimates, "problem": self.problem}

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
        write_archive(self, file, check_flag("data", data))

    def plot(self, **options: Any) -> Figure:
        """Draw the edge count and the edge weights against lambda. See `hdglasso.plots.plot_path`."""
        from hdglasso.plots import plot_path

        return plot_path(self, **options)


def subpath(path: GraphPath, positions: Iterable[int], n_samples: float | None = None) -> GraphPath:
    """These count as the caller's lambdas, which selection keeps to. `n_samples` is for a path that has none."""
    estimates, sample = [path[position] for position in positions], path.problem.sample
    if sample.n_samples is None:
        sample = copy.copy(sample)
        sample.n_samples = n_samples  # type: ignore[assignment]
    grid = Grid(np.array([estimate.lam for estimate in estimates]))
    return GraphPath(estimates, replace(path.problem, sample=sample, grid=grid))


def decreasing_order(path: GraphPath) -> np.ndarray:
    return np.argsort(-path.lambdas, kind="stable")
