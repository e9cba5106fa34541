"""The graph between subjects: that of their true levels, by the tests of `find_graph`.

A subject's mean is their level plus the mean of their fluctuations. With few rows that second part is large, and would
bring the edges within subjects into this graph. The VAR says what its covariance is, so it is subtracted. The tests
then count the subjects for less, as they do for coarse answers.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hdglasso import _ext
from hdglasso._base.linalg import with_unit_diagonal
from hdglasso._base.resources import interruptible
from hdglasso._data.prepared import Prepared
from hdglasso._data.rows import DenseRows
from hdglasso._data.sample import SampleCovariance
from hdglasso._models.stepwise import fit_found, search_graph
from hdglasso._models.stepwise.fit import TestedEstimate
from hdglasso._models.var.centring import Centring
from hdglasso._models.var.clock import HORIZON, overlaps
from hdglasso._models.var.sample import VarSample

LEAST_RELIABILITY = 0.3  # of any sum of the means; subtracting more would leave only the error of the subtraction
NULL_EIGENVALUE = 1e-8  # of standardised variables; a smaller one is rounding


@dataclass(frozen=True, eq=False, kw_only=True)
class _PreparedMeans(Prepared):
    reliabilities: np.ndarray

    @property
    def attenuation(self) -> np.ndarray:
        return np.sqrt(self.reliabilities)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Means(DenseRows):
    """Rows whose subjects' means measure the levels with error."""

    reliabilities: np.ndarray  # for each variable, the share of its means' variance that is the levels'

    def prepared(self) -> Prepared:
        return _PreparedMeans(self.preparation, self.data, self.design, reliabilities=self.reliabilities)


def _covariance_of_errors(sample: VarSample, slopes: np.ndarray) -> np.ndarray:
    """Of a subject's mean about their level, on average, in the units of the VAR."""
    given = sample.given
    design = given.design
    assert design.subjects is not None
    farthest = max(given.lags) + HORIZON
    importance = design.subject_weights / design.subject_sizes
    factors = importance / importance.sum() / design.subject_weights**2
    by_distance = overlaps(given.clock[given.positions], design, factors, farthest)
    by_distance[0] /= 2  # the others count again in the transpose

    responses = Centring(sample.pairs, given.lags).responses(slopes, farthest + 1)
    shock_precision = np.linalg.pinv(responses[0], NULL_EIGENVALUE, hermitian=True)
    # Rows d apart have the covariance: the sum over k of R(k + d) inv(R(0)) R(k)'.
    half = np.zeros_like(responses[0])
    for k, response in enumerate(responses):
        later = responses[k : k + len(by_distance)]
        half += np.einsum("d,djk->jk", by_distance[: len(later)], later) @ shock_precision @ response.T
    return half + half.T


def _without(errors: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """The difference, but with no less than `LEAST_RELIABILITY` of the variance in any direction."""
    values, vectors = interruptible(np.linalg.eigh, correlations)
    varies = values > NULL_EIGENVALUE
    whitening = vectors[:, varies] / np.sqrt(values[varies])
    shares, directions = interruptible(np.linalg.eigh, whitening.T @ errors @ whitening)
    root = (whitening * values[varies]) @ directions * np.sqrt(np.clip(1 - shares, LEAST_RELIABILITY, 1))
    return root @ root.T


def between_graph(
    sample: VarSample, slopes: np.ndarray, fdr: float, team: _ext.Team, tol: float, max_iter: int
) -> TestedEstimate:
    given = sample.given
    rows: dict[str, Any] = {
        "data": given.rows,
        "labels": given.labels,
        "n_samples": given.n_samples,
        "preparation": given.preparation,
    }
    design = replace(given.design, variation="between")
    of_means = DenseRows(design=design, **rows).sample(team, strict=False)

    spreads = of_means.variables.scales
    assert spreads is not None and sample.variables.scales is not None
    units = sample.variables.scales / np.where(spreads > 0, spreads, np.inf)
    share_left = 1 - 1 / design.n_subjects  # by the mean of all
    errors = share_left * _covariance_of_errors(sample, slopes) * np.outer(units, units)
    levels = _without(errors, of_means.dense(team))
    reliabilities = levels.diagonal().copy()
    of_levels = SampleCovariance(
        variances=np.ones(sample.p),
        variables=replace(of_means.variables, scales=spreads * np.sqrt(reliabilities)),
        matrix=with_unit_diagonal(levels),
        n_samples=of_means.n_samples,
    )
    found = search_graph(_Means(design=design, reliabilities=reliabilities, **rows), of_levels, fdr, team)
    return fit_found(of_levels, found, team, tol=tol, max_iter=max_iter)
