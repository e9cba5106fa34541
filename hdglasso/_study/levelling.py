"""Makes the rows of groups exchangeable when the groups differ in level, and not in their network.

Pooled as they are, a gap in the groups' means would act as a factor in every permutation. So continuous variables are
standardised in each group. Ordinal answers cannot be, and go through their latent variables:

1. Draw each row's latent values, given its answers, its own group's thresholds, and the groups' mean correlations.
2. Cut those at each group's thresholds. A row that joins another group gives the answers that it would give there.

Levels and counts in a binary or a mixed model stay as they are, and their permutations keep the groups' levels instead
(propensity.py).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from hdglasso._base.errors import warn
from hdglasso._base.linalg import symmetric_inverse, with_eigenvalues_above
from hdglasso._base.resources import working_team
from hdglasso._data.design import Design
from hdglasso._data.prepared import Prepared
from hdglasso._data.rows import Rows
from hdglasso._data.transforms.clr import counts_with_logs
from hdglasso._data.transforms.levels import Levels, normal_density
from hdglasso._study.exchanging import cells_of

LARGE_GAP = 0.05  # the share of the variance between groups, as half a standard deviation gives
FEWEST_GIBBS_SWEEPS = 8
MOST_GIBBS_SWEEPS = 30
SWEEPS_PER_SLACK = 40  # for each unit of an interval's variance, over that which the other variables leave
LEAST_EIGENVALUE = 0.02  # of the latent correlations; with a smaller one, the sweeps would hardly move
LEAST_MASS = 1e-12
FAR = 8.0  # a normal variable's tail beyond it is below float64's resolution


def _warn_of_unequal_levels(answers: np.ndarray, numbers: np.ndarray) -> None:
    n_groups = numbers.max() + 1
    spreads = [np.nanvar(answers[numbers == k], axis=0, ddof=1) for k in range(n_groups)]
    within = np.average(spreads, axis=0, weights=np.bincount(numbers)) / np.nanvar(answers, axis=0, ddof=1)
    between = 1 - within.mean()
    by_chance = 2 * (n_groups - 1) / len(numbers)
    if between > LARGE_GAP + by_chance:
        warn(
            f"the groups differ in the level of their answers, which explains {between:.0%} of the variance. "
            "That alone can make the tests reject, above all that of global strength"
        )


def _standardized(given: Rows, members: Sequence[np.ndarray]) -> np.ndarray:
    """Each group's rows on its own scale, without the effects of its covariates."""
    values = np.empty((given.n_samples, given.p))
    for rows in members:
        group = given.take(rows)
        values[rows] = group.prepared().apply(group.rows, group.design, keep_subject_means=True)
    return values


