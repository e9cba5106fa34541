import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hdglasso as hg
from hdglasso._resample.subjects import Subjects
from tests.audit import dense
from tests.problems import chain_data


def test_the_bootstrap_against_a_plain_loop(frame):
    path = hg.glasso_path(frame, lambdas=np.geomspace(0.6, 0.006, 15), tol=1e-12)
    table = hg.bootstrap_edges(path, "ebic", n_resamples=30, seed=1, level=0.9).set_index(["source", "target"])
    networks = []
    for seed in np.random.default_rng(1).integers(2**63, size=30):
        resample = frame.iloc[np.random.default_rng(seed).integers(200, size=200)]
        networks.append(
            dense(hg.select(hg.glasso_path(resample, lambdas=path.lambdas, tol=1e-12), "ebic").best.weights)
        )
    networks, original = np.array(networks), dense(hg.select(path, "ebic").best.weights)
    assert len(table) == np.count_nonzero(np.triu(networks.any(axis=0) | (original != 0)))
    for (source, target), row in table.iterrows():
        j, k = frame.columns.get_indexer([source, target])
        values = networks[:, j, k]
        assert_allclose(
            row, [original[j, k], (values != 0).mean(), values.mean(), *np.quantile(values, [0.05, 0.95])], atol=1e-12
        )


@pytest.mark.parametrize("criterion", ["cv", "ric"])
def test_the_bootstrap_with_a_resampling_criterion(frame, criterion):
    path = hg.neighborhood_path(frame)
    tables = [hg.bootstrap_edges(path, criterion, n_resamples=6, seed=0, n_jobs=jobs) for jobs in (1, 2)]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    assert (tables[0]["frequency"][:7] == 1).all()


def resamples(frame, count, seed):
    for each in np.random.default_rng(seed).integers(2**63, size=count):
        yield frame.iloc[np.random.default_rng(each).integers(len(frame), size=len(frame))]


def test_nodes_and_differences_against_a_plain_loop(frame):
    """Each resample has its own grid, thresholds and correlations."""
    answers = frame.round().mask(frame > 2)
    options = {"transform": "polychoric", "missing": "pairwise", "tol": 1e-12}
    result = hg.bootstrap(hg.glasso_path(answers, **options), "ebic", n_resamples=20, seed=2, level=0.8)
    fits = [hg.select(hg.glasso_path(rows, **options), "ebic").best for rows in resamples(answers, 20, 2)]
    for name in ("degree", "strength", "expected_influence", "closeness", "betweenness"):
        values = pd.DataFrame([fit.nodes()[name] for fit in fits])
        assert_allclose(result.draws(name), values, atol=1e-12)
        expected = result.estimate.nodes()[name], values.mean(), values.quantile(0.1), values.quantile(0.9)
        assert_allclose(result.nodes(name), np.column_stack(expected), atol=1e-12)
    for name, count in (("strength", 8), ("edge", result.estimate.n_edges)):
        draws, table = result.draws(name), result.differences(name)
        assert len(table) == count * (count - 1) // 2 and (table["difference"] >= 0).all()
        for row in table.itertuples():
            lower, upper = (draws[row.first] - draws[row.second]).quantile([0.1, 0.9])
            assert (row.lower, row.upper, row.significant) == pytest.approx((lower, upper, lower > 0 or upper < 0))


@pytest.mark.parametrize("criterion", ["stars", "cv"])
def test_the_estimate_is_the_one_that_select_gives(frame, criterion):
    path, groups = hg.glasso_path(frame, n_lambdas=30), np.arange(200) // 4
    chosen = hg.select(path, criterion, groups=groups, seed=3).best
    assert hg.bootstrap(path, criterion, n_resamples=2, groups=groups, seed=3).estimate.lam == chosen.lam


def test_subjects_are_drawn_whole(frame):
    names = np.random.default_rng(0).choice(list("abcdefghijklmnopqrst"), 200)
    subjects = Subjects(names, hg.glasso_path(frame).problem.input)
    for rows in (subjects.resample(1), subjects.subsample(7, 1)):
        assert pd.Series(np.bincount(rows, minlength=200)).groupby(names).nunique().eq(1).all()
    assert len(set(names[rows])) == 7


def test_repeated_measures_do_not_narrow_intervals_or_steady_stars(frame):
    once, fivefold, groups = frame[:60], pd.concat([frame[:60]] * 5), np.tile(np.arange(60), 5)
    paths = [hg.glasso_path(data, lambdas=np.geomspace(0.6, 0.02, 8)) for data in (once, fivefold)]
    tables = [
        hg.bootstrap_edges(path[3:4], None, n_resamples=30, seed=0, groups=g) for path, g in zip(paths, (None, groups))
    ]
    pd.testing.assert_frame_equal(*tables, atol=1e-4)
    scores = [
        hg.select(path, "stars", threshold=0.2, seed=0, groups=g).scores for path, g in zip(paths, (None, groups))
    ]
    assert_allclose(*scores, atol=0.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options", [{}, {"transform": "polychoric"}, {"transform": "kendall"}, {"standardize": False}], ids=str
)
def test_constant_columns_and_indefinite_matrices_do_not_stop_it(options):
    answers = np.column_stack([np.digitize(chain_data(30, 10, 0.8), [-1, 1]), np.eye(30)[0]])
    path = hg.glasso_path(answers, penalize_diagonal=False, lambda_min_ratio=0.01, **options)
    result = hg.bootstrap(path, "ebic", n_resamples=30, seed=0)
    assert (result.n_resamples, result.n_failed) == (30, 0) and (result.draws("degree")[10] == 0).sum() >= 5


def test_a_resample_with_no_fit_is_left_out():
    path = hg.glasso_path(chain_data(12, 7), lambdas=0)
    with pytest.warns(UserWarning, match="of 40 resamples have no fit"):
        result = hg.bootstrap(path, None, n_resamples=40, seed=0)
    assert result.n_failed > 0 and len(result.draws()) == result.n_resamples == 40 - result.n_failed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: hg.bootstrap(hg.glasso_path(f[:4]), "ebic"), "at least 5 rows, but there are 4"),
        (lambda f: hg.bootstrap(hg.glasso_path(f), "ebic", groups=[0, 1] * 100), "at least 5 groups, but there are 2"),
        (lambda f: hg.bootstrap(hg.glasso_path(f), "ebic", groups="id"), "knows no such label"),
        (lambda f: hg.bootstrap(hg.glasso_path(cov=f.corr()), "ebic"), "needs the samples"),
        (lambda f: hg.bootstrap(hg.glasso_path(f), None), "one lambda"),
        (lambda f: hg.bootstrap(hg.glasso_path(f), "ebic", gama=0), "no option 'gama'"),
        (lambda f: hg.case_dropping(hg.glasso_path(f[:12]), "ebic"), "as few as 3 of the 12 rows"),
    ],
)
def test_what_is_refused(frame, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(frame)
