"""Comparisons of Ising networks whose groups differ in level."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import hdglasso as hg
from hdglasso._resample.plans import Pairings, Permutations, swapped
from hdglasso._study.propensity import keeping_levels

pytestmark = pytest.mark.filterwarnings("ignore:.*empty graph")


def answers(levels, seed=0, p=5):
    return np.random.default_rng(seed).random((len(levels), p)) < expit(levels)[:, None]


def test_swaps_reach_each_arrangement_in_proportion_to_its_odds():
    log_odds = np.random.default_rng(0).normal(size=(3, 3))
    copies = 4000  # of one block
    pairings = Pairings(np.repeat(np.arange(copies), 3))
    groups = swapped(np.tile(range(3), copies), np.tile(log_odds, (copies, 1)), pairings, np.random.default_rng(1))
    arrangements, counts = np.unique(groups.reshape(copies, 3), axis=0, return_counts=True)
    assert arrangements.tolist() == list(map(list, permutations(range(3))))
    odds = np.exp(log_odds[range(3), arrangements].sum(axis=1))
    assert_allclose(counts / copies, odds / odds.sum(), atol=0.025)


@pytest.mark.parametrize("n_groups", [2, 3])
@pytest.mark.parametrize("is_paired", [False, True])
def test_permutations_keep_the_levels_and_still_mix_the_groups(n_groups, is_paired):
    groups = np.repeat(np.arange(n_groups), 400)
    persons = np.tile(np.arange(400), n_groups)
    x = answers(groups / (n_groups - 1) - 1)
    plan = Permutations(range(10), groups, blocks=persons * is_paired)
    tilted = keeping_levels(plan, hg.ising_path(x, lambdas=1).input, np.random.default_rng(0))
    for k in range(n_groups):
        drawn = [tilted.draws(number)[k].rows for number in range(10)]
        assert x[np.array(drawn)].mean() == pytest.approx(x[groups == k].mean(), abs=0.02)
        assert np.mean(groups[np.array(drawn)] != k) > 0.25
        assert not is_paired or len(set(persons[drawn[0]])) == 400


@pytest.mark.parametrize("design", ["rows", "pairs", "subjects", "group as a covariate"])
def test_a_planted_edge_is_found_across_a_gap(design):
    groups = np.repeat([0, 1], 400)
    subjects = np.arange(800) // 10
    x = answers(groups - 1 + np.random.default_rng(1).normal(0, 0.5, 80)[subjects])
    x[400:, 0] = x[400:, 1] ^ (np.random.default_rng(2).random(400) < 0.2)
    keywords = {"subjects": {"subjects": subjects}, "group as a covariate": {"covariates": groups}}.get(design, {})
    path = hg.ising_path(x, lambdas=1, **keywords)
    test = hg.compare_networks(path, groups, paired=design == "pairs", n_permutations=19, seed=0, n_jobs=1)
    assert test.p_structure == 0.05


def test_groups_that_do_not_overlap_get_a_warning():
    groups = np.repeat([0, 1], 300)
    path = hg.ising_path(answers(2.0 * groups - 1), lambdas=1, subjects=np.arange(600) // 30)
    with pytest.warns(UserWarning, match="hardly overlap"):
        hg.compare_networks(path, groups, n_permutations=2, seed=0, n_jobs=1)
