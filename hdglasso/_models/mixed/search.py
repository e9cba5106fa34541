"""The tests of a mixed graph's pairs. Each end gives a chi-squared statistic, and the mean of their roots gives the z.

Clinical data are seldom as the model has them, so the tests allow for three things:

- Dispersion. That of a count is estimated, as a Gaussian variable's is, but is taken to be at least Poisson's.
- Unequal variances and outliers. Where a pair's squared errors are large together, the statistic of a Gaussian or a
  count end is divided by the factor that this puts on its variance.
- Skew. A very skewed variable also gets a straightened term: the log of a count plus one, or else normal scores. That
  term is the one that lets it enter, and a Gaussian variable's response. Otherwise its neighbours would be joined to
  each other, for the curvature that a single term leaves.
"""

import numpy as np
from scipy.special import chdtrc, ndtri

from hdglasso import _ext
from hdglasso._base.resources import serial_blas
from hdglasso._data.centering import centered_rows
from hdglasso._models.mixed.design_matrix import DesignMatrix
from hdglasso._models.mixed.guess import plain_edges
from hdglasso._models.mixed.layout import Layout
from hdglasso._models.mixed.neighbors import NeighborFits
from hdglasso._models.mixed.sample import LEAST_MEAN, MixedSample
from hdglasso._models.nodewise.search import FoundEdges, PairTests, no_edges, search_edges

LEAST_KURTOSIS_TO_STRAIGHTEN = 5
STRAIGHT_ENOUGH = 0.92  # a variable's correlation with its straightened term, above which it needs none
LEAST_DISPERSION = 1e-8  # of a variable that its neighbours determine
LEAST_UNEXPLAINED = 1e-12
LEAST_P_VALUE = 1e-300


def _normal_scores(values: np.ndarray) -> np.ndarray:
    _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((counts.cumsum() - counts / 2) / len(values))[levels]


def _straightened(outcomes: np.ndarray, layout: Layout) -> dict[int, np.ndarray]:
    """By variable, the further term of each that needs one."""
    numeric = np.flatnonzero(layout.is_numeric)
    standard = centered_rows(outcomes[:, numeric], True)
    is_heavy = len(outcomes) * _ext.power_sums(standard)[2] > LEAST_KURTOSIS_TO_STRAIGHTEN
    found = {}
    for j, own in zip(numeric[is_heavy].tolist(), standard[is_heavy]):
        straight = np.log1p(outcomes[:, j]) if layout.families[j] == _ext.Family.POISSON else _normal_scores(own)
        if np.sum(centered_rows(straight[:, None], True) * own) < STRAIGHT_ENOUGH:
            found[j] = straight
    return found


def _tested_matrix(sample: MixedSample) -> DesignMatrix:
    """That of the variables that vary. A straightened term follows its variable's own."""
    whole = sample.design_matrix
    layout = whole.layout.among(whole.varying)
    straight = _straightened(sample.outcomes[:, whole.varying], layout)
    if not straight and layout.p == sample.p:
        return whole
    values = whole.values[np.isin(whole.layout.owners, whole.varying)]
    if straight:
        values = np.insert(values, layout.firsts[list(straight)] + 1, list(straight.values()), axis=0)
    widths = layout.widths + np.isin(np.arange(layout.p), list(straight))
    return DesignMatrix(values, Layout(layout.families, widths), whole.terms)


def _equivalent_z(squares: np.ndarray, freedoms: np.ndarray) -> np.ndarray:
    """The size of a normal variable that has the p-value of each chi-squared statistic."""
    p_values = chdtrc(freedoms, squares)
    far_out = np.sqrt(np.maximum(squares - freedoms, 0))
    return np.where(p_values > LEAST_P_VALUE, -ndtri(np.maximum(p_values, LEAST_P_VALUE) / 2), far_out)


