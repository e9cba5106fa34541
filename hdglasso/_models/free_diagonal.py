"""What the Gaussian models share whose diagonal has no penalty, so that every variable needs a variance."""

from dataclasses import replace
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.advice import advice
from hdglasso._base.errors import NoSolutionError
from hdglasso._data.input import Input
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import labels_at, name_columns


def with_variances(given: Input, team: _ext.Team, strict: bool) -> SampleCovariance:
    """S, with some variance for a column that a resample leaves constant. It has no edges, whatever that is."""
    sample = given.sample(team, strict=strict)
    if strict or sample.variances.all():
        return sample
    variances = np.where(sample.variances == 0, sample.variances.mean() or 1, sample.variances)
    matrix = sample.dense(team).copy()
    np.fill_diagonal(matrix, variances)
    return replace(sample, variances=variances, matrix=matrix)


def require_finite_precisions(sample: SampleCovariance, diagonal: Any = 0) -> None:
    if (flat := np.flatnonzero((sample.variances == 0) & (diagonal == 0))).size:
        raise NoSolutionError(
            f"{name_columns(flat, sample.labels)} has zero variance and no penalty on its diagonal, "
            f"so its precision is infinite; {advice.get().drop_columns(labels_at(flat, sample.labels))}"
        )
