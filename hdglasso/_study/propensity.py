"""Permutations for Ising networks, in which a unit's answers tilt the odds of its group. A unit is a run of rows.

If groups have the same couplings and their own thresholds, the log odds of a row's group are linear in its answers.
Permutations that follow those odds keep the groups' levels, and exchange only what the null says is alike.

Of two units u and v of one block that hold the groups a and b, u is the one in a with the log odds

    (slopes[a] - slopes[b]) @ (features[u] - features[v]).

Whatever the block has in common cancels, such as a person's own thresholds. So the slopes are fitted to such pairs.
Their normal prior has the precision with the most evidence: without a gap, the permutations are nearly uniform.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.special import expit

from hdglasso._base.errors import warn
from hdglasso._base.resources import serial_blas
from hdglasso._data.centering import centered_rows
from hdglasso._data.design import Design
from hdglasso._data.rows import Rows
from hdglasso._resample.plans import Pairings, Permutations, RunPermutations, TiltedPermutations, swapped
from hdglasso._study.exchanging import WHOLE_SUBJECTS

MOST_PAIRINGS = 20  # that the slopes are fitted to; more would hardly change them
ENOUGH_PAIRS = 20_000
PRECISIONS = 4.0 ** np.arange(6, -4, -1)  # of a slope on a standardised feature
MOST_NEWTON_STEPS = 50
MOST_HALVINGS = 30
LEAST_DECREMENT = 1e-6
FEWEST_MOVED = 6  # units in a mean permutation; with fewer, over 5% of the permutations are the real groups
TRIAL_PERMUTATIONS = 4


class _Pairs(NamedTuple):
    """Pairs of units in different groups. The product of a pair's contrasts with the slopes is its log odds."""

    contrasts: np.ndarray
    weights: np.ndarray

    def loss(self, slopes: np.ndarray, precision: float) -> float:
        return float(self.weights @ np.logaddexp(0, self.contrasts @ -slopes) + precision * slopes @ slopes / 2)

    def fit(self, slopes: np.ndarray, precision: float) -> tuple[np.ndarray, float]:
        """From a start, the most probable slopes, and the log of the prior's evidence by Laplace's approximation."""
        for _ in range(MOST_NEWTON_STEPS):
            misses = expit(self.contrasts @ -slopes)
            gradient = (self.weights * misses) @ self.contrasts - precision * slopes
            hessian = (self.contrasts.T * (self.weights * misses * (1 - misses))) @ self.contrasts
            hessian += precision * np.eye(len(slopes))
            step = np.linalg.solve(hessian, gradient)
            loss = self.loss(slopes, precision)
            if step @ gradient < LEAST_DECREMENT:
                break
            for _ in range(MOST_HALVINGS):
                if self.loss(slopes + step, precision) <= loss:
                    break
                step /= 2
            slopes = slopes + step
        return slopes, -loss - np.linalg.slogdet(hessian / precision)[1] / 2


def _pairs(features: np.ndarray, codes: np.ndarray, blocks: np.ndarray, rng: np.random.Generator) -> _Pairs:
    """`codes` stand for the units' groups. The weights make a block of m units worth m - 1 pairs."""
    pairings = Pairings(blocks)
    count = min(ENOUGH_PAIRS // len(blocks) + 1, MOST_PAIRINGS)
    firsts, seconds = np.hstack([pairings.draw(rng) for _ in range(count)])
    differ = (codes[firsts] != codes[seconds]).any(axis=1)
    firsts = firsts[differ]
    seconds = seconds[differ]
    contrasts = np.einsum("ug,uf->ugf", codes[firsts] - codes[seconds], features[firsts] - features[seconds])
    sizes = pairings.block_sizes[firsts]
    n_slopes = codes.shape[1] * features.shape[1]
    return _Pairs(contrasts.reshape(-1, n_slopes), weights=(sizes - 1) / (sizes // 2) / count)


def _group_codes(n_groups: int) -> np.ndarray:
    """The corners of a simplex with sides of 1, so that the prior treats all groups alike."""
    return helmert(n_groups).T / np.sqrt(2)


def _log_odds(
    features: np.ndarray, groups: np.ndarray, n_groups: int, blocks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """By unit and group, up to a constant for each unit and for each group in each block."""
    standard = centered_rows(features, True).T * np.sqrt(len(features))
    codes = _group_codes(n_groups)
    pairs = _pairs(standard, codes[groups], blocks, rng)
    slopes = np.zeros(pairs.contrasts.shape[1])
    candidates = []
    with serial_blas:
        for precision in PRECISIONS.tolist():
            slopes, evidence = pairs.fit(slopes, precision)
            candidates.append((evidence, slopes))
        _, best = max(candidates, key=lambda candidate: candidate[0])
        return standard @ (codes @ best.reshape(n_groups - 1, -1)).T


def _features(given: Rows, groups: np.ndarray) -> np.ndarray:
    """Each row's answers and covariates. One that is constant in a group, as the group itself is, would fix the row."""
    assert given.preparation.columns is not None
    answers = [given.rows]
    for j, kind, levels in given.preparation.columns.with_levels:
        if kind == "categorical" and len(levels) > 2:  # with the code itself, these span all its indicators
            answers.append(given.rows[:, j, None] == np.arange(2, len(levels)))
    covariates = given.design.covariates
    if covariates is None:
        return np.hstack(answers)
    varies = np.all([np.ptp(covariates[groups == k], axis=0) > 0 for k in range(groups.max() + 1)], axis=0)
    return np.hstack([*answers, covariates[:, varies]])


def _check_overlap(groups: np.ndarray, log_odds: np.ndarray, pairings: Pairings, rng: np.random.Generator) -> None:
    """Warn if the odds, and not the small number of units, keep nearly all of them in their groups."""

    def mean_moved(odds: np.ndarray) -> float:
        trials = [swapped(groups, odds, pairings, rng) for _ in range(TRIAL_PERMUTATIONS)]
        return np.count_nonzero(trials != groups) / TRIAL_PERMUTATIONS

    moved = mean_moved(log_odds)
    if moved < FEWEST_MOVED and moved < mean_moved(np.zeros_like(log_odds)) / 2:
        warn("the groups hardly overlap in the level of their answers, so the tests can hardly find a difference")


def keeping_levels(plan: Permutations | RunPermutations, given: Rows, rng: np.random.Generator) -> TiltedPermutations:
    """The plan's permutations of binary or mixed rows, tilted by the fitted odds of each unit's group."""
    runs = plan.runs if isinstance(plan, RunPermutations) else np.arange(given.n_samples)
    _, first_rows = np.unique(runs, return_index=True)
    groups = plan.groups[first_rows]
    n_groups = groups.max() + 1
    features = Design(subjects=runs).subject_means(_features(given, plan.groups))
    log_odds = np.zeros((len(groups), n_groups))
    is_whole_subject = plan.blocks == WHOLE_SUBJECTS
    for units in (is_whole_subject, ~is_whole_subject):  # a gap between subjects is not one within them
        if units.any():
            log_odds[units] = _log_odds(features[units], groups[units], n_groups, plan.blocks[units], rng)
    pairings = Pairings(plan.blocks)
    hub = swapped(groups, log_odds, pairings, rng)
    _check_overlap(groups, log_odds, pairings, rng)
    return TiltedPermutations(plan.seeds, hub, log_odds, pairings, runs)
