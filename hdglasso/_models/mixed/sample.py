"""Mixed rows, as their regressions need them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from hdglasso import _ext
from hdglasso._base.resources import working_team
from hdglasso._data.rows import Rows
from hdglasso._data.sample import SampleCovariance
from hdglasso._models.mixed.design_matrix import DesignMatrix
from hdglasso._models.mixed.layout import Layout
from hdglasso._models.mixed.neighbors import NeighborFits
from hdglasso._models.nodewise.terms import Terms, check_design

LEAST_MEAN = 1e-12  # of a count, that is divided by
LEAST_DEVIANCE = 1e-12  # of a row on average; a variable that others determine has none


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedSample(SampleCovariance):
    """Also holds the data themselves. Its S is that of the codes, and serves only to judge sizes."""

    outcomes: np.ndarray  # n x p values and codes, as the terms have arranged them
    design_matrix: DesignMatrix

    @cached_property
    def null_means(self) -> np.ndarray:
        """Each term's fitted means in the empty graph, on the scale of the kernels."""
        with working_team(1, self.p) as team:
            return NeighborFits(self.design_matrix, team).of_empty_graph()

    @cached_property
    def _of_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """By variable: the least possible mean loss, and the empty graph's deviance over its Pearson's statistic."""
        matrix = self.design_matrix
        layout = matrix.layout
        counts = np.intersect1d(np.flatnonzero(layout.families == _ext.Family.POISSON), matrix.varying)
        least = np.zeros(self.p)
        ratios = np.ones(self.p)
        if len(counts):
            y = matrix.y[layout.firsts[counts]]
            means = np.maximum(self.null_means[layout.firsts[counts]], LEAST_MEAN)
            least[counts] = matrix.terms.means((y - xlogy(y, y)).T)
            deviances = 2 * (matrix.terms.means((means - xlogy(y, means)).T) - least[counts])
            pearson = matrix.terms.means(((y - means) ** 2 / means).T)
            ratios[counts] = np.maximum(deviances, LEAST_DEVIANCE) / np.maximum(pearson, LEAST_DEVIANCE)
        return least, ratios

    def log_likelihoods(self, mean_losses: np.ndarray, worth: float) -> np.ndarray:
        """Of each variable's regression, up to a constant. `worth` is that of a row, to a categorical response.

        The dispersion of a Gaussian variable or a count is profiled out. A count's is Pearson's at the empty graph,
        falls with the deviance from there, and is at least Poisson's.
        """
        matrix = self.design_matrix
        layout = matrix.layout
        least, ratios = self._of_counts
        dispersions = (
            np.maximum(2 * (mean_losses - least), LEAST_DEVIANCE) * matrix.response_units[layout.firsts] / ratios
        )
        is_floored = (layout.families == _ext.Family.POISSON) & (dispersions < 1)
        profiled = -self.n_samples * ratios * np.where(is_floored, dispersions - 1, np.log(dispersions)) / 2
        return np.where(layout.is_numeric, profiled, -len(self.outcomes) * worth * mean_losses)


def mixed_sample(given: Rows, *, strict: bool) -> MixedSample:
    layout = Layout.of(given.preparation.columns)
    if strict:
        check_design(given, layout.expanded(given.rows).T, layout.firsts)
    prepared = given.prepared()
    terms = Terms(given.design, given.n_samples)
    outcomes = terms.arranged(given.rows)
    matrix = DesignMatrix(layout.expanded(outcomes), layout, terms)
    return MixedSample(
        outcomes=outcomes,
        design_matrix=matrix,
        rows=prepared.centered(),
        variances=np.ones(given.p),
        variables=given.preparation.variables(given.labels, matrix.offsets[layout.firsts], matrix.units[layout.firsts]),
        n_samples=round(prepared.size),
    )
