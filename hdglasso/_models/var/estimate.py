"""The graphs of a vector autoregression."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hdglasso._base.compressed import to_dense
from hdglasso._base.errors import option, warn
from hdglasso._base.linalg import inverse_of_sparse
from hdglasso._base.schema import saved_as
from hdglasso._data.tables import labelled
from hdglasso._graph.graph import Graph
from hdglasso._paths.estimate import Estimate
from hdglasso._paths.kinds import CompositeEstimate

if TYPE_CHECKING:
    import pandas as pd

WITHIN_GRAPHS = ("temporal", "contemporaneous")
FEWEST_SUBJECTS = 10  # for a graph between them


def by_lag(slopes: np.ndarray) -> np.ndarray:
    """From a row for each current variable, to an array by lag, source and target."""
    return slopes.T.reshape(-1, len(slopes), len(slopes))


def at_strongest_lag(values: np.ndarray, slopes: np.ndarray) -> Graph:
    """The directed graph of the slopes, with one of the `values` for each edge: that beside its largest slope."""
    sizes = np.abs(by_lag(slopes))
    sources, targets = np.nonzero(sizes.any(axis=0))
    strongest = sizes[:, sources, targets].argmax(axis=0)
    return Graph(len(slopes), sources, targets, by_lag(values)[strongest, sources, targets], is_directed=True)


@saved_as("temporal estimate", slopes="matrix", lags="list of integer")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TemporalEstimate(Estimate):
    """A directed graph. An edge's weight is its standardised coefficient, at the lag where that is largest."""

    slopes: np.ndarray  # a row for each current variable, and p columns for each lag
    lags: tuple[int, ...]

    @property
    def n_variables(self) -> int:
        return len(self.slopes)

    def check_sizes(self) -> None:
        super().check_sizes()
        if self.slopes.shape[1] != len(self.lags) * self.n_variables:
            raise ValueError("the slopes of a VAR do not fit its lags")

    def make_graph(self) -> Graph:
        return at_strongest_lag(self.slopes, self.slopes)

    def edge_columns(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        lag_of_slopes = np.broadcast_to(np.repeat(self.lags, self.n_variables), self.slopes.shape)
        lags = at_strongest_lag(lag_of_slopes, self.slopes).weights_at(codes).astype(int)
        return {"lag": lags} | super().edge_columns(codes)


@saved_as("var estimate", focus="text", has_biased_loops="flag")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VarEstimate(CompositeEstimate):
    """A fit of `var_path`. Its own ``weights``, ``edges()`` and ``nodes()`` are those of the graph in its `focus`.

    Attributes
    ----------
    temporal : Estimate
        Directed, with loops. ``weights[j, k]`` is the standardised coefficient of the earlier j in predicting k. With
        several lags it is the largest in size, and ``edges()`` names its ``lag``.
    contemporaneous : Estimate
        The partial correlations of what the earlier rows do not predict. Its ``lam`` is the second penalty.
    between : Estimate or None
        The partial correlations of the subjects' levels, if there are at least 10. Tests choose its edges.
    lags : list of int
        Those of the model.
    focus : str
        As in `var_path`.
    """

    focus: str
    has_biased_loops: bool = False  # whether centring could give a penalised fit false ones

    @property
    def temporal(self) -> TemporalEstimate:
        temporal = self.parts["temporal"]
        assert isinstance(temporal, TemporalEstimate)
        return temporal

    @property
    def contemporaneous(self) -> Estimate:
        return self.parts["contemporaneous"]

    @property
    def between(self) -> Estimate | None:
        return self.parts.get("between")

    @property
    def lags(self) -> list[int]:
        return list(self.temporal.lags)

    def check_sizes(self) -> None:
        has_parts = isinstance(self.parts.get("temporal"), TemporalEstimate) and "contemporaneous" in self.parts
        if not has_parts or self.focus not in WITHIN_GRAPHS:
            raise ValueError("a VAR lacks one of its graphs")
        super().check_sizes()

    def make_graph(self) -> Graph:
        return self.parts[self.focus].graph

    def edge_columns(self, codes: np.ndarray) -> dict[str, np.ndarray]:
        return self.parts[self.focus].edge_columns(codes)

    @property
    def n_chosen_edges(self) -> int:
        return self.temporal.n_edges + self.contemporaneous.n_edges

    def describe_edges(self) -> str:
        counts = [f"{part.n_edges:,} of {part.graph.n_possible_edges:,} {name}" for name, part in self._named().items()]
        return f"{', '.join(counts[:-1])} and {counts[-1]} edges"

    def _named(self) -> dict[Hashable, Estimate]:
        return {"between-subjects" if name == "between" else name: part for name, part in self.parts.items()}

    def facts(self) -> dict[str, float]:
        counts = {f"{name}_edges": self.parts[name].n_edges for name in WITHIN_GRAPHS}
        return {"contemporaneous_lambda": self.contemporaneous.lam} | counts

    def tables(self) -> dict[str, pd.DataFrame]:
        return super().tables() | {"lagged_effects": self.effects()}

    def warn_of_doubts(self) -> None:
        self.contemporaneous.warn_of_doubts()
        if self.has_biased_loops:
            warn(
                "the subjects have few rows each, so centring them biases the penalised loops downwards, and negative "
                f"ones may be false; {option('criterion', 'fdr')} corrects for that"
            )

    def require_precision(self, purpose: str) -> Any:
        raise ValueError(f"{purpose} is for one graph of this fit; take that first, as in fit.contemporaneous")

    def __repr__(self) -> str:
        counts = ", ".join(f"{name}={part.n_edges}" for name, part in self.parts.items())
        return "Var" + super().__repr__().replace(f"edges={self.n_edges}", counts)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        """By lag, source and target, in the units that were asked for."""
        coefficients = by_lag(self.temporal.slopes)
        scales = self.variable_info.scales
        if scales is None or not self.temporal.is_in_data_units:
            return coefficients
        return coefficients * scales / scales[:, None]

    @cached_property
    def _pdc(self) -> np.ndarray:
        precision = self.contemporaneous.require_precision("pdc()")
        slopes = by_lag(self.temporal.slopes)
        variances = np.outer(to_dense(precision).diagonal(), inverse_of_sparse(precision).diagonal())
        return slopes / np.sqrt(variances + slopes**2)

    def _at_lag(self, values: np.ndarray, lag: int | None) -> Any:
        if lag is not None and lag not in self.lags:
            raise ValueError(f"lag must be one of the model's, {self.lags}, not {lag!r}")
        labels = self.variable_info.labels
        return labelled(values[0 if lag is None else self.lags.index(lag)].copy(), labels, labels)

    def coefficients(self, lag: int | None = None) -> Any:
        """The coefficients of one lag: entry [j, k] is that of the earlier j in predicting k.

        Parameters
        ----------
        lag : int, optional
            By default the shortest.

        Returns
        -------
        array or DataFrame of shape (p, p)
            Of the standardised variables or, after ``in_data_units()``, of the data.
        """
        return self._at_lag(self._coefficients, lag)

    def pdc(self, lag: int | None = None) -> Any:
        """The partial directed correlations of one lag, as graphicalVAR draws them.

        For the coefficient b of j on k, that is ``b / sqrt(W[k, k] * T[j, j] + b**2)``, where T is the contemporaneous
        precision matrix and W its inverse.

        Parameters
        ----------
        lag : int, optional
            By default the shortest.

        Returns
        -------
        array or DataFrame of shape (p, p)
            From the row's variable to the column's.
        """
        return self._at_lag(self._pdc, lag)

    def effects(self) -> pd.DataFrame:
        """Every lagged effect, strongest first: its ``source``, ``target``, ``lag``, ``coefficient`` and ``pdc``."""
        import pandas as pd

        is_effect = self._coefficients != 0
        lags, sources, targets = np.nonzero(is_effect)
        names = pd.Index(self.labels, tupleize_cols=False)
        table = pd.DataFrame({"source": names[sources], "target": names[targets], "lag": np.array(self.lags)[lags]})
        table = table.assign(coefficient=self._coefficients[is_effect], pdc=self._pdc[is_effect])
        return table.sort_values("pdc", key=np.abs, ascending=False, kind="stable", ignore_index=True)