def _with_chance_means(values: np.ndarray, design: Design, numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows, with each subject's mean in each group replaced by one that chance could give.

    A subject's own shift between groups would be a factor in every permutation. With means of exactly zero, permuted
    groups would be too alike. So each mean is the residual of a random row, shrunk to the size of a mean.
    """
    if design.subjects is None or not design.is_within:
        return values
    by_cell = Design(subjects=cells_of(design.subjects, numbers))
    if not design.n_subjects < by_cell.n_subjects < len(values):
        return values
    residuals = by_cell.within_subjects(values)
    donors = np.nan_to_num(by_cell.evened(residuals.T).T)
    means = donors[rng.integers(len(donors), size=by_cell.n_subjects)] / np.sqrt(by_cell.subject_sizes)[:, None]
    return residuals + means[by_cell.subjects]


def _as_counts(given: Rows, standard: np.ndarray, members: Sequence[np.ndarray]) -> Rows:
    """Counts whose plain log-ratios have the same means and spreads in every group, so that they remain log-ratios."""
    spreads = np.mean([given.take(rows).prepared().values.std(axis=0) for rows in members], axis=0)
    plain = replace(given.preparation, settings=given.preparation.settings | {"evens_depth": False})
    return given.with_values(counts_with_logs(standard * spreads), plain)


def _mean_latent_precision(given: Rows, members: Sequence[np.ndarray]) -> np.ndarray:
    mean = np.zeros((given.p, given.p))
    with working_team(1, given.p) as team:
        for rows in members:
            sample = Prepared(given.preparation, given.rows[rows]).covariance(None, team, strict=False)
            mean += sample.dense(team) * (len(rows) / given.n_samples)
        return symmetric_inverse(with_eigenvalues_above(mean, LEAST_EIGENVALUE))


def _draw_latent(low: np.ndarray, high: np.ndarray, precision: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """By Gibbs sampling, p x n normal variables with this precision, each between its bounds."""
    masses = ndtr(high) - ndtr(low)
    latent = np.divide(normal_density(low) - normal_density(high), masses, out=low.copy(), where=masses > LEAST_MASS)
    # Narrow intervals leave the values little room to move, so a few sweeps forget that start.
    slack = np.max((1 - np.minimum(latent.var(axis=1), 1)) * precision.diagonal())
    for _ in range(np.clip(round(SWEEPS_PER_SLACK * slack), FEWEST_GIBBS_SWEEPS, MOST_GIBBS_SWEEPS)):
        for j in np.flatnonzero((low < high).any(axis=1)).tolist():
            spread = precision[j, j] ** -0.5
            mean = latent[j] - np.einsum("i,it->t", precision[j], latent) * spread**2
            chances = rng.uniform(ndtr((low[j] - mean) / spread), ndtr((high[j] - mean) / spread))
            latent[j] = np.clip(mean + spread * ndtri(chances), low[j], high[j])
    return latent


def _answers_in_each_group(
    given: Rows, members: Sequence[np.ndarray], is_ordinal: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """For each group, all the rows as they would be there."""
    standard = _standardized(given, members)
    is_gap = np.isnan(given.rows)
    by_group = [Levels(given.rows[rows]) for rows in members]
    low = standard.copy()
    high = standard.copy()
    for rows, levels in zip(members, by_group):
        low[rows] = np.where(is_ordinal, levels.of_entries(levels.lower), standard[rows])
        high[rows] = np.where(is_ordinal, levels.of_entries(levels.upper), standard[rows])
    low = np.where(is_gap, -FAR, low.clip(-FAR, FAR))
    high = np.where(is_gap, FAR, high.clip(-FAR, FAR))
    latent = _draw_latent(low.T.copy(), high.T.copy(), _mean_latent_precision(given, members), rng)

    versions = []
    for rows, levels in zip(members, by_group):
        answers = standard.copy()
        for j in np.flatnonzero(is_ordinal & (levels.sizes > 0)).tolist():
            own = levels.of_column(j)
            answers[:, j] = levels.values[own][levels.upper[own].searchsorted(latent[j])]
        answers[np.ix_(rows, is_ordinal)] = given.rows[np.ix_(rows, is_ordinal)]
        versions.append(np.where(is_gap, np.nan, answers))
    return versions


def _with_numbers_standardized(given: Rows, members: Sequence[np.ndarray]) -> Rows:
    """The Gaussian variables of a mixed table, in each group."""
    assert given.preparation.columns is not None
    gaussian = [j for j, kind, _ in given.preparation.columns.with_levels if kind == "continuous"]
    if not gaussian:
        return given
    values = given.rows.copy()
    values[:, gaussian] = _standardized(given, members)[:, gaussian]
    return given.with_values(values, given.preparation)


def _without_covariates_of_groups(given: Rows, members: Sequence[np.ndarray]) -> Rows:
    """A covariate that is constant in each real group plays no part there, so it must play none in a permuted one."""
    covariates = given.design.covariates
    if covariates is None:
        return given
    varies = np.any([np.ptp(covariates[rows], axis=0) > 0 for rows in members], axis=0)
    return replace(given, design=replace(given.design, covariates=covariates[:, varies] if varies.any() else None))


def _weights_in_each_group(design: Design, members: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """For one group after another, each row's weight there: the one of the same rank as it has in its own group.

    So a permuted group is worth as many plain rows as the real one.
    """
    assert design.weights is not None
    chance = rng.random(len(design.weights))
    ties = chance if design.subjects is None else chance[design.subjects]
    ranked = [rows[np.lexsort((ties[rows], design.weights[rows]))] for rows in members]
    quantiles = np.empty(len(design.weights))
    for rows in ranked:
        quantiles[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
    return np.concatenate([design.weights[rows[(quantiles * len(rows)).astype(int)]] for rows in ranked])


def _repeated(given: Rows, times: int) -> Rows:
    return given.take(np.tile(np.arange(given.n_samples), times))


def _on_one_level(given: Rows, numbers: np.ndarray, members: Sequence[np.ndarray], rng: np.random.Generator) -> Rows:
    preparation = given.preparation
    is_ordinal = preparation.settings.get("ordinal")
    if is_ordinal is not None:
        versions = _answers_in_each_group(given, members, is_ordinal, rng)
        return _repeated(given, len(versions)).with_values(np.vstack(versions), preparation)
    if preparation.has_codes:
        return _without_covariates_of_groups(_with_numbers_standardized(given, members), members)
    if preparation.kind.is_coarse:
        _warn_of_unequal_levels(given.rows, numbers)
        return given
    standard = _with_chance_means(_standardized(given, members), given.design, numbers, rng)
    if preparation.kind.is_log_ratio:
        return _as_counts(given, standard, members)
    if preparation.kind.is_row_by_row:  # it has been applied
        preparation = replace(preparation, standardize=preparation.gives_correlations, transform=None, settings={})
    return given.with_values(standard, preparation)


def on_one_level(given: Rows, numbers: np.ndarray, rng: np.random.Generator) -> Rows:
    """The rows to permute. If what they hold depends on the group that they join, all of them follow for each group."""
    members = [np.flatnonzero(numbers == k) for k in range(numbers.max() + 1)]
    levelled = _on_one_level(given, numbers, members, rng)
    if given.design.weights is None:
        return levelled
    if levelled.n_samples == given.n_samples:
        levelled = _repeated(levelled, len(members))
    weights = _weights_in_each_group(given.design, members, rng)
    return replace(levelled, design=replace(levelled.design, weights=weights))
