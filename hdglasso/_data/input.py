"""What a path is fitted to: checked, private copies of the caller's data or covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.archive import UNSAVED, stored
from hdglasso._base.arguments import check_integer
from hdglasso._base.errors import option, warn
from hdglasso._base.resources import working_team
from hdglasso._data.frames import as_pandas
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import Labels, as_covariance, as_data, looks_like_covariance, ordered_columns

PLAIN = Preparation()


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
    row_names: Any = field(default=None, kw_only=True, metadata=UNSAVED)  # the caller's index, with any dropped rows

    @classmethod
    def of_covariance(cls, cov: Any, name: str, n_samples: Any = None, n_threads: int | None = None) -> "Input":
        matrix, labels = as_covariance(cov, name, n_threads)
        return cls(None, matrix, n_samples, labels)

    @classmethod
    def of_data(cls, data: Any, name: str, preparation: Preparation = PLAIN, remedies: Sequence[str] = ()) -> "Input":
        """`remedies` are the values of ``missing`` that the caller offers."""
        advice = " or ".join(option("missing", remedy) for remedy in remedies)
        allowed, kept = preparation.missing != "error", None
        data, fewest = as_pandas(data), preparation.kind.fewest_rows
        matrix, labels = as_data(
            data, name, allow_missing=allowed, advice=advice and f"; pass {advice} to use the rest", fewest_rows=fewest
        )
        if preparation.missing == "complete" and not (complete := ~np.isnan(matrix).any(axis=1)).all():
            matrix, kept = matrix[complete], complete
            advice = f"; {option('missing', 'pairwise')} uses every row" * ("pairwise" in remedies)
            if len(matrix) < fewest:
                raise ValueError(f"{name} has {len(matrix)} complete rows{advice}")
            if kept.mean() < 0.5:
                warn(f"only {len(matrix):,} of the {len(kept):,} rows are complete, and the rest are dropped{advice}")
        if settings := preparation.kind.settings_for(matrix, ordered_columns(data, labels, matrix.shape[1])):
            preparation = replace(preparation, settings=settings)
        return cls(
            np.array(matrix, order="C"),
            None,
            len(matrix),
            labels,
            preparation,
            kept,
            row_names=data.index if hasattr(data, "iloc") else None,
        )

    @property
    def p(self) -> int:
        return (self.cov if self.data is None else self.data).shape[1]  # type: ignore[union-attr]

    @property
    def rows(self) -> np.ndarray:
        assert self.data is not None
        return self.data

    def without_rows(self) -> "Input":
        if self.data is None:
            return self
        return WithheldInput(None, None, self.n_samples, self.labels, self.preparation, self.kept, None, self.p)

    def take(self, rows: np.ndarray) -> "Input":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, data=self.rows[rows], n_samples=len(rows), kept=None, groups=groups, row_names=None)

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
        if self.data is None or np.isnan(self.data).any() or not self.preparation.gives_correlations:
            return None
        transform = self.preparation.transform_of(self.data)
        return transform.values() if transform.is_pearson else None


@stored("withheld input")
@dataclass(frozen=True)
class WithheldInput(Input):
    """Of a path that was saved without its rows."""

    n_variables: int = 0

    @property
    def p(self) -> int:
        return self.n_variables

    @property
    def rows(self) -> np.ndarray:
        raise ValueError("this needs the rows of data, and the path was saved without them; save it with data=True")


def check_input(
    data: Any,
    cov: Any,
    n_samples: int | None,
    preparation: Preparation = PLAIN,
    n_threads: int | None = 1,
    remedies: Sequence[str] = ("pairwise", "complete"),
) -> Input:
    if (data is None) == (cov is None):
        raise ValueError("pass either data (n x p) or cov (p x p), and not both")
    if n_samples is not None:
        n_samples = check_integer("n_samples", n_samples, 2)
    if cov is not None:
        if preparation.transform is not None or preparation.missing != "error":
            raise ValueError("transform and missing apply to data, not to cov")
        return Input.of_covariance(cov, "cov", n_samples, n_threads)
    given = Input.of_data(data, "data", preparation, remedies)
    if n_samples not in (None, n_rows := given.n_samples if given.kept is None else len(given.kept)):
        raise ValueError(f"n_samples is {n_samples}, but data has {n_rows} rows")
    if n_rows > 2 and looks_like_covariance(given.rows):
        warn("data is square and symmetric, and is read as samples; pass a covariance matrix as cov=")
    return given
