"""How right the Ising model's default graph and its comparisons are, in studies that are no simple random sample."""

import warnings
from functools import partial

import numpy as np
from scipy.special import expit

import hdglasso as hg
from validation.benchmarks.measuring import print_header, print_row

SEEDS = range(40)
NULL_COMPARISONS = 400
PLANTED_COMPARISONS = 50
PERMUTATIONS = 19  # the fewest that give a test at this level, and it is still exact
LEVEL = 0.05
COUPLING = 1.0  # the log odds ratio of each edge of the chain
PLANTED_COUPLING = -1.5  # of the first edge, in the last group
COMPARED_ITEMS = 6


def chain_rows(thresholds, couplings, rng):
    """Exact draws from Ising chains. Each row has its own thresholds, and may have its own couplings."""
    n, p = thresholds.shape
    couplings = np.broadcast_to(couplings, (n, p - 1))
    log_odds = thresholds.copy()  # of each item, once the later ones are summed out
    log_odds[:, 1:] -= couplings / 2  # so that thresholds of 0 give even chances
    log_odds[:, :-1] -= couplings / 2
    for j in range(p - 1, 0, -1):
        log_odds[:, j - 1] += np.logaddexp(0, log_odds[:, j] + couplings[:, j - 1]) - np.logaddexp(0, log_odds[:, j])
    rows = np.zeros((n, p))
    for j in range(p):
        pull = couplings[:, j - 1] * rows[:, j - 1] if j else 0
        rows[:, j] = rng.random(n) < expit(log_odds[:, j] + pull)
    return rows


def _own_thresholds(subjects, p, rng, shared=1.0):
    """The persons' thresholds share one factor."""
    persons = subjects.max() + 1
    return (shared * rng.standard_normal((persons, 1)) + 0.5 * rng.standard_normal((persons, p)))[subjects]


def _lingering(rows, subjects, chance, rng):
    """With this chance, a row repeats the last one of its subject."""
    is_fresh = (rng.random(len(rows)) >= chance) | (np.diff(subjects, prepend=-1) != 0)
    return rows[np.flatnonzero(is_fresh)[is_fresh.cumsum() - 1]]


# Each design takes the chain's coupling and a generator, and gives data and the keywords of `ising_path`.


def age_and_batch(coupling, rng, n=1000, p=12, level=0.0):
    age = rng.normal(size=n)
    batch = rng.integers(3, size=n)
    thresholds = level + np.outer(age, rng.normal(0.8, 0.3, p)) + rng.normal(0, 0.7, (3, p))[batch]
    return chain_rows(thresholds, coupling, rng), {"covariates": {"age": age, "batch": batch.astype(str)}}


def diaries(coupling, rng, persons=40, each=30, p=12, level=0.0, lingering=0.0):
    subjects = np.repeat(np.arange(persons), each)
    rows = chain_rows(level + _own_thresholds(subjects, p, rng), coupling, rng)
    return _lingering(rows, subjects, lingering, rng), {"subjects": subjects}


def unlike_persons(coupling, rng, persons=30, each=60, p=12):
    """Each person's couplings stray from the mean ones."""
    subjects = np.repeat(np.arange(persons), each)
    couplings = rng.normal(coupling, 0.7, (persons, p - 1))[subjects]
    return chain_rows(_own_thresholds(subjects, p, rng), couplings, rng), {"subjects": subjects}


def pooled(coupling, rng, persons=200, each=10, p=12):
    """Most of a person's rows hold their usual answers, and the others are drawn anew."""
    subjects = np.repeat(np.arange(persons), each)
    usual = chain_rows(np.zeros((persons, p)), coupling, rng)[subjects]
    others = chain_rows(np.zeros(usual.shape), coupling, rng)
    return np.where(rng.random((len(usual), 1)) < 0.6, usual, others), {"subjects": subjects, "variation": "pooled"}


def weighted(coupling, rng, n=1500, p=12):
    return chain_rows(np.zeros((n, p)), coupling, rng), {"sample_weight": rng.lognormal(0, 0.8, n)}


def weighted_panel(coupling, rng, persons=500, each=4, p=12):
    subjects = np.repeat(np.arange(persons), each)
    wave = np.tile(np.arange(each), persons)
    thresholds = _own_thresholds(subjects, p, rng) + 0.7 * (wave[:, None] - wave.mean())
    keywords = {"subjects": subjects, "covariates": wave, "sample_weight": rng.lognormal(0, 0.5, persons)[subjects]}
    return chain_rows(thresholds, coupling, rng), keywords


DESIGNS = {
    "age and batch": age_and_batch,
    "the same, rare items": partial(age_and_batch, level=-2.5),
    "40 persons x 30 rows": diaries,
    "40 x 30, rare items": partial(diaries, level=-2.5),
    "8 x 150, a series": partial(diaries, persons=8, each=150, lingering=0.5),
    "200 x 8, a series": partial(diaries, persons=200, each=8, lingering=0.4),
    "1,000 x 2": partial(diaries, persons=1000, each=2),
    "300 x 5": partial(diaries, persons=300, each=5),
    "30 x 60, persons with different correlations": unlike_persons,
    "200 x 10, pooled": pooled,
    "survey weights": weighted,
    "500 x 4, weights and a trend": weighted_panel,
}


