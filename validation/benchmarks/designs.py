"""How right the default graph and the comparisons are, in studies that are no simple random sample."""

import warnings
from functools import partial

import numpy as np
from scipy import signal

import hdglasso as hg
from validation.benchmarks.measuring import print_header, print_row

SEEDS = range(20)
NULL_COMPARISONS = 400
PLANTED_COMPARISONS = 50
PERMUTATIONS = 19  # the fewest that give a test of exactly this level
LEVEL = 0.05
CUTS = np.array([-1.2, -0.4, 0.4, 1.2])


def _rows(n, p, seed, has_graph):
    """Standardised rows, and their graph."""
    if not has_graph:
        return np.random.default_rng(seed).standard_normal((n, p)), np.zeros((p, p), bool)
    truth = hg.simulate(n, p, "band", seed=seed)
    return truth.data, truth.adjacency.toarray() != 0


def _serial(rows, persons, correlation):
    """Each person's rows as an autoregression of unit variance."""
    by_person = rows.reshape(persons, -1, rows.shape[1]) * np.sqrt(1 - correlation**2)
    by_person[:, 0] /= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], by_person, axis=1).reshape(rows.shape)


def _with_means(rows, persons, rng):
    """The persons' means share one strong factor."""
    means = rng.standard_normal((persons, 1)) + 0.5 * rng.standard_normal((persons, rows.shape[1]))
    subjects = np.repeat(np.arange(persons), len(rows) // persons)
    return rows + means[subjects], subjects


# Each design takes a source of rows and a generator, and gives data, their graph and the keywords of `find_graph`.


def age_and_batch(draw, rng, n=1000, p=20):
    rows, graph = draw(n, p)
    age = rng.normal(size=n)
    batch = rng.integers(3, size=n)
    rows = rows + np.outer(age, rng.normal(0.5, 0.3, p)) + rng.normal(0, 0.7, (3, p))[batch]
    return rows, graph, {"covariates": {"age": age, "batch": batch.astype(str)}}


def diaries(draw, rng, persons=40, each=30, p=12, correlation=0.0):
    rows, graph = draw(persons * each, p)
    rows, subjects = _with_means(_serial(rows, persons, correlation), persons, rng)
    return rows, graph, {"subjects": subjects}


def unlike_persons(draw, rng, persons=30, each=60, p=12):
    """Each person has a factor of their own, so that their correlations stray from the mean ones."""
    rows, graph, keywords = diaries(draw, rng, persons, each, p)
    loadings = rng.normal(0, 0.4, (persons, p))
    return rows + rng.standard_normal((len(rows), 1)) * loadings[keywords["subjects"]], graph, keywords


def persons_means(draw, rng, variation, persons=200, each=10, p=12):
    means, graph = draw(persons, p)
    subjects = np.repeat(np.arange(persons), each)
    deviations = draw(len(subjects), p)[0][::-1]
    return means[subjects] + deviations, graph, {"subjects": subjects, "variation": variation}


def weighted(draw, rng, n=1000, p=20):
    rows, graph = draw(n, p)
    return rows, graph, {"sample_weight": rng.lognormal(0, 0.8, n)}


def fading(draw, rng, n=1500, p=20):
    """Returns with a shared heavy tail, and a half-life of 200 days."""
    rows, graph = draw(n, p)
    rows = rows / np.sqrt(rng.chisquare(5, (n, 1)) / 5)
    return rows, graph, {"sample_weight": 0.5 ** (np.arange(n)[::-1] / 200)}


def _counts(rows, rng):
    """An eighth of the samples have under 1,000 reads."""
    n, p = rows.shape
    abundances = np.exp(rows + rng.normal(0, 1.5, p))
    depths = np.where(rng.random(n) < 0.125, rng.integers(30, 1000, n), rng.integers(3000, 40000, n))
    return rng.multinomial(depths, abundances / abundances.sum(axis=1, keepdims=True))


def uneven_depth(draw, rng, transform, n=300, p=120):
    rows, graph = draw(n, p)
    return _counts(rows, rng), graph, {"transform": transform}


def two_kingdoms(draw, rng, n=600, p=40):
    rows, graph = draw(n, p)
    counts = np.hstack([_counts(half, rng) for half in np.split(rows, 2, axis=1)])
    return counts, graph, {"transform": "clr", "blocks": np.arange(p) // (p // 2)}


def two_forms(draw, rng, n=1200, p=18):
    """The first and the last third of the items are never asked together."""
    rows, graph = draw(n, p)
    rows[::2, : p // 3] = np.nan
    rows[1::2, -p // 3 :] = np.nan
    return rows, graph, {"missing": "pairwise"}


def in_levels(design, draw, rng, cuts=CUTS):
    rows, graph, keywords = design(draw, rng)
    return np.digitize(rows / rows.std(axis=0), cuts), graph, keywords | {"transform": "polychoric"}


def skewed(design, draw, rng):
    rows, graph, keywords = design(draw, rng)
    return np.exp(rows), graph, keywords | {"transform": "spearman"}


DESIGNS = {
    "age and batch": age_and_batch,
    "the same, in five levels": partial(in_levels, age_and_batch),
    "the same, in skewed levels": partial(in_levels, age_and_batch, cuts=[0.3, 0.9, 1.5]),
    "the same, by Spearman": partial(skewed, age_and_batch),
    "40 persons x 30 rows": diaries,
    "40 x 30, in five levels": partial(in_levels, diaries),
    "8 x 60, autoregressive": partial(diaries, persons=8, each=60, correlation=0.5),
    "300 x 2": partial(diaries, persons=300, each=2),
    "150 x 5, autoregressive": partial(diaries, persons=150, each=5, correlation=0.6),
    "30 x 60, persons with different correlations": unlike_persons,
    "200 x 10, between": partial(persons_means, variation="between"),
    "200 x 10, pooled": partial(persons_means, variation="pooled"),
    "survey weights": weighted,
    "survey weights, in five levels": partial(in_levels, weighted),
    "fading weights": fading,
    "uneven depth, clr": partial(uneven_depth, transform="clr"),
    "uneven depth, mclr": partial(uneven_depth, transform="mclr"),
    "two kingdoms": two_kingdoms,
    "two forms": two_forms,
}


def _graph_cells(design, choose):
    scores = []
    on_noise = []
    for seed in SEEDS:
        data, truth, keywords = design(partial(_rows, seed=seed, has_graph=True), np.random.default_rng([seed, 1]))
        found = choose(data, keywords)
        n_true = (found & truth).sum()
        scores.append([2 * n_true / (found.sum() + truth.sum()), (found.sum() - n_true) / max(found.sum(), 1)])
        data, _, keywords = design(partial(_rows, seed=seed, has_graph=False), np.random.default_rng([seed, 1]))
        on_noise.append(choose(data, keywords).sum() / 2)
    return "{:.2f}, {:.2f}".format(*np.mean(scores, axis=0)), f"{np.mean(on_noise):.2f}"


def _default(data, keywords):
    return hg.find_graph(data, **keywords).adjacency.toarray() != 0


def _ignoring_design(data, keywords):
    kept = {name: value for name, value in keywords.items() if name in ("transform", "missing")}
    return _default(data, kept | {"adjust_depth": False})


def run_designs(options):
    print_header("design", "default", "on noise", "ignoring the design", "on noise")
    with warnings.catch_warnings(action="ignore"):
        for name, design in DESIGNS.items():
            print_row(name, *_graph_cells(design, _default), *_graph_cells(design, _ignoring_design))


# Each comparison takes a generator and whether to plant a difference, and gives data, groups and the fit's keywords.


def _two_groups(groups, rng, is_planted, p=6):
    """A chain, whose first edge is missing in the second group if a difference is planted."""
    rows, _ = _rows(len(groups), p, rng.integers(2**31), True)
    if is_planted:
        rows[groups == 1, 0] = rng.standard_normal((groups == 1).sum())
    return rows


def patients_and_controls(rng, is_planted, persons=30, each=20, correlation=0.4):
    groups = np.repeat([0, 1], persons * each // 2)
    rows, subjects = _with_means(_serial(_two_groups(groups, rng, is_planted), persons, correlation), persons, rng)
    return rows + groups[:, None], groups, {"subjects": subjects}


def unequal_records(rng, is_planted, persons=(40, 40), each=(4, 12)):
    sizes = np.repeat(each, persons)
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    groups = (subjects >= persons[0]).astype(int)
    rows = _two_groups(groups, rng, is_planted)
    return rows + rng.normal(size=(len(sizes), rows.shape[1]))[subjects], groups, {"subjects": subjects}


def before_and_after(rng, is_planted, persons=20, each=30, correlation=0.0):
    groups = np.tile(np.repeat([0, 1], each // 2), persons)
    rows, subjects = _with_means(_serial(_two_groups(groups, rng, is_planted), persons, correlation), persons, rng)
    shifts = rng.normal(1, 1 if each > 2 else 0, persons)  # with one row each, they would be part of the graph
    return rows + (groups * shifts[subjects])[:, None], groups, {"subjects": subjects}


def unequal_levels(rng, is_planted, n=600, cuts=CUTS):
    groups = np.repeat([0, 1], n // 2)
    rows = _two_groups(groups, rng, is_planted) + 1.2 * groups[:, None]
    return np.digitize(rows, cuts), groups, {"transform": "polychoric"}


def unequal_ages(rng, is_planted, n=500):
    groups = np.repeat([0, 1], n // 2)
    age = rng.normal(size=n) * (1 + groups) + groups
    keywords = {"covariates": age, "sample_weight": rng.lognormal(0, 0.5, n)}
    return _two_groups(groups, rng, is_planted) + age[:, None], groups, keywords


def one_weighted_group(rng, is_planted, sizes=(300, 600)):
    groups = np.repeat([0, 1], sizes)
    weights = np.where(groups, 1, rng.lognormal(1, 1, len(groups)))
    return _two_groups(groups, rng, is_planted), groups, {"sample_weight": weights}


COMPARISONS = {
    "30 persons x 20 autoregressive rows": patients_and_controls,
    "40 persons x 4 rows against 40 x 12": unequal_records,
    "8 persons x 60 rows against 60 x 6": partial(unequal_records, persons=(8, 60), each=(60, 6)),
    "20 persons, 15 rows before and after": before_and_after,
    "the same, autoregressive": partial(before_and_after, correlation=0.5),
    "400 persons, one row before and after": partial(before_and_after, persons=400, each=2, correlation=0.3),
    "five levels, 1.2 deviations apart": unequal_levels,
    "weights, and unequal ages": unequal_ages,
    "weights in one group": one_weighted_group,
}


def _rejections(comparison, count, is_planted):
    """The shares of data sets in which the tests of structure and of global strength reject."""
    rejected = []
    for seed in range(count):
        data, groups, keywords = comparison(np.random.default_rng([seed, is_planted]), is_planted)
        fit = hg.find_graph(data, **keywords)
        test = hg.compare_networks(fit, groups, n_permutations=PERMUTATIONS, seed=seed, n_jobs=1, progress=False)
        rejected.append([test.p_structure <= LEVEL, test.p_strength <= LEVEL])
    return np.mean(rejected, axis=0)


def run_design_comparisons(options):
    n_nulls = NULL_COMPARISONS // 10 if options.quick else NULL_COMPARISONS
    print_header("design", "structure", "global strength", "a missing edge is found")
    with warnings.catch_warnings(action="ignore"):
        for name, comparison in COMPARISONS.items():
            levels = _rejections(comparison, n_nulls, False)
            power = _rejections(comparison, PLANTED_COMPARISONS, True)[0]
            print_row(name, *(f"{share:.1%}" for share in levels), f"{power:.0%}")