class _MixedTests(PairTests):
    def __init__(self, sample: MixedSample, team: _ext.Team) -> None:
        matrix = self._matrix = _tested_matrix(sample)
        layout = self._layout = matrix.layout
        super().__init__(sample.outcomes[:, sample.design_matrix.varying], matrix.terms)
        self._is_count = layout.families == _ext.Family.POISSON
        is_straightened = layout.is_numeric & (layout.widths > 1)
        self._logged = np.flatnonzero(is_straightened & self._is_count)

        responses = layout.responses.copy()
        responses[is_straightened, 2] = 1
        responses[is_straightened & ~self._is_count, 1] += 1
        self._own_terms = responses[:, 1]  # each variable's response, or its first class
        self._fits = NeighborFits(matrix, team, responses)
        self._may_enter = self._fits.is_usable.copy()
        self._may_enter[layout.firsts[is_straightened]] = False

        self._free_rows = self._count_free_rows()
        self._roots = np.zeros((self.p, self.p))  # of each end's statistic, by response
        self._freedoms = np.ones((self.p, self.p))
        self._unevenness = np.ones((self.p, self.p))  # the root of the factor on each end's variance

    def _count_free_rows(self) -> np.ndarray:
        """By variable, the rows less the intercepts and covariates. A subject whose counts are all zero has none."""
        terms = self.terms
        is_live = np.add.reduceat(self.outcomes, terms.starts[:-1]) != 0
        is_live |= ~self._is_count
        return (terms.sizes - 1) @ is_live - terms.rank

    def guess_edges(self) -> np.ndarray | None:
        return plain_edges(self._matrix, self._may_enter)

    def _pearson_sums(self, nodes: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """For Gaussian variables and counts, the weighted sums of their squared errors over their variances."""
        sums = 2 * losses
        is_count = self._is_count[nodes]
        own = self._own_terms[nodes[is_count]]
        means = np.maximum(self._fits.state.means[own], LEAST_MEAN)
        sums[is_count] = np.einsum("ji,i->j", (self._matrix.y[own] - means) ** 2 / means, self.terms.weights)
        of_poisson = self._free_rows[nodes] / self._matrix.response_units[self._own_terms[nodes]]
        return np.maximum(sums, np.maximum(of_poisson * is_count, LEAST_DISPERSION * self.terms.n))

    def _over_dispersion(self, nodes: np.ndarray, fits: _ext.MixedFits, is_neighbor: np.ndarray) -> np.ndarray:
        """The gains as likelihood ratios with an unknown dispersion, with Bartlett's correction."""
        shares = np.maximum(fits.gains, 0) / self._pearson_sums(nodes, fits.losses)[:, None]
        logs = np.where(is_neighbor, np.log1p(shares), -np.log(np.maximum(1 - shares, LEAST_UNEXPLAINED)))
        n_left = self._free_rows[nodes] - (fits.freedoms * is_neighbor).sum(axis=1)
        sizes = n_left[:, None] + np.where(is_neighbor, 0.5, -0.5) * fits.freedoms - 1
        return logs * np.maximum(sizes, 0) / self.terms.design.weighting

    def test_at(self, nodes: np.ndarray, is_edge: np.ndarray) -> None:
        fits = self._fits.tests(nodes, is_edge, self._may_enter)
        dispersed = self._over_dispersion(nodes, fits, is_edge[nodes])
        self._roots[nodes] = np.sqrt(np.where(self._layout.is_numeric[nodes, None], dispersed, fits.gains.clip(0)))
        self._freedoms[nodes] = np.maximum(fits.freedoms, 1)

    def z(self) -> np.ndarray:
        by_end = self._roots / self._unevenness
        sizes = (by_end + by_end.T) / (2 * np.sqrt(self.inflation))
        freedoms = (self._freedoms + self._freedoms.T) / 2
        several = np.nonzero(np.triu(freedoms > 1))
        sizes[several] = sizes.T[several] = _equivalent_z(sizes[several] ** 2, freedoms[several])
        return sizes

    def _raw_errors(self) -> np.ndarray:
        return self._matrix.y[self._own_terms] - self._fits.state.means[self._own_terms]

    def errors(self) -> np.ndarray:
        """Those of a skewed count are on the log scale, as it is tested."""
        errors = self._raw_errors()
        own = self._own_terms[self._logged]
        means = np.maximum(self._fits.state.means[own], 0) * self._matrix.response_units[own, None]
        errors[self._logged] = self.terms.centered((np.log1p(self._matrix.values[own]) - np.log1p(means)).T).T
        return errors

    def variances(self) -> np.ndarray:
        chances = self._fits.state.means[self._own_terms]
        of_levels = chances * (1 - chances) * self.terms.stretch
        return np.where(self._layout.is_numeric[:, None], self.errors() ** 2, of_levels) + LEAST_UNEXPLAINED

    def _squares_as_predictors(self) -> np.ndarray:
        """p x n: about how much of each variable is new to a regression on its neighbours, in each row."""
        matrix = self._matrix
        squares = self.errors() ** 2
        for j in np.flatnonzero(self._layout.families == _ext.Family.MULTINOMIAL).tolist():
            own = self._layout.owners == j
            frequencies = np.maximum(matrix.means[own], 1 / self.terms.n)
            squares[j] = np.einsum("ci,c->i", (matrix.y[own] - self._fits.state.means[own]) ** 2, 1 / frequencies)
        return squares

    def _measure_unevenness(self) -> None:
        """The sandwich variance of each score of a Gaussian variable or a count, over the model's, and at least 1."""
        numeric = np.flatnonzero(self._layout.is_numeric)
        weights = self.terms.weights
        squares = self._raw_errors()[numeric] ** 2
        means = np.maximum(self._fits.state.means[self._own_terms[numeric]], LEAST_MEAN)
        variances = np.where(self._is_count[numeric, None], means, 1)
        n_live = np.count_nonzero(variances > LEAST_DISPERSION, axis=1)
        variances *= (np.einsum("ji,i->j", squares / variances, weights) / n_live)[:, None]
        others = self._squares_as_predictors() * weights**2
        with serial_blas:
            factors = (squares @ others.T) / np.maximum(variances @ others.T, LEAST_P_VALUE)
        self._unevenness[numeric] = np.sqrt(np.maximum(factors, 1))

    def measure_dependence(self) -> None:
        super().measure_dependence()
        self._measure_unevenness()


def search_mixed_graph(sample: MixedSample, fdr: float, team: _ext.Team) -> FoundEdges:
    """The edges that pass. Their z have no sign."""
    matrix = sample.design_matrix
    if len(matrix.varying) < 2:
        return no_edges(sample.p, matrix.terms)
    tests = _MixedTests(sample, team)
    return search_edges(tests, matrix.varying, sample.p, fdr, tests.guess_edges())