def _default(data, keywords):
    return hg.select(hg.ising_path(data, lambdas=1, n_threads=1, progress=False, **keywords))


def _graph_cells(design, is_stated):
    scores = []
    on_noise = []
    for seed in SEEDS:
        data, keywords = design(COUPLING, np.random.default_rng(seed))
        best = _default(data, keywords if is_stated else {}).best
        n_true = np.count_nonzero(best.adjacency.diagonal(1))
        scores.append([2 * n_true / (best.n_edges + data.shape[1] - 1), (best.n_edges - n_true) / max(best.n_edges, 1)])
        data, keywords = design(0.0, np.random.default_rng(seed))
        on_noise.append(_default(data, keywords if is_stated else {}).best.n_edges)
    return "{:.2f}, {:.2f}".format(*np.mean(scores, axis=0)), f"{np.mean(on_noise):.2f}"


def run_ising_designs(options):
    print_header("design", "default", "on noise", "ignoring the design", "on noise")
    with warnings.catch_warnings(action="ignore"):
        for name, design in DESIGNS.items():
            print_row(name, *_graph_cells(design, True), *_graph_cells(design, False))


# Each comparison takes a generator and whether to plant a difference. It gives data, groups, and the keywords of the
# fit and of the test. The first group's thresholds are `gap` below the last one's.


def _in_groups(groups, gap, is_planted, rng, thresholds=0.0):
    couplings = np.full((len(groups), COMPARED_ITEMS - 1), COUPLING)
    if is_planted:
        couplings[groups == groups.max(), 0] = PLANTED_COUPLING
    levels = gap * (groups[:, None] / groups.max() - 1)
    return chain_rows(np.zeros(COMPARED_ITEMS) + levels + thresholds, couplings, rng)


def independent(rng, is_planted, gap, sizes=(500, 500)):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return _in_groups(groups, gap, is_planted, rng), groups, {}, {}


def paired(rng, is_planted, gap, persons=500):
    groups = np.repeat([0, 1], persons)
    own = _own_thresholds(np.tile(np.arange(persons), 2), COMPARED_ITEMS, rng, shared=0.3)
    return _in_groups(groups, gap, is_planted, rng, own), groups, {}, {"paired": True}


def patients_and_controls(rng, is_planted, gap, persons=60, each=15, lingering=0.0):
    subjects = np.repeat(np.arange(persons), each)
    groups = subjects * 2 // persons
    own = _own_thresholds(subjects, COMPARED_ITEMS, rng, shared=0.6)
    rows = _in_groups(groups, gap, is_planted, rng, own)
    return _lingering(rows, subjects, lingering, rng), groups, {"subjects": subjects}, {}


def before_and_after(rng, is_planted, gap, persons=30, each=30):
    subjects = np.repeat(np.arange(persons), each)
    groups = np.tile(np.repeat([0, 1], each // 2), persons)
    own = _own_thresholds(subjects, COMPARED_ITEMS, rng, shared=0.6)
    return _in_groups(groups, gap, is_planted, rng, own), groups, {"subjects": subjects}, {}


def unequal_ages(rng, is_planted, gap, n=1000):
    groups = np.repeat([0, 1], n // 2)
    age = rng.integers(5, size=n) + groups
    keywords = {"covariates": age, "sample_weight": rng.lognormal(0, 0.3, n)}
    return _in_groups(groups, gap, is_planted, rng, 0.3 * (age[:, None] - 3)), groups, keywords, {}


COMPARISONS = {
    "2 x 500 rows, gap 1": partial(independent, gap=1),
    "2 x 500 rows, gap 2": partial(independent, gap=2),
    "300, 400 and 500 rows, gap 1.5": partial(independent, gap=1.5, sizes=(300, 400, 500)),
    "500 pairs, gap 1": partial(paired, gap=1),
    "60 persons x 15 rows, gap 1": partial(patients_and_controls, gap=1),
    "40 x 30, a series, gap 1.2": partial(patients_and_controls, gap=1.2, persons=40, each=30, lingering=0.4),
    "30 persons, 15 rows before and after, gap 1": partial(before_and_after, gap=1),
    "weights and unequal ages, gap 1": partial(unequal_ages, gap=1),
}


def _rejections(comparison, count, is_planted):
    """The shares of data sets in which the tests of structure and of global strength reject."""
    rejected = []
    for seed in range(count):
        data, groups, of_fit, of_test = comparison(np.random.default_rng([seed, is_planted]), is_planted)
        test = hg.compare_networks(
            _default(data, of_fit), groups, n_permutations=PERMUTATIONS, seed=seed, n_jobs=1, progress=False, **of_test
        )
        rejected.append([test.p_structure <= LEVEL, test.p_strength <= LEVEL])
    return np.mean(rejected, axis=0)


def run_ising_comparisons(options):
    n_nulls = NULL_COMPARISONS // 10 if options.quick else NULL_COMPARISONS
    print_header("design", "structure", "global strength", "a reversed edge is found")
    with warnings.catch_warnings(action="ignore"):
        for name, comparison in COMPARISONS.items():
            levels = _rejections(comparison, n_nulls, False)
            power = _rejections(comparison, PLANTED_COMPARISONS, True)[0]
            print_row(name, *(f"{share:.1%}" for share in levels), f"{power:.0%}")
