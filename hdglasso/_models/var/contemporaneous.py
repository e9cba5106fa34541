"""The contemporaneous graph: that of the residuals, by the tests of `find_graph`."""

from dataclasses import replace

import numpy as np

from hdglasso import _ext
from hdglasso._data.preparation import Preparation
from hdglasso._data.rows import DenseRows
from hdglasso._models.free_diagonal import with_variances
from hdglasso._models.stepwise import fit_found, search_graph
from hdglasso._models.stepwise.fit import TestedEstimate
from hdglasso._models.var.sample import VarSample


def contemporaneous_graph(
    sample: VarSample, slopes: np.ndarray, fdr: float, team: _ext.Team, tol: float, max_iter: int
) -> TestedEstimate:
    pairs = sample.pairs
    residuals = DenseRows(
        data=pairs.residuals(slopes),
        labels=sample.labels,
        n_samples=len(pairs),
        preparation=Preparation(standardize=False),
        design=pairs.design,
        row_names=sample.given.row_names,
    )
    slopes_of_each = np.count_nonzero(slopes) / sample.p
    size = max(round(pairs.size - slopes_of_each), 2)
    covariance = replace(with_variances(residuals, team, strict=False), variables=sample.variables, n_samples=size)
    found = search_graph(residuals, covariance, fdr, team)
    return fit_found(covariance, found, team, tol=tol, max_iter=max_iter)
