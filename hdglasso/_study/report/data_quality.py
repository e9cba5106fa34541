"""The sentences of a report on gaps in the data, and on what was done about a matrix that is not definite."""

from collections.abc import Iterator

import numpy as np

from hdglasso._base.resources import serial_blas
from hdglasso._data.rows import Rows, WithheldRows
from hdglasso._data.sample import SampleCovariance
from hdglasso._paths.deviance import ROUNDING, SINGULAR_CORRELATIONS
from hdglasso._paths.method import Likelihood
from hdglasso._selection import CRITERIA
from hdglasso._selection.information import Information
from hdglasso._study.study import Study

MOST_DECOMPOSED = 2000  # variables, whose eigenvalues take about a second


def describe_gaps(study: Study) -> Iterator[str]:
    given = study.path.input
    if not isinstance(given, Rows) or given.preparation.missing != "pairwise":
        return
    if isinstance(getattr(given, "pooled", given), WithheldRows):
        return
    shares = np.isnan(given.rows).mean(axis=0)
    if shares.any():
        worst = study.path.labels[int(shares.argmax())]
        yield (
            f"Of all their values, {_percent(shares.mean())} were missing; {worst} lacked the most, "
            f"{_percent(shares.max())}."
        )


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"


def _fault_of(sample: SampleCovariance, *, has_fixed_sum: bool) -> str | None:
    """What is wrong with S, unless that only follows from its having few rows, or from log-ratios."""
    if sample.matrix is None or sample.p > MOST_DECOMPOSED:
        return None
    with serial_blas:
        least = np.linalg.eigvalsh(sample.correlation(strict=False).matrix)[0]  # type: ignore[arg-type]
    if least < -ROUNDING:
        return f"not positive definite (its least eigenvalue was {least:.2g})"
    is_singular = least < SINGULAR_CORRELATIONS and (sample.n_samples or 0) > sample.p
    return "singular" if is_singular and not has_fixed_sum else None


def describe_repairs(study: Study) -> Iterator[str]:
    selection = study.selection
    criterion = None if selection is None else CRITERIA[selection.criterion]
    has_fixed_sum = getattr(study.best, "restored_means", False) or study.path.input.preparation.kind.is_log_ratio
    for name, sample in study.path.estimator.fitted_matrices(study.path.sample).items():
        if fault := _fault_of(sample, has_fixed_sum=has_fixed_sum):
            matrix = "The matrix of associations" if name is None else f"The matrix of associations of {name}"
            remedy = "so the tests used a definite matrix near it" if study.is_by_tests else "and was fitted as it was"
            yield f"{matrix} was {fault}, {remedy}."
    method = study.path.estimator
    if criterion is not None and issubclass(criterion, Information) and isinstance(method, Likelihood):
        yield from method.describe_deviance(study.path.input, study.path.sample)
    yield from study.best.describe_repairs()
    for name, part in study.best.parts.items():
        yield from (f"For {name}: {sentence}" for sentence in part.describe_repairs())
