"""What a path is fitted to: checked, private copies of the caller's data or covariance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.archive import UNSAVED, stored
from hdglasso._base.errors import option, warn
from hdglasso._base.resources import working_team
from hdglasso._data.centering import reject_empty_columns
from hdglasso._data.cleaning import restore_whole_numbers
from hdglasso._data.columns import Columns, plain_levels
from hdglasso._data.containers import unwrapped
from hdglasso._data.frames import as_pandas
from hdglasso._data.level_order import reject_contradicted_orders
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import Labels, as_covariance, as_data, declared_levels

PLAIN = Preparation()


def advice_on_gaps(remedies: Sequence[str]) -> str:
    return f"; pass {' or '.join(option('missing', remedy) for remedy in remedies)} to use the rest" * bool(remedies)


def check_complete_rows(complete: np.ndarray, name: str, preparation: Preparation, remedies: Sequence[str]) -> None:
    count = np.count_nonzero(complete)
    remedy = f"; pass {option('missing', 'pairwise')} to use the rest" if "pairwise" in remedies else ""
    if count < preparation.kind.fewest_rows:
        raise ValueError(f"{name} has {count} complete rows{remedy}")
    if count < len(complete) / 2:
        warn(f"only {count:,} of the {len(complete):,} rows are complete, and the others are dropped{remedy}")


def names_of_kept(row_names: Any, kept: np.ndarray | None) -> Any:
    """What a message calls the rows that are left: their names, or else their places among the caller's."""
    return row_names if kept is None else np.flatnonzero(kept) if row_names is None else row_names[kept]


