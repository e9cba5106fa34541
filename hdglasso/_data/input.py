"""What a path is fitted to: checked, private copies of the caller's data or covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.archive import UNSAVED, stored
from hdglasso._base.errors import option, warn
from hdglasso._base.resources import working_team
from hdglasso._data.containers import unwrapped
from hdglasso._data.frames import as_pandas
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import Labels, as_covariance, as_data, ordered_columns

PLAIN = Preparation()


def advice_on_gaps(remedies: Sequence[str]) -> str:
    return f"; pass {' or '.join(option('missing', remedy) for remedy in remedies)} to use the rest" * bool(remedies)


def check_complete_rows(complete: np.ndarray, name: str, preparation: Preparation, remedies: Sequence[str]) -> None:
    count = np.count_nonzero(complete)
    advice = f"; {option('missing', 'pairwise')} uses every row" * ("pairwise" in remedies)
    if count < preparation.kind.fewest_rows:
        raise ValueError(f"{name} has {count} complete rows{advice}")
    if count < len(complete) / 2:
        warn(f"only {count:,} of the {len(complete):,} rows are complete, and the rest are dropped{advice}")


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
        matrix, labels = as_data(data, name, advice=advice_on_gaps(remedies), **limits)  # type: ignore[arg-type]
        row_names = data.index if hasattr(data, "iloc") else getattr(data, "row_names", None)
        if preparation.missing == "complete" and not (complete := ~np.isnan(matrix).any(axis=1)).all():
            check_complete_rows(complete, name, preparation, remedies)
            matrix, kept = matrix[complete], complete
        preparation.kind.check([matrix], labels, names_of_kept(row_names, kept))
        if settings := preparation.kind.settings_for(matrix, ordered_columns(data, labels, matrix.shape[1])):
            preparation = replace(preparation, settings=settings)
        return cls(np.array(matrix, order="C"), None, len(matrix), labels, preparation, kept, row_names=row_names)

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

    def sample(self, team: _ext.Team, *, strict: bool = True) -> SampleCovariance:
        if self.cov is not None:
            return SampleCovariance.from_matrix(self.cov, self.n_samples, self.labels)
        return self.preparation(self.rows, self.labels, team, strict=strict)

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