@stored("input")
@dataclass(frozen=True)
class Input:
    data: np.ndarray | None
    cov: np.ndarray | None
    n_samples: Any
    labels: Labels | None
    preparation: Preparation = PLAIN
    kept: np.ndarray | None = None  # which of the caller's rows `data` holds, if some were dropped
    groups: np.ndarray | None = None  # one for each row, for an estimator that tells rows apart
    group_names: list[Any] = field(default_factory=list, kw_only=True)  # if `groups` are numbers from 0
    parts: tuple["Input", ...] = field(default=(), kw_only=True)  # each group's covariance; `cov` is then their mean
    lost_columns: bool = field(default=False, kw_only=True, metadata=UNSAVED)  # ids, so that positions have moved
    row_names: Any = field(default=None, kw_only=True, metadata=UNSAVED)  # the caller's index, with any dropped rows

    @classmethod
    def of_covariance(cls, cov: Any, name: str, n_samples: Any = None, n_threads: int | None = None) -> "Input":
        matrix, labels = as_covariance(cov, name, n_threads)
        return cls(None, matrix, n_samples, labels)

    @classmethod
    def of_data(cls, data: Any, name: str, preparation: Preparation = PLAIN, remedies: Sequence[str] = ()) -> "Input":
        """`remedies` are the values of ``missing`` that the caller offers."""
        data, kept = as_pandas(unwrapped(data)), None
        limits = {"allow_missing": preparation.missing != "error", "fewest_rows": preparation.kind.fewest_rows}
        matrix, labels = as_data(data, name, remedy=advice_on_gaps(remedies), **limits)  # type: ignore[arg-type]
        row_names = data.index if hasattr(data, "iloc") else getattr(data, "row_names", None)
        if preparation.missing == "complete" and not (complete := ~np.isnan(matrix).any(axis=1)).all():
            reject_empty_columns(matrix, labels, name)
            check_complete_rows(complete, name, preparation, remedies)
            matrix, kept = matrix[complete], complete
        matrix = np.array(matrix, order="C")
        restore_whole_numbers(matrix)
        preparation.kind.check([matrix], labels, names_of_kept(row_names, kept))
        declared = declared_levels(data)
        levels = {
            j: plain_levels([*declared[label].values()]) for j, label in enumerate(labels or ()) if label in declared
        }
        if hasattr(data, "iloc"):
            reject_contradicted_orders(matrix, levels, labels)
        kind = preparation.kind.column_kind
        columns = Columns(kind, tuple((j, kind, own) for j, own in levels.items()))
        preparation = replace(preparation, columns=columns)
        return cls(matrix, None, len(matrix), labels, preparation, kept, row_names=row_names)

    def settled(self) -> "Input":
        """With what the whole data decide once for every resample, such as which columns are ordinal."""
        preparation = self.preparation
        if self.data is None or preparation.columns is None:
            return self
        settings, columns = preparation.kind.settings_for(self.data, preparation.columns, self.labels)
        return replace(self, preparation=replace(preparation, settings=settings, columns=columns))

    @property
    def p(self) -> int:
        return (self.cov if self.data is None else self.data).shape[1]  # type: ignore[union-attr]

    @property
    def rows(self) -> np.ndarray:
        self.require_rows()
        assert self.data is not None
        return self.data

    @property
    def strata(self) -> np.ndarray | None:
        """The groups, if each has a graph of its own, and so needs its share of every resample."""
        return self.groups if self.group_names else None

    @property
    def fewest_rows(self) -> int | None:
        """Of any group that has a graph of its own."""
        return min(self.group_sizes) if self.group_names and self.n_samples else self.n_samples

    @property
    def group_sizes(self) -> list[int]:
        if self.groups is None:
            return [part.n_samples for part in self.parts]
        return np.bincount(self.groups, minlength=len(self.group_names)).tolist()

    def require_rows(self) -> None:
        if self.data is None:
            raise ValueError("this needs the rows of data, and the path was saved without them; save it with data=True")

    def in_memory(self) -> "Input":
        return self

    def as_seen_by(self, train: "Input") -> np.ndarray:
        """These rows, on the scale of a model that was fitted to others."""
        return self.preparation.as_training_saw(train.rows, self.rows)

    def shuffled(self, rng: np.random.Generator) -> "Input | None":
        """With each column in an order of its own; None if the rows are not in memory."""
        return None if self.data is None else replace(self, data=rng.permuted(self.data, axis=0))

    def singles_out_a_row(self) -> bool:
        """Whether all rows but one agree in some column. Its covariances are then that row's values, rescaled."""
        if self.strata is not None and self.cov is None:
            return any(replace(group, group_names=[]).singles_out_a_row() for group in self.by_group())
        low, high = self.column_ranges()
        off_low, off_high = np.zeros((2, self.p), int)
        for block in self.row_blocks():
            off_low += (block > low).sum(axis=0)
            off_high += (block < high).sum(axis=0)
        return bool(((off_low == 1) | (off_high == 1)).any())

    def row_blocks(self) -> Iterator[np.ndarray]:
        """The rows, some at a time; none if they are not at hand."""
        return iter([] if self.data is None else [self.data])

    def column_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.full((2, self.p), np.nan)
        for block in self.row_blocks():
            low = np.fmin(low, np.fmin.reduce(block))
            high = np.fmax(high, np.fmax.reduce(block))
        return low, high

    def without_rows(self) -> "Input":
        if self.cov is not None:
            return self
        return WithheldInput(None, None, self.n_samples, self.labels, self.preparation, self.kept, None, self.p)

    def take(self, rows: np.ndarray) -> "Input":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, data=self.rows[rows], n_samples=len(rows), kept=None, groups=groups, row_names=None)

    def by_group(self) -> list["Input"]:
        rows = (np.flatnonzero(self.groups == k) for k in range(len(self.group_names)))
        return list(self.parts or map(self.take, rows))

    def sample(self, team: _ext.Team, *, strict: bool = True, weights: np.ndarray | None = None) -> SampleCovariance:
        """S. A pair with an infinite penalty weight plays no part, so it need never be observed together."""
        if self.cov is not None:
            return SampleCovariance.from_matrix(self.cov, self.n_samples, self.labels)
        unneeded = False if weights is None else np.isinf(weights) & np.isinf(weights.T)
        return self.preparation(self.rows, self.labels, team, strict=strict, unneeded=unneeded)

    def matrix(self, *, rescaled: bool = False) -> np.ndarray:
        """S, or its correlations."""
        with working_team(None, self.p) as team:
            sample = self.sample(team)
            return (sample.correlation() if rescaled else sample).stored(team)

    def rows_behind_s(self) -> np.ndarray | None:
        """Complete rows whose plain correlations are S, if there are any."""
        if self.cov is not None or not self.preparation.gives_correlations or np.isnan(rows := self.rows).any():
            return None
        transform = self.preparation.transform_of(rows)
        return transform.values() if transform.is_pearson else None


@stored("withheld input")
@dataclass(frozen=True)
class WithheldInput(Input):
    """Of a path that was saved without its rows."""

    n_variables: int = 0

    @property
    def p(self) -> int:
        return self.n_variables
